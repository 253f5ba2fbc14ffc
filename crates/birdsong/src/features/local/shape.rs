//! Cuts small patches around the ridges of a spectrogram.

use nalgebra::DMatrix;

use crate::error::{Result, check_range};

/// A patch is centred on a cell that is the highest within this many cells in frequency...
const RIDGE_CELLS: usize = 2;
/// ...and is at least this high, after smoothing. Other places hold only noise, or the flank of a
/// sound whose ridge has a patch. Passing over them saves most of the work.
const MIN_RIDGE: f32 = 0.06;

/// The size of a patch. Its cells are means of the spectrogram.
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
    /// A patch counts half when its deviations from its mean have this norm, and under that not at all.
    pub faint: f32,
}

/// The patches of one shape, in order of time.
pub(crate) struct LocalPatches {
    /// A column for each, less its mean and at unit length.
    pub values: DMatrix<f32>,
    pub places: Vec<Place>,
}

/// Where a patch is centred.
pub(crate) struct Place {
    pub band: usize,
    pub frame: usize,
    /// The norm that was taken out of it.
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
    pub fn cut(&self, levels: &DMatrix<f32>) -> LocalPatches {
        let [cell_bands, cell_frames, height, length, stride] = [
            self.cell_bands,
            self.cell_frames,
            self.height,
            self.length,
            self.stride,
        ]
        .map(usize::from);
        let (rows, columns) = (
            levels.nrows().div_ceil(cell_bands),
            levels.ncols().div_ceil(cell_frames),
        );
        // With half a patch of zeros all round, the patch that starts at a cell is centred on it.
        let (below, before, padded) = (height / 2, length / 2, rows + height);
        let mut cells = vec![0.0; padded * (columns + length)];
        let share = ((cell_bands * cell_frames) as f32).recip();
        for (frame, values) in levels.as_slice().chunks(levels.nrows()).enumerate() {
            let column = &mut cells[(frame / cell_frames + before) * padded + below..];
            for (cell, values) in column.iter_mut().zip(values.chunks(cell_bands)) {
                *cell += share * values.iter().sum::<f32>();
            }
        }

        let (mut values, mut places) = (Vec::new(), Vec::new());
        let (mut across, mut smooth) = (vec![0.0; rows + 2], vec![0.0; rows]);
        for column in (0..columns).step_by(stride) {
            let [left, middle, right] =
                [0, 1, 2].map(|step| &cells[(column + before + step - 1) * padded + below - 1..]);
            for (sum, ((left, middle), right)) in
                across.iter_mut().zip(left.iter().zip(middle).zip(right))
            {
                *sum = left + middle + right;
            }
            for (mean, sums) in smooth.iter_mut().zip(across.windows(3)) {
                *mean = (sums[0] + sums[1] + sums[2]) / 9.0;
            }
            for row in ridges(&smooth) {
                let start = values.len();
                for step in 0..length {
                    values.extend_from_slice(&cells[(column + step) * padded + row..][..height]);
                }
                let strength = standardise(&mut values[start..]);
                if strength > self.faint {
                    places.push(Place {
                        band: row * cell_bands,
                        frame: column * cell_frames,
                        strength,
                    });
                } else {
                    values.truncate(start);
                }
            }
        }
        LocalPatches {
            values: DMatrix::from_vec(self.values(), places.len(), values),
            places,
        }
    }
}

fn ridges(spectrum: &[f32]) -> impl Iterator<Item = usize> {
    (0..spectrum.len()).filter(|&row| {
        let near = row.saturating_sub(RIDGE_CELLS)..spectrum.len().min(row + RIDGE_CELLS + 1);
        spectrum[row] > MIN_RIDGE && spectrum[near].iter().all(|&other| other <= spectrum[row])
    })
}

/// Takes the mean and then the norm out of a patch, and returns that norm.
fn standardise(patch: &mut [f32]) -> f32 {
    let length = patch.len();
    let mut patch = nalgebra::DVectorViewMut::from_slice(patch, length);
    // A dot product is summed in several lanes at once, and `sum` is not.
    let mean = patch.dot(&nalgebra::DVectorView::from_slice(&[1.0; 1024], length)) / length as f32;
    patch.add_scalar_mut(-mean);
    let norm = patch.dot(&patch).sqrt();
    patch *= norm.max(f32::MIN_POSITIVE).recip();
    norm
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_whistle_gives_the_same_centred_patches_at_any_pitch_and_noise_gives_none() {
        let shape = LocalShape::new([1, 1], [4, 2], 1);
        let whistle = |at: usize| {
            let level = |band: usize, _| [2.0, 1.0, 0.0][band.abs_diff(at).min(2)];
            shape.cut(&DMatrix::from_fn(30, 6, level))
        };
        let (low, high) = (whistle(5), whistle(21));
        assert_eq!(low.values, high.values);
        let places = high.places.iter().map(|place| (place.band, place.frame));
        assert!(places.eq((0..6).map(|frame| (21, frame))));
        // Each of the two frames holds 0, 1, 2, 1, whose mean is 1.
        let expected = [-0.5, 0.0, 0.5, 0.0].repeat(2);
        assert_eq!(high.values.column(3).as_slice(), expected);
        assert_eq!(high.places[3].strength, 2.0);
        assert!(shape.cut(&DMatrix::repeat(30, 6, 0.05)).places.is_empty());
    }
}
