//! What training may change, and when it stops.

use super::em::Limits;
use crate::{Result, Update, check};

/// How frames are shared out among states.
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
    /// That σ and those states are matched to the expected moments. If this would lower the
    /// likelihood, an iteration moves only the means, so CSDM can stop a state away from the best.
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
    /// Likewise, a further count for each arc in order: a Dirichlet prior's parameters, less 1.
    /// Default: empty, for none.
    pub pseudo_counts: Vec<f64>,
    /// Each duration, and the arcs out of each state, as they were when training began, count as
    /// this many visits. That keeps a few examples from ruling out what they happen not to show.
    /// Default: 0.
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

    /// The settings whose counts are enough for any others.
    #[doc(hidden)]
    pub fn of_everything() -> Self {
        Self {
            durations: DurationTraining::Free,
            ..Self::default()
        }
    }

    /// What is added to the counts of arcs that had these probabilities when training began.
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
