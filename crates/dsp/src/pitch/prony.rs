//! The least-squares fit of one sinusoid (thesis §2.2.1), and the bands that it is made in.
//!
//! A sinusoid obeys (x[n-1] + x[n+1]) / 2 = cos ω · x[n]. The thesis regresses x[n] on the
//! neighbours' mean, which is singular at a quarter of the sampling rate; regressing the mean on
//! x[n] gives cos ω directly. With d[n] = x[n] - (x[n-1] + x[n+1]) / 2 and v = 1 - cos ω, which
//! keeps its precision at low pitches, the fit is
//!
//! ```text
//! v = Σ x d / Σ x²      E = Σ d² - v Σ x d      cost = √(E / 2 Σ x²) / (ω sin ω)
//! ```
//!
//! By Parseval's theorem the three sums are also Σ P, Σ P v and Σ P v² over a power spectrum P.

use crate::{Band, math::TINY_POWER};

/// The cost of a frame that has no evidence of a pitch.
pub(super) const MAX_COST: f32 = 1.0;

/// The sums Σ x², Σ x d and Σ d².
#[derive(Debug, Clone, Copy)]
pub(super) struct Sums(pub(super) [f32; 3]);

/// A fitted sinusoid.
#[derive(Debug, Clone, Copy)]
pub(super) struct Fit {
    /// In radians per sample.
    pub(super) frequency: f32,
    pub(super) cost: f32,
}

impl Sums {
    /// The fit, if there is any signal. It is corrected for `window_variance`, by which the
    /// analysis window has widened the spectrum, in (radians per sample)².
    pub(super) fn fit(self, window_variance: f32) -> Option<Fit> {
        let [energy, first, second] = self.0;
        if energy <= TINY_POWER {
            return None;
        }
        let mean = first / energy;
        let versine = ((mean - 0.5 * window_variance) / (1.0 - 0.5 * window_variance))
            .clamp(1e-12, 2.0 - 1e-6);
        let frequency = 2.0 * (0.5 * versine).sqrt().asin();
        let sine_squared = versine * (2.0 - versine);
        let variance = (second / energy - mean * mean) / sine_squared - window_variance;
        let cost = ((0.5 * variance.max(0.0)).sqrt() / frequency).min(MAX_COST);
        Some(Fit { frequency, cost })
    }
}

/// The thesis's bands that overlap a range of pitches, cut to that range. Each is 3:1 wide, and
/// their lower edges are 25 Hz times the powers of √2. From 50 to 9600 Hz these are the thesis's
/// fifteen.
pub(super) fn wide_bands(range: Band) -> Vec<[f32; 2]> {
    let mut bands = Vec::new();
    for step in -6.. {
        let low = 25.0 * (step as f32 / 2.0).exp2();
        if 3.0 * low >= range.high_hz() {
            break;
        }
        if 3.0 * low > 1.25 * range.low_hz() {
            bands.push([low.max(range.low_hz()), 3.0 * low]);
        }
    }
    // The last band is shifted down and keeps its width, because in a narrow band noise has the low
    // cost of a tone.
    bands.push([(range.high_hz() / 3.0).max(range.low_hz()), range.high_hz()]);
    bands
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_thesiss_range_has_its_fifteen_bands() {
        let bands = wide_bands(Band::new(50.0, 9600.0).unwrap());
        assert_eq!(
            (bands.len(), bands[2], bands[14]),
            (15, [50.0, 150.0], [3200.0, 9600.0])
        );
    }

    #[test]
    fn the_cost_is_the_curvature_of_the_log_error() {
        // Eq. 2.6 by finite differences, for two partials at 0.9 and 1.3 radians per sample.
        let partials = [(1.0, 0.9f64), (0.2, 1.3)];
        let sums = [0, 1, 2].map(|order| {
            partials
                .iter()
                .map(|(power, at)| power * (1.0 - at.cos()).powi(order))
                .sum::<f64>()
        });
        let fit = Sums(sums.map(|sum| sum as f32)).fit(0.0).unwrap();
        let log_error = |step: f64| {
            let cosine = (f64::from(fit.frequency) * step.exp()).cos();
            partials
                .iter()
                .map(|(power, at)| power * (at.cos() - cosine).powi(2))
                .sum::<f64>()
                .ln()
        };
        let curvature = (log_error(1e-4) - 2.0 * log_error(0.0) + log_error(-1e-4)) / 1e-8;
        assert!((f64::from(fit.cost) * curvature.sqrt() - 1.0).abs() < 1e-3);
    }
}
