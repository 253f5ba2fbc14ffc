//! Builds a model of the kind that Python describes.

use std::sync::{Arc, Mutex};

use birdsong::duration::SegmentModel;
use birdsong::hmm::{self, PerSequence, Topology, Varying};
use pyo3::prelude::*;

use super::duration::Duration;
use super::dynamics::{self, Process};
use super::emissions::Emissions;
use super::watched::Watched;
use crate::arrays::{Table, Vector, rows};
use crate::error::Result;
use crate::work::{Watch, locked};

pub type Of<D> = hmm::Model<D, Watched>;

pub enum Kind {
    Chain(Of<Topology>),
    Segments(Of<SegmentModel>),
    Logistic(Of<Varying>),
    ChainPerSequence(Of<PerSequence<Topology>>),
    SegmentsPerSequence(Of<PerSequence<SegmentModel>>),
}

/// Python's `hmm._recipe.Recipe`, which describes the fields.
#[derive(FromPyObject)]
pub struct Recipe<'py> {
    emissions: Emissions,
    start: Vector<'py>,
    transitions: Table<'py>,
    is_logistic: bool,
    durations: Vec<Duration>,
    stationary: bool,
    covariates: usize,
    covariates_on: Vec<String>,
    slopes: Vec<(String, f64)>,
    constraints: Option<Constraints>,
    cache: Bound<'py, ChainCache>,
}

/// What matters only to learning, and to the names and the count of the parameters.
#[derive(FromPyObject)]
struct Constraints {
    fixed: Vec<(String, f64)>,
    shared: Vec<Vec<String>>,
    frozen: [bool; 2],
    prior: Option<Emissions>,
}

impl Recipe<'_> {
    fn started<D: Process>(&self, model: Of<D>) -> hmm::Result<Of<D>> {
        match self.stationary {
            true => model.with_stationary_start(),
            false => Ok(model),
        }
    }

    fn constrained<D: Process>(&self, mut model: Of<D>) -> hmm::Result<Of<D>> {
        if let Some(constraints) = &self.constraints {
            for names in &constraints.shared {
                model = model.sharing(names)?;
            }
            for (name, value) in &constraints.fixed {
                model = model.fixing(name, *value)?;
            }
        }
        Ok(model)
    }

    /// The model as a `plain` one, or with covariates on some of its parameters.
    fn finished<D: Process>(
        &self,
        model: Of<D>,
        plain: fn(Of<D>) -> Kind,
        per_sequence: fn(Of<PerSequence<D>>) -> Kind,
    ) -> hmm::Result<Kind> {
        let model = self.started(model)?;
        if self.covariates_on.is_empty() {
            return self.constrained(model).map(plain);
        }
        let model = model.with_covariates(self.covariates, &self.covariates_on)?;
        (self.constrained(model.with_parameters(self.slopes.clone())?)).map(per_sequence)
    }

    pub fn build(&self, watch: Arc<Watch>) -> Result<Kind> {
        let prior = (self.constraints.as_ref()).and_then(|all| all.prior.clone());
        let (inner, prior) = (
            self.emissions.0.clone(),
            prior.map(|prior| Arc::new(prior.0)),
        );
        let emissions = Watched {
            inner,
            prior,
            watch,
        };
        let (start, rows) = (self.start.as_slice()?, rows(&self.transitions)?);
        // Arcs of probability zero only slow the algorithms down, unless something names them.
        let is_named = self.constraints.is_some() || !self.covariates_on.is_empty();
        Ok(if self.is_logistic {
            let model = Of::<Varying>::new(dynamics::logistic(start.len(), &rows)?, emissions)?;
            Kind::Logistic(self.constrained(self.started(model.with_initial(start)?)?)?)
        } else if self.durations.is_empty() {
            let frozen = (self.constraints.as_ref()).map_or([false; 2], |all| all.frozen);
            let chain = match is_named {
                true => dynamics::complete_chain(start, &rows, frozen)?,
                false => self.cache.get().chain(start, &rows)?,
            };
            self.finished(
                Of::new(chain, emissions)?,
                Kind::Chain,
                Kind::ChainPerSequence,
            )?
        } else {
            let durations = Vec::from_iter(self.durations.iter().map(|one| one.0.clone()));
            let segments = match is_named {
                true => dynamics::complete_segments(start, &rows, durations)?,
                false => SegmentModel::from_rows(start, &rows, durations)?,
            };
            self.finished(
                Of::new(segments, emissions)?,
                Kind::Segments,
                Kind::SegmentsPerSequence,
            )?
        })
    }
}

/// One Python model's latest topology, with its probabilities. With many states, building it takes
/// longer than scoring a short sequence.
#[pyclass(frozen, module = "birdsong._birdsong")]
#[derive(Default)]
pub struct ChainCache(Mutex<Option<(Vec<f64>, Topology)>>);

#[pymethods]
impl ChainCache {
    #[new]
    fn new() -> Self {
        Self::default()
    }
}

impl ChainCache {
    fn chain(&self, start: &[f64], rows: &[&[f64]]) -> hmm::Result<Topology> {
        let (mut probabilities, mut cached) = (rows.concat(), locked(&self.0));
        probabilities.extend(start);
        if let Some((_, chain)) = cached.as_ref().filter(|(known, _)| *known == probabilities) {
            return Ok(chain.clone());
        }
        let chain = Topology::from_rows(start, rows)?;
        *cached = Some((probabilities, chain.clone()));
        Ok(chain)
    }
}
