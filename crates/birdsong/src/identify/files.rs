//! Identification of sources of any length, window by window.

use std::path::Path;
use std::sync::Mutex;

use birdsong_io::{RecordingPath, Warning};

use super::sightings::{Sighting, Sightings};
use super::windows::MAX_SECONDS;
use super::{Candidate, Identifier};
use crate::batch::runner::{AsEvents, Found, Runner, Searched, Sink};
use crate::batch::stream::{Detector, Event, EventStream, Tracker};
use crate::batch::table::findings::Findings;
use crate::error::{Error, Result, check_range};
use crate::parallel::{Give, locked, streamed};
use crate::progress::Progress;
use crate::sort::sort_ascending;
use crate::sound::front_end::FrontEnd;
use crate::sound::recording::Recording;
use crate::sound::source::Source;
use crate::sound::windows::{Excerpt, Windower};
use crate::systems::recogniser::Recogniser;

/// The log odds that stand for certainty, either way.
const MAX_LOG_ODDS: f64 = 40.0;
/// What samples that are pushed are called in messages.
const STREAM: &str = "the stream";
const SHORTEST_WINDOW_SECONDS: f64 = 0.1;

/// How files are read for identification.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct IdentifyOptions {
    /// The channel of a path to listen to, counted from 1. By default all are mixed. A [`Source`]
    /// has its own.
    pub channel: Option<usize>,
    /// Cuts every recording into windows of this length, from 0.1 to 600 s. By default only one
    /// that is much longer than the training recordings is cut, into windows as long as they were.
    /// Each window overlaps the next by half.
    pub window_seconds: Option<f64>,
}

impl IdentifyOptions {
    /// Refuses a window that is out of range.
    pub fn check(&self) -> Result<()> {
        let check = |seconds| {
            check_range(
                "the window in seconds",
                seconds,
                SHORTEST_WINDOW_SECONDS..=MAX_SECONDS,
            )
        };
        self.window_seconds.map_or(Ok(()), check)
    }
}

/// The ranking of one stretch of a file, or of all of it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Window {
    /// Seconds from the start of the file.
    pub start: f64,
    /// Seconds from the start of the file.
    pub end: f64,
    /// Every class, best first. Evidence counts its samples from the start of the window, and
    /// after the first window only the best class and those accepted have any.
    pub ranking: Vec<Candidate>,
}

/// An event for each class, whose score is the log odds that it is present. So it is accepted from
/// zero.
impl AsEvents for Window {
    fn events(&self) -> Vec<Event> {
        let event = |class: &Candidate| {
            let log_odds = (class.probability / (1.0 - class.probability)).ln();
            Event::new(
                self.start,
                self.end,
                &class.label,
                log_odds.clamp(-MAX_LOG_ODDS, MAX_LOG_ODDS),
            )
        };
        self.ranking.iter().map(event).collect()
    }
}

/// What comes of a file while it is read: its windows in order, and then its end.
#[derive(Debug)]
pub enum Finding {
    /// The next window. A recording that is not cut has one.
    Window(Window),
    /// The file has no more.
    End {
        /// What was odd about the file.
        warnings: Vec<Warning>,
        /// Why the file, or the rest of it, could not be scored.
        error: Option<Error>,
    },
}

/// All that came of one file.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct FileResult {
    /// The windows in order. A recording that is not cut has one.
    pub windows: Vec<Window>,
    /// What was odd about the file.
    pub warnings: Vec<Warning>,
    /// Why the file, or the rest of it, could not be scored.
    pub error: Option<Error>,
}

impl FileResult {
    /// Each accepted bird with its times.
    pub fn sightings(&self) -> Vec<Sighting> {
        let mut sightings = Sightings::default();
        let mut all = Vec::from_iter(
            self.windows
                .iter()
                .flat_map(|window| sightings.push(window)),
        );
        all.extend(sightings.finish());
        sort_ascending(&mut all, |sighting| sighting.start);
        all
    }
}

impl<R: Recogniser> Identifier<R> {
    /// Streams one file, holding only a few windows of sound at a time.
    pub fn identify_file(&self, path: impl AsRef<Path>, options: IdentifyOptions) -> FileResult {
        let mut result = FileResult::default();
        let source = Source::file(path).with_channel(options.channel);
        let mut found = |window| {
            result.windows.push(window);
            Ok(())
        };
        match self.windows_of(
            &source,
            options,
            Progress::SILENT,
            &|_, _| Ok(()),
            &mut found,
        ) {
            Ok(searched) => result.warnings = searched.warnings,
            Err(error) => result.error = Some(error),
        }
        result
    }

    /// Identifies files on all cores. `sink` gets their findings in order, each as soon as those
    /// before it are in.
    ///
    /// `inspect` sees each window with its sound and the index of its file, for example to draw
    /// it. A bad file does not stop the batch; an error from `sink` does. If the batch is
    /// cancelled, the first unfinished file ends with [`Error::Cancelled`].
    pub fn identify_files<E: Send>(
        &self,
        files: &[RecordingPath],
        options: IdentifyOptions,
        progress: Progress<'_>,
        inspect: impl Fn(usize, &Recording, &Window) -> Result<()> + Sync,
        sink: impl FnMut(&RecordingPath, Finding) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        let source = |file| Source::from(file).with_channel(options.channel);
        let sources = Vec::from_iter(files.iter().map(source));
        let relay = Relay(Mutex::new((sink, Ok(()))));
        let (mut windows, mut ended) = (&relay, 0);
        let runner = Runner::new(&sources).sink(&mut windows).progress(progress);
        let run = runner.identify(self, options, inspect, |source, outcome| {
            ended += 1;
            relay.end(source, outcome);
        });
        if let (Err(error), Some(source)) = (run, sources.get(ended)) {
            relay.end(source, Err(error));
        }
        std::mem::replace(&mut locked(&relay.0).1, Ok(()))
    }

    /// Scores the windows on all cores. One that fails does not keep the others from `found`.
    fn windows_of(
        &self,
        source: &Source,
        options: IdentifyOptions,
        progress: Progress<'_>,
        inspect: &(dyn Fn(&Recording, &Window) -> Result<()> + Sync),
        found: Found<'_, Window>,
    ) -> Result<Searched> {
        options.check()?;
        let mut reader = source.open(Some(self.front_end.reading_rate()))?;
        self.check_rate(source.name(), reader.source_rate)?;
        let work = |_, cut: Result<Excerpt>, give: Give<'_, Result<Window>>| {
            progress.check()?;
            match cut.and_then(|cut| self.window(source.name(), &cut)) {
                Ok((window, recording)) => {
                    // A window that cannot be inspected still counts.
                    inspect(&recording, &window).or_else(|error| give(Err(error)))?;
                    give(Ok(window))
                }
                Err(error) => give(Err(error)),
            }
        };
        let (windower, mut error) = (
            self.windowing.windower(options.window_seconds, reader.rate),
            None,
        );
        streamed(
            windower.read(&mut reader),
            work,
            |_, outcome| match outcome {
                Ok(window) => found(window),
                Err(fault) => {
                    error.get_or_insert(fault);
                    Ok(())
                }
            },
        )?;
        error.map_or(Ok(reader.into()), Err)
    }

    /// Scores samples at the reading rate.
    fn window(&self, name: &str, cut: &Excerpt) -> Result<(Window, Recording)> {
        let rate = self.front_end.reading_rate();
        let recording = Recording::new(name, &cut.samples, rate, self.front_end)?;
        let mut ranking = self.identify(&recording)?;
        if cut.first > 0 {
            // Hours of windows may wait for an earlier file to end, so they are kept small.
            let rest = ranking.iter_mut().skip(1).filter(|class| !class.accepted);
            rest.for_each(|class| class.evidence = None);
        }
        let [start, end] =
            [0, cut.samples.len() as u64].map(|at| (cut.first + at) as f64 / f64::from(rate));
        Ok((
            Window {
                start,
                end,
                ranking,
            },
            recording,
        ))
    }
}

impl Runner<'_, Window> {
    /// Ranks the classes in each window of each source. `report` is as for [`Runner::detect`].
    ///
    /// `inspect` sees each window with its sound and the index of its source, on any core, for
    /// example to draw it.
    pub fn identify(
        self,
        identifier: &Identifier<impl Recogniser>,
        options: IdentifyOptions,
        inspect: impl Fn(usize, &Recording, &Window) -> Result<()> + Sync,
        mut report: impl FnMut(&Source, Result<Option<Searched>>) + Send,
    ) -> Result<()> {
        let (sources, progress) = (self.sources, self.progress);
        let search = |index: usize, found: Found<'_, Window>| {
            let inspect = |sound: &Recording, window: &Window| inspect(index, sound, window);
            identifier.windows_of(&sources[index], options, progress, &inspect, found)
        };
        self.run(&search, &mut |index, outcome| {
            report(&sources[index], outcome)
        })
    }
}

/// Hands [`Finding`]s to a function until that fails, and keeps its error.
struct Relay<F, E>(Mutex<(F, Result<(), E>)>);

impl<F: FnMut(&RecordingPath, Finding) -> Result<(), E>, E> Relay<F, E> {
    fn give(&self, source: &Source, finding: Finding) -> Result<()> {
        let (sink, outcome) = &mut *locked(&self.0);
        if outcome.is_ok() {
            *outcome = sink(&source.place(), finding);
        }
        outcome.as_ref().map(drop).map_err(|_| Error::Cancelled)
    }

    fn end(&self, source: &Source, outcome: Result<Option<Searched>>) {
        let (warnings, error) = match outcome {
            Ok(searched) => (searched.unwrap_or_default().warnings, None),
            Err(error) => (Vec::new(), Some(error)),
        };
        _ = self.give(source, Finding::End { warnings, error });
    }
}

impl<F: FnMut(&RecordingPath, Finding) -> Result<(), E> + Send, E: Send> Sink<Window>
    for &Relay<F, E>
{
    fn push(&mut self, source: &Source, window: &Window) -> Result<()> {
        self.give(source, Finding::Window(window.clone()))
    }
}

impl Findings {
    /// The events of [each window](Self::add_window).
    pub fn of_identifier(
        identifier: &Identifier<impl Recogniser>,
        path: &Path,
        options: IdentifyOptions,
    ) -> Result<Self> {
        let result = identifier.identify_file(path, options);
        let mut findings = Self {
            warnings: result.warnings,
            ..Self::default()
        };
        result
            .windows
            .iter()
            .for_each(|window| findings.add_window(window));
        result.error.map_or(Ok(findings), Err)
    }

    /// Adds an event for each class of the next window. Its score is the log odds that the class
    /// is present, so it is accepted from zero.
    pub fn add_window(&mut self, window: &Window) {
        self.seconds = window.end;
        self.events.extend(window.events());
    }
}

/// Its events are the classes that it accepts in each window, scored by their log odds. A stream
/// holds a copy of the model.
impl<R: Recogniser + Clone + 'static> Detector for Identifier<R> {
    fn front_end(&self) -> FrontEnd {
        self.front_end
    }

    fn stream(&self, sample_rate: u32) -> Result<EventStream> {
        self.check_rate(STREAM, sample_rate)?;
        let rate = self.front_end.reading_rate();
        let tracker = WindowTracker {
            identifier: self.clone(),
            windower: self.windowing.windower(None, rate),
        };
        EventStream::resampled(sample_rate, rate, tracker)
    }

    fn search(
        &self,
        source: &Source,
        progress: Progress<'_>,
        found: Found<'_>,
    ) -> Result<Searched> {
        let mut found = |window: Window| accepted(&window).try_for_each(&mut *found);
        self.windows_of(
            source,
            IdentifyOptions::default(),
            progress,
            &|_, _| Ok(()),
            &mut found,
        )
    }
}

fn accepted(window: &Window) -> impl Iterator<Item = Event> {
    let events = window.events().into_iter().zip(&window.ranking);
    events
        .filter(|(_, class)| class.accepted)
        .map(|(event, _)| event)
}

struct WindowTracker<R> {
    identifier: Identifier<R>,
    windower: Windower,
}

impl<R: Recogniser> Tracker for WindowTracker<R> {
    fn push(&mut self, samples: &[f32]) -> Result<Vec<Event>> {
        self.windower.push(samples);
        let mut events = Vec::new();
        while let Some(cut) = self.windower.pop() {
            events.extend(accepted(&self.identifier.window(STREAM, &cut)?.0));
        }
        Ok(events)
    }

    fn finish(self: Box<Self>) -> Result<Vec<Event>> {
        Ok(accepted(&self.identifier.window(STREAM, &self.windower.finish())?.0).collect())
    }
}
