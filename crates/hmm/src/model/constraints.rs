//! Setting, fixing and sharing parameters by name, and the stationary start.

use super::Constraints;
use crate::parameters::coordinates::Coordinates;
use crate::parameters::ties::{self, Tie};
use crate::parameters::{self, Kind, Parameter, with_all};
use crate::{Dynamics, Emissions, Error, Model, ParameterMap, Parameters, Result, check};

/// Constraints and gradients take time in the square of the number of parameters.
pub(crate) const MAX_PARAMETERS: usize = 500;

const RENUMBERED: Error =
    Error::Unsupported("the model's list of parameters has changed since its constraints were set");

impl Constraints {
    pub fn is_empty(&self) -> bool {
        !self.is_stationary && self.ties.is_empty()
    }

    /// A copy of the ties. They name parameters by position, so the list must not have changed.
    pub fn ties_among(&self, all: &[Parameter]) -> Result<Vec<Tie>> {
        let is_unchanged = self.ties.is_empty() || all.len() == self.parameters;
        is_unchanged.then(|| self.ties.clone()).ok_or(RENUMBERED)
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
        Ok(match &self.constraints.ties_among(&all)?[..] {
            [] => parameters::count(&all),
            ties => parameters::count(&all) + free(ties) - free(&[]),
        })
    }
}

/// Names are those of [`Parameters::parameters`], in which `*` may stand for any number.
///
/// Constraints stay with a model through [`fit`](Self::fit), and count in its AIC, BIC and standard
/// errors. They are saved with it in a text format such as JSON. A binary format refuses them, so
/// save [`without_constraints`](Self::without_constraints) there.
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
        let (all, mut list) = self.parameters_and_ties()?;
        for (name, value) in values {
            ties::fix(&mut list, name.as_ref(), value, &all)?;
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
        let (all, mut list) = self.parameters_and_ties()?;
        ties::fix(&mut list, name, value, &all)?;
        self.imposing(&list, all)?.with_ties(list)
    }

    /// This model with one value for all these parameters. That value is their mean, until the
    /// model is fitted.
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
        let (all, mut list) = self.parameters_and_ties()?;
        let mut members = Vec::new();
        for name in names {
            members.extend(parameters::matching(&all, name.as_ref())?);
        }
        check::some("parameters to share", members.len())?;
        let fixed = None;
        ties::add(&mut list, Tie { members, fixed }, &all)?;
        self.imposing(&list, all)?.with_ties(list)
    }

    /// This model, started in its stationary distribution, as in statsmodels and in Zucchini's
    /// book. The initial probabilities then follow from the transitions, and are not free
    /// parameters.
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

    /// The same values, with every parameter free again. A model with covariates keeps a stationary
    /// start, since its initial probabilities then differ from sequence to sequence.
    #[must_use]
    pub fn without_constraints(self) -> Self {
        Self {
            constraints: Constraints::default(),
            ..self
        }
    }
}

impl<D: Dynamics, E: Emissions + Parameters> Model<D, E> {
    fn parameters_and_ties(&self) -> Result<(Vec<Parameter>, Vec<Tie>)> {
        let all = parameters::named(self)?;
        self.constraints.ties_among(&all).map(|list| (all, list))
    }

    /// This model with its values moved to satisfy the ties.
    fn imposing(&self, list: &[Tie], mut all: Vec<Parameter>) -> Result<Self> {
        ties::impose(list, &mut all, &|_| 1.0)?;
        let model =
            parameters::with_values(self, &Vec::from_iter(all.iter().map(|one| one.value)))?;
        let left = parameters::named(&model)?;
        match (all.iter().enumerate())
            .find(|(at, one)| left.get(*at).is_none_or(|own| own.name != one.name))
        {
            Some((_, Parameter { name, value, .. })) => Err(Error::Conflict(format!(
                "at {value}, {name} is no parameter; build the model with that value instead"
            ))),
            None => Ok(model),
        }
    }

    fn with_ties(mut self, list: Vec<Tie>) -> Result<Self> {
        if !list.is_empty() {
            let size = parameters::all(&self)?.len();
            check::limit(
                "parameters in a model with constraints",
                size,
                MAX_PARAMETERS,
            )?;
            self.constraints.of_dynamics = size - parameters::all(&self.emissions)?.len();
            (self.constraints.ties, self.constraints.parameters) = (list, size);
        }
        Ok(self)
    }

    /// This model with its ties renumbered: `place` gives each parameter's new position.
    pub(crate) fn with_ties_moved(self, place: &dyn Fn(usize) -> Result<usize>) -> Result<Self> {
        let mut list = self.constraints.ties.clone();
        for member in list.iter_mut().flat_map(|tie| &mut tie.members) {
            *member = place(*member)?;
        }
        self.with_ties(list)
    }

    /// This model with its ties, which refer to the parameters of `old`, renumbered by name.
    pub(crate) fn with_ties_of(self, old: &impl Parameters) -> Result<Self> {
        let (old, new) = (parameters::named(old)?, parameters::named(&self)?);
        self.constraints.ties_among(&old)?;
        self.with_ties_moved(&|member| {
            let name = &old[member].name;
            let why = || format!("{name} is constrained, but a stationary start sets it");
            parameters::position(&new, name).map_err(|_| Error::Conflict(why()))
        })
    }
}

impl<D: Dynamics, E> Model<D, E> {
    /// Maps the parameters of the dynamics. A stationary start is left out, and computed again.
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
        self.constraints.is_empty() && self.dynamics.is_learned_by_em()
    }
}

/// An expected log-likelihood, as a function of a model or a part of one.
pub(crate) type Expected<'a, P> = dyn Fn(&P) -> Option<f64> + 'a;

impl<D: Dynamics, E: Emissions + Parameters> Model<D, E> {
    /// Puts the result of an M-step from `before` back within the constraints. It also returns
    /// whether they undid a collapse, as a shared variance does for a state that shrank onto one
    /// frame.
    pub(crate) fn constrained(
        mut self,
        before: &Self,
        of_emissions: &Expected<'_, E>,
        of_dynamics: &Expected<'_, D>,
    ) -> Result<(Self, bool)> {
        let mut undid_collapse = false;
        let (constraints, ties) = (&before.constraints, &before.constraints.ties);
        let (size, split) = (constraints.parameters, constraints.of_dynamics);
        if !ties.is_empty() {
            let mut members = ties.iter().flat_map(|tie| &tie.members);
            if members.any(|&member| member < split) {
                let of_both = |model: &Self| {
                    Some(of_dynamics(&model.dynamics)? + of_emissions(&model.emissions)?)
                };
                return projected(&self, before, ties, size, &of_both);
            }
            let mut list = ties.clone();
            let members = list.iter_mut().flat_map(|tie| &mut tie.members);
            members.for_each(|member| *member -= split);
            let (new, old) = (&self.emissions, &before.emissions);
            (self.emissions, undid_collapse) =
                projected(new, old, &list, size - split, of_emissions)?;
        }
        if self.constraints.is_stationary {
            self.dynamics = self.dynamics.stationary()?;
        }
        Ok((self, undid_collapse))
    }
}

/// Imposes ties on the result of an M-step, which has `size` parameters.
///
/// Shared parameters get a weighted mean. Each one's weight is the derivative of the expected
/// log-likelihood before the step, divided by how far the step moved it, which estimates the
/// curvature. For means, rates and variances that is proportional to the state's frames, so this is
/// the exact constrained M-step.
fn projected<P: Parameters>(
    stepped: &P,
    before: &P,
    list: &[Tie],
    size: usize,
    expected: &Expected<'_, P>,
) -> Result<(P, bool)> {
    const DIFFERENCE_STEP: f64 = 1e-4;
    let (mut new, mut old) = (parameters::all(stepped)?, parameters::all(before)?);
    if [old.len(), new.len()] != [size; 2] {
        return Err(RENUMBERED);
    }
    let (mut weights, objective) = (vec![1.0; new.len()], expected(before));
    for tie in list.iter().filter(|tie| tie.fixed.is_none()) {
        let weight = |&member: &usize| {
            let (value, change) = (old[member].value, new[member].value - old[member].value);
            old[member].value += DIFFERENCE_STEP * change;
            let perturbed = with_all(before, &old);
            old[member].value = value;
            let weight = (expected(&perturbed.ok()?)? - objective?) / (change * change);
            (weight > 0.0 && weight.is_finite()).then_some((member, weight))
        };
        let found: Option<Vec<_>> = tie.members.iter().map(weight).collect();
        (found.into_iter().flatten()).for_each(|(member, weight)| weights[member] = weight);
    }
    let unconstrained = Vec::from_iter(new.iter().map(|one| one.value));
    ties::impose(list, &mut new, &|member| weights[member])?;
    let had_collapsed = |(one, value): (&Parameter, &f64)| {
        one.kind == Kind::Positive && !(1e-3..1e3).contains(&(one.value / value))
    };
    let undid_collapse = new.iter().zip(&unconstrained).any(had_collapsed);
    let values = Vec::from_iter(new.iter().map(|one| one.value));
    Ok((parameters::with_values(stepped, &values)?, undid_collapse))
}
