//! Re-estimating a duration from expected counts.

use birdsong_hmm::internal::{Step, bisect, expected_log};

use super::design::gaussian_states;
use super::parametric::{self, Refit};
use super::{
    Duration, DurationCounts, Family, MAX_DURATION_STATES, MAX_SELF_LOOP, MIN_ENTER, MIN_SPREAD,
    Shape, Spread, Structure,
};
use crate::{DurationTraining, Result, Training};

/// Tilting a pmf multiplies the probability of k frames by θᵏ. This is the largest |ln θ| tried.
const MAX_TILT: f64 = 40.0;

/// The least mean, so that a segment which is always skipped still has a valid duration.
const MIN_MEAN: f64 = 1e-9;

/// Training keeps a tail loop above 0. A loop of exactly 0 would drop out of the list of
/// parameters, and constraints refer to that list by position.
const MIN_TAIL_LOOP: f64 = 1e-100;

impl Duration {
    /// The duration that explains the counts best, as far as `training` lets it change, and
    /// whether its σ was floored.
    pub(crate) fn reestimated(
        &self,
        counts: &DurationCounts,
        training: &Training,
        step: Step,
    ) -> Result<(Self, bool)> {
        let free = training.durations == DurationTraining::Free;
        if let Shape::Parametric {
            ref distribution,
            states,
        } = self.0
        {
            let refit = Refit {
                free,
                resize: step == Step::Approximate,
                min_sigma: training.min_sigma,
            };
            return parametric::refitted(distribution, states, counts, refit);
        }
        let (by_moments, mean) = (self.is_fitted_by_moments(), self.unbiased_mean(counts));
        // The floor is at most the present σ, since raising σ could lower the likelihood.
        let floor = training.min_sigma.min(self.sigma());
        let attempt = match step {
            Step::Exact if by_moments || !free => None,
            _ if free => self.refitted(counts, mean, counts.sigma().max(floor)).ok(),
            _ => self.with_mean(mean).ok(),
        };
        // If those moments need too many states, or a mean under one frame, the present pmf is
        // tilted instead.
        let duration = attempt.map_or_else(|| self.tilted(mean), Ok)?;
        if let Shape::Csdm { states, .. } = duration.0
            && free
            && duration.sigma() < floor
        {
            // CSDM's σ² is μ² / n − μ, so the floor is a least mean for this many states.
            let n = states as f64;
            let least_mean = (n + (n * n + 4.0 * n * floor * floor).sqrt()) / 2.0;
            return Ok((Self::csdm_with_states(least_mean, states)?, true));
        }
        Ok((duration, free && by_moments && counts.sigma() < floor))
    }

    /// The log-likelihood of the counted visits, up to a constant. It is `None` for extended CSDM,
    /// for which the counts are not sufficient statistics.
    pub(crate) fn log_likelihood(&self, counts: &DurationCounts) -> Option<f64> {
        let looped = |states: usize, self_loop: f64| {
            let moves = states as f64 * counts.visits;
            expected_log(
                &[counts.frames - moves, moves],
                [self_loop, 1.0 - self_loop].into_iter(),
            )
        };
        let whole = match (&self.0, self.structure()) {
            (&Shape::SelfLoop { self_loop } | &Shape::Csdm { self_loop, .. }, _) => {
                looped(self.states(), self_loop)
            }
            (
                &Shape::Gaussian {
                    centre,
                    spread,
                    states,
                },
                Structure::Stack(stack),
            ) => {
                let peak = centre.round().clamp(1.0, states as f64);
                let squares = counts.squares - counts.visits * peak * peak;
                let beyond = squares - 2.0 * centre * (counts.frames - counts.visits * peak);
                counts.visits * stack.log_pmf(peak as usize) - beyond / (2.0 * spread * spread)
            }
            (_, Structure::Stack(stack)) => stack.log_likelihood(counts),
            (_, Structure::Compound(_)) => return None,
        };
        Some(whole - counts.length_biased * self.mean().ln())
    }

    /// Whether it is fitted by its mean and σ, rather than by maximum likelihood.
    fn is_fitted_by_moments(&self) -> bool {
        !self.has_histogram() && !matches!(self.0, Shape::SelfLoop { .. })
    }

    /// The mean of the maximum likelihood tilt. It corrects for length-biased visits, which are
    /// expected to last variance / mean frames longer than others.
    fn unbiased_mean(&self, counts: &DurationCounts) -> f64 {
        if counts.length_biased == 0.0 {
            return counts.mean();
        }
        bisect(0.0, counts.mean(), |mean| {
            self.tilted(mean).is_ok_and(|tilted| {
                let (mean, variance) = tilted.structure().moments();
                counts.visits * mean + counts.length_biased * variance / mean >= counts.frames
            })
        })
    }

    /// The increase in the expected log-probability of a visit that is drawn from `prior`, when
    /// this duration is replaced by `new`.
    pub(crate) fn log_prior_gain(&self, new: &Self, prior: &Self, step: Step) -> f64 {
        let (before, after) = (self.structure(), new.structure());
        if let (false, Structure::Stack(before), Structure::Stack(after)) =
            (self.is_fitted_by_moments(), &before, &after)
        {
            let visit = DurationCounts::of_one_visit(prior, self.states().max(new.states()) + 1);
            return after.log_likelihood(&visit) - before.log_likelihood(&visit);
        }
        // An exact M-step is a tilt, which changes the log-probability by a linear function of the
        // length. So only the prior's mean matters, even if the number of states has changed and
        // made some of the prior's lengths impossible.
        let (mean, variance) = prior.structure().moments();
        let near = self.mean() as u64;
        let gain = |frames: u64| after.log_pmf(frames) - before.log_pmf(frames);
        let linear = gain(near) + (gain(near + 1) - gain(near)) * (mean - near as f64);
        if step == Step::Exact && linear.is_finite() {
            return linear;
        }
        // Other M-steps match moments, so both durations are approximated by Gaussians.
        let gaussian = |(own_mean, own_variance): (f64, f64)| {
            let own_variance = own_variance.max(MIN_SPREAD);
            -0.5 * (own_variance.ln() + (variance + (mean - own_mean).powi(2)) / own_variance)
        };
        gaussian(after.moments()) - gaussian(before.moments())
    }

    /// A duration of the same kind with about this mean, wide enough for training to start from.
    pub(crate) fn restarted(&self, mean: f64) -> Result<Self> {
        match self.0 {
            Shape::Parametric {
                ref distribution, ..
            } => parametric::restarted(distribution, mean),
            // Tilting the mean all the way to the last state would put all the probability on one
            // length.
            Shape::Ferguson { tail_loop: 0.0, .. } => {
                self.tilted((mean.min(self.states() as f64) * 3.0 + self.mean()) / 4.0)
            }
            _ if self.is_fitted_by_moments() => {
                self.refitted(&DurationCounts::default(), mean, mean / 2.0)
            }
            _ => self.tilted(mean),
        }
    }

    /// The Gaussian stack with this mean and about this σ. Cutting the curve off below one frame
    /// narrows it, so it is widened to make up, at most `rounds` times.
    pub(super) fn gaussian_with_moments(mean: f64, sigma: f64, rounds: usize) -> Result<Self> {
        let (sigma, mut spread) = (sigma.max(MIN_SPREAD), sigma.max(MIN_SPREAD));
        let states = gaussian_states(mean, sigma);
        for _ in 0..rounds {
            let stack = centred(mean, spread, states)?;
            if (stack.sigma() - sigma).abs() < 1e-7 * sigma {
                return Ok(stack);
            }
            spread = (spread * sigma / stack.sigma().max(sigma / 2.0))
                .clamp(MIN_SPREAD, MAX_DURATION_STATES as f64);
        }
        centred(mean, spread, states)
    }

    /// Exponential tilting: the probability of k frames is multiplied by θᵏ, with the θ that gives
    /// this mean, or the nearest mean that is possible.
    ///
    /// Every shape but the parametric keeps its form and its states under such a tilt, and the mean
    /// is the tilt's sufficient statistic, so this is an exact M-step.
    fn tilted(&self, mean: f64) -> Result<Self> {
        let mean = mean.max(MIN_MEAN);
        let self_loop_for = |states: usize| (1.0 - states as f64 / mean).clamp(0.0, MAX_SELF_LOOP);
        let tilts = |self_loop: f64| (-MAX_TILT, MAX_TILT.min((MAX_SELF_LOOP / self_loop).ln()));
        let tilt_loop = |self_loop: f64, tilt: f64| (self_loop * tilt.exp()).min(MAX_SELF_LOOP);
        match self.0 {
            Shape::SelfLoop { .. } => Self::new(Shape::SelfLoop {
                self_loop: self_loop_for(1),
            }),
            Shape::Csdm { states, .. } => Self::new(Shape::Csdm {
                states,
                self_loop: self_loop_for(states),
            }),
            Shape::Parametric {
                ref distribution, ..
            } => parametric::restarted(distribution, mean),
            Shape::Gaussian { spread, states, .. } => centred(mean, spread, states),
            Shape::Ferguson {
                ref weights,
                tail_loop,
            } => bisect_for_mean(mean, tilts(tail_loop), |tilt| {
                let tilted_loop = tilt_loop(tail_loop, tilt);
                let mut logs: Vec<f64> = weights
                    .iter()
                    .enumerate()
                    .map(|(k, weight)| weight.ln() + k as f64 * tilt)
                    .collect();
                logs[weights.len() - 1] += ((1.0 - tail_loop) / (1.0 - tilted_loop)).ln();
                let highest = logs.iter().copied().fold(f64::MIN, f64::max);
                let weights: Vec<f64> = logs.iter().map(|log| (log - highest).exp()).collect();
                Self::ferguson(&weights, tilted_loop)
            }),
            Shape::ExtendedCsdm {
                states,
                self_loop,
                enter,
                skip,
            } => bisect_for_mean(mean, tilts(self_loop), |tilt| {
                let tilted_loop = tilt_loop(self_loop, tilt);
                let entered = enter * tilt.exp() * (1.0 - self_loop) / (1.0 - tilted_loop);
                let enter = (entered / (entered + (1.0 - enter))).max(MIN_ENTER);
                Self::new(Shape::ExtendedCsdm {
                    states,
                    self_loop: tilted_loop,
                    enter,
                    skip,
                })
            }),
        }
    }

    /// As [`tilted`](Self::tilted), but a Gaussian stack also gets the number of states that suits
    /// its new mean.
    fn with_mean(&self, mean: f64) -> Result<Self> {
        match self.0 {
            Shape::Gaussian { spread, .. } => centred(mean, spread, gaussian_states(mean, spread)),
            _ => self.tilted(mean),
        }
    }

    /// The same kind of duration with the counts' own histogram, or with this mean and σ.
    fn refitted(&self, counts: &DurationCounts, mean: f64, sigma: f64) -> Result<Self> {
        match self.0 {
            Shape::SelfLoop { .. } | Shape::Parametric { .. } => self.tilted(mean),
            Shape::Ferguson {
                ref weights,
                tail_loop,
            } => {
                let cost = counts.length_biased / self.mean();
                let tail_loop =
                    best_tail_loop(counts, tail_loop, cost * weights[weights.len() - 1]);
                Self::ferguson(&best_weights(counts, tail_loop, cost), tail_loop)
            }
            Shape::Gaussian { .. } => Self::gaussian_with_moments(mean, sigma, 4),
            Shape::Csdm { .. } => Self::nearest(Family::Csdm, mean, Spread::Sigma(sigma)),
            Shape::ExtendedCsdm { states, .. } => {
                let fitted = Self::extended_csdm(mean, Spread::Sigma(sigma), states)
                    .or_else(|_| Self::nearest(Family::ExtendedCsdm, mean, Spread::Sigma(sigma)))?;
                if self.log_skip().is_finite() {
                    Ok(fitted)
                } else {
                    fitted.without_skip().tilted(mean)
                }
            }
        }
    }
}

/// The tail loop that fits best, when each expected frame of the tail has this cost.
///
/// Each length-biased visit adds −ln mean to the log-likelihood. The tangent of that term at the
/// present mean is a lower bound, and is a cost for each expected frame. Maximising the bound
/// raises the likelihood.
fn best_tail_loop(counts: &DurationCounts, present: f64, cost: f64) -> f64 {
    let (loops, leaves) = (
        counts.tail_frames(),
        counts.histogram[counts.histogram.len() - 1],
    );
    if present == 0.0 || leaves <= 1e-6 {
        return present;
    }
    // The odds u of looping solve cost u² + (leaves + cost) u = loops.
    let linear = leaves + cost;
    let odds = 2.0 * loops / (linear + (linear * linear + 4.0 * cost * loops).sqrt());
    (odds / (1.0 + odds)).clamp(MIN_TAIL_LOOP, MAX_SELF_LOOP)
}

/// The weights that fit best, up to a factor, when each expected frame has this cost.
fn best_weights(counts: &DurationCounts, tail_loop: f64, cost: f64) -> Vec<f64> {
    let last = counts.histogram.len() - 1;
    let Some(shortest) = counts
        .histogram
        .iter()
        .position(|&count| count > 0.0)
        .filter(|_| cost > 0.0)
    else {
        return counts.histogram.clone();
    };
    let tail_frames = tail_loop / (1.0 - tail_loop);
    let length = |k: usize| k as f64 + if k == last { tail_frames } else { 0.0 };
    let weights = |multiplier: f64| {
        let bins = counts.histogram.iter().enumerate();
        bins.map(move |(k, count)| {
            count / (multiplier + cost * (length(k) - length(shortest)).max(0.0))
        })
    };
    let log = bisect(-700.0, counts.visits.ln() + 1.0, |log| {
        weights(log.exp()).sum::<f64>() <= 1.0
    });
    weights(log.exp()).collect()
}

/// The Gaussian stack whose mean, rather than whose peak, is `mean`.
fn centred(mean: f64, spread: f64, states: usize) -> Result<Duration> {
    let reach = 1.0 + MAX_TILT * spread * spread;
    bisect_for_mean(mean, (-reach, states as f64 + reach), |centre| {
        Duration::new(Shape::Gaussian {
            centre,
            spread,
            states,
        })
    })
}

/// Bisects for the duration with this mean, among those whose mean rises with a parameter.
fn bisect_for_mean(
    mean: f64,
    (mut low, mut high): (f64, f64),
    duration: impl Fn(f64) -> Result<Duration>,
) -> Result<Duration> {
    loop {
        let middle = (low + high) / 2.0;
        let candidate = duration(middle)?;
        let excess = candidate.mean() - mean;
        if excess.abs() <= 1e-12 * mean || high - low <= 1e-15 * (1.0 + middle.abs()) {
            return Ok(candidate);
        }
        if excess > 0.0 {
            high = middle;
        } else {
            low = middle;
        }
    }
}
