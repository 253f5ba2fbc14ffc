//! A sound apart from its background, as a spectrogram that can be altered and pasted.

use std::ops::Range;

use nalgebra::DMatrix;

use crate::sound::bands::{Bands, decibels, mean_ratios};
use crate::sound::frame_buffer::{FrameBuffer, widened};

/// A cell belongs to a recorded sound if the cells around it average this many times the noise.
const MIN_RATIO: f32 = 2.0;
/// A sound is unbroken if this share of its frames come within `UNBROKEN_DB` of its peak.
const UNBROKEN_SHARE: f32 = 0.85;
const UNBROKEN_DB: f32 = 15.0;

/// Power over that of the noise, with a row for each band and a column for each frame.
#[derive(Clone, Debug)]
pub(crate) struct Sound(pub DMatrix<f32>);

/// A change of pitch, tempo and timbre.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Alteration {
    /// Octaves by which the whole sound is raised.
    pub shift: f32,
    /// Octaves by which its end is raised and its start lowered.
    pub slope: f32,
    /// Octaves by which its ends are raised against its middle.
    pub bend: f32,
    /// Its new length over its old.
    pub stretch: f32,
    /// From -0.3 to 0.3: how much the first half is hurried and the second drawn out.
    pub swing: f32,
    /// Decibels added for each octave up.
    pub tilt_db: f32,
    pub is_reversed: bool,
    /// The pulses that it is chopped into, with silences as long between them, if more than one.
    pub pulses: usize,
}

impl Sound {
    /// What rises out of the noise in `frames`, within `kept` bands.
    pub fn denoised(
        heard: &FrameBuffer,
        frames: &Range<u64>,
        kept: Range<usize>,
        bands: usize,
    ) -> Self {
        let mut sound = DMatrix::zeros(bands, frames.clone().count());
        let (mut around, mut own) = (vec![0.0; bands], vec![0.0; bands]);
        for (column, frame) in frames.clone().enumerate() {
            mean_ratios(heard, widened(&(frame..frame + 1), 2), 0, &mut around);
            mean_ratios(heard, frame..frame + 1, 0, &mut own);
            for band in kept.clone() {
                let near = &around[band.saturating_sub(1)..(band + 2).min(bands)];
                if near.iter().sum::<f32>() > MIN_RATIO * near.len() as f32 {
                    sound[(band, column)] = (own[band] - 1.0).max(0.0);
                }
            }
        }
        Self(sound)
    }

    pub fn frames(&self) -> usize {
        self.0.ncols()
    }

    pub fn peak_db(&self) -> f32 {
        decibels(self.0.max())
    }

    /// The factor that brings its peak to `level_db`.
    pub(crate) fn gain_to(&self, level_db: f32) -> f32 {
        10f32.powf((level_db - self.peak_db().max(-60.0)) / 10.0)
    }

    /// Whether it sounds through most of its length.
    pub(crate) fn is_unbroken(&self) -> bool {
        let least = self.0.max() * 10f32.powf(-UNBROKEN_DB / 10.0);
        let sounding = self.0.column_iter().filter(|frame| frame.max() > least);
        sounding.count() as f32 >= UNBROKEN_SHARE * self.frames() as f32
    }

    pub(crate) fn altered(&self, change: &Alteration, bands: &Bands) -> Self {
        let length = ((self.frames() as f32 * change.stretch).round() as usize).max(2);
        let middle_octave = bands.octaves[bands.count() / 2];
        let tilt = |octave: &f32| 10f32.powf(change.tilt_db * (octave - middle_octave) / 10.0);
        let gains = Vec::from_iter(bands.octaves.iter().map(tilt));
        let mut altered = DMatrix::zeros(bands.count(), length);
        for (column, mut out) in altered.column_iter_mut().enumerate() {
            let time = 2.0 * (column as f32 + 0.5) / length as f32 - 1.0;
            if column * (2 * change.pulses - 1) / length % 2 == 1 {
                continue;
            }
            let source = time + change.swing * (1.0 - time * time);
            let source = if change.is_reversed { -source } else { source };
            let source = ((source + 1.0) / 2.0 * self.frames() as f32) as usize;
            let source = self.0.column(source.min(self.frames() - 1));
            let octaves = change.shift + change.slope * time + change.bend * (time * time - 0.33);
            let factor = (-octaves).exp2();
            for (band, centre_hz) in bands.centres_hz.iter().enumerate() {
                let place = bands.place_of(centre_hz * factor);
                if (0.0..(bands.count() - 1) as f32).contains(&place) {
                    let (below, share) = (place as usize, place.fract());
                    // Amplitudes are interpolated, since powers would widen a partial.
                    let amplitude =
                        (1.0 - share) * source[below].sqrt() + share * source[below + 1].sqrt();
                    out[band] = gains[band] * amplitude * amplitude;
                }
            }
        }
        Self(altered)
    }
}
