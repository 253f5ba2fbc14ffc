//! Any of the crate's emissions, as one factor of a product.

use rand::Rng;

use super::{
    Categorical, CategoricalAccumulator, Cdf, DiagonalAccumulator, DiagonalGaussians, Emissions,
    Frames, FullAccumulator, FullGaussians, LogLinear, LogLinearAccumulator, Regression, Sample,
    Sortable, SphericalGaussians, TiedGaussians, Trainable, Univariate, UnivariateAccumulator,
    Update, UpdateReport, Updated,
};
use crate::{Error, ParameterMap, Parameters, Result};

pub(super) const FOREIGN: Error =
    Error::Unsupported("the statistics or the prior belong to another kind of emission");

macro_rules! factors {
    ($($kind:ident($accumulator:ty)),*) => {
        /// One factor of a [`Product`](crate::Product). Each kind converts with `into()`.
        #[derive(Clone, Debug, PartialEq)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        #[non_exhaustive]
        pub enum Factor {
            $(#[doc = concat!("See [`", stringify!($kind), "`].")] $kind($kind),)*
        }

        /// The statistics of a [`Factor`].
        #[derive(Clone, Debug, PartialEq)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        pub struct FactorAccumulator(Sums);

        #[derive(Clone, Debug, PartialEq)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        enum Sums {
            $($kind($accumulator),)*
        }

        $(impl From<$kind> for Factor {
            fn from(emissions: $kind) -> Self {
                Self::$kind(emissions)
            }
        })*

        impl Factor {
            fn inner(&self) -> &dyn Inner {
                match self {
                    $(Self::$kind(inner) => inner,)*
                }
            }
        }

        impl Trainable for Factor {
            type Accumulator = FactorAccumulator;

            fn accumulator(&self) -> FactorAccumulator {
                FactorAccumulator(match self {
                    $(Self::$kind(inner) => Sums::$kind(inner.accumulator()),)*
                })
            }

            fn accumulate(&self, sums: &mut FactorAccumulator, frames: Frames<'_>, weights: &[f64]) {
                match (self, &mut sums.0) {
                    $((Self::$kind(inner), Sums::$kind(sums)) => inner.accumulate(sums, frames, weights),)*
                    _ => panic!("{FOREIGN}"),
                }
            }

            fn expected_log_likelihood(&self, sums: &FactorAccumulator) -> Option<f64> {
                match (self, &sums.0) {
                    $((Self::$kind(inner), Sums::$kind(sums)) => inner.expected_log_likelihood(sums),)*
                    _ => None,
                }
            }

            fn merge(&self, sums: &mut FactorAccumulator, other: FactorAccumulator) -> Result<()> {
                match (self, &mut sums.0, other.0) {
                    $((Self::$kind(inner), Sums::$kind(sums), Sums::$kind(other)) => {
                        inner.merge(sums, other)
                    })*
                    _ => Err(FOREIGN),
                }
            }

            fn update(&mut self, sums: &FactorAccumulator, options: &Update) -> Result<UpdateReport> {
                super::update_from_present(self, sums, options)
            }

            fn update_with_prior(
                &mut self,
                sums: &FactorAccumulator,
                options: &Update,
                prior: &Self,
            ) -> Result<Updated> {
                match (self, &sums.0, prior) {
                    $((Self::$kind(inner), Sums::$kind(sums), Self::$kind(prior)) => {
                        inner.update_with_prior(sums, options, prior)
                    })*
                    _ => Err(FOREIGN),
                }
            }
        }

        impl Sortable for Factor {
            fn mean_of(&self, emission: usize) -> f64 {
                match self {
                    $(Self::$kind(inner) => inner.mean_of(emission),)*
                }
            }

            fn select(&self, emissions: &[usize]) -> Result<Self> {
                match self {
                    $(Self::$kind(inner) => inner.select(emissions).map(Self::$kind),)*
                }
            }
        }

        impl Parameters for Factor {
            fn map_parameters(&self, map: &mut ParameterMap<'_>) -> Result<Self> {
                match self {
                    $(Self::$kind(inner) => inner.map_parameters(map).map(Self::$kind),)*
                }
            }
        }
    };
}

factors!(
    Univariate(UnivariateAccumulator),
    Categorical(CategoricalAccumulator),
    DiagonalGaussians(DiagonalAccumulator),
    SphericalGaussians(DiagonalAccumulator),
    FullGaussians(FullAccumulator),
    TiedGaussians(FullAccumulator),
    Regression(FullAccumulator),
    LogLinear(LogLinearAccumulator)
);

trait Inner: Sample + Cdf {}

impl<E: Sample + Cdf> Inner for E {}

impl Emissions for Factor {
    fn count(&self) -> usize {
        self.inner().count()
    }

    fn dimensions(&self) -> usize {
        self.inner().dimensions()
    }

    fn check(&self, frames: Frames<'_>) -> Result<()> {
        self.inner().check(frames)
    }

    fn is_missing(&self, frame: &[f64]) -> bool {
        self.inner().is_missing(frame)
    }

    fn score(&self, frames: Frames<'_>, out: &mut [f64]) {
        self.inner().score(frames, out);
    }
}

impl Sample for Factor {
    fn sample(&self, emission: usize, rng: &mut dyn Rng, frame: &mut [f64]) {
        self.inner().sample(emission, rng, frame);
    }

    fn prepare(&self, previous: &[f64], frame: &mut [f64]) -> Result<()> {
        self.inner().prepare(previous, frame)
    }
}

impl Cdf for Factor {
    fn tails(&self, emission: usize, frame: &[f64], row: usize) -> Option<[f64; 2]> {
        self.inner().tails(emission, frame, row)
    }
}
