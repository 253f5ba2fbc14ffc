//! Putting a topology together, state by state.

use super::{ArcId, StateId, Topology, Transition};
use crate::{Error, Result, check};

/// Collects states and arcs. Nothing is checked until [`build`](Self::build).
///
/// ```
/// use birdsong_hmm::{StateId, Topology};
///
/// // Two states that share emission 0 and one self-loop probability.
/// let mut builder = Topology::builder();
/// let (first, second) = (builder.emitting(0), builder.emitting(0));
/// builder.arc(StateId::START, first, 1.0);
/// builder.arc(first, second, 0.3);
/// builder.arc(second, StateId::END, 0.3);
/// let loops = [builder.arc(first, first, 0.7), builder.arc(second, second, 0.7)];
/// builder.tie(loops);
/// let topology = builder.build()?;
/// assert_eq!((topology.state_count(), topology.emission_count()), (2, 1));
/// # Ok::<(), birdsong_hmm::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct TopologyBuilder {
    pub(super) emissions: Vec<Option<usize>>,
    pub(super) arcs: Vec<Transition>,
    ties: Vec<(ArcId, ArcId)>,
    frozen: Vec<ArcId>,
    embedded_open_end: bool,
}

/// Where a sub-model lies in the topology that it was [embedded](TopologyBuilder::embed) in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Embedded {
    /// The null state that stands for the sub-model's start. Add arcs into it.
    pub entry: StateId,
    /// The null state that stands for the sub-model's end. Add arcs out of it.
    pub exit: StateId,
    first_state: usize,
    first_arc: usize,
}

impl Embedded {
    /// The copy of one of the sub-model's states.
    pub fn state(&self, state: StateId) -> StateId {
        match state {
            StateId::START => self.entry,
            StateId::END => self.exit,
            _ => StateId::new(self.first_state + state.index()),
        }
    }

    /// The copy of one of the sub-model's arcs.
    pub fn arc(&self, arc: ArcId) -> ArcId {
        ArcId::new(self.first_arc + arc.index())
    }
}

impl TopologyBuilder {
    pub(super) fn from_parts(emissions: Vec<Option<usize>>, arcs: Vec<Transition>) -> Self {
        Self {
            emissions,
            arcs,
            ..Self::default()
        }
    }

    /// Adds a state that emits one frame from the distribution numbered `emission`.
    pub fn emitting(&mut self, emission: usize) -> StateId {
        self.state(Some(emission))
    }

    /// Adds a null state, which is passed without a frame.
    pub fn null(&mut self) -> StateId {
        self.state(None)
    }

    fn state(&mut self, emission: Option<usize>) -> StateId {
        self.emissions.push(emission);
        StateId::new(self.emissions.len() - 1)
    }

    /// Adds an arc. Those out of each state, and out of [`StateId::START`], must sum to 1.
    pub fn arc(&mut self, from: StateId, to: StateId, probability: f64) -> ArcId {
        self.arcs.push(Transition {
            from,
            to,
            probability,
            frozen: false,
            tied_to: None,
        });
        ArcId::new(self.arcs.len() - 1)
    }

    /// Keeps an arc's probability as it is in training, with that of any arc tied to it.
    pub fn freeze(&mut self, arc: ArcId) {
        self.frozen.push(arc);
    }

    /// Makes arcs of equal probability keep one probability in training.
    ///
    /// States that share a tie must share all their ties, and have the same total of frozen
    /// probability. Their other arcs divide what is left, each state in its own way.
    pub fn tie(&mut self, arcs: impl IntoIterator<Item = ArcId>) {
        let mut arcs = arcs.into_iter();
        if let Some(first) = arcs.next() {
            self.ties.extend(arcs.map(|arc| (first, arc)));
        }
    }

    /// Copies in a sub-model, with its emission numbers, ties and frozen arcs. It must have an arc
    /// to its end.
    pub fn embed(&mut self, part: &Topology) -> Embedded {
        self.embedded_open_end |= part.is_open_ended();
        let (first_state, first_arc) = (self.emissions.len(), self.arcs.len());
        self.emissions.extend(&part.emissions);
        let place = Embedded {
            entry: self.null(),
            exit: self.null(),
            first_state,
            first_arc,
        };
        self.arcs.extend(part.arcs.iter().map(|arc| Transition {
            from: place.state(arc.from),
            to: place.state(arc.to),
            tied_to: arc.tied_to.map(|tie| place.arc(tie)),
            ..*arc
        }));
        place
    }

    /// Checks the states and arcs, and compiles them.
    pub fn build(mut self) -> Result<Topology> {
        if self.embedded_open_end {
            return Err(Error::NoExit);
        }
        let count = self.arcs.len();
        for arc in &self.frozen {
            check::index("arc", arc.index(), count)?;
            self.arcs[arc.index()].frozen = true;
        }
        let copied = self
            .arcs
            .iter()
            .enumerate()
            .filter_map(|(index, arc)| Some((arc.tied_to?, ArcId::new(index))));
        self.ties.extend(copied);

        // Union-find, in which the first arc of a tie stands for it.
        let mut leaders: Vec<usize> = (0..count).collect();
        for (a, b) in &self.ties {
            check::index("arc", a.index().max(b.index()), count)?;
            let (a, b) = (
                leader(&mut leaders, a.index()),
                leader(&mut leaders, b.index()),
            );
            leaders[a.max(b)] = a.min(b);
        }
        for index in self.ties.iter().flat_map(|(a, b)| [a.index(), b.index()]) {
            let first = leader(&mut leaders, index);
            self.arcs[index].tied_to = Some(ArcId::new(first));
            self.arcs[first].frozen |= self.arcs[index].frozen;
        }
        for index in 0..count {
            self.arcs[index].frozen = self.arcs[leader(&mut leaders, index)].frozen;
        }
        Topology::checked(self.emissions, self.arcs)
    }
}

fn leader(leaders: &mut [usize], mut index: usize) -> usize {
    while leaders[index] != index {
        leaders[index] = leaders[leaders[index]];
        index = leaders[index];
    }
    index
}
