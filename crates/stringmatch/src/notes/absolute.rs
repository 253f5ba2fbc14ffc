//! The clipped absolute difference between note shapes, at the best lag (§5.2.3).
//!
//! Summing every frame at every lag made this measure too slow for the thesis. Here each lag first
//! gets a lower bound in closed form, and frames are summed only for the lags that the bound does
//! not rule out. Between two notes whose difference is not clipped the bound is exact, so only one
//! lag is summed. The result is always that of the full search.

use super::overlap::{Overlap, RunPair};

/// A lag that could win only by rounding error is not worth summing.
const ROUNDING: f64 = 1e-10;

pub(super) fn distance(slide: &RunPair<'_>, mismatch_octaves: f64, limit: f64) -> f64 {
    let bound_at = |lag| {
        let mut bound = 0.0;
        let mismatched = slide.visit(lag, |overlap| {
            bound += lower_bound(&overlap, mismatch_octaves)
        });
        (mismatched, bound)
    };
    let mut differences = Vec::new();
    let mut sum_at = |lag| {
        differences.clear();
        let mismatched = slide.visit(lag, |Overlap { frames, difference }| {
            differences.extend((0..frames).map(|frame| difference.at(frame as f64 + 0.5)));
        });
        let median = median(&mut differences);
        let clipped = differences
            .iter()
            .map(|value| (value - median).abs().min(mismatch_octaves));
        (mismatched, clipped.sum::<f64>() / mismatch_octaves)
    };

    let Some((least_bound, best_bound_lag)) =
        slide.cheapest(limit + ROUNDING, |lag, _| bound_at(lag))
    else {
        return f64::INFINITY;
    };
    let (mismatched, shape) = sum_at(best_bound_lag);
    let cost = mismatched as f64 + shape;
    if cost <= least_bound + ROUNDING {
        return cost;
    }
    let better = slide.cheapest(cost.min(limit), |lag, to_beat| match bound_at(lag) {
        (mismatched, bound)
            if lag == best_bound_lag || mismatched as f64 + bound > to_beat + ROUNDING =>
        {
            (mismatched, f64::INFINITY)
        }
        _ => sum_at(lag),
    });
    better.map_or(cost, |(cost, _)| cost)
}

fn median(values: &mut [f64]) -> f64 {
    let count = values.len();
    if count == 0 {
        return 0.0;
    }
    let (below, &mut upper, _) = values.select_nth_unstable_by(count / 2, f64::total_cmp);
    if count % 2 == 1 {
        upper
    } else {
        upper.midpoint(below.iter().copied().fold(f64::NEG_INFINITY, f64::max))
    }
}

/// A lower bound on the cost of one overlap, whatever pitch offset is subtracted from it.
///
/// The sum of absolute differences from the median is the sum of the upper half of the values minus
/// that of the lower half. On a parabola one of those halves is the window of frames nearest the
/// vertex, and a sum over a window has a closed form. Clipping at c keeps at least the fraction c/r
/// of any difference up to r.
fn lower_bound(&Overlap { frames, difference }: &Overlap, mismatch_octaves: f64) -> f64 {
    let n = frames as f64;
    let vertex = -difference.linear / (2.0 * difference.quadratic);
    let vertex = if vertex.is_nan() {
        0.0
    } else {
        vertex.clamp(0.0, n)
    };
    let sum = |start: f64, length: f64| {
        length
            * (difference.at(start + length / 2.0)
                + difference.quadratic * (length * length - 1.0) / 12.0)
    };
    let nearest = |length: usize| {
        let start = (vertex - length as f64 / 2.0 + 0.5) as usize;
        sum(start.min(frames - length) as f64, length as f64)
    };
    // With an odd count the two windows differ by the median, which belongs to neither half.
    let deviation = (sum(0.0, n) - nearest(frames.div_ceil(2)) - nearest(frames / 2)).abs();
    let extreme = difference.at(vertex);
    let range = (difference.at(0.0) - extreme)
        .abs()
        .max((difference.at(n) - extreme).abs());
    deviation / range.max(mismatch_octaves)
}
