//! A candidate's spectrogram, resized to a fixed number of columns, with its context on either side.

use std::ops::Range;

use birdsong_io::Band;

use crate::corpus::audibility::occupied_band;
use crate::sound::bands::{Bands, decibels, mean_ratios, used_bands};
use crate::sound::frame_buffer::FrameBuffer;

/// The columns of the sound itself.
pub(super) const OWN_COLUMNS: usize = 16;
/// The columns on each side, and the frames from the sound at which they start and end.
pub(crate) const SIDE_COLUMNS: usize = 4;
const SIDE_EDGES: [u64; SIDE_COLUMNS + 1] = [0, 6, 24, 72, SURROUND_FRAMES];
pub(super) const SURROUND_FRAMES: u64 = 200;
pub(crate) const COLUMNS: usize = OWN_COLUMNS + 2 * SIDE_COLUMNS;
/// Levels are stored as bytes in steps of this size, since training holds many patches.
const STEP_DB: f32 = 0.25;
/// The dynamic range of a scaled patch: from its peak down by this much, but not under `FLOOR_DB`
/// over the noise.
const DEPTH_DB: f32 = 30.0;
const FLOOR_DB: f32 = 1.5;
/// The smallest range that is scaled to 0..1, so that mere noise is not magnified.
const MIN_RANGE_DB: f32 = 6.0;
/// A class's patches are read in the bands of at least this weight, and `MARGIN_BANDS` more.
const MIN_WEIGHT: f32 = 0.2;
const MARGIN_BANDS: usize = 2;

/// The bands in which a class's patches are read.
pub(super) fn patch_bands(weights: &[f32]) -> Range<usize> {
    let used = used_bands(weights, MIN_WEIGHT);
    used.start.saturating_sub(MARGIN_BANDS)..(used.end + MARGIN_BANDS).min(weights.len())
}

/// Levels over the noise in every band, column by column.
#[derive(Clone, Debug)]
pub(crate) struct Patch(Vec<u8>);

impl Patch {
    pub fn new(heard: &FrameBuffer, frames: &Range<u64>, bands: usize) -> Self {
        let (length, parts) = (frames.end - frames.start, OWN_COLUMNS as u64);
        let before = (SIDE_EDGES.windows(2).rev()).map(|edges| {
            frames.start.saturating_sub(edges[1])..frames.start.saturating_sub(edges[0])
        });
        let own = (0..parts).map(|part| {
            frames.start + length * part / parts
                ..frames.start + (length * (part + 1)).div_ceil(parts)
        });
        let after = SIDE_EDGES
            .windows(2)
            .map(|edges| frames.end + edges[0]..frames.end + edges[1]);
        let (mut levels, mut ratios) = (Vec::with_capacity(bands * COLUMNS), vec![0.0; bands]);
        for column in before.chain(own).chain(after) {
            mean_ratios(heard, column, 0, &mut ratios);
            levels.extend(
                ratios
                    .iter()
                    .map(|&ratio| (decibels(ratio) / STEP_DB) as u8),
            );
        }
        Self(levels)
    }

    /// The same sound, moved up by so many bands.
    pub fn shifted(&self, bands: isize) -> Self {
        let mut levels = Vec::with_capacity(self.0.len());
        for column in self.columns() {
            let source = |band: usize| band.saturating_add_signed(-bands).min(column.len() - 1);
            levels.extend((0..column.len()).map(|band| column[source(band)]));
        }
        Self(levels)
    }

    /// The sound's highest level within `bands`.
    pub fn peak_db(&self, bands: &Range<usize>) -> f32 {
        let own = self.columns().skip(SIDE_COLUMNS).take(OWN_COLUMNS);
        let peak = |column: &[u8]| column[bands.clone()].iter().copied().fold(0, u8::max);
        STEP_DB * f32::from(own.map(peak).fold(0, u8::max))
    }

    /// Its columns within `bands`, from 0 at the floor to 1 at the sound's peak.
    pub fn scaled(&self, bands: &Range<usize>) -> Vec<f32> {
        let peak_db = self.peak_db(bands);
        let floor_db = (peak_db - DEPTH_DB).max(FLOOR_DB);
        let scale = (peak_db - floor_db).max(MIN_RANGE_DB).recip();
        let height =
            |&level: &u8| ((STEP_DB * f32::from(level) - floor_db) * scale).clamp(0.0, 1.0);
        let mut heights = Vec::with_capacity(COLUMNS * bands.len());
        for column in self.columns() {
            heights.extend(column[bands.clone()].iter().map(height));
        }
        heights
    }

    /// The frequencies of the sound, among those of a class that uses the bands by `weights`.
    pub fn band(&self, bands: &Bands, weights: &[f32]) -> Band {
        let seen = patch_bands(weights);
        let (heights, mut strengths) = (self.scaled(&seen), vec![0.0; bands.count()]);
        for column in heights
            .chunks(seen.len())
            .skip(SIDE_COLUMNS)
            .take(OWN_COLUMNS)
        {
            for (band, height) in seen.clone().zip(column) {
                strengths[band] += weights[band] * (height.powi(3) + 1e-9);
            }
        }
        occupied_band(&strengths, &bands.centres_hz)
    }

    fn columns(&self) -> std::slice::ChunksExact<'_, u8> {
        self.0.chunks_exact(self.0.len() / COLUMNS)
    }
}
