//! The probabilities of older identifiers, from their fused scores.

use crate::error::{Result, check_range};
use crate::learn::logistic;

const MIN_SPREAD: f64 = 1e-3;

#[derive(Clone, Debug)]
pub(crate) enum Probabilities {
    Presence(PresenceModel),
    /// Models of format version 1 name one class at most.
    Softmax(Softmax),
}

impl Probabilities {
    pub fn probabilities(&self, scored: &FusedScores) -> Vec<f64> {
        let scores = &scored.scores;
        match self {
            Self::Presence(presence) => {
                let of_bird = presence.log_probability_of_bird(scored);
                let log_odds = presence
                    .leads(scored)
                    .map(|lead| presence.class.at(lead) + of_bird);
                log_odds.map(logistic::sigmoid).collect()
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
                let total = logistic::log_sum_exp(&logits);
                let probability = |logit: &f64| (logit - total).exp();
                logits[..scores.len()].iter().map(probability).collect()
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

/// An independent probability for each class, from its own score. All are lowered if the sound is
/// unlike a bird.
#[derive(Clone, Debug)]
pub(crate) struct PresenceModel {
    /// The log odds that a class is present, from its score.
    pub class: LogOdds,
    /// The log odds that the sound is a bird at all, from the mean of the recording's scores.
    pub bird: LogOdds,
    /// The same from each system's own mean score, for the systems that can tell birds from other
    /// sound. A system with little weight may still be the only one to reject a dog.
    pub vetoes: Option<Vec<Option<LogOdds>>>,
    /// The mean standard deviation of the scores of held-out birds, if there were any.
    pub typical_spread: Option<f64>,
}

/// A recording's standardised scores, with the mean and deviation that were removed from them.
pub(crate) struct FusedScores {
    pub scores: Vec<f64>,
    /// The mean before standardising, on the scale of the training scores. `spread` is the
    /// deviation.
    pub level: f64,
    pub spread: f64,
    pub level_by_system: Vec<f64>,
}

impl PresenceModel {
    /// The scores multiplied by their original spread. An unknown bird fits all classes about
    /// equally badly, and standardising would exaggerate the lead of whichever comes first.
    fn leads<'a>(&self, scored: &'a FusedScores) -> impl Iterator<Item = f64> + use<'a> {
        let scale = self
            .typical_spread
            .map_or(1.0, |typical| scored.spread / typical);
        scored.scores.iter().map(move |score| scale * score)
    }

    pub fn check(&self) -> Result<()> {
        let spread = self.typical_spread.unwrap_or(1.0);
        check_range("the typical spread", spread, MIN_SPREAD..=1e6)
    }

    /// The log probability that the sound is a bird. A class's odds are multiplied by that
    /// probability, since the class is also absent if the sound is no bird.
    fn log_probability_of_bird(&self, scored: &FusedScores) -> f64 {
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
        -logistic::log_loss(self.at(value), true)
    }

    fn at(self, value: f64) -> f64 {
        self.slope * value + self.offset
    }

    pub fn check(&self) -> Result<()> {
        check_range("the slope", self.slope, -1e6..=1e6)?;
        check_range("the offset", self.offset, -1e6..=1e6)
    }
}
