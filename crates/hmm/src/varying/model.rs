//! The model whose transitions vary with covariates.

use nalgebra::DMatrix;

use super::{Transitions, Varying};
use crate::{Emissions, Error, Forecast, Frames, Model, Result, Sample, StateId, check};

/// A hidden Markov model whose transition matrix depends on covariates: a non-homogeneous HMM.
/// It has the methods of [`Model`].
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
pub type VaryingHmm<E> = Model<Varying, E>;

impl<E: Emissions> VaryingHmm<E> {
    /// This model with the probability of each state at the first frame.
    pub fn with_initial(mut self, initial: &[f64]) -> Result<Self> {
        if self.dynamics.initial.is_empty() {
            return Err(Error::Conflict(
                "a stationary start sets the initial probabilities".into(),
            ));
        }
        // The initial probabilities are the first parameters, unless there is only one.
        let mut tied = self.constraints.ties.iter().flat_map(|tie| &tie.members);
        if let Some(state) = tied.find(|&&at| at < initial.len() && initial.len() > 1) {
            return Err(Error::Conflict(format!(
                "initial[{state}] is constrained; use with_parameters"
            )));
        }
        check::some("initial probabilities", initial.len())?;
        self.dynamics = (initial.to_vec(), self.dynamics.transitions).try_into()?;
        Ok(self)
    }

    /// For each state, the probability that it emits the first frame. There are none with a stationary
    /// start, where they depend on that frame's covariates.
    pub fn initial_probabilities(&self) -> &[f64] {
        &self.dynamics.initial
    }

    /// The rule for the transitions.
    pub fn transitions(&self) -> &Transitions {
        &self.dynamics.transitions
    }

    /// The forecast of the frames after these, given a column of covariates for each.
    pub fn forecast<'a, 'b>(
        &self,
        frames: impl Into<Frames<'a>>,
        covariates: impl Into<Frames<'b>>,
    ) -> Result<Forecast> {
        self.predict(frames.into(), covariates.into())
    }
}

impl<E: Sample> VaryingHmm<E> {
    /// Draws a frame, and its state, for each column of covariates. The frames hold them too.
    pub fn sample<'a>(
        &self,
        covariates: impl Into<Frames<'a>>,
        seed: u64,
    ) -> Result<(DMatrix<f64>, Vec<StateId>)> {
        let covariates = covariates.into();
        check::frames(covariates, self.transitions().covariate_count())?;
        let (drawn, states) = self.simulate(covariates, seed)?;
        let rows = drawn.nrows();
        let mut frames = drawn.resize_vertically(rows + covariates.nrows(), 0.0);
        frames
            .rows_mut(rows, covariates.nrows())
            .copy_from(&covariates);
        Ok((frames, states))
    }
}
