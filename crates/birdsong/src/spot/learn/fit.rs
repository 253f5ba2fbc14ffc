//! Trains the scorers of one class, and cross-validates them.

use super::calibration;
use super::calls::MarkedCalls;
use super::data::TrainingData;
use super::scene_scores::SceneScores;
use super::search::Searcher;
use super::truth::{Found, Truth};
use crate::error::Result;
use crate::parallel;
use crate::sample::even_sample;
use crate::sort::ranking;
use crate::sound::frame_buffer::widened;
use crate::spot::local::Gate;
use crate::spot::neighbours::shared_frames;
use crate::spot::patch::patch_bands;
use crate::spot::scorers::network::NetworkScorer;
use crate::spot::scorers::traits::{Exemplar, TraitScorer};
use crate::spot::scorers::{CallScorer, Description, Examples};

/// The network's steps for each minute of a class's simulation.
const STEPS_PER_MINUTE: f32 = 18.0;
/// An unreviewed event with at least this score is suspected of being a call.
const SUSPECT_SCORE: f64 = -2.0;
/// No sound within this many frames of a suspected call is used as a negative example, since the
/// same bird's fainter calls and other call types are likely there.
const SUSPECT_MARGIN: u64 = 1250;
/// The most pasted calls whose traits are kept. Together they weigh as much as the marked ones.
const MAX_PASTED: usize = 150;
/// The most recorded sounds, and again generated ones, whose traits are kept: those most like the calls.
const MAX_OTHERS: usize = 200;
/// The total weight of the recorded negatives, and again of the generated ones, where the broad
/// density of all birds has 1. It is capped, or a long recording without calls would outweigh the
/// calls that are least like the marked ones.
const OTHERS_WEIGHT: f32 = 0.2;

/// The scorers of a class, and the held-out scores of its candidates in each scene.
pub(super) fn train(
    class: usize,
    data: &TrainingData<'_>,
) -> Result<(Vec<CallScorer>, Vec<SceneScores>)> {
    let (marked, bands) = (&data.marked[class], data.bands);
    let templates = &marked.templates(None)?;
    let searcher = Searcher {
        class,
        marked,
        templates,
        bands,
    };
    let gate = |trace| Gate {
        trace: Some(trace),
        class,
    };
    let recorded = parallel::map(&data.recorded, |(scene, trace)| {
        data.progress.check()?;
        let fold = |frames: &_| data.folds.at(scene.recording, frames);
        searcher.find(&scene.heard, gate(trace), |frames| {
            (data.truth(scene, class, frames), fold(frames))
        })
    })?;
    let generated = parallel::map(&data.generated, |(heard, trace)| {
        data.progress.check()?;
        searcher.find(heard, gate(trace), |_| (Truth::Other, None))
    })?;
    let pasted = data.with_pasted_calls(class, |scene| searcher.among_pasted(scene))?;
    let (learned, tested) = generated.split_at(data.generated_for_training);

    let as_marked = marked.calls.iter().map(|call| &call.found);
    let trainer = ScorerTrainer {
        data,
        marked,
        recorded: recorded.iter().flatten().chain(as_marked).collect(),
        simulated: learned.iter().chain(&pasted).flatten().collect(),
    };
    let hold_out = |fold| {
        marked
            .has_calls_outside(fold)
            .then(|| trainer.scorers(Some(fold), Vec::new()))
            .transpose()
    };
    let without = parallel::map_indices(data.folds.count, hold_out)?;
    let has_all = without.is_empty() || without.iter().any(Option::is_none);
    let of_all = has_all
        .then(|| trainer.scorers(None, Vec::new()))
        .transpose()?;
    let mut held_out = parallel::map_indices(recorded.len(), |scene| {
        let scorers_for = |found: &Found| {
            let of_fold = found.fold.and_then(|fold| without[fold].as_deref());
            of_fold.or(of_all.as_deref()).unwrap_or_default()
        };
        let heard = &data.recorded[scene].0.heard;
        let mut scores = searcher.score(Some(scene), &recorded[scene], heard, scorers_for);
        for (scored, found) in scores.candidates.iter_mut().zip(&recorded[scene]) {
            // A call that its scorers were trained on must not count in the calibration.
            if found.truth == Truth::Call
                && !found
                    .fold
                    .is_some_and(|fold| marked.has_calls_outside(fold))
            {
                scored.truth = Truth::Unclear;
            }
        }
        Ok(scores)
    })?;

    let presumed = held_out.iter().zip(&recorded);
    let presumed =
        Vec::from_iter(presumed.flat_map(|(scores, found)| presumed_negatives(scores, found)));
    let scorers = match of_all {
        Some(scorers) if presumed.is_empty() => scorers,
        _ => trainer.scorers(None, presumed)?,
    };
    held_out.extend(parallel::map_indices(tested.len(), |index| {
        let heard = &data.generated[learned.len() + index].0;
        Ok(searcher.score(None, &tested[index], heard, |_| &scorers))
    })?);
    Ok((scorers, held_out))
}

/// The unreviewed candidates that score low and are far in time from any suspected call. Where calls
/// are frequent, there are few or none.
fn presumed_negatives<'a>(scores: &SceneScores, found: &'a [Found]) -> Vec<&'a Description> {
    let events = scores.events(&calibration::prior());
    let suspects = events
        .iter()
        .filter(|(event, truth)| *truth == Truth::Unreviewed && event.score >= SUSPECT_SCORE);
    let near_suspects =
        Vec::from_iter(suspects.map(|(event, _)| widened(&event.candidate.frames, SUSPECT_MARGIN)));
    let others = found.iter().filter(|found| {
        let frames = &found.description.candidate.frames;
        found.truth == Truth::Unreviewed
            && near_suspects
                .iter()
                .all(|near| shared_frames(near, frames) == 0)
    });
    others.map(|found| &found.description).collect()
}

/// All the examples of one class, from which its scorers are trained once for each fold.
struct ScorerTrainer<'a> {
    data: &'a TrainingData<'a>,
    marked: &'a MarkedCalls,
    recorded: Vec<&'a Found>,
    simulated: Vec<&'a Found>,
}

impl<'a> ScorerTrainer<'a> {
    /// Trains on all examples outside the fold `without`. The order is that of the calibration's priors.
    fn scorers(
        &self,
        without: Option<usize>,
        presumed_negatives: Vec<&'a Description>,
    ) -> Result<Vec<CallScorer>> {
        self.data.progress.check()?;
        let kept = |all: &[&'a Found], truth: Truth| {
            let kept = all
                .iter()
                .filter(|found| found.truth == truth && found.is_outside(without));
            Vec::from_iter(kept.map(|found| &found.description))
        };
        let examples = Examples {
            marked: kept(&self.recorded, Truth::Call),
            pasted: kept(&self.simulated, Truth::Call),
            negatives: kept(&self.recorded, Truth::Other),
            presumed_negatives,
            generated: kept(&self.simulated, Truth::Other),
        };
        let seen = patch_bands(&self.marked.outline.finder.weights);
        let steps = (STEPS_PER_MINUTE * self.data.minutes_per_class) as usize;
        Ok(vec![
            CallScorer::Traits(trait_scorer(&examples)),
            CallScorer::Templates(self.marked.templates(without)?),
            CallScorer::Network(NetworkScorer::train(
                &examples,
                seen,
                self.data.bands,
                steps,
            )),
            CallScorer::Local,
        ])
    }
}

fn trait_scorer(examples: &Examples<'_>) -> TraitScorer {
    let weighed = |sounds: Vec<&&Description>, total: f32| {
        let weight = total / sounds.len() as f32;
        Vec::from_iter(sounds.into_iter().map(|sound| Exemplar {
            traits: sound.traits,
            weight,
        }))
    };
    let mut calls = weighed(even_sample(&examples.marked, MAX_PASTED).collect(), 1.0);
    calls.extend(weighed(
        even_sample(&examples.pasted, MAX_PASTED).collect(),
        1.0,
    ));
    let (plain, mut others) = (TraitScorer::new(calls.clone(), Vec::new()), Vec::new());
    // Presumed negatives are left out: the nearest of them are often calls that scored low, and a
    // kernel on each would reject every call of that type.
    for sounds in [&examples.negatives, &examples.generated] {
        let scores = Vec::from_iter(sounds.iter().map(|sound| plain.score(&sound.traits)));
        let nearest = ranking(&scores).into_iter().take(MAX_OTHERS);
        let nearest = Vec::from_iter(nearest.map(|index| &sounds[index]));
        let share = nearest.len() as f32 / MAX_OTHERS as f32;
        others.extend(weighed(nearest, OTHERS_WEIGHT * share.sqrt()));
    }
    TraitScorer::new(calls, others)
}
