//! The E-step and the M-step, for any dynamics and emissions.

use super::em::{Proposal, Step};
use super::long::{Accumulators, ScoredAhead, is_long};
use super::{Method, Sequence, Training};
use crate::model::dynamics::Learn;
use crate::model::input::Input;
use crate::model::{check_frames, split};
use crate::parallel::gather;
use crate::{Model, Result, Scored, Trainable, check};

/// The sufficient statistics of some sequences. `A` holds the emissions' statistics, and `C` the
/// counts of the dynamics.
///
/// [`Model::train`] needs all sequences at once. For data larger than memory, or work split over
/// machines, start with [`Model::statistics`].
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Statistics<A, C = Vec<Vec<f64>>> {
    log_likelihood: f64,
    #[cfg_attr(feature = "serde", serde(rename = "arc_counts"))]
    pub(crate) counts: C,
    pub(crate) emissions: A,
}

impl<A, C> Statistics<A, C> {
    /// The total log-likelihood of the sequences so far, or of their best paths.
    pub fn log_likelihood(&self) -> f64 {
        self.log_likelihood
    }

    pub(crate) fn new(counts: C, emissions: A) -> Self {
        Self {
            log_likelihood: 0.0,
            counts,
            emissions,
        }
    }
}

/// The statistics of a model with these dynamics and emissions.
pub type StatisticsOf<D, E> = Statistics<<E as Trainable>::Accumulator, <D as Learn>::Counts>;

/// Checks the frames of sequences once, for all the iterations to come.
pub(crate) fn checked_sequences<'a, D: Learn>(
    dynamics: &D,
    emissions: &dyn crate::Emissions,
    sequences: impl IntoIterator<Item = impl Into<Sequence<'a>>>,
) -> Result<Vec<Sequence<'a>>> {
    let sequences = check::each(sequences.into_iter().map(|sequence| {
        let sequence: Sequence<'a> = sequence.into();
        check_frames(emissions, dynamics.covariate_count(), sequence.frames).map(|()| sequence)
    }))?;
    check::some("sequences", sequences.len()).map(|()| sequences)
}

/// The statistics of checked sequences, gathered on all cores.
pub(crate) fn expect<D: Learn, E: Trainable>(
    model: &Model<D, E>,
    sequences: &[Sequence<'_>],
    training: &Training,
) -> Result<StatisticsOf<D, E>> {
    let none = model.dynamics.no_counts(training);
    gather(
        sequences.len(),
        Sequence::frames_in(sequences),
        &|| Statistics::new(none.clone(), model.emissions.accumulator()),
        &|all, index| {
            let added = add(model, all, &sequences[index], training.method);
            added.map_err(|cause| cause.in_sequence(index))
        },
        &|all, more| merge(model, all, more),
    )
}

/// Adds one checked sequence.
pub(crate) fn add<D: Learn, E: Trainable>(
    model: &Model<D, E>,
    all: &mut StatisticsOf<D, E>,
    sequence: &Sequence<'_>,
    method: Method,
) -> Result<()> {
    let (dynamics, emissions) = (&model.dynamics, &model.emissions);
    let (frames, covariates) = split(&sequence.frames, dynamics.covariate_count());
    let mut expect = |scores: &dyn crate::LogLikelihoods, shares: &mut dyn FnMut(usize, &[f64])| {
        let input = Input { scores, covariates };
        dynamics.expect(input, sequence, method, &mut all.counts, shares)
    };
    all.log_likelihood += if is_long(emissions, frames) {
        let mut shares = Accumulators::new(emissions, frames);
        let scores = ScoredAhead::new(emissions, frames);
        let score = expect(&scores, &mut |first, weights| shares.add(first, weights))?;
        shares.finish(&mut all.emissions)?;
        score
    } else {
        expect(&Scored { emissions, frames }, &mut |first, weights| {
            let block = frames.columns(first, weights.len() / emissions.count());
            emissions.accumulate(&mut all.emissions, block, weights);
        })?
    };
    Ok(())
}

pub(crate) fn merge<D: Learn, E: Trainable>(
    model: &Model<D, E>,
    all: &mut StatisticsOf<D, E>,
    other: StatisticsOf<D, E>,
) -> Result<()> {
    // The counts are added to a copy, so that an error leaves everything as it was.
    let mut counts = all.counts.clone();
    D::merge_counts(&mut counts, &other.counts)?;
    model.emissions.merge(&mut all.emissions, other.emissions)?;
    all.counts = counts;
    all.log_likelihood += other.log_likelihood;
    Ok(())
}

/// The M-step. `prior` is the model as it was when training began.
pub(crate) fn maximise<D: Learn, E: Trainable + Clone>(
    model: &Model<D, E>,
    statistics: &StatisticsOf<D, E>,
    training: &Training,
    prior: &Model<D, E>,
    step: Step,
) -> Result<Proposal<Model<D, E>>> {
    let mut emissions = model.emissions.clone();
    let updated = emissions.update_with_prior(
        &statistics.emissions,
        &training.emissions,
        &prior.emissions,
    )?;
    let new = (model.dynamics).maximise(&statistics.counts, training, &prior.dynamics, step)?;
    let mut proposal = new.map(|dynamics| model.with_parts(dynamics, emissions));
    proposal.notes.emissions = updated.report;
    proposal.log_prior_gain += updated.log_prior_gain;
    Ok(proposal)
}
