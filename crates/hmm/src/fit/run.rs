//! One climb towards a maximum: accelerated EM, and quasi-Newton steps where that is slow or stops
//! short.

use super::likelihood::Likelihood;
use super::squarem::Squarem;
use crate::model::constraints::MAX_PARAMETERS;
use crate::train::em::{Step, iterate};
use crate::train::statistics::{self, StatisticsOf};
use crate::{
    Dynamics, Model, Parameters, Result, Sequence, Stop, Trainable, Training, TrainingReport,
    optimise, parameters,
};

/// Runs that converge this many nats apart have found the same maximum.
pub(super) const SAME: f64 = 0.02;
/// A run may yet gain so many times what its last two updates did.
const PACE: f64 = 4.0;
/// EM is slow if it has not converged in so many updates.
const SLOW: usize = 12;
/// The most quasi-Newton steps along one set of axes.
const STEPS: usize = 80;

pub(super) struct Run<D: Dynamics, E: Trainable> {
    pub model: Model<D, E>,
    /// The last E-step's log-likelihood and statistics. They hold only for this model, on the same data.
    known: Option<(f64, StatisticsOf<D, E>)>,
    squarem: Squarem,
    /// How its latest climb went.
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

    /// The log-likelihood that it would reach if it kept its pace for a while.
    pub fn projected_log_likelihood(&self) -> f64 {
        match self.report.log_likelihoods[..] {
            [.., earlier, _, last] => last + PACE * (last - earlier),
            _ => self.log_likelihood(),
        }
    }

    pub fn has_collapsed(&self) -> bool {
        !self.report.emissions.floored.is_empty()
    }

    /// Makes at most so many updates of EM, each put back within the constraints.
    fn iterate(
        &mut self,
        data: &[Sequence<'_>],
        training: &Training,
        updates: usize,
    ) -> Result<()> {
        if self.known.is_none() {
            self.model = self
                .model
                .clone()
                .constrained(&self.model, &|_| None, &|_| None)?
                .0;
        }
        let expect = |model: &Model<D, E>| {
            statistics::expect(model, data, training).map(|found| (found.log_likelihood(), found))
        };
        let maximise = |model: &Model<D, E>, found: &StatisticsOf<D, E>, step| {
            let mut proposal = statistics::maximise(model, found, training, model, step)?;
            let undid_collapse;
            (proposal.model, undid_collapse) = proposal.model.constrained(
                model,
                &|emissions| emissions.expected_log_likelihood(&found.emissions),
                &|dynamics| {
                    model
                        .dynamics
                        .expected_log_probability(&found.counts, dynamics)
                },
            )?;
            proposal.notes.emissions.floored.retain(|_| !undid_collapse);
            Ok(proposal)
        };
        let mut limits = training.limits(Sequence::frames_in(data));
        limits.max_iterations = updates;
        let (model, extrapolator) = (&mut self.model, Some(&mut self.squarem as _));
        self.report = iterate(
            model,
            &limits,
            expect,
            maximise,
            extrapolator,
            &mut self.known,
        )?;
        Ok(())
    }

    /// Makes at most so many quasi-Newton steps, and returns how many it made.
    fn quasi_newton(
        &mut self,
        data: &[Sequence<'_>],
        training: &Training,
        steps: usize,
    ) -> Result<usize> {
        let least_gain = training.tolerance * Sequence::frames_in(data) as f64;
        // The optimiser knows no floors, so emissions that would go under theirs are left to EM.
        for holds_emissions in [false, true].into_iter().skip(self.has_collapsed().into()) {
            let likelihood = Likelihood::new(&self.model, data.to_vec(), holds_emissions)?;
            let (tangent, bounded) = (
                |point: &[f64]| likelihood.tangent(point).ok(),
                likelihood.coordinates.bounded(),
            );
            let Some(climb) = optimise::maximise(
                &tangent,
                likelihood.point(),
                &bounded,
                steps.min(STEPS),
                least_gain,
            ) else {
                break;
            };
            let made = climb.heights.len() - 1;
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
                self.report.log_likelihoods.extend(&climb.heights[1..]);
            }
            // The optimiser measured the curvature where it began. After a large gain that is out of
            // date, so convergence is believed only after a new climb that gains little.
            let is_done = made < steps
                && climb.gain()
                    <= if climb.has_converged {
                        1.0
                    } else {
                        10.0 * least_gain
                    };
            self.report.stop = if is_done {
                Stop::Converged
            } else {
                Stop::IterationLimit
            };
            return Ok(made);
        }
        Ok(0)
    }

    /// Climbs for the updates that `training` allows, until it is near enough a maximum for a race.
    pub fn climb(&mut self, data: &[Sequence<'_>], training: &Training) -> Result<()> {
        self.iterate(data, training, training.max_iterations)?;
        if self.report.stop == Stop::LikelihoodFell && !self.model.is_learned_by_em() {
            match self.report.log_likelihoods[..] {
                [.., before, last] if last - before < 1.0 => self.report.stop = Stop::Converged,
                _ => _ = self.quasi_newton(data, training, training.max_iterations)?,
            }
        }
        Ok(())
    }

    /// Climbs to the maximum.
    pub fn finish(&mut self, data: &[Sequence<'_>], training: &Training) -> Result<()> {
        let mut left = training.max_iterations;
        if !self.model.is_learned_by_em() {
            self.iterate(data, training, left.min(4 * SLOW))?;
            left -= self.report.log_likelihoods.len() - 1;
            self.report.stop = Stop::IterationLimit;
            while left > 0 && self.report.stop == Stop::IterationLimit {
                left -= self.quasi_newton(data, training, left)?.max(1);
            }
            return Ok(());
        }
        loop {
            self.iterate(data, training, left.min(SLOW))?;
            left -= left.min(SLOW);
            if left == 0 || self.report.stop != Stop::IterationLimit {
                return Ok(());
            }
            if left > SLOW && self.has_cheap_gradient(data) {
                left -= self.quasi_newton(data, training, left - SLOW)?;
            }
        }
    }

    /// Whether a gradient costs little more than its E-step. Each of its slopes builds two models.
    fn has_cheap_gradient(&self, data: &[Sequence<'_>]) -> bool {
        let (
            Model {
                dynamics,
                emissions,
                ..
            },
            Some((_, found)),
        ) = (&self.model, &self.known)
        else {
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
