//! Searches many recordings on all cores, into one table.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use birdsong_io::jiff::tz::TimeZone;
use birdsong_io::{ClockTime, Overwrite, RecordingPath};

use super::findings::Findings;
use super::record::{Run, SurveyRecording, identity};
use super::sites::Sites;
use super::writer::TableWriter;
use crate::error::{Error, Result, check_range};
use crate::parallel;
use crate::progress::Progress;

/// What [`tabulate`] notes of a run and of its recordings.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TableOptions {
    /// The model and its settings.
    pub run: Run,
    /// Default: by folder.
    pub sites: Sites,
    /// The zone of the clocks that state none. By default their times have no offset.
    pub zone: Option<TimeZone>,
    /// Whether a table that exists is replaced. By default the same run is taken up again, and
    /// any other is refused.
    pub overwrite: Overwrite,
}

impl TableOptions {
    /// The defaults for a `run`.
    pub fn new(run: Run) -> Self {
        Self {
            run,
            sites: Sites::default(),
            zone: None,
            overwrite: Overwrite::Never,
        }
    }

    fn describe(&self, path: &Path) -> Result<Unsearched> {
        let time = ClockTime::of_recording(path)?;
        Ok(Unsearched {
            recording: SurveyRecording {
                file: cell_of(path)?.into(),
                site: self.sites.of(path)?.trim().into(),
                time: time.map(|time| self.zone.as_ref().map_or(time, |zone| time.assuming(zone))),
                seconds: 0.0,
            },
            bytes: path.metadata().map_err(Error::file(path))?.len(),
        })
    }
}

/// What is known of a recording before it is searched, which leaves out its length.
struct Unsearched {
    recording: SurveyRecording,
    bytes: u64,
}

/// Writes the events that `search` finds from the run's threshold up into `table`, and a row for
/// each recording into its [record](super::record_path).
///
/// Recordings that the record has, however their paths are spelled, are passed over. So the same
/// call finishes an interrupted run, or adds new recordings. `sink` gets the outcome of each other
/// one, in order. A bad recording gets an error and no row in either file, and the run goes on.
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

/// [`tabulate`] in steps, for a search that has other results too and should run only once.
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
    writer: TableWriter,
    options: TableOptions,
    /// The recordings that the table lacks, each under one of its paths.
    wanted: HashSet<PathBuf>,
}

impl Tabulator {
    /// Starts a table of `recordings`, or takes it up again. That of another run is an error.
    pub fn open(
        table: impl AsRef<Path>,
        recordings: &[RecordingPath],
        options: &TableOptions,
    ) -> Result<Self> {
        let (table, run) = (table.as_ref(), &options.run);
        check_range("a table's threshold", run.threshold, -1e6..=1e6)?;
        let paths = || recordings.iter().map(|recording| recording.path.as_path());
        let files = Vec::from_iter(paths().filter_map(Path::to_str));
        let writer = TableWriter::open(table, run, &files, options.overwrite)?;
        let (mut seen, mut wanted) = (HashSet::new(), HashSet::new());
        for path in paths().filter(|path| seen.insert(identity(path))) {
            let Some(old) = writer.done(path) else {
                wanted.insert(path.to_owned());
                continue;
            };
            let Unsearched { recording, bytes } = options.describe(path)?;
            if bytes != old.bytes
                || recording.site != old.recording.site
                || recording.time != old.recording.time
            {
                return Err(Error::OtherRun {
                    path: table.to_owned(),
                    cause: format!("has {} with another size, site or time", path.display()),
                });
            }
        }
        Ok(Self {
            writer,
            options: options.clone(),
            wanted,
        })
    }

    /// Adds what was found in one of its recordings, unless the table has that already. `sink`
    /// gets the outcome. The only error returned is that the table cannot be written.
    pub fn add(
        &mut self,
        path: &Path,
        findings: Findings,
        sink: impl FnOnce(Result<(SurveyRecording, Findings)>),
    ) -> Result<()> {
        if !self.wanted.remove(path) {
            return Ok(());
        }
        let findings = findings.listed_from(self.options.run.threshold);
        let found = self.options.describe(path).map(|file| (file, findings));
        write(&mut self.writer, found, sink)
    }

    /// Searches those of `recordings` that the table lacks, as [`tabulate`] does.
    pub fn search(
        &mut self,
        recordings: &[RecordingPath],
        progress: Progress<'_>,
        search: impl Fn(&Path) -> Result<Findings> + Sync,
        mut sink: impl FnMut(Result<(SurveyRecording, Findings)>) + Send,
    ) -> Result<()> {
        let paths = recordings.iter().map(|recording| recording.path.as_path());
        let pending = Vec::from_iter(paths.filter(|path| self.wanted.remove(*path)));
        let stage = progress.stage("searching", pending.len());
        let find = |path: &Path| -> Result<_> {
            let (file, findings) = (self.options.describe(path)?, search(path)?);
            Ok((file, findings.listed_from(self.options.run.threshold)))
        };
        let work = |_, path: &&Path| {
            let found = find(path);
            _ = stage.advance();
            found
        };
        parallel::in_order(&pending, work, |_, found| {
            write(&mut self.writer, found, &mut sink)
        })
    }
}

fn write(
    writer: &mut TableWriter,
    found: Result<(Unsearched, Findings)>,
    sink: impl FnOnce(Result<(SurveyRecording, Findings)>),
) -> Result<()> {
    match found {
        Ok((
            Unsearched {
                mut recording,
                bytes,
            },
            findings,
        )) => {
            recording.seconds = findings.seconds;
            writer.add(recording.clone(), bytes, &findings.events)?;
            sink(Ok((recording, findings)));
        }
        Err(error) => sink(Err(error)),
    }
    Ok(())
}

/// The path as text that reads back as the same path.
fn cell_of(path: &Path) -> Result<&str> {
    let is_plain = |text: &&str| text.trim() == *text && !text.contains(['\n', '\r', '\u{fffd}']);
    (path.to_str().filter(is_plain)).ok_or_else(|| Error::Recording {
        name: format!("{path:?}"),
        cause: "a table needs a path in UTF-8, on one line and with no space at either end".into(),
    })
}
