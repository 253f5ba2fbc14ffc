//! Transforms of a spectrogram.

use std::f32::consts::LN_10;
use std::ops::Range;

use nalgebra::{DMatrix, Vector2};

use crate::rng::Rng;

/// The mean of noise in a spectrogram that is divided by its quiet level.
pub(crate) const NOISE_MEAN: f32 = 2.0;
/// The bands that each copy of a spectrogram is moved by, and the share of its power that it keeps.
pub(crate) const COPIES: [(isize, f32); 7] = [
    (0, 1.0),
    (2, 0.3),
    (-2, 0.1),
    (1, 0.05),
    (-1, 1.0),
    (3, 1.0),
    (-3, 0.3),
];
/// A random filter's gain reaches this far either way...
const FILTER_DB: f32 = 40.0;
/// ...and takes a new value after so many bands and frames.
const FILTER_STEPS: (usize, usize) = (10, 400);
/// The second bird of [`with_stranger`] is this many bands from the first, with this share of its power.
const STRANGER_BANDS: Range<f32> = 6.0..20.0;
const STRANGER_POWER: f32 = 0.5;

pub(crate) fn power_of(decibels: f32) -> f32 {
    (decibels * (LN_10 / 10.0)).exp()
}

/// The levels moved up by `bands` bands, as if the bird had sung higher.
pub(crate) fn transposed(levels: &DMatrix<f32>, bands: isize) -> DMatrix<f32> {
    levels.map_with_location(|band, frame, _| {
        levels[(
            band.saturating_add_signed(-bands).min(levels.nrows() - 1),
            frame,
        )]
    })
}

/// Makes the sound in a noise-normalised spectrogram fainter: it keeps this `share` of its power, and
/// fresh noise restores the noise level.
pub(crate) fn fainter(mut over_noise: DMatrix<f32>, share: f32, rng: &mut Rng) -> DMatrix<f32> {
    if share < 1.0 {
        // A band sums about two bins of a spectrum, whose powers are exponentially distributed.
        let mut noise = || -0.9 * (rng.uniform(1e-9..1.0) * rng.uniform(1e-9..1.0)).ln();
        over_noise.apply(|ratio| *ratio = share * *ratio + (1.0 - share) * noise());
    }
    over_noise
}

/// The power under a gain that wanders over frequency and time, so that other notes stand out.
pub(crate) fn filtered(power: &DMatrix<f32>, rng: &mut Rng) -> DMatrix<f32> {
    let (bands, frames) = FILTER_STEPS;
    let knots = DMatrix::from_fn(
        power.nrows() / bands + 2,
        power.ncols() / frames + 2,
        |_, _| rng.uniform(-FILTER_DB..FILTER_DB),
    );
    let shares = |at: usize, step: usize| {
        let share = (at % step) as f32 / step as f32;
        Vector2::new(1.0 - share, share)
    };
    power.map_with_location(|band, frame, power| {
        let around = knots.fixed_view::<2, 2>(band / bands, frame / frames);
        let db = shares(band, bands).dot(&(around * shares(frame, frames)));
        power * power_of(db)
    })
}

/// Mixes in a second bird. It is the same recording backwards and transposed, so that no sound leaks
/// from one cross-validation fold into another.
pub(crate) fn with_stranger(power: &DMatrix<f32>, rng: &mut Rng) -> DMatrix<f32> {
    let direction = if rng.chance(0.5) { 1 } else { -1 };
    let moved = transposed(power, direction * rng.uniform(STRANGER_BANDS) as isize);
    let (frames, delay) = (power.ncols(), rng.below(power.ncols()));
    power.map_with_location(|band, frame, power| {
        power + STRANGER_POWER * moved[(band, (frames + delay - frame) % frames)]
    })
}
