//! The one way from several systems' scores to the log odds that each class is present.
//!
//! Each system's scores are brought to one scale and summed with weights. A logistic regression then
//! maps two numbers to a class's log odds: its sum, and its lead over the mean of the other classes.
//! No weight is negative, so the classes keep their order. The lead counts where all scores rise
//! and fall together, and where the classes are so alike that a bird resembles them all.
//!
//! All that it knows of other sound comes from its tests, so they must be like the model's real use.

use nalgebra::{DMatrix, DVector};
use serde::Serialize;

use super::logistic::{self, Choice};
use super::normalisation::{Moments, ZNorm};
use crate::error::{Result, check_range, ensure};
use crate::sample::even_sample;
use crate::sort::sort_descending;

/// The mean and deviation of the prior of the systems' summed weight, and of each one's. A few dozen
/// tests cannot tell good systems apart, so the weights stay near equal without more.
const WEIGHT_PRIOR: (f64, f64) = (2.0, 1.0);
/// The same for the slopes of a class's score and of its lead...
const SLOPE_PRIORS: [(f64, f64); 2] = [(1.5, 2.0), (0.5, 1.0)];
/// ...and for the log odds of a typical absent class.
const OFFSET_PRIOR: (f64, f64) = (-5.0, 3.0);
/// Of a test's absent classes this many best are fitted, and as many again stand for the rest. So a
/// fit takes no longer for more classes.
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

/// A sound whose classes are known, as systems that had not learned from it scored it.
#[derive(Clone, Debug)]
pub(crate) struct Test {
    /// Each system's score for each class that it knew.
    pub by_system: Vec<Vec<f64>>,
    /// Whether each of those classes is present. Any further scores are only their rivals.
    pub is_present: Vec<bool>,
    /// How many tests it counts as.
    pub count: f64,
}

#[derive(Clone, Debug)]
pub(crate) struct Calibration {
    /// For each system, the mean score of an absent class, and the deviation of all scores.
    pub scales: Vec<ZNorm>,
    /// Not negative, and summing to one.
    pub weights: Vec<f64>,
    /// Of a class's score, and of its lead over the others' mean.
    pub slopes: [f64; 2],
    pub offset: f64,
}

impl Calibration {
    /// Fits to at least one test.
    pub fn fit(tests: &[Test], weights: Weights) -> Self {
        let systems = tests[0].by_system.len();
        let mut fitted = Self {
            scales: (0..systems).map(|system| scale_of(tests, system)).collect(),
            weights: vec![1.0 / systems as f64; systems],
            slopes: [0.0; 2],
            offset: 0.0,
        };
        if weights == Weights::Learned && systems > 1 {
            let priors = vec![(WEIGHT_PRIOR.0 / systems as f64, WEIGHT_PRIOR.1); systems];
            let leads = |test: &Test| leads(fitted.standardised(&test.by_system));
            let (weights, _) = fitted.regression(tests, &priors, leads);
            let total: f64 = weights.iter().sum();
            if total > 0.0 {
                fitted.weights = weights.iter().map(|weight| weight / total).collect();
            }
        }
        let features = |test: &Test| fitted.features(&test.by_system);
        let (slopes, offset) = fitted.regression(tests, &SLOPE_PRIORS, features);
        // However badly the tests went, the log odds still rank the classes.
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

    /// How surprising the tests' truth is, in nats.
    pub fn loss(&self, tests: &[Test]) -> f64 {
        let loss = |test: &Test| {
            let outcomes = self.log_odds(&test.by_system).into_iter();
            let surprise = |(log_odds, &is_present): (f64, &bool)| {
                logistic::log_sum_exp(&[0.0, if is_present { -log_odds } else { log_odds }])
            };
            test.count * outcomes.zip(&test.is_present).map(surprise).sum::<f64>()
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

    /// A column for each class, with the two numbers that the slopes apply to.
    fn features(&self, by_system: &[Vec<f64>]) -> DMatrix<f64> {
        let scores = self.fused(by_system).transpose();
        let mut features =
            leads(DMatrix::from_rows(std::slice::from_ref(&scores))).insert_row(0, 0.0);
        features.set_row(0, &scores);
        features
    }

    /// Logistic regression of each class's presence on its column of `features`: the slopes, of
    /// which none is negative, and the offset.
    fn regression(
        &self,
        tests: &[Test],
        priors: &[(f64, f64)],
        features: impl Fn(&Test) -> DMatrix<f64>,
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

    /// The classes of a test that are fitted, each with the number that it stands for.
    fn cases(&self, test: &Test) -> impl Iterator<Item = (usize, f64)> {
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

/// Each score less the mean of the others in its row. With no others, that is a typical absent class.
fn leads(mut scores: DMatrix<f64>) -> DMatrix<f64> {
    let others = (scores.ncols() - 1).max(1) as f64;
    for mut row in scores.row_iter_mut() {
        let sum = row.sum();
        row.apply(|score| *score -= (sum - *score) / others);
    }
    scores
}

/// The scale of one system, from the tests that hold a class if there are any. Present classes
/// count in the deviation, since absent ones alone may have none.
fn scale_of(tests: &[Test], system: usize) -> ZNorm {
    let holds_a_class = |test: &Test| test.is_present.contains(&true);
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

    /// Tests of unit Gaussian scores, which each system raises by its separation where a class is
    /// present, and then scales.
    fn tests(
        systems: &[(f64, f64)],
        mut is_present: impl FnMut(&mut Xoshiro256PlusPlus) -> Vec<bool>,
    ) -> Vec<Test> {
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
            Test {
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
        let second = |tests: Vec<Test>| {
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
