//! The graph of a model: states, and arcs between them.

mod builder;
mod compose;
mod dot;
mod dynamics;
mod graph;
mod ids;
mod markov;
mod parameters;
mod rearrange;
mod shapes;

use std::fmt;
use std::sync::{Arc, OnceLock};

use crate::infer::Plan;
use crate::{Result, check};

pub use builder::{Embedded, TopologyBuilder};
pub(crate) use graph::Graph;
pub use ids::{ArcId, StateId};
pub(crate) use markov::stationary_distribution;

/// What an arc joins, and how it is trained.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Transition {
    /// The state that it leaves.
    pub from: StateId,
    /// The state that it enters.
    pub to: StateId,
    /// The probability of taking it from that state.
    pub probability: f64,
    /// Whether training leaves it as it is.
    pub frozen: bool,
    /// The first of the arcs that share its probability, if it is tied.
    pub tied_to: Option<ArcId>,
}

/// A checked, immutable graph of emitting and null states.
///
/// Every path begins at [`StateId::START`]. If any arc enters [`StateId::END`], every path must
/// finish there. If none does, the topology is *open-ended*: a sequence may stop in any emitting
/// state, as in most textbooks.
#[derive(Clone)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(try_from = "Stored", into = "Stored")
)]
pub struct Topology {
    emissions: Vec<Option<usize>>,
    arcs: Vec<Transition>,
    pub(crate) graph: Arc<Graph>,
    plan: Arc<OnceLock<Plan>>,
}

impl Topology {
    /// The most states that a topology may have, and the most emissions.
    pub const MAX_STATES: usize = 1 << 22;
    /// The most arcs that a topology may have.
    pub const MAX_ARCS: usize = 1 << 25;

    /// A builder with no states yet.
    pub fn builder() -> TopologyBuilder {
        TopologyBuilder::default()
    }

    fn checked(emissions: Vec<Option<usize>>, arcs: Vec<Transition>) -> Result<Self> {
        let graph = Graph::new(&emissions, &arcs)?;
        Ok(Self {
            emissions,
            arcs,
            graph: Arc::new(graph),
            plan: Arc::default(),
        })
    }

    /// This topology with a new probability for each arc.
    pub(crate) fn with_probabilities(&self, probabilities: &[f64]) -> Result<Self> {
        check::same(
            "probabilities, one for each arc",
            self.arcs.len(),
            probabilities.len(),
        )?;
        let mut arcs = self.arcs.clone();
        (arcs.iter_mut().zip(probabilities)).for_each(|(arc, &new)| arc.probability = new);
        self.graph.check_probabilities(&arcs)?;
        Ok(Self {
            emissions: self.emissions.clone(),
            arcs,
            graph: self.graph.clone(),
            plan: Arc::default(),
        })
    }

    /// The compiled form, made when it is first needed.
    pub(crate) fn plan(&self) -> &Plan {
        self.plan.get_or_init(|| Plan::new(self))
    }

    /// How many states there are, emitting and null, apart from the start and the end.
    pub fn state_count(&self) -> usize {
        self.emissions.len()
    }

    /// How many of the states emit.
    pub fn emitting_count(&self) -> usize {
        self.emissions.iter().flatten().count()
    }

    /// How many emissions the states need: one more than the highest number that any names.
    pub fn emission_count(&self) -> usize {
        self.graph.emission_count
    }

    /// Every state but the start and the end, in order.
    pub fn states(&self) -> impl ExactSizeIterator<Item = StateId> + use<> {
        (0..self.state_count()).map(StateId::new)
    }

    /// The number of a state's emission, or `None` if it does not emit.
    pub fn emission(&self, state: StateId) -> Option<usize> {
        self.emissions.get(state.index()).copied().flatten()
    }

    /// Every arc, in order.
    pub fn arcs(&self) -> &[Transition] {
        &self.arcs
    }

    /// The probability of going straight from one state to another.
    pub fn probability(&self, from: StateId, to: StateId) -> f64 {
        let arcs = self
            .graph
            .arcs_out(self.graph.node(from))
            .iter()
            .map(|&arc| &self.arcs[arc]);
        arcs.filter(|arc| arc.to == to)
            .fold(0.0, |sum, arc| sum + arc.probability)
    }

    /// Whether no arc enters the end, so that a sequence may stop in any emitting state.
    pub fn is_open_ended(&self) -> bool {
        self.graph.arcs_in(self.graph.end()).is_empty()
    }
}

impl PartialEq for Topology {
    fn eq(&self, other: &Self) -> bool {
        self.emissions == other.emissions && self.arcs == other.arcs
    }
}

impl fmt::Debug for Topology {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Topology")
            .field("emissions", &self.emissions)
            .field("arcs", &self.arcs)
            .finish_non_exhaustive()
    }
}

#[cfg(feature = "serde")]
#[derive(serde::Serialize, serde::Deserialize)]
struct Stored {
    emissions: Vec<Option<usize>>,
    arcs: Vec<Transition>,
}

#[cfg(feature = "serde")]
impl From<Topology> for Stored {
    fn from(topology: Topology) -> Self {
        let (emissions, arcs) = (topology.emissions, topology.arcs);
        Self { emissions, arcs }
    }
}

#[cfg(feature = "serde")]
impl TryFrom<Stored> for Topology {
    type Error = crate::Error;

    fn try_from(stored: Stored) -> Result<Self> {
        TopologyBuilder::from_parts(stored.emissions, stored.arcs).build()
    }
}
