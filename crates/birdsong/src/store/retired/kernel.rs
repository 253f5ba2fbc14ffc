//! Kernel ridge regression on patches: near 1 for a sound like the calls, and 0 far from them.

use std::ops::Range;

use nalgebra::DMatrix;

use crate::error::{Result, check_count, check_range};
use crate::sound::bands::check_bands;
use crate::spot::patch::{COLUMNS, SIDE_COLUMNS};
use crate::spot::scorers::{Description, RetiredScorer};

/// How many columns of the patch are used on each side of the sound. Pairs of columns are summed
/// into steps.
const NEAR_COLUMNS: usize = 2;
const STEPS: usize = (COLUMNS - 2 * (SIDE_COLUMNS - NEAR_COLUMNS)) / 2;
/// The weight of the call's log length, which is appended to the patch once that has unit length.
const LENGTH_WEIGHT: f32 = 0.3;
/// The kernel is `exp(-SHARPNESS * distance²)`.
const SHARPNESS: f32 = 4.0;

#[derive(Clone, Debug)]
pub(in crate::store) struct KernelScorer {
    pub bands: Range<usize>,
    /// A column for each example.
    pub examples: DMatrix<f32>,
    /// One column, with a value for each example.
    pub coefficients: DMatrix<f32>,
}

impl RetiredScorer for KernelScorer {
    fn check(&self, bands: usize) -> Result<()> {
        check_bands(&self.bands, bands)?;
        let (size, count) = (size(&self.bands), self.coefficients.len());
        check_count("a patch's size", self.examples.nrows(), size)?;
        check_count("the number of patches", self.examples.ncols(), count)?;
        let mut values = self.examples.iter().chain(&self.coefficients);
        values.try_for_each(|&value| check_range("a patch's value", value, -1e3..=1e3))
    }

    fn score(&self, call: &Description) -> f64 {
        let own = vector(call, &self.bands);
        let examples = self.examples.as_slice().chunks(own.len());
        let near = |(example, coefficient): (&[f32], &f32)| {
            f64::from(coefficient * (-SHARPNESS * squared_distance(&own, example)).exp())
        };
        examples.zip(&self.coefficients).map(near).sum()
    }
}

fn size(bands: &Range<usize>) -> usize {
    STEPS * bands.len() + 1
}

fn vector(call: &Description, bands: &Range<usize>) -> Vec<f32> {
    let heights = call.patch.scaled(bands);
    let seen = &heights[(SIDE_COLUMNS - NEAR_COLUMNS) * bands.len()..];
    let mut vector = Vec::with_capacity(size(bands));
    for pair in seen.chunks(2 * bands.len()).take(STEPS) {
        let (first, second) = pair.split_at(bands.len());
        vector.extend(first.iter().zip(second).map(|(a, b)| a + b));
    }
    let length = vector.iter().map(|value| value * value).sum::<f32>().sqrt();
    vector.iter_mut().for_each(|value| *value /= length + 1e-3);
    vector.push(LENGTH_WEIGHT * call.log_length);
    vector
}

/// Summed in eight lanes, which the compiler can run at once.
fn squared_distance(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut lanes = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        lanes = std::array::from_fn(|lane| lanes[lane] + (a[lane] - b[lane]) * (a[lane] - b[lane]));
    }
    let rest = a_rest.iter().zip(b_rest).map(|(a, b)| (a - b) * (a - b));
    lanes.into_iter().chain(rest).sum()
}
