//! Sets a class's threshold from verdicts.
//!
//! Fifty verdicts are too few to read a precision-recall curve from, so a logistic curve is fitted
//! to them. Each verdict then counts as a fraction of a call: the curve's probability at its score.

use crate::learn::logistic::{self, Choice};
use crate::sort::sort_descending;
use crate::spot::aim::Aim;

/// The mean and deviation of the priors on the curve's slope and offset. They assume that the
/// scores are already log odds. Without them, one yes among the lowest rows, which has a large
/// sampling weight, would drag the threshold down to where false alarms rise fast.
const SLOPE_PRIOR: (f64, f64) = (1.0, 0.2);
const OFFSET_PRIOR: (f64, f64) = (0.0, 1.0);
const MIN_SLOPE: f64 = 0.2;

/// A verdict, with the held-out score of its sound.
#[derive(Clone, Copy, Debug)]
pub(super) struct ScoredVerdict {
    /// −∞ if the sound was no candidate.
    pub score: f64,
    pub is_call: bool,
    pub weight: f64,
}

/// A threshold on reported scores, and what is expected from there up.
#[derive(Clone, Copy, Debug)]
pub(super) struct Threshold {
    pub threshold: f64,
    pub precision: f64,
    pub recall: f64,
}

/// `None` unless there are both yeses and noes.
pub(super) fn choose(verdicts: &[ScoredVerdict], aim: Aim) -> Option<Threshold> {
    let (mut found, missed): (Vec<ScoredVerdict>, Vec<_>) =
        verdicts.iter().partition(|one| one.score.is_finite());
    if found.iter().all(|one| !one.is_call) || verdicts.iter().all(|one| one.is_call) {
        return None;
    }
    let [slope, bias] = curve(&found);
    let probability = |score: f64| logistic::sigmoid(slope * score + bias);
    let score_of = |probability: f64| ((probability / (1.0 - probability)).ln() - bias) / slope;
    sort_descending(&mut found, |one| one.score);
    let missed = missed
        .iter()
        .filter(|one| one.is_call)
        .map(|one| one.weight);
    let calls = found.iter().map(|one| one.weight * probability(one.score));
    let calls: f64 = calls.chain(missed).sum();
    let (mut hits, mut rows) = (0.0, 0.0);
    let points = Vec::from_iter(found.iter().map(|one| {
        (hits, rows) = (
            hits + one.weight * probability(one.score),
            rows + one.weight,
        );
        Threshold {
            threshold: one.score,
            precision: hits / rows,
            recall: hits / calls,
        }
    }));
    let threshold = match aim {
        // In theory F1 is best at a lower probability. But the final scorers are trained on more calls
        // than the held-out ones were, and give all similar sounds higher scores.
        Aim::BestF1 => score_of(0.5),
        Aim::Precision(wanted) => {
            let enough = points.iter().filter(|point| point.precision >= wanted);
            (enough.map(|point| point.threshold)).fold(score_of(wanted), f64::min)
        }
    };
    let reached = points.iter().rfind(|point| point.threshold >= threshold);
    Some(Threshold {
        threshold,
        precision: reached.map_or(probability(threshold), |point| point.precision),
        recall: reached.map_or(0.0, |point| point.recall),
    })
}

/// The slope and the bias of the log odds.
fn curve(verdicts: &[ScoredVerdict]) -> [f64; 2] {
    let mean = verdicts.iter().map(|one| one.weight.sqrt()).sum::<f64>() / verdicts.len() as f64;
    let choice = |one: &ScoredVerdict| {
        Choice::yes_or_no(&[one.score], one.is_call, one.weight.sqrt() / mean)
    };
    let choices = Vec::from_iter(verdicts.iter().map(choice));
    let (slopes, offset) = logistic::fit_rising(&choices, &[SLOPE_PRIOR], OFFSET_PRIOR);
    [slopes[0].max(MIN_SLOPE), offset]
}
