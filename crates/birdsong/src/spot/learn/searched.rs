//! The candidates in recorded and simulated sound, and what is known of each.

use std::ops::Range;

use birdsong_io::Presence;

use super::calls::MarkedCalls;
use super::outline::Outline;
use super::scenes::Scene;
use crate::augment::survey::Simulated;
use crate::error::Result;
use crate::sound::bands::Bands;
use crate::sound::frame_buffer::FrameBuffer;
use crate::spot::candidates::{CandidateSearch, frame_overlap};
use crate::spot::local::Gate;
use crate::spot::neighbours::shared_frames;
use crate::spot::scorers::Description;
use crate::spot::templates::Templates;

/// A candidate is learned as a call from this overlap with one, and as a mere piece of one under
/// `PIECE_OVERLAP`.
const CALL_OVERLAP: f64 = 0.45;
const PIECE_OVERLAP: f64 = 0.25;

/// What is known of a candidate of one class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Truth {
    Call,
    /// It was rejected, is another class's call, or lies where there is no call.
    Other,
    /// It may be a call that nobody marked.
    Unreviewed,
    /// It teaches nothing.
    Unclear,
}

impl Truth {
    /// Of the sound in `frames` of a scene, whose sound outside all rows is `unmarked`.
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

#[derive(Debug)]
pub(super) struct Found {
    pub description: Description,
    pub truth: Truth,
    /// The fold of the recorded sound that it is, or is made of.
    pub fold: Option<usize>,
}

impl Found {
    pub fn is_outside(&self, fold: Option<usize>) -> bool {
        fold.is_none() || self.fold != fold
    }
}

/// Finds and describes the candidates of a class just as a stream does.
#[derive(Clone, Copy, Debug)]
pub(super) struct Searcher<'a> {
    pub marked: &'a MarkedCalls,
    pub templates: &'a Templates,
    pub bands: &'a Bands,
}

impl Searcher<'_> {
    /// `known` gives the truth and the fold of the sound in some frames.
    pub fn find(
        &self,
        heard: &FrameBuffer,
        gate: Gate<'_>,
        known: impl Fn(&Range<u64>) -> (Truth, Option<usize>),
    ) -> Result<Vec<Found>> {
        if !gate.is_open(heard.frames()) {
            return Ok(Vec::new());
        }
        let Outline { finder, shifts, .. } = &self.marked.outline;
        let mut search =
            CandidateSearch::new(finder, *shifts, Some(self.templates), heard.frames().start)?;
        let found = search.finish(heard, gate)?.into_iter().map(|candidate| {
            let (truth, fold) = known(&candidate.frames);
            Found {
                description: Description::new(candidate, heard, finder, self.bands, gate),
                truth,
                fold,
            }
        });
        Ok(found.collect())
    }

    pub fn among_pasted(&self, scene: &Simulated) -> Result<Vec<Found>> {
        self.find(&scene.heard, Gate::default(), |frames| {
            let overlaps = scene
                .calls
                .iter()
                .map(|call| (frame_overlap(frames, &call.frames), call));
            let nearest = overlaps.max_by(|a, b| a.0.total_cmp(&b.0));
            let Some((overlap, call)) = nearest.filter(|&(overlap, _)| overlap > 0.0) else {
                return (Truth::Other, None);
            };
            let truth = match overlap {
                ..PIECE_OVERLAP => Truth::Other,
                CALL_OVERLAP.. => Truth::Call,
                _ => Truth::Unclear,
            };
            (truth, self.marked.calls[call.specimen].found.fold)
        })
    }
}
