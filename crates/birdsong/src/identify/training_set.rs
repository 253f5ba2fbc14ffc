//! The corpus that the systems train on, and the held-out trials that their calibration is fitted
//! to.
//!
//! Every piece, copy or decoy of a recording stays in that recording's fold, so no trial is scored
//! by a system that was trained on its sound.

use std::sync::Arc;

use crate::augment::other_sounds::Purpose;
use crate::corpus::Corpus;
use crate::corpus::example::Example;
use crate::error::{Error, Result};
use crate::features::spectrogram::Spectrogram;
use crate::parallel;
use crate::sample::even_sample;
use crate::sound::recording::Recording;
use crate::systems::recogniser::Fold;

const FOLDS: usize = 4;
/// A longer recording is learned in pieces of about this length, as it would be identified.
const PIECE_SECONDS: f64 = 30.0;
/// A class's only recording is cut into a piece for each fold, if they are at least this long.
const MIN_PIECE_SECONDS: f64 = 5.0;
/// A low-rate copy is dropped if its loudest sound fell by more than this, since the bird was then
/// above its band.
const MAX_LOSS_DB: f32 = 10.0;
/// With fewer classes than this, decoys are added, since an unknown bird would always resemble one
/// class more than the rest.
const ENOUGH_CLASSES: usize = 10;
const MAX_DECOY_SOURCES: usize = 8;
const MAX_UNKNOWN_PER_FOLD: usize = 100;
/// The number of trials of synthetic non-bird sounds.
const OTHER_SOUNDS: usize = 48;

/// The kind of sound in a trial.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TrialKind {
    /// A held-out recording of the trained classes.
    Own,
    /// A training recording. These are used only if none can be held out.
    Trained,
    /// A recording of a class that was left out entirely.
    UnknownBird,
    /// Held-out background.
    Background,
    /// A generated sound that is no bird.
    Synthetic,
}

/// The ground truth of one trial.
pub(super) struct TrialTruth {
    pub kind: TrialKind,
    /// The classes that are present.
    pub present: Vec<usize>,
    /// The classes that were trained in its fold.
    pub known: Arc<[usize]>,
}

pub(super) struct TrainingSet {
    /// The corpus with its pieces, copies and decoys. If it had a single class, the background is a
    /// second class.
    pub corpus: Corpus,
    /// The ordinary folds, which leave every class an example. There are none if no class has two
    /// examples.
    pub folds: Vec<Fold>,
    /// The folds that simulate unknown birds, by leaving out every recording of some classes.
    pub strangers: Vec<Fold>,
    /// The trials that are scored by the final systems. This fold leaves nothing out.
    pub whole: Fold,
    /// The truth of each trial: those of `folds`, then of `strangers`, then of `whole`.
    pub truth: Vec<TrialTruth>,
}

impl TrainingSet {
    pub fn new(given: &Corpus) -> Result<Self> {
        given.check_examples()?;
        let classes = given.classes().len();
        let contrasted = match given.classes() {
            [only] if given.background().next().is_none() => {
                return Err(Error::OnlyClass {
                    class: only.clone(),
                });
            }
            [_] => given.with_background_as_a_class(),
            _ => given.clone(),
        };
        let mut corpus = with_low_rate_copies(in_pieces(&contrasted)?)?;
        let mut folds = corpus.folds(FOLDS);
        corpus.assign_background(&mut folds);
        let sounds = corpus.recordings().len();
        let decoy_sources = add_decoys(&mut corpus, classes)?;
        let mut set = Self {
            whole: Fold::of(&corpus, &[]),
            corpus,
            folds: Vec::new(),
            strangers: Vec::new(),
            truth: Vec::new(),
        };
        let with_decoys = |mut fold: Fold| {
            let decoys = (sounds..).zip(&decoy_sources);
            let decoys = decoys.filter(|(_, source)| fold.left_out.contains(source));
            let decoys = Vec::from_iter(decoys.map(|(index, _)| index));
            fold.left_out.extend(decoys);
            fold
        };

        let all: Arc<[usize]> = (0..set.corpus.classes().len()).collect();
        for left_out in folds {
            let tests = set.tests(&left_out, usize::MAX, TrialKind::Own, &all, classes);
            set.folds.push(with_decoys(Fold { left_out, tests }));
        }
        let rounds = if classes > 1 { FOLDS.min(classes) } else { 0 };
        for round in 0..rounds {
            let left_out = set.examples_with(|class| class % rounds == round);
            let known: Arc<[usize]> = set.corpus.remaining(&left_out).0.into();
            if !known.is_empty() {
                let most = MAX_UNKNOWN_PER_FOLD;
                let tests = set.tests(&left_out, most, TrialKind::UnknownBird, &known, classes);
                set.strangers.push(with_decoys(Fold { left_out, tests }));
            }
        }
        if !set.truth.iter().any(|truth| truth.kind == TrialKind::Own) {
            let own = set.examples_with(|class| class < classes);
            set.whole.tests = set.tests(&own, usize::MAX, TrialKind::Trained, &all, classes);
        }
        for sound in set.corpus.other_sounds(Purpose::Testing, OTHER_SOUNDS)? {
            set.whole.tests.push(Arc::new(sound));
            set.truth.push(TrialTruth {
                kind: TrialKind::Synthetic,
                present: Vec::new(),
                known: Arc::clone(&all),
            });
        }
        Ok(set)
    }

    /// The examples of the chosen classes, and those that share a sound with one.
    fn examples_with(&self, is_chosen: impl Fn(usize) -> bool) -> Vec<usize> {
        let mut sounds = self.corpus.by_sound();
        let examples = self.corpus.examples();
        sounds.retain(|own| (examples[own.clone()].iter()).any(|one| is_chosen(one.class())));
        sounds.into_iter().flatten().collect()
    }

    /// An even sample of up to `most` of the original sounds of the recordings at `indices`. Their
    /// truth is appended to `self.truth`. A sound that holds none of the first `classes` classes
    /// counts as background, whatever `kind` is.
    fn tests(
        &mut self,
        indices: &[usize],
        most: usize,
        kind: TrialKind,
        known: &Arc<[usize]>,
        classes: usize,
    ) -> Vec<Arc<Recording>> {
        let sounds = self.corpus.sounds_at(indices);
        let test = |(sound, present): &(Arc<Recording>, Vec<usize>)| {
            let holds_a_class = present.iter().any(|&class| class < classes);
            self.truth.push(TrialTruth {
                kind: if holds_a_class {
                    kind
                } else {
                    TrialKind::Background
                },
                present: present.clone(),
                known: Arc::clone(known),
            });
            Arc::clone(sound)
        };
        even_sample(&sounds, most).map(test).collect()
    }
}

/// If there are few classes, adds decoys to the background: some examples played backwards at other
/// speeds. Returns the index of the example that each decoy came from.
fn add_decoys(corpus: &mut Corpus, classes: usize) -> Result<Vec<usize>> {
    let mut examples = Vec::from_iter(corpus.examples().iter().cloned().enumerate());
    examples.retain(|(_, example)| classes < ENOUGH_CLASSES && example.class() < classes);
    let mut sources = Vec::new();
    for (source, example) in even_sample(&examples, MAX_DECOY_SOURCES) {
        for decoy in example.recording().decoys()? {
            corpus.add_background(decoy)?;
            sources.push(*source);
        }
    }
    Ok(sources)
}

/// Cuts long recordings into pieces, and gives every example a group, so that the pieces of one
/// recording share a fold. If a class has only one recording, each piece gets its own group, so
/// that some can be held out.
fn in_pieces(corpus: &Corpus) -> Result<Corpus> {
    let counts = corpus.class_sizes();
    let mut all = Vec::new();
    for (index, example) in corpus.examples().iter().enumerate() {
        if example.is_soundscape {
            all.push(example.clone());
            continue;
        }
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

/// If a class was recorded only at a rate that cuts off part of the band, adds copies of the other
/// classes at that rate. Otherwise the missing high frequencies alone would identify that class.
fn with_low_rate_copies(corpus: Corpus) -> Result<Corpus> {
    let rate_of = |example: &Example| example.original().source_rate;
    let cuts_the_band = |rate: &u32| f64::from(*rate) < 2.0 * corpus.front_end().high_hz();
    let low_rates = || corpus.best_rates().into_iter().filter(cuts_the_band);
    // Of several low rates, only the lowest and the highest are used.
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
        let mut copies = parallel::map(corpus.examples(), copy)?;
        for sound in corpus.by_sound() {
            // Examples that shared a sound must share its copy too, so that it is scored only once.
            let mut shared = None;
            for mut copy in copies[sound].iter_mut().filter_map(Option::take) {
                copy.original = Arc::clone(shared.get_or_insert(copy.original));
                examples.push(copy);
            }
        }
    }
    Ok(corpus.with_examples(examples))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::io::Segment;
    use crate::{Annotated, FrontEnd, synthetic};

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
        let set = TrainingSet::new(&corpus).unwrap();
        let own = set
            .truth
            .iter()
            .filter(|truth| truth.kind == TrialKind::Own);
        assert_eq!(
            Vec::from_iter(own.map(|truth| &truth.present)),
            [&[0]; FOLDS]
        );
    }

    #[test]
    fn a_stranger_is_in_nothing_that_its_fold_learns_from() {
        let mut corpus = Corpus::default();
        for (name, labels) in [("ab", "ab"), ("a", "a"), ("b", "b"), ("c", "c")] {
            let marks = labels.chars().map(|label| Segment::new(0.3, 0.7, label));
            let samples = sound(name, 2, 24_000).samples().to_vec();
            let marked = Annotated::from_samples(name, samples, 24_000, marks.collect());
            corpus.add_annotated(marked.unwrap());
        }
        let set = TrainingSet::new(&corpus.in_memory().unwrap()).unwrap();
        assert_eq!(set.strangers.len(), 3);
        for (fold, label) in set.strangers.iter().zip(['a', 'b', 'c']) {
            for (index, recording) in set.corpus.recordings().iter().enumerate() {
                assert_eq!(
                    fold.left_out.contains(&index),
                    recording.name().contains(label)
                );
            }
        }
        let first = set
            .truth
            .iter()
            .find(|truth| truth.kind == TrialKind::UnknownBird);
        let TrialTruth { present, known, .. } = first.unwrap();
        assert_eq!((&present[..], &known[..]), (&[0, 1][..], &[1, 2][..]));
    }
}
