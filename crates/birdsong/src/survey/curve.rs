//! Precision and recall at every threshold, from a sample of verdicts.
//!
//! The only assumption is that the probability of a true call rises with the score, so any
//! detector's scores will do. It is fitted by isotonic regression, and interpolated linearly
//! between the centres of the pools.

use crate::corpus::detection::Detection;
use crate::sort::{sort_ascending, sort_descending};

/// The curve has a point wherever the detections have grown by this factor.
const STEP: f64 = 1.01;

/// A row with a yes or a no.
#[derive(Clone, Copy)]
pub(super) struct Answered {
    pub score: f64,
    pub is_call: bool,
    /// Its sampling weight: how many rows it represents. `None` if it is not part of a sample and
    /// represents only itself, and zero if it was only drawn to confirm a night.
    pub weight: Option<f64>,
}

impl Answered {
    pub fn is_sampled(&self) -> bool {
        self.weight > Some(0.0)
    }
}

/// The estimates for the rows at or above one threshold.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct CurvePoint {
    /// The threshold.
    pub threshold: f64,
    /// How many rows there are.
    pub detections: usize,
    /// The share of them that are calls.
    pub precision: f64,
    /// Their share of the calls among all rows, if the lower rows were sampled too.
    pub recall: Option<f64>,
}

/// Verdicts with adjacent scores: their total weight, and the weighted sums of their scores and of
/// their yeses.
struct Pool {
    weight: f64,
    scores: f64,
    calls: f64,
}

/// The curve, and the recall at `threshold`. If no row below the threshold was sampled, the curve
/// ends there and the recall is unknown.
pub(super) fn curve(
    rows: &[&Detection],
    mut sample: Vec<Answered>,
    threshold: f64,
) -> (Vec<CurvePoint>, Option<f64>) {
    sample.retain(Answered::is_sampled);
    let shares = isotonic(&mut sample);
    let Some(lowest) = sample.first() else {
        return (Vec::new(), None);
    };
    let reaches_below = lowest.score < threshold;
    let mut scores = Vec::from_iter(
        rows.iter()
            .map(|row| row.score)
            .filter(|&score| reaches_below || score >= threshold),
    );
    sort_descending(&mut scores, |&score| score);
    let all: f64 = scores.iter().map(|&score| share_at(&shares, score)).sum();
    let recall = |calls: f64| (reaches_below && all > 0.0).then(|| calls / all);
    let (mut points, mut calls, mut above) = (Vec::<CurvePoint>::new(), 0.0, 0.0);
    for (index, &score) in scores.iter().enumerate() {
        calls += share_at(&shares, score);
        if score >= threshold {
            above = calls;
        }
        let (detections, next) = (index + 1, scores.get(index + 1));
        let has_grown = points
            .last()
            .is_none_or(|last| detections as f64 >= STEP * last.detections as f64);
        if next.is_none_or(|&next| next < score && has_grown) {
            points.push(CurvePoint {
                threshold: score,
                detections,
                precision: calls / detections as f64,
                recall: recall(calls),
            });
        }
    }
    (points, recall(above))
}

/// Sorts the sample and pools adjacent violators, until the share of calls never falls as the score
/// rises. Returns each pool's mean score and share of calls.
fn isotonic(sample: &mut [Answered]) -> Vec<(f64, f64)> {
    sort_ascending(sample, |row| row.score);
    let mut pools = Vec::<Pool>::new();
    for tied in sample.chunk_by(|one, other| one.score == other.score) {
        let sum = |value: fn(&Answered) -> f64| {
            tied.iter()
                .map(|row| row.weight.unwrap_or(1.0) * value(row))
                .sum()
        };
        let mut pool = Pool {
            weight: sum(|_| 1.0),
            scores: sum(|row| row.score),
            calls: sum(|row| row.is_call.into()),
        };
        while let Some(lower) =
            pools.pop_if(|lower| lower.calls / lower.weight > pool.calls / pool.weight)
        {
            pool.weight += lower.weight;
            pool.scores += lower.scores;
            pool.calls += lower.calls;
        }
        pools.push(pool);
    }
    pools
        .iter()
        .map(|pool| (pool.scores / pool.weight, pool.calls / pool.weight))
        .collect()
}

fn share_at(shares: &[(f64, f64)], score: f64) -> f64 {
    let next = shares.partition_point(|&(centre, _)| centre < score);
    let [(from, low), (to, high)] =
        [next.saturating_sub(1), next.min(shares.len() - 1)].map(|index| shares[index]);
    if from < to {
        low + (high - low) * (score - from) / (to - from)
    } else {
        low
    }
}
