//! Finds calls like a few marked ones.

mod bands;
mod finder;
mod foreground;
mod judge;
mod threshold;
mod tracker;
mod train;
mod traits;

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use bands::Bands;
use finder::Finder;
use foreground::CONTEXT;
use judge::Judge;
pub(super) use tracker::CallTracker;

use super::annotated::MOST_LABELS;
use super::stream::Tracker;
use super::{Annotated, Detector, EventStream};
use crate::error::check_range;
use crate::{Error, FrontEnd, Progress, Result, Task, model_file};

/// The most frames by which a call's start or end is moved to where people mark it.
const MOST_SHIFT: f64 = CONTEXT as f64;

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
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub struct Spotter {
    settings: SpotterSettings,
    bands: Bands,
    classes: Arc<[Class]>,
    threshold: f64,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    settings: SpotterSettings,
    classes: Vec<Class>,
    threshold: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Class {
    label: String,
    finder: Finder,
    judge: Judge,
    /// The log-likelihood ratio that scores zero.
    threshold: f64,
    /// Frames from a candidate's start and end to where they were marked.
    shifts: [f64; 2],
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
        Stored {
            classes: train::train(recordings, &settings, progress)?,
            settings,
            threshold: 0.0,
        }
        .try_into()
    }

    /// Reports events from this score up, rather than from zero. At -2 it finds more calls and
    /// more that is wrong; at 2 fewer of both. Scores do not change.
    pub fn with_threshold(self, threshold: f64) -> Result<Self> {
        check_range(
            "the threshold",
            threshold,
            f64::NEG_INFINITY..=f64::INFINITY,
        )?;
        Ok(Self { threshold, ..self })
    }

    /// The classes that it knows, in alphabetical order.
    pub fn labels(&self) -> impl ExactSizeIterator<Item = &str> {
        self.classes.iter().map(|class| class.label.as_str())
    }

    /// Writes a model file atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        model_file::save(path.as_ref(), Task::Spot, self)
    }

    /// Reads and checks a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        model_file::load(path.as_ref(), Task::Spot)
    }
}

impl Detector for Spotter {
    fn front_end(&self) -> FrontEnd {
        self.settings.front_end
    }

    fn stream(&self, sample_rate: u32) -> Result<EventStream> {
        let tracker = Tracker::Calls(Box::new(CallTracker::new(self)?));
        EventStream::new(sample_rate, self.front_end(), self.bands.mel, tracker)
    }
}

impl From<Spotter> for Stored {
    fn from(
        Spotter {
            settings,
            classes,
            threshold,
            ..
        }: Spotter,
    ) -> Self {
        Self {
            settings,
            classes: classes.to_vec(),
            threshold,
        }
    }
}

impl TryFrom<Stored> for Spotter {
    type Error = Error;

    fn try_from(
        Stored {
            settings,
            classes,
            threshold,
        }: Stored,
    ) -> Result<Self> {
        let bands = settings.bands()?;
        check_range("the number of classes", classes.len(), 1..=MOST_LABELS)?;
        for class in &classes {
            class.finder.check(bands.count())?;
            class.judge.check()?;
            check_range("a class's threshold", class.threshold, -1e3..=1e3)?;
            class.shifts.iter().try_for_each(|&shift| {
                check_range("a shift in frames", shift, -MOST_SHIFT..=MOST_SHIFT)
            })?;
        }
        Self {
            settings,
            bands,
            classes: classes.into(),
            threshold: 0.0,
        }
        .with_threshold(threshold)
    }
}
