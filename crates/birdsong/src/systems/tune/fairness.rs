//! Makes the scores of unlike models comparable, and joins them into a score for each class.

use serde::{Deserialize, Serialize};

use super::background::FLOOR;
use crate::fusion::mean_and_variance;

/// What all models score on other birds counts as this many recordings for each one.
const PRIOR_RECORDINGS: f64 = 3.0;
/// No model's σ is taken to be less, in nats a frame.
const LEAST_SIGMA: f64 = 0.1;
/// How much more a class's best models count than its others. Near zero all count alike, which
/// with a few recordings a class is far better than trusting the best.
const SHARPNESS: f64 = 0.15;

/// What a model scores on recordings of other classes. A plain or a common sound scores high
/// there, and has to score higher still to count.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Yardstick {
    mean: f64,
    sigma: f64,
}

impl Yardstick {
    /// One for each model, from its scores on other classes, which may be few or none.
    pub fn of_each(impostor_scores: &[Vec<f64>]) -> Vec<Self> {
        let all = impostor_scores.concat();
        let (prior_mean, prior_variance) = if all.is_empty() {
            (FLOOR / 2.0, 1.0)
        } else {
            mean_and_variance(&all)
        };
        let shrunk = |scores: &Vec<f64>| {
            let own_share = scores.len() as f64 / (scores.len() as f64 + PRIOR_RECORDINGS);
            let blend = |own: f64, prior: f64| own_share * own + (1.0 - own_share) * prior;
            let (mean, variance) = mean_and_variance(scores);
            Self {
                mean: blend(mean, prior_mean),
                sigma: blend(variance, prior_variance).sqrt().max(LEAST_SIGMA),
            }
        };
        impostor_scores.iter().map(shrunk).collect()
    }

    pub fn standardise(&self, score: f64) -> f64 {
        (score - self.mean) / self.sigma
    }

    pub fn is_valid(&self) -> bool {
        self.mean.abs() < 1e9 && (LEAST_SIGMA..1e9).contains(&self.sigma)
    }
}

/// A class's score from its models' standardised scores.
pub(super) fn class_score(scores: &[f64]) -> f64 {
    soft_maximum(scores, SHARPNESS)
}

/// The logarithm of the mean of exp(`sharpness` × score), over `sharpness`.
pub(super) fn soft_maximum(scores: &[f64], sharpness: f64) -> f64 {
    let highest = scores.iter().copied().fold(f64::MIN, f64::max);
    let shares = scores
        .iter()
        .map(|score| (sharpness * (score - highest)).exp());
    highest + (shares.sum::<f64>() / scores.len() as f64).ln() / sharpness
}
