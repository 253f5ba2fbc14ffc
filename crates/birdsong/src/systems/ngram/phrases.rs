//! The frames that note models hear: each burst of song, with the quiet around its sounds.

use std::ops::Range;

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use crate::error::check_range;
use crate::features::transposed;
use crate::{Cepstra, Recording, Result};

/// Kept on either side of a sound, so that rests become notes and n-grams hold the rhythm.
const CONTEXT_SECONDS: f64 = 0.12;
/// No n-gram spans a longer gap.
const PAUSE_SECONDS: f64 = 0.3;
/// Bounds the memory of a lattice when the sound never stops.
const LONGEST_FRAMES: usize = 6000;
const DELTA_RADIUS: usize = 2;
/// Deltas are small, and without this the codebook would ignore which way a note slides.
const DELTA_WEIGHT: f32 = 3.0;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Phrasing {
    pub cepstra: Cepstra,
    pub pooled_frames: usize,
}

pub(super) struct Phrase {
    pub frames: DMatrix<f64>,
    /// The samples of the recording that each column stands for.
    pub samples: Vec<Range<usize>>,
}

impl Phrasing {
    pub fn check(&self) -> Result<()> {
        check_range("the number of pooled frames", self.pooled_frames, 1..=10)?;
        self.cepstra.check()
    }

    /// The phrases of a recording, as if it had been sung `shift` mel bands higher.
    pub fn phrases(&self, recording: &Recording, shift: isize) -> Result<Vec<Phrase>> {
        let settings = &self.cepstra;
        let mel = recording.spectrogram(&settings.spectrogram)?;
        let (rate, hop) = (mel.stft.frame_rate(), mel.stft.hop);
        let sounds = settings.activity.detect(&mel.level_db, &mel.snr_db, rate)?;
        let kept = mel.frames_around(&sounds, CONTEXT_SECONDS);
        if kept.is_empty() {
            return Ok(Vec::new());
        }
        let levels = transposed(&recording.levels(settings)?.select_columns(&kept), shift);
        let cepstra = birdsong_dsp::cepstra(&levels, 0..settings.coefficients)?;
        let mut frames = birdsong_dsp::with_deltas(&cepstra, DELTA_RADIUS, 1)?;
        frames
            .rows_mut(settings.coefficients, settings.coefficients)
            .scale_mut(DELTA_WEIGHT);
        if settings.normalise {
            birdsong_dsp::normalise_mean_and_variance(&mut frames);
        }

        let (pause, pool) = ((PAUSE_SECONDS * rate) as usize, self.pooled_frames);
        let mut next = 0;
        let phrase = |run: &[usize]| {
            let own = frames.columns(next, run.len());
            next += run.len();
            let mean = |row, column| f64::from(own.view((row, column * pool), (1, pool)).mean());
            let samples = |pooled: &[usize]| {
                pooled[0] * hop..((pooled[pool - 1] + 1) * hop).min(recording.samples().len())
            };
            Phrase {
                frames: DMatrix::from_fn(own.nrows(), run.len() / pool, mean),
                samples: run.chunks_exact(pool).map(samples).collect(),
            }
        };
        let runs = kept
            .chunk_by(|a, b| b - a <= pause)
            .flat_map(|run| run.chunks(LONGEST_FRAMES));
        Ok(runs.map(phrase).collect())
    }
}
