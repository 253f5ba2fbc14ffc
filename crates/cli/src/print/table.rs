//! Results as a table that reads well in a terminal and in Markdown.

use std::fmt;

/// Rows of text under a title.
#[derive(Debug)]
pub struct Table {
    title: String,
    header: Vec<String>,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(title: impl Into<String>, header: impl IntoIterator<Item = impl ToString>) -> Self {
        Self {
            title: title.into(),
            header: header.into_iter().map(|name| name.to_string()).collect(),
            rows: Vec::new(),
        }
    }

    /// Adds a row of a name and then cells. Missing cells are left empty.
    pub fn push(&mut self, name: impl ToString, cells: impl IntoIterator<Item = String>) {
        let mut row = vec![name.to_string()];
        row.extend(cells);
        row.resize(self.header.len(), String::new());
        self.rows.push(row);
    }

    /// Adds a row of a name and then shares, which are shown as percentages.
    pub fn push_shares(
        &mut self,
        name: impl ToString,
        shares: impl IntoIterator<Item = Option<f64>>,
    ) {
        self.push(name, shares.into_iter().map(percent));
    }
}

/// A number with the given decimals, or a dash for `None`.
pub fn fixed(value: impl Into<Option<f64>>, decimals: usize) -> String {
    value
        .into()
        .map_or_else(|| "-".to_owned(), |value| format!("{value:.decimals$}"))
}

pub fn percent(share: Option<f64>) -> String {
    fixed(share.map(|share| 100.0 * share), 1)
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let escaped = |cell: &String| cell.replace(char::is_control, " ").replace('|', "\\|");
        let mut rows: Vec<Vec<String>> = std::iter::once(&self.header)
            .chain(&self.rows)
            .map(|row| row.iter().map(escaped).collect())
            .collect();
        let width = |column: usize| {
            rows.iter()
                .map(|row| row[column].chars().count())
                .fold(3, usize::max)
        };
        let widths: Vec<usize> = (0..self.header.len()).map(width).collect();
        rows.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
        writeln!(f, "{}\n", self.title)?;
        for row in rows {
            for (cell, &width) in row.iter().zip(&widths) {
                write!(f, "| {cell:width$} ")?;
            }
            writeln!(f, "|")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_stays_in_its_cell() {
        let mut table = Table::new("Birds", ["Class", "%"]);
        table.push_shares("wren|robin\n", [Some(0.5)]);
        table.push("Häher", []);
        let expected = "Birds\n\n\
            | Class        | %    |\n\
            | ------------ | ---- |\n\
            | wren\\|robin  | 50.0 |\n\
            | Häher        |      |\n";
        assert_eq!(table.to_string(), expected);
    }
}
