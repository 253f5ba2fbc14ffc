//! Trains a model of any task, on a folder or on sounds that Python lists.

use std::path::PathBuf;

use birdsong::events::{SpotterSettings, TranscriberSettings};
use birdsong::io::Segment;
use birdsong::{
    Annotated, Corpus, CorpusOptions, Fusion, Layout, LoadReport, Model, Progress, System, Task,
    Trainer,
};
use pyo3::prelude::*;

use super::model::Trained;
use super::sound::{Notes, Sound, expanded, front_end, recordings};
use crate::error::{Failure, Result};
use crate::work::{Callback, run_job};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Settings {
    task: String,
    band: Option<(f64, f64)>,
    channel: Option<usize>,
    systems: Vec<String>,
    search: bool,
    simulate: Option<f32>,
}

impl Settings {
    fn task(&self) -> Result<Task> {
        Ok(self.task.parse()?)
    }

    fn train(
        &self,
        corpus: &mut Corpus,
        progress: Progress<'_>,
        warnings: &mut Vec<String>,
    ) -> Result<Trained> {
        let front_end = front_end(self.band)?;
        Ok(Trained(match self.task()? {
            Task::Identify if corpus.front_end() != front_end => {
                let why =
                    "to identify from marked recordings in another band, put them in a folder";
                return Err(Failure::value(why));
            }
            Task::Identify => Model::Identifier(self.fusion()?.train(corpus, progress)?),
            Task::Transcribe => {
                let settings = TranscriberSettings {
                    front_end,
                    ..TranscriberSettings::default()
                };
                Model::Transcriber(settings.train(corpus, progress)?)
            }
            Task::Spot => {
                let mut settings = SpotterSettings {
                    front_end,
                    ..SpotterSettings::default()
                };
                settings.simulated_minutes = self.simulate.unwrap_or(settings.simulated_minutes);
                warnings.extend(corpus.mark_cut_out_calls()?);
                Model::Spotter(settings.train(corpus, progress)?)
            }
        }))
    }

    fn fusion(&self) -> Result<Fusion> {
        let systems = self.systems.iter().map(|name| name.parse::<System>());
        Ok(match (self.search, self.systems.is_empty()) {
            (true, _) => Fusion::default().searching(),
            (false, true) => Fusion::default(),
            (false, false) => Fusion::of(systems.collect::<birdsong::Result<Vec<_>>>()?),
        })
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Folder {
    path: PathBuf,
    background: Option<PathBuf>,
    unlabelled: Option<PathBuf>,
    labels: Vec<String>,
    tier: Option<String>,
}

/// The notes come back even if training fails, since they may say why.
type Outcome = (Option<Trained>, Option<PyErr>, Notes);

fn outcome(trained: Result<Trained>, notes: Notes) -> Outcome {
    match trained {
        Ok(trained) => (Some(trained), None, notes),
        Err(failure) => (None, Some(failure.0), notes),
    }
}

#[pyfunction]
pub fn train_on_folder(
    py: Python<'_>,
    folder: Folder,
    settings: Settings,
    progress: Callback,
) -> Result<Outcome> {
    let options = CorpusOptions {
        front_end: front_end(settings.band)?,
        channel: settings.channel,
        background: folder.background,
        tier_or_column: folder.tier,
        labels: folder.labels,
        unlabelled: folder.unlabelled,
    };
    let (mut report, mut notes) = (LoadReport::default(), Notes::default());
    let trained = run_job(py, &progress, |progress| {
        let layout = Layout::of(&folder.path, settings.task()?, &options);
        let mut corpus = layout.read(&folder.path, &options, progress, &mut report)?;
        if let Some(label) = layout.unused_label(&options, &corpus) {
            let why = format!("no training recording has the label {label:?}");
            return Err(Failure::value(why));
        }
        settings.train(&mut corpus, progress, &mut report.warnings)
    });
    notes.warn(report.warnings);
    (report.failures.into_iter()).for_each(|error| notes.fail(error));
    Ok(outcome(trained, notes))
}

/// The start and the end of a call in seconds, and its label.
type Mark = (f64, f64, String);

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Sounds {
    classes: Vec<(String, Vec<Sound>)>,
    marked: Vec<(Sound, Vec<Mark>)>,
    background: Vec<Sound>,
    unlabelled: Vec<Sound>,
}

impl Sounds {
    fn corpus(
        &self,
        settings: &Settings,
        progress: Progress<'_>,
        notes: &mut Notes,
    ) -> Result<Corpus> {
        let (front_end, channel) = (front_end(settings.band)?, settings.channel);
        let mut corpus = Corpus::default();
        for (class, sounds) in &self.classes {
            for recording in recordings(sounds, front_end, channel, progress, notes)? {
                corpus.add(class, recording)?;
            }
        }
        for recording in recordings(&self.background, front_end, channel, progress, notes)? {
            corpus.add_background(recording)?;
        }
        for (sound, marks) in &self.marked {
            let marks = marks
                .iter()
                .map(|(start, end, label)| Segment::new(*start, *end, label));
            corpus.add_annotated(Annotated::new(sound.source(channel), marks.collect())?);
        }
        for sound in expanded(&self.unlabelled, notes) {
            corpus.add_annotated(Annotated::new(sound.source(channel), Vec::new())?);
        }
        Ok(corpus)
    }
}

#[pyfunction]
pub fn train_on_sounds(
    py: Python<'_>,
    sounds: Sounds,
    settings: Settings,
    progress: Callback,
) -> Outcome {
    let (mut notes, mut warnings) = (Notes::default(), Vec::new());
    let trained = run_job(py, &progress, |progress| {
        let mut corpus = sounds.corpus(&settings, progress, &mut notes)?;
        settings.train(&mut corpus, progress, &mut warnings)
    });
    notes.warn(warnings);
    outcome(trained, notes)
}
