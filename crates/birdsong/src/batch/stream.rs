//! From blocks of samples to events, for every kind of model.

use std::fmt;
use std::path::Path;

use birdsong_dsp::{FlooredStft, LogMelSettings};
use birdsong_io::{Resampler, Warning};

use super::results::{Event, Found, Searched};
use super::sections::{ActiveSearch, Sections};
use super::tracker::{FrameTracker, OnMelFrames, Tracker};
use crate::error::{Error, Result};
use crate::progress::Progress;
use crate::sound::front_end::FrontEnd;
use crate::sound::reader::{BLOCK_SAMPLES, Reader};
use crate::sound::source::Source;

/// A model that finds events: a [`Transcriber`](crate::events::Transcriber), a
/// [`Spotter`](crate::events::Spotter), an [`Identifier`](crate::Identifier) or your own. Implement
/// two methods, and yours can read files, label folders and be evaluated like the others.
///
/// ```
/// use birdsong::events::{Detector, Event, EventStream, Tracker};
/// use birdsong::{FrontEnd, Result};
///
/// /// Reports each sample that reaches full scale.
/// struct Clipping;
/// struct SamplesSeen(usize);
///
/// impl Detector for Clipping {
///     fn front_end(&self) -> FrontEnd {
///         FrontEnd::default()
///     }
///
///     fn stream(&self, sample_rate: u32) -> Result<EventStream> {
///         EventStream::new(sample_rate, self.front_end(), SamplesSeen(0))
///     }
/// }
///
/// impl Tracker for SamplesSeen {
///     fn push(&mut self, samples: &[f32]) -> Result<Vec<Event>> {
///         let time = |index| FrontEnd::default().seconds_of(index);
///         let clipped = (self.0..).zip(samples).filter(|(_, sample)| sample.abs() >= 1.0);
///         self.0 += samples.len();
///         Ok(clipped.map(|(at, _)| Event::new(time(at), time(at + 1), "clip", 0.0)).collect())
///     }
/// }
///
/// let mut sound = vec![0.0; 24_000];
/// sound[12_000] = 1.0;
/// assert_eq!(Clipping.detect(&sound, 24_000)?[0].start, 0.5);
/// # Ok::<(), birdsong::Error>(())
/// ```
pub trait Detector: Sync {
    /// The band that it listens to.
    fn front_end(&self) -> FrontEnd;

    /// Starts a stream of mono samples. It is an error if the sample rate is too low for one of the
    /// model's classes.
    fn stream(&self, sample_rate: u32) -> Result<EventStream>;

    /// The events in mono samples, in order of their starts.
    fn detect(&self, samples: &[f32], sample_rate: u32) -> Result<Vec<Event>> {
        let mut stream = self.stream(sample_rate)?;
        let mut events = stream.push(samples)?;
        events.extend(stream.finish()?);
        Ok(events)
    }

    /// Reads a source of any length, and gives `found` each event. The crate's spotters and
    /// transcribers divide a long source among idle cores.
    fn search(
        &self,
        source: &Source,
        progress: Progress<'_>,
        found: Found<'_>,
    ) -> Result<Searched> {
        let reader = source.open(None)?;
        self.front_end().check_audible(source.name(), reader.rate)?;
        let stream = self.stream(reader.rate);
        stream
            .map_err(|cause| Error::recording(source.name(), cause))?
            .read(reader, progress, found)
    }

    /// Reads a file of any length, gives `sink` each event, and returns any warnings about the
    /// file. `channel` counts from 1; with `None` all channels are mixed.
    fn detect_file(
        &self,
        path: &Path,
        channel: Option<usize>,
        sink: &mut dyn FnMut(Event) -> Result<()>,
    ) -> Result<Vec<Warning>> {
        let (events, searched) = events_in(
            self,
            &Source::file(path).with_channel(channel),
            Progress::SILENT,
        );
        events.into_iter().try_for_each(sink)?;
        Ok(searched?.warnings)
    }
}

/// All the events in a source. If the search fails, these are the events before the error.
pub(crate) fn events_in(
    detector: &(impl Detector + ?Sized),
    source: &Source,
    progress: Progress<'_>,
) -> (Vec<Event>, Result<Searched>) {
    let mut events = Vec::new();
    let searched = detector.search(source, progress, &mut |event| {
        events.push(event);
        Ok(())
    });
    (events, searched)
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
pub struct EventStream {
    resampler: Resampler,
    resampled: Vec<f32>,
    tracker: Box<dyn Tracker>,
    sample_rate: u32,
    samples: u64,
    /// How many samples the tracker has been given, at its own rate.
    tracked: u64,
    sections: Option<Sections>,
}

fn check_finite(samples: &[f32]) -> Result<()> {
    match samples.iter().find(|sample| !sample.is_finite()) {
        Some(bad) => Err(Error::setting("a sample", bad, "a finite number")),
        None => Ok(()),
    }
}

impl fmt::Debug for EventStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EventStream")
            .field("samples", &self.samples)
            .finish_non_exhaustive()
    }
}

impl EventStream {
    /// A stream of samples at `sample_rate`, which it resamples for `tracker`.
    pub fn new(
        sample_rate: u32,
        front_end: FrontEnd,
        tracker: impl Tracker + 'static,
    ) -> Result<Self> {
        front_end.check_audible("the stream", sample_rate)?;
        Self::resampled(sample_rate, front_end.sample_rate(), tracker)
    }

    pub(crate) fn resampled(
        sample_rate: u32,
        tracker_rate: u32,
        tracker: impl Tracker + 'static,
    ) -> Result<Self> {
        Ok(Self {
            resampler: Resampler::new(sample_rate, tracker_rate)?,
            resampled: Vec::new(),
            tracker: Box::new(tracker),
            sample_rate,
            samples: 0,
            tracked: 0,
            sections: None,
        })
    }

    /// A stream that can be divided among cores. `tracker_from` makes a tracker that starts at the
    /// given frame. A tracker's future events must depend on no more than its last `memory` frames.
    pub(crate) fn on_mel_frames<T: FrameTracker + 'static>(
        sample_rate: u32,
        front_end: FrontEnd,
        mel: LogMelSettings,
        memory: usize,
        tracker_from: impl Fn(u64) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Self> {
        let (hop, span) = (mel.stft.hop, mel.stft.frames_in(mel.noise_seconds));
        let first = OnMelFrames::new(mel, tracker_from(0)?)?;
        let period = FlooredStft::block_frames(&mel.stft);
        let sections = Sections {
            period: period * hop,
            // The noise floor needs one span to settle. Half a span is a margin, and one more is
            // compared.
            lead_in: (memory + span * 5 / 2).next_multiple_of(period) * hop,
            compared: span * hop,
            tracker_from: Box::new(move |sample| {
                Ok(Box::new(OnMelFrames::new(
                    mel,
                    tracker_from(sample / hop as u64)?,
                )?))
            }),
        };
        Ok(Self {
            sections: Some(sections),
            ..Self::new(sample_rate, front_end, first)?
        })
    }

    /// Takes the next samples, and returns the events that have become certain.
    ///
    /// If a sample is not finite, the whole block is refused, and the stream can still be used.
    pub fn push(&mut self, samples: &[f32]) -> Result<Vec<Event>> {
        check_finite(samples)?;
        let mut events = Vec::new();
        for piece in samples.chunks(BLOCK_SAMPLES) {
            self.resampled.clear();
            self.resampler.push(piece, &mut self.resampled);
            self.samples += piece.len() as u64;
            self.tracked += self.resampled.len() as u64;
            events.extend(self.tracker.push(&self.resampled)?);
        }
        Ok(events)
    }

    /// Searches all of a reader's samples, in sections once cores are idle, and ends the stream.
    fn read(
        mut self,
        mut reader: Reader<'_>,
        progress: Progress<'_>,
        found: Found<'_>,
    ) -> Result<Searched> {
        let (source, searching) = (reader.source, ActiveSearch::begin());
        let named = |cause: Error| Error::recording(source.name(), cause);
        let sections = self.sections.take().filter(|_| !source.is_live());
        while let Some(block) = reader.next_block()? {
            progress.check()?;
            self.push(block)
                .map_err(named)?
                .into_iter()
                .try_for_each(&mut *found)?;
            if let Some(sections) = &sections
                && self.tracked >= sections.lead_in as u64
                && searching.leaves_cores_idle()
            {
                let more = |waiting: &mut Vec<f32>| {
                    progress.check()?;
                    let block = reader.next_block()?.unwrap_or_default();
                    check_finite(block).map_err(named)?;
                    self.resampler.push(block, waiting);
                    self.samples += block.len() as u64;
                    Ok(!block.is_empty())
                };
                self.tracker = sections.search(self.tracker, self.tracked, more, found)?;
            }
        }
        self.finish()
            .map_err(named)?
            .into_iter()
            .try_for_each(found)?;
        Ok(reader.into())
    }

    /// Ends the stream, and returns the remaining events.
    pub fn finish(mut self) -> Result<Vec<Event>> {
        self.resampled.clear();
        self.resampler.finish(&mut self.resampled);
        let mut events = self.tracker.push(&self.resampled)?;
        events.extend(self.tracker.finish()?);
        let seconds = self.samples as f64 / f64::from(self.sample_rate);
        events.retain_mut(|event| {
            event.end = event.end.min(seconds);
            event.start < event.end
        });
        Ok(events)
    }
}
