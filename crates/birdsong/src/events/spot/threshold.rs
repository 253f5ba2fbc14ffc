//! Builds a class's scorer, and chooses its threshold from sounds that are held out in turn.

use super::trait_scorer::{Exemplar, TraitScorer};
use super::traits::{Traits, reversed};
use crate::events::frame_buffer::quantile;

/// The most sounds that are kept to be rejected: those most like the calls.
const MAX_OTHERS: usize = 300;
/// Their weight together, against 1 for the density of all birds. Were it to grow with their
/// number, a long negative recording would drown the calls that are least like the marked ones.
const OTHERS_WEIGHT: f32 = 0.3;
/// Held-out calls that score more than this are stereotyped, and the threshold rises by
/// `STRICTNESS` times the excess.
const STEREOTYPED: f64 = 12.0;
const STRICTNESS: f64 = 0.8;
/// A sound is rejected if it is this many nats more like a call played backwards than forwards.
const BACKWARDS_LEAD: f64 = 4.0;

/// A marked call.
#[derive(Clone, Debug)]
pub(super) struct Call {
    pub recording: usize,
    pub traits: Traits,
}

/// The scorer of `calls`, which are in order of their recordings, and its threshold.
pub(super) fn fit_scorer(calls: &[Call], others: Vec<Traits>) -> (TraitScorer, f64) {
    let plain = TraitScorer::new(exemplars(calls), Vec::new());
    let mut others = most_alike(&plain, others);
    let weak_call = quantile(held_out_scores(calls, &others), 0.2).unwrap_or(0.0);
    let impostor = |index: usize| {
        let rest = [&others[..index], &others[index + 1..]].concat();
        TraitScorer::new(exemplars(calls), rest).score(&others[index].traits)
    };
    let best_impostor = (0..others.len()).map(impostor).fold(f64::MIN, f64::max);
    // Zero is even odds. The more alike the calls are, the more is asked of a new one.
    let threshold = (STRICTNESS * (weak_call - STEREOTYPED))
        .max(best_impostor.min(weak_call))
        .max(0.0);

    // The same notes in another order have the call's pitch and timbre, which would carry them
    // over the threshold. A call that sounds alike both ways is left alone.
    let weight = ((-threshold - BACKWARDS_LEAD).exp() / calls.len() as f64).max(1e-30) as f32;
    for call in calls {
        let traits = reversed(&call.traits);
        if plain.score(&traits) < plain.score(&call.traits) - BACKWARDS_LEAD {
            others.push(Exemplar { traits, weight });
        }
    }
    (TraitScorer::new(exemplars(calls), others), threshold)
}

/// Calls of one recording are too alike to test each other, so a whole recording is left out
/// unless there is only one.
fn held_out_scores(calls: &[Call], others: &[Exemplar]) -> Vec<f64> {
    let several = calls
        .iter()
        .any(|call| call.recording != calls[0].recording);
    let parts = calls.chunk_by(|a, b| several && a.recording == b.recording);
    let (mut scores, mut first) = (Vec::new(), 0);
    for left_out in parts.filter(|_| calls.len() > 1) {
        let rest = [&calls[..first], &calls[first + left_out.len()..]].concat();
        let scorer = TraitScorer::new(exemplars(&rest), others.to_vec());
        scores.extend(left_out.iter().map(|call| scorer.score(&call.traits)));
        first += left_out.len();
    }
    scores
}

/// Every recording gets the same weight, however many calls are marked in it.
fn exemplars(calls: &[Call]) -> Vec<Exemplar> {
    let mut exemplars = Vec::new();
    for recording in calls.chunk_by(|a, b| a.recording == b.recording) {
        let weight = (recording.len() as f32).recip();
        exemplars.extend(
            recording
                .iter()
                .map(|&Call { traits, .. }| Exemplar { traits, weight }),
        );
    }
    exemplars
}

fn most_alike(scorer: &TraitScorer, sounds: Vec<Traits>) -> Vec<Exemplar> {
    let mut scored = Vec::from_iter(
        sounds
            .into_iter()
            .map(|traits| (scorer.score(&traits), traits)),
    );
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let weight = OTHERS_WEIGHT / scored.len().min(MAX_OTHERS) as f32;
    let exemplar = |(_, traits)| Exemplar { traits, weight };
    scored.into_iter().take(MAX_OTHERS).map(exemplar).collect()
}
