//! The steps of the Viterbi algorithm, on rows of plain logarithms.
//!
//! No back pointers are kept. Tracing back finds the best way into one state per frame again,
//! which costs far less than recording it for every state.

use fearless_simd::{f64x4, prelude::*};
use fearless_simd_macros::simd;

use super::block::Block;
use super::plan::{Fan, Pass, Plan, Shape};
use crate::scaled::{LANES, larger, load, store};

const IMPOSSIBLE: f64 = f64::NEG_INFINITY;

pub(super) fn blank_row(plan: &Plan) -> Vec<f64> {
    vec![IMPOSSIBLE; plan.width]
}

/// The row before any frame.
pub(super) fn origin_row(plan: &Plan, pass: &Pass) -> Vec<f64> {
    let mut row = blank_row(plan);
    row[pass.origin] = 0.0;
    close(&pass.all_nulls, &mut row);
    row
}

#[inline(always)]
fn inflow(fan: &Fan, row: &[f64]) -> f64 {
    fan.links.iter().fold(IMPOSSIBLE, |best, link| {
        larger(best, row[link.source] + link.log)
    })
}

/// Fills in null states.
#[inline(always)]
pub(super) fn close(nulls: &[Fan], row: &mut [f64]) {
    for fan in nulls {
        row[fan.target] = inflow(fan, row);
    }
}

/// Does `VECTORS` vectors of targets at a time from `at` on, and returns the first left over.
#[inline(always)]
fn dense_columns<S: Simd, const VECTORS: usize>(
    simd: S,
    plan: &Plan,
    pass: &Pass,
    mut at: usize,
    before: &[f64],
    after: &mut [f64],
) -> usize {
    let padded = plan.padded();
    while at + VECTORS * LANES <= padded {
        let mut bests = [f64x4::splat(simd, IMPOSSIBLE); VECTORS];
        for (source, &value) in before[plan.emitting()].iter().enumerate() {
            let logs = &pass.logs[source * padded + at..][..VECTORS * LANES];
            for (vector, best) in bests.iter_mut().enumerate() {
                *best = best.max(load(simd, logs, vector * LANES) + value);
            }
        }
        for best in bests {
            store(best, after, plan.first + at);
            at += LANES;
        }
    }
    at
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
    let padded = plan.padded();
    for t in 0..block.len {
        let (before, after) = table[t * plan.width..(t + 2) * plan.width].split_at_mut(plan.width);
        match &pass.shape {
            Shape::Dense => {
                let at = dense_columns::<S, 8>(simd, plan, pass, 0, before, after);
                let at = dense_columns::<S, 2>(simd, plan, pass, at, before, after);
                dense_columns::<S, 1>(simd, plan, pass, at, before, after);
            }
            Shape::Bands(sources) => {
                for at in (0..padded).step_by(LANES) {
                    let mut best = f64x4::splat(simd, IMPOSSIBLE);
                    for (band, source) in sources.iter().enumerate() {
                        best = best.max(
                            load(simd, before, source + at)
                                + load(simd, &pass.logs, band * padded + at),
                        );
                    }
                    store(best, after, plan.first + at);
                }
            }
        }
        for fan in if at_origin && t == 0 {
            &pass.entries
        } else {
            &pass.fans
        } {
            after[fan.target] = larger(after[fan.target], inflow(fan, before));
        }
        for at in (0..padded).step_by(LANES) {
            store(
                load(simd, after, plan.first + at) + block.logs(simd, plan, t, at),
                after,
                plan.first + at,
            );
        }
        close(&pass.inner_nulls, after);
    }
}
