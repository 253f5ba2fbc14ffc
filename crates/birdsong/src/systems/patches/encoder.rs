//! Describes a recording by how well it matches the entries of four dictionaries.

use std::sync::Arc;

use nalgebra::{DMatrix, DVector};

use super::dictionary::Dictionary;
use super::shape::PatchShape;
use crate::error::{Error, Result};
use crate::features::denoising::{Denoising, FLOOR_DB};
use crate::features::spectrogram::Spectrogram;
use crate::parallel;
use crate::progress::Progress;
use crate::sample::even_indices;
use crate::sound::recording::Recording;

/// The four sizes of patch, from a note to a phrase: 80, 180, 520 and 1280 ms.
const SHAPES: [PatchShape; 4] = [
    PatchShape::new(2, 1, 8, 2),
    PatchShape::new(2, 2, 9, 2),
    PatchShape::new(2, 4, 13, 2),
    PatchShape::new(4, 8, 16, 4),
];
/// The dictionaries are learned from about this many patches, an equal share from each recording.
const SAMPLE_PATCHES: usize = 24_000;

#[derive(Clone, Debug)]
pub(crate) struct PatchEncoder {
    pub spectrogram: Spectrogram,
    pub denoising: Denoising,
    pub floor_db: f32,
    pub dictionaries: Vec<Dictionary>,
}

impl PatchEncoder {
    pub fn learn(
        recordings: &[&Recording],
        entries: usize,
        progress: Progress<'_>,
    ) -> Result<Self> {
        let blank = Self {
            spectrogram: Spectrogram::default(),
            denoising: Denoising::default(),
            floor_db: FLOOR_DB,
            dictionaries: Vec::new(),
        };
        let stage = progress.stage("patches: dictionaries", SHAPES.len());
        let share = SAMPLE_PATCHES.div_ceil(recordings.len().max(1));
        let samples_of = |recording: &&Recording| {
            let levels = blank.levels(recording)?;
            Ok(SHAPES.map(|shape| {
                let patches = shape.cut(&levels).patches;
                patches.select_columns(&Vec::from_iter(even_indices(patches.ncols(), share)))
            }))
        };
        let samples = parallel::map(recordings, samples_of)?;
        let learn = |index: usize| {
            let columns: Vec<_> = samples
                .iter()
                .flat_map(|by_shape| by_shape[index].column_iter())
                .collect();
            if columns.is_empty() {
                return Err(Error::NotEnoughData(
                    "there is no sound in the training recordings".into(),
                ));
            }
            Dictionary::learn(SHAPES[index], &DMatrix::from_columns(&columns), entries)
                .and_then(|done| stage.counted(done))
        };
        Ok(Self {
            dictionaries: parallel::map_indices(SHAPES.len(), learn)?,
            ..blank
        })
    }

    pub fn levels(&self, recording: &Recording) -> Result<Arc<DMatrix<f32>>> {
        recording.denoised_log_mel(&self.spectrogram, &self.denoising, self.floor_db)
    }

    /// The feature vector of the whole spectrogram `levels`.
    pub fn describe(&self, levels: &DMatrix<f32>) -> Vec<f32> {
        self.matches(levels, 1).description()
    }

    /// The matches in each of `parts` equal parts of `levels`.
    pub fn matches(&self, levels: &DMatrix<f32>, parts: usize) -> PatchMatches {
        PatchMatches(
            self.dictionaries
                .iter()
                .map(|dictionary| dictionary.matches(levels, parts))
                .collect(),
        )
    }
}

/// For each dictionary, its [`matches`](Dictionary::matches).
pub(crate) struct PatchMatches(Vec<DMatrix<f32>>);

impl PatchMatches {
    /// The feature vector: each entry's best match in any part. Each dictionary's section is scaled
    /// to unit length, so that all count equally.
    pub fn description(&self) -> Vec<f32> {
        let mut description = Vec::new();
        for matches in &self.0 {
            let best = DVector::from_fn(matches.nrows(), |entry, _| matches.row(entry).max());
            description.extend_from_slice(best.try_normalize(0.0).unwrap_or(best).as_slice());
        }
        description
    }

    /// Merges the part `first` and the next into one.
    pub fn pair(&self, first: usize) -> Self {
        let best = |all: &DMatrix<f32>| {
            DMatrix::from_fn(all.nrows(), 1, |entry, _| {
                all[(entry, first)].max(all[(entry, first + 1)])
            })
        };
        Self(self.0.iter().map(best).collect())
    }

    /// The total size of the matches, which the scaling of the feature vector removes.
    pub fn strength(&self) -> f64 {
        self.0.iter().map(DMatrix::norm).sum::<f32>().into()
    }
}
