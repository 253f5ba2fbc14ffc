//! Tables whose columns are known by name.

use std::path::{Path, PathBuf};

use super::columns::words;
use super::numbers::{DecimalMarks, is_missing, is_time};
use super::rows::{DELIMITERS, MAX_TITLE_ROWS, Row, rows};
use super::text::{read_text, text_of};
use super::verdicts::VerdictColumn;
use super::{ParseError, Presence};
use crate::{Error, ErrorKind, Result};

const MAX_FILE_MIB: u64 = 1024;
/// The decimal mark is inferred from this many rows.
const SAMPLED_ROWS: usize = 1000;

/// A table of up to 1 GiB, saved in any of the ways that a table of labels may be.
///
/// Columns are named in lower case, with `_` between words, and may stand in any order.
///
/// ```
/// use birdsong_io::{Presence, Sheet};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("checked.csv");
/// std::fs::write(&path, "Owls in May\nStart;Verdict\n1,5;YES\n\n2,25;\n")?;
/// let sheet = Sheet::read(&path, &["start", "verdict"])?;
/// let rows: Vec<_> = sheet.rows().collect::<Result<_, _>>()?;
/// assert_eq!(rows[0].verdict("verdict")?, Some(Presence::Present));
/// assert_eq!((rows[1].seconds("start")?, rows[1].verdict("verdict")?), (2.25, None));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Sheet {
    path: PathBuf,
    text: String,
    delimiter: u8,
    pub(super) header: Row,
    names: Vec<String>,
    numbers: DecimalMarks,
}

/// A row of a [`Sheet`]. Its errors name the file and the line.
#[derive(Debug)]
pub struct SheetRow<'a> {
    sheet: &'a Sheet,
    pub(super) row: Row,
}

impl Sheet {
    /// Reads a table that has each of the `required` columns once.
    pub fn read(path: impl AsRef<Path>, required: &[&str]) -> Result<Self> {
        let path = path.as_ref();
        Self::with_columns(path, read_text(path, MAX_FILE_MIB), required)
    }

    /// As [`read`](Self::read), from the bytes of a file. `name` is used only in messages.
    pub fn from_bytes(name: impl AsRef<Path>, bytes: &[u8], required: &[&str]) -> Result<Self> {
        Self::with_columns(name.as_ref(), text_of(bytes), required)
    }

    /// Reads a table that has one of the columns `names`, and returns it with the first of those
    /// names that it has. With `or_only`, a table with a single column of numbers is accepted too,
    /// under any header or none.
    pub fn read_column(
        path: impl AsRef<Path>,
        names: &[&str],
        or_only: bool,
    ) -> Result<(Self, String)> {
        let path = path.as_ref();
        let names = Vec::from_iter(names.iter().map(|name| words(name).join("_")));
        let text = read_text(path, MAX_FILE_MIB).map_err(|fault| fault.in_file(path))?;
        let column = |found: &[String]| {
            let is_once = |name: &&String| found.iter().filter(|found| found == name).count() == 1;
            names.iter().find(is_once).cloned()
        };
        let only_column = |delimiter: u8| {
            let sample = Vec::from_iter(
                rows(&text, delimiter)
                    .take(SAMPLED_ROWS)
                    .map_while(Result::ok),
            );
            let first = sample
                .iter()
                .take(MAX_TITLE_ROWS)
                .position(|row| is_time(row.cell(0)))?;
            // The row before the numbers is checked too, since it may be a header of several
            // columns with another delimiter.
            let mut own = sample[first.saturating_sub(1)..]
                .iter()
                .filter(|row| !row.is_comment());
            let has_more_cells = |row: &Row| {
                let cell = row.cell(0).trim_end_matches([',', ';']);
                row.width() > 1 || cell.bytes().any(|byte| DELIMITERS.contains(&byte))
            };
            // Under a known header the data starts at once, so a first value that is not a number
            // is an error and not a title.
            let header = sample[..first]
                .iter()
                .rfind(|row| column(&names_of(row)).is_some());
            let line = header.map_or(sample[first].line, |header| header.line + 1);
            (!own.any(has_more_cells)).then_some((delimiter, line))
        };
        if let Some((delimiter, line)) = DELIMITERS
            .into_iter()
            .find_map(only_column)
            .filter(|_| or_only)
        {
            let name = names.first().cloned().unwrap_or_default();
            let header = Row {
                line: line - 1,
                cells: vec![&name].into(),
            };
            return Ok((Self::new(path, text, delimiter, header), name));
        }
        let wanted = format!("a column named {}", names.join(" or "));
        let is_header = |row: &Row| column(&names_of(row)).is_some();
        let sheet = Self::under(path, Ok(text), is_header, &wanted)?;
        let name = column(&sheet.names).unwrap_or_default();
        Ok((sheet, name))
    }

    fn with_columns(
        path: &Path,
        text: Result<String, ParseError>,
        required: &[&str],
    ) -> Result<Self> {
        let is_header = |row: &Row| {
            let names = names_of(row);
            let is_once = |name| names.iter().filter(|&found| found == name).count() == 1;
            required.iter().all(is_once)
        };
        let wanted = format!("one column for each of {}", required.join(", "));
        Self::under(path, text, is_header, &wanted)
    }

    /// Reads the table under the first row that `is_header`. If none is, the error says what was
    /// `wanted`.
    pub(super) fn read_under(
        path: &Path,
        is_header: impl Fn(&Row) -> bool,
        wanted: &str,
    ) -> Result<Self> {
        Self::under(path, read_text(path, MAX_FILE_MIB), is_header, wanted)
    }

    fn under(
        path: &Path,
        text: Result<String, ParseError>,
        is_header: impl Fn(&Row) -> bool,
        wanted: &str,
    ) -> Result<Self> {
        let text = text.map_err(|fault| fault.in_file(path))?;
        let find_header = |delimiter| {
            let candidates = rows(&text, delimiter).take(MAX_TITLE_ROWS);
            Some((
                delimiter,
                candidates.map_while(Result::ok).find(&is_header)?,
            ))
        };
        let Some((delimiter, header)) = DELIMITERS.into_iter().find_map(find_header) else {
            let why = format!("no header has {wanted}");
            return Err(Error::new(path, ErrorKind::MalformedLabels(why)));
        };
        Ok(Self::new(path, text, delimiter, header))
    }

    fn new(path: &Path, text: String, delimiter: u8, header: Row) -> Self {
        let sample = rows(&text, delimiter).take(SAMPLED_ROWS);
        let sample = Vec::from_iter(sample.map_while(Result::ok));
        Self {
            path: path.to_owned(),
            numbers: DecimalMarks::learn(sample.iter().flat_map(|row| &row.cells)),
            text,
            delimiter,
            names: names_of(&header),
            header,
        }
    }

    /// Whether it holds more than the rows of these `columns`: a title, a comment or another column.
    pub fn has_more_than(&self, columns: &[&str]) -> bool {
        let is_own = |column| {
            self.names
                .get(column)
                .is_some_and(|name: &String| columns.contains(&&**name))
        };
        let has_more = |row: Row| {
            let mut cells = row.cells.iter().enumerate();
            row.line < self.header.line
                || (row.is_comment() && row.width() == 1)
                || cells.any(|(column, cell)| !cell.is_empty() && !is_own(column))
        };
        rows(&self.text, self.delimiter).flatten().any(has_more)
    }

    /// The rows under the header, without empty ones, comments and repeats of the header.
    pub fn rows(&self) -> impl Iterator<Item = Result<SheetRow<'_>>> {
        let is_data = |row: &Row| {
            row.line > self.header.line
                && row.cells != self.header.cells
                && !(row.is_comment() && row.width() == 1)
        };
        let all = rows(&self.text, self.delimiter);
        all.filter(move |row| row.as_ref().map_or(true, is_data))
            .map(|row| {
                row.and_then(|row| row.check_width(&self.header).map(|()| row))
                    .map(|row| SheetRow { sheet: self, row })
                    .map_err(|fault| fault.in_file(&self.path))
            })
    }
}

fn names_of(header: &Row) -> Vec<String> {
    Vec::from_iter(header.cells.iter().map(|title| words(title).join("_")))
}

impl SheetRow<'_> {
    /// The text in a column, which is empty if the table lacks the column.
    pub fn text(&self, name: &str) -> &str {
        self.row.cell(self.column(name))
    }

    /// The text in a column, unless it is empty or stands for nothing, as `NA` does.
    pub fn filled(&self, name: &str) -> Option<&str> {
        Some(self.text(name)).filter(|cell| !is_missing(cell))
    }

    /// The time in a column, in seconds or as `m:ss`.
    pub fn seconds(&self, name: &str) -> Result<f64> {
        self.located(self.sheet.numbers.time(&self.row, self.column(name), name))
    }

    /// The finite number in a column, if it is [`filled`](Self::filled).
    pub fn number(&self, name: &str) -> Result<Option<f64>> {
        let numbers = self.sheet.numbers;
        self.located(numbers.number(&self.row, self.column(name), name))
    }

    /// The yes, no or unsure in a column, in any word that a label file may use, if it is
    /// [`filled`](Self::filled).
    pub fn verdict(&self, name: &str) -> Result<Option<Presence>> {
        let column = VerdictColumn::plain(self.column(name));
        let read = |_| self.located(column.presence(&self.row, &self.sheet.header));
        self.filled(name).map(read).transpose()
    }

    /// An error at this row.
    pub fn fault(&self, why: impl Into<String>) -> Error {
        ParseError::malformed(self.row.line, why).in_file(&self.sheet.path)
    }

    /// The index of a column. One that the table lacks gets an index past the end of every row, so
    /// its cells read as empty.
    fn column(&self, name: &str) -> usize {
        let mut names = self.sheet.names.iter();
        names.position(|found| found == name).unwrap_or(usize::MAX)
    }

    fn located<T>(&self, read: Result<T, ParseError>) -> Result<T> {
        read.map_err(|fault| fault.in_file(&self.sheet.path))
    }
}
