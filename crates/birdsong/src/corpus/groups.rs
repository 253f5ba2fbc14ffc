//! Reads each recording's recordist or song type from a table.

use std::collections::HashMap;
use std::path::Path;

use super::Corpus;
use crate::{Error, Result};

const GROUP_COLUMNS: [&str; 4] = ["group", "recordist", "song type", "song_type"];

impl Corpus {
    /// Sets the groups from a CSV file with a column `file` and one named `group`, `recordist` or
    /// `song type`, or else the one beside it. A file is named by the end of its path.
    pub fn read_groups(&mut self, table: impl AsRef<Path>) -> Result<()> {
        let table = table.as_ref();
        let refuse = |cause: String| Error::Table {
            path: table.to_owned(),
            cause,
        };
        let bytes = std::fs::read(table).map_err(Error::file(table))?;
        let rows = [b',', b';', b'\t'].into_iter().find_map(|separator| {
            let mut reader = csv::ReaderBuilder::new()
                .delimiter(separator)
                .has_headers(false)
                .flexible(true)
                .trim(csv::Trim::All)
                .from_reader(&bytes[..]);
            let mut rows = reader.records().flatten();
            let column = |header: &csv::StringRecord, name: &str| {
                header
                    .iter()
                    .position(|cell| cell.eq_ignore_ascii_case(name))
            };
            let (header, file) =
                rows.find_map(|row| column(&row, "file").map(|file| (row, file)))?;
            let group = GROUP_COLUMNS
                .iter()
                .find_map(|name| column(&header, name))
                .unwrap_or(file + 1);
            Some(
                rows.filter_map(|row| {
                    Some((
                        row.get(file)?.replace('\\', "/"),
                        row.get(group)?.to_owned(),
                    ))
                })
                .collect::<Vec<_>>(),
            )
        });
        let rows: HashMap<_, _> = rows
            .ok_or_else(|| refuse("has no column named file".into()))?
            .into_iter()
            .collect();
        for example in &mut self.examples {
            let name = example.original.name().replace('\\', "/");
            let mut endings = std::iter::once(0)
                .chain(name.match_indices('/').map(|(at, _)| at + 1))
                .map(|at| &name[at..]);
            example.group = Some(
                endings
                    .find_map(|ending| rows.get(ending))
                    .cloned()
                    .ok_or_else(|| refuse(format!("has no row for {name}")))?,
            );
        }
        Ok(())
    }
}
