//! Each kind of dynamics from the arrays that Python keeps, and back.

use std::iter::repeat_n;

use birdsong::duration::{self, Node, SegmentModel, Segmentation, Visit};
use birdsong::hmm::nalgebra::DMatrix;
use birdsong::hmm::{
    Dynamics, Error, Frames, Model, Parameters, Path, PerSequence, Posteriors, Result, StateId,
    Topology, Transitions, Varying,
};
use pyo3::prelude::*;

use super::duration::Duration;
use super::watched::Watched;

/// The parameters of any dynamics. Matrices are in row-major order.
#[derive(Default, IntoPyObject)]
pub struct Values {
    start: Vec<f64>,
    transitions: Vec<f64>,
    /// The intercept and the slopes of each logistic switch, with zeros for staying.
    switches: Vec<f64>,
    durations: Vec<Duration>,
    /// The slopes on a sequence's covariates, by name.
    slopes: Vec<(String, f64)>,
}

/// A state for each row, with an arc for each zero too, so that those have names and can be frozen.
pub fn complete_chain(
    start: &[f64],
    rows: &[&[f64]],
    [start_frozen, rows_frozen]: [bool; 2],
) -> Result<Topology> {
    let mut builder = Topology::builder();
    let states = Vec::from_iter((0..rows.len()).map(|state| builder.emitting(state)));
    let rows = (states.iter().zip(rows)).map(|(&from, &row)| (from, row, rows_frozen));
    for (from, row, is_frozen) in [(StateId::START, start, start_frozen)]
        .into_iter()
        .chain(rows)
    {
        for (&to, &probability) in states.iter().zip(row) {
            let arc = builder.arc(from, to, probability);
            if is_frozen {
                builder.freeze(arc);
            }
        }
    }
    builder.build()
}

/// As [`complete_chain`], for states with durations. A zero on the diagonal gets no arc.
pub fn complete_segments(
    start: &[f64],
    rows: &[&[f64]],
    durations: Vec<duration::Duration>,
) -> Result<SegmentModel> {
    let mut builder = SegmentModel::builder();
    let states = durations.into_iter().enumerate();
    let states = Vec::from_iter(states.map(|(state, duration)| builder.segment(state, duration)));
    let rows = states.iter().copied().zip(rows.iter().copied());
    for (from, row) in [(Node::Start, start)].into_iter().chain(rows) {
        for (&to, &probability) in states.iter().zip(row) {
            if from != to || probability != 0.0 {
                builder.arc(from, to, probability);
            }
        }
    }
    builder.build()
}

/// `switches` has a row of coefficients for each pair of states.
pub fn logistic(states: usize, switches: &[&[f64]]) -> Result<Transitions> {
    let covariates = switches.first().map_or(0, |first| first.len() - 1);
    let pairs = (0..states).flat_map(|from| (0..states).map(move |to| (from, to)));
    let mut switches = pairs.zip(switches).filter(|((from, to), _)| from != to);
    switches.try_fold(
        Transitions::logistic(states, covariates)?,
        |rule, ((from, to), values)| rule.with_coefficients(from, to, values),
    )
}

/// What differs between the kinds of dynamics, in the terms that Python knows.
pub trait Process: Dynamics {
    /// The log-probability of a path, and the state at each frame.
    fn path(path: Self::Path) -> (f64, Vec<i64>);

    /// The log-likelihood, and the probability of each state at each frame.
    fn table(posteriors: Self::Posteriors) -> (f64, DMatrix<f64>);

    fn values(model: &Model<Self, Watched>) -> Result<Values>;

    /// The values of the plain model in which the covariates stay as these.
    fn given(model: &Model<Self, Watched>, _covariates: &[f64]) -> Result<Values> {
        Self::values(model)
    }

    /// Draws `count` frames and their states. Dynamics with covariates get a column for each frame.
    fn sample(
        model: &Model<Self, Watched>,
        count: usize,
        covariates: Frames<'_>,
        seed: u64,
    ) -> Result<Drawn>;
}

pub type Drawn = (DMatrix<f64>, Vec<i64>);

fn numbered(states: &[StateId]) -> Vec<i64> {
    states.iter().map(|state| state.index() as i64).collect()
}

fn spread_out(visits: &[Visit]) -> Vec<i64> {
    let frames = |visit: &Visit| repeat_n(visit.segment as i64, (visit.end - visit.start) as usize);
    visits.iter().flat_map(frames).collect()
}

fn row_major(matrix: DMatrix<f64>) -> Vec<f64> {
    matrix.transpose().data.into()
}

impl Process for Topology {
    fn path(path: Path) -> (f64, Vec<i64>) {
        drop(path.arcs);
        (path.log_probability, numbered(&path.states))
    }

    fn table(posteriors: Posteriors) -> (f64, DMatrix<f64>) {
        (posteriors.log_likelihood, posteriors.states)
    }

    fn values(model: &Model<Self, Watched>) -> Result<Values> {
        Ok(Values {
            start: model.dynamics().initial_probabilities(),
            transitions: row_major(model.dynamics().transition_matrix()?),
            ..Values::default()
        })
    }

    fn sample(
        model: &Model<Self, Watched>,
        count: usize,
        _: Frames<'_>,
        seed: u64,
    ) -> Result<Drawn> {
        (model.sample(count, seed)).map(|(frames, states)| (frames, numbered(&states)))
    }
}

impl Process for SegmentModel {
    fn path(path: Segmentation) -> (f64, Vec<i64>) {
        (path.log_probability, spread_out(&path.visits))
    }

    fn table(posteriors: duration::Posteriors) -> (f64, DMatrix<f64>) {
        (posteriors.log_likelihood, posteriors.occupancy)
    }

    fn values(model: &Model<Self, Watched>) -> Result<Values> {
        let segments = model.dynamics().segments().iter();
        Ok(Values {
            start: model.dynamics().initial_probabilities()?,
            transitions: row_major(model.dynamics().transition_matrix()?),
            durations: segments.map(|one| Duration(one.duration.clone())).collect(),
            ..Values::default()
        })
    }

    fn sample(
        model: &Model<Self, Watched>,
        count: usize,
        _: Frames<'_>,
        seed: u64,
    ) -> Result<Drawn> {
        (model.sample(count, seed)).map(|(frames, visits)| (frames, spread_out(&visits)))
    }
}

impl Process for Varying {
    fn path(path: Path) -> (f64, Vec<i64>) {
        <Topology as Process>::path(path)
    }

    fn table(posteriors: Posteriors) -> (f64, DMatrix<f64>) {
        <Topology as Process>::table(posteriors)
    }

    fn values(model: &Model<Self, Watched>) -> Result<Values> {
        let (rule, mut switches) = (model.transitions(), Vec::new());
        let (states, staying) = (rule.state_count(), vec![0.0; rule.covariate_count() + 1]);
        for (from, to) in (0..states * states).map(|pair| (pair / states, pair % states)) {
            switches.extend(
                rule.coefficients(from, to)
                    .filter(|_| from != to)
                    .unwrap_or(&staying),
            );
        }
        Ok(Values {
            start: model.initial_probabilities().to_vec(),
            switches,
            ..Values::default()
        })
    }

    fn given(model: &Model<Self, Watched>, covariates: &[f64]) -> Result<Values> {
        Ok(Values {
            start: match model.initial_probabilities() {
                [] => model.transitions().stationary_distribution(covariates)?,
                start => start.to_vec(),
            },
            transitions: row_major(model.transitions().matrix(covariates)?),
            ..Values::default()
        })
    }

    fn sample(
        model: &Model<Self, Watched>,
        _: usize,
        covariates: Frames<'_>,
        seed: u64,
    ) -> Result<Drawn> {
        let (frames, states) = model.sample(covariates, seed)?;
        let emitted = frames.rows(0, frames.nrows() - covariates.nrows());
        Ok((emitted.into_owned(), numbered(&states)))
    }
}

impl<D: Process> Process for PerSequence<D> {
    fn path(path: D::Path) -> (f64, Vec<i64>) {
        D::path(path)
    }

    fn table(posteriors: D::Posteriors) -> (f64, DMatrix<f64>) {
        D::table(posteriors)
    }

    fn values(model: &Model<Self, Watched>) -> Result<Values> {
        let mut slopes = model.dynamics().parameters()?;
        slopes.retain(|(name, _)| name.contains(".slope["));
        // Each parameter has a slope for every covariate, so the first has as many as any.
        let firsts = slopes
            .iter()
            .filter(|(name, _)| name.ends_with(".slope[0]"));
        let covariates = vec![0.0; slopes.len() / firsts.count().max(1)];
        Ok(Values {
            slopes,
            ..<Self as Process>::given(model, &covariates)?
        })
    }

    fn given(model: &Model<Self, Watched>, covariates: &[f64]) -> Result<Values> {
        D::values(&model.given(covariates)?)
    }

    fn sample(
        model: &Model<Self, Watched>,
        count: usize,
        covariates: Frames<'_>,
        seed: u64,
    ) -> Result<Drawn> {
        let first = covariates
            .column_iter()
            .next()
            .ok_or(Error::Empty("covariates"))?;
        if covariates.column_iter().any(|other| other != first) {
            return Err(Error::Unsupported(
                "the covariates of a sequence must stay the same",
            ));
        }
        D::sample(&model.given(first.as_slice())?, count, covariates, seed)
    }
}
