//! The backward sweep, and the posteriors of states and arcs that it yields.
//!
//! Let v be β at the next frame times that frame's likelihoods, and L the likelihood of the
//! sequence. A state then has the posterior α(i) β(i) / L, and an arc of probability a has α(from)
//! a v(to) / L. The same formula holds for arcs into and out of null states.

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::block::Label;
use super::plan::{Link, Pass, Plan, Shape};
use super::sum::{self, SAFE_BITS, get, get_lanes, set, set_lanes};
use super::trellis::{Keep, Paths, Trellis};
use crate::scaled::{LANES, Lanes, Scaled, check_magnitude, load, store};
use crate::{LogLikelihoods, Result, Topology};

/// The results for one block of frames.
pub(crate) struct Smoothed<'a> {
    pub(crate) frames: Range<usize>,
    pub(super) plan: &'a Plan,
    /// For each frame, the posterior of each emitting state, padded to `width`.
    pub(super) posteriors: &'a [f64],
    pub(super) width: usize,
    /// For each frame, the row of β. Only [`smooth_scaled`] gives these.
    pub(super) betas: &'a [f64],
}

impl Smoothed<'_> {
    /// Writes the posteriors to the first columns of a table with a row for each of `rows` states.
    pub(super) fn write_states(&self, rows: usize, table: &mut [f64]) {
        if rows == self.width && rows == self.plan.states.len() {
            return table[..self.posteriors.len()].copy_from_slice(self.posteriors);
        }
        for (column, posteriors) in table
            .chunks_exact_mut(rows)
            .zip(self.posteriors.chunks_exact(self.width))
        {
            for (state, &posterior) in self.plan.states.iter().zip(posteriors) {
                column[state.index()] = posterior;
            }
        }
    }

    /// For each frame, the posterior of each of `count` emissions.
    pub(crate) fn weights<'b>(&'b self, count: usize, buffer: &'b mut Vec<f64>) -> &'b [f64] {
        let plan = self.plan;
        if plan.untied && count == self.width {
            return self.posteriors;
        }
        buffer.clear();
        buffer.resize(self.frames.len() * count, 0.0);
        for (weights, posteriors) in buffer
            .chunks_exact_mut(count)
            .zip(self.posteriors.chunks_exact(self.width))
        {
            plan.emissions
                .iter()
                .zip(posteriors)
                .for_each(|(&emission, share)| weights[emission] += share);
        }
        buffer
    }
}

/// Runs the forward and backward algorithms, adds the expected count of each arc to `arc_counts`,
/// and returns the log-likelihood. `visit` gets the blocks from last to first, and is not called
/// for an impossible sequence.
pub(crate) fn smooth(
    topology: &Topology,
    source: &dyn LogLikelihoods,
    labels: &[Label],
    arc_counts: &mut [f64],
    visit: &mut dyn FnMut(&Smoothed<'_>),
) -> Result<f64> {
    if let Some(plain) = topology.plain_kernel(source.frame_count())
        && let Some(log_likelihood) = plain.smooth(topology, source, labels, arc_counts, visit)?
    {
        return Ok(log_likelihood);
    }
    smooth_scaled(topology, source, labels, arc_counts, visit)
}

/// As [`smooth`], with an exponent for each state.
pub(super) fn smooth_scaled(
    topology: &Topology,
    source: &dyn LogLikelihoods,
    labels: &[Label],
    arc_counts: &mut [f64],
    visit: &mut dyn FnMut(&Smoothed<'_>),
) -> Result<f64> {
    let mut trellis = Trellis::new(topology, source, labels, Paths::All, Keep::Checkpoints)?;
    let likelihood = trellis.likelihood()?;
    check_magnitude(likelihood.ln())?;

    let (plan, pass) = (trellis.plan, trellis.plan.backward(topology));
    let mut sweep = Backward {
        plan,
        pass,
        inverse: likelihood.recip(),
        later: sum::origin_row(plan, pass),
        earlier: sum::blank_row(plan),
        aligned: [vec![0.0; plan.padded()], vec![0.0; plan.padded()]],
        cell_counts: vec![0.0; pass.weights.len()],
        unweighted: vec![0.0; pass.weights.len()],
        posteriors: Vec::new(),
        arc_counts,
    };
    sweep.count_boundary(trellis.row(trellis.frame_count()));
    if trellis.frame_count() == 0 {
        return Ok(likelihood.ln());
    }
    loop {
        dispatch!(Level::new(), simd => sweep_block(simd, &mut sweep, &mut trellis));
        visit(&Smoothed {
            frames: trellis.frames.clone(),
            plan,
            betas: &trellis.table[2 * plan.width..],
            posteriors: &sweep.posteriors,
            width: plan.padded(),
        });
        if !trellis.retreat()? {
            break;
        }
    }
    sum::close(&pass.all_nulls, &mut sweep.later);
    sweep.count_boundary(trellis.row(0));
    for &(cell, arc) in &pass.cells {
        sweep.arc_counts[arc] +=
            sweep.cell_counts[cell] + sweep.unweighted[cell] * pass.weights[cell];
    }
    Ok(likelihood.ln())
}

struct Backward<'a> {
    plan: &'a Plan,
    pass: &'a Pass,
    /// One over the likelihood of the sequence.
    inverse: Scaled,
    /// The row v of the later frame.
    later: Vec<f64>,
    earlier: Vec<f64>,
    aligned: [Vec<f64>; 2],
    cell_counts: Vec<f64>,
    /// Counts of dense cells that have yet to be multiplied by their probabilities.
    unweighted: Vec<f64>,
    posteriors: Vec<f64>,
    arc_counts: &'a mut [f64],
}

impl Backward<'_> {
    fn count_boundary(&mut self, alphas: &[f64]) {
        let counts = &mut *self.arc_counts;
        count_boundary(self.pass, alphas, &self.later, self.inverse, counts);
    }
}

/// Counts the arcs that are taken before the first frame or after the last. `targets` and `sources`
/// are the rows that hold the values at the two ends of the pass's links.
pub(super) fn count_boundary(
    pass: &Pass,
    targets: &[f64],
    sources: &[f64],
    inverse: Scaled,
    arc_counts: &mut [f64],
) {
    for arcs in pass.entries.iter().chain(&pass.all_nulls) {
        let share = get(targets, arcs.target) * inverse;
        count_links(&arcs.links, share, sources, arc_counts);
    }
}

#[inline(always)]
fn count_links(links: &[Link], share: Scaled, later: &[f64], arc_counts: &mut [f64]) {
    if !share.is_zero() {
        for link in links {
            arc_counts[link.arc] += (share * link.weight * get(later, link.source)).to_f64();
        }
    }
}

/// Runs the backward algorithm over one segment, and overwrites α in the table with β.
#[simd]
fn sweep_block<S: Simd>(simd: S, sweep: &mut Backward<'_>, trellis: &mut Trellis<'_>) {
    let (plan, pass) = (sweep.plan, sweep.pass);
    let (padded, length) = (plan.padded(), 2 * plan.width);
    let inverse = Lanes::splat(simd, sweep.inverse);
    let last = trellis.frame_count() - 1 - trellis.frames.start;
    sweep.posteriors.resize(trellis.block.len * padded, 0.0);
    for t in (0..trellis.block.len).rev() {
        let row = &mut trellis.table[(t + 1) * length..][..length];
        if t != last {
            count_arcs(simd, sweep, row);
        }
        let sparse = pass.single_links(t == last);
        let (earlier, aligned) = (&mut sweep.earlier, &mut sweep.aligned[0]);
        sum::transit(simd, plan, pass, sparse, &sweep.later, earlier, aligned);
        if t == last {
            sweep.later = sum::blank_row(plan);
            if trellis.topology.is_open_ended() {
                plan.emitting()
                    .for_each(|slot| set(&mut sweep.earlier, slot, Scaled::ONE));
            }
        }
        for at in (0..padded).step_by(LANES) {
            let beta = get_lanes(simd, &sweep.earlier, plan.first + at);
            let posterior = get_lanes(simd, row, plan.first + at) * inverse * beta;
            store(posterior.to_f64(), &mut sweep.posteriors, t * padded + at);
            set_lanes(row, plan.first + at, beta);
        }
        sum::emit(simd, plan, pass, &trellis.block, t, &mut sweep.earlier);
        std::mem::swap(&mut sweep.earlier, &mut sweep.later);
    }
}

/// Counts the arcs taken between one frame and the next.
#[inline(always)]
fn count_arcs<S: Simd>(simd: S, sweep: &mut Backward<'_>, alphas: &[f64]) {
    let (plan, pass, later) = (sweep.plan, sweep.pass, sweep.later.as_slice());
    let padded = plan.padded();
    for arcs in pass.sparse.iter().chain(&pass.inner_nulls) {
        let share = get(alphas, arcs.target) * sweep.inverse;
        count_links(&arcs.links, share, later, sweep.arc_counts);
    }
    if let Shape::Dense = pass.shape {
        let [from, to] = &mut sweep.aligned;
        let exponent = sum::align(simd, plan, alphas, from) + sum::align(simd, plan, later, to);
        let scale = Scaled {
            mantissa: 1.0,
            exponent,
        } * sweep.inverse;
        if scale.exponent <= SAFE_BITS {
            let scale = scale.to_f64();
            for (source, &to) in to[..plan.states.len()].iter().enumerate() {
                let counts = sweep.unweighted[source * padded..][..padded]
                    .as_chunks_mut::<LANES>()
                    .0;
                for (counts, from) in counts.iter_mut().zip(from.as_chunks::<LANES>().0) {
                    let sum = load(simd, from, 0).mul_add(to * scale, load(simd, counts, 0));
                    store(sum, counts, 0);
                }
            }
            return;
        }
    }
    for at in (0..padded).step_by(LANES) {
        let share = get_lanes(simd, alphas, plan.first + at) * Lanes::splat(simd, sweep.inverse);
        for (row, cell) in (at..pass.weights.len()).step_by(padded).enumerate() {
            let mantissa = load(simd, &pass.weights, cell);
            let onward = match &pass.shape {
                Shape::Dense => {
                    Lanes::new(mantissa) * Lanes::splat(simd, get(later, plan.first + row))
                }
                Shape::Bands(sources) => {
                    let exponent = load(simd, &pass.exponents, cell);
                    Lanes { mantissa, exponent } * get_lanes(simd, later, sources[row] + at)
                }
            };
            let sum = load(simd, &sweep.cell_counts, cell) + (share * onward).to_f64();
            store(sum, &mut sweep.cell_counts, cell);
        }
    }
}
