//! Estimates the share of a survey's detections that are calls.

use std::collections::BTreeMap;

use super::table::Survey;
use crate::corpus::verdicts::{RowFinder, Verdict};
use crate::learn::proportion::wilson_interval;
use crate::sort::sort_ascending;

/// A spreadsheet may have rounded a score to one decimal.
const SCORE_ROUNDING: f64 = 0.0501;
/// The variance is taken as if it had this many more rows of the most uncertain kind. It keeps a
/// small sample that happens to be tidy from claiming too much.
const PRIOR_SQUARES: f64 = 2.0;
/// Weights that add up to less of the table than this were drawn from a part of it.
const MIN_COVERAGE: f64 = 0.75;

/// What verdicts say of one label's detections from a threshold up.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Precision {
    /// How many detections there are.
    pub detections: usize,
    /// How many of them were answered with yes.
    pub yes: usize,
    /// How many with no.
    pub no: usize,
    /// How many with unsure. They are taken to be like the others.
    pub unsure: usize,
    /// `None` unless some yes or no was drawn at random from this table, or all rows have one.
    pub estimate: Option<Estimate>,
    /// Whether the sample stands for only a part of the table, so that the estimate may not hold
    /// for the rest.
    pub is_partial: bool,
}

/// A share with its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// The share, from 0 to 1.
    pub value: f64,
    /// The interval's lower end.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
}

/// A row with a yes or a no.
struct Answered {
    score: f64,
    is_call: bool,
    /// `None` if it stands only for itself.
    weight: Option<f64>,
}

impl Survey {
    /// The precision of `label` from `threshold` up, by any number of `rounds` of verdicts.
    ///
    /// A round that was [drawn](Self::draw) from this table is a sample, whose rows count by their
    /// weights. The rows of any other round count only for themselves, since the model may have
    /// learned from them. So do those of a sample of a part of the table, beside one of the whole.
    /// Where rounds disagree, the last one holds.
    pub fn precision(&self, label: &str, threshold: f64, rounds: &[Vec<Verdict>]) -> Precision {
        let rows = self.rows_of(label);
        let finder = RowFinder::new(&rows);
        let detections = rows.iter().filter(|row| row.score >= threshold).count();
        let mut verdicts = BTreeMap::<usize, (&Verdict, Option<f64>)>::new();
        let mut has_whole_sample = false;
        for round in rounds {
            let own = round.iter().filter(|one| *one.detection.label == *label);
            let found = own.filter_map(|one| Some((finder.find(&one.detection)?, one)));
            let is_sample = found.clone().all(|(index, one)| {
                (rows[index].score - one.detection.score).abs() <= SCORE_ROUNDING
            });
            let found = found.filter(|&(index, _)| rows[index].score >= threshold);
            // A draw leaves out the rows that were answered before it.
            let weights = found.clone().map(|(_, one)| one.weight.unwrap_or(1.0));
            let covered = verdicts.len() as f64 + weights.sum::<f64>();
            let is_whole = is_sample && covered >= MIN_COVERAGE * detections as f64;
            if is_whole && !has_whole_sample {
                verdicts.values_mut().for_each(|(_, weight)| *weight = None);
            }
            has_whole_sample |= is_whole;
            let has_weights = is_sample && is_whole == has_whole_sample;
            for (index, verdict) in found {
                let weight = verdict.weight.filter(|_| has_weights);
                if verdict.answer.is_some() {
                    let before = verdicts.get(&index).map_or(Some(0.0), |old| old.1);
                    verdicts.insert(index, (verdict, before.zip(weight).map(|(a, b)| a + b)));
                }
            }
        }
        let answered = verdicts.iter().filter_map(|(&index, &(verdict, weight))| {
            Some(Answered {
                score: rows[index].score,
                is_call: verdict.is_call()?,
                weight,
            })
        });
        let answered = Vec::from_iter(answered);
        let yes = answered.iter().filter(|row| row.is_call).count();
        let estimate = estimate(&answered, detections);
        Precision {
            detections,
            yes,
            no: answered.len() - yes,
            unsure: verdicts.len() - answered.len(),
            is_partial: estimate.is_some() && !has_whole_sample && answered.len() < detections,
            estimate,
        }
    }
}

fn estimate(answered: &[Answered], detections: usize) -> Option<Estimate> {
    let count = |is_call| answered.iter().filter(|row| row.is_call == is_call).count() as f64;
    let total = detections as f64;
    // Whatever the sample suggests, the rows that were heard are as they were heard.
    let (least, most) = (count(true) / total, 1.0 - count(false) / total);
    let (mut sample, known): (Vec<&Answered>, Vec<_>) =
        answered.iter().partition(|row| row.weight.is_some());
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

/// The weighted share of calls in a sample of `population` rows, between the ends of Wilson's
/// interval for the effective size of the sample.
///
/// That size allows for unequal weights (Kish), for the share of all rows that was drawn, and for
/// the strata. With one row in each, their gain is read from the differences between rows that
/// are next in score, which is the order of `sample`.
fn sampled_share(sample: &[&Answered], population: f64) -> [f64; 3] {
    let weight = |row: &&Answered| row.weight.unwrap_or(1.0);
    let (count, total) = (sample.len() as f64, sample.iter().map(weight).sum::<f64>());
    let calls = sample.iter().filter(|row| row.is_call);
    let (yes, share) = (
        calls.clone().count() as f64,
        calls.map(weight).sum::<f64>() / total,
    );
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
