//! From the scorers' scores to the log odds of a call, by one regression for all classes.
//!
//! As for an identifier, the tests are sounds that were held out, counted as often as a survey is
//! taken to hold them. With a few recordings the prior decides, and with many classes the tests do.

use std::collections::HashMap;

use birdsong_io::Presence;

use super::searched::Truth;
use super::survey::Survey;
use super::trial::Trial;
use crate::learn::logistic::{self, Choice};
use crate::sound::bands::BIRD_FRAME_RATE;
use crate::spot::class::Fusion;

/// The mean and deviation of the prior on the weights of the traits, the templates, the network and
/// the local patches, and of that on the offset.
const WEIGHT_PRIORS: [(f64, f64); 4] = [(0.25, 0.1), (8.0, 3.0), (0.5, 0.2), (2.5, 1.0)];
const OFFSET_PRIOR: (f64, f64) = (-4.5, 2.0);
/// The same for the slope and the offset that correct the sum for rivals and company.
const CORRECTION_PRIORS: [(f64, f64); 2] = [(1.0, 0.2), (0.0, 1.0)];
/// How far a score moves to those of the sounds around it, if the local patches have no say. They
/// hear those sounds themselves.
const COMPANY_WEIGHT: f64 = 0.6;
/// This is low enough that a template which is one note out does not report a call twice.
const RIVAL_SHARE: f64 = 0.2;
/// A survey is taken to hold this many calls of a class an hour, among the user's other sounds and
/// the generated ones, each as frequent as in training.
const CALLS_PER_HOUR: f64 = 120.0;

/// The fusion before any test.
pub(super) fn prior() -> Fusion {
    fusion_of(WEIGHT_PRIORS.map(|(mean, _)| mean).into(), OFFSET_PRIOR.0)
}

pub(super) fn fit(trials: &[Trial], survey: &Survey<'_>) -> Fusion {
    let mut answers = trials.iter().flat_map(|trial| &trial.answers);
    if !answers.any(|answer| answer.truth == Truth::Call) {
        // Other sounds alone could only lower the odds.
        return prior();
    }
    let candidates = trials.iter().flat_map(|trial| {
        (trial.answers.iter()).map(move |answer| (trial, answer.truth, answer.scores.clone()))
    });
    let tests = counted(candidates.collect(), trials, survey);
    let (weights, offset) = logistic::fit_rising(&tests, &WEIGHT_PRIORS, OFFSET_PRIOR);
    // However badly the tests went, the scores still rank the calls.
    let least = WEIGHT_PRIORS.iter().map(|(mean, _)| 0.01 * mean);
    let fusion = fusion_of(
        Vec::from_iter(least.zip(weights).map(|(least, own)| own.max(least))),
        offset,
    );

    let events = trials.iter().flat_map(|trial| {
        let events = trial.events(&fusion).into_iter();
        events.map(move |(event, truth)| (trial, truth, vec![event.score]))
    });
    let tests = counted(events.collect(), trials, survey);
    let (slopes, offset) =
        logistic::fit_rising(&tests, &CORRECTION_PRIORS[..1], CORRECTION_PRIORS[1]);
    let unit = slopes[0].max(0.01).recip();
    Fusion {
        threshold: fusion.threshold - offset * unit,
        unit,
        ..fusion
    }
}

fn fusion_of(weights: Vec<f64>, offset: f64) -> Fusion {
    let says = weights
        .iter()
        .zip(WEIGHT_PRIORS)
        .map(|(weight, (usual, _))| weight / usual);
    let says = Vec::from_iter(says);
    Fusion {
        company_weight: COMPANY_WEIGHT * (1.0 - says[3] / says.iter().sum::<f64>()),
        rival_share: RIVAL_SHARE,
        weights,
        threshold: -offset,
        unit: 1.0,
    }
}

/// The sounds whose truth is known, with their features, each counted as a survey would hold it.
fn counted(
    sounds: Vec<(&Trial, Truth, Vec<f64>)>,
    trials: &[Trial],
    survey: &Survey<'_>,
) -> Vec<Choice> {
    let recording = |trial: &Trial| trial.scene.map(|scene| survey.recorded[scene].0.recording);
    // Whoever marked other classes in a recording would most likely have marked this one too.
    let lacks_class = |trial: &Trial| {
        recording(trial).is_some_and(|index| {
            let (own, whole) = (&survey.marked[trial.class].calls, &survey.recordings[index]);
            let is_marked = !whole.marks().is_empty() && !survey.folds.has_verdicts(index);
            let is_known = is_marked || whole.unmarked() == Presence::Absent;
            is_known
                && own
                    .binary_search_by_key(&index, |call| call.recording)
                    .is_err()
        })
    };
    let hours = |is_chosen: &dyn Fn(&Trial) -> bool| {
        let frames = trials
            .iter()
            .filter(|trial| is_chosen(trial))
            .map(|trial| trial.frames);
        frames.sum::<u64>() as f64 / BIRD_FRAME_RATE / 3600.0
    };
    let generated_hours = hours(&|trial| trial.scene.is_none());
    let recorded_hours = hours(&lacks_class);

    // The calls of one recording repeat each other, so together they are one test.
    let mut calls = HashMap::<_, f64>::new();
    for (trial, ..) in sounds.iter().filter(|sound| sound.1 == Truth::Call) {
        *calls.entry((trial.class, recording(trial))).or_default() += 1.0;
    }
    let survey_hours = calls.len() as f64 / CALLS_PER_HOUR;
    // However short the sound that it came from, one sound is one test at most.
    let of_recorded = (survey_hours / recorded_hours).min(1.0);
    let test = |(trial, truth, features): (&Trial, Truth, Vec<f64>)| {
        let count = match truth {
            Truth::Call => calls[&(trial.class, recording(trial))].recip(),
            Truth::Other if trial.scene.is_none() => survey_hours / generated_hours,
            Truth::Other => of_recorded,
            Truth::Unreviewed if lacks_class(trial) => of_recorded,
            Truth::Unreviewed | Truth::Unclear => return None,
        };
        Some(Choice::yes_or_no(&features, truth == Truth::Call, count))
    };
    sounds.into_iter().filter_map(test).collect()
}
