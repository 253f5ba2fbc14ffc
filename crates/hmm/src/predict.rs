//! Forecasts and pseudo-residuals, which both come from a model's predictive distribution.

use nalgebra::DMatrix;

use crate::emission::mixed_tails;
use crate::model::{check_frames, no_covariates, split, with_input};
use crate::special::normal_quantile;
use crate::view::frame;
use crate::{Cdf, Dynamics, Emissions, Frames, Homogeneous, Model, Result, check};

/// The forecast of the frames after a sequence. Column 0 is the next frame.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Forecast {
    /// The probability of each state, or segment, at each step.
    pub states: DMatrix<f64>,
    /// The probability of each emission at each step. A frame is drawn from that mixture.
    pub emissions: DMatrix<f64>,
}

impl Forecast {
    /// From the states' probabilities, and the emission of each.
    fn new(states: DMatrix<f64>, count: usize, emission: &dyn Fn(usize) -> Option<usize>) -> Self {
        Self {
            emissions: pooled(&states, count, emission),
            states,
        }
    }

    /// The expected value at each step, given the mean of each emission.
    pub fn means(&self, means: &[f64]) -> Result<Vec<f64>> {
        check::same("means", self.emissions.nrows(), means.len())?;
        let mean = |weights: &[f64]| weights.iter().zip(means).map(|(p, mean)| p * mean).sum();
        let steps = self.emissions.as_slice().chunks_exact(means.len());
        Ok(steps.map(mean).collect())
    }

    /// The density, or for counts the probability, of each candidate frame (row) at each step.
    pub fn densities<'a>(
        &self,
        emissions: &impl Emissions,
        candidates: impl Into<Frames<'a>>,
    ) -> Result<DMatrix<f64>> {
        check::same("emissions", self.emissions.nrows(), emissions.count())?;
        let scores = emissions.log_likelihoods(candidates)?;
        check::table(scores.ncols(), self.emissions.ncols())?;
        Ok(scores.map(f64::exp).transpose() * &self.emissions)
    }
}

/// Adds up the rows of a table that belong to each of `count` groups.
pub fn pooled(
    table: &DMatrix<f64>,
    count: usize,
    group: &dyn Fn(usize) -> Option<usize>,
) -> DMatrix<f64> {
    let mut sums = DMatrix::zeros(count, table.ncols());
    for (row, group) in (0..table.nrows()).filter_map(|row| Some((row, group(row)?))) {
        (0..table.ncols()).for_each(|column| sums[(group, column)] += table[(row, column)]);
    }
    sums
}

impl<D: Dynamics, E: Emissions> Model<D, E> {
    /// The forecast of the frames after these, given a column of covariates for each.
    pub(crate) fn predict(&self, frames: Frames<'_>, covariates: Frames<'_>) -> Result<Forecast> {
        let (mut belief, count) = (self.dynamics.belief()?, self.emissions.count());
        self.run(frames, |input| belief.push(input))?;
        check::table(count, covariates.ncols())?;
        let states = belief.forecast(covariates)?;
        Ok(Forecast::new(states, count, &|row| belief.emissions[row]))
    }
}

impl<D: Homogeneous, E: Emissions> Model<D, E> {
    /// The forecast of the `steps` frames after these, given that the sequence goes on. With
    /// durations, that depends on how long the present visit has lasted.
    pub fn forecast<'a>(&self, frames: impl Into<Frames<'a>>, steps: usize) -> Result<Forecast> {
        self.predict(frames.into(), no_covariates(steps))
    }
}

impl<D: Dynamics, E: Cdf> Model<D, E> {
    /// The forecast pseudo-residuals of one row: each value's cumulative probability given the
    /// frames before it, as a standard normal quantile. If the model is right, those of a
    /// continuous row are independent and standard normal. A count gets the mid-point of its
    /// interval of cumulative probability.
    ///
    /// A value that is missing, or is a predictor, has none.
    pub fn pseudo_residuals<'a>(
        &self,
        frames: impl Into<Frames<'a>>,
        row: usize,
    ) -> Result<Vec<Option<f64>>> {
        let (frames, covariates) = (frames.into(), self.dynamics.covariate_count());
        check_frames(&self.emissions, covariates, frames)?;
        let (emitted, mut belief) = (split(&frames, covariates).0, self.dynamics.belief()?);
        check::index("row", row, emitted.nrows())?;
        let residual = |t: usize| {
            let next = with_input(&self.emissions, covariates, frames.columns(t, 1), |input| {
                let next = belief.forecast(input.covariates)?;
                belief.push(input).map(|()| next)
            })?;
            let rows = belief.emissions.iter().zip(&next);
            let weights = rows.filter_map(|(&emission, &weight)| Some((emission?, weight)));
            Ok(mixed_tails(&self.emissions, weights, frame(&emitted, t), row).map(normal_quantile))
        };
        (0..frames.ncols()).map(residual).collect()
    }
}
