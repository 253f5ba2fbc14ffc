//! Scored test recordings, and the measures of identification and verification.

use nalgebra::DMatrix;
use rand::rngs::ChaCha12Rng;
use rand::{RngExt, SeedableRng};

use crate::learn::detection::{OperatingPoint, det_curve, equal_error_rate};
use crate::learn::normalisation::Moments;
use crate::learn::proportion::wilson_interval;
use crate::parallel;
use crate::quantile::nth_smallest;

const BOOTSTRAP_DRAWS: usize = 400;
/// With fewer hits or fewer misses than this, a bootstrap's interval is too narrow.
const FEW_OUTCOMES: f64 = 10.0;

/// One test recording and its scores.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Trial {
    /// The recording.
    pub name: String,
    /// Its true class, or `None` if that was not trained. If it holds several classes, this is the
    /// one that scores highest.
    pub class: Option<usize>,
    /// Every trained class that is in it.
    pub present: Vec<usize>,
    /// Whether it is background, as opposed to a recording of a trained or an unknown class.
    pub is_background: bool,
    /// Its score for each class.
    pub scores: Vec<f64>,
    /// Whether the best class was accepted, or `None` if the recogniser gives only scores.
    pub accepted: Option<bool>,
    /// Every class that was accepted.
    pub accepted_classes: Vec<usize>,
    /// Whether its class was trained on its group (song type or recordist), if it has one.
    pub group_was_trained: Option<bool>,
}

impl Trial {
    /// `accepted` is `None` if the recogniser gives only scores.
    pub(super) fn new(
        name: String,
        present: Vec<usize>,
        scores: Vec<f64>,
        accepted: Option<Vec<usize>>,
    ) -> Self {
        let by_score = |one: &usize, other: &usize| scores[*one].total_cmp(&scores[*other]);
        Self {
            name,
            class: present.iter().copied().max_by(by_score),
            present,
            is_background: false,
            // Probabilities are in the order of the scores, so the best is accepted if any is.
            accepted: accepted.as_ref().map(|classes| !classes.is_empty()),
            accepted_classes: accepted.unwrap_or_default(),
            scores,
            group_was_trained: None,
        }
    }

    /// The rank of the true class, from 1. A tie counts against it. If the model has only one
    /// class, its rank is 1 when it is accepted and 2 when it is not.
    pub fn rank(&self) -> Option<usize> {
        let own = self.scores[self.class?];
        let lost_to_other_sound = self.scores.len() == 1 && self.accepted == Some(false);
        Some(
            self.scores.iter().filter(|&&score| score >= own).count()
                + usize::from(lost_to_other_sound),
        )
    }

    /// The class with the highest score. A tie goes to a wrong one.
    pub fn best(&self) -> usize {
        let order = |class: usize| (self.scores[class], Some(class) != self.class);
        (0..self.scores.len())
            .reduce(|best, class| {
                if order(class) > order(best) {
                    class
                } else {
                    best
                }
            })
            .unwrap_or(0)
    }

    /// The scores standardised by their own mean and deviation, so that one threshold suits all
    /// recordings. With one or two classes they are left as they are, since only their order would
    /// remain.
    fn standardised(&self) -> Vec<f64> {
        match self.scores.len() {
            0..=2 => self.scores.clone(),
            _ => Moments::of(&self.scores)
                .z_norm()
                .apply_to_all(&self.scores),
        }
    }
}

/// The outcome of an [`Experiment`](super::Experiment).
///
/// Each measure is a share from 0 to 1, or `None` if there is no trial that it applies to.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Trials {
    /// The classes that were trained.
    pub classes: Vec<String>,
    /// The test recordings.
    pub trials: Vec<Trial>,
}

impl Trials {
    /// The share of recordings whose class is among the best `n`. With 1 it is the plain accuracy.
    pub fn top(&self, n: usize) -> Option<f64> {
        share(
            self.trials
                .iter()
                .filter_map(Trial::rank)
                .map(|rank| rank <= n),
        )
    }

    /// The share of one class's recordings whose best answer is a class in them.
    pub fn accuracy_of(&self, class: usize) -> Option<f64> {
        share(self.of(class).map(|trial| trial.rank() == Some(1)))
    }

    /// The mean of the classes' accuracies, so that a class with many recordings counts no more.
    pub fn weighted_accuracy(&self) -> Option<f64> {
        let accuracies: Vec<f64> = (0..self.classes.len())
            .filter_map(|class| self.accuracy_of(class))
            .collect();
        (!accuracies.is_empty()).then(|| Moments::of(&accuracies).mean)
    }

    /// The equal error rate of verification, with each recording a true trial for its own classes
    /// and an impostor trial for every other.
    pub fn equal_error_rate(&self) -> Option<f64> {
        self.equal_error_rate_where(|_, _| true)
    }

    /// The equal error rate with only the true trials whose group was, or was not, trained on. With
    /// song types as groups these are the same-song and different-song conditions.
    pub fn equal_error_rate_by_group(&self, trained: bool) -> Option<f64> {
        self.equal_error_rate_where(|trial, class| {
            !trial.present.contains(&class) || trial.group_was_trained == Some(trained)
        })
    }

    /// The equal error rate of the pairs of a recording and a claimed class that `keep` accepts.
    fn equal_error_rate_where(&self, keep: impl Fn(&Trial, usize) -> bool) -> Option<f64> {
        let (targets, impostors) = self.verification(keep);
        equal_error_rate(&targets, &impostors)
    }

    /// The equal error rate of each class's model.
    pub fn equal_error_rates(&self) -> Vec<Option<f64>> {
        let mut by_class = vec![[Vec::new(), Vec::new()]; self.classes.len()];
        for trial in &self.trials {
            for (class, score) in trial.standardised().into_iter().enumerate() {
                by_class[class][usize::from(!trial.present.contains(&class))].push(score);
            }
        }
        by_class
            .iter()
            .map(|[targets, impostors]| equal_error_rate(targets, impostors))
            .collect()
    }

    /// The DET curve of all trials.
    pub fn det_curve(&self) -> Vec<OperatingPoint> {
        let (targets, impostors) = self.verification(|_, _| true);
        det_curve(&targets, &impostors)
    }

    /// How often a recording of the row's class was taken for the column's.
    pub fn confusions(&self) -> DMatrix<usize> {
        let mut counts = DMatrix::zeros(self.classes.len(), self.classes.len());
        for trial in &self.trials {
            if let Some(class) = trial.class {
                counts[(class, trial.best())] += 1;
            }
        }
        counts
    }

    /// Among the trials that `keep` selects, the share whose best answer was accepted.
    pub fn acceptance(&self, keep: impl Fn(&Trial) -> bool) -> Option<f64> {
        share(
            self.trials
                .iter()
                .filter(|trial| keep(trial))
                .filter_map(|trial| trial.accepted),
        )
    }

    /// The 95% interval of a measure that is a share, by a seeded bootstrap of the recordings.
    ///
    /// A bootstrap can only resample the outcomes that occurred, so it is too narrow when there are
    /// few hits or few misses. The interval is then widened to Wilson's, for the number of
    /// recordings that the measure applies to.
    pub fn interval(&self, measure: impl Fn(&Self) -> Option<f64> + Sync) -> Option<(f64, f64)> {
        let (value, (low, high)) = (measure(self)?, self.bootstrap(&measure)?);
        let bears = |trial: &&Trial| measure(&self.with(vec![(*trial).clone()])).is_some();
        // Some measures are undefined for any single recording, such as the EER of a one-class
        // model. All recordings then count.
        let count = match self.trials.iter().filter(bears).count() {
            0 => self.trials.len(),
            count => count,
        } as f64;
        if !(0.0..FEW_OUTCOMES).contains(&(value.min(1.0 - value) * count)) {
            return Some((low, high));
        }
        let (least, most) = wilson_interval(value, count);
        Some((low.min(least), high.max(most)))
    }

    fn with(&self, trials: Vec<Trial>) -> Self {
        let classes = self.classes.clone();
        Self { classes, trials }
    }

    fn bootstrap(&self, measure: &(dyn Fn(&Self) -> Option<f64> + Sync)) -> Option<(f64, f64)> {
        let draw = |seed: usize| {
            let mut random = ChaCha12Rng::seed_from_u64(seed as u64);
            let trials = (self.trials.iter())
                .map(|_| self.trials[random.random_range(0..self.trials.len())].clone())
                .collect();
            Ok(measure(&self.with(trials)))
        };
        let draws = parallel::map_indices(BOOTSTRAP_DRAWS, draw).ok()?;
        let mut values = Vec::from_iter(draws.into_iter().flatten());
        let (tail, last) = (values.len() / 40, values.len().checked_sub(1)?);
        nth_smallest(&mut values, tail).zip(nth_smallest(&mut values, last - tail))
    }

    /// The trials of one class's recordings.
    pub fn of(&self, class: usize) -> impl Iterator<Item = &Trial> {
        self.trials
            .iter()
            .filter(move |trial| trial.present.contains(&class))
    }

    /// The scores of the target trials and of the impostor trials, among those that `keep` accepts.
    fn verification(&self, keep: impl Fn(&Trial, usize) -> bool) -> (Vec<f64>, Vec<f64>) {
        let mut scores = [Vec::new(), Vec::new()];
        for trial in &self.trials {
            let claims = trial.standardised().into_iter().enumerate();
            for (class, score) in claims.filter(|&(class, _)| keep(trial, class)) {
                scores[usize::from(!trial.present.contains(&class))].push(score);
            }
        }
        scores.into()
    }
}

pub(super) fn share(outcomes: impl Iterator<Item = bool>) -> Option<f64> {
    let (hits, count) = outcomes.fold((0.0, 0.0), |(hits, count), hit| {
        (hits + f64::from(hit), count + 1.0)
    });
    (count > 0.0).then(|| hits / count)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trials(rows: impl IntoIterator<Item = (Option<usize>, [f64; 3])>) -> Trials {
        let trial = |(class, scores): (Option<usize>, [f64; 3])| {
            let accepted = Vec::from_iter((scores[0] > 2.0).then_some(0));
            Trial::new(
                String::new(),
                Vec::from_iter(class),
                scores.into(),
                Some(accepted),
            )
        };
        Trials {
            classes: ["a", "b", "c"].map(String::from).to_vec(),
            trials: rows.into_iter().map(trial).collect(),
        }
    }

    #[test]
    fn measures_equal_a_count_by_hand() {
        let outcome = trials([
            (Some(0), [3.0, 1.0, 0.0]),
            (Some(0), [3.0, 0.0, 1.0]),
            (Some(0), [2.0, 2.0, 0.0]),
            (Some(1), [1.0, 0.0, 2.0]),
            (None, [3.0, 0.0, 0.0]),
        ]);
        assert_eq!([1, 2, 3].map(|n| outcome.top(n).unwrap()), [0.5, 0.75, 1.0]);
        assert_eq!(outcome.weighted_accuracy(), Some(1.0 / 3.0));
        assert_eq!(
            outcome.confusions(),
            DMatrix::from_row_slice(3, 3, &[2, 1, 0, 0, 0, 1, 0, 0, 0])
        );
        assert_eq!(outcome.acceptance(|trial| trial.class.is_some()), Some(0.5));
        let one_by_one = (0..3).map(|own| outcome.equal_error_rate_where(|_, class| class == own));
        assert_eq!(outcome.equal_error_rates(), one_by_one.collect::<Vec<_>>());
    }

    #[test]
    fn the_interval_is_the_binomial_one() {
        let outcome = trials((0..400).map(|row| (Some(row % 2), [1.0, 0.0, 0.0])));
        let (low, high) = outcome.interval(|drawn| drawn.top(1)).unwrap();
        let half_width = 1.96 * (0.25f64 / 400.0).sqrt();
        approx::assert_abs_diff_eq!(
            &[low, high][..],
            &[0.5 - half_width, 0.5 + half_width][..],
            epsilon = 0.01
        );
    }

    #[test]
    fn a_few_recordings_without_an_error_leave_room_for_doubt() {
        // The untrained recordings do not bear on the accuracy.
        let outcome = trials((0..9).map(|row| ((row < 6).then_some(0), [1.0, 0.0, 0.0])));
        let (low, high) = outcome.interval(|drawn| drawn.top(1)).unwrap();
        // Wilson's lower end for n of n is n / (n + z²).
        approx::assert_abs_diff_eq!(&[low, high][..], &[6.0 / 9.8415, 1.0][..], epsilon = 1e-4);
    }
}
