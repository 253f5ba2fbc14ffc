//! Scoring a block of values under every distribution at once.
//!
//! In an exponential family, the log-density is linear in a few functions of the value. Those are
//! computed once for a block, whatever the number of distributions, and training sums them too.

use std::borrow::Cow;
use std::f64::consts::TAU;
use std::sync::LazyLock;

use fearless_simd::{Level, dispatch};

use super::definition::Support;
use super::{Distribution, Family};
use crate::vector::{exp_in_place, extremes, ln_in_place};

/// The linear form loses about as many digits as a count or a shape has. From this size on, the
/// slower forms of the densities are used, which lose none.
const MAX_LINEAR: usize = 2048;

static LOG_FACTORIALS: LazyLock<Vec<f64>> = LazyLock::new(|| {
    (0..MAX_LINEAR)
        .map(|count| libm::lgamma(count as f64 + 1.0))
        .collect()
});

/// Checked values, with their sufficient statistics.
pub(super) struct Block<'a> {
    pub values: &'a [f64],
    /// The logarithms of amounts and shares, with 0 for 0, or the cosines of angles.
    pub first: Cow<'a, [f64]>,
    /// ln(1 − share), or the sines of angles.
    pub second: Cow<'a, [f64]>,
}

/// The cosine and the sine of an angle within about ±2π, by Taylor series at a quarter of the
/// angle, and two doublings. Unlike the standard library's, it can be vectorised.
#[inline(always)]
fn cos_sin(angle: f64) -> (f64, f64) {
    let (square, mut cos, mut sin) = (angle * angle / 16.0, 1.0, 1.0);
    for k in [22.0, 20.0, 18.0, 16.0, 14.0, 12.0, 10.0, 8.0, 6.0, 4.0, 2.0] {
        cos = 1.0 - cos * (square * (1.0 / (k * (k - 1.0))));
        sin = 1.0 - sin * (square * (1.0 / (k * (k + 1.0))));
    }
    let double = |(cos, sin): (f64, f64)| ((cos - sin) * (cos + sin), 2.0 * sin * cos);
    double(double((cos, sin * angle / 4.0)))
}

/// Replaces each value, above −1 and up to 1e300, by ln(1 + value).
#[inline(always)]
pub(super) fn ln_1p_in_place(values: &mut [f64]) {
    let mut logs = Vec::from_iter(values.iter().map(|value| 1.0 + value));
    ln_in_place(&mut logs);
    for (value, log) in values.iter_mut().zip(logs) {
        // The second term restores what adding 1 rounded away.
        *value = log + (*value - ((1.0 + *value) - 1.0)) / (1.0 + *value);
    }
}

/// Sets each score from its distribution's three coefficients and its frame's two statistics.
#[inline(always)]
fn fill(
    out: &mut [f64],
    coefficients: &[[f64; 3]],
    [first, second]: [&[f64]; 2],
    score: impl Fn([f64; 3], f64, f64) -> f64,
) {
    unrolled!(count = coefficients.len(), [1, 2, 3, 4] => {
        for ((out, &u), &v) in out.chunks_exact_mut(count).zip(first).zip(second) {
            for (out, &own) in out.iter_mut().zip(&coefficients[..count]) {
                *out = score(own, u, v);
            }
        }
    });
}

impl Distribution {
    /// The three coefficients that [`Block::score`] needs, or `None` if the family has no fast form
    /// or that form would lose precision.
    pub(super) fn coefficients(self) -> Option<[f64; 3]> {
        let gamma = |mass: f64, mean: f64, shape: f64| {
            let constant = mass.ln() + shape * (shape / mean).ln() - libm::lgamma(shape);
            (shape < MAX_LINEAR as f64).then_some([constant, -shape / mean, shape - 1.0])
        };
        match self {
            Self::Poisson { rate } => (rate > 0.0).then(|| [-rate, rate.ln(), -1.0]),
            Self::Bernoulli { probability } => {
                Some([(-probability).ln_1p(), probability.ln(), 0.0])
            }
            Self::Gamma { mean, shape } => gamma(1.0, mean, shape),
            Self::ZeroInflatedGamma {
                zero_mass,
                mean,
                shape,
            } => gamma(1.0 - zero_mass, mean, shape),
            Self::Normal { mean, sigma }
            | Self::LogNormal {
                log_mean: mean,
                log_sigma: sigma,
            } => Some([-sigma.ln() - 0.5 * TAU.ln(), mean, 1.0 / sigma]),
            Self::StudentT {
                location,
                scale,
                degrees_of_freedom,
            } => Some([
                degrees_of_freedom,
                location,
                1.0 / (scale * degrees_of_freedom.sqrt()),
            ]),
            Self::VonMises {
                mean,
                concentration,
            } => (concentration < MAX_LINEAR as f64).then(|| {
                let constant = self.log_density()(mean) - concentration;
                [
                    constant,
                    concentration * mean.cos(),
                    concentration * mean.sin(),
                ]
            }),
            Self::Beta { mean, precision } => {
                let (a, b) = (mean * precision, (1.0 - mean) * precision);
                let constant = libm::lgamma(precision) - libm::lgamma(a) - libm::lgamma(b);
                Some([constant, a - 1.0, b - 1.0])
            }
            Self::Weibull { scale, shape } => {
                (shape < MAX_LINEAR as f64).then(|| [(shape / scale).ln(), scale.ln(), shape])
            }
            // Here it is one over the density that is linear in the cosine and the sine.
            Self::WrappedCauchy {
                mean,
                concentration: rho,
            } => ((1.0 - rho).powi(-2) < MAX_LINEAR as f64).then(|| {
                let terms = [
                    1.0 + rho * rho,
                    -2.0 * rho * mean.cos(),
                    -2.0 * rho * mean.sin(),
                ];
                terms.map(|term| term * TAU / (1.0 - rho * rho))
            }),
            _ => None,
        }
    }
}

impl<'a> Block<'a> {
    pub fn new(family: Family, values: &'a [f64]) -> Self {
        let (mut first, mut second) = (Vec::new(), Vec::new());
        match family.support() {
            Support::Amounts | Support::AmountsOrZero | Support::Shares => {
                first.extend(values.iter().map(|&x| if x == 0.0 { 1.0 } else { x }));
                if extremes(&first)[0] >= f64::MIN_POSITIVE {
                    ln_in_place(&mut first);
                } else {
                    first.iter_mut().for_each(|x| *x = x.ln());
                }
                if family.support() == Support::Shares {
                    second.extend(values.iter().map(|x| -x));
                    ln_1p_in_place(&mut second);
                }
            }
            Support::Angles => {
                (first, second) = (values.to_vec(), values.to_vec());
                dispatch!(Level::new(), _ => for (cos, sin) in first.iter_mut().zip(&mut second) {
                    (*cos, *sin) = cos_sin(*cos);
                });
            }
            _ => {}
        }
        Self {
            values,
            first: first.into(),
            second: second.into(),
        }
    }

    /// As [`Emissions::score`](crate::Emissions::score).
    pub fn score(&self, distributions: &[Distribution], out: &mut [f64]) {
        let (family, x) = (distributions[0].family(), self.values);
        let all: Option<Vec<[f64; 3]>> =
            distributions.iter().map(|one| one.coefficients()).collect();
        match all {
            Some(all) if family != Family::Poisson || extremes(x)[1] < MAX_LINEAR as f64 => {
                dispatch!(Level::new(), _ => self.score_by(distributions, &all, out));
            }
            _ => self.score_each(distributions, out),
        }
    }

    #[inline(always)]
    fn score_by(&self, distributions: &[Distribution], all: &[[f64; 3]], out: &mut [f64]) {
        let (x, count) = (self.values, all.len());
        let linear = |[constant, a, b]: [f64; 3], u: f64, v: f64| constant + a * u + b * v;
        let gaussian = |[constant, mean, scale]: [f64; 3], u: f64| {
            constant - 0.5 * ((u - mean) * scale).powi(2)
        };
        match distributions[0].family() {
            Family::Poisson => {
                let table = &LOG_FACTORIALS[..];
                let factorials = Vec::from_iter(x.iter().map(|&x| table[x as u32 as usize]));
                fill(out, all, [x, &factorials], linear);
            }
            Family::Bernoulli => {
                let pick = |[zero, one, _]: [f64; 3], x, _| if x == 0.0 { zero } else { one };
                fill(out, all, [x, x], pick);
            }
            Family::Normal => fill(out, all, [x, x], |own, x, _| gaussian(own, x)),
            Family::LogNormal => fill(out, all, [&self.first, x], |own, log, _| {
                gaussian(own, log) - log
            }),
            Family::VonMises | Family::Beta => fill(out, all, [&self.first, &self.second], linear),
            Family::WrappedCauchy => {
                fill(out, all, [&self.first, &self.second], linear);
                ln_in_place(out);
                out.iter_mut().for_each(|log| *log = -*log);
            }
            Family::Weibull => {
                let (mut powers, logs) = (vec![0.0; out.len()], [&self.first[..], x]);
                fill(&mut powers, all, logs, |[_, log_scale, shape], log, _| {
                    (shape * (log - log_scale)).min(400.0)
                });
                exp_in_place(&mut powers);
                fill(out, all, logs, |[constant, log_scale, shape], log, _| {
                    constant + (shape - 1.0) * (log - log_scale)
                });
                (out.iter_mut().zip(powers)).for_each(|(out, power)| *out -= power);
            }
            Family::StudentT => {
                fill(out, all, [x, x], |[_, centre, scale], x, _| {
                    ((x - centre) * scale).powi(2).min(1e300)
                });
                ln_1p_in_place(out);
                let own = |(one, own): (&Distribution, &[f64; 3])| {
                    (one.log_density()(own[1]), 0.5 * (own[0] + 1.0))
                };
                let peaks = Vec::from_iter(distributions.iter().zip(all).map(own));
                for out in out.chunks_exact_mut(count) {
                    out.iter_mut()
                        .zip(&peaks)
                        .for_each(|(out, (peak, power))| *out = peak - power * *out);
                }
            }
            // The two gamma families.
            _ => {
                fill(out, all, [x, &self.first], linear);
                let zeros = Vec::from_iter(distributions.iter().map(|one| one.log_density()(0.0)));
                for (out, _) in out
                    .chunks_exact_mut(count)
                    .zip(x)
                    .filter(|(_, x)| **x == 0.0)
                {
                    out.copy_from_slice(&zeros);
                }
            }
        }
    }

    /// Scores by the general density. Counts repeat often, so the scores of a recent equal value
    /// are copied.
    fn score_each(&self, distributions: &[Distribution], out: &mut [f64]) {
        let densities = Vec::from_iter(distributions.iter().map(|one| one.log_density()));
        let (count, mut last_seen) = (densities.len(), [usize::MAX; 256]);
        for (t, &x) in self.values.iter().enumerate() {
            match std::mem::replace(&mut last_seen[x as usize % 256], t) {
                earlier if self.values.get(earlier) == Some(&x) => {
                    out.copy_within(earlier * count..(earlier + 1) * count, t * count);
                }
                _ => (out[t * count..].iter_mut().zip(&densities))
                    .for_each(|(out, density)| *out = density(x)),
            }
        }
    }
}
