//! The best paths, and paths drawn at random, when transitions change by frame.

use fearless_simd::{Level, dispatch};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::Varying;
use super::matrices::Matrices;
use crate::infer::{Way, ranked};
use crate::model::dynamics::Input;
use crate::scaled::larger;
use crate::source::read_all;
use crate::vector::{highest, ln_in_place, log_normalise, pick};
use crate::{ArcId, Error, Path, Result, StateId, check};

/// The tables from which paths are traced back. Each has a row for each frame.
pub(super) struct Lattice<'a> {
    initial: &'a [f64],
    matrices: Matrices<'a>,
    /// What a path gains by being in each state: its score, less the logarithm of the total of its
    /// row in the next matrix. Adding a logit then completes a step.
    gains: Vec<f64>,
    /// The logarithm of the weight of the paths to each state, its own gain included.
    reached: Vec<f64>,
}

impl<'a> Lattice<'a> {
    /// With the best path to each state for its weight.
    pub fn new(dynamics: &'a Varying, input: Input<'a>) -> Result<Self> {
        let (states, frames) = (dynamics.initial.len(), input.scores.frame_count());
        check::some("frames", frames)?;
        let mut matrices = Matrices::new(&dynamics.transitions, input.covariates);
        let mut gains: Vec<f64> = read_all(input.scores)?.data.into();
        let mut reached = Vec::with_capacity(gains.len());
        reached.extend(dynamics.initial.iter().map(|p| p.ln()));
        for block in matrices.blocks(1) {
            matrices.make(block.clone())?;
            ln_in_place(&mut matrices.totals);
            let gains = &mut gains[(block.start - 1) * states..][..block.len() * states];
            gains
                .iter_mut()
                .zip(&matrices.totals)
                .for_each(|(gain, total)| *gain -= total);
            reached.resize(block.end * states, 0.0);
            let (rows, logits) = (
                &mut reached[(block.start - 1) * states..],
                &matrices.logits[..],
            );
            dispatch!(Level::new(), _ => unrolled!(states = states => {
                advance(states, logits, gains, rows)
            }));
        }
        let last = (frames - 1) * states;
        (reached[last..].iter_mut().zip(&gains[last..])).for_each(|(best, gain)| *best += gain);
        if highest(&reached[last..]).1 == f64::NEG_INFINITY {
            return Err(Error::Impossible { frames });
        }
        Ok(Self {
            initial: &dynamics.initial,
            matrices,
            gains,
            reached,
        })
    }

    /// Goes back from the last frame, and lets `choose` pick each state by the logarithms of the
    /// ways to the state after it.
    #[inline(always)]
    fn trace(
        &mut self,
        states: usize,
        mut choose: impl FnMut(&mut [f64]) -> usize,
    ) -> Result<Path> {
        let frames = self.gains.len() / states;
        let mut ways = self.reached[(frames - 1) * states..].to_vec();
        let ways = &mut ways[..states];
        let (mut state, mut log_probability) = (choose(ways), 0.0);
        let (mut visited, mut arcs) = (vec![StateId::new(0); frames], vec![ArcId::new(0); frames]);
        for t in (1..frames).rev() {
            let logits = &self.matrices.logits_into(t)?[..states * states];
            let before = &self.reached[(t - 1) * states..][..states];
            (0..states).for_each(|from| ways[from] = before[from] + logits[from * states + state]);
            let from = choose(ways);
            log_probability += logits[from * states + state] + self.gains[t * states + state];
            (visited[t], arcs[t]) = (StateId::new(state), ArcId::new((from + 1) * states + state));
            state = from;
        }
        log_probability += self.initial[state].ln() + self.gains[state];
        (visited[0], arcs[0]) = (StateId::new(state), ArcId::new(state));
        Ok(Path {
            log_probability,
            states: visited,
            arcs,
        })
    }

    pub fn best_path(mut self) -> Result<Path> {
        let first_best = |ways: &mut [f64]| {
            let better =
                |(best, top), (from, &way)| if way > top { (from, way) } else { (best, top) };
            ways.iter()
                .enumerate()
                .fold((0, f64::NEG_INFINITY), better)
                .0
        };
        unrolled!(states = self.initial.len() => { self.trace(states, first_best) })
    }

    pub fn best_paths(mut self, count: usize) -> Result<Vec<Path>> {
        let (states, frames) = (self.initial.len(), self.gains.len() / self.initial.len());
        let last = self.reached[(frames - 1) * states..].iter().enumerate();
        let finishes = Vec::from_iter(last.map(|(state, &score)| (score, (frames, state))));
        // A place is a number of frames emitted, and the state that emitted the last of them.
        let mut ways = |(emitted, state): (usize, usize), ways: &mut Vec<Way<_>>| {
            if emitted == 1 {
                ways.push((0.0, state, (0, 0)));
            } else if emitted > 1 {
                let logits = self.matrices.logits_into(emitted - 1)?;
                let before = self.reached[(emitted - 2) * states..][..states]
                    .iter()
                    .enumerate();
                ways.extend(before.map(|(from, score)| {
                    let cell = from * states + state;
                    (score + logits[cell], states + cell, (emitted - 1, from))
                }));
            }
            Ok(())
        };
        let path = |(log_probability, arcs): (f64, Vec<usize>)| Path {
            log_probability,
            states: arcs.iter().map(|arc| StateId::new(arc % states)).collect(),
            arcs: arcs.into_iter().map(ArcId::new).collect(),
        };
        Ok(ranked(finishes, &mut ways, count, frames)?
            .into_iter()
            .map(path)
            .collect())
    }
}

/// Adds the gains to all but the last of `rows`, and fills in each next one without its own.
#[inline(always)]
fn advance(states: usize, logits: &[f64], gains: &[f64], rows: &mut [f64]) {
    let frames = logits
        .chunks_exact(states * states)
        .zip(gains.chunks_exact(states));
    for (t, (logits, gains)) in frames.enumerate() {
        let (before, after) = rows[t * states..][..2 * states].split_at_mut(states);
        for (from, row) in logits.chunks_exact(states).enumerate() {
            before[from] += gains[from];
            let score = before[from];
            for (best, logit) in after.iter_mut().zip(row) {
                *best = if from == 0 {
                    score + logit
                } else {
                    larger(score + logit, *best)
                };
            }
        }
    }
}

/// Forward filtering, then backward sampling.
pub(super) fn sample_paths(
    dynamics: &Varying,
    input: Input<'_>,
    count: usize,
    seed: u64,
) -> Result<Vec<Path>> {
    check::paths(count, input.scores.frame_count())?;
    let (mut lattice, mut filtered) = (Lattice::new(dynamics, input)?, Vec::new());
    dynamics.exact_forward(input, &mut Vec::new(), Some(&mut filtered))?;
    let states = dynamics.initial.len();
    lattice.reached = filtered.into_iter().map(|value| value.ln()).collect();
    for block in lattice.matrices.blocks(1) {
        let rows = lattice.reached[(block.start - 1) * states..].iter_mut();
        lattice.matrices.make(block)?;
        rows.zip(&lattice.matrices.totals)
            .for_each(|(log, total)| *log -= total.ln());
    }
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut draw = |ways: &mut [f64]| {
        log_normalise(ways);
        pick(ways.iter().map(|log| log.exp()), rng.random())
    };
    (0..count)
        .map(|_| lattice.trace(states, &mut draw))
        .collect()
}
