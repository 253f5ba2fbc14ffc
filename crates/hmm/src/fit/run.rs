//! One run from a start to a maximum. It uses accelerated EM, and quasi-Newton steps where EM is
//! slow or constraints stop it short.

use super::likelihood::Likelihood;
use super::squarem::Squarem;
use crate::model::constraints::MAX_PARAMETERS;
use crate::train::em::{Step, iterate};
use crate::train::statistics::{self, StatisticsOf};
use crate::{
    Dynamics, Model, Parameters, Result, Sequence, Stop, Trainable, Training, TrainingReport,
    optimise, parameters,
};

/// Runs whose log-likelihoods are within this many nats have found the same maximum.
pub(super) const SAME_MAXIMUM: f64 = 0.02;
/// A run is projected to gain this many times what its last two updates gained.
const PROJECTION: f64 = 4.0;
/// Quasi-Newton steps are tried after each this many updates of EM that have not converged.
const SLOW_UPDATES: usize = 12;
/// After this many quasi-Newton steps, the curvature is measured again.
const MAX_QUASI_NEWTON_STEPS: usize = 80;

pub(super) struct Run<D: Dynamics, E: Trainable> {
    pub model: Model<D, E>,
    /// The last E-step's log-likelihood and statistics. They hold only for this model, on the same data.
    known: Option<(f64, StatisticsOf<D, E>)>,
    squarem: Squarem,
    /// The report of its latest updates.
    pub report: TrainingReport,
    /// The starts that were joined to it or dropped in its favour, each with how far it ended behind,
    /// in nats over all the data.
    pub starts: Vec<(usize, f64)>,
}

impl<D: Dynamics, E: Trainable + Parameters + Clone> Run<D, E> {
    pub fn new(model: Model<D, E>, starts: Vec<(usize, f64)>) -> Self {
        Self {
            model,
            known: None,
            squarem: Squarem::default(),
            report: TrainingReport::new(f64::NEG_INFINITY),
            starts,
        }
    }

    pub fn log_likelihood(&self) -> f64 {
        self.report.log_likelihood()
    }

    /// The log-likelihood that it would reach if it went on gaining at its present rate for eight
    /// more updates.
    pub fn projected_log_likelihood(&self) -> f64 {
        match self.report.log_likelihoods[..] {
            [.., earlier, _, last] => last + PROJECTION * (last - earlier),
            _ => self.log_likelihood(),
        }
    }

    pub fn has_collapsed(&self) -> bool {
        !self.report.emissions.floored.is_empty()
    }

    /// Makes at most `updates` updates of EM, and projects each onto the constraints.
    fn iterate(
        &mut self,
        data: &[Sequence<'_>],
        training: &Training,
        updates: usize,
    ) -> Result<()> {
        if self.known.is_none() {
            let copy = self.model.clone();
            self.model = copy.constrained(&self.model, &|_| None, &|_| None)?.0;
        }
        let expect = |model: &Model<D, E>| {
            statistics::expect(model, data, training).map(|found| (found.log_likelihood(), found))
        };
        let maximise = |model: &Model<D, E>, found: &StatisticsOf<D, E>, step| {
            let mut proposal = statistics::maximise(model, found, training, model, step)?;
            let frames = |new: &E| new.expected_log_likelihood(&found.emissions);
            let paths = |new: &D| model.dynamics.expected_log_probability(&found.counts, new);
            let undid_collapse;
            (proposal.model, undid_collapse) =
                proposal.model.constrained(model, &frames, &paths)?;
            proposal.notes.emissions.floored.retain(|_| !undid_collapse);
            Ok(proposal)
        };
        let mut limits = training.limits(Sequence::frames_in(data));
        limits.max_iterations = updates;
        let (model, extrapolator) = (&mut self.model, Some(&mut self.squarem as _));
        let known = &mut self.known;
        self.report = iterate(model, &limits, expect, maximise, extrapolator, known)?;
        Ok(())
    }

    /// Makes at most `steps` quasi-Newton steps, and returns how many it made.
    fn quasi_newton(
        &mut self,
        data: &[Sequence<'_>],
        training: &Training,
        steps: usize,
    ) -> Result<usize> {
        let least_gain = training.tolerance * Sequence::frames_in(data) as f64;
        // The optimiser ignores variance floors. If it would take an emission below one, it runs
        // again with the emissions held, and those are left to EM.
        for holds_emissions in [false, true].into_iter().skip(self.has_collapsed().into()) {
            let likelihood = Likelihood::new(&self.model, data.to_vec(), holds_emissions)?;
            let tangent = |point: &[f64]| likelihood.tangent(point).ok();
            let (point, bounded) = (likelihood.point(), likelihood.coordinates.bounded());
            let most = steps.min(MAX_QUASI_NEWTON_STEPS);
            let Some(climb) = optimise::maximise(&tangent, point, &bounded, most, least_gain)
            else {
                break;
            };
            let made = climb.log_likelihoods.len() - 1;
            if made > 0 {
                let model = likelihood.model(&climb.point)?;
                let found = statistics::expect(&model, data, training)?;
                let stepped = statistics::maximise(&model, &found, training, &model, Step::Exact)?;
                let is_floored = !stepped.notes.emissions.floored.is_empty()
                    && !stepped.model.constrained(&model, &|_| None, &|_| None)?.1;
                if is_floored && !holds_emissions {
                    continue;
                }
                (self.model, self.known) = (model, Some((found.log_likelihood(), found)));
                self.report
                    .log_likelihoods
                    .extend(&climb.log_likelihoods[1..]);
            }
            // The optimiser measured the curvature where it began. After a large gain that is out of
            // date, so convergence is believed only after a new climb that gains little.
            let little = match climb.has_converged {
                true => 1.0,
                false => 10.0 * least_gain,
            };
            self.report.stop = match made < steps && climb.gain() <= little {
                true => Stop::Converged,
                false => Stop::IterationLimit,
            };
            return Ok(made);
        }
        Ok(0)
    }

    /// Makes the updates that `training` allows, which need only be enough to rank the run.
    pub fn climb(&mut self, data: &[Sequence<'_>], training: &Training) -> Result<()> {
        self.iterate(data, training, training.max_iterations)?;
        // An update that is projected onto constraints can lower the likelihood before the maximum.
        if self.report.stop == Stop::LikelihoodFell && !self.model.is_learned_by_em() {
            match self.report.log_likelihoods[..] {
                [.., before, last] if last - before < 1.0 => self.report.stop = Stop::Converged,
                _ => _ = self.quasi_newton(data, training, training.max_iterations)?,
            }
        }
        Ok(())
    }

    /// Runs to convergence, or until the iterations of `training` are used up.
    pub fn finish(&mut self, data: &[Sequence<'_>], training: &Training) -> Result<()> {
        let mut left = training.max_iterations;
        if !self.model.is_learned_by_em() {
            self.iterate(data, training, left.min(4 * SLOW_UPDATES))?;
            left -= self.report.log_likelihoods.len() - 1;
            self.report.stop = Stop::IterationLimit;
            while left > 0 && self.report.stop == Stop::IterationLimit {
                left -= self.quasi_newton(data, training, left)?.max(1);
            }
            return Ok(());
        }
        loop {
            self.iterate(data, training, left.min(SLOW_UPDATES))?;
            left -= left.min(SLOW_UPDATES);
            if left == 0 || self.report.stop != Stop::IterationLimit {
                return Ok(());
            }
            if left > SLOW_UPDATES && self.has_cheap_gradient(data) {
                left -= self.quasi_newton(data, training, left - SLOW_UPDATES)?;
            }
        }
    }

    /// Whether a gradient costs little more than its E-step. Each partial derivative builds two
    /// models.
    fn has_cheap_gradient(&self, data: &[Sequence<'_>]) -> bool {
        let (dynamics, emissions) = (&self.model.dynamics, &self.model.emissions);
        let Some((_, found)) = &self.known else {
            return false;
        };
        let size = parameters::all(&self.model).map_or(usize::MAX, |all| all.len());
        size <= MAX_PARAMETERS
            && 20 * size * size <= Sequence::frames_in(data) * emissions.count()
            && !self.has_collapsed()
            && emissions
                .expected_log_likelihood(&found.emissions)
                .is_some()
            && dynamics
                .expected_log_probability(&found.counts, dynamics)
                .is_some()
    }
}
