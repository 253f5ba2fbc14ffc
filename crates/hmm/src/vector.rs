//! Small vectorised loops over slices.

use fearless_simd::{Level, dispatch, mask64x4, prelude::*};
use fearless_simd_macros::simd;

use crate::scaled::{LANES, exp_or_zero, larger, load, store};

/// Folds in eight independent lanes, where one running value would be a chain of dependencies.
#[inline(always)]
fn fold(values: &[f64], identity: f64, combine: impl Fn(f64, f64) -> f64) -> f64 {
    let (whole, rest) = values.as_chunks::<8>();
    let mut result = rest
        .iter()
        .fold(identity, |all, &value| combine(all, value));
    if !whole.is_empty() {
        let mut lanes = [identity; 8];
        for values in whole {
            lanes = std::array::from_fn(|lane| combine(lanes[lane], values[lane]));
        }
        result = lanes.into_iter().fold(result, combine);
    }
    result
}

/// The largest of values that are not NaN, or −∞ if there are none.
#[inline(always)]
pub(crate) fn max(values: &[f64]) -> f64 {
    fold(values, f64::NEG_INFINITY, larger)
}

/// Takes the largest logarithm off all of them, unless it is −∞, and returns it.
pub(crate) fn subtract_max(logs: &mut [f64]) -> f64 {
    let peak = max(logs);
    if peak > f64::NEG_INFINITY {
        logs.iter_mut().for_each(|log| *log -= peak);
    }
    peak
}

/// Makes logarithms those of a distribution, unless all are −∞, and returns what was taken off.
pub(crate) fn log_normalise(logs: &mut [f64]) -> f64 {
    let peak = subtract_max(logs);
    if peak == f64::NEG_INFINITY {
        return peak;
    }
    let rest = logs.iter().map(|log| log.exp()).sum::<f64>().ln();
    logs.iter_mut().for_each(|log| *log -= rest);
    peak + rest
}

#[inline(always)]
pub(crate) fn sum(values: &[f64]) -> f64 {
    fold(values, 0.0, |a, b| a + b)
}

/// Whether every value lies from `low` to `high`, which NaN does not.
pub(crate) fn all_within<'a>(slices: impl Iterator<Item = &'a [f64]>, low: f64, high: f64) -> bool {
    dispatch!(Level::new(), simd => all_within_lanes(simd, slices, low, high))
}

#[simd]
fn all_within_lanes<'a, S: Simd, I: Iterator<Item = &'a [f64]>>(
    simd: S,
    slices: I,
    low: f64,
    high: f64,
) -> bool {
    let (mut lanes, mut rest) = (mask64x4::splat(simd, true), true);
    for values in slices {
        let Some(last) = values.last_chunk::<LANES>() else {
            rest &= values.iter().all(|value| (low..=high).contains(value));
            continue;
        };
        let last = load(simd, last, 0);
        lanes &= last.simd_ge(low) & last.simd_le(high);
        for values in values.as_chunks::<LANES>().0 {
            let values = load(simd, values, 0);
            lanes &= values.simd_ge(low) & values.simd_le(high);
        }
    }
    rest && lanes.all_true()
}

/// Replaces each logarithm, which is at most 0, by its exponential, or by 0 if that is tiny.
pub(crate) fn exp_in_place(values: &mut [f64]) {
    dispatch!(Level::new(), simd => exp_lanes(simd, values));
}

#[simd]
fn exp_lanes<S: Simd>(simd: S, values: &mut [f64]) {
    let (whole, rest) = values.as_chunks_mut::<LANES>();
    let mut last = [0.0; LANES];
    last[..rest.len()].copy_from_slice(rest);
    for values in whole.iter_mut().chain([&mut last]) {
        store(exp_or_zero(load(simd, values, 0)), values, 0);
    }
    rest.copy_from_slice(&last[..rest.len()]);
}

/// The index at which `draw`, from 0 to 1, falls among probabilities. It is never one of zero.
pub fn pick(probabilities: impl Iterator<Item = f64>, mut draw: f64) -> usize {
    let mut picked = 0;
    for (index, probability) in probabilities.enumerate().filter(|&(_, p)| p > 0.0) {
        picked = index;
        draw -= probability;
        if draw < 0.0 {
            break;
        }
    }
    picked
}

/// The first of the highest scores, and its place.
pub(crate) fn highest(scores: &[f64]) -> (usize, f64) {
    let best = max(scores);
    (
        scores.iter().position(|&score| score == best).unwrap_or(0),
        best,
    )
}
