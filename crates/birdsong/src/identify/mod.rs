//! The trained model that says which bird a recording holds.

mod files;
mod windows;

use std::path::Path;

use serde::{Deserialize, Serialize};

pub use files::{FileResult, IdentifyOptions, Sighting, Window};

use crate::fusion::Combiner;
use crate::recogniser::checked_scores;
use crate::systems::TrainedSystem;
use crate::{
    ClassScore, Corpus, Error, Evidence, FrontEnd, ModelFault, Recogniser, Recording, Result,
    Spectrogram, Task, model_file,
};
use windows::Windowing;

/// A class is accepted when it is more probable than all else together.
const ACCEPTED_FROM: f64 = 0.5;

/// One class's place in a ranking.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Candidate {
    /// Its index in [`Identifier::classes`].
    pub class: usize,
    /// Its name.
    pub label: String,
    /// The fused score, roughly in standard deviations above the mean of the classes.
    pub score: f64,
    /// The probability that the recording is of this class. What the classes leave of one is the
    /// probability of none of them.
    pub probability: f64,
    /// Whether the probability is over a half, which it is for one class at most.
    pub accepted: bool,
    /// What matched and where, from the first system that can say.
    pub evidence: Option<Evidence>,
}

/// Fused and calibrated recognisers. A [`Fusion`](crate::Fusion) trains one.
///
/// The [crate's first example](crate) trains and uses one.
#[derive(Clone, Debug)]
pub struct Identifier<R = TrainedSystem>(Parts<R>);

/// Kept apart so that an identifier cannot be deserialised without its checks.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Parts<R> {
    front_end: FrontEnd,
    classes: Vec<String>,
    windowing: Windowing,
    combiner: Combiner,
    recognisers: Vec<R>,
}

impl<R: Recogniser> Identifier<R> {
    pub(crate) fn new(corpus: &Corpus, recognisers: Vec<R>, combiner: Combiner) -> Self {
        let (front_end, classes) = (corpus.front_end(), corpus.classes().to_vec());
        Self(Parts {
            front_end,
            classes,
            windowing: Windowing::like(corpus),
            combiner,
            recognisers,
        })
    }

    /// The names of the classes.
    pub fn classes(&self) -> &[String] {
        &self.0.classes
    }

    /// The front end that recordings must be made with.
    pub fn front_end(&self) -> FrontEnd {
        self.0.front_end
    }

    /// The trained systems.
    pub fn recognisers(&self) -> &[R] {
        &self.0.recognisers
    }

    /// The weight of each system. They sum to one.
    pub fn weights(&self) -> &[f64] {
        self.0.combiner.weights()
    }

    /// Every class, best first, for the recording as a whole.
    ///
    /// Where nothing rises above the background, as in silence, hiss or hum, every probability is
    /// zero. For long recordings see [`Identifier::identify_file`].
    pub fn identify(&self, recording: &Recording) -> Result<Vec<Candidate>> {
        let scores = self.fused(recording)?;
        let mut probabilities = self
            .0
            .combiner
            .probabilities(&scores.iter().map(|class| class.score).collect::<Vec<_>>());
        if recording.spectrogram(&Spectrogram::default())?.is_steady {
            probabilities.fill(0.0);
        }
        let mut ranking: Vec<Candidate> = (self
            .classes()
            .iter()
            .zip(scores)
            .zip(probabilities)
            .enumerate())
        .map(
            |(class, ((label, ClassScore { score, evidence }), probability))| Candidate {
                class,
                label: label.clone(),
                score,
                probability,
                accepted: probability > ACCEPTED_FROM,
                evidence,
            },
        )
        .collect();
        ranking.sort_by(|one, other| other.score.total_cmp(&one.score));
        Ok(ranking)
    }

    /// A single class has the background as a second, which is scored but not shown.
    fn scored_classes(&self) -> usize {
        self.classes().len().max(2)
    }

    fn fused(&self, recording: &Recording) -> Result<Vec<ClassScore>> {
        recording.expect_front_end(self.front_end())?;
        let mut evidence = vec![None; self.scored_classes()];
        let mut by_system = Vec::new();
        for recogniser in self.recognisers() {
            let scores = checked_scores(recogniser, recording, evidence.len())?;
            by_system.push(scores.iter().map(|class| class.score).collect());
            for (first, class) in evidence.iter_mut().zip(scores) {
                *first = first.take().or(class.evidence);
            }
        }
        let fused = self.0.combiner.fuse(&by_system);
        Ok(fused
            .into_iter()
            .zip(evidence)
            .map(|(score, evidence)| ClassScore { score, evidence })
            .collect())
    }
}

impl<R: Recogniser> Recogniser for Identifier<R> {
    fn score(&self, recording: &Recording) -> Result<Vec<ClassScore>> {
        let mut scores = self.fused(recording)?;
        scores.truncate(self.classes().len());
        Ok(scores)
    }
}

impl Identifier {
    /// Writes a model file, whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        model_file::save(path.as_ref(), Task::Identify, &self.0)
    }

    /// Reads a model file, which then scores exactly as the model that was saved.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let identifier = Self(model_file::load(path.as_ref(), Task::Identify)?);
        let Parts {
            classes,
            windowing,
            combiner,
            recognisers,
            ..
        } = &identifier.0;
        let consistent = !classes.is_empty()
            && !recognisers.is_empty()
            && windowing.is_valid()
            && combiner.is_valid_for(recognisers.len())
            && recognisers
                .iter()
                .all(|system| system.classes() == identifier.scored_classes());
        if !consistent {
            let fault = ModelFault::Damaged("its parts do not fit together".into());
            return Err(Error::Model {
                path: path.as_ref().to_owned(),
                fault,
            });
        }
        Ok(identifier)
    }
}
