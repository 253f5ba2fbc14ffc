//! The loop of expectation and maximisation, and what it reports.

use std::fmt;

use crate::{Result, StateId, UpdateReport, check};

/// Why training stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stop {
    /// The last update gained less than the tolerance.
    Converged,
    /// The iterations ran out first.
    IterationLimit,
    /// The last update lowered the likelihood, and was undone. Exact EM cannot do that, but
    /// smoothing can, and so can a fault in a user's own emissions.
    LikelihoodFell,
}

/// How training went.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TrainingReport {
    /// Why it stopped.
    pub stop: Stop,
    /// The total log-likelihood of the data as each iteration began.
    pub log_likelihoods: Vec<f64>,
    /// The emissions that the last update found starved, or floored.
    pub emissions: UpdateReport,
    /// States that no path left in the last update, and whose arcs stayed as they were. Each comes
    /// after the number of its topology, which is 0 unless several were trained together.
    pub unused_states: Vec<(usize, StateId)>,
}

impl fmt::Display for TrainingReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let why = match self.stop {
            Stop::Converged => "converged",
            Stop::IterationLimit => "reached the limit",
            Stop::LikelihoodFell => "the likelihood fell",
        };
        write!(f, "{why} at iteration {}", self.log_likelihoods.len())?;
        for (what, list) in [
            ("starved", &self.emissions.starved),
            ("floored", &self.emissions.floored),
        ] {
            if !list.is_empty() {
                write!(f, "; {what} emissions: {list:?}")?;
            }
        }
        match self.unused_states.len() {
            0 => Ok(()),
            count => write!(f, "; unused states: {count}"),
        }
    }
}

/// When the loop ends.
pub(crate) struct Limits {
    pub(crate) max_iterations: usize,
    pub(crate) tolerance: f64,
    pub(crate) frames: usize,
    /// Whether the first update may cost likelihood, by imposing limits that the start ignored.
    pub(crate) constrained: bool,
}

/// Alternates `expect`, which gives a log-likelihood and statistics, with `maximise`. After an
/// error the model is that of the last complete update.
pub(crate) fn iterate<M: Clone, A>(
    model: &mut M,
    limits: &Limits,
    mut expect: impl FnMut(&M) -> Result<(f64, A)>,
    maximise: impl Fn(&mut M, &A) -> Result<(UpdateReport, Vec<(usize, StateId)>)>,
) -> Result<TrainingReport> {
    check::non_negative("the tolerance", limits.tolerance)?;
    let mut report = TrainingReport {
        stop: Stop::IterationLimit,
        log_likelihoods: Vec::new(),
        emissions: UpdateReport::default(),
        unused_states: Vec::new(),
    };
    let mut previous: Option<(f64, M)> = None;
    for iteration in 0..limits.max_iterations {
        let (log_likelihood, statistics) = expect(model)?;
        report.log_likelihoods.push(log_likelihood);
        if let Some((before, earlier)) = previous.take() {
            let (gain, frames) = (log_likelihood - before, limits.frames as f64);
            let fell = gain < -1e-10 * (before.abs() + frames);
            if fell && !(iteration == 1 && limits.constrained) {
                *model = earlier;
                report.stop = Stop::LikelihoodFell;
                break;
            }
            if !fell && gain <= limits.tolerance * frames {
                report.stop = Stop::Converged;
                break;
            }
        }
        let mut updated = model.clone();
        (report.emissions, report.unused_states) = maximise(&mut updated, &statistics)?;
        previous = Some((log_likelihood, std::mem::replace(model, updated)));
    }
    Ok(report)
}
