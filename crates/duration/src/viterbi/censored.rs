//! The best first and last visit of a sequence that begins or ends inside one.
//!
//! Each is weighted by its *survival*: the probability of lasting at least as long as is seen. The
//! first visit has a known start and the last a known end, so each needs only one more token for
//! each segment.

use birdsong_hmm::textbook::log_add;

use super::Plan;
use super::history::{Survivor, Tag};
use crate::duration::{Structure, SubStates};

const IMPOSSIBLE: f64 = f64::NEG_INFINITY;
/// Survivals are worked out for this many lengths at a time.
const CHUNK: u64 = 256;

/// One segment of a model with censoring.
#[derive(Debug)]
pub(super) struct CensoredSegment {
    slot: usize,
    emission: usize,
    structure: Structure,
    chain: SubStates,
}

impl CensoredSegment {
    pub fn new(slot: usize, emission: usize, structure: Structure) -> Self {
        Self {
            slot,
            emission,
            chain: structure.sub_states(structure.states()),
            structure,
        }
    }

    /// The log-weight of one visit that is censored at both ends of a sequence of this length. It
    /// is the sum of the survivals from `frames` on.
    fn log_covering(&self, frames: u64) -> f64 {
        let alive = self.structure.log_alive(&self.chain, frames).into_iter();
        let ways = alive
            .zip(self.chain.remainders())
            .map(|(log, rest)| log + rest.mean.ln_1p());
        ways.fold(IMPOSSIBLE, log_add)
    }
}

/// The log-probability of lasting at least so long, for one chunk of lengths.
#[derive(Debug, Clone, Default)]
struct Survivals {
    first: u64,
    logs: Vec<f64>,
}

impl Survivals {
    /// `frames` is at least 1.
    fn get(&mut self, segment: &CensoredSegment, frames: u64) -> f64 {
        let first = (frames - 1) / CHUNK * CHUNK + 1;
        if self.first != first {
            let beyond = segment.structure.log_alive(&segment.chain, first + CHUNK);
            let mut survival = beyond.into_iter().fold(IMPOSSIBLE, log_add);
            self.logs.resize(CHUNK as usize, 0.0);
            for (index, log) in self.logs.iter_mut().enumerate().rev() {
                survival = log_add(survival, segment.structure.log_pmf(first + index as u64));
                *log = survival;
            }
            self.first = first;
        }
        self.logs[(frames - first) as usize]
    }
}

#[derive(Debug, Clone)]
struct Token {
    score: f64,
    tag: Tag,
    survivals: Survivals,
}

/// For each segment, the visit that the sequence began inside, and the best visit that it ends
/// inside. The score of the last includes its survival, and that of the first does not yet.
#[derive(Debug, Clone)]
pub(super) struct CensoredVisits {
    first: Vec<Token>,
    last: Vec<Token>,
    /// The length of the sequence, if that is known and its last visit is censored.
    length: Option<u64>,
}

impl CensoredVisits {
    pub fn new(plan: &Plan, length: Option<u64>) -> Self {
        let none = Token {
            score: IMPOSSIBLE,
            tag: 0,
            survivals: Survivals::default(),
        };
        let tokens = vec![none; plan.censored.len()];
        Self {
            first: tokens.clone(),
            last: tokens,
            length: length.filter(|_| plan.censoring.last),
        }
    }

    /// Ends each censored first visit at boundary `now`, if that scores better than the slot's
    /// other exit.
    #[inline(never)]
    pub fn end_first(&mut self, plan: &Plan, now: u64, scores: &mut [f64], tags: &mut [u32]) {
        for (segment, token) in plan
            .censored
            .iter()
            .zip(&mut self.first)
            .filter(|(_, token)| token.score > IMPOSSIBLE)
        {
            let score = token.score + token.survivals.get(segment, now);
            if score > scores[segment.slot] {
                (scores[segment.slot], tags[segment.slot]) = (score, token.tag as u32);
            }
        }
    }

    /// Takes frame `now`, given the network's values before it. If the first visit is censored,
    /// no other may begin with the first frame, so those values are then cleared.
    #[inline(never)]
    pub fn advance(&mut self, plan: &Plan, now: u64, tag: Tag, values: &mut [f64], frame: &[f64]) {
        let opens_inside = now == 0 && plan.censoring.first;
        for ((segment, first), last) in plan
            .censored
            .iter()
            .zip(&mut self.first)
            .zip(&mut self.last)
        {
            let entry = plan.network.entries[segment.slot];
            let mut score = values[entry.value] + entry.weight;
            if opens_inside {
                score -= segment.structure.moments().0.ln();
                (first.score, first.tag) = (score, tag);
            }
            if let Some(length) = self.length.filter(|_| score > last.score) {
                score += if opens_inside {
                    segment.log_covering(length)
                } else {
                    last.survivals.get(segment, length - now)
                };
                if score > last.score {
                    (last.score, last.tag) = (score, tag);
                }
            }
            first.score += frame[segment.emission];
            last.score += frame[segment.emission];
        }
        if opens_inside {
            values.fill(IMPOSSIBLE);
        }
    }

    pub fn for_each_survivor(
        &mut self,
        plan: &Plan,
        now: u64,
        visit: &mut impl FnMut(Survivor<'_>),
    ) {
        for ((segment, first), last) in plan
            .censored
            .iter()
            .zip(&mut self.first)
            .zip(&mut self.last)
        {
            let survival = if first.score > IMPOSSIBLE {
                first.survivals.get(segment, now)
            } else {
                0.0
            };
            for (token, survival) in [(first, survival), (last, 0.0)] {
                let best_case = token.score + survival;
                if best_case > IMPOSSIBLE {
                    visit(Survivor {
                        slot: segment.slot,
                        score: &mut token.score,
                        tag: &mut token.tag,
                        best_case,
                    });
                } else {
                    token.score = IMPOSSIBLE;
                }
            }
        }
    }

    /// The score, the slot and the tag of the best last visit, if the length was known.
    pub fn best_last(&self, plan: &Plan) -> Option<(f64, usize, Tag)> {
        let visits = plan
            .censored
            .iter()
            .zip(&self.last)
            .map(|(segment, token)| (token.score, segment.slot, token.tag));
        self.length.and(visits.max_by(|a, b| a.0.total_cmp(&b.0)))
    }
}
