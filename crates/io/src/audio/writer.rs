//! Writing WAV files.

use std::io;
use std::path::Path;

use super::resampler::check_rate;
use crate::{Error, ErrorKind, Overwrite, Result, write_atomically};

/// Writes mono samples as a 16-bit WAV file, atomically, replacing any file at `path`.
///
/// Full scale is ±1. Sound that goes beyond it is turned down as a whole rather than clipped.
pub fn write_wav(path: impl AsRef<Path>, samples: &[f32], sample_rate: u32) -> Result<()> {
    let path = path.as_ref();
    check_rate(sample_rate).map_err(|cause| Error::new(path, cause))?;
    if let Some(index) = samples.iter().position(|sample| !sample.is_finite()) {
        let seconds = index as f64 / f64::from(sample_rate);
        return Err(Error::new(
            path,
            ErrorKind::BadSample {
                seconds,
                value: samples[index],
            },
        ));
    }
    if samples.len() > i32::MAX as usize - 64 {
        return Err(Error::new(
            path,
            io::Error::from(io::ErrorKind::FileTooLarge),
        ));
    }
    let gain = 32768.0
        / samples
            .iter()
            .fold(1.0, |peak, sample| sample.abs().max(peak));
    let spec = hound::WavSpec {
        channels: 1,
        sample_rate,
        bits_per_sample: 16,
        sample_format: hound::SampleFormat::Int,
    };
    write_atomically(path, Overwrite::Allow, |out| {
        let mut wav = hound::WavWriter::new(out, spec).map_err(io::Error::other)?;
        for sample in samples {
            wav.write_sample((sample * gain).round() as i16)
                .map_err(io::Error::other)?;
        }
        wav.finalize().map_err(io::Error::other)
    })
}
