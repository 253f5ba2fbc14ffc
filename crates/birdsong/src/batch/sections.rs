//! Divides one long recording among cores, and gives the same events as a single pass.
//!
//! A tracker's state depends only on recent sound, so one that starts in mid-recording soon behaves
//! like one that started at the beginning. Each section therefore gets a new tracker, which first
//! warms up on a lead-in: the end of the previous section.
//!
//! The two trackers' events near the end of the lead-in are then compared. If they agree, the new
//! tracker's work is accepted. If not, it is discarded, and the previous tracker continues through
//! the section.

use std::sync::atomic::{AtomicUsize, Ordering};

use maybe_rayon::prelude::current_num_threads;

use super::results::{Event, Found};
use super::tracker::Tracker;
use crate::error::{Error, Result};
use crate::parallel::{self, Give};
use crate::sound::reader::BLOCK_SAMPLES;
use crate::sound::windows::{Excerpt, Windower};

/// A section is eight lead-ins long, so that little is searched twice. To stay within this many
/// samples it may be shorter, down to two lead-ins.
const MAX_SECTION_SAMPLES: usize = 1 << 23;

/// The number of searches that are running in this process.
static SEARCHES: AtomicUsize = AtomicUsize::new(0);

/// Counts as one of [`SEARCHES`] until it is dropped. Sections add a little work in total, so they
/// are used only while there are fewer searches than cores.
pub(super) struct ActiveSearch(());

impl ActiveSearch {
    pub fn begin() -> Self {
        SEARCHES.fetch_add(1, Ordering::Relaxed);
        Self(())
    }

    pub fn leaves_cores_idle(&self) -> bool {
        SEARCHES.load(Ordering::Relaxed) < current_num_threads()
    }
}

impl Drop for ActiveSearch {
    fn drop(&mut self) {
        SEARCHES.fetch_sub(1, Ordering::Relaxed);
    }
}

/// How to start a tracker within a recording. Lengths are in samples at the tracker's rate.
pub(super) struct Sections {
    /// A tracker starts at a multiple of this.
    pub period: usize,
    /// The length of the warm-up, a multiple of the period.
    pub lead_in: usize,
    /// The length of the end of the lead-in over which two trackers must agree.
    pub compared: usize,
    /// Makes a tracker that starts at the given sample.
    pub tracker_from: Box<dyn Fn(u64) -> Result<Box<dyn Tracker>> + Send + Sync>,
}

/// What two trackers are compared by: the events from the end of a lead-in, and the value of
/// [`Tracker::settled`] after it.
type Handover = (Vec<Event>, Option<f64>);

/// A tracker's search of one section.
struct Pass {
    tracker: Box<dyn Tracker>,
    events: Vec<Event>,
    handover: Handover,
}

impl Sections {
    /// Searches the rest of a recording, after `tracker` has processed its first `tracked` samples.
    /// `more` appends samples, and returns false at the end. Returns the tracker that reached the
    /// end.
    pub fn search(
        &self,
        tracker: Box<dyn Tracker>,
        tracked: u64,
        more: impl FnMut(&mut Vec<f32>) -> Result<bool> + Send,
        found: Found<'_>,
    ) -> Result<Box<dyn Tracker>> {
        let length = self.lead_in * (MAX_SECTION_SAMPLES / self.lead_in).clamp(2, 8);
        let mut windower = Windower::new(self.lead_in + length, length, 0);
        // Pad the start of the first window, so that all later ones start at a multiple of the
        // period.
        let padding = (tracked % self.period as u64) as usize;
        windower.push(&vec![0.0; padding]);

        type Attempt = (Vec<f32>, Option<(Handover, Pass)>);
        let work = |index, window: Result<Excerpt>, give: Give<'_, Result<Attempt>>| {
            give(window.and_then(|Excerpt { first, mut samples }| {
                if index == 0 {
                    return Ok((samples.split_off(padding), None));
                }
                let section = samples.split_off(self.lead_in);
                let led_in = self.pass(
                    (self.tracker_from)(tracked - padding as u64 + first)?,
                    &samples,
                )?;
                let attempt = (led_in.handover, self.pass(led_in.tracker, &section)?);
                Ok((section, Some(attempt)))
            }))
        };
        let mut current = Some((tracker, Handover::default()));
        parallel::streamed(windower.windows(more), work, |_, outcome| {
            let (tracker, handover) = current.take().ok_or(Error::Cancelled)?;
            let pass = match outcome? {
                (_, Some((expected, pass))) if expected == handover => pass,
                (section, _) => self.pass(tracker, &section)?,
            };
            pass.events.into_iter().try_for_each(&mut *found)?;
            current = Some((pass.tracker, pass.handover));
            Ok(())
        })?;
        current.map(|(tracker, _)| tracker).ok_or(Error::Cancelled)
    }

    fn pass(&self, mut tracker: Box<dyn Tracker>, samples: &[f32]) -> Result<Pass> {
        let mut push = |samples: &[f32]| -> Result<Vec<Event>> {
            let events: Result<Vec<_>> = samples
                .chunks(BLOCK_SAMPLES)
                .map(|block| tracker.push(block))
                .collect();
            Ok(events?.concat())
        };
        let (early, late) = samples.split_at(samples.len().saturating_sub(self.compared));
        let (mut events, late) = (push(early)?, push(late)?);
        events.extend_from_slice(&late);
        Ok(Pass {
            handover: (late, tracker.settled()),
            tracker,
            events,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    /// Scores every tenth sample by the sum of the last `memory` samples.
    struct Sums {
        memory: usize,
        first: u64,
        heard: Vec<f32>,
        work: Arc<AtomicUsize>,
    }

    impl Tracker for Sums {
        fn push(&mut self, samples: &[f32]) -> Result<Vec<Event>> {
            self.work.fetch_add(samples.len(), Ordering::Relaxed);
            let mut events = Vec::new();
            for &sample in samples {
                self.heard.push(sample);
                let at = self.first + self.heard.len() as u64;
                let sum: f32 = self.heard.iter().rev().take(self.memory).sum();
                events.extend(
                    at.is_multiple_of(10)
                        .then(|| Event::new(at as f64, at as f64, "", sum.into())),
                );
            }
            Ok(events)
        }
    }

    #[test]
    fn sections_give_the_events_of_one_pass_even_if_the_lead_in_is_too_short() {
        let samples = Vec::from_iter((0..5000).map(|n| (n * n % 17 + 1) as f32));
        for (memory, most_work) in [(50, 5700), (500, 11_000)] {
            let work = Arc::new(AtomicUsize::new(0));
            let counter = Arc::clone(&work);
            let tracker = move |first| -> Box<dyn Tracker> {
                Box::new(Sums {
                    memory,
                    first,
                    heard: Vec::new(),
                    work: Arc::clone(&counter),
                })
            };
            let (expected, mut first) = (tracker(0).push(&samples).unwrap(), tracker(0));
            work.store(0, Ordering::Relaxed);
            let mut events = first.push(&samples[..33]).unwrap();
            let mut blocks = samples[33..].chunks(77);
            let sections = Sections {
                period: 25,
                lead_in: 100,
                compared: 30,
                tracker_from: Box::new(move |first| Ok(tracker(first))),
            };
            let more = |waiting: &mut Vec<f32>| {
                Ok(blocks.next().map(|block| waiting.extend(block)).is_some())
            };
            let mut found = |event| {
                events.push(event);
                Ok(())
            };
            sections.search(first, 33, more, &mut found).unwrap();
            assert_eq!(events, expected);
            assert!((5001..most_work).contains(&work.load(Ordering::Relaxed)));
        }
    }
}
