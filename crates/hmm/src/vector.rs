//! Small loops over slices, written so that the compiler can vectorise them.

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;

use crate::scaled::{LANES, Lanes, larger, load, store};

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

#[inline(always)]
pub(crate) fn sum(values: &[f64]) -> f64 {
    fold(values, 0.0, |a, b| a + b)
}

/// Replaces each logarithm, which is at most 0, by its exponential.
pub(crate) fn exp_in_place(values: &mut [f64]) {
    dispatch!(Level::new(), simd => exp_lanes(simd, values));
}

#[simd]
fn exp_lanes<S: Simd>(simd: S, values: &mut [f64]) {
    let (whole, rest) = values.as_chunks_mut::<LANES>();
    let mut last = [0.0; LANES];
    last[..rest.len()].copy_from_slice(rest);
    for values in whole.iter_mut().chain([&mut last]) {
        store(Lanes::from_ln(load(simd, values, 0)).to_f64(), values, 0);
    }
    rest.copy_from_slice(&last[..rest.len()]);
}

/// The index at which `draw`, from 0 to 1, falls among probabilities. It is never one of zero.
pub(crate) fn pick(probabilities: impl Iterator<Item = f64>, mut draw: f64) -> usize {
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
