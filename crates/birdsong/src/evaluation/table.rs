//! Results as a table that reads well in a terminal and in Markdown.

use std::fmt;

/// Rows of text under a title.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Table {
    /// What the table shows, and in which unit.
    pub title: String,
    /// The name of each column.
    pub header: Vec<String>,
    /// The cells, row by row.
    pub rows: Vec<Vec<String>>,
}

impl Table {
    pub(crate) fn new(
        title: impl Into<String>,
        header: impl IntoIterator<Item = impl ToString>,
    ) -> Self {
        Self {
            title: title.into(),
            header: header.into_iter().map(|name| name.to_string()).collect(),
            rows: Vec::new(),
        }
    }

    /// Adds a row of a name and then shares, which are shown as percentages.
    pub(crate) fn push_shares(
        &mut self,
        name: impl ToString,
        shares: impl IntoIterator<Item = Option<f64>>,
    ) {
        self.rows.push(
            std::iter::once(name.to_string())
                .chain(shares.into_iter().map(percent))
                .collect(),
        );
    }
}

pub(crate) fn percent(share: Option<f64>) -> String {
    share.map_or_else(|| "-".to_owned(), |share| format!("{:.1}", 100.0 * share))
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |column: usize| {
            let cells = self
                .rows
                .iter()
                .chain([&self.header])
                .filter_map(|row| row.get(column));
            cells.map(|cell| cell.chars().count()).fold(3, usize::max)
        };
        let widths: Vec<usize> = (0..self.header.len()).map(width).collect();
        let rule: Vec<String> = widths.iter().map(|&width| "-".repeat(width)).collect();
        writeln!(f, "{}\n", self.title)?;
        for row in [&self.header, &rule].into_iter().chain(&self.rows) {
            for (cell, &width) in row.iter().zip(&widths) {
                write!(
                    f,
                    "| {:width$} ",
                    cell.replace(char::is_control, " ").replace('|', "\\|")
                )?;
            }
            writeln!(f, "|")?;
        }
        Ok(())
    }
}
