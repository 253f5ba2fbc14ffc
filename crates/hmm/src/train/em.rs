//! The loop of expectation and maximisation, which every model of both crates trains by.

use super::report::Notes;
use crate::{Result, Stop, TrainingReport, check};

/// A relative fall in the objective that rounding can explain.
const ROUNDING: f64 = 1e-10;

/// When the loop ends.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The most updates.
    pub max_iterations: usize,
    /// The least gain that counts, in nats per frame.
    pub tolerance: f64,
    /// How many frames the data has.
    pub frames: usize,
    /// Whether the first update may cost likelihood, by imposing floors that the start ignored.
    pub constrained: bool,
}

/// How far an update may go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// It may gain more by a step that could also lose, such as Newton's.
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

/// A guess at where EM is heading.
pub(crate) trait Extrapolate<M> {
    /// A model beyond three that followed one another.
    fn beyond(&mut self, models: [&M; 3]) -> Option<M>;

    /// Hears whether the last guess gained.
    fn judge(&mut self, gained: bool);
}

/// Alternates `expect`, which gives a log-likelihood and statistics, with `maximise`. An
/// approximate step that fails is replaced by an exact one. After an error the model is that of
/// the last update that was kept.
///
/// With an `extrapolator`, every other update starts from its guess. The update puts the guess back
/// within any floors, and is kept only if it gains. `known` may hold what `expect` gives for the model,
/// and is left so, which saves a pass when a run is taken up again.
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
        // What a prior makes of a guess is not known.
        if let Some(extrapolator) = extrapolator
            .as_mut()
            .filter(|_| proposal.log_prior_gain == 0.0)
            && let Some(earlier) = earlier.take()
            && let Some(guess) = extrapolator.beyond([&earlier, model, &proposal.model])
        {
            let landed = expect(&guess)
                .and_then(|(_, statistics)| maximise(&guess, &statistics, Step::Approximate))
                .and_then(|landed| Ok((expect(&landed.model)?, landed)))
                .ok()
                .filter(|((after, _), _)| *after > before);
            extrapolator.judge(landed.is_some());
            if let Some((expected, landed)) = landed {
                (*model, (before, statistics)) = (landed.model, expected);
                report.push(before, log_prior, landed.notes);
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

/// What the logarithm of a Dirichlet prior gains, given each outcome's pseudo-count and its old
/// and new probability. An outcome that is impossible under either has no finite term.
pub fn dirichlet_gain(outcomes: impl Iterator<Item = (f64, f64, f64)>) -> f64 {
    outcomes
        .filter(|&(count, old, new)| count > 0.0 && old > 0.0 && new > 0.0)
        .map(|(count, old, new)| count * (new.ln() - old.ln()))
        .sum()
}
