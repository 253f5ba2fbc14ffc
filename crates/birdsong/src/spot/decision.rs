//! Chooses among overlapping candidates, weighs each by the sounds around it, and lets the classes
//! compete for it.

use birdsong_io::Band;

use super::candidates::Scored;
use super::class::ScoreFusion;
use super::neighbours::{Neighbourhood, Placed, shared_frames};
use crate::learn::logistic::log_sum_exp;

/// Sounds within this many frames before and after a call are its neighbours.
pub(super) const BEFORE_FRAMES: u64 = 600;
pub(super) const AFTER_FRAMES: u64 = 200;
/// A neighbour has full weight if it is at most `NEAR_DB` fainter than the call, and none if it is
/// `FAR_DB` fainter, since it is then another bird.
const NEAR_DB: f32 = 5.0;
const FAR_DB: f32 = 15.0;
/// The difference between a neighbour's score and the call's is clamped to this.
const MAX_DIFFERENCE: f64 = 10.0;

/// Suppresses one class's overlapping candidates, and smooths the scores of the rest over time.
#[derive(Debug)]
pub(super) struct Decision {
    company_weight: f64,
    rival_share: f64,
    rivals: Neighbourhood<Scored>,
    neighbours: Neighbourhood<Scored>,
}

impl Decision {
    pub fn new(fusion: &ScoreFusion) -> Self {
        Self {
            company_weight: fusion.company_weight,
            rival_share: fusion.rival_share,
            rivals: Neighbourhood::new(0, 0),
            neighbours: Neighbourhood::new(BEFORE_FRAMES, AFTER_FRAMES),
        }
    }

    /// No call that is still to come starts before this frame.
    pub fn settled(&self) -> u64 {
        self.neighbours.settled()
    }

    /// Takes candidates, after which none will start before `settled`, and returns those that
    /// are now certain to stay, with their final scores.
    pub fn push(&mut self, scored: Vec<Scored>, settled: u64) -> Vec<Scored> {
        let winners = self.rivals.push(scored, settled, |own, others| {
            (!others
                .iter()
                .any(|other| beats(other, own, self.rival_share)))
            .then(|| own.clone())
        });
        self.neighbours
            .push(winners, self.rivals.settled(), |own, others| {
                Some(Scored {
                    score: own.score + self.company_weight * lead_of_neighbours(own, others),
                    ..own.clone()
                })
            })
    }
}

/// Whether two candidates are the same sound, and the first scores higher. Two of the decoder's
/// are always different sounds.
fn beats(winner: &Scored, loser: &Scored, rival_share: f64) -> bool {
    let (a, b) = (winner.frames(), loser.frames());
    let shorter = (a.end - a.start).min(b.end - b.start);
    !(winner.candidate.is_decoded && loser.candidate.is_decoded)
        && shared_frames(a, b) as f64 > rival_share * shorter as f64
        && (winner.score, a.start, a.end) > (loser.score, b.start, b.end)
}

/// How much higher the sounds around a call score than it does. Birds call in bouts, whereas a
/// note of another bird's song that happens to fit stands among notes that do not.
fn lead_of_neighbours(own: &Scored, others: &[&Scored]) -> f64 {
    let (mut lead, mut total) = (0.0, 1.0);
    for other in others {
        let nearness = (other.peak_db - own.peak_db + FAR_DB) / (FAR_DB - NEAR_DB);
        let weight = f64::from(nearness.clamp(0.0, 1.0));
        lead += weight * (other.score - own.score).clamp(-MAX_DIFFERENCE, MAX_DIFFERENCE);
        total += weight;
    }
    lead / total
}

/// Lets the classes compete for a sound. One bird made it, so its odds of being a class are divided
/// by one plus the odds of the likelier classes that cover it.
#[derive(Debug)]
pub(super) struct Competition(Neighbourhood<Scored>);

impl Competition {
    pub fn new() -> Self {
        Self(Neighbourhood::new(0, 0))
    }

    /// No call that is still to come starts before this frame.
    pub fn settled(&self) -> u64 {
        self.0.settled()
    }

    /// As [`Decision::push`], for the calls of all classes with their reported scores.
    pub fn push(&mut self, calls: Vec<Scored>, settled: u64) -> Vec<Scored> {
        self.0.push(calls, settled, |own, others| {
            let rivals = others.iter().filter(|other| claims(other, own));
            let log_odds = Vec::from_iter(rivals.map(|rival| rival.score).chain([0.0]));
            Some(Scored {
                score: own.score - log_sum_exp(&log_odds),
                ..own.clone()
            })
        })
    }
}

/// Whether a likelier call of another class covers most of this one, in time and in pitch.
fn claims(rival: &Scored, own: &Scored) -> bool {
    let covers = |(rival, own): (Band, Band)| {
        let shared = rival.high_hz.min(own.high_hz) / rival.low_hz.max(own.low_hz);
        shared * shared >= own.high_hz / own.low_hz
    };
    rival.class != own.class
        && (rival.score, rival.class) > (own.score, own.class)
        && 2 * shared_frames(rival.frames(), own.frames()) > own.frames().end - own.frames().start
        && rival.band.zip(own.band).is_some_and(covers)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spot::candidates::Candidate;

    #[test]
    fn a_call_loses_to_a_likelier_class_only_where_both_are_one_sound() {
        let call = |class, frames, (low_hz, high_hz), score| Scored {
            class,
            candidate: Candidate::marked(frames),
            score,
            peak_db: 20.0,
            band: Some(Band { low_hz, high_hz }),
        };
        let calls = vec![
            call(0, 10..40, (2e3, 3e3), 3f64.ln()),
            call(1, 12..40, (2e3, 3.2e3), 2f64.ln()),
            call(2, 14..40, (6e3, 8e3), 0.5),
            call(3, 35..70, (2e3, 3e3), 0.5),
        ];
        let calls = Competition::new().push(calls, u64::MAX);
        // Odds of 2 against other sound's 1 and the first class's 3.
        for (call, expected) in calls.iter().zip([3f64.ln(), 0.5f64.ln(), 0.5, 0.5]) {
            approx::assert_abs_diff_eq!(call.score, expected, epsilon = 1e-12);
        }
    }
}
