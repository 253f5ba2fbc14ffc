//! Brings the scores of unlike systems to one scale.

use serde::{Deserialize, Serialize};

/// With this many classes, a recording's own scores and the training set's count equally.
const PRIOR_CLASSES: f64 = 4.0;

/// The mean and variance of the scores that a system gives to wrong classes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Impostors {
    mean: f64,
    variance: f64,
}

impl Impostors {
    /// From each recording's scores and its true class.
    pub fn of(rows: &[Vec<f64>], truth: &[usize]) -> Self {
        let wrong: Vec<f64> = rows
            .iter()
            .zip(truth)
            .flat_map(|(row, &class)| without(row, class))
            .collect();
        let (mean, variance) = mean_and_variance(&wrong);
        Self { mean, variance }
    }

    /// One recording's scores in standard deviations above a wrong class's.
    ///
    /// Noise and length move all of a recording's scores together, so its own mean and spread are
    /// the better yardstick when there are many classes. With two they would leave only a sign,
    /// so they are drawn towards those of training.
    pub fn standardise(&self, scores: &[f64]) -> Vec<f64> {
        let own_share = scores.len() as f64 / (scores.len() as f64 + PRIOR_CLASSES);
        let blend = |own: f64, trained: f64| own_share * own + (1.0 - own_share) * trained;
        let (mean, variance) = mean_and_variance(scores);
        let (mean, sigma) = (
            blend(mean, self.mean),
            blend(variance, self.variance).sqrt(),
        );
        scores
            .iter()
            .map(|score| {
                if sigma > 0.0 {
                    (score - mean) / sigma
                } else {
                    0.0
                }
            })
            .collect()
    }

    pub fn is_valid(&self) -> bool {
        self.mean.is_finite() && self.variance.is_finite() && self.variance >= 0.0
    }
}

pub(super) fn without(scores: &[f64], class: usize) -> Vec<f64> {
    [&scores[..class], &scores[class + 1..]].concat()
}

pub(crate) fn mean_and_variance(values: &[f64]) -> (f64, f64) {
    let count = values.len().max(1) as f64;
    let mean = values.iter().sum::<f64>() / count;
    (
        mean,
        values
            .iter()
            .map(|value| (value - mean).powi(2))
            .sum::<f64>()
            / count,
    )
}
