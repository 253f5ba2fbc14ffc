//! Standard errors from the curvature of the log-likelihood.
//!
//! By Fisher's identity, the gradient of the log-likelihood is that of the expected log-likelihood
//! of the complete data. One E-step therefore gives every slope, since that expectation is a
//! function of the statistics alone. The observed information is the change in those slopes along
//! each parameter in turn.

use std::fmt;

use maybe_rayon::prelude::*;
use nalgebra::DMatrix;

use super::parameters::{Kind, Parameter, ParameterMap, Parameters};
use crate::train::statistics::{checked_sequences, expect};
use crate::{
    DurationTraining, Dynamics, Error, Frames, Model, Result, Sequence, Trainable, Training, check,
};

/// The work grows with the square of the number of parameters.
const MAX_PARAMETERS: usize = 500;
/// Each step is sized for this second difference, in nats: about 0.03 standard errors.
const TARGET_DROP: f64 = 1e-3;
/// Slopes are taken over this share of a step.
const NUDGE: f64 = 0.25;
/// A model is at its maximum if no more nats are to be had: half a standard error from it.
const MAX_SHORTFALL: f64 = 0.125;

/// One parameter of a fitted model.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// Such as `rate[1]` or `transition[0][2]`. The first number is the state or the emission.
    pub name: String,
    /// Its value.
    pub value: f64,
    /// From the inverse of the observed information. There is none for a parameter that is
    /// discrete, lies on the edge of its range, or has no bearing on the likelihood; the others'
    /// are then conditional on its value.
    pub standard_error: Option<f64>,
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = f.precision().unwrap_or(4);
        write!(f, "{} = {:.digits$}", self.name, self.value)?;
        self.standard_error
            .map_or(Ok(()), |error| write!(f, " ± {error:.digits$}"))
    }
}

/// A step of one parameter. If it is a probability, the largest of its distribution gives way.
#[derive(Clone, Copy)]
struct Direction {
    index: usize,
    balance: Option<usize>,
    step: f64,
}

/// The log-likelihood after some steps, unless they leave the range of a parameter.
type Surface<'a> = dyn Fn(&[(Direction, f64)]) -> Option<f64> + 'a;

/// Lends a surface that has the slopes of the log-likelihood at the point after some steps.
type Tangent<'a> =
    dyn Fn(&[(Direction, f64)], &mut dyn FnMut(&Surface<'_>)) -> Option<()> + Sync + 'a;

impl<D: Dynamics, E: Trainable + Parameters> Model<D, E> {
    /// Every free parameter with its standard error, for a model that was fitted to these
    /// sequences. For n parameters the work is that of 2n steps of EM. With Student's t, extended
    /// CSDM, or emissions that lack [`Trainable::expected_log_likelihood`], it is that of scoring
    /// the sequences about 2n² times.
    ///
    /// A model that is not at a strict maximum, to within half a standard error, gives
    /// [`Error::NotAtMaximum`].
    pub fn standard_errors<'a>(
        &self,
        sequences: impl IntoIterator<Item = impl Into<Frames<'a>>>,
    ) -> Result<Vec<Estimate>> {
        let sequences = sequences.into_iter().map(Sequence::new);
        let sequences = checked_sequences(&self.dynamics, &self.emissions, sequences)?;
        let parameters = ParameterMap::of(self)?.found;
        check::limit(
            "parameters for standard errors",
            parameters.len(),
            MAX_PARAMETERS,
        )?;
        let at = |steps: &[(Direction, f64)]| {
            self.map_parameters(&mut ParameterMap::replacing(&moved(&parameters, steps)?))
                .ok()
        };
        let score = |model: &Self| {
            sequences
                .iter()
                .map(|one| model.log_likelihood(one.frames))
                .sum::<Result<f64>>()
        };
        let likelihood = |steps: &[(Direction, f64)]| score(&at(steps)?).ok();
        let training = Training {
            durations: DurationTraining::Free,
            ..Training::default()
        };
        let tangent = |steps: &[(Direction, f64)], work: &mut dyn FnMut(&Surface<'_>)| {
            let model = at(steps)?;
            let statistics = expect(&model, &sequences, &training).ok()?;
            let expected = |steps: &[(Direction, f64)]| {
                let other = at(steps)?;
                let paths = (model.dynamics)
                    .expected_log_probability(&statistics.counts, &other.dynamics)?;
                Some(
                    paths
                        + other
                            .emissions
                            .expected_log_likelihood(&statistics.emissions)?,
                )
            };
            work(if expected(steps).is_some() {
                &expected
            } else {
                &likelihood
            });
            Some(())
        };
        score(self)?;
        estimates(&parameters, &likelihood, &tangent)
    }
}

fn moved(parameters: &[Parameter], steps: &[(Direction, f64)]) -> Option<Vec<f64>> {
    let mut values: Vec<f64> = parameters.iter().map(|parameter| parameter.value).collect();
    for (direction, sign) in steps {
        values[direction.index] += sign * direction.step;
        if let Some(balance) = direction.balance {
            values[balance] -= sign * direction.step;
            if values[balance].min(values[direction.index]) <= 0.0 {
                return None;
            }
        }
    }
    Some(values)
}

/// The direction with a step that gives about the target drop.
fn sized(mut direction: Direction, peak: f64, surface: &Surface<'_>) -> Option<Direction> {
    let mut met_edge = false;
    for _ in 0..40 {
        let at = |sign: f64| surface(&[(direction, sign)]);
        match at(1.0)
            .zip(at(-1.0))
            .map(|(up, down)| 2.0 * peak - up - down)
        {
            Some(drop) if (0.25..=4.0).contains(&(drop.abs() / TARGET_DROP)) => {
                return Some(direction);
            }
            Some(drop) if met_edge && drop.abs() < TARGET_DROP => return None,
            Some(drop) => direction.step *= (TARGET_DROP / drop.abs()).sqrt().clamp(1e-3, 4.0),
            None => (met_edge, direction.step) = (true, direction.step / 2.0),
        }
    }
    None
}

/// A first step for each parameter that can move.
fn directions(parameters: &[Parameter]) -> impl Iterator<Item = Direction> {
    (0..parameters.len()).filter_map(|index| {
        let Parameter { value, kind, .. } = parameters[index];
        let peers = (0..parameters.len()).filter(|&other| parameters[other].kind == kind);
        let balance = match kind {
            Kind::Discrete => return None,
            Kind::Continuous => None,
            Kind::Probability(_) => {
                peers.max_by(|&a, &b| parameters[a].value.total_cmp(&parameters[b].value))
            }
        };
        let step = 1e-3 * value.abs().max(1e-6);
        (balance != Some(index)).then_some(Direction {
            index,
            balance,
            step,
        })
    })
}

/// What a whole step along each of some directions would gain, at the point after `steps`.
fn slopes(
    steps: &[(Direction, f64)],
    directions: &[Direction],
    tangent: &Tangent<'_>,
) -> Option<Vec<f64>> {
    let mut slopes = None;
    tangent(steps, &mut |surface| {
        let slope = |&direction: &Direction| {
            let at = |size: f64| surface(&[steps, &[(direction, size)]].concat());
            Some((at(NUDGE)? - at(-NUDGE)?) / (2.0 * NUDGE))
        };
        slopes = directions.iter().map(slope).collect();
    })?;
    slopes
}

fn estimates(
    parameters: &[Parameter],
    likelihood: &Surface<'_>,
    tangent: &Tangent<'_>,
) -> Result<Vec<Estimate>> {
    let (mut free, mut on_edge) = (Vec::new(), Vec::new());
    tangent(&[], &mut |surface| {
        let peak = surface(&[]).unwrap_or(f64::NAN);
        for direction in directions(parameters) {
            match sized(direction, peak, surface) {
                Some(sized) => free.push(sized),
                None => on_edge.push(direction),
            }
        }
    })
    .ok_or(Error::NotAtMaximum)?;
    // A parameter belongs on the edge of its range only if the likelihood falls away from there.
    let bar = likelihood(&[]).ok_or(Error::NotAtMaximum)? + MAX_SHORTFALL;
    let gains = |&direction: &Direction| {
        let at = |step| likelihood(&[(Direction { step, ..direction }, 1.0)]);
        [1e-2, -1e-2]
            .into_iter()
            .any(|step| at(step).is_some_and(|height| height > bar))
    };
    if on_edge.iter().any(gains) {
        return Err(Error::NotAtMaximum);
    }
    let size = free.len();
    let column = |column: usize| {
        let side = |size: f64| slopes(&[(free[column], size)], &free[column..], tangent);
        let changes = side(-NUDGE)?.into_iter().zip(side(NUDGE)?);
        let lower = changes.map(|(before, after)| (before - after) / (2.0 * NUDGE));
        Some(Vec::from_iter(
            std::iter::repeat_n(0.0, column).chain(lower),
        ))
    };
    let columns: Option<Vec<Vec<f64>>> = (0..size).into_par_iter().map(column).collect();
    // In units of the steps, which makes the matrix well scaled.
    let covariance = columns
        .and_then(|columns| DMatrix::from_vec(size, size, columns.concat()).cholesky())
        .ok_or(Error::NotAtMaximum)?
        .inverse();
    let gradient = slopes(&[], &free, tangent).ok_or(Error::NotAtMaximum)?;
    let gradient = DMatrix::from_vec(size, 1, gradient);
    // This is what a step of Newton's method would gain.
    if gradient.dot(&(&covariance * &gradient)) / 2.0 > MAX_SHORTFALL {
        return Err(Error::NotAtMaximum);
    }
    let estimate = |(index, parameter): (usize, &Parameter)| {
        let moves_it = |k: &usize| free[*k].index == index || free[*k].balance == Some(index);
        let movers: Vec<usize> = (0..size).filter(moves_it).collect();
        let pairs = movers
            .iter()
            .flat_map(|&a| movers.iter().map(move |&b| (a, b)));
        let variance: f64 = pairs
            .map(|(a, b)| covariance[(a, b)] * free[a].step * free[b].step)
            .sum();
        Estimate {
            name: parameter.name.clone(),
            value: parameter.value,
            standard_error: (!movers.is_empty()).then(|| variance.sqrt()),
        }
    };
    Ok(parameters.iter().enumerate().map(estimate).collect())
}
