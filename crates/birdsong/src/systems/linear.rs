//! The ridge classifier on feature vectors that `patches`, `local` and `embeddings` share.

use std::collections::HashSet;
use std::ops::Range;

use nalgebra::DMatrix;

use crate::corpus::Corpus;
use crate::error::Result;
use crate::learn::ridge::{Descriptions, Input, Ridge, Shares};
use crate::parallel;
use crate::progress::Progress;
use crate::systems::recogniser::{
    ClassScore, Evidence, Fold, HeldOutScores, Recogniser, score_tests,
};

/// The feature vectors of one sound and of its augmented copies.
pub(super) struct TrainingVectors {
    /// The sound's index in [`Corpus::recordings`], or `None` for other sound, which no fold leaves
    /// out.
    pub source: Option<usize>,
    /// A column for each vector.
    pub values: DMatrix<f32>,
    /// The classes of each vector.
    pub shares: Vec<Shares>,
}

impl TrainingVectors {
    /// Labels every vector with the class of the corpus's recording at `index`. Background, and an
    /// index past the last recording, have no class.
    pub fn of(corpus: &Corpus, index: usize, copies: &[Vec<f32>]) -> Self {
        let shares = Shares::from_iter(corpus.class_of(index).map(|class| (class, 1.0)));
        Self {
            source: Some(index),
            values: DMatrix::from_vec(copies[0].len(), copies.len(), copies.concat()),
            shares: vec![shares; copies.len()],
        }
    }
}

/// How a system's regression is fitted.
pub(super) struct RidgeSettings {
    pub name: &'static str,
    pub input: Input,
    pub penalty: f64,
}

impl RidgeSettings {
    /// Fits to everything, and scores each fold's tests with a fit that leaves the fold out. A fold
    /// may leave out a whole class, which then scores zero.
    pub fn train_with_folds<R: Recogniser>(
        &self,
        corpus: &Corpus,
        folds: &[Fold],
        described: Vec<TrainingVectors>,
        model_of: impl Fn(Ridge) -> R + Sync,
        progress: Progress<'_>,
    ) -> Result<(R, HeldOutScores)> {
        let stage = progress.stage(format!("{}: fitting", self.name), 1 + folds.len());
        let features = described[0].values.nrows();
        let mut values = Vec::with_capacity(described.iter().map(|one| one.values.len()).sum());
        let (mut sources, mut shares) = (Vec::new(), Vec::new());
        for one in described {
            values.extend_from_slice(one.values.as_slice());
            shares.extend(one.shares);
            sources.resize(shares.len(), one.source);
        }
        let inputs = DMatrix::from_vec(features, shares.len(), values);
        let descriptions = Descriptions::new(inputs, self.input)?;

        let everything = Fold::of(corpus, &[]);
        let folds = Vec::from_iter([&everything].into_iter().chain(folds));
        let trained = parallel::map(&folds, |fold| {
            let left_out = HashSet::<_>::from_iter(&fold.left_out);
            let is_kept = |at: usize| sources[at].is_none_or(|index| !left_out.contains(&index));
            let classes = corpus.classes().len();
            let model = model_of(descriptions.fit(&shares, is_kept, classes, self.penalty)?);
            let scores = score_tests(&model, corpus, fold)?;
            stage.counted((model, scores))
        })?;
        let (mut models, held_out): (Vec<_>, Vec<_>) = trained.into_iter().unzip();
        Ok((models.swap_remove(0), held_out.concat()))
    }
}

/// Implements [`Trainer`](super::recogniser::Trainer) for settings with a method `fit`, which takes
/// the ordinary folds and those that leave out whole classes together. The feature vectors use no
/// labels, so all folds share them.
macro_rules! linear_trainer {
    ($settings:ty => $model:ty) => {
        impl $crate::systems::recogniser::Trainer for $settings {
            type Recogniser = $model;

            fn train(&self, corpus: &Corpus, progress: Progress<'_>) -> Result<$model> {
                Ok(self.train_with_folds(corpus, &[], progress)?.0)
            }

            fn train_with_folds(
                &self,
                corpus: &Corpus,
                folds: &[Fold],
                progress: Progress<'_>,
            ) -> Result<($model, HeldOutScores)> {
                for fold in folds {
                    corpus.check_leaving_out(&fold.left_out)?;
                }
                self.train_with_strangers(corpus, folds, &[], progress)
            }

            fn train_with_strangers(
                &self,
                corpus: &Corpus,
                folds: &[Fold],
                strangers: &[Fold],
                progress: Progress<'_>,
            ) -> Result<($model, HeldOutScores)> {
                corpus.check_examples()?;
                self.fit(corpus, &[folds, strangers].concat(), progress)
            }
        }
    };
}
pub(super) use linear_trainer;

/// A stretch of a recording, with its score for each class.
pub(super) struct ScoredStretch {
    pub samples: Range<usize>,
    pub scores: Vec<f64>,
    /// How much sound it holds. It weights the choice of evidence, since a faint fragment of a call
    /// may score highest but would show the user little.
    pub strength: f64,
    /// Whether it is only a candidate for the evidence, and does not count in the score.
    pub is_only_evidence: bool,
}

/// Each class's score and evidence. A bird may sing in only part of a recording, so `share` of the
/// score comes from the class's best stretch, and the rest from the `whole`. If `whole` has an
/// extra score after the `classes`, that is the score of other sound, and is subtracted from every
/// class when it is positive.
pub(super) fn class_scores(
    whole: &[f64],
    stretches: &[ScoredStretch],
    share: f64,
    classes: usize,
    matched: &str,
) -> Vec<ClassScore> {
    let other_sound = whole.get(classes).map_or(0.0, |score| score.max(0.0));
    let class_score = |class: usize| {
        let scored = stretches.iter().filter(|stretch| !stretch.is_only_evidence);
        let scores = scored.map(|stretch| stretch.scores[class]);
        let highest = scores.reduce(f64::max).unwrap_or(0.0);
        let shown = |stretch: &ScoredStretch| stretch.scores[class] * stretch.strength;
        let best = stretches
            .iter()
            .max_by(|one, other| shown(one).total_cmp(&shown(other)));
        ClassScore {
            score: (1.0 - share) * whole[class] + share * highest - other_sound,
            evidence: best.map(|stretch| Evidence {
                model: class,
                description: matched.into(),
                samples: stretch.samples.clone(),
            }),
        }
    };
    (0..classes).map(class_score).collect()
}
