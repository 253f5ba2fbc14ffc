//! Cepstra and their normalisation.

use std::{f64::consts::PI, ops::Range};

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
use nalgebra::DMatrix;

use crate::{
    Deltas,
    error::{Result, check_count, check_length, check_range},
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
    Ok(projected(&cosines, log_mel))
}

/// Cepstra followed by their deltas: the usual frames of a Gaussian model.
///
/// ```
/// use birdsong_dsp::CepstraSettings;
///
/// // Four bands that rise by 1 dB a frame.
/// let levels = nalgebra::DMatrix::from_fn(4, 9, |_, frame| frame as f32);
/// let settings = CepstraSettings { coefficients: 1, delta_radius: 2, delta_weight: 3.0 };
/// assert_eq!(settings.analyse(&levels)?.column(4).as_slice(), [8.0, 6.0]);
/// # Ok::<(), birdsong_dsp::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct CepstraSettings {
    /// The number of cepstra, counted from c₀.
    pub coefficients: usize,
    /// A delta is the slope over this many frames on either side. Zero gives no deltas.
    pub delta_radius: usize,
    /// What the deltas are multiplied by.
    pub delta_weight: f32,
}

impl CepstraSettings {
    /// The number of rows in a frame.
    pub fn dimensions(&self) -> usize {
        self.coefficients * if self.delta_radius > 0 { 2 } else { 1 }
    }

    /// Returns an error if a setting is out of range for a spectrogram of `bands` bands.
    pub fn check(&self, bands: usize) -> Result<()> {
        check_count("the number of cepstra", self.coefficients, 1..=bands)?;
        check_count("the deltas' radius", self.delta_radius, 0..=100)?;
        check_range("the deltas' weight", self.delta_weight, 1e-3..=1e3)
    }

    /// The frames of a whole log spectrogram.
    pub fn analyse(&self, levels: &DMatrix<f32>) -> Result<DMatrix<f32>> {
        let mut stream = CepstraStream::new(*self, levels.nrows())?;
        let mut frames = stream.push(levels)?;
        frames.extend(stream.finish().iter().copied());
        Ok(frames)
    }
}

/// The streaming form of [`CepstraSettings::analyse`]. Frames come out `delta_radius` frames late.
#[derive(Debug, Clone)]
pub struct CepstraStream {
    settings: CepstraSettings,
    /// The DCT basis, with a column for each coefficient.
    cosines: DMatrix<f32>,
    deltas: Deltas,
}

impl CepstraStream {
    /// A stream for a log spectrogram of `bands` bands.
    pub fn new(settings: CepstraSettings, bands: usize) -> Result<Self> {
        settings.check(bands)?;
        let (count, radius) = (settings.coefficients, settings.delta_radius);
        Ok(Self {
            settings,
            cosines: cosine_basis(bands, 0..count)?.transpose(),
            deltas: Deltas::new(count, radius.max(1), radius.min(1))?,
        })
    }

    /// Takes the next levels, and returns the frames that are now complete.
    pub fn push(&mut self, levels: &DMatrix<f32>) -> Result<DMatrix<f32>> {
        check_length("a frame", levels.nrows(), self.cosines.nrows())?;
        let frames = self.deltas.push(&projected(&self.cosines, levels))?;
        Ok(with_weighted_deltas(frames, self.settings))
    }

    /// Returns the remaining frames.
    pub fn finish(self) -> DMatrix<f32> {
        with_weighted_deltas(self.deltas.finish(), self.settings)
    }
}

fn with_weighted_deltas(mut frames: DMatrix<f32>, settings: CepstraSettings) -> DMatrix<f32> {
    for frame in frames.as_mut_slice().chunks_mut(settings.dimensions()) {
        let deltas = &mut frame[settings.coefficients..];
        deltas
            .iter_mut()
            .for_each(|delta| *delta *= settings.delta_weight);
    }
    frames
}

fn projected(cosines: &DMatrix<f32>, levels: &DMatrix<f32>) -> DMatrix<f32> {
    let mut values = Vec::with_capacity(cosines.ncols() * levels.ncols());
    dispatch!(Level::new(), simd => project(simd, cosines, levels.as_slice(), &mut values));
    columns(cosines.ncols(), values)
}

/// Appends the dot product of each frame with each column of `basis`. A general matrix product
/// rounds differently for different numbers of frames, which would make the result depend on how a
/// stream is cut into blocks.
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

/// Gives each row a mean of zero and a variance of one over the frames. A constant row becomes zero.
pub fn normalise_mean_and_variance(frames: &mut DMatrix<f32>) {
    for mut row in frames.row_iter_mut() {
        let mean = row.iter().map(|&value| f64::from(value)).sum::<f64>() / row.len() as f64;
        row.add_scalar_mut(-mean as f32);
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
