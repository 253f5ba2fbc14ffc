//! The M-step: the distribution of each family that fits a [`Summary`] best.

use std::f64::consts::PI;

use super::definition::{MAX_SHAPE, MIN_SHAPE, Role, Support};
use super::summary::{Summary, resultant_length, trial_degrees};
use super::{Distribution, numerically};
use crate::Update;
use crate::emission::moments::Moments;
use crate::emission::update::is_collapsed;
use crate::special::{log_gamma_ratio, log_minus_digamma, root};
use crate::vector::{self, dot, exp_in_place, sum};

/// The largest size that training gives: the negative binomial is then practically Poisson.
const MAX_SIZE: f64 = 1e8;

/// Which parameters change, and the floors on a variance.
pub(super) struct Free<'a> {
    pub mean: bool,
    pub scale: bool,
    pub shape: bool,
    pub options: &'a Update,
    /// The moments of the values of all distributions.
    pub overall: Moments,
}

/// The shape at which the increasing function `excess` is 0, or the nearest end of the range. The
/// search is on the logarithm.
fn solve_shape(present: f64, highest: f64, excess: impl Fn(f64) -> f64) -> f64 {
    let (low, high) = (MIN_SHAPE.ln(), highest.ln());
    match root(low, high, present.ln().clamp(low, high), &|log| {
        excess(log.exp())
    }) {
        log if log == high => highest,
        log => log.exp().clamp(MIN_SHAPE, highest),
    }
}

impl Summary {
    /// Re-estimates a distribution, and returns whether its spread was held at a floor.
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
                let allowed = if free.shape { degrees.len() } else { 1 };
                let trials = degrees.iter().zip(&self.trials).take(allowed);
                let best =
                    trials.reduce(|best, trial| if trial.1.0 > best.1.0 { trial } else { best });
                if let Some((&nu, (_, moments))) =
                    best.filter(|(_, (_, moments))| moments.weight > 0.0)
                {
                    *degrees_of_freedom = nu;
                    set(free.mean, location, moments.mean());
                    // Dividing by the sum of the precisions, not of the weights, is
                    // parameter-expanded EM, which converges faster.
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
                let kappa = if length > MIN_SHAPE { best } else { 0.0 };
                set(free.shape, concentration, kappa);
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
        let floor = free.floor(is_point, f64::INFINITY);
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
        let floor = free.floor(false, square / shape.powi(2));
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

    /// The negative binomial's size at which the derivative of the likelihood is 0, or the present
    /// size if that is better.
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
    /// The least new variance, given the present one.
    fn floor(&self, has_collapsed: bool, present: f64) -> f64 {
        self.options.floor(0, &self.overall, has_collapsed, present)
    }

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
    let floor = free.floor(is_collapsed(estimate, mean), sigma.powi(2));
    *sigma = estimate.max(floor).sqrt();
    estimate < floor
}
