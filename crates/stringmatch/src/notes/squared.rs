//! The squared error between note shapes, in closed form (§5.2.3).
//!
//! Write the difference in pitch over n frames as `A·u² + B·u + C`, where u is the time from their
//! middle. After subtracting its mean, its square integrates to `A²·n⁵/180 + B²·n³/12`. That is the
//! thesis's integral at the best offset k, without its large terms that cancel. Several overlaps
//! share one offset, which adds the weighted variance of their means.

use super::overlap::{Overlap, RunPair};

pub(super) fn distance(slide: &RunPair<'_>, mismatch_octaves: f64, limit: f64) -> f64 {
    let cost_at = |lag, _| at_lag(slide, lag, mismatch_octaves);
    if let Some(lag) = lag_between_single_notes(slide) {
        let (mismatched, shape) = cost_at(lag, limit);
        return mismatched as f64 + shape;
    }
    slide
        .cheapest(limit, cost_at)
        .map_or(f64::INFINITY, |(cost, _)| cost)
}

/// Between two single notes only B depends on the lag, and does so linearly, so the best lag is the
/// one nearest to where B is zero.
fn lag_between_single_notes(slide: &RunPair<'_>) -> Option<usize> {
    let ([short], [long]) = (slide.short, slide.long) else {
        return None;
    };
    let Some((short_pitch, long_pitch)) = short.pitch().zip(long.pitch()) else {
        return Some(0);
    };
    let slope = (long_pitch - short_pitch)
        .seen_from(short.frames() as f64 / 2.0)
        .linear;
    // The cast takes a negative root to 0, and also the NaN of two parallel lines.
    let root = -slope / (2.0 * long_pitch.quadratic);
    Some((root.round() as usize).min(slide.max_lag))
}

fn at_lag(slide: &RunPair<'_>, lag: usize, mismatch_octaves: f64) -> (usize, f64) {
    let (mut seen, mut offset, mut error) = (0.0, 0.0, 0.0);
    let mismatched = slide.visit(lag, |Overlap { frames, difference }| {
        let n = frames as f64;
        let centred = difference.seen_from(n / 2.0);
        error +=
            n.powi(3) * ((centred.quadratic * n).powi(2) / 180.0 + centred.linear.powi(2) / 12.0);
        let step = difference.mean(n) - offset;
        let share = n / (seen + n);
        error += step * step * seen * share;
        offset += step * share;
        seen += n;
    });
    (mismatched, error / mismatch_octaves.powi(2))
}
