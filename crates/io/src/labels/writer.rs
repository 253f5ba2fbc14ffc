//! Writing label files.

use std::fmt;
use std::io::{self, Write};
use std::path::Path;
use std::str::FromStr;

use super::rows::tab_cell;
use super::{Band, Segment};
use crate::{Error, ErrorKind, Overwrite, Result, csv_cell, write_atomically};

/// A format that labels are written in. It parses from `audacity`, `raven` or `csv`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LabelFormat {
    /// Audacity's label text, which holds times, labels and bands.
    #[default]
    Audacity,
    /// A Raven selection table, which holds everything.
    Raven,
    /// CSV, which holds everything.
    Csv,
}

impl LabelFormat {
    /// What replaces a recording's extension in its label file's name, without the first dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Audacity => "txt",
            Self::Raven => "Table.1.selections.txt",
            Self::Csv => "csv",
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Audacity => "audacity",
            Self::Raven => "raven",
            Self::Csv => "csv",
        }
    }
}

impl fmt::Display for LabelFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A name that is not a [`LabelFormat`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a label format; use audacity, raven or csv")]
pub struct UnknownFormat(String);

impl FromStr for LabelFormat {
    type Err = UnknownFormat;

    fn from_str(name: &str) -> Result<Self, UnknownFormat> {
        [Self::Audacity, Self::Raven, Self::Csv]
            .into_iter()
            .find(|format| name.eq_ignore_ascii_case(format.name()))
            .ok_or_else(|| UnknownFormat(name.into()))
    }
}

/// Writes a label file atomically, with times to a microsecond.
///
/// A segment that could not be read back, such as a reversed one, is an error and nothing is
/// written. So are several recordings' segments in Audacity's format, which cannot tell them apart.
///
/// ```
/// use birdsong_io::{LabelFormat, Overwrite, Segment, write_labels};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("night.txt");
/// write_labels(&path, &[Segment::new(1.5, 2.0, "owl")], LabelFormat::Audacity, Overwrite::Never)?;
/// assert_eq!(std::fs::read_to_string(&path)?, "1.500000\t2.000000\towl\n");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn write_labels(
    path: impl AsRef<Path>,
    segments: &[Segment],
    format: LabelFormat,
    overwrite: Overwrite,
) -> Result<()> {
    let path = path.as_ref();
    segments
        .iter()
        .try_for_each(Segment::check)
        .map_err(|kind| Error::new(path, kind))?;
    if format == LabelFormat::Audacity
        && segments
            .iter()
            .any(|segment| segment.recording != segments[0].recording)
    {
        let why = "Audacity labels cannot span several recordings; write Raven or CSV";
        return Err(Error::new(path, ErrorKind::MalformedLabels(why.into())));
    }
    write_atomically(path, overwrite, |out| match format {
        LabelFormat::Audacity => write_audacity(out, segments),
        LabelFormat::Raven => write_raven(out, segments),
        LabelFormat::Csv => write_csv(out, segments),
    })
}

fn write_audacity(out: &mut impl Write, segments: &[Segment]) -> io::Result<()> {
    for Segment {
        start,
        end,
        label,
        band,
        ..
    } in segments
    {
        writeln!(out, "{start:.6}\t{end:.6}\t{}", tab_cell(label))?;
        if let Some(Band { low_hz, high_hz }) = band {
            writeln!(out, "\\\t{low_hz}\t{high_hz}")?;
        }
    }
    Ok(())
}

fn write_raven(out: &mut impl Write, segments: &[Segment]) -> io::Result<()> {
    let has_files = names_recordings(segments);
    let file_columns = if has_files {
        "Begin File\tFile Offset (s)\t"
    } else {
        ""
    };
    write!(
        out,
        "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\t"
    )?;
    writeln!(
        out,
        "Low Freq (Hz)\tHigh Freq (Hz)\t{file_columns}Annotation\tScore"
    )?;
    for (number, segment) in (1..).zip(segments) {
        let Segment { start, end, .. } = segment;
        let Band { low_hz, high_hz } = segment.band.unwrap_or(Band::WHOLE);
        let channel = segment.channel.unwrap_or(1);
        write!(
            out,
            "{number}\tSpectrogram 1\t{channel}\t{start:.6}\t{end:.6}\t{low_hz}\t{high_hz}\t"
        )?;
        if has_files {
            write!(
                out,
                "{}\t{start:.6}\t",
                tab_cell(segment.recording.as_deref().unwrap_or(""))
            )?;
        }
        writeln!(
            out,
            "{}\t{}",
            tab_cell(&segment.label),
            or_empty(segment.score)
        )?;
    }
    Ok(())
}

fn write_csv(out: &mut impl Write, segments: &[Segment]) -> io::Result<()> {
    let has_files = names_recordings(segments);
    writeln!(
        out,
        "{}start,end,label,score,low_hz,high_hz,channel",
        if has_files { "file," } else { "" }
    )?;
    for segment in segments {
        if has_files {
            write!(
                out,
                "{},",
                csv_cell(segment.recording.as_deref().unwrap_or(""))
            )?;
        }
        let Segment {
            start,
            end,
            label,
            score,
            band,
            channel,
            ..
        } = segment;
        let (low_hz, high_hz) = band.map(|band| (band.low_hz, band.high_hz)).unzip();
        let numbers = [*score, low_hz, high_hz].map(or_empty).join(",");
        writeln!(
            out,
            "{start:.6},{end:.6},{},{numbers},{}",
            csv_cell(label),
            or_empty(*channel)
        )?;
    }
    Ok(())
}

fn names_recordings(segments: &[Segment]) -> bool {
    segments.iter().any(|segment| segment.recording.is_some())
}

fn or_empty(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
