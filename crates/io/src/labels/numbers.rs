//! Numbers as people, locales and spreadsheets write them.
//!
//! Either decimal mark is read. Thousands separators are not: a number that may have one is refused.

use super::rows::Row;
use super::{ParseError, excerpt};

const AMBIGUOUS: &str =
    "could be a decimal or thousands; use one decimal mark throughout, and no thousands separator";
/// A frequency such as `2,000` that would be under this if read as a decimal more likely has a
/// thousands separator.
const MIN_LIKELY_HZ: f64 = 100.0;

/// The decimal marks that a file's unambiguous numbers use. They decide what a number such as
/// `1,234` means.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct DecimalMarks {
    point: bool,
    comma: bool,
    /// Whether some time is a whole number from 100 to 999, which suggests that `1,234` in the same
    /// column is over a thousand.
    hundreds: bool,
}

impl DecimalMarks {
    pub fn learn<'a>(cells: impl Iterator<Item = &'a str>) -> Self {
        let mut numbers = Self::default();
        for cell in cells.filter(|cell| !could_be_thousands(cell) && is_time(cell)) {
            numbers.point |= cell.contains('.');
            numbers.comma |= cell.contains(',');
        }
        numbers
    }

    /// Also looks for whole numbers in the hundreds, in cells that must be times and not
    /// frequencies.
    pub fn with_times<'a>(self, mut cells: impl Iterator<Item = &'a str>) -> Self {
        let hundreds = cells.any(|cell| cell.len() == 3 && is_digits(cell));
        Self { hundreds, ..self }
    }

    /// Whether `cell` is like `1,234`, and no other number shows that its mark is decimal.
    fn is_unproven(self, cell: &str) -> bool {
        could_be_thousands(cell)
            && !if cell.contains('.') {
                self.point
            } else {
                self.comma
            }
    }

    /// Whether `cell` is unproven, and the other numbers use the other decimal mark or suggest a
    /// thousands separator.
    fn is_ambiguous(self, cell: &str) -> bool {
        self.is_unproven(cell) && (self.point || self.comma || self.hundreds && cell.contains(','))
    }

    /// The time in a column, which `what` names for the user.
    pub fn time(self, row: &Row, column: usize, what: &str) -> Result<f64, ParseError> {
        let cell = row.cell(column);
        match parse_time(cell) {
            Some(_) if self.is_ambiguous(cell) => Err(bad_cell(row, column, what, AMBIGUOUS)),
            Some(time) => Ok(time),
            None if cell.is_empty() => Err(ParseError::malformed(
                row.line,
                format!("the {what} is missing"),
            )),
            None => Err(unreadable(row, column, what, "is not a time in seconds")),
        }
    }

    /// The number in a column, if the cell holds one.
    pub fn number(self, row: &Row, column: usize, what: &str) -> Result<Option<f64>, ParseError> {
        let cell = row.cell(column);
        match parse_number(cell) {
            Some(_) if self.is_ambiguous(cell) => Err(bad_cell(row, column, what, AMBIGUOUS)),
            None if !is_missing(cell) => Err(unreadable(row, column, what, "is not a number")),
            number => Ok(number),
        }
    }

    /// The frequency in a column whose unit is `unit_hz`, if the cell holds one.
    pub fn frequency(
        self,
        row: &Row,
        column: usize,
        unit_hz: f64,
    ) -> Result<Option<f64>, ParseError> {
        let value = self.number(row, column, "frequency")?;
        match value.map(|value| value * unit_hz) {
            Some(hz) if self.is_unproven(row.cell(column)) && hz < MIN_LIKELY_HZ => {
                Err(bad_cell(row, column, "frequency", AMBIGUOUS))
            }
            hz => Ok(hz),
        }
    }
}

fn bad_cell(row: &Row, column: usize, what: &str, why: &str) -> ParseError {
    ParseError::malformed(
        row.line,
        format!("the {what} {} {why}", excerpt(row.cell(column))),
    )
}

fn unreadable(row: &Row, column: usize, what: &str, why: &str) -> ParseError {
    let is_grouped = is_grouped(row.cell(column));
    let why = if is_grouped {
        "seems to have a thousands separator; save it without"
    } else {
        why
    };
    bad_cell(row, column, what, why)
}

fn is_grouped(cell: &str) -> bool {
    let mut groups = cell.split([',', '.', ' ', '\'', '’', '\u{a0}', '\u{202f}']);
    groups.clone().all(is_digits) && groups.nth(1).is_some_and(|group| group.len() == 3)
}

/// Whether a cell is empty, or holds what R, pandas or a person puts for nothing.
pub(super) fn is_missing(cell: &str) -> bool {
    is_any_of(cell, &["", "-", "NA", "N/A", "#N/A", "NaN", "null", "None"])
}

/// Whether a cell is one of these words, in any letter case.
pub(super) fn is_any_of(cell: &str, words: &[&str]) -> bool {
    words.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

pub(super) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

pub(super) fn is_fraction(cell: &str) -> bool {
    parse_number(cell).is_some_and(|value| value.fract() != 0.0)
}

pub(super) fn is_time(cell: &str) -> bool {
    parse_time(cell).is_some()
}

/// A score, or `None` for a word such as "high".
pub(super) fn parse_score(cell: &str) -> Option<f64> {
    match cell.strip_suffix('%') {
        Some(percent) => Some(parse_number(percent.trim_end())? / 100.0),
        None => parse_number(cell),
    }
}

/// Seconds, `m:ss` or `h:mm:ss`.
fn parse_time(cell: &str) -> Option<f64> {
    let Some((whole, seconds)) = cell.rsplit_once(':') else {
        return parse_number(cell);
    };
    let (hours, minutes) = whole.split_once(':').unwrap_or(("0", whole));
    let minutes =
        f64::from(hours.parse::<u32>().ok()?) * 60.0 + f64::from(minutes.parse::<u32>().ok()?);
    let seconds = parse_number(seconds).filter(|seconds| (0.0..60.0).contains(seconds))?;
    Some(minutes * 60.0 + seconds)
}

/// A finite number with either decimal mark.
pub(super) fn parse_number(cell: &str) -> Option<f64> {
    let value = cell
        .parse()
        .or_else(|_| cell.replace(',', ".").replace('−', "-").parse());
    value.ok().filter(|value: &f64| value.is_finite())
}

/// Whether a number is like `1,234` or `12.500`, which alone could be read either way.
fn could_be_thousands(cell: &str) -> bool {
    cell.split_once(['.', ','])
        .is_some_and(|(whole, fraction)| {
            whole.len() <= 3
                && !whole.starts_with('0')
                && fraction.len() == 3
                && is_digits(whole)
                && is_digits(fraction)
        })
}
