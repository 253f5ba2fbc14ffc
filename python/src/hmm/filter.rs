//! The belief about the present state, as frames arrive.

use std::sync::Arc;

use birdsong::hmm;
use birdsong::hmm::nalgebra::DMatrix;
use pyo3::prelude::*;

use super::watched::Watched;
use crate::arrays::{NewTable, Table, columns, new_table};
use crate::error::Result;
use crate::work::Watch;

#[pyclass(module = "birdsong._birdsong")]
pub struct Filter {
    pub filter: hmm::Filter<Watched>,
    pub watch: Arc<Watch>,
}

#[pymethods]
impl Filter {
    /// The belief after each frame. After an error the filter is as it was.
    fn push<'py>(&mut self, py: Python<'py>, frames: Table<'py>) -> Result<NewTable<'py>> {
        let (frames, mut filter) = (columns(&frames)?, self.filter.clone());
        let states = filter.probabilities().len();
        let steps = frames.ncols().saturating_mul(states * states + 1000);
        let table = self.watch.run_sized(py, steps, || {
            // The frames are checked as one block, so that an error gives a bad frame's index.
            filter.clone().push(frames)?;
            let mut table = Vec::new();
            for frame in 0..frames.ncols() {
                filter.push(frames.columns(frame, 1))?;
                table.extend(filter.probabilities());
            }
            Ok(table)
        })?;
        self.filter = filter;
        new_table(py, DMatrix::from_vec(states, frames.ncols(), table))
    }

    fn forecast<'py>(&self, py: Python<'py>, steps: usize) -> Result<NewTable<'py>> {
        new_table(py, py.detach(|| self.filter.forecast(steps))?)
    }

    fn log_likelihood(&self) -> f64 {
        self.filter.log_likelihood()
    }
}
