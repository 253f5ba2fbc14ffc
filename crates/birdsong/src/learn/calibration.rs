//! Turns fused scores into the probability that each class is present.

use std::collections::BTreeMap;

use nalgebra::{DMatrix, DVector};

use super::logistic::{self, Choice};
use crate::error::{Result, check_range};

/// Before any trial, a class that scores zero has these log-odds.
const EXPECTED_OFFSET: f64 = -5.0;
/// Before any trial, no more is asked than this share of the highest score that few classes allow.
const EXPECTED_SHARE_OF_HIGHEST: f64 = 0.5;
const RELATIVE_SLOPE_SIGMA: f64 = 0.5;
const OFFSET_SIGMA: f64 = 2.0;
const GATE_SIGMA: f64 = 3.0;
/// Keeps the probabilities in the order of the scores, however badly the trials went.
const MIN_SLOPE: f64 = 0.01;
/// A system has a veto only if it lets this share of the birds pass.
const VETO_PASSES: f64 = 0.85;
const MIN_SPREAD: f64 = 1e-3;
/// Scores are pooled in steps of this size, so that a fit takes no longer for more of them.
const STEP: f64 = 0.02;

#[derive(Clone, Debug)]
pub(crate) enum Calibration {
    Presence(Presence),
    /// Models of format version 1 name one class at most.
    Softmax(Softmax),
}

impl Calibration {
    pub fn probabilities(&self, scored: &Scored) -> Vec<f64> {
        let scores = &scored.scores;
        match self {
            Self::Presence(presence) => {
                let of_bird = presence.log_probability_of_bird(scored);
                let log_odds = presence
                    .leads(scored)
                    .map(|lead| presence.class.at(lead) + of_bird);
                log_odds
                    .map(|log_odds| (1.0 + (-log_odds).exp()).recip())
                    .collect()
            }
            Self::Softmax(Softmax {
                slope,
                unknown_logit,
            }) => {
                let logits = Vec::from_iter(
                    scores
                        .iter()
                        .map(|score| slope * score)
                        .chain([*unknown_logit]),
                );
                logistic::softmax(&logits)[..scores.len()].to_vec()
            }
        }
    }
}

/// A class's logit is `slope × score`, and that of "none of these" is a constant.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Softmax {
    pub slope: f64,
    pub unknown_logit: f64,
}

impl Softmax {
    pub fn check(&self) -> Result<()> {
        LogOdds {
            slope: self.slope,
            offset: self.unknown_logit,
        }
        .check()
    }
}

/// Each class is present or not by its own score. Sound that is no bird counts against them all.
#[derive(Clone, Debug)]
pub(crate) struct Presence {
    /// That a class is present, from its lead.
    pub class: LogOdds,
    /// Of a bird against other sound, from the recording's level.
    pub bird: LogOdds,
    /// The same from each system's own level, if it tells them apart. A system may count for little
    /// among the classes, and yet be the only one to know a dog.
    pub vetoes: Option<Vec<Option<LogOdds>>>,
    /// The mean spread of birds' scores, if any were held out of training.
    pub typical_spread: Option<f64>,
}

/// A recording's standardised scores, and what standardising took out of them.
pub(crate) struct Scored {
    pub scores: Vec<f64>,
    /// Their former mean and deviation, on the scale of training.
    pub level: f64,
    pub spread: f64,
    pub level_by_system: Vec<f64>,
}

/// A recording whose classes are known, as it was scored.
pub(crate) struct Trial {
    pub scored: Scored,
    pub present: Vec<usize>,
    /// How many recordings it counts as.
    pub count: f64,
}

impl Presence {
    /// Fits to trials of birds, which may hold no class, and of other sounds. Unless the birds were
    /// `held_out` of training, they tell only what a bird is.
    pub fn fit(birds: &[Trial], others: &[Trial], classes: usize, held_out: bool) -> Self {
        // Both sides count alike, so that the result is a likelihood ratio.
        let total: f64 = birds.iter().map(|trial| trial.count).sum();
        let bird_count = others.len() as f64 / total;
        let none = LogOdds {
            slope: 0.0,
            offset: 0.0,
        };
        let gate = |level: &dyn Fn(&Scored) -> f64| {
            let birds =
                (birds.iter()).map(|trial| (level(&trial.scored), true, bird_count * trial.count));
            let others = others
                .iter()
                .map(|trial| (level(&trial.scored), false, 1.0));
            none.fitted([GATE_SIGMA; 2], birds.chain(others))
        };
        let veto = |system: usize| {
            let level = |scored: &Scored| scored.level_by_system[system];
            let veto = gate(&level);
            let passed =
                |trial: &Trial| trial.count * veto.log_probability(level(&trial.scored)).exp();
            (birds.iter().map(passed).sum::<f64>() >= VETO_PASSES * total).then_some(veto)
        };
        let systems = birds
            .first()
            .map_or(0, |trial| trial.scored.level_by_system.len());
        let spreads = birds.iter().map(|trial| trial.count * trial.scored.spread);
        let mut fitted = Self {
            typical_spread: Some(spreads.sum::<f64>() / total)
                .filter(|&mean| held_out && mean >= MIN_SPREAD),
            class: none,
            bird: gate(&|scored| scored.level),
            vetoes: (systems > 1).then(|| (0..systems).map(veto).collect()),
        };

        // The best of so many wrong classes scores about √(2 ln classes) by chance.
        let highest = (classes as f64 - 1.0).sqrt();
        let threshold = (2.0 * (classes as f64).ln())
            .sqrt()
            .min(EXPECTED_SHARE_OF_HIGHEST * highest);
        let prior = LogOdds {
            slope: -EXPECTED_OFFSET / threshold,
            offset: EXPECTED_OFFSET,
        };
        let passed = |trial: &Trial| fitted.log_probability_of_bird(&trial.scored).exp();
        let trials = (birds.iter().map(|trial| (trial, 1.0)))
            .chain(others.iter().map(|trial| (trial, passed(trial))));
        let scores = trials.filter(|_| held_out).flat_map(|(trial, share)| {
            let each = fitted.leads(&trial.scored).enumerate();
            each.map(move |(class, lead)| {
                (lead, trial.present.contains(&class), share * trial.count)
            })
        });
        fitted.class = prior.fitted([RELATIVE_SLOPE_SIGMA * prior.slope, OFFSET_SIGMA], scores);
        fitted.class.slope = fitted.class.slope.max(MIN_SLOPE);
        fitted
    }

    /// The scores with their spread put back. An unknown bird fits every class badly and about
    /// alike, so standardised scores would make much of whichever comes first.
    fn leads<'a>(&self, scored: &'a Scored) -> impl Iterator<Item = f64> + use<'a> {
        let scale = self
            .typical_spread
            .map_or(1.0, |typical| scored.spread / typical);
        scored.scores.iter().map(move |score| scale * score)
    }

    pub fn check(&self) -> Result<()> {
        let spread = self.typical_spread.unwrap_or(1.0);
        check_range("the typical spread", spread, MIN_SPREAD..=1e6)
    }

    /// Other sound is one more way for a class to be absent, so its odds shrink by the probability
    /// of a bird. This is the logarithm of that.
    fn log_probability_of_bird(&self, scored: &Scored) -> f64 {
        let vetoes = self.vetoes.iter().flatten().zip(&scored.level_by_system);
        let vetoes =
            vetoes.filter_map(|(veto, &level)| Some(veto.as_ref()?.log_probability(level)));
        vetoes.fold(self.bird.log_probability(scored.level), f64::min)
    }
}

/// Log-odds that are linear in one value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LogOdds {
    pub slope: f64,
    pub offset: f64,
}

impl LogOdds {
    fn log_probability(self, value: f64) -> f64 {
        let log_odds = self.at(value);
        log_odds.min(0.0) - (-log_odds.abs()).exp().ln_1p()
    }

    fn at(self, value: f64) -> f64 {
        self.slope * value + self.offset
    }

    /// Logistic regression on values with their outcomes and counts, from this prior mean.
    fn fitted(self, sigmas: [f64; 2], cases: impl Iterator<Item = (f64, bool, f64)>) -> Self {
        let mut counts = BTreeMap::new();
        for (value, outcome, count) in cases {
            *counts
                .entry(((value / STEP).round() as i64, outcome))
                .or_insert(0.0) += count;
        }
        let choice = |((steps, outcome), count): ((i64, bool), f64)| Choice {
            options: DMatrix::from_column_slice(2, 2, &[0.0, 0.0, steps as f64 * STEP, 1.0]),
            right: usize::from(outcome),
            count,
        };
        let [mean, sigmas] =
            [[self.slope, self.offset], sigmas].map(|pair| DVector::from_column_slice(&pair));
        let fitted = logistic::fit(
            &Vec::from_iter(counts.into_iter().map(choice)),
            &mean,
            &sigmas,
        );
        Self {
            slope: fitted[0],
            offset: fitted[1],
        }
    }

    pub fn check(&self) -> Result<()> {
        check_range("the slope", self.slope, -1e6..=1e6)?;
        check_range("the offset", self.offset, -1e6..=1e6)
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};
    use rand_distr::StandardNormal;

    use super::*;

    #[test]
    fn gaussian_scores_give_the_closed_form() {
        let (classes, separation, mut random) = (30, 1.6, Xoshiro256PlusPlus::seed_from_u64(1));
        let mut trial = |present: Vec<usize>, level: f64, count| {
            let mut normal = || random.sample::<f64, _>(StandardNormal);
            let scores = (0..classes)
                .map(|class| normal() + separation * f64::from(present.contains(&class)))
                .collect();
            let scored = Scored {
                scores,
                level: level + normal(),
                spread: 1.0,
                level_by_system: Vec::new(),
            };
            Trial {
                scored,
                present,
                count,
            }
        };
        let birds = Vec::from_iter((0..3000).map(|_| trial(vec![0, 1], 0.0, 1.0)));
        let others = Vec::from_iter((0..3000).map(|_| trial(Vec::new(), -2.0, 0.0)));
        let Presence { class, bird, .. } = Presence::fit(&birds, &others, classes, true);
        // Unit Gaussians at 0 and d have the log-likelihood ratio d × score − d² / 2.
        let odds = (2.0f64 / 28.0).ln();
        let expected = [separation, odds - separation * separation / 2.0, 2.0, 2.0];
        approx::assert_abs_diff_eq!(
            &[class.slope, class.offset, bird.slope, bird.offset][..],
            &expected[..],
            epsilon = 0.12
        );
    }

    #[test]
    fn a_system_that_knows_other_sound_has_a_veto_and_one_that_does_not_has_none() {
        let scored = |level: f64, level_by_system: [f64; 2]| Scored {
            scores: vec![3.0, 0.0],
            level,
            spread: 1.0,
            level_by_system: level_by_system.into(),
        };
        let trials = |level: f64, present: &[usize]| {
            Vec::from_iter((0..50).map(|_| Trial {
                scored: scored(level, [level, 0.0]),
                present: present.into(),
                count: 1.0,
            }))
        };
        let fitted = Presence::fit(&trials(0.0, &[0]), &trials(-3.0, &[]), 2, true);
        let passes = |levels| fitted.log_probability_of_bird(&scored(0.0, levels)).exp();
        assert!(passes([0.0, -3.0]) > 0.9 && passes([-3.0, 0.0]) < 0.1);
    }
}
