//! Gaussians whose dimensions are independent.

use nalgebra::DMatrix;
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use super::tiles::{TILE, Tiles};
use super::update::MIN_VARIANCE;
use super::{Emissions, Frames, Sample, Trainable, Update, UpdateReport, add_statistics};
use crate::{Result, check};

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

    /// The means, a column for each Gaussian.
    pub fn means(&self) -> &DMatrix<f64> {
        &self.means
    }

    /// The variances, a column for each Gaussian.
    pub fn variances(&self) -> &DMatrix<f64> {
        &self.variances
    }

    /// The log-likelihood of one frame under one Gaussian, for scoring only a chosen few.
    ///
    /// # Panics
    ///
    /// If there is no such Gaussian, or the frame has the wrong length.
    pub fn score_one(&self, gaussian: usize, frame: &[f64]) -> f64 {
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

    fn merge(
        &self,
        accumulator: &mut DiagonalAccumulator,
        other: DiagonalAccumulator,
    ) -> Result<()> {
        add_statistics(&mut accumulator.sums, &other.sums)
    }

    fn update(
        &mut self,
        accumulator: &DiagonalAccumulator,
        options: &Update,
    ) -> Result<UpdateReport> {
        options.check(self.count(), self.dimensions())?;
        let sums = &accumulator.sums;
        super::check_statistics(sums, self.tiles.statistic_count())?;
        let frames: Vec<f64> = (0..self.count())
            .map(|g| sums[self.tiles.statistics_of(g)])
            .collect();
        let moments = |dimension: usize, gaussian: usize| {
            let at = self.tiles.statistics_of(gaussian) + (1 + 2 * dimension) * TILE;
            [
                frames[gaussian],
                self.means[(dimension, gaussian)],
                sums[at],
                sums[at + TILE],
            ]
        };
        let floors = options.relative_floors(self.dimensions(), self.count(), moments);

        let mut report = UpdateReport::default();
        let (mut means, mut variances) = (self.means.clone(), self.variances.clone());
        for gaussian in options.select(&frames, &mut report) {
            let mut floored = false;
            for (dimension, &relative_floor) in floors.iter().enumerate() {
                let [frames, _, first, second] = moments(dimension, gaussian);
                let at = (dimension, gaussian);
                let weight = frames + options.relevance;
                let shift = if options.means { first / weight } else { 0.0 };
                means[at] += shift;
                if options.variances {
                    let estimate =
                        (second + options.relevance * variances[at]) / weight - shift * shift;
                    let floor = options.floor(dimension, relative_floor, variances[at]);
                    floored |= estimate < floor;
                    variances[at] = estimate.max(floor);
                }
            }
            if floored {
                report.floored.push(gaussian);
            }
        }
        *self = Self::new(means, variances)?;
        Ok(report)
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
