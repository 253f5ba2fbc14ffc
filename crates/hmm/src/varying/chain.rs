//! Inference on one sequence whose transitions change by frame.
//!
//! It keeps an exponent for each state, and normalises at every frame. Each matrix is made when
//! it is needed, so only tables of states by frames are kept.

use fearless_simd::{Level, dispatch, f64x4, prelude::*};
use nalgebra::DMatrix;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::Transitions;
use super::matrices::Matrices;
use crate::emission::frame;
use crate::scaled::{LANES, Lanes, Scaled, larger};
use crate::vector::{highest, log_normalise, pick, subtract_max};
use crate::{ArcId, Error, Frames, Path, Result, StateId, check};

/// One sequence, scored.
pub(super) struct Chain<'a> {
    pub initial: &'a [f64],
    pub transitions: &'a Transitions,
    pub covariates: Frames<'a>,
    /// A row for each state, and a column for each frame.
    pub scores: DMatrix<f64>,
}

/// The forward pass, as the probability of each state at one frame after another.
pub(super) struct Filtered {
    pub log_likelihood: f64,
    /// Given the frames before it.
    pub predicted: Vec<Scaled>,
    /// Given that frame too.
    pub filtered: Vec<Scaled>,
}

/// The transitions into one frame, as the backward pass sees them.
pub(super) struct Crossing<'a> {
    pub covariates: &'a [f64],
    /// The matrix, row by row.
    pub probabilities: &'a [Scaled],
    /// The posterior of going from each state (row) to each (column).
    pub counts: &'a DMatrix<f64>,
}

impl Chain<'_> {
    fn matrices(&self) -> Matrices<'_> {
        Matrices::new(self.transitions, &self.covariates)
    }

    /// The scores of frame `t`, and the best of those whose state is possible.
    #[inline(always)]
    fn scores_at(
        &self,
        t: usize,
        states: usize,
        is_possible: impl Fn(usize) -> bool,
    ) -> Result<(&[f64], f64)> {
        let scores = &self.scores.as_slice()[t * states..][..states];
        let possible = (0..scores.len()).filter(|&state| is_possible(state));
        let peak = possible
            .map(|state| scores[state])
            .fold(f64::NEG_INFINITY, larger);
        if peak == f64::NEG_INFINITY {
            return Err(Error::Impossible {
                frames: self.scores.ncols(),
            });
        }
        Ok((scores, peak))
    }

    /// Sweeps forward, and shows `visit` each frame's predicted and filtered probabilities.
    pub fn forward(&self, visit: &mut dyn FnMut(&[Scaled], &[Scaled])) -> Result<f64> {
        dispatch!(Level::new(), simd => unrolled!(states = self.initial.len() => {
            self.forward_with(simd, states, visit)
        }))
    }

    #[inline(always)]
    fn forward_with<S: Simd>(
        &self,
        simd: S,
        states: usize,
        visit: &mut dyn FnMut(&[Scaled], &[Scaled]),
    ) -> Result<f64> {
        let frames = self.scores.ncols();
        let mut predicted = Vec::from_iter(self.initial.iter().map(|&p| Scaled::new(p)));
        let (mut filtered, mut matrix) = (predicted.clone(), vec![Scaled::ZERO; states * states]);
        let (mut matrices, mut peaks, mut likelihood) = (self.matrices(), 0.0, Scaled::ONE);
        let (predicted, filtered) = (&mut predicted[..states], &mut filtered[..states]);
        for t in 0..frames {
            if t > 0 {
                matrices.probabilities(t, states, &mut matrix)?;
                for (to, predicted) in predicted.iter_mut().enumerate() {
                    let ways = (0..states).map(|from| filtered[from] * matrix[from * states + to]);
                    *predicted = sum(ways);
                }
            }
            let (scores, peak) = self.scores_at(t, states, |state| !predicted[state].is_zero())?;
            for (filtered, scores) in filtered.chunks_mut(LANES).zip(scores.chunks(LANES)) {
                let logs = f64x4::from_fn(simd, |lane| scores.get(lane).copied().unwrap_or(peak));
                let Lanes { mantissa, exponent } = Lanes::from_ln((logs - peak).min(0.0));
                for (lane, likelihood) in filtered.iter_mut().enumerate() {
                    (likelihood.mantissa, likelihood.exponent) = (mantissa[lane], exponent[lane]);
                }
            }
            (filtered.iter_mut().zip(&*predicted))
                .for_each(|(value, &prior)| *value = *value * prior);
            let total = sum(filtered.iter().copied());
            let inverse = total.recip();
            filtered
                .iter_mut()
                .for_each(|value| *value = (*value * inverse).normalised());
            (peaks, likelihood) = (peaks + peak, (likelihood * total).normalised());
            visit(predicted, filtered);
        }
        Ok(peaks + likelihood.ln())
    }

    pub fn filter(&self) -> Result<Filtered> {
        let [mut predicted, mut filtered] = [(); 2].map(|()| Vec::with_capacity(self.scores.len()));
        let log_likelihood = self.forward(&mut |before, after| {
            predicted.extend_from_slice(before);
            filtered.extend_from_slice(after);
        })?;
        Ok(Filtered {
            log_likelihood,
            predicted,
            filtered,
        })
    }

    /// The log-likelihood and the posteriors of the states. `visit` sees each frame but the first.
    ///
    /// The state before is independent of later frames, given the state after. So a transition has
    /// the posterior filtered(from) × a(from, to) / predicted(to) × posterior(to).
    pub fn smooth(&self, visit: &mut dyn FnMut(&Crossing<'_>)) -> Result<(f64, DMatrix<f64>)> {
        let forward = self.filter()?;
        let posteriors = dispatch!(Level::new(), _ => unrolled!(states = self.initial.len() => {
            self.backward(&forward, states, visit)
        }))?;
        Ok((forward.log_likelihood, posteriors))
    }

    #[inline(always)]
    fn backward(
        &self,
        forward: &Filtered,
        states: usize,
        visit: &mut dyn FnMut(&Crossing<'_>),
    ) -> Result<DMatrix<f64>> {
        let (
            frames,
            Filtered {
                predicted,
                filtered,
                ..
            },
        ) = (self.scores.ncols(), forward);
        let mut posteriors = Vec::from_iter(filtered.iter().map(|value| value.to_f64()));
        let (mut matrices, mut matrix) = (self.matrices(), vec![Scaled::ZERO; states * states]);
        let mut counts = DMatrix::zeros(states, states);
        for t in (1..frames).rev() {
            matrices.probabilities(t, states, &mut matrix)?;
            let (before, after) = posteriors[(t - 1) * states..].split_at_mut(states);
            before.fill(0.0);
            for (to, counts) in counts.as_mut_slice()[..states * states]
                .chunks_exact_mut(states)
                .enumerate()
            {
                let predicted = predicted[t * states + to];
                let inverse = if predicted.is_zero() {
                    predicted
                } else {
                    predicted.recip()
                };
                for (from, count) in counts.iter_mut().enumerate() {
                    let way = filtered[(t - 1) * states + from] * matrix[from * states + to];
                    *count = after[to] * (way * inverse).to_f64();
                    before[from] += *count;
                }
            }
            visit(&Crossing {
                covariates: frame(&self.covariates, t),
                probabilities: &matrix,
                counts: &counts,
            });
        }
        Ok(DMatrix::from_vec(states, frames, posteriors))
    }

    pub fn viterbi(&self) -> Result<Path> {
        let table = unrolled!(states = self.initial.len() => { self.best_scores(states)? });
        self.trace(&table, &mut |ways| highest(ways).0)
    }

    /// For each frame and state, the logarithm of the best path to there, less that of the frame's best.
    #[inline(always)]
    fn best_scores(&self, states: usize) -> Result<Vec<f64>> {
        let frames = self.scores.ncols();
        let mut belief: Vec<f64> = self.initial.iter().map(|p| p.ln()).collect();
        let (mut matrices, mut logs) = (self.matrices(), vec![0.0; states * states]);
        let (mut ways, mut table) = (vec![0.0; states], Vec::with_capacity(states * frames));
        for t in 0..frames {
            if t > 0 {
                matrices.logs(t, states, &mut logs)?;
                for (to, belief) in belief.iter_mut().enumerate() {
                    ways_into(to, &table[(t - 1) * states..], &logs, &mut ways);
                    *belief = highest(&ways).1;
                }
            }
            let (scores, peak) = self.scores_at(t, states, |state| belief[state].is_finite())?;
            belief
                .iter_mut()
                .zip(scores)
                .for_each(|(log, score)| *log += score - peak);
            subtract_max(&mut belief);
            table.extend_from_slice(&belief);
        }
        Ok(table)
    }

    pub fn sample_paths(&self, count: usize, seed: u64) -> Result<Vec<Path>> {
        check::paths(count, self.scores.ncols())?;
        let table = Vec::from_iter(self.filter()?.filtered.into_iter().map(Scaled::ln));
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut draw = |ways: &mut [f64]| {
            log_normalise(ways);
            pick(ways.iter().map(|log| log.exp()), rng.random())
        };
        (0..count).map(|_| self.trace(&table, &mut draw)).collect()
    }

    /// Goes back through a table of the forward pass, and lets `choose` pick each state by the
    /// logarithms of the ways to the state after it.
    fn trace(&self, table: &[f64], choose: &mut dyn FnMut(&mut [f64]) -> usize) -> Result<Path> {
        let (states, frames) = self.scores.shape();
        let (mut matrices, mut logs) = (self.matrices(), vec![0.0; states * states]);
        let mut ways = table[(frames - 1) * states..].to_vec();
        let (mut state, mut log_probability) = (choose(&mut ways), 0.0);
        let (mut visited, mut arcs) = (Vec::with_capacity(frames), Vec::with_capacity(frames));
        for t in (1..frames).rev() {
            matrices.logs(t, states, &mut logs)?;
            ways_into(state, &table[(t - 1) * states..], &logs, &mut ways);
            let from = choose(&mut ways);
            log_probability += logs[from * states + state] + self.scores[(state, t)];
            visited.push(StateId::new(state));
            arcs.push(ArcId::new((from + 1) * states + state));
            state = from;
        }
        log_probability += self.initial[state].ln() + self.scores[(state, 0)];
        visited.push(StateId::new(state));
        arcs.push(ArcId::new(state));
        visited.reverse();
        arcs.reverse();
        Ok(Path {
            log_probability,
            states: visited,
            arcs,
        })
    }
}

/// For each state, the logarithm of being there by `before` and then going to `to`.
fn ways_into(to: usize, before: &[f64], logs: &[f64], ways: &mut [f64]) {
    let states = ways.len();
    for (from, way) in ways.iter_mut().enumerate() {
        *way = before[from] + logs[from * states + to];
    }
}

/// Aligns all terms at once, which is quicker than adding them in turn.
///
/// The sum keeps the exponent of its largest term, so that the two cancel in a quotient however
/// large they are. Normalising would round an exponent beyond 2^53.
#[inline(always)]
fn sum(terms: impl Iterator<Item = Scaled> + Clone) -> Scaled {
    let (mut mantissa, mut exponent) = (0.0, Scaled::ZERO.exponent);
    for term in terms.clone() {
        exponent = larger(exponent, term.exponent);
    }
    for term in terms {
        mantissa += term.aligned(exponent);
    }
    Scaled { mantissa, exponent }
}
