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
//!
//! If some arcs are smaller than ε, they are raised to it. The likelihood L(ε) is then a polynomial
//! in ε with no negative coefficient, so L(ε) − L(0) ≤ 2^-50 (L(2^50 ε) − L(0)). A second forward
//! sweep, the *probe*, uses 2^50 ε. If that adds under 1%, the raised arcs carry less than 2^-56 of
//! the paths. If not, the sequence goes to the kernel that has an exponent for each state.

mod narrow;
mod sweeps;
mod wide;

use super::block::Label;
use super::buffers::Buffers;
use super::cells::Cells;
use super::plan::{IncomingArcs, Pass, Plan};
use super::smooth::{Smoothed, count_boundary};
use super::sum;
use super::trellis::Keep;
use crate::scaled::{LANES, Scaled};
use crate::{LogLikelihoods, Result, Topology};
use sweeps::Sweeps;

/// ε.
const MIN_TRANSITION: f64 = f64::from_bits((1023 - 150) << 52);
/// What the probe has for ε.
const PROBE_TRANSITION: f64 = f64::from_bits((1023 - 100) << 52);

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
    /// If arcs have to be raised, the tiles of the forward sweep, the backward sweep and the probe.
    raised: Option<[Cells; 3]>,
}

impl MixingPlan {
    /// For a topology whose arcs between frames all lie in a matrix.
    pub(super) fn new(topology: &Topology, plan: &Plan) -> Self {
        let (pass, states, padded) = (plan.forward(topology), plan.states.len(), plan.padded());
        let cells = || (0..states).flat_map(|row| row * padded..row * padded + states);
        let raise = |pass: &Pass, least: f64| {
            let mut weights = pass.weights.clone();
            cells().for_each(|cell| weights[cell] = weights[cell].max(least));
            weights.tiled(padded)
        };
        let raised = cells()
            .any(|cell| pass.weights[cell] < MIN_TRANSITION)
            .then(|| {
                let backward = raise(plan.backward(topology), MIN_TRANSITION);
                [
                    raise(pass, MIN_TRANSITION),
                    backward,
                    raise(pass, PROBE_TRANSITION),
                ]
            });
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
        Self {
            raised,
            width: if states <= LANES {
                states
            } else {
                plan.padded()
            },
            boundaries: [pass].into_iter().chain(exit).map(boundary).collect(),
        }
    }

    pub(super) fn is_checked(&self) -> bool {
        self.raised.is_some()
    }

    /// The log-likelihood of a sequence that has at least one frame, unless the probe objects.
    pub(super) fn log_likelihood(
        &self,
        topology: &Topology,
        source: &dyn LogLikelihoods,
    ) -> Result<Option<f64>> {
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
    ) -> Result<Option<f64>> {
        Buffers::lend(|buffers| {
            Sweeps::new(topology, self, source, labels, Keep::Checkpoints, buffers)?
                .smooth(arc_counts, visit)
        })
    }

    /// The number and the frame of each boundary of a sequence.
    fn ends(&self, frames: usize) -> impl Iterator<Item = (usize, usize)> + use<> {
        [0, frames - 1]
            .into_iter()
            .enumerate()
            .take(self.boundaries.len())
    }

    /// Folds the ways through a boundary into its frame's log-likelihoods.
    fn add_ways<'a>(&self, end: usize, logs: impl IntoIterator<Item = &'a mut f64>) {
        let pairs = logs.into_iter().zip(&self.boundaries[end].logs);
        pairs.for_each(|(log, way)| *log += way);
    }

    /// Shares the posteriors of the first (0) or last (1) frame among the arcs beyond it.
    fn count_end(&self, topology: &Topology, end: usize, posteriors: &[f64], counts: &mut [f64]) {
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
