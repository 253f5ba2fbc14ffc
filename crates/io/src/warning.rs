//! Faults that were worked around, which the user should still hear of.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::error::write_located;

/// A fault that was worked around, shown as `file: cause` or `file:line: cause`.
#[derive(Clone, Debug, PartialEq)]
pub struct Warning {
    path: PathBuf,
    line: Option<usize>,
    kind: WarningKind,
}

impl Warning {
    pub(crate) fn new(path: &Path, line: Option<usize>, kind: WarningKind) -> Self {
        Self {
            path: path.to_owned(),
            line,
            kind,
        }
    }

    /// The file at fault.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The line at fault in a text file, counted from 1.
    pub fn line(&self) -> Option<usize> {
        self.line
    }

    /// The cause.
    pub fn kind(&self) -> &WarningKind {
        &self.kind
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_located(f, &self.path, self.line, &self.kind)
    }
}

/// What was wrong, and what was done about it.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum WarningKind {
    /// The sizes in a header do not match the file.
    #[error("the sizes in the header are wrong; the audio is read as far as it goes")]
    WrongSizes,
    /// The end of the recording is missing.
    #[error("the recording is cut off; it is read as far as it goes, {seconds:.3} s")]
    CutOff {
        /// How much there is.
        seconds: f64,
    },
    /// Damaged audio was replaced with silence, so that later times stay right.
    #[error("{seconds:.3} s of damaged audio, first at {first:.3} s, is read as silence")]
    Damaged {
        /// Where the first damage is, in seconds.
        first: f64,
        /// The length of all the damage.
        seconds: f64,
    },
    /// A triggered recording was converted from WAV, and its silence cannot be put back.
    #[error(
        "was converted from a triggered recording; unless that was expanded first, its times lack the silence, so use the WAV file"
    )]
    ConvertedTrigger,
    /// All samples from some time on are the same.
    #[error(
        "is digital silence from {from:.1} s on; is the microphone dead, or the copy unfinished?"
    )]
    Silence {
        /// That time, in seconds.
        from: f64,
    },
    /// Another tier or column could also have held the labels.
    #[error(
        "the labels are taken from {chosen:?}; choose the tier or column to use one of {others:?}"
    )]
    OtherLabels {
        /// The tier or column that was read.
        chosen: String,
        /// Those that were not.
        others: Vec<String>,
    },
    /// No column of labels was found, though one of these columns of whole numbers may be it.
    #[error("the labels are empty; choose the column to take them from one of {0:?}")]
    NoLabelColumn(Vec<String>),
    /// This column of 1 and 0 is not understood, and might have been meant to reject rows.
    #[error("the column {0:?} is passed over; name it Valid if 0 rejects a row")]
    PossibleVerdicts(String),
    /// A segment ran past the end of its recording, and now stops there.
    #[error(
        "the segment runs to {end} s, past the end of the recording, and is cut at {duration:.3} s"
    )]
    SegmentCut {
        /// Its end in the label file, in seconds.
        end: f64,
        /// The recording's length in seconds.
        duration: f64,
    },
    /// A file beside the recordings was not used for labels, for this reason.
    #[error("passed over: {0}")]
    PassedOver(String),
}
