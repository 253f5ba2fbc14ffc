//! One step of the forward or the backward algorithm.
//!
//! Naively, α′(j) = b_j(o) Σ_i α(i) a_ij for emitting states, and then the same sum without b for
//! each null state in order. Here every value is a [`Scaled`], and a row holds the mantissas of
//! all slots followed by their exponents.

use fearless_simd::{f64x4, prelude::*};
use fearless_simd_macros::simd;

use super::block::Block;
use super::cells::SumProduct;
use super::plan::{IncomingArcs, Pass, Plan, Shape};
use crate::scaled::{LANES, Lanes, Scaled, ZERO_EXPONENT, load, store};
use crate::vector::larger;

/// Bringing values to a common exponent adds an error of at most 2^-400 to each, relative to the
/// largest. That is negligible in a sum of at least 2^-`SAFE_BITS`.
pub(super) const SAFE_BITS: f64 = 300.0;
const SAFE_SUM: f64 = f64::from_bits((1023 - SAFE_BITS as u64) << 52);

#[inline(always)]
pub(super) fn get(row: &[f64], slot: usize) -> Scaled {
    Scaled {
        mantissa: row[slot],
        exponent: row[row.len() / 2 + slot],
    }
}

#[inline(always)]
pub(super) fn set(row: &mut [f64], slot: usize, value: Scaled) {
    row[slot] = value.mantissa;
    row[row.len() / 2 + slot] = value.exponent;
}

#[inline(always)]
pub(super) fn get_lanes<S: Simd>(simd: S, row: &[f64], slot: usize) -> Lanes<S> {
    let (mantissas, exponents) = row.split_at(row.len() / 2);
    Lanes::load(simd, mantissas, exponents, slot)
}

#[inline(always)]
pub(super) fn set_lanes<S: Simd>(row: &mut [f64], slot: usize, values: Lanes<S>) {
    let (mantissas, exponents) = row.split_at_mut(row.len() / 2);
    values.store(mantissas, exponents, slot);
}

/// The mantissas and exponents of `count` slots from `slot` on, a vector at a time.
#[inline(always)]
fn vectors(
    row: &[f64],
    slot: usize,
    count: usize,
) -> impl Iterator<Item = (&[f64; LANES], &[f64; LANES])> {
    let (mantissas, exponents) = row.split_at(row.len() / 2);
    mantissas[slot..][..count]
        .as_chunks()
        .0
        .iter()
        .zip(exponents[slot..][..count].as_chunks().0)
}

/// The mantissas and exponents of the emitting states, a vector at a time, for writing.
#[inline(always)]
fn emitting_mut<'a>(
    plan: &Plan,
    row: &'a mut [f64],
) -> impl Iterator<Item = (&'a mut [f64; LANES], &'a mut [f64; LANES])> + use<'a> {
    let (mantissas, exponents) = row[plan.first..].split_at_mut(plan.width);
    mantissas[..plan.padded()]
        .as_chunks_mut()
        .0
        .iter_mut()
        .zip(exponents[..plan.padded()].as_chunks_mut().0)
}

/// A row in which every state is impossible.
pub(super) fn blank_row(plan: &Plan) -> Vec<f64> {
    let mut row = vec![ZERO_EXPONENT; 2 * plan.width];
    row[..plan.width].fill(0.0);
    row
}

/// The row before any frame.
pub(super) fn origin_row(plan: &Plan, pass: &Pass) -> Vec<f64> {
    let mut row = blank_row(plan);
    set(&mut row, pass.origin, Scaled::ONE);
    close(&pass.all_nulls, &mut row);
    row
}

/// For each emitting state, the probability that it is the first that a pass reaches.
pub(super) fn entries(plan: &Plan, pass: &Pass) -> Vec<Scaled> {
    let (origin, mut entries) = (
        origin_row(plan, pass),
        vec![Scaled::ZERO; plan.states.len()],
    );
    for arcs in &pass.entries {
        entries[arcs.target - plan.first] = inflow(arcs, &origin, Scaled::ZERO);
    }
    entries
}

/// The sum over the emitting states.
pub(super) fn total(plan: &Plan, row: &[f64]) -> Scaled {
    plan.emitting()
        .fold(Scaled::ZERO, |sum, slot| sum + get(row, slot))
        .normalised()
}

/// `start` plus the probability that arrives along some arcs. The common exponent is found first,
/// so that no term has to wait for the one before it.
#[inline(always)]
fn inflow(arcs: &IncomingArcs, row: &[f64], start: Scaled) -> Scaled {
    let terms = || {
        arcs.links
            .iter()
            .map(|link| get(row, link.source) * link.weight)
    };
    let exponent = terms().fold(start.exponent, |top, term| larger(top, term.exponent));
    Scaled {
        mantissa: terms().fold(start.aligned(exponent), |sum, term| {
            sum + term.aligned(exponent)
        }),
        exponent,
    }
}

/// Computes the null states of a row from its emitting states, in topological order.
#[inline(always)]
pub(super) fn close(nulls: &[IncomingArcs], row: &mut [f64]) {
    for arcs in nulls {
        let sum = inflow(arcs, row, Scaled::ZERO);
        set(row, arcs.target, sum.normalised());
    }
}

/// Writes the emitting states of `row` as plain numbers relative to their largest exponent, and
/// returns that exponent.
#[inline(always)]
pub(super) fn align<S: Simd>(simd: S, plan: &Plan, row: &[f64], aligned: &mut [f64]) -> f64 {
    let mut top = f64x4::splat(simd, ZERO_EXPONENT);
    for at in (0..plan.padded()).step_by(LANES) {
        top = top.max(load(simd, row, plan.width + plan.first + at));
    }
    let top = top.reduce_max();
    for at in (0..plan.padded()).step_by(LANES) {
        let values = get_lanes(simd, row, plan.first + at);
        store(values.aligned(f64x4::splat(simd, top)), aligned, at);
    }
    top
}

/// Applies the transitions from `before` to the emitting states of `after`, but not yet the
/// emissions.
#[simd]
pub(super) fn transit<S: Simd>(
    simd: S,
    plan: &Plan,
    pass: &Pass,
    sparse: &[IncomingArcs],
    before: &[f64],
    after: &mut [f64],
    aligned: &mut [f64],
) {
    let padded = plan.padded();
    match &pass.shape {
        // A plain matrix product under one common exponent. A tiny sum may consist of terms that
        // this rounded off, so it is computed again with an exponent for each term.
        Shape::Dense => {
            let exponent = f64x4::splat(simd, align(simd, plan, before, aligned));
            pass.tiles
                .product::<S, SumProduct>(simd, aligned, &mut after[plan.first..], false);
            for (vector, (mantissas, exponents)) in emitting_mut(plan, after).enumerate() {
                let mantissa = load(simd, mantissas, 0);
                let safe = mantissa
                    .simd_ge(load(simd, &pass.reached, vector * LANES) * SAFE_SUM)
                    .all_true();
                let sum = if safe {
                    Lanes { mantissa, exponent }
                } else {
                    exact_column(simd, plan, pass, before, vector)
                };
                sum.normalised().store(mantissas, exponents, 0);
            }
        }
        Shape::Bands(sources) => {
            if sources.is_empty() {
                for (mantissas, exponents) in emitting_mut(plan, after) {
                    Lanes::splat(simd, Scaled::ZERO).store(mantissas, exponents, 0);
                }
            }
            for (band, &source) in sources.iter().enumerate() {
                let weights = pass
                    .weights
                    .row(band, padded)
                    .iter()
                    .zip(pass.exponents.row(band, padded));
                for ((from, weight), to) in vectors(before, source, padded)
                    .zip(weights)
                    .zip(emitting_mut(plan, after))
                {
                    let weight = Lanes::load(simd, weight.0, weight.1, 0);
                    let term = Lanes::load(simd, from.0, from.1, 0) * weight;
                    let sum = if band == 0 {
                        term
                    } else {
                        term + Lanes::load(simd, to.0, to.1, 0)
                    };
                    sum.store(to.0, to.1, 0);
                }
            }
        }
    }
    for arcs in sparse {
        let sum = inflow(arcs, before, get(after, arcs.target));
        set(after, arcs.target, sum);
    }
}

/// One vector of the matrix product, with an exponent for each term.
#[simd]
#[inline(never)]
fn exact_column<S: Simd>(
    simd: S,
    plan: &Plan,
    pass: &Pass,
    before: &[f64],
    vector: usize,
) -> Lanes<S> {
    let mut sum = Lanes::splat(simd, Scaled::ZERO);
    for (source, slot) in plan.emitting().enumerate() {
        let weights = load(simd, &pass.weights, source * plan.padded() + vector * LANES);
        if weights.simd_gt(0.0).any_true() {
            sum = sum + Lanes::new(weights) * Lanes::splat(simd, get(before, slot));
        }
    }
    sum
}

/// Multiplies each emitting state by its likelihood of frame `t` of the block, and then computes
/// the null states.
#[inline(always)]
pub(super) fn emit<S: Simd>(
    simd: S,
    plan: &Plan,
    pass: &Pass,
    block: &Block,
    t: usize,
    row: &mut [f64],
) {
    for (vector, (mantissas, exponents)) in emitting_mut(plan, row).enumerate() {
        let value = Lanes::load(simd, mantissas, exponents, 0)
            * block.likelihoods(simd, plan, t, vector * LANES);
        value.normalised().store(mantissas, exponents, 0);
    }
    close(&pass.inner_nulls, row);
}

/// Fills a row of `table` for each frame of the block, after the row that it starts with.
#[simd]
pub(super) fn advance<S: Simd>(
    simd: S,
    plan: &Plan,
    pass: &Pass,
    block: &Block,
    at_origin: bool,
    table: &mut [f64],
) {
    let mut aligned = vec![0.0; plan.padded()];
    let length = 2 * plan.width;
    for t in 0..block.len {
        let (before, after) = table[t * length..(t + 2) * length].split_at_mut(length);
        let sparse = pass.single_links(at_origin && t == 0);
        transit(simd, plan, pass, sparse, before, after, &mut aligned);
        emit(simd, plan, pass, block, t, after);
    }
}
