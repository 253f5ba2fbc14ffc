//! Finds the syllable types of one bird in recordings that nobody has labelled.

mod cluster;
mod labelling;
mod sample;
mod segmenter;

use std::path::Path;

use crate::corpus::load::LoadReport;
use crate::error::{Result, check_range};
use crate::progress::Progress;
use crate::quantile::quantile;
use crate::sample::even_sample;
use crate::sound::source::Source;
use crate::transcribe::features::FeatureSettings;
use crate::transcribe::{Transcriber, TranscriberSettings};
use labelling::{Labelling, Sound};

/// How many sounds of each type are kept as examples.
const EXAMPLES: usize = 8;

/// How a [`Repertoire`] is discovered.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DiscoverySettings {
    /// The settings of the transcriber. Its band and frame length apply to the whole discovery.
    pub transcriber: TranscriberSettings,
    /// How many minutes of sound are sampled to learn from, from 1 to 120. The sample is held in
    /// memory. Default: 10.
    pub sample_minutes: f64,
    /// The channel that [`Repertoire::discover`] reads, counted from 1. By default all are mixed.
    /// [`train`](Self::train) uses the channel of each [`Source`] instead.
    pub channel: Option<usize>,
}

impl Default for DiscoverySettings {
    fn default() -> Self {
        Self {
            transcriber: TranscriberSettings::default(),
            sample_minutes: 10.0,
            channel: None,
        }
    }
}

/// The syllable types of one bird, and a transcriber that labels them.
///
/// ```no_run
/// use birdsong::events::{Detector, DiscoverySettings, Repertoire};
/// use birdsong::{LoadReport, Progress};
///
/// let (songs, mut report) = (["dawn.wav", "noon.wav"], LoadReport::default());
/// let settings = DiscoverySettings::default();
/// let repertoire = Repertoire::discover(&songs, &settings, Progress::SILENT, &mut report)?;
/// for syllable in &repertoire.types {
///     println!("{} was sung {} times", syllable.label, syllable.count);
/// }
/// repertoire.transcriber.save("finch.model")?;
/// # Ok::<(), birdsong::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Repertoire {
    /// The types, in the order of the transcriber's labels.
    pub types: Vec<SyllableType>,
    /// A transcriber that was trained on them.
    pub transcriber: Transcriber,
}

/// One type of a [`Repertoire`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SyllableType {
    /// Its name: a, b, c and so on, in the order of the usual song.
    pub label: String,
    /// How often it is sung in the sample.
    pub count: usize,
    /// Its median length.
    pub seconds: f64,
    /// The audio of up to eight of its sounds, spread evenly over the sample, at the transcriber's
    /// rate.
    pub examples: Vec<Vec<f32>>,
}

impl Repertoire {
    /// [Learns](DiscoverySettings::train) from files.
    pub fn discover(
        recordings: &[impl AsRef<Path> + Sync],
        settings: &DiscoverySettings,
        progress: Progress<'_>,
        report: &mut LoadReport,
    ) -> Result<Self> {
        let source = |path| Source::file(path).with_channel(settings.channel);
        let sources = Vec::from_iter(recordings.iter().map(source));
        settings.train(&sources, progress, report)
    }
}

impl DiscoverySettings {
    /// Learns from a seeded sample of the sources, which may have any length.
    ///
    /// A source that cannot be read is added to `report`, and the rest are used. It is an error if
    /// no sound recurs.
    pub fn train(
        &self,
        sources: &[Source],
        progress: Progress<'_>,
        report: &mut LoadReport,
    ) -> Result<Repertoire> {
        check_range(
            "the sample's length in minutes",
            self.sample_minutes,
            1.0..=120.0,
        )?;
        self.transcriber.check()?;
        let mel = FeatureSettings::new(&self.transcriber)?.mel;
        let (minutes, front_end) = (self.sample_minutes, self.transcriber.front_end);
        let (pieces, failures) = sample::draw(sources, minutes, front_end, &mel, progress)?;
        report.failures.extend(failures);
        let labelling = Labelling {
            pieces: &pieces,
            settings: &self.transcriber,
            frame_rate: mel.stft.frame_rate(),
            sounds: Vec::new(),
        };
        learn(labelling, mel.stft.hop, progress)
    }
}

/// Clusters the sounds, and then refines the labels twice by training a transcriber on them and
/// decoding with it.
fn learn(mut labelling: Labelling<'_>, hop: usize, progress: Progress<'_>) -> Result<Repertoire> {
    let stage = progress.stage("discovering", 4);
    labelling.cluster()?;
    stage.advance()?;
    let transcriber = labelling.train()?;
    labelling.decode(&transcriber)?;
    labelling.drop_duplicate_segmentations(&transcriber)?;
    labelling.merge_alike()?;
    stage.advance()?;
    labelling.decode(&labelling.train()?)?;
    labelling.merge_alike()?;
    labelling.name();
    stage.advance()?;
    let transcriber = labelling.train()?;
    stage.advance()?;
    let types = transcriber
        .labels()
        .iter()
        .map(|label| describe(&labelling, label, hop));
    Ok(Repertoire {
        types: types.collect(),
        transcriber,
    })
}

fn describe(labelling: &Labelling<'_>, label: &str, hop: usize) -> SyllableType {
    let own = labelling.labelled().filter(|(_, other)| *other == label);
    let sounds = Vec::from_iter(own.map(|(sound, _)| sound));
    let seconds =
        |sound: &&Sound| (sound.frames.end - sound.frames.start) as f64 / labelling.frame_rate;
    let example = |Sound { piece, frames, .. }: &Sound| {
        let samples = &labelling.pieces[*piece].samples;
        let [start, end] =
            [frames.start, frames.end].map(|at| (at as usize * hop).min(samples.len()));
        samples[start..end].to_vec()
    };
    SyllableType {
        label: label.to_owned(),
        count: sounds.len(),
        seconds: quantile(sounds.iter().map(seconds), 0.5).unwrap_or(0.0),
        examples: even_sample(&sounds, EXAMPLES)
            .copied()
            .map(example)
            .collect(),
    }
}
