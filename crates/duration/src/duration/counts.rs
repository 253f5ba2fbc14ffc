//! The expected counts of the visits to one segment, from the E-step of Baum-Welch.
//!
//! A censored visit counts with the whole length that it is expected to have had, so that the
//! M-step is that of complete data.

use super::{Duration, Structure};

/// The expected visits to one segment.
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct DurationCounts {
    /// Visits, skips included.
    pub visits: f64,
    /// The sum of their lengths.
    pub frames: f64,
    /// The sum of their squared lengths. It is 0 unless the E-step was asked for lengths.
    pub squares: f64,
    /// For a stack that is fitted to a histogram, the visits of 0, 1, 2, … frames, with a bin for
    /// each of its weights. It is empty for other durations.
    pub histogram: Vec<f64>,
    /// The number of visits that a sequence began inside. A sequence is likelier to begin inside a
    /// long visit, so each of these has the probability pmf(length) / mean.
    pub length_biased: f64,
}

impl DurationCounts {
    pub fn add(&mut self, other: &Self, weight: f64) {
        self.visits += weight * other.visits;
        self.frames += weight * other.frames;
        self.squares += weight * other.squares;
        self.length_biased += weight * other.length_biased;
        for (count, other) in self.histogram.iter_mut().zip(&other.histogram) {
            *count += weight * other;
        }
    }

    /// The expected counts of one visit that is drawn from `duration`, with a histogram of `bins`
    /// bins.
    pub fn of_one_visit(duration: &Duration, bins: usize) -> Self {
        let structure = duration.structure();
        let (mean, variance) = structure.moments();
        let mut histogram: Vec<f64> = (0..bins).map(|frames| structure.pmf(frames)).collect();
        if let (Some(last), Structure::Stack(stack)) = (histogram.last_mut(), &structure) {
            *last = structure
                .sub_states(stack.states().max(bins - 1))
                .log_reached[bins - 2]
                .exp();
        }
        Self {
            visits: 1.0,
            frames: mean,
            squares: variance + mean * mean,
            histogram,
            length_biased: 0.0,
        }
    }

    pub fn mean(&self) -> f64 {
        self.frames / self.visits
    }

    /// The σ of the visits, approximately corrected for length bias.
    pub fn sigma(&self) -> f64 {
        let variance = (self.squares / self.visits - self.mean().powi(2)).max(0.0);
        if self.length_biased == 0.0 {
            return variance.sqrt();
        }
        // Exact for a gamma distribution, to first order in its squared coefficient of variation.
        let biased = self.length_biased / self.visits;
        (variance / (1.0 + biased * (2.0 - biased) * variance / self.mean().powi(2))).sqrt()
    }

    /// The total number of frames by which the visits in the last bin outlasted that bin's length.
    pub fn tail_frames(&self) -> f64 {
        let counted: f64 = self
            .histogram
            .iter()
            .enumerate()
            .map(|(k, count)| k as f64 * count)
            .sum();
        let beyond = self.frames - counted;
        // `frames` is a sum of occupancies, so a tiny difference is rounding error.
        if beyond > 1e-9 * self.frames {
            beyond
        } else {
            0.0
        }
    }

    /// Each length above zero whose count is not negligible, with that count. The last bin is given
    /// its mean length.
    pub fn lengths(&self) -> Vec<(usize, f64)> {
        let last = self.histogram.len() - 1;
        let bins = self.histogram.iter().copied().enumerate().skip(1);
        let beyond = |k: usize, count: f64| match k == last {
            true => (self.tail_frames() / count).round() as usize,
            false => 0,
        };
        bins.filter(|&(_, count)| count > 1e-12 * self.visits)
            .map(|(k, count)| (k + beyond(k, count), count))
            .collect()
    }
}
