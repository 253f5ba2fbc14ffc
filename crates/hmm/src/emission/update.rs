//! The options and the report of one re-estimation.

use super::moments::Moments;
use crate::{Result, check};

/// Which emission parameters are re-estimated, and within what limits.
///
/// ```
/// # use birdsong_hmm::Update;
/// let means_only = Update { variances: false, weights: false, ..Update::default() };
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Update {
    /// Whether means change. Default: true.
    pub means: bool,
    /// Whether variances and covariances change. Default: true.
    pub variances: bool,
    /// Whether mixture weights and the probabilities of symbols change. Default: true.
    pub weights: bool,
    /// Emissions that do not change at all. Default: none.
    pub frozen: Vec<usize>,
    /// No variance shrinks below this share of the variance of all the frames in its dimension.
    /// 1e-2 smooths a large mixture. A full covariance is floored in every direction.
    ///
    /// Default: 0, which floors only a variance that would collapse to rounding error. That one is
    /// held at a millionth of the variance of all the frames, or at its present value if that is
    /// less.
    pub relative_variance_floor: f64,
    /// The least variance in each dimension, in the frames' own units. For a log-normal it is that
    /// of the logarithm, for Student's t the squared scale, and for a von Mises 1 / concentration.
    /// Default: empty, for none.
    pub variance_floors: Vec<f64>,
    /// A distribution with fewer frames than this is left as it is. Default: 1e-6.
    pub min_frames: f64,
    /// The relevance factor of MAP adaptation: the parameters that each distribution had when
    /// training began count as this many frames. Default: 0, for maximum likelihood.
    pub relevance: f64,
}

impl Default for Update {
    fn default() -> Self {
        Self {
            means: true,
            variances: true,
            weights: true,
            frozen: Vec::new(),
            relative_variance_floor: 0.0,
            variance_floors: Vec::new(),
            min_frames: 1e-6,
            relevance: 0.0,
        }
    }
}

/// The smallest variance that a Gaussian may have.
pub(super) const MIN_VARIANCE: f64 = 1e-200;

/// A variance that would collapse is held at this share of the variance of all frames.
pub(super) const COLLAPSE_FLOOR: f64 = 1e-6;

/// Whether values of this magnitude differ by no more than their rounding.
pub(super) fn is_collapsed(variance: f64, magnitude: f64) -> bool {
    variance <= (2.0 * f64::EPSILON * magnitude).powi(2).max(MIN_VARIANCE)
}

impl Update {
    /// MAP adaptation of the means alone. A relevance factor of 16 is usual.
    pub fn adapt_means(relevance: f64) -> Self {
        Self {
            weights: false,
            ..Self::adapt_means_and_weights(relevance)
        }
    }

    /// MAP adaptation of means and weights.
    pub fn adapt_means_and_weights(relevance: f64) -> Self {
        Self {
            variances: false,
            relevance,
            ..Self::default()
        }
    }

    pub(crate) fn check(&self, count: usize, dimensions: usize) -> Result<()> {
        check::probability("the relative variance floor", self.relative_variance_floor)?;
        check::non_negative("the least number of frames", self.min_frames)?;
        check::non_negative("the relevance factor", self.relevance)?;
        if !self.variance_floors.is_empty() {
            check::same("variance floors", dimensions, self.variance_floors.len())?;
        }
        self.variance_floors
            .iter()
            .try_for_each(|&floor| check::non_negative("a variance floor", floor))?;
        self.frozen
            .iter()
            .try_for_each(|&emission| check::index("emission", emission, count))
    }

    /// The distributions to re-estimate, given how many frames each got. Those with too few go
    /// into the report.
    pub(super) fn select(&self, frames: &[f64], report: &mut UpdateReport) -> Vec<usize> {
        let mut frozen = vec![false; frames.len()];
        self.frozen
            .iter()
            .for_each(|&emission| frozen[emission] = true);
        let enough = |&emission: &usize| frames[emission] >= self.min_frames.max(1e-100);
        let (selected, starved) = (0..frames.len())
            .filter(|&emission| !frozen[emission])
            .partition(enough);
        report.starved = starved;
        selected
    }

    /// The floor that is relative to the variance of all the frames in one dimension, or 0 for
    /// none.
    pub(super) fn relative_floor(&self, overall: &Moments, collapsed: bool) -> f64 {
        let share = match self.relative_variance_floor {
            0.0 if collapsed => COLLAPSE_FLOOR,
            0.0 => return 0.0,
            share => share,
        };
        let (mean, variance) = (overall.mean(), overall.scatter / overall.weight);
        // A dimension that never varies has no scale of its own.
        let scale = if is_collapsed(variance, mean) {
            (1e-12 * mean * mean).max(1.0)
        } else {
            variance
        };
        (share * scale).max(MIN_VARIANCE)
    }

    pub(super) fn absolute_floor(&self, dimension: usize) -> f64 {
        let floor = self.variance_floors.get(dimension);
        floor.copied().unwrap_or(0.0).max(MIN_VARIANCE)
    }

    /// The least new variance. The relative floor never raises the `present` one, which could
    /// lower the likelihood.
    pub(super) fn floor(
        &self,
        dimension: usize,
        overall: &Moments,
        collapsed: bool,
        present: f64,
    ) -> f64 {
        self.relative_floor(overall, collapsed)
            .min(present)
            .max(self.absolute_floor(dimension))
    }
}

/// What an update could not estimate freely. The numbers are those of emissions, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct UpdateReport {
    /// Emissions that got too few frames and were left as they were, or mixtures with such a
    /// component.
    pub starved: Vec<usize>,
    /// Emissions with a variance that was held at its floor.
    pub floored: Vec<usize>,
}

/// The outcome of [`Trainable::update_with_prior`](crate::Trainable::update_with_prior).
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Updated {
    /// What could not be estimated freely.
    pub report: UpdateReport,
    /// The logarithm of the prior's density at the new parameters, less that at the old. EM
    /// raises the sum of the log-likelihood and the log prior.
    pub log_prior_gain: f64,
}
