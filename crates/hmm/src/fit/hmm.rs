//! Fitting an [`Hmm`].

use super::{
    Estimate, Fit, Fitter, Fitting, Outcome, ParameterMap, Parameters, Start, standard_errors,
};
use crate::{Emissions, Frames, Hmm, Result, Topology, Trainable, Training, TrainingReport};

impl<E: Emissions + Parameters> Parameters for Hmm<E> {
    fn map_parameters(&self, map: &mut ParameterMap<'_>) -> Result<Self> {
        Self::new(
            self.topology().map_parameters(map)?,
            self.emissions().map_parameters(map)?,
        )
    }
}

impl From<TrainingReport> for Outcome {
    fn from(report: TrainingReport) -> Self {
        Self {
            log_likelihood: report.log_likelihood(),
            stop: report.stop,
            emissions: report.emissions,
        }
    }
}

impl Fitting {
    pub(crate) fn training(&self, max_iterations: usize, tolerance: f64) -> Training {
        Training {
            max_iterations,
            tolerance,
            emissions: self.update(),
            ..Training::default()
        }
    }
}

impl Start {
    /// The topology with this start's transitions between its emitting states. Other arcs become
    /// equally likely, and frozen, tied and impossible ones stay so.
    pub fn topology(&self, topology: &Topology) -> Result<Topology> {
        let counts: Vec<f64> = topology
            .arcs()
            .iter()
            .map(
                |arc| match (topology.emission(arc.from), topology.emission(arc.to)) {
                    _ if arc.probability == 0.0 => 0.0,
                    (Some(from), Some(to)) => self.transitions[(from, to)],
                    (Some(from), None) => self.transitions.row(from).min(),
                    (None, _) => 1.0,
                },
            )
            .collect();
        topology.reestimated(&counts)
    }
}

impl<E: Emissions + Parameters> Hmm<E> {
    /// Every free parameter with its standard error, for a model that was fitted to these
    /// sequences. The work is that of scoring them about 2n² times, for n parameters.
    ///
    /// The observed information is found by finite differences. A model that is not at a strict
    /// maximum gives [`Error::NotAtMaximum`](crate::Error::NotAtMaximum).
    pub fn standard_errors<'a>(
        &self,
        sequences: impl IntoIterator<Item = impl Into<Frames<'a>>>,
    ) -> Result<Vec<Estimate>> {
        standard_errors(self, &super::collect(sequences)?, |model, frames| {
            model.log_likelihood(frames)
        })
    }
}

impl<E: Trainable + Parameters + Clone + Send> Hmm<E> {
    /// The model of this shape that explains the sequences best.
    ///
    /// EM runs from this model and from seeded starts that are made from the data, on all cores.
    /// The result does not depend on their number. States come in no particular order.
    ///
    /// The starts deal the frames out by k-means, by level, by spread and by time, so they suit any
    /// emissions. Each runs for up to 100 iterations, and the best three then run to the end.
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
        let sequences = super::collect(sequences)?;
        let fitter = Fitter {
            sequences: &sequences,
            emissions: self.emissions(),
            restart: &|start| {
                let emissions = start.emissions(self.emissions(), &sequences, &fitting.update())?;
                Self::new(start.topology(self.topology())?, emissions)
            },
            train: &|hmm: &mut Self, iterations, tolerance| {
                let training = fitting.training(iterations, tolerance);
                hmm.train(sequences.iter().copied(), &training)
                    .map(Outcome::from)
            },
        };
        fitter.fit(self, fitting)
    }
}
