//! The tracks that a pitch tracker gives, and the features made from them (thesis §5.1).

use std::ops::Range;

/// The thesis calls a frame voiced if its [`Tracks::cost`] is under this.
pub const VOICED_COST: f32 = 0.15;

/// The lowest value of [`Tracks::volume_db`].
pub const VOLUME_FLOOR_DB: f32 = -60.0;

/// Consecutive frames from a [`PitchTracker`](super::PitchTracker). Every value is finite.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Tracks {
    /// The best estimate of the pitch, always within the band, even in silence.
    pub pitch_hz: Vec<f32>,
    /// The noise-subtracted volume in the band, as the amplitude of a sinusoid of the same power.
    pub volume: Vec<f32>,
    /// The uncertainty of the pitch, from 0 (certain) to 1. For ALS it is Δμ of eq. 2.6: under 0.05
    /// for a clear whistle and about 0.2 for noise. See [`VOICED_COST`].
    pub cost: Vec<f32>,
    /// The level above the noise floor in dB, in the half octave around the strongest sound.
    /// Background alone gives 0 to about 5.
    pub snr_db: Vec<f32>,
    /// The standard deviation of the noise-subtracted spectrum, in hertz (§5.1.4).
    pub spread_hz: Vec<f32>,
    /// The volume in dB relative to its running maximum, from [`VOLUME_FLOOR_DB`] to 0.
    pub volume_db: Vec<f32>,
}

impl Tracks {
    /// The number of frames.
    pub fn len(&self) -> usize {
        self.pitch_hz.len()
    }

    /// Whether there are no frames.
    pub fn is_empty(&self) -> bool {
        self.pitch_hz.is_empty()
    }

    /// Adds the frames that follow these.
    pub fn append(&mut self, later: &Self) {
        self.extend(later, 0..later.len());
    }

    /// A copy of some frames, such as one call's. The range is cut to the frames that there are.
    #[must_use]
    pub fn slice(&self, frames: Range<usize>) -> Self {
        let mut part = Self::default();
        part.extend(self, frames);
        part
    }

    fn extend(&mut self, source: &Self, frames: Range<usize>) {
        for (track, source) in [
            (&mut self.pitch_hz, &source.pitch_hz),
            (&mut self.volume, &source.volume),
            (&mut self.cost, &source.cost),
            (&mut self.snr_db, &source.snr_db),
            (&mut self.spread_hz, &source.spread_hz),
            (&mut self.volume_db, &source.volume_db),
        ] {
            track.extend(source.iter().take(frames.end).skip(frames.start));
        }
    }

    /// The pitch in octaves above 1 Hz.
    pub fn log_pitch(&self) -> Vec<f32> {
        self.pitch_hz.iter().map(|hz| hz.log2()).collect()
    }

    /// The geometric mean of the pitch, weighted by volume (§5.1.2.1). `None` if all is silent.
    pub fn mean_pitch_hz(&self) -> Option<f32> {
        let total: f64 = self.volume.iter().map(|&volume| f64::from(volume)).sum();
        let frames = self.pitch_hz.iter().zip(&self.volume);
        let weighted: f64 = frames
            .map(|(&hz, &volume)| f64::from(hz).log2() * f64::from(volume))
            .sum();
        (total > 0.0).then(|| (weighted / total).exp2() as f32)
    }

    /// The pitch in octaves above [`mean_pitch_hz`](Self::mean_pitch_hz), which transposing a tune
    /// does not change. Zero if all is silent.
    pub fn normalised_pitch(&self) -> Vec<f32> {
        let mean = self.mean_pitch_hz();
        self.pitch_hz
            .iter()
            .map(|hz| mean.map_or(0.0, |mean| (hz / mean).log2()))
            .collect()
    }

    /// The volume divided by its maximum over these frames (§5.1.3). Zero if all is silent.
    pub fn normalised_volume(&self) -> Vec<f32> {
        let loudest = crate::math::largest(&self.volume).max(f32::MIN_POSITIVE);
        self.volume.iter().map(|volume| volume / loudest).collect()
    }
}
