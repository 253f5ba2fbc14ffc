//! Gaussians whose covariances are constrained: spherical, or tied to one another.

use nalgebra::DMatrix;
use rand::Rng;

use super::{
    Cdf, DiagonalAccumulator, DiagonalGaussians, Emissions, Frames, FullAccumulator, FullGaussians,
    Sample, Sortable, Trainable, Update, UpdateReport, Updated,
};
use crate::parameters::Kind;
use crate::{Error, ParameterMap, Parameters, Result, check};

/// A set of Gaussians, each with one variance for all its dimensions.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(try_from = "DiagonalGaussians")
)]
pub struct SphericalGaussians(DiagonalGaussians);

/// A set of Gaussians that share one full covariance. Training leaves that covariance alone if any
/// of them is frozen.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(try_from = "FullGaussians")
)]
pub struct TiedGaussians(FullGaussians);

impl SphericalGaussians {
    /// From means, a column for each Gaussian, and the variance of each.
    pub fn new(means: DMatrix<f64>, variances: &[f64]) -> Result<Self> {
        let variances = DMatrix::from_fn(means.nrows(), variances.len(), |_, gaussian| {
            variances[gaussian]
        });
        DiagonalGaussians::new(means, variances).map(Self)
    }

    /// `count` standard Gaussians, for [`Model::fit`](crate::Model::fit) to find the parameters of.
    pub fn standard(dimensions: usize, count: usize) -> Result<Self> {
        DiagonalGaussians::standard(dimensions, count).map(Self)
    }

    /// The means, a column for each Gaussian.
    pub fn means(&self) -> &DMatrix<f64> {
        self.0.means()
    }

    /// The variance of each Gaussian.
    pub fn variances(&self) -> Vec<f64> {
        self.0.variances().row(0).iter().copied().collect()
    }
}

impl TiedGaussians {
    /// From means, a column for each Gaussian, and their covariance.
    pub fn new(means: DMatrix<f64>, covariance: DMatrix<f64>) -> Result<Self> {
        check::table(covariance.len(), means.ncols())?;
        let covariances = vec![covariance; means.ncols()];
        FullGaussians::new(means, covariances).map(Self)
    }

    /// `count` standard Gaussians, for [`Model::fit`](crate::Model::fit) to find the parameters of.
    pub fn standard(dimensions: usize, count: usize) -> Result<Self> {
        FullGaussians::standard(dimensions, count).map(Self)
    }

    /// The means, a column for each Gaussian.
    pub fn means(&self) -> &DMatrix<f64> {
        self.0.means()
    }

    /// The covariance of every Gaussian.
    pub fn covariance(&self) -> &DMatrix<f64> {
        &self.0.covariances()[0]
    }
}

/// Each Gaussian gets the mean of its variances.
impl TryFrom<DiagonalGaussians> for SphericalGaussians {
    type Error = Error;

    fn try_from(diagonal: DiagonalGaussians) -> Result<Self> {
        // Averaging the differences from the first keeps variances that are already equal exact.
        let columns = diagonal.variances().column_iter();
        let variances: Vec<f64> = columns
            .map(|column| column[0] + column.add_scalar(-column[0]).mean())
            .collect();
        Self::new(diagonal.means().clone(), &variances)
    }
}

/// The Gaussians get the mean of their covariances.
impl TryFrom<FullGaussians> for TiedGaussians {
    type Error = Error;

    fn try_from(full: FullGaussians) -> Result<Self> {
        let (all, count) = (full.covariances(), full.count() as f64);
        let covariance = all[0].map_with_location(|i, j, first| {
            first + all.iter().map(|other| other[(i, j)] - first).sum::<f64>() / count
        });
        Self::new(full.means().clone(), covariance)
    }
}

/// Forwards every trait to the wrapped Gaussians, whose M-step is told to apply the constraint.
macro_rules! delegate {
    ($outer:ty, $accumulator:ty) => {
        impl Emissions for $outer {
            fn count(&self) -> usize {
                self.0.count()
            }

            fn dimensions(&self) -> usize {
                self.0.dimensions()
            }

            fn score(&self, frames: Frames<'_>, out: &mut [f64]) {
                self.0.score(frames, out);
            }
        }

        impl Trainable for $outer {
            type Accumulator = $accumulator;

            fn accumulator(&self) -> $accumulator {
                self.0.accumulator()
            }

            fn accumulate(&self, sums: &mut $accumulator, frames: Frames<'_>, weights: &[f64]) {
                self.0.accumulate(sums, frames, weights);
            }

            fn expected_log_likelihood(&self, sums: &$accumulator) -> Option<f64> {
                self.0.expected_log_likelihood(sums)
            }

            fn merge(&self, sums: &mut $accumulator, other: $accumulator) -> Result<()> {
                self.0.merge(sums, other)
            }

            fn update(&mut self, sums: &$accumulator, options: &Update) -> Result<UpdateReport> {
                super::update_from_present(self, sums, options)
            }

            fn update_with_prior(
                &mut self,
                sums: &$accumulator,
                options: &Update,
                prior: &Self,
            ) -> Result<Updated> {
                self.0.estimate(sums, options, &prior.0, true)
            }
        }

        impl Sample for $outer {
            fn sample(&self, emission: usize, rng: &mut dyn Rng, frame: &mut [f64]) {
                self.0.sample(emission, rng, frame);
            }
        }

        impl Sortable for $outer {
            fn mean_of(&self, emission: usize) -> f64 {
                self.0.mean_of(emission)
            }

            fn select(&self, emissions: &[usize]) -> Result<Self> {
                self.0.select(emissions).map(Self)
            }
        }

        impl Cdf for $outer {
            fn tails(&self, emission: usize, frame: &[f64], row: usize) -> Option<[f64; 2]> {
                self.0.tails(emission, frame, row)
            }
        }
    };
}

delegate!(SphericalGaussians, DiagonalAccumulator);
delegate!(TiedGaussians, FullAccumulator);

impl Parameters for SphericalGaussians {
    fn map_parameters(&self, map: &mut ParameterMap<'_>) -> Result<Self> {
        let means = map.columns("mean", self.means(), Kind::Real);
        let variances = map.columns(
            "variance",
            &self.0.variances().rows(0, 1).into(),
            Kind::Positive,
        );
        Self::new(means, variances.as_slice())
    }
}

impl Parameters for TiedGaussians {
    fn map_parameters(&self, map: &mut ParameterMap<'_>) -> Result<Self> {
        let means = map.columns("mean", self.means(), Kind::Real);
        Self::new(
            means,
            map.covariance(format_args!("covariance"), self.covariance()),
        )
    }
}
