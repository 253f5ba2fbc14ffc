//! Labels every syllable of a song.

mod features;
mod grammar;
mod syllables;
mod tracker;
mod train;

use std::path::Path;
use std::sync::Arc;

use birdsong_duration::SegmentModel;
use birdsong_hmm::{Emissions, GaussianMixtures};
use serde::{Deserialize, Serialize};

pub(super) use tracker::SyllableTracker;

use super::stream::Tracker;
use super::{Annotated, Detector, EventStream};
use crate::error::check_range;
use crate::{Error, FrontEnd, Progress, Result, Task, model_file};

/// Frames overlap, so each is worth only this share of its log-likelihood against the durations
/// and the bigram.
const FRAME_WEIGHT: f64 = 0.3;

/// How a [`Transcriber`] is trained. The defaults suit finches and most other songbirds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TranscriberSettings {
    /// The band that it listens to.
    pub front_end: FrontEnd,
    /// The length of a frame, from 1 to 100 ms. Default: 8 ms.
    pub window_seconds: f64,
    /// The time between frames, from 0.5 to 50 ms. Default: 4 ms.
    pub hop_seconds: f64,
    /// The span of the noise floor, from 1 to 120 s. A stream runs half of it late. Default: 4 s.
    pub noise_seconds: f32,
    /// How many frames of a syllable one state stands for, from 2 to 50. Default: 3.
    pub frames_per_state: usize,
    /// The Gaussians of the background, from 1 to 1024. Default: 32.
    pub background_components: usize,
}

impl Default for TranscriberSettings {
    fn default() -> Self {
        Self {
            front_end: FrontEnd::default(),
            window_seconds: 0.008,
            hop_seconds: 0.004,
            noise_seconds: 4.0,
            frames_per_state: 3,
            background_components: 32,
        }
    }
}

impl TranscriberSettings {
    fn check(&self) -> Result<()> {
        check_range("the window in seconds", self.window_seconds, 0.001..=0.1)?;
        check_range("the hop in seconds", self.hop_seconds, 0.0005..=0.05)?;
        check_range(
            "the noise floor's span in seconds",
            self.noise_seconds,
            1.0..=120.0,
        )?;
        check_range(
            "the number of frames per state",
            self.frames_per_state,
            2..=50,
        )?;
        check_range(
            "the number of background components",
            self.background_components,
            1..=1024,
        )?;
        Ok(features::mel_settings(self)?.check()?)
    }
}

/// Labels each syllable of one bird's song, after learning from a minute or two of it.
///
/// A syllable is a chain of Gaussian states, each with a duration. A bigram joins the syllables,
/// and a mixture absorbs the silence and cage noise between them. An event's score says by how
/// much per frame its label beat every other label and the background. Clones share the model.
///
/// ```no_run
/// use birdsong::Progress;
/// use birdsong::events::{AnnotatedFolder, Transcriber, TranscriberSettings};
///
/// let songs = AnnotatedFolder::load("labelled", &Default::default(), Progress::SILENT);
/// let settings = TranscriberSettings::default();
/// Transcriber::train(&songs.recordings, &settings, Progress::SILENT)?.save("finch.model")?;
/// # Ok::<(), birdsong::Error>(())
/// ```
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Model")]
pub struct Transcriber(Arc<Model>);

#[derive(Debug, Serialize, Deserialize)]
struct Model {
    settings: TranscriberSettings,
    labels: Vec<String>,
    /// The number of states of each syllable.
    chain_lengths: Vec<usize>,
    /// Every syllable's states in order, and then the background.
    emissions: GaussianMixtures,
    /// Its first segments are the syllables' states.
    grammar: SegmentModel,
}

impl Transcriber {
    /// Learns from recordings in which every syllable is marked. The rest of them is background.
    pub fn train(
        recordings: &[Annotated],
        settings: &TranscriberSettings,
        progress: Progress<'_>,
    ) -> Result<Self> {
        settings.check()?;
        train::train(recordings, settings, progress)?.try_into()
    }

    /// The syllables that it knows, in alphabetical order.
    pub fn labels(&self) -> &[String] {
        &self.0.labels
    }

    /// Writes a model file atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        model_file::save(path.as_ref(), Task::Transcribe, self)
    }

    /// Reads and checks a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        model_file::load(path.as_ref(), Task::Transcribe)
    }
}

impl Detector for Transcriber {
    fn front_end(&self) -> FrontEnd {
        self.0.settings.front_end
    }

    fn stream(&self, sample_rate: u32) -> Result<EventStream> {
        let mel = features::mel_settings(&self.0.settings)?;
        let tracker = SyllableTracker::new(Arc::clone(&self.0), mel.stft.frame_rate())?;
        EventStream::new(
            sample_rate,
            self.front_end(),
            mel,
            Tracker::Syllables(Box::new(tracker)),
        )
    }
}

impl Serialize for Transcriber {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.as_ref().serialize(serializer)
    }
}

impl TryFrom<Model> for Transcriber {
    type Error = Error;

    fn try_from(model: Model) -> Result<Self> {
        model.settings.check()?;
        for &length in &model.chain_lengths {
            check_range(
                "the number of a syllable's states",
                length,
                1..=syllables::MOST_STATES,
            )?;
        }
        let (chains, emissions) = (
            model.chain_lengths.len(),
            model.chain_lengths.iter().sum::<usize>() + 1,
        );
        let exactly = |name, value: usize, expected| check_range(name, value, expected..=expected);
        exactly("the number of labels", model.labels.len(), chains)?;
        exactly(
            "the number of emissions",
            model.emissions.count(),
            emissions,
        )?;
        exactly(
            "the number of the grammar's emissions",
            model.grammar.emission_count(),
            emissions,
        )?;
        exactly(
            "the number of features",
            model.emissions.dimensions(),
            features::DIMENSIONS,
        )?;
        Ok(Self(Arc::new(model)))
    }
}
