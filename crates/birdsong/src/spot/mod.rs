//! Finds calls like a few marked ones.
//!
//! A stream passes through `local`, which says where each class is worth searching for, then
//! `candidates`, `scorers` and `decision`. `tracker` runs those steps and `learn` trains them.
//! Throughout, `heard` is the spectrogram so far: each frame holds the power of every mel band, and
//! then the noise floor of every band.

pub(crate) mod aim;
mod candidates;
pub(crate) mod class;
mod decision;
mod detector;
pub(crate) mod expectation;
pub(crate) mod finder;
mod foreground;
mod learn;
pub(crate) mod local;
mod neighbours;
pub(crate) mod patch;
pub(crate) mod rescoring;
pub(crate) mod scorers;
pub(crate) mod templates;
mod tracker;
pub(crate) mod traits;
mod verdicts;

use std::sync::Arc;

use birdsong_io::Band;
use serde::Serialize;

use class::Class;
use expectation::Expectation;
use local::LocalScorer;
use rescoring::Rescoring;

use crate::corpus::marked_frames::MAX_LABELS;
use crate::corpus::record::TrainingRecord;
use crate::error::{NetworkFault, Result, check_range};
use crate::features::network::{Network, NetworkInfo};
use crate::sound::bands::Bands;
use crate::sound::front_end::FrontEnd;

/// How a [`Spotter`] is trained.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SpotterSettings {
    /// The band that it listens to. It finds each class's own bands within this one.
    pub front_end: FrontEnd,
    /// The span of the noise floor, from 1 to 120 s, which is raised to three times the longest
    /// marked call. A stream's events are delayed by half of it. Default: 10 s.
    pub noise_seconds: f32,
    /// The minutes of survey that are simulated to train on, from 2 to 120. All classes share the
    /// generated birds in it. Default: 24.
    pub simulated_minutes: f32,
    /// A pretrained network that gives a second opinion on promising calls. Default: none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network: Option<Network>,
}

impl Default for SpotterSettings {
    fn default() -> Self {
        Self {
            front_end: FrontEnd::default(),
            noise_seconds: birdsong_dsp::NOISE_SECONDS,
            simulated_minutes: 24.0,
            network: None,
        }
    }
}

impl SpotterSettings {
    fn check(&self) -> Result<()> {
        check_range(
            "the noise floor's span in seconds",
            self.noise_seconds,
            1.0..=120.0,
        )?;
        check_range(
            "the minutes of simulation",
            self.simulated_minutes,
            2.0..=120.0,
        )
    }
}

/// Finds the calls of one or more classes, after learning from a few marked ones.
///
/// Local spectrogram patches say which classes to search for at each moment, and a segment decoder and templates
/// propose candidates of those. Four scorers compare each with the marked calls and with other
/// sounds, generated and recorded. For every class, an event's score is the log odds that it is a
/// call, and events are reported from a score of zero. Clones share the model.
///
/// The [module](crate::events) has an example.
#[derive(Clone, Debug)]
pub struct Spotter {
    pub(crate) front_end: FrontEnd,
    pub(crate) bands: Bands,
    pub(crate) classes: Arc<[Class]>,
    pub(crate) local: Option<Arc<LocalScorer>>,
    pub(crate) threshold: f64,
    pub(crate) rescoring: Option<Rescoring>,
    pub(crate) training: Option<TrainingRecord>,
}

impl Spotter {
    /// Reports events from this score up, rather than from zero. At -2 it finds more calls and
    /// more that is wrong; at 2 fewer of both. Scores do not change.
    pub fn with_threshold(self, threshold: f64) -> Result<Self> {
        let spotter = Self { threshold, ..self };
        spotter.check().map(|()| spotter)
    }

    /// The pretrained network that it was trained with, if any.
    pub fn network(&self) -> Option<&NetworkInfo> {
        (self.rescoring.as_ref()).map(|rescoring| rescoring.network.info())
    }

    /// Gives a loaded model the network that it was trained with. Any other is an error.
    pub fn with_network(mut self, network: &Network) -> Result<Self> {
        let rescoring = self
            .rescoring
            .as_mut()
            .ok_or_else(|| network.fault(NetworkFault::NotNeeded))?;
        rescoring.network.connect(network)?;
        Ok(self)
    }

    /// The classes that it knows, in alphabetical order.
    pub fn labels(&self) -> impl ExactSizeIterator<Item = &str> {
        self.classes.iter().map(|class| class.label.as_str())
    }

    /// The frequencies in which it looks for the class `label`.
    pub fn band(&self, label: &str) -> Option<Band> {
        let seen = patch::patch_bands(&self.class(label)?.finder.weights);
        Some(Band {
            low_hz: self.bands.centres_hz[seen.start].into(),
            high_hz: self.bands.centres_hz[seen.end - 1].into(),
        })
    }

    /// What training expects of the class `label`. A model of file format 1 does not say.
    pub fn expectation(&self, label: &str) -> Option<Expectation> {
        self.class(label)?.expectation
    }

    fn class(&self, label: &str) -> Option<&Class> {
        self.classes.iter().find(|class| class.label == label)
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.front_end.check_rate(self.bands.mel.stft.sample_rate)?;
        check_range("the number of classes", self.classes.len(), 1..=MAX_LABELS)?;
        for class in self.classes.iter() {
            class.check(self.bands.count())?;
        }
        if let Some(local) = &self.local {
            local.check(self.classes.len())?;
        }
        if let Some(rescoring) = &self.rescoring {
            rescoring.check(self.classes.len())?;
        }
        check_range(
            "the threshold",
            self.threshold,
            f64::NEG_INFINITY..=f64::INFINITY,
        )
    }
}
