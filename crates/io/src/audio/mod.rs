//! Audio in and out.

mod container;
mod decoder;
mod frame_scan;
mod lead_in;
mod reader;
mod resampler;
mod wav_repair;
mod writer;

pub use reader::{Audio, AudioInfo, AudioOptions, AudioReader, read_audio};
pub use resampler::{RateError, Resampler, SAMPLE_RATES, resample};
pub use writer::write_wav;
