//! What a forward filter carries from one frame to the next.

use nalgebra::DMatrix;

use crate::infer::Forward;
use crate::model::input::Input;
use crate::varying::VaryingForward;
use crate::view::frame;
use crate::{Frames, Result, Topology, check};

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

    pub(crate) fn frame_count(&self) -> usize {
        match &self.pass {
            Pass::Fixed(forward) => forward.frames,
            Pass::Varying(forward) => forward.frames,
        }
    }

    pub(crate) fn log_likelihood(&self) -> f64 {
        match &self.pass {
            Pass::Fixed(forward) => forward.log_likelihood(),
            Pass::Varying(forward) => forward.log_likelihood,
        }
    }

    pub(crate) fn probabilities(&self) -> Vec<f64> {
        self.by_row(&self.pass)
    }

    fn by_row(&self, pass: &Pass) -> Vec<f64> {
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

    pub(crate) fn covariate_count(&self) -> usize {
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
            table.extend(self.by_row(&ahead));
        }
        Ok(DMatrix::from_vec(rows, steps, table))
    }
}
