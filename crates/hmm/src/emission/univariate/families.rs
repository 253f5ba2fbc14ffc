//! The families of distributions of one value.
//!
//! A definition here is all that a family needs: it is then scored by its density, and estimated by
//! [`numerically`](super::numerically). [`block`](super::block), [`summary`](super::summary) and
//! [`estimate`](super::estimate) add faster ways for some. Binary formats save a family by its
//! position, so a new one must go last.

use std::f64::consts::{PI, TAU};

use libm::lgamma;
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use super::definition::{Field, MAX_COUNT, Range, Role, Support, families};
use crate::special::{
    beta_tails, gamma_tails, log_gamma_ratio, log_poisson, normal_tails, scaled_bessel,
};

families! {
    /// Counts whose variance is their mean.
    Poisson over Counts {
        /// The mean, λ.
        rate = 1.0, Mean, Rate;
    }
    mean: rate;
    log_density: 0.0, |x| log_poisson(x, rate);
    tails: |x| swapped(gamma_tails(x.floor() + 1.0, rate));
    draw: |rng| poisson(rate, rng);

    /// Counts that vary more, with the variance mean + mean² / size.
    NegativeBinomial over Counts {
        /// The mean.
        mean = 1.0, Mean, Rate;
        /// As R's `size`, or SciPy's `n`. The larger, the nearer to Poisson.
        size = 1.0, Shape, Shape;
    }
    mean: mean;
    log_density: 0.0, |x| log_negative_binomial(x, mean, size);
    tails: |x| beta_tails(size, x.floor() + 1.0, size / (size + mean), mean / (size + mean));
    draw: |rng| poisson(mean * unit_gamma(size, rng), rng);

    /// 0 or 1.
    Bernoulli over Binary {
        /// The probability of 1.
        probability = 0.5, Mean, Probability;
    }
    mean: probability;
    log_density: 0.0, |x| if x == 1.0 { probability.ln() } else { (-probability).ln_1p() };
    tails: |x| if x < 1.0 { [1.0 - probability, probability] } else { [1.0, 0.0] };
    draw: |rng| f64::from(rng.random::<f64>() < probability);

    /// Values above 0, with the scale mean / shape and the variance mean² / shape.
    Gamma over Amounts {
        /// The mean.
        mean = 1.0, Mean, Positive;
        /// The shape, k.
        shape = 1.0, Shape, Shape;
    }
    mean: mean;
    log_density: 0.0, |x| log_gamma(x, mean, shape);
    tails: |x| gamma_tails(shape, x / mean * shape);
    draw: |rng| amount(mean * unit_gamma(shape, rng));

    /// Exactly 0 with some probability, and otherwise gamma.
    ZeroInflatedGamma over AmountsOrZero {
        /// The probability of 0.
        zero_mass = 0.1, Mass, Probability;
        /// The mean of the values above 0.
        mean = 1.0, Mean, Positive;
        /// Their shape.
        shape = 1.0, Shape, Shape;
    }
    mean: (1.0 - zero_mass) * mean;
    log_density: 0.0, |x| if x == 0.0 { zero_mass.ln() } else { (-zero_mass).ln_1p() + log_gamma(x, mean, shape) };
    tails: |x| inflated(zero_mass, gamma_tails(shape, x / mean * shape));
    draw: |rng| if rng.random::<f64>() < zero_mass { 0.0 } else { amount(mean * unit_gamma(shape, rng)) };

    /// Values above 0 whose logarithm is Gaussian.
    LogNormal over Amounts {
        /// The mean of the logarithm.
        log_mean = 0.0, Mean, Real;
        /// The standard deviation of the logarithm.
        log_sigma = 1.0, Shape, Positive;
    }
    mean: (log_mean + 0.5 * log_sigma * log_sigma).exp();
    log_density: -log_sigma.ln() - 0.5 * TAU.ln(), |x| -0.5 * ((x.ln() - log_mean) / log_sigma).powi(2) - x.ln();
    tails: |x| normal_tails((x.ln() - log_mean) / log_sigma);
    draw: |rng| amount((log_mean + log_sigma * normal(rng)).exp());

    /// A Gaussian.
    Normal over Reals {
        /// The mean.
        mean = 0.0, Mean, Real;
        /// The standard deviation.
        sigma = 1.0, Shape, Positive;
    }
    mean: mean;
    log_density: -sigma.ln() - 0.5 * TAU.ln(), |x| -0.5 * ((x - mean) / sigma).powi(2);
    tails: |x| normal_tails((x - mean) / sigma);
    draw: |rng| mean + sigma * normal(rng);

    /// Student's t, moved and scaled: any values, with heavy tails.
    StudentT over Reals {
        /// The centre.
        location = 0.0, Mean, Real;
        /// The scale.
        scale = 1.0, Scale, Positive;
        /// ν. The larger, the nearer to a Gaussian.
        degrees_of_freedom = 8.0, Shape, Shape;
    }
    mean: location;
    log_density: log_gamma_ratio(degrees_of_freedom / 2.0, 0.5) - scale.ln() - 0.5 * TAU.ln(),
        |x| -0.5 * (degrees_of_freedom + 1.0) * (((x - location) / scale).powi(2) / degrees_of_freedom).ln_1p();
    tails: |x| student_tails((x - location) / scale, degrees_of_freedom);
    draw: |rng| {
        let t = normal(rng) / unit_gamma(degrees_of_freedom / 2.0, rng).sqrt();
        (location + scale * t).clamp(-1e100, 1e100)
    };

    /// Angles in radians. Angles that differ by 2π are the same.
    VonMises over Angles {
        /// The mean direction.
        mean = 0.0, Mean, Real;
        /// κ, which is 0 if all directions are equally likely.
        concentration = 1.0, Shape, Concentration;
    }
    mean: mean;
    log_density: -(TAU * scaled_bessel(0.0, concentration)).ln(), |x| -2.0 * concentration * haversine(x - mean);
    tails: |x| circular_tails(x, mean, &|angle| von_mises_integral(concentration, angle));
    draw: |rng| wrapped(mean + von_mises(concentration, rng));

    /// Successes in a known number of trials.
    Binomial over Counts {
        /// How many trials there are. It is never estimated, so give it with
        /// [`Univariate::from_distributions`](super::Univariate::from_distributions).
        trials = 1.0, Known, Whole;
        /// The probability of each success.
        probability = 0.5, Mean, Probability;
    }
    mean: trials * probability;
    log_density: -log_poisson(trials, trials), |x| match x <= trials {
        true => log_poisson(x, trials * probability) + log_poisson(trials - x, trials * (1.0 - probability)),
        false => f64::NEG_INFINITY,
    };
    tails: |x| match x < trials {
        true => beta_tails(trials - x.floor(), x.floor() + 1.0, 1.0 - probability, probability),
        false => [1.0, 0.0],
    };
    draw: |rng| rand_distr::Binomial::new(trials as u64, probability).map_or(0.0, |own| rng.sample(own) as f64);

    /// Values above 0 and below 1, with the variance mean (1 − mean) / (1 + precision).
    Beta over Shares {
        /// The mean, α / (α + β).
        mean = 0.5, Mean, Share;
        /// α + β.
        precision = 2.0, Shape, Shape;
    }
    mean: mean;
    log_density: lgamma(precision) - lgamma(mean * precision) - lgamma((1.0 - mean) * precision),
        |x| (mean * precision - 1.0) * x.ln() + ((1.0 - mean) * precision - 1.0) * (-x).ln_1p();
    tails: |x| beta_tails(mean * precision, (1.0 - mean) * precision, x.min(1.0), (1.0 - x).max(0.0));
    draw: |rng| {
        let own = rand_distr::Beta::new(mean * precision, (1.0 - mean) * precision);
        own.map_or(mean, |own| rng.sample(own)).clamp(f64::MIN_POSITIVE, 1.0 - f64::EPSILON)
    };

    /// Values above 0 that exceed x with the probability exp(−(x / scale)^shape).
    Weibull over Amounts {
        /// λ. Options that hold the mean fixed hold this.
        scale = 1.0, Mean, Positive;
        /// k, which is 1 for an exponential.
        shape = 1.0, Shape, Shape;
    }
    mean: scale * libm::tgamma(1.0 + 1.0 / shape);
    log_density: (shape / scale).ln(), |x| {
        let log = (x / scale).ln();
        (shape - 1.0) * log - (shape * log).min(400.0).exp()
    };
    tails: |x| [-(-(x / scale).powf(shape)).exp_m1(), (-(x / scale).powf(shape)).exp()];
    draw: |rng| amount(scale * rng.sample::<f64, _>(rand_distr::Exp1).powf(1.0 / shape));

    /// Angles in radians, with a sharper peak and heavier tails than a von Mises has.
    WrappedCauchy over Angles {
        /// The mean direction.
        mean = 0.0, Mean, Real;
        /// ρ, from 0 to under 1: the mean cosine of an angle from that direction.
        concentration = 0.5, Shape, Correlation;
    }
    mean: mean;
    log_density: ((1.0 - concentration) * (1.0 + concentration) / TAU).ln(),
        |x| -((1.0 - concentration).powi(2) + 4.0 * concentration * haversine(x - mean)).ln();
    tails: |x| circular_tails(x, mean, &|angle| stretched(angle, concentration) / TAU);
    draw: |rng| wrapped(mean + stretched(rng.random_range(-PI..PI), -concentration));

    /// Exactly 0 with some probability, and otherwise Poisson, which may give 0 too.
    ZeroInflatedPoisson over Counts {
        /// The probability of an extra 0.
        zero_mass = 0.1, Mass, Probability;
        /// The mean of the Poisson counts.
        rate = 1.0, Mean, Rate;
    }
    mean: (1.0 - zero_mass) * rate;
    log_density: 0.0, |x| match x == 0.0 && zero_mass > 0.0 {
        true => (zero_mass + (1.0 - zero_mass) * (-rate).exp()).ln(),
        false => (-zero_mass).ln_1p() + log_poisson(x, rate),
    };
    tails: |x| inflated(zero_mass, swapped(gamma_tails(x.floor() + 1.0, rate)));
    draw: |rng| if rng.random::<f64>() < zero_mass { 0.0 } else { poisson(rate, rng) };
}

fn swapped([lower, upper]: [f64; 2]) -> [f64; 2] {
    [upper, lower]
}

fn inflated(zero_mass: f64, tails: [f64; 2]) -> [f64; 2] {
    let [lower, upper] = tails.map(|tail| tail * (1.0 - zero_mass));
    [zero_mass + lower, upper]
}

fn log_gamma(x: f64, mean: f64, shape: f64) -> f64 {
    shape.ln() - x.ln() + log_poisson(shape, (x / mean * shape).max(f64::MIN_POSITIVE))
}

fn log_negative_binomial(x: f64, mean: f64, size: f64) -> f64 {
    if size > x.max(mean) {
        return log_poisson(x, mean) + log_gamma_ratio(size, x) + mean
            - (size + x) * (mean / size).ln_1p();
    }
    // The same value, in the form that does not cancel when the size is small.
    let (total, scale) = (size + x, (size + x) / (size + mean));
    log_poisson(size, size * scale) + log_poisson(x, mean * scale) - log_poisson(total, total)
        + (size / total).ln()
}

fn student_tails(t: f64, nu: f64) -> [f64; 2] {
    let square = (t * t).min(1e300);
    let far = 0.5 * beta_tails(nu / 2.0, 0.5, nu / (nu + square), square / (nu + square))[0];
    if t < 0.0 {
        [far, 1.0 - far]
    } else {
        [1.0 - far, far]
    }
}

/// (1 − cos) / 2, without its cancellation.
fn haversine(angle: f64) -> f64 {
    (angle / 2.0).sin().powi(2)
}

/// The same angle, from −π to π.
pub(super) fn wrapped(angle: f64) -> f64 {
    if angle.abs() <= PI {
        angle
    } else {
        (angle + PI).rem_euclid(TAU) - PI
    }
}

/// Maps a wrapped Cauchy angle of this concentration to a uniform one. A negative concentration
/// gives the inverse.
fn stretched(angle: f64, concentration: f64) -> f64 {
    2.0 * ((1.0 + concentration) / (1.0 - concentration) * (angle / 2.0).tan()).atan()
}

/// The tails of an angle, measured from −π. `integral` integrates the density from the mean to an
/// offset within ±π.
fn circular_tails(x: f64, mean: f64, integral: &dyn Fn(f64) -> f64) -> [f64; 2] {
    let from_mean = |angle: f64| (angle - wrapped(angle)) / TAU + integral(wrapped(angle));
    let lower = (from_mean(wrapped(x) - mean) - from_mean(-PI - mean)).clamp(1e-12, 1.0 - 1e-12);
    [lower, 1.0 - lower]
}

/// The integral of the von Mises density from its mean to an angle, by Simpson's rule.
fn von_mises_integral(concentration: f64, angle: f64) -> f64 {
    const STEPS: usize = 512;
    let (mean, reach) = (0.0, 12.0 / concentration.sqrt());
    let density = Distribution::VonMises {
        mean,
        concentration,
    }
    .log_density();
    let step = angle.clamp(-reach, reach) / STEPS as f64;
    let weight = |k: usize| {
        if k.is_multiple_of(STEPS) {
            1.0
        } else {
            [2.0, 4.0][k % 2]
        }
    };
    let terms = (0..=STEPS).map(|k| weight(k) * density(k as f64 * step).exp());
    terms.sum::<f64>() * step / 3.0
}

fn amount(value: f64) -> f64 {
    value.clamp(f64::MIN_POSITIVE, 1e100)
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

/// A draw of mean 0, by rejection sampling. The envelope is uniform for a small concentration and
/// otherwise Gaussian, which bounds the density because sin(θ/2) ≥ θ/π up to π.
fn von_mises(concentration: f64, rng: &mut dyn Rng) -> f64 {
    loop {
        let (angle, log_envelope) = if concentration < 1.0 {
            (rng.random_range(-PI..PI), 0.0)
        } else {
            let z = normal(rng);
            (z * PI / (2.0 * concentration.sqrt()), -0.5 * z * z)
        };
        let log_density = -2.0 * concentration * haversine(angle);
        if angle.abs() <= PI && rng.random::<f64>().ln() <= log_density - log_envelope {
            return angle;
        }
    }
}
