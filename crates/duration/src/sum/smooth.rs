//! Posteriors and expected counts, from a backward and a forward pass.
//!
//! Only the network's values are stored, and never the rows. The product of a forward and a
//! backward value is the probability that a visit begins or ends at a boundary. A segment's
//! occupancy is then the visits that have begun minus those that have ended. On a long sequence the
//! backward pass keeps only checkpoints, and is run again from each when the forward pass gets to
//! its span of frames.

use std::ops::Range;

use birdsong_hmm::LogLikelihoods;
use birdsong_hmm::internal::pieces;
use birdsong_hmm::scaled::{Scaled, check_magnitude};
use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;
use nalgebra::DMatrix;

use super::lengths::LengthCounts;
use super::{Pass, Plan, Row};
use crate::blocks::Blocks;
use crate::duration::DurationCounts;
use crate::error::at_most;
use crate::model::Direction;
use crate::{Node, Result, SegmentModel};

/// Up to this many bytes, all the backward values are kept, and no checkpoints are needed.
const STORED_BYTES: usize = 32 << 20;

/// An occupancy is a difference, so less than this may be rounding error.
const NEGLIGIBLE_OCCUPANCY: f64 = 1e-11;

/// The most cells in a table of posteriors.
const MAX_CELLS: usize = 1 << 29;

/// The posterior probabilities of the segments, given all the frames of a sequence.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Posteriors {
    /// The log-likelihood of the sequence.
    pub log_likelihood: f64,
    /// The probability of each segment (row) at each frame (column). Below 1e-11 it is given as 0.
    pub occupancy: DMatrix<f64>,
    /// The expected number of visits to each segment, skips included.
    pub visits: Vec<f64>,
}

/// Which optional counts the E-step gathers. Each costs extra time.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Wanted {
    pub arcs: bool,
    pub lengths: bool,
}

/// The expected counts of one sequence.
pub(crate) struct Expectations {
    pub log_likelihood: f64,
    pub durations: Vec<DurationCounts>,
    /// Zeros if arcs were not wanted.
    pub arcs: Vec<f64>,
}

/// The running counts of one segment.
#[derive(Clone)]
struct Tally {
    segment: usize,
    slot: usize,
    skip: Scaled,
    occupancy: f64,
    begun: f64,
    ended: f64,
    /// The segment's only outgoing arc, if it has just one and arcs are wanted. Its count is the
    /// number of visits that end.
    only_arc: Option<usize>,
    skipped: f64,
    frames: f64,
    /// The visits that the sequence begins inside.
    inside: f64,
}

/// A forward pass that combines its values with the stored backward values.
struct Smoother<'a> {
    plan: &'a Plan,
    pass: Pass<'a>,
    /// One over the probability of the sequence.
    scale: Scaled,
    tallies: Vec<Tally>,
    /// Each arc to count: its number, its probability times `scale`, and its count.
    arcs: Vec<(usize, Scaled, f64)>,
    lengths: Option<LengthCounts>,
}

impl<'a> Smoother<'a> {
    fn new(model: &'a SegmentModel, total: Scaled, wanted: Wanted) -> Self {
        let (plan, scale) = (model.sum_plan(), total.recip());
        let mut arcs_out = vec![(0, 0); model.segments().len()];
        for (index, arc) in model.arcs().iter().enumerate() {
            if let Node::Segment(from) = arc.from {
                arcs_out[from] = (arcs_out[from].0 + 1, index);
            }
        }
        let stops_anywhere = model.is_open_ended() && !model.censoring().last;
        let only_arc = |from: Node| match from {
            Node::Segment(from) if wanted.arcs && !stops_anywhere && arcs_out[from].0 == 1 => {
                Some(arcs_out[from].1)
            }
            _ => None,
        };
        let tally = |(slot, segment): (usize, &Option<usize>)| {
            let segment = (*segment)?;
            let skip = Scaled::from_ln(model.segments()[segment].duration.log_skip());
            Some(Tally {
                segment,
                slot,
                skip,
                occupancy: 0.0,
                begun: 0.0,
                ended: 0.0,
                only_arc: only_arc(Node::Segment(segment)),
                skipped: 0.0,
                frames: 0.0,
                inside: 0.0,
            })
        };
        let arcs = model.arcs().iter().enumerate();
        let arcs = arcs.filter(|(_, arc)| {
            wanted.arcs && arc.probability > 0.0 && only_arc(arc.from).is_none()
        });
        let pass = Pass::new(plan, Direction::Forward);
        Self {
            plan,
            lengths: wanted.lengths.then(|| LengthCounts::new(plan, &pass)),
            pass,
            scale,
            tallies: plan.slots.iter().enumerate().filter_map(tally).collect(),
            arcs: arcs
                .map(|(index, arc)| (index, Scaled::new(arc.probability) * scale, 0.0))
                .collect(),
        }
    }

    /// Counts the visits that begin and end, and the arcs that are taken, at the present boundary.
    /// `betas` are the backward values there.
    #[inline(always)]
    fn count_boundary(&mut self, betas: &[Scaled]) {
        let (alphas, forward, backward) =
            (&self.pass.values, &self.plan.forward, &self.plan.backward);
        for tally in &mut self.tallies {
            let before = forward.entries[tally.slot].of(alphas) * self.scale;
            let after = backward.entries[tally.slot].of(betas);
            let begins = (before * betas[tally.slot]).to_f64();
            let ends = (alphas[tally.slot] * self.scale * after).to_f64();
            tally.occupancy += begins - ends;
            tally.begun += begins;
            tally.ended += ends;
            if !tally.skip.is_zero() {
                tally.skipped += (before * tally.skip * after).to_f64();
            }
        }
        for (arc, weight, count) in &mut self.arcs {
            *count +=
                (forward.arcs[*arc].of(alphas) * *weight * backward.arcs[*arc].of(betas)).to_f64();
        }
    }

    /// Adds the frames that censored visits are expected to have had outside the sequence. Both
    /// passes must have finished. The forward pass then holds the last visit, and the backward pass
    /// the first.
    fn add_censored(&mut self, backward: &Pass<'_>) {
        let Some(censored) = &self.plan.censored else {
            return;
        };
        for (visit, tally) in censored.slots.iter().zip(&mut self.tallies) {
            let remainders = visit.chain.remainders();
            let unseen = |pass: &Pass<'_>, scale: Scaled| {
                let shares = visit
                    .survivors(self.plan, &pass.rows)
                    .map(|alive| (alive * scale).to_f64());
                shares
                    .zip(&remainders)
                    .fold((0.0, 0.0), |(visits, frames), (share, rest)| {
                        (visits + share, frames + share * rest.mean)
                    })
            };
            if let Some(opening) = censored.opening(Direction::Forward) {
                let (visits, frames) = unseen(backward, opening[visit.slot].weight * self.scale);
                tally.inside = visits;
                tally.frames += frames;
            }
            if censored.closes_inside(Direction::Forward) {
                tally.frames += unseen(&self.pass, self.scale).1;
                if let Some(lengths) = &mut self.lengths {
                    lengths.add_censored(self.plan, visit, &self.pass, self.scale);
                }
            }
        }
    }

    fn finish(self, model: &SegmentModel) -> Expectations {
        let mut durations = vec![DurationCounts::default(); self.tallies.len()];
        for tally in &self.tallies {
            let counts = &mut durations[tally.segment];
            counts.visits = tally.begun + tally.skipped;
            (counts.frames, counts.length_biased) = (tally.frames, tally.inside);
            if let Some(lengths) = &self.lengths {
                let duration = &model.segments()[tally.segment].duration;
                lengths.fill(counts, self.plan, tally.slot, duration, tally.skipped);
            }
        }
        let mut arcs = vec![0.0; model.arcs().len()];
        self.arcs
            .iter()
            .for_each(|&(arc, _, count)| arcs[arc] = count);
        for tally in &self.tallies {
            (tally.only_arc.iter()).for_each(|&arc| arcs[arc] = tally.ended + tally.skipped);
        }
        Expectations {
            log_likelihood: self.scale.recip().ln(),
            durations,
            arcs,
        }
    }
}

/// Advances over the frames in `logs`, and writes the occupancies of each. `stored` ends with the
/// backward values after the first of these frames, and each frame removes its own.
#[simd]
fn smooth_block<S: Simd>(
    simd: S,
    smoother: &mut Smoother<'_>,
    logs: &[f64],
    width: usize,
    stored: &mut Vec<Scaled>,
    occupancy: &mut [f64],
) {
    let (backward, scale) = (&smoother.plan.backward, smoother.scale);
    let outputs = occupancy.chunks_exact_mut(smoother.tallies.len());
    for (frame, occupancy) in logs.chunks_exact(width).zip(outputs) {
        for tally in &mut smoother.tallies {
            let share = if tally.occupancy < NEGLIGIBLE_OCCUPANCY {
                0.0
            } else {
                tally.occupancy.min(1.0)
            };
            tally.frames += share;
            occupancy[tally.segment] = share;
        }
        smoother.pass.step(simd, frame);
        let kept = stored.len() - backward.value_count();
        let betas = &stored[kept..];
        smoother.count_boundary(betas);
        if let Some(lengths) = &mut smoother.lengths {
            lengths.step(simd, &smoother.pass, frame, |slot| {
                backward.entries[slot].of(betas) * scale
            });
        }
        stored.truncate(kept);
    }
}

impl SegmentModel {
    /// The probability of each segment at each frame.
    ///
    /// The table is the only thing that grows in step with the sequence; for one too long for
    /// that, [`accumulate`](Self::accumulate) hands out posteriors block by block.
    pub fn posteriors(&self, source: &(impl LogLikelihoods + ?Sized)) -> Result<Posteriors> {
        let (rows, columns) = (self.segments().len(), source.frame_count());
        at_most(
            "cells in a table of posteriors",
            rows.saturating_mul(columns),
            MAX_CELLS,
        )?;
        let mut table = Vec::with_capacity(rows * columns);
        let expected = self.expectations(source, Wanted::default(), |_, block| {
            table.extend_from_slice(block)
        })?;
        Ok(Posteriors {
            log_likelihood: expected.log_likelihood,
            occupancy: DMatrix::from_vec(rows, columns, table),
            visits: expected
                .durations
                .iter()
                .map(|counts| counts.visits)
                .collect(),
        })
    }

    /// The E-step. `each_block` gets frames in order, with an occupancy for each segment.
    pub(crate) fn expectations(
        &self,
        source: &(impl LogLikelihoods + ?Sized),
        wanted: Wanted,
        each_block: impl FnMut(Range<usize>, &[f64]),
    ) -> Result<Expectations> {
        // Memory is least when all the checkpoints together are as large as the values of one span.
        let plan = self.sum_plan();
        let boundary = plan.backward.value_count() * size_of::<Scaled>();
        let checkpoint = boundary + plan.row_count() * size_of::<Row>();
        let balanced = source
            .frame_count()
            .saturating_mul(checkpoint / boundary)
            .isqrt();
        self.expect_in_spans(
            source,
            wanted,
            balanced.max(STORED_BYTES / boundary).max(1),
            each_block,
        )
    }

    fn expect_in_spans(
        &self,
        source: &(impl LogLikelihoods + ?Sized),
        wanted: Wanted,
        span: usize,
        mut each_block: impl FnMut(Range<usize>, &[f64]),
    ) -> Result<Expectations> {
        let blocks = Blocks::new(source, self.emission_count())?;
        let spans: Vec<Range<usize>> = pieces(0..source.frame_count(), span).collect();
        let mut backward = Pass::new(self.sum_plan(), Direction::Backward);
        let mut checkpoints = Vec::new();
        for span in spans.iter().skip(1).rev() {
            checkpoints.push(backward.clone());
            backward.run(&blocks, span.clone(), Direction::Backward, None)?;
        }
        let first = spans.first().cloned().unwrap_or(0..0);
        let mut stored = Vec::with_capacity((first.len() + 1) * backward.values.len());
        // Runs the backward pass over a span, and stores its values after each frame, from the last
        // frame to the first.
        let run_and_store = |pass: &mut Pass<'_>, span: Range<usize>, stored: &mut Vec<Scaled>| {
            stored.extend_from_slice(&pass.values);
            pass.run(&blocks, span, Direction::Backward, Some(stored))
                .map(|()| stored.truncate(stored.len() - pass.values.len()))
        };
        run_and_store(&mut backward, first, &mut stored)?;
        let total = backward.close(self.sum_plan(), Direction::Backward)?;
        check_magnitude(total.ln())?;

        let mut smoother = Smoother::new(self, total, wanted);
        smoother.count_boundary(&backward.values);
        let (mut buffer, mut occupancy) = (Vec::new(), Vec::new());
        for (index, span) in spans.into_iter().enumerate() {
            if index > 0
                && let Some(mut checkpoint) = checkpoints.pop()
            {
                run_and_store(&mut checkpoint, span.clone(), &mut stored)?;
            }
            for block in blocks.split(span) {
                let logs = blocks.read(block.clone(), &mut buffer)?;
                occupancy.resize(block.len() * self.segments().len(), 0.0);
                dispatch!(Level::new(), simd => {
                    smooth_block(simd, &mut smoother, logs, blocks.width, &mut stored, &mut occupancy)
                });
                each_block(block, &occupancy);
            }
        }
        smoother.add_censored(&backward);
        Ok(smoother.finish(self))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Duration, Variance};

    #[test]
    fn checkpoints_change_no_bit_of_the_result() {
        let mut builder = SegmentModel::builder();
        let (first, last) = builder.chain([
            (0, Duration::csdm(9.0, Variance(5.0)).unwrap()),
            (1, Duration::ferguson(&[1.0, 2.0, 3.0, 1.0], 0.4).unwrap()),
        ]);
        builder
            .arc(Node::Start, first, 1.0)
            .arc(last, first, 0.8)
            .arc(last, Node::End, 0.2);
        let model = builder.build().unwrap();
        let logs = DMatrix::from_fn(2, 200, |row, frame| {
            3.0 * ((frame * (row + 2)) as f64).sin()
        });
        let run = |span: usize| {
            let (wanted, mut table) = (
                Wanted {
                    arcs: true,
                    lengths: true,
                },
                Vec::new(),
            );
            let found = model
                .expect_in_spans(&logs, wanted, span, |_, block| {
                    table.extend_from_slice(block)
                })
                .unwrap();
            (found.log_likelihood, found.durations, found.arcs, table)
        };
        for span in [1, 7, 100, 199] {
            assert_eq!(run(span), run(200));
        }
    }
}
