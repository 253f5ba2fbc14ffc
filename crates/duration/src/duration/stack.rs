//! The distribution of a Ferguson stack.

use super::DurationCounts;

/// When fits are compared, a log-probability is at least this, so that sums stay finite.
pub(super) const MIN_LOG: f64 = -1e3;

/// Weights α₀ to αₙ and the loop of the nth state (thesis eq. 2.12).
#[derive(Debug, Clone)]
pub(crate) struct Stack {
    pub weights: Vec<f64>,
    pub tail_loop: f64,
}

impl Stack {
    pub fn gaussian(centre: f64, spread: f64, states: usize) -> Self {
        // The samples are taken relative to the highest, so that they cannot all underflow however
        // far away the centre is.
        let peak = centre.round().clamp(1.0, states as f64);
        let sample =
            |k: f64| ((peak - k) * (k + peak - 2.0 * centre) / (2.0 * spread * spread)).exp();
        let mut weights = vec![0.0];
        weights.extend((1..=states).map(|k| sample(k as f64)));
        normalise(&mut weights);
        Self {
            weights,
            tail_loop: 0.0,
        }
    }

    pub fn states(&self) -> usize {
        self.weights.len() - 1
    }

    pub fn pmf(&self, frames: usize) -> f64 {
        let n = self.states();
        match frames.checked_sub(n) {
            None => self.weights[frames],
            Some(loops) => {
                self.weights[n] * (1.0 - self.tail_loop) * self.tail_loop.powf(loops as f64)
            }
        }
    }

    /// The logarithm of the pmf, which does not underflow far out in the tail.
    pub fn log_pmf(&self, frames: usize) -> f64 {
        let n = self.states();
        if frames <= n {
            return self.pmf(frames).ln();
        }
        self.pmf(n).ln() + (frames - n) as f64 * self.tail_loop.ln()
    }

    /// The log-likelihood of the counted visits. Their histogram has at least as many bins as the
    /// stack has weights.
    pub fn log_likelihood(&self, counts: &DurationCounts) -> f64 {
        let bins = counts.histogram.iter().enumerate();
        let counted: f64 = bins
            .map(|(frames, count)| count * self.log_pmf(frames).max(MIN_LOG))
            .sum();
        counted + counts.tail_frames() * self.tail_loop.ln().max(MIN_LOG)
    }

    /// The mean and the variance.
    pub fn moments(&self) -> (f64, f64) {
        let n = self.states();
        let leave = 1.0 - self.tail_loop;
        let loops = self.tail_loop / leave;
        let lengths = || {
            let length = move |k: usize| k as f64 + if k == n { loops } else { 0.0 };
            self.weights
                .iter()
                .enumerate()
                .map(move |(k, &weight)| (length(k), weight))
        };
        let mean: f64 = lengths().map(|(length, weight)| weight * length).sum();
        let between: f64 = lengths()
            .map(|(length, weight)| weight * (length - mean).powi(2))
            .sum();
        (mean, between + self.weights[n] * loops / leave)
    }
}

/// Scales weights to add up to one, and sets denormal ones to zero.
pub(super) fn normalise(weights: &mut [f64]) {
    let sum: f64 = weights.iter().sum();
    for weight in weights {
        let share = *weight / sum;
        *weight = if share.is_normal() { share } else { 0.0 };
    }
}
