//! Calibrates the scorers' scores to the log odds of a call, by one logistic regression for all classes.
//!
//! It is fitted to held-out sounds, each weighted by how common its kind is assumed to be in a survey.
//! With a few recordings the weights stay near their prior, and with many classes the data decide.

use std::collections::HashMap;

use birdsong_io::Presence;

use super::data::TrainingData;
use super::scene_scores::SceneScores;
use super::truth::Truth;
use crate::learn::logistic::{self, Choice};
use crate::sound::bands::BIRD_FRAME_RATE;
use crate::spot::class::ScoreFusion;

/// The mean and standard deviation of the prior on each scorer's weight: the traits, the templates,
/// the network and the local patches.
const WEIGHT_PRIORS: [(f64, f64); 4] = [(0.25, 0.1), (8.0, 3.0), (0.5, 0.2), (2.5, 1.0)];
/// The place of the local patches in that list.
const LOCAL: usize = 3;
/// The prior on the offset.
const OFFSET_PRIOR: (f64, f64) = (-4.5, 2.0);
/// The priors on the slope and offset of a second regression. It corrects for the suppression of
/// overlaps and the pull of neighbours, which come after the weighted sum.
const CORRECTION_PRIORS: [(f64, f64); 2] = [(1.0, 0.2), (0.0, 1.0)];
/// How far a score is pulled towards its neighbours'. It shrinks as the local patches gain weight,
/// because their windows already take in the neighbours.
const NEIGHBOUR_WEIGHT: f64 = 0.6;
/// The overlap from which two candidates are one sound. It is low, so that a template which matches
/// one note early or late does not report a call twice.
const RIVAL_SHARE: f64 = 0.2;
/// A survey is assumed to hold this many calls of each class an hour. Other sounds, recorded and
/// generated, are assumed to be as frequent as in training.
const CALLS_PER_HOUR: f64 = 120.0;

/// The fusion at the means of the priors.
pub(super) fn prior() -> ScoreFusion {
    fusion_of(WEIGHT_PRIORS.map(|(mean, _)| mean).into(), OFFSET_PRIOR.0)
}

pub(super) fn fit(held_out: &[SceneScores], data: &TrainingData<'_>) -> ScoreFusion {
    let mut candidates = held_out.iter().flat_map(|scores| &scores.candidates);
    if !candidates.any(|scored| scored.truth == Truth::Call) {
        // With no held-out call, a fit could only push every score down.
        return prior();
    }
    let candidates = held_out.iter().flat_map(|scores| {
        (scores.candidates.iter()).map(move |scored| (scores, scored.truth, scored.scores.clone()))
    });
    let tests = weighted(candidates.collect(), held_out, data);
    let (weights, offset) = logistic::fit_rising(&tests, &WEIGHT_PRIORS, OFFSET_PRIOR);
    // No weight may reach zero, so that the scores still rank the calls after a poor fit.
    let least = WEIGHT_PRIORS.iter().map(|(mean, _)| 0.01 * mean);
    let fusion = fusion_of(
        Vec::from_iter(least.zip(weights).map(|(least, own)| own.max(least))),
        offset,
    );

    let events = held_out.iter().flat_map(|scores| {
        let events = scores.events(&fusion).into_iter();
        events.map(move |(event, truth)| (scores, truth, vec![event.score]))
    });
    let tests = weighted(events.collect(), held_out, data);
    let (slopes, offset) =
        logistic::fit_rising(&tests, &CORRECTION_PRIORS[..1], CORRECTION_PRIORS[1]);
    let unit = slopes[0].max(0.01).recip();
    ScoreFusion {
        threshold: fusion.threshold - offset * unit,
        unit,
        ..fusion
    }
}

fn fusion_of(weights: Vec<f64>, offset: f64) -> ScoreFusion {
    let relative = weights
        .iter()
        .zip(WEIGHT_PRIORS)
        .map(|(weight, (usual, _))| weight / usual);
    let relative = Vec::from_iter(relative);
    ScoreFusion {
        company_weight: NEIGHBOUR_WEIGHT * (1.0 - relative[LOCAL] / relative.iter().sum::<f64>()),
        rival_share: RIVAL_SHARE,
        weights,
        threshold: -offset,
        unit: 1.0,
    }
}

/// The sounds whose truth is known, as weighted examples for the regression.
fn weighted(
    sounds: Vec<(&SceneScores, Truth, Vec<f64>)>,
    held_out: &[SceneScores],
    data: &TrainingData<'_>,
) -> Vec<Choice> {
    let recording =
        |scores: &SceneScores| scores.scene.map(|scene| data.recorded[scene].0.recording);
    // Whoever marked other classes in a recording would most likely have marked this one too.
    let lacks_class = |scores: &SceneScores| {
        recording(scores).is_some_and(|index| {
            let (own, whole) = (&data.marked[scores.class].calls, &data.recordings[index]);
            let is_marked = !whole.marks().is_empty() && !data.folds.has_verdicts(index);
            let is_known = is_marked || whole.unmarked() == Presence::Absent;
            is_known
                && own
                    .binary_search_by_key(&index, |call| call.recording)
                    .is_err()
        })
    };
    let hours = |is_chosen: &dyn Fn(&SceneScores) -> bool| {
        let frames = held_out
            .iter()
            .filter(|scores| is_chosen(scores))
            .map(|scores| scores.frames);
        frames.sum::<u64>() as f64 / BIRD_FRAME_RATE / 3600.0
    };
    let generated_hours = hours(&|scores| scores.scene.is_none());
    let recorded_hours = hours(&lacks_class);

    // The calls of one recording are far from independent, so their weights add up to one.
    let mut calls = HashMap::<_, f64>::new();
    for (scores, ..) in sounds.iter().filter(|sound| sound.1 == Truth::Call) {
        *calls.entry((scores.class, recording(scores))).or_default() += 1.0;
    }
    let survey_hours = calls.len() as f64 / CALLS_PER_HOUR;
    // However little was recorded, one negative example never weighs more than one.
    let of_recorded = (survey_hours / recorded_hours).min(1.0);
    let test = |(scores, truth, features): (&SceneScores, Truth, Vec<f64>)| {
        let count = match truth {
            Truth::Call => calls[&(scores.class, recording(scores))].recip(),
            Truth::Other if scores.scene.is_none() => survey_hours / generated_hours,
            Truth::Other => of_recorded,
            Truth::Unreviewed if lacks_class(scores) => of_recorded,
            Truth::Unreviewed | Truth::Unclear => return None,
        };
        Some(Choice::yes_or_no(&features, truth == Truth::Call, count))
    };
    sounds.into_iter().filter_map(test).collect()
}
