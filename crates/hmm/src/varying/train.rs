//! Training and fitting a [`VaryingHmm`].

use super::logistic::LogisticStatistics;
use super::{Transitions, VaryingHmm};
use crate::fit::{Fitter, Outcome, Start, collect, standard_errors};
use crate::parallel::gather;
use crate::train::em::{Limits, Proposal, Step, iterate};
use crate::{
    Emissions, Error, Estimate, Fit, Fitting, Frames, Method, ParameterMap, Parameters, Result,
    Trainable, Training, TrainingReport,
};

struct Statistics<A> {
    log_likelihood: f64,
    initial: Vec<f64>,
    transitions: LogisticStatistics,
    emissions: A,
}

impl<E: Trainable + Clone> VaryingHmm<E> {
    /// Baum-Welch from the present parameters, on all cores. [`Training::arcs`] says whether the
    /// initial probabilities and a logistic rule are learned. After an error the model is as it was.
    pub fn train<'a>(
        &mut self,
        sequences: impl IntoIterator<Item = impl Into<Frames<'a>>>,
        training: &Training,
    ) -> Result<TrainingReport> {
        if training.method != Method::BaumWelch || training.arc_pseudo_count != 0.0 {
            return Err(Error::Unsupported(
                "varying transitions are trained by Baum-Welch, with no pseudo-counts",
            ));
        }
        let sequences = collect(sequences)?;
        self.emission_rows(&sequences)?;
        let limits = Limits {
            max_iterations: training.max_iterations,
            tolerance: training.tolerance,
            frames: sequences.iter().map(Frames::ncols).sum(),
            constrained: !training.emissions.variance_floors.is_empty(),
        };
        let mean = |row: usize| {
            let sum: f64 = sequences
                .iter()
                .map(|frames| frames.row(self.emissions.dimensions() + row).sum())
                .sum();
            sum / limits.frames as f64
        };
        let centre = (0..self.transitions.covariate_count()).map(mean).collect();
        let blank = LogisticStatistics::new(&self.transitions, centre)?;
        let maximise = |old: &Self, statistics: &Statistics<E::Accumulator>, step| {
            let mut model = old.clone();
            let updated = model.emissions.update_with_prior(
                &statistics.emissions,
                &training.emissions,
                &self.emissions,
            )?;
            if training.arcs {
                let total: f64 = statistics.initial.iter().sum();
                model.initial = statistics
                    .initial
                    .iter()
                    .map(|count| count / total)
                    .collect();
                model.transitions = statistics.transitions.stepped(&old.transitions, step)?;
            }
            Ok(Proposal {
                model,
                notes: (updated.report, Vec::new()),
                log_prior_gain: updated.log_prior_gain,
                step: if training.arcs { step } else { Step::Exact },
            })
        };
        let mut model = self.clone();
        let run = iterate(
            &mut model,
            &limits,
            |model| model.expect(&sequences, &blank),
            maximise,
        )?;
        *self = model;
        Ok(TrainingReport::new(run))
    }

    fn expect(
        &self,
        sequences: &[Frames<'_>],
        blank: &LogisticStatistics,
    ) -> Result<(f64, Statistics<E::Accumulator>)> {
        let empty = || Statistics {
            log_likelihood: 0.0,
            initial: vec![0.0; self.initial.len()],
            transitions: blank.clone(),
            emissions: self.emissions.accumulator(),
        };
        let add = |all: &mut Statistics<E::Accumulator>, index: usize| {
            let frames = &sequences[index];
            let smoothed = self
                .chain(frames)
                .and_then(|chain| chain.smooth(&mut |crossing| all.transitions.add(crossing)));
            let (log_likelihood, posteriors) =
                smoothed.map_err(|cause| cause.in_sequence(index))?;
            all.log_likelihood += log_likelihood;
            all.initial
                .iter_mut()
                .zip(&posteriors)
                .for_each(|(sum, first)| *sum += first);
            let rows = frames.rows(0, self.emissions.dimensions());
            self.emissions
                .accumulate(&mut all.emissions, rows, posteriors.as_slice());
            Ok(())
        };
        let merge = |all: &mut Statistics<E::Accumulator>, more: Statistics<E::Accumulator>| {
            all.log_likelihood += more.log_likelihood;
            all.transitions.merge(&more.transitions);
            crate::emission::add_statistics(&mut all.initial, &more.initial)?;
            self.emissions.merge(&mut all.emissions, more.emissions)
        };
        let frames = sequences.iter().map(Frames::ncols).sum();
        let statistics = gather(sequences.len(), frames, &empty, &add, &merge)?;
        Ok((statistics.log_likelihood, statistics))
    }

    /// Checks the sequences, and returns the rows of them that are emitted.
    fn emission_rows<'a>(&self, sequences: &'a [Frames<'_>]) -> Result<Vec<Frames<'a>>> {
        let rows = |(index, frames)| {
            Ok(self
                .split(frames)
                .map_err(|cause| cause.in_sequence(index))?
                .0)
        };
        sequences.iter().enumerate().map(rows).collect()
    }
}

impl Start {
    /// A logistic rule with this start's transitions and no slopes. A given rule stays.
    fn rule(&self, given: &Transitions) -> Result<Transitions> {
        if given.logistic_coefficients().is_none() {
            return Ok(given.clone());
        }
        let covariates = given.covariate_count();
        let coefficients = given.switches().flat_map(|(from, to)| {
            let odds = self.transitions[(from, to)] / self.transitions[(from, from)];
            [odds.ln()]
                .into_iter()
                .chain(std::iter::repeat_n(0.0, covariates))
        });
        Transitions::checked(given.state_count(), covariates, coefficients.collect())
    }
}

impl<E: Emissions + Parameters> Parameters for VaryingHmm<E> {
    fn map_parameters(&self, map: &mut ParameterMap<'_>) -> Result<Self> {
        let initial = map.probabilities(&|state| format!("initial[{state}]"), &self.initial);
        Self::new(
            self.transitions.map_parameters(map)?,
            self.emissions.map_parameters(map)?,
        )?
        .with_initial(&initial)
    }
}

impl<E: Trainable + Parameters + Clone + Send> VaryingHmm<E> {
    /// As [`Hmm::fit`](crate::Hmm::fit).
    pub fn fit<'a>(
        &self,
        sequences: impl IntoIterator<Item = impl Into<Frames<'a>>>,
        fitting: &Fitting,
    ) -> Result<Fit<Self>> {
        let sequences = collect(sequences)?;
        let emitted = self.emission_rows(&sequences)?;
        // In a start, the states that may come first are equally likely to.
        let may_begin = || self.initial.iter().map(|&share| f64::from(share > 0.0));
        let possible: f64 = may_begin().sum();
        let initial = Vec::from_iter(may_begin().map(|one| one / possible));
        let fitter = Fitter {
            sequences: &emitted,
            emissions: &self.emissions,
            restart: &|start| {
                Ok(Self {
                    initial: initial.clone(),
                    transitions: start.rule(&self.transitions)?,
                    emissions: start.emissions(&self.emissions, &emitted, &fitting.update())?,
                })
            },
            train: &|model: &mut Self, iterations, tolerance| {
                let training = fitting.training(iterations, tolerance);
                model
                    .train(sequences.iter().copied(), &training)
                    .map(Outcome::from)
            },
        };
        fitter.fit(self, fitting)
    }

    /// As [`Hmm::standard_errors`](crate::Hmm::standard_errors).
    pub fn standard_errors<'a>(
        &self,
        sequences: impl IntoIterator<Item = impl Into<Frames<'a>>>,
    ) -> Result<Vec<Estimate>> {
        standard_errors(self, &collect(sequences)?, |model, frames| {
            model.log_likelihood(frames)
        })
    }
}
