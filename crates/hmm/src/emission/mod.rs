//! What states emit: the traits, and the distributions that come with the crate.

mod categorical;
mod diagonal;
mod full;
mod initial;
mod mixtures;
mod moments;
mod scatter;
pub(crate) mod tiles;
mod update;

use nalgebra::{DMatrix, DMatrixView};
use rand::Rng;

use crate::{LogLikelihoods, Result, Scored, check};

pub use categorical::{Categorical, CategoricalAccumulator};
pub use diagonal::{DiagonalAccumulator, DiagonalGaussians};
pub use full::FullGaussians;
use initial::join;
pub use mixtures::{GaussianMixtures, MixtureAccumulator, Mixtures};
pub use scatter::FullAccumulator;
pub use update::{Update, UpdateReport, Updated};

/// A sequence of observations, one column per frame.
///
/// Functions take `impl Into<Frames>`, so a `&DMatrix<f64>` will do, and so will a view such as
/// `matrix.columns(10, 50)` or `matrix.rows(0, 13)`.
pub type Frames<'a> = DMatrixView<'a, f64>;

/// The values of one frame.
#[inline(always)]
pub(crate) fn frame<'a>(frames: &'a Frames<'_>, index: usize) -> &'a [f64] {
    frames.column(index).data.into_slice()
}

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
    /// [`log_likelihoods`](Self::log_likelihoods) sees to both.
    fn score(&self, frames: Frames<'_>, out: &mut [f64]);

    /// Whether these frames can be scored. By default they must be finite and of the right size.
    fn check(&self, frames: Frames<'_>) -> Result<()> {
        check::frames(frames, self.dimensions())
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

/// Emissions that can be estimated from weighted frames.
///
/// An accumulator belongs to the parameters that it was made from: fill it, merge it and hand it
/// to [`update`](Self::update) before they change.
pub trait Trainable: Emissions {
    /// Sufficient statistics.
    type Accumulator: Send;

    /// The statistics of no frames.
    fn accumulator(&self) -> Self::Accumulator;

    /// Adds frames. `weights` is laid out as [`Emissions::score`] lays out its results, and holds
    /// each distribution's share of each frame.
    ///
    /// # Panics
    ///
    /// It may if the frames have not passed [`Emissions::check`], or a size is wrong.
    fn accumulate(&self, accumulator: &mut Self::Accumulator, frames: Frames<'_>, weights: &[f64]);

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
