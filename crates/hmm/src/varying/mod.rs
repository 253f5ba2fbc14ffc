//! Hidden Markov models whose transitions change from frame to frame.

/// Runs a block with `$states` as a constant if it is small, so that loops over the states unroll.
macro_rules! unrolled {
    ($states:ident = $count:expr => $body:block) => {
        match $count {
            2 => {
                let $states: usize = 2;
                $body
            }
            3 => {
                let $states: usize = 3;
                $body
            }
            $states => $body,
        }
    };
}

mod chain;
mod logistic;
mod matrices;
mod train;
mod transitions;

use nalgebra::DMatrix;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::emission::{draw_frames, frame};
use crate::predict::pseudo_residual;
use crate::scaled::Scaled;
use crate::{
    Cdf, Emissions, Error, Forecast, Frames, LogLikelihoods, Path, Posteriors, Result, Sample,
    StateId, check, vector,
};
use chain::Chain;
pub use transitions::Transitions;

/// A hidden Markov model whose transition matrix depends on covariates: a non-homogeneous HMM.
///
/// A frame holds the rows that the emissions score, and then its covariates, which give the
/// transition into it. State n has emission n, and a sequence may stop anywhere. Arcs are numbered
/// as in [`Topology::ergodic`](crate::Topology::ergodic). Time and memory are linear in the length.
///
/// ```
/// use birdsong_hmm::{Distribution, Fitting, Transitions, Univariate, VaryingHmm, frames};
///
/// // The warmer it is, the likelier a quiet bird is to start calling.
/// let warmth = frames::from_values((0..600).map(|t| f64::from(t).sin()));
/// let transitions = Transitions::logistic(2, 1)?
///     .with_coefficients(0, 1, &[-1.0, 2.0])?
///     .with_coefficients(1, 0, &[-1.0, 0.0])?;
/// let calls = Univariate::from_distributions([1.0, 12.0].map(|rate| Distribution::Poisson { rate }))?;
/// let truth = VaryingHmm::new(transitions, calls)?;
/// let (frames, _states) = truth.sample(&warmth, 1)?;
///
/// let fit = truth.fit([&frames], &Fitting { starts: 0, ..Fitting::default() })?;
/// let slope = fit.model.transitions().coefficients(0, 1).unwrap()[1];
/// assert!((slope - 2.0).abs() < 0.7);
/// # Ok::<(), birdsong_hmm::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(
        try_from = "Stored<E>",
        bound(deserialize = "E: Emissions + serde::Deserialize<'de>")
    )
)]
pub struct VaryingHmm<E> {
    initial: Vec<f64>,
    transitions: Transitions,
    emissions: E,
}

impl<E: Emissions> VaryingHmm<E> {
    /// A model that is equally likely to begin in any state.
    pub fn new(transitions: Transitions, emissions: E) -> Result<Self> {
        let states = transitions.state_count();
        check::same("emissions, one for each state", states, emissions.count())?;
        Ok(Self {
            initial: vec![1.0 / states as f64; states],
            transitions,
            emissions,
        })
    }

    /// This model with the probability of each state at the first frame.
    pub fn with_initial(self, initial: &[f64]) -> Result<Self> {
        check::same("initial probabilities", self.initial.len(), initial.len())?;
        check::distribution(initial)?;
        Ok(Self {
            initial: initial.to_vec(),
            ..self
        })
    }

    /// For each state, the probability that it emits the first frame.
    pub fn initial_probabilities(&self) -> &[f64] {
        &self.initial
    }

    /// The rule for the transitions.
    pub fn transitions(&self) -> &Transitions {
        &self.transitions
    }

    /// The distributions that the states emit from.
    pub fn emissions(&self) -> &E {
        &self.emissions
    }

    /// Checks the size and the covariates, and returns the emitted rows and the covariates.
    fn split<'a>(&self, frames: &'a Frames<'_>) -> Result<(Frames<'a>, Frames<'a>)> {
        let (emitted, count) = (
            self.emissions.dimensions(),
            self.transitions.covariate_count(),
        );
        check::same(
            "rows in a frame, with its covariates",
            emitted + count,
            frames.nrows(),
        )?;
        check::some("frames", frames.ncols())?;
        let covariates = frames.rows(emitted, count);
        check::frames(covariates, count).map_err(|error| match error {
            Error::BadFrame {
                frame,
                row,
                value,
                allowed,
            } => Error::BadFrame {
                frame,
                row: emitted + row,
                value,
                allowed,
            },
            other => other,
        })?;
        Ok((frames.rows(0, emitted), covariates))
    }

    fn chain<'a>(&'a self, frames: &'a Frames<'_>) -> Result<Chain<'a>> {
        let (emitted, covariates) = self.split(frames)?;
        check::table(self.initial.len(), frames.ncols())?;
        let mut scores = DMatrix::zeros(self.initial.len(), frames.ncols());
        self.emissions
            .source(emitted)?
            .read_checked(0..frames.ncols(), scores.as_mut_slice())?;
        Ok(Chain {
            initial: &self.initial,
            transitions: &self.transitions,
            covariates,
            scores,
        })
    }

    /// The log-likelihood of a sequence over all paths, given its covariates.
    pub fn log_likelihood<'a>(&self, frames: impl Into<Frames<'a>>) -> Result<f64> {
        self.chain(&frames.into())?.forward(&mut |_, _| ())
    }

    /// The most probable path.
    pub fn viterbi<'a>(&self, frames: impl Into<Frames<'a>>) -> Result<Path> {
        self.chain(&frames.into())?.viterbi()
    }

    /// The posteriors of states and arcs.
    pub fn posteriors<'a>(&self, frames: impl Into<Frames<'a>>) -> Result<Posteriors> {
        let mut counts = DMatrix::<f64>::zeros(self.initial.len(), self.initial.len());
        let (log_likelihood, states) = self.chain(&frames.into())?.smooth(&mut |crossing| {
            let pairs = counts
                .as_mut_slice()
                .iter_mut()
                .zip(crossing.counts.as_slice());
            pairs.for_each(|(sum, count)| *sum += count);
        })?;
        let arc_counts = [states.column(0).as_slice(), counts.transpose().as_slice()].concat();
        Ok(Posteriors {
            log_likelihood,
            states,
            arc_counts,
        })
    }

    /// `count` paths, each drawn from the posterior.
    pub fn sample_paths<'a>(
        &self,
        frames: impl Into<Frames<'a>>,
        count: usize,
        seed: u64,
    ) -> Result<Vec<Path>> {
        self.chain(&frames.into())?.sample_paths(count, seed)
    }

    /// What is expected of the frames after these, given a column of covariates for each.
    pub fn forecast<'a, 'b>(
        &self,
        frames: impl Into<Frames<'a>>,
        covariates: impl Into<Frames<'b>>,
    ) -> Result<Forecast> {
        let (frames, covariates) = (frames.into(), covariates.into());
        check::frames(covariates, self.transitions.covariate_count())?;
        check::table(self.initial.len(), covariates.ncols())?;
        let mut belief = DMatrix::zeros(self.initial.len(), 1);
        self.chain(&frames)?.forward(&mut |_, filtered| {
            (belief.iter_mut().zip(filtered)).for_each(|(belief, value)| *belief = value.to_f64());
        })?;
        let mut table = Vec::new();
        for step in 0..covariates.ncols() {
            belief = self
                .transitions
                .matrix(frame(&covariates, step))?
                .transpose()
                * belief;
            table.extend_from_slice(belief.as_slice());
        }
        let states = DMatrix::from_vec(self.initial.len(), covariates.ncols(), table);
        Ok(Forecast::new(states, self.initial.len(), &Some))
    }
}

impl<E: Cdf> VaryingHmm<E> {
    /// As [`Hmm::pseudo_residuals`](crate::Hmm::pseudo_residuals).
    pub fn pseudo_residuals<'a>(
        &self,
        frames: impl Into<Frames<'a>>,
        row: usize,
    ) -> Result<Vec<Option<f64>>> {
        let (frames, emitted) = (frames.into(), self.emissions.dimensions());
        check::index("emitted row", row, emitted)?;
        let predicted = self.chain(&frames)?.filter()?.predicted;
        let residual = |(t, predicted): (usize, &[Scaled])| {
            let weights = predicted.iter().map(|value| value.to_f64()).enumerate();
            pseudo_residual(&self.emissions, weights, &frame(&frames, t)[..emitted], row)
        };
        Ok(predicted
            .chunks_exact(self.initial.len())
            .enumerate()
            .map(residual)
            .collect())
    }
}

impl<E: Sample> VaryingHmm<E> {
    /// Draws a frame, and its state, for each column of covariates. The frames hold them too.
    pub fn sample<'a>(
        &self,
        covariates: impl Into<Frames<'a>>,
        seed: u64,
    ) -> Result<(DMatrix<f64>, Vec<StateId>)> {
        let (covariates, mut rng) = (covariates.into(), Xoshiro256PlusPlus::seed_from_u64(seed));
        check::frames(covariates, self.transitions.covariate_count())?;
        let mut states: Vec<usize> = Vec::new();
        for t in 0..covariates.ncols() {
            states.push(match states.last() {
                None => vector::pick(self.initial.iter().copied(), rng.random()),
                Some(&from) => {
                    let matrix = self.transitions.matrix(frame(&covariates, t))?;
                    vector::pick(matrix.row(from).iter().copied(), rng.random())
                }
            });
        }
        let drawn = draw_frames(&self.emissions, &states, &mut rng)?;
        let frames = DMatrix::from_fn(
            drawn.nrows() + covariates.nrows(),
            states.len(),
            |row, t| {
                row.checked_sub(drawn.nrows())
                    .map_or_else(|| drawn[(row, t)], |row| covariates[(row, t)])
            },
        );
        Ok((frames, states.into_iter().map(StateId::new).collect()))
    }
}

#[cfg(feature = "serde")]
#[derive(serde::Deserialize)]
struct Stored<E> {
    initial: Vec<f64>,
    transitions: Transitions,
    emissions: E,
}

#[cfg(feature = "serde")]
impl<E: Emissions> TryFrom<Stored<E>> for VaryingHmm<E> {
    type Error = Error;

    fn try_from(stored: Stored<E>) -> Result<Self> {
        Self::new(stored.transitions, stored.emissions)?.with_initial(&stored.initial)
    }
}
