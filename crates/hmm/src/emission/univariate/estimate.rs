//! The statistics of weighted values, and the distribution that fits them best.

use std::collections::BTreeMap;
use std::f64::consts::PI;

use super::block::{Block, ln_1p_in_place};
use super::distribution::{MAX_SHAPE, MIN_SHAPE, Role, Support};
use super::{Distribution, numerically};
use crate::emission::moments::Moments;
use crate::emission::update::is_collapsed;
use crate::special::{log_gamma_ratio, log_minus_digamma, log_poisson, root, scaled_bessel};
use crate::vector::{self, dot, exp_in_place, sum};
use crate::{Result, Update, check};

/// Student's t has no sufficient statistics. Each update tries these multiples of the present
/// degrees of freedom, which is far quicker than EM's own step for them.
const MULTIPLES: [f64; 9] = [1.0, 1.001, 0.999, 1.01, 0.99, 1.1, 0.9, 2.0, 0.5];
/// Training keeps the degrees of freedom in this range. Below it the likelihood has spikes.
const MIN_DEGREES: f64 = 0.5;
const MAX_DEGREES: f64 = 1e6;
/// The largest size that training gives: the negative binomial is then Poisson in all but name.
const MAX_SIZE: f64 = 1e8;

/// What one distribution needs to know of its values.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Summary {
    /// Of the values: for the log-normal their logarithms, and for gamma those above 0.
    pub moments: Moments,
    /// The weighted sums of a [`Block`]'s two statistics, where the family has them.
    sums: [f64; 2],
    zeros: f64,
    /// For counts that have no sufficient statistics, the weight of each.
    histogram: BTreeMap<u64, f64>,
    /// For Student's t, at each of the [`MULTIPLES`] of its degrees of freedom: the log-likelihood and the moments of the
    /// values, each weighted by its expected precision.
    trials: Vec<(f64, Moments)>,
    /// For other values that have none: the values, their two statistics, and their weights.
    #[cfg_attr(feature = "serde", serde(default))]
    kept: [Vec<f64>; 4],
}

/// Which parameters change, and the floors on a variance.
pub(super) struct Free<'a> {
    pub mean: bool,
    pub scale: bool,
    pub shape: bool,
    pub options: &'a Update,
    /// The moments of the values of all distributions.
    pub overall: Moments,
}

fn trial_degrees(present: f64) -> [f64; MULTIPLES.len()] {
    MULTIPLES.map(|multiple| {
        (present * multiple).clamp(MIN_DEGREES.min(present), MAX_DEGREES.max(present))
    })
}

/// The shape at which a function rises through 0, or the end of the range that comes nearest.
fn solve_shape(present: f64, highest: f64, excess: impl Fn(f64) -> f64) -> f64 {
    let (low, high) = (MIN_SHAPE.ln(), highest.ln());
    match root(low, high, present.ln().clamp(low, high), &|log| {
        excess(log.exp())
    }) {
        log if log == high => highest,
        log => log.exp().clamp(MIN_SHAPE, highest),
    }
}

/// The mean cosine of a von Mises angle from its mean.
fn resultant_length(concentration: f64) -> f64 {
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

    /// Adds a block of values, each with its weight. The weights may be changed, and `room` is as
    /// long as they are.
    #[inline(always)]
    pub fn add(
        &mut self,
        present: &Distribution,
        block: &Block<'_>,
        weights: &mut [f64],
        room: &mut [f64],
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
                let squares = Vec::from_iter(
                    values
                        .iter()
                        .map(|x| ((x - location) / scale).powi(2).min(1e290)),
                );
                let (weight, mut precisions) = (sum(weights), squares.clone());
                for ((total, moments), nu) in self
                    .trials
                    .iter_mut()
                    .zip(trial_degrees(degrees_of_freedom))
                {
                    let peak = Distribution::StudentT {
                        location,
                        scale,
                        degrees_of_freedom: nu,
                    }
                    .log_density()(location);
                    room.iter_mut()
                        .zip(&squares)
                        .for_each(|(ratio, square)| *ratio = square * (1.0 / nu));
                    ln_1p_in_place(room);
                    *total += weight * peak - 0.5 * (nu + 1.0) * dot(room, weights);
                    for ((precision, weight), square) in
                        precisions.iter_mut().zip(&*weights).zip(&squares)
                    {
                        *precision = weight * (nu + 1.0) / (nu + square);
                    }
                    *moments = moments.merged(Moments::of(values, &precisions, room));
                }
            }
            Distribution::Poisson { .. }
            | Distribution::Bernoulli { .. }
            | Distribution::Normal { .. } => {}
            _ if present.family().support() == Support::Counts => self.add_counts(values, weights),
            _ => {
                let columns = [values, &block.first, &block.second, weights];
                for (kept, column) in self.kept.iter_mut().zip(columns) {
                    let pairs = column.iter().zip(&*weights);
                    kept.extend(pairs.filter(|pair| *pair.1 > 0.0).map(|pair| pair.0));
                }
            }
        }
        self.moments = self.moments.merged(Moments::of(values, weights, room));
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
        self.trials.resize(
            self.trials.len().max(other.trials.len()),
            Default::default(),
        );
        for (ours, theirs) in self.trials.iter_mut().zip(&other.trials) {
            *ours = (ours.0 + theirs.0, ours.1.merged(theirs.1));
        }
    }

    /// What `frames` draws from `prior` are expected to give. That is the conjugate prior.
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

    /// The log-likelihood of the values, up to a constant. For a summary
    /// [of a prior](Self::of_prior) that is the logarithm of the prior. Student's t has none.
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

    fn cosines_from(&self, direction: f64) -> f64 {
        self.sums[0] * direction.cos() + self.sums[1] * direction.sin()
    }

    /// Re-estimates a distribution, and says whether it would have collapsed onto a point.
    pub fn estimate(&self, distribution: &mut Distribution, free: &Free<'_>) -> bool {
        let average = self.moments.mean();
        let set = |is_free: bool, parameter: &mut f64, value: f64| {
            if is_free {
                *parameter = value;
            }
        };
        match distribution {
            Distribution::Poisson { rate } => set(free.mean, rate, average.max(0.0)),
            Distribution::Bernoulli { probability } => {
                set(free.mean, probability, average.clamp(0.0, 1.0))
            }
            Distribution::NegativeBinomial { mean, size } => {
                set(free.mean, mean, average.max(0.0));
                if free.shape {
                    *size = self.best_size(*mean, *size);
                }
            }
            Distribution::Gamma { mean, shape } => return self.estimate_gamma(mean, shape, free),
            Distribution::ZeroInflatedGamma {
                zero_mass,
                mean,
                shape,
            } => {
                set(free.options.weights, zero_mass, self.zeros / self.weight());
                return self.moments.weight > 1e-100 && self.estimate_gamma(mean, shape, free);
            }
            Distribution::Normal { mean, sigma }
            | Distribution::LogNormal {
                log_mean: mean,
                log_sigma: sigma,
            } => {
                set(free.mean, mean, average);
                return free.shape && estimate_sigma(&self.moments, *mean, sigma, free);
            }
            Distribution::StudentT {
                location,
                scale,
                degrees_of_freedom,
            } => {
                let degrees = trial_degrees(*degrees_of_freedom);
                let trials = degrees.iter().zip(&self.trials).take(if free.shape {
                    degrees.len()
                } else {
                    1
                });
                let best =
                    trials.reduce(|best, trial| if trial.1.0 > best.1.0 { trial } else { best });
                if let Some((&nu, (_, moments))) =
                    best.filter(|(_, (_, moments))| moments.weight > 0.0)
                {
                    *degrees_of_freedom = nu;
                    set(free.mean, location, moments.mean());
                    // Dividing by the sum of the precisions is the faster, expanded EM step.
                    return free.scale && estimate_sigma(moments, *location, scale, free);
                }
            }
            Distribution::VonMises {
                mean,
                concentration,
            } => {
                set(free.mean, mean, self.sums[1].atan2(self.sums[0]));
                let length = self.cosines_from(*mean) / self.moments.weight;
                let highest = free.highest_shape(1.0);
                let best = solve_shape(*concentration, MAX_SHAPE, |kappa| {
                    resultant_length(kappa) - length
                });
                let best = best.min(highest);
                set(
                    free.shape,
                    concentration,
                    if length > MIN_SHAPE { best } else { 0.0 },
                );
                return free.shape && best == highest;
            }
            Distribution::Weibull { scale, shape } => {
                return self.estimate_weibull(scale, shape, free);
            }
            _ => return self.estimate_numerically(distribution, free),
        }
        false
    }

    fn estimate_numerically(&self, distribution: &mut Distribution, free: &Free<'_>) -> bool {
        let is_free = |role| match role {
            Role::Mean => free.mean,
            Role::Scale => free.scale,
            Role::Shape => free.shape,
            _ => free.options.weights,
        };
        let mut centre = self.moments.mean();
        let mut magnitude = centre;
        let is_point = is_collapsed(self.moments.mean_square(centre), centre);
        if distribution.family().support() == Support::Angles {
            let [_, cosines, sines, weights] = &self.kept;
            (centre, magnitude) = (dot(sines, weights).atan2(dot(cosines, weights)), 1.0);
        }
        let floor = free
            .options
            .floor(0, &free.overall, is_point, f64::INFINITY);
        // A narrower density would be lost in the rounding of its own parameters.
        let floor = floor.max((1e-4 * magnitude).powi(2));
        let log_likelihood = |distribution: &Distribution| self.log_likelihood(distribution);
        numerically::estimate(distribution, &log_likelihood, &is_free, Some(centre), floor)
    }

    fn estimate_gamma(&self, mean: &mut f64, shape: &mut f64, free: &Free<'_>) -> bool {
        let average = self.moments.mean();
        if free.mean {
            *mean = average.max(1e-100);
        }
        let highest = free.highest_shape(mean.powi(2));
        if free.shape {
            let gap = mean.ln() - self.sums[0] / self.moments.weight + (average / *mean - 1.0);
            *shape =
                solve_shape(*shape, MAX_SHAPE, |shape| gap - log_minus_digamma(shape)).min(highest);
        }
        free.shape && *shape == highest
    }

    /// The likelihood equation of the shape k is solved first. The best scale for any k is the
    /// k-th root of the mean of xᵏ.
    fn estimate_weibull(&self, scale: &mut f64, shape: &mut f64, free: &Free<'_>) -> bool {
        let ([_, logs, _, weights], total) = (&self.kept, self.moments.weight);
        // Values are measured against the largest, so that no power overflows, or against a fixed scale.
        let unit = if free.mean {
            vector::max(logs)
        } else {
            scale.ln()
        };
        let logs = Vec::from_iter(logs.iter().map(|log| log - unit));
        // The means of xᵏ and of xᵏ ln x.
        let means = |shape: f64| {
            let mut powers = Vec::from_iter(logs.iter().map(|log| (shape * log).min(400.0)));
            exp_in_place(&mut powers);
            (powers.iter_mut().zip(weights)).for_each(|(power, weight)| *power *= weight);
            [sum(&powers) / total, dot(&powers, &logs) / total]
        };
        // The variance of a narrow Weibull is about (π mean / k)² / 6.
        let square = (PI * self.moments.mean()).powi(2) / 6.0;
        let floor = free
            .options
            .floor(0, &free.overall, false, square / shape.powi(2));
        let highest = (square / floor).clamp(MIN_SHAPE, MAX_SHAPE).sqrt();
        if free.shape {
            let mean_log = dot(&logs, weights) / total;
            *shape = solve_shape(*shape, highest, |shape| {
                let [power, with_log] = means(shape);
                with_log / if free.mean { power } else { 1.0 } - mean_log - 1.0 / shape
            });
        }
        if free.mean {
            *scale = (unit + means(*shape)[0].ln() / *shape).exp().max(1e-100);
        }
        free.shape && *shape == highest
    }

    /// The negative binomial's size where the slope of the likelihood vanishes, if that is better.
    fn best_size(&self, mean: f64, present: f64) -> f64 {
        let over_counts = |term: &dyn Fn(f64) -> f64| -> f64 {
            self.histogram
                .iter()
                .map(|(&count, weight)| weight * term(count as f64))
                .sum()
        };
        let slope = |size: f64| {
            let own = log_minus_digamma(size);
            over_counts(&|x| {
                let excess = (x - mean) / (size + mean);
                (own - log_minus_digamma(size + x)) + (excess.ln_1p() - excess)
            })
        };
        let likelihood = |size: f64| {
            over_counts(&|x| log_gamma_ratio(size, x) - (size + x) * (mean / size).ln_1p())
        };
        let best = solve_shape(present, MAX_SIZE.max(present), |size| -size * slope(size));
        if likelihood(best) >= likelihood(present) {
            best
        } else {
            present
        }
    }
}

impl Free<'_> {
    /// The highest shape that the variance floor allows, if the variance is `square` / shape.
    fn highest_shape(&self, square: f64) -> f64 {
        let floor = self.options.variance_floors.first().copied();
        floor.map_or(MAX_SHAPE, |floor| {
            (square / floor).clamp(MIN_SHAPE, MAX_SHAPE)
        })
    }
}

fn estimate_sigma(moments: &Moments, mean: f64, sigma: &mut f64, free: &Free<'_>) -> bool {
    let estimate = moments.mean_square(mean);
    let floor = free.options.floor(
        0,
        &free.overall,
        is_collapsed(estimate, mean),
        sigma.powi(2),
    );
    *sigma = estimate.max(floor).sqrt();
    estimate < floor
}
