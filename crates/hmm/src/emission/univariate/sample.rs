//! Draws from the distributions of one value.

use std::f64::consts::PI;

use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use super::density::wrapped;
use super::distribution::{Distribution, MAX_COUNT};

impl Distribution {
    pub(super) fn sample(&self, rng: &mut dyn Rng) -> f64 {
        match *self {
            Self::Poisson { rate } => poisson(rate, rng),
            Self::NegativeBinomial { mean, size } => poisson(mean * unit_gamma(size, rng), rng),
            Self::Bernoulli { probability } => f64::from(rng.random::<f64>() < probability),
            Self::ZeroInflatedGamma { zero_mass, .. } if rng.random::<f64>() < zero_mass => 0.0,
            Self::Gamma { mean, shape } | Self::ZeroInflatedGamma { mean, shape, .. } => {
                (mean * unit_gamma(shape, rng)).max(f64::MIN_POSITIVE)
            }
            Self::LogNormal {
                log_mean,
                log_sigma,
            } => (log_mean + log_sigma * normal(rng))
                .exp()
                .clamp(f64::MIN_POSITIVE, 1e100),
            Self::Normal { mean, sigma } => mean + sigma * normal(rng),
            Self::StudentT {
                location,
                scale,
                degrees_of_freedom,
            } => {
                let t = normal(rng) / unit_gamma(degrees_of_freedom / 2.0, rng).sqrt();
                (location + scale * t).clamp(-1e100, 1e100)
            }
            Self::VonMises {
                mean,
                concentration,
            } => wrapped(mean + von_mises(concentration, rng)),
        }
    }
}

fn normal(rng: &mut dyn Rng) -> f64 {
    rng.sample(StandardNormal)
}

/// A gamma draw of mean 1.
fn unit_gamma(shape: f64, rng: &mut dyn Rng) -> f64 {
    rand_distr::Gamma::new(shape, 1.0 / shape).map_or(1.0, |gamma| rng.sample(gamma))
}

fn poisson(rate: f64, rng: &mut dyn Rng) -> f64 {
    // Only a rate of 0 is refused.
    rand_distr::Poisson::new(rate.min(MAX_COUNT)).map_or(0.0, |poisson| rng.sample(poisson))
}

/// By rejection under a flat envelope, or under a Gaussian one: sin(θ/2) ≥ θ/π up to π.
fn von_mises(concentration: f64, rng: &mut dyn Rng) -> f64 {
    loop {
        let (angle, log_envelope) = if concentration < 1.0 {
            (rng.random_range(-PI..PI), 0.0)
        } else {
            let z = normal(rng);
            (z * PI / (2.0 * concentration.sqrt()), -0.5 * z * z)
        };
        let log_density = -2.0 * concentration * (angle / 2.0).sin().powi(2);
        if angle.abs() <= PI && rng.random::<f64>().ln() <= log_density - log_envelope {
            return angle;
        }
    }
}
