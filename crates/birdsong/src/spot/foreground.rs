//! Separates one sound from the noise and from other birds, before its traits are measured.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use crate::sound::bands::decibels;
use crate::sound::frame_buffer::{FrameBuffer, widened};

/// How many frames on either side of a sound are looked at.
pub(super) const CONTEXT: u64 = 24;
/// What sounds throughout this many frames on both sides is background.
const SURROUND: u64 = 12;
/// A band must be this far over the noise to count.
const MARGIN_DB: f32 = 5.0;
/// A band that the class does not use is kept if its level follows the sound's this closely.
const MIN_CORRELATION: f32 = 0.5;
/// The class uses the bands of at least this weight.
const MIN_WEIGHT: f32 = 0.1;

/// The sound in `frames`, as decibels over the noise or over `depth_db` under its peak, whichever
/// is less. It has a row for each band and a frame more at each end, and no value is zero.
///
/// `weights` are those of the bands in which the sound was found.
pub(super) fn foreground(
    heard: &FrameBuffer,
    frames: &Range<u64>,
    weights: &[f32],
    depth_db: f32,
) -> DMatrix<f32> {
    let (bands, frames) = (weights.len(), widened(frames, 2));
    let mean = |frames: Range<u64>| {
        Some(heard.view(frames))
            .filter(|view| !view.is_empty())
            .map(|view| view.column_mean())
    };
    let Some(within) = mean(frames.clone()) else {
        return DMatrix::from_element(bands, 2, 1e-3);
    };
    let sides = [
        frames.start.saturating_sub(SURROUND)..frames.start,
        frames.end..frames.end + SURROUND,
    ];
    let surround = sides
        .into_iter()
        .filter_map(mean)
        .reduce(|before, after| before.inf(&after));
    let noise_db = DVector::from_fn(bands, |band, _| {
        decibels(within[bands + band].max(surround.as_ref().map_or(0.0, |power| power[band])))
    });
    let kept = own_bands(
        &smoothed_db(heard, widened(&frames, CONTEXT - 3), bands),
        &noise_db,
        weights,
    );

    let levels = smoothed_db(heard, frames, bands);
    let over_noise = levels.map_with_location(|band, _, level| {
        if kept[band] {
            level - noise_db[band]
        } else {
            0.0
        }
    });
    let clearest = over_noise.max();
    // The peak is sought where the sound is clear, since wind may well be louder.
    let clear = clearest.min((clearest - 15.0).max(8.0));
    let peak = levels
        .iter()
        .zip(&over_noise)
        .filter(|(_, over)| **over >= clear)
        .fold(f32::MIN, |peak, (level, _)| peak.max(*level));
    let margin = MARGIN_DB.min(clearest.max(0.0) / 2.0);
    over_noise.zip_map(&levels, |over, level| {
        (over - margin).min(level - peak + depth_db).max(1e-3)
    })
}

/// The power of those of `frames` that were heard, averaged with their neighbours'.
fn smoothed_db(heard: &FrameBuffer, frames: Range<u64>, bands: usize) -> DMatrix<f32> {
    let frames = frames.start.max(heard.frames().start)..frames.end.min(heard.frames().end);
    let mut levels = DMatrix::zeros(bands, frames.clone().count());
    for (column, frame) in levels.as_mut_slice().chunks_mut(bands).zip(frames) {
        let near = heard.each(widened(&(frame..frame + 1), 1));
        let count = near.len() as f32;
        for frame in near {
            for (sum, power) in column.iter_mut().zip(frame) {
                *sum += power;
            }
        }
        for sum in column {
            *sum = decibels(*sum / count);
        }
    }
    levels
}

/// Which bands belong to the sound: a harmonic comes and goes with it, and another bird does not.
fn own_bands(levels: &DMatrix<f32>, noise_db: &DVector<f32>, weights: &[f32]) -> Vec<bool> {
    let over_noise =
        levels.map_with_location(|band, _, level| (level - noise_db[band] - MARGIN_DB).max(0.0));
    let loudest = |column: &[f32]| {
        column
            .iter()
            .zip(weights)
            .fold(0.0, |peak: f32, (level, weight)| peak.max(level * weight))
    };
    let envelope = DVector::from_iterator(
        levels.ncols(),
        over_noise.as_slice().chunks(weights.len()).map(loudest),
    );
    let envelope = envelope.add_scalar(-envelope.mean());
    let follows = |band: usize| {
        let level = over_noise.row(band).transpose();
        let level = level.add_scalar(-level.mean());
        level.dot(&envelope) >= MIN_CORRELATION * level.norm() * envelope.norm()
    };
    (0..weights.len())
        .map(|band| weights[band] >= MIN_WEIGHT || follows(band))
        .collect()
}
