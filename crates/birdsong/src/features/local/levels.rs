//! How far each point of a spectrogram stands out of the noise.

use birdsong_dsp::MelFrames;
use nalgebra::DMatrix;

use crate::augment::spectrogram::NOISE_MEAN;

/// A band's quiet level is this quantile of its power over time.
const QUIET_SHARE: f32 = 0.3;
/// Whatever is 70 dB under the loudest sound counts as noise, however clean the recording is.
const DEPTH: f32 = 1e-7;
/// A level is ln(1 + excess / KNEE), where the excess is over the noise. So it is linear for a
/// small excess, and logarithmic for a large one.
const KNEE: f32 = 4.0;

/// The power in each band and frame, divided by that band's noise level. Noise is then near
/// [`NOISE_MEAN`] everywhere, and a faint bird looks the same beside a loud one as it does alone.
///
/// The noise level is the higher of two estimates. The quiet level, a fixed quantile, catches
/// an insect that fills a short clip, which the running noise floor misses. The running floor
/// follows noise that grows louder, which the quiet level misses.
pub(crate) fn over_noise(mel: &MelFrames) -> DMatrix<f32> {
    let (quiet, bands) = (QuietLevels::of(&mel.power), mel.power.nrows());
    let mut ratios = mel.power.clone();
    let frames = ratios.as_mut_slice().chunks_mut(bands);
    for (frame, noise) in frames.zip(mel.noise.as_slice().chunks(bands)) {
        quiet.divide(frame, noise);
    }
    ratios
}

/// The quiet level of each band.
pub(crate) struct QuietLevels(Vec<f32>);

impl QuietLevels {
    /// From the power in one or more frames.
    pub fn of(power: &DMatrix<f32>) -> Self {
        let least = (DEPTH * power.max()).max(f32::MIN_POSITIVE);
        Self(Vec::from_iter(power.row_iter().map(|band| {
            let mut powers = Vec::from_iter(band.iter().copied());
            let rank = (QUIET_SHARE * powers.len() as f32) as usize;
            (*powers.select_nth_unstable_by(rank, f32::total_cmp).1).max(least)
        })))
    }

    /// Turns one frame's power into its power [over the noise](over_noise).
    pub fn divide(&self, power: &mut [f32], noise: &[f32]) {
        for ((power, noise), quiet) in power.iter_mut().zip(noise).zip(&self.0) {
            *power /= quiet.max(noise / NOISE_MEAN);
        }
    }
}

/// Compresses the ratios of [`over_noise`]: each is averaged over three frames, and its excess over
/// the noise is put on a logarithmic scale. Most of the background becomes zero.
pub(super) fn levels(over_noise: &DMatrix<f32>) -> DMatrix<f32> {
    let (bands, frames) = over_noise.shape();
    let frame = |index: usize| &over_noise.as_slice()[index.min(frames - 1) * bands..][..bands];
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
    DMatrix::from_vec(bands, frames, levels)
}
