//! The cross-validated events in the user's recordings, from which thresholds and forecasts follow.

use std::ops::Range;

use birdsong_io::{Presence, Segment};

use super::data::TrainingData;
use super::scene_scores::SceneScores;
use super::threshold::ScoredVerdict;
use super::truth::Truth;
use crate::corpus::marked_frames::frames_of;
use crate::corpus::marks::MIN_OVERLAP;
use crate::sound::bands::BIRD_FRAME_RATE;
use crate::spot::aim::Reviewed;
use crate::spot::candidates::{Scored, frame_overlap};
use crate::spot::class::ScoreFusion;
use crate::spot::decision::Competition;
use crate::spot::expectation::{EventRate, Expectation};

/// All events of each recorded scene, after the classes have competed and before any threshold.
pub(super) fn events(
    held_out: &[SceneScores],
    fusion: &ScoreFusion,
    scenes: usize,
) -> Vec<Vec<Scored>> {
    let mut events = vec![Vec::new(); scenes];
    for scores in held_out {
        if let Some(scene) = scores.scene {
            events[scene].extend(scores.events(fusion).into_iter().map(|(event, _)| event));
        }
    }
    let compete = |calls| Competition::new().push(calls, u64::MAX);
    events.into_iter().map(compete).collect()
}

/// Those events, for one class.
pub(super) struct Outcomes<'a> {
    pub class: usize,
    pub events: &'a [Vec<Scored>],
    pub data: &'a TrainingData<'a>,
}

impl Outcomes<'_> {
    /// The class's verdicts that have a held-out score. If only a sample of them has, its weights are
    /// scaled up to stand for all.
    pub fn verdicts(&self, own: &[&Reviewed]) -> Vec<ScoredVerdict> {
        let mut verdicts = Vec::new();
        for is_call in [true, false] {
            let is_alike = |row: &Segment| (row.presence == Presence::Present) == is_call;
            let all = Vec::from_iter(own.iter().filter(|one| is_alike(&one.segment)));
            let tried = Vec::from_iter(all.iter().filter_map(|one| {
                let frames = frames_of(&one.segment, self.data.bands.frame_rate());
                Some((self.score_of(one.recording, &frames)?, one.weight))
            }));
            let factor = all.len() as f64 / tried.len() as f64;
            verdicts.extend(tried.into_iter().map(|(score, weight)| ScoredVerdict {
                score,
                is_call,
                weight: factor * weight,
            }));
        }
        verdicts
    }

    /// What to expect if calls are reported from the score `threshold`. `generated` are the class's
    /// scores in the generated test scenes.
    pub fn expectation(
        &self,
        threshold: f64,
        generated: &[&SceneScores],
        fusion: &ScoreFusion,
    ) -> Expectation {
        let (data, calls) = (self.data, &self.data.marked[self.class].calls);
        let scores = calls.iter().filter_map(|call| {
            self.score_of(call.recording, &call.found.description.candidate.frames)
        });
        let scores = Vec::from_iter(scores);
        let of_generated = generated.iter().flat_map(|scores| scores.events(fusion));
        let mut expectation = Expectation {
            held_out_calls: scores.len(),
            held_out_found: scores.iter().filter(|&&score| score >= threshold).count(),
            across_recordings: calls.iter().all(|call| data.folds.is_whole(call.recording)),
            generated: EventRate {
                events: of_generated
                    .filter(|(event, _)| event.score >= threshold)
                    .count(),
                seconds: generated.iter().map(|scores| scores.frames).sum::<u64>() as f64
                    / BIRD_FRAME_RATE,
            },
            ..Expectation::default()
        };
        for ((scene, _), events) in data.recorded.iter().zip(self.events) {
            let (rate, unmarked) = match data.recordings[scene.recording].unmarked() {
                Presence::Absent => (&mut expectation.absent, Truth::Other),
                _ => (&mut expectation.unreviewed, Truth::Unreviewed),
            };
            let is_counted = |event: &&Scored| {
                event.class == self.class
                    && event.score >= threshold
                    && data.truth(scene, self.class, &event.candidate.frames) == unmarked
            };
            rate.events += events.iter().filter(is_counted).count();
            rate.seconds += scene.heard.frames().count() as f64 / data.bands.frame_rate();
        }
        expectation
    }

    /// The held-out score of a sound, or −∞ if no event matches it. `None` if it lies in no scene, or was
    /// never held out.
    fn score_of(&self, recording: usize, frames: &Range<u64>) -> Option<f64> {
        let data = self.data;
        let fold = data.folds.at(recording, frames)?;
        let scene = data.recorded.partition_point(|(scene, _)| {
            (scene.recording, scene.heard.frames().end) <= (recording, frames.start)
        });
        let (own, _) = data.recorded.get(scene)?;
        let is_heard = own.recording == recording && own.heard.frames().contains(&frames.start);
        let hits = self.events[scene].iter().filter(|event| {
            event.class == self.class
                && frame_overlap(frames, &event.candidate.frames) >= MIN_OVERLAP
        });
        let best = hits
            .map(|event| event.score)
            .fold(f64::NEG_INFINITY, f64::max);
        (is_heard && data.marked[self.class].has_calls_outside(fold)).then_some(best)
    }
}
