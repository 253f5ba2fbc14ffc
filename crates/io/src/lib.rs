//! Audio and label files as recorders and annotation tools save them.

mod atomic;
mod audio;
mod csv_text;
mod error;
mod labels;
mod recordings;
mod warning;

pub use atomic::{Overwrite, write_atomically};
pub use audio::{
    Audio, AudioInfo, AudioOptions, AudioReader, RateError, Resampler, SAMPLE_RATES, read_audio,
    resample, write_wav,
};
pub use csv_text::csv_cell;
pub use error::{Error, ErrorKind, Result};
pub use labels::{
    Band, LabelFinder, LabelFormat, LabelOptions, LabelWriter, Labels, Segment, UnknownFormat,
    read_labels, write_labels,
};
pub use recordings::{FoundRecordings, RecordingPath, find_recordings, output_paths};
pub use warning::{Warning, WarningKind};
