//! Builds a call's model from its transcription, and trains it on the calls pooled with it.

use std::ops::Range;

use birdsong_duration::{Duration, Training, Visit};
use birdsong_hmm::{DiagonalGaussians, Emissions, Frames, Update};
use nalgebra::DMatrix;

use super::background::{Background, FrameMoments};
use super::call::{Call, CallNote, Repeat};
use super::call_model::{CallModel, Tone};
use super::features::{FLOOR_DB, FeatureExtractor, TuneFrames};
use super::layout::{CallLayout, END_SEGMENTS, Loop, NoteStates, SILENCE};
use super::settings::{Durations, Repetition, Silence, States, Tune};
use crate::error::Result;

/// A model expects this much quiet before and after its call, on each side where the training call
/// had as much.
const MARGIN_SECONDS: f64 = 0.06;
/// The mean length of the silent end states. It is a self-loop probability of 0.9 at 200 Hz
/// (§6.2.6).
const END_SECONDS: f64 = 0.05;
/// The prior probability that an optional note is sung.
const PRIOR_PRESENCE: f64 = 0.85;
/// The number of calls that this prior is worth.
const PRIOR_CALLS: f64 = 2.0;

/// A call of a training recording.
#[derive(Clone, Debug)]
pub(super) struct TrainingCall<'a> {
    pub class: usize,
    /// The index of its recording among the examples. `source` is that recording's name.
    pub example: usize,
    pub source: &'a str,
    pub sound: &'a TuneFrames,
    /// Its rank among its recording's calls, from 0 for the best.
    pub rank: usize,
    pub call: Call,
}

/// Some frames to train on.
pub(super) type TrainingStretch<'a> = (&'a TuneFrames, Range<usize>);

pub(super) struct Builder<'a> {
    pub settings: &'a Tune,
    pub extractor: &'a FeatureExtractor,
    pub background: &'a Background,
}

impl Builder<'_> {
    /// Whether the call's model has a loop.
    pub fn loops(&self, call: &Call) -> bool {
        let has_notes = !matches!(self.settings.states, States::PerSecond(_));
        has_notes && call.repeat.is_some() && self.settings.repetition != Repetition::AsSung
    }

    /// A model whose states are even divisions of the call's notes.
    pub fn initial(&self, training_call: &TrainingCall<'_>) -> Result<CallModel> {
        let TrainingCall { call, sound, .. } = training_call;
        let frame_rate = self.extractor.frame_rate();
        let repeat = call.repeat.filter(|_| self.loops(call));
        let notes = self.divided(call, repeat.map_or(call.notes.len(), |repeat| repeat.notes));
        let longest = notes.iter().map(|note| note.frames.len()).max();
        let mut frames_by_emission = vec![self.silent_frames(call, sound)];
        let (mut phrases, mut previous_end) = (Vec::new(), notes[0].frames.start);
        for CallNote { frames, sub_states } in &notes {
            let mut states = Vec::new();
            if frames.start > previous_end {
                states.push((SILENCE, self.silence(frames.start - previous_end)?));
            }
            let length = frames.len() as f64 / *sub_states as f64;
            let duration = self.settings.durations.with_mean(length, frame_rate)?;
            let edge = |state: usize| frames.start + (state as f64 * length).round() as usize;
            for state in 0..*sub_states {
                states.push((frames_by_emission.len(), duration.clone()));
                frames_by_emission.push((edge(state)..edge(state + 1)).collect());
            }
            let optional =
                self.settings.optional_notes && repeat.is_none() && Some(frames.len()) != longest;
            phrases.push(NoteStates {
                states,
                presence: if optional { PRIOR_PRESENCE } else { 1.0 },
            });
            previous_end = frames.end;
        }
        let looped = |repeat: Repeat| -> Result<Loop> {
            let rounds = call.notes.len().div_ceil(repeat.notes);
            let gap = self.silence(repeat.gap.max(1))?;
            Ok(Loop::fitted(gap, &[rounds], false))
        };
        let end = Duration::self_loop((END_SECONDS * frame_rate).max(2.0))?;
        let layout = CallLayout {
            ends: [end.clone(), end],
            margins: self.margins(call, sound),
            phrases,
            repeat: repeat.map(looped).transpose()?,
        };
        let seconds = |frame: usize| frame as f64 / frame_rate;
        Ok(CallModel {
            class: training_call.class,
            name: call.name.clone(),
            source: training_call.source.to_owned(),
            source_seconds: seconds(call.sung().start)..seconds(call.sung().end),
            calls: 1,
            frame_rate,
            gaussians: self.gaussians(sound, &frames_by_emission)?,
            tones: frames_by_emission
                .iter()
                .map(|frames| tone(frames.iter().map(|&frame| (*sound, frame))))
                .collect(),
            layout,
        })
    }

    /// Trains by Baum-Welch on the `stretches` that the model can produce. Their Viterbi paths then
    /// give the probabilities of optional notes and of the number of repeats.
    pub fn train(&self, model: &mut CallModel, stretches: &[TrainingStretch<'_>]) -> Result<()> {
        let mut exact = model.layout.exact(true)?;
        let margin = self.extractor.frames_in(END_SECONDS);
        let (mut usable, mut sequences) = (Vec::new(), Vec::<Frames<'_>>::new());
        for (sound, frames) in stretches {
            let frames = sound.with_quiet(frames, margin);
            let columns = sound.frames.columns(frames.start, frames.len());
            let source = model.gaussians.source(columns)?;
            if exact.log_likelihood(&source).is_ok() {
                usable.push((*sound, frames.start));
                sequences.push(columns);
            }
        }
        if usable.is_empty() {
            return Ok(());
        }
        if self.settings.iterations > 0 {
            let sequences = sequences.iter().copied();
            exact.train(&mut model.gaussians, sequences, &self.training())?;
            model.layout.set_durations(&exact);
        }
        let mut paths = Vec::new();
        let mut frames_by_emission = vec![Vec::new(); model.tones.len()];
        for (&(sound, first), columns) in usable.iter().zip(sequences) {
            let visits = exact.viterbi(&model.gaussians.source(columns)?)?.visits;
            for visit in &visits {
                let frames = (visit.start..visit.end).map(|frame| (sound, first + frame as usize));
                frames_by_emission[exact.segments()[visit.segment].emission].extend(frames);
            }
            paths.push(visits);
        }
        for (old, frames) in model.tones.iter_mut().zip(frames_by_emission) {
            if !frames.is_empty() {
                *old = tone(frames.into_iter());
            }
        }
        model.calls = usable.len();
        self.count(&mut model.layout, &paths);
        Ok(())
    }

    fn training(&self) -> Training {
        let (frozen_durations, frozen_emissions) = match self.settings.silence {
            Silence::Shared => (END_SEGMENTS.to_vec(), vec![SILENCE]),
            Silence::PerModel => (Vec::new(), Vec::new()),
        };
        Training {
            durations: self.settings.weights,
            frozen_durations,
            min_sigma: Durations::MIN_SIGMA_FRAMES,
            arcs: false,
            // This prior keeps a duration that was seen only once from ruling out all others.
            relevance: 1.0,
            emissions: Update {
                frozen: frozen_emissions,
                variance_floors: self.extractor.variance_floors(),
                min_frames: 0.5,
                ..Update::default()
            },
            max_iterations: self.settings.iterations,
            tolerance: 0.0,
            ..Training::default()
        }
    }

    /// Estimates the probabilities of optional notes and of the number of rounds from Viterbi
    /// paths.
    fn count(&self, layout: &mut CallLayout, paths: &[Vec<Visit>]) {
        let visits_to = |segment: usize| {
            paths
                .iter()
                .map(move |path| path.iter().filter(|visit| visit.segment == segment).count())
        };
        let mut segment = END_SEGMENTS.len();
        for phrase in &mut layout.phrases {
            if phrase.presence < 1.0 {
                let sung = visits_to(segment).sum::<usize>() as f64;
                phrase.presence = ((sung + PRIOR_PRESENCE * PRIOR_CALLS)
                    / (paths.len() as f64 + PRIOR_CALLS))
                    .max(0.01);
            }
            segment += phrase.states.len();
        }
        if let Some(repeat) = &mut layout.repeat {
            let rounds: Vec<usize> = visits_to(segment).map(|gaps| gaps + 1).collect();
            let is_counted = self.settings.repetition == Repetition::Counted;
            *repeat = Loop::fitted(repeat.gap.clone(), &rounds, is_counted);
        }
    }

    /// The first `count` notes, each with the number of states that the settings give it.
    fn divided(&self, call: &Call, count: usize) -> Vec<CallNote> {
        let with = |frames: Range<usize>, states: usize| CallNote {
            sub_states: states.clamp(1, frames.len()),
            frames,
        };
        let each = |states: fn(usize) -> usize| {
            call.notes[..count]
                .iter()
                .map(|note| with(note.frames.clone(), states(note.sub_states)))
                .collect()
        };
        match self.settings.states {
            States::PerSecond(rate) => {
                let seconds = call.sung().len() as f64 / self.extractor.frame_rate();
                vec![with(call.sung(), (rate * seconds).round() as usize)]
            }
            States::Simple => each(|_| 1),
            States::Split => each(|states| states),
            States::SplitOnceMore => each(|states| states + 1),
        }
    }

    fn silence(&self, frames: usize) -> Result<Duration> {
        let durations = self
            .settings
            .silence_durations
            .unwrap_or(self.settings.durations);
        durations.with_mean(frames as f64, self.extractor.frame_rate())
    }

    fn margins(&self, call: &Call, sound: &TuneFrames) -> [usize; 2] {
        let (sung, margin) = (call.sung(), self.extractor.frames_in(MARGIN_SECONDS));
        let quiet = sound.with_quiet(&sung, margin);
        let (before, after) = (sung.start - quiet.start, quiet.end - sung.end);
        [before, after].map(|frames| if frames == margin { margin } else { 0 })
    }

    /// The frames that initialise the model's silence. There are none if all models share one
    /// silence.
    fn silent_frames(&self, call: &Call, sound: &TuneFrames) -> Vec<usize> {
        let sung = call.sung();
        let quiet = sound.with_quiet(&sung, self.extractor.frames_in(END_SECONDS));
        let silences = call
            .silences()
            .chain([quiet.start..sung.start, sung.end..quiet.end]);
        silences
            .flatten()
            .filter(|_| self.settings.silence == Silence::PerModel)
            .collect()
    }

    fn gaussians(
        &self,
        sound: &TuneFrames,
        frames_by_emission: &[Vec<usize>],
    ) -> Result<DiagonalGaussians> {
        let floors = self.extractor.variance_floors();
        let moments = |frames: &Vec<usize>| match frames.is_empty() {
            true => self.background.silence_moments(),
            false => FrameMoments::of(&sound.frames.select_columns(frames), &floors),
        };
        let (means, variances): (Vec<_>, Vec<_>) = frames_by_emission
            .iter()
            .map(moments)
            .map(|m| (m.mean, m.variance))
            .unzip();
        Ok(DiagonalGaussians::new(
            DMatrix::from_columns(&means),
            DMatrix::from_columns(&variances),
        )?)
    }
}

/// The mean pitch and level of some frames.
fn tone<'a>(frames: impl ExactSizeIterator<Item = (&'a TuneFrames, usize)>) -> Tone {
    let count = frames.len() as f32;
    let (mut octaves, mut level_db) = (0.0, 0.0);
    for (sound, frame) in frames {
        octaves += sound.octaves[frame] / count;
        level_db += sound.level_db[frame] / count;
    }
    Tone {
        octaves,
        level_db: f32::clamp(level_db, FLOOR_DB, 0.0),
    }
}
