//! Expected counts, and the model that follows from them.

use std::ops::Range;

use birdsong_hmm::LogLikelihoods;
use birdsong_hmm::internal::{Step, dirichlet_gain};

use crate::duration::DurationCounts;
use crate::error::in_range;
use crate::sum::Wanted;
use crate::{
    Duration, DurationReport, DurationTraining, Error, Node, Result, Segment, SegmentArc,
    SegmentModel, Shape, Training,
};

/// A node with fewer expected visits than this is left as it is.
const MIN_VISITS: f64 = 1e-6;

/// The statistics of a [`SegmentModel`]'s arcs and durations over some sequences.
///
/// [`SegmentModel::train`] is the short way. Use this to share emissions between models, to train
/// on more data than memory holds, or to split the work over machines.
///
/// ```
/// use birdsong_duration::{Duration, DurationTraining, SegmentModel, Training};
/// use birdsong_hmm::{DiagonalGaussians, Emissions, Trainable, nalgebra::DMatrix};
///
/// let row = |values: &[f64]| DMatrix::from_row_slice(1, values.len(), values);
/// let mut emissions = DiagonalGaussians::new(row(&[0.0, 9.0]), row(&[1.0, 1.0]))?;
/// let model = SegmentModel::chain([(0, Duration::self_loop(9.0)?), (1, Duration::self_loop(9.0)?)])?;
/// let training = Training { durations: DurationTraining::Mean, ..Training::default() };
///
/// let (mut counts, mut statistics) = (model.statistics(&training), emissions.accumulator());
/// let frames = row(&[0.3, -0.2, 0.1, 8.0, 8.4]);
/// model.accumulate(&mut counts, &emissions.source(&frames)?, |block, weights| {
///     emissions.accumulate(&mut statistics, frames.columns(block.start, block.len()), weights);
/// })?;
/// emissions.update(&statistics, &training.emissions)?;
/// let (model, _report) = model.updated(&counts, &training)?;
/// assert!((model.segments()[0].duration.mean() - 3.0).abs() < 1e-6);
/// # Ok::<(), birdsong_duration::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Statistics {
    log_likelihood: f64,
    frames: u64,
    has_lengths: bool,
    pub(crate) durations: Vec<DurationCounts>,
    /// Empty if arcs are frozen.
    pub(crate) arcs: Vec<f64>,
}

impl Statistics {
    /// The total log-likelihood of the sequences so far.
    pub fn log_likelihood(&self) -> f64 {
        self.log_likelihood
    }

    /// The total number of their frames.
    pub fn frames(&self) -> u64 {
        self.frames
    }

    /// Adds the statistics of other sequences, gathered for the same model and options.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        self.check_like(other)?;
        self.add(
            other.log_likelihood,
            other.frames,
            &other.durations,
            &other.arcs,
        );
        Ok(())
    }

    fn add(
        &mut self,
        log_likelihood: f64,
        frames: u64,
        durations: &[DurationCounts],
        arcs: &[f64],
    ) {
        self.log_likelihood += log_likelihood;
        self.frames = self.frames.saturating_add(frames);
        self.durations
            .iter_mut()
            .zip(durations)
            .for_each(|(sum, counts)| sum.add(counts, 1.0));
        self.arcs
            .iter_mut()
            .zip(arcs)
            .for_each(|(sum, count)| *sum += count);
    }

    fn check_like(&self, other: &Self) -> Result<()> {
        let layout = |counts: &Self| {
            let histograms: Vec<usize> =
                counts.durations.iter().map(|d| d.histogram.len()).collect();
            (counts.has_lengths, counts.arcs.len(), histograms)
        };
        if layout(self) == layout(other) {
            Ok(())
        } else {
            Err(Error::ForeignCounts)
        }
    }

    /// Checks the values, since the statistics may have been loaded from a file.
    fn check_counts(&self) -> Result<()> {
        let sums = self.durations.iter().flat_map(|d| {
            [&d.visits, &d.frames, &d.squares, &d.length_biased]
                .into_iter()
                .chain(&d.histogram)
        });
        sums.chain(&self.arcs)
            .try_for_each(|&count| in_range("a count", count, 0.0..=1e100).map(drop))
    }
}

impl SegmentModel {
    /// The statistics of no sequences, with room for what these options need.
    pub fn statistics(&self, training: &Training) -> Statistics {
        let is_parametric =
            |segment: &Segment| matches!(segment.duration.shape(), Shape::Parametric { .. });
        self.empty_counts(Wanted {
            arcs: training.arcs,
            lengths: match training.durations {
                DurationTraining::Frozen => false,
                DurationTraining::Mean => self.segments().iter().any(is_parametric),
                DurationTraining::Free => true,
            },
        })
    }

    fn empty_counts(&self, wanted: Wanted) -> Statistics {
        let counts = |duration: &Duration| {
            let mut counts = DurationCounts::default();
            if wanted.lengths && duration.has_histogram() {
                counts.histogram = vec![0.0; duration.states() + 1];
            }
            counts
        };
        Statistics {
            log_likelihood: 0.0,
            frames: 0,
            has_lengths: wanted.lengths,
            durations: self
                .segments()
                .iter()
                .map(|segment| counts(&segment.duration))
                .collect(),
            arcs: vec![0.0; if wanted.arcs { self.arcs().len() } else { 0 }],
        }
    }

    /// Adds one sequence to `statistics`, and returns its log-likelihood.
    ///
    /// `each_block` is given the frames in order, a block at a time, with each emission's share
    /// of each frame, as [`Trainable::accumulate`](birdsong_hmm::Trainable::accumulate) takes
    /// them. It is not called for an impossible sequence. Beyond 32 MiB, memory grows with the
    /// square root of the sequence's length.
    pub fn accumulate(
        &self,
        statistics: &mut Statistics,
        source: &(impl LogLikelihoods + ?Sized),
        mut each_block: impl FnMut(Range<usize>, &[f64]),
    ) -> Result<f64> {
        self.count(
            self,
            statistics,
            &source,
            source.emission_count(),
            &mut each_block,
        )
    }

    /// As [`accumulate`](Self::accumulate), where `each_block` gets `width` weights for each frame.
    /// The E-step runs on `reader`. That is this model, or a copy with an emission for each segment
    /// if labels have given each segment a row of `source`.
    pub(super) fn count(
        &self,
        reader: &Self,
        statistics: &mut Statistics,
        source: &dyn LogLikelihoods,
        width: usize,
        each_block: &mut dyn FnMut(Range<usize>, &[f64]),
    ) -> Result<f64> {
        let wanted = Wanted {
            arcs: !statistics.arcs.is_empty(),
            lengths: statistics.has_lengths,
        };
        statistics.check_like(&self.empty_counts(wanted))?;
        let mut weights = Vec::new();
        let found = reader.expectations(source, wanted, |block, occupancy| {
            weights.clear();
            weights.resize(block.len() * width, 0.0);
            for (weights, shares) in weights
                .chunks_exact_mut(width)
                .zip(occupancy.chunks_exact(self.segments().len()))
            {
                for (segment, share) in self.segments().iter().zip(shares) {
                    weights[segment.emission] += share;
                }
            }
            each_block(block, &weights);
        })?;
        statistics.add(
            found.log_likelihood,
            source.frame_count() as u64,
            &found.durations,
            &found.arcs,
        );
        Ok(found.log_likelihood)
    }

    /// The model with its arcs and durations re-estimated.
    ///
    /// Where a duration's number of states or its σ changes, it is matched to the expected
    /// moments, which may lower the likelihood slightly. [`train`](Self::train) checks for that.
    /// The prior of [`Training::relevance`] is this model.
    pub fn updated(
        &self,
        statistics: &Statistics,
        training: &Training,
    ) -> Result<(Self, DurationReport)> {
        let (model, report, _) = self.m_step(statistics, training, self, Step::Approximate)?;
        Ok((model, report))
    }

    fn check_training(&self, training: &Training) -> Result<()> {
        training.check()?;
        let mut frozen = training.frozen_durations.iter();
        match frozen.find(|&&segment| segment >= self.segments().len()) {
            Some(&segment) => Err(Error::UnknownNode(Node::Segment(segment))),
            None => Ok(()),
        }
    }

    /// The M-step. Returns the new model, its report, and the increase in the logarithm of the
    /// prior.
    pub(super) fn m_step(
        &self,
        counts: &Statistics,
        training: &Training,
        prior: &Self,
        step: Step,
    ) -> Result<(Self, DurationReport, f64)> {
        self.check_training(training)?;
        let gathered_for = |training: &Training| counts.check_like(&self.statistics(training));
        gathered_for(training).or_else(|_| gathered_for(&Training::of_everything()))?;
        counts.check_counts()?;
        let mut parts = self.parts().clone();
        let (mut report, mut gain) = (DurationReport::default(), 0.0);
        let mut frozen = vec![training.durations == DurationTraining::Frozen; parts.segments.len()];
        training
            .frozen_durations
            .iter()
            .for_each(|&segment| frozen[segment] = true);
        for (index, (segment, counts)) in
            parts.segments.iter_mut().zip(&counts.durations).enumerate()
        {
            if counts.visits < MIN_VISITS {
                report.unvisited.push(index);
            } else if !frozen[index] {
                let (mut counts, prior) = (counts.clone(), &prior.segments()[index].duration);
                if training.relevance > 0.0 {
                    counts.add(
                        &DurationCounts::of_one_visit(prior, counts.histogram.len()),
                        training.relevance,
                    );
                }
                let (duration, floored) = segment.duration.reestimated(&counts, training, step)?;
                if training.relevance > 0.0 {
                    gain += training.relevance
                        * segment.duration.log_prior_gain(&duration, prior, step);
                }
                segment.duration = duration;
                report.floored.extend(floored.then_some(index));
            }
        }
        let pseudo_counts =
            training.added_counts(prior.arcs().iter().map(|arc| arc.probability))?;
        if training.arcs {
            self.reestimate_arcs(&mut parts.arcs, &counts.arcs, &pseudo_counts);
        }
        let changes = pseudo_counts.iter().zip(self.arcs()).zip(&parts.arcs);
        gain += dirichlet_gain(
            changes.map(|((&count, old), new)| (count, old.probability, new.probability)),
        );
        Ok((parts.build()?, report, gain))
    }

    /// Gives each arc its share of the counts out of its node.
    fn reestimate_arcs(&self, arcs: &mut [SegmentArc], counts: &[f64], pseudo_counts: &[f64]) {
        let mut totals = vec![(0.0, 0.0); self.parts().node_count()];
        for ((arc, count), pseudo_count) in arcs.iter().zip(counts).zip(pseudo_counts) {
            let (seen, from_prior) = &mut totals[self.parts().index(arc.from)];
            *seen += count;
            *from_prior += pseudo_count;
        }
        for ((arc, count), pseudo_count) in arcs.iter_mut().zip(counts).zip(pseudo_counts) {
            let (seen, from_prior) = totals[self.parts().index(arc.from)];
            if seen >= MIN_VISITS {
                let share = (count + pseudo_count) / (seen + from_prior);
                arc.probability = if share.is_normal() {
                    share.min(1.0)
                } else {
                    0.0
                };
            }
        }
    }
}
