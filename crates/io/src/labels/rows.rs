//! Delimited text as rows of trimmed cells, each with its line.

use csv::{ReaderBuilder, StringRecord};

use super::ParseError;
use crate::csv_text::{quote, unescape, unquote};

/// The delimiters in the order in which they are tried. The earlier ones are less likely to occur
/// inside a cell.
pub(super) const DELIMITERS: [u8; 4] = *b"\t;,|";
/// How many rows of titles may stand above the labels.
pub(super) const MAX_TITLE_ROWS: usize = 100;

/// Audacity and Raven have no quoting, so a tab or a line break in a cell is written as its symbol
/// from Unicode's Control Pictures block.
const CONTROL_PICTURES: [(&str, &str); 3] = [("\t", "␉"), ("\n", "␊"), ("\r", "␍")];

/// A row with at least one cell that is not empty.
#[derive(Debug)]
pub(super) struct Row {
    pub line: usize,
    pub cells: StringRecord,
}

impl Row {
    /// The cell in a column, or nothing if the row stops short of it.
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).unwrap_or("")
    }

    /// The cell in a column that the table may lack.
    pub fn optional_cell(&self, column: Option<usize>) -> &str {
        column.map_or("", |column| self.cell(column))
    }

    /// The number of cells up to the last that is not empty.
    pub fn width(&self) -> usize {
        self.cells.len()
            - self
                .cells
                .iter()
                .rev()
                .take_while(|cell| cell.is_empty())
                .count()
    }

    /// Refuses a row that has more cells than the header.
    pub fn check_width(&self, header: &Self) -> Result<(), ParseError> {
        if self.width() > header.cells.len() {
            let why = "more cells than the header has; quote any cell that holds the separator";
            return Err(ParseError::malformed(self.line, why));
        }
        Ok(())
    }

    /// Whether it starts with `#`, other than in a spreadsheet's `#N/A` or `#DIV/0!`.
    pub fn is_comment(&self) -> bool {
        self.cell(0).strip_prefix('#').is_some_and(|rest| {
            let is_error = rest.starts_with(|c: char| c.is_uppercase() || c == '#')
                && !rest.contains(|c: char| c.is_lowercase() || c == ' ');
            self.width() == 1 || !is_error
        })
    }
}

/// Splits a text, passing over empty rows.
///
/// In tab-separated text a label may open a quote and never close it, so cells end at each tab.
pub(super) fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = Result<Row, ParseError>> {
    split(text, delimiter, delimiter == b'\t')
}

/// Splits a text in which quoted cells may hold the delimiter and line breaks.
pub(super) fn quoted_rows(
    text: &str,
    delimiter: u8,
) -> impl Iterator<Item = Result<Row, ParseError>> {
    split(text, delimiter, false)
}

fn split(
    text: &str,
    delimiter: u8,
    is_tabbed: bool,
) -> impl Iterator<Item = Result<Row, ParseError>> {
    let mut reader = ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .quoting(!is_tabbed)
        .from_reader(text.as_bytes());
    let (mut record, mut line, mut counted) = (StringRecord::new(), 1, 0);
    std::iter::from_fn(move || {
        loop {
            let start = reader.position().byte() as usize;
            match reader.read_record(&mut record) {
                Ok(true) => {}
                Ok(false) => return None,
                Err(cause) => return Some(Err(ParseError::malformed(line, cause.to_string()))),
            }
            let end = reader.position().byte() as usize;
            let source = text[start..end].trim_start_matches(['\r', '\n']);
            line += count_line_ends(&text[counted..end - source.len()]);
            counted = end - source.len();
            if !is_tabbed
                && source.trim_end().contains(['\r', '\n'])
                && source.matches('"').count() % 2 == 1
            {
                return Some(Err(ParseError::malformed(
                    line,
                    "a quotation mark is never closed",
                )));
            }
            let mut cells = StringRecord::with_capacity(source.len(), record.len());
            for cell in record.iter().map(str::trim) {
                if is_tabbed && cell.contains(['"', '␉', '␊', '␍']) {
                    cells.push_field(&from_tab_cell(cell));
                } else {
                    cells.push_field(if is_tabbed { cell } else { unescape(cell) });
                }
            }
            if !cells.as_slice().is_empty() {
                return Some(Ok(Row { line, cells }));
            }
        }
    })
}

/// Counts Unix, Windows and old Macintosh line ends.
pub(super) fn count_line_ends(text: &str) -> usize {
    text.matches(['\r', '\n']).count() - text.matches("\r\n").count()
}

/// Text as one cell of a tab-separated file.
pub(super) fn tab_cell(text: &str) -> String {
    let cell = CONTROL_PICTURES
        .iter()
        .fold(text.to_owned(), |cell, (control, picture)| {
            cell.replace(control, picture)
        });
    // Spreadsheets and pandas would read an unclosed quotation mark as continuing through the rows
    // below.
    if cell.starts_with('"') {
        quote(&cell)
    } else {
        cell
    }
}

fn from_tab_cell(cell: &str) -> String {
    let text = unquote(cell).map_or_else(|| cell.to_owned(), |inner| inner.trim().to_owned());
    CONTROL_PICTURES
        .iter()
        .fold(text, |text, (control, picture)| {
            text.replace(picture, control)
        })
}
