//! Gives the label `?` to the sounds of a song that the model does not know.
//!
//! A sound is an outlier if it is far from the syllable type that it was decoded as, or if it was
//! left to the background but is unlike any in training. Cage noise is often an outlier too, but it
//! comes singly and outside the song. So outliers are labelled `?` only where enough of them follow
//! each other, or between two syllables.

use std::ops::Range;
use std::sync::Arc;

use birdsong_dsp::MelFrames;
use birdsong_io::Band;

use super::grammar::PAUSE_SECONDS;
use super::model::Model;
use super::settings::UNKNOWN_LABEL;
use super::thumbnails::SpectrumBuffer;
use crate::batch::results::Event;
use crate::corpus::audibility::{centres_hz, occupied_band};
use crate::error::Result;

/// A run of outliers with no pause is labelled `?` if their total length reaches this many seconds
/// times the tolerance.
const MIN_RUN_SECONDS: f64 = 0.09;
/// An outlier between two syllables needs only this share of that length.
const SHARE_WITHIN_SONG: f64 = 0.125;
/// A syllable whose distance is this many times the tolerance is labelled `?` even on its own.
const FAR_ALONE: f64 = 1.25;
/// Wind can resemble a harsh syllable or an outlier, but it swells slowly. So a sound that opens a
/// bout and spans this many octaves is dropped unless it starts abruptly.
const GUST_OCTAVES: f64 = 2.0;
/// An abrupt start rises by this share of the sound's level or by `ONSET_DB`, whichever is less,
/// within `ONSET_SECONDS`.
const ONSET_SHARE: f64 = 0.9;
const ONSET_DB: f64 = 10.0;
const ONSET_SECONDS: f64 = 0.04;
/// A sound's band is measured on what exceeds this many times the mean noise.
const NOISE_FACTOR: f32 = 3.0;

/// A sound as the decoder gives it.
#[derive(Clone, Debug)]
pub(super) struct Decoded {
    pub frames: Range<u64>,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Kind {
    /// A syllable. `shifts` are the fractions of a frame by which its start and its end are moved.
    Syllable {
        index: usize,
        score: f64,
        shifts: [f64; 2],
    },
    /// Background that is unlike any in training. `frames` is the sum of its frames' outlier
    /// scores, each of which is at most 1.
    Outlier { frames: f64 },
}

/// A sound whose event depends on the sounds that follow it.
#[derive(Debug)]
struct Waiting {
    /// Its event if the current run of outliers turns out to be long enough.
    in_run: Event,
    /// Its event otherwise. With `None` it is background.
    alone: Option<Event>,
    /// Whether it is an outlier after a known syllable, and so is unknown if another one follows.
    follows_song: bool,
}

/// Turns the decoder's sounds into events.
#[derive(Debug)]
pub(super) struct EventBuilder {
    model: Arc<Model>,
    centres_hz: Vec<f32>,
    spectrogram: SpectrumBuffer,
    /// The frame of the recording at which this stream starts.
    origin: u64,
    /// A sound that starts before this frame continues the current bout.
    bout_end: u64,
    /// An outlier that starts before this frame continues the current run of outliers.
    run_end: u64,
    /// The total length of that run's outliers.
    outlier_frames: f64,
    /// The sounds since that run began.
    waiting: Vec<Waiting>,
    /// A sound that starts before this frame follows a known syllable without a pause.
    song_end: u64,
}

impl EventBuilder {
    pub fn new(model: Arc<Model>, available_bands: usize, origin: u64) -> Result<Self> {
        Ok(Self {
            centres_hz: centres_hz(&model.features.mel)?,
            spectrogram: SpectrumBuffer::new(&model.features.mel).up_to_band(available_bands),
            model,
            origin,
            bout_end: 0,
            run_end: 0,
            outlier_frames: 0.0,
            waiting: Vec::new(),
            song_end: 0,
        })
    }

    pub fn push_frames(&mut self, mel: &MelFrames) {
        self.spectrogram.push(mel);
    }

    /// Takes the next sounds, and returns the events that have become certain. No later sound
    /// starts before frame `settled`.
    pub fn push(&mut self, sounds: Vec<Decoded>, settled: u64) -> Vec<Event> {
        let mut events = Vec::new();
        for sound in sounds {
            events.extend(self.decided(sound.frames.start));
            self.add(&sound);
        }
        events.extend(self.decided(settled));
        self.spectrogram
            .forget_before(settled.saturating_sub(self.frames_in(ONSET_SECONDS)));
        events
    }

    /// The earliest time at which a future event can start, given that no future sound starts
    /// before frame `settled`.
    pub fn earliest_start(&self, settled: u64) -> f64 {
        let first = self.waiting.first();
        first.map_or(self.seconds(settled, -1.0), |sound| sound.in_run.start)
    }

    /// Releases the waiting events if their run is long enough, or has ended by frame `now`.
    fn decided(&mut self, now: u64) -> Vec<Event> {
        let is_long_run = self.outlier_frames >= self.min_run_frames();
        if now >= self.run_end {
            self.outlier_frames = 0.0;
        } else if !is_long_run {
            return Vec::new();
        }
        let choose = |sound: Waiting| is_long_run.then_some(sound.in_run).or(sound.alone);
        self.waiting.drain(..).filter_map(choose).collect()
    }

    fn add(&mut self, Decoded { frames, kind }: &Decoded) {
        let (band, pause) = (self.band(frames), self.frames_in(PAUSE_SECONDS));
        let is_gust = self.model.novelty.is_some()
            && frames.start >= self.bout_end
            && (band.high_hz / band.low_hz).log2() >= GUST_OCTAVES
            && self
                .spectrogram
                .rise_db(frames, self.frames_in(ONSET_SECONDS))
                < ONSET_DB.min(ONSET_SHARE * self.spectrogram.level_db(frames));
        if is_gust {
            return;
        }
        let event = |label: &str, score, [early, late]: [f64; 2]| {
            let start = self.seconds(frames.start, early);
            let end = self.seconds(frames.end, late);
            Event {
                band: Some(band),
                ..Event::new(start, end, label, score)
            }
        };
        let (in_run, alone, outlier_frames) = match *kind {
            Kind::Outlier { frames } => (event(UNKNOWN_LABEL, 0.0, [0.0; 2]), None, frames),
            Kind::Syllable {
                index,
                score,
                shifts,
            } => {
                let distance = self.distance(frames, index);
                let label = |limit: f64| match distance > limit {
                    true => event(UNKNOWN_LABEL, 0.0, shifts),
                    false => event(&self.model.labels[index], score, shifts),
                };
                // The decoder did take it for a syllable, so only half of its length counts.
                let length = (frames.end - frames.start) as f64 / 2.0;
                let counted = if distance > 1.0 { length } else { 0.0 };
                (label(1.0), Some(label(FAR_ALONE)), counted)
            }
        };
        if outlier_frames == 0.0 {
            for sound in self.waiting.iter_mut().filter(|sound| sound.follows_song) {
                sound.alone = Some(sound.in_run.clone());
            }
            self.song_end = frames.end + pause;
        }
        let follows_song = alone.is_none()
            && frames.start < self.song_end
            && outlier_frames >= SHARE_WITHIN_SONG * self.min_run_frames();
        self.waiting.push(Waiting {
            in_run,
            alone,
            follows_song,
        });
        self.bout_end = frames.end + pause;
        if outlier_frames > 0.0 {
            (self.run_end, self.outlier_frames) =
                (self.bout_end, self.outlier_frames + outlier_frames);
        }
    }

    /// How many frames of outliers a run needs to be labelled `?`.
    fn min_run_frames(&self) -> f64 {
        let novelty = self.model.novelty.as_ref();
        let tolerance = novelty.map_or(f64::INFINITY, |own| own.tolerance);
        tolerance * self.frames_in(MIN_RUN_SECONDS) as f64
    }

    /// The distance of a sound from its syllable type. It is 1 at the limit of the tolerance.
    fn distance(&self, frames: &Range<u64>, syllable: usize) -> f64 {
        // A syllable that is cut off by an end of the recording cannot be compared with whole ones.
        let is_whole = frames.start > 0 && frames.end < self.spectrogram.end();
        let novelty = self.model.novelty.as_ref();
        let novelty = novelty.filter(|own| is_whole && own.tolerance.is_finite());
        novelty.map_or(0.0, |own| {
            own.distance(&self.spectrogram.thumbnail(frames), syllable)
        })
    }

    fn band(&self, frames: &Range<u64>) -> Band {
        let [power, noise] = self.spectrogram.spectra(frames);
        let over_noise = power.zip_map(&noise, |power, noise| {
            (power - NOISE_FACTOR * noise).max(0.0)
        });
        occupied_band(over_noise.column_sum().as_slice(), &self.centres_hz)
    }

    fn frames_in(&self, seconds: f64) -> u64 {
        (seconds * self.model.features.mel.stft.frame_rate()).ceil() as u64
    }

    fn seconds(&self, frame: u64, shift: f64) -> f64 {
        ((self.origin + frame) as f64 + shift) / self.model.features.mel.stft.frame_rate()
    }
}
