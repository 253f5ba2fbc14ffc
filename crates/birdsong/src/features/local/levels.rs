//! How far each point of a spectrogram stands out of the noise.

use std::borrow::Cow;

use birdsong_dsp::MelFrames;
use nalgebra::DMatrix;

use crate::augment::spectrogram::NOISE_MEAN;
use crate::error::Result;
use crate::features::denoising::Denoising;

/// A band's quiet level is this quantile of its power.
const QUIET_SHARE: f32 = 0.3;
/// Whatever is 70 dB under the loudest sound counts as noise, however clean the recording is.
const DEPTH: f32 = 1e-7;
/// Levels grow in proportion up to this excess over the noise, and as its logarithm beyond.
const KNEE: f32 = 4.0;

/// The power in each band and frame, over that band's quiet level. Noise is then near
/// [`NOISE_MEAN`] everywhere, and a faint bird looks the same beside a loud one as alone.
///
/// The quiet level takes out an insect that fills a short clip, which the running floor takes for
/// a call. The running floor follows a noise that swells, which the quiet level does not.
pub(crate) fn over_noise(mel: &MelFrames) -> DMatrix<f32> {
    let least = (DEPTH * mel.power.max()).max(f32::MIN_POSITIVE);
    let quiet = Vec::from_iter(mel.power.row_iter().map(|band| {
        let mut powers = Vec::from_iter(band.iter().copied());
        let rank = (QUIET_SHARE * powers.len() as f32) as usize;
        (*powers.select_nth_unstable_by(rank, f32::total_cmp).1).max(least)
    }));
    let mut ratios = mel.power.clone();
    let frames = ratios.as_mut_slice().chunks_mut(quiet.len());
    for (frame, noise) in frames.zip(mel.noise.as_slice().chunks(quiet.len())) {
        for ((power, noise), quiet) in frame.iter_mut().zip(noise).zip(&quiet) {
            *power /= quiet.max(noise / NOISE_MEAN);
        }
    }
    ratios
}

/// The logarithm of what is left of [`over_noise`] without its echo and its noise, smoothed over
/// three frames. It is zero in most of the background.
pub(super) fn levels(
    over_noise: &DMatrix<f32>,
    echoes: &Denoising,
    frame_rate: f64,
) -> Result<DMatrix<f32>> {
    let (bands, frames) = over_noise.shape();
    let mut direct = Cow::Borrowed(over_noise);
    if echoes.echo_share > 0.0 {
        // The lower limit keeps the echo out of the slow denormal numbers.
        let sound = over_noise.map(|ratio| (ratio - NOISE_MEAN).max(1e-9));
        echoes.subtract_echo(direct.to_mut(), &sound, frame_rate)?;
    }

    let frame = |index: usize| &direct.as_slice()[index.min(frames - 1) * bands..][..bands];
    let mut levels = Vec::with_capacity(bands * frames);
    for index in 0..frames {
        let around = frame(index.saturating_sub(1)).iter().zip(frame(index + 1));
        levels.extend(around.zip(frame(index)).map(|((before, after), own)| {
            let excess = (before + own + after) / 3.0 - NOISE_MEAN;
            if excess > 0.0 {
                (1.0 + excess / KNEE).ln()
            } else {
                0.0
            }
        }));
    }
    Ok(DMatrix::from_vec(bands, frames, levels))
}
