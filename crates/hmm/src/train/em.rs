//! The loop of expectation and maximisation, which every model of both crates trains by.

use crate::{Error, Stop, check};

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
pub struct Proposal<M, N> {
    /// The new model.
    pub model: M,
    /// What the update has to report.
    pub notes: N,
    /// The logarithm of the prior's density at the new model, less that at the old.
    pub log_prior_gain: f64,
    /// The kind of step that was taken.
    pub step: Step,
}

/// How the loop went.
#[derive(Clone, Debug)]
pub struct Run<N> {
    /// Why it stopped.
    pub stop: Stop,
    /// The log-likelihood at the start and after each update that was kept.
    pub log_likelihoods: Vec<f64>,
    /// Each of those plus what the log prior has gained since the start.
    pub objectives: Vec<f64>,
    /// The notes of the last update that was kept.
    pub notes: N,
}

/// Alternates `expect`, which gives a log-likelihood and statistics, with `maximise`. An
/// approximate step that fails is replaced by an exact one. After an error the model is that of
/// the last update that was kept.
pub fn iterate<M, A, N: Default, X: From<Error>>(
    model: &mut M,
    limits: &Limits,
    mut expect: impl FnMut(&M) -> Result<(f64, A), X>,
    maximise: impl Fn(&M, &A, Step) -> Result<Proposal<M, N>, X>,
) -> Result<Run<N>, X> {
    check::non_negative("the tolerance", limits.tolerance)?;
    let (mut before, mut statistics) = expect(model)?;
    let mut run = Run {
        stop: Stop::IterationLimit,
        log_likelihoods: vec![before],
        objectives: vec![before],
        notes: N::default(),
    };
    let (frames, mut log_prior) = (limits.frames as f64, 0.0);
    for iteration in 0..limits.max_iterations {
        let rounding = ROUNDING * (before.abs() + frames);
        let may_fall = iteration == 0 && limits.constrained;
        let mut step = Step::Approximate;
        let (proposal, after, gain) = loop {
            let proposal = maximise(model, &statistics, step)?;
            let can_retry = step == Step::Approximate && proposal.step == Step::Approximate;
            match expect(&proposal.model) {
                Ok((after, next)) => {
                    let gain = after - before + proposal.log_prior_gain;
                    if gain >= -rounding || may_fall {
                        statistics = next;
                        break (proposal, after, gain);
                    }
                    if !can_retry {
                        run.stop = Stop::LikelihoodFell;
                        return Ok(run);
                    }
                }
                Err(error) if !can_retry => return Err(error),
                Err(_) => {}
            }
            step = Step::Exact;
        };
        log_prior += proposal.log_prior_gain;
        (*model, run.notes, before) = (proposal.model, proposal.notes, after);
        run.log_likelihoods.push(after);
        run.objectives.push(after + log_prior);
        if (-rounding..=limits.tolerance * frames).contains(&gain) {
            run.stop = Stop::Converged;
            break;
        }
    }
    Ok(run)
}

/// What the logarithm of a Dirichlet prior gains, given each outcome's pseudo-count and its old
/// and new probability. An outcome that is impossible under either has no finite term.
pub fn dirichlet_gain(outcomes: impl Iterator<Item = (f64, f64, f64)>) -> f64 {
    outcomes
        .filter(|&(count, old, new)| count > 0.0 && old > 0.0 && new > 0.0)
        .map(|(count, old, new)| count * (new.ln() - old.ln()))
        .sum()
}
