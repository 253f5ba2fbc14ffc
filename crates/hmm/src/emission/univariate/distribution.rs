//! The distributions of one value, and their parameters.

use std::f64::consts::TAU;

use crate::{Result, check};

/// The largest count. Beyond it `f64` no longer holds every whole number.
pub(super) const MAX_COUNT: f64 = 1e15;
/// The range of a shape, a size, a concentration or degrees of freedom.
pub(super) const MIN_SHAPE: f64 = 1e-6;
pub(super) const MAX_SHAPE: f64 = 1e10;

/// A family of distributions of one value. Each is described at [`Distribution`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Family {
    /// Counts whose variance is their mean.
    Poisson,
    /// Counts that vary more.
    NegativeBinomial,
    /// 0 or 1.
    Bernoulli,
    /// Values above 0.
    Gamma,
    /// Values above 0, and exact zeros.
    ZeroInflatedGamma,
    /// Values above 0 whose logarithm is Gaussian.
    LogNormal,
    /// Any values.
    Normal,
    /// Any values, with heavy tails.
    StudentT,
    /// Angles in radians.
    VonMises,
}

/// A distribution of one value, with its parameters.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Distribution {
    /// Over 0, 1, 2 and so on.
    Poisson {
        /// The mean, λ.
        rate: f64,
    },
    /// Over 0, 1, 2 and so on, with the variance mean + mean² / size.
    NegativeBinomial {
        /// The mean.
        mean: f64,
        /// As R's `size`, or SciPy's `n`. The larger, the nearer to Poisson.
        size: f64,
    },
    /// Over 0 and 1.
    Bernoulli {
        /// The probability of 1.
        probability: f64,
    },
    /// Over values above 0, with the scale mean / shape and the variance mean² / shape.
    Gamma {
        /// The mean.
        mean: f64,
        /// The shape, k.
        shape: f64,
    },
    /// Exactly 0 with some probability, and otherwise gamma.
    ZeroInflatedGamma {
        /// The probability of 0.
        zero_mass: f64,
        /// The mean of the values above 0.
        mean: f64,
        /// Their shape.
        shape: f64,
    },
    /// Over values above 0.
    LogNormal {
        /// The mean of the logarithm.
        log_mean: f64,
        /// The standard deviation of the logarithm.
        log_sigma: f64,
    },
    /// A Gaussian.
    Normal {
        /// The mean.
        mean: f64,
        /// The standard deviation.
        sigma: f64,
    },
    /// Student's t, moved and scaled.
    StudentT {
        /// The centre.
        location: f64,
        /// The scale.
        scale: f64,
        /// ν. The larger, the nearer to a Gaussian.
        degrees_of_freedom: f64,
    },
    /// Over angles in radians. Angles that differ by 2π are the same.
    VonMises {
        /// The mean direction.
        mean: f64,
        /// κ, which is 0 if all directions are equally likely.
        concentration: f64,
    },
}

/// What a parameter does, which decides the options that hold it fixed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Mean,
    Scale,
    Shape,
    Mass,
}

/// The values that a parameter may have.
#[derive(Clone, Copy)]
enum Range {
    Real,
    Count,
    Positive,
    Probability,
    Shape,
    Concentration,
}

/// One parameter, by name.
pub(super) struct Field<'a> {
    pub name: &'static str,
    pub value: &'a mut f64,
    pub role: Role,
    range: Range,
}

impl Family {
    /// A member to start from.
    pub(super) fn standard(self) -> Distribution {
        let (mean, shape) = (1.0, 1.0);
        match self {
            Self::Poisson => Distribution::Poisson { rate: 1.0 },
            Self::NegativeBinomial => Distribution::NegativeBinomial { mean, size: 1.0 },
            Self::Bernoulli => Distribution::Bernoulli { probability: 0.5 },
            Self::Gamma => Distribution::Gamma { mean, shape },
            Self::ZeroInflatedGamma => Distribution::ZeroInflatedGamma {
                zero_mass: 0.1,
                mean,
                shape,
            },
            Self::LogNormal => Distribution::LogNormal {
                log_mean: 0.0,
                log_sigma: 1.0,
            },
            Self::Normal => Distribution::Normal {
                mean: 0.0,
                sigma: 1.0,
            },
            Self::StudentT => Distribution::StudentT {
                location: 0.0,
                scale: 1.0,
                degrees_of_freedom: 8.0,
            },
            Self::VonMises => Distribution::VonMises {
                mean: 0.0,
                concentration: 1.0,
            },
        }
    }

    /// The values that the family is over, in words and as a test.
    pub(super) fn support(self) -> (&'static str, fn(f64) -> bool) {
        match self {
            Self::Poisson | Self::NegativeBinomial => ("a whole number from 0 to 1e15", |x| {
                (0.0..=MAX_COUNT).contains(&x) && x.fract() == 0.0
            }),
            Self::Bernoulli => ("0 or 1", |x| x == 0.0 || x == 1.0),
            Self::Gamma => (
                "a number above 0, up to 1e100 (the zero-inflated gamma allows 0)",
                |x| x > 0.0 && x <= 1e100,
            ),
            Self::LogNormal => ("a number above 0, up to 1e100", |x| x > 0.0 && x <= 1e100),
            Self::ZeroInflatedGamma => ("a number from 0 to 1e100", |x| (0.0..=1e100).contains(&x)),
            Self::Normal | Self::StudentT => {
                ("a finite number within ±1e100", |x| x.abs() <= 1e100)
            }
            Self::VonMises => ("an angle in radians, within ±2π", |x| {
                x.abs() <= TAU + 1e-4
            }),
        }
    }
}

impl Distribution {
    /// The family that this belongs to.
    pub fn family(&self) -> Family {
        match self {
            Self::Poisson { .. } => Family::Poisson,
            Self::NegativeBinomial { .. } => Family::NegativeBinomial,
            Self::Bernoulli { .. } => Family::Bernoulli,
            Self::Gamma { .. } => Family::Gamma,
            Self::ZeroInflatedGamma { .. } => Family::ZeroInflatedGamma,
            Self::LogNormal { .. } => Family::LogNormal,
            Self::Normal { .. } => Family::Normal,
            Self::StudentT { .. } => Family::StudentT,
            Self::VonMises { .. } => Family::VonMises,
        }
    }

    /// The expected value: for Student's t its location, and for angles the mean direction.
    pub fn mean(&self) -> f64 {
        match *self {
            Self::Poisson { rate: mean }
            | Self::NegativeBinomial { mean, .. }
            | Self::Bernoulli { probability: mean }
            | Self::Gamma { mean, .. }
            | Self::Normal { mean, .. }
            | Self::StudentT { location: mean, .. }
            | Self::VonMises { mean, .. } => mean,
            Self::ZeroInflatedGamma {
                zero_mass, mean, ..
            } => (1.0 - zero_mass) * mean,
            Self::LogNormal {
                log_mean,
                log_sigma,
            } => (log_mean + 0.5 * log_sigma * log_sigma).exp(),
        }
    }

    pub(super) fn fields(&mut self) -> Vec<Field<'_>> {
        let field = |name, value, role, range| Field {
            name,
            value,
            role,
            range,
        };
        match self {
            Self::Poisson { rate } => vec![field("rate", rate, Role::Mean, Range::Count)],
            Self::NegativeBinomial { mean, size } => vec![
                field("mean", mean, Role::Mean, Range::Count),
                field("size", size, Role::Shape, Range::Shape),
            ],
            Self::Bernoulli { probability } => {
                vec![field(
                    "probability",
                    probability,
                    Role::Mean,
                    Range::Probability,
                )]
            }
            Self::Gamma { mean, shape } => vec![
                field("mean", mean, Role::Mean, Range::Positive),
                field("shape", shape, Role::Shape, Range::Shape),
            ],
            Self::ZeroInflatedGamma {
                zero_mass,
                mean,
                shape,
            } => vec![
                field("zero_mass", zero_mass, Role::Mass, Range::Probability),
                field("mean", mean, Role::Mean, Range::Positive),
                field("shape", shape, Role::Shape, Range::Shape),
            ],
            Self::LogNormal {
                log_mean,
                log_sigma,
            } => vec![
                field("log_mean", log_mean, Role::Mean, Range::Real),
                field("log_sigma", log_sigma, Role::Shape, Range::Positive),
            ],
            Self::Normal { mean, sigma } => vec![
                field("mean", mean, Role::Mean, Range::Real),
                field("sigma", sigma, Role::Shape, Range::Positive),
            ],
            Self::StudentT {
                location,
                scale,
                degrees_of_freedom,
            } => vec![
                field("location", location, Role::Mean, Range::Real),
                field("scale", scale, Role::Scale, Range::Positive),
                field(
                    "degrees_of_freedom",
                    degrees_of_freedom,
                    Role::Shape,
                    Range::Shape,
                ),
            ],
            Self::VonMises {
                mean,
                concentration,
            } => vec![
                field("mean", mean, Role::Mean, Range::Real),
                field(
                    "concentration",
                    concentration,
                    Role::Shape,
                    Range::Concentration,
                ),
            ],
        }
    }

    /// Whether every parameter is in its range.
    pub fn check(mut self) -> Result<()> {
        self.fields().into_iter().try_for_each(|field| {
            let (range, allowed) = match field.range {
                Range::Real => (-2e100..=2e100, "finite and within ±1e100"),
                Range::Count => (0.0..=2.0 * MAX_COUNT, "from 0 to 1e15"),
                Range::Positive => (0.5e-100..=2e100, "from 1e-100 to 1e100"),
                Range::Probability => (0.0..=1.0, "from 0 to 1"),
                Range::Shape => (MIN_SHAPE..=MAX_SHAPE, "from 1e-6 to 1e10"),
                Range::Concentration => (0.0..=MAX_SHAPE, "from 0 to 1e10"),
            };
            check::range(
                field.name,
                *field.value,
                range.contains(field.value),
                allowed,
            )
        })
    }
}
