//! Forward and backward on a batch. The scaling is that of [`mixing`](crate::infer::mixing).

use std::f64::consts::LN_2;
use std::ops::Range;

use fearless_simd::{Level, dispatch, f64x8, prelude::*};
use fearless_simd_macros::simd;
use nalgebra::{DMatrix, DMatrixView, DMatrixViewMut, Dyn};

use super::{BATCH, Batch, lane_of, product, vector_of};
use crate::infer::cells::{Cells, SumProduct};
use crate::infer::smooth::{Smoothed, check_magnitude};
use crate::parallel::pieces;
use crate::scaled::{MIN_LOG, TWO_52};
use crate::vector::{self, Vector, WIDEST};
use crate::{Posteriors, check};

/// A batch after its forward sweep. Its table holds the likelihoods, scaled as α is.
pub(crate) struct Filtered<'a> {
    batch: Batch<'a>,
    alphas: Cells,
    /// The sum of each lane's last α, and the logarithm of the factor that it lacks.
    sums: [f64; BATCH],
    log_scales: [f64; BATCH],
}

impl<'a> Batch<'a> {
    /// There is no result if a sequence is impossible.
    pub(crate) fn forward(mut self) -> Option<Filtered<'a>> {
        for (lane, length) in self.lanes() {
            for (end, t) in self.mixing.ends(length) {
                let row = &mut self.table.as_chunks_mut::<BATCH>().0[t * self.states..];
                self.mixing
                    .add_ways(end, row.iter_mut().map(|lanes| &mut lanes[lane]));
            }
        }
        let mut filtered = Filtered {
            alphas: Cells::zeros(self.table.len()),
            sums: [1.0; BATCH],
            log_scales: [0.0; BATCH],
            batch: self,
        };
        dispatch!(Level::new(), simd => subtract_peaks(simd, &mut filtered));
        if !filtered.log_scales.iter().all(|&peaks| peaks > MIN_LOG) {
            return None;
        }
        vector::exp_in_place(&mut filtered.batch.table);
        dispatch!(Level::new(), simd => forward(simd, &mut filtered));
        Some(filtered)
    }

    pub(in crate::infer) fn posteriors(self) -> Option<Vec<Posteriors>> {
        let (topology, lengths) = (self.topology, self.lengths);
        let (rows, filtered) = (topology.state_count(), self.forward()?);
        let blank = |(log_likelihood, frames)| {
            check::table(rows, frames).ok()?;
            Some(Posteriors {
                log_likelihood,
                states: DMatrix::from_vec(rows, frames, vec![0.0; rows * frames]),
                arc_counts: Vec::new(),
            })
        };
        let mut all: Vec<Posteriors> =
            (filtered.log_likelihoods().zip(lengths).map(blank)).collect::<Option<_>>()?;
        let mut counts = vec![vec![0.0; topology.arcs().len()]; all.len()];
        filtered.smooth(&mut counts, &mut |lane, smoothed| {
            smoothed.write_states(rows, all[lane].states.as_mut_slice());
        })?;
        (all.iter_mut().zip(counts))
            .for_each(|(posteriors, counts)| posteriors.arc_counts = counts);
        Some(all)
    }
}

impl Filtered<'_> {
    pub(crate) fn log_likelihoods(&self) -> impl Iterator<Item = f64> {
        (self.batch.lanes()).map(|(lane, _)| self.log_scales[lane] + self.sums[lane].ln())
    }

    /// As [`smooth`](crate::infer::smooth()), and `visit` gets each sequence whole, with its number.
    /// There are `arc_counts` for each sequence, or one set for all. There is no result, and nothing
    /// is added, if a log-likelihood is too large.
    pub(crate) fn smooth(
        mut self,
        arc_counts: &mut [Vec<f64>],
        visit: &mut dyn FnMut(usize, &Smoothed<'_>),
    ) -> Option<f64> {
        self.log_likelihoods().try_for_each(check_magnitude).ok()?;
        let Batch {
            topology,
            mixing,
            states,
            sources,
            ..
        } = self.batch;
        let (plan, mut table) = (topology.plan(), Cells::zeros(self.alphas.len()));
        dispatch!(Level::new(), simd => backward(simd, &mut self, &mut table));
        let (pass, sharing) = (plan.backward(topology), sources.len() / arc_counts.len());
        for (arc_counts, lanes) in arc_counts.iter_mut().zip(pieces(0..sources.len(), sharing)) {
            let counts = self.count_cells(lanes);
            for &(cell, arc) in &pass.cells {
                arc_counts[arc] += counts[cell] * pass.weights[cell];
            }
        }
        let mut posteriors = Vec::new();
        for (lane, length) in self.batch.lanes() {
            posteriors.clear();
            posteriors.extend(lane_of(&table, lane, length * states));
            for (end, t) in mixing.ends(length) {
                mixing.count_end(
                    topology,
                    end,
                    &posteriors[t * states..],
                    &mut arc_counts[lane / sharing],
                );
            }
            let smoothed = Smoothed {
                frames: 0..length,
                plan,
                posteriors: &posteriors,
                width: states,
                betas: &[],
            };
            visit(lane, &smoothed);
        }
        Some(self.log_likelihoods().sum())
    }

    /// For each cell of the backward pass, the sum of α(from) v(to) in some lanes, with v as
    /// [`backward`] leaves it.
    fn count_cells(&self, lanes: Range<usize>) -> Vec<f64> {
        let (states, padded) = (self.batch.states, self.batch.topology.plan().padded());
        let (mut counts, row) = (vec![0.0; padded * padded], states * BATCH);
        let (alphas, onwards) = (&self.alphas[..], &self.batch.table[row..]);
        // A matrix product takes longer to set up than a small model takes to count.
        if states <= WIDEST {
            dispatch!(Level::new(), simd => count_few(simd, alphas, onwards, states, lanes, &mut counts));
            return counts;
        }
        let mut sums = DMatrixViewMut::<f64, Dyn, Dyn>::from_slice_with_strides_mut(
            &mut counts,
            states,
            states,
            1,
            padded,
        );
        let crossed = |(lane, length): &(usize, usize)| lanes.contains(lane) && *length > 1;
        for (lane, length) in self.batch.lanes().filter(crossed) {
            let view = DMatrixView::<f64, Dyn, Dyn>::from_slice_with_strides;
            // nalgebra's product of small matrices needs the columns of the first to be contiguous.
            let from = view(&alphas[lane..], states, length - 1, BATCH, row).clone_owned();
            sums.gemm(
                1.0,
                &from,
                &view(&onwards[lane..], length - 1, states, row, BATCH),
                1.0,
            );
        }
        counts
    }
}

#[simd]
fn subtract_peaks<S: Simd>(simd: S, filtered: &mut Filtered<'_>) {
    let batch = &mut filtered.batch;
    let (states, mut total) = (batch.states, f64x8::splat(simd, 0.0));
    for row in batch.table.chunks_exact_mut(states * BATCH) {
        let mut peak = vector_of(simd, row, 0);
        for state in 1..states {
            peak = peak.max(vector_of(simd, row, state));
        }
        for state in 0..states {
            (vector_of(simd, row, state) - peak).write(row, state * BATCH);
        }
        total += peak;
    }
    total.write(&mut filtered.log_scales, 0);
}

#[simd]
fn forward<S: Simd>(simd: S, filtered: &mut Filtered<'_>) {
    let batch = &mut filtered.batch;
    let (plan, states) = (batch.topology.plan(), batch.states);
    let weights = &plan.forward(batch.topology).tiles;
    let mut predicted = Cells::zeros(plan.padded() * BATCH);
    predicted.fill(1.0);
    let lengths = f64x8::from_fn(simd, |lane| batch.lengths[lane] as f64);
    let (mut exponents, mut sums) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 1.0));
    let rows = batch.table.chunks_exact_mut(states * BATCH);
    for (t, (likelihoods, alpha)) in rows
        .zip(filtered.alphas.chunks_exact_mut(states * BATCH))
        .enumerate()
    {
        let mut sum = f64x8::splat(simd, 0.0);
        for state in 0..states {
            sum = vector_of(simd, &predicted, state)
                .mul_add(vector_of(simd, likelihoods, state), sum);
        }
        // The sum's own power of two is taken out, which rounds nothing.
        let biased = sum.to_bits() >> 52u32;
        let factor = f64x8::from_bits(biased << 52u32);
        let exponent = f64x8::from_bits(biased | TWO_52.to_bits()) - (TWO_52 + 1023.0);
        let (factor, goes_on) = (f64x8::splat(simd, 1.0) / factor, lengths.simd_gt(t as f64));
        exponents = goes_on.select(exponents + exponent, exponents);
        sums = goes_on.select(sum * factor, sums);
        for state in 0..states {
            let scaled = vector_of(simd, likelihoods, state) * factor;
            scaled.write(likelihoods, state * BATCH);
            (scaled * vector_of(simd, &predicted, state)).write(alpha, state * BATCH);
        }
        product::<S, SumProduct>(simd, weights, alpha, &mut predicted);
    }
    sums.write(&mut filtered.sums, 0);
    (exponents * LN_2 + vector_of(simd, &filtered.log_scales, 0))
        .write(&mut filtered.log_scales, 0);
}

/// Fills in the posteriors, and turns the likelihoods into v, their product with β.
#[simd]
fn backward<S: Simd>(simd: S, filtered: &mut Filtered<'_>, posteriors: &mut [f64]) {
    let batch = &mut filtered.batch;
    let (plan, states) = (batch.topology.plan(), batch.states);
    let weights = &plan.backward(batch.topology).tiles;
    let mut beta = Cells::zeros(plan.padded() * BATCH);
    let lengths = f64x8::from_fn(simd, |lane| batch.lengths[lane] as f64);
    let last_beta = f64x8::from_fn(simd, |lane| filtered.sums[lane].recip());
    let rows = batch.table.chunks_exact_mut(states * BATCH);
    let rows = rows.zip(filtered.alphas.chunks_exact(states * BATCH));
    for (t, ((onward, alpha), posteriors)) in rows
        .zip(posteriors.chunks_exact_mut(states * BATCH))
        .enumerate()
        .rev()
    {
        let is_last = lengths.simd_eq(t as f64 + 1.0);
        for state in 0..states {
            let beta = is_last.select(last_beta, vector_of(simd, &beta, state));
            (beta * vector_of(simd, onward, state)).write(onward, state * BATCH);
            (beta * vector_of(simd, alpha, state)).write(posteriors, state * BATCH);
        }
        product::<S, SumProduct>(simd, weights, onward, &mut beta);
    }
}

#[simd]
fn count_few<S: Simd>(
    simd: S,
    alphas: &[f64],
    onwards: &[f64],
    states: usize,
    lanes: Range<usize>,
    counts: &mut [f64],
) {
    let (row, padded) = (states * BATCH, counts.len().isqrt());
    for (from, to) in (0..states).flat_map(|from| (0..states).map(move |to| (from, to))) {
        let mut sum = f64x8::splat(simd, 0.0);
        for (alpha, onward) in alphas.chunks_exact(row).zip(onwards.chunks_exact(row)) {
            sum = vector_of(simd, alpha, from).mul_add(vector_of(simd, onward, to), sum);
        }
        counts[to * padded + from] = sum.as_slice()[lanes.clone()].iter().sum();
    }
}
