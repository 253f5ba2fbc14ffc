//! The weighted sum of several systems' standardised scores, and its probabilities.

use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

use super::Weights;
use super::calibration::{Calibration, Trial};
use super::logit::{self, Choice};
use super::standard::{Yardstick, as_unknown};
use crate::HeldOutScores;

/// The weights are expected to sum to this, in logits for each standard deviation.
const EXPECTED_TOTAL_WEIGHT: f64 = 2.0;
/// A few dozen trials cannot tell good systems apart, so the weights stay near equal without more.
const WEIGHT_SIGMA: f64 = 0.5;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Combiner {
    yardsticks: Vec<Yardstick>,
    /// Not negative, and summing to one.
    weights: Vec<f64>,
    calibration: Calibration,
}

impl Combiner {
    /// Fits to each system's scores of recordings whose classes are `truth`. Unless these were
    /// `held_out` of training, they give only the scale.
    pub fn fit(
        scores: &[HeldOutScores],
        truth: &[usize],
        classes: usize,
        held_out: bool,
        weights: Weights,
    ) -> Self {
        let mut combiner = Self {
            yardsticks: scores.iter().map(|rows| Yardstick::of(rows)).collect(),
            weights: vec![1.0 / scores.len() as f64; scores.len()],
            calibration: Calibration::fit(&[], classes),
        };
        if !held_out {
            return combiner;
        }
        let by_recording: Vec<Vec<Vec<f64>>> = (0..truth.len())
            .map(|row| scores.iter().map(|rows| rows[row].clone()).collect())
            .collect();
        if weights == Weights::Learned {
            combiner.learn_weights(&by_recording, truth);
        }
        let trial = |(by_system, &class): (&Vec<Vec<f64>>, &usize)| {
            let others: Vec<_> = by_system
                .iter()
                .map(|scores| as_unknown(scores, class))
                .collect();
            Trial {
                scores: combiner.fuse(by_system),
                class,
                scores_as_unknown: combiner.fuse(&others),
            }
        };
        let trials: Vec<Trial> = by_recording.iter().zip(truth).map(trial).collect();
        Self {
            calibration: Calibration::fit(&trials, classes),
            ..combiner
        }
    }

    /// One score for each class, from each system's score for each class.
    pub fn fuse(&self, by_system: &[Vec<f64>]) -> Vec<f64> {
        self.standardised(by_system)
            .tr_mul(&DVector::from_column_slice(&self.weights))
            .data
            .into()
    }

    pub fn probabilities(&self, fused: &[f64]) -> Vec<f64> {
        self.calibration.probabilities(fused)
    }

    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    pub fn is_valid_for(&self, systems: usize) -> bool {
        (self.weights.len(), self.yardsticks.len()) == (systems, systems)
            && self
                .weights
                .iter()
                .all(|weight| (0.0..=1.0).contains(weight))
            && self.yardsticks.iter().all(Yardstick::is_valid)
            && self.calibration.is_valid()
    }

    /// A row for each system and a column for each class.
    fn standardised(&self, by_system: &[Vec<f64>]) -> DMatrix<f64> {
        let rows = self
            .yardsticks
            .iter()
            .zip(by_system)
            .flat_map(|(yardstick, scores)| yardstick.standardise(scores));
        DMatrix::from_row_iterator(by_system.len(), by_system[0].len(), rows)
    }

    fn learn_weights(&mut self, by_recording: &[Vec<Vec<f64>>], truth: &[usize]) {
        let choice = |(by_system, &right): (&Vec<_>, &usize)| Choice {
            options: self.standardised(by_system),
            right,
            count: 1.0,
        };
        let choices: Vec<Choice> = by_recording.iter().zip(truth).map(choice).collect();
        let systems = self.weights.len();
        let prior = DVector::repeat(systems, EXPECTED_TOTAL_WEIGHT / systems as f64);
        let fitted = logit::fit(&choices, &prior, &DVector::repeat(systems, WEIGHT_SIGMA))
            .map(|weight| weight.max(0.0));
        if fitted.sum() > 0.0 {
            self.weights = fitted.unscale(fitted.sum()).data.into();
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};
    use rand_distr::StandardNormal;

    use super::*;

    #[test]
    fn a_system_that_knows_nothing_gets_no_weight_whatever_its_scale() {
        let mut random = StdRng::seed_from_u64(2);
        let truth: Vec<usize> = (0..400).map(|row| row % 20).collect();
        let scores = [(2.0, 0.001), (0.0, 1000.0)].map(|(separation, scale)| {
            let mut score = |right: bool| {
                scale * (random.sample::<f64, _>(StandardNormal) + separation * f64::from(right))
            };
            truth
                .iter()
                .map(|&right| (0..20).map(|class| score(class == right)).collect())
                .collect()
        });
        assert!(Combiner::fit(&scores, &truth, 20, true, Weights::Learned).weights[0] > 0.9);
        assert_eq!(
            Combiner::fit(&scores, &truth, 20, true, Weights::Equal).weights,
            [0.5, 0.5]
        );
    }
}
