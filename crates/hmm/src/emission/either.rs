//! Emissions of one of two kinds, which lets a user's own join a product.

use rand::Rng;

use super::factor::FOREIGN;
use super::{Cdf, Emissions, Frames, Sample, Sortable, Trainable, Update, UpdateReport, Updated};
use crate::{ParameterMap, Parameters, Result};

/// A factor of a product that [`Product::with`](crate::Product::with) has extended, or its
/// statistics. It has each trait that both kinds have.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Either<A, B> {
    /// One of the factors that were there before.
    Earlier(A),
    /// The factor that was added.
    Added(B),
}

use Either::{Added, Earlier};

macro_rules! either {
    ($value:expr, $inner:ident => $body:expr) => {
        match $value {
            Earlier($inner) => $body,
            Added($inner) => $body,
        }
    };
}

impl<A: Emissions, B: Emissions> Emissions for Either<A, B> {
    fn count(&self) -> usize {
        either!(self, inner => inner.count())
    }

    fn dimensions(&self) -> usize {
        either!(self, inner => inner.dimensions())
    }

    fn check(&self, frames: Frames<'_>) -> Result<()> {
        either!(self, inner => inner.check(frames))
    }

    fn is_missing(&self, frame: &[f64]) -> bool {
        either!(self, inner => inner.is_missing(frame))
    }

    fn score(&self, frames: Frames<'_>, out: &mut [f64]) {
        either!(self, inner => inner.score(frames, out));
    }
}

impl<A: Trainable + Clone, B: Trainable + Clone> Trainable for Either<A, B> {
    type Accumulator = Either<A::Accumulator, B::Accumulator>;

    fn accumulator(&self) -> Self::Accumulator {
        match self {
            Earlier(inner) => Earlier(inner.accumulator()),
            Added(inner) => Added(inner.accumulator()),
        }
    }

    fn accumulate(&self, sums: &mut Self::Accumulator, frames: Frames<'_>, weights: &[f64]) {
        match (self, sums) {
            (Earlier(inner), Earlier(sums)) => inner.accumulate(sums, frames, weights),
            (Added(inner), Added(sums)) => inner.accumulate(sums, frames, weights),
            _ => panic!("{FOREIGN}"),
        }
    }

    fn accumulate_start(
        &self,
        sums: &mut Self::Accumulator,
        frames: Frames<'_>,
        weights: &[f64],
        ranks: &[f64],
    ) {
        match (self, sums) {
            (Earlier(inner), Earlier(sums)) => inner.accumulate_start(sums, frames, weights, ranks),
            (Added(inner), Added(sums)) => inner.accumulate_start(sums, frames, weights, ranks),
            _ => panic!("{FOREIGN}"),
        }
    }

    fn expected_log_likelihood(&self, sums: &Self::Accumulator) -> Option<f64> {
        match (self, sums) {
            (Earlier(inner), Earlier(sums)) => inner.expected_log_likelihood(sums),
            (Added(inner), Added(sums)) => inner.expected_log_likelihood(sums),
            _ => None,
        }
    }

    fn merge(&self, sums: &mut Self::Accumulator, other: Self::Accumulator) -> Result<()> {
        match (self, sums, other) {
            (Earlier(inner), Earlier(sums), Earlier(other)) => inner.merge(sums, other),
            (Added(inner), Added(sums), Added(other)) => inner.merge(sums, other),
            _ => Err(FOREIGN),
        }
    }

    fn update(&mut self, sums: &Self::Accumulator, options: &Update) -> Result<UpdateReport> {
        super::update_from_present(self, sums, options)
    }

    fn update_with_prior(
        &mut self,
        sums: &Self::Accumulator,
        options: &Update,
        prior: &Self,
    ) -> Result<Updated> {
        match (self, sums, prior) {
            (Earlier(inner), Earlier(sums), Earlier(prior)) => {
                inner.update_with_prior(sums, options, prior)
            }
            (Added(inner), Added(sums), Added(prior)) => {
                inner.update_with_prior(sums, options, prior)
            }
            _ => Err(FOREIGN),
        }
    }
}

impl<A: Sample, B: Sample> Sample for Either<A, B> {
    fn sample(&self, emission: usize, rng: &mut dyn Rng, frame: &mut [f64]) {
        either!(self, inner => inner.sample(emission, rng, frame));
    }

    fn prepare(&self, previous: &[f64], frame: &mut [f64]) -> Result<()> {
        either!(self, inner => inner.prepare(previous, frame))
    }
}

impl<A: Cdf, B: Cdf> Cdf for Either<A, B> {
    fn tails(&self, emission: usize, frame: &[f64], row: usize) -> Option<[f64; 2]> {
        either!(self, inner => inner.tails(emission, frame, row))
    }
}

impl<A: Sortable, B: Sortable> Sortable for Either<A, B> {
    fn mean_of(&self, emission: usize) -> f64 {
        either!(self, inner => inner.mean_of(emission))
    }

    fn select(&self, emissions: &[usize]) -> Result<Self> {
        match self {
            Earlier(inner) => inner.select(emissions).map(Earlier),
            Added(inner) => inner.select(emissions).map(Added),
        }
    }
}

impl<A: Parameters, B: Parameters> Parameters for Either<A, B> {
    fn map_parameters(&self, map: &mut ParameterMap<'_>) -> Result<Self> {
        match self {
            Earlier(inner) => inner.map_parameters(map).map(Earlier),
            Added(inner) => inner.map_parameters(map).map(Added),
        }
    }
}
