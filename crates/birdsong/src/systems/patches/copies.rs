//! Data augmentation: copies of a training recording that imitate other conditions of recording.
//!
//! Without them a bird in a chorus scores no higher than an unknown bird that sings alone.

use nalgebra::DMatrix;

use super::encoder::PatchEncoder;
use crate::augment::spectrogram::{filtered, power_of, transposed, with_stranger};
use crate::error::Result;
use crate::rng::Rng;
use crate::sound::recording::Recording;

/// The levels of the added noise, in dB under the recording's peak. Such loud noise leaves only a
/// bird's strongest notes, as a louder sound beside it would.
const NOISE_DB: [f32; 2] = [0.0, 8.0];

/// The feature vectors of the augmented copies. Two copies have noise added. At each transposition
/// of up to `reach` bands there are three more: one otherwise unchanged, one through a random
/// filter, and one mixed with another bird.
pub(super) fn describe_copies(
    encoder: &PatchEncoder,
    recording: &Recording,
    reach: isize,
    rng: &mut Rng,
) -> Result<Vec<Vec<f32>>> {
    let describe = |levels: &DMatrix<f32>, bands| encoder.describe(&transposed(levels, bands));
    let mut copies = Vec::new();
    for (db, bands) in NOISE_DB.into_iter().zip([reach.min(1), -reach.min(1)]) {
        let noisy = encoder.levels(&recording.in_noise(db, rng)?)?;
        copies.push(describe(&noisy, bands));
    }
    let levels = encoder.levels(recording)?;
    let power = levels.map(|level| (power_of(level) - 1.0).max(0.0));
    let frame_rate = encoder.spectrogram.hop_seconds.recip();
    for bands in -reach..=reach {
        copies.push(describe(&levels, bands));
        for altered in [filtered(&power, rng), with_stranger(&power, rng)] {
            let levels = (encoder.denoising).over_floor(altered, frame_rate, encoder.floor_db);
            copies.push(describe(&levels, bands));
        }
    }
    Ok(copies)
}
