//! Turns another detector's results into a survey's table.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use birdsong_io::{
    ErrorKind, LabelOptions, Overwrite, RecordingIndex, RecordingPath, Segment, read_labels,
};

use crate::batch::results::Event;
use crate::batch::table::findings::Findings;
use crate::batch::table::record::Run;
use crate::batch::table::{Added, TableOptions, Tabulator};
use crate::corpus::annotated::Annotated;
use crate::corpus::load::LoadReport;
use crate::error::{Error, Result, counted};
use crate::progress::Progress;
use crate::sort::sort_by;
use crate::sound::source::Source;

/// The results of BirdNET, Kaleidoscope or any other detector whose tables [`io`](birdsong_io)
/// reads, matched to the recordings that it searched.
///
/// ```no_run
/// use birdsong::survey::{Import, TableOptions};
/// use birdsong::{LoadReport, Progress};
///
/// let (recordings, mut report) = (birdsong::io::find_recordings(["survey"]).recordings, LoadReport::default());
/// let results = Import::read(["BirdNET_CombinedTable.csv"], &recordings, &Default::default(), &mut report)?;
/// results.write("birds.csv", &TableOptions::default(), Progress::SILENT, &mut report)?;
/// # Ok::<(), birdsong::Error>(())
/// ```
#[derive(Debug)]
pub struct Import<'a> {
    recordings: &'a [RecordingPath],
    events: HashMap<&'a Path, Vec<Event>>,
}

impl<'a> Import<'a> {
    /// Reads tables, or the tables in folders. A row without a score gets 1. A row that is in two
    /// tables counts once, with the higher score.
    ///
    /// A table that cannot be read is an error, since its recordings would seem to hold no call.
    /// Rows whose recording is missing are added to `report`.
    pub fn read(
        tables: impl IntoIterator<Item = impl AsRef<Path>>,
        recordings: &'a [RecordingPath],
        options: &LabelOptions,
        report: &mut LoadReport,
    ) -> Result<Self> {
        let (index, mut events) = (RecordingIndex::new(recordings), HashMap::<_, Vec<_>>::new());
        let mut files = Vec::new();
        for table in tables {
            list(table.as_ref(), true, &mut files)?;
        }
        if files.is_empty() {
            return Err(Error::NotEnoughData("there is no table to import".into()));
        }
        for (table, is_given) in files {
            let labels = match read_labels(&table, options) {
                // BirdNET leaves a table of its settings among its results.
                Err(error) if !is_given && matches!(error.kind(), ErrorKind::NotLabels) => {
                    report.warnings.push(format!("{error}, and was skipped"));
                    continue;
                }
                labels => labels?,
            };
            report
                .warnings
                .extend(labels.warnings.iter().map(ToString::to_string));
            let fault = |cause| Error::Table {
                path: table.clone(),
                cause,
            };
            if let Some(row) = labels.segments.iter().find(|row| row.label.is_empty()) {
                return Err(fault(format!(
                    "the row on line {} has no label",
                    row.line.unwrap_or(0)
                )));
            }
            if !labels.other_rows.is_empty() {
                let rows = counted(labels.other_rows.len(), "row is", "rows are");
                report.warnings.push(
                    fault(format!("{rows} marked as rejected or unsure, and left out")).to_string(),
                );
            }
            let (matched, unmatched) = match_rows(&labels.segments, &table, &index, recordings)?;
            // If every row has the same band, it is the detector's range and not a box around the
            // call.
            let has_boxes = labels
                .segments
                .windows(2)
                .any(|pair| pair[0].band != pair[1].band);
            for (path, row) in matched {
                events.entry(path).or_default().push(event(row, has_boxes));
            }
            if let Some(first) = unmatched.first() {
                let name = first
                    .recording
                    .as_deref()
                    .unwrap_or("the one that the table is named after");
                let rows = counted(unmatched.len(), "row is", "rows are");
                report.failures.push(fault(format!(
                    "{rows} left out because no recording matches, such as {name}"
                )));
            }
        }
        for own in events.values_mut() {
            sort_by(own, |one: &Event, other| {
                (one.start.total_cmp(&other.start))
                    .then(one.end.total_cmp(&other.end))
                    .then(one.label.cmp(&other.label))
                    .then(other.score.total_cmp(&one.score))
            });
            own.dedup_by(|one, other| {
                (one.start, one.end, &one.label) == (other.start, other.end, &other.label)
            });
        }
        Ok(Self { recordings, events })
    }

    /// Writes a table and its record, with the effort of every recording. `options.run` is not
    /// used. A recording that cannot be read, or is shorter than its rows, is added to `report`.
    pub fn write(
        &self,
        table: impl AsRef<Path>,
        options: &TableOptions,
        progress: Progress<'_>,
        report: &mut LoadReport,
    ) -> Result<Added> {
        let table = table.as_ref();
        // An existing table cannot be resumed: its recordings would be skipped, and their new rows
        // lost.
        if options.overwrite == Overwrite::Never && table.exists() {
            return Err(birdsong_io::Error::new(table, ErrorKind::AlreadyExists).into());
        }
        let events = self.events.values().flatten();
        let labels: BTreeSet<_> = events.map(|event| event.label.clone()).collect();
        let run = Run {
            model: "another detector".into(),
            model_checksum: Run::IMPORTED.into(),
            threshold: -1e6,
            channel: None,
            labels: labels.into_iter().collect(),
        };
        let findings = |path: &Path| {
            let seconds = Annotated::new(Source::file(path), Vec::new())?.seconds();
            let mut events = self.events.get(path).cloned().unwrap_or_default();
            if let Some(Event { start, .. }) = events.last().filter(|last| last.start >= seconds) {
                return Err(Error::recording(
                    path.display(),
                    format!("lasts {seconds:.1} s, but has a row at {start} s"),
                ));
            }
            events
                .iter_mut()
                .for_each(|event| event.end = event.end.min(seconds));
            Ok(Findings {
                events,
                seconds,
                warnings: Vec::new(),
            })
        };
        let options = TableOptions {
            run,
            ..options.clone()
        };
        let mut table = Tabulator::open(table, self.recordings, &options)?;
        table.search(self.recordings, progress, findings, |outcome| {
            report.failures.extend(outcome.err())
        })?;
        Ok(table.added().clone())
    }
}

type Matched<'a, 'r> = Vec<(&'a Path, &'r Segment)>;

/// The rows of a table that have a recording, and those that have none.
///
/// Recorders on one schedule give their files the same names, so a row from a different folder
/// normally has no recording. Folders are ignored only if no row's folder matches and each
/// recording is named by only one path, as when the files were copied to a new folder.
fn match_rows<'a, 'r>(
    rows: &'r [Segment],
    table: &Path,
    index: &RecordingIndex,
    recordings: &'a [RecordingPath],
) -> Result<(Matched<'a, 'r>, Vec<&'r Segment>)> {
    let name = |row: &'r Segment| (&row.recording, &row.recording_path);
    let mut owners = HashMap::new();
    for row in rows {
        if let Entry::Vacant(entry) = owners.entry(name(row)) {
            let path = index
                .find(table, row)?
                .map(|owner| recordings[owner].path.as_path());
            entry.insert(path.map(|path| (path, RecordingIndex::is_in_folder_of(row, path))));
        }
    }
    let mut seen = HashSet::new();
    let mut with_folders = owners.values().flatten().filter(|(_, fits)| fits.is_some());
    let folders_matter = with_folders.any(|&(path, fits)| fits == Some(true) || !seen.insert(path));
    let (mut matched, mut unmatched) = (Vec::new(), Vec::new());
    for row in rows {
        match owners[&name(row)] {
            Some((path, fits)) if !(folders_matter && fits == Some(false)) => {
                matched.push((path, row))
            }
            _ => unmatched.push(row),
        }
    }
    Ok((matched, unmatched))
}

fn event(row: &Segment, has_box: bool) -> Event {
    Event {
        band: row.band.filter(|band| has_box && band.has_high_limit()),
        ..Event::new(row.start, row.end, &row.label, row.score.unwrap_or(1.0))
    }
}

/// Adds a table, or all the tables below a folder, each with whether the caller named it directly.
fn list(path: &Path, is_given: bool, files: &mut Vec<(PathBuf, bool)>) -> Result<()> {
    if !path.is_dir() {
        files.extend(
            (is_given || RecordingIndex::is_table(path)).then(|| (path.to_owned(), is_given)),
        );
    } else if is_given || !path.is_symlink() {
        let entries = path
            .read_dir()
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let entries: BTreeSet<PathBuf> = entries.map_err(Error::file(path))?;
        for entry in entries
            .iter()
            .filter(|entry| !birdsong_io::is_hidden(entry))
        {
            list(entry, false, files)?;
        }
    }
    Ok(())
}
