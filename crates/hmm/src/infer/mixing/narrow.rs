//! The sweeps of [`wide`](super::wide), for a model of `N` states, up to four.
//!
//! With so few states the limit is latency, since each frame needs the result of the one before.
//! Scalar arithmetic is then faster than a vector, whose lanes would have to be shuffled at every
//! frame, and rows need no padding.

use std::array::from_fn;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::workspace::{MIN_PEAK, Workspace, rescaling};
use crate::scaled::LANES;
use crate::vector::larger;

/// The top left `N` × `N` corner of a table whose rows have [`LANES`] cells.
#[inline(always)]
fn corner<const N: usize>(table: &[f64]) -> [[f64; N]; N] {
    from_fn(|row| from_fn(|column| table[row * LANES + column]))
}

/// out(j) = Σ_i row(i) × likelihoods(i) × weights(i, j). With two states the likelihoods are
/// multiplied into the weights first, which does not have to wait for the row. With more states
/// that would take too many multiplications.
#[inline(always)]
fn step<const N: usize>(row: [f64; N], likelihoods: [f64; N], weights: &[[f64; N]; N]) -> [f64; N] {
    let term = |from: usize, to: usize| match N {
        ..=2 => row[from] * (likelihoods[from] * weights[from][to]),
        _ => (row[from] * likelihoods[from]) * weights[from][to],
    };
    from_fn(|to| (1..N).fold(term(0, to), |sum, from| sum + term(from, to)))
}

#[inline(always)]
fn times<const N: usize>(first: [f64; N], second: [f64; N]) -> [f64; N] {
    from_fn(|state| first[state] * second[state])
}

#[inline(always)]
fn largest<const N: usize>(row: [f64; N]) -> f64 {
    row[1..]
        .iter()
        .fold(row[0], |peak, &value| larger(peak, value))
}

#[inline(always)]
fn row<const N: usize>(values: &[f64]) -> [f64; N] {
    let values = &values[..N];
    from_fn(|state| values[state])
}

#[simd]
pub(super) fn subtract_peaks<S: Simd, const N: usize>(
    _simd: S,
    logs: &[f64],
    stride: usize,
    _states: usize,
    out: &mut [f64],
) -> f64 {
    let mut total = 0.0;
    for (t, out) in out.as_chunks_mut::<N>().0.iter_mut().enumerate() {
        let logs = row::<N>(&logs[t * stride..]);
        let peak = largest(logs);
        total += peak;
        *out = from_fn(|state| logs[state] - peak);
    }
    total
}

#[simd]
pub(super) fn forward<S: Simd, const N: usize>(
    _simd: S,
    weights: &[f64],
    workspace: Workspace<'_>,
    mut table: Option<&mut Vec<f64>>,
) -> f64 {
    let (weights, mut exponent) = (corner::<N>(weights), 0.0);
    let (mut predicted, mut alpha) = (row::<N>(workspace.carried), [0.0; N]);
    for &(mut likelihoods) in workspace.rows.as_chunks::<N>().0 {
        alpha = times(predicted, likelihoods);
        if largest(alpha) < MIN_PEAK {
            let factor = [rescaling(largest(alpha), &mut exponent); N];
            (likelihoods, alpha) = (times(likelihoods, factor), times(alpha, factor));
        }
        predicted = step(predicted, likelihoods, &weights);
        if let Some(table) = &mut table {
            table.extend_from_slice([likelihoods, alpha].as_flattened());
        }
    }
    workspace.carried.copy_from_slice(&predicted);
    workspace.emitted.copy_from_slice(&alpha);
    exponent
}

#[simd]
pub(super) fn backward<S: Simd, const N: usize>(
    _simd: S,
    weights: &[f64],
    workspace: Workspace<'_>,
    table: &[f64],
    counts: &mut [f64],
) {
    let (weights, mut sums) = (corner::<N>(weights), corner::<N>(counts));
    let (mut beta, mut onward) = (row::<N>(workspace.carried), row::<N>(workspace.emitted));
    let kept = table.as_chunks::<N>().0.as_chunks::<2>().0;
    let rows = workspace.rows.as_chunks_mut::<N>().0.iter_mut();
    for (posteriors, &[likelihoods, alpha]) in rows.zip(kept).rev() {
        sums = from_fn(|to| from_fn(|from| sums[to][from] + alpha[from] * onward[to]));
        (*posteriors, onward) = (times(beta, alpha), times(beta, likelihoods));
        beta = step(beta, likelihoods, &weights);
    }
    workspace.carried.copy_from_slice(&beta);
    workspace.emitted.copy_from_slice(&onward);
    for (counts, sums) in counts.chunks_exact_mut(LANES).zip(&sums) {
        counts[..N].copy_from_slice(sums);
    }
}
