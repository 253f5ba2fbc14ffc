//! Failures, each tied to a file.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::RateError;

/// The result of reading or writing a file.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, shown as `file: cause` or `file:line: cause`.
#[derive(Debug)]
pub struct Error {
    path: PathBuf,
    line: Option<usize>,
    kind: Box<ErrorKind>,
}

impl Error {
    /// Ties a cause, such as a [`std::io::Error`], to a file.
    pub fn new(path: impl Into<PathBuf>, kind: impl Into<ErrorKind>) -> Self {
        Self {
            path: path.into(),
            line: None,
            kind: Box::new(kind.into()),
        }
    }

    pub(crate) fn at_line(mut self, line: Option<usize>) -> Self {
        self.line = line;
        self
    }

    /// The file or folder at fault.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The line at fault in a text file, counted from 1.
    pub fn line(&self) -> Option<usize> {
        self.line
    }

    /// The cause.
    pub fn kind(&self) -> &ErrorKind {
        &self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_located(f, &self.path, self.line, &self.kind)
    }
}

impl std::error::Error for Error {}

pub(crate) fn write_located(
    f: &mut fmt::Formatter<'_>,
    path: &Path,
    line: Option<usize>,
    cause: &dyn fmt::Display,
) -> fmt::Result {
    match line {
        Some(line) => write!(f, "{}:{line}: {cause}", path.display()),
        None => write!(f, "{}: {cause}", path.display()),
    }
}

/// Why a file could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The operating system refused.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The content is in no known audio format.
    #[error("not audio in a known format (WAV, FLAC, MP3, Ogg, WebM, AIFF or M4A)")]
    NotAudio,
    /// The audio is in this codec or format, which has no decoder here.
    #[error("{0} is not supported; convert the file to WAV or FLAC")]
    UnsupportedCodec(String),
    /// The file is not WAV, and the crate was built without its feature `codecs`.
    #[error("not WAV, the only format that is read when the cargo feature `codecs` is off")]
    CodecsOff,
    /// The decoder gave up, for this reason.
    #[error("cannot decode the audio: {0}")]
    Undecodable(String),
    /// Part of the recording was read, but the rest cannot be.
    #[error("cannot be read past {seconds:.3} s: {cause}")]
    UnreadableAfter {
        /// How much could be read.
        seconds: f64,
        /// Why the rest cannot be read.
        cause: String,
    },
    /// The file holds no sample.
    #[error("the recording is empty")]
    EmptyRecording,
    /// The sample rate is outside the supported range.
    #[error(transparent)]
    SampleRate(#[from] RateError),
    /// A sample is not a number, infinite or absurdly large.
    #[error("the sample at {seconds:.3} s is {value:e}, not a finite sound level")]
    BadSample {
        /// Where the sample is.
        seconds: f64,
        /// Its value.
        value: f32,
    },
    /// The recording lacks the channel that was asked for.
    #[error("there is no channel {channel}: the recording has {channels}, counted from 1")]
    NoSuchChannel {
        /// The channel asked for.
        channel: usize,
        /// How many there are.
        channels: usize,
    },
    /// The recording is too long to hold in memory.
    #[error("longer than {limit_minutes} minutes, the most that is read whole; cut it into parts")]
    TooLong {
        /// The limit at the sample rate asked for.
        limit_minutes: u64,
    },
    /// The text is in no known label format.
    #[error(
        "not a label file: expected Audacity labels, a Praat TextGrid, or a Raven or CSV table \
         with columns such as start, end and label"
    )]
    NotLabels,
    /// The file is in this format, which has no reader here.
    #[error("this is {0}, which is not supported; export it as CSV with start and end in seconds")]
    UnsupportedLabelFormat(String),
    /// A label file or a table breaks its format in this way.
    #[error("{0}")]
    MalformedLabels(String),
    /// A label file or a table is too large.
    #[error("larger than {limit_mib} MiB, the limit for such a file")]
    LabelFileTooLarge {
        /// The limit.
        limit_mib: u64,
    },
    /// A segment ends before it starts.
    #[error("the segment ends at {end} s, before its start at {start} s")]
    ReversedSegment {
        /// Its start in seconds.
        start: f64,
        /// Its end in seconds.
        end: f64,
    },
    /// A segment lies beyond its recording, so the labels may be another recording's.
    #[error(
        "the segment at {start} s is past the end of the recording, which lasts {duration:.3} s"
    )]
    PastEnd {
        /// Its start in seconds.
        start: f64,
        /// The recording's length in seconds.
        duration: f64,
    },
    /// The tier or column that was asked for is not there.
    #[error("no tier or column is named {wanted:?}; there are {found:?}")]
    NoSuchTierOrColumn {
        /// The name asked for.
        wanted: String,
        /// The names in the file.
        found: Vec<String>,
    },
    /// Any of these columns could hold the labels.
    #[error("the labels could be in any of the columns {0:?}; choose one")]
    AmbiguousColumn(Vec<String>),
    /// Two label files say different things about this recording.
    #[error(
        "has two label files that differ, {} and {}; move one away",
        first.display(),
        second.display()
    )]
    AmbiguousLabelFiles {
        /// One label file.
        first: PathBuf,
        /// The other.
        second: PathBuf,
    },
    /// A folder holds no recording.
    #[error("no recordings in this folder")]
    NoRecordings,
    /// The file exists and was not to be overwritten.
    #[error("already exists and was left as it is")]
    AlreadyExists,
    /// Two inputs would be written to this one output.
    #[error(
        "would be written for both {} and {}; rename one, or name a folder that holds both",
        first.display(),
        second.display()
    )]
    OutputClash {
        /// One input.
        first: PathBuf,
        /// The other.
        second: PathBuf,
    },
}
