//! What a detector keeps while it follows one stream.

use birdsong_dsp::{LogMel, LogMelSettings, MelFrames};

use super::results::Event;
use crate::error::Result;

/// The state of a [`Detector`](crate::events::Detector) on one stream. That trait has an example.
pub trait Tracker: Send + Sync {
    /// Takes the next samples, which are finite and at the front end's rate. Returns the events
    /// that have become certain, in order of their starts.
    fn push(&mut self, samples: &[f32]) -> Result<Vec<Event>>;

    /// Returns the remaining events. By default there are none.
    fn finish(self: Box<Self>) -> Result<Vec<Event>> {
        Ok(Vec::new())
    }

    /// The earliest time, in seconds, at which an event that has not been returned yet can start.
    /// `None` if the tracker cannot tell.
    fn settled(&self) -> Option<f64> {
        None
    }
}

/// Like a [`Tracker`], but it takes blocks of a mel spectrogram. No block is empty.
pub(crate) trait FrameTracker: Send + Sync {
    fn push(&mut self, frames: &MelFrames) -> Result<Vec<Event>>;
    fn finish(self) -> Result<Vec<Event>>;
    /// No event that is still to come starts before this many seconds.
    fn earliest_start(&self) -> f64;
}

/// Makes a [`Tracker`] of a [`FrameTracker`], by computing its spectrogram.
pub(crate) struct OnMelFrames<T> {
    mel: LogMel,
    pub tracker: T,
}

impl<T> OnMelFrames<T> {
    pub fn new(mel: LogMelSettings, tracker: T) -> Result<Self> {
        let mel = LogMel::new(mel)?;
        Ok(Self { mel, tracker })
    }
}

impl<T: FrameTracker> Tracker for OnMelFrames<T> {
    fn push(&mut self, samples: &[f32]) -> Result<Vec<Event>> {
        push_any(&mut self.tracker, &self.mel.push(samples)?)
    }

    fn finish(mut self: Box<Self>) -> Result<Vec<Event>> {
        let mut events = push_any(&mut self.tracker, &self.mel.finish())?;
        events.extend(self.tracker.finish()?);
        Ok(events)
    }

    fn settled(&self) -> Option<f64> {
        Some(self.tracker.earliest_start())
    }
}

fn push_any(tracker: &mut impl FrameTracker, frames: &MelFrames) -> Result<Vec<Event>> {
    if frames.is_empty() {
        Ok(Vec::new())
    } else {
        tracker.push(frames)
    }
}
