//! Each scorer's answers on a stretch of sound, from which any fusion's events follow.

use super::searched::{Found, Searcher, Truth};
use crate::sound::frame_buffer::FrameBuffer;
use crate::spot::class::Fusion;
use crate::spot::decision::{Decision, Scored};
use crate::spot::scorers::CallScorer;

#[derive(Debug)]
pub(super) struct Answer {
    /// Its score is not yet set.
    pub sound: Scored,
    pub truth: Truth,
    /// One for each scorer.
    pub scores: Vec<f64>,
}

/// The candidates of one class in one scene.
#[derive(Debug)]
pub(super) struct Trial {
    pub class: usize,
    /// The index of the recorded scene. A generated one has none.
    pub scene: Option<usize>,
    /// In order of their starts and ends.
    pub answers: Vec<Answer>,
    pub frames: u64,
}

impl Trial {
    pub fn new<'a>(
        class: usize,
        scene: Option<usize>,
        found: &[Found],
        heard: &FrameBuffer,
        scorers_for: impl Fn(&Found) -> &'a [CallScorer],
        Searcher { marked, bands, .. }: Searcher<'_>,
    ) -> Self {
        let answers = found.iter().map(|found| {
            let call = &found.description;
            Answer {
                sound: Scored {
                    class,
                    candidate: call.candidate.clone(),
                    score: 0.0,
                    peak_db: call.peak_db,
                    band: Some(call.patch.band(bands, &marked.outline.finder.weights)),
                },
                truth: found.truth,
                scores: Vec::from_iter(scorers_for(found).iter().map(|one| one.score(call, heard))),
            }
        });
        Self {
            class,
            scene,
            answers: answers.collect(),
            frames: heard.frames().end - heard.frames().start,
        }
    }

    /// The events that the class would give in a stream at no threshold, before the classes compete.
    pub fn events(&self, fusion: &Fusion) -> Vec<(Scored, Truth)> {
        let scored = self.answers.iter().map(|answer| Scored {
            score: fusion.fused(answer.scores.iter().copied()),
            ..answer.sound.clone()
        });
        let place = |sound: &Scored| (sound.candidate.frames.start, sound.candidate.frames.end);
        let with_truth = |event: Scored| {
            let index =
                (self.answers).partition_point(|answer| place(&answer.sound) < place(&event));
            let score = fusion.reported(event.score);
            (Scored { score, ..event }, self.answers[index].truth)
        };
        let events = Decision::new(fusion).push(scored.collect(), u64::MAX);
        events.into_iter().map(with_truth).collect()
    }
}
