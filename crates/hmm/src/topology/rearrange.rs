//! The same process with a stationary start, or with its states in another order.

use super::{ArcId, StateId, Topology, Transition};
use crate::model::order::renumbering;
use crate::{Error, Result};

impl Topology {
    /// This topology with an arc from the start to each emitting state, of these probabilities. Its
    /// arcs keep their numbers.
    #[doc(hidden)]
    pub fn started_in(&self, mut shares: Vec<f64>) -> Result<Self> {
        let mut probabilities = Vec::from_iter(self.arcs.iter().map(|arc| arc.probability));
        let mut is_entered = vec![false; shares.len()];
        for &index in self.graph.arcs_out(self.graph.start()) {
            let Transition {
                to,
                frozen,
                tied_to,
                ..
            } = self.arcs[index];
            if frozen || tied_to.is_some() {
                let why = format!(
                    "the arc from the start to {to} is frozen or tied, but a stationary start sets it"
                );
                return Err(Error::Conflict(why));
            }
            probabilities[index] = shares.get_mut(to.index()).map_or(0.0, std::mem::take);
            is_entered
                .get_mut(to.index())
                .into_iter()
                .for_each(|is| *is = true);
        }
        let lacks_arc =
            |state: &StateId| self.emission(*state).is_some() && !is_entered[state.index()];
        if !self.states().any(|state| lacks_arc(&state)) {
            return self.with_probabilities(&probabilities);
        }
        let mut arcs = self.arcs.clone();
        (arcs.iter_mut().zip(probabilities)).for_each(|(arc, new)| arc.probability = new);
        arcs.extend(self.states().filter(lacks_arc).map(|to| Transition {
            from: StateId::START,
            to,
            probability: shares[to.index()],
            frozen: false,
            tied_to: None,
        }));
        Self::checked(self.emissions.clone(), arcs)
    }

    /// As [`Dynamics::reordered`](crate::Dynamics). Arcs are sorted by the states that they join.
    pub(super) fn renumbered(&self, order: &[usize]) -> Result<Self> {
        let [new_emissions, new_states] = renumbering(&self.emissions, order);
        let mut emissions = self.emissions.clone();
        for (emission, &state) in self.emissions.iter().zip(&new_states) {
            emissions[state] = emission.map(|emission| new_emissions[emission]);
        }
        let renumber = |state: StateId| {
            new_states
                .get(state.index())
                .map_or(state, |&new| StateId::new(new))
        };
        let mut arcs = self.arcs.clone();
        for arc in &mut arcs {
            (arc.from, arc.to) = (renumber(arc.from), renumber(arc.to));
        }
        arcs.sort_by_key(|arc| (arc.from != StateId::START, arc.from, arc.to));
        // A tie is named for the first of its arcs.
        let mut firsts = vec![None; arcs.len()];
        for (index, arc) in arcs.iter_mut().enumerate() {
            arc.tied_to =
                (arc.tied_to).map(|tie| *firsts[tie.index()].get_or_insert(ArcId::new(index)));
        }
        Self::checked(emissions, arcs)
    }
}
