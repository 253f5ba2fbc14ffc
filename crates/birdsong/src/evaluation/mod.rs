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
mod presence;
mod trials;

pub use crate::learn::detection::{OperatingPoint, PrecisionRecall, det_curve, equal_error_rate};
pub use agreement::Counts;
pub use trials::{Trial, Trials};

use std::sync::Arc;

use crate::corpus::Corpus;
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
    ///
    /// Recordings whose labels are the classes are tested [in pieces](Corpus::in_memory), and the
    /// background is tested too.
    pub fn new(train: &'a Corpus, test: Option<&'a Corpus>, progress: Progress<'a>) -> Self {
        Self {
            train,
            test,
            progress,
            groups_stay_together: true,
        }
    }

    /// Ignores groups in cross-validation, so a group may be in both training and test. The
    /// same-song condition of Graciarena et al. needs that.
    pub fn by_recording(&self) -> Self {
        Self {
            groups_stay_together: false,
            ..*self
        }
    }

    /// Trains and tests any system, on its raw scores.
    pub fn run(&self, trainer: &impl Trainer) -> Result<Trials> {
        let classes = self.train.classes().len();
        self.trials(trainer, &|_| false, |recogniser, recording| {
            Ok(Prediction {
                scores: plain_scores(recogniser, recording, classes)?,
                accepted: None,
            })
        })
    }

    /// Trains a fusion and tests it with [`Identifier::identify`], so
    /// that its decisions are measured too.
    pub fn run_fusion<T: Trainer>(&self, fusion: &Fusion<T>) -> Result<Trials> {
        self.run_fusion_without(fusion, |_| false)
    }

    /// As [`run_fusion`](Self::run_fusion), but the classes that `is_left_out` picks by their index
    /// are not trained, and so are tested as unknown birds.
    pub fn run_fusion_without<T: Trainer>(
        &self,
        fusion: &Fusion<T>,
        is_left_out: impl Fn(usize) -> bool,
    ) -> Result<Trials> {
        self.trials(fusion, &is_left_out, decide)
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
        is_left_out: &dyn Fn(usize) -> bool,
        score: impl Fn(&T::Recogniser, &Recording) -> Result<Prediction> + Sync,
    ) -> Result<Trials> {
        let (mut classes, mut trials) = (Vec::new(), Vec::new());
        for (train, test) in self.splits()? {
            // Every fold keeps the same classes in the same order, so their trials can be joined.
            let train = train.filtered(|example| !is_left_out(example.class()));
            classes = train.classes().to_vec();
            let recogniser = trainer.train(&train, self.progress)?;
            let mut own = test.run(&classes, self.progress, &|sound| score(&recogniser, sound))?;
            for (trial, group) in own.iter_mut().zip(&test.groups) {
                let was_trained = |(group, class)| {
                    (train.examples_of(class)).any(|trained| trained.group() == Some(group))
                };
                trial.group_was_trained = group.as_deref().zip(trial.class).map(was_trained);
            }
            trials.extend(own);
        }
        Ok(Trials { classes, trials })
    }

    /// The training corpus and the test set of each fold.
    fn splits(&self) -> Result<Vec<(Corpus, TestSet)>> {
        let train = self.train.in_memory()?;
        if let Some(test) = self.test {
            return Ok(vec![(train, TestSet::of_all(test)?)]);
        }
        let mut grouped = train.clone();
        if !self.groups_stay_together {
            grouped.set_groups(|_| None);
        }
        let mut folds = grouped.folds(FOLDS);
        if folds.is_empty() {
            return Err(Error::NotEnoughData(
                "cross-validation needs a class with two recordings that are no copies of each other, of different groups if groups are given; or give a test folder".into(),
            ));
        }
        train.assign_background(&mut folds);
        let split = |fold: &Vec<usize>| Ok((train.without(fold)?, TestSet::of(&train, fold)));
        folds.iter().map(split).collect()
    }
}

/// Tests a trained identifier, such as one from a model file. Classes are paired by name, and one
/// that only `test` has counts as an unknown bird.
pub fn measure_identification<R: Recogniser>(
    identifier: &Identifier<R>,
    test: &Corpus,
    progress: Progress<'_>,
) -> Result<Trials> {
    let score = |recording: &Recording| {
        let prediction = decide(identifier, recording);
        // No other model follows, and the features take more memory than the sound.
        recording.forget_features();
        prediction
    };
    Ok(Trials {
        classes: identifier.classes().to_vec(),
        trials: TestSet::of_all(test)?.run(identifier.classes(), progress, &score)?,
    })
}

/// The index in `trained` of the class that a test's class is paired with. That is the one with the
/// same name, or else one that differs only in letter case, spaces, `_` and `-`.
pub fn paired_class(trained: &[String], tested: &str) -> Option<usize> {
    let exact = trained.iter().position(|name| name == tested);
    exact.or_else(|| trained.iter().position(|name| same_name(name, tested)))
}

/// Sounds to test with.
struct TestSet {
    /// Each sound, with the classes in it. Background has none.
    sounds: Vec<(Arc<Recording>, Vec<usize>)>,
    /// The group of each sound that is not background.
    groups: Vec<Option<String>>,
    /// The names that those classes are numbered by.
    classes: Vec<String>,
}

impl TestSet {
    /// The [`Corpus::recordings`] at `indices`.
    fn of(corpus: &Corpus, indices: &[usize]) -> Self {
        let mut firsts = corpus.by_sound();
        firsts.retain(|own| indices.contains(&own.start));
        let group =
            |own: &std::ops::Range<usize>| corpus.examples()[own.start].group().map(String::from);
        Self {
            sounds: corpus.sounds_at(indices),
            groups: firsts.iter().map(group).collect(),
            classes: corpus.classes().to_vec(),
        }
    }

    fn of_all(corpus: &Corpus) -> Result<Self> {
        let corpus = corpus.all_in_memory()?;
        Ok(Self::of(
            &corpus,
            &Vec::from_iter(0..corpus.recordings().len()),
        ))
    }

    fn run(
        &self,
        trained: &[String],
        progress: Progress<'_>,
        score: &(dyn Fn(&Recording) -> Result<Prediction> + Sync),
    ) -> Result<Vec<Trial>> {
        let stage = progress.stage("testing", self.sounds.len());
        let paired = Vec::from_iter(self.classes.iter().map(|name| paired_class(trained, name)));
        parallel::map(&self.sounds, |(sound, classes)| {
            let Prediction { scores, accepted } = score(sound)?;
            let present = classes.iter().filter_map(|&class| paired[class]).collect();
            stage.counted(Trial {
                is_background: classes.is_empty(),
                ..Trial::new(sound.name().to_owned(), present, scores, accepted)
            })
        })
    }
}

struct Prediction {
    scores: Vec<f64>,
    /// The classes that were accepted, if the recogniser decides.
    accepted: Option<Vec<usize>>,
}

fn decide<R: Recogniser>(identifier: &Identifier<R>, recording: &Recording) -> Result<Prediction> {
    let mut ranking = identifier.rank(recording)?;
    sort_by_key(&mut ranking, |candidate| candidate.class);
    let accepted = ranking.iter().filter(|candidate| candidate.accepted);
    Ok(Prediction {
        scores: ranking.iter().map(|candidate| candidate.score).collect(),
        accepted: Some(accepted.map(|candidate| candidate.class).collect()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::augment::synthetic;
    use crate::sound::front_end::FrontEnd;
    use crate::systems::Gmm;

    #[test]
    fn folds_number_the_known_classes_alike_whichever_example_comes_first() {
        // The fold that tests the first "a" trains on a corpus that begins with a "b".
        let mut corpus = Corpus::default();
        for (seed, class) in (0..).zip([0, 1, 2, 1, 0, 2]) {
            let (name, song) = (["a", "b", "c"][class], synthetic::recording(class, seed));
            let song = song.unwrap();
            let first_song = &song.samples()[..30_000];
            let recording = Recording::new(name, first_song, 24_000, FrontEnd::default());
            corpus.add(name, recording.unwrap()).unwrap();
        }
        let trials = Experiment::new(&corpus, None, Progress::SILENT)
            .run_fusion_without(&Fusion::of([Gmm::default()]), |class| class == 2)
            .unwrap();
        assert_eq!(trials.trials.len(), 6);
        for trial in &trials.trials {
            let class = trial.class.map_or("c", |class| &trials.classes[class]);
            assert_eq!(class, trial.name);
        }
    }
}
