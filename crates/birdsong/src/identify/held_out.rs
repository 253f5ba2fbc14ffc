//! The systems' scores of their tests, and the calibration and expectation that follow from them.

use super::expectation::{Expectation, Tally};
use super::training_set::{Kind, Truth};
use crate::learn::calibration::{Calibration, Test, Weights};
use crate::learn::normalisation::Moments;
use crate::systems::recogniser::HeldOutScores;

/// For each recording of its classes, a model is taken to meet so many of birds that it does not know...
const STRANGERS: f64 = 1.5;
/// ...and so many of other sound. Background counts as it comes, up to as much as the classes.
const OTHER_SOUNDS: f64 = 0.25;
/// Where no recording can be held out, a new one is taken to lead by this share of a trained one's lead.
const LEAD_OF_A_NEW_RECORDING: f64 = 0.6;
/// A system earns its place by saving this share of the loss, and this many nats, which chance
/// seldom gives.
const MIN_GAIN: (f64, f64) = (0.03, 3.0);

pub(super) struct HeldOut<'a> {
    /// For each system, its scores of the tests.
    pub scores: Vec<HeldOutScores>,
    pub truth: &'a [Truth],
    /// The classes that are shown, without the background that a single class has as a second.
    pub classes: usize,
    pub weights: Weights,
}

impl HeldOut<'_> {
    /// The first system, and each other one that clearly lowers the loss, by their indices.
    pub fn earning(&self) -> Vec<usize> {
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

    pub fn calibrate(&self, systems: &[usize]) -> (Calibration, Expectation) {
        let tests = self.tests(systems);
        let calibration = Calibration::fit(&tests, self.weights);
        let mut expected = Expectation {
            by_class: vec![Tally::default(); self.classes],
            ..Expectation::default()
        };
        for (test, truth) in tests.iter().zip(self.truth) {
            let is_held_out = matches!(truth.kind, Kind::Own | Kind::Background);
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
                Kind::Stranger => expected.strangers.add(is_wrong),
                Kind::Background => expected.background.add(is_wrong),
                Kind::Own | Kind::Trained | Kind::Invented => {}
            }
        }
        (calibration, expected)
    }

    fn tests(&self, systems: &[usize]) -> Vec<Test> {
        let count_of = |kind| self.truth.iter().filter(|one| one.kind == kind).count() as f64;
        let own = count_of(Kind::Own) + count_of(Kind::Trained);
        let [stranger, invented, background] =
            [Kind::Stranger, Kind::Invented, Kind::Background].map(|kind| own / count_of(kind));
        let test = |(row, truth): (usize, &Truth)| {
            let scores_of = |&system: &usize| {
                let all = &self.scores[system][row];
                let mut scores = Vec::from_iter(truth.known.iter().map(|&class| all[class]));
                if truth.kind == Kind::Trained {
                    let mean = Moments::of(&scores).mean;
                    let lowered = |score: f64| mean + LEAD_OF_A_NEW_RECORDING * (score - mean);
                    scores = scores.into_iter().map(lowered).collect();
                }
                scores
            };
            let shown = truth.known.iter().filter(|&&class| class < self.classes);
            Test {
                by_system: systems.iter().map(scores_of).collect(),
                is_present: shown.map(|class| truth.present.contains(class)).collect(),
                count: match truth.kind {
                    Kind::Own | Kind::Trained => 1.0,
                    Kind::Background => background.min(1.0),
                    Kind::Stranger => STRANGERS * stranger,
                    Kind::Invented => OTHER_SOUNDS * invented,
                },
            }
        };
        self.truth.iter().enumerate().map(test).collect()
    }
}
