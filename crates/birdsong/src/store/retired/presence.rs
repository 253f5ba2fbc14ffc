//! The probabilities of older identifiers, from their fused scores.

use crate::error::{Result, check_range};
use crate::learn::logistic;

const MIN_SPREAD: f64 = 1e-3;

#[derive(Clone, Debug)]
pub(crate) enum Probabilities {
    Presence(Presence),
    /// Models of format version 1 name one class at most.
    Softmax(Softmax),
}

impl Probabilities {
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

impl Presence {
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

    pub fn check(&self) -> Result<()> {
        check_range("the slope", self.slope, -1e6..=1e6)?;
        check_range("the offset", self.offset, -1e6..=1e6)
    }
}
