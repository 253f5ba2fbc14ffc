//! The weighted sum of several systems' standardised scores, and its probabilities.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};
use serde::Serialize;

use crate::error::{Result, check_range, ensure};
use crate::learn::calibration::{Calibration, Presence, Scored, Trial};
use crate::learn::logistic::{self, Choice};
use crate::learn::normalisation::Moments;
use crate::systems::recogniser::HeldOutScores;

/// The weights are expected to sum to this, in logits for each standard deviation.
const EXPECTED_TOTAL_WEIGHT: f64 = 2.0;
/// A few dozen trials cannot tell good systems apart, so the weights stay near equal without more.
const WEIGHT_SIGMA: f64 = 0.5;

/// The share of recordings that is taken to hold several of the classes, if there are enough.
const MIXED_SHARE: f64 = 2.0 / 3.0;
const CLASSES_OF_A_CHORUS: f64 = 30.0;
/// The share of the rest that is taken to hold an unknown bird.
const UNKNOWN_SHARE: f64 = 0.25;
/// How much other sound there is taken to be for each recording of birds.
const OTHER_SOUND_SHARE: f64 = 0.1;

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
    /// Fits to each system's scores of tests that hold the classes in `truth`. Unless these were
    /// `held_out` of training, they give only the scale, and what is no bird.
    pub fn fit(
        scores: &[HeldOutScores],
        truth: &[Vec<usize>],
        held_out: bool,
        weights: Weights,
    ) -> Self {
        let tests_of = |birds: Range<usize>| -> Vec<Test<'_>> {
            let chosen = truth
                .iter()
                .enumerate()
                .filter(|(_, classes)| birds.contains(&classes.len()));
            chosen
                .map(|(row, classes)| Test {
                    by_system: scores.iter().map(|rows| rows[row].clone()).collect(),
                    classes,
                })
                .collect()
        };
        let (others, singles, mixtures) = (tests_of(0..1), tests_of(1..2), tests_of(2..usize::MAX));
        let classes = scores[0][0].len();
        let moments_of = |system: usize| {
            Moments::of(&Vec::from_iter(
                singles
                    .iter()
                    .flat_map(|test| &test.by_system[system])
                    .copied(),
            ))
        };
        let mut combiner = Self {
            moments: (0..scores.len()).map(moments_of).collect(),
            prior_classes: 20.0,
            weights: vec![1.0 / scores.len() as f64; scores.len()],
            calibration: Calibration::Presence(Presence::fit(&[], &[], classes, false)),
        };
        if held_out && weights == Weights::Learned && scores.len() > 1 {
            combiner.learn_weights(&singles);
        }

        // Several of a few classes seldom sing at once, and other birds are all the more common.
        let mixed_share = MIXED_SHARE * (classes as f64 / CLASSES_OF_A_CHORUS).min(1.0);
        let unknown: Vec<Test<'_>> = singles.iter().map(Test::as_unknown).collect();
        let trials = |tests: &[Test<'_>], share: f64| -> Vec<Trial> {
            let count = share * singles.len() as f64 / tests.len() as f64;
            tests
                .iter()
                .map(|test| combiner.trial(test, count))
                .collect()
        };
        let single_share = (1.0 - mixed_share) * (1.0 - UNKNOWN_SHARE);
        let kinds = [
            (&singles, single_share),
            (&mixtures, mixed_share),
            (&unknown, 1.0 - mixed_share - single_share),
        ];
        let birds = Vec::from_iter(
            kinds
                .into_iter()
                .flat_map(|(tests, share)| trials(tests, share)),
        );
        let presence = Presence::fit(
            &birds,
            &trials(&others, OTHER_SOUND_SHARE),
            classes,
            held_out,
        );
        Self {
            calibration: Calibration::Presence(presence),
            ..combiner
        }
    }

    fn trial(&self, Test { by_system, classes }: &Test<'_>, count: f64) -> Trial {
        Trial {
            scored: self.fuse(by_system),
            present: classes.to_vec(),
            count,
        }
    }

    /// One score for each class, from each system's score for each class.
    pub fn fuse(&self, by_system: &[Vec<f64>]) -> Scored {
        let weights = DVector::from_column_slice(&self.weights);
        let mut fused = Scored {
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

    fn learn_weights(&mut self, singles: &[Test<'_>]) {
        let choice = |test: &Test<'_>| Choice {
            options: self.standardised(&test.by_system),
            right: test.classes[0],
            count: 1.0,
        };
        let choices: Vec<Choice> = singles.iter().map(choice).collect();
        let systems = self.weights.len();
        let prior = DVector::repeat(systems, EXPECTED_TOTAL_WEIGHT / systems as f64);
        let fitted = logistic::fit(&choices, &prior, &DVector::repeat(systems, WEIGHT_SIGMA))
            .map(|weight| weight.max(0.0));
        if fitted.sum() > 0.0 {
            self.weights = fitted.unscale(fitted.sum()).data.into();
        }
    }
}

/// Each system's scores of one recording, and the classes in it.
struct Test<'a> {
    by_system: Vec<Vec<f64>>,
    classes: &'a [usize],
}

impl Test<'_> {
    /// The scores that an unknown bird might get: those of the wrong classes, with the right class's
    /// lead shared out among them, since a discriminative system's scores keep their sum.
    fn as_unknown(&self) -> Test<'static> {
        let class = self.classes[0];
        let without_class = |scores: &Vec<f64>| {
            let wrong = [&scores[..class], &scores[class + 1..]].concat();
            let rise = Moments::of(scores).mean - Moments::of(&wrong).mean;
            wrong.iter().map(|score| score + rise).collect()
        };
        Test {
            by_system: self.by_system.iter().map(without_class).collect(),
            classes: &[],
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::ChaCha12Rng;
    use rand::{RngExt, SeedableRng};
    use rand_distr::StandardNormal;

    use super::*;

    #[test]
    fn a_system_that_knows_nothing_gets_no_weight_whatever_its_scale() {
        let mut random = ChaCha12Rng::seed_from_u64(2);
        let truth: Vec<Vec<usize>> = (0..400).map(|row| vec![row % 20]).collect();
        let scores = [(2.0, 0.001), (0.0, 1000.0)].map(|(separation, scale)| {
            let mut score = |right: bool| {
                scale * (random.sample::<f64, _>(StandardNormal) + separation * f64::from(right))
            };
            truth
                .iter()
                .map(|right| (0..20).map(|class| score(class == right[0])).collect())
                .collect()
        });
        assert!(Combiner::fit(&scores, &truth, true, Weights::Learned).weights[0] > 0.9);
        assert_eq!(
            Combiner::fit(&scores, &truth, true, Weights::Equal).weights,
            [0.5, 0.5]
        );
    }
}
