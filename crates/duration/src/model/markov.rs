//! The order of a model's visits as a Markov chain, and sequences of visits drawn from it.

use birdsong_hmm::internal::pick;
use birdsong_hmm::rand::{Rng, RngExt};
use birdsong_hmm::{ParameterMap, Parameters, StateId, Topology};
use nalgebra::DMatrix;

use super::{Node, SegmentArc, SegmentModel, SegmentModelBuilder};
use crate::error::at_most;
use crate::{Result, Visit};

/// The most frames that are drawn.
const MAX_SAMPLED_FRAMES: usize = 1 << 29;

/// Whether an arc belongs to the embedded chain. An arc of probability zero between two junctions
/// does not, since it could close a cycle of null states.
pub(crate) fn is_chained(arc: &SegmentArc) -> bool {
    arc.probability > 0.0 || !matches!((arc.from, arc.to), (Node::Junction(_), Node::Junction(_)))
}

impl SegmentModel {
    /// The embedded Markov chain, in which each visit is one frame. Its states are the segments and
    /// then the junctions, and its arcs are those that [`is_chained`] keeps, in order.
    pub(crate) fn embedded_chain(&self) -> Result<Topology> {
        let mut builder = Topology::builder();
        self.segments()
            .iter()
            .for_each(|segment| _ = builder.emitting(segment.emission));
        (0..self.junction_count()).for_each(|_| _ = builder.null());
        let state = |node: Node| match node {
            Node::Start => StateId::START,
            Node::End => StateId::END,
            _ => StateId::new(self.parts.index(node)),
        };
        for arc in self.arcs().iter().filter(|arc| is_chained(arc)) {
            builder.arc(state(arc.from), state(arc.to), arc.probability);
        }
        builder.build()
    }

    /// A builder for this model with the arc probabilities of `chain`. That is a changed
    /// [`embedded_chain`](Self::embedded_chain), which may have extra arcs from the start.
    pub(crate) fn parts_with_chain(&self, chain: &Topology) -> SegmentModelBuilder {
        let (mut parts, mut new) = (self.parts.clone(), chain.arcs().iter());
        for (arc, new) in parts
            .arcs
            .iter_mut()
            .filter(|arc| is_chained(arc))
            .zip(&mut new)
        {
            arc.probability = new.probability;
        }
        new.for_each(|arc| {
            _ = parts.arc(Node::Start, Node::Segment(arc.to.index()), arc.probability)
        });
        parts
    }

    /// For each segment, the probability that it has the first visit, which may be a skip.
    pub fn initial_probabilities(&self) -> Result<Vec<f64>> {
        Ok(self.embedded_chain()?.initial_probabilities()[..self.segments().len()].to_vec())
    }

    /// The probability that a visit to the segment in each row is followed by one to that in each
    /// column, through any junctions. A skip counts as a visit.
    pub fn transition_matrix(&self) -> Result<DMatrix<f64>> {
        let count = self.segments().len();
        Ok(self
            .embedded_chain()?
            .transition_matrix()?
            .resize(count, count, 0.0))
    }

    /// The share of frames that each segment emits in the long run.
    pub fn stationary_distribution(&self) -> Result<Vec<f64>> {
        let visits = self.embedded_chain()?.stationary_distribution()?;
        let frames: Vec<f64> = self
            .segments()
            .iter()
            .zip(visits)
            .map(|(segment, share)| share * segment.duration.mean())
            .collect();
        let total: f64 = frames.iter().sum();
        Ok(frames.iter().map(|frames| frames / total).collect())
    }

    /// Draws visits until the end is reached, or there are `max_frames`.
    pub(crate) fn sample_visits(&self, max_frames: usize, rng: &mut dyn Rng) -> Result<Vec<Visit>> {
        if self.is_open_ended() {
            at_most("frames to draw", max_frames, MAX_SAMPLED_FRAMES)?;
        }
        let mut arcs_out = vec![Vec::new(); self.parts.node_count()];
        self.arcs()
            .iter()
            .for_each(|arc| arcs_out[self.parts.index(arc.from)].push(arc));
        let chains: Vec<_> = self
            .kernel_structures()
            .iter()
            .map(|structure| structure.sub_states(structure.states()))
            .collect();
        let (mut node, mut visits, mut start) = (Node::Start, Vec::new(), 0);
        while node != Node::End && start < max_frames as u64 {
            let out = &arcs_out[self.parts.index(node)];
            node = out[pick(out.iter().map(|arc| arc.probability), rng.random())].to;
            let Node::Segment(segment) = node else {
                continue;
            };
            if rng.random::<f64>() < self.segments()[segment].duration.log_skip().exp() {
                continue;
            }
            let chain = &chains[segment];
            let inside = start == 0 && self.censoring().first;
            let first = if inside {
                pick(chain.occupancy().into_iter(), rng.random())
            } else {
                0
            };
            let end = (start + chain.sample_from(first, rng)).min(max_frames as u64);
            at_most("frames to draw", end as usize, MAX_SAMPLED_FRAMES)?;
            visits.push(Visit {
                segment,
                start,
                end,
            });
            start = end;
        }
        Ok(visits)
    }
}

/// Junctions are numbered after the segments.
impl Parameters for SegmentModel {
    fn map_parameters(&self, map: &mut ParameterMap<'_>) -> Result<Self> {
        let mut parts = self.parts_with_chain(&self.embedded_chain()?.map_parameters(map)?);
        for (index, segment) in parts.segments.iter_mut().enumerate() {
            segment.duration = map.nested(format_args!("duration[{index}]"), &segment.duration)?;
        }
        if !map.replaces() {
            return Ok(self.clone());
        }
        parts.build()
    }
}
