//! Finding recordings in folders, and naming an output for each.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::{Error, ErrorKind, Result};

/// Unsupported formats are listed too, so that they give an error and are not silently skipped.
const AUDIO_EXTENSIONS: &[&str] = &[
    "3gp", "aac", "ac3", "aif", "aifc", "aiff", "amr", "ape", "au", "bwf", "caf", "flac", "m4a",
    "m4b", "mka", "mkv", "mov", "mp2", "mp3", "mp4", "oga", "ogg", "opus", "rf64", "spx", "w4v",
    "w64", "wac", "wav", "wave", "webm", "wma", "wv",
];

/// A recording that [`find_recordings`] found.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RecordingPath {
    /// The path to open.
    pub path: PathBuf,
    /// The part below the folder that was searched, or the name of a file that was given itself.
    pub relative: PathBuf,
}

/// What [`find_recordings`] found, and where it could not look.
#[derive(Debug, Default)]
pub struct FoundRecordings {
    /// The recordings, in the order of the paths given and sorted by name within each.
    pub recordings: Vec<RecordingPath>,
    /// Paths that are missing or unreadable, and folders given that hold no recording.
    pub errors: Vec<Error>,
}

/// Lists the recordings in files and folders, searching folders recursively.
///
/// A file that is given itself is always listed. Within a folder, hidden files and folders are
/// passed over, and so are files that have neither the extension nor the first bytes of audio.
/// Symbolic links are followed, but not round a loop. No path is listed twice.
pub fn find_recordings(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> FoundRecordings {
    let mut found = FoundRecordings::default();
    for root in paths {
        let root = root.as_ref();
        let before = found.recordings.len() + found.errors.len();
        search(root, &mut found);
        if found.recordings.len() + found.errors.len() == before {
            found.errors.push(Error::new(root, ErrorKind::NoRecordings));
        }
    }
    let mut seen = HashSet::new();
    found
        .recordings
        .retain(|recording| seen.insert(recording.path.clone()));
    found
}

fn search(root: &Path, found: &mut FoundRecordings) {
    let walk = WalkDir::new(root)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter();
    for entry in walk.filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.path())) {
        match entry {
            Ok(entry) if is_recording(&entry) => {
                let relative = match entry.path().strip_prefix(root) {
                    Ok(below) if entry.depth() > 0 => below.to_owned(),
                    _ => entry.file_name().into(),
                };
                found.recordings.push(RecordingPath {
                    path: entry.into_path(),
                    relative,
                });
            }
            Ok(_) => {}
            Err(fault) => {
                let path = fault.path().unwrap_or(root).to_owned();
                let passed_over = fault.depth() > 0 && is_hidden(&path);
                // A loop of links has no I/O error. It is ignored, since the search finds its files
                // anyway.
                if let Some(cause) = fault.into_io_error().filter(|_| !passed_over) {
                    found.errors.push(Error::new(path, cause));
                }
            }
        }
    }
}

/// Whether searches pass over a file or folder of this name.
pub fn is_hidden(path: &Path) -> bool {
    // Windows leaves the last two on memory cards, hidden by an attribute.
    path.file_name().is_some_and(|name| {
        name.as_encoded_bytes().starts_with(b".")
            || name == "System Volume Information"
            || name == "$RECYCLE.BIN"
    })
}

fn is_recording(entry: &DirEntry) -> bool {
    if entry.depth() == 0 {
        return !entry.file_type().is_dir();
    }
    entry.file_type().is_file() && is_audio_file(entry.path())
}

/// Whether a file has the extension or the first bytes of audio, even if it cannot be decoded.
pub fn is_audio_file(path: &Path) -> bool {
    has_audio_extension(path) || starts_like_audio(path).unwrap_or(false)
}

pub(crate) fn has_audio_extension(path: &Path) -> bool {
    has_extension(path, AUDIO_EXTENSIONS)
}

/// Whether the extension is one of these, in any letter case.
pub(crate) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| {
        extensions
            .iter()
            .any(|known| found.eq_ignore_ascii_case(known))
    })
}

fn starts_like_audio(path: &Path) -> io::Result<bool> {
    let mut start = [0; 12];
    File::open(path)?.read_exact(&mut start)?;
    let mp3_frame = start[0] == 0xff && start[1] & 0xe6 == 0xe2;
    Ok(mp3_frame
        || matches!(&start[..4], b"fLaC" | b"OggS" | [b'I', b'D', b'3', 2..=4])
        || matches!(&start[8..], b"WAVE" | b"AIFF" | b"AIFC" | b"M4A "))
}

/// Names one output in `folder` for each recording, mirroring its sub-folders.
///
/// Nothing is written. Two recordings with the same output are an [`ErrorKind::OutputClash`].
///
/// ```
/// use birdsong_io::{RecordingPath, output_paths};
/// use std::path::Path;
///
/// let dawn = RecordingPath { path: "survey/pond/0400.WAV".into(), relative: "pond/0400.WAV".into() };
/// assert_eq!(output_paths(&[dawn], "out", "txt")?, [Path::new("out/pond/0400.txt")]);
/// # Ok::<(), birdsong_io::Error>(())
/// ```
pub fn output_paths(
    recordings: &[RecordingPath],
    folder: impl AsRef<Path>,
    extension: &str,
) -> Result<Vec<PathBuf>> {
    let mut inputs = HashMap::new();
    let mut outputs = Vec::with_capacity(recordings.len());
    for recording in recordings {
        let output = folder
            .as_ref()
            .join(&recording.relative)
            .with_extension(extension);
        let key = if cfg!(any(windows, target_os = "macos")) {
            output.to_string_lossy().to_lowercase().into()
        } else {
            output.clone()
        };
        if let Some(first) = inputs.insert(key, &recording.path) {
            let (first, second) = (first.clone(), recording.path.clone());
            return Err(Error::new(output, ErrorKind::OutputClash { first, second }));
        }
        outputs.push(output);
    }
    Ok(outputs)
}
