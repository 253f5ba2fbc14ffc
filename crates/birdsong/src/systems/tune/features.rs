//! From sound to frames (thesis §5.1).

use std::ops::Range;

use birdsong_dsp::{PitchMethod, PitchSettings, Tracks, with_deltas};
use nalgebra::DMatrix;
use serde::Serialize;

use crate::error::{Error, Result, check_range};
use crate::sound::front_end::FrontEnd;
use crate::sound::recording::Recording;

/// The lowest level, in dB relative to the running maximum.
pub(super) const FLOOR_DB: f32 = -30.0;
/// How much weaker than its strongest harmonic a fundamental may be. A deep search keeps the pitch
/// of a harsh call steady.
const FUNDAMENTAL_DB: f32 = 25.0;

/// One dimension of a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[non_exhaustive]
pub enum Feature {
    /// Absolute pitch, in octaves (§5.1.1).
    Pitch,
    /// Pitch less its volume-weighted mean within a second (§5.1.2.1).
    NormalisedPitch,
    /// Amplitude as a share of its running maximum (§5.1.3).
    Volume,
    /// The same in dB, down to −30 (§7.1.1).
    LogVolume,
    /// The logarithm of the ALS cost: how far the sound is from a sinusoid.
    Cost,
    /// The slope of the pitch (§5.1.2.2).
    DeltaPitch,
    /// The slope of that slope.
    DeltaDeltaPitch,
    /// The slope of the log volume (§7.1.1).
    DeltaVolume,
    /// The logarithm of the spectral spread (§5.1.4).
    Spread,
    /// The logarithm of how fast the pitch moves, up or down: low in a whistle, high in a buzz.
    Modulation,
}

impl Feature {
    /// The least σ of a state: about how much the same note differs between two birds.
    fn least_sigma(self) -> f64 {
        match self {
            Self::Pitch | Self::NormalisedPitch => 0.12,
            Self::Volume => 0.25,
            Self::LogVolume => 7.0,
            Self::Cost => 0.7,
            Self::DeltaPitch => 0.011,
            Self::DeltaDeltaPitch => 0.006,
            Self::DeltaVolume => 0.75,
            Self::Spread => 0.65,
            Self::Modulation => 0.6,
        }
    }
}

/// Everything that decides a recording's frames.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FeatureExtractor {
    pub pitch: PitchSettings,
    /// The number of frames of the pitch tracks that are pooled into one feature frame.
    pub decimation: usize,
    pub features: Vec<Feature>,
    pub scaling: TrackScaling,
}

/// The constants that turn the tracks into levels and slopes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct TrackScaling {
    /// A frame is part of a note if its level, relative to the running maximum, is over this.
    pub note_db: f32,
    /// In a pause, the running maximum falls at most this many dB under the recording's maximum.
    pub pause_db: f32,
    /// A frame with at most this signal-to-noise ratio is never part of a note.
    pub noise_snr_db: f32,
    /// Each further dB of signal-to-noise ratio raises the limit on a frame's level by this many
    /// dB.
    pub snr_slope: f32,
    /// Slopes of pitch are clamped to this many octaves for each frame of the tracks. A steeper one
    /// is a jump to another sound.
    pub max_slope_octaves: f32,
    /// A slope is fitted to this many frames of the tracks on either side.
    pub delta_radius: usize,
    /// Pitch is normalised by its mean over this long to either side.
    pub normalising_seconds: f64,
}

impl TrackScaling {
    const DEFAULT: Self = Self {
        note_db: -15.0,
        pause_db: 12.0,
        noise_snr_db: 4.0,
        snr_slope: 4.0,
        max_slope_octaves: 0.06,
        delta_radius: 2,
        normalising_seconds: 1.0,
    };

    pub fn check(&self) -> Result<()> {
        check_range("a note's level in dB", self.note_db, FLOOR_DB..=0.0)?;
        for value in [
            self.pause_db,
            self.noise_snr_db,
            self.snr_slope,
            self.max_slope_octaves,
        ] {
            check_range("a level or a slope", value, 0.0..=100.0)?;
        }
        check_range("the deltas' radius", self.delta_radius, 1..=100)?;
        check_range(
            "the span of the mean pitch",
            self.normalising_seconds,
            0.0..=600.0,
        )
    }
}

/// A recording's feature frames. Their levels and pitches are also kept apart, since finding notes
/// needs them whichever features are used.
#[derive(Debug)]
pub(crate) struct TuneFrames {
    pub frames: DMatrix<f64>,
    /// In dB relative to the running maximum, from [`FLOOR_DB`] to 0.
    pub level_db: Vec<f32>,
    /// In dB relative to the recording's maximum. It is −∞ in digital silence.
    pub strength_db: Vec<f32>,
    pub octaves: Vec<f32>,
    /// A louder frame is part of a note.
    note_db: f32,
}

impl FeatureExtractor {
    pub fn new(front_end: FrontEnd, frame_seconds: f64, features: &[Feature]) -> Result<Self> {
        let pitch = PitchSettings {
            band: front_end.dsp_band()?,
            method: PitchMethod::Als,
            fundamental_db: FUNDAMENTAL_DB,
            ..PitchSettings::birds(front_end.sample_rate())
        };
        let decimation = (frame_seconds * pitch.frame_rate()).round() as usize;
        let extractor = Self {
            pitch,
            decimation,
            features: features.to_vec(),
            scaling: TrackScaling::DEFAULT,
        };
        extractor.check().map(|()| extractor)
    }

    pub fn check(&self) -> Result<()> {
        check_range(
            "the frame rate of the tracks",
            self.pitch.frame_rate(),
            100.0..=400.0,
        )?;
        check_range("the decimation of the tracks", self.decimation, 1..=10)?;
        let repeated = |(index, feature)| self.features[..index].contains(feature);
        if self.features.is_empty() || self.features.iter().enumerate().any(repeated) {
            let expected = "at least one feature, and none twice";
            return Err(Error::setting(
                "the list of features",
                format!("{:?}", self.features),
                expected,
            ));
        }
        Ok(())
    }

    pub fn sample_rate(&self) -> u32 {
        self.pitch.sample_rate
    }

    pub fn frame_rate(&self) -> f64 {
        self.pitch.frame_rate() / self.decimation as f64
    }

    /// The nearest number of frames, and at least one.
    pub fn frames_in(&self, seconds: f64) -> usize {
        ((seconds * self.frame_rate()).round() as usize).max(1)
    }

    /// The samples of some frames, in a recording of `length` samples.
    pub fn samples_of(&self, frames: &Range<usize>, length: usize) -> Range<usize> {
        (frames.start * self.hop()).min(length)..(frames.end * self.hop()).min(length)
    }

    /// The frames nearest to some samples: at least one, out of `count`.
    pub fn frames_of(&self, samples: &Range<usize>, count: usize) -> Range<usize> {
        let nearest = |sample: usize| (sample + self.hop() / 2) / self.hop();
        let start = nearest(samples.start).min(count - 1);
        start..nearest(samples.end).clamp(start + 1, count)
    }

    pub fn dimensions(&self) -> usize {
        self.features.len()
    }

    pub fn row_of(&self, feature: Feature) -> Option<usize> {
        self.features.iter().position(|&used| used == feature)
    }

    pub fn variance_floors(&self) -> Vec<f64> {
        self.features
            .iter()
            .map(|feature| feature.least_sigma().powi(2))
            .collect()
    }

    pub fn extract(&self, recording: &Recording) -> Result<TuneFrames> {
        let tracks = recording.tracks(&self.pitch)?;
        let fine = FineTracks::new(&tracks, self.decimation, self.scaling);
        let (level_db, octaves) = (fine.mean_db(&fine.level_db), fine.at_loudest(&fine.octaves));
        let mut frames = DMatrix::zeros(self.features.len(), level_db.len());
        for (mut row, feature) in frames.row_iter_mut().zip(&self.features) {
            let values = match feature {
                Feature::Pitch => octaves.clone(),
                Feature::NormalisedPitch => fine.at_loudest(&fine.normalised(
                    (self.scaling.normalising_seconds * self.pitch.frame_rate()) as usize,
                )),
                Feature::Volume => level_db.iter().map(|db| 10f32.powf(db / 20.0)).collect(),
                Feature::LogVolume => level_db.clone(),
                Feature::Cost => fine.weighted(tracks.cost.iter().map(|cost| (cost + 0.01).ln())),
                Feature::DeltaPitch => fine.weighted(fine.pitch_slopes()?),
                Feature::DeltaDeltaPitch => fine.weighted(fine.slopes(&fine.pitch_slopes()?)?),
                Feature::DeltaVolume => fine.mean(&fine.slopes(&fine.level_db)?),
                Feature::Spread => {
                    fine.weighted(tracks.spread_hz.iter().map(|hz| (hz + 50.0).ln()))
                }
                Feature::Modulation => {
                    fine.weighted(fine.steps().map(|step| (step.abs().min(0.3) + 0.005).ln()))
                }
            };
            row.iter_mut()
                .zip(values)
                .for_each(|(slot, value)| *slot = value.into());
        }
        let strength_db = fine
            .mean(&fine.power)
            .iter()
            .map(|power| 10.0 * power.log10())
            .collect();
        Ok(TuneFrames {
            frames,
            level_db,
            strength_db,
            octaves,
            note_db: self.scaling.note_db,
        })
    }

    fn hop(&self) -> usize {
        self.pitch.hop * self.decimation
    }
}

impl TuneFrames {
    pub fn len(&self) -> usize {
        self.level_db.len()
    }

    pub fn is_note(&self, frame: usize) -> bool {
        self.level_db[frame] > self.note_db
    }

    /// `frames` with up to `margin` quiet frames on either side.
    pub fn with_quiet(&self, frames: &Range<usize>, margin: usize) -> Range<usize> {
        let quiet = |frame: &usize| !self.is_note(*frame);
        let before = (0..frames.start).rev().take(margin).take_while(quiet);
        let after = (frames.end..self.len()).take(margin).take_while(quiet);
        frames.start - before.count()..frames.end + after.count()
    }
}

/// The tracks at their own frame rate, with methods that pool them down to the features' rate.
struct FineTracks {
    scaling: TrackScaling,
    decimation: usize,
    /// As a share of the recording's maximum.
    power: Vec<f32>,
    level_db: Vec<f32>,
    octaves: Vec<f32>,
}

impl FineTracks {
    fn new(tracks: &Tracks, decimation: usize, scaling: TrackScaling) -> Self {
        let power: Vec<f32> = tracks
            .normalised_volume()
            .iter()
            .map(|volume| volume * volume)
            .collect();
        let level = |frame: usize| {
            let over_noise = tracks.snr_db[frame] - scaling.noise_snr_db;
            tracks.volume_db[frame]
                .min(10.0 * power[frame].log10() + scaling.pause_db)
                .min(scaling.note_db + scaling.snr_slope * over_noise)
                .max(FLOOR_DB)
        };
        let level_db = (0..power.len()).map(level).collect();
        Self {
            scaling,
            decimation,
            power,
            level_db,
            octaves: tracks.log_pitch(),
        }
    }

    fn mean(&self, values: &[f32]) -> Vec<f32> {
        let mean = |values: &[f32]| values.iter().sum::<f32>() / values.len() as f32;
        values.chunks(self.decimation).map(mean).collect()
    }

    fn mean_db(&self, db: &[f32]) -> Vec<f32> {
        if self.decimation == 1 {
            return db.to_vec();
        }
        let powers: Vec<f32> = db.iter().map(|db| 10f32.powf(db / 10.0)).collect();
        self.mean(&powers)
            .iter()
            .map(|power| 10.0 * power.log10())
            .collect()
    }

    /// Pools by means that are weighted by power, so that a note's edge is not mixed with noise.
    fn weighted(&self, values: impl IntoIterator<Item = f32>) -> Vec<f32> {
        let mut values = values.into_iter();
        let mean = |powers: &[f32]| {
            let weights = powers.iter().map(|power| power + 1e-12);
            let total: f32 = weights.clone().sum();
            weights
                .zip(&mut values)
                .map(|(weight, value)| weight * value)
                .sum::<f32>()
                / total
        };
        self.power.chunks(self.decimation).map(mean).collect()
    }

    /// Pools by taking the loudest frame's value, since the mean of two pitches may be far from
    /// both.
    fn at_loudest(&self, values: &[f32]) -> Vec<f32> {
        let loudest = |first: usize| {
            let frames = first..(first + self.decimation).min(values.len());
            let loudest = frames.max_by(|&a, &b| self.power[a].total_cmp(&self.power[b]));
            values[loudest.unwrap_or(first)]
        };
        Vec::from_iter((0..values.len()).step_by(self.decimation).map(loudest))
    }

    fn steps(&self) -> impl Iterator<Item = f32> {
        std::iter::once(0.0).chain(self.octaves.windows(2).map(|pair| pair[1] - pair[0]))
    }

    fn pitch_slopes(&self) -> Result<Vec<f32>> {
        let steepest = self.scaling.max_slope_octaves;
        Ok(self
            .slopes(&self.octaves)?
            .iter()
            .map(|slope| slope.clamp(-steepest, steepest))
            .collect())
    }

    fn normalised(&self, reach: usize) -> Vec<f32> {
        let mut sums = vec![(0.0, 0.0)];
        for (&level_db, &octaves) in self.level_db.iter().zip(&self.octaves) {
            let (weights, pitches) = sums[sums.len() - 1];
            // A frame at the floor keeps a tiny weight, so that the mean is defined in silence too.
            let weight =
                f64::from(10f32.powf(level_db / 20.0) - 0.999 * 10f32.powf(FLOOR_DB / 20.0));
            sums.push((weights + weight, pitches + weight * f64::from(octaves)));
        }
        let normalised = |frame: usize| {
            let from = sums[frame.saturating_sub(reach)];
            let to = sums[(frame + reach + 1).min(self.octaves.len())];
            self.octaves[frame] - ((to.1 - from.1) / (to.0 - from.0)) as f32
        };
        (0..self.octaves.len()).map(normalised).collect()
    }

    /// The change from one frame of the tracks to the next.
    fn slopes(&self, track: &[f32]) -> Result<Vec<f32>> {
        let track = DMatrix::from_row_slice(1, track.len(), track);
        let with_slopes = with_deltas(&track, self.scaling.delta_radius, 1)?;
        Ok(with_slopes.row(1).iter().copied().collect())
    }
}
