//! How far each point of a spectrogram stands out of the noise.

use birdsong_dsp::MelFrames;
use nalgebra::DMatrix;

use crate::augment::spectrogram::NOISE_MEAN;
use crate::sound::quiet::quiet_levels;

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
    let (quiet, bands) = (quiet_levels(&mel.power), mel.power.nrows());
    let mut ratios = mel.power.clone();
    let frames = ratios.as_mut_slice().chunks_mut(bands);
    for (frame, noise) in frames.zip(mel.noise.as_slice().chunks(bands)) {
        divide_by_noise(frame, noise, &quiet);
    }
    ratios
}

/// Turns one frame's power into its power [over the noise](over_noise).
pub(crate) fn divide_by_noise(power: &mut [f32], noise: &[f32], quiet: &[f32]) {
    for ((power, noise), quiet) in power.iter_mut().zip(noise).zip(quiet) {
        *power /= quiet.max(noise / NOISE_MEAN);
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
