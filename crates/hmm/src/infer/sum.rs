//! One step of the forward or the backward algorithm.
//!
//! Naively, α′(j) = b_j(o) Σ_i α(i) a_ij for emitting states, and then the same sum without b for
//! each null state in order. Here every value is a [`Scaled`], and a row holds the mantissas of
//! all slots followed by their exponents.

use fearless_simd::{f64x4, prelude::*};
use fearless_simd_macros::simd;

use super::block::Block;
use super::plan::{Fan, Pass, Plan, Shape};
use crate::scaled::{LANES, Lanes, Scaled, ZERO_EXPONENT, larger, load, store};

/// Aligning to a common exponent is wrong by at most 2^-400 a term. That is nothing beside a sum
/// of at least 2^-`SAFE_BITS`.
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

/// A row in which every state is impossible.
pub(super) fn blank_row(plan: &Plan) -> Vec<f64> {
    [vec![0.0; plan.width], vec![ZERO_EXPONENT; plan.width]].concat()
}

/// The row before any frame.
pub(super) fn origin_row(plan: &Plan, pass: &Pass) -> Vec<f64> {
    let mut row = blank_row(plan);
    set(&mut row, pass.origin, Scaled::ONE);
    close(&pass.all_nulls, &mut row);
    row
}

/// The sum over the emitting states.
pub(super) fn total(plan: &Plan, row: &[f64]) -> Scaled {
    plan.emitting()
        .fold(Scaled::ZERO, |sum, slot| sum + get(row, slot))
        .normalised()
}

/// `start` plus what flows along a fan. Finding the exponent first keeps the terms independent.
#[inline(always)]
fn inflow(fan: &Fan, row: &[f64], start: Scaled) -> Scaled {
    let terms = || {
        fan.links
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

/// Fills in null states.
#[inline(always)]
pub(super) fn close(nulls: &[Fan], row: &mut [f64]) {
    for fan in nulls {
        set(row, fan.target, inflow(fan, row, Scaled::ZERO).normalised());
    }
}

/// Puts the emitting states of `row` under their largest exponent, and returns it.
#[inline(always)]
pub(super) fn align<S: Simd>(simd: S, plan: &Plan, row: &[f64], aligned: &mut [f64]) -> f64 {
    let mut top = f64x4::splat(simd, ZERO_EXPONENT);
    for at in (0..plan.padded()).step_by(LANES) {
        top = top.max(load(simd, row, plan.width + plan.first + at));
    }
    let top = top.reduce_max();
    for at in (0..plan.padded()).step_by(LANES) {
        store(
            get_lanes(simd, row, plan.first + at).aligned(f64x4::splat(simd, top)),
            aligned,
            at,
        );
    }
    top
}

/// Moves from `before` into the emitting states of `after`, short of emitting.
#[simd]
pub(super) fn transit<S: Simd>(
    simd: S,
    plan: &Plan,
    pass: &Pass,
    fans: &[Fan],
    before: &[f64],
    after: &mut [f64],
    aligned: &mut [f64],
) {
    let padded = plan.padded();
    match &pass.shape {
        Shape::Dense => {
            let top = align(simd, plan, before, aligned);
            let dense = Dense {
                plan,
                pass,
                before,
                aligned,
                top,
            };
            let at = dense.columns::<S, 8>(simd, 0, after);
            let at = dense.columns::<S, 2>(simd, at, after);
            dense.columns::<S, 1>(simd, at, after);
        }
        Shape::Bands(sources) => {
            for at in (0..padded).step_by(LANES) {
                let mut sum = Lanes::splat(simd, Scaled::ZERO);
                for (band, source) in sources.iter().enumerate() {
                    let weight =
                        Lanes::load(simd, &pass.weights, &pass.exponents, band * padded + at);
                    let term = get_lanes(simd, before, source + at) * weight;
                    sum = if band == 0 { term } else { sum + term };
                }
                set_lanes(after, plan.first + at, sum);
            }
        }
    }
    for fan in fans {
        set(
            after,
            fan.target,
            inflow(fan, before, get(after, fan.target)),
        );
    }
}

/// A dense step is a plain product of a matrix and a vector under one exponent. A sum that comes
/// out tiny may owe its value to states that were rounded away, and is done again in full.
struct Dense<'a> {
    plan: &'a Plan,
    pass: &'a Pass,
    before: &'a [f64],
    aligned: &'a [f64],
    top: f64,
}

impl Dense<'_> {
    /// Does `VECTORS` vectors of targets at a time from `at` on, and returns the first left over.
    #[inline(always)]
    fn columns<S: Simd, const VECTORS: usize>(
        &self,
        simd: S,
        mut at: usize,
        after: &mut [f64],
    ) -> usize {
        let padded = self.plan.padded();
        while at + VECTORS * LANES <= padded {
            let mut sums = [f64x4::splat(simd, 0.0); VECTORS];
            for (source, &value) in self.aligned[..self.plan.states.len()].iter().enumerate() {
                let weights = &self.pass.weights[source * padded + at..][..VECTORS * LANES];
                for (vector, sum) in sums.iter_mut().enumerate() {
                    *sum = load(simd, weights, vector * LANES).mul_add(value, *sum);
                }
            }
            for mantissa in sums {
                let sum = if mantissa
                    .simd_ge(load(simd, &self.pass.reached, at) * SAFE_SUM)
                    .all_true()
                {
                    Lanes {
                        mantissa,
                        exponent: f64x4::splat(simd, self.top),
                    }
                } else {
                    exact_column(simd, self, at)
                };
                set_lanes(after, self.plan.first + at, sum.normalised());
                at += LANES;
            }
        }
        at
    }
}

#[simd]
#[inline(never)]
fn exact_column<S: Simd>(simd: S, dense: &Dense<'_>, at: usize) -> Lanes<S> {
    let mut sum = Lanes::splat(simd, Scaled::ZERO);
    for (slot, weights) in dense
        .plan
        .emitting()
        .zip(dense.pass.weights.chunks_exact(dense.plan.padded()))
    {
        let weights = load(simd, weights, at);
        if weights.simd_gt(0.0).any_true() {
            sum = sum + Lanes::new(weights) * Lanes::splat(simd, get(dense.before, slot));
        }
    }
    sum
}

/// Emits frame `t` of the block from every emitting state, and passes on to the null states.
#[inline(always)]
pub(super) fn emit<S: Simd>(
    simd: S,
    plan: &Plan,
    pass: &Pass,
    block: &Block,
    t: usize,
    row: &mut [f64],
) {
    for at in (0..plan.padded()).step_by(LANES) {
        let value = get_lanes(simd, row, plan.first + at) * block.likelihoods(simd, plan, t, at);
        set_lanes(row, plan.first + at, value.normalised());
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
        let fans = if at_origin && t == 0 {
            &pass.entries
        } else {
            &pass.fans
        };
        transit(simd, plan, pass, fans, before, after, &mut aligned);
        emit(simd, plan, pass, block, t, after);
    }
}
