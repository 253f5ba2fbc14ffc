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

/// The cost of a frame that says nothing about the pitch.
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
    /// The fit, if there is any signal. `blur` is the variance, in squared radians per sample,
    /// that a window has spread the spectrum by; its effect is taken out.
    pub(super) fn fit(self, blur: f32) -> Option<Fit> {
        let [energy, first, second] = self.0;
        if energy <= TINY_POWER {
            return None;
        }
        let mean = first / energy;
        let versine = ((mean - 0.5 * blur) / (1.0 - 0.5 * blur)).clamp(1e-12, 2.0 - 1e-6);
        let frequency = 2.0 * (0.5 * versine).sqrt().asin();
        let sine_squared = versine * (2.0 - versine);
        let variance = (second / energy - mean * mean) / sine_squared - blur;
        let cost = ((0.5 * variance.max(0.0)).sqrt() / frequency).min(MAX_COST);
        Some(Fit { frequency, cost })
    }
}

/// The thesis's bands that serve a range of pitches, cut to it: 3:1 wide, with lower edges at
/// 25 Hz times the powers of √2. From 50 to 9600 Hz these are its fifteen.
pub(super) fn wide_bands(range: Band) -> Vec<[f32; 2]> {
    let mut bands = Vec::new();
    for step in -6.. {
        let low = 25.0 * (step as f32 / 2.0).exp2();
        let is_last = 3.0 * low >= range.high_hz();
        if 3.0 * low > 1.25 * range.low_hz() || is_last {
            bands.push([low.max(range.low_hz()), (3.0 * low).min(range.high_hz())]);
        }
        if is_last {
            break;
        }
    }
    bands
}
