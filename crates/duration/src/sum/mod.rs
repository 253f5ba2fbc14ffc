//! The algorithms that sum over all paths: forward, backward and posteriors.
//!
//! These are the fast kernels. [`crate::textbook`] has the same algorithms in plain form.

mod bank;
mod censored;
mod lengths;
mod smooth;

use std::ops::Range;

use birdsong_hmm::LogLikelihoods;
use birdsong_hmm::scaled::{LANES, Scaled};
use fearless_simd::{Level, dispatch, prelude::*};
use fearless_simd_macros::simd;

use bank::{Bank, Row};
use censored::CensoringPlan;
pub use smooth::Posteriors;
pub(crate) use smooth::Wanted;

use crate::blocks::Blocks;
use crate::lanes::{padded, stacks_and_compounds};
use crate::model::{Direction, Network, Term};
use crate::{Result, SegmentModel};

/// A mantissa grows by less than three bits a frame, so this keeps it well within 2^±100.
const FRAMES_BETWEEN_NORMALISING: usize = 16;

/// A model laid out for the kernels.
#[derive(Debug)]
pub(crate) struct Plan {
    banks: Vec<Bank>,
    /// The segment in each lane of each bank.
    slots: Vec<Option<usize>>,
    forward: Network<Scaled>,
    backward: Network<Scaled>,
    censored: Option<CensoringPlan>,
}

impl Plan {
    pub fn new(model: &SegmentModel) -> Self {
        let (segments, structures) = (model.segments(), model.kernel_structures());
        let (stacks, compounds) = stacks_and_compounds(&structures);
        let slots = [padded(&stacks), padded(&compounds)].concat();
        let mut banks: Vec<Bank> = Vec::new();
        for lanes in slots.chunks_exact(LANES) {
            let member = |segment: usize| (segments[segment].emission, structures[segment].clone());
            let members: Vec<_> = lanes.iter().map(|lane| lane.map(member)).collect();
            banks.push(Bank::new(
                &members,
                banks.last().map_or(0, |bank| bank.rows.end),
            ));
        }
        let network = |direction| Network::new(model, direction, &slots, Scaled::from_ln);
        let mut plan = Self {
            banks,
            censored: None,
            forward: network(Direction::Forward),
            backward: network(Direction::Backward),
            slots,
        };
        let censoring = model.censoring();
        if censoring.first || censoring.last {
            plan.censored = Some(CensoringPlan::new(&plan, &structures, censoring));
        }
        plan
    }

    /// The memory, in bytes, of the rows of one pass and of their exit weights.
    pub fn bytes(&self) -> usize {
        let exit_weights = self.banks.iter().map(|bank| bank.exit_weights.len());
        (self.row_count() + exit_weights.sum::<usize>()) * size_of::<Row>()
    }

    fn row_count(&self) -> usize {
        self.banks.last().map_or(0, |bank| bank.rows.end)
    }
}

impl Term<Scaled> {
    #[inline(always)]
    fn of(&self, values: &[Scaled]) -> Scaled {
        values[self.value] * self.weight
    }
}

/// The state of a forward or a backward pass, between two frames.
#[derive(Clone)]
struct Pass<'a> {
    banks: &'a [Bank],
    network: &'a Network<Scaled>,
    /// What enters each slot with the next frame. These are the network's entries, except at the
    /// first frame of a pass that begins inside a censored visit.
    entries: &'a [Term<Scaled>],
    rows: Vec<Row>,
    /// For each bank, how many of its rows are live. The others are zero.
    live: Vec<usize>,
    /// The network's values at this boundary.
    values: Vec<Scaled>,
    frames: usize,
}

impl<'a> Pass<'a> {
    fn new(plan: &'a Plan, direction: Direction) -> Self {
        let network = match direction {
            Direction::Forward => &plan.forward,
            Direction::Backward => &plan.backward,
        };
        let values = vec![Scaled::ZERO; network.value_count()];
        let mut pass = Self {
            banks: &plan.banks,
            network,
            entries: &network.entries,
            rows: vec![Row::ZERO; plan.row_count()],
            live: plan.banks.iter().map(|bank| bank.rows.len()).collect(),
            values,
            frames: 0,
        };
        pass.route(Scaled::ONE);
        pass.open(plan, direction);
        pass
    }

    /// Computes the network's sums from the exits of the segments.
    #[inline(always)]
    fn route(&mut self, origin: Scaled) {
        self.values[self.network.origin] = origin;
        for (index, terms) in self.network.sums.iter().enumerate() {
            let mut sum = Scaled::ZERO;
            for term in terms {
                sum = sum + term.of(&self.values);
            }
            self.values[self.network.origin + 1 + index] = sum.normalised();
        }
    }

    #[inline(always)]
    fn step<S: Simd>(&mut self, simd: S, frame: &[f64]) {
        let (entries, _) =
            std::mem::replace(&mut self.entries, &self.network.entries).as_chunks::<LANES>();
        self.frames += 1;
        let is_due = self.frames.is_multiple_of(FRAMES_BETWEEN_NORMALISING);
        for ((bank, entries), live) in self.banks.iter().zip(entries).zip(&mut self.live) {
            let entry = Row::from_fn(|lane| entries[lane].of(&self.values)).load(simd);
            let rows =
                &mut self.rows[bank.rows.start..bank.rows.end.min(bank.rows.start + *live + 1)];
            bank.advance(simd, rows, entry, bank.likelihoods(simd, frame));
            *live = if is_due {
                bank.normalise_and_prune(simd, rows)
            } else {
                rows.len()
            };
        }
        let exits = self.values.as_chunks_mut::<LANES>().0;
        for ((bank, exits), &live) in self.banks.iter().zip(exits).zip(&self.live) {
            let mut exit = Row::ZERO;
            exit.store(bank.exit(simd, &self.rows[bank.rows.start..][..live]));
            *exits = [exit.lane(0), exit.lane(1), exit.lane(2), exit.lane(3)];
        }
        self.route(Scaled::ZERO);
    }

    /// Advances over `frames`, and appends the network's values after each frame to `stored`, if
    /// that is given.
    fn run<L: LogLikelihoods + ?Sized>(
        &mut self,
        blocks: &Blocks<'_, L>,
        frames: Range<usize>,
        direction: Direction,
        mut stored: Option<&mut Vec<Scaled>>,
    ) -> Result<()> {
        let mut buffer = Vec::new();
        let mut rest = blocks.split(frames);
        while let Some(block) = direction.next(&mut rest) {
            let logs = blocks.read(block, &mut buffer)?;
            let stored = stored.as_deref_mut();
            dispatch!(Level::new(), simd => run_block(simd, self, logs, blocks.width, direction, stored));
        }
        Ok(())
    }
}

impl Direction {
    #[inline(always)]
    fn next<I: DoubleEndedIterator>(self, items: &mut I) -> Option<I::Item> {
        match self {
            Self::Forward => items.next(),
            Self::Backward => items.next_back(),
        }
    }
}

#[simd]
fn run_block<S: Simd>(
    simd: S,
    pass: &mut Pass<'_>,
    logs: &[f64],
    width: usize,
    direction: Direction,
    mut stored: Option<&mut Vec<Scaled>>,
) {
    let mut frames = logs.chunks_exact(width);
    while let Some(frame) = direction.next(&mut frames) {
        pass.step(simd, frame);
        if let Some(stored) = &mut stored {
            stored.extend_from_slice(&pass.values);
        }
    }
}

impl SegmentModel {
    /// The log-likelihood of a sequence, summed over every path and every duration.
    ///
    /// The result is exact however far apart the emissions lie, and memory does not grow with the
    /// sequence. One that no path can produce is an [`Impossible`](crate::Error::Impossible) error.
    #[doc(alias = "forward")]
    pub fn log_likelihood(&self, source: &(impl LogLikelihoods + ?Sized)) -> Result<f64> {
        let (blocks, plan) = (Blocks::new(source, self.emission_count())?, self.sum_plan());
        let mut pass = Pass::new(plan, Direction::Forward);
        pass.run(&blocks, 0..source.frame_count(), Direction::Forward, None)?;
        Ok(pass.close(plan, Direction::Forward)?.ln())
    }
}
