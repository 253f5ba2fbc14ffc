//! The cutting of patches from a recording's picture.

use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

/// A patch weaker than this share of the recording's strongest is passed over.
const WEAKEST_PATCH: f32 = 0.3;

/// A patch spans every band. Its cells are means of the picture.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Shape {
    pub cell_bands: u8,
    pub cell_frames: u8,
    /// Its length in cells.
    pub cells: u8,
    /// The frames from one patch to the next.
    pub stride: u8,
}

/// The patches that are strong enough to hold a bird.
pub(super) struct Cut {
    /// A column of unit length for each.
    pub patches: DMatrix<f32>,
    /// Each one's former length, as a share of the greatest.
    pub strengths: Vec<f32>,
}

impl Shape {
    pub fn values(&self, bands: usize) -> usize {
        bands / usize::from(self.cell_bands) * usize::from(self.cells)
    }

    pub fn is_valid(&self) -> bool {
        [self.cell_bands, self.cell_frames, self.cells, self.stride]
            .iter()
            .all(|size| (1..=32).contains(size))
    }

    pub fn cut(&self, picture: &DMatrix<f32>) -> Cut {
        let [cell_bands, cell_frames, cells, stride] =
            [self.cell_bands, self.cell_frames, self.cells, self.stride].map(usize::from);
        let (rows, margin) = (picture.nrows() / cell_bands, cells * cell_frames / 2);
        // Column t holds the cells that begin at frame t − margin, so patch t is centred on frame t.
        let mut pooled = vec![0.0; rows * (picture.ncols() + cells * cell_frames)];
        let mut narrowed = vec![0.0; rows];
        for (frame, values) in picture.as_slice().chunks(picture.nrows()).enumerate() {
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
        let starts = (0..picture.ncols()).step_by(stride);
        let lengths = DVector::from_vec(
            starts
                .clone()
                .map(|start| columns_of(start).map(|at| energies[at]).sum::<f32>().sqrt())
                .collect(),
        );
        let greatest = lengths.max().max(f32::MIN_POSITIVE);
        let (mut values, mut strengths) = (Vec::new(), Vec::new());
        for (start, &length) in starts
            .zip(&lengths)
            .filter(|&(_, &length)| length >= WEAKEST_PATCH * greatest)
        {
            for column in columns_of(start) {
                values.extend(
                    pooled[column * rows..][..rows]
                        .iter()
                        .map(|value| value / length),
                );
            }
            strengths.push(length / greatest);
        }
        Cut {
            patches: DMatrix::from_vec(rows * cells, strengths.len(), values),
            strengths,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patches_are_centred_sums_of_cells_and_weak_ones_are_dropped() {
        let mut picture = DMatrix::zeros(4, 12);
        (
            picture[(0, 3)],
            picture[(1, 2)],
            picture[(3, 4)],
            picture[(0, 8)],
        ) = (1.0, 2.0, 4.0, 1.0);
        let cut = Shape {
            cell_bands: 2,
            cell_frames: 2,
            cells: 2,
            stride: 4,
        }
        .cut(&picture);
        assert_eq!(
            (cut.patches, cut.strengths),
            (
                DMatrix::from_row_slice(4, 1, &[0.6, 0.0, 0.0, 0.8]),
                vec![1.0]
            )
        );
    }
}
