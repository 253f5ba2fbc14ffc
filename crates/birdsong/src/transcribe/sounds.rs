//! Finds separate sounds by their level alone, and describes each by a small spectrogram.

use std::ops::Range;

use birdsong_dsp::{LogMelSettings, MelFrames};
use nalgebra::{DMatrixView, DVector, DVectorView};

use crate::quantile::quantile;
use crate::sound::frame_buffer::FrameBuffer;

/// A sound is a run of frames this far above the noise...
const AUDIBLE_DB: f32 = 5.0;
/// ...whose loudest frame is this far above it.
const MIN_PEAK_DB: f32 = 9.0;
/// A dip this deep parts two sounds, as where echo fills the gap between them.
const DIP_DB: f32 = 14.0;
/// The ends of a sound that are this far under its peak are echo or breath.
const TRIM_DB: f32 = 30.0;
/// A shorter sound is a click.
const MIN_SECONDS: f64 = 0.024;
/// A longer run is cut, so that lasting noise takes no memory.
const MAX_RUN_SECONDS: f64 = 5.0;

/// A thumbnail has this many steps in time, whatever the length of its sound.
const STEPS: usize = 6;
/// How far under its loudest cell a thumbnail is floored.
const DEPTH_DB: f32 = 35.0;
/// What a change in length by a factor of e counts as, in dB in every cell.
const LENGTH_WEIGHT_DB: f32 = 10.0;

/// A sound as levels in [`STEPS`] steps of time and each mel band, and then its log length. The
/// distance between two is their root mean square difference in dB.
#[derive(Clone, Debug)]
pub(crate) struct Thumbnail {
    pub values: DVector<f32>,
    /// Under these values the noise hides what there is.
    masks: DVector<f32>,
}

impl Thumbnail {
    pub fn dimensions(bands: usize) -> usize {
        STEPS * bands + 1
    }

    /// Its difference from other values, as far as that can be heard in its noise.
    pub fn minus(&self, other: DVectorView<'_, f32>) -> DVector<f32> {
        let audible = |own: f32, other: f32, mask: f32| own.max(mask) - other.max(mask);
        self.values.zip_zip_map(&other, &self.masks, audible)
    }
}

/// A stream's mel spectrogram, kept until it is forgotten, and the sounds in it.
#[derive(Debug)]
pub(crate) struct Sounds {
    power: FrameBuffer,
    noise: FrameBuffer,
    snr_db: FrameBuffer,
    frame_rate: f64,
    /// The bands from this one up are missing from the recording.
    heard_bands: usize,
    /// No sound that is still to come starts before this frame.
    settled: u64,
}

impl Sounds {
    pub fn new(mel: &LogMelSettings) -> Self {
        Self {
            power: FrameBuffer::new(mel.bands, 0),
            noise: FrameBuffer::new(mel.bands, 0),
            snr_db: FrameBuffer::new(1, 0),
            frame_rate: mel.stft.frame_rate(),
            heard_bands: mel.bands,
            settled: 0,
        }
    }

    /// Leaves all but the lowest `heard_bands` out of comparisons.
    pub fn up_to_band(self, heard_bands: usize) -> Self {
        Self {
            heard_bands,
            ..self
        }
    }

    pub fn settled(&self) -> u64 {
        self.settled
    }

    /// The number of frames so far.
    pub fn end(&self) -> u64 {
        self.power.frames().end
    }

    pub fn frames_in(&self, seconds: f64) -> u64 {
        ((seconds * self.frame_rate).round() as u64).max(1)
    }

    /// Takes the next frames, and returns the sounds that have ended.
    pub fn push(&mut self, mel: &MelFrames) -> Vec<Range<u64>> {
        let (first, mut sounds) = (self.end(), Vec::new());
        self.power.extend(mel.power.iter().copied());
        self.noise.extend(mel.noise.iter().copied());
        self.snr_db.extend(mel.snr_db.iter().copied());
        for (frame, &snr_db) in (first..).zip(&mel.snr_db) {
            if snr_db <= AUDIBLE_DB || frame - self.settled >= self.frames_in(MAX_RUN_SECONDS) {
                self.split(self.settled..frame, &mut sounds);
                self.settled = frame + 1;
            }
        }
        sounds
    }

    /// The sounds that the end of the stream cuts off.
    pub fn finish(&mut self) -> Vec<Range<u64>> {
        let mut sounds = Vec::new();
        self.split(self.settled..self.end(), &mut sounds);
        self.settled = self.end();
        sounds
    }

    pub fn forget_before(&mut self, frame: u64) {
        for buffer in [&mut self.power, &mut self.noise, &mut self.snr_db] {
            buffer.forget_before(frame.min(self.settled));
        }
    }

    /// Adds the sounds of a run, which is parted at its deepest dip and so on.
    fn split(&self, run: Range<u64>, sounds: &mut Vec<Range<u64>>) {
        let shortest = self.frames_in(MIN_SECONDS) as usize;
        let levels = self.snr_db.slice(run.clone());
        let peak = levels.iter().copied().fold(f32::MIN, f32::max);
        if levels.len() < shortest || peak < MIN_PEAK_DB {
            return;
        }
        let before = running_maxima(levels.iter());
        let after = running_maxima(levels.iter().rev());
        let depth = |at: usize| before[at].min(after[levels.len() - 1 - at]) - levels[at];
        let deepest =
            (shortest..levels.len() - shortest).max_by(|&a, &b| depth(a).total_cmp(&depth(b)));
        if let Some(dip) = deepest.filter(|&dip| depth(dip) >= DIP_DB) {
            self.split(run.start..run.start + dip as u64, sounds);
            self.split(run.start + dip as u64 + 1..run.end, sounds);
            return;
        }
        let [head, tail] =
            [before, after].map(|maxima| maxima.partition_point(|&level| level < peak - TRIM_DB));
        if levels.len() >= head + shortest + tail {
            sounds.push(run.start + head as u64..run.end - tail as u64);
        }
    }

    /// The power and the noise of those of `frames` that are held.
    pub fn spectra(&self, frames: &Range<u64>) -> [DMatrixView<'_, f32>; 2] {
        [&self.power, &self.noise].map(|buffer| buffer.view(frames.clone()))
    }

    /// The median level of some frames above the noise.
    pub fn level_db(&self, frames: &Range<u64>) -> f64 {
        let levels = self.snr_db.slice(frames.clone());
        quantile(levels.iter().copied().map(f64::from), 0.5).unwrap_or(0.0)
    }

    /// How far the level rises at the start of some frames, and falls at their end: between the
    /// loudest frame inside, but at most the median, and the quietest outside, each within `onset`
    /// or `decay` frames. In a gust, or noise that the floor has not caught up with, one is small.
    pub fn edges_db(&self, frames: &Range<u64>, [onset, decay]: [u64; 2]) -> [f64; 2] {
        let noise = self.noise.view(frames.clone()).column_mean();
        let levels = |frames: Range<u64>| {
            let over_noise = |frame: &[f32]| {
                let ratios = frame.iter().zip(&noise).map(|(power, noise)| power / noise);
                // Nothing is quieter than the noise, not even digital silence.
                10.0 * f64::from(ratios.sum::<f32>() / frame.len() as f32)
                    .max(1.0)
                    .log10()
            };
            Vec::from_iter(self.power.each(frames).map(over_noise))
        };
        let at = |frames: Range<u64>, share| quantile(levels(frames), share).unwrap_or(0.0);
        let (&Range { start, end }, median) = (frames, at(frames.clone(), 0.5));
        let rise =
            at(start..start + onset, 1.0).min(median) - at(start.saturating_sub(onset)..start, 0.0);
        let fall = at(end.saturating_sub(decay)..end, 1.0).min(median) - at(end..end + decay, 0.0);
        [rise, fall]
    }

    /// The thumbnail of some frames, of which at least one must be held.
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
            band if band < self.heard_bands => level(noise[band]),
            _ => level(peak),
        };
        let (mut values, mut masks) = (cells.map(level), DVector::from_fn(cells.len(), mask));
        values[STEPS * bands] = LENGTH_WEIGHT_DB * (length as f32).ln();
        masks[STEPS * bands] = 0.0;
        Thumbnail { values, masks }
    }
}

fn running_maxima<'a>(levels: impl Iterator<Item = &'a f32>) -> Vec<f32> {
    let maxima = levels.scan(f32::MIN, |maximum, &level| {
        *maximum = level.max(*maximum);
        Some(*maximum)
    });
    maxima.collect()
}
