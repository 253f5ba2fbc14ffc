//! Labels every syllable of a song.

pub(crate) mod features;
pub(super) mod grammar;
mod listen;
pub(crate) mod metric;
mod missing_bands;
pub(crate) mod novelty;
mod strange;
mod syllables;
pub(crate) mod thumbnails;
mod tracker;
mod train;
mod unknown;

use std::collections::HashMap;
use std::sync::Arc;

use birdsong_duration::SegmentModel;
use birdsong_hmm::{DiagonalGaussians, Emissions, GaussianMixtures};
use serde::Serialize;

use crate::batch::stream::{Detector, EventStream};
use crate::corpus::Corpus;
use crate::corpus::annotated::Annotated;
use crate::corpus::audibility::check_marks_in_band;
use crate::corpus::record::TrainingRecord;
use crate::error::{Error, Result, check_range, ensure};
use crate::progress::Progress;
use crate::sound::front_end::FrontEnd;
use crate::systems::chains::consecutive;
use features::FeatureSettings;
use novelty::Novelty;
use tracker::SyllableTracker;

/// The label of a sound that fits none of a [`Transcriber`]'s types. In training, a sound that is
/// marked with it is learned neither as a syllable nor as background.
pub const UNKNOWN_LABEL: &str = "?";

/// The [`Model::frame_weight`] of a new model.
const FRAME_WEIGHT: f64 = 0.3;

/// How a [`Transcriber`] is trained. The defaults suit finches and most other songbirds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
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
    /// [Learns](Transcriber::train) from all the recordings of a corpus.
    pub fn train(&self, corpus: &Corpus, progress: Progress<'_>) -> Result<Transcriber> {
        Transcriber::train(&corpus.annotated(), self, progress)
    }

    pub(super) fn check(&self) -> Result<()> {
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
        )
    }
}

/// Labels each syllable of one bird's song, after learning from a minute or two of it.
///
/// A syllable is a chain of Gaussian states, each with a duration. A bigram joins the syllables,
/// and a mixture absorbs the silence and cage noise between them. An event's score says by how
/// much per frame its label beat every other label and the background. A sound that is far
/// from its type, or one of a run of strange sounds, is labelled [`UNKNOWN_LABEL`], with a score of zero. Clones share the model.
///
/// ```no_run
/// use birdsong::events::TranscriberSettings;
/// use birdsong::{Corpus, LoadReport, Progress};
///
/// let mut report = LoadReport::default();
/// let songs = Corpus::open("labelled", &Default::default(), Progress::SILENT, &mut report)?;
/// TranscriberSettings::default().train(&songs, Progress::SILENT)?.save("finch.model")?;
/// # Ok::<(), birdsong::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Transcriber(pub(crate) Arc<Model>);

#[derive(Clone, Debug)]
pub(crate) struct Model {
    pub front_end: FrontEnd,
    pub features: FeatureSettings,
    pub labels: Vec<String>,
    /// The number of states of each syllable.
    pub chain_lengths: Vec<usize>,
    /// Every syllable's states in order, and then the background.
    pub emissions: GaussianMixtures,
    /// Its first segments are the syllables' states.
    pub grammar: SegmentModel,
    /// Frames overlap, so each is worth only this share of its log-likelihood against the
    /// durations and the bigram.
    pub frame_weight: f64,
    /// A frame speaks for a syllable by at most `lead_per_db` nats for each decibel that it is over
    /// this ratio to the noise. Steady noise is then background even if it is unlike any in training.
    pub quiet_db: f64,
    pub lead_per_db: f64,
    /// Without it, every event is as the decoder gave it.
    pub novelty: Option<Novelty>,
    /// The most by which a syllable's edges are moved off the frames' own, in frames.
    pub max_shift: Option<f64>,
    pub training: Option<TrainingRecord>,
}

impl Transcriber {
    /// Learns from recordings in which every syllable is marked. The rest of them is background.
    pub fn train(
        recordings: &[Annotated],
        settings: &TranscriberSettings,
        progress: Progress<'_>,
    ) -> Result<Self> {
        settings.check()?;
        let recordings = &Vec::from_iter(recordings.iter().map(without_unknown));
        check_marks_in_band(recordings, settings.front_end)?;
        let model = train::train(recordings, settings, progress)?;
        model.check().map(|()| Self(Arc::new(model)))
    }

    /// The syllables that it knows: in alphabetical order, until they are [renamed](Self::renamed).
    pub fn labels(&self) -> &[String] {
        &self.0.labels
    }

    /// The same transcriber with a new name for some of its labels. Types with one name are merged.
    pub fn renamed(&self, names: &HashMap<String, String>) -> Result<Self> {
        if let Some(unknown) = names
            .keys()
            .filter(|old| !self.labels().contains(old))
            .min()
        {
            let known = format!("one of the model's: {}", self.labels().join(", "));
            return Err(Error::setting("a type to rename", unknown, known));
        }
        self.changed(|model| {
            for label in &mut model.labels {
                *label = names.get(label).unwrap_or(label).clone();
            }
        })
    }

    /// Sets how far a sound may be from its type's mean before it is unknown, as a multiple of the
    /// usual distance: at least 1, and 2 after training. With infinity no sound is unknown.
    ///
    /// It is an error if the transcriber learned from too few syllables to know that distance, or
    /// is from a release that did not measure it.
    pub fn with_tolerance(&self, tolerance: f64) -> Result<Self> {
        ensure(
            self.0.novelty.is_some() || tolerance == f64::INFINITY,
            "this model cannot tell unknown sounds; train it again, on at least ten more marks than types",
        )?;
        self.changed(|model| {
            if let Some(novelty) = &mut model.novelty {
                novelty.tolerance = tolerance;
            }
        })
    }

    /// The same transcriber, but it never gives one of its labels.
    pub(super) fn without(&self, label: &str) -> Result<Self> {
        let (gaussians, weights) = (self.0.emissions.components(), self.0.emissions.weights());
        let (mut means, chains) = (gaussians.means().clone(), self.0.chain_lengths.iter());
        for (states, _) in (consecutive(chains.copied()).into_iter().zip(self.labels()))
            .filter(|(_, own)| *own == label)
        {
            // No frame comes near such cepstra.
            means.columns_range_mut(states).fill(1e3);
        }
        let gaussians = DiagonalGaussians::new(means, gaussians.variances().clone())?;
        let emissions = GaussianMixtures::new(gaussians, weights.to_vec())?;
        self.changed(|model| model.emissions = emissions)
    }

    fn changed(&self, change: impl FnOnce(&mut Model)) -> Result<Self> {
        let mut model = Model::clone(&self.0);
        change(&mut model);
        model.check().map(|()| Self(Arc::new(model)))
    }
}

/// The recording with the sounds that are marked as unknown left open.
fn without_unknown(recording: &Annotated) -> Annotated {
    let unknown = recording
        .marks()
        .iter()
        .filter(|mark| mark.label == UNKNOWN_LABEL);
    unknown.fold(recording.clone(), |rest, mark| {
        rest.left_open(mark.start..mark.end)
    })
}

impl Detector for Transcriber {
    fn front_end(&self) -> FrontEnd {
        self.0.front_end
    }

    fn stream(&self, sample_rate: u32) -> Result<EventStream> {
        let model = Arc::clone(&self.0);
        let from = move |origin| SyllableTracker::new(Arc::clone(&model), sample_rate, origin);
        EventStream::on_mel_frames(
            sample_rate,
            self.front_end(),
            self.0.features.mel,
            tracker::MEMORY,
            from,
        )
    }
}

impl Model {
    pub fn check(&self) -> Result<()> {
        self.front_end
            .check_rate(self.features.mel.stft.sample_rate)?;
        check_range("the weight of a frame", self.frame_weight, 1e-3..=1.0)?;
        check_range("the level of quiet in dB", self.quiet_db, -100.0..=100.0)?;
        check_range("the lead for each dB", self.lead_per_db, 0.0..=1e3)?;
        check_range(
            "the shift of an edge",
            self.max_shift.unwrap_or(0.0),
            0.0..=0.5,
        )?;
        for &length in &self.chain_lengths {
            check_range(
                "the number of a syllable's states",
                length,
                1..=syllables::MAX_STATES,
            )?;
        }
        if let Some(novelty) = &self.novelty {
            novelty.check(self.features.mel.bands, self.labels.len())?;
        }
        let emissions = self.chain_lengths.iter().sum::<usize>() + 1;
        ensure(
            self.labels.len() == self.chain_lengths.len(),
            "each syllable needs a label",
        )?;
        ensure(
            self.emissions.count() == emissions && self.grammar.emission_count() == emissions,
            "the emissions, the grammar and the syllables differ in their number of states",
        )?;
        ensure(
            self.emissions.dimensions() == self.features.cepstra.dimensions(),
            "the emissions do not fit the features",
        )
    }
}
