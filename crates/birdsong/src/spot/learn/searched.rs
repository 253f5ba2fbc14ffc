//! Stretches of sound, recorded or simulated, with their candidates and what is known of each.

use std::borrow::Cow;
use std::ops::Range;

use super::calls::MarkedCalls;
use super::outline::Outline;
use super::scenes::{Purpose, Scene};
use crate::augment::survey::{Pasted, Simulated};
use crate::error::Result;
use crate::sound::bands::Bands;
use crate::sound::frame_buffer::FrameBuffer;
use crate::spot::candidates::{CandidateSearch, frame_overlap};
use crate::spot::neighbours::shared_frames;
use crate::spot::scorers::Description;
use crate::spot::templates::Templates;

/// A candidate is learned as a call from this overlap with one, and as a mere piece of one under
/// `PIECE_OVERLAP`.
const CALL_OVERLAP: f64 = 0.45;
const PIECE_OVERLAP: f64 = 0.25;

/// What is known of a candidate. The numbers are those of the marked calls that it comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Truth {
    Call(usize),
    /// A decoy, or a piece of a pasted call.
    Derived(usize),
    /// Somebody rejected it as this class.
    Rejected {
        fold: usize,
    },
    Other,
    /// It may be a call that nobody marked.
    Unreviewed,
    /// It teaches nothing here.
    Unclear,
}

#[derive(Debug)]
pub(super) struct Found {
    pub description: Description,
    pub truth: Truth,
}

#[derive(Debug)]
pub(super) struct Searched<'a> {
    pub heard: Cow<'a, FrameBuffer>,
    pub found: Vec<Found>,
    /// The calls that should be found.
    pub calls: Vec<Range<u64>>,
}

/// Finds and describes candidates just as a stream does.
#[derive(Clone, Copy, Debug)]
pub(super) struct Searcher<'a> {
    pub class: usize,
    pub outline: &'a Outline,
    pub templates: &'a Templates,
    pub marked: &'a MarkedCalls,
    pub bands: &'a Bands,
}

impl Searcher<'_> {
    pub fn simulated(&self, scene: Simulated) -> Result<Searched<'static>> {
        let (calls, decoys) = (scene.calls, scene.decoys);
        let truth = |frames: &Range<u64>| {
            let overlaps =
                |pasted: &Pasted| (frame_overlap(frames, &pasted.frames), pasted.specimen);
            let nearest = calls
                .iter()
                .chain(&decoys)
                .map(overlaps)
                .max_by(|a, b| a.0.total_cmp(&b.0));
            match nearest.filter(|&(overlap, _)| overlap > 0.0) {
                None => Truth::Other,
                Some((overlap, call)) if calls.is_empty() || overlap < PIECE_OVERLAP => {
                    Truth::Derived(call)
                }
                Some((overlap, call)) if overlap >= CALL_OVERLAP => Truth::Call(call),
                Some(_) => Truth::Unclear,
            }
        };
        Ok(Searched {
            found: self.find(&scene.heard, truth)?,
            heard: Cow::Owned(scene.heard),
            calls: calls.into_iter().map(|call| call.frames).collect(),
        })
    }

    /// Of the scene's calls, those of `fold` should be found, or all.
    pub fn recorded<'s>(&self, scene: &'s Scene<'_>, fold: Option<usize>) -> Result<Searched<'s>> {
        let calls = self.marked.calls.iter().enumerate().filter(|(_, call)| {
            scene.purpose == Purpose::Marks
                && call.recording == scene.recording
                && scene.heard.frames().contains(&call.frames.start)
                && fold.is_none_or(|fold| call.fold == fold)
        });
        let calls = Vec::from_iter(calls);
        let truth = |frames: &Range<u64>| {
            let call = calls
                .iter()
                .find(|(_, call)| frame_overlap(frames, &call.frames) >= CALL_OVERLAP);
            call.map_or_else(
                || self.unmarked_truth(scene, frames),
                |&(index, _)| Truth::Call(index),
            )
        };
        Ok(Searched {
            found: self.find(&scene.heard, truth)?,
            heard: Cow::Borrowed(&scene.heard),
            calls: calls.iter().map(|(_, call)| call.frames.clone()).collect(),
        })
    }

    /// Scenes overlap, so each kind of sound is learned only in the scenes that were cut for it.
    fn unmarked_truth(&self, scene: &Scene<'_>, frames: &Range<u64>) -> Truth {
        let marked = |is_own: bool| {
            let marks = scene
                .marks
                .iter()
                .filter(move |mark| (mark.class == self.class) == is_own);
            marks.map(|mark| &mark.frames)
        };
        let rows = |rejected_as: Option<usize>| {
            let rows = scene
                .other_rows
                .iter()
                .filter(move |row| row.rejected_as == rejected_as);
            rows.map(|row| &row.frames)
        };
        let otherwise = marked(false).chain(rows(Some(self.class)));
        let shared: u64 = otherwise.map(|other| shared_frames(frames, other)).sum();
        let is_marked_otherwise = 2 * shared > frames.end - frames.start;
        match scene.purpose {
            _ if marked(true)
                .chain(rows(None))
                .any(|open| shared_frames(frames, open) > 0) =>
            {
                Truth::Unclear
            }
            Purpose::Marks if is_marked_otherwise => {
                let mut rejected = rows(Some(self.class));
                match rejected.find(|row| shared_frames(frames, row) > 0) {
                    Some(row) => Truth::Rejected {
                        fold: self.marked.fold_at(scene.recording, row.start),
                    },
                    None => Truth::Other,
                }
            }
            Purpose::Absent if !is_marked_otherwise => Truth::Other,
            Purpose::Unreviewed if !is_marked_otherwise => Truth::Unreviewed,
            _ => Truth::Unclear,
        }
    }

    fn find(
        &self,
        heard: &FrameBuffer,
        truth: impl Fn(&Range<u64>) -> Truth,
    ) -> Result<Vec<Found>> {
        let Outline { finder, shifts, .. } = self.outline;
        let mut search =
            CandidateSearch::new(finder, *shifts, Some(self.templates), heard.frames().start)?;
        let found = search.finish(heard)?.into_iter().map(|candidate| Found {
            truth: truth(&candidate.frames),
            description: Description::new(candidate, heard, finder, self.bands),
        });
        Ok(found.collect())
    }
}
