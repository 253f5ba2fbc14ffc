//! Identification of files of any length, one at a time or as a batch.

use std::path::Path;

use birdsong_io::{AudioOptions, AudioReader, RecordingPath, Warning};
use rayon::prelude::*;

use super::windows::{MAX_SECONDS, Windowing, Windows};
use super::{Candidate, Identifier};
use crate::batch;
use crate::corpus::recording::Recording;
use crate::error::{Error, Result, check_range};
use crate::progress::Progress;
use crate::systems::recogniser::Recogniser;

const SHORTEST_WINDOW_SECONDS: f64 = 0.1;

/// How files are read for identification.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct IdentifyOptions {
    /// The channel to listen to, counted from 1. By default all are mixed.
    pub channel: Option<usize>,
    /// Cuts every recording into windows of this length, from 0.1 to 600 s. By default only one
    /// that is much longer than the training recordings is cut, into windows as long as they were.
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
    /// after the first window only the best class has any.
    pub ranking: Vec<Candidate>,
}

/// A run of windows in which one class was accepted.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sighting {
    /// The class.
    pub label: String,
    /// Seconds from the start of the file.
    pub start: f64,
    /// Seconds from the start of the file.
    pub end: f64,
    /// The highest probability among the windows.
    pub probability: f64,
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
        let mut sightings: Vec<Sighting> = Vec::new();
        for window in &self.windows {
            let Some(best) = window.ranking.first().filter(|best| best.accepted) else {
                continue;
            };
            match sightings
                .last_mut()
                .filter(|last| last.label == best.label && last.end == window.start)
            {
                Some(last) => {
                    (last.end, last.probability) =
                        (window.end, last.probability.max(best.probability))
                }
                None => sightings.push(Sighting {
                    label: best.label.clone(),
                    start: window.start,
                    end: window.end,
                    probability: best.probability,
                }),
            }
        }
        sightings
    }
}

impl<R: Recogniser> Identifier<R> {
    /// Streams one file, holding only a few windows of sound at a time.
    pub fn identify_file(&self, path: impl AsRef<Path>, options: IdentifyOptions) -> FileResult {
        self.stream(path.as_ref(), options, |_, _| Ok(()))
    }

    /// Identifies files on all cores, and gives `sink` their results in order.
    ///
    /// `inspect` sees each window with its sound and the index of its file, for example to draw
    /// it. A bad file does not stop the batch; an error from `sink` does.
    pub fn identify_files<E: Send>(
        &self,
        files: &[RecordingPath],
        options: IdentifyOptions,
        progress: Progress<'_>,
        inspect: impl Fn(usize, &Recording, &Window) -> Result<()> + Sync,
        sink: impl FnMut(&RecordingPath, FileResult) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        let stage = progress.stage("identifying", files.len());
        let work = |index, file: &RecordingPath| {
            let result = self.stream(&file.path, options, |recording, window| {
                inspect(index, recording, window)
            });
            stage.advance();
            result
        };
        batch::in_order(files, work, sink)
    }

    fn stream(
        &self,
        path: &Path,
        options: IdentifyOptions,
        inspect: impl Fn(&Recording, &Window) -> Result<()> + Sync,
    ) -> FileResult {
        let rate = self.front_end().sample_rate();
        let audio = AudioOptions {
            channel: options.channel,
            ..AudioOptions::at_rate(rate)
        };
        let name = path.display().to_string();
        let open = || -> Result<AudioReader> {
            options.check()?;
            let reader = AudioReader::open(path, audio)?;
            self.check_rate(&name, reader.source().sample_rate)?;
            Ok(reader)
        };
        let mut reader = match open() {
            Ok(reader) => reader,
            Err(error) => {
                return FileResult {
                    error: Some(error),
                    ..FileResult::default()
                };
            }
        };
        let windowing =
            (options.window_seconds).map_or(self.windowing, |window_seconds| Windowing {
                window_seconds,
                whole_seconds: window_seconds,
            });
        let score = |cut: Result<(u64, Recording)>| {
            let (first, recording) = cut?;
            let [start, end] = [first, first + recording.samples().len() as u64]
                .map(|sample| sample as f64 / f64::from(rate));
            let mut window = Window {
                start,
                end,
                ranking: self.identify(&recording)?,
            };
            let inspected = inspect(&recording, &window);
            if first > 0 {
                // Hours of windows wait for the end of their file, so they are kept small.
                window
                    .ranking
                    .iter_mut()
                    .skip(1)
                    .for_each(|other| other.evidence = None);
            }
            Ok((window, inspected.err()))
        };
        let cuts = Windows::new(&mut reader, &name, self.front_end(), windowing);
        let mut outcomes: Vec<(usize, Result<_>)> = cuts
            .enumerate()
            .par_bridge()
            .map(|(index, cut)| (index, score(cut)))
            .collect();
        outcomes.sort_by_key(|(index, _)| *index);

        let mut result = FileResult {
            warnings: reader.warnings(),
            ..FileResult::default()
        };
        for (_, outcome) in outcomes {
            let (window, error) = outcome.map_or_else(
                |error| (None, Some(error)),
                |(window, error)| (Some(window), error),
            );
            result.windows.extend(window);
            result.error = result.error.or(error);
        }
        result
    }
}
