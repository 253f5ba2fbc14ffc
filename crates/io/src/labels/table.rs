//! Labels under a header: Raven selection tables, and CSV from any tool.

use std::collections::{HashMap, HashSet};

use super::columns::{Columns, Dialect, End, NumericColumn};
use super::label_columns::LabelColumns;
use super::numbers::{DecimalMarks, is_any_of, is_missing, is_time, parse_number, parse_score};
use super::raven_writer::{ALL_CHANNELS, marked_limits};
use super::rows::{DELIMITERS, MAX_TITLE_ROWS, Row, quoted_rows, rows};
use super::verdicts::Verdicts;
use super::{Band, ParseError, Parsed, Segment, position_of};
use crate::WarningKind;
use crate::recordings::has_audio_extension;

/// Raven rounds the offset within a file more coarsely than the begin time.
const OFFSET_ROUNDING_SECONDS: f64 = 1e-3;
const MAX_COLUMNS: usize = 16_384;
/// The whole band of a 48 kHz recording. A row with exactly this band is read as having none.
const WHOLE_BAND: Band = Band {
    low_hz: 0.0,
    high_hz: 24_000.0,
};

/// Returns `None` if the text has no header.
pub(super) fn parse(text: &str, label_column: Option<&str>) -> Result<Option<Parsed>, ParseError> {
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

pub(super) fn parse_body(
    columns: &Columns,
    mut rows: Vec<Row>,
    label_column: Option<&str>,
) -> Result<Parsed, ParseError> {
    // Tables that were joined repeat their header.
    rows.retain(|row| {
        let is_comment = row.is_comment() && !is_time(row.cell(columns.start.column));
        row.cells != columns.header.cells && !is_comment
    });
    let (label_column, other_tiers) = keep_one_tier(columns, &mut rows, label_column);
    let (labels, warning) = LabelColumns::choose(columns, label_column, &rows)?;
    let label_columns = labels.columns();
    rows.pop_if(|last| {
        !label_columns.contains(&0) && is_any_of(last.cell(0), &["total", "totals", "sum"])
    });
    let cells = rows
        .iter()
        .flat_map(|row| columns.measures().map(|column| row.cell(column)));
    let starts = rows.iter().map(|row| row.cell(columns.start.column));
    let table = Table {
        numbers: DecimalMarks::learn(cells).with_times(starts),
        recording: recording_column(columns, &rows)?,
        folder: folder_column(columns, &rows),
        verdicts: Verdicts::find(columns, &label_columns, &rows)?,
        labels,
        columns,
    };
    Ok(Parsed {
        segments: table.segments(&rows)?,
        warnings: warning
            .into_iter()
            .chain(other_tiers)
            .chain(table.verdicts.warnings)
            .collect(),
    })
}

/// Praat's table holds the rows of every tier. This keeps those of the `wanted` tier, or else of
/// the first that has intervals. It returns `wanted` if that names no tier, since it may name a
/// column, and a warning if it chose among several tiers itself.
fn keep_one_tier<'a>(
    columns: &Columns,
    rows: &mut Vec<Row>,
    wanted: Option<&'a str>,
) -> (Option<&'a str>, Option<WarningKind>) {
    let (Some(column), End::Time(end)) = (columns.named("tier"), columns.end) else {
        return (wanted, None);
    };
    let mut seen = HashSet::new();
    let names = rows
        .iter()
        .map(|row| row.cell(column))
        .filter(|&name| seen.insert(name));
    let mut tiers = Vec::from_iter(names.map(String::from));
    let named = wanted.and_then(|wanted| position_of(wanted, &tiers).ok());
    let interval = rows
        .iter()
        .find(|row| row.cell(columns.start.column) != row.cell(end.column));
    let first = interval.and_then(|row| tiers.iter().position(|tier| tier == row.cell(column)));
    if tiers.is_empty() || columns.named("text").is_none() {
        return (wanted, None);
    }
    let chosen = tiers.remove(named.or(first).unwrap_or(0));
    rows.retain(|row| row.cell(column) == chosen);
    let is_open = named.is_none() && !tiers.is_empty();
    (
        wanted.filter(|_| named.is_none()),
        is_open.then_some(WarningKind::OtherLabels {
            chosen,
            others: tiers,
        }),
    )
}

/// The header and the number of rows above it.
fn find_header(text: &str, delimiter: u8) -> Option<(u8, usize, Columns)> {
    rows(text, delimiter)
        .take(MAX_TITLE_ROWS)
        .map_while(Result::ok)
        // Stop at the first row of times, because "start,end" below that is a label and not a
        // header.
        .take_while(|row| {
            row.cells.len() <= MAX_COLUMNS && !(is_time(row.cell(0)) && is_time(row.cell(1)))
        })
        .enumerate()
        .find_map(|(titles, row)| {
            let is_wrong_delimiter = delimiter != b'\t' && row.cells.as_slice().contains('\t');
            Some((
                delimiter,
                titles,
                Columns::from_header(row).filter(|_| !is_wrong_delimiter)?,
            ))
        })
}

/// The column that tells the recordings apart.
fn recording_column(columns: &Columns, rows: &[Row]) -> Result<Option<usize>, ParseError> {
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
        return Err(ParseError::malformed(columns.header.line, why));
    }
    Ok(if paths > files {
        path
    } else {
        // A column of audio files' names gives each row's recording, whatever its title.
        let names_recordings = |&column: &usize| {
            rows.iter()
                .all(|row| has_audio_extension(row.cell(column).as_ref()))
        };
        columns.recording.or_else(|| {
            columns
                .unassigned()
                .find(names_recordings)
                .filter(|_| !rows.is_empty())
        })
    })
}

/// Kaleidoscope's column of folders, if it is needed to tell recordings of one name apart.
fn folder_column(columns: &Columns, rows: &[Row]) -> Option<usize> {
    let (folder, file) = (columns.named("folder")?, columns.named("infile")?);
    let mut folders = HashMap::new();
    let is_in_another_folder = |row: &&Row| {
        *folders
            .entry(row.cell(file).to_owned())
            .or_insert(row.cell(folder).to_owned())
            != row.cell(folder)
    };
    rows.iter().find(is_in_another_folder).map(|_| folder)
}

struct Table<'a> {
    columns: &'a Columns,
    numbers: DecimalMarks,
    labels: LabelColumns,
    verdicts: Verdicts,
    recording: Option<usize>,
    folder: Option<usize>,
}

impl Table<'_> {
    fn cell<'a>(&self, row: &'a Row, name: &str) -> &'a str {
        row.optional_cell(self.columns.named(name))
    }

    /// One segment for each selection, though Raven lists it once for each view and channel.
    fn segments(&self, rows: &[Row]) -> Result<Vec<Segment>, ParseError> {
        let header = &self.columns.header;
        let is_raven = self
            .columns
            .named("view")
            .or(self.columns.named("selection"))
            .is_some();
        let mut segments: Vec<Segment> = Vec::new();
        let mut seen = HashMap::new();
        for row in rows {
            row.check_width(header)?;
            let labels = self.labels.read(row, header)?;
            if self.marks_nothing(row, labels.iter().all(|(label, _)| is_missing(label))) {
                continue;
            }
            let (place, verdict) = (self.place(row)?, self.verdicts.presence(row, header)?);
            for (label, presence) in labels {
                let segment = Segment {
                    label: label.to_owned(),
                    presence: presence.and(verdict),
                    ..place.clone()
                };
                if is_raven {
                    let number = self.cell(row, "selection");
                    let times = [place.start, place.end].map(f64::to_bits);
                    // With no number, rows of different channels are different selections.
                    let selection = (
                        number,
                        times,
                        row.optional_cell(self.recording),
                        place.channel.filter(|_| number.is_empty()),
                    );
                    let view = (self.cell(row, "view"), place.channel);
                    let (index, first_view) =
                        *seen.entry(selection).or_insert((segments.len(), view));
                    if first_view != view && merge(&mut segments[index], &segment) {
                        continue;
                    }
                }
                segments.push(segment);
            }
        }
        Ok(segments)
    }

    /// Whether a row is only a placeholder for a recording with no calls, or for a label with no
    /// marks.
    fn marks_nothing(&self, row: &Row, is_unlabelled: bool) -> bool {
        let (End::Time(end) | End::Duration(end)) = self.columns.end;
        let end = row.cell(end.column);
        let is_placeholder = match self.columns.dialect {
            Dialect::Das => is_missing(end) || parse_number(end) == Some(0.0),
            _ => is_missing(end) && is_unlabelled && self.recording.is_some(),
        };
        (is_placeholder && is_missing(row.cell(self.columns.start.column)))
            || self.cell(row, "speciescode") == "nocall"
    }

    /// A row's segment, without its label and its presence.
    fn place(&self, row: &Row) -> Result<Segment, ParseError> {
        let columns = self.columns;
        let time = |measure: NumericColumn, what| {
            Ok::<_, ParseError>(self.numbers.time(row, measure.column, what)? * measure.scale)
        };
        let mut start = time(columns.start, "start")?;
        let mut end = match columns.end {
            End::Time(end) => time(end, "end")?,
            End::Duration(duration) => to_nanosecond(start + time(duration, "duration")?, start),
        };
        let mut recording_start = 0.0;
        if let Some(offset) = columns.file_offset {
            let offset = time(offset, "file offset")?;
            if (offset - start).abs() > OFFSET_ROUNDING_SECONDS && start <= end {
                recording_start = start - offset;
                (start, end) = (offset, to_nanosecond(offset + (end - start), offset));
            }
        }
        let text = |cell: &str| (!is_missing(cell)).then(|| cell.to_owned());
        let recording = match (
            row.optional_cell(self.folder),
            row.optional_cell(self.recording),
        ) {
            ("", file) => text(file),
            (folder, file) => Some(format!("{folder}/{file}")),
        };
        Ok(Segment {
            band: self.band(row)?,
            channel: self.channel(row),
            score: parse_score(row.optional_cell(columns.score)),
            recording_path: self
                .path(row)
                .filter(|path| Some(path) != recording.as_ref()),
            recording,
            recording_start,
            line: Some(row.line),
            ..Segment::new(start, end, "")
        })
    }

    /// The recording's whole path, where a table gives that beside its name.
    fn path(&self, row: &Row) -> Option<String> {
        if self.columns.dialect == Dialect::Kaleidoscope {
            let parts = ["indir", "folder", "infile"].map(|name| self.cell(row, name));
            return Some(
                Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("/"),
            );
        }
        let path = Some(self.cell(row, "path")).filter(|path| has_audio_extension(path.as_ref()));
        Some(self.cell(row, "beginpath"))
            .filter(|path| !is_missing(path))
            .or(path)
            .map(String::from)
    }

    fn band(&self, row: &Row) -> Result<Option<Band>, ParseError> {
        let (Some(low), Some(high)) = (self.columns.low, self.columns.high) else {
            return Ok(None);
        };
        let limit =
            |measure: NumericColumn| self.numbers.frequency(row, measure.column, measure.scale);
        let [low_hz, high_hz] =
            marked_limits([limit(low)?, limit(high)?], self.cell(row, "autoband"));
        Ok(Band::marked(low_hz, high_hz).filter(|band| *band != WHOLE_BAND))
    }

    fn channel(&self, row: &Row) -> Option<usize> {
        let counts_from_zero = matches!(self.columns.dialect, Dialect::Kaleidoscope | Dialect::Das);
        let channel =
            parse_number(self.cell(row, "channel"))? + f64::from(u8::from(counts_from_zero));
        // BirdNET hears the mix of all channels, and always writes channel 1.
        let is_birdnet = ["commonname", "speciescode", "confidence"]
            .iter()
            .all(|name| self.columns.named(name).is_some());
        (channel >= 1.0
            && !(is_birdnet && channel == 1.0)
            && !is_any_of(self.cell(row, "mix"), &[ALL_CHANNELS]))
        .then_some(channel as usize)
    }
}

/// Rounds an end that was computed as a sum to a nanosecond, but never to before its start.
fn to_nanosecond(end: f64, start: f64) -> f64 {
    let rounded = (end * 1e9).round() / 1e9;
    if end < start { end } else { rounded.max(start) }
}

/// Merges the row of another view or channel into a selection. Returns `false`, and merges nothing,
/// if their labels differ.
fn merge(selection: &mut Segment, view: &Segment) -> bool {
    if selection.label.is_empty() {
        selection.label.clone_from(&view.label);
    } else if !view.label.is_empty() && view.label != selection.label {
        return false;
    }
    selection.presence = selection.presence.and(view.presence);
    selection.channel = selection
        .channel
        .filter(|_| selection.channel == view.channel);
    selection.band = selection.band.or(view.band);
    selection.score = selection.score.or(view.score);
    true
}
