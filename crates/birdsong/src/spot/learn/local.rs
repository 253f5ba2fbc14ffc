//! Trains the local-patch scorer that all classes share, once on everything and once for each fold.

use std::collections::BTreeMap;
use std::ops::Range;

use nalgebra::DMatrix;

use super::folds::Folds;
use super::scenes::Scene;
use crate::augment::spectrogram::{COPIES, fainter, transposed};
use crate::corpus::annotated::Annotated;
use crate::error::Result;
use crate::features::local::{ENTRIES, LocalDictionaries};
use crate::learn::ridge::{Descriptions, Input, Ridge, Shares, even_out};
use crate::parallel;
use crate::progress::Progress;
use crate::rng::Rng;
use crate::sample::even_sample;
use crate::sound::frame_buffer::FrameBuffer;
use crate::spot::local::{
    BLOCK_FRAMES, Describer, HOPS, LocalScorer, QUIET_FRAMES, Trace, Tracer, over_noise, windows_of,
};
use crate::spot::neighbours::shared_frames;

/// In each block, only this many classes with the highest scores are searched for.
const LEADERS: usize = 5;
/// How many scenes of generated sounds are learned from.
const GENERATED_SCENES: usize = 24;
/// The number of training windows is this times the square root of the number of classes, up to the
/// maximum. That bounds time and memory.
const WINDOWS: f64 = 2400.0;
const MAX_WINDOWS: f64 = 24_000.0;
const PENALTY_PER_WINDOW: f64 = 3e-4;
/// An unreviewed window is left out as a suspected call if a fit to the reviewed windows gives it this
/// score. The mean of a class's calls has a score of 1.
const SUSPECT_SCORE: f32 = 0.15;

/// The scorer, and for each fold a discriminant that has not learned from it.
pub(super) struct LocalFits {
    pub scorer: LocalScorer,
    without: Vec<Ridge>,
}

/// A scene to train on, or one of its fainter or transposed [copies](COPIES).
struct TrainingScene<'a> {
    heard: &'a FrameBuffer,
    /// Generated sound has none.
    scene: Option<&'a Scene<'a>>,
    copy: usize,
}

/// A training window.
struct TrainingWindow {
    /// The share of it that each class's marks cover.
    shares: Shares,
    fold: Option<usize>,
    /// Whether it lies between a recording's verdicts, where most calls are not marked.
    is_unreviewed: bool,
    /// Its sampling weight among the windows of its classes.
    weight: f64,
}

impl LocalFits {
    pub fn train(
        recordings: &[Annotated],
        scenes: &[Scene<'_>],
        generated: &[FrameBuffer],
        classes: usize,
        folds: &Folds,
        progress: Progress<'_>,
    ) -> Result<Self> {
        let with_calls = Vec::from_iter(scenes.iter().flat_map(|scene| scene.around_calls(None)));
        let generated = Vec::from_iter(even_sample(generated, GENERATED_SCENES));
        let recorded = with_calls.iter().map(|scene| &scene.heard);
        let pieces = recorded.chain(generated.iter().copied()).flat_map(|heard| {
            let starts = heard.frames().step_by(QUIET_FRAMES as usize);
            starts.map(move |start| (heard, start..heard.frames().end.min(start + QUIET_FRAMES)))
        });
        let spectrogram = |(heard, frames): &(&FrameBuffer, Range<u64>)| {
            Ok(over_noise(
                heard,
                frames.start as i64..frames.end as i64,
                frames.clone(),
            ))
        };
        let dictionaries =
            LocalDictionaries::learn(&Vec::from_iter(pieces), &spectrogram, ENTRIES, progress)?;

        let copies =
            (1..COPIES.len()).flat_map(|copy| with_calls.iter().map(move |scene| (scene, copy)));
        // Unlabelled recordings are left out. They would outnumber the generated birds, and their
        // unmarked calls would become negative examples.
        let is_known = |scene: &&Scene<'_>| !recordings[scene.recording].is_unreviewed();
        let recorded = scenes
            .iter()
            .filter(is_known)
            .map(|scene| (scene, 0))
            .chain(copies);
        let mut sounds = Vec::from_iter(recorded.map(|(scene, copy)| TrainingScene {
            heard: &scene.heard,
            scene: Some(scene),
            copy,
        }));
        sounds.extend(generated.into_iter().map(|heard| TrainingScene {
            heard,
            scene: None,
            copy: 0,
        }));
        let windows = Vec::from_iter(sounds.iter().map(|sound| sound.windows(folds)));
        let drawn = draw(windows, classes);
        let stage = progress.stage("local patches: computing features", sounds.len());
        let values = parallel::map_indices(sounds.len(), |index| {
            let mut rng = Rng::new(index as u64);
            stage.counted(sounds[index].describe(&dictionaries, &drawn[index], &mut rng))
        })?;

        let drawn = drawn.into_iter().flatten().flatten();
        let drawn = Vec::from_iter(drawn);
        let shares = Vec::from_iter(drawn.iter().map(|window| window.shares.clone()));
        let values = Vec::from_iter(values.into_iter().flatten());
        let values = DMatrix::from_vec(dictionaries.features(), shares.len(), values);
        let descriptions = Descriptions::new(values, Input::Whole)?;
        let penalty = PENALTY_PER_WINDOW * shares.len() as f64;
        let mut is_suspect = vec![false; drawn.len()];
        if drawn.iter().any(|window| window.is_unreviewed) {
            let first =
                descriptions.fit(&shares, |at| !drawn[at].is_unreviewed, classes, penalty)?;
            let scores = descriptions.scores(&first);
            for (at, own) in scores.column_iter().enumerate() {
                is_suspect[at] = drawn[at].is_unreviewed && own.max() > SUSPECT_SCORE;
            }
        }
        let stage = progress.stage("local patches: fitting", folds.count + 1);
        // No window is in the last fold, so that fit learns from all.
        let mut without = parallel::map_indices(folds.count + 1, |fold| {
            let is_kept = |at: usize| drawn[at].fold != Some(fold) && !is_suspect[at];
            stage.counted(descriptions.fit(&shares, is_kept, classes, penalty)?)
        })?;
        let scorer = LocalScorer {
            dictionaries,
            ridge: without.remove(folds.count),
            leaders: LEADERS,
        };
        Ok(Self { scorer, without })
    }

    /// Each block is scored by the discriminant that has not learned from its fold.
    pub fn trace(
        &self,
        heard: &FrameBuffer,
        fold_at: impl Fn(&Range<u64>) -> Option<usize>,
    ) -> Trace {
        let mut tracer = Tracer::new(&self.scorer, heard.frames().start);
        tracer.advance(&self.scorer, heard, true, |frames| {
            fold_at(frames).map_or(&self.scorer.ridge, |fold| &self.without[fold])
        });
        tracer.trace
    }
}

impl TrainingScene<'_> {
    /// All its windows, block by block.
    fn windows(&self, folds: &Folds) -> Vec<TrainingWindow> {
        let heard = self.heard.frames();
        let is_of_survey = (self.scene).is_some_and(|scene| folds.has_verdicts(scene.recording));
        let window = |(place, frames): (usize, Range<u64>)| {
            let (mut shares, length) = (BTreeMap::new(), (frames.end - frames.start) as f32);
            for mark in self.scene.iter().flat_map(|scene| &scene.marks) {
                let shared = shared_frames(&frames, &mark.frames);
                if shared > 0 {
                    *shares.entry(mark.class).or_default() += shared as f32 / length;
                }
            }
            let rows = self.scene.iter().flat_map(|scene| &scene.other_rows);
            let rows = Vec::from_iter(rows.filter(|row| shared_frames(&frames, &row.frames) > 0));
            let is_open = rows.iter().any(|row| row.rejected_as.is_none());
            let is_usable = !is_open && shared_frames(&frames, &heard) > 0;
            TrainingWindow {
                is_unreviewed: is_of_survey && shares.is_empty() && rows.is_empty(),
                shares: Vec::from_iter(shares),
                fold: self
                    .scene
                    .and_then(|scene| folds.at(scene.recording, &frames)),
                // A block has one long window and `HOPS` short ones, so the long one weighs more.
                weight: f64::from(is_usable)
                    * if place == HOPS {
                        HOPS as f64 / 2.0
                    } else {
                        1.0
                    },
            }
        };
        let blocks = heard.start / BLOCK_FRAMES..heard.end.div_ceil(BLOCK_FRAMES);
        Vec::from_iter(blocks.flat_map(|block| windows_of(block).enumerate().map(window)))
    }

    /// The descriptions of the windows that were drawn, one after another.
    fn describe(
        &self,
        dictionaries: &LocalDictionaries,
        drawn: &[Option<TrainingWindow>],
        rng: &mut Rng,
    ) -> Vec<f32> {
        let (bands, power) = COPIES[self.copy];
        let mut alter = |sound| match self.copy {
            0 => sound,
            _ => fainter(transposed(&sound, bands), power, rng),
        };
        let mut describer = Describer::new(dictionaries, self.heard.frames().start);
        let blocks =
            std::iter::from_fn(|| describer.next_block(dictionaries, self.heard, true, &mut alter));
        let mut values = Vec::new();
        for (drawn, (_, windows)) in drawn.chunks(HOPS + 1).zip(blocks) {
            for (_, column) in
                (drawn.iter().zip(windows.column_iter())).filter(|(one, _)| one.is_some())
            {
                values.extend_from_slice(column.as_slice());
            }
        }
        values
    }
}

/// Samples the windows to train on: half of them with calls, equally many for each class, and half
/// without. A window that is not drawn becomes `None`.
fn draw(sounds: Vec<Vec<TrainingWindow>>, classes: usize) -> Vec<Vec<Option<TrainingWindow>>> {
    let half = (WINDOWS * (classes as f64).sqrt()).min(MAX_WINDOWS) / 2.0;
    // Other sound counts as one more class.
    let kinds = |window: &TrainingWindow| match &window.shares[..] {
        [] => vec![classes],
        shares => shares.iter().map(|&(class, _)| class).collect(),
    };
    let mut totals = vec![0.0; classes + 1];
    for window in sounds.iter().flatten() {
        kinds(window)
            .into_iter()
            .for_each(|kind| totals[kind] += window.weight);
    }
    let quota = |kind: usize| {
        if kind < classes {
            half / classes as f64
        } else {
            half
        }
    };
    // Systematic sampling: a window is drawn whenever the chances of its kind have added up to one.
    let mut due = vec![0.5; classes + 1];
    let draw_from = |windows: Vec<TrainingWindow>| {
        let mut drawn = Vec::from_iter(windows.into_iter().map(|window| {
            let chance = |kind: &usize| quota(*kind) / totals[*kind];
            let kind = kinds(&window)
                .into_iter()
                .max_by(|a, b| chance(a).total_cmp(&chance(b)))?;
            due[kind] += (window.weight * chance(&kind)).min(1.0);
            (due[kind] >= 1.0).then(|| {
                due[kind] -= 1.0;
                window
            })
        }));
        even_out(drawn.iter_mut().flatten().flat_map(|one| &mut one.shares));
        drawn
    };
    sounds.into_iter().map(draw_from).collect()
}
