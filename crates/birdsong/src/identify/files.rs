//! Identification of files of any length, one at a time or as a batch.

use std::convert::Infallible;
use std::ops::Range;
use std::path::Path;

use birdsong_io::{AudioOptions, AudioReader, RecordingPath, Warning};

use super::sightings::{Sighting, Sightings};
use super::windows::{MAX_SECONDS, Windowing, Windows};
use super::{Candidate, Identifier};
use crate::error::{Error, Result, check_range};
use crate::parallel::{Give, streamed};
use crate::progress::Progress;
use crate::sort::sort_ascending;
use crate::sound::recording::Recording;
use crate::systems::recogniser::Recogniser;

const SHORTEST_WINDOW_SECONDS: f64 = 0.1;

/// How files are read for identification.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct IdentifyOptions {
    /// The channel to listen to, counted from 1. By default all are mixed.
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
        let Ok(()) = self.stream::<Infallible>(
            path.as_ref(),
            options,
            |_, _| Ok(()),
            |finding| {
                match finding {
                    Finding::Window(window) => result.windows.push(window),
                    Finding::End { warnings, error } => {
                        (result.warnings, result.error) = (warnings, error)
                    }
                }
                Ok(())
            },
        );
        result
    }

    /// Identifies files on all cores. `sink` gets their findings in order, each as soon as those
    /// before it are in.
    ///
    /// `inspect` sees each window with its sound and the index of its file, for example to draw
    /// it. A bad file does not stop the batch; an error from `sink` does.
    pub fn identify_files<E: Send>(
        &self,
        files: &[RecordingPath],
        options: IdentifyOptions,
        progress: Progress<'_>,
        inspect: impl Fn(usize, &Recording, &Window) -> Result<()> + Sync,
        mut sink: impl FnMut(&RecordingPath, Finding) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        let stage = progress.stage("identifying", files.len());
        let work = |index, file: &RecordingPath, give: Give<'_, Finding, E>| {
            let inspect =
                |recording: &Recording, window: &Window| inspect(index, recording, window);
            self.stream(&file.path, options, inspect, give)
                .inspect(|()| _ = stage.advance())
        };
        streamed(files.iter(), work, |index, finding| {
            sink(&files[index], finding)
        })
    }

    fn stream<E: Send>(
        &self,
        path: &Path,
        options: IdentifyOptions,
        inspect: impl Fn(&Recording, &Window) -> Result<()> + Sync,
        mut sink: impl FnMut(Finding) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        let name = path.display().to_string();
        let mut reader = match self.open(path, options) {
            Ok(reader) => reader,
            Err(error) => {
                return sink(Finding::End {
                    warnings: Vec::new(),
                    error: Some(error),
                });
            }
        };
        let windowing = options
            .window_seconds
            .map_or(self.windowing, |window_seconds| Windowing {
                window_seconds,
                whole_seconds: window_seconds,
                ..self.windowing
            });
        // A window that cannot be inspected still counts.
        let work =
            |_, cut: Result<(Range<f64>, Recording)>, give: Give<'_, Result<Window>, E>| match cut
                .and_then(|(seconds, recording)| Ok((self.window(seconds, &recording)?, recording)))
            {
                Ok((window, recording)) => {
                    inspect(&recording, &window).or_else(|error| give(Err(error)))?;
                    give(Ok(window))
                }
                Err(error) => give(Err(error)),
            };
        let mut error = None;
        let cuts = Windows::new(&mut reader, &name, self.front_end(), windowing);
        streamed(cuts, work, |_, outcome| match outcome {
            Ok(window) => sink(Finding::Window(window)),
            Err(fault) => {
                error.get_or_insert(fault);
                Ok(())
            }
        })?;
        sink(Finding::End {
            warnings: reader.warnings(),
            error,
        })
    }

    fn open(&self, path: &Path, options: IdentifyOptions) -> Result<AudioReader> {
        options.check()?;
        let audio = AudioOptions {
            channel: options.channel,
            ..AudioOptions::at_rate(self.front_end().reading_rate())
        };
        let reader = AudioReader::open(path, audio)?;
        self.check_rate(&path.display().to_string(), reader.source().sample_rate)?;
        Ok(reader)
    }

    fn window(&self, Range { start, end }: Range<f64>, recording: &Recording) -> Result<Window> {
        let mut ranking = self.identify(recording)?;
        if start > 0.0 {
            // Hours of windows may wait for an earlier file to end, so they are kept small.
            let rest = ranking.iter_mut().skip(1).filter(|class| !class.accepted);
            rest.for_each(|class| class.evidence = None);
        }
        Ok(Window {
            start,
            end,
            ranking,
        })
    }
}
