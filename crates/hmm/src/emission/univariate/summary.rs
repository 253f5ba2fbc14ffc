//! The statistics that training keeps for one distribution, and the log-likelihood that they give.

use std::collections::BTreeMap;

use super::Distribution;
use super::block::{Block, ln_1p_in_place};
use super::definition::Support;
use crate::emission::moments::Moments;
use crate::special::{log_minus_digamma, log_poisson, scaled_bessel};
use crate::vector::{dot, sum};
use crate::{Result, check};

/// Student's t has no sufficient statistics. Each update compares these multiples of the present
/// degrees of freedom, which converges far faster than the usual EM step for them.
const MULTIPLES: [f64; 9] = [1.0, 1.001, 0.999, 1.01, 0.99, 1.1, 0.9, 2.0, 0.5];
/// Training keeps the degrees of freedom in this range. Below it the likelihood has spikes.
const MIN_DEGREES: f64 = 0.5;
const MAX_DEGREES: f64 = 1e6;

/// The statistics of the weighted values of one distribution.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Summary {
    /// The moments of the values: for the log-normal of their logarithms, and for gamma of those
    /// above 0. Poisson and Bernoulli use only the weight and the mean.
    pub moments: Moments,
    /// The weighted sums of a [`Block`]'s two statistics, where the family has them.
    pub sums: [f64; 2],
    pub zeros: f64,
    /// For counts that have no sufficient statistics, the weight of each.
    pub histogram: BTreeMap<u64, f64>,
    /// For Student's t, at each of the [`MULTIPLES`] of its degrees of freedom: the log-likelihood,
    /// and the moments of the values when each is weighted by its expected precision.
    pub trials: Vec<(f64, Moments)>,
    /// For continuous families with no sufficient statistics: the values, their two statistics from
    /// [`Block`], and their weights.
    #[cfg_attr(feature = "serde", serde(default))]
    pub kept: [Vec<f64>; 4],
}

/// The degrees of freedom that an update compares, the present ones first.
pub(super) fn trial_degrees(present: f64) -> [f64; MULTIPLES.len()] {
    MULTIPLES.map(|multiple| {
        (present * multiple).clamp(MIN_DEGREES.min(present), MAX_DEGREES.max(present))
    })
}

/// The mean cosine of a von Mises angle from its mean.
pub(super) fn resultant_length(concentration: f64) -> f64 {
    scaled_bessel(1.0, concentration) / scaled_bessel(0.0, concentration)
}

/// count × ln probability, where 0 ln 0 is 0.
fn weighted_log(count: f64, probability: f64) -> f64 {
    if count > 0.0 {
        count * probability.max(f64::MIN_POSITIVE).ln()
    } else {
        0.0
    }
}

impl Summary {
    pub fn weight(&self) -> f64 {
        self.moments.weight + self.zeros
    }

    /// Adds a block of values, each with its weight. The weights may be changed, and `scratch` is as
    /// long as they are.
    #[inline(always)]
    pub fn add(
        &mut self,
        present: &Distribution,
        block: &Block<'_>,
        weights: &mut [f64],
        scratch: &mut [f64],
    ) {
        let mut values = block.values;
        match *present {
            Distribution::Gamma { .. } => self.sums[0] += dot(weights, &block.first),
            Distribution::ZeroInflatedGamma { .. } => {
                for (weight, _) in weights.iter_mut().zip(values).filter(|(_, x)| **x == 0.0) {
                    self.zeros += std::mem::take(weight);
                }
                self.sums[0] += dot(weights, &block.first);
            }
            Distribution::VonMises { .. } | Distribution::Beta { .. } => {
                self.sums[0] += dot(weights, &block.first);
                self.sums[1] += dot(weights, &block.second);
            }
            Distribution::LogNormal { .. } => values = &block.first,
            Distribution::StudentT {
                location,
                scale,
                degrees_of_freedom,
            } => {
                self.trials.resize(MULTIPLES.len(), Default::default());
                let square = |x: &f64| ((x - location) / scale).powi(2).min(1e290);
                let squares = Vec::from_iter(values.iter().map(square));
                let (weight, mut precisions) = (sum(weights), squares.clone());
                let degrees = trial_degrees(degrees_of_freedom);
                for ((total, moments), nu) in self.trials.iter_mut().zip(degrees) {
                    let peak = Distribution::StudentT {
                        location,
                        scale,
                        degrees_of_freedom: nu,
                    }
                    .log_density()(location);
                    scratch
                        .iter_mut()
                        .zip(&squares)
                        .for_each(|(ratio, square)| *ratio = square * (1.0 / nu));
                    ln_1p_in_place(scratch);
                    *total += weight * peak - 0.5 * (nu + 1.0) * dot(scratch, weights);
                    for ((precision, weight), square) in
                        precisions.iter_mut().zip(&*weights).zip(&squares)
                    {
                        *precision = weight * (nu + 1.0) / (nu + square);
                    }
                    *moments = moments.merged(Moments::of(values, &precisions, scratch));
                }
            }
            Distribution::Poisson { .. } | Distribution::Bernoulli { .. } => {
                // Only the mean is needed, and a sum of counts cannot cancel.
                let weight = sum(weights);
                if weight > 0.0 {
                    self.moments.add(dot(weights, values) / weight, weight);
                }
                return;
            }
            Distribution::Normal { .. } => {}
            _ if present.family().support() == Support::Counts => self.add_counts(values, weights),
            _ => {
                let columns = [values, &block.first, &block.second, weights];
                for (kept, column) in self.kept.iter_mut().zip(columns) {
                    let pairs = column.iter().zip(&*weights);
                    kept.extend(pairs.filter(|pair| *pair.1 > 0.0).map(|pair| pair.0));
                }
            }
        }
        self.moments = self.moments.merged(Moments::of(values, weights, scratch));
    }

    /// Small counts are summed in an array first, which is quicker than the map.
    fn add_counts(&mut self, counts: &[f64], weights: &[f64]) {
        let mut small = [0.0; 256];
        for (&count, &weight) in counts.iter().zip(weights) {
            match small.get_mut(count as usize) {
                Some(sum) => *sum += weight,
                None if weight > 0.0 => *self.histogram.entry(count as u64).or_default() += weight,
                None => {}
            }
        }
        for (count, weight) in (0..).zip(small).filter(|&(_, weight)| weight > 0.0) {
            *self.histogram.entry(count).or_default() += weight;
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.moments = self.moments.merged(other.moments);
        self.sums = [0, 1].map(|index| self.sums[index] + other.sums[index]);
        self.zeros += other.zeros;
        (self.kept.iter_mut().zip(&other.kept)).for_each(|(ours, theirs)| ours.extend(theirs));
        for (&count, weight) in &other.histogram {
            *self.histogram.entry(count).or_default() += weight;
        }
        let count = self.trials.len().max(other.trials.len());
        self.trials.resize(count, Default::default());
        for (ours, theirs) in self.trials.iter_mut().zip(&other.trials) {
            *ours = (ours.0 + theirs.0, ours.1.merged(theirs.1));
        }
    }

    /// The expected statistics of `frames` draws from `prior`. Adding them to the data's applies
    /// the conjugate prior.
    pub fn of_prior(prior: &Distribution, frames: f64) -> Result<Self> {
        let plain = |weight: f64, mean: f64, variance: f64| Self {
            moments: Moments::new(weight, mean, variance),
            ..Self::default()
        };
        let gamma = |zero_mass: f64, mean: f64, shape: f64| {
            let weight = frames * (1.0 - zero_mass);
            Self {
                sums: [weight * (mean.ln() - log_minus_digamma(shape)), 0.0],
                zeros: frames * zero_mass,
                ..plain(weight, mean, 0.0)
            }
        };
        Ok(match *prior {
            Distribution::Poisson { rate: mean }
            | Distribution::Bernoulli { probability: mean } => plain(frames, mean, 0.0),
            Distribution::Normal { mean, sigma }
            | Distribution::LogNormal {
                log_mean: mean,
                log_sigma: sigma,
            } => plain(frames, mean, sigma * sigma),
            Distribution::Gamma { mean, shape } => gamma(0.0, mean, shape),
            Distribution::ZeroInflatedGamma {
                zero_mass,
                mean,
                shape,
            } => gamma(zero_mass, mean, shape),
            Distribution::VonMises {
                mean,
                concentration,
            } => Self {
                sums: [mean.cos(), mean.sin()]
                    .map(|part| part * frames * resultant_length(concentration)),
                ..plain(frames, mean, 0.0)
            },
            _ => {
                let allowed = "0, because this family has no conjugate prior";
                check::range("the weight of the prior", frames, frames == 0.0, allowed)?;
                Self::default()
            }
        })
    }

    /// The log-likelihood of the values, up to a constant. For a summary [of a
    /// prior](Self::of_prior) that is the logarithm of the prior. It is `None` for Student's t.
    pub fn log_likelihood(&self, distribution: &Distribution) -> Option<f64> {
        let (weight, average) = (self.moments.weight, self.moments.mean());
        let gamma = |mean: f64, shape: f64| {
            let at_mean = shape.ln() + log_poisson(shape, shape);
            weight * at_mean + shape * (self.sums[0] - weight * (mean.ln() + average / mean - 1.0))
        };
        Some(match *distribution {
            Distribution::Poisson { rate } => weighted_log(weight * average, rate) - weight * rate,
            Distribution::Bernoulli { probability } => {
                weighted_log(weight * average, probability)
                    + weighted_log(weight * (1.0 - average), 1.0 - probability)
            }
            Distribution::Normal { mean, sigma }
            | Distribution::LogNormal {
                log_mean: mean,
                log_sigma: sigma,
            } => self.moments.log_density(mean, sigma * sigma),
            Distribution::Gamma { mean, shape } => gamma(mean, shape),
            Distribution::ZeroInflatedGamma {
                zero_mass,
                mean,
                shape,
            } => {
                gamma(mean, shape)
                    + weighted_log(self.zeros, zero_mass)
                    + weighted_log(weight, 1.0 - zero_mass)
            }
            Distribution::VonMises {
                mean,
                concentration,
            } => {
                concentration * (self.cosines_from(mean) - weight)
                    - weight * scaled_bessel(0.0, concentration).ln()
            }
            Distribution::StudentT { .. } => return None,
            Distribution::Beta { .. } => dot(
                &distribution.coefficients()?,
                &[weight, self.sums[0], self.sums[1]],
            ),
            _ if distribution.family().support() == Support::Counts => {
                let (counts, log_density) = (self.histogram.iter(), distribution.log_density());
                counts
                    .map(|(&count, weight)| weight * log_density(count as f64))
                    .sum()
            }
            _ => {
                let [values, first, second, weights] = &self.kept;
                let (first, second, mut scores) =
                    (first.into(), second.into(), vec![0.0; values.len()]);
                Block {
                    values,
                    first,
                    second,
                }
                .score(&[*distribution], &mut scores);
                dot(&scores, weights)
            }
        })
    }

    /// The weighted sum of the cosines of the angles from a direction.
    pub fn cosines_from(&self, direction: f64) -> f64 {
        self.sums[0] * direction.cos() + self.sums[1] * direction.sin()
    }
}
