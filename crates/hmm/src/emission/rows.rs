//! The vector kernels of full covariances, which work on a transposed block of frames: each
//! dimension is a row, and a vector holds eight frames.

use fearless_simd::{Level, dispatch, f64x8, prelude::*};
use fearless_simd_macros::simd;
use nalgebra::DMatrix;

use crate::vector::{Vector, WIDEST};

/// How many vectors are processed together, to hide the latency of each addition.
const GROUP: usize = 4;

/// A row for each dimension, padded with zeros to whole groups of vectors.
#[derive(Default)]
pub(super) struct Rows {
    values: Vec<f64>,
    frames: usize,
    length: usize,
}

impl Rows {
    /// Empties it, for rows of this many frames.
    pub fn reset(&mut self, frames: usize) {
        (self.frames, self.length) = (frames, frames.next_multiple_of(GROUP * WIDEST));
        self.values.clear();
    }

    #[inline(always)]
    pub fn push(&mut self, row: impl Iterator<Item = f64>) {
        let end = self.values.len() + self.length;
        self.values.extend(row);
        self.values.resize(end, 0.0);
    }

    /// Writes `constant` − |lower × (frame − mean)|² / 2 for each frame to `out`, `stride` apart.
    pub fn score(
        &self,
        lower: &DMatrix<f64>,
        mean: &[f64],
        constant: f64,
        out: &mut [f64],
        stride: usize,
    ) {
        let mut squares = vec![0.0; self.length];
        dispatch!(Level::new(), simd => whitened_squares(simd, self, lower.as_slice(), mean, &mut squares));
        for (t, square) in squares[..self.frames].iter().enumerate() {
            out[t * stride] = constant - 0.5 * square;
        }
    }

    /// The dot product of every two rows.
    pub fn products(&self) -> DMatrix<f64> {
        let size = self.values.len() / self.length;
        let mut products = DMatrix::zeros(size, size);
        dispatch!(Level::new(), simd => lower_products(simd, self, size, products.as_mut_slice()));
        products.fill_upper_triangle_with_lower_triangle();
        products
    }
}

#[simd]
fn whitened_squares<S: Simd>(
    simd: S,
    rows: &Rows,
    lower: &[f64],
    mean: &[f64],
    squares: &mut [f64],
) {
    let (size, zeros) = (mean.len(), [f64x8::splat(simd, 0.0); GROUP]);
    let mut deviations = vec![zeros; size];
    for first in (0..rows.length).step_by(GROUP * WIDEST) {
        let mut sums = zeros;
        for (row, mean) in mean.iter().enumerate() {
            let values = &rows.values[row * rows.length + first..][..GROUP * WIDEST];
            for (vector, deviation) in deviations[row].iter_mut().enumerate() {
                *deviation = f64x8::read(simd, values, vector * WIDEST) - *mean;
            }
            let mut whitened = zeros;
            for (column, deviations) in deviations[..=row].iter().enumerate() {
                let cell = lower[column * size + row];
                for (z, deviation) in whitened.iter_mut().zip(deviations) {
                    *z = deviation.mul_add(cell, *z);
                }
            }
            for (sum, z) in sums.iter_mut().zip(whitened) {
                *sum = z.mul_add(z, *sum);
            }
        }
        for (vector, sum) in sums.into_iter().enumerate() {
            sum.write(squares, first + vector * WIDEST);
        }
    }
}

#[simd]
fn lower_products<S: Simd>(simd: S, rows: &Rows, size: usize, products: &mut [f64]) {
    let row = |index: usize| &rows.values[index.min(size - 1) * rows.length..][..rows.length];
    for column in 0..size {
        for first in (column..size).step_by(GROUP) {
            let (own, others) = (
                row(column),
                [row(first), row(first + 1), row(first + 2), row(first + 3)],
            );
            let mut sums = [f64x8::splat(simd, 0.0); GROUP];
            for at in (0..rows.length / WIDEST).map(|vector| vector * WIDEST) {
                let own = f64x8::read(simd, own, at);
                for (sum, other) in sums.iter_mut().zip(others) {
                    *sum = own.mul_add(f64x8::read(simd, other, at), *sum);
                }
            }
            for (index, sum) in (first..size).zip(sums) {
                products[column * size + index] = sum.reduce_sum();
            }
        }
    }
}
