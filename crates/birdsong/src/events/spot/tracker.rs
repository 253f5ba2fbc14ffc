//! Spotting in a stream of frames.

use birdsong_dsp::MelFrames;

use super::Spotter;
use super::bands::stacked;
use super::candidates::{Candidate, CandidateSearch};
use super::decision::{Decision, Scored};
use crate::error::Result;
use crate::events::frame_buffer::FrameBuffer;
use crate::events::stream::{Event, FrameTracker};
use crate::sort::sort_by;

#[derive(Debug)]
pub(super) struct CallTracker {
    spotter: Spotter,
    /// One of each for each class, so that calls of two classes may overlap.
    searches: Vec<CandidateSearch>,
    decisions: Vec<Decision>,
    heard: FrameBuffer,
    /// Events that wait until no class can find an earlier one.
    waiting: Vec<Event>,
}

impl CallTracker {
    pub(super) fn new(spotter: &Spotter) -> Result<Self> {
        let classes = || spotter.classes.iter();
        Ok(Self {
            spotter: spotter.clone(),
            searches: classes()
                .map(|class| class.search())
                .collect::<Result<_>>()?,
            decisions: classes()
                .map(|class| Decision::new(class.fusion.company_weight))
                .collect(),
            heard: FrameBuffer::new(2 * spotter.bands.count(), 0),
            waiting: Vec::new(),
        })
    }

    /// No event that is still to come starts before this many seconds.
    pub(super) fn earliest_start(&self) -> f64 {
        let settled = self.decisions.iter().map(Decision::settled).min();
        // An edge may lie half a frame before its whole frame.
        (settled.unwrap_or(0) as f64 - 1.0) / self.spotter.bands.frame_rate()
    }

    fn search(
        &mut self,
        step: fn(&mut CandidateSearch, &FrameBuffer) -> Result<Vec<Candidate>>,
    ) -> Result<()> {
        let Spotter {
            classes,
            bands,
            threshold,
            ..
        } = &self.spotter;
        for ((class, search), decision) in classes
            .iter()
            .zip(&mut self.searches)
            .zip(&mut self.decisions)
        {
            let candidates = step(search, &self.heard)?.into_iter();
            let scored = candidates.map(|candidate| class.score(candidate, &self.heard, bands));
            for Scored {
                candidate,
                score,
                band,
                ..
            } in decision.push(scored.collect(), search.settled())
            {
                let [start, end] = candidate.edges.map(|frame| frame / bands.frame_rate());
                let score = class.fusion.reported(score);
                if score >= *threshold {
                    self.waiting.push(Event {
                        band,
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
        let needed = self.searches.iter().map(CandidateSearch::first_needed);
        self.heard.forget_before(needed.min().unwrap_or(0));
        let earliest = self.earliest_start();
        let ready = self.waiting.partition_point(|event| event.start < earliest);
        Ok(self.waiting.drain(..ready).collect())
    }

    fn finish(mut self) -> Result<Vec<Event>> {
        self.search(CandidateSearch::finish)?;
        Ok(self.waiting)
    }
}
