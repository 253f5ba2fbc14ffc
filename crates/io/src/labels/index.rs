//! Matching the rows of another program's tables to recordings anywhere in an archive.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::naming::{folded, has_label_extension, named_after, path_similarity, recording_key};
use crate::{Error, ErrorKind, RecordingPath, Result, Segment};

/// Finds the recording that a row refers to, even if the table holds paths from another computer.
///
/// ```
/// use birdsong_io::{RecordingIndex, RecordingPath, Segment};
///
/// let recordings = ["pond/0400.flac", "ridge/0400.flac"]
///     .map(|path| RecordingPath { path: path.into(), relative: path.into() });
/// let row = Segment { recording: Some(r"D:\\owls\ridge\0400.WAV".into()), ..Segment::default() };
/// assert_eq!(RecordingIndex::new(&recordings).find("results.csv", &row)?, Some(1));
/// # Ok::<(), birdsong_io::Error>(())
/// ```
#[derive(Debug)]
pub struct RecordingIndex {
    by_key: HashMap<String, Vec<(usize, PathBuf)>>,
}

impl RecordingIndex {
    /// An index of these recordings.
    pub fn new(recordings: &[RecordingPath]) -> Self {
        let mut by_key = HashMap::<_, Vec<_>>::new();
        for (index, RecordingPath { path, .. }) in recordings.iter().enumerate() {
            let absolute = std::path::absolute(path).unwrap_or_else(|_| path.clone());
            by_key
                .entry(recording_key(&path.to_string_lossy()))
                .or_default()
                .push((index, absolute));
        }
        Self { by_key }
    }

    /// Whether a file has the extension of a table or of labels.
    pub fn is_table(path: &Path) -> bool {
        has_label_extension(path)
    }

    /// Whether the folder in a row's path has the same name as the recording's folder. `None` if
    /// the row names no folder.
    pub fn is_in_folder_of(row: &Segment, recording: &Path) -> Option<bool> {
        let named = row.recording_path.as_ref().or(row.recording.as_ref())?;
        let absolute = std::path::absolute(recording).ok()?;
        named
            .contains(['/', '\\'])
            .then(|| path_similarity(named, &absolute).0 > 0)
    }

    /// The index of the recording that `row` names, or else that its `table` is named after.
    ///
    /// Among recordings with the same name, it chooses the one with the most folders in common with
    /// the row's path, and then with the table's path. A tie is an error.
    pub fn find(&self, table: impl AsRef<Path>, row: &Segment) -> Result<Option<usize>> {
        let table = table.as_ref();
        let named = row.recording_path.as_ref().or(row.recording.as_ref());
        let keys = match named {
            Some(name) => vec![recording_key(name)],
            None => Vec::from_iter(
                named_after(table)
                    .iter()
                    .map(|name| recording_key(&folded(name))),
            ),
        };
        let Some(candidates) = keys.iter().find_map(|key| self.by_key.get(key)) else {
            return Ok(None);
        };
        let own = std::path::absolute(table).map_err(|cause| Error::new(table, cause))?;
        let fit = |(_, path): &(usize, PathBuf)| {
            let (folders, is_exact) = named.map_or((0, false), |name| path_similarity(name, path));
            (
                folders,
                path_similarity(&own.to_string_lossy(), path).0,
                is_exact,
            )
        };
        let best = candidates.iter().map(fit).max();
        match Vec::from_iter(candidates.iter().filter(|one| Some(fit(one)) == best))[..] {
            [(_, first), (_, second), ..] => {
                let why = format!(
                    "its rows could be those of {} or of {}",
                    first.display(),
                    second.display()
                );
                Err(Error::new(table, ErrorKind::MalformedLabels(why)).at_line(row.line))
            }
            ref only => Ok(only.first().map(|(index, _)| *index)),
        }
    }
}
