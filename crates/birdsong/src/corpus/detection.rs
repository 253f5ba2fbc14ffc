//! A row of a survey's table.

use std::collections::HashSet;
use std::fmt::Display;
use std::sync::Arc;

use birdsong_io::{Band, ClockTime, SheetRow, csv_cell, normalised};

use crate::corpus::marks::is_same_sound;
use crate::error::Result;

pub(crate) const HEADER: &str = "file,site,time,start,end,label,score,low_hz,high_hz,channel";
/// Written before a checksum, so that a spreadsheet does not read it as a time.
pub(crate) const CHECKSUM_PREFIX: &str = "crc ";
/// The latest time that a row may have. A later one is probably a number whose decimal mark was
/// lost.
pub(crate) const MAX_SECONDS: f64 = 366.0 * 86_400.0;

/// A call, or a candidate for one.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Detection {
    /// The path of its recording, relative to the working directory of the run unless it is
    /// absolute.
    pub file: Arc<str>,
    /// The site where the recording was made.
    pub site: Arc<str>,
    /// When it starts by the recorder's clock, if that is known.
    pub time: Option<ClockTime>,
    /// Seconds from the start of the recording.
    pub start: f64,
    /// Seconds from the start of the recording.
    pub end: f64,
    /// Its class.
    pub label: Arc<str>,
    /// The higher, the surer. A model's own threshold is at zero.
    pub score: f64,
    /// Its frequencies, if they were measured.
    pub band: Option<Band>,
    /// The channel that was searched, counted from 1, unless all were mixed.
    pub channel: Option<usize>,
    /// The [checksum](crate::batch::checksum) of its recording, if the table's record has that.
    pub checksum: Option<Arc<str>>,
}

impl Detection {
    /// Reads a row, except for its clock time. A spreadsheet may have reformatted that, and most
    /// callers do not need it.
    pub(crate) fn read(row: &SheetRow<'_>, names: &mut Names) -> Result<Self> {
        let (start, end) = (row.seconds("start")?, row.seconds("end")?);
        if !(0.0 <= start && start < end && end <= MAX_SECONDS) {
            let why = format!("{start} to {end} s is not a stretch of a recording");
            return Err(row.fault(why).into());
        }
        let missing = |name| row.fault(format!("the {name} is missing"));
        if let Some(name) = ["file", "label"]
            .iter()
            .find(|name| row.text(name).is_empty())
        {
            return Err(missing(name).into());
        }
        let band = row.number("low_hz")?.zip(row.number("high_hz")?);
        Ok(Self {
            file: names.shared(row.text("file")),
            site: names.shared(row.text("site")),
            time: None,
            start,
            end,
            label: names.shared(&normalised(row.text("label"))),
            score: row.number("score")?.ok_or_else(|| missing(&"score"))?,
            band: band
                .filter(|&(low_hz, high_hz)| 0.0 <= low_hz && low_hz < high_hz)
                .map(|(low_hz, high_hz)| Band { low_hz, high_hz }),
            channel: row.number("channel")?.map(|channel| channel as usize),
            checksum: row
                .text("checksum")
                .strip_prefix(CHECKSUM_PREFIX)
                .map(|text| names.shared(text)),
        })
    }

    /// Its cells, in the order of [`HEADER`]. Numbers have four decimals, since a spreadsheet could
    /// take three for a group of thousands.
    pub(crate) fn cells(&self) -> [String; 10] {
        let [file, site, label] =
            [&self.file, &self.site, &self.label].map(|text| csv_cell(text).into_owned());
        let [start, end, score] =
            [self.start, self.end, self.score].map(|number| format!("{number:.4}"));
        let low_hz = or_empty(self.band.map(|band| band.low_hz.floor()));
        let high_hz = or_empty(self.band.map(|band| band.high_hz.ceil()));
        [
            file,
            site,
            or_empty(self.time),
            start,
            end,
            label,
            score,
            low_hz,
            high_hz,
            or_empty(self.channel),
        ]
    }

    pub(crate) fn line(&self) -> String {
        self.cells().join(",")
    }

    /// Whether two rows of one recording have the same label and mark the same sound, so that a
    /// verdict on one applies to the other.
    pub(crate) fn is_same_sound(&self, other: &Self) -> bool {
        self.label == other.label && is_same_sound(self.start..self.end, other.start..other.end)
    }
}

pub(crate) fn or_empty(value: Option<impl Display>) -> String {
    value.map_or_else(String::new, |value| value.to_string())
}

/// Interns strings, so that rows with the same file, site or label share one copy of it.
#[derive(Debug, Default)]
pub(crate) struct Names(HashSet<Arc<str>>);

impl Names {
    pub fn shared(&mut self, name: &str) -> Arc<str> {
        self.0.get(name).cloned().unwrap_or_else(|| {
            let name = Arc::<str>::from(name);
            self.0.insert(name.clone());
            name
        })
    }
}
