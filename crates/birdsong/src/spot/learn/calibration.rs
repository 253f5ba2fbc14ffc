//! The scorers' weights, the threshold and the unit of a class, from sound that was held out.

use nalgebra::{DMatrix, DVector};

use super::searched::Truth;
use super::trial::{Answer, Trial, ranked_scores};
use crate::learn::logistic::{self, Choice};
use crate::quantile::quantile;
use crate::sound::bands::BIRD_FRAME_RATE;
use crate::spot::class::Fusion;
use crate::spot::expectation::{EventRate, Expectation};
use crate::spot::scorers::CallScorer;

/// How far a score moves to those of the sounds around it.
const COMPANY_WEIGHT: f64 = 0.55;
/// The deviation of the prior on each weight, and the least weight, over the usual one.
const WEIGHT_SPREAD: f64 = 0.3;
const MIN_WEIGHT: f64 = 0.1;
/// Calls of one bird repeat each other, so all the held-out marked calls count as at most this
/// many, and so do their pasted copies.
const EFFECTIVE_CALLS: f64 = 10.0;
/// So many of the best-scoring generated sounds give the slope of the tail.
const TAIL_EVENTS: usize = 30;
const MIN_UNIT: f64 = 0.5;
/// The threshold aims to let through this many generated sounds an hour, and no more sounds that
/// are known to be absent than `ABSENT_PER_HOUR`, unless that would lose the held-out calls.
const GENERATED_PER_HOUR: f64 = 30.0;
const ABSENT_PER_HOUR: f64 = 10.0;
/// The weak held-out call has this share of the others under it.
const WEAK_CALL: f64 = 0.2;
/// If the median held-out call scores higher than other sounds, the threshold goes this share of
/// the way to it, or the smaller share if its own recording was learned from and flatters it.
const CAUTION: f64 = 0.35;
const CAUTION_WITHIN_RECORDING: f64 = 0.2;
/// If it scores lower, the calls vary, and the threshold goes towards it by at most this many units.
const LENIENCE: f64 = 0.5;
/// Generated sounds are harder than real ones for some calls and easier for others, so the
/// threshold that they give is moved this share of the way to the usual one.
const SHRINKAGE: f64 = 0.3;
const USUAL_THRESHOLD: f64 = 7.5;

/// The trials of one class.
#[derive(Debug, Default)]
pub(super) struct Trials {
    /// Marked calls, each scored without its fold.
    pub held_out: Vec<Trial>,
    /// The indices of the verdicts that are held out in each of those trials.
    pub reviewed: Vec<Vec<usize>>,
    /// Whether the folds hold whole recordings.
    pub across_recordings: bool,
    /// The held-out calls' pasted copies, likewise.
    pub pasted: Vec<Trial>,
    /// Generated sounds that were not learned from.
    pub generated: Vec<Trial>,
    /// The scenes with marks, for the other classes' calls and the rejected stretches in them.
    pub marked: Vec<Trial>,
    pub absent: Vec<Trial>,
    pub unreviewed: Vec<Trial>,
}

impl Trials {
    fn call_scores(&self, fusion: &Fusion) -> Vec<f64> {
        let of_trial = |trial: &Trial| trial.scores_of(&trial.calls, fusion);
        Vec::from_iter(self.held_out.iter().map(of_trial)).concat()
    }
}

/// The fusion with the usual weights, and a threshold from the `generated` sounds alone.
pub(super) fn usual_fusion(scorers: &[CallScorer], generated: &[Trial]) -> Fusion {
    above_generated(
        scorers.iter().map(CallScorer::usual_weight).collect(),
        generated,
    )
}

pub(super) fn learned_fusion(scorers: &[CallScorer], trials: &Trials, frame_rate: f64) -> Fusion {
    let mut fusion = above_generated(weights(scorers, trials), &trials.generated);
    let mut calls = trials.call_scores(&fusion);
    calls.retain(|score| score.is_finite());
    let weak_call = quantile(calls.iter().copied(), WEAK_CALL);
    let is_other = |truth: Truth| matches!(truth, Truth::Other | Truth::Rejected { .. });
    let allowed = (ABSENT_PER_HOUR * seconds(&trials.absent, frame_rate) / 3600.0) as usize;
    let impostor_at = |trials: &[Trial], rank: usize| {
        let scores = ranked_scores(trials, &fusion, is_other);
        scores.get(rank).copied().unwrap_or(f64::NEG_INFINITY)
    };
    let impostor = impostor_at(&trials.absent, allowed).max(impostor_at(&trials.marked, 0));
    let lowest = (impostor + fusion.unit / 2.0).min(weak_call.unwrap_or(f64::INFINITY));
    fusion.threshold = fusion.threshold.max(lowest);
    let caution = if trials.across_recordings {
        CAUTION
    } else {
        CAUTION_WITHIN_RECORDING
    };
    let lead = quantile(calls, 0.5).map_or(0.0, |median| median - fusion.threshold);
    let change = (caution * lead).max(-LENIENCE * fusion.unit);
    fusion.threshold = (fusion.threshold + change).max(lowest);
    fusion
}

/// Logistic regression of held-out calls against other sounds, with a prior on the usual weights.
fn weights(scorers: &[CallScorer], trials: &Trials) -> Vec<f64> {
    let usual = Vec::from_iter(scorers.iter().map(CallScorer::usual_weight));
    let is_call = |truth: Truth| matches!(truth, Truth::Call(_));
    let mut choices = Vec::new();
    for held_out in [&trials.held_out, &trials.pasted] {
        let calls = Vec::from_iter(answers(held_out).filter(|answer| is_call(answer.truth)));
        let count = (EFFECTIVE_CALLS / calls.len() as f64).min(1.0);
        choices.extend(calls.into_iter().map(|answer| choice(answer, true, count)));
    }
    if choices.is_empty() {
        return usual;
    }
    choices.extend(answers(&trials.generated).map(|answer| choice(answer, false, 1.0)));
    // The last weight is the bias, which is all but free.
    let mean = DVector::from_column_slice(&usual).push(-5.0);
    let spread = (DVector::from_column_slice(&usual) * WEIGHT_SPREAD).push(100.0);
    let fitted = logistic::fit(&choices, &mean, &spread);
    let weights = Vec::from_iter(
        fitted
            .iter()
            .zip(&usual)
            .map(|(weight, usual)| (weight / usual).max(MIN_WEIGHT)),
    );
    // Only their proportions are kept, so that fused scores have one scale.
    let mean = weights.iter().sum::<f64>() / weights.len() as f64;
    weights
        .iter()
        .zip(usual)
        .map(|(weight, usual)| weight / mean * usual)
        .collect()
}

fn answers(trials: &[Trial]) -> impl Iterator<Item = &Answer> {
    trials.iter().flat_map(|trial| &trial.answers)
}

/// Between a call, whose logit is the fused score and a bias, and another sound, whose logit is zero.
fn choice(answer: &Answer, is_call: bool, count: f64) -> Choice {
    let mut options = DMatrix::zeros(answer.scores.len() + 1, 2);
    options.set_column(1, &DVector::from_column_slice(&answer.scores).push(1.0));
    Choice {
        options,
        right: usize::from(is_call),
        count,
    }
}

/// Minutes of sound cannot show a rate of a few an hour, so the threshold is read off an
/// exponential tail through the best scores. Its scale is the unit of the reported scores.
fn above_generated(weights: Vec<f64>, generated: &[Trial]) -> Fusion {
    let mut fusion = Fusion {
        weights,
        company_weight: COMPANY_WEIGHT,
        threshold: USUAL_THRESHOLD,
        unit: 1.0,
    };
    let mut tail = ranked_scores(generated, &fusion, |_| true);
    tail.truncate(TAIL_EVENTS.min(tail.len().div_ceil(4)) + 1);
    if let [best @ .., start] = &tail[..]
        && !best.is_empty()
    {
        let count = best.len() as f64;
        fusion.unit = (best.iter().sum::<f64>() / count - start).max(MIN_UNIT);
        let allowed = GENERATED_PER_HOUR * seconds(generated, BIRD_FRAME_RATE) / 3600.0;
        let threshold = start + fusion.unit * (count / allowed).ln();
        fusion.threshold = threshold + SHRINKAGE * (USUAL_THRESHOLD - threshold);
    }
    fusion
}

fn seconds(trials: &[Trial], frame_rate: f64) -> f64 {
    trials.iter().map(|trial| trial.frames).sum::<u64>() as f64 / frame_rate
}

pub(super) fn expectation(trials: &Trials, fusion: &Fusion, frame_rate: f64) -> Expectation {
    let passing = |scores: &[f64]| {
        scores
            .iter()
            .filter(|&&score| score >= fusion.threshold)
            .count()
    };
    let rate = |trials: &[Trial]| EventRate {
        events: passing(&ranked_scores(trials, fusion, |truth| {
            truth != Truth::Unclear
        })),
        seconds: seconds(trials, frame_rate),
    };
    let calls = trials.call_scores(fusion);
    Expectation {
        held_out_calls: calls.len(),
        held_out_found: passing(&calls),
        across_recordings: trials.across_recordings,
        absent: rate(&trials.absent),
        unreviewed: rate(&trials.unreviewed),
        generated: rate(&trials.generated),
    }
}
