//! What Baum-Welch expects of the visits to one segment.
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
    /// The sum of their squared lengths. Gathered only with the lengths.
    pub squares: f64,
    /// Visits by the weights of a stack that learns from them; otherwise empty.
    pub histogram: Vec<f64>,
    /// The visits that a sequence began inside. A long visit is likelier to be met so, which gives
    /// each of these the probability pmf(length) / mean.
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

    /// What one visit is expected to add to counts with a histogram of `bins`.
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

    /// The σ of the visits, less about what length bias adds to it.
    pub fn sigma(&self) -> f64 {
        let variance = (self.squares / self.visits - self.mean().powi(2)).max(0.0);
        if self.length_biased == 0.0 {
            return variance.sqrt();
        }
        // Exact for a gamma distribution, to first order in its squared coefficient of variation.
        let biased = self.length_biased / self.visits;
        (variance / (1.0 + biased * (2.0 - biased) * variance / self.mean().powi(2))).sqrt()
    }

    /// The frames that visits in the histogram's last bin lasted beyond it.
    pub fn tail_frames(&self) -> f64 {
        let counted: f64 = self
            .histogram
            .iter()
            .enumerate()
            .map(|(k, count)| k as f64 * count)
            .sum();
        let beyond = self.frames - counted;
        // Frames are summed from occupancies, which are only so exact.
        if beyond > 1e-9 * self.frames {
            beyond
        } else {
            0.0
        }
    }

    /// Each length above zero that matters, with its count. The last bin is at its mean.
    pub fn lengths(&self) -> Vec<(usize, f64)> {
        let last = self.histogram.len() - 1;
        let bins = self.histogram.iter().copied().enumerate().skip(1);
        bins.filter(|&(_, count)| count > 1e-12 * self.visits)
            .map(|(k, count)| {
                (
                    if k == last {
                        k + (self.tail_frames() / count).round() as usize
                    } else {
                        k
                    },
                    count,
                )
            })
            .collect()
    }
}
