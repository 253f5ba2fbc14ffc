//! What training reports.

use std::fmt;

use super::em::Run;
use crate::{StateId, UpdateReport};

/// Why training stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stop {
    /// The last update gained less than the tolerance.
    Converged,
    /// The iterations ran out first.
    IterationLimit,
    /// The last update lowered the likelihood with its prior, and was undone. Exact EM cannot do
    /// that, but a fault in a user's own emissions can.
    LikelihoodFell,
}

/// How training went.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TrainingReport {
    /// Why it stopped.
    pub stop: Stop,
    /// The total log-likelihood of the data at the start and after each update that was kept.
    pub log_likelihoods: Vec<f64>,
    /// Each of those plus what the log prior has gained since the start. This is what EM raises.
    pub objectives: Vec<f64>,
    /// The emissions that the last update found starved, or floored.
    pub emissions: UpdateReport,
    /// States that no path left in the last update. Only ties and pseudo-counts change their arcs.
    /// Each comes after the number of its topology, which is 0 unless several were trained together.
    pub unused_states: Vec<(usize, StateId)>,
}

/// States that no path left, each after the number of its topology.
pub(crate) type UnusedStates = Vec<(usize, StateId)>;

impl TrainingReport {
    pub(crate) fn new(run: Run<(UpdateReport, UnusedStates)>) -> Self {
        Self {
            stop: run.stop,
            log_likelihoods: run.log_likelihoods,
            objectives: run.objectives,
            emissions: run.notes.0,
            unused_states: run.notes.1,
        }
    }

    /// The total log-likelihood of the data under the model as training left it.
    pub fn log_likelihood(&self) -> f64 {
        self.log_likelihoods
            .last()
            .copied()
            .unwrap_or(f64::NEG_INFINITY)
    }
}

impl Stop {
    /// Begins the summary of a run that passed over the data so many times.
    #[doc(hidden)]
    pub fn write_with_passes(self, passes: usize, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // At the limit, the last pass only scores the model.
        let iteration = passes.saturating_sub(usize::from(self == Self::IterationLimit));
        write!(f, "{self} at iteration {iteration}")
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Converged => "converged",
            Self::IterationLimit => "reached the limit",
            Self::LikelihoodFell => "the likelihood fell",
        })
    }
}

impl fmt::Display for TrainingReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.stop.write_with_passes(self.log_likelihoods.len(), f)?;
        self.emissions.write_lists(f)?;
        match self.unused_states.len() {
            0 => Ok(()),
            count => write!(f, "; unused states: {count}"),
        }
    }
}
