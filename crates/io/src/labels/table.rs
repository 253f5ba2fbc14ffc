//! Labels under a header: Raven selection tables, and CSV from any tool.

use std::collections::{HashMap, HashSet};

use super::columns::{Columns, End, Measure};
use super::numbers::{Numbers, is_missing, is_time, parse_number, parse_score};
use super::rows::{DELIMITERS, MAX_TITLE_ROWS, Row, quoted_rows, rows};
use super::{Band, Fault, Parsed, Segment};

/// Raven rounds the offset within a file more coarsely than the begin time.
const OFFSET_ROUNDING_SECONDS: f64 = 1e-3;
const MAX_COLUMNS: usize = 16_384;

/// Returns `None` if the text has no header.
pub(super) fn parse(text: &str, label_column: Option<&str>) -> Result<Option<Parsed>, Fault> {
    let Some((delimiter, titles, columns)) = DELIMITERS
        .into_iter()
        .find_map(|delimiter| find_header(text, delimiter))
    else {
        return Ok(None);
    };
    let body = rows(text, delimiter)
        .skip(titles + 1)
        .collect::<Result<_, _>>()?;
    let parsed = parse_body(&columns, body, label_column).or_else(|fault| {
        // Raven never quotes, but a spreadsheet quotes a note that holds a tab or a line break.
        let body = quoted_rows(text, delimiter)
            .skip(titles + 1)
            .collect::<Result<_, _>>();
        body.and_then(|body| parse_body(&columns, body, label_column))
            .map_err(|_| fault)
    });
    parsed.map(Some)
}

fn parse_body(
    columns: &Columns,
    mut rows: Vec<Row>,
    label_column: Option<&str>,
) -> Result<Parsed, Fault> {
    // Tables that were joined repeat their header.
    rows.retain(|row| {
        let is_comment = row.is_comment() && !is_time(row.cell(columns.start.column));
        row.cells != columns.header.cells && !is_comment
    });
    let (label, warning) = columns.label(label_column, &rows)?;
    rows.pop_if(|last| {
        label != Some(0)
            && ["total", "totals", "sum"].contains(&last.cell(0).to_lowercase().as_str())
    });
    let cells = rows
        .iter()
        .flat_map(|row| columns.measures().map(|column| row.cell(column)));
    let table = Table {
        numbers: Numbers::learn(cells),
        recording: recording_column(columns, &rows)?,
        label,
        columns,
    };
    Ok(Parsed {
        segments: table.segments(&rows)?,
        warning,
    })
}

/// The header and the number of rows above it.
fn find_header(text: &str, delimiter: u8) -> Option<(u8, usize, Columns)> {
    rows(text, delimiter)
        .take(MAX_TITLE_ROWS)
        .map_while(Result::ok)
        // Once labels have begun, "start,end" is one of them.
        .take_while(|row| {
            row.cells.len() <= MAX_COLUMNS && !(is_time(row.cell(0)) && is_time(row.cell(1)))
        })
        .enumerate()
        .find_map(|(titles, row)| {
            let is_cut_wrongly = delimiter != b'\t' && row.cells.as_slice().contains('\t');
            Some((
                delimiter,
                titles,
                Columns::from_header(row).filter(|_| !is_cut_wrongly)?,
            ))
        })
}

/// The column that tells the recordings apart.
fn recording_column(columns: &Columns, rows: &[Row]) -> Result<Option<usize>, Fault> {
    let distinct = |column: Option<usize>| {
        column.map_or(0, |column| {
            rows.iter()
                .map(|row| row.cell(column))
                .filter(|cell| !cell.is_empty())
                .collect::<HashSet<_>>()
                .len()
        })
    };
    let (file, path) = (columns.named("beginfile"), columns.named("beginpath"));
    let (files, paths) = (distinct(file), distinct(path));
    if files.max(paths) > 1 && columns.file_offset.is_none() {
        let why = "the table spans several recordings but does not say where each selection is within its own; \
                   add the measurement File Offset (s) in Raven";
        return Err(Fault::malformed(columns.header.line, why));
    }
    Ok(if paths > files {
        path
    } else {
        columns.recording
    })
}

struct Table<'a> {
    columns: &'a Columns,
    numbers: Numbers,
    label: Option<usize>,
    recording: Option<usize>,
}

impl Table<'_> {
    /// One segment for each selection, though Raven lists it once for each view.
    fn segments(&self, rows: &[Row]) -> Result<Vec<Segment>, Fault> {
        let named = |name| self.columns.named(name);
        let (selection, view, code, channel) = (
            named("selection"),
            named("view"),
            named("speciescode"),
            named("channel"),
        );
        let mut segments: Vec<Segment> = Vec::new();
        let mut seen = HashMap::new();
        for row in rows {
            // BirdNET's stand-in for an empty table.
            if cell(row, code) == "nocall" {
                continue;
            }
            let segment = self.segment(row, channel)?;
            if view.is_some() {
                let place = (
                    segment.start.to_bits(),
                    segment.end.to_bits(),
                    segment.channel,
                    cell(row, self.recording),
                );
                let (index, first_view) = *seen
                    .entry((cell(row, selection), place))
                    .or_insert((segments.len(), cell(row, view)));
                if first_view != cell(row, view) && merge(&mut segments[index], &segment) {
                    continue;
                }
            }
            segments.push(segment);
        }
        Ok(segments)
    }

    fn segment(&self, row: &Row, channel: Option<usize>) -> Result<Segment, Fault> {
        let Self {
            columns, numbers, ..
        } = self;
        row.check_width(&columns.header)?;
        let time = |measure: Measure, what| {
            Ok::<_, Fault>(numbers.time(row, measure.column, what)? * measure.scale)
        };
        let frequency = |measure: Option<Measure>| match measure {
            Some(Measure { column, scale }) => {
                Ok::<_, Fault>(numbers.frequency(row, column)?.map(|value| value * scale))
            }
            None => Ok(None),
        };
        let mut start = time(columns.start, "start")?;
        let mut end = match columns.end {
            End::Time(end) => time(end, "end")?,
            End::Duration(duration) => start + time(duration, "duration")?,
        };
        if let Some(offset) = columns.file_offset {
            let offset = time(offset, "file offset")?;
            if (offset - start).abs() > OFFSET_ROUNDING_SECONDS && start <= end {
                // Rounding drops the noise of the subtraction.
                (start, end) = (
                    offset,
                    offset.max(((offset + end - start) * 1e9).round() / 1e9),
                );
            }
        }
        let recording = cell(row, self.recording);
        Ok(Segment {
            band: Band::marked(frequency(columns.low)?, frequency(columns.high)?)
                .filter(|band| *band != Band::WHOLE),
            channel: parse_number(cell(row, channel))
                .map(|channel| channel as usize)
                .filter(|&channel| channel > 0),
            score: parse_score(cell(row, columns.score)),
            recording: (!is_missing(recording)).then(|| recording.to_owned()),
            line: Some(row.line),
            ..Segment::new(start, end, cell(row, self.label))
        })
    }
}

fn cell(row: &Row, column: Option<usize>) -> &str {
    column.map_or("", |column| row.cell(column))
}

/// Adds what another view says of a selection, unless it labels it differently.
fn merge(selection: &mut Segment, view: &Segment) -> bool {
    if selection.label.is_empty() {
        selection.label.clone_from(&view.label);
    } else if !view.label.is_empty() && view.label != selection.label {
        return false;
    }
    selection.band = selection.band.or(view.band);
    selection.score = selection.score.or(view.score);
    true
}
