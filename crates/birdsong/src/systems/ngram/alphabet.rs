//! Note models with the features that they were learned on.

use std::ops::Range;

use birdsong_ngram::{Counts, LatticeSettings, Link, NoteModels, NoteTraining, STATES};

use super::phrases::Phrasing;
use crate::error::{Error, Result, check_range, ensure};
use crate::parallel;
use crate::sound::recording::Recording;

/// The number of notes, unless there is too little sound for it.
const USUAL_NOTES: usize = 80;
const FRAMES_PER_NOTE: usize = 12;
const VARIANCE_FLOOR: f64 = 0.3;
/// A low acoustic scale flattens the posteriors, so a sound also counts towards similar notes. That
/// helps when there are few examples.
const LATTICE: LatticeSettings = LatticeSettings {
    acoustic_scale: 0.06,
    min_posterior: 2e-4,
};

/// A set of note models that were learned without labels. Any recording can be decoded as a
/// sequence of them.
#[derive(Clone, Debug)]
pub struct NoteAlphabet {
    pub(crate) phrasing: Phrasing,
    pub(crate) models: NoteModels,
    pub(crate) lattice: LatticeSettings,
    /// The least posterior of an n-gram at one place.
    pub(crate) min_posterior: f64,
    /// The least count of an n-gram in a recording.
    pub(crate) min_count: f64,
}

/// One note of a recording.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SungNote {
    /// Its number in the [`NoteAlphabet`].
    pub note: u32,
    /// The samples that it covers.
    pub samples: Range<usize>,
}

impl NoteAlphabet {
    pub(super) fn learn(
        phrasing: Phrasing,
        notes: Option<usize>,
        recordings: &[&Recording],
    ) -> Result<Self> {
        phrasing.check()?;
        let each = parallel::map(recordings, |recording| phrasing.phrases(recording, 0))?;
        let sequences = || each.iter().flatten().map(|phrase| &phrase.frames);
        let frames: usize = sequences().map(|frames| frames.ncols()).sum();
        let notes = notes.unwrap_or((frames / FRAMES_PER_NOTE).clamp(1, USUAL_NOTES));
        if frames < STATES * notes {
            return Err(Error::NotEnoughData(format!(
                "the note models need {} frames of sound above the noise, three each, and the recordings have {frames}",
                STATES * notes
            )));
        }
        let training = NoteTraining {
            notes,
            variance_floor: VARIANCE_FLOOR,
            ..NoteTraining::default()
        };
        Ok(Self {
            phrasing,
            models: training.fit(sequences())?,
            lattice: LATTICE,
            min_posterior: 5e-4,
            min_count: 5e-3,
        })
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.lattice.check()?;
        check_range("the least posterior", self.min_posterior, 1e-6..=1.0)?;
        check_range("the least count", self.min_count, 0.0..=1e6)?;
        let dimensions = self.models.gaussians().means().nrows();
        ensure(
            dimensions == self.phrasing.cepstra.dimensions(),
            "the note models do not fit their features",
        )
    }

    /// The HMMs of the notes.
    pub fn models(&self) -> &NoteModels {
        &self.models
    }

    /// The likeliest notes of a recording, in order. Long silences have none.
    pub fn decode(&self, recording: &Recording) -> Result<Vec<SungNote>> {
        let mut notes = Vec::new();
        for phrase in self.phrasing.phrases(recording, 0)? {
            let links = self
                .models
                .decode(&phrase.frames)
                .map_err(|error| recording.fault(error))?;
            notes.extend(
                links
                    .into_iter()
                    .map(|Link { start, end, symbol }| SungNote {
                        note: symbol,
                        samples: phrase.samples[start].start..phrase.samples[end - 1].end,
                    }),
            );
        }
        Ok(notes)
    }

    /// The expected n-grams of a recording that is moved up by `shift` mel bands.
    pub(super) fn count(
        &self,
        recording: &Recording,
        order: usize,
        shift: isize,
    ) -> Result<Counts> {
        let phrases = self.phrasing.phrases(recording, shift)?;
        let each = phrases.iter().map(|phrase| {
            self.models
                .lattice(&phrase.frames, self.lattice)?
                .expected_counts(order, self.min_posterior)
        });
        let counts: Result<Counts, _> = each.sum();
        Ok(counts
            .map_err(|error| recording.fault(error))?
            .pruned(self.min_count))
    }
}
