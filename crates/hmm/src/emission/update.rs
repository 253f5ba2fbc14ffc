//! The options and the report of one re-estimation.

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
    /// Default: 1e-6, which only prevents a collapse; 1e-2 also smooths a large mixture.
    pub relative_variance_floor: f64,
    /// The least variance in each dimension, in the frames' own units. Default: empty, for none.
    pub variance_floors: Vec<f64>,
    /// A distribution with fewer frames than this is left as it is. Default: 1e-6.
    pub min_frames: f64,
    /// The relevance factor of MAP adaptation: the present parameters of each distribution count
    /// as this many frames. Default: 0, for maximum likelihood.
    pub relevance: f64,
}

impl Default for Update {
    fn default() -> Self {
        Self {
            means: true,
            variances: true,
            weights: true,
            frozen: Vec::new(),
            relative_variance_floor: 1e-6,
            variance_floors: Vec::new(),
            min_frames: 1e-6,
            relevance: 0.0,
        }
    }
}

/// The smallest variance that a Gaussian may have.
pub(super) const MIN_VARIANCE: f64 = 1e-200;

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
        let floor = self.relative_variance_floor;
        check::range(
            "the relative variance floor",
            floor,
            floor > 0.0 && floor <= 1.0,
            "above 0 and at most 1",
        )?;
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
        let (fed, starved) = (0..frames.len())
            .filter(|&emission| !frozen[emission])
            .partition(enough);
        report.starved = starved;
        fed
    }

    /// The floor of each dimension that follows from all the frames. For a dimension and a
    /// Gaussian, `moments` gives its frames, its mean, and the sums of deviations and their squares.
    pub(super) fn relative_floors(
        &self,
        dimensions: usize,
        count: usize,
        moments: impl Fn(usize, usize) -> [f64; 4],
    ) -> Vec<f64> {
        (0..dimensions)
            .map(|dimension| {
                self.relative_floor((0..count).map(|gaussian| moments(dimension, gaussian)))
            })
            .collect()
    }

    fn relative_floor(&self, gaussians: impl Iterator<Item = [f64; 4]> + Clone) -> f64 {
        let frames: f64 = gaussians.clone().map(|[frames, ..]| frames).sum();
        let mean = gaussians
            .clone()
            .map(|[n, centre, first, _]| n * centre + first)
            .sum::<f64>()
            / frames;
        let (mut scatter, mut rounding) = (0.0, 1e-26 * frames * mean * mean);
        for [n, centre, first, second] in gaussians {
            let shift = centre - mean;
            scatter += second + 2.0 * shift * first + n * shift * shift;
            rounding += 1e-13 * second;
        }
        // A dimension that never varies has no scale of its own.
        let variance = if scatter > rounding {
            scatter / frames
        } else {
            (1e-12 * mean * mean).max(1.0)
        };
        (self.relative_variance_floor * variance).max(MIN_VARIANCE)
    }

    /// The least new variance. The relative floor never raises one, which could lower the
    /// likelihood.
    pub(super) fn floor(&self, dimension: usize, relative_floor: f64, present: f64) -> f64 {
        relative_floor
            .min(present)
            .max(self.variance_floors.get(dimension).copied().unwrap_or(0.0))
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
