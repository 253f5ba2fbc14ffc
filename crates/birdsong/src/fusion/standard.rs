//! Brings the scores of unlike systems to one scale.

use serde::{Deserialize, Serialize};

/// With this many classes, a recording's own scores and the training set's count equally.
const PRIOR_CLASSES: f64 = 20.0;

/// The mean and variance of all the scores that a system gave in training.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Yardstick {
    mean: f64,
    variance: f64,
}

impl Yardstick {
    /// The right classes' scores count too: with two classes, the wrong ones' alone can have no
    /// spread, and would make any doubt look like a clear lead.
    pub fn of(rows: &[Vec<f64>]) -> Self {
        let (mean, variance) = mean_and_variance(&rows.concat());
        Self { mean, variance }
    }

    /// One recording's scores in standard deviations above the mean.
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

/// The scores that an unknown bird might get: those of the wrong classes, with the right class's
/// lead shared out among them, since a discriminative system's scores keep their sum.
pub(super) fn as_unknown(scores: &[f64], class: usize) -> Vec<f64> {
    let wrong = [&scores[..class], &scores[class + 1..]].concat();
    let rise = mean_and_variance(scores).0 - mean_and_variance(&wrong).0;
    wrong.iter().map(|score| score + rise).collect()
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
