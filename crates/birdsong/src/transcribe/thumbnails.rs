//! Thumbnails: small spectrograms of a fixed size, by which whole sounds are compared.

use std::ops::Range;

use birdsong_dsp::{LogMelSettings, MelFrames};
use nalgebra::{DMatrixView, DVector, DVectorView};

use crate::quantile::quantile;
use crate::sound::frame_buffer::FrameBuffer;

/// A thumbnail has this many steps in time, whatever the length of its sound.
const STEPS: usize = 6;
/// How far under its loudest cell a thumbnail is floored.
const DEPTH_DB: f32 = 35.0;
/// A change in length by a factor of e counts as much as a difference of this many dB in every
/// cell.
const LENGTH_WEIGHT_DB: f32 = 10.0;

/// A sound's levels in each mel band at [`STEPS`] steps of time, followed by its log length. They
/// are scaled so that the Euclidean distance between two is their root mean square difference in
/// dB.
#[derive(Clone, Debug)]
pub(crate) struct Thumbnail {
    pub values: DVector<f32>,
    /// The noise level of each cell, below which the sound is masked.
    masks: DVector<f32>,
}

impl Thumbnail {
    pub fn dimensions(bands: usize) -> usize {
        STEPS * bands + 1
    }

    /// Its difference from another thumbnail's values, ignoring whatever is below its own noise.
    pub fn minus(&self, other: DVectorView<'_, f32>) -> DVector<f32> {
        let audible = |own: f32, other: f32, mask: f32| own.max(mask) - other.max(mask);
        self.values.zip_zip_map(&other, &self.masks, audible)
    }
}

/// The recent frames of a stream's mel spectrogram.
#[derive(Debug)]
pub(crate) struct SpectrumBuffer {
    power: FrameBuffer,
    noise: FrameBuffer,
    snr_db: FrameBuffer,
    /// The bands from this one up are missing from the recording.
    available_bands: usize,
}

impl SpectrumBuffer {
    pub fn new(mel: &LogMelSettings) -> Self {
        Self {
            power: FrameBuffer::new(mel.bands, 0),
            noise: FrameBuffer::new(mel.bands, 0),
            snr_db: FrameBuffer::new(1, 0),
            available_bands: mel.bands,
        }
    }

    /// Leaves all but the lowest `available_bands` out of comparisons.
    pub fn up_to_band(self, available_bands: usize) -> Self {
        Self {
            available_bands,
            ..self
        }
    }

    /// The number of frames that have been pushed.
    pub fn end(&self) -> u64 {
        self.power.frames().end
    }

    pub fn push(&mut self, mel: &MelFrames) {
        self.power.extend(mel.power.iter().copied());
        self.noise.extend(mel.noise.iter().copied());
        self.snr_db.extend(mel.snr_db.iter().copied());
    }

    pub fn forget_before(&mut self, frame: u64) {
        for buffer in [&mut self.power, &mut self.noise, &mut self.snr_db] {
            buffer.forget_before(frame);
        }
    }

    /// The power and the noise floor of those of `frames` that are still in the buffer.
    pub fn spectra(&self, frames: &Range<u64>) -> [DMatrixView<'_, f32>; 2] {
        [&self.power, &self.noise].map(|buffer| buffer.view(frames.clone()))
    }

    /// The median signal-to-noise ratio of some frames.
    pub fn level_db(&self, frames: &Range<u64>) -> f64 {
        let levels = self.snr_db.slice(frames.clone());
        quantile(levels.iter().copied().map(f64::from), 0.5).unwrap_or(0.0)
    }

    /// How far the level rises at the start of `frames`: from the quietest of the `reach` frames
    /// before the start, to the loudest of the `reach` frames after it. The latter is capped at the
    /// median level of `frames`.
    pub fn rise_db(&self, frames: &Range<u64>, reach: u64) -> f64 {
        // The noise floor rises with a gust, so all frames are measured against its mean.
        let noise = self.noise.view(frames.clone()).column_mean();
        let level = |frame: &[f32]| {
            let ratios = frame.iter().zip(&noise).map(|(power, noise)| power / noise);
            10.0 * f64::from(ratios.sum::<f32>() / frame.len() as f32)
                .max(1.0)
                .log10()
        };
        let at = |frames: Range<u64>, share| {
            quantile(self.power.each(frames).map(level), share).unwrap_or(0.0)
        };
        let start = frames.start;
        at(start..frames.end.min(start + reach), 1.0).min(at(frames.clone(), 0.5))
            - at(start.saturating_sub(reach)..start, 0.0)
    }

    /// The thumbnail of some frames, of which at least one must be in the buffer.
    pub fn thumbnail(&self, frames: &Range<u64>) -> Thumbnail {
        let [power, noise] = self.spectra(frames);
        let (bands, length, noise) = (power.nrows(), power.ncols(), noise.column_mean());
        let mut cells = DVector::zeros(Thumbnail::dimensions(bands));
        // Each frame is cut into as many parts as there are steps, so that every step has `length` parts.
        for part in 0..STEPS * length {
            let mut step = cells.rows_mut(part / length * bands, bands);
            step.axpy((length as f32).recip(), &power.column(part / STEPS), 1.0);
        }
        let cells =
            cells.map_with_location(|cell, _, power| (power - noise[cell % bands]).max(0.0));
        let (peak, floor) = (cells.max().max(noise.min()), 10f32.powf(-DEPTH_DB / 10.0));
        let scale = 10.0 / ((STEPS * bands) as f32).sqrt();
        let level = |power: f32| scale * ((power / peak).min(1.0) + floor).log10();
        let mask = |cell: usize, _| match cell % bands {
            band if band < self.available_bands => level(noise[band]),
            _ => level(peak),
        };
        let (mut values, mut masks) = (cells.map(level), DVector::from_fn(cells.len(), mask));
        values[STEPS * bands] = LENGTH_WEIGHT_DB * (length as f32).ln();
        masks[STEPS * bands] = 0.0;
        Thumbnail { values, masks }
    }
}
