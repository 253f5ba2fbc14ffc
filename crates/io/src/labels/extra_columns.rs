//! The optional columns and cells that the Raven and CSV writers share.

use super::{Presence, Segment};

/// The columns that a table has only if some segment needs them.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ExtraColumns {
    pub file: bool,
    pub path: bool,
    pub verdict: bool,
}

impl ExtraColumns {
    pub fn needed_by(segments: &[Segment], allows_verdicts: bool) -> Self {
        let mut names = segments
            .iter()
            .filter_map(|segment| segment.recording.as_deref());
        let has_names = names.clone().next().is_some();
        let are_paths = names.any(|name| name.contains(['/', '\\']));
        let has_paths_too = segments
            .iter()
            .any(|segment| segment.recording_path.is_some());
        let has_other_rows = segments
            .iter()
            .any(|segment| segment.presence != Presence::Present);
        Self {
            file: has_paths_too || (has_names && !are_paths),
            path: has_paths_too || are_paths,
            verdict: has_other_rows && allows_verdicts,
        }
    }

    pub fn names_recordings(self) -> bool {
        self.file || self.path
    }
}

pub(super) fn verdict(presence: Presence) -> &'static str {
    match presence {
        Presence::Present => "yes",
        Presence::Absent => "no",
        Presence::Unreviewed => "unsure",
    }
}

pub(super) fn or_empty(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
