//! The forward algorithm on frames as they arrive.

use super::sum;
use super::trellis::{Keep, Paths, Trellis};
use crate::{Error, LogLikelihoods, Result, Topology};

/// The belief about the present state, given the frames so far. Made by [`Topology::filter`].
///
/// ```
/// use birdsong_hmm::{Categorical, Emissions, Topology};
///
/// let topology = Topology::from_rows(&[0.5, 0.5], &[[0.9, 0.1], [0.1, 0.9]])?;
/// let coins = Categorical::new(&[[0.5, 0.5], [0.1, 0.9]])?;
/// let mut filter = topology.filter();
/// for toss in [1, 1, 1, 1] {
///     filter.push(&coins.source(&Categorical::frames(&[toss]))?)?;
/// }
/// assert!(filter.probabilities()[1] > 0.8);
/// # Ok::<(), birdsong_hmm::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Filter<'a> {
    topology: &'a Topology,
    row: Vec<f64>,
    frames: usize,
}

impl<'a> Filter<'a> {
    pub(super) fn new(topology: &'a Topology) -> Self {
        let plan = topology.plan();
        Self {
            topology,
            row: sum::origin_row(plan, plan.forward(topology)),
            frames: 0,
        }
    }

    /// Takes in the next frame, or any number of them. After an error the filter is as it was.
    pub fn push(&mut self, source: &impl LogLikelihoods) -> Result<()> {
        if source.frame_count() == 0 {
            return Ok(());
        }
        let mut trellis = Trellis::new(self.topology, source, &[], Paths::All, Keep::Last)?;
        trellis.resume(&self.row);
        while trellis.advance()? {}
        let (row, frames) = (
            trellis.row(source.frame_count()),
            self.frames + source.frame_count(),
        );
        if sum::total(trellis.plan, row).is_zero() {
            return Err(Error::Impossible { frames });
        }
        self.row.copy_from_slice(row);
        self.frames = frames;
        Ok(())
    }

    /// How many frames it has taken in.
    pub fn frame_count(&self) -> usize {
        self.frames
    }

    /// The log-likelihood that a sequence begins with the frames so far.
    pub fn log_likelihood(&self) -> f64 {
        if self.frames == 0 {
            0.0
        } else {
            sum::total(self.topology.plan(), &self.row).ln()
        }
    }

    /// For each state, the probability that it emitted the latest frame. All are 0 before the first.
    pub fn probabilities(&self) -> Vec<f64> {
        let plan = self.topology.plan();
        let mut probabilities = vec![0.0; self.topology.state_count()];
        if self.frames > 0 {
            let inverse = sum::total(plan, &self.row).recip();
            for (state, slot) in plan.states.iter().zip(plan.emitting()) {
                probabilities[state.index()] = (sum::get(&self.row, slot) * inverse).to_f64();
            }
        }
        probabilities
    }
}
