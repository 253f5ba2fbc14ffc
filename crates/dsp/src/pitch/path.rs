//! A smooth path through the periodogram, by dynamic programming (thesis §4.2.2).

use std::{collections::VecDeque, ops::Range};

use super::{Estimate, als::Als, foreground::Foreground};
use crate::{
    StftSettings,
    math::{TINY_POWER, decibels, interpolate_peak, largest},
};

/// A bin's score is its level in dB relative to the frame's peak, limited to this far below.
const MAX_LOSS_DB: f32 = 20.0;
/// The penalty for moving by an octave, in dB × seconds. It equals being 25 dB under the peak for
/// one frame of 5 ms.
const OCTAVE_COST: f32 = 0.125;
/// A frame's pitch is decided once the search is at least this far past it.
const LOOK_AHEAD_SECONDS: f32 = 0.25;

#[derive(Debug, Clone)]
struct Step {
    /// For each state, the state before it on its best path.
    backpointers: Vec<usize>,
    power: Vec<f32>,
    recorded: Vec<f32>,
}

/// Viterbi's algorithm with a state for each bin.
#[derive(Debug, Clone)]
pub(super) struct SmoothPath {
    bins: Range<usize>,
    /// The cost of moving from each state to the next one up.
    move_costs: Vec<f32>,
    scores: Vec<f32>,
    look_ahead: usize,
    steps: VecDeque<Step>,
}

impl SmoothPath {
    pub(super) fn new(stft: &StftSettings, bins: Range<usize>) -> Self {
        let per_octave = OCTAVE_COST * stft.frame_rate() as f32;
        Self {
            move_costs: bins
                .clone()
                .map(|bin| per_octave * (1.0 + 1.0 / bin.max(1) as f32).log2())
                .collect(),
            scores: vec![0.0; bins.len()],
            bins,
            look_ahead: stft.frames_in(LOOK_AHEAD_SECONDS).max(1),
            steps: VecDeque::new(),
        }
    }

    pub(super) fn push(&mut self, frame: &Foreground, als: &Als, sink: &mut dyn FnMut(Estimate)) {
        // The penalty for a jump is the sum of those for its single steps, so one sweep up and one
        // down find every state's best predecessor, as in a distance transform.
        let mut backpointers: Vec<usize> = (0..self.scores.len()).collect();
        let pairs = (1..self.scores.len()).map(|upper| (upper - 1, upper));
        for (from, to) in pairs
            .clone()
            .chain(pairs.rev().map(|(lower, upper)| (upper, lower)))
        {
            let moved = self.scores[from] - self.move_costs[from.min(to)];
            if moved > self.scores[to] {
                (self.scores[to], backpointers[to]) = (moved, backpointers[from]);
            }
        }
        let salience = &frame.layer().salience[self.bins.clone()];
        let (peak, lead) = (
            largest(salience).max(TINY_POWER),
            self.scores[self.best_state()],
        );
        for (score, salience) in self.scores.iter_mut().zip(salience) {
            *score += decibels(salience / peak).max(-MAX_LOSS_DB) - lead;
        }
        self.steps.push_back(Step {
            backpointers,
            power: frame.power.clone(),
            recorded: frame.layer().recorded.clone(),
        });
        if self.steps.len() == 2 * self.look_ahead {
            self.settle(self.look_ahead, als, sink);
        }
    }

    pub(super) fn finish(&mut self, als: &Als, sink: &mut dyn FnMut(Estimate)) {
        self.settle(self.steps.len(), als, sink);
    }

    fn best_state(&self) -> usize {
        (0..self.scores.len())
            .max_by(|&a, &b| self.scores[a].total_cmp(&self.scores[b]))
            .unwrap_or(0)
    }

    /// Traces the best path back, and passes its oldest `count` frames to `sink`.
    fn settle(&mut self, count: usize, als: &Als, sink: &mut dyn FnMut(Estimate)) {
        let back = |state: &mut usize, step: &Step| {
            Some(std::mem::replace(state, step.backpointers[*state]))
        };
        let states: Vec<usize> = self
            .steps
            .iter()
            .rev()
            .scan(self.best_state(), back)
            .collect();
        for (step, state) in self.steps.drain(..count).zip(states.iter().rev()) {
            sink(als.at(
                &step.recorded,
                interpolate_peak(&step.power, self.bins.start + state),
            ));
        }
    }
}
