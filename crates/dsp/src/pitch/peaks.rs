//! The pitch from the periodogram's peaks: the highest, or the harmonic product (thesis §4.2.2).

use super::{Estimate, als::Als, foreground::Foreground};
use crate::math::{TINY_POWER, decibels, interpolate_peak, largest};

/// How many harmonics are multiplied.
const HARMONICS: usize = 6;
/// A harmonic this much weaker than the strongest counts as missing, so that it cannot zero the product.
const MISSING_LEVEL: f32 = 0.03;
/// Each harmonic has this fraction of the previous one's weight, so that a pure tone is not taken
/// for a harmonic of a lower pitch.
const DECAY: f32 = 0.85;

pub(super) fn highest(frame: &Foreground, als: &Als) -> Estimate {
    als.at(
        &frame.layer().recorded,
        interpolate_peak(&frame.power, frame.layer().strongest(frame.bins.clone())),
    )
}

/// The harmonic product spectrum, evaluated only at the subharmonics of the strongest partial,
/// since that partial must be one of the harmonics. The pitch is then as precise as that partial's
/// frequency.
pub(super) fn harmonic_product(frame: &Foreground, als: &Als) -> Estimate {
    let peak = frame.layer().strongest(frame.bins.clone());
    let strongest = interpolate_peak(&frame.power, peak);
    let missing = (MISSING_LEVEL * frame.layer().salience[peak]).max(TINY_POWER);
    let log_product = |pitch: f32| -> f32 {
        let factors = (1..=HARMONICS).map(|harmonic| {
            let below = (pitch * harmonic as f32) as usize;
            let power = frame
                .layer()
                .salience
                .get(below..below + 2)
                .map_or(0.0, largest);
            DECAY.powi(harmonic as i32) * decibels(1.0 + power / missing)
        });
        factors.sum()
    };
    let fractions = (2..=HARMONICS).map(|harmonic| strongest / harmonic as f32);
    let mut best = (log_product(strongest), strongest);
    for pitch in fractions.filter(|&pitch| pitch >= frame.bins.start as f32) {
        let product = log_product(pitch);
        if product > best.0 {
            best = (product, pitch);
        }
    }
    // A missing fundamental has no energy to measure a cost on, so the strongest partial's cost may
    // stand for it.
    let cost = als
        .at(&frame.layer().recorded, best.1)
        .cost
        .min(als.at(&frame.layer().recorded, strongest).cost);
    Estimate {
        pitch_hz: best.1 * frame.bin_hz,
        cost,
    }
}
