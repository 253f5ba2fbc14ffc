//! A linear classifier on a pretrained network's embeddings.

use serde::Serialize;

use crate::augment::other_sounds::Purpose;
use crate::corpus::Corpus;
use crate::corpus::marks::{Mark, MarkKind};
use crate::error::{Result, check_range};
use crate::features::network::{EmbeddedWindow, Network, pooled};
use crate::learn::ridge::{Input, Ridge};
use crate::parallel;
use crate::progress::Progress;
use crate::sound::recording::Recording;
use crate::systems::linear::{
    RidgeSettings, ScoredStretch, TrainingVectors, class_scores, linear_trainer,
};
use crate::systems::recogniser::{ClassScore, Fold, HeldOutScores, Recogniser};

/// The number of synthetic non-bird sounds that are trained on as negative examples.
const OTHER_SOUNDS: usize = 48;
const PENALTY: f64 = 0.15;
const BEST_WINDOW_SHARE: f64 = 0.5;

/// Learns each class by ridge regression on a pretrained network's embeddings. It can recognise
/// call types that are not in the training recordings.
///
/// The corpus must be read [with the network's rate](crate::FrontEnd::with_network_rate).
/// [`Fusion::with_network`](crate::Fusion::with_network) fuses it with the default systems.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Embeddings {
    /// The source of the embeddings.
    pub network: Network,
}

impl Embeddings {
    /// The pooled embedding of the windows that hold a mark, or of all windows if there are no
    /// marks. It uses the original sound, since the isolated sound is unlike anything that the
    /// network was trained on.
    fn describe(&self, recording: &Recording, marks: &[Mark]) -> Result<Vec<f32>> {
        let calls = Vec::from_iter(marks.iter().filter(|mark| mark.kind != MarkKind::Silence));
        let is_heard = |EmbeddedWindow { samples, .. }: &&EmbeddedWindow| {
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

linear_trainer!(Embeddings => EmbeddingsModel);

impl Embeddings {
    fn fit(
        &self,
        corpus: &Corpus,
        folds: &[Fold],
        progress: Progress<'_>,
    ) -> Result<(EmbeddingsModel, HeldOutScores)> {
        let synthetic = corpus.other_sounds(Purpose::Training, OTHER_SOUNDS)?;
        let examples = corpus.examples().iter();
        let others = corpus
            .background()
            .chain(&synthetic)
            .map(|sound| (sound, &[][..]));
        let sounds = Vec::from_iter(
            examples
                .map(|example| (example.original(), example.marks()))
                .chain(others),
        );
        let stage = progress.stage("embeddings", sounds.len());
        let described = parallel::map_indices(sounds.len(), |index| {
            let (sound, marks) = sounds[index];
            stage.counted(TrainingVectors::of(
                corpus,
                index,
                &[self.describe(sound, marks)?],
            ))
        })?;
        for one in &described {
            let length = described[0].values.len();
            self.network.expect_length(one.values.as_slice(), length)?;
        }
        let regression = RidgeSettings {
            name: "embeddings",
            input: Input::Direction,
            penalty: PENALTY,
        };
        let model_of = |ridge| EmbeddingsModel {
            network: self.network.clone(),
            ridge,
            knows_other_sound: false,
            best_window_share: BEST_WINDOW_SHARE,
        };
        regression.train_with_folds(corpus, folds, described, model_of, progress)
    }
}

/// A trained [`Embeddings`].
#[derive(Clone, Debug)]
pub struct EmbeddingsModel {
    pub(crate) network: Network,
    pub(crate) ridge: Ridge,
    /// Whether the regression's last class is other sound, as it is in older files.
    pub(crate) knows_other_sound: bool,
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
        self.ridge
            .classes()
            .saturating_sub(self.knows_other_sound.into())
    }
}

impl Recogniser for EmbeddingsModel {
    fn score(&self, recording: &Recording) -> Result<Vec<ClassScore>> {
        let windows = recording.embeddings(&self.network)?;
        let stretch = |window: &EmbeddedWindow| {
            self.network
                .expect_length(&window.description, self.ridge.centre.len())?;
            Ok(ScoredStretch {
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
