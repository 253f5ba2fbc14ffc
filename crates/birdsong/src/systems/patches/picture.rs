//! The spectrogram as the patches see it, and the cutting of patches from it.

use birdsong_dsp::RunningPeak;
use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

use crate::features::MelSpectrogram;

/// Each frame's echo is taken to keep this share of its power from one frame to the next.
const ECHO_DECAY: f32 = 0.85;
const ECHO_DELAY_FRAMES: usize = 3;
/// The share of the expected echo that is subtracted.
const ECHO_SHARE: f32 = 0.6;
/// Subtraction leaves at least this share, so that a steady whistle is not taken for its echo.
const LEAST_SHARE_LEFT: f32 = 0.02;
const PEAK_REACH_FRAMES: usize = 50;
/// A sound is scaled up to the recording's loudest by at most this ratio of powers (13 dB).
const MOST_GAIN: f32 = 20.0;
/// The ratio of powers between white and black (39 dB).
const RANGE: f32 = 8000.0;
/// A patch weaker than this share of the recording's strongest is passed over.
const WEAKEST_PATCH: f32 = 0.3;

/// Loudness from 0 to 1, a row for each band. Distance and woodland echo are taken out, since
/// they differ between recordings of one bird more than its song does.
pub(super) fn picture(mel: &MelSpectrogram) -> DMatrix<f32> {
    let bands = mel.log_mel.nrows();
    let loudest_db = mel.peak_db.iter().copied().fold(f32::MIN, f32::max);
    let power = mel.log_mel.map_with_location(|_, frame, level| {
        ((level + mel.peak_db[frame] - loudest_db) * (std::f32::consts::LN_10 / 10.0)).exp()
    });
    let mut direct = power.clone();
    let mut echo = vec![0.0; bands];
    let later = direct
        .as_mut_slice()
        .chunks_mut(bands)
        .skip(ECHO_DELAY_FRAMES);
    for (frame, earlier) in later.zip(power.as_slice().chunks(bands)) {
        for ((value, echo), earlier) in frame.iter_mut().zip(&mut echo).zip(earlier) {
            // The last term keeps a dying echo out of the slow denormal numbers.
            *echo = ECHO_DECAY * *echo + (1.0 - ECHO_DECAY) * earlier + 1e-20;
            *value = (*value - ECHO_SHARE * *echo).max(LEAST_SHARE_LEFT * *value);
        }
    }
    let strongest = |values: &[f32]| values.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
    let frame_peaks: Vec<f32> = direct.as_slice().chunks(bands).map(strongest).collect();
    let least_peak = strongest(&frame_peaks) / MOST_GAIN;
    for (frame, peak) in direct
        .as_mut_slice()
        .chunks_mut(bands)
        .zip(RunningPeak::of(&frame_peaks, PEAK_REACH_FRAMES))
    {
        let gain = RANGE / peak.max(least_peak);
        frame
            .iter_mut()
            .for_each(|value| *value = (1.0 + gain * *value).ln() / RANGE.ln());
    }
    direct
}

/// The picture moved up by `bands` bands.
pub(super) fn transposed(picture: &DMatrix<f32>, bands: isize) -> DMatrix<f32> {
    picture.map_with_location(|band, frame, _| {
        band.checked_add_signed(-bands)
            .and_then(|from| picture.get((from, frame)))
            .copied()
            .unwrap_or(0.0)
    })
}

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
        assert_eq!(
            transposed(&DMatrix::from_row_slice(3, 1, &[1.0, 2.0, 3.0]), 1),
            DMatrix::from_row_slice(3, 1, &[0.0, 1.0, 2.0])
        );
    }
}
