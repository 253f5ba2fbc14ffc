//! Following a sequence as its frames arrive.

use nalgebra::DMatrix;

use crate::emission::frame;
use crate::infer::Forward;
use crate::model::dynamics::Input;
use crate::model::{check_frames, no_covariates, with_input};
use crate::varying::VaryingForward;
use crate::{Dynamics, Emissions, Frames, LogLikelihoods, Model, Result, Topology, check};

/// The state of a forward filter, for any dynamics.
#[derive(Clone, Debug)]
pub struct Belief {
    pass: Pass,
    /// For each state of the forward pass, the row of the results that it is added to.
    rows: Vec<Option<usize>>,
    /// The emission of each row.
    pub(crate) emissions: Vec<Option<usize>>,
}

#[derive(Clone, Debug)]
enum Pass {
    Fixed(Forward),
    Varying(VaryingForward),
}

impl Belief {
    pub(crate) fn of_states(topology: Topology) -> Self {
        let emissions = Vec::from_iter(topology.states().map(|state| topology.emission(state)));
        Self::of_groups(
            topology,
            (0..emissions.len()).map(Some).collect(),
            emissions,
        )
    }

    /// A filter that sums the probabilities of states by group, such as the segment that they
    /// belong to.
    pub fn of_groups(
        topology: Topology,
        rows: Vec<Option<usize>>,
        emissions: Vec<Option<usize>>,
    ) -> Self {
        let pass = Pass::Fixed(Forward::new(topology));
        Self {
            pass,
            rows,
            emissions,
        }
    }

    pub(crate) fn varying(forward: VaryingForward, states: usize) -> Self {
        let rows = Vec::from_iter((0..states).map(Some));
        Self {
            pass: Pass::Varying(forward),
            emissions: rows.clone(),
            rows,
        }
    }

    pub(crate) fn push(&mut self, input: Input<'_>) -> Result<()> {
        match &mut self.pass {
            Pass::Fixed(forward) => forward.push(input.scores),
            Pass::Varying(forward) => forward.push(input),
        }
    }

    fn probabilities(&self, pass: &Pass) -> Vec<f64> {
        let states = match pass {
            Pass::Fixed(forward) => forward.probabilities(),
            Pass::Varying(forward) => forward.probabilities(),
        };
        let mut sums = vec![0.0; self.emissions.len()];
        for (row, probability) in self.rows.iter().zip(states) {
            row.iter().for_each(|&row| sums[row] += probability);
        }
        sums
    }

    fn covariate_count(&self) -> usize {
        match &self.pass {
            Pass::Fixed(_) => 0,
            Pass::Varying(forward) => forward.covariate_count(),
        }
    }

    /// The probabilities at each frame to come, given a column of covariates for each.
    pub(crate) fn forecast(&self, covariates: Frames<'_>) -> Result<DMatrix<f64>> {
        let (rows, steps) = (self.emissions.len(), covariates.ncols());
        check::table(rows, steps)?;
        check::frames(covariates, self.covariate_count())?;
        let (mut ahead, mut table) = (self.pass.clone(), Vec::new());
        for step in 0..steps {
            match &mut ahead {
                Pass::Fixed(forward) => forward.skip()?,
                Pass::Varying(forward) => forward.skip(frame(&covariates, step))?,
            }
            table.extend(self.probabilities(&ahead));
        }
        Ok(DMatrix::from_vec(rows, steps, table))
    }
}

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
        match &self.belief.pass {
            Pass::Fixed(forward) => forward.frames,
            Pass::Varying(forward) => forward.frames,
        }
    }

    /// The log-likelihood that a sequence begins with the frames so far.
    pub fn log_likelihood(&self) -> f64 {
        match &self.belief.pass {
            Pass::Fixed(forward) => forward.log_likelihood(),
            Pass::Varying(forward) => forward.log_likelihood,
        }
    }

    /// For each state, the probability that it emitted the latest frame. All are 0 before the first.
    pub fn probabilities(&self) -> Vec<f64> {
        self.belief.probabilities(&self.belief.pass)
    }
}
