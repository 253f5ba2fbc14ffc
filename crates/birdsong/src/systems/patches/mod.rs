//! A linear classifier on a learned dictionary of spectrogram patches.

mod copies;
pub(crate) mod dictionary;
pub(crate) mod encoder;
pub(crate) mod shape;

use serde::Serialize;

use crate::augment::other_sounds::Purpose;
use crate::corpus::Corpus;
use crate::error::{Result, check_range, ensure};
use crate::learn::ridge::{Input, Ridge};
use crate::parallel;
use crate::progress::Progress;
use crate::rng::Rng;
use crate::sound::recording::Recording;
use crate::systems::linear::{
    RidgeSettings, ScoredStretch, TrainingVectors, class_scores, linear_trainer,
};
use crate::systems::recogniser::{ClassScore, Fold, HeldOutScores, Recogniser};
use copies::describe_copies;
use dictionary::Dictionary;
use encoder::PatchEncoder;

/// The number of synthetic non-bird sounds that are trained on as negative examples.
const OTHER_SOUNDS: usize = 144;
const STRETCHES: Stretches = Stretches {
    frames: 200,
    share: 0.4,
};
const PENALTY_PER_COPY: f64 = 0.09;

/// Learns a dictionary of a few thousand typical patches from the training spectrograms. A
/// recording's features are each entry's best match in it, and the classes are learned from those
/// by ridge regression.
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

linear_trainer!(Patches => PatchesModel);

impl Patches {
    fn fit(
        &self,
        corpus: &Corpus,
        folds: &[Fold],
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

        let synthetic = corpus.other_sounds(Purpose::Training, OTHER_SOUNDS)?;
        let count = recordings.len() + synthetic.len();
        let stage = progress.stage("patches: computing features", count);
        let reach = self.transposition_bands as isize;
        let copies_of = |index: usize| match index.checked_sub(recordings.len()) {
            None => describe_copies(
                &encoder,
                recordings[index],
                reach,
                &mut Rng::new(index as u64),
            ),
            Some(other) => Ok(vec![encoder.describe(&*encoder.levels(&synthetic[other])?)]),
        };
        let described = parallel::map_indices(count, |index| {
            stage.counted(TrainingVectors::of(corpus, index, &copies_of(index)?))
        })?;
        let regression = RidgeSettings {
            name: "patches",
            input: Input::Direction,
            penalty: PENALTY_PER_COPY * described[0].shares.len() as f64,
        };
        let model_of = |ridge| PatchesModel {
            encoder: encoder.clone(),
            ridge,
            knows_other_sound: false,
            stretches: Some(STRETCHES),
        };
        regression.train_with_folds(corpus, folds, described, model_of, progress)
    }
}

/// A trained [`Patches`].
#[derive(Clone, Debug)]
pub struct PatchesModel {
    pub(crate) encoder: PatchEncoder,
    pub(crate) ridge: Ridge,
    /// Whether the regression's last class is other sound, whose score counts against the rest.
    /// Only older files have such a class.
    pub(crate) knows_other_sound: bool,
    pub(crate) stretches: Option<Stretches>,
}

/// How a recording is divided, so that a class is also scored on its best stretch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stretches {
    /// The least length of a stretch.
    pub frames: usize,
    /// The best stretch's share of the score. The rest is that of the whole recording.
    pub share: f64,
}

impl Stretches {
    pub fn check(&self) -> Result<()> {
        check_range("the frames of a stretch", self.frames, 10..=usize::MAX)?;
        check_range("the share of the best stretch", self.share, 0.0..=1.0)
    }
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
        self.ridge.classes() - usize::from(self.knows_other_sound)
    }
}

impl Recogniser for PatchesModel {
    fn score(&self, recording: &Recording) -> Result<Vec<ClassScore>> {
        let levels = self.encoder.levels(recording)?;
        let count = self
            .stretches
            .map_or(1, |stretches| (levels.ncols() / stretches.frames).max(1));
        let halves = self.encoder.matches(&levels, 2 * count);
        let whole = self.ridge.scores(&halves.description());
        let sample_of = |half: usize| half * recording.samples().len() / (2 * count);
        // Every other stretch straddles two scored ones. It serves only as evidence, for a call
        // that their boundary cuts in two.
        let stretch = |first: usize| {
            let matches = halves.pair(first);
            ScoredStretch {
                samples: sample_of(first)..sample_of(first + 2),
                scores: self.ridge.scores(&matches.description()),
                strength: matches.strength(),
                is_only_evidence: first % 2 == 1,
            }
        };
        let (stretches, share) = match self.stretches {
            Some(Stretches { share, .. }) => ((0..2 * count - 1).map(stretch).collect(), share),
            None => (Vec::new(), 0.0),
        };
        Ok(class_scores(
            &whole,
            &stretches,
            share,
            self.classes(),
            "its typical patches",
        ))
    }
}
