//! Tells a recording in which something happens from silence, hiss and hum.

use birdsong_dsp::MelFrames;

use crate::quantile::nth_smallest;

/// A cell sums this many bands and frames, which smooths noise and the pulses of a buzz.
const CELL: usize = 4;
/// This many frames are ignored at each end, where the window overhangs the recording and the cut
/// looks like a click.
const EDGE_FRAMES: usize = 2;
/// Noise stays under this ratio to its quiet level (12 dB) even in the narrowest cell.
const RISE: f32 = 16.0;
/// Cells this far under the loudest (70 dB) hold only rounding errors.
const NEGLIGIBLE: f32 = 1e-7;

/// Whether no band ever rises clearly above both its running noise floor and its own quiet level.
///
/// The running floor follows a slow drift, but is unreliable in a short clip. The quiet level,
/// which is a percentile of the whole recording, suits a short clip but does not follow a drift.
pub(super) fn is_steady(mel: &MelFrames) -> bool {
    let bands = mel.power.nrows();
    let inner = mel
        .power
        .as_slice()
        .chunks(bands)
        .zip(mel.noise.as_slice().chunks(bands));
    let inner = inner
        .take(mel.len().saturating_sub(EDGE_FRAMES))
        .skip(EDGE_FRAMES);
    let (mut power, mut noise) = (
        vec![Vec::new(); bands / CELL],
        vec![Vec::new(); bands / CELL],
    );
    // Digital silence is a gap in the recording, not its quiet level.
    for (frame, floor) in inner.filter(|(frame, _)| frame.iter().any(|&value| value > 0.0)) {
        for (rows, values) in [(&mut power, frame), (&mut noise, floor)] {
            rows.iter_mut()
                .zip(values.chunks_exact(CELL))
                .for_each(|(row, cell)| row.push(cell.iter().sum::<f32>()));
        }
    }
    let negligible = NEGLIGIBLE * mel.power.max();
    !power.iter().zip(&noise).any(|(power, noise)| {
        let cells: Vec<f32> = power
            .windows(CELL)
            .map(|frames| frames.iter().sum::<f32>() / CELL as f32)
            .collect();
        let mut levels = Vec::from_iter(cells.iter().copied().map(f64::from));
        let quiet = nth_smallest(&mut levels, cells.len() * 3 / 10).unwrap_or(0.0) as f32;
        cells
            .iter()
            .zip(noise)
            .any(|(&cell, &noise)| cell > RISE * quiet.max(negligible) && cell > 0.5 * RISE * noise)
    })
}
