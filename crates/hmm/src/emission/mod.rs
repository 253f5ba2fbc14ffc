//! What states emit: the traits, and the distributions that come with the crate.

mod categorical;
mod constrained;
mod diagonal;
mod either;
mod factor;
mod full;
mod initial;
mod mixtures;
pub(crate) mod moments;
mod product;
mod regression;
mod rows;
mod scatter;
pub(crate) mod tiles;
mod univariate;
mod update;

use std::ops::Range;

use nalgebra::DMatrix;
use rand::Rng;

use crate::source::check_request;
use crate::view::{all_values, contiguous, frame};
use crate::{Frames, LogLikelihoods, Result, check};

pub use categorical::{Categorical, CategoricalAccumulator};
pub use constrained::{SphericalGaussians, TiedGaussians};
pub use diagonal::{DiagonalAccumulator, DiagonalGaussians};
pub use either::Either;
pub use factor::{Factor, FactorAccumulator};
pub use full::FullGaussians;
pub(crate) use initial::join;
pub(crate) use mixtures::MAX_COMPONENTS;
pub use mixtures::{GaussianMixtures, MixtureAccumulator, Mixtures};
pub use product::Product;
pub use regression::Regression;
pub use scatter::FullAccumulator;
pub(crate) use scatter::solve_semidefinite;
pub use univariate::{
    Distribution, Family, LogLinear, LogLinearAccumulator, Univariate, UnivariateAccumulator,
};
pub use update::{Update, UpdateReport, Updated};

/// A numbered set of distributions over frames.
///
/// Each emitting state names one of them by its index, and states that name the same one are
/// tied. The set is scored as a whole, a block of frames at a time, so that it can be vectorised.
pub trait Emissions: Sync {
    /// How many distributions there are.
    fn count(&self) -> usize;

    /// How many values a frame has.
    fn dimensions(&self) -> usize;

    /// Fills `out` with [`count`](Self::count) log-likelihoods for each frame, one frame after
    /// another.
    ///
    /// # Panics
    ///
    /// It may if the frames have not passed [`check`](Self::check), or `out` has the wrong length.
    /// [`log_likelihoods`](Self::log_likelihoods) makes sure of both.
    fn score(&self, frames: Frames<'_>, out: &mut [f64]);

    /// Whether these frames can be scored. By default they must be finite and of the right size.
    fn check(&self, frames: Frames<'_>) -> Result<()> {
        check::frames(frames, self.dimensions())
    }

    /// Whether a frame stands for a missing value, in a [`Product`] that allows those. By default
    /// all its values must be NaN.
    fn is_missing(&self, frame: &[f64]) -> bool {
        frame.iter().all(|value| value.is_nan())
    }

    /// Checks the frames, and returns a source that scores them block by block.
    fn source<'a>(&'a self, frames: impl Into<Frames<'a>>) -> Result<Scored<'a, Self>>
    where
        Self: Sized,
    {
        let frames = frames.into();
        self.check(frames)?;
        Ok(Scored {
            emissions: self,
            frames,
        })
    }

    /// All log-likelihoods at once: a row for each distribution and a column for each frame.
    fn log_likelihoods<'a>(&self, frames: impl Into<Frames<'a>>) -> Result<DMatrix<f64>>
    where
        Self: Sized,
    {
        let frames = frames.into();
        let source = self.source(frames)?;
        check::table(self.count(), frames.ncols())?;
        let mut out = DMatrix::zeros(self.count(), frames.ncols());
        source.read(0..frames.ncols(), out.as_mut_slice())?;
        Ok(out)
    }
}

/// Frames that are scored when they are read. Made by [`Emissions::source`].
#[derive(Debug)]
pub struct Scored<'a, E: ?Sized> {
    pub(crate) emissions: &'a E,
    pub(crate) frames: Frames<'a>,
}

impl<E: ?Sized> Clone for Scored<'_, E> {
    fn clone(&self) -> Self {
        Self { ..*self }
    }
}

impl<E: Emissions + ?Sized> LogLikelihoods for Scored<'_, E> {
    fn frame_count(&self) -> usize {
        self.frames.ncols()
    }

    fn emission_count(&self) -> usize {
        self.emissions.count()
    }

    fn read(&self, frames: Range<usize>, out: &mut [f64]) -> Result<()> {
        check_request(self, &frames, out)?;
        if !frames.is_empty() {
            self.emissions
                .score(self.frames.columns(frames.start, frames.len()), out);
        }
        Ok(())
    }
}

/// Emissions that can be estimated from weighted frames.
///
/// An accumulator belongs to the parameters that it was made from: fill it, merge it and hand it
/// to [`update`](Self::update) before they change.
pub trait Trainable: Emissions {
    /// Sufficient statistics.
    type Accumulator: Send;

    /// Empty statistics.
    fn accumulator(&self) -> Self::Accumulator;

    /// Adds frames. `weights` is laid out as [`Emissions::score`] lays out its results, and holds
    /// each distribution's share of each frame.
    ///
    /// # Panics
    ///
    /// It may if the frames have not passed [`Emissions::check`], or a size is wrong.
    fn accumulate(&self, accumulator: &mut Self::Accumulator, frames: Frames<'_>, weights: &[f64]);

    /// As [`accumulate`](Self::accumulate), when [`Model::fit`](crate::Model::fit) makes starting
    /// values. `ranks` gives each frame's rank, from 0 to 1, among the frames of its distribution.
    /// A mixture divides the frames among its components by rank, since EM would never separate
    /// equal components.
    fn accumulate_start(
        &self,
        accumulator: &mut Self::Accumulator,
        frames: Frames<'_>,
        weights: &[f64],
        _ranks: &[f64],
    ) {
        self.accumulate(accumulator, frames, weights);
    }

    /// The weighted sum of the log-likelihoods of the accumulated frames under these parameters, up
    /// to a constant, or `None` if the statistics do not determine it. The statistics may have been
    /// gathered under other parameters.
    ///
    /// With it, standard errors need far fewer passes over the data.
    fn expected_log_likelihood(&self, _accumulator: &Self::Accumulator) -> Option<f64> {
        None
    }

    /// Adds the statistics in `other` to `accumulator`.
    fn merge(&self, accumulator: &mut Self::Accumulator, other: Self::Accumulator) -> Result<()>;

    /// Replaces the parameters by their new estimates, or on an error leaves them as they were.
    fn update(&mut self, accumulator: &Self::Accumulator, options: &Update)
    -> Result<UpdateReport>;

    /// As [`update`](Self::update), but [`Update::relevance`] draws the estimates towards `prior`
    /// rather than the present parameters. Training passes the emissions that it began with.
    ///
    /// The default is for emissions that have no prior.
    fn update_with_prior(
        &mut self,
        accumulator: &Self::Accumulator,
        options: &Update,
        _prior: &Self,
    ) -> Result<Updated>
    where
        Self: Sized,
    {
        Ok(Updated {
            report: self.update(accumulator, options)?,
            log_prior_gain: 0.0,
        })
    }
}

/// Emissions that frames can be drawn from.
pub trait Sample: Emissions {
    /// Fills `frame` with a draw from one distribution.
    ///
    /// # Panics
    ///
    /// It may if there is no such distribution, or `frame` has the wrong length.
    fn sample(&self, emission: usize, rng: &mut dyn Rng, frame: &mut [f64]);

    /// Before a frame of a sequence is drawn, fills in what it takes from the one before, which is
    /// all zeros at the start. Only an autoregression needs this.
    fn prepare(&self, _previous: &[f64], _frame: &mut [f64]) -> Result<()> {
        Ok(())
    }
}

/// Emissions with a distribution function, which pseudo-residuals need.
pub trait Cdf: Emissions {
    /// The lower and the upper tail probability of the value in one row of a frame, under one
    /// distribution. For a discrete value, each tail includes half the probability of the value
    /// itself. `None` means that the value is missing, or is a predictor.
    ///
    /// # Panics
    ///
    /// It may if there is no such distribution or row, or the frame has not been checked.
    fn tails(&self, emission: usize, frame: &[f64], row: usize) -> Option<[f64; 2]>;
}

/// Emissions that can be put in another order, which [`Model::sorted`](crate::Model::sorted) needs.
pub trait Sortable: Emissions + Sized {
    /// The mean of the first row under one distribution, where any predictors are 0.
    ///
    /// # Panics
    ///
    /// It may if there is no such distribution.
    fn mean_of(&self, emission: usize) -> f64;

    /// The distributions with these numbers, in this order.
    fn select(&self, emissions: &[usize]) -> Result<Self>;
}

fn selected<T: Clone>(each: &[T], emissions: &[usize]) -> Result<Vec<T>> {
    let own = |&emission: &usize| {
        check::index("emission", emission, each.len()).map(|()| each[emission].clone())
    };
    emissions.iter().map(own).collect()
}

fn selected_columns(each: &DMatrix<f64>, emissions: &[usize]) -> Result<DMatrix<f64>> {
    (emissions.iter())
        .try_for_each(|&emission| check::index("emission", emission, each.ncols()))?;
    Ok(each.select_columns(emissions))
}

/// The tails of a mixture of some of the distributions, each given with its weight.
pub(crate) fn mixed_tails(
    emissions: &dyn Cdf,
    weights: impl Iterator<Item = (usize, f64)>,
    frame: &[f64],
    row: usize,
) -> Option<[f64; 2]> {
    let mut tails = [0.0; 2];
    for (emission, weight) in weights.filter(|&(_, weight)| weight > 0.0) {
        let [lower, upper] = emissions.tails(emission, frame, row)?;
        tails = [tails[0] + weight * lower, tails[1] + weight * upper];
    }
    Some(tails)
}

/// Appends a frame from one distribution to the values of a sequence.
pub(crate) fn draw_frame(
    emissions: &dyn Sample,
    emission: usize,
    rng: &mut dyn Rng,
    values: &mut Vec<f64>,
) -> Result<()> {
    let (dimensions, known) = (emissions.dimensions(), values.len());
    check::table(1, known + dimensions)?;
    values.resize(known + dimensions, 0.0);
    let (earlier, frame) = values.split_at_mut(known);
    match known.checked_sub(dimensions) {
        Some(previous) => emissions.prepare(&earlier[previous..], frame)?,
        None => emissions.prepare(&vec![0.0; dimensions], frame)?,
    }
    emissions.sample(emission, rng, frame);
    Ok(())
}

/// [`Trainable::update`] for emissions that implement [`Trainable::update_with_prior`].
fn update_from_present<E: Trainable + Clone>(
    emissions: &mut E,
    accumulator: &E::Accumulator,
    options: &Update,
) -> Result<UpdateReport> {
    let prior = emissions.clone();
    Ok(emissions
        .update_with_prior(accumulator, options, &prior)?
        .report)
}

/// Checks that a prior has the shape of the emissions that it is for.
fn check_prior<E: Emissions>(emissions: &E, prior: &E) -> Result<()> {
    check::same(
        "distributions in the prior",
        emissions.count(),
        prior.count(),
    )?;
    check::same(
        "dimensions in the prior",
        emissions.dimensions(),
        prior.dimensions(),
    )
}

/// Adds one array of statistics to another.
pub(crate) fn add_statistics(sums: &mut [f64], other: &[f64]) -> Result<()> {
    check::same("statistics in the accumulator", sums.len(), other.len())?;
    sums.iter_mut()
        .zip(other)
        .for_each(|(sum, other)| *sum += other);
    Ok(())
}

/// Checks statistics that may have come from another model or another machine.
fn check_statistics(sums: &[f64], count: usize) -> Result<()> {
    check::same("statistics in the accumulator", count, sums.len())?;
    sums.iter()
        .try_for_each(|&sum| check::range("a statistic", sum, sum.is_finite(), "finite"))
}

/// Checks statistics that are counts of frames.
fn check_counts(counts: &[f64], count: usize) -> Result<()> {
    check::same("statistics in the accumulator", count, counts.len())?;
    counts
        .iter()
        .try_for_each(|&frames| check::non_negative("a count of frames", frames))
}
