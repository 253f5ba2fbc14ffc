//! What training reports.

use std::fmt;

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
    /// that, so suspect the update of any emissions of your own.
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
    /// The emissions that got too few frames in the last update, or whose variance it held at a
    /// floor.
    pub emissions: UpdateReport,
    /// The states that no path used in the last update, so that only ties and pseudo-counts changed
    /// their arcs. Each is paired with the number of its topology, which is 0 unless several were
    /// trained together.
    pub unused_states: Vec<(usize, StateId)>,
    /// The segments that no path visited in the last update, or whose σ it held at a floor.
    pub durations: DurationReport,
}

/// What an update of durations could not estimate freely.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DurationReport {
    /// Segments that no path visited, and that were left as they were.
    pub unvisited: Vec<usize>,
    /// Segments whose σ was held at its floor.
    pub floored: Vec<usize>,
}

/// What one update has to report, as in [`TrainingReport`].
#[derive(Clone, Debug, Default)]
pub struct Notes {
    pub(crate) emissions: UpdateReport,
    pub(crate) unused_states: Vec<(usize, StateId)>,
    /// Unvisited and floored segments.
    pub durations: DurationReport,
}

/// Appends the lists that are not empty to a one-line summary.
pub(crate) fn write_lists(
    emissions: &UpdateReport,
    durations: &DurationReport,
    f: &mut fmt::Formatter<'_>,
) -> fmt::Result {
    let lists = [
        ("starved emissions", &emissions.starved),
        ("floored emissions", &emissions.floored),
        ("unvisited segments", &durations.unvisited),
        ("floored segments", &durations.floored),
    ];
    let mut filled = lists.into_iter().filter(|(_, list)| !list.is_empty());
    filled.try_for_each(|(what, list)| write!(f, "; {what}: {list:?}"))
}

impl TrainingReport {
    /// Before any update.
    pub(crate) fn new(log_likelihood: f64) -> Self {
        Self {
            stop: Stop::IterationLimit,
            log_likelihoods: vec![log_likelihood],
            objectives: vec![log_likelihood],
            emissions: UpdateReport::default(),
            unused_states: Vec::new(),
            durations: DurationReport::default(),
        }
    }

    /// Records an update that is kept.
    pub(super) fn push(&mut self, log_likelihood: f64, log_prior: f64, notes: Notes) {
        self.log_likelihoods.push(log_likelihood);
        self.objectives.push(log_likelihood + log_prior);
        self.set_notes(notes);
    }

    pub(super) fn set_notes(&mut self, notes: Notes) {
        self.emissions = notes.emissions;
        self.unused_states = notes.unused_states;
        self.durations = notes.durations;
    }

    /// The total log-likelihood of the data under the model as training left it.
    pub fn log_likelihood(&self) -> f64 {
        self.log_likelihoods
            .last()
            .copied()
            .unwrap_or(f64::NEG_INFINITY)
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
        // At the limit, the last pass only scores the model.
        let scored_only = usize::from(self.stop == Stop::IterationLimit);
        let iteration = self.log_likelihoods.len().saturating_sub(scored_only);
        write!(f, "{} at iteration {iteration}", self.stop)?;
        write_lists(&self.emissions, &self.durations, f)?;
        match self.unused_states.len() {
            0 => Ok(()),
            count => write!(f, "; unused states: {count}"),
        }
    }
}
