//! What a model expects of the next frame: forecasts, and pseudo-residuals.

use nalgebra::DMatrix;

use crate::emission::{frame, mixed_tails};
use crate::special::normal_quantile;
use crate::{Cdf, Emissions, Frames, Hmm, Result, Topology, check};

/// What is expected of the frames after a sequence. Column 0 is the next frame.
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
    #[doc(hidden)]
    pub fn new(
        states: DMatrix<f64>,
        count: usize,
        emission: &dyn Fn(usize) -> Option<usize>,
    ) -> Self {
        Self {
            emissions: pooled(&states, count, emission),
            states,
        }
    }

    /// The expected value at each step, given the mean of each emission.
    pub fn means(&self, means: &[f64]) -> Result<Vec<f64>> {
        check::same("means", self.emissions.nrows(), means.len())?;
        let mean = |weights: &[f64]| {
            weights
                .iter()
                .zip(means)
                .map(|(weight, mean)| weight * mean)
                .sum()
        };
        Ok(self
            .emissions
            .as_slice()
            .chunks_exact(means.len())
            .map(mean)
            .collect())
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

/// The pseudo-residual of one row of a frame, given each emission that may emit it and how likely
/// that is.
pub(crate) fn pseudo_residual(
    emissions: &dyn Cdf,
    weights: impl Iterator<Item = (usize, f64)>,
    frame: &[f64],
    row: usize,
) -> Option<f64> {
    mixed_tails(emissions, weights, frame, row).map(normal_quantile)
}

/// As [`Hmm::pseudo_residuals`].
pub fn pseudo_residuals(
    topology: &Topology,
    emissions: &impl Cdf,
    frames: Frames<'_>,
    row: usize,
) -> Result<Vec<Option<f64>>> {
    emissions.check(frames)?;
    check::index("row", row, frames.nrows())?;
    let mut filter = topology.filter();
    let residual = |t: usize| {
        let next = filter.forecast(1)?;
        filter.push(&emissions.source(frames.columns(t, 1))?)?;
        let weights = topology
            .states()
            .filter_map(|state| Some((topology.emission(state)?, next[state.index()])));
        Ok(pseudo_residual(emissions, weights, frame(&frames, t), row))
    };
    (0..frames.ncols()).map(residual).collect()
}

impl<E: Emissions> Hmm<E> {
    /// What is expected of the `steps` frames after these, given that the sequence goes on.
    pub fn forecast<'a>(&self, frames: impl Into<Frames<'a>>, steps: usize) -> Result<Forecast> {
        let mut filter = self.topology().filter();
        filter.push(&self.emissions().source(frames.into())?)?;
        check::table(self.emissions().count(), steps)?;
        let emission = |state| self.topology().emission(crate::StateId::new(state));
        Ok(Forecast::new(
            filter.forecast(steps)?,
            self.emissions().count(),
            &emission,
        ))
    }
}

impl<E: Cdf> Hmm<E> {
    /// For one row of each frame, how far out it lies in the forecast from the frames before it,
    /// on the scale of a standard normal. If the model is right, those of a continuous row are
    /// independent and standard normal. A count gets the middle of its step.
    ///
    /// A value that is missing, or is a predictor, has none.
    pub fn pseudo_residuals<'a>(
        &self,
        frames: impl Into<Frames<'a>>,
        row: usize,
    ) -> Result<Vec<Option<f64>>> {
        pseudo_residuals(self.topology(), self.emissions(), frames.into(), row)
    }
}
