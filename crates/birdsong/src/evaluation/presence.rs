//! The measures of an identifier's answer to "is this class in this recording?".

use super::agreement::Counts;
use super::trials::{Trial, Trials, share};
use crate::learn::detection::{PrecisionRecall, average_precision, precision_recall_curve};
use crate::learn::normalisation::Moments;

impl Trials {
    /// Counts the pairs of a recording and a class, for one class or for all. `marked` counts those
    /// where the class is present, `found` those where it was accepted, and `hits` those where both
    /// hold. They give precision, recall and F1.
    ///
    /// ```
    /// use birdsong::evaluation::Experiment;
    /// use birdsong::{Fusion, Progress, synthetic, systems::Gmm};
    ///
    /// let (train, test) = (synthetic::corpus(2, 2, 1)?, synthetic::corpus(3, 1, 2)?);
    /// let experiment = Experiment::new(&train, Some(&test), Progress::SILENT);
    /// let trials = experiment.run_fusion(&Fusion::of([Gmm::default()]))?;
    /// assert_eq!((trials.counts(None).marked, trials.counts(Some(0)).marked), (2, 1));
    /// assert!(trials.strangers_accepted().is_some());
    /// # Ok::<(), birdsong::Error>(())
    /// ```
    pub fn counts(&self, class: Option<usize>) -> Counts {
        let is_asked = |one: &&usize| class.is_none_or(|class| **one == class);
        let mut counts = Counts::default();
        for trial in &self.trials {
            let found = || trial.accepted_classes.iter().filter(is_asked);
            counts.marked += trial.present.iter().filter(is_asked).count();
            counts.found += found().count();
            counts.hits += found().filter(|one| trial.present.contains(one)).count();
        }
        counts
    }

    /// Precision and recall as the threshold falls: for one class, or for all classes with a shared
    /// threshold.
    pub fn precision_recall_curve(&self, class: Option<usize>) -> Vec<PrecisionRecall> {
        let asked = class.map_or(0..self.classes.len(), |class| class..class + 1);
        let pairs = self.trials.iter().flat_map(|trial| {
            let scores = asked
                .clone()
                .filter_map(|class| Some((class, trial.scores.get(class)?)));
            scores.map(|(class, &score)| (score, trial.present.contains(&class)))
        });
        precision_recall_curve(pairs.collect(), self.counts(class).marked)
    }

    /// The mean, over the pairs that are present, of the precision at the score that finds each.
    pub fn average_precision(&self, class: Option<usize>) -> Option<f64> {
        let curve = self.precision_recall_curve(class);
        (!curve.is_empty()).then(|| average_precision(&curve))
    }

    /// The mean of the classes' average precisions, so that a common class counts no more.
    pub fn mean_average_precision(&self) -> Option<f64> {
        let all = (0..self.classes.len()).filter_map(|class| self.average_precision(Some(class)));
        let all = Vec::from_iter(all);
        (!all.is_empty()).then(|| Moments::of(&all).mean)
    }

    /// The share of the recordings with only untrained classes in which any class is accepted.
    pub fn strangers_accepted(&self) -> Option<f64> {
        self.any_accepted(|trial| trial.present.is_empty() && !trial.is_background)
    }

    /// The share of the background in which any class is accepted.
    pub fn background_accepted(&self) -> Option<f64> {
        self.any_accepted(|trial| trial.is_background)
    }

    fn any_accepted(&self, keep: impl Fn(&Trial) -> bool) -> Option<f64> {
        let decided = self
            .trials
            .iter()
            .filter(|trial| trial.accepted.is_some() && keep(trial));
        share(decided.map(|trial| !trial.accepted_classes.is_empty()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn several_classes_in_a_recording_give_the_measures_counted_by_hand() {
        let trial = |present: &[usize], scores: [f64; 2], is_background| Trial {
            is_background,
            ..Trial::new(
                String::new(),
                present.into(),
                scores.into(),
                Some((0..2).filter(|&class| scores[class] > 0.0).collect()),
            )
        };
        let trials = Trials {
            classes: vec!["a".into(), "b".into()],
            trials: vec![
                trial(&[0, 1], [5.0, -1.0], false),
                trial(&[0], [1.0, -4.0], false),
                trial(&[], [2.0, -3.0], false),
                trial(&[], [-2.0, -5.0], true),
            ],
        };
        let all = trials.counts(None);
        assert_eq!((all.marked, all.found, all.hits), (3, 3, 2));
        assert_eq!(trials.counts(Some(1)).recall(), Some(0.0));
        // By score, class a has a hit, a false alarm and a hit; the two classes then another hit.
        let of_a = (1.0 + 2.0 / 3.0) / 2.0;
        let found = [
            trials.mean_average_precision(),
            trials.average_precision(None),
        ];
        let expected = [(of_a + 1.0) / 2.0, (1.0 + 2.0 / 3.0 + 0.75) / 3.0];
        approx::assert_abs_diff_eq!(found.map(Option::unwrap)[..], expected[..], epsilon = 1e-12);
        let accepted = [trials.strangers_accepted(), trials.background_accepted()];
        assert_eq!(accepted, [Some(1.0), Some(0.0)]);
    }
}
