//! Spotting in a stream of frames.

use birdsong_dsp::MelFrames;

use super::Spotter;
use super::candidates::{CandidateSearch, Scored};
use super::class::Class;
use super::decision::{AFTER_FRAMES, BEFORE_FRAMES, Competition, Decision};
use super::local::{BLOCK_FRAMES, Gate, QUIET_FRAMES, Tracer};
use super::patch::SURROUND_FRAMES;
use crate::batch::results::Event;
use crate::batch::tracker::FrameTracker;
use crate::error::Result;
use crate::sort::sort_by;
use crate::sound::bands::stacked;
use crate::sound::frame_buffer::FrameBuffer;

#[derive(Debug)]
pub(super) struct CallTracker {
    spotter: Spotter,
    /// Older models have none. Their classes are searched everywhere, and do not compete.
    shared: Option<Shared>,
    /// One for each class, so that calls of two classes may overlap.
    classes: Vec<ClassTracker>,
    heard: FrameBuffer,
    /// Events that wait until no class can find an earlier one.
    waiting: Vec<Event>,
}

/// The steps that all classes go through together.
#[derive(Debug)]
struct Shared {
    tracer: Tracer,
    competition: Competition,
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
                decision: Decision::new(&class.fusion),
            })
        };
        Ok(Self {
            spotter: spotter.clone(),
            shared: spotter.local.as_ref().map(|local| Shared {
                tracer: Tracer::new(local, origin),
                competition: Competition::new(),
            }),
            classes: spotter.classes.iter().map(track).collect::<Result<_>>()?,
            heard: FrameBuffer::new(2 * spotter.bands.count(), origin),
            waiting: Vec::new(),
        })
    }

    /// The most frames of context, before and after it together, that an event depends on.
    pub(super) fn memory(spotter: &Spotter) -> usize {
        let longest = spotter
            .classes
            .iter()
            .map(|class| class.finder.longest_frames);
        4 * longest.max().unwrap_or(0)
            + (BEFORE_FRAMES + AFTER_FRAMES + 3 * SURROUND_FRAMES + QUIET_FRAMES + 4 * BLOCK_FRAMES)
                as usize
    }

    fn settled_in_classes(&self) -> u64 {
        let settled = self.classes.iter().map(|class| class.decision.settled());
        settled.min().unwrap_or(0)
    }

    fn search(&mut self, has_ended: bool) -> Result<()> {
        let (bands, heard) = (&self.spotter.bands, &self.heard);
        if let (Some(local), Some(shared)) = (&self.spotter.local, &mut self.shared) {
            (shared.tracer).advance(local, heard, has_ended, |_| &local.ridge);
        }
        let (trace, mut calls) = (
            self.shared.as_ref().map(|all| &all.tracer.trace),
            Vec::new(),
        );
        for (index, ClassTracker { search, decision }) in self.classes.iter_mut().enumerate() {
            let (class, gate) = (
                &self.spotter.classes[index],
                Gate {
                    trace,
                    class: index,
                },
            );
            let candidates = match has_ended {
                true => search.finish(heard, gate)?,
                false => search.advance(heard, gate)?,
            };
            let scored = candidates
                .into_iter()
                .map(|one| class.score(one, heard, bands, gate));
            let decided = decision
                .push(scored.collect(), search.settled())
                .into_iter();
            calls.extend(decided.map(|call| Scored {
                score: class.fusion.reported(call.score),
                ..call
            }));
        }
        let settled = self.settled_in_classes();
        if let Some(shared) = &mut self.shared {
            calls = shared.competition.push(calls, settled);
        }
        for call in calls
            .iter()
            .filter(|call| call.score >= self.spotter.threshold)
        {
            let [start, end] = call.candidate.edges.map(|frame| frame / bands.frame_rate());
            self.waiting.push(Event {
                band: call.band,
                ..Event::new(
                    start,
                    end,
                    &self.spotter.classes[call.class].label,
                    call.score,
                )
            });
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
        self.search(false)?;
        let needed = self.classes.iter().map(|class| class.search.first_needed());
        let mut needed = needed.min().unwrap_or(0);
        if let Some(shared) = &mut self.shared {
            shared.tracer.trace.forget_before(needed);
            needed = needed.min(shared.tracer.first_needed());
        }
        self.heard.forget_before(needed);
        let earliest = self.earliest_start();
        let ready = self.waiting.partition_point(|event| event.start < earliest);
        Ok(self.waiting.drain(..ready).collect())
    }

    fn earliest_start(&self) -> f64 {
        let shared = self.shared.as_ref();
        let settled = shared.map_or(self.settled_in_classes(), |all| all.competition.settled());
        // An edge may lie half a frame before its whole frame.
        (settled as f64 - 1.0) / self.spotter.bands.frame_rate()
    }

    fn finish(mut self) -> Result<Vec<Event>> {
        self.search(true)?;
        Ok(self.waiting)
    }
}
