//! Writing WAV files.

use std::io::{self, Cursor, Write};
use std::path::Path;

use super::resampler::check_rate;
use crate::{Error, ErrorKind, Overwrite, Result, write_atomically};

/// Writes mono samples as a 16-bit WAV file, atomically, replacing any file at `path`.
///
/// Full scale is ±1. Sound that goes beyond it is turned down as a whole rather than clipped.
pub fn write_wav(path: impl AsRef<Path>, samples: &[f32], sample_rate: u32) -> Result<()> {
    let bytes = wav_bytes(path.as_ref(), samples, sample_rate)?;
    write_atomically(path, Overwrite::Allow, |out| out.write_all(&bytes))
}

/// The bytes that [`write_wav`] writes. `name` is used only in messages.
pub fn wav_bytes(name: impl AsRef<Path>, samples: &[f32], sample_rate: u32) -> Result<Vec<u8>> {
    let path = name.as_ref();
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
    let mut bytes = Cursor::new(Vec::with_capacity(2 * samples.len() + 44));
    let written = hound::WavWriter::new(&mut bytes, spec).and_then(|mut wav| {
        for block in samples.chunks(1 << 14) {
            let mut writer = wav.get_i16_writer(block.len() as u32);
            block
                .iter()
                .for_each(|sample| writer.write_sample((sample * gain).round() as i16));
            writer.flush()?;
        }
        wav.finalize()
    });
    written.map_err(|cause| Error::new(path, io::Error::other(cause)))?;
    Ok(bytes.into_inner())
}
