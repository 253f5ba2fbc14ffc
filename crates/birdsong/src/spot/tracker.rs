//! Spotting in a stream of frames.

use birdsong_dsp::MelFrames;

use super::Spotter;
use super::candidates::{Candidate, CandidateSearch};
use super::class::Class;
use super::decision::{AFTER_FRAMES, BEFORE_FRAMES, Decision};
use super::patch::SURROUND_FRAMES;
use crate::batch::stream::{Event, FrameTracker};
use crate::error::Result;
use crate::sort::sort_by;
use crate::sound::bands::stacked;
use crate::sound::frame_buffer::FrameBuffer;

#[derive(Debug)]
pub(super) struct CallTracker {
    spotter: Spotter,
    /// One for each class, so that calls of two classes may overlap.
    classes: Vec<ClassTracker>,
    heard: FrameBuffer,
    /// Events that wait until no class can find an earlier one.
    waiting: Vec<Event>,
}

#[derive(Debug)]
struct ClassTracker {
    search: CandidateSearch,
    decision: Decision,
}

impl CallTracker {
    /// A search from the frame `origin` on.
    pub(super) fn new(spotter: &Spotter, origin: u64) -> Result<Self> {
        let track = |class: &Class| {
            Ok(ClassTracker {
                search: class.search(origin)?,
                decision: Decision::new(class.fusion.company_weight),
            })
        };
        Ok(Self {
            spotter: spotter.clone(),
            classes: spotter.classes.iter().map(track).collect::<Result<_>>()?,
            heard: FrameBuffer::new(2 * spotter.bands.count(), origin),
            waiting: Vec::new(),
        })
    }

    /// The most frames that an event waits for, and looks back on.
    pub(super) fn memory(spotter: &Spotter) -> usize {
        let longest = spotter
            .classes
            .iter()
            .map(|class| class.finder.longest_frames);
        4 * longest.max().unwrap_or(0)
            + (BEFORE_FRAMES + AFTER_FRAMES + 3 * SURROUND_FRAMES) as usize
    }

    fn search(
        &mut self,
        step: fn(&mut CandidateSearch, &FrameBuffer) -> Result<Vec<Candidate>>,
    ) -> Result<()> {
        let bands = &self.spotter.bands;
        for (class, tracker) in self.spotter.classes.iter().zip(&mut self.classes) {
            let ClassTracker { search, decision } = tracker;
            let candidates = step(search, &self.heard)?.into_iter();
            let scored = candidates.map(|candidate| class.score(candidate, &self.heard, bands));
            for call in decision.push(scored.collect(), search.settled()) {
                let [start, end] = call.candidate.edges.map(|frame| frame / bands.frame_rate());
                let score = class.fusion.reported(call.score);
                if score >= self.spotter.threshold {
                    self.waiting.push(Event {
                        band: call.band,
                        ..Event::new(start, end, &class.label, score)
                    });
                }
            }
        }
        sort_by(&mut self.waiting, |a, b| {
            (a.start.total_cmp(&b.start))
                .then_with(|| a.label.cmp(&b.label))
                .then(a.end.total_cmp(&b.end))
        });
        Ok(())
    }
}

impl FrameTracker for CallTracker {
    fn push(&mut self, mel: &MelFrames) -> Result<Vec<Event>> {
        self.heard.extend(stacked(mel).iter().copied());
        self.search(CandidateSearch::advance)?;
        let needed = self.classes.iter().map(|class| class.search.first_needed());
        self.heard.forget_before(needed.min().unwrap_or(0));
        let earliest = self.earliest_start();
        let ready = self.waiting.partition_point(|event| event.start < earliest);
        Ok(self.waiting.drain(..ready).collect())
    }

    fn earliest_start(&self) -> f64 {
        let settled = self.classes.iter().map(|class| class.decision.settled());
        // An edge may lie half a frame before its whole frame.
        (settled.min().unwrap_or(0) as f64 - 1.0) / self.spotter.bands.frame_rate()
    }

    fn finish(mut self) -> Result<Vec<Event>> {
        self.search(CandidateSearch::finish)?;
        Ok(self.waiting)
    }
}
