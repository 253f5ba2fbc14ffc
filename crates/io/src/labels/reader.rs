//! Reading a label file of any format.

use std::path::{Path, PathBuf};

use super::text::read_text;
use super::{ParseError, Parsed, audacity, normalised, table, textgrid};
use crate::{Error, ErrorKind, Presence, Result, Segment, Warning, WarningKind};

const MAX_FILE_MIB: u64 = 128;
/// Programs disagree by this much on the length of an MP3 or M4A file.
const END_TOLERANCE_SECONDS: f64 = 0.06;

/// How to read label files.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct LabelOptions {
    /// The TextGrid tier or table column that holds the labels. By default it is the first
    /// interval tier with any, or a column with a name such as `Annotation` or `Species`.
    pub tier_or_column: Option<String>,
}

/// The segments of a label file.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Labels {
    /// The label file.
    pub path: PathBuf,
    /// Its marks, all [`Presence::Present`], with finite times and `0 <= start <= end`.
    pub segments: Vec<Segment>,
    /// Its rows that are not marks: [`Presence::Absent`] or [`Presence::Unreviewed`] sound.
    pub other_rows: Vec<Segment>,
    /// What was unclear or wrong and was worked around.
    pub warnings: Vec<Warning>,
}

impl Labels {
    /// Checks the segments against a recording that lasts `duration` seconds.
    ///
    /// One that starts past the end is an error. One that runs over the end is cut there, with a
    /// warning unless a codec's padding explains it.
    pub fn fit_to(&mut self, duration: f64) -> Result<()> {
        for segment in self.segments.iter_mut().chain(&mut self.other_rows) {
            let Segment {
                start, end, line, ..
            } = *segment;
            if end > duration + END_TOLERANCE_SECONDS {
                if start >= duration {
                    return Err(
                        Error::new(&self.path, ErrorKind::PastEnd { start, duration })
                            .at_line(line),
                    );
                }
                self.warnings.push(Warning::new(
                    &self.path,
                    line,
                    WarningKind::SegmentCut { end, duration },
                ));
            }
            (segment.start, segment.end) = (start.min(duration), end.min(duration));
        }
        Ok(())
    }

    /// Moves the rows that are not marks out of `segments`.
    pub(super) fn split_other_rows(mut self) -> Self {
        let is_other = |row: &mut Segment| row.presence != Presence::Present;
        self.other_rows
            .extend(self.segments.extract_if(.., is_other));
        self
    }
}

/// Reads Audacity labels, a Raven or CSV table or a Praat TextGrid, told apart by content.
///
/// Segments come in the file's order. In a table that spans several recordings each names its
/// own, and its times are counted within it. [`LabelFinder`](crate::LabelFinder) gives the
/// segments of one recording.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("dawn.csv");
/// std::fs::write(&path, "Start;End;Species\r\n0,5;1,25;wren\r\n")?;
/// let labels = birdsong_io::read_labels(&path, &Default::default())?;
/// let wren = &labels.segments[0];
/// assert_eq!((wren.start, wren.end, wren.label.as_str()), (0.5, 1.25, "wren"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn read_labels(path: impl AsRef<Path>, options: &LabelOptions) -> Result<Labels> {
    read_rows(path.as_ref(), options).map(Labels::split_other_rows)
}

/// As [`read_labels`], but absent and unreviewed rows are still in `segments`.
pub(super) fn read_rows(path: &Path, options: &LabelOptions) -> Result<Labels> {
    let Parsed { segments, warnings } = read_text(path, MAX_FILE_MIB)
        .and_then(|text| parse(&text, options.tier_or_column.as_deref()))
        .map_err(|fault| fault.in_file(path))?;
    Ok(Labels {
        path: path.to_owned(),
        segments,
        other_rows: Vec::new(),
        warnings: warnings
            .into_iter()
            .map(|kind| Warning::new(path, None, kind))
            .collect(),
    })
}

fn parse(text: &str, tier_or_column: Option<&str>) -> Result<Parsed, ParseError> {
    let mut parsed = if textgrid::is_textgrid(text) {
        textgrid::parse(text, tier_or_column)?
    } else if let Some(parsed) = table::parse(text, tier_or_column)? {
        parsed
    } else {
        audacity::parse(text)?
    };
    for segment in &mut parsed.segments {
        if !segment.label.is_ascii() {
            segment.label = normalised(&segment.label);
        }
        segment.check().map_err(|kind| ParseError {
            line: segment.line,
            kind,
        })?;
    }
    Ok(parsed)
}
