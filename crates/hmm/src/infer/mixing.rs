//! Forward and backward in plain numbers, for topologies that prove this safe.
//!
//! Let every state lead to every state with a probability of at least ε = 2^-150. Whatever the
//! last frame was, each state is then predicted with at least ε times the weight of the best. A
//! likelihood 2^-400 below its frame's best can so never matter, and one scale serves all states.
//!
//! The ways in and out may have zeros. They are folded, as logarithms, into the likelihoods of the
//! first and the last frame.

use std::ops::Range;

use fearless_simd::{Level, dispatch, f64x4, prelude::*};
use fearless_simd_macros::simd;
use nalgebra::{DMatrix, DMatrixView, Dyn};

use super::block::{Block, Label};
use super::cells::{Cells, SumProduct, unrolled};
use super::plan::{Pass, Plan};
use super::smooth::{Smoothed, check_magnitude, count_boundary};
use super::sum;
use super::trellis::{Keep, Lengths};
use crate::scaled::{LANES, MIN_LOG, Scaled, exp_or_zero, load, store};
use crate::{Error, LogLikelihoods, Result, Topology, vector};

/// ε.
pub(super) const MIN_TRANSITION: f64 = f64::from_bits((1023 - 150) << 52);
/// A row is scaled up when all of it falls below 2^-100.
const MIN_PEAK: f64 = f64::from_bits((1023 - 100) << 52);

pub(super) struct Mixing<'a> {
    topology: &'a Topology,
    plan: &'a Plan,
    source: &'a dyn LogLikelihoods,
    labels: &'a [Label],
    lengths: Lengths,
    /// For each state, the probability of beginning there, and of ending from there.
    ends: [Vec<Scaled>; 2],
    block: Block,
    /// For each frame of a block, the likelihoods over their largest.
    likelihoods: Vec<f64>,
    /// For each frame of a segment, those likelihoods, and then α up to a factor.
    table: Vec<f64>,
    /// α of the next frame, short of emitting it.
    predicted: Vec<f64>,
    /// `predicted` as each segment began.
    checkpoints: Vec<Vec<f64>>,
}

impl<'a> Mixing<'a> {
    pub(super) fn new(
        topology: &'a Topology,
        source: &'a dyn LogLikelihoods,
        labels: &'a [Label],
        keep: Keep,
    ) -> Result<Self> {
        let plan = topology.plan();
        let lengths = Lengths::new(topology, source, 2 * plan.padded(), keep)?;
        let mut ends =
            [plan.forward(topology), plan.backward(topology)].map(|pass| sum::entries(plan, pass));
        if topology.is_open_ended() {
            ends[1].fill(Scaled::ONE);
        }
        Ok(Self {
            table: Vec::with_capacity(2 * lengths.segment * plan.padded()),
            predicted: vec![1.0; plan.padded()],
            block: Block::default(),
            likelihoods: Vec::new(),
            checkpoints: Vec::new(),
            topology,
            plan,
            source,
            labels,
            lengths,
            ends,
        })
    }

    /// Sweeps to the last frame.
    pub(super) fn log_likelihood(&mut self) -> Result<f64> {
        let mut log_scale = 0.0;
        for segment in self.lengths.segments() {
            if self.lengths.keep == Keep::Checkpoints {
                self.checkpoints.push(self.predicted.clone());
            }
            log_scale += self.advance(segment)?;
        }
        Ok(log_scale + vector::sum(&self.table[self.table.len() - self.plan.padded()..]).ln())
    }

    /// Fills the tables for a segment, and returns the logarithm of the factor left out of α.
    fn advance(&mut self, segment: Range<usize>) -> Result<f64> {
        let (plan, count) = (self.plan, self.source.frame_count());
        let weights = &plan.forward(self.topology).weights;
        let mut log_scale = 0.0;
        self.table.clear();
        for frames in self.lengths.blocks(segment.clone()) {
            self.block
                .read(plan, self.source, frames.clone(), self.labels)?;
            let likelihoods = &mut self.likelihoods;
            likelihoods.resize(frames.len() * plan.padded(), 0.0);
            dispatch!(Level::new(), simd => spread(simd, plan, &self.block, likelihoods));
            for (frame, ends) in [0, count - 1]
                .into_iter()
                .zip(&self.ends)
                .filter(|(frame, _)| frames.contains(frame))
            {
                let logs = &mut likelihoods[(frame - frames.start) * plan.padded()..];
                logs.iter_mut()
                    .zip(ends)
                    .for_each(|(log, end)| *log += end.ln());
            }
            let peaks =
                dispatch!(Level::new(), simd => exponentiate(simd, likelihoods, plan.padded()));
            log_scale += peaks.ok_or(Error::Impossible { frames: count })?;
            log_scale += dispatch!(Level::new(), simd => forward(simd, weights, likelihoods, &mut self.predicted, &mut self.table));
        }
        Ok(log_scale)
    }

    /// As [`smooth`](super::smooth()).
    pub(super) fn smooth(
        mut self,
        arc_counts: &mut [f64],
        visit: &mut dyn FnMut(&Smoothed<'_>),
    ) -> Result<f64> {
        let log_likelihood = self.log_likelihood()?;
        check_magnitude(log_likelihood)?;
        let (plan, count) = (self.plan, self.source.frame_count());
        let (padded, pass) = (plan.padded(), plan.backward(self.topology));
        // Nothing follows the last frame, so no arc is counted there.
        let mut sweep = Backward {
            beta: vec![1.0; padded],
            onward: vec![0.0; padded],
            posteriors: Vec::new(),
            onwards: Vec::new(),
        };
        let mut unweighted = DMatrix::zeros(padded, padded);
        for (segment, checkpoint) in self
            .lengths
            .segments()
            .zip(std::mem::take(&mut self.checkpoints))
            .rev()
        {
            if segment.end < count {
                self.predicted = checkpoint;
                self.advance(segment.clone())?;
            }
            for frames in self.lengths.blocks(segment.clone()).rev() {
                let rows = &self.table[2 * padded * (frames.start - segment.start)..]
                    [..2 * padded * frames.len()];
                dispatch!(Level::new(), simd => backward(simd, &pass.weights, rows, &mut sweep));
                let rows = DMatrixView::from_slice(rows, 2 * padded, frames.len());
                let onwards = DMatrixView::<f64, Dyn, Dyn>::from_slice_with_strides(
                    &sweep.onwards,
                    frames.len(),
                    padded,
                    padded,
                    1,
                );
                unweighted.gemm(1.0, &rows.rows(padded, padded), &onwards, 1.0);
                for (end, frame) in [0, count - 1]
                    .into_iter()
                    .enumerate()
                    .filter(|(_, frame)| frames.contains(frame))
                {
                    self.count_end(
                        end,
                        &sweep.posteriors[(frame - frames.start) * padded..],
                        arc_counts,
                    );
                }
                visit(&Smoothed {
                    frames,
                    plan,
                    posteriors: &sweep.posteriors,
                    betas: &[],
                });
            }
        }
        for &(cell, arc) in &pass.cells {
            arc_counts[arc] += unweighted[cell] * pass.weights[cell];
        }
        Ok(log_likelihood)
    }

    /// Shares the posteriors of the first (0) or last (1) frame among the arcs beyond it.
    fn count_end(&self, end: usize, posteriors: &[f64], arc_counts: &mut [f64]) {
        let passes: [&Pass; 2] = [
            self.plan.forward(self.topology),
            self.plan.backward(self.topology),
        ];
        let mut row = sum::blank_row(self.plan);
        for ((slot, way), &posterior) in self.plan.emitting().zip(&self.ends[end]).zip(posteriors) {
            if !way.is_zero() {
                sum::set(&mut row, slot, Scaled::new(posterior) * way.recip());
            }
        }
        sum::close(&passes[1 - end].all_nulls, &mut row);
        count_boundary(
            passes[end],
            &row,
            &sum::origin_row(self.plan, passes[end]),
            Scaled::ONE,
            arc_counts,
        );
    }
}

/// Gives each state its log-likelihoods, and the padding −∞.
#[simd]
fn spread<S: Simd>(simd: S, plan: &Plan, block: &Block, logs: &mut [f64]) {
    let padded = plan.padded();
    let padding = f64x4::from_fn(simd, |lane| {
        if padded - LANES + lane < plan.states.len() {
            0.0
        } else {
            f64::NEG_INFINITY
        }
    });
    unrolled!(padded => for (t, logs) in logs.chunks_exact_mut(padded).enumerate() {
        for at in (0..padded / LANES).map(|vector| vector * LANES) {
            let values = block.logs(simd, plan, t, at);
            store(if at + LANES == padded { values + padding } else { values }, logs, at);
        }
    });
}

#[inline(always)]
fn peak<S: Simd>(simd: S, row: &[f64]) -> f64 {
    let mut peak = f64x4::splat(simd, f64::NEG_INFINITY);
    for values in row.as_chunks::<LANES>().0 {
        peak = peak.max(load(simd, values, 0));
    }
    peak.reduce_max()
}

/// Turns logarithms into likelihoods over the largest of their frame, and returns the logarithm of
/// the product of those, unless it is zero.
#[simd]
fn exponentiate<S: Simd>(simd: S, values: &mut [f64], padded: usize) -> Option<f64> {
    let mut total = 0.0;
    unrolled!(padded => for row in values.chunks_exact_mut(padded) {
        let peak = peak(simd, row);
        total += peak;
        for values in row.as_chunks_mut::<LANES>().0 {
            store(load(simd, values, 0) - peak, values, 0);
        }
    });
    for values in values.as_chunks_mut::<LANES>().0 {
        store(exp_or_zero(load(simd, values, 0)), values, 0);
    }
    (total > MIN_LOG).then_some(total)
}

/// Writes `a` × `b` to `out`, scaled up if it is tiny, and returns the logarithm of the factor lost.
#[inline(always)]
fn emit<S: Simd>(simd: S, a: &[f64], b: &[f64], out: &mut [f64]) -> f64 {
    let mut largest = f64x4::splat(simd, 0.0);
    for ((a, b), out) in a
        .as_chunks::<LANES>()
        .0
        .iter()
        .zip(b.as_chunks::<LANES>().0)
        .zip(out.as_chunks_mut::<LANES>().0)
    {
        let product = load(simd, a, 0) * load(simd, b, 0);
        largest = largest.max(product);
        store(product, out, 0);
    }
    if largest.simd_ge(MIN_PEAK).any_true() {
        return 0.0;
    }
    let largest = largest.reduce_max();
    out.iter_mut().for_each(|value| *value /= largest);
    largest.ln()
}

/// The longest row that [`unrolled`] makes a constant. A local copy of it can stay in registers.
const SMALL: usize = 8;

/// Appends to `table`, so that its memory is written once, while the recursion waits anyway.
#[simd]
fn forward<S: Simd>(
    simd: S,
    weights: &Cells,
    likelihoods: &[f64],
    predicted: &mut [f64],
    table: &mut Vec<f64>,
) -> f64 {
    let (padded, mut log_scale) = (predicted.len(), 0.0);
    unrolled!(padded => {
        let (mut small, mut large) = ([0.0; 2 * SMALL], vec![0.0; 2 * padded]);
        let scratch = if padded <= SMALL { &mut small[..] } else { &mut large };
        let (next, alpha) = scratch[..2 * padded].split_at_mut(padded);
        next.copy_from_slice(predicted);
        for likelihoods in likelihoods.chunks_exact(padded) {
            log_scale += emit(simd, next, likelihoods, alpha);
            weights.product::<S, SumProduct>(simd, alpha, next);
            table.extend_from_slice(likelihoods);
            table.extend_from_slice(alpha);
        }
        predicted.copy_from_slice(next);
    });
    log_scale
}

struct Backward {
    /// β up to a factor, and the row that it came from: β times the likelihoods, a frame later.
    beta: Vec<f64>,
    onward: Vec<f64>,
    /// For each frame of a block, α β and `onward`, both over the sum of α β. The factors cancel.
    posteriors: Vec<f64>,
    onwards: Vec<f64>,
}

#[simd]
fn backward<S: Simd>(simd: S, weights: &Cells, rows: &[f64], sweep: &mut Backward) {
    let Backward {
        beta,
        onward,
        posteriors,
        onwards,
    } = sweep;
    let padded = beta.len();
    posteriors.resize(rows.len() / 2, 0.0);
    onwards.resize(rows.len() / 2, 0.0);
    unrolled!(padded => for first in (0..posteriors.len() / padded).rev().map(|t| t * padded) {
        let (likelihoods, alpha) = rows[2 * first..][..2 * padded].split_at(padded);
        let (beta, onward) = (&mut beta[..padded], &mut onward[..padded]);
        let posteriors = &mut posteriors[first..][..padded];
        let onwards = &mut onwards[first..][..padded];
        let vectors = (0..padded / LANES).map(|vector| vector * LANES);
        let mut total = f64x4::splat(simd, 0.0);
        for at in vectors.clone() {
            total = load(simd, alpha, at).mul_add(load(simd, beta, at), total);
        }
        let inverse = 1.0 / total.reduce_sum();
        for at in vectors {
            store(load(simd, beta, at) * inverse * load(simd, alpha, at), posteriors, at);
            store(load(simd, onward, at) * inverse, onwards, at);
        }
        emit(simd, beta, likelihoods, onward);
        weights.product::<S, SumProduct>(simd, onward, beta);
    });
}
