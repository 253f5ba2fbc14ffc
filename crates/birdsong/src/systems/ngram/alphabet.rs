//! Note models with the features that they were learned on.

use std::ops::Range;

use birdsong_ngram::{Counts, LatticeSettings, Link, NoteModels, NoteTraining, STATES};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::phrases::Phrasing;
use crate::{Error, Recording, Result};

/// The number of notes, unless there is too little sound for it.
const USUAL_NOTES: usize = 80;
const FRAMES_PER_NOTE: usize = 12;
const VARIANCE_FLOOR: f64 = 0.3;
/// A soft lattice lets a sound count towards its neighbouring notes, which few examples need.
const LATTICE: LatticeSettings = LatticeSettings {
    acoustic_scale: 0.06,
    min_posterior: 2e-4,
};
/// The least posterior of an n-gram at one place, and its least count in a recording.
const LEAST_POSTERIOR: f64 = 5e-4;
const LEAST_COUNT: f64 = 5e-3;

/// A set of notes learned without labels, in which any recording can be written.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Parts")]
pub struct NoteAlphabet(Parts);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Parts {
    phrasing: Phrasing,
    models: NoteModels,
}

impl TryFrom<Parts> for NoteAlphabet {
    type Error = Error;

    fn try_from(parts: Parts) -> Result<Self> {
        parts.phrasing.check()?;
        if parts.models.gaussians().means().nrows() != parts.phrasing.cepstra.dimensions() {
            return Err(Error::other("the note models do not fit their features"));
        }
        Ok(Self(parts))
    }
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
        let each = recordings
            .par_iter()
            .map(|recording| phrasing.phrases(recording, 0));
        let each = each.collect::<Result<Vec<_>>>()?;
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
        Ok(Self(Parts {
            phrasing,
            models: training.fit(sequences()).map_err(Error::other)?,
        }))
    }

    /// The HMMs of the notes.
    pub fn models(&self) -> &NoteModels {
        &self.0.models
    }

    /// The likeliest notes of a recording, in order. Long silences have none.
    pub fn decode(&self, recording: &Recording) -> Result<Vec<SungNote>> {
        let mut notes = Vec::new();
        for phrase in self.0.phrasing.phrases(recording, 0)? {
            let links = self
                .0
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
        let phrases = self.0.phrasing.phrases(recording, shift)?;
        let each = phrases.iter().map(|phrase| {
            self.0
                .models
                .lattice(&phrase.frames, LATTICE)?
                .expected_counts(order, LEAST_POSTERIOR)
        });
        let counts: Result<Counts, _> = each.sum();
        Ok(counts
            .map_err(|error| recording.fault(error))?
            .pruned(LEAST_COUNT))
    }
}
