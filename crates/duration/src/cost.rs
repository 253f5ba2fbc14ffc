//! What each duration model costs on this machine, and how close it comes to a Gaussian.
//!
//! ```
//! use birdsong_duration::{Family, cost::Workload};
//!
//! let stack = Workload::new(Family::Ferguson, 50.0, 5.0)?.measure()?;
//! let compound = Workload::new(Family::Csdm, 50.0, 5.0)?.measure()?;
//! assert!(compound.states < stack.states && compound.distance > stack.distance);
//! # Ok::<(), birdsong_duration::Error>(())
//! ```

use std::hint::black_box;
use std::time::Instant;

use birdsong_hmm::rand::{SeedableRng, rngs::Xoshiro256PlusPlus};
use birdsong_hmm::{DiagonalGaussians, Emissions, Hmm, Method, Sample, Trainable};
use nalgebra::DMatrix;

use crate::error::in_range;
use crate::{
    Duration, DurationTraining, Family, Result, SegmentModel, Shape, Sigma, StackForm, Training,
};

/// The segments in a workload's chain.
pub const SEGMENTS: usize = 4;

/// A stack's work grows with the square of the mean, and takes minutes at this one.
const MAX_MEAN: f64 = 10_000.0;

/// A job is repeated for this many milliseconds, and its best time counts.
const REPEAT_MS: f64 = 10.0;

/// The algorithms that are timed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Job {
    /// The log-likelihood.
    Forward,
    /// The best path.
    Viterbi,
    /// One step of Baum-Welch on the emissions and the mean durations.
    Train,
}

impl Job {
    /// Every job.
    pub const ALL: [Self; 3] = [Self::Forward, Self::Viterbi, Self::Train];
}

/// A chain of [`SEGMENTS`] equal durations with two-dimensional Gaussian emissions, and one
/// sequence in which each lasts its mean.
#[derive(Debug, Clone)]
pub struct Workload {
    mean: f64,
    sigma: f64,
    model: SegmentModel,
    plain: Hmm<DiagonalGaussians>,
    frames: DMatrix<f64>,
}

/// The milliseconds that each [`Job`] takes on one core, scoring the emissions included.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Times {
    /// See [`Job::Forward`].
    pub forward_ms: f64,
    /// See [`Job::Viterbi`].
    pub viterbi_ms: f64,
    /// See [`Job::Train`].
    pub train_ms: f64,
}

/// The measurements of one [`Workload`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Cost {
    /// The mean asked for, in frames.
    pub mean: f64,
    /// The σ asked for, in frames.
    pub sigma: f64,
    /// The nearest duration that the family has.
    pub duration: Duration,
    /// The total variation distance, from 0 to 1, between that duration and the Gaussian.
    pub distance: f64,
    /// The emitting states of the whole model.
    pub states: usize,
    /// The null states of its expansion.
    pub null_states: usize,
    /// The arcs of its expansion.
    pub arcs: usize,
    /// The length of the sequence.
    pub frames: usize,
    /// The times on the segment kernels.
    pub kernels: Times,
    /// The times as a plain topology. There, Viterbi on a compound ignores its durations.
    pub topology: Times,
}

impl Workload {
    /// The workload for the member of `family` nearest to this mean and σ, both in frames.
    pub fn new(family: Family, mean: f64, sigma: f64) -> Result<Self> {
        in_range("the mean of a workload", mean, 1.0..=MAX_MEAN)?;
        in_range("the σ of a workload", sigma, 1e-3..=mean)?;
        let mut duration = Duration::nearest(family, mean, Sigma(sigma))?;
        if let Shape::ExtendedCsdm { states, enter, .. } = *duration.shape()
            && enter > 1.0 - 1e-9
        {
            // That is plain CSDM again, with no skips to measure. One more state brings them back.
            duration = Duration::extended_csdm(mean, Sigma(sigma), states + 1).unwrap_or(duration);
        }
        let model =
            SegmentModel::chain((0..SEGMENTS).map(|emission| (emission, duration.clone())))?;
        let means = DMatrix::from_fn(2, SEGMENTS, |_, emission| emission as f64);
        let emissions = DiagonalGaussians::new(means, DMatrix::repeat(2, SEGMENTS, 1.0))?;
        let length = mean.round() as usize;
        let mut frames = DMatrix::zeros(2, SEGMENTS * length);
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
        for (index, frame) in frames.as_mut_slice().chunks_exact_mut(2).enumerate() {
            emissions.sample(index / length, &mut rng, frame);
        }
        let plain = Hmm::new(model.expand(StackForm::default())?.topology, emissions)?;
        Ok(Self {
            mean,
            sigma,
            model,
            plain,
            frames,
        })
    }

    /// Runs a job on the segment kernels, and returns the log-probability that it found.
    pub fn run_kernels(&self, job: Job) -> Result<f64> {
        let (model, emissions) = (&self.model, self.plain.emissions());
        let source = emissions.source(&self.frames)?;
        match job {
            Job::Forward => model.log_likelihood(&source),
            Job::Viterbi => Ok(model.viterbi(&source)?.log_probability),
            Job::Train => {
                let training = Training {
                    durations: DurationTraining::Mean,
                    ..Training::default()
                };
                let (mut counts, mut statistics) =
                    (model.statistics(&training), emissions.accumulator());
                model.accumulate(&mut counts, &source, |block, weights| {
                    emissions.accumulate(
                        &mut statistics,
                        self.frames.columns(block.start, block.len()),
                        weights,
                    );
                })?;
                emissions.clone().update(&statistics, &training.emissions)?;
                black_box(model.updated(&counts, &training)?);
                Ok(counts.log_likelihood())
            }
        }
    }

    /// Runs a job on the expansion, and returns the log-probability that it found.
    pub fn run_topology(&self, job: Job) -> Result<f64> {
        Ok(match job {
            Job::Forward => self.plain.log_likelihood(&self.frames)?,
            Job::Viterbi => self.plain.viterbi(&self.frames)?.log_probability,
            Job::Train => {
                let mut statistics = self.plain.statistics();
                self.plain
                    .accumulate(&mut statistics, &self.frames, Method::BaumWelch)?;
                self.plain
                    .clone()
                    .update(&statistics, &Default::default())?;
                statistics.log_likelihood()
            }
        })
    }

    /// Times every job both ways.
    pub fn measure(&self) -> Result<Cost> {
        let (topology, duration) = (self.plain.topology(), &self.model.segments()[0].duration);
        Ok(Cost {
            mean: self.mean,
            sigma: self.sigma,
            duration: duration.clone(),
            distance: distance(duration, self.mean, self.sigma)?,
            states: self.model.states(),
            null_states: topology.state_count() - topology.emitting_count(),
            arcs: topology.arcs().len(),
            frames: self.frames.ncols(),
            kernels: times(|job| self.run_kernels(job))?,
            topology: times(|job| self.run_topology(job))?,
        })
    }
}

fn times(run: impl Fn(Job) -> Result<f64>) -> Result<Times> {
    let best = |job: Job| -> Result<f64> {
        let (mut best, mut spent) = (f64::INFINITY, 0.0);
        // A model's first run also lays it out, which only a slow job can afford to count.
        while spent < REPEAT_MS || (spent == best && best < 10.0 * REPEAT_MS) {
            let start = Instant::now();
            black_box(run(job)?);
            let taken = start.elapsed().as_secs_f64() * 1e3;
            (best, spent) = (best.min(taken), spent + taken);
        }
        Ok(best)
    };
    Ok(Times {
        forward_ms: best(Job::Forward)?,
        viterbi_ms: best(Job::Viterbi)?,
        train_ms: best(Job::Train)?,
    })
}

/// The total variation distance from a Gaussian sampled at one frame and more: one minus the
/// probability that the two share.
///
/// ```
/// # use birdsong_duration::{Duration, Sigma, cost::distance};
/// // More sub-states make extended CSDM less skewed.
/// let with = |states| distance(&Duration::extended_csdm(10.0, Sigma(2.5), states)?, 10.0, 2.5);
/// assert!(with(7)? > 0.09 && with(20)? < 0.02);
/// # Ok::<(), birdsong_duration::Error>(())
/// ```
pub fn distance(duration: &Duration, mean: f64, sigma: f64) -> Result<f64> {
    let states = (mean + 8.0 * sigma).ceil() as usize;
    let gaussian = Duration::new(Shape::Gaussian {
        centre: mean,
        spread: sigma,
        states,
    })?;
    let shared = duration
        .pmf_iter()
        .zip(gaussian.pmf_iter())
        .take(states + 1)
        .map(|(a, b)| a.min(b));
    Ok((1.0 - shared.sum::<f64>()).max(0.0))
}

#[cfg(test)]
mod tests {
    use super::*;
    use approx::assert_relative_eq;

    #[test]
    fn both_ways_do_the_same_work() {
        for family in Family::ALL {
            let workload = Workload::new(family, 40.0, 4.0).unwrap();
            let run = |job| {
                (
                    workload.run_kernels(job).unwrap(),
                    workload.run_topology(job).unwrap(),
                )
            };
            for (kernels, topology) in [run(Job::Forward), run(Job::Train)] {
                assert_relative_eq!(kernels, topology, max_relative = 1e-12);
            }
            let (segments, states) = run(Job::Viterbi);
            match family {
                Family::SelfLoop | Family::Ferguson => {
                    assert_relative_eq!(segments, states, max_relative = 1e-12)
                }
                Family::Csdm | Family::ExtendedCsdm => assert!(segments > states + 10.0),
            }
        }
    }

    #[test]
    fn a_fixed_duration_shares_only_the_peak_of_a_gaussian() {
        let fixed = Duration::csdm_with_states(50.0, 50).unwrap();
        let peak = 1.0 / (2.0 * std::f64::consts::TAU.sqrt());
        assert_relative_eq!(
            distance(&fixed, 50.0, 2.0).unwrap(),
            1.0 - peak,
            epsilon = 1e-12
        );
    }
}
