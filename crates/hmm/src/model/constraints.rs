//! Setting, fixing and sharing parameters by name, and the stationary start.

use std::sync::Arc;

use crate::parameters::coordinates::Coordinates;
use crate::parameters::ties::{self, Tie};
use crate::parameters::{self, Kind, Parameter, with_all};
use crate::{Dynamics, Emissions, Error, Model, ParameterMap, Parameters, Result, check};

/// Work on coordinates grows with the square of their number.
pub(crate) const MAX_PARAMETERS: usize = 500;

/// What a fit must keep to.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Constraints {
    pub is_stationary: bool,
    pub ties: Option<Arc<Ties>>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Ties {
    list: Vec<Tie>,
    /// How many of the model's parameters belong to its dynamics. They come first.
    dynamics: usize,
}

impl Constraints {
    pub fn ties(&self) -> &[Tie] {
        self.ties.as_ref().map_or(&[], |ties| &ties.list)
    }
}

impl<D: Dynamics, E: Emissions + Parameters> Parameters for Model<D, E> {
    fn map_parameters(&self, map: &mut ParameterMap<'_>) -> Result<Self> {
        let dynamics = self.map_dynamics(map)?;
        let emissions = self.emissions.map_parameters(map)?;
        dynamics.check_emissions(emissions.count())?;
        Ok(self.with_parts(dynamics, emissions))
    }

    /// A fixed parameter is not free, and shared ones count once.
    fn parameter_count(&self) -> Result<usize> {
        let all = parameters::all(self)?;
        let free = |ties: &[Tie]| {
            let coordinates = Coordinates::new(all.clone(), ties);
            coordinates
                .each()
                .filter(|one| !one.is_impossible())
                .count()
        };
        Ok(match self.constraints.ties() {
            [] => parameters::count(&all),
            ties => parameters::count(&all) + free(ties) - free(&[]),
        })
    }
}

/// Names are those of [`Parameters::parameters`], in which `*` may stand for any number.
///
/// Constraints stay with a model through [`fit`](Self::fit), and count in its AIC, BIC and standard
/// errors. They say how to fit, and are not saved with its values.
impl<D: Dynamics, E: Emissions + Parameters + Clone> Model<D, E> {
    /// This model with new values for some parameters. The other probabilities of a distribution
    /// keep their proportions.
    ///
    /// ```
    /// use birdsong_hmm::{Family, Hmm, Parameters, Univariate};
    ///
    /// let model = Hmm::ergodic(Univariate::new(Family::Poisson, 2)?)?;
    /// let model = model.with_parameters([("rate[1]", 26.0), ("transition[0][0]", 0.75)])?;
    /// assert_eq!(model.parameter("transition[0][1]")?, 0.25);
    /// # Ok::<(), birdsong_hmm::Error>(())
    /// ```
    pub fn with_parameters(
        &self,
        values: impl IntoIterator<Item = (impl AsRef<str>, f64)>,
    ) -> Result<Self> {
        let (all, mut list) = (parameters::named(self)?, self.constraints.ties().to_vec());
        for (name, value) in values {
            for member in parameters::matching(&all, name.as_ref())? {
                let (members, fixed) = (vec![member], Some(value));
                ties::add(&mut list, Tie { members, fixed }, &all)?;
            }
        }
        self.imposing(&list, all)
    }

    /// This model with a parameter set to a value, which fitting leaves alone.
    ///
    /// ```
    /// use birdsong_hmm::{Family, Hmm, Parameters, Univariate};
    ///
    /// let model = Hmm::ergodic(Univariate::new(Family::Poisson, 2)?)?.fixing("rate[0]", 0.0)?;
    /// assert_eq!(model.parameter_count()?, 4);
    /// assert!(model.fixing("rate[*]", 1.0).is_err());
    /// # Ok::<(), birdsong_hmm::Error>(())
    /// ```
    pub fn fixing(&self, name: &str, value: f64) -> Result<Self> {
        let (all, mut list) = (parameters::named(self)?, self.constraints.ties().to_vec());
        for member in parameters::matching(&all, name)? {
            let (members, fixed) = (vec![member], Some(value));
            ties::add(&mut list, Tie { members, fixed }, &all)?;
        }
        self.imposing(&list, all)?.with_ties(list)
    }

    /// This model with one value for all these parameters. It begins as their mean.
    ///
    /// ```
    /// use birdsong_hmm::{DiagonalGaussians, Fitting, Hmm, Parameters, frames};
    ///
    /// let levels = frames::from_values([1.0, 3.0, 1.0, 3.0, 20.0, 26.0, 20.0, 26.0]);
    /// let model = Hmm::ergodic(DiagonalGaussians::standard(1, 2)?)?.sharing(["variance[*]"])?;
    /// let fit = model.fit([&levels], &Fitting::default())?;
    /// assert!((fit.model.parameter("variance[1]")? - 5.0).abs() < 1e-3);
    /// # Ok::<(), birdsong_hmm::Error>(())
    /// ```
    pub fn sharing(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let (all, mut list) = (parameters::named(self)?, self.constraints.ties().to_vec());
        let mut members = Vec::new();
        for name in names {
            members.extend(parameters::matching(&all, name.as_ref())?);
        }
        check::some("parameters to share", members.len())?;
        let fixed = None;
        ties::add(&mut list, Tie { members, fixed }, &all)?;
        self.imposing(&list, all)?.with_ties(list)
    }

    /// This model, started in its stationary distribution, as in statsmodels and in Zucchini's book.
    /// The initial probabilities are then no parameters.
    ///
    /// Varying transitions start in the distribution of the first frame's covariates. A semi-Markov
    /// model starts at any frame of a visit, so its first visit is censored.
    ///
    /// ```
    /// use birdsong_hmm::{Family, Hmm, Parameters, Univariate};
    ///
    /// let model = Hmm::ergodic(Univariate::new(Family::Poisson, 2)?)?.with_stationary_start()?;
    /// let model = model.with_parameters([("transition[0][1]", 0.3), ("transition[1][0]", 0.2)])?;
    /// assert!((model.topology().initial_probabilities()[0] - 0.4).abs() < 1e-15);
    /// assert_eq!(model.parameter_count()?, 4);
    /// # Ok::<(), birdsong_hmm::Error>(())
    /// ```
    pub fn with_stationary_start(&self) -> Result<Self> {
        let mut model = self.with_parts(self.dynamics.stationary()?, self.emissions.clone());
        model.constraints.is_stationary = true;
        model.with_ties_of(self)
    }
}

impl<D: Dynamics, E: Emissions + Parameters> Model<D, E> {
    fn imposing(&self, list: &[Tie], mut all: Vec<Parameter>) -> Result<Self> {
        ties::impose(list, &mut all, &|_| 1.0)?;
        parameters::with_values(self, &Vec::from_iter(all.iter().map(|one| one.value)))
    }

    fn with_ties(mut self, list: Vec<Tie>) -> Result<Self> {
        if !list.is_empty() {
            let size = parameters::all(&self)?.len();
            check::limit(
                "parameters in a model with constraints",
                size,
                MAX_PARAMETERS,
            )?;
            let dynamics = size - parameters::all(&self.emissions)?.len();
            self.constraints.ties = Some(Arc::new(Ties { list, dynamics }));
        }
        Ok(self)
    }

    /// This model with each of its ties' members put in a new place.
    pub(crate) fn with_ties_moved(self, place: &dyn Fn(usize) -> Result<usize>) -> Result<Self> {
        let mut list = self.constraints.ties().to_vec();
        for member in list.iter_mut().flat_map(|tie| &mut tie.members) {
            *member = place(*member)?;
        }
        self.with_ties(list)
    }

    /// This model, whose ties still count the parameters of `old`, with those found by their names.
    pub(crate) fn with_ties_of(self, old: &impl Parameters) -> Result<Self> {
        let (old, new) = (parameters::named(old)?, parameters::named(&self)?);
        self.with_ties_moved(&|member| {
            let name = &old[member].name;
            let why = || format!("{name} is constrained, but a stationary start sets it");
            parameters::position(&new, name).map_err(|_| Error::Conflict(why()))
        })
    }
}

impl<D: Dynamics, E> Model<D, E> {
    pub(crate) fn map_dynamics(&self, map: &mut ParameterMap<'_>) -> Result<D> {
        map.skips_initial = self.constraints.is_stationary;
        let mapped = self.dynamics.map_parameters(map)?;
        match map.skips_initial && map.replaces() {
            true => mapped.stationary(),
            false => Ok(mapped),
        }
    }

    /// Whether EM alone reaches a maximum. If not, it only comes near one.
    pub(crate) fn is_learned_by_em(&self) -> bool {
        self.constraints == Constraints::default() && self.dynamics.is_learned_by_em()
    }
}

/// An expected log-likelihood, as a function of a model or a part of one.
pub(crate) type Expected<'a, P> = dyn Fn(&P) -> Option<f64> + 'a;

impl<D: Dynamics, E: Emissions + Parameters> Model<D, E> {
    /// Puts a model that an M-step made of `before` back within its constraints. It also says
    /// whether they took a spread far from where the step had it, as from a collapse.
    pub(crate) fn constrained(
        mut self,
        before: &Self,
        of_emissions: &Expected<'_, E>,
        of_dynamics: &Expected<'_, D>,
    ) -> Result<(Self, bool)> {
        let mut lifted = false;
        if let Some(ties) = self.constraints.ties.clone() {
            let mut members = ties.list.iter().flat_map(|tie| &tie.members);
            if members.any(|&member| member < ties.dynamics) {
                let of_both = |model: &Self| {
                    Some(of_dynamics(&model.dynamics)? + of_emissions(&model.emissions)?)
                };
                return projected(&self, before, &ties.list, &of_both);
            }
            let mut list = ties.list.clone();
            let members = list.iter_mut().flat_map(|tie| &mut tie.members);
            members.for_each(|member| *member -= ties.dynamics);
            (self.emissions, lifted) =
                projected(&self.emissions, &before.emissions, &list, of_emissions)?;
        }
        if self.constraints.is_stationary {
            self.dynamics = self.dynamics.stationary()?;
        }
        Ok((self, lifted))
    }
}

/// Imposes ties on the result of an M-step.
///
/// Each shared parameter is weighted by its slope before the step, over its change. For means, rates
/// and variances that is in proportion to its frames, which makes this the exact constrained step.
fn projected<P: Parameters>(
    stepped: &P,
    before: &P,
    list: &[Tie],
    expected: &Expected<'_, P>,
) -> Result<(P, bool)> {
    const NUDGE: f64 = 1e-4;
    let (mut new, mut old) = (parameters::all(stepped)?, parameters::all(before)?);
    check::same(
        "parameters of a model with constraints",
        old.len(),
        new.len(),
    )?;
    let (mut weights, height) = (vec![1.0; new.len()], expected(before));
    for tie in list.iter().filter(|tie| tie.fixed.is_none()) {
        let weight = |&member: &usize| {
            let (value, change) = (old[member].value, new[member].value - old[member].value);
            old[member].value += NUDGE * change;
            let nudged = with_all(before, &old);
            old[member].value = value;
            let weight = (expected(&nudged.ok()?)? - height?) / (change * change);
            (weight > 0.0 && weight.is_finite()).then_some((member, weight))
        };
        let found: Option<Vec<_>> = tie.members.iter().map(weight).collect();
        (found.into_iter().flatten()).for_each(|(member, weight)| weights[member] = weight);
    }
    let unconstrained = Vec::from_iter(new.iter().map(|one| one.value));
    ties::impose(list, &mut new, &|member| weights[member])?;
    let is_lifted = |(one, value): (&Parameter, &f64)| {
        one.kind == Kind::Positive && !(1e-3..1e3).contains(&(one.value / value))
    };
    let lifted = new.iter().zip(&unconstrained).any(is_lifted);
    let values = Vec::from_iter(new.iter().map(|one| one.value));
    Ok((parameters::with_values(stepped, &values)?, lifted))
}
