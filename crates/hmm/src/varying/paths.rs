//! The best paths, and paths drawn at random, when transitions change by frame.

use std::borrow::Cow;
use std::hint::select_unpredictable;

use fearless_simd::{Level, dispatch};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::Varying;
use super::matrices::Matrices;
use crate::infer::{Way, ranked};
use crate::model::input::Input;
use crate::vector::{highest, larger, ln_in_place, log_normalise, pick};
use crate::{ArcId, Error, Path, Result, StateId, check};

/// One block of the Viterbi recursion. Each table has a row for each frame.
struct Block<'a> {
    /// Each state's log-likelihood, plus the logarithm of the normalising factor of its row in the
    /// next matrix. A step then only has to add a logit.
    gains: &'a [f64],
    /// The score of the best path to each state, its own gain included.
    reached: &'a [f64],
    /// For each state at the next frame, the best state to come from. The last frame has none.
    pointers: &'a [u16],
}

/// Runs the Viterbi recursion, passes each block to `visit`, and returns the best last state with
/// its score.
fn sweep(
    dynamics: &Varying,
    input: Input<'_>,
    visit: &mut dyn FnMut(Block<'_>),
) -> Result<(usize, f64)> {
    let (states, frames) = (dynamics.state_count(), input.scores.frame_count());
    check::some("frames", frames)?;
    check::table(states, frames)?;
    let mut matrices = Matrices::new(&dynamics.transitions, input.covariates);
    let mut rows = Vec::from_iter(dynamics.first(&input.covariates)?.iter().map(|p| p.ln()));
    let (mut gains, mut pointers) = (Vec::new(), Vec::new());
    for block in matrices.blocks(1) {
        let size = block.len() * states;
        gains.resize(size, 0.0);
        pointers.resize(size, 0);
        rows.resize(size + states, 0.0);
        input
            .scores
            .read_checked(block.start - 1..block.end - 1, &mut gains)?;
        matrices.make(block)?;
        ln_in_place(&mut matrices.scales);
        dispatch!(Level::new(), _ => {
            gains.iter_mut().zip(&matrices.scales).for_each(|(gain, scale)| *gain += scale);
            unrolled!(states = states, up to 8 => {
                advance(states, &matrices.logits, &gains, &mut rows, &mut pointers)
            })
        });
        visit(Block {
            gains: &gains,
            reached: &rows[..size],
            pointers: &pointers,
        });
        rows.drain(..size);
    }
    gains.resize(states, 0.0);
    input.scores.read_checked(frames - 1..frames, &mut gains)?;
    rows.iter_mut()
        .zip(&gains)
        .for_each(|(best, gain)| *best += gain);
    visit(Block {
        gains: &gains,
        reached: &rows,
        pointers: &[],
    });
    Some(highest(&rows))
        .filter(|best| best.1 > f64::NEG_INFINITY)
        .ok_or(Error::Impossible { frames })
}

/// The recursion over one block. It adds each frame's gains to its row, and fills the next row with
/// the best score into each state.
#[inline(always)]
fn advance(states: usize, logits: &[f64], gains: &[f64], rows: &mut [f64], pointers: &mut [u16]) {
    let frames = logits
        .chunks_exact(states * states)
        .zip(gains.chunks_exact(states));
    for (t, ((logits, gains), pointers)) in
        frames.zip(pointers.chunks_exact_mut(states)).enumerate()
    {
        let (before, after) = rows[t * states..][..2 * states].split_at_mut(states);
        for (from, row) in logits.chunks_exact(states).enumerate() {
            before[from] += gains[from];
            let score = before[from];
            for ((best, pointer), logit) in after.iter_mut().zip(&mut *pointers).zip(row) {
                let wins = from == 0 || score + logit > *best;
                *pointer = select_unpredictable(wins, from as u16, *pointer);
                *best = if from == 0 {
                    score + logit
                } else {
                    larger(score + logit, *best)
                };
            }
        }
    }
}

/// The path through these states, of which there are `count` in the model.
fn path_through(states: Vec<StateId>, count: usize, log_probability: f64) -> Path {
    let switches = states
        .windows(2)
        .map(|pair| (pair[0].index() + 1) * count + pair[1].index());
    let arcs = std::iter::once(states[0].index())
        .chain(switches)
        .map(ArcId::new)
        .collect();
    Path {
        log_probability,
        states,
        arcs,
    }
}

pub(super) fn best_path(dynamics: &Varying, input: Input<'_>) -> Result<Path> {
    let (count, mut pointers) = (dynamics.state_count(), Vec::new());
    let (mut state, score) = sweep(dynamics, input, &mut |block| {
        pointers.extend_from_slice(block.pointers)
    })?;
    let mut states = vec![StateId::new(state); input.scores.frame_count()];
    for (earlier, pointers) in states.iter_mut().zip(pointers.chunks_exact(count)).rev() {
        state = pointers[state].into();
        *earlier = StateId::new(state);
    }
    Ok(path_through(states, count, score))
}

/// The tables of a whole sweep, as in [`Block`], from which other paths are traced back.
pub(super) struct Lattice<'a> {
    initial: Cow<'a, [f64]>,
    matrices: Matrices<'a>,
    gains: Vec<f64>,
    reached: Vec<f64>,
}

impl<'a> Lattice<'a> {
    pub fn new(dynamics: &'a Varying, input: Input<'a>) -> Result<Self> {
        let (mut gains, mut reached) = (Vec::new(), Vec::new());
        sweep(dynamics, input, &mut |block| {
            gains.extend_from_slice(block.gains);
            reached.extend_from_slice(block.reached);
        })?;
        let matrices = Matrices::new(&dynamics.transitions, input.covariates);
        Ok(Self {
            initial: dynamics.first(&input.covariates)?,
            matrices,
            gains,
            reached,
        })
    }

    /// Draws a path backwards from the last frame. Each state is drawn in proportion to its
    /// filtered probability times its transition to the state after it.
    fn draw(&mut self, rng: &mut Xoshiro256PlusPlus) -> Result<Path> {
        let (count, frames) = (self.initial.len(), self.gains.len() / self.initial.len());
        let (mut states, mut logits) = (vec![StateId::new(0); frames], vec![0.0; frames]);
        let (mut column, mut ways) = (vec![0.0; count], vec![0.0; count]);
        for t in (0..frames).rev() {
            (0..count).for_each(|from| ways[from] = self.reached[t * count + from] + column[from]);
            log_normalise(&mut ways);
            let state = pick(ways.iter().map(|log| log.exp()), rng.random());
            (states[t], logits[t]) = (StateId::new(state), column[state]);
            if t > 0 {
                let matrix = self.matrices.logits_into(t)?;
                (0..count).for_each(|from| column[from] = matrix[from * count + state]);
            }
        }
        let step = |sum: f64, t: usize| sum + self.gains[t * count + states[t].index()] + logits[t];
        let log_probability = (0..frames).fold(self.initial[states[0].index()].ln(), step);
        Ok(path_through(states, count, log_probability))
    }

    pub fn best_paths(mut self, count: usize) -> Result<Vec<Path>> {
        let (states, frames) = (self.initial.len(), self.gains.len() / self.initial.len());
        let last = self.reached[(frames - 1) * states..].iter().enumerate();
        let finishes = Vec::from_iter(last.map(|(state, &score)| (score, (frames, state))));
        // A node of the lattice is the number of frames emitted, and the state that emitted the
        // last of them.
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
    let states = dynamics.state_count();
    lattice.reached = filtered.into_iter().map(|value| value.ln()).collect();
    for block in lattice.matrices.blocks(1) {
        let rows = lattice.reached[(block.start - 1) * states..].iter_mut();
        lattice.matrices.make(block)?;
        rows.zip(&lattice.matrices.scales)
            .for_each(|(log, scale)| *log += scale.ln());
    }
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    (0..count).map(|_| lattice.draw(&mut rng)).collect()
}
