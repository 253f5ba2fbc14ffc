//! Re-estimating a duration from expected counts.

use super::design::gaussian_states;
use super::{Duration, Family, MAX_SELF_LOOP, MIN_ENTER, MIN_SPREAD, Shape};
use crate::Result;

/// The strongest tilt tried, in nats per frame.
const MAX_TILT: f64 = 40.0;

/// A segment that is always skipped keeps this mean, and so remains a duration.
const MIN_MEAN: f64 = 1e-9;

/// What Baum-Welch expects of one segment.
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct DurationCounts {
    /// Visits, skips included.
    pub visits: f64,
    /// The sum of their lengths.
    pub frames: f64,
    /// The sum of their squared lengths. Gathered only for free durations.
    pub squares: f64,
    /// Visits by the weights of a free [`Shape::Ferguson`]; otherwise empty.
    pub histogram: Vec<f64>,
}

impl DurationCounts {
    pub fn add(&mut self, other: &Self, weight: f64) {
        self.visits += weight * other.visits;
        self.frames += weight * other.frames;
        self.squares += weight * other.squares;
        for (count, other) in self.histogram.iter_mut().zip(&other.histogram) {
            *count += weight * other;
        }
    }

    /// What one visit is expected to add.
    pub fn of_one_visit(duration: &Duration) -> Self {
        let (mean, variance) = duration.structure().moments();
        let histogram = match duration.shape() {
            Shape::Ferguson { weights, .. } => weights.clone(),
            _ => Vec::new(),
        };
        Self {
            visits: 1.0,
            frames: mean,
            squares: variance + mean * mean,
            histogram,
        }
    }

    pub fn mean(&self) -> f64 {
        self.frames / self.visits
    }

    pub fn sigma(&self) -> f64 {
        (self.squares / self.visits - self.mean().powi(2))
            .max(0.0)
            .sqrt()
    }
}

impl Duration {
    /// The pmf times θᵏ, with the θ that gives this mean, or the nearest mean that it can have.
    ///
    /// Every shape keeps its form and its states under such a tilt, and the mean is the tilt's
    /// sufficient statistic, so this is an exact M-step.
    pub(crate) fn tilted(&self, mean: f64) -> Result<Self> {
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
            Shape::Gaussian { spread, states, .. } => centred(mean, spread, states),
            Shape::Ferguson {
                ref weights,
                tail_loop,
            } => solve(mean, tilts(tail_loop), |tilt| {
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
            } => solve(mean, tilts(self_loop), |tilt| {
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

    /// As [`tilted`](Self::tilted), but the cut of a Gaussian stack moves with its mean.
    pub(crate) fn moved(&self, mean: f64) -> Result<Self> {
        match self.0 {
            Shape::Gaussian { spread, .. } => centred(mean, spread, gaussian_states(mean, spread)),
            _ => self.tilted(mean),
        }
    }

    /// The same kind of duration with the counts' own histogram, or their mean and this σ.
    pub(crate) fn refitted(&self, counts: &DurationCounts, sigma: f64) -> Result<Self> {
        let mean = counts.mean();
        match self.0 {
            Shape::SelfLoop { .. } => self.tilted(mean),
            Shape::Ferguson { tail_loop, .. } => {
                let histogram = &counts.histogram;
                let counted: f64 = histogram
                    .iter()
                    .enumerate()
                    .map(|(k, count)| k as f64 * count)
                    .sum();
                let loops = counts.frames - counted;
                let leaves = histogram[histogram.len() - 1];
                let tail_loop = if tail_loop > 0.0 && leaves > 1e-6 {
                    (loops / (loops + leaves)).clamp(0.0, MAX_SELF_LOOP)
                } else {
                    tail_loop
                };
                Self::ferguson(histogram, tail_loop)
            }
            Shape::Gaussian { .. } => {
                // Cutting the curve off below one frame narrows it, so widen it to make up.
                let (sigma, mut spread) = (sigma.max(MIN_SPREAD), sigma.max(MIN_SPREAD));
                let states = gaussian_states(mean, sigma);
                for _ in 0..4 {
                    let achieved = centred(mean, spread, states)?.sigma();
                    spread = (spread * sigma / achieved.max(sigma / 2.0)).max(MIN_SPREAD);
                }
                centred(mean, spread, states)
            }
            Shape::Csdm { .. } => Self::nearest(Family::Csdm, mean, sigma),
            Shape::ExtendedCsdm { states, .. } => {
                let fitted = Self::extended_csdm(mean, sigma * sigma, states)
                    .or_else(|_| Self::nearest(Family::ExtendedCsdm, mean, sigma))?;
                if self.log_skip().is_finite() {
                    Ok(fitted)
                } else {
                    fitted.without_skip().tilted(mean)
                }
            }
        }
    }
}

/// The Gaussian stack whose mean, rather than whose peak, is `mean`.
fn centred(mean: f64, spread: f64, states: usize) -> Result<Duration> {
    let reach = 1.0 + MAX_TILT * spread * spread;
    solve(mean, (-reach, states as f64 + reach), |centre| {
        Duration::new(Shape::Gaussian {
            centre,
            spread,
            states,
        })
    })
}

/// Bisects for the duration with this mean, among those whose mean rises with a parameter.
fn solve(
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
