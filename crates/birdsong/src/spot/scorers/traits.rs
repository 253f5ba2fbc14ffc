//! Scores a candidate's traits: the marked calls against any other sound.

use crate::error::{Result, check_range};
use crate::spot::traits::{TRAITS, Traits};

/// The most exemplars of either kind.
const MAX_EXEMPLARS: usize = 10_000;
/// Other sounds reach the scorer only if they are somewhat like the class, so their centre is moved
/// to within this many deviations of its own.
const FARTHEST_CENTRE: f64 = 1.5;

/// A sound that was heard in training.
#[derive(Clone, Debug)]
pub(crate) struct Exemplar {
    pub traits: Traits,
    pub weight: f32,
}

/// Two densities over traits, each a sum of kernels.
#[derive(Clone, Debug)]
pub(crate) struct TraitScorer {
    /// The marked calls. Their weights add up to one.
    pub calls: Vec<Exemplar>,
    /// Sounds known not to be the class, which add to the broad density of all birds.
    pub others: Vec<Exemplar>,
    pub birds_centre: Traits,
    /// Each trait's deviation among all birds.
    pub among_birds: [f64; TRAITS.len()],
    /// Each trait's deviation among recordings of one species.
    pub within_species: [f64; TRAITS.len()],
    /// This share of calls repeat a marked one closely...
    pub close_share: f64,
    /// ...which is within this share of the deviation within a species.
    pub close_width: f64,
}

impl TraitScorer {
    pub fn new(mut calls: Vec<Exemplar>, others: Vec<Exemplar>) -> Self {
        let total: f32 = calls.iter().map(|call| call.weight).sum();
        calls.iter_mut().for_each(|call| call.weight /= total);
        let birds_centre = std::array::from_fn(|index| {
            let own: f64 = calls
                .iter()
                .map(|call| f64::from(call.weight * call.traits[index]))
                .sum();
            let reach = FARTHEST_CENTRE * TRAITS[index].among_birds;
            TRAITS[index].centre.clamp(own - reach, own + reach) as f32
        });
        Self {
            calls,
            others,
            birds_centre,
            among_birds: TRAITS.map(|variation| variation.among_birds),
            within_species: TRAITS.map(|variation| variation.within_species),
            close_share: 0.1,
            close_width: 0.35,
        }
    }

    pub fn check(&self) -> Result<()> {
        check_range("the number of calls", self.calls.len(), 1..=MAX_EXEMPLARS)?;
        check_range(
            "the number of other sounds",
            self.others.len(),
            0..=MAX_EXEMPLARS,
        )?;
        check_range("the share of close calls", self.close_share, 0.0..=1.0)?;
        for &width in self
            .among_birds
            .iter()
            .chain(&self.within_species)
            .chain([&self.close_width])
        {
            check_range("a trait's deviation", width, 0.01..=100.0)?;
        }
        let exemplars = || self.calls.iter().chain(&self.others);
        exemplars().try_for_each(|exemplar| {
            check_range("a call's weight", exemplar.weight, 1e-30..=1.0)
        })?;
        let mut traits = exemplars()
            .flat_map(|exemplar| exemplar.traits)
            .chain(self.birds_centre);
        traits.try_for_each(|value| check_range("a trait", value, -100.0..=100.0))
    }

    /// The logarithm of how much likelier the traits are for a call than for any other sound.
    pub fn score(&self, traits: &Traits) -> f64 {
        let birds = kernel(traits, &self.birds_centre, |index| self.among_birds[index]);
        (self.density(&self.calls, traits) / (birds + self.density(&self.others, traits))).ln()
    }

    fn density(&self, exemplars: &[Exemplar], traits: &Traits) -> f64 {
        let near = |exemplar: &Exemplar| {
            let within = |width: f64| {
                kernel(traits, &exemplar.traits, |index| {
                    width * self.within_species[index]
                })
            };
            let close = self.close_share;
            f64::from(exemplar.weight)
                * (close * within(self.close_width) + (1.0 - close) * within(1.0))
        };
        exemplars.iter().map(near).sum()
    }
}

/// A product of Student's t densities with five degrees of freedom, but for a constant. Their
/// tails let a call survive one spoilt trait.
fn kernel(traits: &Traits, centre: &Traits, width: impl Fn(usize) -> f64) -> f64 {
    let (mut distance, mut volume) = (1.0, 1.0);
    for (index, (value, centre)) in traits.iter().zip(centre).enumerate() {
        distance *= 1.0 + (f64::from(value - centre) / width(index)).powi(2) / 5.0;
        volume *= width(index);
    }
    distance.powi(-3) / volume
}
