//! The note n-gram system of Graciarena et al., §3 and §4.

pub(crate) mod alphabet;
pub(crate) mod phrases;

use std::sync::Arc;

use birdsong_dsp::ActivitySettings;
use birdsong_ngram::{Classifier, Counts, MAX_NOTES, MAX_ORDER, SvmSettings};
use serde::Serialize;

use crate::corpus::Corpus;
use crate::error::{Result, check_range};
use crate::features::cepstra::Cepstra;
use crate::parallel;
use crate::progress::Progress;
use crate::sound::recording::Recording;
use crate::systems::recogniser::{ClassScore, Fold, HeldOutScores, Recogniser, Trainer};
pub use alphabet::{NoteAlphabet, SungNote};
use phrases::Phrasing;

/// The SVM's stopping tolerance. A tighter one does not change the ranking of the classes.
const SVM_TOLERANCE: f64 = 0.03;

/// Decodes each recording into a lattice of notes that were learned without labels, and takes the
/// expected count of each n-gram. The counts are rank-normalised, and scored by a linear SVM for
/// each class.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Ngram {
    /// The features.
    pub cepstra: Cepstra,
    /// How many frames are averaged into one, from 1 to 10. A note lasts at least three of those.
    pub pooled_frames: usize,
    /// The number of note models. By default 80, or fewer if there is little sound.
    pub notes: Option<usize>,
    /// The longest n-grams, from 1 to 6. All shorter ones count too.
    pub order: usize,
    /// Training also uses copies of each recording shifted up and down by 1 to this many mel bands,
    /// at most 8.
    pub pitch_shifts: usize,
}

impl Default for Ngram {
    fn default() -> Self {
        let activity = ActivitySettings {
            min_snr_db: 1.5,
            ..ActivitySettings::default()
        };
        Self {
            cepstra: for_notes(Cepstra {
                activity,
                ..Cepstra::default()
            }),
            pooled_frames: 2,
            notes: None,
            order: 3,
            pitch_shifts: 2,
        }
    }
}

/// Gives the deltas more weight. They are small, so the codebook would otherwise ignore whether a
/// note rises or falls.
fn for_notes(cepstra: Cepstra) -> Cepstra {
    Cepstra {
        delta_radius: 2,
        delta_weight: 3.0,
        ..cepstra
    }
}

impl Ngram {
    /// The paper's settings: its front end, 60 notes, trigrams, and no shifted copies.
    pub fn paper() -> Self {
        Self {
            cepstra: for_notes(Cepstra::paper()),
            pooled_frames: 1,
            notes: Some(60),
            order: 3,
            pitch_shifts: 0,
        }
    }

    /// Learns the notes alone, which needs no classes.
    pub fn learn_notes(&self, recordings: &[&Recording]) -> Result<NoteAlphabet> {
        check_range(
            "the number of notes",
            self.notes.unwrap_or(1),
            1..=MAX_NOTES,
        )?;
        let phrasing = Phrasing::new(self.cepstra, self.pooled_frames);
        NoteAlphabet::learn(phrasing, self.notes, recordings)
    }
}

impl Trainer for Ngram {
    type Recogniser = NgramModel;

    fn train(&self, corpus: &Corpus, progress: Progress<'_>) -> Result<NgramModel> {
        Ok(self.train_with_folds(corpus, &[], progress)?.0)
    }

    /// The note models and the counts use no labels, so the folds share them.
    fn train_with_folds(
        &self,
        corpus: &Corpus,
        folds: &[Fold],
        progress: Progress<'_>,
    ) -> Result<(NgramModel, HeldOutScores)> {
        check_range("the n-gram order", self.order, 1..=MAX_ORDER)?;
        check_range("the number of pitch shifts", self.pitch_shifts, 0..=8)?;
        corpus.check_examples()?;
        let recordings = corpus.recordings();
        let stage = progress.stage("ngram: counting notes", recordings.len());
        let alphabet = self.learn_notes(&recordings)?;
        let reach = self.pitch_shifts as isize;
        let copies = |recording: &&Recording| {
            let counts = (-reach..=reach).map(|shift| alphabet.count(recording, self.order, shift));
            counts
                .collect::<Result<Vec<Counts>>>()
                .and_then(|done| stage.counted(done))
        };
        let counts = parallel::map(&recordings, copies)?;

        let stage = progress.stage("ngram: training SVMs", folds.len() + 1);
        let classifier_without = |fold: &[usize]| {
            let kept = counts
                .iter()
                .enumerate()
                .filter(|(index, _)| !fold.contains(index));
            let labelled = kept.flat_map(|(index, copies)| {
                let class = corpus.class_of(index);
                copies.iter().map(move |counts| (counts, class))
            });
            let settings = SvmSettings {
                tolerance: SVM_TOLERANCE,
                ..SvmSettings::default()
            };
            stage.counted(Classifier::train(labelled, settings)?)
        };
        let mut held_out = Vec::new();
        for fold in folds {
            corpus.check_leaving_out(&fold.left_out)?;
            let classifier = classifier_without(&fold.left_out)?;
            let score = |test: &Arc<Recording>| {
                Ok(classifier.scores(&alphabet.count(test, self.order, 0)?))
            };
            held_out.extend(parallel::map(&fold.tests, score)?);
        }
        let classifier = classifier_without(&[])?;
        Ok((
            NgramModel {
                alphabet,
                order: self.order,
                classifier,
            },
            held_out,
        ))
    }
}

/// A trained [`Ngram`].
#[derive(Clone, Debug)]
pub struct NgramModel {
    pub(crate) alphabet: NoteAlphabet,
    pub(crate) order: usize,
    pub(crate) classifier: Classifier,
}

impl NgramModel {
    pub(crate) fn check(&self) -> Result<()> {
        check_range("the n-gram order", self.order, 1..=MAX_ORDER)
    }

    pub(crate) fn classes(&self) -> usize {
        self.classifier.machines().len()
    }
}

impl Recogniser for NgramModel {
    fn score(&self, recording: &Recording) -> Result<Vec<ClassScore>> {
        let counts = self.alphabet.count(recording, self.order, 0)?;
        Ok(self
            .classifier
            .scores(&counts)
            .into_iter()
            .map(ClassScore::from)
            .collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::augment::synthetic;
    use crate::sound::front_end::FrontEnd;

    #[test]
    fn unseen_songs_are_named_and_a_silent_class_never_wins() {
        let silence =
            || Recording::new("silence", &[0.0; 24_000], 24_000, FrontEnd::default()).unwrap();
        let mut corpus = synthetic::corpus(3, 2, 1).unwrap();
        corpus.add("mute", silence()).unwrap();
        let model = Ngram::default().train(&corpus, Progress::SILENT).unwrap();
        for species in 0..3 {
            let scores = model
                .score(&synthetic::recording(species, 99).unwrap())
                .unwrap();
            let best = (0..4).max_by(|&a, &b| scores[a].score.total_cmp(&scores[b].score));
            assert_eq!(best, Some(species), "{scores:?}");
        }
        assert!(
            model
                .score(&silence())
                .unwrap()
                .iter()
                .all(|class| class.score < 0.0)
        );
    }

    #[test]
    fn decoded_notes_follow_one_another_and_cover_the_loudest_sound() {
        let recording = synthetic::recording(0, 1).unwrap();
        let notes = Ngram::default()
            .learn_notes(&[&recording])
            .unwrap()
            .decode(&recording)
            .unwrap();
        assert!(notes.is_sorted_by(|a, b| a.samples.end <= b.samples.start));
        let loudest = recording
            .samples()
            .iter()
            .enumerate()
            .max_by(|a, b| a.1.total_cmp(b.1))
            .unwrap()
            .0;
        assert!(notes.iter().any(|note| note.samples.contains(&loudest)));
    }
}
