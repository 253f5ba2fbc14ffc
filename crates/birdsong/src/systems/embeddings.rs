//! A pretrained network's embeddings, under a linear classifier.

use serde::Serialize;

use crate::augment::other_sounds::Purpose;
use crate::corpus::Corpus;
use crate::corpus::marks::{Mark, MarkKind};
use crate::error::{Result, check_range};
use crate::features::network::{Embedded, Network, pooled};
use crate::learn::ridge::Ridge;
use crate::parallel;
use crate::progress::Progress;
use crate::sound::recording::Recording;
use crate::systems::linear::{self, Stretch, class_scores};
use crate::systems::recogniser::{ClassScore, Fold, HeldOutScores, Recogniser, Trainer};

/// How many invented recordings teach what is no bird.
const OTHER_SOUNDS: usize = 48;
const PENALTY: f64 = 0.15;
const BEST_WINDOW_SHARE: f64 = 0.5;

/// Describes a recording by a pretrained network's embeddings, and learns each class from those by
/// ridge regression. It knows call types that the training recordings do not hold.
///
/// The corpus must be read [with the network's rate](crate::FrontEnd::with_network_rate).
/// [`Fusion::with_network`](crate::Fusion::with_network) fuses it with [`Patches`](super::Patches).
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Embeddings {
    /// The source of the embeddings.
    pub network: Network,
}

impl Embeddings {
    /// Lowering the sound outside the marks would give a network something that it has never heard,
    /// so it gets the windows that hold a mark, as they were recorded.
    fn describe(&self, recording: &Recording, marks: &[Mark]) -> Result<Vec<f32>> {
        let calls = Vec::from_iter(marks.iter().filter(|mark| mark.kind != MarkKind::Silence));
        let is_heard = |Embedded { samples, .. }: &&Embedded| {
            let overlaps =
                |mark: &&Mark| mark.samples.start < samples.end && samples.start < mark.samples.end;
            calls.is_empty() || calls.iter().any(overlaps)
        };
        let windows = recording.embeddings(&self.network)?;
        Ok(pooled(
            windows
                .iter()
                .filter(is_heard)
                .map(|window| &window.description),
        ))
    }
}

impl Trainer for Embeddings {
    type Recogniser = EmbeddingsModel;

    fn train(&self, corpus: &Corpus, progress: Progress<'_>) -> Result<EmbeddingsModel> {
        Ok(self.train_with_folds(corpus, &[], progress)?.0)
    }

    fn train_with_folds(
        &self,
        corpus: &Corpus,
        folds: &[Fold],
        progress: Progress<'_>,
    ) -> Result<(EmbeddingsModel, HeldOutScores)> {
        corpus.check_examples()?;
        let invented = corpus.other_sounds(Purpose::Training, OTHER_SOUNDS)?;
        let examples = corpus.examples().iter();
        let others = corpus
            .background()
            .chain(&invented)
            .map(|sound| (sound, &[][..]));
        let sounds = Vec::from_iter(
            examples
                .map(|example| (example.original(), example.marks()))
                .chain(others),
        );
        let stage = progress.stage("embeddings", sounds.len());
        let copies = parallel::map(&sounds, |(sound, marks)| {
            Ok(vec![self.describe(sound, marks)?]).and_then(|done| stage.counted(done))
        })?;
        for copy in &copies {
            self.network.expect_length(&copy[0], copies[0][0].len())?;
        }
        linear::train_with_folds(corpus, folds, copies, PENALTY, |ridge| EmbeddingsModel {
            network: self.network.clone(),
            ridge,
            best_window_share: BEST_WINDOW_SHARE,
        })
    }
}

/// A trained [`Embeddings`].
#[derive(Clone, Debug)]
pub struct EmbeddingsModel {
    pub(crate) network: Network,
    /// Its last class is other sound.
    pub(crate) ridge: Ridge,
    pub(crate) best_window_share: f64,
}

impl EmbeddingsModel {
    pub(crate) fn check(&self) -> Result<()> {
        check_range(
            "the share of the best window",
            self.best_window_share,
            0.0..=1.0,
        )
    }

    pub(crate) fn classes(&self) -> usize {
        self.ridge.classes().saturating_sub(1)
    }
}

impl Recogniser for EmbeddingsModel {
    fn score(&self, recording: &Recording) -> Result<Vec<ClassScore>> {
        let windows = recording.embeddings(&self.network)?;
        let stretch = |window: &Embedded| {
            self.network
                .expect_length(&window.description, self.ridge.centre.len())?;
            Ok(Stretch {
                samples: window.samples.clone(),
                scores: self.ridge.scores(&window.description),
                strength: 1.0,
                is_only_evidence: false,
            })
        };
        let stretches = windows.iter().map(stretch).collect::<Result<Vec<_>>>()?;
        let whole = self
            .ridge
            .scores(&pooled(windows.iter().map(|window| &window.description)));
        Ok(class_scores(
            &whole,
            &stretches,
            self.best_window_share,
            self.classes(),
            "its typical embedding",
        ))
    }
}
