//! Finds and reads recordings, and shows what was wrong with them.

use std::io::{IsTerminal, stdin};
use std::path::{Path, PathBuf};

use birdsong::batch::Searched;
use birdsong::io::{RecordingPath, find_recordings};
use birdsong::{Corpus, CorpusOptions, FrontEnd, Layout, LoadReport, Recording, Source, Task};

use crate::failure::wrong_usage;
use crate::{Console, Outcome};

/// Whether the paths name standard input.
pub fn is_live(paths: &[PathBuf]) -> bool {
    paths.iter().any(|path| path.as_os_str() == "-")
}

impl Console {
    /// The recordings in files and folders. Each path that has none is reported as an error.
    pub(crate) fn find_recordings(&self, paths: &[impl AsRef<Path>]) -> Vec<RecordingPath> {
        let found = find_recordings(paths);
        self.fail_each(found.errors);
        found.recordings
    }

    /// The same as sources, or the stream on standard input.
    pub(crate) fn find_sources(
        &self,
        paths: &[PathBuf],
        channel: Option<usize>,
    ) -> Outcome<Vec<Source>> {
        let sources = match paths {
            _ if !is_live(paths) => {
                Vec::from_iter(self.find_recordings(paths).iter().map(Source::from))
            }
            [_] if !stdin().is_terminal() => vec![Source::wav_stream("stdin", stdin())],
            _ => {
                return Err(wrong_usage(
                    "- must be the only recording, and needs a WAV stream piped to standard input",
                ));
            }
        };
        Ok(sources
            .into_iter()
            .map(|source| source.with_channel(channel))
            .collect())
    }

    /// Shows the warnings or the error from searching one source.
    pub(crate) fn report(&self, outcome: birdsong::Result<Option<Searched>>) {
        match outcome {
            Ok(searched) => self.warn(searched.unwrap_or_default().warnings),
            Err(error) => self.fail(error),
        }
    }

    /// Reads one recording, and shows any warnings about it.
    pub(crate) fn read_recording(
        &self,
        path: &Path,
        front_end: FrontEnd,
        channel: Option<usize>,
    ) -> Outcome<Recording> {
        let (recording, warnings) = Recording::read(path, front_end, channel)?;
        self.warn(warnings);
        Ok(recording)
    }

    /// Reads a folder with the given layout, and reports each file that could not be used.
    pub(crate) fn read_corpus(
        &self,
        folder: &Path,
        task: Task,
        layout: Layout,
        options: &CorpusOptions,
    ) -> Outcome<Corpus> {
        let mut report = LoadReport::default();
        let corpus = layout.read(folder, options, self.progress(), &mut report);
        self.warn(report.warnings);
        self.fail_each(report.failures);
        let mut corpus = corpus?;
        if task == Task::Spot {
            self.warn(corpus.mark_cut_out_calls()?);
        }
        Ok(corpus)
    }
}
