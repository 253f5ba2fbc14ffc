//! The two traits that every system implements, and all that fusion and evaluation know of it.

use std::ops::Range;
use std::sync::Arc;

use crate::corpus::Corpus;
use crate::error::{Result, ensure};
use crate::parallel;
use crate::progress::Progress;
use crate::sound::recording::Recording;

/// Which of a recogniser's models matched, and where.
#[derive(Clone, Debug, PartialEq)]
pub struct Evidence {
    /// The model that matched, by the recogniser's own numbering.
    pub model: usize,
    /// The model in words, such as the training recording and time that it came from.
    pub description: String,
    /// The samples of the recording that it matched.
    pub samples: Range<usize>,
}

/// How well a recording fits one class.
#[derive(Clone, Debug, PartialEq)]
pub struct ClassScore {
    /// A finite number. A higher one means a better fit.
    pub score: f64,
    /// The match that gave the score, if the recogniser can point to one.
    pub evidence: Option<Evidence>,
}

impl From<f64> for ClassScore {
    fn from(score: f64) -> Self {
        Self {
            score,
            evidence: None,
        }
    }
}

/// A trained system, which gives a recording a score for each class.
///
/// Implement this and [`Trainer`] to get fusion, calibration and evaluation for a system of your
/// own. [`Trainer`] has an example.
pub trait Recogniser: Send + Sync {
    /// One finite score for each class of the training corpus, in its order. A recording with
    /// nothing to hear in it gets low scores, not an error.
    fn score(&self, recording: &Recording) -> Result<Vec<ClassScore>>;
}

impl<R: Recogniser + ?Sized> Recogniser for Box<R> {
    fn score(&self, recording: &Recording) -> Result<Vec<ClassScore>> {
        (**self).score(recording)
    }
}

/// The settings of a system, which learn a [`Recogniser`] from a corpus.
///
/// ```
/// use birdsong::{ClassScore, Corpus, Progress, Recogniser, Recording, Result, Trainer};
///
/// /// Knows a class by the length of its first recording.
/// struct ByLength;
/// struct Lengths(Vec<f64>);
///
/// impl Trainer for ByLength {
///     type Recogniser = Lengths;
///
///     fn train(&self, corpus: &Corpus, _: Progress<'_>) -> Result<Lengths> {
///         let firsts = (0..corpus.classes().len()).filter_map(|class| corpus.examples_of(class).next());
///         Ok(Lengths(firsts.map(|example| example.recording().seconds()).collect()))
///     }
/// }
///
/// impl Recogniser for Lengths {
///     fn score(&self, recording: &Recording) -> Result<Vec<ClassScore>> {
///         Ok(self.0.iter().map(|seconds| (-(seconds - recording.seconds()).abs()).into()).collect())
///     }
/// }
/// ```
pub trait Trainer: Sync {
    /// What training gives.
    type Recogniser: Recogniser;

    /// Learns every class of `corpus`. The result does not depend on the number of threads.
    fn train(&self, corpus: &Corpus, progress: Progress<'_>) -> Result<Self::Recogniser>;

    /// Learns every class, and also scores each fold's tests with a model that was trained without
    /// that fold. Fusion and calibration are fitted to those held-out scores.
    ///
    /// By default the system is trained once more for each fold. Override this where work that
    /// uses no labels can be shared between the folds.
    fn train_with_folds(
        &self,
        corpus: &Corpus,
        folds: &[Fold],
        progress: Progress<'_>,
    ) -> Result<(Self::Recogniser, HeldOutScores)> {
        train_for_each_fold(corpus, folds, |part| self.train(part, progress))
    }

    /// As [`train_with_folds`](Self::train_with_folds), followed by the scores of the tests of
    /// `strangers`. These are folds that leave out some classes entirely, to show how the system
    /// scores an unknown bird. The scores of the classes that were left out may be any finite
    /// numbers.
    ///
    /// By default the system is trained once more for each of the `strangers`.
    fn train_with_strangers(
        &self,
        corpus: &Corpus,
        folds: &[Fold],
        strangers: &[Fold],
        progress: Progress<'_>,
    ) -> Result<(Self::Recogniser, HeldOutScores)> {
        let (recogniser, mut held_out) = self.train_with_folds(corpus, folds, progress)?;
        for fold in strangers {
            let (known, mut rest) = corpus.remaining(&fold.left_out);
            if known.len() == 1 {
                rest = rest.with_background_as_a_class();
            }
            for scores in score_tests(&self.train(&rest, progress)?, &rest, fold)? {
                let mut all = vec![0.0; corpus.classes().len()];
                (known.iter().zip(scores)).for_each(|(&class, score)| all[class] = score);
                held_out.push(all);
            }
        }
        Ok((recogniser, held_out))
    }

    /// Its settings, for a model's [`TrainingRecord`](crate::TrainingRecord). By default none.
    fn settings(&self) -> serde_json::Value {
        serde_json::Value::Null
    }

    /// Erases the type, so that systems of different types fit in one [`Fusion`](crate::Fusion).
    fn boxed(self) -> BoxedTrainer
    where
        Self: Sized + 'static,
    {
        Box::new(Boxing(self))
    }
}

/// One fold of cross-validation: the recordings to leave out of training, and the sounds to score.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fold {
    /// Indices into [`Corpus::recordings`]. Every class keeps an example, unless this is a fold for
    /// [unknown birds](Trainer::train_with_strangers).
    pub left_out: Vec<usize>,
    /// The sounds to score: the examples that are left out, and perhaps others.
    pub tests: Vec<Arc<Recording>>,
}

impl Fold {
    /// A fold that leaves out the examples at `indices`, and scores their
    /// [original](crate::Example::original) sound.
    pub fn of(corpus: &Corpus, indices: &[usize]) -> Self {
        let examples = indices
            .iter()
            .filter_map(|&index| corpus.examples().get(index));
        Self {
            left_out: indices.to_vec(),
            tests: examples
                .map(|example| Arc::clone(&example.original))
                .collect(),
        }
    }
}

/// For each test of each fold, in the order of the folds, its score for each class.
pub type HeldOutScores = Vec<Vec<f64>>;

/// Any system. See [`Trainer::boxed`].
pub type BoxedTrainer = Box<dyn Trainer<Recogniser = Box<dyn Recogniser>>>;

/// Implements the training methods of a [`Trainer`] that wraps others. Each arm matches `self`,
/// and gives the inner trainer and a function that wraps its recogniser.
macro_rules! forward_training {
    ($($pattern:pat => $inner:expr, $wrap:expr;)*) => {
        fn train(&self, corpus: &Corpus, progress: Progress<'_>) -> Result<Self::Recogniser> {
            match self {
                $($pattern => $inner.train(corpus, progress).map($wrap),)*
            }
        }

        fn train_with_folds(
            &self,
            corpus: &Corpus,
            folds: &[Fold],
            progress: Progress<'_>,
        ) -> Result<(Self::Recogniser, HeldOutScores)> {
            match self {
                $($pattern => ($inner.train_with_folds(corpus, folds, progress))
                    .map(|(model, held_out)| ($wrap(model), held_out)),)*
            }
        }

        fn train_with_strangers(
            &self,
            corpus: &Corpus,
            folds: &[Fold],
            strangers: &[Fold],
            progress: Progress<'_>,
        ) -> Result<(Self::Recogniser, HeldOutScores)> {
            match self {
                $($pattern => ($inner.train_with_strangers(corpus, folds, strangers, progress))
                    .map(|(model, held_out)| ($wrap(model), held_out)),)*
            }
        }
    };
}

pub(super) use forward_training;

impl<T: Trainer + ?Sized> Trainer for Box<T> {
    type Recogniser = T::Recogniser;

    forward_training! { boxed => **boxed, std::convert::identity; }

    fn settings(&self) -> serde_json::Value {
        (**self).settings()
    }
}

/// A trainer whose recogniser is boxed.
struct Boxing<T>(T);

impl<T: Trainer + 'static> Trainer for Boxing<T> {
    type Recogniser = Box<dyn Recogniser>;

    forward_training! { Self(inner) => inner, |model| Box::new(model) as Box<dyn Recogniser>; }

    fn settings(&self) -> serde_json::Value {
        self.0.settings()
    }
}

/// Trains once without each fold, to score its tests, and then once on everything.
pub(super) fn train_for_each_fold<R: Recogniser>(
    corpus: &Corpus,
    folds: &[Fold],
    train: impl Fn(&Corpus) -> Result<R>,
) -> Result<(R, HeldOutScores)> {
    let mut held_out = Vec::new();
    for fold in folds {
        let recogniser = train(&corpus.without(&fold.left_out)?)?;
        held_out.extend(score_tests(&recogniser, corpus, fold)?);
    }
    Ok((train(corpus)?, held_out))
}

/// The scores of a fold's tests.
pub(crate) fn score_tests(
    recogniser: &dyn Recogniser,
    corpus: &Corpus,
    fold: &Fold,
) -> Result<HeldOutScores> {
    let score = |test: &Arc<Recording>| plain_scores(recogniser, test, corpus.classes().len());
    parallel::map(&fold.tests, score)
}

/// Trains a system, and checks that it returned a finite score for each test and class. It may be a
/// user's own.
pub(crate) fn checked_folds<T: Trainer>(
    system: &T,
    corpus: &Corpus,
    folds: &[Fold],
    strangers: &[Fold],
    progress: Progress<'_>,
) -> Result<(T::Recogniser, HeldOutScores)> {
    let (recogniser, rows) = system.train_with_strangers(corpus, folds, strangers, progress)?;
    let is_complete = |row: &Vec<f64>| {
        row.len() == corpus.classes().len() && row.iter().all(|score| score.is_finite())
    };
    let tests: usize = folds
        .iter()
        .chain(strangers)
        .map(|fold| fold.tests.len())
        .sum();
    ensure(
        rows.len() == tests && rows.iter().all(is_complete),
        "a system did not give each test of each fold a finite score for each class",
    )?;
    Ok((recogniser, rows))
}

/// As [`checked_scores`], without the evidence.
pub(crate) fn plain_scores(
    recogniser: &dyn Recogniser,
    recording: &Recording,
    classes: usize,
) -> Result<Vec<f64>> {
    Ok(checked_scores(recogniser, recording, classes)?
        .iter()
        .map(|class| class.score)
        .collect())
}

/// Scores a recording, and checks that there is a finite score for each class. The recogniser may
/// be a user's own.
pub(crate) fn checked_scores(
    recogniser: &dyn Recogniser,
    recording: &Recording,
    classes: usize,
) -> Result<Vec<ClassScore>> {
    let scores = recogniser.score(recording)?;
    if scores.len() == classes && scores.iter().all(|class| class.score.is_finite()) {
        return Ok(scores);
    }
    Err(recording.fault(format!("a recogniser did not give {classes} finite scores")))
}
