//! Labels every syllable of a song.

pub(crate) mod features;
pub(super) mod grammar;
pub(crate) mod metric;
mod missing_bands;
mod model;
pub(crate) mod novelty;
mod outliers;
mod settings;
mod syllables;
pub(crate) mod thumbnails;
mod tracker;
mod train;
mod training_frames;
mod unknown;

use std::collections::HashMap;
use std::sync::Arc;

use birdsong_hmm::{DiagonalGaussians, GaussianMixtures};

use crate::batch::stream::{Detector, EventStream};
use crate::corpus::Corpus;
use crate::corpus::annotated::Annotated;
use crate::corpus::audibility::check_marks_in_band;
use crate::error::{Error, Result, ensure};
use crate::progress::Progress;
use crate::sound::front_end::FrontEnd;
use crate::systems::chains::consecutive;
pub(crate) use model::Model;
pub use settings::{TranscriberSettings, UNKNOWN_LABEL};
use tracker::SyllableTracker;

/// Labels each syllable of one bird's song, after learning from a minute or two of it.
///
/// A syllable is a chain of Gaussian states, each with a duration model. A bigram joins the
/// syllables, and a Gaussian mixture models the silence and cage noise between them.
///
/// An event's score is the margin in log-likelihood per frame over the best other label or the
/// background. A sound that fits no type is labelled [`UNKNOWN_LABEL`], with a score of zero.
/// Cloning a transcriber does not copy its model.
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

impl TranscriberSettings {
    /// [Learns](Transcriber::train) from all the recordings of a corpus.
    pub fn train(&self, corpus: &Corpus, progress: Progress<'_>) -> Result<Transcriber> {
        Transcriber::train(&corpus.annotated(), self, progress)
    }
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

    /// A copy with some labels renamed. Types that get the same name are merged.
    pub fn renamed(&self, names: &HashMap<String, String>) -> Result<Self> {
        let unknown = names.keys().filter(|old| !self.labels().contains(old));
        if let Some(unknown) = unknown.min() {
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
    /// It is an error if the model does not know that distance, because it was trained on too few
    /// syllables or its file does not store it.
    pub fn with_tolerance(&self, tolerance: f64) -> Result<Self> {
        ensure(
            self.0.novelty.is_some() || tolerance == f64::INFINITY,
            "this model cannot recognise unknown sounds; train it again, with at least ten more marked syllables than there are types",
        )?;
        self.changed(|model| {
            if let Some(novelty) = &mut model.novelty {
                novelty.tolerance = tolerance;
            }
        })
    }

    /// A copy that never outputs `label`.
    pub(super) fn without(&self, label: &str) -> Result<Self> {
        let (gaussians, weights) = (self.0.emissions.components(), self.0.emissions.weights());
        let (mut means, chains) = (gaussians.means().clone(), self.0.chain_lengths.iter());
        for (states, _) in (consecutive(chains.copied()).into_iter().zip(self.labels()))
            .filter(|(_, own)| *own == label)
        {
            // Move the means so far away that no frame fits these states.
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

/// A copy of the recording in which the sounds marked `?` are unreviewed, and so are not learned.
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
        let (front_end, mel) = (self.0.front_end, self.0.features.mel);
        EventStream::on_mel_frames(sample_rate, front_end, mel, tracker::MEMORY, from)
    }
}
