//! The arguments with which `spot` and `identify` write a survey's table.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use birdsong::events::survey::{
    Findings, Run, Sites, SurveyRecording, TableOptions, Tabulator, record_path,
};
use birdsong::io::jiff::tz::TimeZone;
use birdsong::io::{FileTable, Overwrite, RecordingPath, parse_zone};

use crate::outputs::{Cause, Content, Outputs, Refusal};
use crate::print::counted;
use crate::run_log::model_fingerprint;
use crate::{Console, Outcome};

/// Where the table goes, and how its sites and times are known.
#[derive(clap::Args, Debug)]
pub struct TableArgs {
    /// Write one table for the run, for `review` and `report`, and NAME.recordings.csv beside it.
    /// The same command finishes an interrupted run or adds new recordings; --force starts again
    #[arg(long, value_name = "CSV")]
    table: Option<PathBuf>,
    /// The site of all the recordings [default: the name of each one's folder]
    #[arg(long, value_name = "NAME", requires = "table")]
    site: Option<String>,
    /// A table with the columns file and site. A row may name a folder
    #[arg(long, value_name = "CSV", requires = "table", conflicts_with = "site")]
    sites: Option<PathBuf>,
    /// The zone of the clocks that state none, such as UTC, +10 or Europe/Paris
    #[arg(long, requires = "table", allow_hyphen_values = true, value_parser = parse_zone)]
    zone: Option<TimeZone>,
}

/// What is searched, and with what.
pub struct Search<'a> {
    pub model: &'a Path,
    pub labels: Vec<String>,
    /// The command's other flags that change the scores.
    pub settings: String,
    pub threshold: f64,
    pub recordings: &'a [RecordingPath],
    pub channel: Option<usize>,
    pub force: bool,
}

impl TableArgs {
    /// Starts the table or takes it up again, if one was asked for and there are recordings.
    pub fn open<'a>(
        &'a self,
        search: Search<'_>,
        console: &'a Console,
    ) -> Outcome<Option<OpenTable<'a>>> {
        let Some(table) = &self.table else {
            return Ok(None);
        };
        let mut outputs = Outputs::new(search.force, console).sparing(search.model);
        if let Some(sites) = &self.sites {
            outputs = outputs.sparing(sites);
        }
        for path in [table, &record_path(table)] {
            match outputs.claim(path, Content::Text) {
                Err(Refusal {
                    cause: Cause::Exists(_),
                    ..
                }) => {}
                claimed => claimed?,
            }
        }
        let options = self.options(&search)?;
        if search.recordings.is_empty() {
            return Ok(None);
        }
        if matches!(options.sites, Sites::Folder) {
            console.warn(merged_sites(search.recordings));
        }
        Ok(Some(OpenTable {
            path: table,
            tabulator: Tabulator::open(table, search.recordings, &options)?,
            tally: Tally::default(),
            console,
        }))
    }

    fn options(&self, search: &Search<'_>) -> Outcome<TableOptions> {
        let model = search.model.file_name().unwrap_or_default();
        let mut options = TableOptions::new(Run {
            model: model.display().to_string(),
            model_checksum: format!("crc {}{}", model_fingerprint(search.model), search.settings),
            threshold: search.threshold.max(-1e6),
            channel: search.channel,
            labels: search.labels.clone(),
        });
        options.zone.clone_from(&self.zone);
        options.sites = match (&self.site, &self.sites) {
            (Some(site), _) => Sites::Named(site.clone()),
            (_, Some(table)) => Sites::Listed(FileTable::read(table, &["site"])?),
            _ => Sites::Folder,
        };
        if search.force {
            options.overwrite = Overwrite::Allow;
        }
        Ok(options)
    }
}

/// A table that is being written.
pub struct OpenTable<'a> {
    path: &'a Path,
    tabulator: Tabulator,
    tally: Tally,
    console: &'a Console,
}

impl OpenTable<'_> {
    /// Adds what a search for another output found, unless the table has that recording.
    pub fn add(&mut self, path: &Path, findings: Findings) -> Outcome {
        let count = |outcome| self.tally.count(outcome, self.console);
        Ok(self.tabulator.add(path, findings, count)?)
    }

    /// Searches those of `unsearched` that the table lacks, and says what was added in all.
    pub fn finish(
        mut self,
        unsearched: &[RecordingPath],
        find: impl Fn(&Path) -> birdsong::Result<Findings> + Sync,
    ) -> Outcome {
        let console = self.console;
        let count = |outcome| self.tally.count(outcome, console);
        (self.tabulator).search(unsearched, console.progress(), find, count)?;
        let Tally {
            recordings,
            rows,
            untimed,
        } = self.tally;
        console.warn((untimed > 0).then(|| {
            format!(
                "found no time in the metadata or the name of {}",
                counted(untimed, "recording")
            )
        }));
        let table = self.path.display();
        console.note(format_args!(
            "{table}: added {} from {}",
            counted(rows, "row"),
            counted(recordings, "recording")
        ));
        Ok(())
    }
}

/// What has been added to a table.
#[derive(Default)]
struct Tally {
    recordings: usize,
    rows: usize,
    untimed: usize,
}

impl Tally {
    fn count(&mut self, outcome: birdsong::Result<(SurveyRecording, Findings)>, console: &Console) {
        match outcome {
            Ok((recording, findings)) => {
                self.recordings += 1;
                self.rows += findings.events.len();
                self.untimed += usize::from(recording.time.is_none());
                console.warn(findings.warnings);
            }
            Err(error) => console.fail(error),
        }
    }
}

/// A warning for each site that several folders give their name to, as `north/card1` and
/// `south/card1` do.
fn merged_sites(recordings: &[RecordingPath]) -> Vec<String> {
    let mut folders = BTreeMap::<String, BTreeSet<&Path>>::new();
    for RecordingPath { path, .. } in recordings {
        if let Ok(site) = Sites::Folder.of(path) {
            let folder = path.ancestors().find(|folder| folder.ends_with(&site));
            folders.entry(site).or_default().extend(folder);
        }
    }
    let warning = |(site, folders): (String, BTreeSet<&Path>)| {
        let mut folders = folders.into_iter().map(Path::display);
        let (first, second) = (folders.next()?, folders.next()?);
        Some(format!(
            "{first} and {second} count as one site, {site}; --sites can part them"
        ))
    };
    folders.into_iter().filter_map(warning).collect()
}
