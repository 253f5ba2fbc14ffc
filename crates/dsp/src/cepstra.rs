//! Cepstra and their normalisation.

use std::{f64::consts::PI, ops::Range};

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
use nalgebra::DMatrix;

use crate::{
    error::{Result, check_count},
    math::dot,
    stft::columns,
};

/// The cepstra of each column of a log spectrogram, by the orthonormal DCT-II.
///
/// `0..13` gives the first 13 coefficients, and `1..14` leaves out the overall level.
///
/// ```
/// let flat = nalgebra::DMatrix::from_element(16, 5, 1.0);
/// let cepstra = birdsong_dsp::cepstra(&flat, 0..4)?;
/// assert!((cepstra[(0, 0)] - 4.0).abs() < 1e-6 && cepstra[(1, 0)].abs() < 1e-6);
/// # Ok::<(), birdsong_dsp::Error>(())
/// ```
pub fn cepstra(log_mel: &DMatrix<f32>, coefficients: Range<usize>) -> Result<DMatrix<f32>> {
    let cosines = cosine_basis(log_mel.nrows(), coefficients)?.transpose();
    let mut values = Vec::with_capacity(cosines.ncols() * log_mel.ncols());
    dispatch!(Level::new(), simd => project(simd, &cosines, log_mel.as_slice(), &mut values));
    Ok(columns(cosines.ncols(), values))
}

/// Appends each frame's product with each column of `basis`. A general matrix product would round
/// differently for different numbers of frames, and so make a stream depend on its blocks.
#[simd]
pub(crate) fn project<S: Simd>(
    _: S,
    basis: &DMatrix<f32>,
    frames: &[f32],
    products: &mut Vec<f32>,
) {
    for frame in frames.chunks_exact(basis.nrows()) {
        for column in basis.as_slice().chunks_exact(basis.nrows()) {
            products.push(dot(column, frame));
        }
    }
}

/// The matrix that [`cepstra`] multiplies by: a row per coefficient and a column per band.
pub fn cosine_basis(bands: usize, coefficients: Range<usize>) -> Result<DMatrix<f32>> {
    check_count(
        "the number of cepstra",
        coefficients.end,
        coefficients.start.saturating_add(1)..=bands,
    )?;
    Ok(DMatrix::from_fn(coefficients.len(), bands, |row, band| {
        let order = coefficients.start + row;
        let scale = (if order == 0 { 1.0 } else { 2.0 } / bands as f64).sqrt();
        (scale * (PI * order as f64 * (band as f64 + 0.5) / bands as f64).cos()) as f32
    }))
}

/// Subtracts from each row its mean over the frames.
pub fn normalise_mean(frames: &mut DMatrix<f32>) {
    for mut row in frames.row_iter_mut() {
        let mean = row.iter().map(|&value| f64::from(value)).sum::<f64>() / row.len() as f64;
        row.add_scalar_mut(-mean as f32);
    }
}

/// Gives each row a mean of zero and a variance of one over the frames. A constant row becomes zero.
pub fn normalise_mean_and_variance(frames: &mut DMatrix<f32>) {
    normalise_mean(frames);
    for mut row in frames.row_iter_mut() {
        let variance = row
            .iter()
            .map(|&value| f64::from(value).powi(2))
            .sum::<f64>()
            / row.len() as f64;
        if variance > 0.0 {
            row.apply(|value| *value = (f64::from(*value) / variance.sqrt()) as f32);
        }
    }
}
