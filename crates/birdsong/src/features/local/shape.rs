//! Cuts small patches around the ridges of a spectrogram.

use std::ops::Range;

use nalgebra::DMatrix;

use crate::error::{Result, check_range};
use crate::features::dictionary::keep_highest;

/// A ridge is a cell that is the highest within this many cells in frequency. Patches are centred
/// only on ridges.
const RIDGE_CELLS: usize = 2;
/// A ridge must also be at least this high after smoothing. Other cells hold only noise, or the
/// flank of a sound whose ridge has a patch already. Skipping them saves most of the work.
const MIN_RIDGE: f32 = 0.06;
/// Cells are copied this many at a time.
const LANES: usize = 16;

/// The size of a patch. A patch is a grid of cells, and each cell is the mean of `cell_bands` by
/// `cell_frames` points of the spectrogram.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct LocalShape {
    pub cell_bands: u8,
    pub cell_frames: u8,
    /// Its height in cells.
    pub height: u8,
    /// Its length in cells.
    pub length: u8,
    /// The cells from one patch to the next in time.
    pub stride: u8,
    /// A patch is dropped unless its norm, once its mean is removed, is over this. Its matches are
    /// weighted by norm / (norm + faint).
    pub faint: f32,
}

/// The patches of one shape, in order of time.
pub(crate) struct RidgePatches {
    /// A column for each, less its mean and at unit length.
    pub values: DMatrix<f32>,
    pub places: Vec<PatchCentre>,
}

/// Where a patch is centred.
pub(crate) struct PatchCentre {
    pub band: usize,
    pub frame: usize,
    /// Its norm before it was scaled to unit length.
    pub strength: f32,
}

impl LocalShape {
    pub const fn new(cell: [u8; 2], size: [u8; 2], stride: u8) -> Self {
        Self {
            cell_bands: cell[0],
            cell_frames: cell[1],
            height: size[0],
            length: size[1],
            stride,
            faint: 0.3,
        }
    }

    pub fn values(&self) -> usize {
        usize::from(self.height) * usize::from(self.length)
    }

    pub fn check(&self) -> Result<()> {
        for size in [self.cell_bands, self.cell_frames, self.stride] {
            check_range("a size of a cell or a stride", size, 1..=32)?;
        }
        check_range("the height of a patch", self.height, 2..=32)?;
        check_range("the length of a patch", self.length, 2..=32)?;
        check_range("the strength of a faint patch", self.faint, 1e-3..=1e3)
    }

    /// `levels` has a row for each band and a column for each frame, and is zero in the noise.
    /// The patches are those that are centred in `frames`.
    pub fn cut(&self, levels: &DMatrix<f32>, frames: Range<usize>) -> RidgePatches {
        let [height, length, size] = [self.height.into(), self.length.into(), self.values()];
        let cells = self.cells(levels);
        let corners = self.ridges(&cells, frames);
        let (mut values, mut places) = (vec![0.0; corners.len() * size + LANES], Vec::new());
        for (row, column) in corners {
            let patch = &mut values[places.len() * size..];
            for step in 0..length {
                let from = &cells.as_slice()[(column + step) * cells.nrows() + row..];
                // Copying a fixed length is far faster. The extra values are overwritten by the
                // next copy.
                for at in (0..height).step_by(LANES) {
                    patch[step * height + at..][..LANES].copy_from_slice(&from[at..][..LANES]);
                }
            }
            let strength = standardise(&mut patch[..size]);
            if strength > self.faint {
                places.push(PatchCentre {
                    band: row * usize::from(self.cell_bands),
                    frame: column * usize::from(self.cell_frames),
                    strength,
                });
            }
        }
        values.truncate(places.len() * size);
        RidgePatches {
            values: DMatrix::from_vec(size, places.len(), values),
            places,
        }
    }

    /// The cells, padded with half a patch of zeros on every side. The patch whose corner is at an
    /// index is then centred on the unpadded cell of that index. [`LANES`] extra columns let copies
    /// read past the end.
    fn cells(&self, levels: &DMatrix<f32>) -> DMatrix<f32> {
        let [bands, frames, height, length] =
            [self.cell_bands, self.cell_frames, self.height, self.length].map(usize::from);
        let rows = levels.nrows().div_ceil(bands) + height;
        let mut cells = DMatrix::zeros(rows, levels.ncols().div_ceil(frames) + length + LANES);
        let (share, mut sums) = (((bands * frames) as f32).recip(), vec![0.0; levels.nrows()]);
        for (column, block) in levels
            .as_slice()
            .chunks(frames * levels.nrows())
            .enumerate()
        {
            sums.fill(0.0);
            for frame in block.chunks(levels.nrows()) {
                (sums.iter_mut().zip(frame)).for_each(|(sum, level)| *sum += share * level);
            }
            let column = &mut cells.as_mut_slice()[(column + length / 2) * rows + height / 2..];
            if bands == 1 {
                column[..sums.len()].copy_from_slice(&sums);
            } else {
                let cells = column.iter_mut().zip(sums.chunks(bands));
                cells.for_each(|(cell, sums)| *cell = sums.iter().sum());
            }
        }
        cells
    }

    /// The row and column of each of the [`cells`](Self::cells) on a ridge, in order of time.
    fn ridges(&self, cells: &DMatrix<f32>, frames: Range<usize>) -> Vec<(usize, usize)> {
        let [height, length] = [self.height, self.length].map(usize::from);
        let rows = cells.nrows() - height;
        let [first, end] =
            [frames.start, frames.end].map(|at| at.div_ceil(self.cell_frames.into()));
        let (mut across, mut smooth) = (vec![0.0; rows + 2], vec![0.0; rows + 2 * RIDGE_CELLS]);
        let (mut highest, mut found, mut ridges) = (vec![0.0; rows], vec![0; rows], Vec::new());
        for column in (first..end).step_by(self.stride.into()) {
            let first = (column + length / 2 - 1) * cells.nrows() + height / 2 - 1;
            sum_of_three(&mut across, &cells.as_slice()[first..], cells.nrows());
            sum_of_three(&mut smooth[RIDGE_CELLS..][..rows], &across, 1);
            highest.fill(9.0 * MIN_RIDGE);
            for shift in 0..=2 * RIDGE_CELLS {
                keep_highest(&mut highest, smooth[shift..].iter().copied());
            }
            // Ridges are gathered without a branch, since one would often be mispredicted.
            let mut count = 0;
            for (row, (own, highest)) in smooth[RIDGE_CELLS..].iter().zip(&highest).enumerate() {
                found[count] = row;
                count += usize::from(own >= highest);
            }
            ridges.extend(found[..count].iter().map(|&row| (row, column)));
        }
        ridges
    }
}

/// Sets `sums[i]` to `values[i] + values[i + step] + values[i + 2 * step]`.
fn sum_of_three(sums: &mut [f32], values: &[f32], step: usize) {
    let threes = values.iter().zip(&values[step..]).zip(&values[2 * step..]);
    for (sum, ((first, second), third)) in sums.iter_mut().zip(threes) {
        *sum = first + second + third;
    }
}

/// Subtracts a patch's mean and scales it to unit length. Returns its norm before the scaling.
fn standardise(patch: &mut [f32]) -> f32 {
    let mean = sum_of(patch, |value| value) / patch.len() as f32;
    let norm = sum_of(patch, |value| (value - mean) * (value - mean)).sqrt();
    let scale = norm.max(f32::MIN_POSITIVE).recip();
    (patch.iter_mut()).for_each(|value| *value = scale * (*value - mean));
    norm
}

/// Separate sums for each lane let the compiler use vector instructions.
fn sum_of(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    let ((chunks, rest), mut sums) = (values.as_chunks::<8>(), [0.0; 8]);
    for chunk in chunks {
        (sums.iter_mut().zip(chunk)).for_each(|(sum, &value)| *sum += term(value));
    }
    sums.into_iter()
        .chain(rest.iter().map(|&value| term(value)))
        .sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_whistle_gives_the_same_centred_patches_at_any_pitch_and_noise_gives_none() {
        let shape = LocalShape::new([1, 1], [4, 2], 1);
        let whistle = |at: usize| {
            let level = |band: usize, _| [2.0, 1.0, 0.0][band.abs_diff(at).min(2)];
            shape.cut(&DMatrix::from_fn(30, 6, level), 0..6)
        };
        let (low, high) = (whistle(5), whistle(21));
        assert_eq!(low.values, high.values);
        let places = high.places.iter().map(|place| (place.band, place.frame));
        assert!(places.eq((0..6).map(|frame| (21, frame))));
        // Each of the two frames holds 0, 1, 2, 1, whose mean is 1.
        let expected = [-0.5, 0.0, 0.5, 0.0].repeat(2);
        assert_eq!(high.values.column(3).as_slice(), expected);
        assert_eq!(high.places[3].strength, 2.0);
        assert!(
            shape
                .cut(&DMatrix::repeat(30, 6, 0.05), 0..6)
                .places
                .is_empty()
        );
    }
}
