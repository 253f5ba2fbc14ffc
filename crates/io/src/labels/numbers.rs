//! Numbers as people, locales and spreadsheets write them.

use super::rows::Row;
use super::{Fault, excerpt};

/// The decimal marks that a file's numbers prove it to use. They settle what `1,234` means.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Numbers {
    point: bool,
    comma: bool,
}

impl Numbers {
    pub fn learn<'a>(cells: impl Iterator<Item = &'a str>) -> Self {
        let mut numbers = Self::default();
        for cell in cells.filter(|cell| lone_group_mark(cell).is_none() && is_time(cell)) {
            match decimal_mark(cell) {
                Some('.') => numbers.point = true,
                Some(_) => numbers.comma = true,
                None => {}
            }
        }
        numbers
    }

    fn uses(self, mark: char) -> bool {
        if mark == '.' { self.point } else { self.comma }
    }

    /// Whether `cell` is like `1,234` in a file whose decimals all have the other mark.
    fn may_be_thousands(self, cell: &str) -> bool {
        lone_group_mark(cell).is_some_and(|mark| !self.uses(mark) && (self.point || self.comma))
    }

    /// The time in a column, which `what` names for the user.
    pub fn time(self, row: &Row, column: usize, what: &str) -> Result<f64, Fault> {
        let cell = row.cell(column);
        let why = match parse_time(cell) {
            Some(_) if self.may_be_thousands(cell) => {
                "could be a decimal or thousands; use one decimal mark throughout"
            }
            Some(time) => return Ok(time),
            None if cell.is_empty() => {
                return Err(Fault::malformed(row.line, format!("the {what} is missing")));
            }
            None => "is not a time in seconds",
        };
        Err(Fault::malformed(
            row.line,
            format!("the {what} {} {why}", excerpt(cell)),
        ))
    }

    /// The frequency in a column, if the cell holds one.
    pub fn frequency(self, row: &Row, column: usize) -> Result<Option<f64>, Fault> {
        let cell = row.cell(column);
        if is_missing(cell) {
            return Ok(None);
        }
        let value = parse_number(cell).ok_or_else(|| {
            Fault::malformed(row.line, format!("{} is not a frequency", excerpt(cell)))
        })?;
        Ok(Some(if self.may_be_thousands(cell) {
            (value * 1e3).round()
        } else {
            value
        }))
    }
}

/// Whether a cell is empty, or holds what R, pandas or a person puts for nothing.
pub(super) fn is_missing(cell: &str) -> bool {
    ["", "-", "NA", "N/A", "#N/A", "NaN", "null", "None"]
        .iter()
        .any(|word| cell.eq_ignore_ascii_case(word))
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

/// A finite number with either decimal mark, and perhaps with its thousands set apart.
pub(super) fn parse_number(cell: &str) -> Option<f64> {
    let value = cell.parse().ok().or_else(|| {
        let (whole, fraction) = decimal_mark(cell)
            .and_then(|mark| cell.rsplit_once(mark))
            .unwrap_or((cell, ""));
        let groups: Vec<_> = whole
            .split([',', '.', ' ', '\'', '’', '\u{a0}', '\u{202f}'])
            .collect();
        let is_grouped = groups[1..].iter().all(|group| group.len() == 3);
        format!("{}.{fraction}", groups.concat().replace('−', "-"))
            .parse()
            .ok()
            .filter(|_| is_grouped)
    });
    value.filter(|value: &f64| value.is_finite())
}

/// The last point or comma, unless it is repeated and so sets thousands apart.
fn decimal_mark(cell: &str) -> Option<char> {
    cell.chars()
        .rfind(|c| matches!(c, '.' | ','))
        .filter(|&mark| cell.matches(mark).count() == 1)
}

/// The mark in a number such as `1,234` or `12.500`, which alone could be read either way.
fn lone_group_mark(cell: &str) -> Option<char> {
    let (whole, fraction) = cell.split_once(['.', ','])?;
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let could_be_groups =
        (1..=3).contains(&whole.len()) && !whole.starts_with('0') && fraction.len() == 3;
    decimal_mark(cell).filter(|_| could_be_groups && is_digits(whole) && is_digits(fraction))
}
