//! Fitting a model in one call: many starts, the best of them, and what is known of it.

mod hmm;
mod parameters;
mod standard_errors;
mod start;

use std::fmt;

use maybe_rayon::prelude::*;

use crate::{Emissions, Error, Frames, Result, Stop, Update, UpdateReport, check};
pub use parameters::{ParameterMap, Parameters};
pub use standard_errors::{Estimate, standard_errors};
use start::Features;
pub use start::Start;

const MAX_STARTS: usize = 10_000;
/// A start holds a table of emissions by emissions.
const MAX_EMISSIONS: usize = 2048;
/// Every start runs to this tolerance, or for this many iterations, before they are compared.
const SCREENING_TOLERANCE: f64 = 1e-5;
const SCREENING_ITERATIONS: usize = 100;
/// How many of them then run to the end.
const FINALISTS: usize = 3;

/// The settings of [`Hmm::fit`](crate::Hmm::fit) and its like.
#[derive(Clone, Debug, PartialEq)]
pub struct Fitting {
    /// How many starts to make from the data, beside the model as it is. Default: 20.
    pub starts: usize,
    /// The seed of their random choices. Default: 0.
    pub seed: u64,
    /// The most updates for the best starts, after the 100 that each may have. Default: 2000.
    pub max_iterations: usize,
    /// Stop when an update gains less than this many nats per frame. Default: 1e-10.
    pub tolerance: f64,
    /// The least variance in each row, as [`Update::variance_floors`]. Default: empty, for none.
    pub variance_floors: Vec<f64>,
}

impl Default for Fitting {
    fn default() -> Self {
        Self {
            starts: 20,
            seed: 0,
            max_iterations: 2000,
            tolerance: 1e-10,
            variance_floors: Vec::new(),
        }
    }
}

impl Fitting {
    /// How the emissions change.
    #[doc(hidden)]
    pub fn update(&self) -> Update {
        Update {
            variance_floors: self.variance_floors.clone(),
            ..Update::default()
        }
    }
}

/// A fitted model.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Fit<M> {
    /// The best model found.
    pub model: M,
    /// Its total log-likelihood.
    pub log_likelihood: f64,
    /// How many parameters were free.
    pub parameter_count: usize,
    /// How many frames it was fitted to.
    pub frames: usize,
    /// Why its training stopped.
    pub stop: Stop,
    /// Its starved and floored emissions. If one collapsed onto a point, the likelihood has no
    /// maximum, and AIC and BIC mean nothing.
    pub emissions: UpdateReport,
    /// The log-likelihood that each start reached, the given model's first, or `None` if it
    /// failed. If only one is near the best, try more starts.
    pub start_log_likelihoods: Vec<Option<f64>>,
}

impl<M> Fit<M> {
    /// Akaike's information criterion. Lower is better.
    pub fn aic(&self) -> f64 {
        2.0 * (self.parameter_count as f64 - self.log_likelihood)
    }

    /// The Bayesian information criterion, with each frame as one observation. Lower is better.
    pub fn bic(&self) -> f64 {
        self.parameter_count as f64 * (self.frames as f64).ln() - 2.0 * self.log_likelihood
    }
}

impl<M> fmt::Display for Fit<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "log-likelihood {:.4}, {} parameters, AIC {:.2}, BIC {:.2}; {}",
            self.log_likelihood,
            self.parameter_count,
            self.aic(),
            self.bic(),
            self.stop
        )?;
        self.emissions.write_lists(f)
    }
}

/// The sequences in a list, of which there must be some.
pub fn collect<'a>(
    sequences: impl IntoIterator<Item = impl Into<Frames<'a>>>,
) -> Result<Vec<Frames<'a>>> {
    let sequences: Vec<Frames<'a>> = sequences.into_iter().map(Into::into).collect();
    check::some("sequences", sequences.len()).map(|()| sequences)
}

/// Where one run of EM ended.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// The final log-likelihood.
    pub log_likelihood: f64,
    /// Why it stopped.
    pub stop: Stop,
    /// What the last update reported.
    pub emissions: UpdateReport,
}

/// What fitting needs of a kind of model.
pub struct Fitter<'a, M, X> {
    /// The rows of the sequences that the emissions score.
    pub sequences: &'a [Frames<'a>],
    /// The emissions of the given model.
    pub emissions: &'a dyn Emissions,
    /// Makes the model that a start stands for.
    pub restart: &'a (dyn Fn(&Start) -> Result<M, X> + Sync),
    /// Trains a model, for at most so many iterations and to a tolerance.
    #[allow(
        clippy::type_complexity,
        reason = "an alias would only hide the arguments"
    )]
    pub train: &'a (dyn Fn(&mut M, usize, f64) -> Result<Outcome, X> + Sync),
}

/// Orders runs from best to worst, as their numbers.
///
/// A variance that collapses onto a few frames gives any likelihood at all, so such runs come
/// last. If most runs have one, it is in the data, and they count like the others.
fn ranking(outcomes: &[(usize, &Outcome)], shun_floored: bool) -> Vec<usize> {
    let spurious = |outcome: &Outcome| shun_floored && !outcome.emissions.floored.is_empty();
    let mut order = outcomes.to_vec();
    order.sort_by(|(_, a), (_, b)| {
        spurious(a)
            .cmp(&spurious(b))
            .then(b.log_likelihood.total_cmp(&a.log_likelihood))
    });
    order.into_iter().map(|(number, _)| number).collect()
}

fn outcomes<M, X>(runs: &[Result<(M, Outcome), X>]) -> Vec<(usize, &Outcome)> {
    runs.iter()
        .enumerate()
        .filter_map(|(number, run)| Some((number, &run.as_ref().ok()?.1)))
        .collect()
}

impl<M: Parameters + Clone + Send + Sync, X: From<Error> + Send> Fitter<'_, M, X> {
    /// Runs every start on all cores, and the best few to the end.
    pub fn fit(&self, given: &M, fitting: &Fitting) -> Result<Fit<M>, X> {
        let (frames, count) = (self.check(fitting)?, self.emissions.count());
        let features = Features::new(self.sequences)?;
        let screen = |number: usize| {
            let mut model = match number.checked_sub(1) {
                None => given.clone(),
                Some(number) => {
                    (self.restart)(&Start::new(&features, count, number, fitting.seed)?)?
                }
            };
            let iterations = fitting.max_iterations.min(SCREENING_ITERATIONS);
            let outcome = (self.train)(
                &mut model,
                iterations,
                fitting.tolerance.max(SCREENING_TOLERANCE),
            )?;
            Ok((model, outcome))
        };
        let mut runs: Vec<Result<(M, Outcome), X>> =
            (0..=fitting.starts).into_par_iter().map(screen).collect();

        let screened = outcomes(&runs);
        let floored = screened
            .iter()
            .filter(|(_, outcome)| !outcome.emissions.floored.is_empty())
            .count();
        let floors = &fitting.variance_floors;
        let has_floors = !floors.is_empty() && floors.iter().all(|&floor| floor > 0.0);
        let shun_floored = !has_floors && 2 * floored <= screened.len();
        let mut finalists = ranking(&screened, shun_floored);
        finalists.truncate(FINALISTS);
        runs.par_iter_mut().enumerate().for_each(|(number, run)| {
            if let (true, Ok((model, outcome))) = (finalists.contains(&number), run.as_mut()) {
                match (self.train)(model, fitting.max_iterations, fitting.tolerance) {
                    Ok(finished) => *outcome = finished,
                    Err(error) => *run = Err(error),
                }
            }
        });

        let start_log_likelihoods = runs
            .iter()
            .map(|run| Some(run.as_ref().ok()?.1.log_likelihood))
            .collect();
        let mut finished = outcomes(&runs);
        finished.retain(|(number, _)| finalists.contains(number));
        // If every run failed, the error of one says why.
        let best = ranking(&finished, shun_floored)
            .into_iter()
            .chain(finalists)
            .next();
        let (model, outcome) = runs.swap_remove(best.unwrap_or(0))?;
        Ok(Fit {
            model,
            log_likelihood: outcome.log_likelihood,
            parameter_count: given.parameter_count()?,
            frames,
            stop: outcome.stop,
            emissions: outcome.emissions,
            start_log_likelihoods,
        })
    }

    /// Checks the settings and the frames, and returns the number of frames.
    fn check(&self, fitting: &Fitting) -> Result<usize> {
        check::limit("starts", fitting.starts, MAX_STARTS)?;
        check::limit("emissions to fit", self.emissions.count(), MAX_EMISSIONS)?;
        check::non_negative("the tolerance", fitting.tolerance)?;
        for (index, &frames) in self.sequences.iter().enumerate() {
            self.emissions
                .check(frames)
                .map_err(|cause| cause.in_sequence(index))?;
        }
        let frames = self.sequences.iter().map(Frames::ncols).sum();
        check::some("frames", frames).map(|()| frames)
    }
}
