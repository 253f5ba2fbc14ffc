//! Weighted means and covariances of whole frames, and the floors on a covariance.

use std::f64::consts::TAU;

use nalgebra::{DMatrix, DVector};

use super::moments::Moments;
use super::rows::Rows;
use super::tiles::NEGLIGIBLE_WEIGHT;
use super::update::{COLLAPSE_FLOOR, is_collapsed};
use super::{Frames, Update, all_values, check_statistics};
use crate::parallel::blocks;
use crate::{Result, check, vector};

/// A correlation matrix with an eigenvalue below this is singular, within rounding error.
const SINGULAR: f64 = 1e-11;
/// Floors are lowered to no less than this share, so that a floored covariance can still be factored.
const MIN_FLOOR_SHARE: f64 = 1e-6;

/// The weight, mean and scatter matrix of some frames.
#[derive(Clone, Debug)]
pub(super) struct Scatter {
    pub weight: f64,
    pub mean: DVector<f64>,
    pub matrix: DMatrix<f64>,
}

impl Scatter {
    /// As if `weight` frames had been drawn with this mean and covariance.
    pub fn new(weight: f64, mean: DVector<f64>, covariance: &DMatrix<f64>) -> Self {
        Self {
            weight,
            mean,
            matrix: covariance * weight,
        }
    }

    /// The statistics of the frames with these numbers and weights, or `None` if there are none.
    /// `values` holds all the frames, with `size` values each. The weights are replaced by their
    /// square roots.
    fn of(
        values: &[f64],
        size: usize,
        numbers: &[usize],
        weights: &mut [f64],
        rows: &mut Rows,
    ) -> Option<Self> {
        let heaviest = numbers.get(vector::highest(weights).0)?;
        let (origin, weight) = (&values[heaviest * size..][..size], vector::sum(weights));
        weights
            .iter_mut()
            .for_each(|weight| *weight = weight.sqrt());
        rows.reset(numbers.len());
        for (row, origin) in origin.iter().enumerate() {
            let (values, roots) = (&values[row..], numbers.iter().zip(&*weights));
            rows.push(roots.map(|(t, root)| root * (values[t * size] - origin)));
        }
        rows.push(weights.iter().copied());
        // The last column of the product holds the sum of the deviations from the origin.
        let products = rows.products();
        let offset = DVector::from_fn(size, |row, _| products[(row, size)] / weight);
        Some(Self {
            weight,
            matrix: DMatrix::from_fn(size, size, |i, j| {
                products[(i, j)] - offset[i] * products[(j, size)]
            }),
            mean: DVector::from_fn(size, |row, _| origin[row] + offset[row]),
        })
    }

    pub fn merged(&self, other: &Self) -> Self {
        let (heavy, light) = if self.weight >= other.weight {
            (self, other)
        } else {
            (other, self)
        };
        if light.weight <= 0.0 {
            return heavy.clone();
        }
        let weight = heavy.weight + light.weight;
        let gap = &light.mean - &heavy.mean;
        let shift = &gap * (light.weight / weight);
        Self {
            weight,
            matrix: heavy.matrix.map_with_location(|i, j, value| {
                value + light.matrix[(i, j)] + heavy.weight * gap[i] * shift[j]
            }),
            mean: &heavy.mean + shift,
        }
    }

    /// The weighted sum of the products of the deviations from `centre`.
    pub fn about(&self, centre: &[f64]) -> DMatrix<f64> {
        let gap = |row: usize| self.mean[row] - centre[row];
        self.matrix
            .map_with_location(|i, j, value| value + self.weight * gap(i) * gap(j))
    }

    /// The scatter of the frames after each is multiplied by a matrix.
    pub fn mapped(&self, map: &DMatrix<f64>) -> Self {
        Self {
            weight: self.weight,
            mean: DVector::from_fn(map.nrows(), |row, _| {
                map.row(row)
                    .iter()
                    .zip(&self.mean)
                    .map(|(a, b)| a * b)
                    .sum()
            }),
            matrix: map * &self.matrix * map.transpose(),
        }
    }

    pub fn row(&self, row: usize) -> Moments {
        Moments {
            weight: self.weight,
            origin: self.mean[row],
            offset: 0.0,
            scatter: self.matrix[(row, row)],
        }
    }
}

/// The statistics of [`FullGaussians`](crate::FullGaussians) or a
/// [`Regression`](crate::Regression).
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct FullAccumulator {
    /// For each distribution its weight, its mean and its scatter matrix.
    sums: Vec<f64>,
}

fn stride(size: usize) -> usize {
    1 + size + size * size
}

fn unpack(sums: &[f64], size: usize) -> Scatter {
    Scatter {
        weight: sums[0],
        mean: DVector::from_column_slice(&sums[1..=size]),
        matrix: DMatrix::from_column_slice(size, size, &sums[1 + size..]),
    }
}

fn absorb(sums: &mut [f64], more: &Scatter) {
    let size = more.mean.len();
    let all = unpack(sums, size).merged(more);
    sums[0] = all.weight;
    sums[1..=size].copy_from_slice(all.mean.as_slice());
    sums[1 + size..].copy_from_slice(all.matrix.as_slice());
}

impl FullAccumulator {
    pub(super) fn new(count: usize, size: usize) -> Self {
        Self {
            sums: vec![0.0; count * stride(size)],
        }
    }

    pub(super) fn add(&mut self, frames: Frames<'_>, weights: &[f64]) {
        let (size, mut rows) = (frames.nrows(), Rows::default());
        let (count, mut numbers, mut shares) =
            (self.sums.len() / stride(size), Vec::new(), Vec::new());
        for (first, block) in blocks(&frames, size + 1) {
            let (values, weights) = (
                all_values(block),
                &weights[first * count..][..block.ncols() * count],
            );
            numbers.resize(block.ncols(), 0);
            shares.resize(block.ncols(), 0.0);
            for (index, sums) in self.sums.chunks_exact_mut(stride(size)).enumerate() {
                // The frames of negligible weight are dropped without a branch, which would be
                // mispredicted.
                let mut used = 0;
                for (t, weights) in weights.chunks_exact(count).enumerate() {
                    (numbers[used], shares[used]) = (t, weights[index]);
                    used += usize::from(weights[index] > NEGLIGIBLE_WEIGHT);
                }
                if let Some(more) = Scatter::of(
                    &values,
                    size,
                    &numbers[..used],
                    &mut shares[..used],
                    &mut rows,
                ) {
                    absorb(sums, &more);
                }
            }
        }
    }

    pub(super) fn merge(&mut self, other: &Self, count: usize, size: usize) -> Result<()> {
        check::same(
            "statistics in the accumulator",
            other.sums.len(),
            self.sums.len(),
        )?;
        let parts = other.scatters(count, size)?;
        for (sums, more) in self.sums.chunks_exact_mut(stride(size)).zip(&parts) {
            absorb(sums, more);
        }
        Ok(())
    }

    pub(super) fn scatters(&self, count: usize, size: usize) -> Result<Vec<Scatter>> {
        check_statistics(&self.sums, count * stride(size))?;
        let each = self.sums.chunks_exact(stride(size));
        Ok(each.map(|sums| unpack(sums, size)).collect())
    }
}

/// A covariance as its Cholesky factor L, where the covariance is L Lᵀ.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Cholesky {
    pub lower: DMatrix<f64>,
    pub inverse: DMatrix<f64>,
    /// The log-likelihood of a Gaussian at its mean.
    pub constant: f64,
}

impl Cholesky {
    pub fn new(covariance: &DMatrix<f64>) -> Option<Self> {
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

    /// The weighted sum of the log-densities of some frames, under a Gaussian with this mean.
    pub fn log_density(&self, frames: &Scatter, mean: &[f64]) -> f64 {
        let distance = (&self.inverse * frames.about(mean)).dot(&self.inverse);
        frames.weight * self.constant - 0.5 * distance
    }
}

/// The eigenvalues and eigenvectors of a symmetric matrix, after each variable is scaled by the
/// square root of its entry in `units`.
pub(super) fn eigen(
    matrix: &DMatrix<f64>,
    units: &[f64],
) -> Option<nalgebra::SymmetricEigen<f64, nalgebra::Dyn>> {
    let scaled =
        matrix.map_with_location(|i, j, value| value / (units[i].sqrt() * units[j].sqrt()));
    scaled
        .iter()
        .all(|value| value.is_finite())
        .then(|| scaled.try_symmetric_eigen(f64::EPSILON, 100_000))?
}

/// Solves `matrix` x = `right` for a positive semi-definite matrix. Directions that it does not
/// determine get zero, and the units of the variables do not matter.
pub(crate) fn solve_semidefinite(
    matrix: &DMatrix<f64>,
    right: &DMatrix<f64>,
) -> Option<DMatrix<f64>> {
    if matrix.is_empty() {
        return Some(right.clone());
    }
    let unit = |value: &f64| if *value > 1e-280 { *value } else { 1.0 };
    let units: Vec<f64> = matrix.diagonal().iter().map(unit).collect();
    let mut parts = eigen(matrix, &units)?;
    parts
        .eigenvalues
        .apply(|value| *value = if *value > SINGULAR { 1.0 / *value } else { 0.0 });
    let inverse = parts
        .recompose()
        .map_with_location(|i, j, value| value / (units[i].sqrt() * units[j].sqrt()));
    Some(inverse * right)
}

/// Raises an estimate to its floors in every direction, not only along the axes, and returns
/// whether that changed it. In units of the floors, no eigenvalue stays below 1.
///
/// `magnitudes` are the sizes of the values in each dimension, and `overall` describes all frames.
pub(super) fn apply_floors(
    estimate: &mut DMatrix<f64>,
    present: &DMatrix<f64>,
    magnitudes: &[f64],
    overall: &[Moments],
    options: &Update,
) -> Option<bool> {
    estimate.fill_upper_triangle_with_lower_triangle();
    let dimensions = 0..estimate.nrows();
    let own: Vec<f64> = estimate.diagonal().iter().copied().collect();
    let collapsed = |d: usize| is_collapsed(own[d], magnitudes[d]);
    let singular =
        dimensions.clone().any(collapsed) || eigen(estimate, &own)?.eigenvalues.min() < SINGULAR;
    let relative: Vec<f64> = dimensions
        .map(
            |d| match options.relative_floor(&overall[d], collapsed(d)) {
                floor if floor > 0.0 => floor,
                _ if singular => COLLAPSE_FLOOR * own[d],
                _ => SINGULAR * own[d],
            },
        )
        .collect();
    // The floors are lowered until the present covariance meets them, so that they cannot lower the
    // likelihood.
    let met = eigen(present, &relative)?.eigenvalues.min();
    let share = met.clamp(MIN_FLOOR_SHARE, 1.0);
    let floors: Vec<f64> = relative
        .iter()
        .enumerate()
        .map(|(d, floor)| (floor * share).max(options.absolute_floor(d)))
        .collect();
    let mut parts = eigen(estimate, &floors)?;
    let floored = parts.eigenvalues.min() < 1.0;
    if floored && met < share && options.variance_floors.is_empty() {
        // Even the lowest floors are above the present covariance, so it stays as it is.
        estimate.copy_from(present);
    } else if floored {
        parts.eigenvalues.apply(|value| *value = value.max(1.0));
        *estimate = parts
            .recompose()
            .map_with_location(|i, j, value| value * floors[i].sqrt() * floors[j].sqrt());
        estimate.fill_upper_triangle_with_lower_triangle();
    }
    Some(floored)
}
