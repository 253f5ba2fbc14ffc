//! The steps of the Viterbi algorithm, on rows of plain logarithms.
//!
//! No back pointers are kept. The traceback recomputes the best predecessor of one state for each
//! frame, which costs far less than recording it for every state.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::block::Block;
use super::cells::MaxPlus;
use super::plan::{IncomingArcs, Pass, Plan, Shape};
use crate::scaled::{LANES, load, store};
use crate::vector::larger;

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
fn inflow(arcs: &IncomingArcs, row: &[f64]) -> f64 {
    arcs.links.iter().fold(IMPOSSIBLE, |best, link| {
        larger(best, row[link.source] + link.log)
    })
}

/// Computes the null states of a row from its emitting states, in topological order.
#[inline(always)]
pub(super) fn close(nulls: &[IncomingArcs], row: &mut [f64]) {
    for arcs in nulls {
        row[arcs.target] = inflow(arcs, row);
    }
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
        let at_origin = at_origin && t == 0;
        // With the length of a row known, the loops of a small model unroll.
        match padded {
            4 => step(simd, plan, pass, 4, block, t, at_origin, table),
            8 => step(simd, plan, pass, 8, block, t, at_origin, table),
            _ => step(simd, plan, pass, padded, block, t, at_origin, table),
        }
    }
}

#[inline(always)]
#[allow(
    clippy::too_many_arguments,
    reason = "`padded` repeats the plan's, as a constant"
)]
fn step<S: Simd>(
    simd: S,
    plan: &Plan,
    pass: &Pass,
    padded: usize,
    block: &Block,
    t: usize,
    at_origin: bool,
    table: &mut [f64],
) {
    let (before, after) = table[t * plan.width..(t + 2) * plan.width].split_at_mut(plan.width);
    let bests = &mut after[plan.first..][..padded];
    match &pass.shape {
        Shape::Dense => pass.logs.product::<S, MaxPlus>(
            simd,
            &before[plan.first..][..padded],
            bests,
            t % 2 == 1,
        ),
        Shape::Bands(sources) => {
            bests.fill(IMPOSSIBLE);
            for (band, &source) in sources.iter().enumerate() {
                let ways = before[source..]
                    .as_chunks::<LANES>()
                    .0
                    .iter()
                    .zip(pass.logs.row(band, padded));
                for ((from, log), best) in ways.zip(bests.as_chunks_mut::<LANES>().0) {
                    let score = load(simd, from, 0) + load(simd, log, 0);
                    store(load(simd, best, 0).max(score), best, 0);
                }
            }
        }
    }
    for arcs in pass.single_links(at_origin) {
        after[arcs.target] = larger(after[arcs.target], inflow(arcs, before));
    }
    let (bests, _) = after[plan.first..][..padded].as_chunks_mut::<LANES>();
    for (vector, best) in bests.iter_mut().enumerate() {
        let logs = block.logs(simd, plan, t, vector * LANES);
        store(load(simd, best, 0) + logs, best, 0);
    }
    close(&pass.inner_nulls, after);
}
