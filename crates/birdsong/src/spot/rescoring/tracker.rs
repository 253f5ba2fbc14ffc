//! Spotting in a stream, with each event held back until the network has heard its window.

use std::collections::VecDeque;

use birdsong_io::Resampler;

use super::Rescoring;
use super::windows::Windows;
use crate::batch::results::Event;
use crate::batch::tracker::{FrameTracker, OnMelFrames, Tracker};
use crate::error::Result;
use crate::spot::Spotter;
use crate::spot::tracker::CallTracker;

/// Takes samples at the stream's own rate.
pub(in crate::spot) struct RescoringTracker {
    to_working_rate: Resampler,
    to_network_rate: Resampler,
    calls: OnMelFrames<CallTracker>,
    queue: Queue,
}

struct Queue {
    rescoring: Rescoring,
    labels: Vec<String>,
    threshold: f64,
    windows: Windows,
    waiting: VecDeque<Event>,
}

impl RescoringTracker {
    pub fn new(spotter: &Spotter, rescoring: &Rescoring, sample_rate: u32) -> Result<Self> {
        rescoring.network.embedder()?;
        let rises = rescoring.scorers.iter().map(|scorer| scorer.rise);
        let within_reach = spotter.threshold - rises.fold(0.0, f64::max);
        let calls = CallTracker::new(&spotter.clone().with_threshold(within_reach)?, 0)?;
        Ok(Self {
            to_working_rate: Resampler::new(sample_rate, spotter.front_end.sample_rate())?,
            to_network_rate: Resampler::new(sample_rate, rescoring.network.info().sample_rate)?,
            calls: OnMelFrames::new(spotter.bands.mel, calls)?,
            queue: Queue {
                rescoring: rescoring.clone(),
                labels: spotter.labels().map(String::from).collect(),
                threshold: spotter.threshold,
                windows: Windows::new(&rescoring.network, spotter.front_end),
                waiting: VecDeque::new(),
            },
        })
    }
}

impl Tracker for RescoringTracker {
    fn push(&mut self, samples: &[f32]) -> Result<Vec<Event>> {
        let (mut working, mut wide) = (Vec::new(), Vec::new());
        self.to_working_rate.push(samples, &mut working);
        self.to_network_rate.push(samples, &mut wide);
        self.queue.windows.push(&wide);
        let ready = self.queue.push(self.calls.push(&working)?)?;
        let first_waiting = self.queue.waiting.front().map(|event| event.start);
        let earliest = first_waiting.unwrap_or_else(|| self.calls.tracker.earliest_start());
        self.queue.windows.forget_before(earliest);
        Ok(ready)
    }

    fn finish(mut self: Box<Self>) -> Result<Vec<Event>> {
        let (mut working, mut wide) = (Vec::new(), Vec::new());
        self.to_working_rate.finish(&mut working);
        self.to_network_rate.finish(&mut wide);
        self.queue.windows.push(&wide);
        self.queue.windows.end();
        let mut events = self.calls.push(&working)?;
        events.extend(Box::new(self.calls).finish()?);
        self.queue.push(events)
    }
}

impl Queue {
    fn push(&mut self, events: Vec<Event>) -> Result<Vec<Event>> {
        self.waiting.extend(events);
        let mut ready = Vec::new();
        while let Some(event) = self.waiting.front_mut() {
            let class = self.labels.iter().position(|label| *label == event.label);
            let class = class.unwrap_or_default();
            if event.score < self.rescoring.promising_from {
                event.score -= self.rescoring.scorers[class].fall;
            } else if let Some(description) = self.windows.around(event.start, event.end)? {
                event.score += self.rescoring.change(class, description)?;
            } else {
                break;
            }
            ready.extend(
                self.waiting
                    .pop_front()
                    .filter(|event| event.score >= self.threshold),
            );
        }
        Ok(ready)
    }
}
