//! A coarse spectrogram in a class's bands, and its correlation with a template.

use std::ops::Range;

use fearless_simd::{Level, dispatch, f32x4, f32x16, prelude::*};
use fearless_simd_macros::simd;

use crate::sound::bands::{mean_ratios, used_bands};
use crate::sound::frame_buffer::{FrameBuffer, widened};

/// The grid covers the bands of at least this weight.
const MIN_WEIGHT: f32 = 0.2;
/// A usual call has about this many steps, but a step has no more than `MAX_STEP_FRAMES` unless
/// the longest call would then have more than `MAX_STEPS`.
const USUAL_STEPS: f64 = 16.0;
const MAX_STEP_FRAMES: u64 = 4;
const MAX_STEPS: u64 = 96;
/// This share of the mean of the bands within `SHARPENING_BANDS` is taken from each, so that
/// partials count for more than a broad blur, which any noise has.
const SHARPENING: f32 = 0.5;
const SHARPENING_BANDS: usize = 4;

/// The bands and the time steps of a class's templates.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Grid {
    pub first_band: usize,
    /// How much each band counts, from the first up.
    pub gains: Vec<f32>,
    /// The frames in one step.
    pub step: u64,
}

impl Grid {
    pub fn new(weights: &[f32], median_frames: f64, longest_frames: u64) -> Self {
        let bands = used_bands(weights, MIN_WEIGHT);
        let step = ((median_frames / USUAL_STEPS).round() as u64).clamp(1, MAX_STEP_FRAMES);
        Self {
            first_band: bands.start,
            gains: weights[bands].iter().map(|weight| weight.sqrt()).collect(),
            step: step.max(longest_frames.div_ceil(MAX_STEPS)),
        }
    }

    pub fn width(&self) -> usize {
        self.gains.len()
    }

    /// The values of `steps`, one after another. Those that were not heard are zero.
    pub(super) fn read(&self, heard: &FrameBuffer, steps: Range<i64>) -> Vec<f32> {
        let mut values = vec![0.0; self.width() * steps.clone().count()];
        let mut levels = vec![0.0; self.width()];
        for (step, values) in steps.zip(values.chunks_mut(self.width())) {
            let Ok(step) = u64::try_from(step) else {
                continue;
            };
            let frames = widened(&(step * self.step..(step + 1) * self.step), self.step / 2);
            mean_ratios(heard, frames, self.first_band, &mut levels);
            // The fourth root is like the logarithm for a faint call. For a loud one it plays down
            // the echo, and unlike a floor under the peak it needs no look ahead.
            for level in &mut levels {
                *level = (level.sqrt().sqrt() - 1.0).max(0.0);
            }
            for (band, value) in values.iter_mut().enumerate() {
                let end = (band + SHARPENING_BANDS + 1).min(levels.len());
                let near = &levels[band.saturating_sub(SHARPENING_BANDS)..end];
                let blur = near.iter().sum::<f32>() / near.len() as f32;
                *value = self.gains[band] * (levels[band] - SHARPENING * blur);
            }
        }
        values
    }

    pub fn middle_step(&self, frames: &Range<u64>) -> i64 {
        ((frames.start + frames.end) / (2 * self.step)) as i64
    }
}

/// Consecutive steps of a grid.
#[derive(Debug)]
pub(super) struct CoarseSpectrogram {
    pub values: Vec<f32>,
    width: usize,
    /// The sum of each step's values, and the sum of their squares.
    sums: Vec<[f32; 2]>,
}

/// Where a template fits best.
#[derive(Clone, Copy, Debug)]
pub(super) struct Match {
    /// From 0 to 1.
    pub correlation: f32,
    /// The spectrogram's step under the template's middle one.
    pub step: usize,
    /// The index of the spectrogram's value that lies under the template's first.
    pub first: usize,
}

impl CoarseSpectrogram {
    pub fn new(grid: &Grid, values: Vec<f32>) -> Self {
        let sums = |step: &[f32]| {
            [
                step.iter().sum(),
                step.iter().map(|value| value * value).sum(),
            ]
        };
        Self {
            sums: values.chunks(grid.width()).map(sums).collect(),
            width: grid.width(),
            values,
        }
    }

    /// The best fit of a template, which has a mean of zero and unit length, with its middle at
    /// one of `steps` and moved by up to `shift` bands. The spectrogram must reach a step beyond it.
    pub fn best_fit(&self, template: &[f32], steps: Range<usize>, shift: usize) -> Match {
        let (size, reach) = (template.len(), template.len() / self.width / 2);
        let mut best = Match {
            correlation: 0.0,
            step: steps.start,
            first: (steps.start - reach) * self.width,
        };
        for step in steps {
            // A shift wraps the edge bands into the next step, where a template is all but empty.
            let first = (step - reach) * self.width - shift;
            let window = &self.values[first..][..size + 2 * shift];
            let edges = window[..shift].iter().chain(&window[size + shift..]);
            let add = |all: [f32; 2], one: &[f32; 2]| [all[0] + one[0], all[1] + one[1]];
            let [sum, squares] = self.sums[step - reach..=step + reach]
                .iter()
                .fold([0.0, edges.map(|value| value * value).sum()], add);
            // The floor keeps digital silence from correlating with anything.
            let length = (squares - sum * sum / size as f32).max(1e-2).sqrt();
            let (product, offset) =
                dispatch!(Level::new(), simd => best_product(simd, template, window));
            if product / length > best.correlation {
                best = Match {
                    correlation: (product / length).min(1.0),
                    step,
                    first: first + offset,
                };
            }
        }
        best
    }
}

/// The largest dot product of `template` with a stretch of `values`, and where that starts. The
/// lanes are summed in one order on every processor.
#[simd]
fn best_product<S: Simd>(simd: S, template: &[f32], values: &[f32]) -> (f32, usize) {
    let (whole, rest) = template.as_chunks::<32>();
    let mut best = (f32::MIN, 0);
    for (offset, window) in values.windows(template.len()).enumerate() {
        let (other_whole, other_rest) = window.as_chunks::<32>();
        let mut sums = [f32x16::splat(simd, 0.0); 2];
        for (a, b) in whole.iter().zip(other_whole) {
            sums[0] += f32x16::from_slice(simd, &a[..16]) * f32x16::from_slice(simd, &b[..16]);
            sums[1] += f32x16::from_slice(simd, &a[16..]) * f32x16::from_slice(simd, &b[16..]);
        }
        let (low, high) = (sums[0] + sums[1]).split();
        let (low, high) = (low + high).split();
        let ((rest, last), (other_rest, other_last)) =
            (rest.as_chunks::<4>(), other_rest.as_chunks::<4>());
        let mut sum = low + high;
        for (a, b) in rest.iter().zip(other_rest) {
            sum += f32x4::from_slice(simd, a) * f32x4::from_slice(simd, b);
        }
        let mut product = (sum[0] + sum[1]) + (sum[2] + sum[3]);
        for (a, b) in last.iter().zip(other_last) {
            product += a * b;
        }
        if product > best.0 {
            best = (product, offset);
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rng::Rng;
    use crate::spot::templates::standardised;

    #[test]
    fn a_fit_is_pearsons_correlation() {
        let (mut rng, grid) = (Rng::new(1), Grid::new(&[1.0; 9], 16.0, 16));
        let values = Vec::from_iter((0..9 * 12).map(|_| rng.uniform(0.0..2.0)));
        let under = &values[9 * 3..9 * 8];
        let template = Vec::from_iter(under.iter().map(|value| value + rng.around(0.5)));
        let centred = |values: &[f32]| {
            let values = nalgebra::DVector::from_column_slice(values);
            values.add_scalar(-values.mean()).normalize()
        };
        let expected = centred(under).dot(&centred(&template));
        let fit = CoarseSpectrogram::new(&grid, values).best_fit(&standardised(template), 3..9, 0);
        assert_eq!((fit.step, fit.first), (5, 27));
        approx::assert_abs_diff_eq!(fit.correlation, expected, epsilon = 1e-4);
    }
}
