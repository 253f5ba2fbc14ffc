//! Labels with no header: start, end and label on each line, as Audacity writes them.
//!
//! A line that starts with a backslash gives the band of the label above it. BirdNET adds a
//! score in a fourth column.

use super::columns::Columns;
use super::numbers::{DecimalMarks, is_time, parse_score};
use super::rows::{DELIMITERS, MAX_TITLE_ROWS, Row, rows};
use super::{Band, ParseError, Parsed, Segment, sonic_visualiser, table};
use crate::ErrorKind;

pub(super) fn parse(text: &str) -> Result<Parsed, ParseError> {
    if text
        .chars()
        .all(|c| c.is_whitespace() || matches!(c, ',' | ';'))
    {
        return Ok(Parsed::default());
    }
    let (delimiter, rows) = split(text)?;
    if let Some(columns) =
        sonic_visualiser::missing_header(&rows, delimiter)?.and_then(Columns::from_header)
    {
        return table::parse_body(&columns, rows, None);
    }
    let numbers = DecimalMarks::learn(rows.iter().flat_map(|row| {
        let first = usize::from(is_band_row(row));
        [row.cell(first), row.cell(first + 1)]
    }));
    let mut segments: Vec<Segment> = Vec::new();
    for row in rows.iter().filter(|row| !row.is_comment()) {
        if is_band_row(row) {
            let orphan =
                || ParseError::malformed(row.line, "a frequency row has no label above it");
            let band = Band::marked(
                numbers.frequency(row, 1, 1.0)?,
                numbers.frequency(row, 2, 1.0)?,
            );
            segments.last_mut().ok_or_else(orphan)?.band = band;
        } else {
            segments.push(segment(row, numbers, delimiter)?);
        }
    }
    Ok(Parsed {
        segments,
        warnings: Vec::new(),
    })
}

fn is_band_row(row: &Row) -> bool {
    row.cell(0) == "\\"
}

fn segment(row: &Row, numbers: DecimalMarks, delimiter: u8) -> Result<Segment, ParseError> {
    let score = parse_score(row.cell(3));
    if delimiter == b',' && row.width() > 3 + usize::from(score.is_some()) {
        let why = "more cells than start, end, label and score; quote any cell that holds a comma";
        return Err(ParseError::malformed(row.line, why));
    }
    let (start, end) = (numbers.time(row, 0, "start")?, numbers.time(row, 1, "end")?);
    Ok(Segment {
        score,
        line: Some(row.line),
        ..Segment::new(start, end, row.cell(2))
    })
}

/// The delimiter, and the rows from the first label on.
fn split(text: &str) -> Result<(u8, Vec<Row>), ParseError> {
    let first_label = |delimiter| Some((first_label_row(text, delimiter)?, delimiter));
    if let Some((titles, delimiter)) = DELIMITERS.into_iter().find_map(first_label) {
        return Ok((
            delimiter,
            rows(text, delimiter)
                .skip(titles)
                .collect::<Result<_, _>>()?,
        ));
    }
    // Try labels that were typed with spaces between the cells. The times must have decimals, since
    // prose can also start with two whole numbers.
    let tabbed: String = text.lines().map(spaces_to_tabs).collect();
    let rows: Vec<Row> = rows(&tabbed, b'\t').collect::<Result<_, _>>()?;
    let has_decimal_times = |row: &Row| {
        (0..2).all(|column| is_time(row.cell(column)) && row.cell(column).contains(['.', ',']))
    };
    if rows.iter().any(has_decimal_times)
        && rows
            .iter()
            .find(|row| !row.is_comment())
            .is_some_and(|row| is_time(row.cell(0)))
    {
        return Ok((b'\t', rows));
    }
    Err(ErrorKind::NotLabels.into())
}

/// The number of title rows above the first label, or `None` if splitting at `delimiter` does not
/// give labels.
fn first_label_row(text: &str, delimiter: u8) -> Option<usize> {
    let rows: Vec<Row> = rows(text, delimiter)
        .take(MAX_TITLE_ROWS)
        .map_while(Result::ok)
        .collect();
    let times = |row: &Row| (0..2).filter(|&column| is_time(row.cell(column))).count();
    // A damaged first label must be reported, not taken for a title.
    let is_title = |row: &Row| {
        let starts_with_time = row.cell(0).split_whitespace().next().is_some_and(is_time);
        row.is_comment() || (row.width() == 1 && !starts_with_time)
    };
    let first = rows.iter().position(|row| !is_title(row))?;
    // Below an unknown header, the first two columns could be anything.
    let is_header =
        rows[first].width() > 1 && times(&rows[first]) == 0 && !is_band_row(&rows[first]);
    let needed = if delimiter == b'\t' && rows[first].width() > 2 {
        1
    } else {
        2
    };
    (!is_header && rows[first..].iter().any(|row| times(row) >= needed)).then_some(first)
}

fn spaces_to_tabs(line: &str) -> String {
    let mut rest = line.trim();
    let mut tabbed = String::new();
    for _ in 0..2 {
        let (word, after) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        tabbed.extend([word, "\t"]);
        rest = after.trim_start();
    }
    tabbed + rest + "\n"
}
