//! Audio in and out.
//!
//! A file holds one stream, or several if files were joined. `container` gives a stream's
//! packets, `stream` decodes them and keeps their time, and `decoder` runs through the streams.

mod audiomoth;
mod bare_frames;
mod codec;
mod container;
mod decoder;
mod file_part;
mod flac_tail;
mod mixer;
mod mp4;
#[cfg(feature = "codecs")]
mod opus;
mod padded_samples;
mod reader;
mod resampler;
mod signatures;
mod stream;
mod wav_chunks;
mod wav_format;
mod wav_repair;
mod wav_stream;
mod writer;

pub use decoder::AudioInfo;
pub(crate) use file_part::read_at;
pub use reader::{Audio, AudioOptions, AudioReader, read_audio};
pub use resampler::{RateError, Resampler, SAMPLE_RATES, resample};
pub(crate) use wav_chunks::read_wav_chunk;
pub use writer::{wav_bytes, write_wav};
