//! Linear regression and autoregression, with coefficients that switch with the state.

use nalgebra::{DMatrix, DVector};
use rand::Rng;

use super::full::totals;
use super::rows::Rows;
use super::scatter::{FullAccumulator, Scatter, apply_floors, solve_semidefinite};
use super::{
    Cdf, Emissions, Frames, FullGaussians, Sample, Sortable, Trainable, Update, UpdateReport,
    Updated,
};
use crate::parallel::blocks;
use crate::{Error, ParameterMap, Parameters, Result, check};

pub(super) const NO_PREDICTORS: Error = Error::Unsupported(
    "a regression cannot draw its own predictors; put them in each frame and call Sample::sample",
);

/// A set of linear regressions with Gaussian noise: responses = intercept + slopes × predictors.
///
/// A frame holds the responses and then the predictors, and only the responses are scored.
///
/// ```
/// use birdsong_hmm::{Fitting, Hmm, Regression, frames};
///
/// // Each value is 0.9 times the one before, plus a little noise.
/// let values = (0..200).scan(5.0, |x: &mut f64, t| {
///     *x = 0.9 * *x + 0.01 * f64::from(t * t).sin();
///     Some(*x)
/// });
/// let lagged = Regression::lagged(&frames::from_values(values), 1)?;
/// let model = Hmm::ergodic(Regression::autoregressive(1, 1, 1)?)?;
/// let fit = model.fit([&lagged], &Fitting::default())?;
/// assert!((fit.model.emissions().slopes()[0][0] - 0.9).abs() < 0.01);
/// # Ok::<(), birdsong_hmm::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(try_from = "Stored", into = "Stored")
)]
pub struct Regression {
    noise: FullGaussians,
    slopes: Vec<DMatrix<f64>>,
    autoregressive: bool,
}

impl Regression {
    /// `noise` gives each regression's intercept, as its mean, and its covariance. `slopes` gives
    /// it a matrix with a row for each response and a column for each predictor.
    pub fn new(noise: FullGaussians, slopes: Vec<DMatrix<f64>>) -> Result<Self> {
        check::same("matrices of slopes", noise.count(), slopes.len())?;
        check::some("predictors", slopes[0].ncols())?;
        for matrix in &slopes {
            check::same("rows of slopes", noise.dimensions(), matrix.nrows())?;
            check::same("columns of slopes", slopes[0].ncols(), matrix.ncols())?;
            let check_slope =
                |&slope: &f64| check::range("a slope", slope, slope.abs() <= 1e50, "within ±1e50");
            matrix.iter().try_for_each(check_slope)?;
        }
        Ok(Self {
            noise,
            slopes,
            autoregressive: false,
        })
    }

    /// `count` regressions with all coefficients 0, for [`Model::fit`](crate::Model::fit) to find
    /// the parameters of.
    pub fn standard(responses: usize, predictors: usize, count: usize) -> Result<Self> {
        let size = responses.saturating_add(predictors);
        check::table(size.saturating_mul(size), count.max(1))?;
        Self::new(
            FullGaussians::standard(responses, count)?,
            vec![DMatrix::zeros(responses, predictors); count],
        )
    }

    /// As [`standard`](Self::standard), for frames that [`lagged`](Self::lagged) made.
    pub fn autoregressive(dimensions: usize, order: usize, count: usize) -> Result<Self> {
        Self::standard(dimensions, dimensions.saturating_mul(order), count)?.into_autoregressive()
    }

    /// Declares that the predictors are the earlier responses, the latest first, so that
    /// sequences can be sampled. Those start from zeros.
    pub fn into_autoregressive(self) -> Result<Self> {
        let predictors = self.slopes[0].ncols();
        check::same(
            "predictors in whole lags",
            predictors.next_multiple_of(self.responses()),
            predictors,
        )?;
        Ok(Self {
            autoregressive: true,
            ..self
        })
    }

    /// Frames for an autoregression: each frame, followed in the same column by the `order` frames
    /// before it, the latest first. The first `order` frames get no column, so the likelihood is
    /// conditional on them.
    pub fn lagged<'a>(frames: impl Into<Frames<'a>>, order: usize) -> Result<DMatrix<f64>> {
        let frames = frames.into();
        let (rows, count) = frames.shape();
        check::range(
            "the order",
            order as f64,
            order < count,
            "less than the number of frames",
        )?;
        check::table(rows * (order + 1), count)?;
        Ok(DMatrix::from_fn(
            rows * (order + 1),
            count - order,
            |row, t| frames[(row % rows, t + order - row / rows)],
        ))
    }

    /// The intercepts, a column for each regression.
    pub fn intercepts(&self) -> &DMatrix<f64> {
        self.noise.means()
    }

    /// The slopes of each regression: a row for each response and a column for each predictor.
    pub fn slopes(&self) -> &[DMatrix<f64>] {
        &self.slopes
    }

    /// The covariance of each regression's noise.
    pub fn covariances(&self) -> &[DMatrix<f64>] {
        self.noise.covariances()
    }

    fn responses(&self) -> usize {
        self.noise.dimensions()
    }

    /// What the predictors of a frame add to one response.
    fn effect(&self, emission: usize, frame: &[f64], row: usize) -> f64 {
        let (slopes, predictors) = (&self.slopes[emission], &frame[self.responses()..]);
        predictors
            .iter()
            .enumerate()
            .map(|(column, x)| slopes[(row, column)] * x)
            .sum()
    }

    /// The statistics of `weight` pseudo-frames, whose predictors are distributed as in `all` and
    /// whose responses follow one regression.
    fn prior_scatter(&self, emission: usize, all: &Scatter, weight: f64) -> Scatter {
        let (responses, size) = (self.responses(), self.dimensions());
        let mut map = DMatrix::identity(size, size);
        map.view_mut((0, responses), self.slopes[emission].shape())
            .copy_from(&self.slopes[emission]);
        let (mut mean, mut covariance) = (all.mean.clone(), &all.matrix / all.weight);
        covariance.rows_mut(0, responses).fill(0.0);
        covariance.columns_mut(0, responses).fill(0.0);
        covariance
            .view_mut((0, 0), (responses, responses))
            .copy_from(&self.covariances()[emission]);
        mean.rows_mut(0, responses)
            .copy_from(&self.intercepts().column(emission));
        Scatter::new(weight, mean, &covariance).mapped(&map)
    }
}

/// The scatter of the responses less the predictors' effect.
fn residuals(frames: &Scatter, slopes: &DMatrix<f64>) -> Scatter {
    let responses = slopes.nrows();
    let cell = |row: usize, column: usize| match column.checked_sub(responses) {
        Some(predictor) => -slopes[(row, predictor)],
        None => f64::from(row == column),
    };
    frames.mapped(&DMatrix::from_fn(responses, frames.mean.len(), cell))
}

/// The least-squares slopes. In directions that the frames do not determine, the present slopes are
/// kept.
fn least_squares(frames: &Scatter, present: &DMatrix<f64>) -> Option<DMatrix<f64>> {
    let (responses, predictors) = present.shape();
    let rows = frames.matrix.rows(responses, predictors);
    let square = rows.columns(responses, predictors).into_owned();
    let cross = rows.columns(0, responses).into_owned();
    let unexplained = cross - &square * present.transpose();
    Some(present + solve_semidefinite(&square, &unexplained)?.transpose())
}

impl Emissions for Regression {
    fn count(&self) -> usize {
        self.slopes.len()
    }

    fn dimensions(&self) -> usize {
        self.responses() + self.slopes[0].ncols()
    }

    fn score(&self, frames: Frames<'_>, out: &mut [f64]) {
        let mut rows = Rows::default();
        for (first, block) in blocks(&frames, self.dimensions()) {
            for emission in 0..self.count() {
                rows.reset(block.ncols());
                for row in 0..self.responses() {
                    let frames = (0..block.ncols()).map(|t| super::frame(&block, t));
                    rows.push(frames.map(|frame| frame[row] - self.effect(emission, frame, row)));
                }
                let out = &mut out[first * self.count()..];
                self.noise.score_rows(emission, &rows, out);
            }
        }
    }

    fn is_missing(&self, frame: &[f64]) -> bool {
        frame.iter().any(|value| value.is_nan())
    }
}

impl Trainable for Regression {
    type Accumulator = FullAccumulator;

    fn accumulator(&self) -> FullAccumulator {
        FullAccumulator::new(self.count(), self.dimensions())
    }

    fn accumulate(&self, accumulator: &mut FullAccumulator, frames: Frames<'_>, weights: &[f64]) {
        accumulator.add(frames, weights);
    }

    fn expected_log_likelihood(&self, accumulator: &FullAccumulator) -> Option<f64> {
        let seen = accumulator.scatters(self.count(), self.dimensions()).ok()?;
        let own = |index: usize| {
            self.noise
                .log_density(index, &residuals(&seen[index], &self.slopes[index]))
        };
        Some((0..self.count()).map(own).sum())
    }

    fn merge(&self, accumulator: &mut FullAccumulator, other: FullAccumulator) -> Result<()> {
        accumulator.merge(&other, self.count(), self.dimensions())
    }

    fn update(&mut self, accumulator: &FullAccumulator, options: &Update) -> Result<UpdateReport> {
        super::update_from_present(self, accumulator, options)
    }

    /// The prior is Zellner's g-prior: pseudo-frames whose predictors are distributed like those of
    /// all the data.
    fn update_with_prior(
        &mut self,
        accumulator: &FullAccumulator,
        options: &Update,
        prior: &Self,
    ) -> Result<Updated> {
        options.check(self.count(), self.dimensions())?;
        super::check_prior(self, prior)?;
        super::check_prior(&self.noise, &prior.noise)?;
        let seen = accumulator.scatters(self.count(), self.dimensions())?;
        let (frames, overall) = totals(&seen, self.responses());
        let all = seen[1..]
            .iter()
            .fold(seen[0].clone(), |all, more| all.merged(more));

        let (mut updated, mut slopes) = (Updated::default(), self.slopes.clone());
        let (mut intercepts, mut covariances) =
            (self.intercepts().clone(), self.covariances().to_vec());
        let mut priors = Vec::new();
        for index in options.select(&frames, &mut updated.report) {
            let from_prior = prior.prior_scatter(index, &all, options.relevance);
            let both = seen[index].merged(&from_prior);
            if options.means {
                slopes[index] =
                    least_squares(&both, &slopes[index]).ok_or(Error::Covariance(index))?;
            }
            let residuals = residuals(&both, &slopes[index]);
            if options.means {
                intercepts.set_column(index, &residuals.mean);
            }
            if options.variances {
                let mut estimate =
                    residuals.about(intercepts.column(index).as_slice()) / both.weight;
                // The residual variance is a difference of terms as large as the responses'
                // variance, so its rounding error is judged against that.
                let magnitudes = DVector::from_fn(self.responses(), |row, _| {
                    both.mean[row].abs()
                        + 1e9 * (both.matrix[(row, row)] / both.weight).abs().sqrt()
                });
                let floored = apply_floors(
                    &mut estimate,
                    &covariances[index],
                    magnitudes.as_slice(),
                    &overall,
                    options,
                );
                if floored.ok_or(Error::Covariance(index))? {
                    updated.report.floored.push(index);
                }
                covariances[index] = estimate;
            }
            priors.extend((options.relevance > 0.0).then_some((index, from_prior)));
        }
        let new = Self {
            autoregressive: self.autoregressive,
            ..Self::new(FullGaussians::new(intercepts, covariances)?, slopes)?
        };
        for (index, from_prior) in priors {
            let log_prior = |model: &Self| {
                model
                    .noise
                    .log_density(index, &residuals(&from_prior, &model.slopes[index]))
            };
            updated.log_prior_gain += log_prior(&new) - log_prior(self);
        }
        *self = new;
        Ok(updated)
    }
}

/// Draws the responses, given the predictors that are in the frame.
impl Sample for Regression {
    fn sample(&self, emission: usize, rng: &mut dyn Rng, frame: &mut [f64]) {
        self.noise
            .sample(emission, rng, &mut frame[..self.responses()]);
        for row in 0..self.responses() {
            frame[row] += self.effect(emission, frame, row);
        }
    }

    fn prepare(&self, previous: &[f64], frame: &mut [f64]) -> Result<()> {
        if !self.autoregressive {
            return Err(NO_PREDICTORS);
        }
        frame[self.responses()..].copy_from_slice(&previous[..self.slopes[0].ncols()]);
        Ok(())
    }
}

impl Cdf for Regression {
    fn tails(&self, emission: usize, frame: &[f64], row: usize) -> Option<[f64; 2]> {
        (row < self.responses()).then(|| {
            self.noise.marginal_tails(
                emission,
                row,
                frame[row] - self.effect(emission, frame, row),
            )
        })
    }
}

impl Sortable for Regression {
    fn mean_of(&self, emission: usize) -> f64 {
        self.noise.mean_of(emission)
    }

    fn select(&self, emissions: &[usize]) -> Result<Self> {
        Ok(Self {
            noise: self.noise.select(emissions)?,
            slopes: super::selected(&self.slopes, emissions)?,
            ..*self
        })
    }
}

impl Parameters for Regression {
    fn map_parameters(&self, map: &mut ParameterMap<'_>) -> Result<Self> {
        let noise = self.noise.map_named(map, "intercept")?;
        let slopes = self.slopes.iter().enumerate().map(|(index, slopes)| {
            slopes.map_with_location(|row, column, slope| {
                map.value(format_args!("slope[{index}][{row}][{column}]"), slope)
            })
        });
        Ok(Self {
            autoregressive: self.autoregressive,
            ..Self::new(noise, slopes.collect())?
        })
    }
}

#[cfg(feature = "serde")]
#[derive(serde::Serialize, serde::Deserialize)]
struct Stored {
    noise: FullGaussians,
    slopes: Vec<crate::stored::Columns>,
    autoregressive: bool,
}

#[cfg(feature = "serde")]
impl From<Regression> for Stored {
    fn from(regression: Regression) -> Self {
        Self {
            noise: regression.noise,
            slopes: regression.slopes.into_iter().map(Into::into).collect(),
            autoregressive: regression.autoregressive,
        }
    }
}

#[cfg(feature = "serde")]
impl TryFrom<Stored> for Regression {
    type Error = Error;

    fn try_from(stored: Stored) -> Result<Self> {
        let slopes = stored.slopes.into_iter().map(TryInto::try_into);
        let regression = Self::new(stored.noise, slopes.collect::<Result<_>>()?)?;
        if stored.autoregressive {
            regression.into_autoregressive()
        } else {
            Ok(regression)
        }
    }
}
