//! Baum-Welch on segment models.

mod statistics;

use birdsong_hmm::internal::{Input, Labelled, Learn, Proposal, Shares, Step};
use birdsong_hmm::{LogLikelihoods, Method, Sequence, StateId, Trainable};

pub use statistics::Statistics;

use crate::{DurationTraining, Hsmm, Result, SegmentModel, Training, TrainingReport};

impl SegmentModel {
    /// Trains this model and its emissions by Baum-Welch, as [`Model::train`](birdsong_hmm::Model::train)
    /// does. After an error both are as they were.
    pub fn train<'a, E: Trainable + Clone>(
        &mut self,
        emissions: &mut E,
        sequences: impl IntoIterator<Item = impl Into<Sequence<'a>>>,
        training: &Training,
    ) -> Result<TrainingReport> {
        let mut model = Hsmm::new(self.clone(), emissions.clone())?;
        let report = model.train(sequences, training)?;
        (*self, *emissions) = model.into_parts();
        Ok(report)
    }
}

impl Learn for SegmentModel {
    type Counts = Statistics;

    fn no_counts(&self, training: &Training) -> Statistics {
        self.statistics(training)
    }

    fn expect(
        &self,
        Input { scores, .. }: Input<'_>,
        sequence: &Sequence<'_>,
        method: Method,
        counts: &mut Statistics,
        shares: &mut Shares<'_>,
    ) -> Result<f64> {
        let emissions = self.segments().iter().map(|segment| segment.emission);
        let width = scores.emission_count();
        let decode = |scores: &dyn LogLikelihoods| {
            let untied = self.untied()?;
            Ok(untied
                .viterbi(scores)?
                .emissions(&untied)
                .into_iter()
                .map(StateId::new)
                .collect())
        };
        let mut each_block =
            |block: std::ops::Range<usize>, weights: &[f64]| shares(block.start, weights);
        match Labelled::new(sequence, scores, emissions, method, &decode)? {
            None => self.count(self, counts, scores, width, &mut each_block),
            Some(labelled) => {
                self.count(&self.untied()?, counts, &labelled, width, &mut each_block)
            }
        }
    }

    fn merge_counts(counts: &mut Statistics, other: &Statistics) -> Result<()> {
        counts.merge(other)
    }

    fn maximise(
        &self,
        counts: &Statistics,
        training: &Training,
        prior: &Self,
        step: Step,
    ) -> Result<Proposal<Self>> {
        let (model, durations, log_prior_gain) = self.m_step(counts, training, prior, step)?;
        let mut proposal = Proposal {
            log_prior_gain,
            ..Proposal::exact(model)
        };
        proposal.notes.durations = durations;
        if training.durations != DurationTraining::Frozen {
            proposal.step = step;
        }
        Ok(proposal)
    }
}
