//! Maximum-likelihood fitting in one call, from many starts, and the uncertainty of the result.

mod effort;
mod likelihood;
mod moves;
mod part;
mod pool;
mod problem;
mod race;
mod run;
mod settings;
mod squarem;
mod stage;
mod start;
mod uncertainty;

use std::fmt;

use crate::train::report::write_lists;
use crate::{
    DurationReport, Dynamics, Frames, Model, Parameters, Result, Sequence, Stop, Trainable,
    UpdateReport, check,
};
pub use likelihood::Likelihood;
use problem::Problem;
pub use settings::Fitting;
pub use uncertainty::{Estimate, Uncertainty};

const MAX_STARTS: usize = 10_000;
/// Each start needs a matrix of emissions by emissions.
const MAX_EMISSIONS: usize = 2048;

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
    /// The emissions that got too few frames, or whose variance is at its floor. If one collapsed
    /// onto a point, the likelihood has no maximum, and AIC and BIC mean nothing.
    pub emissions: UpdateReport,
    /// The segments that no path visited, or whose σ is at its floor, if the model has durations.
    pub durations: DurationReport,
    /// The log-likelihood that each start reached, the given model's first, or `None` if it failed.
    /// For a start that was dropped on a part of long data it is an estimate: the best
    /// log-likelihood, less the start's deficit on that part scaled up to all the data.
    pub start_log_likelihoods: Vec<Option<f64>>,
    /// How many starts were seen to reach this maximum. It is 0 if only splitting and merging
    /// states did. If it is 0 or 1, a higher one may exist: try other seeds, or more starts.
    pub starts_agreed: usize,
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
            "log-likelihood {:.4}, {} parameters, AIC {:.2}, BIC {:.2}; {}; {} of {} starts agreed",
            self.log_likelihood,
            self.parameter_count,
            self.aic(),
            self.bic(),
            self.stop,
            self.starts_agreed,
            self.start_log_likelihoods.len()
        )?;
        write_lists(&self.emissions, &self.durations, f)
    }
}

impl<D: Dynamics, E: Trainable + Parameters + Clone + Send> Model<D, E> {
    /// The model of this shape that explains the sequences best. Durations keep their kind, and all
    /// their parameters are learned. States come in no particular order, until they are [`sorted`](Self::sorted).
    ///
    /// Accelerated EM runs from this model and from seeded starts. Those assign the frames to
    /// states by k-means, by level, by spread or by time, and so suit any emissions. The best run
    /// then tries to split and merge its states. On long data the starts are compared on a part,
    /// which includes the frames that are explained worst, and only the best distinct runs go on to
    /// the whole. Quasi-Newton steps finish the fit where EM is slow, or where constraints keep it
    /// from the maximum.
    ///
    /// It does not check that the data identify every parameter: one that they do not gets an
    /// arbitrary value. [`uncertainty`](Self::uncertainty) on the fitted model names any such.
    ///
    /// It uses all cores, and the result does not depend on their number.
    ///
    /// ```
    /// use birdsong_hmm::{Family, Fitting, Hmm, Univariate, frames};
    ///
    /// let counts = frames::from_values([2, 1, 3, 2, 2, 12, 15, 11, 14, 13, 1, 2, 3, 2, 1]);
    /// let fit = |states| {
    ///     Hmm::ergodic(Univariate::new(Family::Poisson, states)?)?.fit([&counts], &Fitting::default())
    /// };
    /// assert!(fit(2)?.bic() < fit(1)?.bic().min(fit(3)?.bic()));
    /// for estimate in fit(2)?.model.standard_errors([&counts])? {
    ///     println!("{estimate}");
    /// }
    /// # Ok::<(), birdsong_hmm::Error>(())
    /// ```
    pub fn fit<'a>(
        &self,
        sequences: impl IntoIterator<Item = impl Into<Frames<'a>>>,
        fitting: &Fitting,
    ) -> Result<Fit<Self>> {
        check::limit("starts", fitting.starts, MAX_STARTS)?;
        check::limit("emissions to fit", self.emissions.count(), MAX_EMISSIONS)?;
        check::non_negative("the tolerance", fitting.tolerance)?;
        if !self.is_learned_by_em() {
            likelihood::check_size(crate::parameters::all(self)?.len())?;
        }
        let sequences = self.checked(sequences)?;
        let frames = Sequence::frames_in(&sequences);
        check::some("frames", frames)?;
        let best = Problem::new(self, &sequences, fitting)?.race()?;
        let mut start_log_likelihoods = vec![None; fitting.starts + 1];
        for &(start, behind) in &best.starts {
            let reached = best.log_likelihood() - behind;
            let own = &mut start_log_likelihoods[start];
            *own = Some(own.map_or(reached, |own: f64| own.max(reached)));
        }
        let agrees = |reached: &&f64| (*reached - best.log_likelihood()).abs() <= run::SAME_MAXIMUM;
        let reached = start_log_likelihoods.iter().flatten();
        Ok(Fit {
            log_likelihood: best.log_likelihood(),
            parameter_count: self.parameter_count()?,
            frames,
            starts_agreed: reached.filter(agrees).count(),
            start_log_likelihoods,
            stop: best.report.stop,
            emissions: best.report.emissions,
            durations: best.report.durations,
            model: best.model,
        })
    }
}
