//! From blocks of samples to events, for both tasks.

use std::path::Path;

use birdsong_dsp::{LogMel, LogMelSettings, MelFrames};
use birdsong_io::{AudioOptions, AudioReader, Resampler, Segment, Warning};

use super::spot::CallTracker;
use super::transcribe::SyllableTracker;
use crate::{Error, FrontEnd, Result};

/// A longer block is taken in pieces of this many samples, so that it needs no more memory.
pub(super) const PIECE: usize = 1 << 14;

/// A syllable or a call that was found.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Event {
    /// Seconds from the first sample.
    pub start: f64,
    /// Seconds from the first sample.
    pub end: f64,
    /// One of the labels that were trained on.
    pub label: String,
    /// A log-likelihood ratio: the higher, the surer.
    pub score: f64,
}

impl From<Event> for Segment {
    fn from(event: Event) -> Self {
        Self {
            score: Some(event.score),
            ..Self::new(event.start, event.end, event.label)
        }
    }
}

/// A model that finds events: a [`Transcriber`](super::Transcriber) or a [`Spotter`](super::Spotter).
pub trait Detector: Sync {
    /// The band that it listens to.
    fn front_end(&self) -> FrontEnd;

    /// Starts on a stream of mono samples at any rate.
    fn stream(&self, sample_rate: u32) -> Result<EventStream>;

    /// The events in mono samples, in order of their starts.
    fn detect(&self, samples: &[f32], sample_rate: u32) -> Result<Vec<Event>> {
        let mut stream = self.stream(sample_rate)?;
        let mut events = stream.push(samples)?;
        events.extend(stream.finish()?);
        Ok(events)
    }

    /// Reads a file of any length, gives `sink` each event, and returns what was odd about the
    /// file. `channel` counts from 1; with `None` all channels are mixed.
    fn detect_file(
        &self,
        path: &Path,
        channel: Option<usize>,
        sink: &mut dyn FnMut(Event) -> Result<()>,
    ) -> Result<Vec<Warning>> {
        let rate = self.front_end().sample_rate();
        let mut reader = AudioReader::open(
            path,
            AudioOptions {
                channel,
                ..AudioOptions::at_rate(rate)
            },
        )?;
        let name = path.display().to_string();
        self.front_end()
            .check_audible(&name, reader.source().sample_rate)?;
        let named = |cause: Error| Error::Recording {
            name: name.clone(),
            cause: cause.to_string(),
        };
        let mut stream = self.stream(rate)?;
        while let Some(block) = reader.next_block()? {
            stream
                .push(block)
                .map_err(named)?
                .into_iter()
                .try_for_each(&mut *sink)?;
        }
        stream
            .finish()
            .map_err(named)?
            .into_iter()
            .try_for_each(sink)?;
        Ok(reader.warnings())
    }
}

/// Takes blocks of samples and gives events as soon as they are certain, in order of their starts.
///
/// Its memory does not grow, and how the samples are cut into blocks changes nothing.
///
/// ```no_run
/// use birdsong::events::{Detector, Spotter};
///
/// # let microphone: Vec<Vec<f32>> = Vec::new();
/// let mut stream = Spotter::load("owl.model")?.stream(48_000)?;
/// for block in microphone {
///     for event in stream.push(&block)? {
///         println!("{} at {:.2} s", event.label, event.start);
///     }
/// }
/// let last_events = stream.finish()?;
/// # Ok::<(), birdsong::Error>(())
/// ```
#[derive(Debug)]
pub struct EventStream {
    resampler: Resampler,
    resampled: Vec<f32>,
    mel: LogMel,
    tracker: Tracker,
    sample_rate: u32,
    samples: u64,
}

#[derive(Debug)]
pub(super) enum Tracker {
    Syllables(Box<SyllableTracker>),
    Calls(Box<CallTracker>),
}

impl Tracker {
    fn push(&mut self, frames: &MelFrames) -> Result<Vec<Event>> {
        match self {
            _ if frames.is_empty() => Ok(Vec::new()),
            Self::Syllables(tracker) => tracker.push(frames),
            Self::Calls(tracker) => tracker.push(frames),
        }
    }

    fn finish(self) -> Result<Vec<Event>> {
        match self {
            Self::Syllables(tracker) => tracker.finish(),
            Self::Calls(tracker) => tracker.finish(),
        }
    }
}

impl EventStream {
    pub(super) fn new(
        sample_rate: u32,
        front_end: FrontEnd,
        mel: LogMelSettings,
        tracker: Tracker,
    ) -> Result<Self> {
        front_end.check_audible("the stream", sample_rate)?;
        Ok(Self {
            resampler: Resampler::new(sample_rate, front_end.sample_rate())
                .map_err(Error::other)?,
            resampled: Vec::new(),
            mel: LogMel::new(mel)?,
            tracker,
            sample_rate,
            samples: 0,
        })
    }

    /// Takes the next samples, and returns the events that have become certain.
    ///
    /// A block with a sample that is not finite is refused whole, and the stream can go on.
    pub fn push(&mut self, samples: &[f32]) -> Result<Vec<Event>> {
        if let Some(bad) = samples.iter().find(|sample| !sample.is_finite()) {
            return Err(Error::setting("a sample", bad, "a finite number"));
        }
        let mut events = Vec::new();
        for piece in samples.chunks(PIECE) {
            self.resampled.clear();
            self.resampler.push(piece, &mut self.resampled);
            self.samples += piece.len() as u64;
            events.extend(self.tracker.push(&self.mel.push(&self.resampled)?)?);
        }
        Ok(events)
    }

    /// Ends the stream, and returns the remaining events.
    pub fn finish(mut self) -> Result<Vec<Event>> {
        self.resampled.clear();
        self.resampler.finish(&mut self.resampled);
        let mut events = self.tracker.push(&self.mel.push(&self.resampled)?)?;
        events.extend(self.tracker.push(&self.mel.finish())?);
        events.extend(self.tracker.finish()?);
        let seconds = self.samples as f64 / f64::from(self.sample_rate);
        events.retain_mut(|event| {
            event.end = event.end.min(seconds);
            event.start < event.end
        });
        Ok(events)
    }
}
