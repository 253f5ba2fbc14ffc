//! Baum-Welch on segment models.

mod options;
mod statistics;

use birdsong_hmm::internal::{Limits, Proposal, Step, collect, gather, iterate};
use birdsong_hmm::{Frames, Trainable};

pub use options::{DurationReport, DurationTraining, Training, TrainingReport};
pub use statistics::Statistics;

use crate::{Error, Result, SegmentModel};

impl SegmentModel {
    /// Trains this model and its emissions by Baum-Welch, on all cores.
    ///
    /// The result does not depend on the number of threads. No update that lowers the likelihood
    /// with its prior is kept, unless it is the first and imposes a variance floor. After an error
    /// the model and the emissions are as they were.
    pub fn train<'a, E: Trainable + Clone>(
        &mut self,
        emissions: &mut E,
        sequences: impl IntoIterator<Item = impl Into<Frames<'a>>>,
        training: &Training,
    ) -> Result<TrainingReport> {
        training.check(self.segments().len())?;
        self.train_on(emissions, &collect(sequences)?, training)
    }

    /// The work of [`train`](Self::train), which is compiled once for each kind of emission.
    fn train_on<E: Trainable + Clone>(
        &mut self,
        emissions: &mut E,
        sequences: &[Frames<'_>],
        training: &Training,
    ) -> Result<TrainingReport> {
        let limits = Limits {
            max_iterations: training.max_iterations,
            tolerance: training.tolerance,
            frames: sequences.iter().map(Frames::ncols).sum(),
            constrained: !training.emissions.variance_floors.is_empty(),
        };
        let expect = |(model, emissions): &(Self, E)| {
            let all = model.expect_all(emissions, sequences, training)?;
            Ok::<_, Error>((all.0.log_likelihood(), all))
        };
        let maximise = |old: &(Self, E), (counts, sums): &(Statistics, E::Accumulator), step| {
            let mut new = old.1.clone();
            let updated = new.update_with_prior(sums, &training.emissions, emissions)?;
            let (model, durations, gain) = old.0.stepped(counts, training, self, step)?;
            Ok(Proposal {
                model: (model, new),
                notes: (updated.report, durations),
                log_prior_gain: updated.log_prior_gain + gain,
                step: if training.durations == DurationTraining::Frozen {
                    Step::Exact
                } else {
                    step
                },
            })
        };
        let mut trained = (self.clone(), emissions.clone());
        let run = iterate(&mut trained, &limits, expect, maximise)?;
        (*self, *emissions) = trained;
        Ok(TrainingReport {
            stop: run.stop,
            log_likelihoods: run.log_likelihoods,
            objectives: run.objectives,
            emissions: run.notes.0,
            durations: run.notes.1,
        })
    }

    fn expect_all<E: Trainable>(
        &self,
        emissions: &E,
        sequences: &[Frames<'_>],
        training: &Training,
    ) -> Result<(Statistics, E::Accumulator)> {
        let add = |(counts, sums): &mut (Statistics, E::Accumulator), frames: Frames<'_>| {
            self.accumulate(counts, &emissions.source(frames)?, |block, weights| {
                emissions.accumulate(sums, frames.columns(block.start, block.len()), weights);
            })
        };
        gather(
            sequences.len(),
            sequences.iter().map(Frames::ncols).sum(),
            &|| (self.statistics(training), emissions.accumulator()),
            &|all, index| {
                let added = add(all, sequences[index]);
                added.map(drop).map_err(|cause| Error::InSequence {
                    index,
                    cause: Box::new(cause),
                })
            },
            &|all, more| {
                all.0.merge(&more.0)?;
                Ok(emissions.merge(&mut all.1, more.1)?)
            },
        )
    }
}
