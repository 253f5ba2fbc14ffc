//! A model's free parameters, by name.

use std::collections::BTreeMap;
use std::fmt::Arguments;

use nalgebra::DMatrix;

use crate::{Result, StateId, Topology};

/// Something whose parameters can be counted, and moved to find their standard errors.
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

    /// The name and the value of each.
    fn parameters(&self) -> Result<Vec<(String, f64)>> {
        let found = ParameterMap::of(self)?.found.into_iter();
        Ok(found
            .map(|parameter| (parameter.name, parameter.value))
            .collect())
    }

    /// How many parameters are free. A probability of exactly 0 in a distribution is not.
    fn parameter_count(&self) -> Result<usize> {
        let map = ParameterMap::of(self)?;
        Ok(map.found.len() - map.distributions)
    }
}

/// How a parameter may move.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Continuous,
    Discrete,
    /// One of the probabilities of the distribution with this number.
    Probability(usize),
}

#[derive(Clone, Debug)]
pub(super) struct Parameter {
    pub name: String,
    pub value: f64,
    pub kind: Kind,
}

/// Reads or replaces parameters, in [`Parameters::map_parameters`].
#[derive(Debug, Default)]
pub struct ParameterMap<'a> {
    pub(super) found: Vec<Parameter>,
    distributions: usize,
    prefix: String,
    /// Whether zeros are passed too, so that a model's list keeps its length as it is trained. Such
    /// a list is made often, and so has no names.
    is_whole: bool,
    /// The values to hand out, if they are being replaced.
    replacements: Option<std::slice::Iter<'a, f64>>,
}

impl<'a> ParameterMap<'a> {
    pub(super) fn of(model: &impl Parameters) -> Result<Self> {
        let mut map = Self::default();
        model.map_parameters(&mut map)?;
        Ok(map)
    }

    pub(super) fn replacing(values: &'a [f64]) -> Self {
        Self {
            replacements: Some(values.iter()),
            ..Self::default()
        }
    }

    /// Every parameter, impossible outcomes included.
    pub(super) fn all(model: &impl Parameters) -> Result<Vec<Parameter>> {
        let mut map = Self {
            is_whole: true,
            ..Self::default()
        };
        model.map_parameters(&mut map)?;
        Ok(map.found)
    }

    /// A model with new values for [`all`](Self::all) its parameters. Probabilities are scaled to
    /// sum to 1.
    pub(super) fn with_all<M: Parameters>(model: &M, parameters: Vec<Parameter>) -> Result<M> {
        let mut values = Vec::with_capacity(parameters.len());
        for group in parameters.chunk_by(|a, b| a.kind == b.kind) {
            let total = match group[0].kind {
                Kind::Probability(_) => group.iter().map(|one| one.value).sum(),
                _ => 1.0,
            };
            values.extend(group.iter().map(|one| one.value / total));
        }
        model.map_parameters(&mut ParameterMap {
            is_whole: true,
            ..ParameterMap::replacing(&values)
        })
    }

    fn pass(&mut self, name: Arguments<'_>, value: f64, kind: Kind) -> f64 {
        if let Some(replacements) = &mut self.replacements {
            return replacements.next().copied().unwrap_or(value);
        }
        let name = if self.is_whole {
            String::new()
        } else {
            format!("{}{name}", self.prefix)
        };
        self.found.push(Parameter { name, value, kind });
        value
    }

    /// Whether values are replaced. If not, what comes back is what went in, and a copy will do.
    pub fn replaces(&self) -> bool {
        self.replacements.is_some()
    }

    /// A parameter that varies smoothly.
    pub fn value(&mut self, name: Arguments<'_>, value: f64) -> f64 {
        self.pass(name, value, Kind::Continuous)
    }

    /// A parameter that counts, but has no standard error, such as a number of states.
    pub fn discrete(&mut self, name: Arguments<'_>, value: f64) {
        self.pass(name, value, Kind::Discrete);
    }

    /// Probabilities that sum to 1, each with its name. Zeros stay as they are.
    pub fn probabilities(&mut self, name: &dyn Fn(usize) -> String, values: &[f64]) -> Vec<f64> {
        let mut values = values.to_vec();
        let is_whole = self.is_whole;
        let counts = |value: f64| is_whole || value > 0.0;
        if values.iter().filter(|&&value| counts(value)).count() > 1
            && values.iter().any(|&value| value > 0.0)
        {
            let kind = Kind::Probability(self.distributions);
            self.distributions += 1;
            for (index, value) in values
                .iter_mut()
                .enumerate()
                .filter(|(_, value)| counts(**value))
            {
                let name = if is_whole || self.replacements.is_some() {
                    String::new()
                } else {
                    name(index)
                };
                *value = self.pass(format_args!("{name}"), *value, kind);
            }
        }
        values
    }

    /// The parameters of a part, whose names follow `name` and a dot.
    pub fn nested<P: Parameters>(&mut self, name: Arguments<'_>, part: &P) -> Result<P> {
        let length = self.prefix.len();
        self.prefix += &format!("{name}.");
        let part = part.map_parameters(self);
        self.prefix.truncate(length);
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
    pub(crate) fn columns(&mut self, name: &str, matrix: &DMatrix<f64>) -> DMatrix<f64> {
        matrix.map_with_location(|row, column, value| match matrix.nrows() {
            1 => self.value(format_args!("{name}[{column}]"), value),
            _ => self.value(format_args!("{name}[{column}][{row}]"), value),
        })
    }

    pub(crate) fn symmetric(&mut self, name: Arguments<'_>, matrix: &DMatrix<f64>) -> DMatrix<f64> {
        let mut matrix = matrix.map_with_location(|row, column, value| {
            if row >= column {
                self.value(format_args!("{name}[{row}][{column}]"), value)
            } else {
                value
            }
        });
        matrix.fill_upper_triangle_with_lower_triangle();
        matrix
    }
}

/// The arcs of a state are given as shares of what its frozen and tied arcs leave, which is their
/// probability if it has none. A tie is given as its share of what the frozen arcs leave.
impl Parameters for Topology {
    fn map_parameters(&self, map: &mut ParameterMap<'_>) -> Result<Self> {
        let arcs = self.arcs();
        let mut probabilities: Vec<f64> = arcs.iter().map(|arc| arc.probability).collect();
        let name = |arc: usize| match (arcs[arc].from, arcs[arc].to) {
            (from, StateId::END) if from == StateId::START => "initial[end]".to_owned(),
            (from, StateId::END) => format!("transition[{}][end]", from.index()),
            (StateId::START, to) => format!("initial[{}]", to.index()),
            (from, to) => format!("transition[{}][{}]", from.index(), to.index()),
        };
        // For the first tie of each family of states, the shares of its ties and then of the rest.
        let mut families = BTreeMap::<usize, Vec<f64>>::new();
        for node in [self.graph.start()]
            .into_iter()
            .chain(0..self.state_count())
        {
            let (mut ties, frozen) = self.graph.ties(node, arcs);
            ties.dedup();
            let members = |tie: Option<usize>| -> Vec<usize> {
                let out = self.graph.arcs_out(node).iter().copied();
                out.filter(|&arc| {
                    !arcs[arc].frozen && arcs[arc].tied_to.map(|tie| tie.index()) == tie
                })
                .collect()
            };
            let total = |members: &[usize]| {
                members
                    .iter()
                    .map(|&arc| arcs[arc].probability)
                    .sum::<f64>()
            };
            let groups: Vec<Vec<usize>> = ties
                .iter()
                .map(|&tie| Some(tie))
                .chain([None])
                .map(members)
                .collect();
            let (untied, free) = (&groups[ties.len()], (1.0 - frozen).max(f64::MIN_POSITIVE));
            let mut rest = total(untied);
            if let Some(&first) = ties.first() {
                let shares = families.entry(first).or_insert_with(|| {
                    let shares: Vec<f64> = groups.iter().map(|group| total(group) / free).collect();
                    let name = |index| {
                        ties.get(index).map_or(format!("untied[{first}]"), |&tie| {
                            format!("tied.{}", name(tie))
                        })
                    };
                    map.probabilities(&name, &shares)
                });
                for (group, share) in groups[..ties.len()].iter().zip(shares.iter()) {
                    group
                        .iter()
                        .for_each(|&arc| probabilities[arc] = free * share / group.len() as f64);
                }
                rest = free * shares[ties.len()];
            }
            let whole = total(untied).max(f64::MIN_POSITIVE);
            let shares: Vec<f64> = untied
                .iter()
                .map(|&arc| arcs[arc].probability / whole)
                .collect();
            for (&arc, share) in untied
                .iter()
                .zip(map.probabilities(&|index| name(untied[index]), &shares))
            {
                probabilities[arc] = (rest * share).min(1.0);
            }
        }
        if !map.replaces() {
            return Ok(self.clone());
        }
        self.with_probabilities(&probabilities)
    }
}
