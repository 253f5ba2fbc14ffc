//! Inference on one sequence whose transitions change by frame.
//!
//! It works in log space, and normalises at every frame. Each matrix is made when it is needed, so
//! only tables of states by frames are kept.

use nalgebra::DMatrix;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::Transitions;
use crate::emission::frame;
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

/// The forward pass, as logarithms of the probability of each state at each frame.
pub(super) struct Filtered {
    pub log_likelihood: f64,
    /// Given the frames before it.
    pub predicted: DMatrix<f64>,
    /// Given that frame too.
    pub filtered: DMatrix<f64>,
}

/// The transitions into one frame, as the backward pass sees them.
pub(super) struct Crossing<'a> {
    pub covariates: &'a [f64],
    pub logs: &'a DMatrix<f64>,
    /// The posterior of going from each state (row) to each (column).
    pub counts: &'a DMatrix<f64>,
}

impl Chain<'_> {
    fn blank_matrix(&self) -> DMatrix<f64> {
        DMatrix::zeros(self.initial.len(), self.initial.len())
    }

    fn fill_logs(&self, t: usize, logs: &mut DMatrix<f64>) -> Result<()> {
        let filled = self.transitions.fill_logs(frame(&self.covariates, t), logs);
        filled.map_err(|cause| Error::InTransitions {
            frame: t,
            cause: Box::new(cause),
        })
    }

    /// Adds the scores of frame `t` to `logs`, less the best, which it returns.
    fn emit(&self, t: usize, logs: &mut [f64]) -> Result<f64> {
        let scores = self.scores.column(t);
        let possible = logs.iter().zip(&scores).filter(|(log, _)| log.is_finite());
        let peak = possible.fold(f64::NEG_INFINITY, |peak, (_, &score)| peak.max(score));
        if peak == f64::NEG_INFINITY {
            return Err(Error::Impossible {
                frames: self.scores.ncols(),
            });
        }
        logs.iter_mut()
            .zip(&scores)
            .for_each(|(log, score)| *log += score - peak);
        Ok(peak)
    }

    pub fn filter(&self) -> Result<Filtered> {
        let (states, frames) = self.scores.shape();
        let (mut predicted, mut filtered) = (Vec::new(), Vec::new());
        let mut belief: Vec<f64> = self.initial.iter().map(|p| p.ln()).collect();
        let (mut logs, mut ways, mut log_likelihood) =
            (self.blank_matrix(), vec![0.0; states], 0.0);
        for t in 0..frames {
            if t > 0 {
                self.fill_logs(t, &mut logs)?;
                for (to, belief) in belief.iter_mut().enumerate() {
                    ways_into(to, &filtered[(t - 1) * states..], &logs, &mut ways);
                    *belief = log_normalise(&mut ways);
                }
            }
            predicted.extend_from_slice(&belief);
            log_likelihood += self.emit(t, &mut belief)? + log_normalise(&mut belief);
            filtered.extend_from_slice(&belief);
        }
        let [predicted, filtered] =
            [predicted, filtered].map(|table| DMatrix::from_vec(states, frames, table));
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
        let Filtered {
            log_likelihood,
            predicted,
            filtered,
        } = self.filter()?;
        let mut posteriors = filtered.map(f64::exp);
        let (mut logs, mut counts) = (self.blank_matrix(), self.blank_matrix());
        for t in (1..self.scores.ncols()).rev() {
            self.fill_logs(t, &mut logs)?;
            for from in 0..logs.nrows() {
                for to in 0..logs.ncols() {
                    let (after, way) = (
                        posteriors[(to, t)],
                        filtered[(from, t - 1)] + logs[(from, to)],
                    );
                    counts[(from, to)] = if after > 0.0 {
                        after * (way - predicted[(to, t)]).exp()
                    } else {
                        0.0
                    };
                }
                posteriors[(from, t - 1)] = counts.row(from).sum();
            }
            visit(&Crossing {
                covariates: frame(&self.covariates, t),
                logs: &logs,
                counts: &counts,
            });
        }
        Ok((log_likelihood, posteriors))
    }

    pub fn viterbi(&self) -> Result<Path> {
        let (states, frames) = self.scores.shape();
        let mut belief: Vec<f64> = self.initial.iter().map(|p| p.ln()).collect();
        let (mut logs, mut ways, mut table) = (self.blank_matrix(), vec![0.0; states], Vec::new());
        for t in 0..frames {
            if t > 0 {
                self.fill_logs(t, &mut logs)?;
                for (to, belief) in belief.iter_mut().enumerate() {
                    ways_into(to, &table[(t - 1) * states..], &logs, &mut ways);
                    *belief = highest(&ways).1;
                }
            }
            self.emit(t, &mut belief)?;
            subtract_max(&mut belief);
            table.extend_from_slice(&belief);
        }
        self.trace(&table, &mut |ways| highest(ways).0)
    }

    pub fn sample_paths(&self, count: usize, seed: u64) -> Result<Vec<Path>> {
        check::paths(count, self.scores.ncols())?;
        let (table, mut rng) = (
            self.filter()?.filtered,
            Xoshiro256PlusPlus::seed_from_u64(seed),
        );
        let mut draw = |ways: &mut [f64]| {
            log_normalise(ways);
            pick(ways.iter().map(|log| log.exp()), rng.random())
        };
        (0..count)
            .map(|_| self.trace(table.as_slice(), &mut draw))
            .collect()
    }

    /// Goes back through a table of the forward pass, and lets `choose` pick each state by the
    /// logarithms of the ways to the state after it.
    fn trace(&self, table: &[f64], choose: &mut dyn FnMut(&mut [f64]) -> usize) -> Result<Path> {
        let (states, frames) = self.scores.shape();
        let (mut logs, mut ways) = (self.blank_matrix(), table[(frames - 1) * states..].to_vec());
        let (mut state, mut log_probability) = (choose(&mut ways), 0.0);
        let (mut visited, mut arcs) = (Vec::with_capacity(frames), Vec::with_capacity(frames));
        for t in (1..frames).rev() {
            self.fill_logs(t, &mut logs)?;
            ways_into(state, &table[(t - 1) * states..], &logs, &mut ways);
            let from = choose(&mut ways);
            log_probability += logs[(from, state)] + self.scores[(state, t)];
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
fn ways_into(to: usize, before: &[f64], logs: &DMatrix<f64>, ways: &mut [f64]) {
    for (from, way) in ways.iter_mut().enumerate() {
        *way = before[from] + logs[(from, to)];
    }
}
