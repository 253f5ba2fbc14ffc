//! The densities and the tails of the distributions of one value.

use std::f64::consts::{PI, TAU};

use super::{Distribution, Family};
use crate::special::{
    beta_tails, gamma_tails, log_gamma_ratio, log_poisson, normal_tails, scaled_bessel,
};

impl Distribution {
    /// The log-density of a checked distribution, as a function of a value in its support.
    #[doc(hidden)]
    pub fn log_density(self) -> impl Fn(f64) -> f64 {
        let constant = match self {
            Self::LogNormal {
                log_sigma: sigma, ..
            }
            | Self::Normal { sigma, .. } => -sigma.ln() - 0.5 * TAU.ln(),
            Self::StudentT {
                scale,
                degrees_of_freedom,
                ..
            } => log_gamma_ratio(degrees_of_freedom / 2.0, 0.5) - scale.ln() - 0.5 * TAU.ln(),
            Self::VonMises { concentration, .. } => -(TAU * scaled_bessel(0.0, concentration)).ln(),
            _ => 0.0,
        };
        move |x| constant + self.log_kernel(x)
    }

    /// The log-density, short of the constant that [`log_density`](Self::log_density) adds.
    fn log_kernel(&self, x: f64) -> f64 {
        let gamma = |mean: f64, shape: f64| {
            let scaled = (x / mean * shape).max(f64::MIN_POSITIVE);
            shape.ln() - x.ln() + log_poisson(shape, scaled)
        };
        match *self {
            Self::Poisson { rate } => log_poisson(x, rate),
            Self::NegativeBinomial { mean, size } if size > x.max(mean) => {
                log_poisson(x, mean) + log_gamma_ratio(size, x) + mean
                    - (size + x) * (mean / size).ln_1p()
            }
            // The same value, in the form that does not cancel when the size is small.
            Self::NegativeBinomial { mean, size } => {
                let (total, scale) = (size + x, (size + x) / (size + mean));
                log_poisson(size, size * scale) + log_poisson(x, mean * scale)
                    - log_poisson(total, total)
                    + (size / total).ln()
            }
            Self::Bernoulli { probability } if x == 1.0 => probability.ln(),
            Self::Bernoulli { probability } => (-probability).ln_1p(),
            Self::Gamma { mean, shape } => gamma(mean, shape),
            Self::ZeroInflatedGamma { zero_mass, .. } if x == 0.0 => zero_mass.ln(),
            Self::ZeroInflatedGamma {
                zero_mass,
                mean,
                shape,
            } => (-zero_mass).ln_1p() + gamma(mean, shape),
            Self::LogNormal {
                log_mean,
                log_sigma,
            } => -0.5 * ((x.ln() - log_mean) / log_sigma).powi(2) - x.ln(),
            Self::Normal { mean, sigma } => -0.5 * ((x - mean) / sigma).powi(2),
            Self::StudentT {
                location,
                scale,
                degrees_of_freedom: nu,
            } => -0.5 * (nu + 1.0) * (((x - location) / scale).powi(2) / nu).ln_1p(),
            Self::VonMises {
                mean,
                concentration,
            } => -2.0 * concentration * ((x - mean) / 2.0).sin().powi(2),
        }
    }

    /// P(X ≤ x) and P(X > x) of a checked distribution. Angles run from −π.
    #[doc(hidden)]
    pub fn tails(&self, x: f64) -> [f64; 2] {
        let swapped = |[lower, upper]: [f64; 2]| [upper, lower];
        match *self {
            Self::Normal { mean, sigma } => normal_tails((x - mean) / sigma),
            Self::StudentT {
                location,
                scale,
                degrees_of_freedom: nu,
            } => {
                let square = ((x - location) / scale).powi(2).min(1e300);
                let far =
                    0.5 * beta_tails(nu / 2.0, 0.5, nu / (nu + square), square / (nu + square))[0];
                if x < location {
                    [far, 1.0 - far]
                } else {
                    [1.0 - far, far]
                }
            }
            Self::VonMises {
                mean,
                concentration,
            } => {
                let from_mean = |angle: f64| von_mises_integral(concentration, angle - mean);
                let lower = (from_mean(wrapped(x)) - from_mean(-PI)).clamp(1e-12, 1.0 - 1e-12);
                [lower, 1.0 - lower]
            }
            _ if x < 0.0 => [0.0, 1.0],
            Self::Poisson { rate } => swapped(gamma_tails(x.floor() + 1.0, rate)),
            Self::NegativeBinomial { mean, size } => beta_tails(
                size,
                x.floor() + 1.0,
                size / (size + mean),
                mean / (size + mean),
            ),
            Self::Bernoulli { probability } if x < 1.0 => [1.0 - probability, probability],
            Self::Bernoulli { .. } => [1.0, 0.0],
            Self::Gamma { mean, shape } => gamma_tails(shape, x / mean * shape),
            Self::ZeroInflatedGamma {
                zero_mass,
                mean,
                shape,
            } => {
                let [lower, upper] =
                    gamma_tails(shape, x / mean * shape).map(|tail| tail * (1.0 - zero_mass));
                [zero_mass + lower, upper]
            }
            Self::LogNormal {
                log_mean,
                log_sigma,
            } => normal_tails((x.ln() - log_mean) / log_sigma),
        }
    }

    /// The two tails, each with half of any probability at `x` itself.
    pub(super) fn mid_tails(&self, x: f64) -> [f64; 2] {
        let has_mass = match self.family() {
            Family::Poisson | Family::NegativeBinomial | Family::Bernoulli => true,
            family => family == Family::ZeroInflatedGamma && x == 0.0,
        };
        let at = self.tails(x);
        let before = if has_mass { self.tails(x - 1.0) } else { at };
        [0, 1].map(|side| (at[side] + before[side]) / 2.0)
    }
}

/// The same angle, from −π to π.
pub(super) fn wrapped(angle: f64) -> f64 {
    if angle.abs() <= PI {
        angle
    } else {
        (angle + PI).rem_euclid(TAU) - PI
    }
}

/// The integral of the von Mises density from its mean to `angle` beyond it, by Simpson's rule.
fn von_mises_integral(concentration: f64, angle: f64) -> f64 {
    const STEPS: usize = 512;
    let density = Distribution::VonMises {
        mean: 0.0,
        concentration,
    }
    .log_density();
    let (rest, reach) = (wrapped(angle), 12.0 / concentration.sqrt());
    let step = rest.clamp(-reach, reach) / STEPS as f64;
    let weight = |k: usize| {
        if k.is_multiple_of(STEPS) {
            1.0
        } else {
            [2.0, 4.0][k % 2]
        }
    };
    let sum: f64 = (0..=STEPS)
        .map(|k| weight(k) * density(k as f64 * step).exp())
        .sum();
    (angle - rest) / TAU + sum * step / 3.0
}
