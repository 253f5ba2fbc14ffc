//! Label files: Audacity labels, Raven selection tables, Praat TextGrids and many tools' CSV.

mod audacity;
mod columns;
mod extra_columns;
mod file_table;
mod finder;
mod foreign;
mod index;
mod label_columns;
mod naming;
mod numbers;
mod raven_writer;
mod reader;
mod rows;
mod segment;
mod sheet;
mod sonic_visualiser;
mod table;
mod text;
mod textgrid;
mod verdicts;
mod writer;

pub use file_table::{FileTable, read_pairs};
pub use finder::LabelFinder;
pub use index::RecordingIndex;
pub use reader::{LabelOptions, Labels, read_labels};
pub use segment::{Band, Presence, Segment};
pub use sheet::{Sheet, SheetRow};
pub use writer::{LabelFormat, LabelWriter, UnknownFormat, write_labels};

use std::path::Path;

use unicode_normalization::UnicodeNormalization;

use crate::{Error, ErrorKind, WarningKind};

/// The segments and warnings that a parser found.
#[derive(Debug, Default)]
struct Parsed {
    segments: Vec<Segment>,
    warnings: Vec<WarningKind>,
}

/// A parser's failure, before it is tied to a file.
#[derive(Debug)]
struct ParseError {
    line: Option<usize>,
    kind: ErrorKind,
}

impl ParseError {
    fn in_file(self, path: &Path) -> Error {
        Error::new(path, self.kind).at_line(self.line)
    }

    fn malformed(line: usize, why: impl Into<String>) -> Self {
        Self {
            line: Some(line),
            kind: ErrorKind::MalformedLabels(why.into()),
        }
    }
}

impl From<ErrorKind> for ParseError {
    fn from(kind: ErrorKind) -> Self {
        Self { line: None, kind }
    }
}

/// Normalises text so that strings which look the same are equal: it applies Unicode NFC, and
/// replaces no-break spaces with plain ones.
///
/// Labels are normalised when they are read, so normalise a folder's name before comparing it with
/// one.
pub fn normalised(text: &str) -> String {
    text.nfc()
        .map(|c| if c == '\u{a0}' { ' ' } else { c })
        .collect()
}

/// The start of a cell, short enough for a message.
fn excerpt(text: &str) -> String {
    format!("{:?}", text.chars().take(40).collect::<String>())
}

/// Finds the tier or column that the user named: exactly, or else in any letter case.
fn position_of(wanted: &str, names: &[impl AsRef<str>]) -> Result<usize, ParseError> {
    let names = || names.iter().map(AsRef::as_ref);
    names()
        .position(|name| name == wanted)
        .or_else(|| names().position(|name| name.to_lowercase() == wanted.trim().to_lowercase()))
        .ok_or_else(|| {
            let found = names()
                .filter(|name| !name.is_empty())
                .map(String::from)
                .collect();
            ErrorKind::NoSuchTierOrColumn {
                wanted: wanted.into(),
                found,
            }
            .into()
        })
}
