//! The trained model that says which bird a recording holds.

pub(crate) mod decision;
pub(crate) mod expectation;
pub(crate) mod files;
pub(crate) mod fusion;
mod held_out;
pub(crate) mod results;
mod training_set;
pub(crate) mod windows;

use std::sync::Arc;

use nalgebra::DVector;

use crate::corpus::audibility::{check_class_audible, class_low_hz};
use crate::corpus::record::TrainingRecord;
use crate::corpus::{Corpus, MAX_CLASSES};
use crate::error::{Error, NetworkFault, Result, check_range, ensure};
use crate::features::network::{Network, NetworkInfo};
use crate::features::spectrogram::Spectrogram;
use crate::learn::calibration::Calibration;
use crate::parallel;
use crate::sort::sort_descending;
use crate::sound::front_end::FrontEnd;
use crate::sound::recording::Recording;
use crate::systems::TrainedSystem;
use crate::systems::recogniser::{ClassScore, Evidence, Recogniser, checked_scores};
use crate::systems::tune::model::TuneModel;
use decision::DecisionRule;
use expectation::Expectation;
use windows::Windowing;

/// A class is accepted when it is more probably present than not.
const ACCEPTED_FROM: f64 = 0.5;

/// One class's place in a ranking.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Candidate {
    /// Its index in [`Identifier::classes`].
    pub class: usize,
    /// Its name.
    pub label: String,
    /// The log odds that it is present. Older model files give a score that is roughly in standard
    /// deviations above the mean of the classes.
    pub score: f64,
    /// The probability that this class is present, whichever others are.
    pub probability: f64,
    /// Whether the probability is over a half. Several classes may be accepted.
    pub accepted: bool,
    /// What matched and where, from the first system that gives evidence.
    pub evidence: Option<Evidence>,
}

/// Fused and calibrated recognisers. A [`Fusion`](crate::Fusion) trains one.
///
/// The [crate's first example](crate) trains and uses one.
#[derive(Clone, Debug)]
pub struct Identifier<R = TrainedSystem> {
    pub(crate) front_end: FrontEnd,
    pub(crate) classes: Vec<String>,
    /// The frequency above which each class has most of its energy. Empty if that is not known.
    pub(crate) class_low_hz: Vec<f64>,
    pub(crate) windowing: Windowing,
    pub(crate) decision: Arc<dyn DecisionRule>,
    pub(crate) expectation: Option<Expectation>,
    pub(crate) recognisers: Vec<R>,
    pub(crate) training: Option<TrainingRecord>,
}

impl<R: Recogniser> Identifier<R> {
    fn new(
        corpus: &Corpus,
        recognisers: Vec<R>,
        (calibration, expectation): (Calibration, Expectation),
        training: TrainingRecord,
    ) -> Result<Self> {
        // The model must accept the lowest rate at which a whole class was recorded, so no class's
        // lower frequency is put above half of that rate.
        let rate = corpus.best_rates().into_iter().min();
        let always_held_hz = rate.map_or(0.0, |rate| f64::from(rate) / 2.0 - 1.0);
        let low_hz = |class| Ok(low_hz_of_class(corpus, class)?.min(always_held_hz));
        Ok(Self {
            class_low_hz: parallel::map_indices(corpus.classes().len(), low_hz)?,
            front_end: corpus.front_end(),
            classes: corpus.classes().to_vec(),
            windowing: Windowing::like(corpus),
            decision: Arc::new(calibration),
            expectation: Some(expectation),
            recognisers,
            training: Some(training),
        })
    }

    /// The names of the classes.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// The front end that recordings must be made with.
    pub fn front_end(&self) -> FrontEnd {
        self.front_end
    }

    /// The trained systems.
    pub fn recognisers(&self) -> &[R] {
        &self.recognisers
    }

    /// The weight of each system. They sum to one.
    pub fn weights(&self) -> &[f64] {
        self.decision.weights()
    }

    /// What it accepted among held-out sounds. `None` for older model files.
    pub fn expectation(&self) -> Option<&Expectation> {
        self.expectation.as_ref()
    }

    /// Every class, best first, for the recording as a whole.
    ///
    /// For long recordings see [`Identifier::identify_file`].
    ///
    /// A recording whose rate was too low to hold one of the classes is an error.
    pub fn identify(&self, recording: &Recording) -> Result<Vec<Candidate>> {
        self.check_rate(recording.name(), recording.source_rate)?;
        self.rank(recording)
    }

    fn check_rate(&self, name: &str, sample_rate: u32) -> Result<()> {
        self.front_end.check_audible(name, sample_rate)?;
        let mut classes = self.classes.iter().zip(&self.class_low_hz);
        classes
            .try_for_each(|(class, &low_hz)| check_class_audible(class, low_hz, sample_rate))
            .map_err(|cause| Error::recording(name, cause))
    }

    /// As [`identify`](Self::identify), with no check of the sample rate. Evaluation uses it, so
    /// that a low rate counts as errors and does not stop the run.
    pub(crate) fn rank(&self, recording: &Recording) -> Result<Vec<Candidate>> {
        let (scores, probabilities) = self.fused(recording)?;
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
        sort_descending(&mut ranking, |candidate| candidate.score);
        Ok(ranking)
    }

    /// The number of scores that each system gives. With a single class, the background is scored
    /// as a second, hidden class.
    fn scored_classes(&self) -> usize {
        self.classes().len().max(2)
    }

    /// Each scored class's score, and its probability.
    fn fused(&self, recording: &Recording) -> Result<(Vec<ClassScore>, Vec<f64>)> {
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
        let decided = self.decision.decide(recording, &by_system)?.into_iter();
        let classes = decided.zip(evidence);
        Ok(classes
            .map(|((score, probability), evidence)| (ClassScore { score, evidence }, probability))
            .unzip())
    }
}

fn low_hz_of_class(corpus: &Corpus, class: usize) -> Result<f64> {
    let settings = Spectrogram::default();
    let (mut shares, mut low_hz) = (DVector::zeros(settings.bands), 0.0);
    for example in corpus.examples_of(class) {
        let spectrogram = example.recording().spectrogram(&settings)?;
        shares += spectrogram.energy_shares();
        low_hz = class_low_hz(shares.as_slice(), &spectrogram.centres_hz);
    }
    Ok(low_hz)
}

impl<R: Recogniser> Recogniser for Identifier<R> {
    fn score(&self, recording: &Recording) -> Result<Vec<ClassScore>> {
        let (mut scores, _) = self.fused(recording)?;
        scores.truncate(self.classes().len());
        Ok(scores)
    }
}

impl Identifier {
    /// Its tune system, if it has one.
    pub fn tune(&self) -> Option<&TuneModel> {
        self.recognisers().iter().find_map(|system| match system {
            TrainedSystem::Tune(tune) => Some(tune.as_ref()),
            _ => None,
        })
    }

    /// The pretrained network that it was trained with, if any.
    pub fn network(&self) -> Option<&NetworkInfo> {
        self.recognisers().iter().find_map(|system| match system {
            TrainedSystem::Embeddings(model) => Some(model.network.info()),
            _ => None,
        })
    }

    /// Attaches the pretrained network, which a model file names but does not contain. It is an
    /// error to give a different network.
    pub fn with_network(mut self, network: &Network) -> Result<Self> {
        self.network()
            .ok_or_else(|| network.fault(NetworkFault::NotNeeded))?;
        for system in &mut self.recognisers {
            if let TrainedSystem::Embeddings(model) = system {
                model.network.connect(network)?;
            }
        }
        Ok(self)
    }

    pub(crate) fn check(&self) -> Result<()> {
        check_range("the number of classes", self.classes.len(), 1..=MAX_CLASSES)?;
        ensure(
            [0, self.classes.len()].contains(&self.class_low_hz.len()),
            "each class needs its lowest frequency, or none has one",
        )?;
        let systems = self.recognisers.len();
        ensure(
            systems > 0 && self.weights().len() == systems,
            "each system needs a weight",
        )?;
        let fits = |system: &TrainedSystem| system.classes() == self.scored_classes();
        ensure(
            self.recognisers.iter().all(fits),
            "a system has another number of classes",
        )
    }
}
