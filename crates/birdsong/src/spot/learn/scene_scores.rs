//! Each scorer's held-out scores in one scene. They are kept, so that any fusion can be tested on
//! them without scoring the sound again.

use super::truth::Truth;
use crate::spot::candidates::Scored;
use crate::spot::class::ScoreFusion;
use crate::spot::decision::Decision;

#[derive(Debug)]
pub(super) struct CandidateScores {
    /// Its `score` is zero until a fusion sets it.
    pub sound: Scored,
    pub truth: Truth,
    /// One for each scorer.
    pub scores: Vec<f64>,
}

/// The candidates of one class in one scene.
#[derive(Debug)]
pub(super) struct SceneScores {
    pub class: usize,
    /// The index of the recorded scene. A generated one has none.
    pub scene: Option<usize>,
    /// In order of their starts and ends.
    pub candidates: Vec<CandidateScores>,
    pub frames: u64,
}

impl SceneScores {
    /// All the events that a stream would give under `fusion`, before any threshold and before the
    /// classes compete.
    pub fn events(&self, fusion: &ScoreFusion) -> Vec<(Scored, Truth)> {
        let scored = self.candidates.iter().map(|scored| Scored {
            score: fusion.fused(scored.scores.iter().copied()),
            ..scored.sound.clone()
        });
        let place = |sound: &Scored| (sound.candidate.frames.start, sound.candidate.frames.end);
        let with_truth = |event: Scored| {
            let index =
                (self.candidates).partition_point(|scored| place(&scored.sound) < place(&event));
            let score = fusion.reported(event.score);
            (Scored { score, ..event }, self.candidates[index].truth)
        };
        let events = Decision::new(fusion).push(scored.collect(), u64::MAX);
        events.into_iter().map(with_truth).collect()
    }
}
