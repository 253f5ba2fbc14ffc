//! Why a chart cannot be made or saved.

use std::path::{Path, PathBuf};

/// The result of making a chart of sound, or of saving a figure.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a chart cannot be made or saved.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A recording could not be read, or a picture written.
    #[error(transparent)]
    Io(#[from] birdsong_io::Error),
    /// The samples or their rate give no spectrogram.
    #[error(transparent)]
    Dsp(#[from] birdsong_dsp::Error),
    /// A file's sound gives no spectrogram.
    #[error("{}: {cause}", path.display())]
    Recording {
        /// The file.
        path: PathBuf,
        /// What is wrong with its sound.
        cause: birdsong_dsp::Error,
    },
    /// A figure has no chart, or too many.
    #[error("{}: a figure holds 1 to {limit} charts, not {count}", path.display())]
    ChartCount {
        /// Where it was to be saved.
        path: PathBuf,
        /// How many it has.
        count: usize,
        /// How many it may have.
        limit: usize,
    },
    /// The picture would take the place of this recording.
    #[error("{}: is a recording, and was left as it is", .0.display())]
    WouldReplaceRecording(PathBuf),
}

impl Error {
    pub(crate) fn in_recording(path: &Path, cause: birdsong_dsp::Error) -> Self {
        let path = path.to_owned();
        Self::Recording { path, cause }
    }
}
