//! The sink that writes a survey's table.

mod files;
pub(crate) mod findings;
mod options;
pub(crate) mod record;
mod resume;
pub(crate) mod sites;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use birdsong_io::RecordingPath;

use super::results::{AsEvents, Event, Found, Searched};
use super::runner::{Runner, Sink, Want};
use crate::corpus::detection::Detection;
use crate::error::{Error, Result, check_range, counted};
use crate::parallel::locked;
use crate::progress::Progress;
use crate::sound::identity::{Identity, place};
use crate::sound::source::Source;
use files::{Listed, TableFiles};
use findings::Findings;
pub use options::TableOptions;
use record::{Entry, Run, SurveyRecording};

/// Writes the events that `search` finds, at or above the run's threshold, into `table`. Each
/// recording also gets a row in the table's [record](record::record_path).
///
/// Recordings that are already in the record are skipped, even if they have moved. So the same call
/// finishes an interrupted run, or adds new recordings. `sink` gets the outcome of each other
/// recording, in order. One that cannot be read gets an error and no row in either file, and the
/// run continues.
///
/// ```no_run
/// use birdsong::events::Spotter;
/// use birdsong::events::survey::{Findings, Run, TableOptions, tabulate};
///
/// let spotter = Spotter::load("owl.model")?;
/// tabulate(
///     "owls.csv",
///     &birdsong::io::find_recordings(["survey"]).recordings,
///     &TableOptions::new(Run { model: "owl".into(), ..Run::default() }),
///     birdsong::Progress::SILENT,
///     |path| Findings::of_detector(&spotter, path, None),
///     |outcome| println!("{:?}", outcome.map(|(recording, _)| recording.file)),
/// )?;
/// # Ok::<(), birdsong::Error>(())
/// ```
pub fn tabulate(
    table: impl AsRef<Path>,
    recordings: &[RecordingPath],
    options: &TableOptions,
    progress: Progress<'_>,
    search: impl Fn(&Path) -> Result<Findings> + Sync,
    sink: impl FnMut(Result<(SurveyRecording, Findings)>) + Send,
) -> Result<()> {
    Tabulator::open(table, recordings, options)?.search(recordings, progress, search, sink)
}

/// A survey's table, as a [`Sink`] for a [`Runner`] or to be filled by a loop of your own.
///
/// ```no_run
/// use birdsong::events::Spotter;
/// use birdsong::events::survey::{Findings, Run, TableOptions, Tabulator};
///
/// let (spotter, options) = (Spotter::load("owl.model")?, TableOptions::new(Run::default()));
/// let recordings = birdsong::io::find_recordings(["survey"]).recordings;
/// let mut table = Tabulator::open("owls.csv", &recordings, &options)?;
/// for recording in &recordings {
///     let findings = Findings::of_detector(&spotter, &recording.path, None)?;
///     println!("{} calls", findings.events.len());
///     table.add(&recording.path, findings, |outcome| println!("{:?}", outcome.err()))?;
/// }
/// # Ok::<(), birdsong::Error>(())
/// ```
#[derive(Debug)]
pub struct Tabulator {
    files: TableFiles,
    options: TableOptions,
    /// The sources that are not in the table yet. A file that was given twice is here once.
    wanted: HashSet<PathBuf>,
    /// Whether the record is empty. Only its first row holds the labels, as they may be thousands.
    is_empty: bool,
    /// Whether some listed file is missing. A new recording may turn out to be a conversion of it.
    has_gone: bool,
    /// The events of the current source.
    events: Vec<Event>,
    added: Added,
}

/// What a [`Tabulator`] has done to its table.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Added {
    /// How many recordings it added.
    pub recordings: usize,
    /// How many of those have no time in their metadata or name.
    pub untimed: usize,
    /// For each recording whose time was left empty because it is in doubt: its path and the
    /// reason.
    pub doubts: Vec<String>,
    /// How many rows it added.
    pub rows: usize,
    /// Changes to recordings that were already in the table, such as moves. Each message starts
    /// with the table's path.
    pub warnings: Vec<String>,
}

impl Tabulator {
    /// As [`for_sources`](Self::for_sources), for files.
    pub fn open(
        table: impl AsRef<Path>,
        recordings: &[RecordingPath],
        options: &TableOptions,
    ) -> Result<Self> {
        let sources = Vec::from_iter(recordings.iter().map(Source::from));
        Self::for_sources(table, &sources, options)
    }

    /// Starts a table for `sources`, or resumes it. It is an error if the table was made with
    /// another model, threshold or channel.
    ///
    /// Files are recognised by their content. One that has moved keeps its rows, under its new path
    /// and site. One that has changed loses its rows, and is searched again.
    pub fn for_sources(
        table: impl AsRef<Path>,
        sources: &[Source],
        options: &TableOptions,
    ) -> Result<Self> {
        let (table, run) = (table.as_ref(), &options.run);
        check_range("a table's threshold", run.threshold, -1e6..=1e6)?;
        let names = Vec::from_iter(sources.iter().map(Source::name));
        let (files, mut listed) = TableFiles::open(table, &names, options.overwrite)?;
        if let Some(cause) = listed
            .iter()
            .find_map(|(entry, _)| difference(&entry.run, run))
        {
            return Err(Error::OtherRun {
                path: table.to_owned(),
                cause: cause.into(),
            });
        }
        let (mut places, mut added) = (HashSet::new(), Added::default());
        let distinct = Vec::from_iter(
            sources
                .iter()
                .filter(|source| places.insert(place(source.place().path))),
        );
        let known = resume::resume(table, &mut listed, &distinct, options, &mut added.warnings)?;
        let paths = distinct.iter().map(|source| source.place().path);
        let mut tabulator = Self {
            files,
            options: options.clone(),
            wanted: paths.filter(|path| !known.contains(path)).collect(),
            is_empty: true,
            has_gone: false,
            events: Vec::new(),
            added,
        };
        tabulator.store(listed).map(|()| tabulator)
    }

    /// What it has done so far.
    pub fn added(&self) -> &Added {
        &self.added
    }

    /// Adds what was found in one of its recordings, unless the table has that already. `sink`
    /// gets the outcome. The only error returned is that the table cannot be written.
    pub fn add(
        &mut self,
        path: &Path,
        findings: Findings,
        sink: impl FnOnce(Result<(SurveyRecording, Findings)>),
    ) -> Result<()> {
        if !self.wanted.contains(path) {
            return Ok(());
        }
        let known = self.options.describe(&Source::file(path));
        match known.and_then(|recording| Ok((recording, Identity::of(path)?))) {
            Ok((known, identity)) => {
                sink(Ok(self.append(path, known, Some(identity), findings)?))
            }
            Err(error) => sink(Err(error)),
        }
        Ok(())
    }

    /// Searches those of `recordings` that the table lacks, as [`tabulate`] does.
    pub fn search(
        &mut self,
        recordings: &[RecordingPath],
        progress: Progress<'_>,
        search: impl Fn(&Path) -> Result<Findings> + Sync,
        mut sink: impl FnMut(Result<(SurveyRecording, Findings)>) + Send,
    ) -> Result<()> {
        let sources = Vec::from_iter(recordings.iter().map(Source::from));
        let options = self.options.clone();
        let kept = Vec::from_iter(sources.iter().map(|_| Mutex::new(None)));
        let search = |index: usize, found: Found<'_>| {
            let mut findings = search(&recordings[index].path)?;
            findings
                .events
                .retain(|event| event.score >= options.run.threshold);
            findings.events.iter().cloned().try_for_each(found)?;
            let seconds = findings.seconds;
            let recording = SurveyRecording {
                seconds,
                ..options.describe(&sources[index])?.0
            };
            *locked(&kept[index]) = Some((recording, findings));
            Ok(Searched {
                seconds,
                ..Searched::default()
            })
        };
        Runner::new(&sources)
            .sink(self)
            .progress(progress)
            .run(&search, &mut |index, outcome| {
                let outcome = outcome.map(|_| locked(&kept[index]).take());
                outcome.transpose().into_iter().for_each(&mut sink);
            })
    }

    fn append(
        &mut self,
        path: &Path,
        (mut recording, doubt): (SurveyRecording, Option<String>),
        identity: Option<Identity>,
        mut findings: Findings,
    ) -> Result<(SurveyRecording, Findings)> {
        let mut run = self.options.run.clone();
        run.labels.retain(|_| self.is_empty);
        findings.events.retain(|event| event.score >= run.threshold);
        recording.seconds = findings.seconds;
        let row = |event: &Event| Detection {
            file: recording.file.clone(),
            site: recording.site.clone(),
            time: recording.time_at(event.start),
            start: event.start,
            // Times are written with four decimals, and the end must still differ from the start.
            end: event.end.max(event.start + 2e-4),
            label: event.label.as_str().into(),
            score: event.score,
            band: event.band,
            channel: run.channel,
            checksum: None,
        };
        let rows = Vec::from_iter(findings.events.iter().map(row));
        let entry = Entry {
            recording: recording.clone(),
            bytes: identity.map_or(0, |file| file.bytes),
            identity,
            rows: rows.len(),
            run,
        };
        self.files.append(&(entry, rows))?;
        self.is_empty = false;
        self.wanted.remove(path);
        self.added.recordings += 1;
        self.added.untimed += usize::from(recording.time.is_none() && doubt.is_none());
        (self.added.doubts).extend(doubt.map(|doubt| format!("{}: {doubt}", recording.file)));
        self.added.rows += findings.events.len();
        Ok((recording, findings))
    }

    /// Drops the recordings that others have replaced, and rewrites the files.
    fn store(&mut self, mut listed: Vec<Listed>) -> Result<()> {
        let superseded = resume::drop_superseded(&mut listed);
        if let Some(first) = superseded.first() {
            let table = self.files.path().display();
            let count = counted(superseded.len(), "recording", "recordings");
            let what = format!(
                "dropped {count} that it also lists in another format or folder, such as {first}"
            );
            self.added.warnings.push(format!("{table}: {what}"));
        }
        if let Some((first, _)) = listed
            .first_mut()
            .filter(|(first, _)| first.run.labels.is_empty())
        {
            first.run.labels.clone_from(&self.options.run.labels);
        }
        self.is_empty = listed.is_empty();
        self.has_gone = listed.iter().any(|(entry, _)| resume::has_gone(entry));
        self.files.store(&listed)
    }
}

impl<T: AsEvents> Sink<T> for Tabulator {
    fn wants(&self, source: &Source) -> Result<Want> {
        match self.wanted.contains(&source.place().path) {
            true => self.options.describe(source).map(|_| Want::Yes),
            false => Ok(Want::No),
        }
    }

    fn resumes(&self) -> bool {
        true
    }

    fn push(&mut self, _: &Source, found: &T) -> Result<()> {
        let is_listed = |event: &Event| event.score >= self.options.run.threshold;
        self.events
            .extend(found.events().into_iter().filter(is_listed));
        Ok(())
    }

    fn end(&mut self, source: &Source, searched: Option<&Searched>) -> Result<()> {
        let (events, path) = (std::mem::take(&mut self.events), source.place().path);
        if let Some(searched) = searched.filter(|_| self.wanted.contains(&path)) {
            let findings = Findings {
                events,
                seconds: searched.seconds,
                warnings: Vec::new(),
            };
            let recording = self.options.describe(source)?;
            self.append(&path, recording, searched.identity, findings)?;
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        if self.has_gone && self.added.recordings > 0 {
            self.store(self.files.read(&[])?)?;
        }
        Ok(())
    }
}

/// Why the rows of two runs cannot share a table, if they cannot.
fn difference(old: &Run, new: &Run) -> Option<&'static str> {
    if old.model_checksum != new.model_checksum {
        Some("was made with another model")
    } else {
        let differs = (old.threshold, old.channel) != (new.threshold, new.channel);
        differs.then_some("was made with another threshold or channel")
    }
}
