//! How annotation tools name label files and recordings.

use std::path::Path;

use crate::Segment;
use crate::recordings::{has_audio_extension, has_extension};

const EXTENSIONS: [&str; 4] = ["txt", "csv", "tsv", "textgrid"];
/// What may stand between a recording's name and its label file's extension, without punctuation.
#[rustfmt::skip]
const INFIXES: [&str; 11] = [
    "", "label", "labels", "labeltrack", "annotation", "annotations", "audacity", "raven",
    "selections", "birdnetresults", "birdnetselectiontable",
];

pub(super) fn has_label_extension(path: &Path) -> bool {
    has_extension(path, &EXTENSIONS)
}

/// The names of recordings that a label file could be named after, the longest first.
pub(super) fn named_after(label_file: &Path) -> Vec<String> {
    let stem = label_file.file_stem().unwrap_or_default().to_string_lossy();
    let cuts = stem.rmatch_indices(['.', '_', '-', ' ']).map(|(at, _)| at);
    std::iter::once(stem.len())
        .chain(cuts)
        .filter(|&at| is_infix(&stem[at..]))
        .map(|at| stem[..at].to_owned())
        .collect()
}

fn is_infix(infix: &str) -> bool {
    let infix = infix.to_lowercase();
    // Raven writes `.Table.1.selections`, or a detector's name in place of `Table.1`.
    let is_raven = infix
        .strip_prefix('.')
        .is_some_and(|rest| rest.starts_with(char::is_alphabetic) && rest.ends_with(".selections"));
    is_raven || INFIXES.contains(&infix.replace(['.', '_', '-', ' '], "").as_str())
}

/// The folder and the file in a path from any system.
pub(super) fn split_name(name: &str) -> (&str, &str) {
    name.rsplit_once(['/', '\\']).unwrap_or(("", name))
}

/// The key by which names in tables are matched to recordings on disk: the file's name in lower
/// case, without its folders or its audio extension. It survives moving the file to another system
/// and converting its format.
pub(super) fn recording_key(name: &str) -> String {
    let (_, file) = split_name(name);
    let stem = file
        .rsplit_once('.')
        .filter(|_| has_audio_extension(Path::new(file)))
        .map_or(file, |(stem, _)| stem);
    folded(stem)
}

/// The [`recording_key`] of the recording that a segment names.
pub(super) fn key_of(segment: &Segment) -> Option<String> {
    segment.recording.as_deref().map(recording_key)
}

/// A name in lower case and Unicode NFC, for comparing as a case-insensitive file system does.
pub(super) fn folded(name: &str) -> String {
    super::normalised(name).to_lowercase()
}

/// How well a table's name for a recording matches its path: the number of parent folders that
/// agree, counted from the innermost, and then whether the file's name is exactly the same.
pub(super) fn path_similarity(name: &str, recording: &Path) -> (usize, bool) {
    let mut parts = name
        .rsplit(['/', '\\'])
        .zip(recording.iter().rev())
        .map(|(named, real)| real == named);
    let same_file_name = parts.next().unwrap_or(false);
    (parts.take_while(|&same| same).count(), same_file_name)
}
