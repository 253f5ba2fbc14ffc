//! What the systems train on, and the tests that their fusion and probabilities are fitted to.
//!
//! Whatever is made from a recording stays in that recording's fold, so no test is scored by a
//! system that learned from its sound.

use std::sync::Arc;

use crate::augment::other_sounds::Purpose;
use crate::corpus::Corpus;
use crate::corpus::example::Example;
use crate::error::{Error, Result};
use crate::features::spectrogram::Spectrogram;
use crate::parallel;
use crate::rng::Rng;
use crate::sort::sort_by_key;
use crate::sound::recording::Recording;
use crate::systems::recogniser::Fold;

const FOLDS: usize = 4;
/// A longer recording is learned in pieces of about this length, as it would be identified.
const PIECE_SECONDS: f64 = 30.0;
/// A class's only recording is cut into a piece for each fold, if they are at least this long.
const MIN_PIECE_SECONDS: f64 = 5.0;
/// A copy whose loudest sound fell by more than this has lost its bird.
const MAX_LOSS_DB: f32 = 10.0;
/// With fewer classes, an unknown bird always resembles one of them more than the rest.
const ENOUGH_CLASSES: usize = 10;
const MAX_DECOY_SOURCES: usize = 8;
const MAX_MIXTURES_PER_FOLD: usize = 24;
const OTHER_SOUNDS: usize = 48;

pub(super) struct TrainingSet {
    /// A single class has its background as a second.
    pub corpus: Corpus,
    /// None if no class has two recordings.
    pub folds: Vec<Fold>,
    /// For each test of each fold, the classes in it: none in other sound, several in a mixture.
    pub truth: Vec<Vec<usize>>,
}

impl TrainingSet {
    /// Each fold tests the examples that it leaves out.
    pub fn new(given: &Corpus) -> Result<Self> {
        given.check_examples()?;
        let contrasted = match given.classes() {
            [only] if given.background().next().is_none() => {
                return Err(Error::OnlyClass {
                    class: only.clone(),
                });
            }
            [_] => given.with_background_as_a_class(),
            _ => given.clone(),
        };
        let corpus = with_low_rate_copies(in_pieces(&contrasted)?)?;
        let folds = Vec::from_iter(
            corpus
                .folds(FOLDS)
                .iter()
                .map(|fold| Fold::of(&corpus, fold)),
        );
        let left_out = folds.iter().flat_map(|fold| &fold.left_out);
        let truth = left_out
            .map(|&index| vec![corpus.examples()[index].class()])
            .collect();
        let mut set = Self {
            corpus,
            folds,
            truth,
        };
        if given.classes().len() < ENOUGH_CLASSES {
            set.add_decoys(given.classes().len())?;
        }
        Ok(set)
    }

    /// The same, with mixtures of each fold's examples and invented sounds among its tests.
    pub fn with_mixtures_and_other_sounds(&self) -> Result<Self> {
        let count = if self.folds.is_empty() {
            0
        } else {
            OTHER_SOUNDS
        };
        let mut others = self
            .corpus
            .other_sounds(Purpose::Testing, count)?
            .into_iter();
        let (mut folds, mut truth, mut rng) = (self.folds.clone(), Vec::new(), Rng::new(0));
        let mut singles = self.truth.iter().cloned();
        for fold in &mut folds {
            truth.extend(singles.by_ref().take(fold.tests.len()));
            let examples = Vec::from_iter(
                fold.left_out
                    .iter()
                    .filter_map(|&index| self.corpus.examples().get(index)),
            );
            let invented = others.by_ref().take(OTHER_SOUNDS / self.folds.len());
            for (test, classes) in mixtures(&examples, &mut rng)?
                .into_iter()
                .chain(invented.map(|sound| (sound, Vec::new())))
            {
                fold.tests.push(Arc::new(test));
                truth.push(classes);
            }
        }
        Ok(Self {
            corpus: self.corpus.clone(),
            folds,
            truth,
        })
    }

    /// Where nothing can be left out: the examples themselves and invented sounds, with their classes.
    pub fn tests_without_folds(&self) -> Result<(Fold, Vec<Vec<usize>>)> {
        let mut all = Fold::of(
            &self.corpus,
            &Vec::from_iter(0..self.corpus.examples().len()),
        );
        let mut truth = Vec::from_iter(
            self.corpus
                .examples()
                .iter()
                .map(|example| vec![example.class()]),
        );
        all.tests.extend(
            self.corpus
                .other_sounds(Purpose::Testing, OTHER_SOUNDS)?
                .into_iter()
                .map(Arc::new),
        );
        truth.resize(all.tests.len(), Vec::new());
        Ok((all, truth))
    }

    /// Adds examples of the first `classes` to the background, played backwards at other speeds.
    fn add_decoys(&mut self, classes: usize) -> Result<()> {
        let examples = self.corpus.examples().to_vec();
        let sources =
            Vec::from_iter((0..examples.len()).filter(|&index| examples[index].class() < classes));
        for &source in sources
            .iter()
            .step_by(sources.len().div_ceil(MAX_DECOY_SOURCES))
        {
            for decoy in examples[source].recording().decoys()? {
                let index = examples.len() + self.corpus.background().count();
                self.corpus.add_background(decoy)?;
                if let Some(fold) = self
                    .folds
                    .iter_mut()
                    .find(|fold| fold.left_out.contains(&source))
                {
                    fold.left_out.push(index);
                }
            }
        }
        Ok(())
    }
}

/// Cuts long recordings, and gives every example a group. The pieces of a class's only recording
/// each get their own, so that they can test one another.
fn in_pieces(corpus: &Corpus) -> Result<Corpus> {
    let mut counts = vec![0; corpus.classes().len()];
    corpus
        .examples()
        .iter()
        .for_each(|example| counts[example.class()] += 1);
    let mut all = Vec::new();
    for (index, example) in corpus.examples().iter().enumerate() {
        let (seconds, is_alone) = (example.original().seconds(), counts[example.class()] == 1);
        let for_folds = if is_alone {
            FOLDS.min((seconds / MIN_PIECE_SECONDS) as usize)
        } else {
            1
        };
        let count = for_folds.max((seconds / PIECE_SECONDS).round() as usize);
        let pieces = if count > 1 {
            example.pieces(count)?
        } else {
            vec![example.clone()]
        };
        for (number, mut piece) in pieces.into_iter().enumerate() {
            piece.set_group(match example.group() {
                _ if is_alone => format!("{number:06}"),
                Some(group) => format!("group {group}"),
                None => format!("{index:09}"),
            });
            all.push(piece);
        }
    }
    Ok(corpus.with_examples(all))
}

/// Where a class was recorded only at a rate that cuts off the band, the others are also learned
/// at that rate. Otherwise the missing treble alone would tell that class.
fn with_low_rate_copies(corpus: Corpus) -> Result<Corpus> {
    let rate_of = |example: &Example| example.original().source_rate;
    let cuts_the_band = |rate: &u32| f64::from(*rate) < 2.0 * corpus.front_end().high_hz();
    let low_rates = || corpus.best_rates().into_iter().filter(cuts_the_band);
    // The lowest and the highest stand for those between.
    let mut rates = Vec::from_iter(low_rates().min().into_iter().chain(low_rates().max()));
    rates.dedup();
    let loudest_db = |example: &Example| -> Result<f32> {
        let mel = example.recording().spectrogram(&Spectrogram::default())?;
        Ok(mel.level_db.iter().copied().fold(f32::MIN, f32::max))
    };
    let mut examples = corpus.examples().to_vec();
    for rate in rates {
        let copy = |example: &Example| {
            if rate_of(example) <= rate {
                return Ok(None);
            }
            let copy = example.at_rate(rate)?;
            Ok((loudest_db(&copy)? > loudest_db(example)? - MAX_LOSS_DB).then_some(copy))
        };
        examples.extend(
            parallel::map(corpus.examples(), copy)?
                .into_iter()
                .flatten(),
        );
    }
    Ok(corpus.with_examples(examples))
}

/// Sums of two to four examples of different classes, with those classes.
fn mixtures(examples: &[&Example], rng: &mut Rng) -> Result<Vec<(Recording, Vec<usize>)>> {
    let mut mixtures = Vec::new();
    for number in 0..examples.len().min(MAX_MIXTURES_PER_FOLD) {
        let mut chosen =
            Vec::from_iter((0..2 + number % 3).map(|_| examples[rng.below(examples.len())]));
        sort_by_key(&mut chosen, |example| example.class());
        chosen.dedup_by_key(|example| example.class());
        if chosen.len() > 1 {
            let sources = Vec::from_iter(chosen.iter().map(|example| example.original()));
            let classes = chosen.iter().map(|example| example.class()).collect();
            mixtures.push((Recording::mixture(&sources, rng)?, classes));
        }
    }
    Ok(mixtures)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{FrontEnd, synthetic};

    fn sound(name: &str, seconds: usize, sample_rate: u32) -> Recording {
        let chirps = |n: usize| {
            f32::from(n * 3 / sample_rate as usize % 3 == 1)
                * (5000.0 * n as f32 / sample_rate as f32).sin()
        };
        let samples = Vec::from_iter((0..seconds * sample_rate as usize).map(chirps));
        Recording::new(name, &samples, sample_rate, FrontEnd::default()).unwrap()
    }

    #[test]
    fn whatever_is_made_from_a_recording_is_left_out_with_it() {
        let mut corpus = Corpus::default();
        for (class, name, seconds, rate) in [
            ("a", "long", 50, 24_000),
            ("a", "short", 2, 24_000),
            ("b", "phone", 2, 8000),
            ("b", "radio", 2, 8000),
        ] {
            corpus.add(class, sound(name, seconds, rate)).unwrap();
        }
        let set = TrainingSet::new(&corpus).unwrap();
        // Two pieces and one whole at each of two rates, and the other class as it was.
        assert_eq!(set.corpus.examples().len(), 8);
        let recordings = set.corpus.recordings();
        assert_eq!(recordings.len(), 8 + 8 * 6);
        for fold in &set.folds {
            let name = fold.tests[0].name();
            for (index, recording) in recordings.iter().enumerate() {
                assert_eq!(fold.left_out.contains(&index), recording.name() == name);
            }
        }
    }

    #[test]
    fn a_lone_recording_is_tested_in_pieces() {
        let mut corpus = Corpus::default();
        corpus.add("a", sound("a", 21, 24_000)).unwrap();
        corpus
            .add("b", synthetic::recording(0, 1).unwrap())
            .unwrap();
        assert_eq!(TrainingSet::new(&corpus).unwrap().truth, [[0]; FOLDS]);
    }
}
