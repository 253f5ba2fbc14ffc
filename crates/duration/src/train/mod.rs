//! Baum-Welch on segment models.

mod accumulator;
mod options;

use birdsong_hmm::{Frames, Scored, Stop, Trainable};
use rayon::prelude::*;

pub use accumulator::Accumulator;
use accumulator::Step;
pub use options::{DurationReport, DurationTraining, Training, TrainingReport};

use crate::{Error, Result, SegmentModel};

/// Sequences are split into at most this many groups, whatever the number of threads.
const GROUPS: usize = 64;

/// A relative fall in the log-likelihood that rounding can explain.
const ROUNDING: f64 = 1e-11;

impl SegmentModel {
    /// Trains this model and its emissions on whole sequences by Baum-Welch, on all cores.
    ///
    /// The result does not depend on the number of threads. No update that lowers the likelihood
    /// is kept, unless it is the first and imposes a variance floor. After an error, the model and
    /// the emissions are those of the last update that was kept.
    pub fn train<'a, E: Trainable + Clone>(
        &mut self,
        emissions: &mut E,
        sequences: impl IntoIterator<Item = impl Into<Frames<'a>>>,
        training: &Training,
    ) -> Result<TrainingReport> {
        training.check(self.segments().len())?;
        let sequences: Vec<Frames<'a>> = sequences.into_iter().map(Into::into).collect();
        let (mut counts, mut statistics) = self.expect_all(emissions, &sequences, training)?;
        let mut report = TrainingReport {
            stop: Stop::IterationLimit,
            log_likelihoods: vec![counts.log_likelihood()],
            emissions: Default::default(),
            durations: Default::default(),
        };
        for iteration in 0..training.max_iterations {
            let (before, frames) = (counts.log_likelihood(), counts.frames() as f64);
            let fell = |after: &Accumulator| {
                after.log_likelihood() - before < -ROUNDING * (before.abs() + frames)
            };
            let imposes_floor = iteration == 0 && !training.emissions.variance_floors.is_empty();

            let mut new_emissions = emissions.clone();
            let emission_report = new_emissions.update(&statistics, &training.emissions)?;
            let (mut model, mut duration_report) = self.updated(&counts, training)?;
            let mut next = model.expect_all(&new_emissions, &sequences, training);
            if !next
                .as_ref()
                .is_ok_and(|(after, _)| imposes_floor || !fell(after))
            {
                (model, duration_report) = self.stepped(&counts, training, Step::Exact)?;
                next = model.expect_all(&new_emissions, &sequences, training);
            }
            (counts, statistics) = next?;
            if fell(&counts) && !imposes_floor {
                report.stop = Stop::LikelihoodFell;
                break;
            }
            (*self, *emissions) = (model, new_emissions);
            (report.emissions, report.durations) = (emission_report, duration_report);
            report.log_likelihoods.push(counts.log_likelihood());
            if !fell(&counts) && counts.log_likelihood() - before <= training.tolerance * frames {
                report.stop = Stop::Converged;
                break;
            }
        }
        Ok(report)
    }

    fn expect_all<E: Trainable>(
        &self,
        emissions: &E,
        sequences: &[Frames<'_>],
        training: &Training,
    ) -> Result<(Accumulator, E::Accumulator)> {
        let size = sequences.len().div_ceil(GROUPS).max(1);
        let expect_group = |(group, sequences): (usize, &[Frames<'_>])| {
            let (mut counts, mut statistics) =
                (self.accumulator(training), emissions.accumulator());
            for (index, frames) in (group * size..).zip(sequences) {
                let accumulate = |source: Scored<'_, E>| {
                    self.accumulate(&mut counts, &source, |block, weights| {
                        emissions.accumulate(
                            &mut statistics,
                            frames.columns(block.start, block.len()),
                            weights,
                        );
                    })
                };
                let added = emissions
                    .source(frames)
                    .map_err(Error::from)
                    .and_then(accumulate);
                added.map_err(|cause| Error::InSequence {
                    index,
                    cause: Box::new(cause),
                })?;
            }
            Ok((counts, statistics))
        };
        let groups: Vec<Result<_>> = sequences
            .par_chunks(size)
            .enumerate()
            .map(expect_group)
            .collect();
        let mut groups = groups.into_iter();
        let (mut counts, mut statistics) = groups
            .next()
            .ok_or(birdsong_hmm::Error::Empty("sequences"))??;
        for group in groups {
            let (more_counts, more_statistics) = group?;
            counts.merge(&more_counts)?;
            emissions.merge(&mut statistics, more_statistics)?;
        }
        Ok((counts, statistics))
    }
}
