//! Finds the calls and notes of a training recording, from its marks if it has any, and otherwise
//! from its loudness.

use std::ops::Range;

use super::call::{Call, CallNote, Repeat};
use super::features::{FeatureExtractor, TuneFrames};
use super::settings::{Scoring, Tune};
use crate::corpus::marks::{Mark, MarkKind, PAUSE_SECONDS};
use crate::features::loudest::loudest_window;
use crate::sort::{sort_by_key, sort_descending};

/// A longer mark is a bout of singing, in which calls are then found.
const MAX_CALL_SECONDS: f64 = 30.0;
/// [`Tune::calls`] are taken from each stretch of this length.
const STRETCH_SECONDS: f64 = 30.0;
/// When calls are chosen, a frame's weight is its level above a floor this many dB under the
/// recording's loudest frame.
const CHOICE_DB: f32 = 25.0;
/// If no frame is loud enough to be a note, the frames within this many dB of the strongest count
/// as notes.
const FAINT_DB: f32 = 10.0;
/// An excerpt is taken only from a call that is at least this many times as long.
const EXCERPT_RATIO: f64 = 1.4;

pub(super) struct CallFinder<'a> {
    pub settings: &'a Tune,
    pub extractor: &'a FeatureExtractor,
    pub sound: &'a TuneFrames,
}

/// The marks of one call.
struct MarkGroup<'m> {
    name: &'m str,
    samples: Range<usize>,
    /// Its notes and silences.
    micro: Vec<&'m Mark>,
}

impl<'m> MarkGroup<'m> {
    fn new(first: &'m Mark, micro: Vec<&'m Mark>) -> Self {
        Self {
            name: &first.call,
            samples: first.samples.clone(),
            micro,
        }
    }
}

impl CallFinder<'_> {
    /// The recording's calls, the best first. Those that no mark names are called `class`.
    pub fn calls(&self, class: &str, marks: &[Mark]) -> Vec<Call> {
        let all = 0..self.sound.len();
        match self.settings.scoring {
            _ if !marks.is_empty() => self.marked(marks),
            Scoring::Whole => self.macro_call(class, all),
            Scoring::Anywhere(_) => self.loudest_calls(class, all),
        }
    }

    /// The loudest `seconds` of a call that is clearly longer.
    pub fn excerpt(&self, call: &Call, seconds: f64) -> Option<Call> {
        let (sung, width) = (call.sung(), self.extractor.frames_in(seconds));
        if (sung.len() as f64) < EXCERPT_RATIO * width as f64 {
            return None;
        }
        let weights = self.weights(&call.notes, &sung);
        let start = sung.start + loudest_window(&weights, width)?;
        let excerpt = call.cut_to(&(start..start + width))?;
        Some(excerpt.with_repeat_found(self.sound))
    }

    fn marked(&self, marks: &[Mark]) -> Vec<Call> {
        let mut calls = Vec::new();
        for marked in self.grouped(marks) {
            let (name, frames) = (marked.name, self.frames_of(&marked.samples));
            let call = self.micro_call(name, &marked.micro);
            match call.filter(|call| !self.is_bout(&call.sung())) {
                Some(call) if self.is_bout(&frames) => calls.push(call),
                Some(call) => {
                    let frames =
                        frames.start.min(call.frames.start)..frames.end.max(call.frames.end);
                    calls.push(Call { frames, ..call });
                }
                None => calls.extend(self.macro_call(name, frames)),
            }
        }
        let strength = |call: &Call| self.strongest(&call.sung());
        sort_descending(&mut calls, |call| strength(call).into());
        sort_by_key(&mut calls, |call| !call.labelled);
        calls
    }

    /// Groups the marks into calls: first each whole-call mark with the notes and silences in it,
    /// and then the runs of notes that lie in no such mark.
    fn grouped<'m>(&self, marks: &'m [Mark]) -> Vec<MarkGroup<'m>> {
        let (whole, parts): (Vec<&Mark>, Vec<&Mark>) =
            marks.iter().partition(|mark| mark.kind == MarkKind::Call);
        let mut groups = Vec::from_iter(whole.iter().map(|mark| MarkGroup::new(mark, Vec::new())));
        let pause = (PAUSE_SECONDS * f64::from(self.extractor.sample_rate())) as usize;
        for part in parts {
            let middle = part.samples.start.midpoint(part.samples.end);
            let begun = whole.partition_point(|mark| mark.samples.start <= middle);
            let around = whole[..begun]
                .iter()
                .rposition(|mark| mark.call == part.call && mark.samples.end > middle);
            let run = || {
                let last = groups.iter().rposition(|group| group.name == part.call)?;
                let is_near = part.samples.start <= groups[last].samples.end + pause;
                (last >= whole.len() && is_near).then_some(last)
            };
            // The loopback of a single round lies just after its call.
            let before = || {
                whole[..begun].iter().rposition(|mark| {
                    mark.call == part.call && mark.samples.end + pause > part.samples.start
                })
            };
            let owner = around
                .or_else(run)
                .or_else(|| before().filter(|_| part.kind == MarkKind::Loopback));
            match owner {
                Some(index) => {
                    let MarkGroup { samples, micro, .. } = &mut groups[index];
                    if index >= whole.len() {
                        samples.end = samples.end.max(part.samples.end);
                    }
                    micro.push(part);
                }
                None if matches!(part.kind, MarkKind::Note { .. }) => {
                    groups.push(MarkGroup::new(part, vec![part]))
                }
                None => {}
            }
        }
        groups
    }

    /// The call that marks of notes and silences describe (the thesis's micro transcription).
    fn micro_call(&self, name: &str, marks: &[&Mark]) -> Option<Call> {
        let (mut notes, mut repeat) = (Vec::<CallNote>::new(), None);
        for mark in marks {
            let frames = self.frames_of(&mark.samples);
            match mark.kind {
                MarkKind::Note { sub_states } => {
                    let free = notes.last().map_or(0, |last| last.frames.end);
                    let frames = frames.start.max(free)..frames.end;
                    if !frames.is_empty() {
                        notes.push(CallNote {
                            sub_states: sub_states.clamp(1, frames.len()),
                            frames,
                        });
                    }
                }
                MarkKind::Loopback
                    if repeat.is_none() && !notes.is_empty() && !self.is_bout(&frames) =>
                {
                    repeat = Some(Repeat {
                        notes: notes.len(),
                        gap: frames.len(),
                    });
                }
                _ => {}
            }
        }
        Some(Call {
            repeat,
            labelled: true,
            ..Call::of(name, notes)?
        })
    }

    /// The notes that are found in `frames`, as one call. If they span too long for one, the
    /// loudest calls among them are returned.
    fn macro_call(&self, name: &str, frames: Range<usize>) -> Vec<Call> {
        match Call::of(name, self.notes(frames.clone())) {
            Some(call) if self.is_bout(&call.frames) => self.loudest_calls(name, frames),
            call => Vec::from_iter(call.map(|call| call.with_repeat_found(self.sound))),
        }
    }

    fn loudest_calls(&self, name: &str, frames: Range<usize>) -> Vec<Call> {
        let width = self.extractor.frames_in(self.settings.call_seconds);
        let seconds = frames.len() as f64 / self.extractor.frame_rate();
        let stretches = (seconds / STRETCH_SECONDS).round().max(1.0) as usize;
        let each = self.settings.calls;
        let wanted = each
            .saturating_mul(stretches)
            .min(each.max(4 * self.settings.most_models));
        let mut notes = self.notes(frames.clone());
        let mut calls = Vec::new();
        while calls.len() < wanted {
            let Some(start) = loudest_window(&self.weights(&notes, &frames), width) else {
                break;
            };
            let window = frames.start + start..frames.start + start + width;
            let Some(call) = self.call_in(name, &notes, window) else {
                break;
            };
            notes = self.without(notes, &call.frames);
            calls.push(call.with_repeat_found(self.sound));
        }
        calls
    }

    /// The run of notes in `window`, unbroken by a pause, that has the highest total weight. A note
    /// that extends only a little past the window is kept whole, and others are cut at its edge.
    fn call_in(&self, name: &str, notes: &[CallNote], window: Range<usize>) -> Option<Call> {
        let overhang = window.len() / 4;
        let inside = |note: &CallNote| {
            let Range { mut start, mut end } = note.frames;
            let overlaps = start < window.end && end > window.start;
            if start + overhang < window.start {
                start = window.start;
            }
            if end > window.end + overhang {
                end = window.end;
            }
            overlaps.then(|| self.note(start..end))
        };
        let inside: Vec<CallNote> = notes.iter().filter_map(inside).collect();
        let pause = self.extractor.frames_in(PAUSE_SECONDS);
        let weight = |run: &[CallNote]| {
            run.iter()
                .flat_map(|note| note.frames.clone())
                .map(|frame| self.weight(frame))
                .sum::<f32>()
        };
        let runs = inside.chunk_by(|one, next| next.frames.start - one.frames.end <= pause);
        let heaviest = runs.max_by(|one, other| weight(one).total_cmp(&weight(other)))?;
        Call::of(name, heaviest.to_vec())
    }

    fn without(&self, notes: Vec<CallNote>, taken: &Range<usize>) -> Vec<CallNote> {
        let rest = |CallNote { frames, .. }| {
            [
                frames.start..frames.end.min(taken.start),
                frames.start.max(taken.end)..frames.end,
            ]
        };
        notes
            .into_iter()
            .flat_map(rest)
            .filter(|frames| !frames.is_empty())
            .map(|frames| self.note(frames))
            .collect()
    }

    fn notes(&self, frames: Range<usize>) -> Vec<CallNote> {
        let sound = self.sound;
        let faint = !frames.clone().any(|frame| sound.is_note(frame));
        let least_db = self.strongest(&frames) - FAINT_DB;
        let sounds = |frame: usize| {
            if faint {
                sound.strength_db[frame] > least_db
            } else {
                sound.is_note(frame)
            }
        };
        let sounding: Vec<usize> = frames.filter(|&frame| sounds(frame)).collect();
        sounding
            .chunk_by(|one, next| one + 1 == *next)
            .map(|run| self.note(run[0]..run[0] + run.len()))
            .collect()
    }

    fn note(&self, frames: Range<usize>) -> CallNote {
        CallNote::split(
            frames,
            self.settings.state_frames(self.extractor.frame_rate()),
        )
    }

    fn weight(&self, frame: usize) -> f32 {
        (self.sound.strength_db[frame] + CHOICE_DB).max(0.01)
    }

    /// The weight of each of `frames`, which is zero outside the notes.
    fn weights(&self, notes: &[CallNote], frames: &Range<usize>) -> Vec<f32> {
        let mut weights = vec![0.0; frames.len()];
        for frame in notes.iter().flat_map(|note| note.frames.clone()) {
            weights[frame - frames.start] = self.weight(frame);
        }
        weights
    }

    fn strongest(&self, frames: &Range<usize>) -> f32 {
        self.sound.strength_db[frames.clone()]
            .iter()
            .copied()
            .fold(f32::NEG_INFINITY, f32::max)
    }

    fn frames_of(&self, samples: &Range<usize>) -> Range<usize> {
        self.extractor.frames_of(samples, self.sound.len())
    }

    fn is_bout(&self, frames: &Range<usize>) -> bool {
        frames.len() > self.extractor.frames_in(MAX_CALL_SECONDS)
    }
}
