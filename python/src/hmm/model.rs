//! A model of any dynamics, built for one call from Python.

use std::sync::Arc;

use birdsong::hmm::nalgebra::DMatrix;
use birdsong::hmm::{self, Emissions as _, Frames, Parameters};
use numpy::PyArray1;
use pyo3::prelude::*;
use rayon::prelude::*;

use super::dynamics::{Process, Values};
use super::filter::Filter;
use super::fit::{self, Limits, Parts, Report, Updates};
use super::recipe::{Kind, Of, Recipe};
use crate::arrays::{NewTable, NewVector, Table, Vector, columns, joined, new_table, sequences};
use crate::error::{Failure, Result};
use crate::work::{Callback, Watch, is_brief};

/// The most posteriors in one table, as for a single sequence.
const MAX_CELLS: usize = 1 << 29;

/// Evaluates `$body` with the model of whichever kind.
macro_rules! each {
    ($self:ident, $model:ident => $body:expr) => {
        match &$self.kind {
            Kind::Chain($model) => $body,
            Kind::Segments($model) => $body,
            Kind::Logistic($model) => $body,
            Kind::ChainPerSequence($model) => $body,
            Kind::SegmentsPerSequence($model) => $body,
        }
    };
}

#[pyclass(frozen, module = "birdsong._birdsong")]
pub struct Model {
    kind: Kind,
    watch: Arc<Watch>,
}

/// A name, a value, a standard error, and the ends of an interval.
type Estimate = (String, f64, Option<f64>, Option<f64>, Option<f64>);

impl Model {
    fn states(&self) -> usize {
        each!(self, model => model.emissions().count())
    }

    /// About how many arithmetic steps one frame takes.
    fn steps_per_frame(&self, columns: usize) -> usize {
        let in_durations = match &self.kind {
            Kind::Segments(model) => model.dynamics().states(),
            Kind::SegmentsPerSequence(_) => 1000,
            _ => 0,
        };
        self.states() * (self.states() + 4 * columns + 16) + in_durations
    }

    /// The result of `job` for each sequence. Many long ones are shared among the cores.
    fn over<T: Send>(
        &self,
        py: Python<'_>,
        frames: &Table<'_>,
        lengths: &[usize],
        job: &(dyn Fn(Frames<'_>) -> hmm::Result<T> + Sync),
    ) -> Result<Vec<T>> {
        let (whole, sequences) = (columns(frames)?, sequences(frames, lengths)?);
        let steps = (whole.ncols()).saturating_mul(self.steps_per_frame(whole.nrows()));
        let results: Vec<_> = if sequences.len() == 1 || is_brief(steps) {
            let in_turn = || Ok(sequences.iter().map(|&one| job(one)).collect());
            self.watch.run_sized(py, steps, in_turn)?
        } else {
            let at_once = || Ok(sequences.par_iter().map(|&one| job(one)).collect());
            self.watch.run(py, &None, at_once)?
        };
        let named = |(index, result): (usize, hmm::Result<T>)| {
            Ok(result.map_err(|cause| match sequences.len() {
                1 => cause,
                _ => hmm::Error::InSequence {
                    index,
                    cause: cause.into(),
                },
            })?)
        };
        results.into_iter().enumerate().map(named).collect()
    }
}

fn path<D: Process>(model: &Of<D>, frames: Frames<'_>) -> hmm::Result<(f64, Vec<i64>)> {
    model.viterbi(frames).map(D::path)
}

fn table<D: Process>(model: &Of<D>, frames: Frames<'_>) -> hmm::Result<(f64, Vec<f64>)> {
    let (log_likelihood, table) = D::table(model.posteriors(frames)?);
    Ok((log_likelihood, table.data.into()))
}

fn summed<T: Copy>(results: Vec<(f64, Vec<T>)>) -> (f64, Vec<T>) {
    let (scores, parts): (Vec<f64>, _) = results.into_iter().unzip();
    (scores.iter().sum(), joined(parts))
}

#[pymethods]
impl Model {
    #[new]
    fn new(recipe: Recipe<'_>) -> Result<Self> {
        let watch = Arc::new(Watch::default());
        Ok(Self {
            kind: recipe.build(watch.clone())?,
            watch,
        })
    }

    /// As in hmmlearn, a sequence that the model cannot produce scores −∞.
    fn score(&self, py: Python<'_>, frames: Table<'_>, lengths: Vec<usize>) -> Result<f64> {
        let score = |frames: Frames<'_>| match each!(self, model => model.log_likelihood(frames)) {
            Err(hmm::Error::Impossible { .. }) => Ok(f64::NEG_INFINITY),
            other => other,
        };
        Ok(self.over(py, &frames, &lengths, &score)?.iter().sum())
    }

    fn viterbi<'py>(
        &self,
        py: Python<'py>,
        frames: Table<'py>,
        lengths: Vec<usize>,
    ) -> Result<(f64, NewVector<'py, i64>)> {
        let job = |frames: Frames<'_>| each!(self, model => path(model, frames));
        let (score, states) = summed(self.over(py, &frames, &lengths, &job)?);
        Ok((score, PyArray1::from_vec(py, states)))
    }

    fn posteriors<'py>(
        &self,
        py: Python<'py>,
        frames: Table<'py>,
        lengths: Vec<usize>,
    ) -> Result<(f64, NewTable<'py>)> {
        let (states, count) = (self.states(), lengths.iter().sum::<usize>());
        if count.saturating_mul(states) > MAX_CELLS {
            let size = format!("{count} frames of {states} states");
            return Err(Failure::value(format!(
                "{size} are more than {MAX_CELLS} posteriors"
            )));
        }
        let job = |frames: Frames<'_>| each!(self, model => table(model, frames));
        let (score, values) = summed(self.over(py, &frames, &lengths, &job)?);
        Ok((
            score,
            new_table(py, DMatrix::from_vec(states, count, values))?,
        ))
    }

    /// The result is NaN for a missing value.
    fn pseudo_residuals<'py>(
        &self,
        py: Python<'py>,
        frames: Table<'py>,
        lengths: Vec<usize>,
        column: usize,
    ) -> Result<NewVector<'py>> {
        let job = |frames: Frames<'_>| each!(self, model => model.pseudo_residuals(frames, column));
        let residuals = self
            .over(py, &frames, &lengths, &job)?
            .into_iter()
            .flatten();
        Ok(PyArray1::from_iter(
            py,
            residuals.map(|one| one.unwrap_or(f64::NAN)),
        ))
    }

    fn sample<'py>(
        &self,
        py: Python<'py>,
        count: usize,
        covariates: Option<Table<'py>>,
        seed: u64,
    ) -> Result<(NewTable<'py>, NewVector<'py, i64>)> {
        let none = DMatrix::zeros(1, 0);
        let covariates = covariates.as_ref().map_or(Ok(none.as_view()), columns)?;
        let draw = || Ok(each!(self, model => Process::sample(model, count, covariates, seed))?);
        let steps = count.saturating_mul(self.steps_per_frame(8));
        let (frames, states) = self.watch.run_sized(py, steps, draw)?;
        Ok((new_table(py, frames)?, PyArray1::from_vec(py, states)))
    }

    fn filter(&self) -> Result<Filter> {
        Ok(Filter {
            filter: each!(self, model => model.filter())?,
            watch: self.watch.clone(),
        })
    }

    fn stationary_distribution(&self) -> Result<Vec<f64>> {
        match &self.kind {
            Kind::Chain(model) => Ok(model.dynamics().stationary_distribution()?),
            Kind::Segments(model) => Ok(model.dynamics().stationary_distribution()?),
            _ => Err(Failure::value(
                "the distribution depends on the covariates; use given()",
            )),
        }
    }

    fn given(&self, covariates: Vec<f64>) -> Result<Values> {
        Ok(each!(self, model => Process::given(model, &covariates))?)
    }

    fn parameters(&self) -> Result<Vec<(String, f64)>> {
        Ok(each!(self, model => model.parameters())?)
    }

    fn parameter_count(&self) -> Result<usize> {
        Ok(each!(self, model => model.parameter_count())?)
    }

    fn with_parameters(&self, values: Vec<(String, f64)>) -> Result<Parts> {
        each!(self, model => fit::parts(&model.with_parameters(values)?))
    }

    /// `search` holds the number of starts, their seed, and whether the states are then sorted.
    fn race(
        &self,
        py: Python<'_>,
        frames: Table<'_>,
        lengths: Vec<usize>,
        limits: Limits,
        search: (Option<usize>, u64, bool),
        progress: Callback,
    ) -> Result<(Parts, Report)> {
        let (sequences, (starts, seed, sorts)) = (sequences(&frames, &lengths)?, search);
        let fitting = limits.fitting(starts, seed);
        self.watch.report("updates", 0, None);
        let work = || each!(self, model => fit::race(model, &sequences, &fitting, sorts));
        self.watch.run(py, &progress, work)
    }

    /// `labelled` holds the frames, and the state of each if any is known.
    fn climb(
        &self,
        py: Python<'_>,
        labelled: (Table<'_>, Option<Vector<'_, i64>>),
        lengths: Vec<usize>,
        limits: Limits,
        updates: Updates,
        progress: Callback,
    ) -> Result<(Parts, Report)> {
        let states = labelled
            .1
            .as_ref()
            .map(|states| states.as_slice())
            .transpose()?;
        let sequences = fit::labelled(&sequences(&labelled.0, &lengths)?, states)?;
        let fitting = limits.fitting(None, 0);
        self.watch.report("updates", 0, None);
        self.watch.run(py, &progress, || match &self.kind {
            Kind::Chain(model) => fit::climb(model, &sequences, fitting, &updates),
            Kind::Segments(model) => fit::climb(model, &sequences, fitting, &updates),
            Kind::Logistic(model) => fit::climb(model, &sequences, fitting, &updates),
            _ => Err(Failure::value(
                "plain EM cannot learn the slopes of covariates_on",
            )),
        })
    }

    fn estimates(
        &self,
        py: Python<'_>,
        frames: Table<'_>,
        lengths: Vec<usize>,
        level: f64,
    ) -> Result<Vec<Estimate>> {
        let sequences = sequences(&frames, &lengths)?;
        let work = || {
            Ok(each!(self, model => model.uncertainty(sequences.iter().copied(), level)?.estimates))
        };
        let plain = |one: hmm::Estimate| {
            let (low, high) = one.interval.map(|[low, high]| (low, high)).unzip();
            (one.name, one.value, one.standard_error, low, high)
        };
        Ok(self
            .watch
            .run(py, &None, work)?
            .into_iter()
            .map(plain)
            .collect())
    }
}
