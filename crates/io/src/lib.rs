//! Audio and label files as recorders and annotation tools save them.

mod atomic;
mod audio;
mod error;
mod labels;
mod recordings;
mod warning;

pub use atomic::{Overwrite, write_atomically};
pub use audio::{
    Audio, AudioInfo, AudioOptions, AudioReader, RateError, Resampler, SAMPLE_RATES, read_audio,
    resample, write_wav,
};
pub use error::{Error, ErrorKind, Result};
pub use labels::{Band, Segment};
pub use recordings::{FoundRecordings, RecordingPath, find_recordings, output_paths};
pub use warning::{Warning, WarningKind};
