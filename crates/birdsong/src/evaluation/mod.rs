//! Measures how good a system is, on a test set or by cross-validation.
//!
//! ```
//! use birdsong::evaluation::Experiment;
//! use birdsong::{Progress, synthetic, systems::Gmm};
//!
//! let (train, test) = (synthetic::corpus(3, 2, 1)?, synthetic::corpus(3, 1, 2)?);
//! let trials = Experiment::new(&train, Some(&test), Progress::SILENT).run(&Gmm::default())?;
//! assert_eq!(trials.weighted_accuracy(), Some(1.0));
//! # Ok::<(), birdsong::Error>(())
//! ```

pub(crate) mod agreement;
pub(crate) mod detectors;
mod trials;

pub use crate::learn::detection::{OperatingPoint, det_curve, equal_error_rate};
pub use trials::{Trial, Trials};

use crate::corpus::Corpus;
use crate::corpus::example::Example;
use crate::corpus::names::same_name;
use crate::error::{Error, Result};
use crate::identify::Identifier;
use crate::identify::fusion::Fusion;
use crate::parallel;
use crate::progress::Progress;
use crate::sort::sort_by_key;
use crate::sound::recording::Recording;
use crate::systems::recogniser::{Recogniser, Trainer, plain_scores};

const FOLDS: usize = 4;

/// Recordings to train on and to test with. Their features are computed once, however many
/// systems are run.
#[derive(Clone, Copy, Debug)]
pub struct Experiment<'a> {
    train: &'a Corpus,
    test: Option<&'a Corpus>,
    progress: Progress<'a>,
    groups_stay_together: bool,
}

impl<'a> Experiment<'a> {
    /// With no `test`, each of four [folds](Corpus::folds) of `train` is tested in turn. Classes
    /// are paired by name, and one that only `test` has counts as an unknown bird.
    pub fn new(train: &'a Corpus, test: Option<&'a Corpus>, progress: Progress<'a>) -> Self {
        Self {
            train,
            test,
            progress,
            groups_stay_together: true,
        }
    }

    /// Lets cross-validation put a group on both sides, as the same-song condition needs.
    pub fn by_recording(&self) -> Self {
        Self {
            groups_stay_together: false,
            ..*self
        }
    }

    /// Trains and tests any system, on its own scores.
    pub fn run(&self, trainer: &impl Trainer) -> Result<Trials> {
        let classes = self.train.classes().len();
        self.trials(trainer, |recogniser, recording| {
            Ok(Decision {
                scores: plain_scores(recogniser, recording, classes)?,
                accepted: None,
            })
        })
    }

    /// Trains a fusion and tests it with [`Identifier::identify`], so
    /// that its decisions are measured too.
    pub fn run_fusion<T: Trainer>(&self, fusion: &Fusion<T>) -> Result<Trials> {
        self.trials(fusion, decide)
    }

    /// As [`run_fusion`](Self::run_fusion), but the classes that `is_left_out` picks by their index
    /// are not trained, and so are tested as unknown birds.
    pub fn run_fusion_without<T: Trainer>(
        &self,
        fusion: &Fusion<T>,
        is_left_out: impl Fn(usize) -> bool,
    ) -> Result<Trials> {
        let mut all = Trials {
            classes: Vec::new(),
            trials: Vec::new(),
        };
        for (train, tested) in self.splits()? {
            let known = train.filtered(|example| !is_left_out(example.class()));
            all.trials
                .extend(self.trials_of(fusion, &known, &tested, decide)?);
            all.classes = known.classes().to_vec();
        }
        Ok(all)
    }

    /// Fails if there is nothing to test with: no test recordings, and too few to make folds of.
    pub fn check(&self) -> Result<()> {
        self.splits().map(drop)
    }

    /// The recordings to train on.
    pub fn training(&self) -> &'a Corpus {
        self.train
    }

    /// Where the work is reported.
    pub fn progress(&self) -> Progress<'a> {
        self.progress
    }

    fn trials<T: Trainer>(
        &self,
        trainer: &T,
        score: impl Fn(&T::Recogniser, &Recording) -> Result<Decision> + Sync,
    ) -> Result<Trials> {
        let mut trials = Vec::new();
        for (train, tested) in self.splits()? {
            trials.extend(self.trials_of(trainer, &train, &tested, &score)?);
        }
        Ok(Trials {
            classes: self.train.classes().to_vec(),
            trials,
        })
    }

    fn trials_of<T: Trainer>(
        &self,
        trainer: &T,
        train: &Corpus,
        tested: &[Example],
        score: impl Fn(&T::Recogniser, &Recording) -> Result<Decision> + Sync,
    ) -> Result<Vec<Trial>> {
        let recogniser = trainer.train(train, self.progress)?;
        let whole = self.tested();
        let test = Test {
            examples: tested,
            classes: whole.classes(),
        };
        let mut trials = test.run(train.classes(), self.progress, &|recording| {
            score(&recogniser, recording)
        })?;
        for (trial, example) in trials.iter_mut().zip(tested) {
            trial.group_was_trained = example.group().zip(trial.class).map(|(group, class)| {
                train
                    .examples_of(class)
                    .any(|trained| trained.group() == Some(group))
            });
        }
        Ok(trials)
    }

    fn tested(&self) -> Corpus {
        to_test(self.test.unwrap_or(self.train), self.train.classes().len())
    }

    /// What each round trains on and what it tests.
    fn splits(&self) -> Result<Vec<(Corpus, Vec<Example>)>> {
        if self.test.is_some() {
            return Ok(vec![(
                self.train.clone(),
                self.tested().examples().to_vec(),
            )]);
        }
        // Its examples are numbered as the recordings of `train` are.
        let mut grouped = self.tested();
        grouped.set_groups(|example| {
            example
                .group()
                .filter(|_| self.groups_stay_together)
                .map(str::to_owned)
        });
        let folds = grouped.folds(FOLDS);
        if folds.is_empty() {
            return Err(Error::NotEnoughData(
                "cross-validation needs a class with two recordings, of different groups if groups are given; or give a test folder".into(),
            ));
        }
        let examples = grouped.examples();
        folds
            .iter()
            .map(|fold| {
                Ok((
                    self.train.without(fold)?,
                    fold.iter().map(|&index| examples[index].clone()).collect(),
                ))
            })
            .collect()
    }
}

/// Tests a trained identifier, such as one from a model file. Classes are paired by name, and one
/// that only `test` has counts as an unknown bird.
pub fn measure_identification<R: Recogniser>(
    identifier: &Identifier<R>,
    test: &Corpus,
    progress: Progress<'_>,
) -> Result<Trials> {
    let test = to_test(test, identifier.classes().len());
    let (examples, classes) = (test.examples(), test.classes());
    let score = |recording: &Recording| decide(identifier, recording);
    Ok(Trials {
        classes: identifier.classes().to_vec(),
        trials: Test { examples, classes }.run(identifier.classes(), progress, &score)?,
    })
}

/// One class has no rival but other sound, so its background is tested too, as an untrained class.
fn to_test(corpus: &Corpus, trained_classes: usize) -> Corpus {
    if trained_classes == 1 {
        corpus.with_background_as_a_class()
    } else {
        corpus.clone()
    }
}

/// The place among the `trained` classes of a test's class: the same name, or else one that differs
/// only in letter case, spaces, `_` and `-`.
pub fn paired_class(trained: &[String], tested: &str) -> Option<usize> {
    let exact = trained.iter().position(|name| name == tested);
    exact.or_else(|| trained.iter().position(|name| same_name(name, tested)))
}

/// Recordings to test with, and the names of the classes that they are numbered by.
struct Test<'a> {
    examples: &'a [Example],
    classes: &'a [String],
}

impl Test<'_> {
    fn run(
        &self,
        trained: &[String],
        progress: Progress<'_>,
        score: &(dyn Fn(&Recording) -> Result<Decision> + Sync),
    ) -> Result<Vec<Trial>> {
        let stage = progress.stage("testing", self.examples.len());
        let trial = |example: &Example| {
            let Decision { scores, accepted } = score(example.original())?;
            stage.advance()?;
            Ok(Trial {
                name: example.original().name().to_owned(),
                class: paired_class(trained, &self.classes[example.class()]),
                scores,
                accepted,
                group_was_trained: None,
            })
        };
        parallel::map(self.examples, trial)
    }
}

struct Decision {
    scores: Vec<f64>,
    /// Whether the best class was accepted, if the recogniser decides.
    accepted: Option<bool>,
}

fn decide<R: Recogniser>(identifier: &Identifier<R>, recording: &Recording) -> Result<Decision> {
    let mut ranking = identifier.rank(recording)?;
    let accepted = ranking[0].accepted;
    sort_by_key(&mut ranking, |candidate| candidate.class);
    Ok(Decision {
        scores: ranking.iter().map(|candidate| candidate.score).collect(),
        accepted: Some(accepted),
    })
}
