//! Score fusion and calibration: from several systems' scores to the log odds that each class is
//! present.
//!
//! Each system's scores are standardised, and the systems are summed with weights. A logistic
//! regression then gives a class's log odds from two numbers: its fused score, and its margin,
//! which is that score less the mean of the other classes' scores. No coefficient is negative, so
//! the classes keep their order. The margin helps when all scores rise and fall together, and when
//! the classes are so alike that a bird resembles them all.
//!
//! The regression knows other birds and noise only from the held-out trials that it is fitted to,
//! so those must resemble the model's real use.

use nalgebra::{DMatrix, DVector};
use serde::Serialize;

use super::logistic::{self, Choice};
use super::normalisation::{Moments, ZNorm};
use crate::error::{Result, check_range, ensure};
use crate::sample::even_sample;
use crate::sort::sort_descending;

/// The Gaussian prior of the systems' weights: the mean of their sum, and the standard deviation of
/// each. A few dozen trials cannot tell good systems apart, so the weights stay nearly equal unless
/// there are more.
const WEIGHT_PRIOR: (f64, f64) = (2.0, 1.0);
/// The mean and standard deviation of the priors of the two slopes, for the score and for the
/// margin.
const SLOPE_PRIORS: [(f64, f64); 2] = [(1.5, 2.0), (0.5, 1.0)];
/// The same for the offset, which is the log odds of a typical absent class.
const OFFSET_PRIOR: (f64, f64) = (-5.0, 3.0);
/// A trial contributes this many of its highest-scoring absent classes, and a weighted sample of as
/// many of the rest. So the time of a fit does not grow with the number of classes.
const ABSENT_CLASSES: usize = 16;

/// How the systems' standardised scores are weighted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub enum Weights {
    /// All alike, as in Graciarena et al.
    Equal,
    /// By how well each system does on training recordings that it was not trained on.
    #[default]
    Learned,
}

/// A sound whose true classes are known, with its scores from systems that were not trained on it.
#[derive(Clone, Debug)]
pub(crate) struct CalibrationTrial {
    /// Each system's score for each class that it was trained on.
    pub by_system: Vec<Vec<f64>>,
    /// Whether each of those classes is present. Scores beyond the end of this list, such as that
    /// of the background class, only enter the margins.
    pub is_present: Vec<bool>,
    /// Its weight in the fit.
    pub count: f64,
}

#[derive(Clone, Debug)]
pub(crate) struct Calibration {
    /// For each system, the mean score of an absent class, and the deviation of all scores.
    pub scales: Vec<ZNorm>,
    /// Not negative, and summing to one.
    pub weights: Vec<f64>,
    /// The coefficients of a class's fused score and of its margin.
    pub slopes: [f64; 2],
    pub offset: f64,
}

impl Calibration {
    /// Fits to the trials, of which there must be at least one.
    pub fn fit(tests: &[CalibrationTrial], weights: Weights) -> Self {
        let systems = tests[0].by_system.len();
        let mut fitted = Self {
            scales: (0..systems).map(|system| scale_of(tests, system)).collect(),
            weights: vec![1.0 / systems as f64; systems],
            slopes: [0.0; 2],
            offset: 0.0,
        };
        if weights == Weights::Learned && systems > 1 {
            let priors = vec![(WEIGHT_PRIOR.0 / systems as f64, WEIGHT_PRIOR.1); systems];
            let margins = |test: &CalibrationTrial| margins(fitted.standardised(&test.by_system));
            let (weights, _) = fitted.regression(tests, &priors, margins);
            let total: f64 = weights.iter().sum();
            if total > 0.0 {
                fitted.weights = weights.iter().map(|weight| weight / total).collect();
            }
        }
        let features = |test: &CalibrationTrial| fitted.features(&test.by_system);
        let (slopes, offset) = fitted.regression(tests, &SLOPE_PRIORS, features);
        // The slope is kept positive, so that the log odds rank the classes even if the trials went
        // badly.
        fitted.slopes = [slopes[0].max(0.01), slopes[1]];
        fitted.offset = offset;
        fitted
    }

    /// The log odds of each class, from each system's score for each class.
    pub fn log_odds(&self, by_system: &[Vec<f64>]) -> Vec<f64> {
        let slopes = DVector::from_column_slice(&self.slopes);
        let sums = self.features(by_system).tr_mul(&slopes);
        sums.add_scalar(self.offset).data.into()
    }

    /// The weighted log loss (cross-entropy) of the trials, in nats.
    pub fn loss(&self, tests: &[CalibrationTrial]) -> f64 {
        let loss = |test: &CalibrationTrial| {
            let outcomes = self.log_odds(&test.by_system).into_iter();
            let log_loss = |(log_odds, &is_present)| logistic::log_loss(log_odds, is_present);
            test.count * outcomes.zip(&test.is_present).map(log_loss).sum::<f64>()
        };
        tests.iter().map(loss).sum()
    }

    pub fn check(&self) -> Result<()> {
        for &weight in &self.weights {
            check_range("a system's weight", weight, 0.0..=1.0)?;
        }
        for &slope in &self.slopes {
            check_range("a slope", slope, 0.0..=1e6)?;
        }
        check_range("the offset", self.offset, -1e6..=1e6)?;
        ensure(
            self.scales.len() == self.weights.len(),
            "each system needs a weight and a scale",
        )
    }

    /// A row for each system and a column for each class.
    fn standardised(&self, by_system: &[Vec<f64>]) -> DMatrix<f64> {
        DMatrix::from_fn(by_system.len(), by_system[0].len(), |system, class| {
            self.scales[system].apply(by_system[system][class])
        })
    }

    fn fused(&self, by_system: &[Vec<f64>]) -> DVector<f64> {
        (self.standardised(by_system)).tr_mul(&DVector::from_column_slice(&self.weights))
    }

    /// A column for each class, with its fused score and its margin.
    fn features(&self, by_system: &[Vec<f64>]) -> DMatrix<f64> {
        let scores = self.fused(by_system).transpose();
        let mut features =
            margins(DMatrix::from_rows(std::slice::from_ref(&scores))).insert_row(0, 0.0);
        features.set_row(0, &scores);
        features
    }

    /// Logistic regression of each class's presence on its column of `features`. Returns the
    /// slopes, none of which is negative, and the offset.
    fn regression(
        &self,
        tests: &[CalibrationTrial],
        priors: &[(f64, f64)],
        features: impl Fn(&CalibrationTrial) -> DMatrix<f64>,
    ) -> (Vec<f64>, f64) {
        let mut choices = Vec::new();
        for test in tests {
            let features = features(test);
            choices.extend(self.cases(test).map(|(class, count)| {
                let own = features.column(class);
                Choice::yes_or_no(own.as_slice(), test.is_present[class], count * test.count)
            }));
        }
        logistic::fit_rising(&choices, priors, OFFSET_PRIOR)
    }

    /// The classes of a trial that enter the fit, each with the number of classes that it
    /// represents.
    fn cases(&self, test: &CalibrationTrial) -> impl Iterator<Item = (usize, f64)> {
        let (mut whole, mut absent): (Vec<_>, Vec<_>) =
            (0..test.is_present.len()).partition(|&class| test.is_present[class]);
        let scores = self.fused(&test.by_system);
        sort_descending(&mut absent, |&class| scores[class]);
        whole.extend(absent.drain(..ABSENT_CLASSES.min(absent.len())));
        let count = (absent.len() as f64 / ABSENT_CLASSES as f64).max(1.0);
        let rest = Vec::from_iter(even_sample(&absent, ABSENT_CLASSES).map(|&at| (at, count)));
        whole.into_iter().map(|class| (class, 1.0)).chain(rest)
    }
}

/// Each score less the mean of the others in its row. A single score is left as it is, since zero
/// is the standardised score of a typical absent class.
fn margins(mut scores: DMatrix<f64>) -> DMatrix<f64> {
    let others = (scores.ncols() - 1).max(1) as f64;
    for mut row in scores.row_iter_mut() {
        let sum = row.sum();
        row.apply(|score| *score -= (sum - *score) / others);
    }
    scores
}

/// The standardisation of one system's scores, from the trials in which a class is present, or from
/// all if there are none. The mean is that of the absent classes. The deviation includes the
/// present ones, since the absent ones alone may not vary.
fn scale_of(tests: &[CalibrationTrial], system: usize) -> ZNorm {
    let holds_a_class = |test: &CalibrationTrial| test.is_present.contains(&true);
    let any = tests.iter().any(holds_a_class);
    let (mut all, mut absent) = (Vec::new(), Vec::new());
    for test in tests.iter().filter(|test| !any || holds_a_class(test)) {
        for (class, &score) in test.by_system[system].iter().enumerate() {
            all.push(score);
            absent.extend((test.is_present.get(class) != Some(&true)).then_some(score));
        }
    }
    ZNorm {
        mean: Moments::of(&absent).mean,
        sigma: Moments::of(&all).variance.sqrt(),
    }
    .with_min_sigma(1e-3)
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};
    use rand_distr::StandardNormal;

    use super::*;

    /// Trials with standard normal scores. Each system is a separation, which is added where a
    /// class is present, and a scale.
    fn tests(
        systems: &[(f64, f64)],
        mut is_present: impl FnMut(&mut Xoshiro256PlusPlus) -> Vec<bool>,
    ) -> Vec<CalibrationTrial> {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        let test = |_| {
            let is_present = is_present(&mut random);
            let scores = |&(separation, scale): &(f64, f64)| {
                let score = |&present: &bool| {
                    scale
                        * (random.sample::<f64, _>(StandardNormal)
                            + separation * f64::from(present))
                };
                is_present.iter().map(score).collect()
            };
            CalibrationTrial {
                by_system: systems.iter().map(scores).collect(),
                is_present,
                count: 1.0,
            }
        };
        (0..1500).map(test).collect()
    }

    fn independent(random: &mut Xoshiro256PlusPlus) -> Vec<bool> {
        (0..60).map(|_| random.random_bool(0.05)).collect()
    }

    #[test]
    fn independent_gaussian_scores_give_the_closed_form() {
        let fitted = Calibration::fit(&tests(&[(2.0, 7.0)], independent), Weights::Learned);
        for score in [1.0, 2.5, 4.0] {
            let mut scores = vec![0.0; 60];
            (scores[0], scores[1]) = (7.0 * score, 7.0 * 3.0);
            // Unit Gaussians at 0 and d have the log-likelihood ratio d × score − d² / 2.
            let expected = (0.05f64 / 0.95).ln() + 2.0 * score - 2.0;
            approx::assert_abs_diff_eq!(fitted.log_odds(&[scores])[0], expected, epsilon = 0.25);
        }
    }

    #[test]
    fn high_scores_all_round_are_believed_only_where_classes_occur_together() {
        let one_of_four = |random: &mut Xoshiro256PlusPlus| {
            let present = random.random_range(0..4);
            (0..4).map(|class| class == present).collect()
        };
        let any_of_four =
            |random: &mut Xoshiro256PlusPlus| (0..4).map(|_| random.random_bool(0.25)).collect();
        let second = |tests: Vec<CalibrationTrial>| {
            Calibration::fit(&tests, Weights::Learned).log_odds(&[vec![3.5, 3.0, 3.0, 3.0]])[1]
        };
        assert!(second(tests(&[(3.0, 1.0)], one_of_four)) < 0.0);
        assert!(second(tests(&[(3.0, 1.0)], any_of_four)) > 2.0);
    }

    #[test]
    fn a_system_that_knows_nothing_gets_no_weight_whatever_its_scale() {
        let tests = tests(&[(2.0, 0.001), (0.0, 1000.0)], independent);
        assert!(Calibration::fit(&tests, Weights::Learned).weights[0] > 0.95);
        assert_eq!(Calibration::fit(&tests, Weights::Equal).weights, [0.5, 0.5]);
    }
}
