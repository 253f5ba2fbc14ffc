//! A learned dictionary of spectrogram patches, under a linear classifier.

pub(crate) mod dictionary;
pub(crate) mod shape;

use std::sync::Arc;

use nalgebra::DMatrix;
use rayon::prelude::*;

use serde::Serialize;

use crate::corpus::Corpus;
use crate::corpus::recording::Recording;
use crate::error::{Error, Result, check_range, ensure};
use crate::features::denoising::{Denoising, FLOOR_DB, transposed};
use crate::features::spectrogram::Spectrogram;
use crate::learn::ridge::{Ridge, Row};
use crate::progress::Progress;
use crate::systems::recogniser::{ClassScore, HeldOutScores, Recogniser, Trainer};
use dictionary::Dictionary;
use shape::Shape;

/// From a note to a phrase: 80, 180, 520 and 1280 ms.
const SHAPES: [Shape; 4] = [
    Shape::new(2, 1, 8, 2),
    Shape::new(2, 2, 9, 2),
    Shape::new(2, 4, 13, 2),
    Shape::new(4, 8, 16, 4),
];
/// The dictionaries are learned from about this many patches, an equal share from each recording.
const SAMPLE_PATCHES: usize = 24_000;
const PENALTY_PER_COPY: f64 = 0.15;

/// Describes a recording by how well it matches each of a few thousand typical patches of the
/// training spectrograms, and learns each class from those descriptions by ridge regression.
///
/// It is in neither paper. It needs no pitch, so it also suits harsh calls, and on field
/// recordings it is the most accurate single system.
#[derive(Clone, Debug, PartialEq, Serialize)]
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
        let encoder = PatchEncoder::learn(&recordings, self.entries, progress)?;

        let stage = progress.stage("patches: describing", recordings.len());
        let reach = self.transposition_bands as isize;
        let copies_of = |recording: &&Recording| {
            let levels = encoder.levels(recording)?;
            let copies: Vec<_> = (-reach..=reach)
                .map(|bands| encoder.describe(&transposed(&levels, bands)))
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
                |&index: &usize| encoder.scores(&ridge, corpus.examples()[index].original());
            held_out.extend(fold.par_iter().map(score).collect::<Result<Vec<_>>>()?);
        }
        let ridge = fit_without(&[])?;
        Ok((PatchesModel { encoder, ridge }, held_out))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct PatchEncoder {
    pub spectrogram: Spectrogram,
    pub denoising: Denoising,
    pub floor_db: f32,
    pub dictionaries: Vec<Dictionary>,
}

impl PatchEncoder {
    fn learn(recordings: &[&Recording], entries: usize, progress: Progress<'_>) -> Result<Self> {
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

    fn levels(&self, recording: &Recording) -> Result<Arc<DMatrix<f32>>> {
        recording.denoised_log_mel(&self.spectrogram, &self.denoising, self.floor_db)
    }

    fn describe(&self, levels: &DMatrix<f32>) -> Vec<f32> {
        self.dictionaries
            .iter()
            .flat_map(|dictionary| Vec::from(dictionary.describe(levels).data))
            .collect()
    }

    fn scores(&self, ridge: &Ridge, recording: &Recording) -> Result<Vec<f64>> {
        Ok(ridge.scores(&self.describe(&*self.levels(recording)?)))
    }
}

/// A trained [`Patches`].
#[derive(Clone, Debug)]
pub struct PatchesModel {
    pub(crate) encoder: PatchEncoder,
    pub(crate) ridge: Ridge,
}

impl PatchesModel {
    pub(crate) fn check(&self) -> Result<()> {
        let PatchEncoder {
            spectrogram,
            floor_db,
            dictionaries,
            ..
        } = &self.encoder;
        check_range("the floor in dB", *floor_db, 1.0..=100.0)?;
        dictionaries
            .iter()
            .try_for_each(|dictionary| dictionary.check(spectrogram.bands))?;
        let entries: usize = dictionaries.iter().map(Dictionary::len).sum();
        ensure(
            self.ridge.weights.ncols() == entries,
            "the regression does not fit the dictionaries",
        )
    }

    pub(crate) fn classes(&self) -> usize {
        self.ridge.classes()
    }
}

impl Recogniser for PatchesModel {
    fn score(&self, recording: &Recording) -> Result<Vec<ClassScore>> {
        Ok(self
            .encoder
            .scores(&self.ridge, recording)?
            .into_iter()
            .map(ClassScore::from)
            .collect())
    }
}
