//! The two halves of a training iteration, on any number of topologies that share emissions.

use super::long::{Accumulators, ScoredAhead, is_long};
use super::report::UnusedStates;
use super::{Method, Sequence, Training};
use crate::emission::add_statistics;
use crate::infer::{BATCH, Batch, smooth, viterbi};
use crate::parallel::{blocks, gather};
use crate::{LogLikelihoods, Result, Topology, Trainable, check};

/// With fewer batches than this, cores would stand idle.
const MIN_BATCHES: usize = 2;

/// What some sequences say about a model's parameters. `A` holds the emissions' statistics.
///
/// [`Hmm::train`](crate::Hmm::train) needs all sequences at once. For data larger than memory, or
/// work split over machines, start with [`Hmm::statistics`](crate::Hmm::statistics).
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Statistics<A> {
    log_likelihood: f64,
    arc_counts: Vec<Vec<f64>>,
    emissions: A,
}

impl<A> Statistics<A> {
    /// The total log-likelihood of the sequences so far, or of their best paths.
    pub fn log_likelihood(&self) -> f64 {
        self.log_likelihood
    }

    pub(crate) fn new(
        topologies: &[Topology],
        emissions: &impl Trainable<Accumulator = A>,
    ) -> Self {
        let arc_counts = topologies
            .iter()
            .map(|topology| vec![0.0; topology.arcs().len()])
            .collect();
        Self {
            log_likelihood: 0.0,
            arc_counts,
            emissions: emissions.accumulator(),
        }
    }

    pub(crate) fn emissions(&self) -> &A {
        &self.emissions
    }

    /// The statistics of all the sequences, gathered on all cores.
    pub(crate) fn gather(
        topologies: &[Topology],
        emissions: &impl Trainable<Accumulator = A>,
        sequences: &[Sequence<'_>],
        method: Method,
    ) -> Result<Self>
    where
        A: Send,
    {
        // Only sequences that can share their sweeps are kept from running on different cores.
        let is_batched = method == Method::BaumWelch
            && sequences.len() >= MIN_BATCHES * BATCH
            && sequences
                .iter()
                .all(|sequence| sequence.is_unlabelled() && sequence.topology == 0)
            && topologies
                .first()
                .is_some_and(|topology| Batch::suits(topology, sequences[0].frames.ncols()));
        let size = if is_batched { BATCH } else { 1 };
        let add = |all: &mut Self, group: usize| {
            let (first, end) = (group * size, sequences.len().min((group + 1) * size));
            if is_batched
                && all
                    .add_batch(&topologies[0], emissions, &sequences[first..end])
                    .is_some()
            {
                return Ok(());
            }
            (first..end).try_for_each(|index| {
                all.add(topologies, emissions, &sequences[index], method)
                    .map_err(|cause| cause.in_sequence(index))
            })
        };
        gather(
            sequences.len().div_ceil(size),
            sequences
                .iter()
                .map(|sequence| sequence.frames.ncols())
                .sum(),
            &|| Self::new(topologies, emissions),
            &add,
            &|all, more| all.merge(emissions, more),
        )
    }

    /// Adds unlabelled sequences of the first topology all at once, or else none of them.
    fn add_batch(
        &mut self,
        topology: &Topology,
        emissions: &impl Trainable<Accumulator = A>,
        sequences: &[Sequence<'_>],
    ) -> Option<()> {
        let sources = sequences
            .iter()
            .map(|sequence| emissions.source(sequence.frames).ok());
        let (sources, mut weights) = (sources.collect::<Option<Vec<_>>>()?, Vec::new());
        let sources = Vec::from_iter(sources.iter().map(|source| source as _));
        self.log_likelihood += Batch::new(topology, &sources)?.forward()?.smooth(
            &mut self.arc_counts[..1],
            &mut |index, smoothed| {
                let weights = smoothed.weights(emissions.count(), &mut weights);
                emissions.accumulate(&mut self.emissions, sequences[index].frames, weights);
            },
        )?;
        Some(())
    }

    pub(crate) fn add(
        &mut self,
        topologies: &[Topology],
        emissions: &impl Trainable<Accumulator = A>,
        sequence: &Sequence<'_>,
        method: Method,
    ) -> Result<()> {
        check::same(
            "topologies in the statistics",
            topologies.len(),
            self.arc_counts.len(),
        )?;
        check::index("topology", sequence.topology, topologies.len())?;
        let (topology, arc_counts) = (
            &topologies[sequence.topology],
            &mut self.arc_counts[sequence.topology],
        );
        check::same("arc counts", topology.arcs().len(), arc_counts.len())?;
        sequence.check_labels(topology)?;
        let frames = sequence.frames;
        let source = emissions.source(frames)?;
        let mut expect = |source: &dyn LogLikelihoods, add: &mut dyn FnMut(usize, &[f64])| {
            expect(topology, source, sequence, method, arc_counts, add)
        };
        self.log_likelihood += if is_long(emissions, frames) {
            let mut shares = Accumulators::new(emissions, frames);
            let source = ScoredAhead::new(emissions, frames);
            let score = expect(&source, &mut |first, weights| shares.add(first, weights))?;
            shares.finish(&mut self.emissions)?;
            score
        } else {
            expect(&source, &mut |first, weights| {
                let block = frames.columns(first, weights.len() / emissions.count());
                emissions.accumulate(&mut self.emissions, block, weights);
            })?
        };
        Ok(())
    }

    pub(crate) fn merge(
        &mut self,
        emissions: &impl Trainable<Accumulator = A>,
        other: Self,
    ) -> Result<()> {
        check::same(
            "topologies in the statistics",
            self.arc_counts.len(),
            other.arc_counts.len(),
        )?;
        let mut pairs = self.arc_counts.iter().zip(&other.arc_counts);
        pairs.try_for_each(|(ours, theirs)| check::same("arc counts", ours.len(), theirs.len()))?;
        emissions.merge(&mut self.emissions, other.emissions)?;
        self.log_likelihood += other.log_likelihood;
        self.arc_counts
            .iter_mut()
            .zip(&other.arc_counts)
            .try_for_each(|(ours, theirs)| add_statistics(ours, theirs))
    }

    /// The topologies with their new probabilities, and the states that were never left.
    pub(crate) fn reestimate_arcs(
        &self,
        topologies: &[Topology],
        training: &Training,
    ) -> Result<(Vec<Topology>, UnusedStates)> {
        check::same(
            "topologies in the statistics",
            topologies.len(),
            self.arc_counts.len(),
        )?;
        check::non_negative("the pseudo-count of an arc", training.arc_pseudo_count)?;
        let (mut updated, mut unused) = (Vec::new(), Vec::new());
        for (index, (topology, counts)) in topologies.iter().zip(&self.arc_counts).enumerate() {
            check::same("arc counts", topology.arcs().len(), counts.len())?;
            unused.extend(topology.unused_states(counts).map(|state| (index, state)));
            if training.arcs {
                let extra = topology.arcs().iter().map(|arc| {
                    if arc.probability > 0.0 {
                        training.arc_pseudo_count
                    } else {
                        0.0
                    }
                });
                let counts: Vec<f64> = counts
                    .iter()
                    .zip(extra)
                    .map(|(count, extra)| count + extra)
                    .collect();
                updated.push(topology.reestimated(&counts)?);
            } else {
                updated.push(topology.clone());
            }
        }
        Ok((updated, unused))
    }
}

/// Counts the arcs of one sequence and returns its score. `add` gets the first frame of each block,
/// and each emission's share of the block's frames.
fn expect(
    topology: &Topology,
    source: &dyn LogLikelihoods,
    sequence: &Sequence<'_>,
    method: Method,
    arc_counts: &mut [f64],
    add: &mut dyn FnMut(usize, &[f64]),
) -> Result<f64> {
    let (count, mut weights) = (source.emission_count(), Vec::new());
    match method {
        Method::BaumWelch => smooth(
            topology,
            source,
            &sequence.labels,
            arc_counts,
            &mut |block| {
                add(block.frames.start, block.weights(count, &mut weights));
            },
        ),
        Method::Viterbi => {
            let path = viterbi(topology, source, &sequence.labels)?;
            path.arcs
                .iter()
                .for_each(|arc| arc_counts[arc.index()] += 1.0);
            for (first, frames) in blocks(&sequence.frames, count) {
                weights.clear();
                weights.resize(frames.ncols() * count, 0.0);
                let used = path.states[first..]
                    .iter()
                    .filter_map(|&state| topology.emission(state));
                weights
                    .chunks_exact_mut(count)
                    .zip(used)
                    .for_each(|(weights, emission)| weights[emission] = 1.0);
                add(first, &weights);
            }
            Ok(path.log_probability)
        }
    }
}
