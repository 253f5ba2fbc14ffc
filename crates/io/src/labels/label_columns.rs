//! Which columns of a table give its labels, and what each row then says.

use std::collections::HashSet;

use super::columns::{Columns, Dialect, words};
use super::naming::has_label_extension;
use super::numbers::{is_any_of, is_digits, is_fraction, is_missing, parse_number};
use super::rows::Row;
use super::verdicts::{self, VerdictColumn, filled_cells, is_pos_neg_unk};
use super::{ParseError, Presence, position_of};
use crate::recordings::has_audio_extension;
use crate::{ErrorKind, WarningKind};

// Names are in lower case without punctuation. If a table has several, the earliest in the list is
// used.
#[rustfmt::skip]
const LABEL: &[&str] = &[
    "label", "labels", "annotation", "annotations", "predictedcategory", "commonname", "species",
    "speciesname", "speciescode", "scientificname", "class", "calltype", "syllable", "elm",
    "element", "eventlabel", "category", "tag", "tags", "cluster", "name", "text", "type",
];
/// BirdNET gives one label in three spellings.
const SPECIES_NAMES: &[&str] = &["commonname", "speciescode", "scientificname"];
/// Text that is not a label.
const OTHER_TEXT: &[&str] = &["", "notes", "comment", "comments", "remarks"];
/// A column whose title ends in one of these, as `Song Type` does, holds labels even if they are
/// numbers.
#[rustfmt::skip]
const LABEL_ENDINGS: &[&str] = &[
    "type", "types", "class", "label", "category", "cluster", "syllable", "species", "annotation",
    "variant",
];

/// Where a table's labels are.
#[derive(Debug)]
pub(super) enum LabelColumns {
    /// The cells of a column, if there is one.
    One(Option<usize>),
    /// A column for each class. Its title is the label, and its cells say whether that class is
    /// present.
    PerClass(Vec<usize>),
    /// A person's identification, or else Kaleidoscope's.
    Kaleidoscope {
        manual: Option<usize>,
        automatic: Option<usize>,
    },
}

impl LabelColumns {
    /// Also gives a warning if another column might have been meant.
    pub fn choose(
        columns: &Columns,
        wanted: Option<&str>,
        rows: &[Row],
    ) -> Result<(Self, Option<WarningKind>), ParseError> {
        if let Some(wanted) = wanted {
            let titles: Vec<&str> = columns.header.cells.iter().collect();
            return Ok((Self::from_one(position_of(wanted, &titles)?, rows), None));
        }
        if columns.dialect == Dialect::Kaleidoscope {
            let automatic = columns.named("autoid").or(columns.named("top1match"));
            // BirdNET writes this layout too, with its own titles for the species.
            let automatic = automatic.or_else(|| Some(by_known_title(columns, rows)?.0));
            let manual = columns.named("manualid");
            return Ok((Self::Kaleidoscope { manual, automatic }, None));
        }
        match by_known_title(columns, rows) {
            Some((column, warning)) => Ok((Self::from_one(column, rows), warning)),
            None => Self::by_content(columns, rows),
        }
    }

    fn from_one(column: usize, rows: &[Row]) -> Self {
        if is_pos_neg_unk(column, rows) {
            Self::PerClass(vec![column])
        } else {
            Self::One(Some(column))
        }
    }

    /// Chooses by the cells when no title is known, as when people name their own columns in Raven.
    fn by_content(
        columns: &Columns,
        rows: &[Row],
    ) -> Result<(Self, Option<WarningKind>), ParseError> {
        let candidates: Vec<usize> = columns
            .unassigned()
            .filter(|&column| !OTHER_TEXT.contains(&columns.name(column)))
            .filter(|&column| VerdictColumn::titled(columns, column, rows).is_none())
            .collect();
        let such_that = |holds: &dyn Fn(usize) -> bool| -> Vec<usize> {
            candidates
                .iter()
                .copied()
                .filter(|&column| holds(column))
                .collect()
        };
        // In DCASE's tables, a class's column may hold only UNK, and a table of one class titles it
        // Q.
        let is_undecided = |column| {
            let mut cells = filled_cells(column, rows).peekable();
            cells.peek().is_some() && cells.all(|cell| is_any_of(cell, &["unk"]))
        };
        let is_q = |column| {
            columns.name(column) == "q"
                && filled_cells(column, rows).any(|cell| is_any_of(cell, &["neg", "unk"]))
        };
        if candidates
            .iter()
            .any(|&column| is_pos_neg_unk(column, rows) || is_q(column))
        {
            let classes = such_that(&|column| {
                is_pos_neg_unk(column, rows) || is_q(column) || is_undecided(column)
            });
            return Ok((Self::PerClass(classes), None));
        }
        let is_clip_table = columns.dialect == Dialect::Clips && !candidates.is_empty();
        let are_all = |holds: &dyn Fn(&str) -> bool| {
            candidates
                .iter()
                .all(|&column| rows.iter().all(|row| holds(row.cell(column))))
        };
        if is_clip_table
            && are_all(&|cell| {
                matches!(parse_number(cell), Some(0.0 | 1.0)) || is_any_of(cell, &["true", "false"])
            })
        {
            return Ok((Self::PerClass(candidates), None));
        }
        let possible = such_that(&|column| {
            holds_words(column, rows) || holds_numbered_labels(columns, column, rows)
        });
        match possible[..] {
            [column] => Ok((Self::One(Some(column)), None)),
            [_, ..] => Err(ErrorKind::AmbiguousColumn(columns.titles(&possible)).into()),
            [] if is_clip_table && are_all(&|cell| parse_number(cell).is_some()) => {
                let why = "this seems to be a table of scores for every clip, not of calls; \
                           turn the scores into 1 and 0, or add a column named label";
                Err(ParseError::malformed(columns.header.line, why))
            }
            [] => {
                let numbered = such_that(&|column| repeats_whole_numbers(column, rows));
                let warning = (!numbered.is_empty())
                    .then(|| WarningKind::NoLabelColumn(columns.titles(&numbered)));
                Ok((Self::One(None), warning))
            }
        }
    }

    pub fn columns(&self) -> Vec<usize> {
        match self {
            Self::One(column) => Vec::from_iter(*column),
            Self::PerClass(columns) => columns.clone(),
            Self::Kaleidoscope { manual, automatic } => {
                manual.iter().chain(automatic).copied().collect()
            }
        }
    }

    /// Each label in a row, with whether it is present.
    pub fn read<'a>(
        &self,
        row: &'a Row,
        header: &'a Row,
    ) -> Result<Vec<(&'a str, Presence)>, ParseError> {
        Ok(match *self {
            Self::One(column) => vec![(row.optional_cell(column), Presence::Present)],
            Self::PerClass(ref columns) => {
                let mut classes = Vec::new();
                for &column in columns
                    .iter()
                    .filter(|&&column| !is_missing(row.cell(column)))
                {
                    classes.push((
                        header.cell(column),
                        VerdictColumn::plain(column).presence(row, header)?,
                    ));
                }
                // A row in which some class is or may be present is not background, so its absent
                // classes are dropped.
                if classes
                    .iter()
                    .any(|&(_, presence)| presence != Presence::Absent)
                {
                    classes.retain(|&(_, presence)| presence != Presence::Absent);
                }
                classes
            }
            Self::Kaleidoscope { manual, automatic } => {
                let (manual, automatic) = (row.optional_cell(manual), row.optional_cell(automatic));
                let decided = if manual.is_empty() { automatic } else { manual };
                vec![
                    match verdicts::presence(manual).filter(|_| !is_digits(manual)) {
                        Some(presence) => (automatic, presence),
                        None if is_any_of(decided, &["noise"]) => (automatic, Presence::Absent),
                        None if is_any_of(decided, &["noid", "no id"]) => {
                            (automatic, Presence::Unreviewed)
                        }
                        None => (decided, Presence::Present),
                    },
                ]
            }
        })
    }
}

fn by_known_title(columns: &Columns, rows: &[Row]) -> Option<(usize, Option<WarningKind>)> {
    let mut known: Vec<usize> = LABEL
        .iter()
        .flat_map(|known| {
            columns
                .unassigned()
                .filter(move |&column| columns.name(column) == *known)
        })
        .filter(|&column| rows.iter().any(|row| !row.cell(column).is_empty()))
        .collect();
    let chosen = *known.first()?;
    let is_species_name = |column| SPECIES_NAMES.contains(&columns.name(column));
    known.retain(|&other| other != chosen && !(is_species_name(chosen) && is_species_name(other)));
    // Also warn of columns that have words in the rows where the chosen one is empty.
    let unlabelled = Vec::from_iter(rows.iter().filter(|row| row.cell(chosen).is_empty()));
    let fills_gaps = |&other: &usize| {
        !OTHER_TEXT.contains(&columns.name(other))
            && unlabelled.iter().any(|row| !row.cell(other).is_empty())
            && VerdictColumn::titled(columns, other, rows).is_none()
            && holds_words(other, rows)
    };
    let others = Vec::from_iter(
        columns
            .unassigned()
            .filter(|other| !known.contains(other))
            .filter(fills_gaps),
    );
    known.extend(others);
    let warning = (!known.is_empty()).then(|| WarningKind::OtherLabels {
        chosen: columns.header.cell(chosen).into(),
        others: columns.titles(&known),
    });
    Some((chosen, warning))
}

/// Whether a column has more words than decimal numbers. Yes, no and file names do not count as
/// words.
fn holds_words(column: usize, rows: &[Row]) -> bool {
    let is_word = |cell: &str| {
        cell.starts_with(char::is_alphabetic)
            && !has_audio_extension(cell.as_ref())
            && !has_label_extension(cell.as_ref())
            && !is_any_of(cell, &["inf", "infinity", "yes", "no", "true", "false"])
    };
    let count = |holds: &dyn Fn(&str) -> bool| {
        filled_cells(column, rows)
            .filter(|cell| holds(cell))
            .count()
    };
    count(&is_word) > count(&is_fraction)
}

fn holds_numbered_labels(columns: &Columns, column: usize, rows: &[Row]) -> bool {
    let mut words = words(columns.header.cell(column));
    words.pop_if(|last| ["id", "no", "nr", "number", "code"].contains(&last.as_str()));
    let ending = words.concat();
    let ending = ending.strip_suffix("id").unwrap_or(&ending);
    LABEL_ENDINGS.iter().any(|known| ending.ends_with(known))
        && rows.iter().any(|row| !is_missing(row.cell(column)))
        && !filled_cells(column, rows).any(is_fraction)
}

fn repeats_whole_numbers(column: usize, rows: &[Row]) -> bool {
    let cells = filled_cells(column, rows);
    let distinct: HashSet<&str> = cells.clone().collect();
    distinct.iter().all(|cell| is_digits(cell))
        && (2..=cells.count() * 2 / 3).contains(&distinct.len())
}
