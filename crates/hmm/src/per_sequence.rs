//! Dynamics whose parameters depend on covariates that belong to a whole sequence.

use std::borrow::Cow;
use std::collections::BTreeMap;

use nalgebra::DMatrix;
use rand::Rng;

use crate::belief::Belief;
use crate::model::constraints::MAX_PARAMETERS;
use crate::model::dynamics::{Emit, Learn, Shares};
use crate::model::input::Input;
use crate::parameters::{self, Kind, Parameter};
use crate::train::em::{Proposal, Step};
use crate::view::frame;
use crate::{
    Dynamics, Emissions, Error, Frames, Method, Model, ParameterMap, Parameters, Result, Sequence,
    Training, check,
};

/// Dynamics with covariates on some of their parameters, as [`Model::with_covariates`] makes them.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(
        try_from = "Stored<D>",
        bound(deserialize = "D: Dynamics + serde::Deserialize<'de>")
    )
)]
pub struct PerSequence<D> {
    /// The dynamics where the covariates are 0.
    base: D,
    /// Each parameter's name, and its slopes.
    slopes: Vec<(String, Vec<f64>)>,
    is_stationary: bool,
    /// The position of each of those parameters among the parameters of `base`.
    #[cfg_attr(feature = "serde", serde(skip_serializing))]
    places: Vec<usize>,
}

fn is_initial(name: &str) -> bool {
    name.starts_with("initial[")
}

impl<D: Dynamics, E: Emissions + Parameters + Clone> Model<D, E> {
    /// This model with covariates on some parameters of its dynamics, such as the first state or a
    /// duration's mean, which is `rate` for a Poisson duration and `log_mean` for a log-normal one.
    /// Each frame gains `covariates` rows at its end.
    ///
    /// The logarithm of a positive parameter, or the log-odds of a probability, moves by a slope times
    /// each covariate. The parameter itself is then the value where all are 0, so centre them. Leave
    /// one outcome of each distribution without slopes, as the reference.
    ///
    /// The first state depends on the first frame's covariates. For any other parameter they must
    /// be the same throughout a sequence, as an animal's weight or a recording's temperature is.
    ///
    /// ```
    /// use birdsong_hmm::{Family, Hmm, Univariate};
    ///
    /// let model = Hmm::ergodic(Univariate::new(Family::Poisson, 2)?)?.with_covariates(1, ["initial[1]"])?;
    /// let model = model.with_parameters([("initial[1].slope[0]", 3f64.ln())])?;
    /// assert!((model.given(&[1.0])?.topology().initial_probabilities()[1] - 0.75).abs() < 1e-15);
    /// # Ok::<(), birdsong_hmm::Error>(())
    /// ```
    pub fn with_covariates(
        &self,
        covariates: usize,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Model<PerSequence<D>, E>> {
        check::limit("covariates", covariates, MAX_PARAMETERS)?;
        let (all, mut slopes) = (parameters::named(&self.dynamics)?, Vec::new());
        for name in names {
            let places = parameters::matching(&all, name.as_ref())?.into_iter();
            slopes.extend(places.map(|at| (all[at].name.clone(), vec![0.0; covariates])));
        }
        let model = Model {
            dynamics: PerSequence::new(
                self.dynamics.clone(),
                slopes,
                self.constraints.is_stationary,
            )?,
            emissions: self.emissions.clone(),
            constraints: self.constraints.clone(),
        };
        model.with_ties_of(self)
    }
}

impl<D: Dynamics, E: Emissions + Clone> Model<PerSequence<D>, E> {
    /// The model of a sequence with these covariates, which takes frames without the rows of
    /// covariates. Use it to sample, filter, forecast and find residuals. It has no constraints.
    pub fn given(&self, covariates: &[f64]) -> Result<Model<D, E>> {
        let frame = Frames::from_slice(covariates, covariates.len(), 1);
        check::frames(frame, self.dynamics.width())?;
        Model::joined(
            self.dynamics.at(covariates)?.into_owned(),
            self.emissions.clone(),
        )
    }
}

impl<D: Dynamics> PerSequence<D> {
    fn new(base: D, slopes: Vec<(String, Vec<f64>)>, is_stationary: bool) -> Result<Self> {
        let (all, mut places) = (parameters::named(&base)?, Vec::new());
        check::some("parameters with covariates", slopes.len())?;
        for (name, own) in &slopes {
            check::some("covariates", own.len())?;
            check::same("slopes", slopes[0].1.len(), own.len())?;
            check::means(own)?;
            if is_stationary && is_initial(name) {
                let why = format!("{name} has covariates, but a stationary start sets it");
                return Err(Error::Conflict(why));
            }
            let place = parameters::position(&all, name)?;
            if places.contains(&place) {
                return Err(Error::Conflict(format!("{name} is given covariates twice")));
            }
            places.push(place);
            let mut outcomes = (0..all.len())
                .filter(|&at| all[at].kind == all[place].kind && !all[at].is_impossible());
            if all[place].kind.is_probability() && outcomes.all(|at| places.contains(&at)) {
                return Err(Error::Conflict(format!(
                    "{name} cannot have covariates too: one outcome of its distribution must stay as the reference"
                )));
            }
        }
        Ok(Self {
            base,
            slopes,
            is_stationary,
            places,
        })
    }

    fn width(&self) -> usize {
        self.slopes[0].1.len()
    }

    fn has_zero_slopes(&self) -> bool {
        self.slopes
            .iter()
            .flat_map(|own| &own.1)
            .all(|&slope| slope == 0.0)
    }

    fn with_base(&self, base: D) -> Self {
        Self {
            base,
            slopes: self.slopes.clone(),
            places: self.places.clone(),
            ..*self
        }
    }

    fn at(&self, covariates: &[f64]) -> Result<Cow<'_, D>> {
        match self.has_zero_slopes() {
            true => Ok(Cow::Borrowed(&self.base)),
            false => self
                .shifted(parameters::all(&self.base)?, covariates)
                .map(Cow::Owned),
        }
    }

    /// The dynamics at some covariates, from `all` the parameters of the base.
    fn shifted(&self, mut all: Vec<Parameter>, covariates: &[f64]) -> Result<D> {
        for ((_, slopes), &place) in self.slopes.iter().zip(&self.places) {
            check::index("parameter", place, all.len())?;
            let (one, shift) = (&mut all[place], crate::vector::dot(slopes, covariates));
            one.value = match one.kind {
                // `with_all` scales the distribution to sum to 1 again.
                Kind::Probability(_) => one.value * shift.clamp(-600.0, 600.0).exp(),
                kind => kind.inverse_link(kind.link(one.value) + shift),
            };
        }
        let dynamics = parameters::with_all(&self.base, &all)?;
        if self.is_stationary {
            dynamics.stationary()
        } else {
            Ok(dynamics)
        }
    }

    /// The covariates of a whole sequence, from its first frame. They are the rows after those of
    /// the base dynamics.
    fn sequence_covariates(&self, covariates: &Frames<'_>) -> Result<Vec<f64>> {
        check::some("frames", covariates.ncols())?;
        let inner = self.base.covariate_count();
        let first = &frame(covariates, 0)[inner..];
        let must_stay = !self.slopes.iter().all(|own| is_initial(&own.0));
        match (1..covariates.ncols())
            .find(|&t| must_stay && &frame(covariates, t)[inner..] != first)
        {
            Some(frame) => Err(Error::Conflict(format!(
                "the covariates of a sequence must stay the same, but they change at frame {frame}"
            ))),
            None => Ok(first.to_vec()),
        }
    }

    /// Runs `work` with the dynamics of one sequence.
    fn run<T>(&self, input: Input<'_>, work: impl FnOnce(&D, Input<'_>) -> Result<T>) -> Result<T> {
        let covariates = input.covariates.rows(0, self.base.covariate_count());
        let (dynamics, scores) = (
            self.at(&self.sequence_covariates(&input.covariates)?)?,
            input.scores,
        );
        work(&dynamics, Input { scores, covariates })
    }
}

/// The slopes have no M-step, so only quasi-Newton steps fit them. While all are 0, EM fits the
/// base dynamics, and afterwards it leaves the dynamics alone.
impl<D: Dynamics> Learn for PerSequence<D> {
    /// The counts at each distinct value of the covariates, whose bits are the key.
    type Counts = BTreeMap<Vec<u64>, D::Counts>;

    fn covariate_count(&self) -> usize {
        self.base.covariate_count() + self.width()
    }

    fn no_counts(&self, _: &Training) -> Self::Counts {
        BTreeMap::new()
    }

    fn expect(
        &self,
        input: Input<'_>,
        sequence: &Sequence<'_>,
        method: Method,
        counts: &mut Self::Counts,
        shares: &mut Shares<'_>,
    ) -> Result<f64> {
        let covariates = self.sequence_covariates(&input.covariates)?;
        let key = covariates.into_iter().map(f64::to_bits).collect();
        self.run(input, |dynamics, input| {
            let none = || dynamics.no_counts(&Training::of_everything());
            let counts = counts.entry(key).or_insert_with(none);
            dynamics.expect(input, sequence, method, counts, shares)
        })
    }

    fn merge_counts(counts: &mut Self::Counts, other: &Self::Counts) -> Result<()> {
        for (key, theirs) in other {
            match counts.get_mut(key) {
                Some(ours) => D::merge_counts(ours, theirs)?,
                None => _ = counts.insert(key.clone(), theirs.clone()),
            }
        }
        Ok(())
    }

    fn maximise(
        &self,
        counts: &Self::Counts,
        training: &Training,
        prior: &Self,
        step: Step,
    ) -> Result<Proposal<Self>> {
        if !self.has_zero_slopes() {
            return Ok(Proposal::exact(self.clone()));
        }
        let mut all = self.base.no_counts(&Training::of_everything());
        (counts.values()).try_for_each(|counts| D::merge_counts(&mut all, counts))?;
        let proposal = self.base.maximise(&all, training, &prior.base, step)?;
        Ok(proposal.map(|base| self.with_base(base)))
    }
}

const NOT_GIVEN: Error = Error::Unsupported(
    "this needs the covariates of the sequence first: call `given`, and use the model that it returns",
);

impl<D: Dynamics> Dynamics for PerSequence<D> {
    type Given = Self;
    type Path = D::Path;
    type Draw = D::Draw;
    type Visit = D::Visit;
    type Posteriors = D::Posteriors;

    fn check_emissions(&self, count: usize) -> Result<()> {
        self.base.check_emissions(count)
    }

    fn sum_paths(&self, input: Input<'_>) -> Result<f64> {
        self.run(input, D::sum_paths)
    }

    fn decode(&self, input: Input<'_>) -> Result<D::Path> {
        self.run(input, D::decode)
    }

    fn rank_paths(&self, input: Input<'_>, count: usize) -> Result<Vec<D::Path>> {
        self.run(input, |own, input| own.rank_paths(input, count))
    }

    fn draw_paths(&self, input: Input<'_>, count: usize, seed: u64) -> Result<Vec<D::Draw>> {
        self.run(input, |own, input| own.draw_paths(input, count, seed))
    }

    fn smooth(&self, input: Input<'_>) -> Result<D::Posteriors> {
        self.run(input, D::smooth)
    }

    fn belief(&self) -> Result<Belief> {
        Err(NOT_GIVEN)
    }

    fn never_ends(&self) -> bool {
        self.base.never_ends()
    }

    fn simulate(&self, _: Frames<'_>, _: &mut dyn Rng, _: &mut Emit<'_>) -> Result<Vec<D::Visit>> {
        Err(NOT_GIVEN)
    }

    fn allows_excerpts(&self) -> bool {
        self.base.allows_excerpts()
    }

    fn restarted(&self, switches: &DMatrix<f64>, afresh: bool) -> Result<Self> {
        let mut restarted = self.with_base(self.base.restarted(switches, afresh)?);
        restarted.slopes.iter_mut().for_each(|own| own.1.fill(0.0));
        Ok(restarted)
    }

    fn expected_log_probability(&self, counts: &Self::Counts, other: &Self) -> Option<f64> {
        let [ours, theirs] = [self, other].map(|one| parameters::all(&one.base).ok());
        let term = |(key, counts): (&Vec<u64>, &D::Counts)| {
            let covariates = Vec::from_iter(key.iter().copied().map(f64::from_bits));
            let other = other.shifted(theirs.clone()?, &covariates).ok()?;
            // Only dynamics with covariates of their own need the model that gathered the counts.
            let own = match self.base.covariate_count() {
                0 => Cow::Borrowed(&self.base),
                _ => Cow::Owned(self.shifted(ours.clone()?, &covariates).ok()?),
            };
            own.expected_log_probability(counts, &other)
        };
        counts.iter().map(term).sum()
    }

    fn stationary(&self) -> Result<Self> {
        Self::new(self.base.stationary()?, self.slopes.clone(), true)
    }

    fn reordered(&self, order: &[usize]) -> Result<Self> {
        let (base, mut slopes) = (self.base.reordered(order)?, self.slopes.clone());
        let all = parameters::named(&base)?;
        for ((name, _), &place) in slopes.iter_mut().zip(&self.places) {
            let place = parameters::moved_to(&self.base, place, &|base| base.reordered(order))?;
            name.clone_from(&all[place].name);
        }
        slopes.sort_by(|a, b| a.0.cmp(&b.0));
        Self::new(base, slopes, self.is_stationary)
    }

    fn is_learned_by_em(&self) -> bool {
        false
    }
}

impl<D: Dynamics> Parameters for PerSequence<D> {
    fn map_parameters(&self, map: &mut ParameterMap<'_>) -> Result<Self> {
        map.skips_initial |= self.is_stationary;
        let mut mapped = self.with_base(self.base.map_parameters(map)?);
        for (name, slopes) in &mut mapped.slopes {
            for (covariate, slope) in slopes.iter_mut().enumerate() {
                *slope = map.value(format_args!("{name}.slope[{covariate}]"), *slope);
            }
            check::means(slopes)?;
        }
        Ok(mapped)
    }
}

#[cfg(feature = "serde")]
#[derive(serde::Deserialize)]
struct Stored<D> {
    base: D,
    slopes: Vec<(String, Vec<f64>)>,
    is_stationary: bool,
}

#[cfg(feature = "serde")]
impl<D: Dynamics> TryFrom<Stored<D>> for PerSequence<D> {
    type Error = Error;

    fn try_from(stored: Stored<D>) -> Result<Self> {
        Self::new(stored.base, stored.slopes, stored.is_stationary)
    }
}
