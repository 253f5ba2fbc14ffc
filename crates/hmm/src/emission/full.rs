//! Gaussians with full covariance.

use std::f64::consts::TAU;

use nalgebra::{DMatrix, DVector};
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use super::tiles::NEGLIGIBLE_WEIGHT;
use super::{
    DiagonalGaussians, Emissions, Frames, Sample, Trainable, Update, UpdateReport, add_statistics,
    check_statistics,
};
use crate::parallel::blocks;
use crate::{Error, Result, check};

/// A set of Gaussians with full covariance. Start one from [`DiagonalGaussians`] with `try_from`.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(try_from = "Stored", into = "Stored")
)]
pub struct FullGaussians {
    means: DMatrix<f64>,
    covariances: Vec<DMatrix<f64>>,
    factors: Vec<Factor>,
}

/// What follows from the Cholesky factor L of a covariance L Lᵀ.
#[derive(Clone, Debug, PartialEq)]
struct Factor {
    lower: DMatrix<f64>,
    inverse: DMatrix<f64>,
    /// The log-likelihood at the mean.
    constant: f64,
}

impl Factor {
    fn new(covariance: &DMatrix<f64>) -> Option<Self> {
        let size = covariance.nrows();
        let deviations = covariance.diagonal().map(f64::sqrt);
        let symmetric = |i: usize, j: usize| {
            (covariance[(i, j)] - covariance[(j, i)]).abs() <= 1e-9 * deviations[i] * deviations[j]
        };
        if !(0..size).all(|i| (0..=i).all(|j| symmetric(i, j))) {
            return None;
        }
        let lower = covariance.clone().cholesky()?.unpack();
        let inverse = lower.solve_lower_triangular(&DMatrix::identity(size, size))?;
        let constant = -0.5 * size as f64 * TAU.ln() - lower.diagonal().map(f64::ln).sum();
        inverse
            .iter()
            .all(|value| value.abs() <= 1e150)
            .then_some(Self {
                lower,
                inverse,
                constant,
            })
    }
}

/// The statistics of [`FullGaussians`].
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct FullAccumulator {
    /// For each Gaussian the matrix Σ w y yᵀ, where y is a frame's deviation from the present mean
    /// followed by a 1. Its last column so holds the sum of deviations and the total weight.
    sums: Vec<f64>,
}

impl FullGaussians {
    /// From means, a column for each Gaussian, and a covariance matrix for each.
    pub fn new(means: DMatrix<f64>, covariances: Vec<DMatrix<f64>>) -> Result<Self> {
        check::some("dimensions", means.nrows())?;
        check::some("Gaussians", means.ncols())?;
        check::same("covariance matrices", means.ncols(), covariances.len())?;
        check::means(means.as_slice())?;
        let factor = |(index, covariance): (usize, &DMatrix<f64>)| {
            check::same("rows of a covariance", means.nrows(), covariance.nrows())?;
            check::same("columns of a covariance", means.nrows(), covariance.ncols())?;
            Factor::new(covariance).ok_or(Error::Covariance(index))
        };
        let factors = covariances
            .iter()
            .enumerate()
            .map(factor)
            .collect::<Result<_>>()?;
        Ok(Self {
            means,
            covariances,
            factors,
        })
    }

    /// The means, a column for each Gaussian.
    pub fn means(&self) -> &DMatrix<f64> {
        &self.means
    }

    /// The covariance matrix of each Gaussian.
    pub fn covariances(&self) -> &[DMatrix<f64>] {
        &self.covariances
    }

    fn statistics_each(&self) -> usize {
        (self.dimensions() + 1).pow(2)
    }

    /// Raises the covariance to its floors in every direction, not only along the axes, and says
    /// whether that changed it. In units of the floors, no eigenvalue stays below 1.
    fn apply_floors(
        &self,
        gaussian: usize,
        covariance: &mut DMatrix<f64>,
        relative: &[f64],
        options: &Update,
    ) -> Option<bool> {
        let eigen = |matrix: &DMatrix<f64>, floors: &[f64]| {
            let scaled = matrix
                .map_with_location(|i, j, value| value / (floors[i].sqrt() * floors[j].sqrt()));
            scaled
                .iter()
                .all(|value| value.is_finite())
                .then(|| scaled.try_symmetric_eigen(f64::EPSILON, 100_000))?
        };
        let present = eigen(&self.covariances[gaussian], relative)?
            .eigenvalues
            .min()
            .max(1e-6);
        let floors: Vec<f64> = relative
            .iter()
            .enumerate()
            .map(|(dimension, &floor)| options.floor(dimension, floor, floor * present))
            .collect();
        let mut parts = eigen(covariance, &floors)?;
        let floored = parts.eigenvalues.min() < 1.0;
        if floored {
            parts.eigenvalues.apply(|value| *value = value.max(1.0));
            *covariance = parts
                .recompose()
                .map_with_location(|i, j, value| value * floors[i].sqrt() * floors[j].sqrt());
        }
        covariance.fill_upper_triangle_with_lower_triangle();
        Some(floored)
    }
}

impl TryFrom<&DiagonalGaussians> for FullGaussians {
    type Error = Error;

    fn try_from(diagonal: &DiagonalGaussians) -> Result<Self> {
        check::table(diagonal.variances().len(), diagonal.dimensions())?;
        let covariances = diagonal
            .variances()
            .column_iter()
            .map(|variances| DMatrix::from_diagonal(&variances));
        Self::new(diagonal.means().clone(), covariances.collect())
    }
}

impl Emissions for FullGaussians {
    fn count(&self) -> usize {
        self.means.ncols()
    }

    fn dimensions(&self) -> usize {
        self.means.nrows()
    }

    fn score(&self, frames: Frames<'_>, out: &mut [f64]) {
        for (first, block) in blocks(&frames, self.dimensions()) {
            let (mut deviations, mut whitened) = (block.clone_owned(), block.clone_owned());
            for (gaussian, factor) in self.factors.iter().enumerate() {
                for (mut deviation, frame) in deviations.column_iter_mut().zip(block.column_iter())
                {
                    frame.sub_to(&self.means.column(gaussian), &mut deviation);
                }
                factor.inverse.mul_to(&deviations, &mut whitened);
                for (t, z) in whitened.column_iter().enumerate() {
                    out[(first + t) * self.count() + gaussian] =
                        factor.constant - 0.5 * z.norm_squared();
                }
            }
        }
    }
}

impl Trainable for FullGaussians {
    type Accumulator = FullAccumulator;

    fn accumulator(&self) -> FullAccumulator {
        FullAccumulator {
            sums: vec![0.0; self.count() * self.statistics_each()],
        }
    }

    fn accumulate(&self, accumulator: &mut FullAccumulator, frames: Frames<'_>, weights: &[f64]) {
        let size = self.dimensions() + 1;
        for (first, block) in blocks(&frames, size) {
            for (gaussian, sums) in accumulator.sums.chunks_exact_mut(size * size).enumerate() {
                let mut values = Vec::new();
                for (t, frame) in block.column_iter().enumerate() {
                    let weight = weights[(first + t) * self.count() + gaussian];
                    if weight > NEGLIGIBLE_WEIGHT {
                        let (root, mean) = (weight.sqrt(), self.means.column(gaussian));
                        values.extend(
                            frame
                                .as_slice()
                                .iter()
                                .zip(mean.as_slice())
                                .map(|(value, mean)| root * (value - mean)),
                        );
                        values.push(root);
                    }
                }
                let weighted = DMatrix::from_vec(size, values.len() / size, values);
                let products = &weighted * weighted.transpose();
                sums.iter_mut()
                    .zip(products.as_slice())
                    .for_each(|(sum, product)| *sum += product);
            }
        }
    }

    fn merge(&self, accumulator: &mut FullAccumulator, other: FullAccumulator) -> Result<()> {
        add_statistics(&mut accumulator.sums, &other.sums)
    }

    fn update(&mut self, accumulator: &FullAccumulator, options: &Update) -> Result<UpdateReport> {
        let last = self.dimensions();
        options.check(self.count(), last)?;
        check_statistics(&accumulator.sums, self.count() * self.statistics_each())?;
        let sums: Vec<Frames<'_>> = accumulator
            .sums
            .chunks_exact(self.statistics_each())
            .map(|sums| Frames::from_slice(sums, last + 1, last + 1))
            .collect();
        let frames: Vec<f64> = sums.iter().map(|sums| sums[(last, last)]).collect();
        let moments = |d: usize, g: usize| {
            [
                frames[g],
                self.means[(d, g)],
                sums[g][(d, last)],
                sums[g][(d, d)],
            ]
        };
        let floors = options.relative_floors(last, self.count(), moments);

        let mut report = UpdateReport::default();
        let (mut means, mut covariances) = (self.means.clone(), self.covariances.clone());
        for gaussian in options.select(&frames, &mut report) {
            let (sums, weight) = (sums[gaussian], frames[gaussian] + options.relevance);
            let shift = DVector::from_fn(last, |d, _| {
                if options.means {
                    sums[(d, last)] / weight
                } else {
                    0.0
                }
            });
            means.set_column(gaussian, &(self.means.column(gaussian) + &shift));
            if options.variances {
                let covariance = &mut covariances[gaussian];
                *covariance = (sums.view((0, 0), (last, last)) + &*covariance * options.relevance)
                    / weight
                    - &shift * shift.transpose();
                if self
                    .apply_floors(gaussian, covariance, &floors, options)
                    .ok_or(Error::Covariance(gaussian))?
                {
                    report.floored.push(gaussian);
                }
            }
        }
        *self = Self::new(means, covariances)?;
        Ok(report)
    }
}

impl Sample for FullGaussians {
    fn sample(&self, emission: usize, rng: &mut dyn Rng, frame: &mut [f64]) {
        let noise = DVector::<f64>::from_fn(self.dimensions(), |_, _| rng.sample(StandardNormal));
        frame.copy_from_slice(
            (&self.factors[emission].lower * noise + self.means.column(emission)).as_slice(),
        );
    }
}

#[cfg(feature = "serde")]
#[derive(serde::Serialize, serde::Deserialize)]
struct Stored {
    means: crate::stored::Columns,
    covariances: Vec<crate::stored::Columns>,
}

#[cfg(feature = "serde")]
impl From<FullGaussians> for Stored {
    fn from(gaussians: FullGaussians) -> Self {
        Self {
            means: gaussians.means.into(),
            covariances: gaussians.covariances.into_iter().map(Into::into).collect(),
        }
    }
}

#[cfg(feature = "serde")]
impl TryFrom<Stored> for FullGaussians {
    type Error = Error;

    fn try_from(stored: Stored) -> Result<Self> {
        let covariances = stored
            .covariances
            .into_iter()
            .map(TryInto::try_into)
            .collect::<Result<_>>()?;
        Self::new(stored.means.try_into()?, covariances)
    }
}
