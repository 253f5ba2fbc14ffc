//! The background model: a mixture for the notes of any bird, and a Gaussian for silence. Every
//! match is scored as a likelihood ratio against it.

use std::f64::consts::LN_2;

use birdsong_hmm::{DiagonalGaussians, Emissions, Gmm, GmmTraining, Update};
use nalgebra::{DMatrix, DVector};

use super::features::{FeatureExtractor, TuneFrames};
use super::scan::Haystack;
use super::settings::{Silence, States, Tune};
use crate::error::{Result, check_count, check_range};

/// The [`Background::floor`] of a new model.
pub(super) const FLOOR: f64 = -4.0;
const COMPONENTS: usize = 24;
const FRAMES_A_COMPONENT: usize = 50;
const MAX_FRAMES: usize = 12_000;
/// The background log-likelihood of a quiet frame. It is so high that any note scores the floor
/// there.
const UNREACHABLE: f64 = 1000.0;

#[derive(Clone, Debug)]
pub(crate) struct Background {
    pub notes: Gmm,
    pub silence: DiagonalGaussians,
    /// Whether a search scores silence by the frame's level alone, so that the kind of noise has no
    /// effect.
    pub by_level: bool,
    /// The least score of a frame, in nats, so that another bird's note cannot spoil a match.
    pub floor: f64,
    /// With `by_level`, the two levels in dB between which the penalty on silence rises from zero
    /// to its full value.
    pub sounding_db: [f32; 2],
    /// That full penalty, in nats a frame.
    pub sound_in_silence: f64,
}

pub(crate) struct FrameMoments {
    pub mean: DVector<f64>,
    pub variance: DVector<f64>,
}

impl FrameMoments {
    /// The mean and the floored variance of one or more frames.
    pub fn of(frames: &DMatrix<f64>, variance_floors: &[f64]) -> Self {
        let variance = frames
            .column_variance()
            .sup(&DVector::from_column_slice(variance_floors));
        Self {
            mean: frames.column_mean(),
            variance,
        }
    }
}

impl Background {
    pub fn fit(
        settings: &Tune,
        extractor: &FeatureExtractor,
        recordings: &[TuneFrames],
    ) -> Result<Self> {
        let floors = extractor.variance_floors();
        let notes = sample(recordings, true);
        let training = GmmTraining {
            max_iterations: 10,
            update: Update {
                variance_floors: floors.clone(),
                ..Update::default()
            },
            ..GmmTraining::new((notes.ncols() / FRAMES_A_COMPONENT).clamp(1, COMPONENTS))
        };
        let FrameMoments { mean, variance } = FrameMoments::of(&sample(recordings, false), &floors);
        Ok(Self {
            notes: training.fit(&notes)?,
            silence: DiagonalGaussians::new(
                DMatrix::from_columns(&[mean]),
                DMatrix::from_columns(&[variance]),
            )?,
            // Evenly spaced states have no silence state between notes, so they must model the
            // silences themselves.
            by_level: settings.silence == Silence::Shared
                && !matches!(settings.states, States::PerSecond(_)),
            floor: FLOOR,
            sounding_db: [-3.0, 6.0].map(|step| extractor.scaling.note_db + step),
            sound_in_silence: 1.5,
        })
    }

    pub fn check(&self, dimensions: usize) -> Result<()> {
        let [quiet_db, loud_db] = self.sounding_db;
        check_range(
            "the range of sounding levels",
            loud_db - quiet_db,
            0.1..=100.0,
        )?;
        check_range("a frame's least score", self.floor, -100.0..=0.0)?;
        check_range(
            "the cost of sound in silence",
            self.sound_in_silence,
            0.0..=100.0,
        )?;
        check_count("the number of silences", self.silence.count(), 1)?;
        check_count(
            "the dimensions of silence",
            self.silence.dimensions(),
            dimensions,
        )?;
        check_count(
            "the dimensions of the background",
            self.notes.means().nrows(),
            dimensions,
        )
    }

    pub fn silence_moments(&self) -> FrameMoments {
        FrameMoments {
            mean: self.silence.means().column(0).into(),
            variance: self.silence.variances().column(0).into(),
        }
    }

    /// The log-likelihood of each frame, under an equal mixture of notes and silence.
    pub fn log_likelihoods(&self, frames: &DMatrix<f64>) -> Result<Vec<f64>> {
        let notes = self.notes.log_likelihoods(frames)?;
        let silence = self.silence.log_likelihoods(frames)?;
        let mix = |(&note, &silence): (&f64, &f64)| {
            note.max(silence) + (-(note - silence).abs()).exp().ln_1p() - LN_2
        };
        Ok(notes.iter().zip(&silence).map(mix).collect())
    }

    /// Prepares the `chosen` frames for a search. `None` inserts a frame of silence.
    pub fn haystack(&self, sound: &TuneFrames, chosen: &[Option<usize>]) -> Result<Haystack> {
        let mut frames = DMatrix::zeros(sound.frames.nrows(), chosen.len());
        for (mut column, frame) in frames.column_iter_mut().zip(chosen) {
            column.copy_from(&frame.map_or(self.silence.means().column(0), |frame| {
                sound.frames.column(frame)
            }));
        }
        if !self.by_level {
            return Haystack::new(&frames, &self.log_likelihoods(&frames)?, self.floor);
        }
        let [quiet_db, loud_db] = self.sounding_db;
        let loudness = |frame: usize| {
            ((sound.level_db[frame] - quiet_db) / (loud_db - quiet_db)).clamp(0.0, 1.0)
        };
        let loudness: Vec<f64> = chosen
            .iter()
            .map(|frame| frame.map_or(0.0, loudness).into())
            .collect();
        let sounding: Vec<usize> = (0..chosen.len())
            .filter(|&index| loudness[index] > 0.0)
            .collect();
        let mut background = vec![UNREACHABLE; chosen.len()];
        if !sounding.is_empty() {
            let notes = frames.select_columns(&sounding);
            for (&index, likelihood) in sounding.iter().zip(self.notes.log_likelihoods(&notes)?) {
                background[index] = likelihood;
            }
        }
        let silence: Vec<f64> = loudness
            .iter()
            .map(|loudness| -self.sound_in_silence * loudness)
            .collect();
        Haystack::new(&frames, &background, self.floor)
            .and_then(|haystack| haystack.with_shared(&silence))
    }
}

/// An even sample of the frames that are in notes, or of those that are not. If there are no such
/// frames, all frames are sampled.
fn sample(recordings: &[TuneFrames], notes: bool) -> DMatrix<f64> {
    let all = || {
        recordings
            .iter()
            .flat_map(|sound| (0..sound.len()).map(move |frame| (sound, frame)))
    };
    let count = all()
        .filter(|(sound, frame)| sound.is_note(*frame) == notes)
        .count();
    let step = if count == 0 { all().count() } else { count }.div_ceil(MAX_FRAMES);
    let chosen = all()
        .filter(|(sound, frame)| count == 0 || sound.is_note(*frame) == notes)
        .step_by(step);
    DMatrix::from_columns(
        &chosen
            .map(|(sound, frame)| sound.frames.column(frame))
            .collect::<Vec<_>>(),
    )
}
