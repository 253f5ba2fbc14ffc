//! The weighted sum of several systems' standardised scores, and its probabilities.

use nalgebra::{DMatrix, DVector};
use serde::Serialize;

use crate::error::{Result, check_range, ensure};
use crate::learn::calibration::{Calibration, Trial};
use crate::learn::logistic::{self, Choice};
use crate::learn::normalisation::Moments;
use crate::systems::recogniser::HeldOutScores;

/// The weights are expected to sum to this, in logits for each standard deviation.
const EXPECTED_TOTAL_WEIGHT: f64 = 2.0;
/// A few dozen trials cannot tell good systems apart, so the weights stay near equal without more.
const WEIGHT_SIGMA: f64 = 0.5;

/// How the systems' standardised scores are weighted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub enum Weights {
    /// All alike, as in Graciarena et al.
    Equal,
    /// By how well each system does on training recordings that it was not trained on.
    #[default]
    Learned,
}

#[derive(Clone, Debug)]
pub(crate) struct Combiner {
    /// The moments of all the scores that each system gave in training. The right classes' count
    /// too: with two classes, the wrong ones' alone can have no spread.
    pub moments: Vec<Moments>,
    /// With this many classes, a recording's own moments and those of training count equally.
    pub prior_classes: f64,
    /// Not negative, and summing to one.
    pub weights: Vec<f64>,
    pub calibration: Calibration,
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
            moments: scores
                .iter()
                .map(|rows| Moments::of(&rows.concat()))
                .collect(),
            prior_classes: 20.0,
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

    pub fn check(&self) -> Result<()> {
        for &weight in &self.weights {
            check_range("a system's weight", weight, 0.0..=1.0)?;
        }
        check_range(
            "the prior's number of classes",
            self.prior_classes,
            0.0..=1e6,
        )?;
        ensure(
            self.moments.len() == self.weights.len(),
            "each system needs a weight and moments",
        )
    }

    /// A row for each system and a column for each class, in standard deviations above the mean.
    ///
    /// Noise and length move all of a recording's scores together, so its own mean and spread are
    /// the better scale when there are many classes. With two they would leave only a sign, so they
    /// are drawn towards those of training.
    fn standardised(&self, by_system: &[Vec<f64>]) -> DMatrix<f64> {
        let rows = self
            .moments
            .iter()
            .zip(by_system)
            .flat_map(|(trained, scores)| {
                trained
                    .updated(self.prior_classes, scores)
                    .z_norm()
                    .apply_to_all(scores)
            });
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
        let fitted = logistic::fit(&choices, &prior, &DVector::repeat(systems, WEIGHT_SIGMA))
            .map(|weight| weight.max(0.0));
        if fitted.sum() > 0.0 {
            self.weights = fitted.unscale(fitted.sum()).data.into();
        }
    }
}

/// The scores that an unknown bird might get: those of the wrong classes, with the right class's
/// lead shared out among them, since a discriminative system's scores keep their sum.
fn as_unknown(scores: &[f64], class: usize) -> Vec<f64> {
    let wrong = [&scores[..class], &scores[class + 1..]].concat();
    let rise = Moments::of(scores).mean - Moments::of(&wrong).mean;
    wrong.iter().map(|score| score + rise).collect()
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
