//! Varying transitions as the dynamics of a model.

use nalgebra::DMatrix;
use rand::{Rng, RngExt};

use super::logistic::LogisticStatistics;
use super::paths::{Lattice, best_path, sample_paths};
use super::{Transitions, Varying, VaryingForward};
use crate::belief::Belief;
use crate::emission::add_statistics;
use crate::model::dynamics::{Dynamics, Emit, Learn, Shares};
use crate::model::input::Input;
use crate::source::exact_search;
use crate::train::em::{Proposal, Step, expected_log};
use crate::train::sequence::Labelled;
use crate::view::frame;
use crate::{
    Error, Frames, LogLikelihoods, Method, ParameterMap, Parameters, Path, Posteriors, Result,
    Sequence, StateId, Training, check, vector,
};

/// The expected counts of varying transitions.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct VaryingCounts {
    initial: Vec<f64>,
    /// With a stationary start, the covariates and the posteriors of each first frame.
    firsts: Vec<[Vec<f64>; 2]>,
    switches: LogisticStatistics,
}

impl Learn for Varying {
    type Counts = VaryingCounts;

    fn covariate_count(&self) -> usize {
        self.transitions.covariate_count()
    }

    fn no_counts(&self, _: &Training) -> VaryingCounts {
        VaryingCounts {
            initial: vec![0.0; self.state_count()],
            firsts: Vec::new(),
            switches: LogisticStatistics::default(),
        }
    }

    fn expect(
        &self,
        input: Input<'_>,
        sequence: &Sequence<'_>,
        method: Method,
        counts: &mut VaryingCounts,
        shares: &mut Shares<'_>,
    ) -> Result<f64> {
        check::same("initial counts", self.state_count(), counts.initial.len())?;
        counts
            .switches
            .prepare(&self.transitions, input.covariates)?;
        let decode = |scores: &dyn LogLikelihoods| {
            let covariates = input.covariates;
            Ok(self.decode(Input { scores, covariates })?.states)
        };
        let states = 0..self.state_count();
        let labelled = Labelled::new(sequence, input.scores, states, method, &decode)?;
        let scores = labelled.as_ref().map_or(input.scores, |labelled| labelled);
        let (log_likelihood, posteriors) = self
            .posteriors(Input { scores, ..input }, &mut |block| {
                counts.switches.add(block)
            })?;
        add_statistics(&mut counts.initial, posteriors.column(0).as_slice())?;
        if self.initial.is_empty() {
            let first = [
                frame(&input.covariates, 0),
                &posteriors.as_slice()[..self.state_count()],
            ];
            counts.firsts.push(first.map(<[f64]>::to_vec));
        }
        shares(0, posteriors.as_slice());
        Ok(log_likelihood)
    }

    fn merge_counts(counts: &mut VaryingCounts, other: &VaryingCounts) -> Result<()> {
        counts.switches.merge(&other.switches)?;
        counts.firsts.extend_from_slice(&other.firsts);
        add_statistics(&mut counts.initial, &other.initial)
    }

    fn maximise(
        &self,
        counts: &VaryingCounts,
        training: &Training,
        _: &Self,
        step: Step,
    ) -> Result<Proposal<Self>> {
        training.check()?;
        let has_counts = training.arc_pseudo_count != 0.0 || !training.pseudo_counts.is_empty();
        if has_counts || training.relevance != 0.0 {
            return Err(Error::Unsupported(
                "varying transitions are trained with no prior",
            ));
        }
        let total: f64 = counts.initial.iter().sum();
        if !training.arcs || total == 0.0 {
            return Ok(Proposal::exact(self.clone()));
        }
        let initial = counts
            .initial
            .iter()
            .take(self.initial.len())
            .map(|count| count / total);
        let model = Self::try_from((
            initial.collect(),
            counts.switches.stepped(&self.transitions, step)?,
        ))?;
        Ok(Proposal {
            step,
            ..Proposal::exact(model)
        })
    }
}

fn emissions_of(path: &Path) -> Vec<usize> {
    path.states.iter().map(|state| state.index()).collect()
}

impl Dynamics for Varying {
    type Given = Transitions;
    type Path = Path;
    type Draw = Path;
    type Visit = StateId;
    type Posteriors = Posteriors;

    fn check_emissions(&self, count: usize) -> Result<()> {
        check::same("emissions, one for each state", self.state_count(), count)
    }

    fn sum_paths(&self, input: Input<'_>) -> Result<f64> {
        self.log_likelihood(input)
    }

    fn decode(&self, Input { scores, covariates }: Input<'_>) -> Result<Path> {
        let search =
            |scores: &dyn LogLikelihoods| Ok([best_path(self, Input { scores, covariates })?]);
        exact_search(scores, &search, &emissions_of).map(|[path]| path)
    }

    fn rank_paths(
        &self,
        Input { scores, covariates }: Input<'_>,
        count: usize,
    ) -> Result<Vec<Path>> {
        let search = |scores: &dyn LogLikelihoods| {
            Lattice::new(self, Input { scores, covariates })?.best_paths(count)
        };
        exact_search(scores, &search, &emissions_of)
    }

    fn draw_paths(&self, input: Input<'_>, count: usize, seed: u64) -> Result<Vec<Path>> {
        sample_paths(self, input, count, seed)
    }

    fn smooth(&self, input: Input<'_>) -> Result<Posteriors> {
        let count = self.state_count();
        let mut arc_counts = vec![0.0; count * (count + 1)];
        let (log_likelihood, states) = self.posteriors(input, &mut |block| {
            vector::add_rows(block.counts, &mut arc_counts[count..]);
        })?;
        arc_counts[..count].copy_from_slice(states.column(0).as_slice());
        Ok(Posteriors {
            log_likelihood,
            states,
            arc_counts,
        })
    }

    fn belief(&self) -> Result<Belief> {
        Ok(Belief::varying(
            VaryingForward::new(self.clone()),
            self.state_count(),
        ))
    }

    fn never_ends(&self) -> bool {
        true
    }

    fn simulate(
        &self,
        covariates: Frames<'_>,
        rng: &mut dyn Rng,
        emit: &mut Emit<'_>,
    ) -> Result<Vec<StateId>> {
        let mut states: Vec<usize> = Vec::new();
        for t in 0..covariates.ncols() {
            states.push(match states.last() {
                None => vector::pick(self.first(&covariates)?.iter().copied(), rng.random()),
                Some(&from) => {
                    let matrix = self.transitions.matrix(frame(&covariates, t))?;
                    vector::pick(matrix.row(from).iter().copied(), rng.random())
                }
            });
        }
        states.iter().try_for_each(|&state| emit(state, rng))?;
        Ok(states.into_iter().map(StateId::new).collect())
    }

    fn allows_excerpts(&self) -> bool {
        self.initial.iter().all(|&share| share > 0.0)
    }

    /// The states that can come first become equally likely to. A logistic rule gets intercepts
    /// from the switches and slopes of 0, and a user's own rule is kept.
    fn restarted(&self, switches: &DMatrix<f64>, _afresh: bool) -> Result<Self> {
        let may_begin = || self.initial.iter().map(|&share| f64::from(share > 0.0));
        let (possible, given) = (may_begin().sum::<f64>(), &self.transitions);
        let coefficients = given.switches().flat_map(|(from, to)| {
            let intercept = (switches[(from, to)] / switches[(from, from)]).ln();
            std::iter::once(intercept).chain(std::iter::repeat_n(0.0, given.covariate_count()))
        });
        let (states, covariates) = (given.state_count(), given.covariate_count());
        Ok(Self {
            initial: may_begin().map(|one| one / possible).collect(),
            transitions: if given.is_logistic() {
                Transitions::checked(states, covariates, coefficients.collect())?
            } else {
                given.clone()
            },
        })
    }

    fn expected_log_probability(&self, counts: &VaryingCounts, other: &Self) -> Option<f64> {
        let mut paths = expected_log(&counts.initial, other.initial.iter().copied());
        for [covariates, posteriors] in &counts.firsts {
            let shares = other.transitions.stationary_distribution(covariates).ok()?;
            paths += expected_log(posteriors, shares.into_iter());
        }
        Some(paths + counts.switches.gain(&self.transitions, &other.transitions))
    }

    fn stationary(&self) -> Result<Self> {
        (Vec::new(), self.transitions.clone()).try_into()
    }

    fn reordered(&self, order: &[usize]) -> Result<Self> {
        let initial = order
            .iter()
            .filter_map(|&state| self.initial.get(state).copied());
        (initial.collect(), self.transitions.reordered(order)?).try_into()
    }

    fn is_learned_by_em(&self) -> bool {
        !self.initial.is_empty()
    }
}

impl Parameters for Varying {
    fn map_parameters(&self, map: &mut ParameterMap<'_>) -> Result<Self> {
        let initial = map.probabilities(&|state| format!("initial[{state}]"), &self.initial);
        (initial, self.transitions.map_parameters(map)?).try_into()
    }
}
