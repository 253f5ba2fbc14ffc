//! Standard errors from the curvature of the log-likelihood, by finite differences.

use std::fmt;

use maybe_rayon::prelude::*;
use nalgebra::DMatrix;

use super::parameters::{Kind, Parameter, ParameterMap, Parameters};
use crate::{Error, Frames, Result, check};

/// The work grows with the square of the number of parameters.
const MAX_PARAMETERS: usize = 500;
/// Each step is sized for this second difference, in nats: about 0.03 standard errors.
const TARGET_DROP: f64 = 1e-3;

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
type Surface<'a> = dyn Fn(&[(Direction, f64)]) -> Option<f64> + Sync + 'a;

/// The estimates of a model at a maximum of the likelihood, given its `score` for one sequence.
pub fn standard_errors<M: Parameters + Sync, X: From<Error>>(
    model: &M,
    sequences: &[Frames<'_>],
    score: fn(&M, Frames<'_>) -> Result<f64, X>,
) -> Result<Vec<Estimate>, X> {
    let log_likelihood = |model: &M| -> Result<f64, X> {
        sequences.iter().map(|&frames| score(model, frames)).sum()
    };
    let parameters = ParameterMap::of(model)?.found;
    check::limit(
        "parameters for standard errors",
        parameters.len(),
        MAX_PARAMETERS,
    )?;
    let peak = log_likelihood(model)?;
    let surface = |steps: &[(Direction, f64)]| {
        let values = moved(&parameters, steps)?;
        log_likelihood(
            &model
                .map_parameters(&mut ParameterMap::replacing(&values))
                .ok()?,
        )
        .ok()
    };
    Ok(estimates(&parameters, peak, &surface)?)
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

/// The second difference of the surface along the sum of some directions, negated.
fn drop_along(directions: &[Direction], peak: f64, surface: &Surface<'_>) -> Option<f64> {
    let at = |size: f64| {
        surface(
            &directions
                .iter()
                .map(|&direction| (direction, size))
                .collect::<Vec<_>>(),
        )
    };
    let difference = |size: f64| Some(2.0 * peak - at(size)? - at(-size)?);
    // Richardson's extrapolation cancels the error in the fourth power of the step. That would
    // swamp parameters as correlated as an intercept and the slope of an uncentred covariate.
    Some((16.0 * difference(0.5)? - difference(1.0)?) / 3.0)
}

/// The direction with a step that gives about the target drop, and that drop.
fn sized(mut direction: Direction, peak: f64, surface: &Surface<'_>) -> Option<(Direction, f64)> {
    let mut met_edge = false;
    for _ in 0..40 {
        match drop_along(&[direction], peak, surface) {
            Some(drop) if (0.25..=4.0).contains(&(drop.abs() / TARGET_DROP)) => {
                return Some((direction, drop));
            }
            Some(drop) if met_edge && drop.abs() < TARGET_DROP => return None,
            Some(drop) => direction.step *= (TARGET_DROP / drop.abs()).sqrt().clamp(1e-3, 4.0),
            None => (met_edge, direction.step) = (true, direction.step / 2.0),
        }
    }
    None
}

fn estimates(parameters: &[Parameter], peak: f64, surface: &Surface<'_>) -> Result<Vec<Estimate>> {
    let direction = |index: usize| {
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
        (balance != Some(index)).then(|| {
            sized(
                Direction {
                    index,
                    balance,
                    step,
                },
                peak,
                surface,
            )
        })?
    };
    let free: Vec<(Direction, f64)> = (0..parameters.len())
        .into_par_iter()
        .filter_map(direction)
        .collect();
    let size = free.len();
    let information = |cell: usize| {
        let (row, column) = (cell % size, cell / size);
        if row <= column {
            return Some(if row == column { free[row].1 } else { 0.0 });
        }
        let both = drop_along(&[free[row].0, free[column].0], peak, surface)?;
        Some((both - free[row].1 - free[column].1) / 2.0)
    };
    let cells: Option<Vec<f64>> = (0..size * size).into_par_iter().map(information).collect();
    // In units of the steps, which makes the matrix well scaled.
    let covariance = cells
        .and_then(|cells| DMatrix::from_vec(size, size, cells).cholesky())
        .ok_or(Error::NotAtMaximum)?
        .inverse();
    let estimate = |(index, parameter): (usize, &Parameter)| {
        let moves_it = |k: &usize| free[*k].0.index == index || free[*k].0.balance == Some(index);
        let movers: Vec<usize> = (0..size).filter(moves_it).collect();
        let pairs = movers
            .iter()
            .flat_map(|&a| movers.iter().map(move |&b| (a, b)));
        let variance: f64 = pairs
            .map(|(a, b)| covariance[(a, b)] * free[a].0.step * free[b].0.step)
            .sum();
        Estimate {
            name: parameter.name.clone(),
            value: parameter.value,
            standard_error: (!movers.is_empty()).then(|| variance.sqrt()),
        }
    };
    Ok(parameters.iter().enumerate().map(estimate).collect())
}
