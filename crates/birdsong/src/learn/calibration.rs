//! Turns fused scores into probabilities, with room left for "none of these".

use nalgebra::{DMatrix, DVector};

use super::logistic::{self, Choice};
use crate::error::{Result, check_range};

/// The share of recordings that is taken to hold none of the classes.
const UNKNOWN_SHARE: f64 = 0.25;
/// Before any trial, a class is accepted from this score up...
const EXPECTED_THRESHOLD: f64 = 2.2;
/// ...or from this share of the highest standardised score that so few classes allow.
const EXPECTED_SHARE_OF_HIGHEST: f64 = 0.5;
const EXPECTED_UNKNOWN_LOGIT: f64 = 5.0;
const RELATIVE_SLOPE_SIGMA: f64 = 0.5;
const OFFSET_SIGMA: f64 = 2.0;
/// Keeps the probabilities in the order of the scores, however badly the trials went.
const MIN_SLOPE: f64 = 0.01;

/// A class's logit is `slope × score`, and that of "none of these" is a constant.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Calibration {
    pub slope: f64,
    pub unknown_logit: f64,
}

/// A recording that was left out of training.
pub(crate) struct Trial {
    pub scores: Vec<f64>,
    pub class: usize,
    /// Its scores had its class not been offered, which stand for those of an unknown bird.
    pub scores_as_unknown: Vec<f64>,
}

impl Calibration {
    pub fn fit(trials: &[Trial], classes: usize) -> Self {
        let choice = |scores: &[f64], right, count| {
            let features = scores
                .iter()
                .flat_map(|&score| [score, 0.0])
                .chain([0.0, 1.0]);
            Choice {
                options: DMatrix::from_iterator(2, scores.len() + 1, features),
                right,
                count,
            }
        };
        let choices: Vec<Choice> = (trials.iter())
            .flat_map(|trial| {
                let unknown = choice(&trial.scores_as_unknown, classes - 1, UNKNOWN_SHARE);
                [
                    choice(&trial.scores, trial.class, 1.0 - UNKNOWN_SHARE),
                    unknown,
                ]
            })
            .collect();
        let highest = (classes as f64 - 1.0).sqrt();
        let threshold = EXPECTED_THRESHOLD.min(EXPECTED_SHARE_OF_HIGHEST * highest);
        let prior = DVector::from_vec(vec![
            EXPECTED_UNKNOWN_LOGIT / threshold,
            EXPECTED_UNKNOWN_LOGIT,
        ]);
        let fitted = logistic::fit(
            &choices,
            &prior,
            &DVector::from_vec(vec![RELATIVE_SLOPE_SIGMA * prior[0], OFFSET_SIGMA]),
        );
        Self {
            slope: fitted[0].max(MIN_SLOPE),
            unknown_logit: fitted[1],
        }
    }

    /// Each class's probability. What they leave of one is that of none.
    pub fn probabilities(&self, scores: &[f64]) -> Vec<f64> {
        let logits: Vec<f64> = scores
            .iter()
            .map(|score| self.slope * score)
            .chain([self.unknown_logit])
            .collect();
        let mut probabilities = logistic::softmax(&logits);
        probabilities.pop();
        probabilities
    }

    pub fn check(&self) -> Result<()> {
        check_range("the slope", self.slope, MIN_SLOPE..=1e6)?;
        check_range("the logit of no class", self.unknown_logit, -1e6..=1e6)
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};
    use rand_distr::StandardNormal;

    use super::*;

    #[test]
    fn gaussian_scores_give_the_closed_form() {
        let (classes, separation, mut random) = (30, 1.6, StdRng::seed_from_u64(1));
        let trial = |_| {
            let mut scores: Vec<f64> = (0..classes)
                .map(|_| random.sample(StandardNormal))
                .collect();
            scores[0] += separation;
            Trial {
                scores_as_unknown: scores[1..].to_vec(),
                scores,
                class: 0,
            }
        };
        let fitted = Calibration::fit(&(0..3000).map(trial).collect::<Vec<_>>(), classes);
        // Unit Gaussians that are d apart have the log-likelihood ratio d × score − d² / 2.
        approx::assert_abs_diff_eq!(fitted.slope, separation, epsilon = 0.06);
        approx::assert_abs_diff_eq!(
            fitted.unknown_logit,
            separation * separation / 2.0 + 10f64.ln(),
            epsilon = 0.15
        );
    }
}
