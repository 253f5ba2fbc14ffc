//! Gaussians with full covariance.

use nalgebra::{DMatrix, DVector};
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use super::moments::Moments;
use super::rows::Rows;
use super::scatter::{Cholesky, FullAccumulator, Scatter, apply_floors};
use super::{
    Cdf, DiagonalGaussians, Emissions, Frames, Sample, Sortable, Trainable, Update, UpdateReport,
    Updated,
};
use crate::parallel::blocks;
use crate::parameters::Kind;
use crate::special::normal_tails;
use crate::{Error, ParameterMap, Parameters, Result, check};

/// A set of Gaussians with full covariance. Start one from [`DiagonalGaussians`] with `try_from`.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(try_from = "Stored", into = "Stored")
)]
pub struct FullGaussians {
    means: DMatrix<f64>,
    covariances: Vec<DMatrix<f64>>,
    factors: Vec<Cholesky>,
}

impl FullGaussians {
    /// From means, a column for each Gaussian, and a covariance matrix for each.
    pub fn new(means: DMatrix<f64>, covariances: Vec<DMatrix<f64>>) -> Result<Self> {
        check::some("dimensions", means.nrows())?;
        check::some("Gaussians", means.ncols())?;
        check::same("covariance matrices", means.ncols(), covariances.len())?;
        check::means(means.as_slice())?;
        let factor = |(index, covariance): (usize, &DMatrix<f64>)| {
            check::same("rows of a covariance", means.nrows(), covariance.nrows())?;
            check::same("columns of a covariance", means.nrows(), covariance.ncols())?;
            Cholesky::new(covariance).ok_or(Error::Covariance(index))
        };
        let factors = covariances
            .iter()
            .enumerate()
            .map(factor)
            .collect::<Result<_>>()?;
        Ok(Self {
            means,
            covariances,
            factors,
        })
    }

    /// `count` standard Gaussians, for [`Model::fit`](crate::Model::fit) to find the parameters of.
    pub fn standard(dimensions: usize, count: usize) -> Result<Self> {
        Self::try_from(&DiagonalGaussians::standard(dimensions, count)?)
    }

    pub(super) fn marginal_tails(&self, gaussian: usize, row: usize, value: f64) -> [f64; 2] {
        normal_tails(
            (value - self.means[(row, gaussian)]) / self.covariances[gaussian][(row, row)].sqrt(),
        )
    }

    /// As [`Parameters::map_parameters`], with this name for the means.
    pub(super) fn map_named(&self, map: &mut ParameterMap<'_>, mean: &str) -> Result<Self> {
        let means = map.columns(mean, &self.means, Kind::Real);
        let covariances = self.covariances.iter().enumerate();
        let covariances = covariances
            .map(|(index, matrix)| map.covariance(format_args!("covariance[{index}]"), matrix));
        Self::new(means, covariances.collect())
    }

    /// The means, a column for each Gaussian.
    pub fn means(&self) -> &DMatrix<f64> {
        &self.means
    }

    /// The covariance matrix of each Gaussian.
    pub fn covariances(&self) -> &[DMatrix<f64>] {
        &self.covariances
    }

    /// Scores a block under one Gaussian. `out` has a value for each Gaussian and frame.
    pub(super) fn score_rows(&self, gaussian: usize, rows: &Rows, out: &mut [f64]) {
        let (factor, mean) = (&self.factors[gaussian], self.means.column(gaussian));
        let (out, stride) = (&mut out[gaussian..], self.count());
        rows.score(
            &factor.inverse,
            mean.as_slice(),
            factor.constant,
            out,
            stride,
        );
    }

    /// The weighted sum of the log-densities of some frames under one Gaussian.
    pub(super) fn log_density(&self, gaussian: usize, frames: &Scatter) -> f64 {
        self.factors[gaussian].log_density(frames, self.means.column(gaussian).as_slice())
    }

    /// The M-step. If `tied`, all the Gaussians get one covariance, which does not change if any of
    /// them is frozen.
    pub(super) fn estimate(
        &mut self,
        accumulator: &FullAccumulator,
        options: &Update,
        prior: &Self,
        tied: bool,
    ) -> Result<Updated> {
        let (dimensions, count) = self.means.shape();
        options.check(count, dimensions)?;
        super::check_prior(self, prior)?;
        let seen = accumulator.scatters(count, dimensions)?;
        let from_prior = Vec::from_iter((0..count).map(|g| {
            let mean = prior.means.column(g).into();
            Scatter::new(options.relevance, mean, &prior.covariances[g])
        }));
        let all = Vec::from_iter((0..count).map(|g| seen[g].merged(&from_prior[g])));
        let (frames, overall) = totals(&seen, dimensions);

        let mut report = UpdateReport::default();
        let selected = options.select(&frames, &mut report);
        let (mut means, mut covariances) = (self.means.clone(), self.covariances.clone());
        for &gaussian in selected.iter().filter(|_| options.means) {
            means.set_column(gaussian, &all[gaussian].mean);
        }
        let groups: Vec<Vec<usize>> = match tied {
            _ if !options.variances || selected.is_empty() => Vec::new(),
            false => selected.iter().map(|&gaussian| vec![gaussian]).collect(),
            true if options.frozen.is_empty() => vec![(0..count).collect()],
            true => Vec::new(),
        };
        for group in groups {
            let (mut estimate, mut weight) = (DMatrix::zeros(dimensions, dimensions), 0.0);
            for &gaussian in &group {
                estimate += all[gaussian].about(means.column(gaussian).as_slice());
                weight += all[gaussian].weight;
            }
            estimate /= weight;
            let (present, mean) = (&self.covariances[group[0]], means.column(group[0]));
            let floored = apply_floors(&mut estimate, present, mean.as_slice(), &overall, options);
            if floored.ok_or(Error::Covariance(group[0]))? {
                report.floored.extend(&group);
            }
            group
                .iter()
                .for_each(|&gaussian| covariances[gaussian].copy_from(&estimate));
        }
        let new = Self::new(means, covariances)?;
        let gain =
            |g: usize| new.log_density(g, &from_prior[g]) - self.log_density(g, &from_prior[g]);
        let log_prior_gain = (0..count)
            .filter(|_| options.relevance > 0.0)
            .map(gain)
            .sum();
        *self = new;
        Ok(Updated {
            report,
            log_prior_gain,
        })
    }
}

/// The weight of each distribution, and the moments of all frames in each of the first `rows`.
pub(super) fn totals(scatters: &[Scatter], rows: usize) -> (Vec<f64>, Vec<Moments>) {
    let overall = |row| scatters.iter().map(|scatter| scatter.row(row)).sum();
    (
        scatters.iter().map(|scatter| scatter.weight).collect(),
        (0..rows).map(overall).collect(),
    )
}

impl TryFrom<&DiagonalGaussians> for FullGaussians {
    type Error = Error;

    fn try_from(diagonal: &DiagonalGaussians) -> Result<Self> {
        check::table(diagonal.variances().len(), diagonal.dimensions())?;
        let covariances = diagonal
            .variances()
            .column_iter()
            .map(|variances| DMatrix::from_diagonal(&variances));
        Self::new(diagonal.means().clone(), covariances.collect())
    }
}

impl Emissions for FullGaussians {
    fn count(&self) -> usize {
        self.means.ncols()
    }

    fn dimensions(&self) -> usize {
        self.means.nrows()
    }

    fn score(&self, frames: Frames<'_>, out: &mut [f64]) {
        let mut rows = Rows::default();
        for (first, block) in blocks(&frames, self.dimensions()) {
            rows.reset(block.ncols());
            for row in 0..self.dimensions() {
                rows.push((0..block.ncols()).map(|t| block[(row, t)]));
            }
            for gaussian in 0..self.count() {
                self.score_rows(gaussian, &rows, &mut out[first * self.count()..]);
            }
        }
    }
}

impl Trainable for FullGaussians {
    type Accumulator = FullAccumulator;

    fn accumulator(&self) -> FullAccumulator {
        FullAccumulator::new(self.count(), self.dimensions())
    }

    fn accumulate(&self, accumulator: &mut FullAccumulator, frames: Frames<'_>, weights: &[f64]) {
        accumulator.add(frames, weights);
    }

    fn expected_log_likelihood(&self, accumulator: &FullAccumulator) -> Option<f64> {
        let seen = accumulator.scatters(self.count(), self.dimensions()).ok()?;
        let own = |gaussian| self.log_density(gaussian, &seen[gaussian]);
        Some((0..self.count()).map(own).sum())
    }

    fn merge(&self, accumulator: &mut FullAccumulator, other: FullAccumulator) -> Result<()> {
        accumulator.merge(&other, self.count(), self.dimensions())
    }

    fn update(&mut self, accumulator: &FullAccumulator, options: &Update) -> Result<UpdateReport> {
        super::update_from_present(self, accumulator, options)
    }

    fn update_with_prior(
        &mut self,
        accumulator: &FullAccumulator,
        options: &Update,
        prior: &Self,
    ) -> Result<Updated> {
        self.estimate(accumulator, options, prior, false)
    }
}

impl Sample for FullGaussians {
    fn sample(&self, emission: usize, rng: &mut dyn Rng, frame: &mut [f64]) {
        let noise = DVector::<f64>::from_fn(self.dimensions(), |_, _| rng.sample(StandardNormal));
        frame.copy_from_slice(
            (&self.factors[emission].lower * noise + self.means.column(emission)).as_slice(),
        );
    }
}

impl Cdf for FullGaussians {
    fn tails(&self, emission: usize, frame: &[f64], row: usize) -> Option<[f64; 2]> {
        Some(self.marginal_tails(emission, row, frame[row]))
    }
}

impl Sortable for FullGaussians {
    fn mean_of(&self, emission: usize) -> f64 {
        self.means[(0, emission)]
    }

    fn select(&self, emissions: &[usize]) -> Result<Self> {
        let means = super::selected_columns(&self.means, emissions)?;
        Self::new(means, super::selected(&self.covariances, emissions)?)
    }
}

impl Parameters for FullGaussians {
    fn map_parameters(&self, map: &mut ParameterMap<'_>) -> Result<Self> {
        self.map_named(map, "mean")
    }
}

#[cfg(feature = "serde")]
#[derive(serde::Serialize, serde::Deserialize)]
struct Stored {
    means: crate::stored::Columns,
    covariances: Vec<crate::stored::Columns>,
}

#[cfg(feature = "serde")]
impl From<FullGaussians> for Stored {
    fn from(gaussians: FullGaussians) -> Self {
        Self {
            means: gaussians.means.into(),
            covariances: gaussians.covariances.into_iter().map(Into::into).collect(),
        }
    }
}

#[cfg(feature = "serde")]
impl TryFrom<Stored> for FullGaussians {
    type Error = Error;

    fn try_from(stored: Stored) -> Result<Self> {
        let covariances = stored
            .covariances
            .into_iter()
            .map(TryInto::try_into)
            .collect::<Result<_>>()?;
        Self::new(stored.means.try_into()?, covariances)
    }
}
