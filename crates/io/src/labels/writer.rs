//! Writing label files.

use std::fmt;
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use tempfile::SpooledTempFile;

use super::rows::tab_cell;
use super::{Band, Segment};
use crate::{Error, ErrorKind, Overwrite, Result, csv_cell, write_atomically};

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
    let has_files = segments.iter().any(|segment| segment.recording.is_some());
    let mut rows = Rows {
        format,
        has_files,
        count: 0,
    };
    write_atomically(path, overwrite, |out| {
        rows.write_header(out)?;
        segments
            .iter()
            .try_for_each(|segment| rows.write(out, segment))
    })
}

/// Writes one recording's label file segment by segment, in constant memory.
///
/// Nothing appears on disk before [`finish`](Self::finish), so work that is interrupted leaves no
/// trace. The file is as from [`write_labels`], without a column for the recording.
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
            has_files: false,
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

    /// Adds a segment.
    pub fn push(&mut self, segment: &Segment) -> Result<()> {
        segment
            .check()
            .map_err(|kind| Error::new(&self.path, kind))?;
        self.rows
            .write(&mut self.spool, segment)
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
    /// Whether a column names the recording.
    has_files: bool,
    count: u64,
}

impl Rows {
    fn write_header(&self, out: &mut impl Write) -> io::Result<()> {
        let for_files = |columns| if self.has_files { columns } else { "" };
        match self.format {
            LabelFormat::Audacity => Ok(()),
            LabelFormat::Raven => writeln!(
                out,
                "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\t\
                 Low Freq (Hz)\tHigh Freq (Hz)\t{}Annotation\tScore",
                for_files("Begin File\tFile Offset (s)\t")
            ),
            LabelFormat::Csv => writeln!(
                out,
                "{}start,end,label,score,low_hz,high_hz,channel",
                for_files("file,")
            ),
        }
    }

    fn write(&mut self, out: &mut impl Write, segment: &Segment) -> io::Result<()> {
        let file = self
            .has_files
            .then(|| segment.recording.as_deref().unwrap_or(""));
        self.count += 1;
        match self.format {
            LabelFormat::Audacity => write_audacity(out, segment),
            LabelFormat::Raven => write_raven(out, segment, file, self.count),
            LabelFormat::Csv => write_csv(out, segment, file),
        }
    }
}

fn write_audacity(out: &mut impl Write, segment: &Segment) -> io::Result<()> {
    let Segment {
        start,
        end,
        label,
        band,
        ..
    } = segment;
    writeln!(out, "{start:.6}\t{end:.6}\t{}", tab_cell(label))?;
    band.map_or(Ok(()), |band| {
        writeln!(out, "\\\t{}\t{}", band.low_hz, band.high_hz)
    })
}

fn write_raven(
    out: &mut impl Write,
    segment: &Segment,
    file: Option<&str>,
    number: u64,
) -> io::Result<()> {
    let Segment {
        start,
        end,
        label,
        score,
        ..
    } = segment;
    let Band { low_hz, high_hz } = segment.band.unwrap_or(Band::WHOLE);
    let channel = segment.channel.unwrap_or(1);
    write!(
        out,
        "{number}\tSpectrogram 1\t{channel}\t{start:.6}\t{end:.6}\t{low_hz}\t{high_hz}\t"
    )?;
    if let Some(file) = file {
        write!(out, "{}\t{start:.6}\t", tab_cell(file))?;
    }
    writeln!(out, "{}\t{}", tab_cell(label), or_empty(*score))
}

fn write_csv(out: &mut impl Write, segment: &Segment, file: Option<&str>) -> io::Result<()> {
    if let Some(file) = file {
        write!(out, "{},", csv_cell(file))?;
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
    )
}

fn or_empty(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
