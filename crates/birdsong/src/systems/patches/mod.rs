//! A learned dictionary of spectrogram patches, under a linear classifier.

mod dictionary;
mod ridge;
mod shape;

use std::sync::Arc;

use nalgebra::DMatrix;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::error::check_range;
use crate::features::{FLOOR_DB, transposed};
use crate::{
    ClassScore, Corpus, Error, HeldOutScores, Progress, Recogniser, Recording, Result, Spectrogram,
    Trainer,
};
use dictionary::Dictionary;
use ridge::{Ridge, Row};
use shape::Shape;

/// From a note to a phrase: 80, 180, 520 and 1280 ms.
const SHAPES: [Shape; 4] = [
    Shape {
        cell_bands: 2,
        cell_frames: 1,
        cells: 8,
        stride: 2,
    },
    Shape {
        cell_bands: 2,
        cell_frames: 2,
        cells: 9,
        stride: 2,
    },
    Shape {
        cell_bands: 2,
        cell_frames: 4,
        cells: 13,
        stride: 2,
    },
    Shape {
        cell_bands: 4,
        cell_frames: 8,
        cells: 16,
        stride: 4,
    },
];
/// The dictionaries are learned from about this many patches, an equal share from each recording.
const SAMPLE_PATCHES: usize = 24_000;
const PENALTY_PER_COPY: f64 = 0.15;

/// Describes a recording by how well it matches each of a few thousand typical patches of the
/// training spectrograms, and learns each class from those descriptions by ridge regression.
///
/// It is in neither paper. It needs no pitch, so it also suits harsh calls, and on field
/// recordings it is the most accurate single system.
#[derive(Clone, Debug, PartialEq)]
pub struct Patches {
    /// The entries in each of the four dictionaries, up to 4000.
    pub entries: usize,
    /// Training also sees copies of each recording moved up and down by up to this many mel bands
    /// (about 4% of pitch each), at most 8.
    pub transposition_bands: usize,
}

impl Default for Patches {
    fn default() -> Self {
        Self {
            entries: 800,
            transposition_bands: 2,
        }
    }
}

impl Trainer for Patches {
    type Recogniser = PatchesModel;

    fn train(&self, corpus: &Corpus, progress: Progress<'_>) -> Result<PatchesModel> {
        Ok(self.train_with_folds(corpus, &[], progress)?.0)
    }

    /// The dictionaries know no classes, so the folds share them and the descriptions.
    fn train_with_folds(
        &self,
        corpus: &Corpus,
        folds: &[Vec<usize>],
        progress: Progress<'_>,
    ) -> Result<(PatchesModel, HeldOutScores)> {
        check_range("the number of entries", self.entries, 1..=4000)?;
        check_range(
            "the transposition in bands",
            self.transposition_bands,
            0..=8,
        )?;
        let recordings = corpus.recordings();
        let describer = Describer::learn(&recordings, self.entries, progress)?;

        let stage = progress.stage("patches: describing", recordings.len());
        let reach = self.transposition_bands as isize;
        let copies_of = |recording: &&Recording| {
            let picture = describer.picture(recording)?;
            let copies: Vec<_> = (-reach..=reach)
                .map(|bands| describer.describe(&transposed(&picture, bands)))
                .collect();
            stage.advance();
            Ok(copies)
        };
        let copies = recordings
            .par_iter()
            .map(copies_of)
            .collect::<Result<Vec<_>>>()?;
        let fit_without = |fold: &[usize]| {
            let rows: Vec<Row<'_>> = (copies
                .iter()
                .enumerate()
                .filter(|(index, _)| !fold.contains(index)))
            .flat_map(|(index, copies)| {
                let class = corpus.examples().get(index).map(|example| example.class());
                copies
                    .iter()
                    .map(move |description| Row { description, class })
            })
            .collect();
            Ridge::fit(
                &rows,
                corpus.classes().len(),
                PENALTY_PER_COPY * copies[0].len() as f64,
            )
        };
        let mut held_out = Vec::new();
        for fold in folds {
            let ridge = fit_without(fold)?;
            let score =
                |&index: &usize| describer.scores(&ridge, corpus.examples()[index].original());
            held_out.extend(fold.par_iter().map(score).collect::<Result<Vec<_>>>()?);
        }
        let ridge = fit_without(&[])?;
        Ok((PatchesModel(Parts { describer, ridge }), held_out))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Describer {
    spectrogram: Spectrogram,
    floor_db: f32,
    dictionaries: Vec<Dictionary>,
}

impl Describer {
    fn learn(recordings: &[&Recording], entries: usize, progress: Progress<'_>) -> Result<Self> {
        let blank = Self {
            spectrogram: Spectrogram::default(),
            floor_db: FLOOR_DB,
            dictionaries: Vec::new(),
        };
        let stage = progress.stage("patches: dictionaries", SHAPES.len());
        let share = SAMPLE_PATCHES.div_ceil(recordings.len().max(1));
        let samples_of = |recording: &&Recording| {
            let picture = blank.picture(recording)?;
            Ok(SHAPES.map(|shape| {
                let patches = shape.cut(&picture).patches;
                let taken = share.min(patches.ncols());
                patches.select_columns(&Vec::from_iter(
                    (0..taken).map(|index| index * patches.ncols() / taken),
                ))
            }))
        };
        let samples = recordings
            .par_iter()
            .map(samples_of)
            .collect::<Result<Vec<_>>>()?;
        let learn = |(index, &shape): (usize, &Shape)| {
            let columns: Vec<_> = samples
                .iter()
                .flat_map(|by_shape| by_shape[index].column_iter())
                .collect();
            if columns.is_empty() {
                return Err(Error::NotEnoughData(
                    "there is no sound in the training recordings".into(),
                ));
            }
            Dictionary::learn(shape, &DMatrix::from_columns(&columns), entries)
                .inspect(|_| stage.advance())
        };
        Ok(Self {
            dictionaries: SHAPES
                .par_iter()
                .enumerate()
                .map(learn)
                .collect::<Result<_>>()?,
            ..blank
        })
    }

    fn picture(&self, recording: &Recording) -> Result<Arc<DMatrix<f32>>> {
        recording.picture(&self.spectrogram, self.floor_db)
    }

    fn describe(&self, picture: &DMatrix<f32>) -> Vec<f32> {
        self.dictionaries
            .iter()
            .flat_map(|dictionary| Vec::from(dictionary.describe(picture).data))
            .collect()
    }

    fn scores(&self, ridge: &Ridge, recording: &Recording) -> Result<Vec<f64>> {
        Ok(ridge.scores(&self.describe(&*self.picture(recording)?)))
    }
}

/// A trained [`Patches`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Parts")]
pub struct PatchesModel(Parts);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Parts {
    describer: Describer,
    ridge: Ridge,
}

impl TryFrom<Parts> for PatchesModel {
    type Error = Error;

    fn try_from(parts: Parts) -> Result<Self> {
        let Describer {
            spectrogram,
            floor_db,
            dictionaries,
        } = &parts.describer;
        spectrogram.check()?;
        check_range("the floor in dB", *floor_db, 1.0..=100.0)?;
        let fits = dictionaries
            .iter()
            .all(|dictionary| dictionary.is_valid_for(spectrogram.bands))
            && parts
                .ridge
                .is_valid_for(dictionaries.iter().map(Dictionary::len).sum());
        fits.then_some(Self(parts))
            .ok_or_else(|| Error::other("the parts of a patch model do not fit together"))
    }
}

impl PatchesModel {
    pub(crate) fn classes(&self) -> usize {
        self.0.ridge.classes()
    }
}

impl Recogniser for PatchesModel {
    fn score(&self, recording: &Recording) -> Result<Vec<ClassScore>> {
        Ok(self
            .0
            .describer
            .scores(&self.0.ridge, recording)?
            .into_iter()
            .map(ClassScore::from)
            .collect())
    }
}
