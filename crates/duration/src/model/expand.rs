//! Durations and segment models as plain topologies, which define what the kernels compute.

use birdsong_hmm::{LogLikelihoods, Path, StateId, Topology, TopologyBuilder};

use super::{Node, SegmentModel};
use crate::duration::{Compound, Stack, Structure};
use crate::{Duration, Error, Result, Shape, Visit};

/// The probability of an added arc to the end. It is too small to disturb the sum of the other
/// arcs, and since every path takes one such arc, it changes no posterior.
const NEGLIGIBLE: f64 = 1e-100;

/// The two layouts of a Ferguson stack, which give the same durations.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum StackForm {
    /// A chain that is entered k states before its end with probability αₖ (thesis figure 2.12).
    #[default]
    ManyEntries,
    /// A chain that is entered at its first state and may be left from any (figure 2.13).
    ManyExits,
}

/// A segment model written out state by state.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Expansion {
    /// The plain model. The sub-states of a compound have their probabilities tied.
    pub topology: Topology,
    /// The segment that each of its emitting states belongs to; `None` for a null state.
    pub segments: Vec<Option<usize>>,
}

impl Duration {
    /// The states that have this duration, all tied to `emission`, ready to
    /// [embed](TopologyBuilder::embed) in a larger topology. Only a stack heeds `form`.
    pub fn expand(&self, emission: usize, form: StackForm) -> Result<Topology> {
        let mut builder = Topology::builder();
        Writer {
            builder: &mut builder,
            entry: StateId::START,
            exit: StateId::END,
        }
        .duration(self, emission, form);
        builder.build()
    }
}

impl SegmentModel {
    /// The plain HMM with the same likelihood for every sequence. There is one if the last visit
    /// is censored as by default.
    pub fn expand(&self, form: StackForm) -> Result<Expansion> {
        if self.censoring().last != self.is_open_ended() {
            return Err(Error::Censoring(
                "no plain topology stops as this model does: the last visit must be censored if the \
                 model is open-ended, and must not be otherwise",
            ));
        }
        Ok(self.write_out(form, false)?.0)
    }

    /// The expansion for filtering a sequence that has not ended, where it does not matter how the
    /// last visit is censored.
    pub(crate) fn running_expansion(&self) -> Result<Expansion> {
        Ok(self.write_out(StackForm::default(), false)?.0)
    }

    /// `count` sequences of visits, each drawn from the posterior. This keeps a table of the
    /// expansion's states by frames. A model with an end must not have its last visit censored.
    pub fn sample_paths(
        &self,
        source: &impl LogLikelihoods,
        count: usize,
        seed: u64,
    ) -> Result<Vec<Vec<Visit>>> {
        let (open_ended, censored) = (self.is_open_ended(), self.censoring().last);
        if censored && !open_ended {
            return Err(Error::Censoring(
                "paths cannot be drawn for a model that has an end and is cut off before it",
            ));
        }
        let (expansion, exits) = self.write_out(StackForm::default(), open_ended && !censored)?;
        let visits = |path: &Path| {
            let (mut visits, mut begins) = (Vec::<Visit>::new(), true);
            for arc in path
                .arcs
                .iter()
                .map(|arc| expansion.topology.arcs()[arc.index()])
            {
                begins |= exits.binary_search(&arc.from).is_ok();
                if let Some(&Some(segment)) = expansion.segments.get(arc.to.index()) {
                    let now = visits.last().map_or(0, |visit| visit.end);
                    match visits.last_mut().filter(|_| !begins) {
                        Some(visit) => visit.end += 1,
                        None => visits.push(Visit {
                            segment,
                            start: now,
                            end: now + 1,
                        }),
                    }
                    begins = false;
                }
            }
            visits
        };
        Ok(expansion
            .topology
            .sample_paths(source, count, seed)?
            .iter()
            .map(visits)
            .collect())
    }

    /// The expansion, and the null state after each segment. With `stops`, each of those leads to
    /// the end too.
    fn write_out(&self, form: StackForm, stops: bool) -> Result<(Expansion, Vec<StateId>)> {
        let mut builder = Topology::builder();
        let junctions: Vec<StateId> = (0..self.junction_count()).map(|_| builder.null()).collect();
        let (mut ends, mut emitting) = (Vec::new(), Vec::new());
        for segment in self.segments() {
            let (entry, exit) = (builder.null(), builder.null());
            let mut writer = Writer {
                builder: &mut builder,
                entry,
                exit,
            };
            emitting.push(writer.duration(&segment.duration, segment.emission, form));
            ends.push((entry, exit));
        }
        let states = |node: Node| match node {
            Node::Start => (StateId::START, StateId::START),
            Node::End => (StateId::END, StateId::END),
            Node::Segment(index) => ends[index],
            Node::Junction(index) => (junctions[index], junctions[index]),
        };
        let begins_inside = self.censoring().first;
        if begins_inside {
            let initial = self.initial_probabilities()?;
            for ((segment, states), probability) in
                self.segments().iter().zip(&emitting).zip(&initial)
            {
                for (&state, share) in states.iter().zip(occupancy(&segment.duration, form)) {
                    builder.arc(StateId::START, state, (probability * share).min(1.0));
                }
            }
            if !self.is_open_ended() {
                let empty = 1.0 - initial.iter().sum::<f64>();
                builder.arc(StateId::START, StateId::END, empty.max(0.0));
            }
        }
        for &(_, exit) in ends.iter().filter(|_| stops) {
            builder.arc(exit, StateId::END, NEGLIGIBLE);
        }
        // Arcs of probability zero are left out, since they could close a cycle of null states. One
        // to the end stays, or else the topology would become open-ended.
        for arc in self
            .arcs()
            .iter()
            .filter(|arc| arc.probability > 0.0 || arc.to == Node::End)
            .filter(|arc| !(begins_inside && arc.from == Node::Start))
        {
            builder.arc(states(arc.from).1, states(arc.to).0, arc.probability);
        }
        let topology = builder.build()?;
        let mut segments = vec![None; topology.state_count()];
        for (segment, states) in emitting.iter().enumerate() {
            states
                .iter()
                .for_each(|state| segments[state.index()] = Some(segment));
        }
        Ok((
            Expansion { topology, segments },
            ends.iter().map(|ends| ends.1).collect(),
        ))
    }

    /// The model in which each emitting state of `topology` is a segment with its self-loop.
    ///
    /// Segments keep the order of the states. Ties and frozen arcs are not kept. Together with
    /// [`Duration::compounded`] this is the thesis's transformation of self-loops (figure 2.17):
    ///
    /// ```
    /// # use birdsong_duration::{Duration, SegmentModel, StackForm};
    /// # let plain = Duration::self_loop(10.0)?.expand(0, StackForm::default())?;
    /// let compounded = SegmentModel::from_topology(&plain)?
    ///     .with_durations(|_, old| Duration::compounded(1.0 - 1.0 / old.mean(), 3))?;
    /// assert_eq!(compounded.expand(StackForm::default())?.topology.emitting_count(), 3);
    /// # Ok::<(), birdsong_duration::Error>(())
    /// ```
    pub fn from_topology(topology: &Topology) -> Result<Self> {
        let mut builder = Self::builder();
        let mut nodes = Vec::new();
        for state in topology.states() {
            let self_loop = topology.probability(state, state);
            nodes.push(match topology.emission(state) {
                Some(emission) => {
                    builder.segment(emission, Duration::new(Shape::SelfLoop { self_loop })?)
                }
                None => builder.junction(),
            });
        }
        let node = |state: StateId| match state {
            StateId::START => Node::Start,
            StateId::END => Node::End,
            _ => nodes[state.index()],
        };
        let onward = || topology.arcs().iter().filter(|arc| arc.from != arc.to);
        let mut leaving = vec![0.0; builder.node_count()];
        onward().for_each(|arc| leaving[builder.index(node(arc.from))] += arc.probability);
        for arc in onward() {
            let share = arc.probability / leaving[builder.index(node(arc.from))];
            builder.arc(node(arc.from), node(arc.to), share);
        }
        builder.build()
    }
}

/// The share of a duration's frames that each state of its expansion emits.
fn occupancy(duration: &Duration, form: StackForm) -> Vec<f64> {
    let (structure, states) = (duration.structure(), duration.states());
    match (&structure, form) {
        (Structure::Compound(_), _) => vec![1.0 / states as f64; states],
        (_, StackForm::ManyExits) => structure.sub_states(states).occupancy(),
        (_, StackForm::ManyEntries) => structure
            .sub_states(states)
            .occupancy()
            .into_iter()
            .rev()
            .collect(),
    }
}

/// Writes one duration between two null states.
struct Writer<'a> {
    builder: &'a mut TopologyBuilder,
    entry: StateId,
    exit: StateId,
}

impl Writer<'_> {
    /// Returns the emitting states.
    fn duration(&mut self, duration: &Duration, emission: usize, form: StackForm) -> Vec<StateId> {
        let states: Vec<StateId> = (0..duration.states())
            .map(|_| self.builder.emitting(emission))
            .collect();
        match (duration.structure(), form) {
            (Structure::Stack(stack), StackForm::ManyEntries) => self.many_entries(&stack, &states),
            (Structure::Stack(stack), StackForm::ManyExits) => self.many_exits(&stack, &states),
            (Structure::Compound(compound), _) => self.compound(&compound, &states),
        }
        states
    }

    fn possible_arc(&mut self, from: StateId, to: StateId, probability: f64) {
        if probability > 0.0 {
            self.builder.arc(from, to, probability.min(1.0));
        }
    }

    fn many_entries(&mut self, stack: &Stack, states: &[StateId]) {
        self.possible_arc(self.entry, self.exit, stack.weights[0]);
        for (index, &state) in states.iter().enumerate() {
            let self_loop = if index == 0 { stack.tail_loop } else { 0.0 };
            let next = states.get(index + 1).copied().unwrap_or(self.exit);
            self.possible_arc(self.entry, state, stack.weights[states.len() - index]);
            self.possible_arc(state, state, self_loop);
            self.possible_arc(state, next, 1.0 - self_loop);
        }
    }

    /// State k is left with the hazard αₖ / (αₖ + … + αₙ), the thesis's β.
    fn many_exits(&mut self, stack: &Stack, states: &[StateId]) {
        let n = states.len();
        self.possible_arc(states[n - 1], states[n - 1], stack.tail_loop);
        self.possible_arc(states[n - 1], self.exit, 1.0 - stack.tail_loop);
        let mut longer = stack.weights[n];
        for k in (0..n).rev() {
            let state = if k == 0 { self.entry } else { states[k - 1] };
            let reached = longer + stack.weights[k];
            let (leave, go_on) = if reached > 0.0 {
                (stack.weights[k] / reached, longer / reached)
            } else {
                (1.0, 0.0)
            };
            self.possible_arc(state, self.exit, leave);
            self.possible_arc(state, states[k], go_on);
            longer = reached;
        }
    }

    fn compound(&mut self, compound: &Compound, states: &[StateId]) {
        let Compound {
            self_loop,
            enter,
            skip,
            ..
        } = *compound;
        let extended = enter < 1.0;
        // For each sub-state, the state that a path goes to when it leaves or passes it.
        let mut past: Vec<StateId> = if extended {
            states[1..].iter().map(|_| self.builder.null()).collect()
        } else {
            states[1..].to_vec()
        };
        past.push(self.exit);
        let mut loops = Vec::new();
        for (&state, &next) in states.iter().zip(&past) {
            loops.push(self.builder.arc(state, state, self_loop));
            self.builder.arc(state, next, 1.0 - self_loop);
        }
        self.builder.tie(loops);
        if !extended {
            return self.possible_arc(self.entry, states[0], 1.0);
        }
        let mut entries = Vec::new();
        for (index, &state) in states.iter().enumerate() {
            if !skip {
                // Without a skip, the entry leads straight to the first sub-state that is entered,
                // so no path can pass them all.
                let first = enter * (1.0 - enter).powf(index as f64) / compound.normaliser();
                self.possible_arc(self.entry, state, first);
            }
            if skip || index > 0 {
                let before = if index == 0 {
                    self.entry
                } else {
                    past[index - 1]
                };
                entries.push(self.builder.arc(before, state, enter));
                self.builder.arc(before, past[index], 1.0 - enter);
            }
        }
        self.builder.tie(entries);
    }
}
