//! Z-normalises the call models' scores, and combines them into a score for each class.

use super::background::FLOOR;
use crate::learn::logistic::log_sum_exp;
use crate::learn::normalisation::{Moments, ZNorm};

/// Each model's z-normalisation has a prior from all models' scores on other birds. That prior is
/// worth this many recordings.
const PRIOR_RECORDINGS: f64 = 3.0;
/// No model's σ is taken to be less, in nats a frame.
const MIN_SIGMA: f64 = 0.1;
/// The sharpness of the soft maximum. It is near zero, so a class's models count almost equally.
/// With a few recordings for each class, that is far more accurate than taking the best model.
pub(super) const SHARPNESS: f64 = 0.15;

/// The z-normalisation of each model, from its scores on other classes, of which there may be few
/// or none.
pub(super) fn z_norms(impostor_scores: &[Vec<f64>]) -> Vec<ZNorm> {
    let prior = match &impostor_scores.concat()[..] {
        [] => Moments {
            mean: FLOOR / 2.0,
            variance: 1.0,
        },
        all => Moments::of(all),
    };
    let each = impostor_scores
        .iter()
        .map(|scores| prior.updated(PRIOR_RECORDINGS, scores));
    each.map(|moments| moments.z_norm().with_min_sigma(MIN_SIGMA))
        .collect()
}

/// The logarithm of the mean of exp(`sharpness` × score), over `sharpness`.
pub(super) fn soft_maximum(scores: &[f64], sharpness: f64) -> f64 {
    let sharpened = Vec::from_iter(scores.iter().map(|score| sharpness * score));
    (log_sum_exp(&sharpened) - (scores.len() as f64).ln()) / sharpness
}
