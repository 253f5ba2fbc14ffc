//! The log-likelihood as a function of a model's free parameters, with its gradient.
//!
//! By Fisher's identity, the gradient of the log-likelihood is that of the expected log-likelihood
//! of the complete data. One E-step therefore gives the whole gradient, since that expectation is a
//! function of the statistics alone.

use crate::model::constraints::MAX_PARAMETERS;
use crate::optimise::{Neighbourhood, Surrogate, Tangent};
use crate::parameters::coordinates::Coordinates;
use crate::parameters::ties::Tie;
use crate::parameters::{self, with_values};
use crate::train::statistics::{checked_sequences, expect};
use crate::{
    Dynamics, Error, Frames, Model, ParameterMap, Parameters, Result, Sequence, Trainable,
    Training, check,
};

pub(super) fn check_size(parameters: usize) -> Result<()> {
    let what = "parameters, for constraints, a gradient or standard errors,";
    check::limit(what, parameters, MAX_PARAMETERS)
}

/// The log-likelihood of some sequences as a function of an unconstrained vector, for an optimiser
/// or a sampler of your own. [`Model::likelihood`] makes one.
///
/// The point has a coordinate for each free parameter: the logarithm of a positive one, the
/// log-odds of a probability, and otherwise the value. The largest probability of each distribution
/// has no coordinate, since it is 1 less the others, and a point that makes it negative is an
/// error. A parameter on the boundary of its range, such as a probability of 0, has none either and
/// keeps its value.
///
/// ```
/// use birdsong_hmm::{Family, Hmm, Parameters, Univariate, frames};
///
/// let (model, counts) = (Hmm::ergodic(Univariate::new(Family::Poisson, 1)?)?, frames::from_values([2, 4]));
/// let likelihood = model.likelihood([&counts])?;
/// let mut point = likelihood.point();
/// for _ in 0..30 {
///     point[0] += 0.1 * likelihood.gradient(&point)?.1[0];
/// }
/// assert!((likelihood.model(&point)?.parameter("rate[0]")? - 3.0).abs() < 1e-6);
/// # Ok::<(), birdsong_hmm::Error>(())
/// ```
pub struct Likelihood<'a, D, E> {
    base: Model<D, E>,
    sequences: Vec<Sequence<'a>>,
    pub(super) coordinates: Coordinates,
    /// How many parameters belong to the dynamics.
    split: usize,
}

impl<D: Dynamics, E: Trainable + Parameters> Model<D, E> {
    /// The log-likelihood of these sequences as a function of this model's free parameters. Its
    /// constraints hold at every point.
    pub fn likelihood<'a>(
        &self,
        sequences: impl IntoIterator<Item = impl Into<Frames<'a>>>,
    ) -> Result<Likelihood<'a, D, E>> {
        let mut likelihood = Likelihood::new(self, self.checked(sequences)?, false)?;
        let Coordinates {
            parameters, free, ..
        } = &mut likelihood.coordinates;
        free.retain(|&index| parameters[index].link().is_finite());
        Ok(likelihood)
    }

    pub(super) fn checked<'a>(
        &self,
        sequences: impl IntoIterator<Item = impl Into<Frames<'a>>>,
    ) -> Result<Vec<Sequence<'a>>> {
        let sequences = sequences.into_iter().map(Sequence::new);
        checked_sequences(&self.dynamics, &self.emissions, sequences)
    }

    pub(super) fn total_log_likelihood(&self, sequences: &[Sequence<'_>]) -> Result<f64> {
        (sequences.iter().map(|one| self.log_likelihood(one.frames))).sum()
    }
}

impl<'a, D: Dynamics, E: Trainable + Parameters> Likelihood<'a, D, E> {
    pub(super) fn new(
        model: &Model<D, E>,
        sequences: Vec<Sequence<'a>>,
        holds_emissions: bool,
    ) -> Result<Self> {
        let all = parameters::named(model)?;
        check_size(all.len())?;
        let split = all.len() - parameters::all(&model.emissions)?.len();
        let mut ties = model.constraints.ties_among(&all)?;
        ties.extend(holds_emissions.then(|| Tie {
            members: (split..all.len()).collect(),
            fixed: Some(0.0),
        }));
        Ok(Self {
            // Replacing no values makes a copy.
            base: with_values(model, &[])?,
            sequences,
            coordinates: Coordinates::new(all, &ties),
            split,
        })
    }

    /// The name of each coordinate's parameter.
    pub fn names(&self) -> Vec<&str> {
        self.coordinates.each().map(|one| &one.name[..]).collect()
    }

    /// The coordinates of the model that this was made from.
    pub fn point(&self) -> Vec<f64> {
        self.coordinates.point()
    }

    /// The model at a point.
    pub fn model(&self, point: &[f64]) -> Result<Model<D, E>> {
        check::same("coordinates", self.coordinates.free.len(), point.len())?;
        let why = "the probabilities at this point sum to more than 1";
        let values = self.coordinates.values(point);
        with_values(&self.base, &values.ok_or(Error::Unsupported(why))?)
    }

    /// The log-likelihood at a point, by one forward pass.
    pub fn value(&self, point: &[f64]) -> Result<f64> {
        self.model(point)?.total_log_likelihood(&self.sequences)
    }

    /// The log-likelihood and its gradient, by one E-step. With Student's t, extended CSDM, or
    /// emissions that lack [`Trainable::expected_log_likelihood`], each partial derivative takes
    /// several forward passes.
    pub fn gradient(&self, point: &[f64]) -> Result<(f64, Vec<f64>)> {
        let ((objective, surrogate), bounded) = (self.tangent(point)?, self.coordinates.bounded());
        let around = Neighbourhood::new(&*surrogate, point, &bounded);
        let slope = |index: usize| {
            let axis = around.as_ref()?.axis(index)?;
            let over = |times| axis.slope(&*surrogate, point, times);
            // Richardson extrapolation cancels the leading error of the central difference.
            Some((4.0 * over(0.5)? - over(1.0)?) / (3.0 * axis.step[index]))
        };
        let slopes = (0..point.len()).map(slope).collect::<Option<_>>();
        let why = "a parameter is on the edge of its range at this point, and has no slope";
        Ok((objective, slopes.ok_or(Error::Unsupported(why))?))
    }

    /// The log-likelihood at a point, with the expected log-likelihood of its E-step as the surrogate.
    /// If the model has none, the log-likelihood is its own surrogate.
    pub(super) fn tangent(&self, point: &[f64]) -> Result<Tangent<'_>> {
        let model = self.model(point)?;
        let statistics = expect(&model, &self.sequences, &Training::of_everything())?;
        let objective = statistics.log_likelihood();
        let centre = self.coordinates.values(point).unwrap_or_default();
        let (counts, sums) = (statistics.counts, statistics.emissions);
        let paths = model
            .dynamics
            .expected_log_probability(&counts, &model.dynamics);
        let Some((paths, frames)) = paths.zip(model.emissions.expected_log_likelihood(&sums))
        else {
            return Ok((objective, Box::new(|point| self.value(point).ok())));
        };
        // Most finite differences change only the dynamics or only the emissions, so the other term
        // is reused.
        let surrogate: Box<Surrogate<'_>> = Box::new(move |point| {
            let values = self.coordinates.values(point)?;
            let [(dynamics, emissions), own] =
                [&values, &centre].map(|all| all.split_at(self.split));
            let (mut paths, mut frames) = (paths, frames);
            if dynamics != own.0 {
                let map = &mut ParameterMap::replacing(dynamics);
                let other = model.map_dynamics(map).ok()?;
                paths = model.dynamics.expected_log_probability(&counts, &other)?;
            }
            if emissions != own.1 {
                let other = with_values(&model.emissions, emissions).ok()?;
                frames = other.expected_log_likelihood(&sums)?;
            }
            Some(paths + frames)
        });
        Ok((objective, surrogate))
    }
}
