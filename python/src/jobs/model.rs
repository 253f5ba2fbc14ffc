//! A trained model, and a stream of samples into one.

use std::path::PathBuf;
use std::sync::Mutex;

use birdsong::batch::{Runner, Searched, Sink};
use birdsong::events::{Event, EventStream};
use birdsong::{Candidate, Identifier, IdentifyOptions, Model, Source, Window};
use pyo3::prelude::*;

use super::sound::{Notes, Sound, expanded};
use crate::arrays::Vector;
use crate::error::{Failure, Result};
use crate::work::{Callback, Watch, locked, run_job};

/// The samples that a stream takes between two looks for Ctrl-C.
const BLOCK: usize = 1 << 18;

/// A class's label, probability, acceptance and score.
type Ranked = (String, f64, bool, f64);
/// A window's start and end, and its classes.
type Ranking = (f64, f64, Vec<Ranked>);
/// An event's start, end, label, score, and lowest and highest frequency.
type Found = (f64, f64, String, f64, Option<f64>, Option<f64>);

fn ranked(ranking: &[Candidate]) -> Vec<Ranked> {
    let plain = |one: &Candidate| (one.label.clone(), one.probability, one.accepted, one.score);
    ranking.iter().map(plain).collect()
}

fn found(event: &Event) -> Found {
    let (low_hz, high_hz) = event.band.map(|band| (band.low_hz, band.high_hz)).unzip();
    (
        event.start,
        event.end,
        event.label.clone(),
        event.score,
        low_hz,
        high_hz,
    )
}

/// Collects each result as a row, after the name of its source.
struct Rows<T, R> {
    rows: Vec<(String, R)>,
    plain: fn(&T) -> R,
}

impl<T, R: Send> Sink<T> for Rows<T, R> {
    fn push(&mut self, source: &Source, found: &T) -> birdsong::Result<()> {
        (self.rows).push((source.name().to_owned(), (self.plain)(found)));
        Ok(())
    }
}

type Report<'a> = &'a mut (dyn FnMut(&Source, birdsong::Result<Option<Searched>>) + Send);

/// The rows that `search` finds in all the sounds.
fn run_over<T: Send, R: Send>(
    py: Python<'_>,
    sounds: &[Sound],
    channel: Option<usize>,
    progress: &Callback,
    plain: fn(&T) -> R,
    search: impl FnOnce(Runner<'_, T>, Report<'_>) -> birdsong::Result<()> + Send,
) -> Result<(Vec<(String, R)>, Notes)> {
    run_job(py, progress, |progress| {
        let (mut notes, mut searched) = (Notes::default(), 0);
        let sounds = expanded(sounds, &mut notes);
        let sources = Vec::from_iter(sounds.iter().map(|sound| sound.source(channel)));
        let mut sink = Rows {
            rows: Vec::new(),
            plain,
        };
        let runner = Runner::new(&sources).sink(&mut sink).progress(progress);
        search(runner, &mut |_, outcome| match outcome {
            Ok(whole) => {
                notes.warn(whole.unwrap_or_default().warnings);
                searched += 1;
            }
            Err(error) => notes.fail(error),
        })?;
        notes.unless_all_failed(searched)?;
        Ok((sink.rows, notes))
    })
}

#[pyclass(frozen, module = "birdsong._birdsong")]
pub struct Trained(pub Model);

impl Trained {
    fn identifier(&self) -> Result<&Identifier> {
        match &self.0 {
            Model::Identifier(identifier) => Ok(identifier),
            _ => Err(self.cannot("identify")),
        }
    }

    fn cannot(&self, what: &str) -> Failure {
        Failure::value(format!(
            "a model that was trained to {} cannot {what}",
            self.0.task()
        ))
    }
}

#[pymethods]
impl Trained {
    #[new]
    fn from_bytes(py: Python<'_>, bytes: &[u8]) -> Result<Self> {
        Ok(Self(py.detach(|| Model::from_bytes(bytes))?))
    }

    fn __getnewargs__(&self, py: Python<'_>) -> Result<(Vec<u8>,)> {
        Ok((py.detach(|| self.0.to_bytes())?,))
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> Result<Self> {
        let model = py.detach(|| Model::load(&path))?;
        match model.network() {
            None => Ok(Self(model)),
            Some(network) => Err(Failure::value(format!(
                "{}: needs the network {network}, and the Python package runs no networks",
                path.display()
            ))),
        }
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> Result<()> {
        Ok(py.detach(|| self.0.save(path))?)
    }

    fn task(&self) -> String {
        self.0.task().to_string()
    }

    fn classes(&self) -> Vec<String> {
        self.0.classes()
    }

    fn with_threshold(&self, threshold: f64) -> Result<Self> {
        match &self.0 {
            Model::Spotter(spotter) => Ok(Self(Model::Spotter(
                spotter.clone().with_threshold(threshold)?,
            ))),
            _ => Err(self.cannot("take a threshold")),
        }
    }

    fn with_tolerance(&self, tolerance: f64) -> Result<Self> {
        match &self.0 {
            Model::Transcriber(model) => {
                Ok(Self(Model::Transcriber(model.with_tolerance(tolerance)?)))
            }
            _ => Err(self.cannot("take a tolerance")),
        }
    }

    fn identify(
        &self,
        py: Python<'_>,
        sound: Sound,
        channel: Option<usize>,
    ) -> Result<(Vec<Ranked>, Notes)> {
        let (identifier, mut notes) = (self.identifier()?, Notes::default());
        run_job(py, &None, |progress| {
            let (recording, warnings) = sound.recording(identifier.front_end(), channel)?;
            notes.warn(warnings);
            progress.check()?;
            Ok((ranked(&identifier.identify(&recording)?), notes))
        })
    }

    fn identify_windows(
        &self,
        py: Python<'_>,
        sounds: Vec<Sound>,
        channel: Option<usize>,
        window_seconds: Option<f64>,
        progress: Callback,
    ) -> Result<(Vec<(String, Ranking)>, Notes)> {
        let (identifier, options) = (
            self.identifier()?,
            IdentifyOptions {
                channel,
                window_seconds,
            },
        );
        options.check()?;
        let plain = |window: &Window| (window.start, window.end, ranked(&window.ranking));
        run_over(py, &sounds, channel, &progress, plain, |runner, report| {
            runner.identify(identifier, options, |_, _, _| Ok(()), report)
        })
    }

    fn detect(
        &self,
        py: Python<'_>,
        task: &str,
        sounds: Vec<Sound>,
        channel: Option<usize>,
        progress: Callback,
    ) -> Result<(Vec<(String, Found)>, Notes)> {
        if task != self.task() {
            return Err(self.cannot(task));
        }
        run_over(py, &sounds, channel, &progress, found, |runner, report| {
            runner.detect(self.0.detector(), report)
        })
    }

    fn stream(&self, rate: u32) -> Result<Stream> {
        Ok(Stream(Mutex::new(Some(self.0.detector().stream(rate)?))))
    }
}

/// The inner stream is `None` once it is finished, or after Ctrl-C has cut a block short.
#[pyclass(frozen, module = "birdsong._birdsong")]
pub struct Stream(Mutex<Option<EventStream>>);

fn ended() -> Failure {
    Failure::value("the stream has ended, or another thread is pushing to it")
}

#[pymethods]
impl Stream {
    fn push(&self, py: Python<'_>, samples: Vector<'_, f32>) -> Result<Vec<Found>> {
        let (samples, watch) = (samples.as_slice()?, Watch::default());
        let mut stream = locked(&self.0).take().ok_or_else(ended)?;
        let events = watch.run(py, &None, || {
            let push = |block| {
                watch.check();
                stream.push(block)
            };
            Ok(samples
                .chunks(BLOCK)
                .map(push)
                .collect::<birdsong::Result<Vec<_>>>())
        })?;
        *locked(&self.0) = Some(stream);
        Ok(events?.iter().flatten().map(found).collect())
    }

    fn finish(&self, py: Python<'_>) -> Result<Vec<Found>> {
        let stream = locked(&self.0).take().ok_or_else(ended)?;
        let events = Watch::default().run(py, &None, || Ok(stream.finish()?))?;
        Ok(events.iter().map(found).collect())
    }
}
