//! The forward and backward algorithms with one scale factor for each frame, for topologies that
//! *mix* well enough for this to be safe.
//!
//! Suppose that every state leads to every state with a probability of at least ε = 2^-150.
//! Whatever the previous frame was, each state is then predicted with at least ε times the
//! probability of the likeliest. A state whose likelihood is 2^-400 times the frame's best can then
//! never matter, so nothing is lost when it underflows.
//!
//! When α is rescaled, that frame's likelihoods are multiplied by the same factor. The sum of α β
//! is then the same at every frame, so the backward sweep needs no scaling and no division.
//!
//! The initial and the final probabilities may be zero. Their logarithms are added to the
//! log-likelihoods of the first and of the last frame.
//!
//! If some arcs are smaller than ε, they are raised to it. The likelihood L(ε) is then a polynomial
//! in ε with no negative coefficient, so L(ε) − L(0) ≤ 2^-50 (L(2^50 ε) − L(0)). A second forward
//! sweep, the *probe*, uses 2^50 ε. If that adds under 1%, the raised arcs carry less than 2^-56 of
//! the paths. If not, the sequence goes to the kernel that has an exponent for each state.

mod narrow;
mod sweeps;
mod wide;
mod workspace;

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

/// ε, the least transition probability.
const MIN_TRANSITION: f64 = f64::from_bits((1023 - 150) << 52);
/// The least transition probability in the probe.
const PROBE_TRANSITION: f64 = f64::from_bits((1023 - 100) << 52);

/// The initial probabilities, or the final ones.
#[derive(Clone, Debug)]
struct Boundary {
    /// For each state, the probability of starting in it, or of going from it to the end.
    probabilities: Vec<Scaled>,
    logs: Vec<f64>,
    /// The values of the null states before the first frame, or after the last.
    origin: Vec<f64>,
    /// The state and the arc of each probability, if each is a single arc from the start or to the
    /// end.
    direct: Option<Vec<(usize, usize)>>,
}

/// What a mixing topology needs beside its plan.
#[derive(Clone, Debug)]
pub(super) struct MixingPlan {
    /// The length of a row.
    width: usize,
    /// The initial probabilities, and unless the topology is open-ended, the final ones.
    boundaries: Vec<Boundary>,
    /// If some arcs are below ε, the raised matrices of the forward sweep, the backward sweep and
    /// the probe, in tiles.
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
            let probabilities = sum::entries(plan, pass);
            let direct = |arcs: &IncomingArcs| match arcs.links[..] {
                [link] if link.source == pass.origin => Some((arcs.target - plan.first, link.arc)),
                _ => None,
            };
            Boundary {
                direct: pass.entries.iter().map(direct).collect(),
                logs: probabilities
                    .iter()
                    .map(|probability| probability.ln())
                    .collect(),
                origin: sum::origin_row(plan, pass),
                probabilities,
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

    /// The log-likelihood of a sequence of at least one frame, or `None` if the probe finds that
    /// the raised arcs matter.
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

    /// The index of each of the `boundaries`, and the frame at which it applies.
    fn ends(&self, frames: usize) -> impl Iterator<Item = (usize, usize)> + use<> {
        [0, frames - 1]
            .into_iter()
            .enumerate()
            .take(self.boundaries.len())
    }

    /// Adds the logarithms of the initial (0) or final (1) probabilities to a frame's
    /// log-likelihoods.
    fn add_boundary<'a>(&self, end: usize, logs: impl IntoIterator<Item = &'a mut f64>) {
        let pairs = logs.into_iter().zip(&self.boundaries[end].logs);
        pairs.for_each(|(log, probability)| *log += probability);
    }

    /// Counts the arcs before the first frame (0) or after the last (1), from that frame's
    /// posteriors.
    fn count_boundary_arcs(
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
        for ((slot, probability), &posterior) in
            plan.emitting().zip(&boundary.probabilities).zip(posteriors)
        {
            if !probability.is_zero() {
                sum::set(&mut row, slot, Scaled::new(posterior) * probability.recip());
            }
        }
        sum::close(&passes[1 - end].all_nulls, &mut row);
        count_boundary(passes[end], &row, &boundary.origin, Scaled::ONE, counts);
    }
}
