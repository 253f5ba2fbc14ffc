//! Quoting CSV cells, and escaping text that a spreadsheet would run as a formula.

use std::borrow::Cow;

/// Text as one CSV cell: quoted if need be, and never a formula to a spreadsheet.
///
/// What a spreadsheet would run gets an apostrophe in front, which [`read_labels`] removes.
/// Ordinary words, numbers and a lone sign are left as they are.
///
/// ```
/// use birdsong_io::csv_cell;
///
/// assert_eq!(csv_cell("Little Owl"), "Little Owl");
/// assert_eq!(csv_cell("-3.5"), "-3.5");
/// assert_eq!(csv_cell("owl, young"), "\"owl, young\"");
/// assert_eq!(csv_cell("=A1"), "'=A1");
/// ```
///
/// [`read_labels`]: crate::read_labels
pub fn csv_cell(text: &str) -> Cow<'_, str> {
    let cell: Cow<'_, str> = if needs_escape(text) {
        format!("'{text}").into()
    } else {
        text.into()
    };
    if cell.contains([',', ';', '"', '\t', '\n', '\r']) {
        quote(&cell).into()
    } else {
        cell
    }
}

/// Removes the apostrophe that [`csv_cell`] adds.
pub(crate) fn unescape(cell: &str) -> &str {
    cell.strip_prefix('\'')
        .filter(|text| needs_escape(text))
        .unwrap_or(cell)
}

/// Text that already starts with an apostrophe before a formula is escaped too, so that
/// [`unescape`] restores any text exactly.
fn needs_escape(text: &str) -> bool {
    let text = text.trim_start_matches(|c: char| c == '\'' || c.is_whitespace());
    text.starts_with(['=', '+', '-', '@']) && text.len() > 1 && text.parse::<f64>().is_err()
}

pub(crate) fn quote(text: &str) -> String {
    format!("\"{}\"", text.replace('"', "\"\""))
}

/// The text within quotes, if the cell is quoted as a spreadsheet does it.
pub(crate) fn unquote(cell: &str) -> Option<String> {
    let inner = cell.strip_prefix('"')?.strip_suffix('"')?;
    (!inner.replace("\"\"", "").contains('"')).then(|| inner.replace("\"\"", "\""))
}
