//! A sound's traits: 14 acoustic features of its pitch, rhythm, timbre and contour.

use std::f32::consts::PI;
use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use super::foreground::foreground;
use crate::sort::sort_ascending;
use crate::sound::bands::BIRD_FRAME_RATE;
use crate::sound::frame_buffer::FrameBuffer;

/// How one trait varies.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Variation {
    /// Its typical value among all birds.
    pub centre: f64,
    /// Its standard deviation among all birds.
    pub among_birds: f64,
    /// Its standard deviation among recordings of one species.
    pub within_species: f64,
}

const fn variation(centre: f64, among_birds: f64, within_species: f64) -> Variation {
    Variation {
        centre,
        among_birds,
        within_species,
    }
}

/// The prior statistics of each trait, in the order of [`describe`]. Traits without a unit are on a
/// logarithmic or asinh scale.
pub(super) const TRAITS: [Variation; 14] = [
    variation(1.6, 1.0, 0.35),   // the lowest partial, in octaves above 1 kHz
    variation(2.0, 0.6, 0.25),   // the centre of the spectrum, likewise
    variation(2.2, 0.7, 0.5),    // length
    variation(0.3, 0.55, 0.35),  // number of pulses
    variation(-1.0, 0.7, 0.35),  // bandwidth
    variation(-1.4, 0.35, 0.25), // sharpness of the partials
    variation(-0.4, 0.45, 0.35), // speed of change
    variation(0.15, 0.35, 0.25), // roughness of the contour
    variation(-0.5, 1.6, 1.3),   // slope of the first quarter
    variation(-0.5, 1.6, 1.3),   // of the second
    variation(-0.5, 1.6, 1.3),   // of the third
    variation(-0.5, 1.6, 1.3),   // of the last
    variation(0.0, 1.0, 0.9),    // how far the first half lies above the second
    variation(0.0, 0.8, 0.7),    // how far the ends lie above the middle
];

pub(crate) type Traits = [f32; TRAITS.len()];

/// Whatever is this far under a sound's peak is ignored.
const DEPTH_DB: f32 = 35.0;
/// The lowest partial is the first band that reaches this share of the frame's peak, in decibels.
const PARTIAL_SHARE: f32 = 0.4;
/// Slopes are linear up to about this many octaves a second, and logarithmic beyond.
const SLOW_SLOPE: f32 = 0.5;
/// The same for steps, in octaves.
const SMALL_STEP: f32 = 0.1;

/// What is measured in one frame.
struct Frame {
    /// Its peak, by which it is weighed.
    level: f32,
    lowest: f32,
    centre: f32,
    bandwidth: f32,
    /// Weighted sums over the bands: the squared level, its squared changes with frequency and
    /// with time, and their product, which says how the partials move.
    energy: f32,
    across: f32,
    along: f32,
    drift: f32,
}

/// The traits of the sound in `frames`. The bands lie at `octaves`, and `weights` are the class's.
pub(super) fn describe(
    heard: &FrameBuffer,
    frames: &Range<u64>,
    weights: &[f32],
    octaves: &[f32],
) -> Traits {
    let sound = &foreground(heard, frames, weights, DEPTH_DB);
    let frames = measure(sound, octaves);
    let sum = |value: &dyn Fn(usize, &Frame) -> f32| -> f32 {
        frames
            .iter()
            .enumerate()
            .map(|(time, frame)| value(time, frame))
            .sum()
    };
    let total = sum(&|_, frame| frame.level);
    let mean = |value: &dyn Fn(usize, &Frame) -> f32| {
        sum(&|time, frame| frame.level * value(time, frame)) / total
    };
    let log_ratio = |over: f32, under: f32| 0.5 * (over / (under + 1e-9) + 1e-3).ln();
    let slope = |drift: f32, across: f32| (drift / (across + 1e-6) / SLOW_SLOPE).asinh();

    // Time is measured as the share of the total level so far, so silence at either end changes nothing.
    let elapsed: Vec<f32> = (frames.iter())
        .scan(0.0, |heard, frame| {
            *heard += frame.level;
            Some((*heard - frame.level / 2.0) / total)
        })
        .collect();
    let quarter_slope = |quarter: f32| {
        let share = |time: usize| (1.0 - (4.0 * elapsed[time] - 0.5 - quarter).abs()).max(0.0);
        slope(
            sum(&|time, frame| share(time) * frame.drift),
            sum(&|time, frame| share(time) * frame.across),
        )
    };
    let centre = mean(&|_, frame| frame.centre);
    let step = |half_waves: f32| {
        (2.0 * mean(&|time, frame| {
            (frame.centre - centre) * (half_waves * PI * elapsed[time]).cos()
        }) / SMALL_STEP)
            .asinh()
    };
    let middle = mean(&|time, _| time as f32);
    let before = |time: usize| &frames[time.saturating_sub(1)];
    let rises = frames[0].level + sum(&|time, frame| (frame.level - before(time).level).max(0.0));
    let both = |time: usize, frame: &Frame| frame.level.min(before(time).level);
    let turn = |time: usize, frame: &Frame| {
        slope(frame.drift, frame.across) - slope(before(time).drift, before(time).across)
    };
    let across = sum(&|_, frame| frame.across);
    [
        median_lowest(&frames, total),
        centre,
        0.5 * (mean(&|time, _| (time as f32 - middle).powi(2)) + 0.25).ln(),
        (rises / sound.max()).ln(),
        (mean(&|_, frame| frame.bandwidth) + 0.05).ln(),
        log_ratio(across, sum(&|_, frame| frame.energy)),
        log_ratio(sum(&|_, frame| frame.along), across),
        0.5 * (sum(&|time, frame| both(time, frame) * turn(time, frame).powi(2)) / sum(&both)
            + 0.01)
            .ln(),
        quarter_slope(0.0),
        quarter_slope(1.0),
        quarter_slope(2.0),
        quarter_slope(3.0),
        step(1.0),
        step(2.0),
    ]
}

fn median_lowest(frames: &[Frame], total: f32) -> f32 {
    let mut sorted = Vec::from_iter(frames);
    sort_ascending(&mut sorted, |frame| frame.lowest.into());
    let mut below = 0.0;
    let median = sorted.into_iter().find(|frame| {
        below += frame.level;
        below >= total / 2.0
    });
    median.map_or(0.0, |frame| frame.lowest)
}

fn measure(sound: &DMatrix<f32>, octaves: &[f32]) -> Vec<Frame> {
    let (bands, length) = sound.shape();
    let neighbours =
        |index: usize, count: usize| (index.saturating_sub(1), (index + 1).min(count - 1));
    let blurred = sound.map_with_location(|band, time, level| {
        let (below, above) = neighbours(band, bands);
        0.55 * level + 0.225 * (sound[(below, time)] + sound[(above, time)])
    });
    let pitches = DVector::from_column_slice(octaves);
    let frame = |time: usize| {
        let (levels, (earlier, later)) = (sound.column(time), neighbours(time, length));
        let (level, squares) = (levels.max(), levels.component_mul(&levels));
        let broad_centre = levels.dot(&pitches) / levels.sum();
        let mut frame = Frame {
            level,
            lowest: octaves[levels
                .iter()
                .position(|&band| band >= PARTIAL_SHARE * level)
                .unwrap_or(0)],
            centre: squares.dot(&pitches) / squares.sum(),
            bandwidth: (levels.dot(&pitches.map(|pitch| (pitch - broad_centre).powi(2)))
                / levels.sum())
            .sqrt(),
            energy: 0.0,
            across: 0.0,
            along: 0.0,
            drift: 0.0,
        };
        for (band, &weight) in levels.iter().enumerate() {
            let (below, above) = neighbours(band, bands);
            let across = (blurred[(above, time)] - blurred[(below, time)]) / 2.0;
            let along = (blurred[(band, later)] - blurred[(band, earlier)]) / 2.0;
            let octaves_a_second = (octaves[above] - octaves[below]) / 2.0 * BIRD_FRAME_RATE as f32;
            frame.energy += weight * blurred[(band, time)].powi(2);
            frame.across += weight * across * across;
            frame.along += weight * along * along;
            frame.drift -= weight * across * along * octaves_a_second;
        }
        frame
    };
    (0..length).map(frame).collect()
}
