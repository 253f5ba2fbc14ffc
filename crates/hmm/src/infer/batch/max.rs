//! Viterbi on a batch.

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::{BATCH, Batch, lane_of, product, vector_of};
use crate::Path;
use crate::infer::cells::{Cells, MaxPlus};
use crate::infer::trellis::{Keep, Paths, Trellis};
use crate::infer::{max, paths};
use crate::source::MAX_PLAIN_SCORE;
use crate::vector::Vector;

impl Batch<'_> {
    /// There is no result if a sequence is impossible, or has an outlier that needs care.
    pub(in crate::infer) fn viterbi(mut self) -> Option<Vec<Path>> {
        dispatch!(Level::new(), simd => best_scores(simd, &mut self));
        let trace = |(lane, length): (usize, usize)| {
            let source = self.sources[lane];
            let mut trellis =
                Trellis::new(self.topology, source, &[], Paths::Best, Keep::Everything).ok()?;
            trellis.take_best_scores(lane_of(&self.table, lane, length * self.states));
            let path = paths::trace(trellis).ok()?;
            (path.log_probability.abs() <= MAX_PLAIN_SCORE).then_some(path)
        };
        self.lanes().map(trace).collect()
    }
}

/// Turns each log-likelihood into the score of the best path to its frame and state.
#[simd]
fn best_scores<S: Simd>(simd: S, batch: &mut Batch<'_>) {
    let (plan, states) = (batch.topology.plan(), batch.states);
    let pass = plan.forward(batch.topology);
    let mut ways = Cells::zeros(plan.padded() * BATCH);
    for (lanes, entry) in ways.chunks_exact_mut(BATCH).zip(max::entries(plan, pass)) {
        lanes.fill(entry);
    }
    for row in batch.table.chunks_exact_mut(states * BATCH) {
        for state in 0..states {
            (vector_of(simd, &ways, state) + vector_of(simd, row, state)).write(row, state * BATCH);
        }
        product::<S, MaxPlus>(simd, &pass.logs, row, &mut ways);
    }
}
