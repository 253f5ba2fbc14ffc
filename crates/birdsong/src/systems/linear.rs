//! A linear classifier on a recording's description, as `patches` and `embeddings` use it.

use std::collections::HashSet;
use std::ops::Range;

use nalgebra::DMatrix;

use crate::corpus::Corpus;
use crate::error::Result;
use crate::learn::ridge::{Descriptions, Ridge};
use crate::parallel;
use crate::systems::recogniser::{
    ClassScore, Evidence, Fold, HeldOutScores, Recogniser, score_tests,
};

/// Fits a regression to everything, and scores each fold's tests with one that leaves the fold out.
///
/// `copies` holds descriptions of each of the corpus's recordings, and after those of other sounds.
/// Other sound is learned as one more class, and the background as none.
pub(super) fn train_with_folds<R: Recogniser>(
    corpus: &Corpus,
    folds: &[Fold],
    copies: Vec<Vec<Vec<f32>>>,
    penalty: f64,
    model_of: impl Fn(Ridge) -> R + Sync,
) -> Result<(R, HeldOutScores)> {
    let (classes, recordings) = (corpus.classes().len(), corpus.recordings().len());
    let sources = copies.iter().enumerate();
    let sources = Vec::from_iter(sources.flat_map(|(index, copies)| vec![index; copies.len()]));
    let class_of = Vec::from_iter(sources.iter().map(|&index| {
        corpus
            .class_of(index)
            .or((index >= recordings).then_some(classes))
    }));
    let (features, values) = (copies[0][0].len(), copies.into_iter().flatten().flatten());
    let descriptions = Descriptions::new(DMatrix::from_iterator(features, sources.len(), values));

    let model_without = |left_out: &[usize]| {
        let left_out = HashSet::<_>::from_iter(left_out);
        let is_kept = |at: usize| !left_out.contains(&sources[at]);
        let ridge = descriptions.fit(&class_of, is_kept, classes + 1, penalty);
        ridge.map(&model_of)
    };
    let everything = Fold::of(corpus, &[]);
    let folds = Vec::from_iter([&everything].into_iter().chain(folds));
    let trained = parallel::map(&folds, |fold| {
        // This refuses a fold that empties a class.
        corpus.without(&fold.left_out)?;
        let model = model_without(&fold.left_out)?;
        let scores = score_tests(&model, corpus, fold)?;
        Ok((model, scores))
    })?;
    let (mut models, held_out): (Vec<_>, Vec<_>) = trained.into_iter().unzip();
    Ok((models.swap_remove(0), held_out.concat()))
}

/// A stretch of a recording, with its score for each class.
pub(super) struct Stretch {
    pub samples: Range<usize>,
    pub scores: Vec<f64>,
    /// How much there is to hear in it. A faint scrap of a call can score highest, but shows little.
    pub strength: f64,
    /// Whether it can be shown, but has no part in the score.
    pub is_only_evidence: bool,
}

/// Birds take turns, so a `share` of a class's score comes from the stretch that suits it best, and
/// the rest from the `whole`. A score of the whole beyond the `classes` is that of other sound,
/// which counts against them all.
pub(super) fn class_scores(
    whole: &[f64],
    stretches: &[Stretch],
    share: f64,
    classes: usize,
    matched: &str,
) -> Vec<ClassScore> {
    let other_sound = whole.get(classes).map_or(0.0, |score| score.max(0.0));
    let class_score = |class: usize| {
        let scored = stretches.iter().filter(|stretch| !stretch.is_only_evidence);
        let scores = scored.map(|stretch| stretch.scores[class]);
        let highest = scores.reduce(f64::max).unwrap_or(0.0);
        let shown = |stretch: &Stretch| stretch.scores[class] * stretch.strength;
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
