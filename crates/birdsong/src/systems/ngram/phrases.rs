//! Cuts a recording into phrases for the note models. A phrase is a burst of song with a little of
//! the quiet around it.

use std::ops::Range;

use nalgebra::DMatrix;

use crate::augment::spectrogram::transposed;
use crate::error::{Result, check_range};
use crate::features::cepstra::Cepstra;
use crate::sound::recording::Recording;

/// A longer phrase is cut, which bounds the memory of its lattice.
const MAX_FRAMES: usize = 6000;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Phrasing {
    pub cepstra: Cepstra,
    pub pooled_frames: usize,
    /// This much quiet is kept on either side of a sound, so that rests become notes and the
    /// n-grams capture rhythm.
    pub context_seconds: f64,
    /// A longer gap ends a phrase, so no n-gram spans it.
    pub pause_seconds: f64,
}

pub(crate) struct Phrase {
    pub frames: DMatrix<f64>,
    /// The samples of the recording that each column stands for.
    pub samples: Vec<Range<usize>>,
}

impl Phrasing {
    pub fn new(cepstra: Cepstra, pooled_frames: usize) -> Self {
        Self {
            cepstra,
            pooled_frames,
            context_seconds: 0.12,
            pause_seconds: 0.3,
        }
    }

    pub fn check(&self) -> Result<()> {
        check_range("the number of pooled frames", self.pooled_frames, 1..=10)?;
        check_range("the context in seconds", self.context_seconds, 0.0..=60.0)?;
        check_range("a pause in seconds", self.pause_seconds, 0.0..=60.0)?;
        self.cepstra.check()
    }

    /// The phrases of a recording, as if it had been sung `shift` mel bands higher.
    pub fn phrases(&self, recording: &Recording, shift: isize) -> Result<Vec<Phrase>> {
        let settings = &self.cepstra;
        let mel = recording.spectrogram(&settings.spectrogram)?;
        let (rate, hop) = (mel.stft.frame_rate(), mel.stft.hop);
        let sounds = mel.sounds(&settings.activity)?;
        let kept = mel.frames_around(&sounds, self.context_seconds);
        if kept.is_empty() {
            return Ok(Vec::new());
        }
        let levels = transposed(&recording.levels(settings)?.select_columns(&kept), shift);
        let mut frames = settings.transform().analyse(&levels)?;
        if settings.normalise {
            birdsong_dsp::normalise_mean_and_variance(&mut frames);
        }

        let (pause, pool) = ((self.pause_seconds * rate) as usize, self.pooled_frames);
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
            .flat_map(|run| run.chunks(MAX_FRAMES));
        Ok(runs.map(phrase).collect())
    }
}
