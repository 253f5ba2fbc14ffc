//! Estimates the share of a survey's detections that are calls.

use std::collections::BTreeMap;

use birdsong_io::Presence;

use super::curve::{Answered, CurvePoint, curve};
use super::table::Survey;
use crate::corpus::detection::Detection;
use crate::corpus::verdicts::{RowFinder, Verdict};
use crate::learn::proportion::wilson_interval;
use crate::sort::sort_ascending;

/// A spreadsheet may have rounded a score to one decimal.
const SCORE_ROUNDING: f64 = 0.0501;
/// Added to both sums of squares when the gain from stratification is estimated, so that a small
/// sample that happens to be well ordered does not give too narrow an interval.
const PRIOR_SQUARES: f64 = 2.0;
/// If a round's weights add up to less than this share of the detections, it was drawn from only a
/// part of the table.
const MIN_COVERAGE: f64 = 0.75;

/// What the verdicts say about one label's detections at or above a threshold.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Precision {
    /// How many detections there are.
    pub detections: usize,
    /// How many of them were answered with yes.
    pub yes: usize,
    /// How many with no.
    pub no: usize,
    /// How many with unsure. The estimate assumes that they are calls as often as the others.
    pub unsure: usize,
    /// How many were drawn at random and left blank. The interval is widened to allow for any
    /// answers to them.
    pub unanswered: usize,
    /// `None` unless some yes or no was drawn at random from this table, or all rows have one.
    pub estimate: Option<Estimate>,
    /// Whether the sample was drawn from only a part of the table, so that the estimate may not
    /// hold for the rest.
    pub is_partial: bool,
    /// The detections' share of the calls among all rows, if rows under the threshold were sampled.
    /// Calls that the table does not list are unknown, so the true recall is lower.
    pub recall: Option<f64>,
    /// What the sample implies for other thresholds, from the highest down.
    pub curve: Vec<CurvePoint>,
}

impl Precision {
    /// The lowest threshold of the curve that has this precision, if any has.
    pub fn threshold_for(&self, precision: f64) -> Option<CurvePoint> {
        self.curve
            .iter()
            .rfind(|point| point.precision >= precision)
            .copied()
    }
}

/// A share or a count, with its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// The share, from 0 to 1, or the count.
    pub value: f64,
    /// The interval's lower end.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
}

/// What all rounds together say about one row.
struct Reviewed {
    /// The last answer.
    answer: Option<Presence>,
    /// As [`Answered::weight`].
    weight: Option<f64>,
}

/// The reviewed rows, by their indices.
type Drawn = BTreeMap<usize, Reviewed>;

impl Survey {
    /// The precision of `label` at or above `threshold`, from any number of `rounds` of verdicts.
    ///
    /// A round that was [drawn](Self::draw) from this table is a random sample, whose rows count by
    /// their weights. The rows of any other round count only for themselves, since the model may
    /// have been trained on them. The same goes for a sample of a part of the table, if there is
    /// also a sample of the whole. Rows that were [drawn to confirm](Self::to_confirm) only set
    /// bounds on the estimate. Where rounds disagree, the last one counts.
    pub fn precision(&self, label: &str, threshold: f64, rounds: &[Vec<Verdict>]) -> Precision {
        let rows = self.rows_of(label);
        let detections = rows.iter().filter(|row| row.score >= threshold).count();
        let (drawn, has_whole_sample) = drawn(&rows, label, threshold, detections, rounds);
        // The rows with a yes or a no, if those left blank are given this answer.
        let answered = |blank: Option<bool>, from: f64| {
            let own = drawn
                .iter()
                .filter(|&(&index, _)| rows[index].score >= from);
            Vec::from_iter(own.filter_map(|(&index, &Reviewed { answer, weight })| {
                let is_call = match answer {
                    Some(Presence::Unreviewed) => None,
                    Some(answer) => Some(answer == Presence::Present),
                    None => blank.filter(|_| weight > Some(0.0)),
                };
                Some(Answered {
                    score: rows[index].score,
                    is_call: is_call?,
                    weight,
                })
            }))
        };
        let [given, lowest, highest] =
            [None, Some(false), Some(true)].map(|blank| answered(blank, threshold));
        let bound = |rows: &[Answered], own: Estimate| estimate(rows, detections).unwrap_or(own);
        let estimate = estimate(&given, detections).map(|own| Estimate {
            value: own.value,
            low: own.low.min(bound(&lowest, own).low),
            high: own.high.max(bound(&highest, own).high),
        });
        let yes = given.iter().filter(|row| row.is_call).count();
        let unsure = drawn.iter().filter(|&(&index, own)| {
            rows[index].score >= threshold && own.answer == Some(Presence::Unreviewed)
        });
        let (curve, recall) = curve(&rows, answered(None, f64::NEG_INFINITY), threshold);
        Precision {
            detections,
            yes,
            no: given.len() - yes,
            unsure: unsure.count(),
            unanswered: lowest.len() - given.len(),
            is_partial: estimate.is_some() && !has_whole_sample && given.len() < detections,
            estimate,
            recall,
            curve,
        }
    }
}

/// Combines the rounds into one answer and weight for each reviewed row. Also returns whether some
/// round is a sample of all the `detections`.
fn drawn(
    rows: &[&Detection],
    label: &str,
    threshold: f64,
    detections: usize,
    rounds: &[Vec<Verdict>],
) -> (Drawn, bool) {
    let (finder, mut drawn, mut has_whole_sample) = (RowFinder::new(rows), Drawn::new(), false);
    let is_above = |index: usize| rows[index].score >= threshold;
    for round in rounds {
        let own = round.iter().filter(|one| *one.detection.label == *label);
        let found = Vec::from_iter(own.filter_map(|one| Some((finder.find(&one.detection)?, one))));
        let at_random = found
            .iter()
            .filter(|(_, one)| !one.is_correction && !one.is_to_confirm());
        // Scores that differ from the table's show that the round is from another model's table.
        let is_sample = at_random.clone().next().is_some()
            && at_random.clone().all(|(index, one)| {
                (rows[*index].score - one.detection.score).abs() <= SCORE_ROUNDING
            });
        // A draw leaves out the rows that were answered before it.
        let left_out = drawn.iter().filter(|&(&index, own)| {
            is_above(index) && own.answer.is_some() && own.weight != Some(0.0)
        });
        let weights = at_random
            .filter(|(index, _)| is_above(*index))
            .map(|(_, one)| one.weight.unwrap_or(1.0));
        let covered = left_out.count() as f64 + weights.sum::<f64>();
        let is_whole = is_sample && covered >= MIN_COVERAGE * detections as f64;
        if is_whole && !has_whole_sample {
            // Earlier samples covered only a part of the table, so their rows lose their weights.
            drawn.retain(|_, own| own.answer.is_some());
            drawn
                .values_mut()
                .for_each(|own| own.weight = own.weight.filter(|&weight| weight == 0.0));
        }
        has_whole_sample |= is_whole;
        let has_weights = is_sample && is_whole == has_whole_sample;
        for (index, verdict) in found {
            let weight = verdict
                .weight
                .filter(|_| has_weights || verdict.is_to_confirm());
            if verdict.answer.is_some() || weight.is_some() {
                let own = drawn.entry(index).or_insert(Reviewed {
                    answer: None,
                    weight: Some(0.0),
                });
                // A corrected label answers a row of the new class, but does not change that row's
                // weight.
                let weight =
                    weight.or((verdict.is_correction && own.weight > Some(0.0)).then_some(0.0));
                own.answer = verdict.answer.or(own.answer);
                own.weight = own.weight.zip(weight).map(|(a, b)| a + b);
            }
        }
    }
    (drawn, has_whole_sample)
}

fn estimate(answered: &[Answered], detections: usize) -> Option<Estimate> {
    let count = |is_call| answered.iter().filter(|row| row.is_call == is_call).count() as f64;
    let total = detections as f64;
    // The reviewed rows are known for certain, which bounds the precision on both sides.
    let (least, most) = (count(true) / total, 1.0 - count(false) / total);
    let mut sample = Vec::from_iter(answered.iter().filter(|row| row.is_sampled()));
    let known = Vec::from_iter(answered.iter().filter(|row| row.weight.is_none()));
    let shares = if detections > 0 && answered.len() == detections {
        [least; 3]
    } else if sample.is_empty() {
        return None;
    } else {
        sort_ascending(&mut sample, |row| row.score);
        let known_calls = known.iter().filter(|row| row.is_call).count() as f64;
        let rest = total - known.len() as f64;
        let whole = |share: f64| ((known_calls + rest * share) / total).min(most).max(least);
        sampled_share(&sample, rest).map(whole)
    };
    let [low, value, high] = shares;
    Some(Estimate { value, low, high })
}

/// The weighted share of calls in a sample from `population` rows, as `[low, estimate, high]`. The
/// interval is Wilson's, for the effective sample size.
///
/// That size allows for unequal weights (Kish), the finite population and stratification. Each
/// stratum has only one row, so the variance within strata is estimated from successive
/// differences. `sample` must be sorted by score.
fn sampled_share(sample: &[&Answered], population: f64) -> [f64; 3] {
    let weight = |row: &&Answered| row.weight.unwrap_or(1.0);
    let (count, total) = (sample.len() as f64, sample.iter().map(weight).sum::<f64>());
    let calls = sample.iter().filter(|row| row.is_call);
    let yes = calls.clone().count() as f64;
    let share = calls.map(weight).sum::<f64>() / total;
    let kish = total * total / sample.iter().map(|row| weight(row).powi(2)).sum::<f64>();
    let changes = sample
        .windows(2)
        .filter(|pair| pair[0].is_call != pair[1].is_call);
    let (within, overall) = (changes.count() as f64 / 2.0, yes * (count - yes) / count);
    let stratified = ((within + PRIOR_SQUARES) / (overall + PRIOR_SQUARES)).min(1.0);
    let effective = (stratified * (1.0 / kish - 1.0 / population).max(0.0)).recip();
    let (low, high) = wilson_interval(share, effective);
    [low, share, high]
}
