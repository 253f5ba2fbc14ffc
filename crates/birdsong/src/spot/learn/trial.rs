//! Each scorer's answers on a stretch of sound, from which any fusion's events follow.

use std::ops::Range;

use super::searched::{Searched, Truth};
use crate::corpus::marks::MIN_OVERLAP;
use crate::sort::sort_descending;
use crate::spot::candidates::{Candidate, frame_overlap};
use crate::spot::class::Fusion;
use crate::spot::decision::{Decision, Scored};
use crate::spot::scorers::CallScorer;

#[derive(Debug)]
pub(super) struct Answer {
    pub candidate: Candidate,
    pub peak_db: f32,
    pub truth: Truth,
    /// One for each scorer.
    pub scores: Vec<f64>,
}

#[derive(Debug)]
pub(super) struct Trial {
    /// In order of their starts and ends.
    pub answers: Vec<Answer>,
    pub calls: Vec<Range<u64>>,
    pub frames: u64,
}

/// An event at no threshold.
#[derive(Debug)]
pub(super) struct Outcome {
    pub frames: Range<u64>,
    /// Its fused score, in its company.
    pub score: f64,
    pub truth: Truth,
}

impl Trial {
    pub fn new(scorers: &[CallScorer], searched: &Searched<'_>) -> Self {
        let heard = &searched.heard;
        let answers = searched.found.iter().map(|found| Answer {
            candidate: found.description.candidate.clone(),
            peak_db: found.description.peak_db,
            truth: found.truth,
            scores: scorers
                .iter()
                .map(|scorer| scorer.score(&found.description, heard))
                .collect(),
        });
        Self {
            answers: answers.collect(),
            calls: searched.calls.clone(),
            frames: heard.frames().end - heard.frames().start,
        }
    }

    /// The events that a stream would give.
    pub fn outcomes(&self, fusion: &Fusion) -> Vec<Outcome> {
        let scored = self.answers.iter().map(|answer| Scored {
            candidate: answer.candidate.clone(),
            score: fusion.fused(answer.scores.iter().copied()),
            peak_db: answer.peak_db,
            band: None,
        });
        let place = |Candidate { frames, .. }: &Candidate| (frames.start, frames.end);
        let outcome = |event: Scored| {
            let is_earlier = |answer: &Answer| place(&answer.candidate) < place(&event.candidate);
            Outcome {
                truth: self.answers[self.answers.partition_point(is_earlier)].truth,
                frames: event.candidate.frames,
                score: event.score,
            }
        };
        let events = Decision::new(fusion.company_weight).push(scored.collect(), u64::MAX);
        events.into_iter().map(outcome).collect()
    }

    /// The score of each of `sounds`, which is −∞ if no event matches it.
    pub fn scores_of(&self, sounds: &[Range<u64>], fusion: &Fusion) -> Vec<f64> {
        let outcomes = self.outcomes(fusion);
        let best = |call: &Range<u64>| {
            let hits = outcomes
                .iter()
                .filter(|event| frame_overlap(call, &event.frames) >= MIN_OVERLAP);
            hits.map(|event| event.score)
                .fold(f64::NEG_INFINITY, f64::max)
        };
        sounds.iter().map(best).collect()
    }
}

/// The scores of the events that are of this `kind`, from the highest down.
pub(super) fn ranked_scores(
    trials: &[Trial],
    fusion: &Fusion,
    kind: impl Fn(Truth) -> bool,
) -> Vec<f64> {
    let outcomes = trials.iter().flat_map(|trial| trial.outcomes(fusion));
    let outcomes = outcomes.filter(|event| kind(event.truth));
    let mut scores = Vec::from_iter(outcomes.map(|event| event.score));
    sort_descending(&mut scores, |&score| score);
    scores
}
