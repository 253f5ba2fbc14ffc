//! Gathers a class's candidates from the decoder and from its templates.

use std::ops::Range;

use birdsong_io::Band;

use super::finder::{Finder, Search};
use super::foreground::CONTEXT;
use super::local::Gate;
use super::neighbours::{Neighbourhood, Placed};
use super::patch::SURROUND_FRAMES;
use super::templates::Templates;
use super::templates::search::TemplateSearch;
use crate::corpus::marks::overlap;
use crate::error::Result;
use crate::sound::frame_buffer::FrameBuffer;

/// The most frames by which a call's start or end is moved to where people mark it.
pub(super) const MAX_SHIFT: f64 = CONTEXT as f64;
/// If a template's candidate overlaps one of the decoder by this much, only the decoder's is kept,
/// since its edges are more exact.
const SAME_CALL_OVERLAP: f64 = 0.6;

/// A sound that may be a call.
#[derive(Clone, Debug)]
pub(super) struct Candidate {
    /// The frames in which it was found.
    pub sound: Range<u64>,
    /// Its start and end in frames, where a person would mark them.
    pub edges: [f64; 2],
    /// The same in whole frames.
    pub frames: Range<u64>,
    /// Whether the segment decoder found it, rather than a template.
    pub is_decoded: bool,
}

impl Candidate {
    /// A call as it is marked, or as a template matches it.
    pub fn marked(frames: Range<u64>) -> Self {
        Self {
            sound: frames.clone(),
            edges: [frames.start as f64, frames.end as f64],
            frames,
            is_decoded: false,
        }
    }

    fn decoded(sound: Range<u64>, shifts: [f64; 2]) -> Self {
        let start = (sound.start as f64 + shifts[0]).max(0.0);
        let end = (sound.end as f64 + shifts[1]).max(start + 1.0);
        Self {
            sound,
            edges: [start, end],
            frames: start.round() as u64..end.round() as u64,
            is_decoded: true,
        }
    }
}

impl Placed for Candidate {
    fn frames(&self) -> &Range<u64> {
        &self.frames
    }
}

/// A candidate with its fused score.
#[derive(Clone, Debug)]
pub(super) struct Scored {
    pub class: usize,
    pub candidate: Candidate,
    pub score: f64,
    pub peak_db: f32,
    pub band: Option<Band>,
}

impl Placed for Scored {
    fn frames(&self) -> &Range<u64> {
        &self.candidate.frames
    }
}

/// The intersection of two stretches of frames over their union.
pub(super) fn frame_overlap(a: &Range<u64>, b: &Range<u64>) -> f64 {
    overlap(a.start as f64..a.end as f64, b.start as f64..b.end as f64)
}

/// The search for one class's candidates in a stream.
#[derive(Debug)]
pub(super) struct CandidateSearch {
    decoder: Search,
    /// Frames from a decoded sound's start and end to where they are marked.
    shifts: [f64; 2],
    templates: Option<TemplateSearch>,
    /// The frames on either side of a candidate that are read to score it.
    surround: u64,
    waiting: Neighbourhood<Candidate>,
}

impl CandidateSearch {
    pub fn new(
        finder: &Finder,
        shifts: [f64; 2],
        templates: Option<&Templates>,
        origin: u64,
    ) -> Result<Self> {
        Ok(Self {
            decoder: Search::new(finder, &finder.model()?, origin)?,
            shifts,
            templates: templates.map(|templates| TemplateSearch::new(templates, origin)),
            surround: templates
                .map_or(0, Templates::reach_frames)
                .max(SURROUND_FRAMES),
            waiting: Neighbourhood::new(0, 0),
        })
    }

    /// No candidate that is still to come starts before this frame.
    pub fn settled(&self) -> u64 {
        self.waiting.settled()
    }

    /// No earlier frame will be read, to find a candidate or to score it.
    pub fn first_needed(&self) -> u64 {
        self.settled()
            .saturating_sub(self.surround + MAX_SHIFT as u64 + CONTEXT)
    }

    /// Searches the frames that are new in `heard`, and returns the candidates that are ready to be scored.
    pub fn advance(&mut self, heard: &FrameBuffer, gate: Gate<'_>) -> Result<Vec<Candidate>> {
        let decoded = self.decoder.advance(heard, gate)?;
        let matched = self
            .templates
            .as_mut()
            .map(|search| search.advance(heard, gate));
        let of_templates = self.templates.as_ref().map(TemplateSearch::settled);
        let settled = (self.decoder.settled().saturating_sub(MAX_SHIFT as u64))
            .min(of_templates.unwrap_or(u64::MAX))
            .min(gate.known())
            .min(heard.frames().end.saturating_sub(self.surround));
        Ok(self.merge(decoded, matched.unwrap_or_default(), settled))
    }

    /// Searches to the end of the stream, and returns the remaining candidates.
    pub fn finish(&mut self, heard: &FrameBuffer, gate: Gate<'_>) -> Result<Vec<Candidate>> {
        let decoded = self.decoder.finish(heard, gate)?;
        let matched = self
            .templates
            .as_mut()
            .map(|search| search.finish(heard, gate));
        Ok(self.merge(decoded, matched.unwrap_or_default(), u64::MAX))
    }

    fn merge(
        &mut self,
        decoded: Vec<Range<u64>>,
        matched: Vec<Range<u64>>,
        settled: u64,
    ) -> Vec<Candidate> {
        let decoded = decoded
            .into_iter()
            .map(|sound| Candidate::decoded(sound, self.shifts));
        let found = decoded.chain(matched.into_iter().map(Candidate::marked));
        self.waiting.push(found, settled, |own, others| {
            let is_same = |other: &&Candidate| {
                other.is_decoded && frame_overlap(&own.frames, &other.frames) >= SAME_CALL_OVERLAP
            };
            (own.is_decoded || !others.iter().any(is_same)).then(|| own.clone())
        })
    }
}
