//! Parameters as an unconstrained vector, for optimisers.
//!
//! Every constraint is linear: a distribution sums to 1, a fixed parameter is constant, and shared
//! ones are equal. Gaussian elimination solves each for one parameter. The remaining parameters,
//! each through its [link function](Kind::link), are the coordinates.

use super::ties::Tie;
use super::{Kind, Parameter, Parameters};
use crate::optimise::maximise_plain;

/// A parameter that is `constant` less a weighted sum of others.
struct Dependent {
    index: usize,
    constant: f64,
    terms: Vec<(usize, f64)>,
}

pub(crate) struct Coordinates {
    pub parameters: Vec<Parameter>,
    /// The parameter of each coordinate.
    pub free: Vec<usize>,
    dependents: Vec<Dependent>,
}

impl Coordinates {
    /// The values must satisfy the ties. A parameter on the boundary of its range has an infinite
    /// coordinate.
    pub fn new(parameters: Vec<Parameter>, ties: &[Tie]) -> Self {
        let size = parameters.len();
        let mut rows: Vec<(usize, Vec<f64>)> = Vec::new();
        let mut eliminate = |terms: &mut dyn Iterator<Item = (usize, f64)>| {
            let mut row = vec![0.0; size];
            terms.for_each(|(index, weight)| row[index] += weight);
            (rows.iter()).for_each(|(pivot, other)| subtract(&mut row, other, *pivot));
            // The largest probability is made the dependent one, since it is the furthest from
            // going negative.
            let members = (0..size).filter(|&index| row[index].abs() > 1e-9);
            let by_value =
                |a: &usize, b: &usize| parameters[*a].value.total_cmp(&parameters[*b].value);
            if let Some(pivot) = members.max_by(by_value) {
                let row = Vec::from_iter(row.iter().map(|weight| weight / row[pivot]));
                (rows.iter_mut()).for_each(|(_, other)| subtract(other, &row, pivot));
                rows.push((pivot, row));
            }
        };
        for Tie { members, fixed } in ties {
            for &member in members {
                let less_first = fixed.is_none().then_some((members[0], -1.0));
                eliminate(&mut [(member, 1.0)].into_iter().chain(less_first));
            }
        }
        let mut end = 0;
        for group in parameters.chunk_by(|a, b| a.kind == b.kind) {
            end += group.len();
            if group[0].kind.is_probability() {
                eliminate(&mut (end - group.len()..end).map(|index| (index, 1.0)));
            }
        }
        let dependent = |(index, row): &(usize, Vec<f64>)| {
            let terms = (0..size)
                .map(|at| (at, row[at]))
                .filter(|term| term.1.abs() > 1e-9);
            Dependent {
                index: *index,
                constant: terms
                    .clone()
                    .map(|(at, weight)| weight * parameters[at].value)
                    .sum(),
                terms: terms.filter(|term| term.0 != *index).collect(),
            }
        };
        let is_free = |&index: &usize| {
            parameters[index].kind != Kind::Discrete && rows.iter().all(|row| row.0 != index)
        };
        Self {
            free: (0..size).filter(is_free).collect(),
            dependents: rows.iter().map(dependent).collect(),
            parameters,
        }
    }

    /// The parameter of each coordinate.
    pub fn each(&self) -> impl Iterator<Item = &Parameter> {
        self.free.iter().map(|&index| &self.parameters[index])
    }

    /// The coordinates of the present values.
    pub fn point(&self) -> Vec<f64> {
        self.each().map(Parameter::link).collect()
    }

    /// Whether each coordinate is a logarithm or a log-odds.
    pub fn bounded(&self) -> Vec<bool> {
        self.each().map(|one| one.kind != Kind::Real).collect()
    }

    /// All the parameters at a point, unless a probability would be negative.
    pub fn values(&self, point: &[f64]) -> Option<Vec<f64>> {
        let mut values = Vec::from_iter(self.parameters.iter().map(|one| one.value));
        for (&index, &link) in self.free.iter().zip(point) {
            values[index] = self.parameters[index].kind.inverse_link(link);
        }
        for one in &self.dependents {
            let value = one.constant - one.weighted_sum(&values);
            if self.parameters[one.index].kind.is_probability() {
                // A probability of 0 may come out slightly negative by rounding, which is no error.
                (value > -1e-12).then_some(())?;
                values[one.index] = value.clamp(0.0, 1.0);
            } else {
                values[one.index] = value;
            }
        }
        Some(values)
    }

    /// The change in every parameter for a small step in the coordinates, to first order.
    pub fn changes(&self, step: &[f64]) -> Vec<f64> {
        let mut changes = vec![0.0; self.parameters.len()];
        for ((&index, one), step) in self.free.iter().zip(self.each()).zip(step) {
            changes[index] = step * one.kind.inverse_link_slope(one.value);
        }
        for one in &self.dependents {
            changes[one.index] = -one.weighted_sum(&changes);
        }
        changes
    }
}

impl Dependent {
    fn weighted_sum(&self, values: &[f64]) -> f64 {
        self.terms
            .iter()
            .map(|&(at, weight)| weight * values[at])
            .sum()
    }
}

/// Clears a cell of `row` with `other`, which has a 1 there.
fn subtract(row: &mut [f64], other: &[f64], pivot: usize) {
    let times = row[pivot];
    if times != 0.0 {
        (row.iter_mut().zip(other)).for_each(|(cell, other)| *cell -= times * other);
    }
}

/// Moves the continuous parameters of `start` to the nearest maximum of a log-likelihood that is
/// cheap to evaluate. If that fails, it returns `start`.
pub fn maximised<P: Parameters>(start: P, log_likelihood: &dyn Fn(&P) -> f64) -> P {
    let climbed = |start: &P| {
        let coordinates = Coordinates::new(super::all(start).ok()?, &[]);
        let at = |point: &[f64]| super::with_values(start, &coordinates.values(point)?).ok();
        let objective = |point: &[f64]| Some(log_likelihood(&at(point)?));
        let (point, bounded) = (coordinates.point(), coordinates.bounded());
        at(&maximise_plain(&objective, point, &bounded, 60, 1e-6)?.point)
    };
    climbed(&start).unwrap_or(start)
}
