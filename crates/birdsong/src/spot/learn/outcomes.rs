//! How the finished classes do on the recordings, where each fold is scored without it.

use std::ops::Range;

use birdsong_io::{Presence, Segment};

use super::searched::Truth;
use super::survey::Survey;
use super::threshold::HeldOut;
use super::trial::Trial;
use crate::corpus::marked_frames::frames_of;
use crate::corpus::marks::MIN_OVERLAP;
use crate::sound::bands::BIRD_FRAME_RATE;
use crate::spot::candidates::frame_overlap;
use crate::spot::class::Fusion;
use crate::spot::decision::{Competition, Scored};
use crate::spot::expectation::{EventRate, Expectation};
use crate::spot::verdicts::Reviewed;

/// The events of each recorded scene at no threshold, once the classes have competed.
pub(super) fn events(trials: &[Trial], fusion: &Fusion, scenes: usize) -> Vec<Vec<Scored>> {
    let mut events = vec![Vec::new(); scenes];
    for trial in trials {
        if let Some(scene) = trial.scene {
            events[scene].extend(trial.events(fusion).into_iter().map(|(event, _)| event));
        }
    }
    let compete = |calls| Competition::new().push(calls, u64::MAX);
    events.into_iter().map(compete).collect()
}

/// Those events, as one class sees them.
pub(super) struct Outcomes<'a> {
    pub class: usize,
    pub events: &'a [Vec<Scored>],
    pub survey: &'a Survey<'a>,
}

impl Outcomes<'_> {
    /// The class's verdicts that were listened to and held out. Of very many only a sample is,
    /// which then stands for all.
    pub fn verdicts(&self, own: &[&Reviewed]) -> Vec<HeldOut> {
        let mut verdicts = Vec::new();
        for is_call in [true, false] {
            let is_alike = |row: &Segment| (row.presence == Presence::Present) == is_call;
            let all = Vec::from_iter(own.iter().filter(|one| is_alike(&one.segment)));
            let tried = Vec::from_iter(all.iter().filter_map(|one| {
                let frames = frames_of(&one.segment, self.survey.bands.frame_rate());
                Some((self.score_of(one.recording, &frames)?, one.weight))
            }));
            let factor = all.len() as f64 / tried.len() as f64;
            verdicts.extend(tried.into_iter().map(|(score, weight)| HeldOut {
                score,
                is_call,
                weight: factor * weight,
            }));
        }
        verdicts
    }

    /// If calls are reported from the score `threshold`. `generated` are the class's trials on
    /// generated sounds.
    pub fn expectation(
        &self,
        threshold: f64,
        generated: &[&Trial],
        fusion: &Fusion,
    ) -> Expectation {
        let (survey, calls) = (self.survey, &self.survey.marked[self.class].calls);
        let scores = calls.iter().filter_map(|call| {
            self.score_of(call.recording, &call.found.description.candidate.frames)
        });
        let scores = Vec::from_iter(scores);
        let of_generated = generated.iter().flat_map(|trial| trial.events(fusion));
        let mut expectation = Expectation {
            held_out_calls: scores.len(),
            held_out_found: scores.iter().filter(|&&score| score >= threshold).count(),
            across_recordings: calls
                .iter()
                .all(|call| survey.folds.is_whole(call.recording)),
            generated: EventRate {
                events: of_generated
                    .filter(|(event, _)| event.score >= threshold)
                    .count(),
                seconds: generated.iter().map(|trial| trial.frames).sum::<u64>() as f64
                    / BIRD_FRAME_RATE,
            },
            ..Expectation::default()
        };
        for ((scene, _), events) in survey.recorded.iter().zip(self.events) {
            let (rate, unmarked) = match survey.recordings[scene.recording].unmarked() {
                Presence::Absent => (&mut expectation.absent, Truth::Other),
                _ => (&mut expectation.unreviewed, Truth::Unreviewed),
            };
            let is_counted = |event: &&Scored| {
                event.class == self.class
                    && event.score >= threshold
                    && survey.truth(scene, self.class, &event.candidate.frames) == unmarked
            };
            rate.events += events.iter().filter(is_counted).count();
            rate.seconds += scene.heard.frames().count() as f64 / survey.bands.frame_rate();
        }
        expectation
    }

    /// The score of a sound that was listened to and held out. It is −∞ if no event matches.
    fn score_of(&self, recording: usize, frames: &Range<u64>) -> Option<f64> {
        let survey = self.survey;
        let fold = survey.folds.at(recording, frames)?;
        let scene = survey.recorded.partition_point(|(scene, _)| {
            (scene.recording, scene.heard.frames().end) <= (recording, frames.start)
        });
        let (own, _) = survey.recorded.get(scene)?;
        let is_heard = own.recording == recording && own.heard.frames().contains(&frames.start);
        let hits = self.events[scene].iter().filter(|event| {
            event.class == self.class
                && frame_overlap(frames, &event.candidate.frames) >= MIN_OVERLAP
        });
        let best = hits
            .map(|event| event.score)
            .fold(f64::NEG_INFINITY, f64::max);
        (is_heard && survey.marked[self.class].outlasts(fold)).then_some(best)
    }
}
