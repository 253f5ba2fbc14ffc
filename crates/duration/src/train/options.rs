//! What training may change, and what it reports.

use birdsong_hmm::{Stop, Update, UpdateReport};

use crate::Result;
use crate::error::in_range;

/// How much of a duration is learned.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum DurationTraining {
    /// Nothing. With few examples this is best, as the thesis found.
    #[default]
    Frozen,
    /// The mean, by multiplying the pmf by θᵏ. A Gaussian stack keeps its σ, a compound its
    /// number of states, and a parametric duration its shape.
    Mean,
    /// Everything: the weights of a stack made from a pmf, the parameters of a parametric duration,
    /// and the mean and σ of the others, with as many states as those need.
    ///
    /// That σ and those states are matched to the expected moments. If this would lower the
    /// likelihood, an iteration moves only the means, so CSDM can stop a state away from the best.
    Free,
}

/// The options of Baum-Welch on a segment model.
///
/// ```
/// # use birdsong_duration::{DurationTraining, Training};
/// let training = Training { durations: DurationTraining::Mean, ..Training::default() };
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Training {
    /// How much of each duration is learned. Default: frozen.
    pub durations: DurationTraining,
    /// Segments whose durations stay frozen whatever `durations` says. Default: none.
    pub frozen_durations: Vec<usize>,
    /// No free σ shrinks below this many frames. Self-loops, pmfs, and Poisson and negative
    /// binomial durations have no floor. Default: 1.
    pub min_sigma: f64,
    /// Whether the probabilities of arcs are learned. Default: true.
    pub arcs: bool,
    /// Each duration, and the arcs out of each node, as they were when training began, count as
    /// this many visits. That keeps a few examples from ruling out what they happen not to show.
    /// Default: 0.
    pub relevance: f64,
    /// How the emissions are re-estimated.
    pub emissions: Update,
    /// The most updates. Default: 20.
    pub max_iterations: usize,
    /// Training stops once an update gains fewer nats per frame than this. Default: 1e-4.
    pub tolerance: f64,
}

impl Default for Training {
    fn default() -> Self {
        Self {
            durations: DurationTraining::default(),
            frozen_durations: Vec::new(),
            min_sigma: 1.0,
            arcs: true,
            relevance: 0.0,
            emissions: Update::default(),
            max_iterations: 20,
            tolerance: 1e-4,
        }
    }
}

impl Training {
    pub(super) fn check(&self, segments: usize) -> Result<()> {
        in_range("the least σ", self.min_sigma, 0.0..=1e9)?;
        in_range("the relevance factor", self.relevance, 0.0..=1e100)?;
        in_range("the tolerance", self.tolerance, 0.0..=f64::MAX)?;
        match self
            .frozen_durations
            .iter()
            .find(|&&segment| segment >= segments)
        {
            Some(&segment) => Err(crate::Error::UnknownNode(crate::Node::Segment(segment))),
            None => Ok(()),
        }
    }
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

/// How training went.
#[derive(Debug, Clone, PartialEq)]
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
    /// The segments that the last update found unvisited, or floored.
    pub durations: DurationReport,
}

impl TrainingReport {
    /// The total log-likelihood of the data under the model as training left it.
    pub fn log_likelihood(&self) -> f64 {
        self.log_likelihoods
            .last()
            .copied()
            .unwrap_or(f64::NEG_INFINITY)
    }
}

impl std::fmt::Display for TrainingReport {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.stop.write_with_passes(self.log_likelihoods.len(), f)?;
        self.emissions.write_lists(f)?;
        [
            ("unvisited", &self.durations.unvisited),
            ("floored", &self.durations.floored),
        ]
        .into_iter()
        .filter(|(_, list)| !list.is_empty())
        .try_for_each(|(what, list)| write!(f, "; {what} segments: {list:?}"))
    }
}
