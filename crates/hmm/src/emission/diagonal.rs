//! Gaussians whose dimensions are independent.

use nalgebra::DMatrix;
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use super::moments::Moments;
use super::tiles::Tiles;
use super::update::{MIN_VARIANCE, is_collapsed};
use super::{
    Cdf, Emissions, Frames, Sample, Sortable, Trainable, Update, UpdateReport, Updated,
    check_statistics,
};
use crate::parameters::Kind;
use crate::special::normal_tails;
use crate::{ParameterMap, Parameters, Result, check};

/// A set of Gaussians with diagonal covariance.
///
/// ```
/// use birdsong_hmm::{DiagonalGaussians, Emissions, nalgebra::DMatrix};
///
/// let row = |values: &[f64]| DMatrix::from_row_slice(1, values.len(), values);
/// // Two Gaussians, a column each, over one dimension.
/// let gaussians = DiagonalGaussians::new(row(&[0.0, 5.0]), row(&[1.0, 4.0]))?;
/// let scores = gaussians.log_likelihoods(&row(&[0.2, 4.0, 6.0]))?;
/// assert!(scores[(0, 0)] > scores[(1, 0)] && scores[(0, 2)] < scores[(1, 2)]);
/// # Ok::<(), birdsong_hmm::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(try_from = "Stored", into = "Stored")
)]
pub struct DiagonalGaussians {
    means: DMatrix<f64>,
    variances: DMatrix<f64>,
    tiles: Tiles,
}

/// The statistics of [`DiagonalGaussians`].
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct DiagonalAccumulator {
    sums: Vec<f64>,
}

impl DiagonalGaussians {
    /// From means and variances, with a row for each dimension and a column for each Gaussian.
    pub fn new(means: DMatrix<f64>, variances: DMatrix<f64>) -> Result<Self> {
        check::some("dimensions", means.nrows())?;
        check::some("Gaussians", means.ncols())?;
        check::same("rows of variances", means.nrows(), variances.nrows())?;
        check::same("columns of variances", means.ncols(), variances.ncols())?;
        check::means(means.as_slice())?;
        for &variance in &variances {
            check::range(
                "a variance",
                variance,
                (MIN_VARIANCE..=1e250).contains(&variance),
                "from 1e-200 to 1e250",
            )?;
        }
        let tiles = Tiles::new(&means, &variances);
        Ok(Self {
            means,
            variances,
            tiles,
        })
    }

    /// `count` standard Gaussians, for [`Model::fit`](crate::Model::fit) to find the parameters of.
    pub fn standard(dimensions: usize, count: usize) -> Result<Self> {
        check::table(dimensions, count)?;
        Self::new(
            DMatrix::zeros(dimensions, count),
            DMatrix::repeat(dimensions, count, 1.0),
        )
    }

    /// The means, a column for each Gaussian.
    pub fn means(&self) -> &DMatrix<f64> {
        &self.means
    }

    /// The variances, a column for each Gaussian.
    pub fn variances(&self) -> &DMatrix<f64> {
        &self.variances
    }

    /// The log-likelihood of one frame under one Gaussian, for scoring only a chosen few.
    pub(crate) fn score_one(&self, gaussian: usize, frame: &[f64]) -> f64 {
        assert_eq!(frame.len(), self.dimensions());
        let of = gaussian * frame.len()..(gaussian + 1) * frame.len();
        let parameters = self.means.as_slice()[of.clone()]
            .iter()
            .zip(&self.variances.as_slice()[of]);
        let distance: f64 = frame
            .iter()
            .zip(parameters)
            .map(|(x, (mean, variance))| (x - mean).powi(2) / variance)
            .sum();
        self.tiles.constant(gaussian) - 0.5 * distance
    }
}

impl Emissions for DiagonalGaussians {
    fn count(&self) -> usize {
        self.means.ncols()
    }

    fn dimensions(&self) -> usize {
        self.means.nrows()
    }

    fn score(&self, frames: Frames<'_>, out: &mut [f64]) {
        self.tiles.score(frames, out);
    }
}

impl Trainable for DiagonalGaussians {
    type Accumulator = DiagonalAccumulator;

    fn accumulator(&self) -> DiagonalAccumulator {
        DiagonalAccumulator {
            sums: vec![0.0; self.tiles.statistic_count()],
        }
    }

    fn accumulate(
        &self,
        accumulator: &mut DiagonalAccumulator,
        frames: Frames<'_>,
        weights: &[f64],
    ) {
        self.tiles
            .accumulate(&mut accumulator.sums, frames, weights);
    }

    fn expected_log_likelihood(&self, accumulator: &DiagonalAccumulator) -> Option<f64> {
        let terms = self.means.map_with_location(|dimension, gaussian, mean| {
            let moments = self.tiles.moments(&accumulator.sums, dimension, gaussian);
            moments.log_density(mean, self.variances[(dimension, gaussian)])
        });
        Some(terms.sum())
    }

    fn merge(
        &self,
        accumulator: &mut DiagonalAccumulator,
        mut other: DiagonalAccumulator,
    ) -> Result<()> {
        for sums in [&accumulator.sums, &other.sums] {
            check::same(
                "statistics in the accumulator",
                self.tiles.statistic_count(),
                sums.len(),
            )?;
        }
        self.tiles.merge(&mut accumulator.sums, &mut other.sums);
        Ok(())
    }

    fn update(
        &mut self,
        accumulator: &DiagonalAccumulator,
        options: &Update,
    ) -> Result<UpdateReport> {
        super::update_from_present(self, accumulator, options)
    }

    fn update_with_prior(
        &mut self,
        accumulator: &DiagonalAccumulator,
        options: &Update,
        prior: &Self,
    ) -> Result<Updated> {
        self.estimate(accumulator, options, prior, false)
    }
}

impl DiagonalGaussians {
    /// The M-step. If `spherical`, each Gaussian gets one variance for all its dimensions.
    pub(super) fn estimate(
        &mut self,
        accumulator: &DiagonalAccumulator,
        options: &Update,
        prior: &Self,
        spherical: bool,
    ) -> Result<Updated> {
        let (dimensions, count) = self.means.shape();
        options.check(count, dimensions)?;
        super::check_prior(self, prior)?;
        check_statistics(&accumulator.sums, self.tiles.statistic_count())?;
        let seen =
            |(dimension, gaussian)| self.tiles.moments(&accumulator.sums, dimension, gaussian);
        let from_prior = |at: (usize, usize)| {
            Moments::new(options.relevance, prior.means[at], prior.variances[at])
        };
        let frames: Vec<f64> = (0..count)
            .map(|gaussian| seen((0, gaussian)).weight)
            .collect();
        let overall: Vec<Moments> = (0..dimensions)
            .map(|d| (0..count).map(|g| seen((d, g))).sum())
            .collect();

        let mut updated = Updated::default();
        let (mut means, mut variances) = (self.means.clone(), self.variances.clone());
        let mut estimates = vec![0.0; dimensions];
        for gaussian in options.select(&frames, &mut updated.report) {
            for (dimension, estimate) in estimates.iter_mut().enumerate() {
                let at = (dimension, gaussian);
                let moments = seen(at).merged(from_prior(at));
                if options.means {
                    means[at] = moments.mean();
                }
                *estimate = moments.mean_square(means[at]);
            }
            if spherical {
                let mean = estimates.iter().sum::<f64>() / dimensions as f64;
                estimates.fill(mean);
            }
            if options.variances {
                let mut floored = false;
                for (dimension, &estimate) in estimates.iter().enumerate() {
                    let at = (dimension, gaussian);
                    let collapsed = is_collapsed(estimate, means[at]);
                    let floor =
                        options.floor(dimension, &overall[dimension], collapsed, variances[at]);
                    floored |= estimate < floor;
                    variances[at] = estimate.max(floor);
                }
                if spherical {
                    let largest = variances.column(gaussian).max();
                    variances.column_mut(gaussian).fill(largest);
                }
                updated.report.floored.extend(floored.then_some(gaussian));
            }
            for at in (0..dimensions).map(|dimension| (dimension, gaussian)) {
                updated.log_prior_gain += from_prior(at).log_density(means[at], variances[at])
                    - from_prior(at).log_density(self.means[at], self.variances[at]);
            }
        }
        *self = Self::new(means, variances)?;
        Ok(updated)
    }
}

impl Sample for DiagonalGaussians {
    fn sample(&self, emission: usize, rng: &mut dyn Rng, frame: &mut [f64]) {
        for (dimension, value) in frame.iter_mut().enumerate() {
            let at = (dimension, emission);
            *value =
                self.means[at] + self.variances[at].sqrt() * rng.sample::<f64, _>(StandardNormal);
        }
    }
}

impl Cdf for DiagonalGaussians {
    fn tails(&self, emission: usize, frame: &[f64], row: usize) -> Option<[f64; 2]> {
        let at = (row, emission);
        Some(normal_tails(
            (frame[row] - self.means[at]) / self.variances[at].sqrt(),
        ))
    }
}

impl Sortable for DiagonalGaussians {
    fn mean_of(&self, emission: usize) -> f64 {
        self.means[(0, emission)]
    }

    fn select(&self, emissions: &[usize]) -> Result<Self> {
        let select = |matrix| super::selected_columns(matrix, emissions);
        Self::new(select(&self.means)?, select(&self.variances)?)
    }
}

impl Parameters for DiagonalGaussians {
    fn map_parameters(&self, map: &mut ParameterMap<'_>) -> Result<Self> {
        Self::new(
            map.columns("mean", &self.means, Kind::Real),
            map.columns("variance", &self.variances, Kind::Positive),
        )
    }
}

#[cfg(feature = "serde")]
#[derive(serde::Serialize, serde::Deserialize)]
struct Stored {
    means: crate::stored::Columns,
    variances: crate::stored::Columns,
}

#[cfg(feature = "serde")]
impl From<DiagonalGaussians> for Stored {
    fn from(gaussians: DiagonalGaussians) -> Self {
        Self {
            means: gaussians.means.into(),
            variances: gaussians.variances.into(),
        }
    }
}

#[cfg(feature = "serde")]
impl TryFrom<Stored> for DiagonalGaussians {
    type Error = crate::Error;

    fn try_from(stored: Stored) -> Result<Self> {
        Self::new(stored.means.try_into()?, stored.variances.try_into()?)
    }
}
