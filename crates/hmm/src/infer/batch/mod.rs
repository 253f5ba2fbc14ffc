//! Several short sequences at once, each in a lane of its own.
//!
//! No lane is empty however few the states, no frame waits for the one before it, and a large
//! matrix is read once for all the sequences. This is for the topologies of
//! [`mixing`](super::mixing).

mod max;
mod sum;

use fearless_simd::{f64x8, prelude::*};

use super::block::Block;
use super::cells::{Cells, Semiring};
use super::mixing::MixingPlan;
use super::trellis::Lengths;
use crate::parallel::gather;
use crate::scaled::LANES;
use crate::vector::{Vector, WIDEST};
use crate::{LogLikelihoods, Result, Topology};

/// The most sequences in a batch.
pub(crate) const BATCH: usize = WIDEST;
/// Tables are kept whole, so a sequence may have this many frames, and this many states in all of them.
const MAX_FRAMES: usize = 1024;
const MAX_VALUES: usize = 1 << 18;

/// Whether the matrix is too large for the second-level cache. Only then do lanes repay the work of
/// taking a path or a table of posteriors out of them.
pub(super) fn has_large_matrix(topology: &Topology) -> bool {
    topology.plan().states.len() > 256
}

/// A result for each source, on all cores. If neighbours may share lanes and make a batch, they go
/// to `together`. If not, or if that finds a fault, they go to `alone`, which names it.
pub(super) fn each<T: Send>(
    topology: &Topology,
    sources: &[&(dyn LogLikelihoods + Sync)],
    shares_lanes: bool,
    together: fn(Batch<'_>) -> Option<Vec<T>>,
    alone: fn(&Topology, &dyn LogLikelihoods) -> Result<T>,
) -> Result<Vec<T>> {
    let add = |all: &mut Vec<T>, group: usize| {
        let (first, end) = (group * BATCH, sources.len().min((group + 1) * BATCH));
        let group = Vec::from_iter(sources[first..end].iter().map(|&source| source as _));
        if shares_lanes && let Some(results) = Batch::new(topology, &group).and_then(together) {
            all.extend(results);
            return Ok(());
        }
        for (index, source) in (first..).zip(group) {
            all.push(alone(topology, source).map_err(|cause| cause.in_sequence(index))?);
        }
        Ok(())
    };
    let frames = sources.iter().map(|source| source.frame_count()).sum();
    gather(
        sources.len().div_ceil(BATCH),
        frames,
        &Vec::new,
        &add,
        &|all, more| {
            all.extend(more);
            Ok(())
        },
    )
}

/// Sequences side by side. A table has a vector for each frame and state.
pub(crate) struct Batch<'a> {
    topology: &'a Topology,
    mixing: &'a MixingPlan,
    sources: &'a [&'a dyn LogLikelihoods],
    states: usize,
    /// The frames in each lane.
    lengths: [usize; BATCH],
    /// The log-likelihoods, until a sweep puts something else in their place.
    table: Cells,
}

impl<'a> Batch<'a> {
    /// Whether sequences of this length can share their sweeps.
    pub(crate) fn suits(topology: &Topology, frames: usize) -> bool {
        let plan = topology.plan();
        plan.mixing(topology).is_some() && frames <= MAX_FRAMES.min(MAX_VALUES / plan.states.len())
    }

    /// There is none if the sequences are better taken one at a time, or if one has a fault.
    pub(crate) fn new(
        topology: &'a Topology,
        sources: &'a [&'a dyn LogLikelihoods],
    ) -> Option<Self> {
        let plan = topology.plan();
        let (mixing, states) = (plan.mixing(topology)?, plan.states.len());
        let lengths: [usize; BATCH] =
            std::array::from_fn(|lane| sources.get(lane).map_or(0, |source| source.frame_count()));
        let longest = lengths.into_iter().max()?;
        let is_half_full =
            Self::suits(topology, longest) && 2 * lengths.iter().sum::<usize>() > BATCH * longest;
        if !is_half_full || lengths[..sources.len()].contains(&0) {
            return None;
        }
        let (mut table, mut block) = (Cells::zeros(longest * states * BATCH), Block::default());
        for (lane, &source) in sources.iter().enumerate() {
            Lengths::check(topology, source).ok()?;
            block.read(plan, source, 0..lengths[lane], &[]).ok()?;
            let (logs, stride) = block.by_state(plan);
            // Rows with nothing between them are copied as one.
            let run = if stride == states { lengths[lane] } else { 1 };
            let rows = table.as_chunks_mut::<BATCH>().0[..lengths[lane] * states]
                .chunks_exact_mut(run * states);
            for (row, logs) in rows.zip(logs.chunks(run * stride)) {
                row.iter_mut()
                    .zip(logs)
                    .for_each(|(lanes, &log)| lanes[lane] = log);
            }
        }
        Some(Self {
            topology,
            mixing,
            sources,
            states,
            lengths,
            table,
        })
    }

    /// The lanes that hold a sequence, each with its length.
    fn lanes(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        self.lengths
            .into_iter()
            .enumerate()
            .take(self.sources.len())
    }
}

/// One lane's values in the first `count` vectors of a table.
fn lane_of(table: &[f64], lane: usize, count: usize) -> impl Iterator<Item = f64> {
    table.as_chunks::<BATCH>().0[..count]
        .iter()
        .map(move |lanes| lanes[lane])
}

#[inline(always)]
fn vector_of<S: Simd>(simd: S, row: &[f64], state: usize) -> f64x8<S> {
    f64x8::read(simd, row, state * BATCH)
}

/// out(j) = Σ_i input(i) × table(i, j) in every lane, for a table that is [`tiled`](Cells::tiled).
#[inline(always)]
fn product<S: Simd, R: Semiring>(simd: S, tiles: &[f64], input: &[f64], out: &mut [f64]) {
    let padded = out.len() / BATCH;
    let side = padded.min(WIDEST);
    for (group, out) in out
        .as_chunks_mut::<{ LANES * BATCH }>()
        .0
        .iter_mut()
        .enumerate()
    {
        let (tile, column) = (group * LANES / side, group * LANES % side);
        let mut sums = [f64x8::splat(simd, R::ZERO); LANES];
        let bands = tiles
            .chunks_exact(side * padded)
            .zip(input.as_chunks::<BATCH>().0.chunks(side));
        for (band, input) in bands {
            let rows = band[tile * side * side..][..side * side].chunks_exact(side);
            for (cells, values) in rows.zip(input) {
                let values = vector_of(simd, values, 0);
                for (sum, &cell) in sums.iter_mut().zip(&cells[column..column + LANES]) {
                    *sum = R::add_product(*sum, values, f64x8::splat(simd, cell));
                }
            }
        }
        for (to, sum) in sums.into_iter().enumerate() {
            sum.write(out, to * BATCH);
        }
    }
}
