//! The arguments with which `spot` and `identify` write a survey's table.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use birdsong::Source;
use birdsong::batch::checksum;
use birdsong::io::jiff::tz::TimeZone;
use birdsong::io::{FileTable, TimeFormat, parse_zone};
use birdsong::survey::{Added, Run, Sites, TableOptions, Tabulator, record_path};

use crate::outputs::{Content, Outputs, overwrite};
use crate::print::counted;
use crate::{Console, Outcome};

/// Where the table goes, and how its sites and times are known.
#[derive(clap::Args, Debug)]
pub struct TableArgs {
    /// Write all detections to one table, for `review` and `report`. NAME.recordings.csv beside it
    /// lists the recordings. Repeat the command to finish an interrupted run or add new recordings;
    /// --force starts again
    #[arg(long, value_name = "CSV")]
    pub table: Option<PathBuf>,
    /// The site of all the recordings [default: the name of each one's folder]
    #[arg(long, value_name = "NAME", requires = "table")]
    site: Option<String>,
    /// A table that gives each recording's site, in the columns file and site. A row may name a
    /// whole folder
    #[arg(long, value_name = "CSV", requires = "table", conflicts_with = "site")]
    sites: Option<PathBuf>,
    /// The time zone of recordings that do not state one, such as UTC, +10 or Europe/Paris
    #[arg(long, requires = "table", allow_hyphen_values = true, value_parser = parse_zone)]
    zone: Option<TimeZone>,
    /// How to read the time from file names, in strftime notation, such as %y%m%d_%H%M
    #[arg(long, value_name = "PATTERN", requires = "table")]
    time_format: Option<TimeFormat>,
}

/// What is searched, and with what.
pub struct Search<'a> {
    pub model: &'a Path,
    pub labels: Vec<String>,
    /// The command's other flags that change the scores.
    pub settings: String,
    pub threshold: f64,
    pub sources: &'a [Source],
    pub channel: Option<usize>,
    pub force: bool,
}

impl TableArgs {
    /// Checks that the table can be written, and returns its path and options. `None` if no table
    /// was asked for, or there are no recordings.
    pub fn plan(
        &self,
        inputs: &[impl AsRef<Path>],
        sources: &[Source],
        force: bool,
        console: &Console,
    ) -> Outcome<Option<(&Path, TableOptions)>> {
        let Some(table) = &self.table else {
            return Ok(None);
        };
        let inputs = inputs
            .iter()
            .map(AsRef::as_ref)
            .chain(self.sites.as_deref());
        let mut outputs = inputs.fold(Outputs::new(force, console), Outputs::sparing);
        for path in [table, &record_path(table)] {
            outputs.claim_to_resume(path, Content::Text)?;
        }
        let options = TableOptions {
            sites: match (&self.site, &self.sites) {
                (Some(site), _) => Sites::Named(site.clone()),
                (_, Some(table)) => Sites::Listed(FileTable::read(table, &["site"])?),
                _ => Sites::Folder,
            },
            zone: self.zone.clone(),
            time_format: self.time_format.clone(),
            overwrite: overwrite(force),
            ..TableOptions::default()
        };
        if matches!(options.sites, Sites::Folder) {
            console.warn(merged_sites(sources));
        }
        Ok((!sources.is_empty()).then_some((table, options)))
    }

    /// Starts or resumes the table of a search.
    pub fn open(&self, search: Search<'_>, console: &Console) -> Outcome<Option<Tabulator>> {
        let Some((table, options)) =
            self.plan(&[search.model], search.sources, search.force, console)?
        else {
            return Ok(None);
        };
        let name = search.model.file_name().unwrap_or_default();
        let checksum = checksum(search.model).unwrap_or_default();
        let run = Run {
            model: name.display().to_string(),
            model_checksum: format!("crc {checksum}{}", search.settings),
            threshold: search.threshold.max(-1e6),
            channel: search.channel,
            labels: search.labels,
        };
        let options = TableOptions { run, ..options };
        Ok(Some(Tabulator::for_sources(
            table,
            search.sources,
            &options,
        )?))
    }

    /// Says what a run did to the table.
    pub fn report(&self, added: Option<&Added>, console: &Console) {
        let Some((path, added)) = self.table.as_ref().zip(added) else {
            return;
        };
        console.warn(&added.warnings);
        console.warn(added.doubts.first().map(|first| {
            let count = counted(added.doubts.len(), "recording");
            format!("{first}; the time of {count} is in doubt, and left empty until --time-format says how to read the name")
        }));
        console.warn((added.untimed > 0).then(|| {
            let count = counted(added.untimed, "recording");
            format!("found no time in the metadata or the name of {count}; give --time-format if the name holds one")
        }));
        let rows = counted(added.rows, "row");
        let recordings = counted(added.recordings, "recording");
        console.note(format_args!(
            "{}: added {rows} from {recordings}",
            path.display()
        ));
    }
}

/// A warning wherever different folders have the same name and so count as one site, as
/// `north/card1` and `south/card1` do.
fn merged_sites(sources: &[Source]) -> Vec<String> {
    let mut folders = BTreeMap::<String, BTreeSet<&Path>>::new();
    // It is enough to check one recording in each folder.
    let mut seen = BTreeSet::new();
    for path in sources
        .iter()
        .filter_map(Source::path)
        .filter(|path| seen.insert(path.parent()))
    {
        if let Ok(site) = Sites::Folder.of(path) {
            let folder = path.ancestors().find(|folder| folder.ends_with(&site));
            folders.entry(site).or_default().extend(folder);
        }
    }
    let warning = |(site, folders): (String, BTreeSet<&Path>)| {
        let mut folders = folders.into_iter().map(Path::display);
        let (first, second) = (folders.next()?, folders.next()?);
        Some(format!(
            "{first} and {second} count as one site, {site}; use --sites to keep them apart"
        ))
    };
    folders.into_iter().filter_map(warning).collect()
}
