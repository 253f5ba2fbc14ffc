//! Tables with one value for each recording, such as its recordist.

use std::collections::HashMap;
use std::path::Path;

use super::columns::{RECORDING, name_and_scale};
use super::rows::Row;
use super::{Sheet, excerpt, normalised};
use crate::Result;

/// A value for each recording, from a table with a column `file`.
///
/// It may be saved in any of the ways that a [`Sheet`] may.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("credits.csv");
/// std::fs::write(&path, "File;Site;Recordist\nwren/1.wav;pond;Ann\n")?;
/// let recordists = birdsong_io::FileTable::read(&path, &["recordist"])?;
/// assert_eq!(recordists.get("train/wren/1.wav"), Some("Ann"));
/// assert_eq!(recordists.get("train/owl/1.wav"), None);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileTable(HashMap<String, String>);

impl FileTable {
    /// Reads the first of `columns` that the table has, or else its only other column.
    ///
    /// A row that lacks its file or its value, and a file with two values, are errors.
    pub fn read(path: impl AsRef<Path>, columns: &[&str]) -> Result<Self> {
        let file_and_value = |header: &Row| {
            let file = column_of(header, RECORDING)?;
            let only_other = (header.width() == 2).then(|| 1 - file);
            Some([file, column_of(header, columns).or(only_other)?])
        };
        let wanted = format!("a column named file and one named {}", columns.join(" or "));
        read(path.as_ref(), file_and_value, &wanted, portable).map(Self)
    }

    /// The value for a recording. Among the rows whose file is a suffix of its path, the longest
    /// wins.
    pub fn get(&self, recording: impl AsRef<Path>) -> Option<&str> {
        let name = portable(&std::path::absolute(recording).ok()?.to_string_lossy());
        let starts = std::iter::once(0).chain(name.match_indices('/').map(|(at, _)| at + 1));
        starts
            .filter_map(|at| self.0.get(&name[at..]))
            .map(String::as_str)
            .next()
    }
}

/// Reads the value in the column `value` for each entry of the column `key`.
///
/// A row that lacks either, and a key with two values, are errors.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("types.csv");
/// std::fs::write(&path, "Type;Count;Name\na;12;intro\n")?;
/// assert_eq!(birdsong_io::read_pairs(&path, "type", "name")?["a"], "intro");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn read_pairs(
    path: impl AsRef<Path>,
    key: &str,
    value: &str,
) -> Result<HashMap<String, String>> {
    let key_and_value =
        |header: &Row| Some([column_of(header, &[key])?, column_of(header, &[value])?]);
    let wanted = format!("a column named {key} and one named {value}");
    read(path.as_ref(), key_and_value, &wanted, normalised)
}

/// Reads the keys and values from the two columns that `find_columns` finds in the header.
fn read(
    path: &Path,
    find_columns: impl Fn(&Row) -> Option<[usize; 2]>,
    wanted: &str,
    key_spelling: fn(&str) -> String,
) -> Result<HashMap<String, String>> {
    let sheet = Sheet::read_under(path, |row| find_columns(row).is_some(), wanted)?;
    let columns = find_columns(&sheet.header).expect("the header was chosen for them");
    let mut values = HashMap::new();
    for row in sheet.rows() {
        let row = row?;
        let [key, value] = columns.map(|column| row.row.cell(column));
        if key.is_empty() || value.is_empty() {
            if row.row.is_comment() {
                continue;
            }
            let title = sheet.header.cell(columns[usize::from(!key.is_empty())]);
            return Err(row.fault(format!("the column {} is empty", excerpt(title))));
        }
        let new = normalised(value);
        if let Some(old) = values.insert(key_spelling(key), new.clone())
            && old != new
        {
            let (old, new) = (excerpt(&old), excerpt(&new));
            return Err(row.fault(format!("{key} is listed with both {old} and {new}")));
        }
    }
    Ok(values)
}

fn portable(path: &str) -> String {
    normalised(path)
        .replace('\\', "/")
        .trim_start_matches("./")
        .trim_end_matches('/')
        .to_owned()
}

fn column_of(header: &Row, names: &[&str]) -> Option<usize> {
    let bare = |title: &str| name_and_scale(title).0;
    names.iter().find_map(|name| {
        header
            .cells
            .iter()
            .position(|title| bare(title) == bare(name))
    })
}
