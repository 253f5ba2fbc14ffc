//! What the labels say of a candidate.

use std::ops::Range;

use birdsong_io::Presence;

use super::scenes::Scene;
use crate::spot::candidates::frame_overlap;
use crate::spot::neighbours::shared_frames;
use crate::spot::scorers::Description;

/// A candidate counts as a call if its intersection over union with one is at least this.
pub(super) const CALL_OVERLAP: f64 = 0.45;

/// What is known of a candidate of one class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Truth {
    Call,
    /// It was rejected, is another class's call, or lies where there is no call.
    Other,
    /// It may be a call that nobody marked.
    Unreviewed,
    /// It partly overlaps a call or an unanswered row, so it is neither a positive nor a negative example.
    Unclear,
}

impl Truth {
    /// The truth about `frames` of a scene. `unmarked` is what is known of the sound outside all its rows.
    pub fn of(frames: &Range<u64>, class: usize, scene: &Scene<'_>, unmarked: Presence) -> Self {
        let marked = |is_own: bool| {
            let marks = scene
                .marks
                .iter()
                .filter(move |mark| (mark.class == class) == is_own);
            marks.map(|mark| &mark.frames)
        };
        let rows = |rejected_as: Option<usize>| {
            let rows = scene
                .other_rows
                .iter()
                .filter(move |row| row.rejected_as == rejected_as);
            rows.map(|row| &row.frames)
        };
        let shared = |other: &Range<u64>| shared_frames(frames, other);
        let otherwise: u64 = marked(false).chain(rows(Some(class))).map(shared).sum();
        if marked(true).any(|call| frame_overlap(frames, call) >= CALL_OVERLAP) {
            Self::Call
        } else if marked(true).chain(rows(None)).any(|open| shared(open) > 0) {
            Self::Unclear
        } else if unmarked == Presence::Absent || 2 * otherwise > frames.end - frames.start {
            Self::Other
        } else {
            Self::Unreviewed
        }
    }
}

/// A candidate in the training sound, with its label.
#[derive(Debug)]
pub(super) struct Found {
    pub description: Description,
    pub truth: Truth,
    /// Its cross-validation fold. A pasted call has that of the marked call which it was made from.
    pub fold: Option<usize>,
}

impl Found {
    /// Whether it is trained on when `fold` is held out.
    pub fn is_outside(&self, fold: Option<usize>) -> bool {
        fold.is_none() || self.fold != fold
    }
}
