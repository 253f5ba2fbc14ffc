//! Finds calls like a few marked ones.

pub(crate) mod bands;
pub(crate) mod finder;
mod foreground;
mod threshold;
mod tracker;
mod train;
pub(crate) mod trait_scorer;
pub(crate) mod traits;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use bands::Bands;
use finder::Finder;
use foreground::CONTEXT;
use tracker::CallTracker;
use trait_scorer::TraitScorer;

use super::marked_frames::MAX_LABELS;
use super::stream::{Detector, EventStream};
use crate::corpus::annotated::Annotated;
use crate::corpus::front_end::FrontEnd;
use crate::corpus::record::TrainingRecord;
use crate::error::{Result, check_range};
use crate::progress::Progress;

/// The most frames by which a call's start or end is moved to where people mark it.
const MAX_SHIFT: f64 = CONTEXT as f64;

/// How a [`Spotter`] is trained.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SpotterSettings {
    /// The band that it listens to. It finds each class's own bands within this one.
    pub front_end: FrontEnd,
    /// The span of the noise floor, from 1 to 120 s, which is raised to thrice the longest marked
    /// call. A stream runs half of it late. Default: 10 s.
    pub noise_seconds: f32,
}

impl Default for SpotterSettings {
    fn default() -> Self {
        Self {
            front_end: FrontEnd::default(),
            noise_seconds: birdsong_dsp::NOISE_SECONDS,
        }
    }
}

impl SpotterSettings {
    fn bands(&self) -> Result<Bands> {
        check_range(
            "the noise floor's span in seconds",
            self.noise_seconds,
            1.0..=120.0,
        )?;
        Bands::new(self.front_end, self.noise_seconds)
    }
}

/// Finds the calls of one or more classes, after learning from a few marked ones.
///
/// The decoder finds sounds that rise out of the running noise floor in a class's bands. Each is
/// then scored by its pitch, contour, rhythm and timbre, against a model of any other sound. An
/// event's score is that log-likelihood ratio less the threshold that training chose for its
/// class, so events score from zero up. Clones share the model.
///
/// The [module](crate::events) has an example.
#[derive(Clone, Debug)]
pub struct Spotter {
    pub(crate) front_end: FrontEnd,
    pub(crate) bands: Bands,
    pub(crate) classes: Arc<[Class]>,
    pub(crate) threshold: f64,
    pub(crate) training: Option<TrainingRecord>,
}

#[derive(Clone, Debug)]
pub(crate) struct Class {
    pub label: String,
    pub finder: Finder,
    pub scorer: TraitScorer,
    /// The log-likelihood ratio that scores zero.
    pub threshold: f64,
    /// Frames from a candidate's start and end to where they were marked.
    pub shifts: [f64; 2],
}

impl Spotter {
    /// Learns from the marked calls.
    ///
    /// Not every call need be marked: what is unmarked in a recording with marks teaches nothing.
    /// A recording without marks teaches what to reject, and so do the other classes' calls.
    pub fn train(
        recordings: &[Annotated],
        settings: &SpotterSettings,
        progress: Progress<'_>,
    ) -> Result<Self> {
        settings.bands()?;
        let longest = recordings
            .iter()
            .flat_map(Annotated::marks)
            .map(|mark| mark.duration())
            .fold(0.0, f64::max);
        let noise_seconds = settings.noise_seconds.max(3.0 * longest as f32).min(120.0);
        let settings = SpotterSettings {
            noise_seconds,
            ..*settings
        };
        let spotter = Self {
            front_end: settings.front_end,
            bands: settings.bands()?,
            classes: train::train(recordings, &settings, progress)?.into(),
            threshold: 0.0,
            training: Some(TrainingRecord::new(&settings, recordings)),
        };
        spotter.check().map(|()| spotter)
    }

    /// Reports events from this score up, rather than from zero. At -2 it finds more calls and
    /// more that is wrong; at 2 fewer of both. Scores do not change.
    pub fn with_threshold(self, threshold: f64) -> Result<Self> {
        let spotter = Self { threshold, ..self };
        spotter.check().map(|()| spotter)
    }

    /// The classes that it knows, in alphabetical order.
    pub fn labels(&self) -> impl ExactSizeIterator<Item = &str> {
        self.classes.iter().map(|class| class.label.as_str())
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.front_end.check_rate(self.bands.mel.stft.sample_rate)?;
        check_range("the number of classes", self.classes.len(), 1..=MAX_LABELS)?;
        for class in self.classes.iter() {
            class.finder.check(self.bands.count())?;
            class.scorer.check()?;
            check_range("a class's threshold", class.threshold, -1e3..=1e3)?;
            for shift in class.shifts {
                check_range("a shift in frames", shift, -MAX_SHIFT..=MAX_SHIFT)?;
            }
        }
        check_range(
            "the threshold",
            self.threshold,
            f64::NEG_INFINITY..=f64::INFINITY,
        )
    }
}

impl Detector for Spotter {
    fn front_end(&self) -> FrontEnd {
        self.front_end
    }

    fn stream(&self, sample_rate: u32) -> Result<EventStream> {
        EventStream::on_mel_frames(
            sample_rate,
            self.front_end,
            self.bands.mel,
            CallTracker::new(self)?,
        )
    }
}
