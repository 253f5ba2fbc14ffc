//! Reads each recording's recordist or song type from a table.

use std::path::Path;

use birdsong_io::FileTable;

use super::Corpus;
use crate::{Error, Result};

impl Corpus {
    /// Sets the groups from a table with a column `file` and one named `group`, `recordist` or
    /// `song type`, or else the one beside it. A file is named by the end of its path.
    pub fn read_groups(&mut self, table: impl AsRef<Path>) -> Result<()> {
        let group_of = group_table(table.as_ref())?;
        for example in &mut self.examples {
            example.group = Some(group_of(example.original.name())?);
        }
        Ok(())
    }
}

/// Reads a table of groups, and returns a look-up that refuses a recording without a row.
pub(crate) fn group_table(path: &Path) -> Result<impl Fn(&str) -> Result<String>> {
    let groups = FileTable::read(path, &["group", "recordist", "song type"])?;
    Ok(move |name: &str| {
        let group = groups.get(name).ok_or_else(|| Error::Table {
            path: path.to_owned(),
            cause: format!("has no row for {name}"),
        })?;
        Ok(group.to_owned())
    })
}
