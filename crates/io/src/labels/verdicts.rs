//! Columns in which a reviewer accepts or rejects each row.

use super::columns::{Columns, words};
use super::numbers::{is_any_of, is_missing, parse_number};
use super::rows::Row;
use super::{ParseError, Presence, excerpt};
use crate::WarningKind;

#[rustfmt::skip]
const YES: &[&str] = &[
    "yes", "y", "true", "t", "tp", "true positive", "pos", "positive", "ok", "good", "valid",
    "correct", "accept", "accepted", "approved", "confirmed", "verified", "keep", "present", "ja",
    "oui", "si", "sí", "wahr", "vrai",
];
const NO: &[&str] = &[
    "no", "n", "false", "f", "fp", "neg", "negative", "bad", "absent", "nein", "non", "falsch",
    "faux",
];
/// Words that reject a row in any column.
#[rustfmt::skip]
const REJECTIONS: &[&str] = &[
    "reject", "rejected", "false positive", "false alarm", "incorrect", "invalid", "wrong",
];
#[rustfmt::skip]
const UNSURE: &[&str] = &[
    "unsure", "unk", "?", "maybe", "uncertain", "unknown", "u", "possible", "probable", "pending",
    "unreviewed", "unverified", "unchecked",
];

/// Titles whose every cell must be a verdict, in lower case without punctuation.
#[rustfmt::skip]
const VERDICT_TITLES: &[&str] = &[
    "valid", "validated", "verdict", "verified", "correct", "accept", "accepted", "confirmed",
    "keep", "reject", "rejected", "exclude", "excluded", "falsepositive", "discard", "delete",
    "ignore", "incorrect", "invalid", "wrong",
];
/// Words that accept a row in any column of verdicts, even one titled `Rejected`.
const ACCEPTANCES: &[&str] = &["tp", "true positive", "accept", "accepted", "keep"];
/// Pairs of answers that a title may list, as in `TP/FP`.
const OPPOSITES: [(&str, &str); 9] = [
    ("tp", "fp"),
    ("true", "false"),
    ("correct", "incorrect"),
    ("valid", "invalid"),
    ("accept", "reject"),
    ("accepted", "rejected"),
    ("present", "absent"),
    ("keep", "discard"),
    ("include", "exclude"),
];
/// A title with one of these words does not hold verdicts, as in `Needs review`.
const OTHER_QUESTIONS: &[&str] = &["need", "needs", "needed", "quality"];
/// A title with one of these words holds verdicts only if its other words are among `THE_CALL`. So
/// `Bird present` does, and `Observer present` does not.
const PRESENCE: &[&str] = &["present", "presence", "absent"];
const THE_CALL: &[&str] = &[
    "bird", "call", "calls", "is", "not", "or", "signal", "song", "sound", "species", "target",
    "n", "y", "yes", "no",
];
/// Words that make a title a yes-or-no question, each with the meaning of yes and the meaning of
/// no. The first list that matches is used.
#[rustfmt::skip]
const QUESTIONS: [(&[&str], Presence, Presence); 4] = [
    (
        &[
            "reject", "rejected", "invalid", "incorrect", "wrong", "false", "falsepositive", "fp",
            "exclude", "excluded", "discard", "delete", "ignore", "absent",
        ],
        Presence::Absent,
        Presence::Present,
    ),
    (
        &["unsure", "uncertain", "doubtful"],
        Presence::Unreviewed,
        Presence::Present,
    ),
    (
        &["reviewed", "checked", "sure", "certain"],
        Presence::Present,
        Presence::Unreviewed,
    ),
    (
        &[
            "valid", "validated", "validation", "verdict", "verified", "verification", "correct",
            "accept", "accepted", "approved", "confirmed", "keep", "include", "review", "check",
            "status", "decision", "outcome", "present", "presence", "true", "truepositive", "tp",
            "ok", "good",
        ],
        Presence::Present,
        Presence::Absent,
    ),
];
/// A title with one of these words describes the call, and does not say whether it is a real one.
#[rustfmt::skip]
const ATTRIBUTES: &[&str] = &[
    "note", "notes", "comment", "comments", "overlap", "overlaps", "overlapping", "clipped",
    "juvenile", "playback", "rain", "wind",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Answer {
    Yes,
    No,
    Unsure,
}

/// Whether a cell has the words of one of `known`, however they are joined, as in `false.positive`.
/// A remark in brackets may follow.
fn is_spelling_of(cell: &str, known: &[&str]) -> bool {
    // Most cells are numbers, and need no closer look.
    cell.starts_with(char::is_alphabetic) && {
        let cell = words(cell.split('(').next().unwrap_or(cell)).concat();
        known
            .iter()
            .any(|known| cell.bytes().eq(known.bytes().filter(|&byte| byte != b' ')))
    }
}

fn is_rejection(cell: &str) -> bool {
    is_spelling_of(cell, REJECTIONS)
}

fn answer(cell: &str) -> Option<Answer> {
    match parse_number(cell) {
        Some(1.0) => Some(Answer::Yes),
        Some(0.0) => Some(Answer::No),
        Some(_) => None,
        None if is_any_of(cell, YES) || is_spelling_of(cell, &["true positive"]) => {
            Some(Answer::Yes)
        }
        None if is_any_of(cell, NO) || is_rejection(cell) => Some(Answer::No),
        None => is_any_of(cell, UNSURE).then_some(Answer::Unsure),
    }
}

/// What a cell says of a row, if it is a verdict.
pub(super) fn presence(cell: &str) -> Option<Presence> {
    answer(cell).map(|answer| match answer {
        Answer::Yes => Presence::Present,
        Answer::No => Presence::Absent,
        Answer::Unsure => Presence::Unreviewed,
    })
}

/// Whether a column holds the `POS`, `NEG` and `UNK` of the DCASE few-shot task. It must have a
/// `POS` or a `NEG`, since `UNK` alone may label an unknown bird, and the three must be at least a
/// third of its cells.
pub(super) fn is_pos_neg_unk(column: usize, rows: &[Row]) -> bool {
    let count = |words| {
        filled_cells(column, rows)
            .filter(|cell| is_any_of(cell, words))
            .count()
    };
    let decided = count(&["pos", "neg"]);
    decided > 0 && 3 * (decided + count(&["unk"])) >= filled_cells(column, rows).count()
}

pub(super) fn filled_cells(column: usize, rows: &[Row]) -> impl Iterator<Item = &str> + Clone {
    rows.iter()
        .map(move |row| row.cell(column))
        .filter(|cell| !is_missing(cell))
}

/// A column that answers a question about each row.
#[derive(Clone, Copy, Debug)]
pub(super) struct VerdictColumn {
    column: usize,
    if_yes: Presence,
    if_no: Presence,
}

impl VerdictColumn {
    /// A column in which yes means that the sound is there.
    pub fn plain(column: usize) -> Self {
        Self {
            column,
            if_yes: Presence::Present,
            if_no: Presence::Absent,
        }
    }

    /// The column, if its title and its cells say that it holds verdicts.
    pub fn titled(columns: &Columns, column: usize, rows: &[Row]) -> Option<Self> {
        let words = words(columns.header.cell(column));
        let has_any = |known: &[&str]| words.iter().any(|word| known.contains(&word.as_str()));
        let is_about_the_call = |word: &String| {
            [PRESENCE, THE_CALL]
                .iter()
                .any(|known| known.contains(&word.as_str()))
        };
        if has_any(ATTRIBUTES)
            || has_any(OTHER_QUESTIONS)
            || has_any(PRESENCE) && !words.iter().all(is_about_the_call)
        {
            return None;
        }
        // In `TP/FP`, the word FP only lists an answer, and does not make yes mean rejected.
        // `Rejected (true/false)` is still a question about rejection.
        let is_listed = |word: &str| {
            let has_both = |&(yes, no): &(&str, &str)| no == word && has_any(&[yes]);
            OPPOSITES.iter().any(has_both)
        };
        let asks = |known: &[&str]| {
            known
                .iter()
                .any(|word| has_any(&[word]) && !is_listed(word))
        };
        let &(_, if_yes, if_no) = QUESTIONS.iter().find(|(known, ..)| asks(known))?;
        let (if_yes, if_no) = if has_any(&["not"]) {
            (if_no, if_yes)
        } else {
            (if_yes, if_no)
        };
        let holds_verdicts = VERDICT_TITLES.contains(&columns.name(column))
            || filled_cells(column, rows).any(|cell| answer(cell).is_some());
        holds_verdicts.then_some(Self {
            column,
            if_yes,
            if_no,
        })
    }

    pub fn presence(self, row: &Row, header: &Row) -> Result<Presence, ParseError> {
        let cell = row.cell(self.column);
        match answer(cell) {
            _ if is_rejection(cell) || is_any_of(cell, &["fp"]) => Ok(Presence::Absent),
            _ if is_any_of(cell, ACCEPTANCES) => Ok(Presence::Present),
            Some(Answer::Yes) => Ok(self.if_yes),
            Some(Answer::No) => Ok(self.if_no),
            Some(Answer::Unsure) => Ok(Presence::Unreviewed),
            None if is_missing(cell) => Ok(Presence::Present),
            None => {
                let (cell, title) = (excerpt(cell), excerpt(header.cell(self.column)));
                let why = format!("{cell} in the column {title} is not yes, no or unsure");
                Err(ParseError::malformed(row.line, why))
            }
        }
    }
}

/// The columns of a table that accept or reject its rows.
#[derive(Debug)]
pub(super) struct Verdicts {
    columns: Vec<VerdictColumn>,
    /// Columns that are not understood, where a reviewer may still write "rejected".
    remarks: Vec<usize>,
    pub warnings: Vec<WarningKind>,
}

impl Verdicts {
    /// Finds the verdicts among the columns that do not hold labels. A column of yes and no with an
    /// unknown title is an error, since it might be meant to reject rows.
    pub fn find(columns: &Columns, labels: &[usize], rows: &[Row]) -> Result<Self, ParseError> {
        let mut verdicts = Self {
            columns: Vec::new(),
            remarks: Vec::new(),
            warnings: Vec::new(),
        };
        for column in columns
            .unassigned()
            .filter(|column| !labels.contains(column))
        {
            if let Some(found) = VerdictColumn::titled(columns, column, rows) {
                verdicts.columns.push(found);
            } else if is_pos_neg_unk(column, rows) {
                verdicts.columns.push(VerdictColumn::plain(column));
            } else {
                verdicts
                    .warnings
                    .extend(check_unknown(columns, column, rows)?);
                verdicts.remarks.push(column);
            }
        }
        Ok(verdicts)
    }

    pub fn presence(&self, row: &Row, header: &Row) -> Result<Presence, ParseError> {
        if self
            .remarks
            .iter()
            .any(|&column| is_rejection(row.cell(column)))
        {
            return Ok(Presence::Absent);
        }
        self.columns
            .iter()
            .try_fold(Presence::Present, |so_far, column| {
                Ok(so_far.and(column.presence(row, header)?))
            })
    }
}

/// Refuses an unknown column of yes and no, and warns of one of 1 and 0.
fn check_unknown(
    columns: &Columns,
    column: usize,
    rows: &[Row],
) -> Result<Option<WarningKind>, ParseError> {
    let title = columns.header.cell(column);
    let cells = || filled_cells(column, rows);
    // Under an unknown title, these more likely give a sex, a type of call or a quality.
    let is_answer = |cell| answer(cell).is_some() && !is_any_of(cell, &["f", "t", "good", "bad"]);
    let is_no = |cell: &&str| answer(cell) == Some(Answer::No) && !is_rejection(cell);
    let is_attribute = words(title)
        .iter()
        .any(|word| ATTRIBUTES.contains(&word.as_str()));
    if title.is_empty() || is_attribute || !cells().all(is_answer) {
        return Ok(None);
    }
    match cells().find(is_no) {
        None => Ok(None),
        Some(no) if parse_number(no).is_some() => {
            let has_ones = cells().any(|cell| answer(cell) == Some(Answer::Yes));
            Ok(has_ones.then(|| WarningKind::PossibleVerdicts(title.into())))
        }
        Some(no) => {
            let (no, title) = (excerpt(no), excerpt(title));
            let why = format!(
                "it is unclear whether {no} in the column {title} rejects a row; \
                 name the column Valid if so, and put Note in its name if not"
            );
            Err(ParseError::malformed(columns.header.line, why))
        }
    }
}
