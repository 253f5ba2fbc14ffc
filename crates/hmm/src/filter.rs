//! Following a sequence as its frames arrive.

use nalgebra::DMatrix;

use crate::belief::Belief;
use crate::model::input::Input;
use crate::model::{check_frames, no_covariates, with_input};
use crate::{Dynamics, Emissions, Frames, LogLikelihoods, Model, Result, Topology};

/// A forward filter: the distribution of the present state, given the frames so far. It owns a copy
/// of its model, and keeps its precision after an outlier.
///
/// One from [`Model::filter`] takes frames, and one from [`Topology::filter`] log-likelihoods. For
/// a semi-Markov model, its states are the segments.
///
/// ```
/// use birdsong_hmm::{Categorical, Hmm, Topology};
///
/// let topology = Topology::from_rows(&[0.5, 0.5], &[[0.9, 0.1], [0.1, 0.9]])?;
/// let mut filter = Hmm::new(topology, Categorical::new(&[[0.5, 0.5], [0.1, 0.9]])?)?.filter()?;
/// for toss in [1, 1, 1, 1] {
///     filter.push(&Categorical::frames(&[toss]))?;
/// }
/// assert!(filter.probabilities()[1] > 0.8);
/// # Ok::<(), birdsong_hmm::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Filter<E = ()> {
    belief: Belief,
    emissions: E,
}

impl Topology {
    /// A forward filter, to be fed log-likelihoods frame by frame.
    pub fn filter(&self) -> Filter {
        Filter {
            belief: Belief::of_states(self.clone()),
            emissions: (),
        }
    }
}

impl<D: Dynamics, E: Emissions + Clone> Model<D, E> {
    /// A forward filter, to be fed frame by frame.
    pub fn filter(&self) -> Result<Filter<E>> {
        Ok(Filter {
            belief: self.dynamics.belief()?,
            emissions: self.emissions.clone(),
        })
    }
}

impl Filter {
    /// Takes in the next frame, or any number of them. After an error the filter is as it was.
    pub fn push(&mut self, source: &impl LogLikelihoods) -> Result<()> {
        self.belief.push(Input {
            scores: source,
            covariates: no_covariates(source.frame_count()),
        })
    }
}

impl<E: Emissions> Filter<E> {
    /// Takes in the next frame, or any number of them. After an error the filter is as it was.
    pub fn push<'a>(&mut self, frames: impl Into<Frames<'a>>) -> Result<()> {
        let (frames, covariates) = (frames.into(), self.belief.covariate_count());
        check_frames(&self.emissions, covariates, frames)?;
        with_input(&self.emissions, covariates, frames, |input| {
            self.belief.push(input)
        })
    }
}

impl<E> Filter<E> {
    /// The probability of each state (row) at each of the next `steps` frames (column), given that
    /// the sequence lasts that long. The dynamics must have no covariates.
    pub fn forecast(&self, steps: usize) -> Result<DMatrix<f64>> {
        self.belief.forecast(no_covariates(steps))
    }

    /// How many frames it has taken in.
    pub fn frame_count(&self) -> usize {
        self.belief.frame_count()
    }

    /// The log-likelihood that a sequence begins with the frames so far.
    pub fn log_likelihood(&self) -> f64 {
        self.belief.log_likelihood()
    }

    /// For each state, the probability that it emitted the latest frame. All are 0 before the first.
    pub fn probabilities(&self) -> Vec<f64> {
        self.belief.probabilities()
    }
}
