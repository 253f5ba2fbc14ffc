//! What a frame looks like when it is any bird's, or none's: the yardstick of every match.

use std::f64::consts::LN_2;

use birdsong_duration::search::Haystack;
use birdsong_hmm::{DiagonalGaussians, Emissions, Gmm, GmmTraining, Update};
use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

use super::features::{Heard, Listener, NOTE_DB};
use super::{Silence, States, Tune};
use crate::error::check_range;
use crate::{Error, Result};

/// The least score of a frame, in nats, so that another bird's note cannot spoil a match.
pub(super) const FLOOR: f64 = -4.0;
const COMPONENTS: usize = 24;
const FRAMES_A_COMPONENT: usize = 50;
const MOST_FRAMES: usize = 12_000;
/// A shared silence loses this many nats on a loud frame, and part of it near [`NOTE_DB`].
const SOUND_IN_SILENCE: f64 = 1.5;
const QUIET_DB: f32 = NOTE_DB - 3.0;
const LOUD_DB: f32 = NOTE_DB + 6.0;
/// A background likelihood that no note can reach.
const UNREACHABLE: f64 = 1000.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Background {
    notes: Gmm,
    silence: DiagonalGaussians,
    /// Whether a search tells silence by level alone, so that the kind of noise has no say.
    by_level: bool,
}

pub(super) struct Moments {
    pub mean: DVector<f64>,
    pub variance: DVector<f64>,
}

impl Moments {
    /// Of one frame or more.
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
    pub fn fit(settings: &Tune, listener: &Listener, recordings: &[Heard]) -> Result<Self> {
        let floors = listener.variance_floors();
        let notes = sample(recordings, true);
        let training = GmmTraining {
            max_iterations: 10,
            update: Update {
                variance_floors: floors.clone(),
                ..Update::default()
            },
            ..GmmTraining::new((notes.ncols() / FRAMES_A_COMPONENT).clamp(1, COMPONENTS))
        };
        let Moments { mean, variance } = Moments::of(&sample(recordings, false), &floors);
        Ok(Self {
            notes: training.fit(&notes)?,
            silence: DiagonalGaussians::new(
                DMatrix::from_columns(&[mean]),
                DMatrix::from_columns(&[variance]),
            )?,
            // States that are spread evenly over a call have to describe its silences themselves.
            by_level: settings.silence == Silence::Shared
                && !matches!(settings.states, States::PerSecond(_)),
        })
    }

    pub fn check(&self, dimensions: usize) -> Result<()> {
        check_range("the number of silences", self.silence.count(), 1..=1)?;
        check_range(
            "the dimensions of silence",
            self.silence.dimensions(),
            dimensions..=dimensions,
        )?;
        check_range(
            "the dimensions of the background",
            self.notes.means().nrows(),
            dimensions..=dimensions,
        )
    }

    pub fn silence_moments(&self) -> Moments {
        Moments {
            mean: self.silence.means().column(0).into(),
            variance: self.silence.variances().column(0).into(),
        }
    }

    /// The log-likelihood of each frame, which is as likely a note as silence.
    pub fn log_likelihoods(&self, frames: &DMatrix<f64>) -> Result<Vec<f64>> {
        let (notes, silence) = (
            self.notes.log_likelihoods(frames)?,
            self.silence.log_likelihoods(frames)?,
        );
        let mix = |(&note, &silence): (&f64, &f64)| {
            note.max(silence) + (-(note - silence).abs()).exp().ln_1p() - LN_2
        };
        Ok(notes.iter().zip(&silence).map(mix).collect())
    }

    /// Some frames of a recording, ready to be searched. `None` stands for a frame of silence.
    pub fn haystack(&self, heard: &Heard, chosen: &[Option<usize>]) -> Result<Haystack> {
        let mut frames = DMatrix::zeros(heard.frames.nrows(), chosen.len());
        for (mut column, frame) in frames.column_iter_mut().zip(chosen) {
            column.copy_from(&frame.map_or(self.silence.means().column(0), |frame| {
                heard.frames.column(frame)
            }));
        }
        if !self.by_level {
            return Haystack::new(&frames, &self.log_likelihoods(&frames)?, FLOOR)
                .map_err(Error::other);
        }
        let loudness = |frame: usize| {
            ((heard.level_db[frame] - QUIET_DB) / (LOUD_DB - QUIET_DB)).clamp(0.0, 1.0)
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
            let likelihoods = self
                .notes
                .log_likelihoods(&frames.select_columns(&sounding))?;
            sounding
                .iter()
                .zip(likelihoods)
                .for_each(|(&index, likelihood)| background[index] = likelihood);
        }
        let silence: Vec<f64> = loudness
            .iter()
            .map(|loudness| -SOUND_IN_SILENCE * loudness)
            .collect();
        Haystack::new(&frames, &background, FLOOR)
            .and_then(|haystack| haystack.with_shared(&silence))
            .map_err(Error::other)
    }
}

/// An even sample of the frames in notes, or of the others. If there are none, of all frames.
fn sample(recordings: &[Heard], notes: bool) -> DMatrix<f64> {
    let all = || {
        recordings
            .iter()
            .flat_map(|heard| (0..heard.len()).map(move |frame| (heard, frame)))
    };
    let count = all()
        .filter(|(heard, frame)| heard.is_note(*frame) == notes)
        .count();
    let step = if count == 0 { all().count() } else { count }.div_ceil(MOST_FRAMES);
    let chosen = all()
        .filter(|(heard, frame)| count == 0 || heard.is_note(*frame) == notes)
        .step_by(step);
    DMatrix::from_columns(
        &chosen
            .map(|(heard, frame)| heard.frames.column(frame))
            .collect::<Vec<_>>(),
    )
}
