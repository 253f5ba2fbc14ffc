//! Sonic Visualiser's layers, which it exports with no header unless asked.
//!
//! Their rows look like `start,end,label` and are not. What tells them apart is that times, and
//! only times, have nine decimals.

use super::ParseError;
use super::numbers::{is_digits, is_fraction, parse_number};
use super::rows::Row;

const TIME_DECIMALS: usize = 9;
/// A fourth number is a score unless it is at least this large, when it is the top frequency of a
/// box.
const MIN_BOX_TOP_HZ: f64 = 100.0;

/// The header that the rows lack, or `None` if they are a start, an end and a label.
pub(super) fn missing_header(rows: &[Row], delimiter: u8) -> Result<Option<Row>, ParseError> {
    let labels = || rows.iter().filter(|row| !row.is_comment());
    let Some(line) = labels().next().map(|first| first.line) else {
        return Ok(None);
    };
    let all = |holds: &dyn Fn(&Row) -> bool| labels().all(holds);
    let is_time = |column| all(&|row| has_nine_decimals(row.cell(column)));
    let is_number = |column| all(&|row| parse_number(row.cell(column)).is_some());
    let is_box = |row: &Row| {
        // Two times with decimal commas also look like four numbers when split at commas.
        let is_right_delimiter =
            delimiter != b',' || row.cell(0).contains('.') || row.cell(1).contains('.');
        is_right_delimiter && parse_number(row.cell(3)).is_some_and(|high| high >= MIN_BOX_TOP_HZ)
    };
    let has_word_after = |row: &Row| row.width() == 4 && parse_number(row.cell(3)).is_none();
    let has_fraction = |row: &Row| is_fraction(row.cell(2));

    let titles: &[&str] = if is_time(0) && is_time(2) && !is_time(1) {
        if labels().any(|row| row.width() > 4)
            || (is_number(3) && labels().any(|row| is_fraction(row.cell(3))))
        {
            &["time", "value", "duration", "level", "label"]
        } else {
            &["time", "value", "duration", "label"]
        }
    } else if is_number(2)
        && labels().any(is_box)
        && all(&|row| parse_number(row.cell(3)).is_some())
    {
        &["start", "end", "extent start", "extent end", "label"]
    } else if (is_number(2)
        && labels().any(has_fraction)
        && (labels().any(has_word_after) || (delimiter != b'\t' && all(&|row| row.width() == 3))))
        || (is_time(0) && !labels().any(|row| has_nine_decimals(row.cell(1))))
    {
        let why = "it is unclear what the columns are; add a header, such as start,end,label \
                   or Sonic Visualiser's time,value,duration,label";
        return Err(ParseError::malformed(line, why));
    } else {
        return Ok(None);
    };
    Ok(Some(Row {
        line,
        cells: titles.iter().collect(),
    }))
}

fn has_nine_decimals(cell: &str) -> bool {
    cell.split_once(['.', ','])
        .is_some_and(|(_, decimals)| decimals.len() == TIME_DECIMALS && is_digits(decimals))
}
