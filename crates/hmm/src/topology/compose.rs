//! Topologies made from other topologies.

use super::{StateId, Topology, TopologyBuilder, Transition};
use crate::{Error, Result, check};

/// Composition. Parts keep their emission numbers, so a number that two parts use is tied between
/// them. Their states come first and in order, each part's followed by two null states.
/// [`TopologyBuilder::embed`] joins parts in any other way.
///
/// ```
/// use birdsong_hmm::Topology;
///
/// let rise = Topology::left_to_right(0..3, 0.8)?;
/// let fall = Topology::left_to_right(3..6, 0.8)?;
/// let pause = Topology::left_to_right([6], 0.9)?.optional(0.5)?;
/// let note = Topology::choice([(&rise, 0.7), (&fall, 0.3)])?;
/// let song = Topology::sequence([&note, &pause])?.repeated(0.9)?;
/// assert_eq!(song.emitting_count(), 7);
/// # Ok::<(), birdsong_hmm::Error>(())
/// ```
impl Topology {
    /// The parts, one after another.
    pub fn sequence<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Result<Self> {
        let mut builder = Self::builder();
        let mut last = StateId::START;
        for part in parts {
            let part = builder.embed(part);
            builder.arc(last, part.entry, 1.0);
            last = part.exit;
        }
        builder.arc(last, StateId::END, 1.0);
        builder.build()
    }

    /// One of the parts, each with its probability.
    pub fn choice<'a>(parts: impl IntoIterator<Item = (&'a Self, f64)>) -> Result<Self> {
        let mut builder = Self::builder();
        for (part, probability) in parts {
            let part = builder.embed(part);
            builder.arc(StateId::START, part.entry, probability);
            builder.arc(part.exit, StateId::END, 1.0);
        }
        builder.build()
    }

    /// This topology with the given probability, and otherwise nothing.
    pub fn optional(&self, probability: f64) -> Result<Self> {
        let mut builder = Self::builder();
        let part = builder.embed(self);
        builder.arc(StateId::START, part.entry, probability);
        builder.arc(StateId::START, StateId::END, 1.0 - probability);
        builder.arc(part.exit, StateId::END, 1.0);
        builder.build()
    }

    /// One or more rounds of this topology, with probability `again` of another after each.
    ///
    /// Each round takes at least one frame. If the topology can be empty, a round is drawn on the
    /// condition that it is not; the arcs before its first frame are then copies, without ties.
    pub fn repeated(&self, again: f64) -> Result<Self> {
        check::range(
            "the probability of another round",
            again,
            (0.0..1.0).contains(&again),
            "at least 0 and below 1",
        )?;
        let mut builder = Self::builder();
        let part = builder.embed(self);
        let entry = self.non_empty_entry(&mut builder, |state| part.state(state))?;
        builder.arc(StateId::START, entry, 1.0);
        builder.arc(part.exit, entry, again);
        builder.arc(part.exit, StateId::END, 1.0 - again);
        builder.build()
    }

    /// An entry state for the embedded copy of this topology, from which at least one frame is
    /// emitted.
    ///
    /// With h(s) the probability of emitting before the end, each null state that can lie on an
    /// empty path gets a copy, whose arcs have the probabilities p h(to) / h(from).
    fn non_empty_entry(
        &self,
        builder: &mut TopologyBuilder,
        copy: impl Fn(StateId) -> StateId,
    ) -> Result<StateId> {
        let graph = &self.graph;
        let out = |node: usize| {
            graph
                .arcs_out(node)
                .iter()
                .map(|&arc| (&self.arcs[arc], graph.node(self.arcs[arc].to)))
        };
        let mut before_any_frame = vec![false; graph.end() + 1];
        before_any_frame[graph.start()] = true;
        for &node in &graph.null_order {
            if before_any_frame[node] {
                out(node).for_each(|(_, to)| before_any_frame[to] = true);
            }
        }
        let mut emits = vec![1.0; graph.end() + 1];
        let mut twins: Vec<Option<StateId>> = vec![None; graph.end() + 1];
        let mut leads_to_end = vec![false; graph.end() + 1];
        (emits[graph.end()], leads_to_end[graph.end()]) = (0.0, true);
        for &node in graph
            .null_order
            .iter()
            .rev()
            .filter(|&&node| before_any_frame[node])
        {
            if !out(node).any(|(_, to)| leads_to_end[to]) {
                continue;
            }
            leads_to_end[node] = true;
            emits[node] = out(node).map(|(arc, to)| arc.probability * emits[to]).sum();
            if emits[node] > 0.0 {
                let from = *twins[node].insert(builder.null());
                for (arc, to) in out(node).filter(|&(_, to)| emits[to] > 0.0) {
                    let probability = arc.probability * emits[to] / emits[node];
                    builder.arcs.push(Transition {
                        from,
                        to: twins[to].unwrap_or(copy(arc.to)),
                        probability,
                        tied_to: None,
                        ..*arc
                    });
                }
            }
        }
        if emits[graph.start()] == 0.0 {
            return Err(Error::Empty("paths with a frame to repeat"));
        }
        Ok(twins[graph.start()].unwrap_or(copy(StateId::START)))
    }

    /// This topology with a further arc from every emitting state to the end, which an open-ended
    /// one needs before it can be a part.
    pub fn with_exit(&self, probability: f64) -> Result<Self> {
        check::probability("the probability of the exit", probability)?;
        let mut builder = self.to_builder();
        for arc in builder
            .arcs
            .iter_mut()
            .filter(|arc| self.emission(arc.from).is_some())
        {
            arc.probability *= 1.0 - probability;
        }
        for state in self
            .states()
            .filter(|&state| self.emission(state).is_some())
        {
            builder.arc(state, StateId::END, probability);
        }
        builder.build()
    }

    /// This topology with other emission numbers.
    pub fn map_emissions(&self, mut renumber: impl FnMut(usize) -> usize) -> Result<Self> {
        let mut builder = self.to_builder();
        builder
            .emissions
            .iter_mut()
            .flatten()
            .for_each(|emission| *emission = renumber(*emission));
        builder.build()
    }

    /// A builder that holds these states and arcs, for freezing or tying some.
    pub fn to_builder(&self) -> TopologyBuilder {
        TopologyBuilder::from_parts(self.emissions.clone(), self.arcs.clone())
    }
}
