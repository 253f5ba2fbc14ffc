//! Writing label files.

use std::collections::HashSet;
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{fmt, fs};

use tempfile::SpooledTempFile;

use super::extra_columns::{ExtraColumns, or_empty, verdict};
use super::naming::{key_of, named_after, recording_key};
use super::raven_writer::{self, DrawnBand};
use super::rows::tab_cell;
use super::{Band, Labels, Presence, Segment};
use crate::{AudioReader, Error, ErrorKind, Overwrite, Result, csv_cell, write_atomically};

const MAX_BYTES_IN_MEMORY: usize = 1 << 20;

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
/// written. So are several recordings' segments, or any that is not [`Presence::Present`], in
/// Audacity's format, which cannot tell them apart.
///
/// In a Raven table, bands are cut at the recording's Nyquist frequency if the recording is in the
/// same folder.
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
    write_converted(path.as_ref(), path.as_ref(), segments, format, overwrite)
}

impl Labels {
    /// Writes these labels to another file, as [`write_labels`] does.
    ///
    /// The other rows are written too, except in Audacity's format, where they would become marks.
    pub fn write(
        &self,
        path: impl AsRef<Path>,
        format: LabelFormat,
        overwrite: Overwrite,
    ) -> Result<()> {
        let mut rows = self.segments.clone();
        if format != LabelFormat::Audacity && !self.other_rows.is_empty() {
            rows.extend_from_slice(&self.other_rows);
            rows.sort_by_key(|row| row.line);
        }
        write_converted(path.as_ref(), &self.path, &rows, format, overwrite)
    }
}

/// The lowest sample rate among the recordings in a label file's folder that it is named after or
/// that `segments` name. `None` if none can be opened.
fn sample_rate_beside(label_file: &Path, segments: &[Segment]) -> Option<u32> {
    let own_keys = named_after(label_file)
        .into_iter()
        .map(|name| recording_key(&name));
    let keys: HashSet<String> = segments.iter().filter_map(key_of).chain(own_keys).collect();
    let folder = std::path::absolute(label_file).ok()?.parent()?.to_owned();
    let files = fs::read_dir(folder).ok()?.flatten();
    files
        .filter(|file| keys.contains(&recording_key(&file.file_name().to_string_lossy())))
        .filter_map(|file| AudioReader::open(file.path(), Default::default()).ok())
        .map(|reader| reader.sample_rate())
        .min()
}

/// As [`write_labels`], but recordings are looked for first beside `source`, the label file that
/// the segments were read from.
fn write_converted(
    path: &Path,
    source: &Path,
    segments: &[Segment],
    format: LabelFormat,
    overwrite: Overwrite,
) -> Result<()> {
    if format == LabelFormat::Audacity
        && segments
            .iter()
            .any(|segment| segment.recording != segments[0].recording)
    {
        let why = "Audacity labels cannot span several recordings; write Raven or CSV";
        return Err(Error::new(path, ErrorKind::MalformedLabels(why.into())));
    }
    let rate_beside = |file: &&Path| sample_rate_beside(file, segments);
    let mut rows = Rows {
        format,
        extra: ExtraColumns::needed_by(segments, format != LabelFormat::Audacity),
        sample_rate: [source, path]
            .iter()
            .filter(|_| format == LabelFormat::Raven)
            .find_map(rate_beside),
        count: 0,
    };
    segments
        .iter()
        .try_for_each(|segment| rows.check(segment))
        .map_err(|kind| Error::new(path, kind))?;
    write_atomically(path, overwrite, |out| {
        rows.write_header(out)?;
        segments
            .iter()
            .try_for_each(|segment| rows.write(out, segment, None))
    })
}

/// Writes one recording's label file segment by segment, in constant memory.
///
/// Nothing appears on disk before [`finish`](Self::finish), so work that is interrupted leaves no
/// trace. The file is as from [`write_labels`], without a column for the recording or for
/// [`Presence`], so it takes only marks.
///
/// ```
/// use birdsong_io::{LabelFormat, LabelWriter, Overwrite, Segment};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("night.txt");
/// let mut writer = LabelWriter::create(&path, LabelFormat::Audacity, Overwrite::Never)?;
/// writer.push(&Segment::new(1.5, 2.0, "owl"))?;
/// assert!(!path.exists());
/// writer.finish()?;
/// assert_eq!(std::fs::read_to_string(&path)?, "1.500000\t2.000000\towl\n");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct LabelWriter {
    path: PathBuf,
    overwrite: Overwrite,
    rows: Rows,
    spool: BufWriter<SpooledTempFile>,
}

impl LabelWriter {
    /// Starts a label file. One that exists and must not be overwritten is refused at once.
    pub fn create(
        path: impl AsRef<Path>,
        format: LabelFormat,
        overwrite: Overwrite,
    ) -> Result<Self> {
        let path = path.as_ref().to_owned();
        if overwrite == Overwrite::Never && path.exists() {
            return Err(Error::new(path, ErrorKind::AlreadyExists));
        }
        let rows = Rows {
            format,
            extra: ExtraColumns::default(),
            sample_rate: None,
            count: 0,
        };
        let spool = BufWriter::new(SpooledTempFile::new(MAX_BYTES_IN_MEMORY));
        Ok(Self {
            path,
            overwrite,
            rows,
            spool,
        })
    }

    /// Sets the recording's sample rate, so that the bands in a Raven table stay below its Nyquist
    /// frequency.
    #[must_use]
    pub fn with_sample_rate(mut self, sample_rate: u32) -> Self {
        self.rows.sample_rate = Some(sample_rate);
        self
    }

    /// Adds a segment.
    pub fn push(&mut self, segment: &Segment) -> Result<()> {
        self.push_with_estimate(segment, None)
    }

    /// Adds a segment, with a band for Raven to draw if it has none of its own.
    ///
    /// The estimate is not a mark: it reads back as no band, unless somebody moves the box.
    pub fn push_with_estimate(&mut self, segment: &Segment, estimate: Option<Band>) -> Result<()> {
        self.rows
            .check(segment)
            .map_err(|kind| Error::new(&self.path, kind))?;
        self.rows
            .write(&mut self.spool, segment, estimate)
            .map_err(|cause| Error::new(&self.path, cause))
    }

    /// Writes the file, atomically.
    pub fn finish(mut self) -> Result<()> {
        write_atomically(&self.path, self.overwrite, |out| {
            self.rows.write_header(out)?;
            self.spool.rewind()?;
            io::copy(self.spool.get_mut(), out).map(drop)
        })
    }
}

/// The lines of a label file.
#[derive(Debug)]
struct Rows {
    format: LabelFormat,
    extra: ExtraColumns,
    sample_rate: Option<u32>,
    count: u64,
}

impl Rows {
    fn check(&self, segment: &Segment) -> Result<(), ErrorKind> {
        if segment.presence != Presence::Present && !self.extra.verdict {
            let why = format!(
                "the row at {} s is not a mark, and would be read back as one",
                segment.start
            );
            return Err(ErrorKind::MalformedLabels(why));
        }
        segment.check()
    }

    fn write_header(&self, out: &mut impl Write) -> io::Result<()> {
        match self.format {
            LabelFormat::Audacity => Ok(()),
            LabelFormat::Raven => raven_writer::write_header(out, self.extra),
            LabelFormat::Csv => {
                let file = if self.extra.names_recordings() {
                    "file,"
                } else {
                    ""
                };
                let verdict = if self.extra.verdict { ",valid" } else { "" };
                writeln!(
                    out,
                    "{file}start,end,label,score,low_hz,high_hz,channel{verdict}"
                )
            }
        }
    }

    fn write(
        &mut self,
        out: &mut impl Write,
        segment: &Segment,
        estimate: Option<Band>,
    ) -> io::Result<()> {
        self.count += 1;
        match self.format {
            LabelFormat::Audacity => write_audacity(out, segment),
            LabelFormat::Raven => {
                let band = DrawnBand::new(segment.band, estimate, self.sample_rate);
                raven_writer::write_row(out, self.count, segment, &band, self.extra)
            }
            LabelFormat::Csv => write_csv(out, segment, self.extra),
        }
    }
}

fn write_audacity(out: &mut impl Write, segment: &Segment) -> io::Result<()> {
    let Segment {
        start, end, label, ..
    } = segment;
    writeln!(out, "{start:.6}\t{end:.6}\t{}", tab_cell(label))?;
    segment.band.map_or(Ok(()), |band| {
        let high_hz = if band.has_high_limit() {
            band.high_hz
        } else {
            -1.0
        };
        writeln!(out, "\\\t{:?}\t{high_hz:?}", band.low_hz)
    })
}

fn write_csv(out: &mut impl Write, segment: &Segment, extra: ExtraColumns) -> io::Result<()> {
    if extra.names_recordings() {
        write!(
            out,
            "{},",
            csv_cell(segment.recording.as_deref().unwrap_or(""))
        )?;
    }
    let Segment {
        start, end, band, ..
    } = segment;
    let low_hz = band.map(|band| band.low_hz);
    let high_hz = band.filter(Band::has_high_limit).map(|band| band.high_hz);
    let numbers = [segment.score, low_hz, high_hz].map(or_empty).join(",");
    write!(
        out,
        "{start:.6},{end:.6},{},{numbers},{}",
        csv_cell(&segment.label),
        or_empty(segment.channel)
    )?;
    if extra.verdict {
        write!(out, ",{}", verdict(segment.presence))?;
    }
    writeln!(out)
}
