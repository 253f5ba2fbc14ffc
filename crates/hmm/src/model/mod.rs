//! Dynamics together with emissions.

pub(crate) mod constraints;
pub(crate) mod dynamics;
pub(crate) mod input;
pub(crate) mod order;
#[cfg(feature = "serde")]
mod stored;

use maybe_rayon::prelude::*;
use nalgebra::DMatrix;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use crate::emission::draw_frame;
use crate::parameters::ties::Tie;
use crate::{Emissions, Error, Frames, Result, Sample, Scored, Topology, check};
use dynamics::{Dynamics, Homogeneous, SemiMarkov};
use input::Input;

/// A model of sequences with hidden states: [`Dynamics`] that move between the states, and the
/// [`Emissions`] that those name.
///
/// It goes by the names [`Hmm`], [`VaryingHmm`](crate::VaryingHmm), and `Hsmm` in
/// `birdsong-duration`. Code that is written for a `Model` serves all three:
///
/// ```
/// use birdsong_hmm::{Categorical, Dynamics, Emissions, Frames, Hmm, Model, Result};
///
/// fn bits_per_frame<D: Dynamics, E: Emissions>(model: &Model<D, E>, frames: Frames<'_>) -> Result<f64> {
///     Ok(-model.log_likelihood(frames)? / 2f64.ln() / frames.ncols() as f64)
/// }
///
/// let coin = Hmm::ergodic(Categorical::new(&[[0.5, 0.5]])?)?;
/// assert!((bits_per_frame(&coin, Categorical::frames(&[0, 1, 1]).as_view())? - 1.0).abs() < 1e-12);
/// # Ok::<(), birdsong_hmm::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Model<D, E> {
    pub(crate) dynamics: D,
    pub(crate) emissions: E,
    pub(crate) constraints: Constraints,
}

/// The constraints that a fit must satisfy.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Constraints {
    pub is_stationary: bool,
    pub ties: Vec<Tie>,
    /// How many parameters the model had when the ties were made.
    pub parameters: usize,
    /// How many of those belong to the dynamics. They come first.
    pub of_dynamics: usize,
}

impl<D, E> Model<D, E> {
    /// A model with other dynamics and emissions of the same shape, and the same constraints.
    pub(crate) fn with_parts(&self, dynamics: D, emissions: E) -> Self {
        Self {
            dynamics,
            emissions,
            constraints: self.constraints.clone(),
        }
    }
}

/// A hidden Markov model. It has the methods of [`Model`], and the [crate's documentation](crate)
/// has an example.
///
/// Its [`topology`](Model::topology) has further algorithms, which take
/// [`emissions().source(frames)`](Emissions::source).
pub type Hmm<E> = Model<Topology, E>;

/// The rows of checked frames that are emitted, and those that are covariates.
pub(crate) fn split<'a>(frames: &'a Frames<'_>, covariates: usize) -> (Frames<'a>, Frames<'a>) {
    let emitted = frames.nrows() - covariates;
    (frames.rows(0, emitted), frames.rows(emitted, covariates))
}

/// Checks frames that end with this many rows of covariates.
pub(crate) fn check_frames(
    emissions: &dyn Emissions,
    covariates: usize,
    frames: Frames<'_>,
) -> Result<()> {
    if covariates == 0 {
        return emissions.check(frames);
    }
    let emitted = emissions.dimensions();
    let what = "rows in a frame, with its covariates";
    check::same(what, emitted + covariates, frames.nrows())?;
    let mut checked = check::frames(split(&frames, covariates).1, covariates);
    if let Err(Error::BadFrame { row, .. }) = &mut checked {
        *row += emitted;
    }
    checked.and_then(|()| emissions.check(frames.rows(0, emitted)))
}

/// Runs `work` on checked frames.
pub(crate) fn with_input<T>(
    emissions: &impl Emissions,
    covariates: usize,
    frames: Frames<'_>,
    work: impl FnOnce(Input<'_>) -> T,
) -> T {
    let (frames, covariates) = split(&frames, covariates);
    let scores = &Scored { emissions, frames };
    work(Input { scores, covariates })
}

/// A matrix with no rows and `frames` columns, for dynamics that have no covariates.
pub(crate) fn no_covariates(frames: usize) -> Frames<'static> {
    let shape = (nalgebra::Dyn(0), nalgebra::Dyn(frames));
    Frames::from_slice_with_strides_generic(&[0.0], shape.0, shape.1, nalgebra::U1, shape.0)
}

impl<D: Dynamics, E: Emissions> Model<D, E> {
    /// Joins dynamics to the emissions that their states name.
    pub fn new(dynamics: D::Given, emissions: E) -> Result<Self> {
        Self::joined(dynamics.into(), emissions)
    }

    pub(crate) fn joined(dynamics: D, emissions: E) -> Result<Self> {
        dynamics.check_emissions(emissions.count())?;
        Ok(Self {
            dynamics,
            emissions,
            constraints: Constraints::default(),
        })
    }

    /// How the model moves between its states.
    pub fn dynamics(&self) -> &D {
        &self.dynamics
    }

    /// The distributions that the states emit from.
    pub fn emissions(&self) -> &E {
        &self.emissions
    }

    /// Takes the model apart. Any constraints are left behind.
    pub fn into_parts(self) -> (D, E) {
        (self.dynamics, self.emissions)
    }

    /// Checks the frames, and runs `work` on them.
    pub(crate) fn run<T>(
        &self,
        frames: Frames<'_>,
        work: impl FnOnce(Input<'_>) -> Result<T>,
    ) -> Result<T> {
        let covariates = self.dynamics.covariate_count();
        check_frames(&self.emissions, covariates, frames)?;
        with_input(&self.emissions, covariates, frames, work)
    }

    /// The log-likelihood of a sequence over all paths, by the forward algorithm.
    pub fn log_likelihood<'a>(&self, frames: impl Into<Frames<'a>>) -> Result<f64> {
        self.run(frames.into(), |input| self.dynamics.sum_paths(input))
    }

    /// The most probable path.
    pub fn viterbi<'a>(&self, frames: impl Into<Frames<'a>>) -> Result<D::Path> {
        self.run(frames.into(), |input| self.dynamics.decode(input))
    }

    /// The `count` most probable paths, best first, or all if there are fewer. This keeps a table
    /// of states by frames.
    pub fn best_paths<'a>(
        &self,
        frames: impl Into<Frames<'a>>,
        count: usize,
    ) -> Result<Vec<D::Path>> {
        self.run(frames.into(), |input| {
            self.dynamics.rank_paths(input, count)
        })
    }

    /// `count` paths, each drawn from the posterior.
    pub fn sample_paths<'a>(
        &self,
        frames: impl Into<Frames<'a>>,
        count: usize,
        seed: u64,
    ) -> Result<Vec<D::Draw>> {
        let draw = |input: Input<'_>| self.dynamics.draw_paths(input, count, seed);
        self.run(frames.into(), draw)
    }

    /// The probability of each state at each frame, given all the frames.
    pub fn posteriors<'a>(&self, frames: impl Into<Frames<'a>>) -> Result<D::Posteriors> {
        self.run(frames.into(), |input| self.dynamics.smooth(input))
    }

    /// Does a job for each of many sequences, on all cores. Each has a result of its own, so an
    /// error in one does not affect the others.
    ///
    /// ```
    /// use birdsong_hmm::{Categorical, Hmm};
    ///
    /// let coins = Hmm::ergodic(Categorical::new(&[[0.5, 0.5], [0.9, 0.1]])?)?;
    /// let tosses = [&[0][..], &[7], &[1, 1]].map(Categorical::frames);
    /// let found = coins.batch(&tosses, |model, frames| model.log_likelihood(frames));
    /// assert!(found[0].is_ok() && found[1].is_err() && found[2].is_ok());
    /// assert!(coins.log_likelihood_batch(&tosses).is_err());
    /// # Ok::<(), birdsong_hmm::Error>(())
    /// ```
    pub fn batch<'a, T: Send>(
        &self,
        sequences: impl IntoIterator<Item = impl Into<Frames<'a>>>,
        job: impl Fn(&Self, Frames<'a>) -> Result<T> + Sync,
    ) -> Vec<Result<T>> {
        let sequences: Vec<Frames<'a>> = sequences.into_iter().map(Into::into).collect();
        let results = sequences.par_iter().map(|&frames| job(self, frames));
        results.collect()
    }

    /// The log-likelihood of each sequence of a [`batch`](Self::batch), or the first error.
    pub fn log_likelihood_batch<'a>(
        &self,
        sequences: impl IntoIterator<Item = impl Into<Frames<'a>>>,
    ) -> Result<Vec<f64>> {
        check::each(self.batch(sequences, Self::log_likelihood))
    }

    /// The most probable path of each sequence of a [`batch`](Self::batch), or the first error.
    pub fn viterbi_batch<'a>(
        &self,
        sequences: impl IntoIterator<Item = impl Into<Frames<'a>>>,
    ) -> Result<Vec<D::Path>> {
        check::each(self.batch(sequences, Self::viterbi))
    }

    /// The posteriors of each sequence of a [`batch`](Self::batch), or the first error.
    pub fn posteriors_batch<'a>(
        &self,
        sequences: impl IntoIterator<Item = impl Into<Frames<'a>>>,
    ) -> Result<Vec<D::Posteriors>> {
        check::each(self.batch(sequences, Self::posteriors))
    }
}

impl<E: Emissions> Hmm<E> {
    /// A state for each emission, with every transition and every first state equally likely.
    pub fn ergodic(emissions: E) -> Result<Self> {
        Self::new(Topology::ergodic(0..emissions.count())?, emissions)
    }

    /// The states and arcs.
    pub fn topology(&self) -> &Topology {
        &self.dynamics
    }
}

impl<D: SemiMarkov, E: Emissions> Model<D, E> {
    /// The segments and arcs of a hidden semi-Markov model.
    pub fn segment_model(&self) -> &D {
        &self.dynamics
    }
}

impl<D: Dynamics, E: Sample> Model<D, E> {
    /// Draws the emitted rows of a sequence, with at most one frame for each column of covariates.
    pub(crate) fn simulate(
        &self,
        covariates: Frames<'_>,
        seed: u64,
    ) -> Result<(DMatrix<f64>, Vec<D::Visit>)> {
        let (mut rng, mut values) = (Xoshiro256PlusPlus::seed_from_u64(seed), Vec::new());
        let rows = self.emissions.dimensions();
        if self.dynamics.never_ends() {
            check::table(rows, covariates.ncols())?;
        }
        let visits = (self.dynamics).simulate(covariates, &mut rng, &mut |emission, rng| {
            draw_frame(&self.emissions, emission, rng, &mut values)
        })?;
        Ok((
            DMatrix::from_vec(rows, values.len() / rows.max(1), values),
            visits,
        ))
    }
}

impl<D: Homogeneous, E: Sample> Model<D, E> {
    /// Draws frames, with their states or visits, until the end is reached or there are
    /// `max_frames`. The random numbers of a seed are the same on every platform.
    pub fn sample(&self, max_frames: usize, seed: u64) -> Result<(DMatrix<f64>, Vec<D::Visit>)> {
        self.simulate(no_covariates(max_frames), seed)
    }
}
