//! Unfinished visits, for censoring and for sampling: which sub-state one is in, and how long it
//! will go on.

use birdsong_hmm::rand::{Rng, RngExt};
use birdsong_hmm::textbook::log_add;

use super::Structure;

const IMPOSSIBLE: f64 = f64::NEG_INFINITY;

/// A duration as a chain that is entered at its first sub-state. After each frame a visit stays,
/// moves on or ends. A stack's sub-states are ages, and a compound's are counted as it enters them.
#[derive(Debug, Clone)]
pub(crate) struct SubStates {
    /// The log-probability that a visit gets to each.
    pub log_reached: Vec<f64>,
    /// The probability of staying in each.
    pub stay: Vec<f64>,
}

/// The moments of R, the number of frames that a visit has yet to last.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Remainder {
    pub mean: f64,
    /// The expectation of the triangular number R(R + 1)/2.
    pub triangle: f64,
}

impl Structure {
    /// The chain with `height` sub-states, which is at least as many as the duration has.
    pub fn sub_states(&self, height: usize) -> SubStates {
        let mut log_reached = vec![IMPOSSIBLE; height];
        let (mut stay, mut beyond) = (vec![0.0; height], IMPOSSIBLE);
        for count in (1..=height).rev() {
            let last_here = match self {
                Self::Stack(stack) if count == height => {
                    stay[count - 1] = stack.tail_loop;
                    stack.log_pmf(count) - (-stack.tail_loop).ln_1p()
                }
                Self::Stack(stack) => stack.log_pmf(count),
                Self::Compound(compound) => {
                    stay[count - 1] = compound.self_loop;
                    compound.log_sub_states(count as u64)
                }
            };
            beyond = log_add(beyond, last_here);
            log_reached[count - 1] = beyond;
        }
        SubStates { log_reached, stay }
    }

    /// The log-probability that a visit is in each of `chain`'s sub-states at its `age`th frame.
    pub fn log_alive(&self, chain: &SubStates, age: u64) -> Vec<f64> {
        let height = chain.stay.len() as u64;
        let alive = |(count, reached): (u64, &f64)| match self {
            _ if count > age => IMPOSSIBLE,
            Self::Compound(compound) => reached + compound.log_in_sub_state(count, age),
            Self::Stack(_) if count == age => *reached,
            Self::Stack(stack) if count == height => {
                reached + (age - count) as f64 * stack.tail_loop.ln()
            }
            Self::Stack(_) => IMPOSSIBLE,
        };
        (1..).zip(&chain.log_reached).map(alive).collect()
    }
}

impl SubStates {
    /// The probability that a visit which leaves a sub-state goes on to the next.
    pub fn goes_on(&self, index: usize) -> f64 {
        match self.log_reached.get(index + 1) {
            Some(&next) if next > IMPOSSIBLE => (next - self.log_reached[index]).exp(),
            _ => 0.0,
        }
    }

    /// For each sub-state, the remainder of a visit that has just emitted a frame there.
    pub fn remainders(&self) -> Vec<Remainder> {
        let mut all = vec![Remainder::default(); self.stay.len()];
        let mut next = Remainder::default();
        for (index, own) in all.iter_mut().enumerate().rev() {
            let (loops, onward) = (
                self.stay[index] / (1.0 - self.stay[index]),
                self.goes_on(index),
            );
            own.mean = loops + onward * (1.0 + next.mean);
            own.triangle = loops * (1.0 + own.mean) + onward * (1.0 + next.mean + next.triangle);
            next = *own;
        }
        all
    }

    /// The share of all frames that each sub-state emits.
    pub fn occupancy(&self) -> Vec<f64> {
        let frames = self
            .log_reached
            .iter()
            .zip(&self.stay)
            .map(|(log, stay)| log.exp() / (1.0 - stay));
        let total: f64 = frames.clone().sum();
        frames.map(|frames| frames / total).collect()
    }

    /// Draws the number of frames from entering a sub-state to the end of the visit.
    pub fn sample_from(&self, first: usize, rng: &mut dyn Rng) -> u64 {
        let mut frames = 0;
        for (index, &stay) in self.stay.iter().enumerate().skip(first) {
            let loops = if stay > 0.0 {
                (1.0 - rng.random::<f64>()).ln() / stay.ln()
            } else {
                0.0
            };
            frames += 1 + loops as u64;
            if rng.random::<f64>() >= self.goes_on(index) {
                break;
            }
        }
        frames
    }
}
