//! Emissions of one value: counts, positive amounts, angles and heavy tails.

mod block;
mod definition;
mod distribution;
mod estimate;
mod families;
mod log_linear;
mod numerically;
mod summary;

use std::borrow::Cow;

use fearless_simd::{Level, dispatch};
use rand::Rng;

use super::tiles::NEGLIGIBLE_WEIGHT;
use super::{
    Cdf, Emissions, Frames, Sample, Sortable, Trainable, Update, UpdateReport, Updated, all_values,
};
use crate::{Error, ParameterMap, Parameters, Result, Topology, check};
use block::Block;
use definition::Role;
use estimate::Free;
pub use families::{Distribution, Family};
pub use log_linear::{LogLinear, LogLinearAccumulator};
use summary::Summary;

/// How many frames are accumulated together.
const BLOCK: usize = 512;

/// A set of distributions of one value, all of one [`Family`].
///
/// ```
/// use birdsong_hmm::{Distribution, Emissions, Univariate, frames};
///
/// let rates = [2.0, 9.0].map(|rate| Distribution::Poisson { rate });
/// let counts = Univariate::from_distributions(rates)?;
/// assert_eq!(counts.log_likelihoods(&frames::from_values([0]))?.as_slice(), [-2.0, -9.0]);
/// # Ok::<(), birdsong_hmm::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(try_from = "Stored")
)]
pub struct Univariate {
    distributions: Vec<Distribution>,
    options: Options,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
struct Options {
    fixed_mean: bool,
    fixed_shape: bool,
    prior: Option<(Distribution, f64)>,
}

/// The statistics of [`Univariate`] emissions.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct UnivariateAccumulator(Vec<Summary>);

impl Univariate {
    /// `count` equal distributions, for [`Model::fit`](crate::Model::fit) to find the parameters of.
    pub fn new(family: Family, count: usize) -> Result<Self> {
        check::limit("emissions", count, Topology::MAX_STATES)?;
        Self::from_distributions(vec![family.standard(); count])
    }

    /// From the distribution of each emission.
    pub fn from_distributions(distributions: impl Into<Vec<Distribution>>) -> Result<Self> {
        Self::checked(distributions.into(), Options::default())
    }

    fn checked(distributions: Vec<Distribution>, options: Options) -> Result<Self> {
        check::some("distributions", distributions.len())?;
        let prior = options.prior.iter().map(|prior| &prior.0);
        for distribution in distributions.iter().chain(prior) {
            check_family(&distributions[0], distribution)?;
            distribution.check()?;
        }
        if let Some((prior, frames)) = &options.prior {
            check::non_negative("the weight of the prior", *frames)?;
            Summary::of_prior(prior, *frames)?;
        }
        Ok(Self {
            distributions,
            options,
        })
    }

    /// Keeps the means, rates or locations out of training, such as a mean turning angle of 0.
    #[must_use]
    pub fn with_fixed_mean(mut self) -> Self {
        self.options.fixed_mean = true;
        self
    }

    /// Keeps the shape parameter out of training: the size, precision, shape, σ, degrees of freedom
    /// or concentration. A gamma of shape 1 is exponential, and a negative binomial of size 1
    /// geometric.
    #[must_use]
    pub fn with_fixed_shape(mut self) -> Self {
        self.options.fixed_shape = true;
        self
    }

    /// Gives every distribution the conjugate prior that counts as `frames` draws from `prior`.
    /// Poisson, Bernoulli, the gammas, log-normal, normal and von Mises have one.
    ///
    /// For Poisson that is a gamma prior of shape 1 + frames × rate and of rate `frames`, and for
    /// Bernoulli a beta prior of 1 + frames × p and 1 + frames × (1 − p).
    pub fn with_prior(self, prior: Distribution, frames: f64) -> Result<Self> {
        let prior = Some((prior, frames));
        Self::checked(
            self.distributions,
            Options {
                prior,
                ..self.options
            },
        )
    }

    /// The distribution of each emission.
    pub fn distributions(&self) -> &[Distribution] {
        &self.distributions
    }

    /// The [mean](Distribution::mean) of each.
    pub fn means(&self) -> Vec<f64> {
        self.distributions.iter().map(Distribution::mean).collect()
    }
}

fn check_family(expected: &Distribution, found: &Distribution) -> Result<()> {
    if expected.family() == found.family() {
        return Ok(());
    }
    Err(Error::MixedFamilies(expected.family(), found.family()))
}

impl Emissions for Univariate {
    fn count(&self) -> usize {
        self.distributions.len()
    }

    fn dimensions(&self) -> usize {
        1
    }

    fn check(&self, frames: Frames<'_>) -> Result<()> {
        check::same("dimensions (rows) in a frame", 1, frames.nrows())?;
        let (allowed, is_allowed) = self.distributions[0].family().support().test();
        check::values(frames, allowed, is_allowed)?;
        let trials = self.distributions.iter().filter_map(|one| match *one {
            Distribution::Binomial { trials, .. } => Some(trials),
            _ => None,
        });
        let allowed = "no more than the trials, which Univariate::from_distributions sets";
        (trials.reduce(f64::max))
            .map_or(Ok(()), |most| check::values(frames, allowed, |x| x <= most))
    }

    fn score(&self, frames: Frames<'_>, out: &mut [f64]) {
        let family = self.distributions[0].family();
        Block::new(family, &all_values(frames)).score(&self.distributions, out);
    }
}

impl Trainable for Univariate {
    type Accumulator = UnivariateAccumulator;

    fn accumulator(&self) -> UnivariateAccumulator {
        UnivariateAccumulator(vec![Summary::default(); self.count()])
    }

    fn accumulate(
        &self,
        accumulator: &mut UnivariateAccumulator,
        frames: Frames<'_>,
        weights: &[f64],
    ) {
        let (values, count) = (all_values(frames), self.count());
        let [mut shares, mut scratch] = [(); 2].map(|()| vec![0.0; values.len().min(BLOCK)]);
        for (values, weights) in values.chunks(BLOCK).zip(weights.chunks(BLOCK * count)) {
            let block = Block::new(self.distributions[0].family(), values);
            let (shares, scratch) = (&mut shares[..values.len()], &mut scratch[..values.len()]);
            let each = accumulator.0.iter_mut().zip(&self.distributions);
            dispatch!(Level::new(), _ => for (index, (summary, present)) in each.enumerate() {
                unrolled!(count = count => {
                    for (share, weights) in shares.iter_mut().zip(weights.chunks_exact(count)) {
                        let weight = weights[index];
                        *share = if weight > NEGLIGIBLE_WEIGHT { weight } else { 0.0 };
                    }
                });
                summary.add(present, &block, shares, scratch);
            });
        }
    }

    fn expected_log_likelihood(&self, accumulator: &UnivariateAccumulator) -> Option<f64> {
        let parts = accumulator.0.iter().zip(&self.distributions);
        parts
            .map(|(summary, distribution)| summary.log_likelihood(distribution))
            .sum()
    }

    fn merge(
        &self,
        accumulator: &mut UnivariateAccumulator,
        other: UnivariateAccumulator,
    ) -> Result<()> {
        check::same(
            "statistics in the accumulator",
            accumulator.0.len(),
            other.0.len(),
        )?;
        for (ours, theirs) in accumulator.0.iter_mut().zip(&other.0) {
            ours.merge(theirs);
        }
        Ok(())
    }

    fn update(
        &mut self,
        accumulator: &UnivariateAccumulator,
        options: &Update,
    ) -> Result<UpdateReport> {
        super::update_from_present(self, accumulator, options)
    }

    fn update_with_prior(
        &mut self,
        accumulator: &UnivariateAccumulator,
        options: &Update,
        prior: &Self,
    ) -> Result<Updated> {
        options.check(self.count(), 1)?;
        super::check_prior(self, prior)?;
        check_family(&self.distributions[0], &prior.distributions[0])?;
        let frames: Vec<f64> = accumulator.0.iter().map(Summary::weight).collect();
        super::check_counts(&frames, self.count())?;
        let free = Free {
            mean: options.means && !self.options.fixed_mean,
            scale: options.variances,
            shape: options.variances && !self.options.fixed_shape,
            overall: accumulator.0.iter().map(|summary| summary.moments).sum(),
            options,
        };
        let (mut updated, mut distributions) = (Updated::default(), self.distributions.clone());
        for index in options.select(&frames, &mut updated.report) {
            let mut from_prior = Summary::of_prior(&prior.distributions[index], options.relevance)?;
            if let Some((prior, frames)) = &self.options.prior {
                from_prior.merge(&Summary::of_prior(prior, *frames)?);
            }
            let mut all = Cow::Borrowed(&accumulator.0[index]);
            if from_prior.weight() > 0.0 {
                all.to_mut().merge(&from_prior);
            }
            let floored = all.estimate(&mut distributions[index], &free);
            updated.report.floored.extend(floored.then_some(index));
            let log_prior = |distribution| from_prior.log_likelihood(distribution).unwrap_or(0.0);
            updated.log_prior_gain +=
                log_prior(&distributions[index]) - log_prior(&self.distributions[index]);
        }
        *self = Self::checked(distributions, self.options)?;
        Ok(updated)
    }
}

impl Sample for Univariate {
    fn sample(&self, emission: usize, rng: &mut dyn Rng, frame: &mut [f64]) {
        frame[0] = self.distributions[emission].sample(rng);
    }
}

impl Cdf for Univariate {
    fn tails(&self, emission: usize, frame: &[f64], _row: usize) -> Option<[f64; 2]> {
        Some(self.distributions[emission].mid_tails(frame[0]))
    }
}

impl Sortable for Univariate {
    fn mean_of(&self, emission: usize) -> f64 {
        self.distributions[emission].mean()
    }

    fn select(&self, emissions: &[usize]) -> Result<Self> {
        Self::checked(
            super::selected(&self.distributions, emissions)?,
            self.options,
        )
    }
}

impl Parameters for Univariate {
    fn map_parameters(&self, map: &mut ParameterMap<'_>) -> Result<Self> {
        let is_free = |role| match role {
            Role::Mean => !self.options.fixed_mean,
            Role::Shape => !self.options.fixed_shape,
            _ => true,
        };
        let mut distributions = self.distributions.clone();
        for (index, distribution) in distributions.iter_mut().enumerate() {
            distribution.map_roles(map, Some(index), &is_free);
        }
        Self::checked(distributions, self.options)
    }
}

#[cfg(feature = "serde")]
#[derive(serde::Deserialize)]
struct Stored {
    distributions: Vec<Distribution>,
    options: Options,
}

#[cfg(feature = "serde")]
impl TryFrom<Stored> for Univariate {
    type Error = Error;

    fn try_from(stored: Stored) -> Result<Self> {
        Self::checked(stored.distributions, stored.options)
    }
}
