//! Identification of sources of any length, window by window.

use std::path::Path;
use std::sync::Mutex;

use birdsong_io::{RecordingPath, Warning};

use super::Identifier;
use super::results::{FileResult, Window};
use super::windows::MAX_SECONDS;
use crate::batch::results::{AsEvents, Event, Found, Searched};
use crate::batch::runner::{Runner, Sink};
use crate::batch::stream::{Detector, EventStream};
use crate::batch::tracker::Tracker;
use crate::error::{Error, Result, check_range};
use crate::parallel::{Give, locked, streamed};
use crate::progress::Progress;
use crate::sound::front_end::FrontEnd;
use crate::sound::recording::Recording;
use crate::sound::source::Source;
use crate::sound::windows::{Excerpt, Windower};
use crate::systems::recogniser::Recogniser;

/// The name in messages of samples that are pushed into a stream.
const STREAM: &str = "the stream";
const SHORTEST_WINDOW_SECONDS: f64 = 0.1;

/// How files are read for identification.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct IdentifyOptions {
    /// The channel of a path to listen to, counted from 1. By default all are mixed. A [`Source`]
    /// has its own.
    pub channel: Option<usize>,
    /// Cuts every recording into windows of this length, from 0.1 to 600 s. By default a recording
    /// is cut only if it is much longer than the training recordings, and the windows are then as
    /// long as those were. Each window overlaps the next by half.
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

/// One result of a file that is being read: each of its windows in order, and then its end.
#[derive(Debug)]
pub enum Finding {
    /// The next window. A recording that is not cut has one.
    Window(Window),
    /// The end of the file.
    End {
        /// Problems with the file that were worked around.
        warnings: Vec<Warning>,
        /// Why the file, or the rest of it, could not be scored.
        error: Option<Error>,
    },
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

    /// Identifies files on all cores. `sink` gets the findings in order, each as soon as all
    /// earlier ones are ready.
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

    /// Scores the windows on all cores, and passes them to `found` in order. If one fails, the
    /// others are still passed on, and the first error is returned at the end.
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
                    // If `inspect` fails, the error is reported and the window is kept.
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

    /// Scores one window, whose samples are at the front end's reading rate.
    fn window(&self, name: &str, cut: &Excerpt) -> Result<(Window, Recording)> {
        let rate = self.front_end.reading_rate();
        let recording = Recording::new(name, &cut.samples, rate, self.front_end)?;
        let mut ranking = self.identify(&recording)?;
        if cut.first > 0 {
            // Hours of windows may be queued behind an earlier file, so unneeded evidence is
            // dropped to save memory.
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

/// A sink that passes [`Finding`]s to a callback. It stops at the callback's first error, and keeps
/// that error.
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
