//! Scores a candidate's traits by a likelihood ratio of two kernel density estimates.

use crate::error::{Result, check_range};
use crate::spot::traits::{TRAITS, Traits};

/// The most exemplars of either kind.
const MAX_EXEMPLARS: usize = 10_000;
/// Only sounds that are somewhat like the class become candidates. So the centre of the density of all
/// birds is moved to within this many standard deviations of the class's mean.
const FARTHEST_CENTRE: f64 = 1.5;

/// A training example, which is the centre of one kernel.
#[derive(Clone, Debug)]
pub(crate) struct Exemplar {
    pub traits: Traits,
    pub weight: f32,
}

/// The density of the traits among calls, and that among other sounds.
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
        let birds = Kernel::new(self.among_birds).at(traits, &self.birds_centre);
        let wide = Kernel::new(self.within_species);
        let close = Kernel::new(self.within_species.map(|width| self.close_width * width));
        let density = |exemplars: &[Exemplar]| -> f64 {
            let near = |exemplar: &Exemplar| {
                let [close, wide] = [&close, &wide].map(|one| one.at(traits, &exemplar.traits));
                f64::from(exemplar.weight)
                    * (self.close_share * close + (1.0 - self.close_share) * wide)
            };
            exemplars.iter().map(near).sum()
        };
        (density(&self.calls) / (birds + density(&self.others))).ln()
    }
}

/// A product of Student's t densities with five degrees of freedom, up to a constant factor. Their
/// heavy tails keep one badly measured trait from ruling out a call.
struct Kernel {
    /// For each trait, one over five times its squared width.
    precisions: [f64; TRAITS.len()],
    peak: f64,
}

impl Kernel {
    fn new(widths: [f64; TRAITS.len()]) -> Self {
        Self {
            precisions: widths.map(|width| (5.0 * width * width).recip()),
            peak: widths.iter().product::<f64>().recip(),
        }
    }

    #[inline(always)]
    fn at(&self, traits: &Traits, centre: &Traits) -> f64 {
        // Two running products, which the compiler keeps in one vector.
        let mut products = [1.0; 2];
        for index in 0..TRAITS.len() {
            let distance = f64::from(traits[index] - centre[index]);
            products[index % 2] *= 1.0 + distance * distance * self.precisions[index];
        }
        self.peak / (products[0] * products[1]).powi(3)
    }
}
