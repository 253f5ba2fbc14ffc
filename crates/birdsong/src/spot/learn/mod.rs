//! From marked calls to a spotter's classes.
//!
//! Each class gets an outline from its marks. A survey is then simulated and searched, and the
//! scorers learn from its candidates and from those of the user's recordings. Last, scorers that
//! have not seen a fold of the calls are tried on it, which gives the weights and the threshold.
//! If there are verdicts, those scorers are tried on them too, and they set the threshold.

mod calibration;
mod calls;
mod fit;
mod outline;
mod scenes;
mod searched;
mod threshold;
mod trial;
mod unreviewed;

use std::ops::Range;

use birdsong_io::Presence;

use calibration::Trials;
use calls::MarkedCalls;
use fit::ScorerTrainer;
use outline::Outline;
use scenes::{Purpose, Scene};
use searched::{Found, Searched, Searcher, Truth};
use threshold::HeldOut;
use trial::Trial;

use super::SpotterSettings;
use super::candidates::Candidate;
use super::class::{Class, Fusion, templates_of};
use super::scorers::{CallScorer, Description};
use super::verdicts::{Aim, Forecast, Reviewed};
use crate::augment::survey::Simulator;
use crate::corpus::annotated::Annotated;
use crate::corpus::marked_frames::{frames_of, index_marks};
use crate::error::Result;
use crate::parallel;
use crate::progress::Progress;
use crate::sound::bands::{BIRD_FRAME_RATE, Bands};

/// The most calls of one class that are learned from.
const MAX_CALLS: usize = 200;
/// A simulated scene has at least this many frames: 10 s for a bird.
const SCENE_FRAMES: usize = 1250;
/// The shares of the simulation: other sounds and calls to learn from, and both to be tried on.
const OTHERS_SHARE: f32 = 0.36;
const CALLS_SHARE: f32 = 0.3;
const TRIED_OTHERS_SHARE: f32 = 0.28;
const TRIED_CALLS_SHARE: f32 = 0.06;
/// The network's steps for each minute of simulation.
const STEPS_PER_MINUTE: f32 = 18.0;

pub(super) fn train(
    recordings: &[Annotated],
    reviewed: &[Reviewed],
    aim: Aim,
    settings: &SpotterSettings,
    bands: &Bands,
    progress: Progress<'_>,
) -> Result<Vec<(Class, Option<Forecast>)>> {
    let (labels, marks) = index_marks(recordings, bands.frame_rate(), MAX_CALLS)?;
    let scenes = scenes::listen(recordings, &labels, &marks, settings, bands, progress)?;
    let scenes_of = |class: usize| {
        let has_calls = |scene: &&Scene<'_>| scene.calls(class).next().is_some();
        Vec::from_iter(scenes.iter().filter(has_calls))
    };
    let marked = Vec::from_iter((0..labels.len()).map(scenes_of));
    // Every class is outlined first, so that one that cannot be heard is refused at once.
    let outline = |class: usize| Outline::learn(&marked[class], class, &labels[class], bands);
    let outlines = parallel::map_indices(labels.len(), outline)?;

    let stage = progress.stage("learning", labels.len());
    // One class at a time, since each holds its whole simulation.
    let mut learned = Vec::new();
    for (class, label) in labels.into_iter().enumerate() {
        let (outline, with_calls) = (&outlines[class], &marked[class]);
        let reviewed = Vec::from_iter(reviewed.iter().filter(|one| one.segment.label == label));
        let calls = MarkedCalls::gather(with_calls, class, recordings, &reviewed, outline, bands);
        let trainer = ClassTrainer {
            searcher: Searcher {
                class,
                templates: &fit::templates(outline, &calls, None)?,
                outline,
                marked: &calls,
                bands,
            },
            simulator: Simulator::new(bands, &outline.finder.weights, &calls.specimens)?,
            minutes: settings.simulated_minutes,
            scenes: &scenes,
            with_calls,
            reviewed,
            aim,
        };
        learned.push(trainer.learn(label)?);
        stage.advance()?;
    }
    Ok(learned)
}

/// The training of one class.
struct ClassTrainer<'a> {
    searcher: Searcher<'a>,
    simulator: Simulator<'a>,
    minutes: f32,
    scenes: &'a [Scene<'a>],
    /// Those of the scenes that hold calls of the class.
    with_calls: &'a [&'a Scene<'a>],
    reviewed: Vec<&'a Reviewed>,
    aim: Aim,
}

impl<'a> ClassTrainer<'a> {
    fn learn(&self, label: String) -> Result<(Class, Option<Forecast>)> {
        let Searcher {
            outline,
            marked,
            bands,
            ..
        } = self.searcher;
        let keep_found = |searched: Searched<'_>| searched.found;
        let (of_others, of_calls) = (self.seeds(0, OTHERS_SHARE), self.seeds(0, CALLS_SHARE));
        let mut simulated = self.other_sounds(of_others, keep_found)?;
        simulated.extend(self.pasted_calls(self.searcher, None, of_calls, keep_found)?);
        let generated =
            self.other_sounds(self.seeds(1, TRIED_OTHERS_SHARE), |searched| searched)?;
        let with_marks = self.recorded(Purpose::Marks)?;
        let absent = self.recorded(Purpose::Absent)?;
        let unreviewed = self.recorded(Purpose::Unreviewed)?;

        let as_marked = self.as_marked();
        let recorded = with_marks
            .iter()
            .chain(&absent)
            .flat_map(|searched| &searched.found);
        let mut scorer_trainer = ScorerTrainer {
            outline,
            marked,
            bands,
            recorded: recorded.chain(&as_marked).collect(),
            simulated: simulated.iter().flatten().collect(),
            presumed: Vec::new(),
            network_steps: (STEPS_PER_MINUTE * self.minutes) as usize,
        };
        let mut scorers = scorer_trainer.scorers(None)?;
        let first = calibration::usual_fusion(&scorers, &tried(&scorers, &generated)?);
        let presume = |searched| Ok(unreviewed::presumed_others(searched, &scorers, &first));
        scorer_trainer.presumed = parallel::map(&unreviewed, presume)?.concat();
        if !scorer_trainer.presumed.is_empty() {
            scorers = scorer_trainer.scorers(None)?;
        }

        let mut trials = Trials {
            across_recordings: marked.across_recordings,
            generated: tried(&scorers, &generated)?,
            marked: tried(&scorers, &with_marks)?,
            absent: tried(&scorers, &absent)?,
            unreviewed: tried(&scorers, &unreviewed)?,
            ..Trials::default()
        };
        let hold_out = |fold: usize| self.hold_out(fold, &scorer_trainer.scorers(Some(fold))?);
        for fold in parallel::map_indices(marked.folds, hold_out)? {
            trials.held_out.extend(fold.held_out);
            trials.reviewed.extend(fold.reviewed);
            trials.pasted.extend(fold.pasted);
        }
        let mut fusion = calibration::learned_fusion(&scorers, &trials, bands.frame_rate());
        let verdicts = self.held_out_verdicts(&trials, &fusion);
        let point = threshold::choose(&verdicts, self.aim);
        fusion.threshold += point.map_or(0.0, |point| point.threshold * fusion.unit);
        let forecast = point.map(|point| Forecast {
            label: label.clone(),
            precision: point.precision,
            recall: point.recall,
        });
        let expectation = calibration::expectation(&trials, &fusion, bands.frame_rate());
        let class = Class {
            label,
            finder: outline.finder.clone(),
            shifts: outline.shifts,
            expectation: Some(expectation),
            scorers,
            fusion,
            gives_bands: true,
        };
        Ok((class, forecast))
    }

    /// The verdicts that lie in the held-out trials of their folds.
    fn held_out_verdicts(&self, trials: &Trials, fusion: &Fusion) -> Vec<HeldOut> {
        let mut verdicts = Vec::new();
        for (trial, reviewed) in trials.held_out.iter().zip(&trials.reviewed) {
            let reviewed = || reviewed.iter().map(|&index| self.reviewed[index]);
            let frames = Vec::from_iter(reviewed().map(|one| self.frames_of(one)));
            let scores = trial.scores_of(&frames, fusion);
            verdicts.extend(reviewed().zip(scores).map(|(one, score)| HeldOut {
                score: fusion.reported(score) + one.change,
                is_call: one.segment.presence == Presence::Present,
                weight: one.weight,
            }));
        }
        // Of very many calls only a sample is listened to, which then stands for all.
        for (presence, is_call) in [(Presence::Present, true), (Presence::Absent, false)] {
            let all = self.reviewed.iter();
            let all = all.filter(|one| one.segment.presence == presence).count();
            let tried = Vec::from_iter(verdicts.iter_mut().filter(|one| one.is_call == is_call));
            let factor = all as f64 / tried.len() as f64;
            tried.into_iter().for_each(|one| one.weight *= factor);
        }
        verdicts
    }

    fn frames_of(&self, reviewed: &Reviewed) -> Range<u64> {
        frames_of(&reviewed.segment, self.searcher.bands.frame_rate())
    }

    /// The trials of a fold's calls, which `scorers` have not seen, and which their own templates must find.
    fn hold_out(&self, fold: usize, scorers: &[CallScorer]) -> Result<Trials> {
        let Searcher {
            marked, templates, ..
        } = self.searcher;
        let searcher = Searcher {
            templates: templates_of(scorers).unwrap_or(templates),
            ..self.searcher
        };
        let (mut held_out, mut reviewed) = (Vec::new(), Vec::new());
        for scene in (self.scenes.iter()).filter(|scene| scene.purpose == Purpose::Marks) {
            let is_held_out = |frames: &Range<u64>| {
                scene.heard.frames().contains(&frames.start)
                    && marked.fold_at(scene.recording, frames.start) == fold
            };
            let verdicts = Vec::from_iter((0..self.reviewed.len()).filter(|&index| {
                let verdict = self.reviewed[index];
                verdict.recording == scene.recording && is_held_out(&self.frames_of(verdict))
            }));
            let mut calls = scene.calls(searcher.class);
            if !verdicts.is_empty() || calls.any(|call| is_held_out(&call.frames)) {
                held_out.push(Trial::new(scorers, &searcher.recorded(scene, Some(fold))?));
                reviewed.push(verdicts);
            }
        }
        let seeds = self.seeds(1 + fold as u64, TRIED_CALLS_SHARE / marked.folds as f32);
        Ok(Trials {
            held_out,
            reviewed,
            pasted: self.pasted_calls(searcher, Some(fold), seeds, |searched| {
                Trial::new(scorers, &searched)
            })?,
            ..Trials::default()
        })
    }

    /// Each call just as it is marked, so that one that is not found is still learned.
    fn as_marked(&self) -> Vec<Found> {
        let (finder, bands) = (&self.searcher.outline.finder, self.searcher.bands);
        let mut found = Vec::new();
        for (index, call) in self.searcher.marked.calls.iter().enumerate() {
            let candidate = Candidate::marked(call.frames.clone());
            let heard = &self.with_calls[call.scene].heard;
            found.push(Found {
                description: Description::new(candidate, heard, finder, bands),
                truth: Truth::Call(index),
            });
        }
        found
    }

    fn recorded(&self, purpose: Purpose) -> Result<Vec<Searched<'a>>> {
        let scenes = self.scenes.iter().filter(|scene| scene.purpose == purpose);
        parallel::map(&Vec::from_iter(scenes), |scene| {
            self.searcher.recorded(scene, None)
        })
    }

    fn other_sounds<T: Send>(
        &self,
        seeds: Range<u64>,
        keep: impl Fn(Searched<'static>) -> T + Sync,
    ) -> Result<Vec<T>> {
        parallel::map(&Vec::from_iter(seeds), |&seed| {
            let scene = self.simulator.other_sounds(self.scene_frames(), seed);
            self.searcher.simulated(scene).map(&keep)
        })
    }

    /// Scenes of the calls of `fold`, or of all. Each recording has its turn, however few its marks.
    fn pasted_calls<T: Send>(
        &self,
        searcher: Searcher<'_>,
        fold: Option<usize>,
        seeds: Range<u64>,
        keep: impl Fn(Searched<'static>) -> T + Sync,
    ) -> Result<Vec<T>> {
        let recordings = searcher.marked.by_recording(fold);
        parallel::map(&Vec::from_iter(seeds), |&seed| {
            let chosen = &recordings[seed as usize % recordings.len()];
            let scene = self.simulator.calls(self.scene_frames(), seed, chosen);
            searcher.simulated(scene).map(&keep)
        })
    }

    fn scene_frames(&self) -> usize {
        let outline = self.searcher.outline;
        SCENE_FRAMES
            .max(6 * outline.finder.median_frames as usize)
            .max(3 * outline.longest_frames as usize)
    }

    /// The seeds of the scenes that make up a `share` of the simulation. Each `series` has its own.
    fn seeds(&self, series: u64, share: f32) -> Range<u64> {
        let frames = share * self.minutes * 60.0 * BIRD_FRAME_RATE as f32;
        // Long calls need more sound to give enough examples, but get no more than thrice as much.
        let count = frames / SCENE_FRAMES.max(self.scene_frames() / 3) as f32;
        let first = series << 20;
        first..first + count.ceil() as u64
    }
}

fn tried(scorers: &[CallScorer], scenes: &[Searched<'_>]) -> Result<Vec<Trial>> {
    parallel::map(scenes, |searched| Ok(Trial::new(scorers, searched)))
}
