//! A model's parameters, by name.

pub(crate) mod coordinates;
pub(crate) mod ties;

use std::fmt::{Arguments, Write};

use nalgebra::DMatrix;

use crate::{Error, Result};

/// Something whose parameters can be listed and replaced, and so counted, fixed, shared and given
/// standard errors.
///
/// ```
/// use birdsong_hmm::{Family, Hmm, Parameters, Univariate};
///
/// // Three rates, six transitions and two initial probabilities.
/// assert_eq!(Hmm::ergodic(Univariate::new(Family::Poisson, 3)?)?.parameter_count()?, 11);
/// # Ok::<(), birdsong_hmm::Error>(())
/// ```
pub trait Parameters: Sized {
    /// Passes every free parameter through `map`, always in the same order, and builds a copy from
    /// what comes back. A value outside its range must give an error.
    fn map_parameters(&self, map: &mut ParameterMap<'_>) -> Result<Self>;

    /// The name and the value of each parameter. Probabilities of exactly 0 in a distribution are
    /// left out, and so is an outcome that is the only possible one.
    fn parameters(&self) -> Result<Vec<(String, f64)>> {
        let all = named(self)?;
        let listed = listed(&all).into_iter().zip(all).filter(|pair| pair.0);
        Ok(listed.map(|(_, one)| (one.name, one.value)).collect())
    }

    /// The value of the parameter with this name.
    fn parameter(&self, name: &str) -> Result<f64> {
        let all = named(self)?;
        Ok(all[position(&all, name)?].value)
    }

    /// How many parameters are free. A probability of exactly 0 in a distribution is not.
    fn parameter_count(&self) -> Result<usize> {
        Ok(count(&all(self)?))
    }
}

/// The range of a parameter, which decides its link function.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Real,
    Positive,
    /// From 0 to 1.
    Fraction,
    /// One of the probabilities of the distribution with this number.
    Probability(usize),
    Discrete,
}

impl Kind {
    pub fn is_probability(self) -> bool {
        matches!(self, Self::Probability(_))
    }

    /// The link function, which maps the range to all real numbers: the identity, the logarithm or
    /// the log-odds.
    pub fn link(self, value: f64) -> f64 {
        match self {
            Self::Real | Self::Discrete => value,
            Self::Positive => value.ln(),
            _ => value.ln() - (-value).ln_1p(),
        }
    }

    pub fn inverse_link(self, link: f64) -> f64 {
        match self {
            Self::Real | Self::Discrete => link,
            Self::Positive => link.exp(),
            _ => 1.0 / (1.0 + (-link).exp()),
        }
    }

    /// The derivative of a value with respect to its link.
    pub fn inverse_link_slope(self, value: f64) -> f64 {
        match self {
            Self::Real | Self::Discrete => 1.0,
            Self::Positive => value,
            _ => value * (1.0 - value),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Parameter {
    pub name: String,
    pub value: f64,
    pub kind: Kind,
}

impl Parameter {
    /// Its value on the unbounded scale of its kind.
    pub fn link(&self) -> f64 {
        self.kind.link(self.value)
    }

    pub fn is_impossible(&self) -> bool {
        self.kind.is_probability() && self.value == 0.0
    }
}

fn collect(model: &impl Parameters, has_names: bool) -> Result<Vec<Parameter>> {
    let mut map = ParameterMap {
        prefix: has_names.then(String::new),
        ..ParameterMap::default()
    };
    model.map_parameters(&mut map)?;
    Ok(map.found)
}

/// Every parameter, without its name. Impossible outcomes are included, so that the list keeps its
/// length as a model is trained.
pub(crate) fn all(model: &impl Parameters) -> Result<Vec<Parameter>> {
    collect(model, false)
}

/// As [`all`], with names.
pub(crate) fn named(model: &impl Parameters) -> Result<Vec<Parameter>> {
    collect(model, true)
}

/// A copy with new values for [`all`] its parameters.
pub(crate) fn with_values<P: Parameters>(model: &P, values: &[f64]) -> Result<P> {
    model.map_parameters(&mut ParameterMap::replacing(values))
}

/// As [`with_values`], after probabilities are scaled to sum to 1.
pub(crate) fn with_all<P: Parameters>(model: &P, parameters: &[Parameter]) -> Result<P> {
    let mut values = Vec::with_capacity(parameters.len());
    for group in parameters.chunk_by(|a, b| a.kind == b.kind) {
        let total = match group[0].kind {
            Kind::Probability(_) => group.iter().map(|one| one.value).sum(),
            _ => 1.0,
        };
        values.extend(group.iter().map(|one| one.value / total));
    }
    with_values(model, &values)
}

/// Whether each parameter is listed for the user. An impossible outcome is not, nor is the only
/// possible one.
pub(crate) fn listed(all: &[Parameter]) -> Vec<bool> {
    let groups = all.chunk_by(|a, b| a.kind == b.kind).flat_map(|group| {
        let possible = group.iter().filter(|one| !one.is_impossible()).count();
        let has_choice = possible > 1 || !group[0].kind.is_probability();
        (group.iter()).map(move |one| has_choice && !one.is_impossible())
    });
    groups.collect()
}

/// The number of free parameters, if none is fixed or shared.
pub(crate) fn count(all: &[Parameter]) -> usize {
    let groups = all.chunk_by(|a, b| a.kind == b.kind);
    let sums = groups.filter(|group| group[0].kind.is_probability());
    all.iter().filter(|one| !one.is_impossible()).count() - sums.count()
}

/// The error for an unknown name lists at most this many known ones.
const SUGGESTIONS: usize = 40;

fn unknown(all: &[Parameter], name: &str) -> Error {
    let known = all.iter().take(SUGGESTIONS).map(|one| one.name.clone());
    let more = (all.len() > SUGGESTIONS).then(|| "…".to_owned());
    Error::UnknownParameter {
        name: name.to_owned(),
        known: known.chain(more).collect(),
    }
}

pub(crate) fn position(all: &[Parameter], name: &str) -> Result<usize> {
    let found = all.iter().position(|one| one.name == name);
    found.ok_or_else(|| unknown(all, name))
}

/// The positions of the continuous parameters that match a name, in which `*` stands for any
/// number.
pub(crate) fn matching(all: &[Parameter], pattern: &str) -> Result<Vec<usize>> {
    let matches = |&index: &usize| {
        let [name, wanted] = [&all[index].name[..], pattern].map(|text| text.split(['[', ']']));
        name.clone().count() == wanted.clone().count()
            && (name.zip(wanted)).all(|(part, wanted)| part == wanted || wanted == "*")
    };
    let found = Vec::from_iter((0..all.len()).filter(matches));
    match found.iter().find(|&&at| all[at].kind == Kind::Discrete) {
        _ if found.is_empty() => Err(unknown(all, pattern)),
        Some(&at) => Err(Error::Conflict(format!(
            "{} is a whole number, so it can only be set when the model is built",
            all[at].name
        ))),
        None => Ok(found),
    }
}

/// The position that a parameter has after `rearrange`, which only permutes the parameters. It is
/// found by changing the parameter a little, and looking which of the rearranged ones changes most.
pub(crate) fn moved_to<P: Parameters>(
    model: &P,
    index: usize,
    rearrange: &dyn Fn(&P) -> Result<P>,
) -> Result<usize> {
    let (own, before) = (all(model)?, all(&rearrange(model)?)?);
    let perturb = |sign: f64| {
        let (mut perturbed, kind) = (own.clone(), own[index].kind);
        // A probability of 1 can only fall if the others of its distribution rise.
        if kind.is_probability() && sign < 0.0 {
            (perturbed.iter_mut().filter(|one| one.kind == kind)).for_each(|one| one.value += 1e-6);
        } else {
            perturbed[index].value += sign * 1e-6 * own[index].value.abs().max(1e-3);
        }
        let after = all(&rearrange(&with_all(model, &perturbed).ok()?).ok()?).ok()?;
        let changes = after.iter().zip(&before).map(|(after, before)| {
            sign * (after.value - before.value) / before.value.abs().max(1e-3)
        });
        let (place, change) = crate::vector::highest(&Vec::from_iter(changes));
        (change > 1e-13).then_some(place)
    };
    let signs = if own[index].value > 0.9 {
        [-1.0, 1.0]
    } else {
        [1.0, -1.0]
    };
    signs.into_iter().find_map(perturb).ok_or(Error::Unsupported(
        "the states cannot be reordered, because a parameter with a constraint or a covariate was not found again",
    ))
}

/// Reads or replaces parameters, in [`Parameters::map_parameters`].
#[derive(Debug, Default)]
pub struct ParameterMap<'a> {
    found: Vec<Parameter>,
    distributions: usize,
    /// The prefix of every name, or `None` if names are not wanted.
    prefix: Option<String>,
    /// Whether the initial probabilities follow from the other parameters.
    pub(crate) skips_initial: bool,
    /// The values to hand out, if they are being replaced.
    replacements: Option<std::slice::Iter<'a, f64>>,
}

impl<'a> ParameterMap<'a> {
    pub(crate) fn replacing(values: &'a [f64]) -> Self {
        Self {
            replacements: Some(values.iter()),
            ..Self::default()
        }
    }

    pub(crate) fn pass(&mut self, name: Arguments<'_>, value: f64, kind: Kind) -> f64 {
        if let Some(replacements) = &mut self.replacements {
            return replacements.next().copied().unwrap_or(value);
        }
        let name = (self.prefix.as_ref()).map_or_else(String::new, |part| format!("{part}{name}"));
        self.found.push(Parameter { name, value, kind });
        value
    }

    /// Whether this map replaces values. If it only reads them, an implementation may return a
    /// clone instead of building a new value.
    pub fn replaces(&self) -> bool {
        self.replacements.is_some()
    }

    /// A parameter that varies smoothly, and may have any sign.
    pub fn value(&mut self, name: Arguments<'_>, value: f64) -> f64 {
        self.pass(name, value, Kind::Real)
    }

    /// A parameter that is not negative, such as a rate or a variance.
    pub fn positive(&mut self, name: Arguments<'_>, value: f64) -> f64 {
        self.pass(name, value, Kind::Positive)
    }

    /// A parameter from 0 to 1.
    pub fn fraction(&mut self, name: Arguments<'_>, value: f64) -> f64 {
        self.pass(name, value, Kind::Fraction)
    }

    /// A whole-numbered parameter, such as a number of states. It counts in AIC and BIC, but has no
    /// standard error.
    pub fn discrete(&mut self, name: Arguments<'_>, value: f64) {
        self.pass(name, value, Kind::Discrete);
    }

    /// Probabilities that sum to 1, each with its name. Training leaves zeros as they are.
    pub fn probabilities(&mut self, name: &dyn Fn(usize) -> String, values: &[f64]) -> Vec<f64> {
        let mut values = values.to_vec();
        self.distribution(name, &mut values);
        values
    }

    /// As [`probabilities`](Self::probabilities), in place.
    pub(crate) fn distribution(&mut self, name: &dyn Fn(usize) -> String, values: &mut [f64]) {
        if values.len() < 2 || values.iter().all(|&value| value == 0.0) {
            return;
        }
        self.distributions += 1;
        for (index, value) in values.iter_mut().enumerate() {
            let name = (self.prefix.as_ref()).map_or_else(String::new, |_| name(index));
            let kind = Kind::Probability(self.distributions);
            *value = self.pass(format_args!("{name}"), *value, kind);
        }
    }

    /// The parameters of a part, whose names follow `name` and a dot.
    pub fn nested<P: Parameters>(&mut self, name: Arguments<'_>, part: &P) -> Result<P> {
        let outer = self.prefix.clone();
        if let Some(prefix) = &mut self.prefix {
            // Writing to a string cannot fail.
            let _ = write!(prefix, "{name}.");
        }
        let part = part.map_parameters(self);
        self.prefix = outer;
        part
    }

    /// A list of probabilities for each emission.
    pub(crate) fn rows(&mut self, name: &str, rows: &[Vec<f64>]) -> Vec<Vec<f64>> {
        let rows = rows.iter().enumerate();
        rows.map(|(row, values)| {
            self.probabilities(&|index| format!("{name}[{row}][{index}]"), values)
        })
        .collect()
    }

    /// A matrix with a column for each emission.
    pub(crate) fn columns(
        &mut self,
        name: &str,
        matrix: &DMatrix<f64>,
        kind: Kind,
    ) -> DMatrix<f64> {
        matrix.map_with_location(|row, column, value| match matrix.nrows() {
            1 => self.pass(format_args!("{name}[{column}]"), value, kind),
            _ => self.pass(format_args!("{name}[{column}][{row}]"), value, kind),
        })
    }

    pub(crate) fn covariance(
        &mut self,
        name: Arguments<'_>,
        matrix: &DMatrix<f64>,
    ) -> DMatrix<f64> {
        let mut matrix = matrix.map_with_location(|row, column, value| match row.cmp(&column) {
            std::cmp::Ordering::Less => value,
            std::cmp::Ordering::Equal => self.positive(format_args!("{name}[{row}][{row}]"), value),
            _ => self.value(format_args!("{name}[{row}][{column}]"), value),
        });
        matrix.fill_upper_triangle_with_lower_triangle();
        matrix
    }
}
