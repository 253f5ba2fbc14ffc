//! What training may change, and when it stops.

use super::em::Limits;
use crate::{Result, Update, check};

/// How the E-step assigns frames to states.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// By their posteriors over all paths.
    #[default]
    BaumWelch,
    /// By the best path alone, which is coarser, and for a topology faster.
    Viterbi,
}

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
    /// The σ and the number of states are found by matching the expected moments. If that would
    /// lower the likelihood, the iteration moves only the means, so CSDM can end one state away
    /// from the best number.
    Free,
}

/// The settings of training, for every kind of model.
///
/// ```
/// # use birdsong_hmm::{Method, Training};
/// let quick = Training { method: Method::Viterbi, max_iterations: 5, ..Training::default() };
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Training {
    /// Default: Baum-Welch.
    pub method: Method,
    /// The most updates to make. Default: 100.
    pub max_iterations: usize,
    /// Stop when an update gains less than this many nats per frame. Default: 1e-5.
    pub tolerance: f64,
    /// Whether the probabilities of arcs change, or the initial probabilities and the logistic rule
    /// of varying transitions. Default: true.
    pub arcs: bool,
    /// Added to the count of every possible arc, so that one which the data never takes stays
    /// possible. Default: 0, for maximum likelihood.
    pub arc_pseudo_count: f64,
    /// A further pseudo-count for each arc, in order: the parameters of a Dirichlet prior, less 1.
    /// Default: empty, for none.
    pub pseudo_counts: Vec<f64>,
    /// The weight of a prior on the dynamics. The starting value of each duration, and of the arcs
    /// out of each state, counts as this many visits. That keeps a few examples from ruling out
    /// what they happen not to show. Default: 0.
    pub relevance: f64,
    /// How the emissions change.
    pub emissions: Update,
    /// How much of each duration is learned, in a model that has them. Default: frozen.
    pub durations: DurationTraining,
    /// Segments whose durations stay frozen whatever `durations` says. Default: none.
    pub frozen_durations: Vec<usize>,
    /// No free σ of a duration shrinks below this many frames. Self-loops, pmfs, and Poisson and
    /// negative binomial durations have no floor. Default: 1.
    pub min_sigma: f64,
}

impl Default for Training {
    fn default() -> Self {
        Self {
            method: Method::default(),
            max_iterations: 100,
            tolerance: 1e-5,
            arcs: true,
            arc_pseudo_count: 0.0,
            pseudo_counts: Vec::new(),
            relevance: 0.0,
            emissions: Update::default(),
            durations: DurationTraining::default(),
            frozen_durations: Vec::new(),
            min_sigma: 1.0,
        }
    }
}

impl Training {
    /// Checks the settings of the dynamics.
    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        for &count in self.pseudo_counts.iter().chain([&self.arc_pseudo_count]) {
            check::non_negative("the pseudo-count of an arc", count)?;
        }
        check::non_negative("the relevance factor", self.relevance)?;
        let sigma = self.min_sigma;
        check::range(
            "the least σ",
            sigma,
            (0.0..=1e9).contains(&sigma),
            "from 0 to 1e9",
        )
    }

    /// Settings under which the E-step gathers every count that any M-step could need.
    #[doc(hidden)]
    pub fn of_everything() -> Self {
        Self {
            durations: DurationTraining::Free,
            ..Self::default()
        }
    }

    /// The total pseudo-count of each arc, given its probability when training began.
    #[doc(hidden)]
    pub fn added_counts(&self, prior: impl ExactSizeIterator<Item = f64>) -> Result<Vec<f64>> {
        if !self.pseudo_counts.is_empty() {
            check::same("pseudo-counts", prior.len(), self.pseudo_counts.len())?;
        }
        let added = |(arc, prior): (usize, f64)| {
            let own = self.arc_pseudo_count + self.pseudo_counts.get(arc).unwrap_or(&0.0);
            own * f64::from(prior > 0.0) + self.relevance * prior
        };
        Ok(prior.enumerate().map(added).collect())
    }

    pub(crate) fn limits(&self, frames: usize) -> Limits {
        Limits {
            max_iterations: self.max_iterations,
            tolerance: self.tolerance,
            frames,
            constrained: !self.emissions.variance_floors.is_empty(),
        }
    }
}
