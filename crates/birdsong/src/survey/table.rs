//! Reads and joins the tables of a survey.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use birdsong_io::{ClockTime, Sheet, normalised};

use super::overlaps;
use crate::batch::table::record::{self, Entry, Run, SurveyRecording, read_time, record_path};
use crate::corpus::detection::{Detection, Names};
use crate::error::{Error, Result, counted};
use crate::sound::identity::place;

/// The detections of one model in an archive, and the sound that was searched for them.
///
/// The [module](super) has an example.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Survey {
    /// Every row, in the order of the tables.
    pub detections: Vec<Detection>,
    /// Every recording that was searched, with or without a detection. `None` if a table has no
    /// record, since its recordings without detections are then unknown.
    pub recordings: Option<Vec<SurveyRecording>>,
    /// The model and the highest of the runs' thresholds, if a table has a record.
    pub run: Option<Run>,
    /// The classes, in alphabetical order.
    pub labels: Vec<String>,
    /// Problems that did not stop the tables from being read.
    pub warnings: Vec<String>,
}

impl Survey {
    /// Joins tables of up to 1 GiB each, and reads the [record](record_path) beside each. Records
    /// among `tables` are skipped, so you can pass all the files of a folder.
    ///
    /// Sites and times are taken from the record if there is one. It is an error if the tables come
    /// from different models, or list a recording twice.
    pub fn read(tables: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        let tables = Vec::from_iter(tables.into_iter().map(|path| path.as_ref().to_owned()));
        let records: HashSet<PathBuf> = tables.iter().map(record_path).collect();
        let mut reader = Reader::default();
        reader.survey.recordings = Some(Vec::new());
        for table in tables.iter().filter(|table| !records.contains(*table)) {
            reader.add(table)?;
        }
        let mut survey = reader.survey;
        let found: HashSet<&str> = survey.detections.iter().map(|row| &*row.label).collect();
        reader.labels.extend(found.into_iter().map(String::from));
        survey.labels = reader.labels.into_iter().collect();
        if let Some(run) = &mut survey.run {
            run.labels.clone_from(&survey.labels);
            if let Some(lowest) = reader
                .lowest_threshold
                .filter(|&lowest| lowest < run.threshold)
            {
                survey.warnings.push(format!(
                    "the tables were made with thresholds from {lowest} to {0}, so rows below {0} are not counted in any of them",
                    run.threshold
                ));
            }
        }
        survey.warnings.extend(overlaps::warnings(
            survey.recordings.as_deref().unwrap_or_default(),
        ));
        Ok(survey)
    }

    /// The default threshold for counting calls: zero, or the run's threshold if that is higher.
    /// For an imported table it is the lowest score, so that every row counts.
    pub fn usual_threshold(&self) -> f64 {
        match &self.run {
            Some(run) if run.is_imported() => {
                let scores = self.detections.iter().map(|row| row.score);
                scores.reduce(f64::min).unwrap_or(0.0).max(run.threshold)
            }
            run => run.as_ref().map_or(0.0, |run| run.threshold.max(0.0)),
        }
    }
}

#[derive(Default)]
struct Reader<'a> {
    survey: Survey,
    names: Names,
    labels: BTreeSet<String>,
    lowest_threshold: Option<f64>,
    /// The table that each recording is in, by its [`place`].
    tables: HashMap<PathBuf, &'a Path>,
}

impl<'a> Reader<'a> {
    fn add(&mut self, table: &'a Path) -> Result<()> {
        let sheet = Sheet::read(
            table,
            &["file", "site", "time", "start", "end", "label", "score"],
        )?;
        let record = record_path(table);
        if record.exists() {
            let record = Sheet::read(record, &Vec::from_iter(record::COLUMNS.split(',')))?;
            return self.add_recorded(table, &sheet, Entry::read_all(&record)?);
        }
        self.survey.recordings = None;
        let record = record.display();
        self.warn(
            table,
            format!("there is no {record}, so the hours recorded are unknown"),
        );
        let mut files = HashSet::new();
        for row in sheet.rows() {
            let row = row?;
            let detection = Detection {
                time: read_time(&row)?,
                ..Detection::read(&row, &mut self.names)?
            };
            if files.insert(detection.file.clone()) {
                self.claim(&detection.file, table)?;
            }
            self.survey.detections.push(detection);
        }
        Ok(())
    }

    fn add_recorded(&mut self, table: &'a Path, sheet: &Sheet, entries: Vec<Entry>) -> Result<()> {
        for entry in &entries {
            self.claim(&entry.recording.file, table)?;
            self.join(&entry.run, table)?;
        }
        let recordings = entries.iter().map(|entry| &entry.recording);
        let checksum = |entry: &Entry| entry.identity?.checksum().map(Arc::<str>::from);
        let files = recordings.clone().map(|one| normalised(&one.file));
        let known = recordings.clone().zip(entries.iter().map(checksum));
        let by_file: HashMap<_, _> = files.zip(known).collect();
        let (mut rows, mut strays, mut moved, mut retimed) = (0, 0, 0, 0);
        for row in sheet.rows() {
            let row = row?;
            let mut detection = Detection::read(&row, &mut self.names)?;
            let Some((recording, checksum)) = by_file.get(&normalised(&detection.file)) else {
                strays += 1;
                continue;
            };
            if detection.start > recording.seconds + 1.0 {
                let (start, seconds) = (detection.start, recording.seconds);
                let why = format!("the start at {start} s is past the recording's {seconds} s");
                return Err(row.fault(why).into());
            }
            moved += usize::from(detection.site != recording.site);
            recording.place(&mut detection);
            // A spreadsheet may have dropped the seconds and the zone, or rewritten the time wholly.
            let is_other = |own: ClockTime| {
                detection
                    .time
                    .is_none_or(|time| time.local.duration_since(own.local).as_secs().abs() >= 60)
            };
            retimed += usize::from(read_time(&row).is_ok_and(|own| own.is_some_and(is_other)));
            detection.checksum.clone_from(checksum);
            self.survey.detections.push(detection);
            rows += 1;
        }
        let written = (entries.iter()).fold(0, |sum: usize, entry| sum.saturating_add(entry.rows));
        if rows != written {
            let rows = counted(rows, "row", "rows");
            self.warn(table, format!("has {rows} where its run wrote {written}"));
        }
        if strays > 0 {
            let rows = counted(strays, "row is", "rows are");
            let why =
                "because the table's list of recordings lacks their files; was the run finished?";
            self.warn(table, format!("{rows} left out {why}"));
        }
        for (count, what) in [(moved, "site"), (retimed, "time")] {
            if count > 0 {
                let rows = counted(count, "row has", "rows have");
                let used = "than the table's list of recordings gives; the list's is used";
                self.warn(table, format!("{rows} another {what} {used}"));
            }
        }
        if let Some(all) = &mut self.survey.recordings {
            all.extend(recordings.cloned());
        }
        Ok(())
    }

    /// Notes which table a recording is in. It is an error if it is in one already.
    fn claim(&mut self, file: &str, table: &'a Path) -> Result<()> {
        match self.tables.insert(place(file), table) {
            None => Ok(()),
            Some(other) => Err(Error::Table {
                path: table.to_owned(),
                cause: format!(
                    "{file} is in {} already, and would count twice",
                    other.display()
                ),
            }),
        }
    }

    fn join(&mut self, run: &Run, table: &Path) -> Result<()> {
        let joined = self.survey.run.get_or_insert_with(|| run.clone());
        if joined.model_checksum != run.model_checksum {
            return Err(Error::Table {
                path: table.to_owned(),
                cause: "was made with a different model from the tables before it".into(),
            });
        }
        joined.threshold = joined.threshold.max(run.threshold);
        let lowest = self.lowest_threshold.get_or_insert(run.threshold);
        *lowest = lowest.min(run.threshold);
        (self.labels).extend(run.labels.iter().map(|label| normalised(label.trim())));
        Ok(())
    }

    fn warn(&mut self, table: &Path, what: String) {
        (self.survey.warnings).push(format!("{}: {what}", table.display()));
    }
}
