//! Spotting in a stream of frames.

use birdsong_dsp::MelFrames;

use super::Spotter;
use super::bands::stacked;
use super::finder::{Candidate, Search};
use super::foreground::CONTEXT;
use super::traits::describe;
use crate::error::Result;
use crate::events::frame_buffer::FrameBuffer;
use crate::events::stream::{Event, FrameTracker};

#[derive(Debug)]
pub(super) struct CallTracker {
    spotter: Spotter,
    /// One for each class, so that calls of two classes may overlap.
    searches: Vec<Search>,
    heard: FrameBuffer,
    /// Events that wait until no class can find an earlier one.
    waiting: Vec<Event>,
}

impl CallTracker {
    pub(super) fn new(spotter: &Spotter) -> Result<Self> {
        let searches = spotter
            .classes
            .iter()
            .map(|class| Search::new(&class.finder, &class.finder.model()?, 0));
        Ok(Self {
            spotter: spotter.clone(),
            searches: searches.collect::<Result<_>>()?,
            heard: FrameBuffer::new(2 * spotter.bands.count(), 0),
            waiting: Vec::new(),
        })
    }

    fn search(
        &mut self,
        step: fn(&mut Search, &FrameBuffer) -> Result<Vec<Candidate>>,
    ) -> Result<()> {
        let Spotter {
            classes,
            bands,
            threshold,
            ..
        } = &self.spotter;
        for (class, search) in classes.iter().zip(&mut self.searches) {
            for frames in step(search, &self.heard)? {
                let traits = describe(&self.heard, &frames, &class.finder.weights, &bands.octaves);
                let score = class.scorer.score(&traits) - class.threshold;
                if score >= *threshold {
                    let start = (frames.start as f64 + class.shifts[0]).max(0.0);
                    let end = (frames.end as f64 + class.shifts[1]).max(start + 1.0);
                    let [start, end] = [start, end].map(|frame| frame / bands.frame_rate());
                    self.waiting.push(Event {
                        band: None,
                        start,
                        end,
                        label: class.label.clone(),
                        score,
                    });
                }
            }
        }
        self.waiting.sort_by(|a, b| {
            a.start
                .total_cmp(&b.start)
                .then_with(|| a.label.cmp(&b.label))
        });
        Ok(())
    }
}

impl FrameTracker for CallTracker {
    fn push(&mut self, mel: &MelFrames) -> Result<Vec<Event>> {
        self.heard.extend(stacked(mel).iter().copied());
        self.search(Search::advance)?;
        let settled = self.searches.iter().map(Search::settled).min().unwrap_or(0);
        self.heard.forget_before(settled.saturating_sub(CONTEXT));
        let earliest_shift = self
            .spotter
            .classes
            .iter()
            .map(|class| class.shifts[0])
            .fold(0.0, f64::min);
        let earliest = (settled as f64 + earliest_shift) / self.spotter.bands.frame_rate();
        let ready = self.waiting.partition_point(|event| event.start < earliest);
        Ok(self.waiting.drain(..ready).collect())
    }

    fn finish(mut self) -> Result<Vec<Event>> {
        self.search(Search::finish)?;
        Ok(self.waiting)
    }
}
