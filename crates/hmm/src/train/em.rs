//! The EM loop, which trains every model of this crate and of `birdsong-duration`.

use super::report::Notes;
use crate::{Result, Stop, TrainingReport, check};

/// A relative fall in the objective that rounding can explain.
const ROUNDING: f64 = 1e-10;

/// When the loop ends.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The most updates.
    pub max_iterations: usize,
    /// The loop has converged when an update gains less than this many nats per frame.
    pub tolerance: f64,
    /// How many frames the data has.
    pub frames: usize,
    /// Whether the first update may lower the likelihood, because it imposes floors that the
    /// starting model does not meet.
    pub constrained: bool,
}

/// Whether an M-step must be guaranteed not to lower the objective.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// It may use a step that usually gains more but can lose, such as Newton's.
    Approximate,
    /// It must not lower the objective.
    Exact,
}

/// The outcome of one update.
#[derive(Clone, Debug)]
pub struct Proposal<M> {
    /// The new model.
    pub model: M,
    /// What the update has to report.
    pub notes: Notes,
    /// The logarithm of the prior's density at the new model, less that at the old.
    pub log_prior_gain: f64,
    /// The kind of step that was taken.
    pub step: Step,
}

impl<M> Proposal<M> {
    /// An update that cannot lower the likelihood, with no prior and nothing to report.
    pub fn exact(model: M) -> Self {
        Self {
            model,
            notes: Notes::default(),
            log_prior_gain: 0.0,
            step: Step::Exact,
        }
    }

    pub(crate) fn map<N>(self, convert: impl FnOnce(M) -> N) -> Proposal<N> {
        Proposal {
            model: convert(self.model),
            notes: self.notes,
            log_prior_gain: self.log_prior_gain,
            step: self.step,
        }
    }
}

/// An accelerator of EM.
pub(crate) trait Extrapolate<M> {
    /// Extrapolates from three consecutive iterates.
    fn extrapolate(&mut self, models: [&M; 3]) -> Option<M>;

    /// Tells it whether its last extrapolation raised the likelihood.
    fn record_outcome(&mut self, gained: bool);
}

/// Alternates `expect`, which gives a log-likelihood and statistics, with `maximise`. An
/// approximate step that fails is replaced by an exact one. After an error the model is that of
/// the last update that was kept.
///
/// With an `extrapolator`, every other update starts from an extrapolated model. That update
/// restores any floors, and is kept only if it gains.
///
/// `known` caches the result of `expect` for the model, on entry and on return, which saves an
/// E-step when a run is resumed.
pub(crate) fn iterate<M, A>(
    model: &mut M,
    limits: &Limits,
    mut expect: impl FnMut(&M) -> Result<(f64, A)>,
    maximise: impl Fn(&M, &A, Step) -> Result<Proposal<M>>,
    mut extrapolator: Option<&mut dyn Extrapolate<M>>,
    known: &mut Option<(f64, A)>,
) -> Result<TrainingReport> {
    check::non_negative("the tolerance", limits.tolerance)?;
    let (mut before, mut statistics) = known.take().map_or_else(|| expect(model), Ok)?;
    let mut report = TrainingReport::new(before);
    let (frames, mut log_prior, mut earlier) = (limits.frames as f64, 0.0, None);
    for iteration in 0..limits.max_iterations {
        let rounding = ROUNDING * (before.abs() + frames);
        let mut proposal = maximise(model, &statistics, Step::Approximate)?;
        // Extrapolation is off under a prior, whose density at the extrapolated model is not known.
        if let Some(extrapolator) = extrapolator
            .as_mut()
            .filter(|_| proposal.log_prior_gain == 0.0)
            && let Some(earlier) = earlier.take()
            && let Some(guess) = extrapolator.extrapolate([&earlier, model, &proposal.model])
        {
            let stabilised = expect(&guess)
                .and_then(|(_, statistics)| maximise(&guess, &statistics, Step::Approximate))
                .and_then(|stabilised| Ok((expect(&stabilised.model)?, stabilised)))
                .ok()
                .filter(|((after, _), _)| *after > before);
            extrapolator.record_outcome(stabilised.is_some());
            if let Some((expected, stabilised)) = stabilised {
                (*model, (before, statistics)) = (stabilised.model, expected);
                report.push(before, log_prior, stabilised.notes);
                continue;
            }
        }
        let may_fall = iteration == 0 && limits.constrained;
        let mut can_retry = proposal.step == Step::Approximate;
        let (after, gain) = loop {
            match expect(&proposal.model) {
                Ok((after, next)) => {
                    let gain = after - before + proposal.log_prior_gain;
                    if gain >= -rounding || may_fall {
                        statistics = next;
                        break (after, gain);
                    }
                    if !can_retry {
                        report.stop = Stop::LikelihoodFell;
                        // If no update was kept, only this one can say what is floored.
                        if iteration == 0 {
                            report.set_notes(proposal.notes);
                        }
                        return Ok(report);
                    }
                }
                Err(error) if !can_retry => return Err(error),
                Err(_) => {}
            }
            (proposal, can_retry) = (maximise(model, &statistics, Step::Exact)?, false);
        };
        log_prior += proposal.log_prior_gain;
        let old = std::mem::replace(model, proposal.model);
        (earlier, before) = (extrapolator.is_some().then_some(old), after);
        report.push(after, log_prior, proposal.notes);
        if (-rounding..=limits.tolerance * frames).contains(&gain) {
            report.stop = Stop::Converged;
            break;
        }
    }
    *known = Some((before, statistics));
    Ok(report)
}

/// Σ count × ln probability, where an outcome that never happened adds nothing.
pub fn expected_log(counts: &[f64], probabilities: impl Iterator<Item = f64>) -> f64 {
    let outcomes = counts.iter().zip(probabilities);
    outcomes
        .filter(|&(&count, p)| count > 0.0 && p > 0.0)
        .map(|(count, p)| count * p.ln())
        .sum()
}

/// The change in the log-density of a Dirichlet prior, given each outcome's pseudo-count and its
/// old and new probability. An outcome that is impossible under either is left out.
pub fn dirichlet_gain(outcomes: impl Iterator<Item = (f64, f64, f64)>) -> f64 {
    outcomes
        .filter(|&(count, old, new)| count > 0.0 && old > 0.0 && new > 0.0)
        .map(|(count, old, new)| count * (new.ln() - old.ln()))
        .sum()
}
