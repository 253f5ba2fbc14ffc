//! DET curves, equal error rates and precision-recall curves.

use crate::sort::sort_descending;

/// The error rates at one threshold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OperatingPoint {
    /// Scores from here up are accepted.
    pub threshold: f64,
    /// The share of true trials that is rejected.
    pub misses: f64,
    /// The share of impostor trials that is accepted.
    pub false_alarms: f64,
}

/// The points of a DET curve, from accepting everything to accepting nothing. There are none
/// unless there are trials of both kinds.
pub fn det_curve(true_scores: &[f64], impostor_scores: &[f64]) -> Vec<OperatingPoint> {
    if true_scores.is_empty() || impostor_scores.is_empty() {
        return Vec::new();
    }
    let sorted = |mut scores: Vec<f64>| {
        scores.sort_by(f64::total_cmp);
        scores
    };
    let mut thresholds = sorted([true_scores, impostor_scores, &[f64::INFINITY]].concat());
    thresholds.dedup();
    let (targets, impostors) = (
        sorted(true_scores.to_vec()),
        sorted(impostor_scores.to_vec()),
    );
    let share_under = |scores: &[f64], threshold: f64| {
        scores.partition_point(|&score| score < threshold) as f64 / scores.len() as f64
    };
    let point = |threshold| OperatingPoint {
        threshold,
        misses: share_under(&targets, threshold),
        false_alarms: 1.0 - share_under(&impostors, threshold),
    };
    thresholds.into_iter().map(point).collect()
}

/// The error rate where misses and false alarms are closest, if there are trials of both kinds.
///
/// ```
/// let rate = birdsong::evaluation::equal_error_rate(&[1.0, 4.0, 5.0, 6.0], &[0.0, 0.5, 2.0, 4.5]);
/// assert_eq!(rate, Some(0.25));
/// ```
pub fn equal_error_rate(true_scores: &[f64], impostor_scores: &[f64]) -> Option<f64> {
    let gap = |point: &OperatingPoint| (point.misses - point.false_alarms).abs();
    let closest = det_curve(true_scores, impostor_scores)
        .into_iter()
        .min_by(|one, other| gap(one).total_cmp(&gap(other)))?;
    Some((closest.misses + closest.false_alarms) / 2.0)
}

/// Precision and recall at one threshold.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct PrecisionRecall {
    /// Scores from this value up count as detections.
    pub threshold: f64,
    /// The share of the detections that are correct.
    pub precision: f64,
    /// The share of the true events that are detected.
    pub recall: f64,
}

/// The precision-recall curve, with a point for each distinct score from the highest down. Each
/// outcome is a score and whether it is a hit. `wanted` is the number of true events, and if it is
/// zero the curve is empty.
pub(crate) fn precision_recall_curve(
    mut outcomes: Vec<(f64, bool)>,
    wanted: usize,
) -> Vec<PrecisionRecall> {
    sort_descending(&mut outcomes, |&(score, _)| score);
    let (mut found, mut hits) = (0, 0);
    let point = |tied: &[(f64, bool)]| {
        found += tied.len();
        hits += tied.iter().filter(|&&(_, is_hit)| is_hit).count();
        (wanted > 0).then(|| PrecisionRecall {
            threshold: tied[0].0,
            precision: hits as f64 / found as f64,
            recall: hits as f64 / wanted as f64,
        })
    };
    let ties = outcomes.chunk_by(|one, other| one.0 == other.0);
    ties.filter_map(point).collect()
}

/// The area under a precision-recall curve.
pub(crate) fn average_precision(curve: &[PrecisionRecall]) -> f64 {
    let (mut area, mut recall) = (0.0, 0.0);
    for point in curve {
        area += point.precision * (point.recall - recall);
        recall = point.recall;
    }
    area
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ties_are_chance_and_separation_is_perfect() {
        assert_eq!(equal_error_rate(&[1.0; 3], &[1.0; 5]), Some(0.5));
        assert_eq!(equal_error_rate(&[2.0, 3.0], &[0.0, 1.0]), Some(0.0));
        assert_eq!(equal_error_rate(&[0.0, 1.0], &[2.0, 3.0]), Some(1.0));
        assert_eq!(equal_error_rate(&[], &[1.0]), None);
    }
}
