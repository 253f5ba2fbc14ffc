//! Scoring and decoding: the algorithms that need only a topology and log-likelihoods.
//!
//! These are the fast kernels, and [`crate::textbook`] has the same algorithms in plain form.
//! [`plan`] lays a topology out in memory, and [`planner`] chooses a kernel for it. [`sum`] and
//! [`max`] work on any topology, [`mixing`] is the forward-backward algorithm for a densely
//! connected one, and [`pointers`] is Viterbi for a few states.

mod block;
mod buffers;
mod cells;
mod forward;
mod max;
mod mixing;
mod paths;
mod plan;
mod planner;
mod pointers;
mod ranked;
mod smooth;
mod sum;
mod trellis;

use maybe_rayon::prelude::*;
use nalgebra::DMatrix;

use crate::{LogLikelihoods, Result, Topology, check};
use smooth::smooth_scaled;
use trellis::{Keep, Paths, Trellis};

pub(crate) use block::Label;
pub(crate) use forward::Forward;
pub use paths::Path;
pub(crate) use paths::viterbi;
pub(crate) use plan::Plan;
pub use planner::Kernel;
pub use ranked::{Way, ranked};
pub(crate) use smooth::smooth;

/// The posterior probabilities of states and arcs, given all the frames of a sequence.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Posteriors {
    /// The log-likelihood of the sequence.
    pub log_likelihood: f64,
    /// The probability that each state (row) emitted each frame (column). Null states have 0.
    pub states: DMatrix<f64>,
    /// How often each arc is expected to have been taken.
    pub arc_counts: Vec<f64>,
}

/// The algorithms. Each fails with [`Error::Impossible`](crate::Error::Impossible) if the sequence
/// has probability zero. To read how they work, see [`textbook`](crate::textbook).
impl Topology {
    /// The log-likelihood of a sequence over all paths, by the forward algorithm.
    pub fn log_likelihood(&self, source: &impl LogLikelihoods) -> Result<f64> {
        log_likelihood(self, source)
    }

    /// The most probable path. A huge score at one frame does not affect the precision with which
    /// the other frames are decoded.
    pub fn viterbi(&self, source: &impl LogLikelihoods) -> Result<Path> {
        viterbi(self, source, &[])
    }

    /// The `count` most probable paths, best first, or all if there are fewer.
    ///
    /// Paths that differ only in their null states count as different. Unlike
    /// [`viterbi`](Self::viterbi), this keeps a table of states by frames.
    pub fn best_paths(&self, source: &impl LogLikelihoods, count: usize) -> Result<Vec<Path>> {
        paths::best_paths(self, source, count)
    }

    /// `count` paths, each drawn from the posterior: forward filtering, then backward sampling.
    /// This keeps a table of states by frames.
    pub fn sample_paths(
        &self,
        source: &impl LogLikelihoods,
        count: usize,
        seed: u64,
    ) -> Result<Vec<Path>> {
        paths::sample_paths(self, source, count, seed)
    }

    /// The posteriors of states and arcs, by the forward and backward algorithms.
    pub fn posteriors(&self, source: &impl LogLikelihoods) -> Result<Posteriors> {
        posteriors(self, source)
    }

    /// The [`log_likelihood`](Self::log_likelihood) of each of many sequences, on all cores. An
    /// error names its sequence.
    pub fn log_likelihood_batch(&self, sources: &[impl LogLikelihoods + Sync]) -> Result<Vec<f64>> {
        each(sources, &|source| log_likelihood(self, source))
    }

    /// The [`viterbi`](Self::viterbi) path of each of many sequences, on all cores.
    pub fn viterbi_batch(&self, sources: &[impl LogLikelihoods + Sync]) -> Result<Vec<Path>> {
        each(sources, &|source| viterbi(self, source, &[]))
    }

    /// The [`posteriors`](Self::posteriors) of each of many sequences, on all cores.
    pub fn posteriors_batch(
        &self,
        sources: &[impl LogLikelihoods + Sync],
    ) -> Result<Vec<Posteriors>> {
        each(sources, &|source| posteriors(self, source))
    }

    /// ln α: for each state (row) and frame (column), the log-probability of the frames up to that
    /// one, with that state emitting it. Null states have −∞.
    pub fn forward(&self, source: &impl LogLikelihoods) -> Result<DMatrix<f64>> {
        let mut table = self.table(source, f64::NEG_INFINITY)?;
        let mut trellis = Trellis::new(self, source, &[], Paths::All, Keep::Last)?;
        while trellis.advance()? {
            trellis
                .frames
                .clone()
                .for_each(|frame| self.write_logs(trellis.row(frame + 1), &mut table, frame));
        }
        trellis.likelihood().map(|_| table)
    }

    /// ln β: for each state (row) and frame (column), the log-probability of the frames after that
    /// one, given that the state emits it. Null states have −∞.
    pub fn backward(&self, source: &impl LogLikelihoods) -> Result<DMatrix<f64>> {
        let mut table = self.table(source, f64::NEG_INFINITY)?;
        let mut arc_counts = vec![0.0; self.arcs().len()];
        smooth_scaled(self, source, &[], &mut arc_counts, &mut |block| {
            let rows = block.betas.chunks_exact(2 * block.plan.width);
            for (frame, betas) in block.frames.clone().zip(rows) {
                self.write_logs(betas, &mut table, frame);
            }
        })?;
        Ok(table)
    }

    fn table(&self, source: &dyn LogLikelihoods, value: f64) -> Result<DMatrix<f64>> {
        let (states, frames) = (self.state_count(), source.frame_count());
        check::table(states, frames)?;
        let values = vec![value; states * frames];
        Ok(DMatrix::from_vec(states, frames, values))
    }

    fn write_logs(&self, row: &[f64], table: &mut DMatrix<f64>, frame: usize) {
        let plan = self.plan();
        for (state, slot) in plan.states.iter().zip(plan.emitting()) {
            table[(state.index(), frame)] = sum::get(row, slot).ln();
        }
    }
}

pub(crate) fn log_likelihood(topology: &Topology, source: &dyn LogLikelihoods) -> Result<f64> {
    if let Some(plain) = topology.plain_kernel(source.frame_count())
        && let Some(log_likelihood) = plain.log_likelihood(topology, source)?
    {
        return Ok(log_likelihood);
    }
    Ok(Trellis::new(topology, source, &[], Paths::All, Keep::Last)?
        .likelihood()?
        .ln())
}

pub(crate) fn posteriors(topology: &Topology, source: &dyn LogLikelihoods) -> Result<Posteriors> {
    let (rows, mut states) = (topology.state_count(), topology.table(source, 0.0)?);
    let mut arc_counts = vec![0.0; topology.arcs().len()];
    let log_likelihood = smooth(topology, source, &[], &mut arc_counts, &mut |block| {
        block.write_states(
            rows,
            &mut states.as_mut_slice()[block.frames.start * rows..],
        );
    })?;
    Ok(Posteriors {
        log_likelihood,
        states,
        arc_counts,
    })
}

fn each<T: Send>(
    sources: &[impl LogLikelihoods + Sync],
    job: &(dyn Fn(&dyn LogLikelihoods) -> Result<T> + Sync),
) -> Result<Vec<T>> {
    let results: Vec<_> = sources.par_iter().map(|source| job(source)).collect();
    check::each(results)
}
