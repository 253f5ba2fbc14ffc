//! Kernel ridge regression on patches: near 1 for a sound like the calls, and 0 far from them.

use std::ops::Range;

use nalgebra::DMatrix;

use super::{Description, Examples};
use crate::error::{Error, Result, check_count, check_range};
use crate::sample::even_sample;
use crate::sort::ranking;
use crate::sound::bands::check_bands;
use crate::spot::patch::{COLUMNS, SIDE_COLUMNS};

/// The columns next to the sound that are seen. Two columns make one step.
const NEAR_COLUMNS: usize = 2;
const STEPS: usize = (COLUMNS - 2 * (SIDE_COLUMNS - NEAR_COLUMNS)) / 2;
/// How much the logarithm of the length counts beside a patch of unit length.
const LENGTH_WEIGHT: f32 = 0.3;
/// The kernel is `exp(-SHARPNESS * distance²)`.
const SHARPNESS: f32 = 4.0;
const RIDGE: f32 = 0.3;
/// The most examples of each kind. Of other sounds, those most like the calls are kept.
const MAX_MARKED: usize = 60;
const MAX_PASTED: usize = 260;
const MAX_HEARD: usize = 200;
const MAX_GENERATED: usize = 400;

#[derive(Clone, Debug)]
pub(crate) struct KernelScorer {
    pub bands: Range<usize>,
    /// A column for each example.
    pub examples: DMatrix<f32>,
    /// One column, with a value for each example.
    pub coefficients: DMatrix<f32>,
}

impl KernelScorer {
    pub(in crate::spot) fn train(examples: &Examples<'_>, bands: Range<usize>) -> Result<Self> {
        let vectors = |calls: &[&Description]| {
            let values = calls.iter().flat_map(|call| vector(call, &bands));
            DMatrix::from_vec(size(&bands), calls.len(), values.collect())
        };
        let calls = even_sample(&examples.marked, MAX_MARKED)
            .chain(even_sample(&examples.pasted, MAX_PASTED));
        let mut kept = Vec::from_iter(calls.copied());
        let (count, calls) = (kept.len(), vectors(&kept));
        for (others, max) in [
            (&examples.heard, MAX_HEARD),
            (&examples.generated, MAX_GENERATED),
        ] {
            let likeness = kernel(&calls, &vectors(others)).row_sum();
            let order = ranking(likeness.cast::<f64>().as_slice());
            kept.extend(order.iter().take(max).map(|&index| others[index]));
        }
        let examples = vectors(&kept);
        let gram = kernel(&examples, &examples) + DMatrix::identity(kept.len(), kept.len()) * RIDGE;
        let factors = gram
            .cholesky()
            .ok_or_else(|| Error::other("the calls' patches are not finite"))?;
        let targets = DMatrix::from_fn(kept.len(), 1, |index, _| f32::from(index < count));
        Ok(Self {
            coefficients: factors.solve(&targets),
            examples,
            bands,
        })
    }

    /// Checks it for a spectrogram of so many `bands`.
    pub fn check(&self, bands: usize) -> Result<()> {
        check_bands(&self.bands, bands)?;
        let (size, count) = (size(&self.bands), self.coefficients.len());
        check_count("a patch's size", self.examples.nrows(), size)?;
        check_count("the number of patches", self.examples.ncols(), count)?;
        let mut values = self.examples.iter().chain(&self.coefficients);
        values.try_for_each(|&value| check_range("a patch's value", value, -1e3..=1e3))
    }

    pub(super) fn score(&self, call: &Description) -> f64 {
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

/// The kernel of each column of `a`, down, with each of `b`, across.
fn kernel(a: &DMatrix<f32>, b: &DMatrix<f32>) -> DMatrix<f32> {
    let squares =
        |all: &DMatrix<f32>| Vec::from_iter(all.column_iter().map(|one| one.norm_squared()));
    let (of_a, of_b) = (squares(a), squares(b));
    (a.transpose() * b).map_with_location(|row, column, product| {
        // The limit keeps the factorisation out of the denormal numbers.
        (-SHARPNESS * (of_a[row] + of_b[column] - 2.0 * product).clamp(0.0, 4.0)).exp()
    })
}
