//! What each column of a table holds, told from the names that tools give them.

use super::numbers::is_missing;
use super::rows::Row;
use super::{Fault, position_of};
use crate::{ErrorKind, WarningKind};

// Names are in lower case without punctuation or unit, and the best come first.
const START: &[&str] = &[
    "begintime",
    "starttime",
    "start",
    "begin",
    "onset",
    "onsets",
    "onsettime",
    "timestart",
    "tmin",
    "xmin",
];
const END: &[&str] = &[
    "endtime",
    "end",
    "stoptime",
    "stop",
    "offset",
    "offsets",
    "offsettime",
    "timeend",
    "tmax",
    "xmax",
];
const DURATION: &[&str] = &["deltatime", "duration"];
const LOW: &[&str] = &[
    "lowfreq",
    "lowfrequency",
    "low",
    "bottomfreq",
    "minfreq",
    "freqlow",
    "freqmin",
    "fmin",
];
const HIGH: &[&str] = &[
    "highfreq",
    "highfrequency",
    "high",
    "topfreq",
    "maxfreq",
    "freqhigh",
    "freqmax",
    "fmax",
];
const SCORE: &[&str] = &["score", "confidence", "probability"];
pub(super) const RECORDING: &[&str] = &[
    "beginfile",
    "beginpath",
    "file",
    "files",
    "filename",
    "soundfile",
    "soundfiles",
    "audiofile",
    "audiofilename",
    "audiopath",
    "notatedpath",
    "filepath",
    "path",
    "recording",
];
const LABEL: &[&str] = &[
    "label",
    "labels",
    "annotation",
    "annotations",
    "commonname",
    "species",
    "speciescode",
    "scientificname",
    "class",
    "calltype",
    "syllable",
    "elm",
    "element",
    "eventlabel",
    "category",
    "tag",
    "tags",
    "cluster",
    "name",
    "text",
    "type",
];
/// BirdNET gives one label in three spellings.
const SPECIES_NAMES: &[&str] = &["commonname", "speciescode", "scientificname"];
/// Text that is not a label.
const OTHER_TEXT: &[&str] = &[
    "",
    "view",
    "endfile",
    "endpath",
    "notes",
    "comment",
    "comments",
    "remarks",
    "annotpath",
];

/// A column of numbers, with the factor that makes them seconds or hertz.
#[derive(Clone, Copy, Debug)]
pub(super) struct Measure {
    pub column: usize,
    pub scale: f64,
}

/// How a table gives the end of a segment.
#[derive(Clone, Copy, Debug)]
pub(super) enum End {
    Time(Measure),
    Duration(Measure),
}

/// A table's header.
#[derive(Debug)]
pub(super) struct Columns {
    pub header: Row,
    names: Vec<String>,
    pub start: Measure,
    pub end: End,
    /// Raven counts `start` through a sequence of files, and this within one.
    pub file_offset: Option<Measure>,
    pub low: Option<Measure>,
    pub high: Option<Measure>,
    pub score: Option<usize>,
    pub recording: Option<usize>,
}

impl Columns {
    /// Reads a row as a header, if it names a start and an end.
    pub fn from_header(header: Row) -> Option<Self> {
        let (names, scales): (Vec<_>, Vec<_>) = header.cells.iter().map(name_and_scale).unzip();
        let find = |known: &[&str]| {
            known
                .iter()
                .find_map(|known| names.iter().position(|name| name == known))
        };
        let measure = |known| {
            find(known).map(|column| Measure {
                column,
                scale: scales[column],
            })
        };
        Some(Self {
            start: measure(START)?,
            end: measure(END)
                .map(End::Time)
                .or(measure(DURATION).map(End::Duration))?,
            file_offset: measure(&["fileoffset"]),
            low: measure(LOW),
            // Alone, Raven's "Max Freq" is the loudest frequency and not a limit.
            high: measure(LOW).and(measure(HIGH)),
            score: find(SCORE),
            recording: find(RECORDING),
            header,
            names,
        })
    }

    /// The column with this name, in lower case without punctuation or unit.
    pub fn named(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|found| found == name)
    }

    /// The columns whose decimal marks matter.
    pub fn measures(&self) -> impl Iterator<Item = usize> {
        let (End::Time(end) | End::Duration(end)) = self.end;
        [
            Some(self.start),
            Some(end),
            self.file_offset,
            self.low,
            self.high,
        ]
        .into_iter()
        .flatten()
        .map(|measure| measure.column)
    }

    /// The column of labels, if there is one, and a warning if another might have been meant.
    pub fn label(
        &self,
        wanted: Option<&str>,
        rows: &[Row],
    ) -> Result<(Option<usize>, Option<WarningKind>), Fault> {
        let titles: Vec<&str> = self.header.cells.iter().collect();
        if let Some(wanted) = wanted {
            return Ok((Some(position_of(wanted, &titles)?), None));
        }
        let titles_of = |columns: &[usize]| {
            columns
                .iter()
                .map(|&column| titles[column].to_owned())
                .collect()
        };
        let mut known: Vec<usize> = LABEL
            .iter()
            .flat_map(|known| (0..titles.len()).filter(move |&column| self.names[column] == *known))
            .filter(|&column| rows.iter().any(|row| !row.cell(column).is_empty()))
            .collect();
        if let Some(&chosen) = known.first() {
            let is_species_name =
                |column: usize| SPECIES_NAMES.contains(&self.names[column].as_str());
            known.retain(|&other| {
                other != chosen && !(is_species_name(chosen) && is_species_name(other))
            });
            let warning = (!known.is_empty()).then(|| WarningKind::OtherLabels {
                chosen: titles[chosen].into(),
                others: titles_of(&known),
            });
            return Ok((Some(chosen), warning));
        }
        let worded: Vec<usize> = (0..titles.len())
            .filter(|&column| self.may_hold_labels(column, rows))
            .collect();
        match worded[..] {
            [] | [_] => Ok((worded.first().copied(), None)),
            _ => Err(ErrorKind::AmbiguousColumn(titles_of(&worded)).into()),
        }
    }

    /// Whether a column of unknown name holds words. Raven lets people name their own.
    fn may_hold_labels(&self, column: usize, rows: &[Row]) -> bool {
        let name = self.names[column].as_str();
        let is_word = |cell: &str| cell.starts_with(char::is_alphabetic) && !is_missing(cell);
        ![OTHER_TEXT, RECORDING, SCORE]
            .iter()
            .any(|names| names.contains(&name))
            && !self.measures().any(|measure| measure == column)
            && rows.iter().any(|row| is_word(row.cell(column)))
    }
}

/// Splits `Begin Time (s)`, `Begin.Time..s.` or `onset_ms` into a bare name and its unit's factor.
pub(super) fn name_and_scale(title: &str) -> (String, f64) {
    let title = title.to_lowercase();
    let words: Vec<&str> = title
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    match words[..] {
        [ref name @ .., "s" | "sec" | "secs" | "seconds" | "hz"] => (name.concat(), 1.0),
        [ref name @ .., "ms"] => (name.concat(), 1e-3),
        [ref name @ .., "khz"] => (name.concat(), 1e3),
        // warbleR's are in kilohertz.
        ["bottom" | "top", "freq"] => (words.concat(), 1e3),
        _ => (words.concat(), 1.0),
    }
}
