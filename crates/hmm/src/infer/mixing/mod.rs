//! Forward and backward in plain numbers, for topologies that prove this safe.
//!
//! Let every state lead to every state with a probability of at least ε = 2^-150. Whatever the
//! last frame was, each state is then predicted with at least ε times the weight of the best. A
//! likelihood 2^-400 below its frame's best can so never matter, and one scale serves all states.
//!
//! When α is scaled up, so are that frame's likelihoods. The sum of α β is then the same at every
//! frame, and the backward sweep has nothing to scale and nothing to divide.
//!
//! The ways in and out may have zeros. They are folded, as logarithms, into the likelihoods of the
//! first and the last frame.

mod buffers;
mod narrow;
mod sweeps;
mod wide;

use super::block::Label;
use super::plan::{IncomingArcs, Pass, Plan, Shape};
use super::smooth::{Smoothed, count_boundary};
use super::sum;
use super::trellis::Keep;
use crate::scaled::{LANES, Scaled};
use crate::{LogLikelihoods, Result, Topology};
use buffers::Buffers;
use sweeps::Sweeps;

/// ε.
const MIN_TRANSITION: f64 = f64::from_bits((1023 - 150) << 52);

/// The ways into the first frame, or out of the last.
#[derive(Clone, Debug)]
struct Boundary {
    /// For each state, the probability of beginning there, or of ending from there.
    ways: Vec<Scaled>,
    logs: Vec<f64>,
    /// The row of the null states beyond the frame.
    origin: Vec<f64>,
    /// If no way passes a null state or runs beside another, each way's state and arc.
    direct: Option<Vec<(usize, usize)>>,
}

/// What a mixing topology needs beside its plan.
#[derive(Clone, Debug)]
pub(super) struct MixingPlan {
    /// The length of a row.
    width: usize,
    /// The first frame's, and unless the topology is open-ended the last one's.
    boundaries: Vec<Boundary>,
}

impl MixingPlan {
    /// There is one if every state leads straight to every state, by one arc that is not tiny.
    pub(super) fn new(topology: &Topology, plan: &Plan) -> Option<Self> {
        let (pass, states) = (plan.forward(topology), plan.states.len());
        let is_large = |&(cell, _): &(usize, usize)| pass.weights[cell] >= MIN_TRANSITION;
        let mixes = matches!(pass.shape, Shape::Dense)
            && pass.cells.len() == states.pow(2)
            && pass.sparse.is_empty()
            && pass.cells.iter().all(is_large);
        if !mixes {
            return None;
        }
        let exit = (!topology.is_open_ended()).then(|| plan.backward(topology));
        let boundary = |pass: &Pass| {
            let ways = sum::entries(plan, pass);
            let direct = |arcs: &IncomingArcs| match arcs.links[..] {
                [link] if link.source == pass.origin => Some((arcs.target - plan.first, link.arc)),
                _ => None,
            };
            Boundary {
                direct: pass.entries.iter().map(direct).collect(),
                logs: ways.iter().map(|way| way.ln()).collect(),
                origin: sum::origin_row(plan, pass),
                ways,
            }
        };
        Some(Self {
            width: if states <= LANES {
                states
            } else {
                plan.padded()
            },
            boundaries: [pass].into_iter().chain(exit).map(boundary).collect(),
        })
    }

    /// The log-likelihood of a sequence that has at least one frame.
    pub(super) fn log_likelihood(
        &self,
        topology: &Topology,
        source: &dyn LogLikelihoods,
    ) -> Result<f64> {
        Buffers::lend(|buffers| {
            Sweeps::new(topology, self, source, &[], Keep::Last, buffers)?.log_likelihood()
        })
    }

    /// As [`smooth`](super::smooth()), for a sequence that has at least one frame.
    pub(super) fn smooth(
        &self,
        topology: &Topology,
        source: &dyn LogLikelihoods,
        labels: &[Label],
        arc_counts: &mut [f64],
        visit: &mut dyn FnMut(&Smoothed<'_>),
    ) -> Result<f64> {
        Buffers::lend(|buffers| {
            Sweeps::new(topology, self, source, labels, Keep::Checkpoints, buffers)?
                .smooth(arc_counts, visit)
        })
    }

    /// The number and the frame of each boundary of a sequence.
    pub(super) fn ends(&self, frames: usize) -> impl Iterator<Item = (usize, usize)> + use<> {
        [0, frames - 1]
            .into_iter()
            .enumerate()
            .take(self.boundaries.len())
    }

    /// Folds the ways through a boundary into its frame's log-likelihoods.
    pub(super) fn add_ways<'a>(&self, end: usize, logs: impl IntoIterator<Item = &'a mut f64>) {
        let pairs = logs.into_iter().zip(&self.boundaries[end].logs);
        pairs.for_each(|(log, way)| *log += way);
    }

    /// Shares the posteriors of the first (0) or last (1) frame among the arcs beyond it.
    pub(super) fn count_end(
        &self,
        topology: &Topology,
        end: usize,
        posteriors: &[f64],
        counts: &mut [f64],
    ) {
        let (plan, boundary) = (topology.plan(), &self.boundaries[end]);
        if let Some(direct) = &boundary.direct {
            return (direct.iter()).for_each(|&(state, arc)| counts[arc] += posteriors[state]);
        }
        let passes = [plan.forward(topology), plan.backward(topology)];
        let mut row = sum::blank_row(plan);
        for ((slot, way), &posterior) in plan.emitting().zip(&boundary.ways).zip(posteriors) {
            if !way.is_zero() {
                sum::set(&mut row, slot, Scaled::new(posterior) * way.recip());
            }
        }
        sum::close(&passes[1 - end].all_nulls, &mut row);
        count_boundary(passes[end], &row, &boundary.origin, Scaled::ONE, counts);
    }
}
