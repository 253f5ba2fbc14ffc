//! The two ways to learn: a race of many starts, and plain EM from where the model is.

use birdsong::hmm::{
    DurationTraining, Emissions as _, Fitting, Frames, Model, Sequence, Sortable, StateId, Stop,
    Training, Update, UpdateReport,
};
use pyo3::prelude::*;

use super::dynamics::{Process, Values};
use super::emissions::Emissions;
use super::watched::Watched;
use crate::error::{Failure, Result};

/// A model's parameters, for Python to keep.
pub type Parts = (Values, Emissions);

pub fn parts<D: Process>(model: &Model<D, Watched>) -> Result<Parts> {
    Ok((
        D::values(model)?,
        Emissions(model.emissions().inner.clone()),
    ))
}

/// When learning stops, and how low a variance may go. `None` stands for the default.
#[derive(FromPyObject)]
pub struct Limits {
    max_iterations: Option<usize>,
    /// In nats a frame.
    tolerance: Option<f64>,
    variance_floors: Vec<f64>,
}

impl Limits {
    pub fn fitting(self, starts: Option<usize>, seed: u64) -> Fitting {
        let default = Fitting::default();
        Fitting {
            starts: starts.unwrap_or(default.starts),
            seed,
            max_iterations: self.max_iterations.unwrap_or(default.max_iterations),
            tolerance: self.tolerance.unwrap_or(default.tolerance),
            variance_floors: self.variance_floors,
        }
    }
}

/// What plain EM changes, and its priors.
#[derive(FromPyObject)]
pub struct Updates {
    means: bool,
    variances: bool,
    weights: bool,
    pseudo_counts: Vec<f64>,
    relevance: f64,
}

#[derive(IntoPyObject)]
pub struct Report {
    log_likelihoods: Vec<f64>,
    updates: usize,
    converged: bool,
    stop: String,
    /// How many starts reached the maximum, and how many there were.
    starts: Option<(usize, usize)>,
    starved: Vec<usize>,
    floored: Vec<usize>,
}

impl Report {
    fn new(log_likelihoods: Vec<f64>, stop: Stop, emissions: UpdateReport) -> Self {
        Self {
            updates: log_likelihoods.len() - 1,
            log_likelihoods,
            converged: stop == Stop::Converged,
            stop: stop.to_string(),
            starts: None,
            starved: emissions.starved,
            floored: emissions.floored,
        }
    }
}

pub fn race<D: Process>(
    model: &Model<D, Watched>,
    sequences: &[Frames<'_>],
    fitting: &Fitting,
    sorts: bool,
) -> Result<(Parts, Report)> {
    let mut fit = model.fit(sequences.iter().copied(), fitting)?;
    if sorts {
        let keys = Vec::from_iter(
            (0..model.emissions().count()).map(|state| fit.model.emissions().mean_of(state)),
        );
        let place = |state: usize| {
            (0..keys.len())
                .filter(|&other| (keys[other], other) < (keys[state], state))
                .count()
        };
        for state in (fit.emissions.starved.iter_mut()).chain(&mut fit.emissions.floored) {
            *state = place(*state);
        }
        fit.model = fit.model.sorted()?;
    }
    let report = Report {
        updates: model.emissions().watch.done(),
        starts: (fitting.starts > 0)
            .then_some((fit.starts_agreed, fit.start_log_likelihoods.len())),
        ..Report::new(vec![fit.log_likelihood], fit.stop, fit.emissions)
    };
    Ok((parts(&fit.model)?, report))
}

/// The sequences with the state of each frame, where that is not negative.
pub fn labelled<'a>(
    sequences: &[Frames<'a>],
    mut states: Option<&[i64]>,
) -> Result<Vec<Sequence<'a>>> {
    let label = |&frames: &Frames<'a>| {
        let (mut sequence, mut end) = (Sequence::new(frames), 0);
        let own = states
            .as_mut()
            .map(|states| states.split_off(..frames.ncols()));
        let own = own
            .unwrap_or(Some(&[]))
            .ok_or_else(|| Failure::value("there are fewer states than frames"))?;
        for run in own.chunk_by(PartialEq::eq) {
            end += run.len();
            if let Ok(state) = usize::try_from(run[0]) {
                sequence = sequence.label(end - run.len()..end, [StateId::new(state)]);
            }
        }
        Ok(sequence)
    };
    sequences.iter().map(label).collect()
}

pub fn climb<D: Process>(
    model: &Model<D, Watched>,
    sequences: &[Sequence<'_>],
    fitting: Fitting,
    updates: &Updates,
) -> Result<(Parts, Report)> {
    let is_frozen = !(updates.means || updates.variances || updates.weights);
    let training = Training {
        max_iterations: fitting.max_iterations,
        tolerance: fitting.tolerance,
        pseudo_counts: updates.pseudo_counts.clone(),
        emissions: Update {
            means: updates.means,
            variances: updates.variances,
            weights: updates.weights,
            frozen: (0..model.emissions().count())
                .filter(|_| is_frozen)
                .collect(),
            variance_floors: fitting.variance_floors,
            relevance: updates.relevance,
            ..Update::default()
        },
        durations: DurationTraining::Free,
        ..Training::default()
    };
    let mut model = model.clone();
    let report = model.train(sequences, &training)?;
    Ok((
        parts(&model)?,
        Report::new(report.log_likelihoods, report.stop, report.emissions),
    ))
}
