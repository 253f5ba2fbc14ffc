//! The best first and last visit of a sequence that begins or ends inside one.
//!
//! Each is weighed by the probability of lasting at least as long as it is seen. The first has a
//! known start and the last a known end, so each needs only one more token for a segment.

use birdsong_hmm::textbook::log_add;

use super::Plan;
use super::history::Tag;
use super::trellis::Survivor;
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

    /// The logarithm of the sum of the survivals from `frames` on: all the ways for one visit to
    /// cover a sequence of that length.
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
    fn get(&mut self, law: &CensoredSegment, frames: u64) -> f64 {
        let first = (frames - 1) / CHUNK * CHUNK + 1;
        if self.first != first {
            let beyond = law.structure.log_alive(&law.chain, first + CHUNK);
            let mut survival = beyond.into_iter().fold(IMPOSSIBLE, log_add);
            self.logs.resize(CHUNK as usize, 0.0);
            for (index, log) in self.logs.iter_mut().enumerate().rev() {
                survival = log_add(survival, law.structure.log_pmf(first + index as u64));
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

/// For each segment, the visit that the sequence began inside, with its duration still to pay,
/// and the best one that it ends inside, with its duration paid.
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
        let tokens = vec![none; plan.cuts.len()];
        Self {
            first: tokens.clone(),
            last: tokens,
            length: length.filter(|_| plan.censoring.last),
        }
    }

    /// Lets the first visits end at boundary `now`, where they beat the slots' other exits.
    #[inline(never)]
    pub fn end_first(&mut self, plan: &Plan, now: u64, scores: &mut [f64], tags: &mut [u32]) {
        for (law, token) in plan
            .cuts
            .iter()
            .zip(&mut self.first)
            .filter(|(_, token)| token.score > IMPOSSIBLE)
        {
            let score = token.score + token.survivals.get(law, now);
            if score > scores[law.slot] {
                (scores[law.slot], tags[law.slot]) = (score, token.tag as u32);
            }
        }
    }

    /// Takes frame `now`, given the network's values before it. If the first visit is censored,
    /// no other may begin with the first frame, so those values are then cleared.
    #[inline(never)]
    pub fn advance(&mut self, plan: &Plan, now: u64, tag: Tag, values: &mut [f64], frame: &[f64]) {
        let opens_inside = now == 0 && plan.censoring.first;
        for ((law, first), last) in plan.cuts.iter().zip(&mut self.first).zip(&mut self.last) {
            let entry = plan.network.entries[law.slot];
            let mut score = values[entry.value] + entry.weight;
            if opens_inside {
                score -= law.structure.moments().0.ln();
                (first.score, first.tag) = (score, tag);
            }
            if let Some(length) = self.length.filter(|_| score > last.score) {
                score += if opens_inside {
                    law.log_covering(length)
                } else {
                    last.survivals.get(law, length - now)
                };
                if score > last.score {
                    (last.score, last.tag) = (score, tag);
                }
            }
            first.score += frame[law.emission];
            last.score += frame[law.emission];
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
        for ((law, first), last) in plan.cuts.iter().zip(&mut self.first).zip(&mut self.last) {
            let unpaid = if first.score > IMPOSSIBLE {
                first.survivals.get(law, now)
            } else {
                0.0
            };
            for (token, unpaid) in [(first, unpaid), (last, 0.0)] {
                let prospect = token.score + unpaid;
                if prospect > IMPOSSIBLE {
                    visit(Survivor {
                        slot: law.slot,
                        score: &mut token.score,
                        tag: &mut token.tag,
                        prospect,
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
            .cuts
            .iter()
            .zip(&self.last)
            .map(|(law, token)| (token.score, law.slot, token.tag));
        self.length.and(visits.max_by(|a, b| a.0.total_cmp(&b.0)))
    }
}
