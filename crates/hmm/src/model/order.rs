//! Sorting a model's states, so that two fits can be compared.

use crate::parameters::{self, moved_to};
use crate::vector::ascending_order;
use crate::{Dynamics, Model, Parameters, Result, Sortable, check};

/// The new number of each emission and of each state, if `order` lists the old emissions in their
/// new order. Emitting states are sorted by their emissions, and null states keep their numbers.
pub fn renumbering(emissions: &[Option<usize>], order: &[usize]) -> [Vec<usize>; 2] {
    let mut new_emissions = vec![0; order.len()];
    (0..order.len()).for_each(|new| new_emissions[order[new]] = new);
    let places = Vec::from_iter((0..emissions.len()).filter(|&state| emissions[state].is_some()));
    let mut sorted = places.clone();
    sorted.sort_by_key(|&state| emissions[state].map(|emission| new_emissions[emission]));
    let mut new_states = Vec::from_iter(0..emissions.len());
    (sorted.into_iter().zip(places)).for_each(|(state, place)| new_states[state] = place);
    [new_emissions, new_states]
}

impl<D: Dynamics, E: Sortable + Parameters> Model<D, E> {
    /// The same model with its emissions, and so its states, in the order of their means.
    ///
    /// ```
    /// use birdsong_hmm::{Family, Hmm, Parameters, Univariate};
    ///
    /// let model = Hmm::ergodic(Univariate::new(Family::Poisson, 2)?)?;
    /// let sorted = model.with_parameters([("rate[0]", 9.0), ("transition[0][0]", 0.75)])?.sorted()?;
    /// assert_eq!(sorted.emissions().means(), [1.0, 9.0]);
    /// assert_eq!(sorted.parameter("transition[1][1]")?, 0.75);
    /// # Ok::<(), birdsong_hmm::Error>(())
    /// ```
    pub fn sorted(&self) -> Result<Self> {
        self.sorted_by(|emission| self.emissions.mean_of(emission))
    }

    /// As [`sorted`](Self::sorted), by any key. `key` gets each emission's present number.
    /// Constraints follow their parameters.
    pub fn sorted_by(&self, key: impl FnMut(usize) -> f64) -> Result<Self> {
        let keys = Vec::from_iter((0..self.emissions.count()).map(key));
        for &key in &keys {
            check::range("the key of a state", key, !key.is_nan(), "a number")?;
        }
        let order = ascending_order(&keys);
        let reorder = |model: &Self| {
            let dynamics = model.dynamics.reordered(&order)?;
            Ok(model.with_parts(dynamics, model.emissions.select(&order)?))
        };
        self.constraints.ties_among(&parameters::all(self)?)?;
        reorder(self)?.with_ties_moved(&|member| moved_to(self, member, &reorder))
    }
}
