//! A table's record: a second CSV file that lists each recording that was searched, with the model
//! and the settings.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use birdsong_io::{ClockTime, Sheet, SheetRow, csv_cell};

use crate::corpus::detection::{Detection, MAX_SECONDS, or_empty};
use crate::error::Result;
use crate::sound::identity::Identity;

/// The columns that a record must have.
pub(crate) const COLUMNS: &str =
    "file,site,time,seconds,bytes,rows,model,model_checksum,threshold,channel,labels";
/// The columns that are written.
pub(super) const HEADER: &str = "file,site,time,seconds,bytes,rows,model,model_checksum,threshold,channel,labels,fingerprint,time_expansion";

/// Where the record of a table is: `owls.recordings.csv` for `owls.csv`. Any other extension
/// is kept, so that `night.1` and `night.2` have a record each.
pub fn record_path(table: impl AsRef<Path>) -> PathBuf {
    let table = table.as_ref();
    match table.extension() {
        Some(other) if !other.eq_ignore_ascii_case("csv") => {
            let mut name = table.as_os_str().to_owned();
            name.push(".recordings.csv");
            name.into()
        }
        _ => table.with_extension("recordings.csv"),
    }
}

/// The model and the settings that a table's rows were found with.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Run {
    /// The model's name, for people.
    pub model: String,
    /// Any text that differs from model to model. Runs that differ in it are not mixed.
    pub model_checksum: String,
    /// The lowest score that gets a row.
    pub threshold: f64,
    /// The channel to listen to, counted from 1. By default all are mixed.
    pub channel: Option<usize>,
    /// The model's classes, so that one that is never found is counted as zero.
    pub labels: Vec<String>,
}

impl Run {
    /// The `model_checksum` of results that were imported from another detector.
    pub(crate) const IMPORTED: &str = "imported";

    /// Whether the rows were imported from another detector, so that a score of zero is not their
    /// threshold.
    pub fn is_imported(&self) -> bool {
        self.model_checksum == Self::IMPORTED
    }
}

/// A recording that was searched.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SurveyRecording {
    /// Its path, as in [`Detection::file`](Detection::file).
    pub file: Arc<str>,
    /// Where it was made.
    pub site: Arc<str>,
    /// When it starts, if that is known.
    pub time: Option<ClockTime>,
    /// The length of its file in seconds.
    pub seconds: f64,
    /// The factor by which the recorder slowed the sound down, as bat detectors do. Usually 1.
    pub time_expansion: f64,
}

impl SurveyRecording {
    /// Sets a row's path, site and time from this recording.
    pub(crate) fn place(&self, row: &mut Detection) {
        (row.file, row.site) = (self.file.clone(), self.site.clone());
        row.time = self.time_at(row.start);
    }

    /// The date and time at `seconds` into the file.
    pub(crate) fn time_at(&self, seconds: f64) -> Option<ClockTime> {
        self.time
            .map(|time| time.after(seconds / self.time_expansion))
    }

    /// Its length in real time, with any time expansion undone.
    pub(crate) fn clock_seconds(&self) -> f64 {
        self.seconds / self.time_expansion
    }
}

/// A row of the record.
#[derive(Debug)]
pub(crate) struct Entry {
    pub recording: SurveyRecording,
    /// The size of its file.
    pub bytes: u64,
    /// `None` if the source was not a file, or if the record has no column `fingerprint`.
    pub identity: Option<Identity>,
    /// How many rows of the table belong to it.
    pub rows: usize,
    /// Only a record's first row holds the labels, as there may be thousands.
    pub run: Run,
}

impl Entry {
    pub fn read_all(sheet: &Sheet) -> Result<Vec<Self>> {
        sheet.rows().map(|row| Self::read(&row?)).collect()
    }

    fn read(row: &SheetRow<'_>) -> Result<Self> {
        let number = |name: &str| {
            let missing = || row.fault(format!("the column {name} is empty"));
            row.number(name)?.ok_or_else(missing)
        };
        let seconds = row.seconds("seconds")?;
        if !(0.0..=MAX_SECONDS).contains(&seconds) {
            return Err(row.fault(format!("no recording lasts {seconds} s")).into());
        }
        let labels = serde_json::from_str(row.filled("labels").unwrap_or("[]"));
        Ok(Self {
            recording: SurveyRecording {
                file: row.text("file").into(),
                site: row.text("site").into(),
                time: read_time(row)?,
                seconds,
                time_expansion: row.number("time_expansion")?.unwrap_or(1.0).max(1.0),
            },
            bytes: number("bytes")? as u64,
            identity: Identity::parse(row.text("fingerprint")),
            rows: number("rows")? as usize,
            run: Run {
                model: row.text("model").into(),
                model_checksum: row.text("model_checksum").into(),
                threshold: number("threshold")?,
                channel: row.number("channel")?.map(|channel| channel as usize),
                labels: labels.map_err(|_| row.fault("the labels are not a list in JSON"))?,
            },
        })
    }

    /// Its cells under [`HEADER`].
    pub fn cells(&self) -> String {
        let Self {
            recording,
            bytes,
            identity,
            rows,
            run,
        } = self;
        let labels = (!run.labels.is_empty()).then(|| serde_json::json!(run.labels));
        let cells = [
            recording.file.to_string(),
            recording.site.to_string(),
            or_empty(recording.time),
            format!("{:.4}", recording.seconds),
            bytes.to_string(),
            rows.to_string(),
            run.model.clone(),
            run.model_checksum.clone(),
            run.threshold.to_string(),
            or_empty(run.channel),
            or_empty(labels),
            or_empty(*identity),
            or_empty(Some(recording.time_expansion).filter(|&factor| factor != 1.0)),
        ];
        cells.each_ref().map(|text| csv_cell(text)).join(",")
    }
}

pub(crate) fn read_time(row: &SheetRow<'_>) -> Result<Option<ClockTime>> {
    let time = row.filled("time").map(str::parse::<ClockTime>).transpose();
    Ok(time.map_err(|cause| row.fault(cause.to_string()))?)
}
