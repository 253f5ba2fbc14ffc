//! The decision rule of older identifiers. It is a weighted sum of scores that are standardised
//! within each recording. A recording of steady noise gets probability zero.

use nalgebra::{DMatrix, DVector};

use super::presence::{FusedScores, Probabilities};
use super::steadiness::is_steady;
use crate::error::{Result, check_range, ensure};
use crate::features::spectrogram::Spectrogram;
use crate::identify::decision::DecisionRule;
use crate::learn::normalisation::Moments;
use crate::sound::recording::Recording;

#[derive(Clone, Debug)]
pub(crate) struct Combiner {
    /// The mean and variance of all the scores that each system gave in training. They include the
    /// correct classes' scores, since with two classes the wrong ones alone may not vary.
    pub moments: Vec<Moments>,
    /// The weight of those moments as a prior, in classes. With this many classes, they count as
    /// much as the recording's own.
    pub prior_classes: f64,
    /// Not negative, and summing to one.
    pub weights: Vec<f64>,
    pub calibration: Probabilities,
    /// The spectrogram that the test for steady noise uses.
    pub steadiness: Spectrogram,
    /// For each class, the length of recording under which the test for steady noise does not
    /// apply.
    pub steady_seconds: Vec<f64>,
}

impl DecisionRule for Combiner {
    fn weights(&self) -> &[f64] {
        &self.weights
    }

    fn decide(&self, recording: &Recording, by_system: &[Vec<f64>]) -> Result<Vec<(f64, f64)>> {
        let fused = self.fuse(by_system);
        let mut probabilities = self.calibration.probabilities(&fused);
        if is_steady(&self.steadiness.analyse(recording)?.0) {
            let is_silent = recording.samples().iter().all(|&sample| sample == 0.0);
            for (class, probability) in probabilities.iter_mut().enumerate() {
                let longest = self.steady_seconds.get(class).copied().unwrap_or(0.0);
                if is_silent || recording.seconds() >= longest {
                    *probability = 0.0;
                }
            }
        }
        Ok(fused.scores.into_iter().zip(probabilities).collect())
    }
}

impl Combiner {
    /// One score for each class, from each system's score for each class.
    fn fuse(&self, by_system: &[Vec<f64>]) -> FusedScores {
        let weights = DVector::from_column_slice(&self.weights);
        let mut fused = FusedScores {
            scores: self.standardised(by_system).tr_mul(&weights).data.into(),
            level: 0.0,
            spread: 0.0,
            level_by_system: Vec::new(),
        };
        for ((trained, scores), weight) in self.moments.iter().zip(by_system).zip(&weights) {
            let (scale, own) = (
                trained.z_norm(),
                trained.updated(self.prior_classes, scores),
            );
            let level = scale.apply(Moments::of(scores).mean);
            fused.level_by_system.push(level);
            fused.level += weight * level;
            fused.spread += weight * scale.apply(scale.mean + own.z_norm().sigma);
        }
        fused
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
    /// Noise and length move all of a recording's scores together, so with many classes its own
    /// mean and deviation are the better scale. With two classes they would leave only a sign, so
    /// they are shrunk towards those of training.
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
}
