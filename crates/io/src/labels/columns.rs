//! What each column of a table holds, told from the names that tools give them.

use super::rows::Row;

// Names are in lower case without punctuation or unit. If a table has several from one list, the
// earliest in the list is used.
#[rustfmt::skip]
const START: &[&str] = &[
    "begintime", "starttime", "start", "begin", "onset", "onsets", "onsettime", "timestart", "tmin",
    "mint", "xmin",
];
#[rustfmt::skip]
const END: &[&str] = &[
    "endtime", "end", "stoptime", "stop", "offset", "offsets", "offsettime", "timeend", "tmax",
    "maxt", "xmax",
];
const DURATION: &[&str] = &["deltatime", "duration"];
#[rustfmt::skip]
const LOW: &[&str] = &[
    "lowfreq", "lowfrequency", "low", "bottomfreq", "minfreq", "freqlow", "freqmin", "fmin", "minf",
    "lowf", "minfrequency", "extentstart",
];
#[rustfmt::skip]
const HIGH: &[&str] = &[
    "highfreq", "highfrequency", "high", "topfreq", "maxfreq", "freqhigh", "freqmax", "fmax",
    "maxf", "highf", "maxfrequency", "extentend",
];
const SCORE: &[&str] = &["score", "scores", "confidence", "probability", "prob"];
#[rustfmt::skip]
pub(super) const RECORDING: &[&str] = &[
    "beginfile", "beginpath", "file", "files", "filename", "soundfile", "soundfiles", "audiofile",
    "audiofilename", "audiopath", "notatedpath", "filepath", "path", "recording", "infile",
];
/// Other columns that hold neither labels nor verdicts.
#[rustfmt::skip]
const BOOKKEEPING: &[&str] = &[
    "selection", "selec", "view", "channel", "mix", "autoband", "endfile", "endpath", "annotpath",
    "annotationfile", "indir", "folder", "index", "unnamed0", "value", "level",
];

/// The tools whose tables need special handling, because they use a common column title in another
/// sense.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dialect {
    Common,
    /// `OFFSET` is the start, and channels count from 0.
    Kaleidoscope,
    /// A row with no start only declares a label, and channels count from 0.
    Das,
    /// OpenSoundscape's `file,start_time,end_time`, which a column for each class may follow.
    Clips,
}

impl Dialect {
    fn of(header: &Row, names: &[String]) -> Self {
        let has_title = |title: &str| header.cells.iter().any(|cell| words(cell) == words(title));
        let has_name = |name: &str| names.iter().any(|found| found == name);
        if has_name("infile") && has_name("offset") && has_name("duration") {
            Self::Kaleidoscope
        } else if has_title("start_seconds") && has_title("stop_seconds") {
            Self::Das
        } else if has_title("file") && has_title("start_time") && has_title("end_time") {
            Self::Clips
        } else {
            Self::Common
        }
    }
}

/// A column of numbers, with the factor that makes them seconds or hertz.
#[derive(Clone, Copy, Debug)]
pub(super) struct NumericColumn {
    pub column: usize,
    pub scale: f64,
}

/// How a table gives the end of a segment.
#[derive(Clone, Copy, Debug)]
pub(super) enum End {
    Time(NumericColumn),
    Duration(NumericColumn),
}

/// A table's header.
#[derive(Debug)]
pub(super) struct Columns {
    pub header: Row,
    names: Vec<String>,
    pub dialect: Dialect,
    pub start: NumericColumn,
    pub end: End,
    /// Raven's `File Offset`. In a sequence of files, `start` counts from the first file's start,
    /// and this from the start of the row's own file.
    pub file_offset: Option<NumericColumn>,
    pub low: Option<NumericColumn>,
    pub high: Option<NumericColumn>,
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
            find(known).map(|column| NumericColumn {
                column,
                scale: scales[column],
            })
        };
        let dialect = Dialect::of(&header, &names);
        let duration = measure(DURATION).map(End::Duration);
        let (start, end) = match measure(START) {
            _ if dialect == Dialect::Kaleidoscope => (measure(&["offset"])?, duration?),
            Some(start) => (start, measure(END).map(End::Time).or(duration)?),
            // `time` is a start only beside `value`, as in Sonic Visualiser's regions. In other
            // tables it is the time of day.
            None => (find(&["value"]).and(measure(&["time"]))?, duration?),
        };
        // Kaleidoscope's frequencies are those of the peak, in a unit that it does not state.
        let low = measure(LOW).filter(|_| dialect != Dialect::Kaleidoscope);
        Some(Self {
            dialect,
            start,
            end,
            file_offset: measure(&["fileoffset"]),
            low,
            // Alone, Raven's "Max Freq" is the loudest frequency and not a limit.
            high: low.and(measure(HIGH)),
            score: find(SCORE),
            recording: find(RECORDING),
            header,
            names,
        })
    }

    /// A column's title in lower case, without punctuation or unit.
    pub fn name(&self, column: usize) -> &str {
        &self.names[column]
    }

    pub fn titles(&self, columns: &[usize]) -> Vec<String> {
        columns
            .iter()
            .map(|&column| self.header.cell(column).to_owned())
            .collect()
    }

    /// The column with this name, in lower case without punctuation or unit.
    pub fn named(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|found| found == name)
    }

    /// The columns of times and frequencies, from which the decimal mark is inferred.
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

    /// The columns that have no known role, and so may hold labels or verdicts.
    pub fn unassigned(&self) -> impl Iterator<Item = usize> {
        (0..self.names.len()).filter(|&column| {
            ![BOOKKEEPING, RECORDING, SCORE, DURATION]
                .iter()
                .any(|names| names.contains(&self.name(column)))
                && !self.measures().any(|measure| measure == column)
        })
    }
}

/// The words of a title, in lower case.
pub(super) fn words(title: &str) -> Vec<String> {
    let words = title.split(|c: char| !c.is_alphanumeric());
    words
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

/// Splits `Begin Time (s)`, `Begin.Time..s.` or `onset_ms` into a bare name and its unit's factor.
pub(super) fn name_and_scale(title: &str) -> (String, f64) {
    let words = words(title);
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    match words[..] {
        [ref name @ .., "s" | "sec" | "secs" | "seconds" | "hz"] => (name.concat(), 1.0),
        [ref name @ .., "ms"] => (name.concat(), 1e-3),
        [ref name @ .., "khz"] => (name.concat(), 1e3),
        // warbleR's are in kilohertz.
        ["bottom" | "top", "freq"] => (words.concat(), 1e3),
        _ => (words.concat(), 1.0),
    }
}
