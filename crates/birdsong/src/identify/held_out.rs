//! Fits the calibration to the systems' held-out scores, selects systems, and measures the result.

use super::expectation::{Expectation, Tally};
use super::training_set::{TrialKind, TrialTruth};
use crate::learn::calibration::{Calibration, CalibrationTrial, Weights};
use crate::learn::normalisation::Moments;
use crate::systems::recogniser::HeldOutScores;

/// The total weight of the trials of unknown birds, relative to those of the trained classes. It is
/// a prior on how often the model will meet a bird that it does not know.
const UNKNOWN_BIRD_WEIGHT: f64 = 1.5;
/// The same for synthetic non-bird sounds. Real background has a weight of one for each trial, up
/// to the total of the trained classes.
const SYNTHETIC_WEIGHT: f64 = 0.25;
/// If no recording can be held out, training recordings are used as trials. They score too well, so
/// each score's distance from the mean of its trial is multiplied by this.
const HELD_OUT_MARGIN_SHARE: f64 = 0.6;
/// A system is added only if it lowers the log loss by both this share and this many nats, which
/// seldom happens by chance.
const MIN_GAIN: (f64, f64) = (0.03, 3.0);

pub(super) struct HeldOutTrials<'a> {
    /// For each system, its scores on the trials.
    pub scores: Vec<HeldOutScores>,
    pub truth: &'a [TrialTruth],
    /// The number of the user's classes. It leaves out the background class that is added to a
    /// single class.
    pub classes: usize,
    pub weights: Weights,
}

impl HeldOutTrials<'_> {
    /// The indices of the first system and of those that forward selection adds to it.
    pub fn forward_selection(&self) -> Vec<usize> {
        let loss = |systems: &[usize]| {
            let tests = self.tests(systems);
            Calibration::fit(&tests, self.weights).loss(&tests)
        };
        let mut chosen = vec![0];
        loop {
            let before = loss(&chosen);
            let rest = (0..self.scores.len()).filter(|system| !chosen.contains(system));
            let gains =
                rest.map(|system| (before - loss(&[&chosen[..], &[system]].concat()), system));
            match gains.max_by(|one, other| one.0.total_cmp(&other.0)) {
                Some((gain, system)) if gain > MIN_GAIN.1.max(MIN_GAIN.0 * before) => {
                    chosen.push(system);
                }
                _ => break,
            }
        }
        chosen.sort_unstable();
        chosen
    }

    /// Fits the calibration of the chosen systems, and counts what it accepts among the trials.
    pub fn calibrate(&self, systems: &[usize]) -> (Calibration, Expectation) {
        let tests = self.tests(systems);
        let calibration = Calibration::fit(&tests, self.weights);
        let mut expected = Expectation {
            by_class: vec![Tally::default(); self.classes],
            ..Expectation::default()
        };
        for (test, truth) in tests.iter().zip(self.truth) {
            let is_held_out = matches!(truth.kind, TrialKind::Own | TrialKind::Background);
            let mut is_wrong = false;
            let outcomes = (test.is_present.iter()).zip(calibration.log_odds(&test.by_system));
            for (&class, (&is_present, log_odds)) in truth.known.iter().zip(outcomes) {
                let is_accepted = log_odds > 0.0;
                is_wrong |= is_accepted && !is_present;
                if is_held_out && is_present {
                    expected.by_class[class].add(is_accepted);
                }
                if is_held_out && is_accepted {
                    expected.precision.add(is_present);
                }
            }
            match truth.kind {
                TrialKind::UnknownBird => expected.strangers.add(is_wrong),
                TrialKind::Background => expected.background.add(is_wrong),
                TrialKind::Own | TrialKind::Trained | TrialKind::Synthetic => {}
            }
        }
        (calibration, expected)
    }

    /// The trials with the chosen systems' scores, each weighted by its kind.
    fn tests(&self, systems: &[usize]) -> Vec<CalibrationTrial> {
        let count_of = |kind| self.truth.iter().filter(|one| one.kind == kind).count() as f64;
        let own = count_of(TrialKind::Own) + count_of(TrialKind::Trained);
        let [stranger, synthetic, background] = [
            TrialKind::UnknownBird,
            TrialKind::Synthetic,
            TrialKind::Background,
        ]
        .map(|kind| own / count_of(kind));
        let test = |(row, truth): (usize, &TrialTruth)| {
            let scores_of = |&system: &usize| {
                let all = &self.scores[system][row];
                let mut scores = Vec::from_iter(truth.known.iter().map(|&class| all[class]));
                if truth.kind == TrialKind::Trained {
                    let mean = Moments::of(&scores).mean;
                    let lowered = |score: f64| mean + HELD_OUT_MARGIN_SHARE * (score - mean);
                    scores = scores.into_iter().map(lowered).collect();
                }
                scores
            };
            let shown = truth.known.iter().filter(|&&class| class < self.classes);
            CalibrationTrial {
                by_system: systems.iter().map(scores_of).collect(),
                is_present: shown.map(|class| truth.present.contains(class)).collect(),
                count: match truth.kind {
                    TrialKind::Own | TrialKind::Trained => 1.0,
                    TrialKind::Background => background.min(1.0),
                    TrialKind::UnknownBird => UNKNOWN_BIRD_WEIGHT * stranger,
                    TrialKind::Synthetic => SYNTHETIC_WEIGHT * synthetic,
                },
            }
        };
        self.truth.iter().enumerate().map(test).collect()
    }
}
