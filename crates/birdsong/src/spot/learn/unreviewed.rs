//! Takes other sounds from recordings that may also hold calls.

use super::searched::{Searched, Truth};
use super::trial::Trial;
use crate::sound::frame_buffer::widened;
use crate::spot::class::Fusion;
use crate::spot::neighbours::shared_frames;
use crate::spot::scorers::{CallScorer, Description};

/// An event may be a call from this reported score.
const SUSPECT_SCORE: f64 = -2.0;
/// Nothing is learned within this many frames of one, since the same bird's fainter calls and
/// other call types are likely there.
const QUARANTINE_FRAMES: u64 = 1250;

/// The unreviewed candidates that a first spotter finds unlike the calls, and far from any that it
/// finds like them. Where calls are frequent, that is few or none.
pub(super) fn presumed_others<'a>(
    searched: &'a Searched<'_>,
    scorers: &[CallScorer],
    fusion: &Fusion,
) -> Vec<&'a Description> {
    let trial = Trial::new(scorers, searched);
    let is_suspect = |score: f64| fusion.reported(score) >= SUSPECT_SCORE;
    let suspects = trial.outcomes(fusion).into_iter();
    let suspects =
        suspects.filter(|event| event.truth == Truth::Unreviewed && is_suspect(event.score));
    let quarantined =
        Vec::from_iter(suspects.map(|event| widened(&event.frames, QUARANTINE_FRAMES)));
    let others = searched.found.iter().filter(|found| {
        let frames = &found.description.candidate.frames;
        found.truth == Truth::Unreviewed
            && quarantined
                .iter()
                .all(|near| shared_frames(near, frames) == 0)
    });
    others.map(|found| &found.description).collect()
}
