//! Makes the scores of unlike models comparable, and joins them into a score for each class.

use super::background::FLOOR;
use crate::learn::logistic::log_sum_exp;
use crate::learn::normalisation::{Moments, ZNorm};

/// What all models score on other birds counts as this many recordings for each one.
const PRIOR_RECORDINGS: f64 = 3.0;
/// No model's σ is taken to be less, in nats a frame.
const MIN_SIGMA: f64 = 0.1;
/// Near zero all of a class's models count alike, which with a few recordings a class is far
/// better than trusting the best.
pub(super) const SHARPNESS: f64 = 0.15;

/// One for each model, from its scores on other classes, which may be few or none.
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
