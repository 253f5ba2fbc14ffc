//! Trains the scorers of one class, and tries them on sound that they have not learned from.

use super::calibration;
use super::calls::MarkedCalls;
use super::searched::{Found, Searcher, Truth};
use super::survey::Survey;
use super::trial::Trial;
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
/// An unreviewed event may be a call from this score.
const SUSPECT_SCORE: f64 = -2.0;
/// Nothing is learned within this many frames of one, since the same bird's fainter calls and
/// other call types are likely there.
const QUARANTINE_FRAMES: u64 = 1250;
/// The most pasted calls whose traits are kept. Together they weigh as much as the marked ones.
const MAX_PASTED: usize = 150;
/// The most recorded sounds, and again generated ones, whose traits are kept: those most like the calls.
const MAX_OTHERS: usize = 200;
/// The weight of each of these kinds, against 1 for the density of all birds. Were it to grow with
/// their number, a long absent recording would drown the calls that are least like the marked ones.
const OTHERS_WEIGHT: f32 = 0.2;

/// The scorers of a class, and their trials.
pub(super) fn train(class: usize, survey: &Survey<'_>) -> Result<(Vec<CallScorer>, Vec<Trial>)> {
    let (marked, bands) = (&survey.marked[class], survey.bands);
    let templates = &marked.templates(None)?;
    let searcher = Searcher {
        marked,
        templates,
        bands,
    };
    let gate = |trace| Gate {
        trace: Some(trace),
        class,
    };
    let recorded = parallel::map(&survey.recorded, |(scene, trace)| {
        survey.progress.check()?;
        let fold = |frames: &_| survey.folds.at(scene.recording, frames);
        searcher.find(&scene.heard, gate(trace), |frames| {
            (survey.truth(scene, class, frames), fold(frames))
        })
    })?;
    let generated = parallel::map(&survey.generated, |(heard, trace)| {
        survey.progress.check()?;
        searcher.find(heard, gate(trace), |_| (Truth::Other, None))
    })?;
    let pasted = survey.with_pasted_calls(class, |scene| searcher.among_pasted(scene))?;
    let (learned, tried) = generated.split_at(survey.generated_to_learn);

    let as_marked = marked.calls.iter().map(|call| &call.found);
    let mut trainer = ScorerTrainer {
        survey,
        marked,
        recorded: recorded.iter().flatten().chain(as_marked).collect(),
        simulated: learned.iter().chain(&pasted).flatten().collect(),
        presumed: Vec::new(),
    };
    let hold_out = |fold| {
        marked
            .outlasts(fold)
            .then(|| trainer.scorers(Some(fold)))
            .transpose()
    };
    let without = parallel::map_indices(survey.folds.count, hold_out)?;
    let has_all = without.is_empty() || without.iter().any(Option::is_none);
    let mut of_all = has_all.then(|| trainer.scorers(None)).transpose()?;
    let mut trials = parallel::map_indices(recorded.len(), |scene| {
        let scorers_for = |found: &Found| {
            let held_out = found.fold.and_then(|fold| without[fold].as_deref());
            held_out.or(of_all.as_deref()).unwrap_or_default()
        };
        let heard = &survey.recorded[scene].0.heard;
        let mut trial = Trial::new(
            class,
            Some(scene),
            &recorded[scene],
            heard,
            scorers_for,
            searcher,
        );
        for (answer, found) in trial.answers.iter_mut().zip(&recorded[scene]) {
            // A call that was learned from is no test.
            if found.truth == Truth::Call && !found.fold.is_some_and(|fold| marked.outlasts(fold)) {
                answer.truth = Truth::Unclear;
            }
        }
        Ok(trial)
    })?;

    for (trial, found) in trials.iter().zip(&recorded) {
        trainer.presumed.extend(presumed_others(trial, found));
    }
    of_all.take_if(|_| !trainer.presumed.is_empty());
    let scorers = of_all.map_or_else(|| trainer.scorers(None), Ok)?;
    trials.extend(parallel::map_indices(tried.len(), |index| {
        let heard = &survey.generated[learned.len() + index].0;
        Ok(Trial::new(
            class,
            None,
            &tried[index],
            heard,
            |_| &scorers,
            searcher,
        ))
    })?);
    Ok((scorers, trials))
}

/// The unreviewed candidates that are unlike the calls, and far from any that is like them. Where
/// calls are frequent, that is few or none.
fn presumed_others<'a>(trial: &Trial, found: &'a [Found]) -> Vec<&'a Description> {
    let events = trial.events(&calibration::prior());
    let suspects = events
        .iter()
        .filter(|(event, truth)| *truth == Truth::Unreviewed && event.score >= SUSPECT_SCORE);
    let quarantined = Vec::from_iter(
        suspects.map(|(event, _)| widened(&event.candidate.frames, QUARANTINE_FRAMES)),
    );
    let others = found.iter().filter(|found| {
        let frames = &found.description.candidate.frames;
        found.truth == Truth::Unreviewed
            && quarantined
                .iter()
                .all(|near| shared_frames(near, frames) == 0)
    });
    others.map(|found| &found.description).collect()
}

/// Holds everything that a class's scorers can learn from.
struct ScorerTrainer<'a> {
    survey: &'a Survey<'a>,
    marked: &'a MarkedCalls,
    recorded: Vec<&'a Found>,
    simulated: Vec<&'a Found>,
    /// Unreviewed sounds that are taken to be no calls.
    presumed: Vec<&'a Description>,
}

impl<'a> ScorerTrainer<'a> {
    /// The scorers, from all that is not of the fold `without`, in the order of the calibration's weights.
    fn scorers(&self, without: Option<usize>) -> Result<Vec<CallScorer>> {
        self.survey.progress.check()?;
        let kept = |all: &[&'a Found], truth: Truth| {
            let kept = all
                .iter()
                .filter(|found| found.truth == truth && found.is_outside(without));
            Vec::from_iter(kept.map(|found| &found.description))
        };
        let examples = Examples {
            marked: kept(&self.recorded, Truth::Call),
            pasted: kept(&self.simulated, Truth::Call),
            heard: [kept(&self.recorded, Truth::Other), self.presumed.clone()].concat(),
            generated: kept(&self.simulated, Truth::Other),
        };
        let seen = patch_bands(&self.marked.outline.finder.weights);
        let steps = (STEPS_PER_MINUTE * self.survey.minutes_per_class) as usize;
        Ok(vec![
            CallScorer::Traits(trait_scorer(&examples)),
            CallScorer::Templates(self.marked.templates(without)?),
            CallScorer::Network(NetworkScorer::train(
                &examples,
                seen,
                self.survey.bands,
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
    for sounds in [&examples.heard, &examples.generated] {
        let scores = Vec::from_iter(sounds.iter().map(|sound| plain.score(&sound.traits)));
        let nearest = ranking(&scores).into_iter().take(MAX_OTHERS);
        let nearest = Vec::from_iter(nearest.map(|index| &sounds[index]));
        let share = nearest.len() as f32 / MAX_OTHERS as f32;
        others.extend(weighed(nearest, OTHERS_WEIGHT * share.sqrt()));
    }
    TraitScorer::new(calls, others)
}
