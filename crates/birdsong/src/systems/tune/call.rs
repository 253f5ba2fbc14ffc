//! A transcribed call: its notes, and where it repeats (thesis §5.3.5).

use std::ops::Range;

use super::features::{FeatureExtractor, TuneFrames};
use crate::corpus::marks::{MAX_SUB_STATES, Mark, MarkKind};

/// Two notes count as repeats if their mean pitches differ by at most this many octaves.
const SAME_OCTAVES: f32 = 0.12;
/// Their lengths, and those of the gaps after them, must also be within this ratio.
const SAME_LENGTH: f64 = 1.4;

/// A call of one or more notes, which are in order and do not overlap. Silence lies between them.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Call {
    pub name: String,
    /// The whole call. It extends past the notes if only its first repeats were transcribed.
    pub frames: Range<usize>,
    pub notes: Vec<CallNote>,
    pub repeat: Option<Repeat>,
    /// Whether the notes come from labels.
    pub labelled: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct CallNote {
    pub frames: Range<usize>,
    pub sub_states: usize,
}

/// How a call repeats. One repetition is a *round*: the first `notes` notes form one, and `gap`
/// frames lie between two rounds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Repeat {
    pub notes: usize,
    pub gap: usize,
}

impl CallNote {
    /// A note with a state for about every `state_frames` frames.
    pub fn split(frames: Range<usize>, state_frames: f64) -> Self {
        let sub_states = (frames.len() as f64 / state_frames).round() as usize;
        Self {
            sub_states: sub_states.clamp(1, frames.len().min(MAX_SUB_STATES)),
            frames,
        }
    }

    fn mean_octaves(&self, sound: &TuneFrames) -> f32 {
        sound.octaves[self.frames.clone()].iter().sum::<f32>() / self.frames.len() as f32
    }
}

impl Call {
    /// The call that these notes make, if there are any.
    pub fn of(name: &str, notes: Vec<CallNote>) -> Option<Self> {
        let frames = notes.first()?.frames.start..notes.last()?.frames.end;
        Some(Self {
            name: name.to_owned(),
            frames,
            notes,
            repeat: None,
            labelled: false,
        })
    }

    /// From the start of the first note to the end of the last.
    pub fn sung(&self) -> Range<usize> {
        self.notes[0].frames.start..self.notes[self.notes.len() - 1].frames.end
    }

    pub fn silences(&self) -> impl Iterator<Item = Range<usize>> {
        self.notes
            .windows(2)
            .map(|pair| pair[0].frames.end..pair[1].frames.start)
    }

    /// The part within `frames`. A note that is cut keeps its share of the states.
    pub fn cut_to(&self, frames: &Range<usize>) -> Option<Self> {
        let cut = |note: &CallNote| {
            let kept = note.frames.start.max(frames.start)..note.frames.end.min(frames.end);
            (!kept.is_empty())
                .then(|| CallNote::split(kept, note.frames.len() as f64 / note.sub_states as f64))
        };
        let part = Self::of(&self.name, self.notes.iter().filter_map(cut).collect())?;
        Some(Self {
            labelled: self.labelled,
            ..part
        })
    }

    /// Sets `repeat` to the shortest run of notes that the whole call repeats in pitch and rhythm,
    /// if there is one.
    pub fn with_repeat_found(mut self, sound: &TuneFrames) -> Self {
        let gaps: Vec<usize> = self.silences().map(|silence| silence.len()).collect();
        let alike = |one: usize, other: usize| {
            one.max(other) as f64 <= SAME_LENGTH * one.min(other) as f64 + 1.0
        };
        let recurs = |index: usize, period: usize| {
            let (note, first) = (&self.notes[index], &self.notes[index % period]);
            (note.mean_octaves(sound) - first.mean_octaves(sound)).abs() <= SAME_OCTAVES
                && alike(note.frames.len(), first.frames.len())
                && gaps
                    .get(index)
                    .is_none_or(|&gap| alike(gap, gaps[index % period]))
        };
        let count = self.notes.len();
        let period =
            (1..=count / 2).find(|&period| (period..count).all(|index| recurs(index, period)));
        self.repeat = period.map(|notes| Repeat {
            notes,
            gap: gaps[notes - 1],
        });
        self
    }

    /// The marks of the whole call and of its notes and silences, in a recording of `length`
    /// samples.
    pub fn marks(&self, extractor: &FeatureExtractor, length: usize) -> Vec<Mark> {
        let mark = |kind, frames: &Range<usize>| Mark {
            call: self.name.clone(),
            kind,
            samples: extractor.samples_of(frames, length),
            band_hz: None,
        };
        let mut marks = vec![mark(MarkKind::Call, &self.frames)];
        let mut silences = self.silences();
        for (count, note) in (1..).zip(&self.notes) {
            let sub_states = note.sub_states;
            marks.push(mark(MarkKind::Note { sub_states }, &note.frames));
            let (mut kind, mut silence) = (MarkKind::Silence, silences.next());
            if let Some(repeat) = self.repeat.filter(|repeat| count % repeat.notes == 0) {
                kind = MarkKind::Loopback;
                // If only one round was transcribed, its loopback silence is added after it.
                if count == repeat.notes {
                    silence.get_or_insert(note.frames.end..note.frames.end + repeat.gap);
                }
            }
            marks.extend(silence.map(|silence| mark(kind, &silence)));
        }
        marks.retain(|mark| !mark.samples.is_empty());
        marks
    }
}
