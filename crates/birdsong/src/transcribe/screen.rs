//! Turns the decoder's syllables into events: those that are noise are dropped, and sounds that
//! fit no type are labelled as unknown.

use std::ops::Range;
use std::sync::Arc;

use birdsong_dsp::MelFrames;
use birdsong_io::Band;

use super::grammar::PAUSE_SECONDS;
use super::novelty::Novelty;
use super::{Model, UNKNOWN_LABEL};
use crate::batch::stream::Event;
use crate::corpus::audibility::{centres_hz, occupied_band};
use crate::error::Result;
use crate::sort::sort_ascending;
use crate::sound::frame_buffer::merged;
use crate::transcribe::sounds::Sounds;

/// A syllable's band is measured on what exceeds this many times the mean noise.
const NOISE_FACTOR: f32 = 3.0;
/// Noise hides so much of a sound fainter than this that it fits its type too easily. It must
/// stand out from the sound around it as well.
const FAINT_DB: f64 = 15.0;
const FAINT_CONTRAST: Contrast = Contrast {
    db: 4.0,
    onset_seconds: DECAY_SECONDS,
};
/// An unknown sound must begin abruptly, as a gust does not.
const UNKNOWN_CONTRAST: Contrast = Contrast {
    db: 10.0,
    onset_seconds: 0.04,
};
/// A harsh syllable is much like a piece of a gust, but a bout begins abruptly. Its first syllable
/// must stand out by this much, or if it is faint, by this share of its level.
const OPENING_DB: f64 = 6.0;
const OPENING_SHARE_OF_LEVEL: f64 = 0.9;
/// A long one may swell for this share of its length.
const OPENING_SHARE_OF_LENGTH: f64 = 0.25;
/// A narrower sound is no gust, however slowly it swells.
const MIN_GUST_OCTAVES: f64 = 2.0;
/// A shorter unknown sound is taken for a knock.
const MIN_UNKNOWN_SECONDS: f64 = 0.032;
/// A sound within this many typical spreads of one that was unmarked in training is background.
const UNMARKED_SPREADS: f64 = 1.8;

/// A sound has this long to die away, since a room echoes.
const DECAY_SECONDS: f64 = 0.2;

/// The level must rise by this much within this long, and fall by as much.
struct Contrast {
    db: f64,
    onset_seconds: f64,
}

/// A syllable as the decoder gives it.
#[derive(Clone, Debug)]
pub(super) struct Decoded {
    pub syllable: usize,
    pub frames: Range<u64>,
    pub score: f64,
}

#[derive(Debug)]
pub(super) struct Screen {
    model: Arc<Model>,
    centres_hz: Vec<f32>,
    sounds: Sounds,
    /// The syllables and the sounds that have not been judged, each in order.
    decoded: Vec<Decoded>,
    heard: Vec<Range<u64>>,
    last_judged: Option<Decoded>,
    /// A syllable that starts before this frame goes on with a bout.
    bout_end: u64,
    /// The frame of the recording that is its first.
    origin: u64,
}

impl Screen {
    pub fn new(model: Arc<Model>, heard_bands: usize, origin: u64) -> Result<Self> {
        Ok(Self {
            centres_hz: centres_hz(&model.features.mel)?,
            sounds: Sounds::new(&model.features.mel).up_to_band(heard_bands),
            model,
            decoded: Vec::new(),
            heard: Vec::new(),
            last_judged: None,
            bout_end: 0,
            origin,
        })
    }

    pub fn listen(&mut self, mel: &MelFrames) {
        self.heard.extend(self.sounds.push(mel));
    }

    /// Takes the next syllables, after which none starts before `settled`, and returns the events
    /// that are now certain.
    pub fn push(&mut self, decoded: Vec<Decoded>, settled: u64) -> Vec<Event> {
        self.decoded.extend(decoded);
        let reach = self.sounds.frames_in(DECAY_SECONDS);
        let settled = settled.min(self.sounds.settled());
        // By the end of a pause, both the next syllable and the sound around a faint one are known.
        let events = self.judge_until(settled.saturating_sub(self.sounds.frames_in(PAUSE_SECONDS)));
        let first = self
            .stretches()
            .first()
            .map_or(settled, |first| first.start);
        self.sounds
            .forget_before(first.min(settled).saturating_sub(reach));
        events
    }

    pub fn finish(mut self, decoded: Vec<Decoded>) -> Vec<Event> {
        self.decoded.extend(decoded);
        self.heard.extend(self.sounds.finish());
        self.judge_until(u64::MAX)
    }

    /// No event that is still to come starts before this time, if no syllable does before `settled`.
    pub fn earliest_start(&self, settled: u64) -> f64 {
        let waiting = self
            .stretches()
            .first()
            .map_or(settled, |first| first.start);
        self.seconds(waiting.min(settled).min(self.sounds.settled()))
    }

    fn seconds(&self, frame: u64) -> f64 {
        (self.origin + frame) as f64 / self.model.features.mel.stft.frame_rate()
    }

    /// The stretches that the waiting syllables and sounds cover.
    fn stretches(&self) -> Vec<Range<u64>> {
        let syllables = self.decoded.iter().map(|syllable| &syllable.frames);
        let all = syllables.chain(&self.heard);
        // Less their last frames, syllables that only touch are not joined, so song is not held up.
        let inner = merged(all.map(|frames| frames.start..frames.end - 1).collect());
        Vec::from_iter(inner.into_iter().map(|frames| frames.start..frames.end + 1))
    }

    /// Judges the stretches that end by a frame, which nothing later can overlap.
    fn judge_until(&mut self, frame: u64) -> Vec<Event> {
        let ends = self.stretches().into_iter().map(|stretch| stretch.end);
        let end = ends.take_while(|&end| end <= frame).last().unwrap_or(0);
        let decoded = Vec::from_iter(self.decoded.extract_if(.., |next| next.frames.end <= end));
        let heard = Vec::from_iter(self.heard.extract_if(.., |next| next.end <= end));
        let Some(novelty) = &self.model.novelty else {
            return decoded.iter().map(|one| self.known(one)).collect();
        };
        let (mut kept, mut refused) = (Vec::new(), Vec::new());
        for (index, one) in decoded.iter().enumerate() {
            let [before, after] = self.neighbours(&decoded, index);
            if self.is_of_its_type(novelty, one, [before, after])
                && (one.frames.start < self.bout_end || self.opens_a_bout(&one.frames, after))
            {
                self.bout_end = one.frames.end + self.sounds.frames_in(PAUSE_SECONDS);
                kept.push(one);
            } else {
                refused.push(one);
            }
        }
        let mut events = Vec::new();
        for sound in heard.iter().filter(|_| novelty.tolerance.is_finite()) {
            let unknown = self.unknown_parts(novelty, sound, &mut kept, &refused);
            events.extend(
                unknown
                    .iter()
                    .map(|part| self.event(part, UNKNOWN_LABEL, 0.0)),
            );
        }
        events.extend(kept.into_iter().map(|one| self.known(one)));
        sort_ascending(&mut events, |event| event.start);
        self.last_judged = decoded.last().cloned().or(self.last_judged.take());
        events
    }

    /// The parts of a sound that are of no known type. A long new syllable is decoded as a run of
    /// short ones, of which some fit by chance. So if most of it is refused, none of it is `kept`.
    fn unknown_parts(
        &self,
        novelty: &Novelty,
        sound: &Range<u64>,
        kept: &mut Vec<&Decoded>,
        refused: &[&Decoded],
    ) -> Vec<Range<u64>> {
        if !self.stands_out(sound, UNKNOWN_CONTRAST) {
            return Vec::new();
        }
        let within = |syllable: &Decoded| {
            syllable.frames.start.max(sound.start)..syllable.frames.end.min(sound.end)
        };
        let length = |frames: Range<u64>| frames.end.saturating_sub(frames.start);
        let covered = |syllables: &[&Decoded]| -> u64 {
            syllables.iter().map(|one| length(within(one))).sum()
        };
        let is_whole = covered(kept) == 0 || 2 * covered(refused) > length(sound.clone());
        let mut parts = Vec::from_iter(refused.iter().map(|one| within(one)));
        if is_whole {
            parts = vec![sound.clone()];
        }
        parts.retain(|part| {
            length(part.clone()) >= self.sounds.frames_in(MIN_UNKNOWN_SECONDS)
                && novelty.distance_to_unmarked(&self.sounds.thumbnail(part)) > UNMARKED_SPREADS
        });
        if is_whole && !parts.is_empty() {
            kept.retain(|one| within(one).is_empty());
        }
        parts
    }

    /// The syllables before and after one of those being judged, unless a pause parts them from it.
    fn neighbours<'a>(&'a self, judged: &'a [Decoded], index: usize) -> [Option<&'a Decoded>; 2] {
        let (own, pause) = (&judged[index].frames, self.sounds.frames_in(PAUSE_SECONDS));
        let before = judged[..index].last().or(self.last_judged.as_ref());
        let after = judged.get(index + 1).or(self.decoded.first());
        [
            before.filter(|before| own.start < before.frames.end + pause),
            after.filter(|after| after.frames.start < own.end + pause),
        ]
    }

    fn is_of_its_type(
        &self,
        novelty: &Novelty,
        decoded: &Decoded,
        neighbours: [Option<&Decoded>; 2],
    ) -> bool {
        let Decoded {
            syllable, frames, ..
        } = decoded;
        let neighbours = neighbours.map(|neighbour| Some(neighbour?.syllable));
        // A syllable that the recording cuts off is like no whole one.
        let is_cut_off = frames.start == 0 || frames.end == self.sounds.end();
        let is_clear = !is_cut_off && self.sounds.level_db(frames) >= FAINT_DB;
        (is_cut_off || novelty.accepts(&self.sounds.thumbnail(frames), *syllable, neighbours))
            && (is_clear || self.stands_out(frames, FAINT_CONTRAST))
    }

    /// Whether a syllable is too narrow or too abrupt for a gust, or leads into an abrupt one.
    fn opens_a_bout(&self, frames: &Range<u64>, next: Option<&Decoded>) -> bool {
        let seconds =
            (frames.end - frames.start) as f64 / self.model.features.mel.stft.frame_rate();
        let contrast = Contrast {
            db: OPENING_DB.min(OPENING_SHARE_OF_LEVEL * self.sounds.level_db(frames)),
            onset_seconds: (OPENING_SHARE_OF_LENGTH * seconds)
                .clamp(UNKNOWN_CONTRAST.onset_seconds, DECAY_SECONDS),
        };
        // The sound after the next syllable may be still to come, so only its rise counts.
        let is_abrupt = |next: &Decoded| {
            let [rise_db, _] = self.edges_db(&next.frames, &UNKNOWN_CONTRAST);
            rise_db >= UNKNOWN_CONTRAST.db
        };
        let Band { low_hz, high_hz } = self.band(frames);
        (high_hz / low_hz).log2() < MIN_GUST_OCTAVES
            || self.stands_out(frames, contrast)
            || next.is_some_and(is_abrupt)
    }

    fn stands_out(&self, frames: &Range<u64>, contrast: Contrast) -> bool {
        let [rise_db, fall_db] = self.edges_db(frames, &contrast);
        rise_db.min(fall_db) >= contrast.db
    }

    fn edges_db(&self, frames: &Range<u64>, contrast: &Contrast) -> [f64; 2] {
        let reach =
            [contrast.onset_seconds, DECAY_SECONDS].map(|seconds| self.sounds.frames_in(seconds));
        self.sounds.edges_db(frames, reach)
    }

    fn known(&self, decoded: &Decoded) -> Event {
        self.event(
            &decoded.frames,
            &self.model.labels[decoded.syllable],
            decoded.score,
        )
    }

    fn event(&self, frames: &Range<u64>, label: &str, score: f64) -> Event {
        let [start, end] = [frames.start, frames.end].map(|frame| self.seconds(frame));
        Event {
            band: Some(self.band(frames)),
            ..Event::new(start, end, label, score)
        }
    }

    fn band(&self, frames: &Range<u64>) -> Band {
        let [power, noise] = self.sounds.spectra(frames);
        let over_noise = power.zip_map(&noise, |power, noise| {
            (power - NOISE_FACTOR * noise).max(0.0)
        });
        occupied_band(over_noise.column_sum().as_slice(), &self.centres_hz)
    }
}
