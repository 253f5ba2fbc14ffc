//! The cutting of patches from a recording's denoised spectrogram.

use nalgebra::{DMatrix, DVector};

use crate::error::{Result, check_range};

/// The size of a patch. It spans all bands, in cells that each pool `cell_bands` by `cell_frames`
/// points of the spectrogram.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct PatchShape {
    pub cell_bands: u8,
    pub cell_frames: u8,
    /// Its length in cells.
    pub cells: u8,
    /// The frames from one patch to the next.
    pub stride: u8,
    /// A patch is dropped if its norm is under this share of the recording's greatest.
    pub min_strength: f32,
}

/// The patches that are strong enough to hold a bird.
pub(crate) struct CutPatches {
    /// A column of unit length for each.
    pub patches: DMatrix<f32>,
    /// The norm of each before it was scaled, as a share of the greatest.
    pub strengths: Vec<f32>,
    /// The frame that each is centred on.
    pub frames: Vec<usize>,
}

impl PatchShape {
    pub const fn new(cell_bands: u8, cell_frames: u8, cells: u8, stride: u8) -> Self {
        Self {
            cell_bands,
            cell_frames,
            cells,
            stride,
            min_strength: 0.3,
        }
    }

    pub fn values(&self, bands: usize) -> usize {
        bands / usize::from(self.cell_bands) * usize::from(self.cells)
    }

    pub fn check(&self) -> Result<()> {
        for size in [self.cell_bands, self.cell_frames, self.cells, self.stride] {
            check_range("a size of a patch", size, 1..=32)?;
        }
        check_range("the least strength", self.min_strength, 1e-3..=1.0)
    }

    pub fn cut(&self, levels: &DMatrix<f32>) -> CutPatches {
        let [cell_bands, cell_frames, cells, stride] =
            [self.cell_bands, self.cell_frames, self.cells, self.stride].map(usize::from);
        let (rows, margin) = (levels.nrows() / cell_bands, cells * cell_frames / 2);
        // Column t holds the cells that begin at frame t − margin, so patch t is centred on frame t.
        let mut pooled = vec![0.0; rows * (levels.ncols() + cells * cell_frames)];
        let mut narrowed = vec![0.0; rows];
        for (frame, values) in levels.as_slice().chunks(levels.nrows()).enumerate() {
            narrowed
                .iter_mut()
                .zip(values.chunks_exact(cell_bands))
                .for_each(|(sum, cell)| *sum = cell.iter().sum());
            for column in (frame + margin + 1).saturating_sub(cell_frames)..=frame + margin {
                pooled[column * rows..]
                    .iter_mut()
                    .zip(&narrowed)
                    .for_each(|(sum, value)| *sum += value);
            }
        }
        let energies: Vec<f32> = pooled
            .chunks(rows)
            .map(|column| column.iter().map(|value| value * value).sum())
            .collect();
        let columns_of = |start: usize| (start..).step_by(cell_frames).take(cells);
        let starts = (0..levels.ncols()).step_by(stride);
        let lengths = DVector::from_vec(
            starts
                .clone()
                .map(|start| columns_of(start).map(|at| energies[at]).sum::<f32>().sqrt())
                .collect(),
        );
        let greatest = lengths.max().max(f32::MIN_POSITIVE);
        let (mut values, mut strengths, mut frames) = (Vec::new(), Vec::new(), Vec::new());
        for (start, &length) in starts
            .zip(&lengths)
            .filter(|&(_, &length)| length >= self.min_strength * greatest)
        {
            for column in columns_of(start) {
                values.extend(
                    pooled[column * rows..][..rows]
                        .iter()
                        .map(|value| value / length),
                );
            }
            frames.push(start);
            strengths.push(length / greatest);
        }
        CutPatches {
            patches: DMatrix::from_vec(rows * cells, strengths.len(), values),
            strengths,
            frames,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patches_are_centred_sums_of_cells_and_weak_ones_are_dropped() {
        let mut levels = DMatrix::zeros(4, 12);
        (
            levels[(0, 3)],
            levels[(1, 2)],
            levels[(3, 4)],
            levels[(0, 8)],
        ) = (1.0, 2.0, 4.0, 1.0);
        let cut = PatchShape {
            cell_bands: 2,
            cell_frames: 2,
            cells: 2,
            stride: 4,
            min_strength: 0.3,
        }
        .cut(&levels);
        assert_eq!(
            (cut.patches, cut.strengths),
            (
                DMatrix::from_row_slice(4, 1, &[0.6, 0.0, 0.0, 0.8]),
                vec![1.0]
            )
        );
    }
}
