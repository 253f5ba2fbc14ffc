//! What each duration model costs on this machine, and how close it comes to a Gaussian or to
//! some lengths.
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

use birdsong_hmm::rand::{SeedableRng, rngs::Xoshiro256PlusPlus};
use birdsong_hmm::scaled::LANES;
use birdsong_hmm::{DiagonalGaussians, Emissions, Hmm, Method, Sample, Trainable};
use nalgebra::DMatrix;

use crate::error::{at_most, in_range};
use crate::{
    Duration, DurationFit, DurationTraining, Family, Lengths, Node, Result, SegmentModel, Shape,
    Sigma, StackForm, Training,
};

/// The segments in a workload's chain, unless a [`Size`] says otherwise.
pub const SEGMENTS: usize = 4;

/// The longest mean. A stack's work grows with the square of the mean, and takes minutes at this
/// one.
const MAX_MEAN: f64 = 10_000.0;

/// The limits of a [`Size`], and of its states times its frames.
const MAX_SEGMENTS: f64 = 1000.0;
const MAX_FRAMES: f64 = 1e7;
const MAX_MILLIONS_OF_CELLS: usize = 20_000;

/// Runs are timed in batches of at least this many milliseconds, so that reading the clock costs
/// little in comparison.
const BATCH_MS: f64 = 0.1;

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

/// How large a [`Workload`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Size {
    /// The segments in its chain, up to 1000.
    pub segments: usize,
    /// The frames in its sequence, up to ten million. The chain then repeats until the sequence
    /// ends. With `None`, the sequence passes through the chain once.
    pub frames: Option<usize>,
}

impl Size {
    /// Whether it is within the limits.
    pub fn check(self) -> Result<()> {
        let (segments, frames) = (self.segments as f64, self.frames.unwrap_or(1) as f64);
        in_range("the number of segments", segments, 1.0..=MAX_SEGMENTS)?;
        in_range("the number of frames", frames, 1.0..=MAX_FRAMES).map(drop)
    }
}

/// A chain of segments with equal durations and two-dimensional Gaussian emissions, and one
/// sequence in which each segment lasts its mean duration.
#[derive(Debug, Clone)]
pub struct Workload {
    mean: f64,
    sigma: f64,
    distance: f64,
    model: SegmentModel,
    plain: Hmm<DiagonalGaussians>,
    frames: DMatrix<f64>,
}

/// The milliseconds of processor time that each [`Job`] takes on one core, scoring the emissions included.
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
    /// The member of the family that is nearest to that mean and σ.
    pub duration: Duration,
    /// The total variation distance, from 0 to 1, between that duration and the Gaussian, or the
    /// lengths that it was fitted to.
    pub distance: f64,
    /// The emitting states of the whole model.
    pub states: usize,
    /// The null states of its expansion.
    pub null_states: usize,
    /// The arcs of its expansion.
    pub arcs: usize,
    /// The bytes in which a forward pass keeps those states and their weights.
    pub bytes: usize,
    /// The length of the sequence.
    pub frames: usize,
    /// The times on the segment kernels.
    pub kernels: Times,
    /// The times when the model is expanded into a plain topology. Viterbi on that topology takes
    /// the best path through CSDM's sub-states, and so ignores the shape of its durations.
    pub topology: Times,
}

impl Workload {
    /// The workload for the member of `family` nearest to this mean and σ, both in frames.
    pub fn new(family: Family, mean: f64, sigma: f64) -> Result<Self> {
        let (segments, frames) = (SEGMENTS, None);
        Self::sized(family, mean, sigma, Size { segments, frames })
    }

    /// As [`new`](Self::new), of any size.
    pub fn sized(family: Family, mean: f64, sigma: f64, size: Size) -> Result<Self> {
        in_range("the mean of a workload", mean, 1.0..=MAX_MEAN)?;
        in_range("the σ of a workload", sigma, 1e-3..=10.0 * mean)?;
        let mut duration = Duration::nearest(family, mean, Sigma(sigma))?;
        if let Shape::ExtendedCsdm { states, enter, .. } = *duration.shape()
            && enter > 1.0 - 1e-9
        {
            // This extended CSDM equals plain CSDM, and has no skips to measure. With one more
            // state it has.
            duration = Duration::extended_csdm(mean, Sigma(sigma), states + 1).unwrap_or(duration);
        }
        let distance = distance(&duration, mean, sigma)?;
        Self::of(duration, [mean, sigma, distance], size)
    }

    /// The workload for a duration that was fitted to some lengths. Its chain always repeats,
    /// because no combination of a histogram's lengths may add up to exactly the length of the
    /// sequence.
    pub fn fitted(fit: &DurationFit, lengths: &Lengths, size: Size) -> Result<Self> {
        let mean = in_range("the mean length", lengths.mean(), 1.0..=MAX_MEAN)?;
        let frames = size
            .frames
            .or(Some(size.segments.saturating_mul(mean.round() as usize)));
        Self::of(
            fit.duration.clone(),
            [mean, lengths.sigma(), fit.distance],
            Size { frames, ..size },
        )
    }

    fn of(duration: Duration, [mean, sigma, distance]: [f64; 3], size: Size) -> Result<Self> {
        size.check()?;
        let (Size { segments, frames }, length) = (size, mean.round() as usize);
        let duration = if frames.is_some() {
            duration.without_skip()
        } else {
            duration
        };
        let mut builder = SegmentModel::builder();
        let (first, last) =
            builder.chain((0..segments).map(|emission| (emission, duration.clone())));
        builder
            .arc(Node::Start, first, 1.0)
            .arc(last, frames.map_or(Node::End, |_| first), 1.0);
        let (model, frames) = (builder.build()?, frames.unwrap_or(segments * length));
        let cells = model.states().saturating_mul(frames) / 1_000_000;
        at_most("millions of states × frames", cells, MAX_MILLIONS_OF_CELLS)?;
        let means = DMatrix::from_fn(2, segments, |_, emission| emission as f64);
        let emissions = DiagonalGaussians::new(means, DMatrix::repeat(2, segments, 1.0))?;
        let mut frames = DMatrix::zeros(2, frames);
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
        for (index, frame) in frames.as_mut_slice().chunks_exact_mut(2).enumerate() {
            emissions.sample(index / length % segments, &mut rng, frame);
        }
        let plain = Hmm::new(model.expand(StackForm::default())?.topology, emissions)?;
        Ok(Self {
            mean,
            sigma,
            distance,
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

    /// Times every job, on the segment kernels and on the plain topology.
    pub fn measure(&self) -> Result<Cost> {
        let (topology, duration) = (self.plain.topology(), &self.model.segments()[0].duration);
        Ok(Cost {
            mean: self.mean,
            sigma: self.sigma,
            duration: duration.clone(),
            distance: self.distance,
            states: self.model.states(),
            null_states: topology.state_count() - topology.emitting_count(),
            arcs: topology.arcs().len(),
            bytes: self.model.sum_plan().bytes(),
            frames: self.frames.ncols(),
            kernels: times(|job| self.run_kernels(job))?,
            topology: times(|job| self.run_topology(job))?,
        })
    }
}

/// The processor time of this thread, in seconds. Where the system does not provide that, it is the
/// elapsed time.
#[doc(hidden)]
pub fn processor_seconds() -> f64 {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    {
        let time = rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime);
        time.tv_sec as f64 + 1e-9 * time.tv_nsec as f64
    }
    #[cfg(not(any(target_os = "linux", target_os = "macos")))]
    {
        use std::{sync::LazyLock, time::Instant};
        static START: LazyLock<Instant> = LazyLock::new(Instant::now);
        START.elapsed().as_secs_f64()
    }
}

/// Repeats `run` for about `budget` milliseconds, and returns its shortest time.
fn least_ms(run: &dyn Fn() -> Result<f64>, budget: f64) -> Result<f64> {
    let (mut best, mut spent, mut runs) = (f64::INFINITY, 0.0, 1);
    // The first run includes compiling the model for the kernels. So there is a second run, unless
    // the job is so slow that this hardly adds to it.
    while spent < budget || (spent == best && best < 10.0 * budget) {
        let start = processor_seconds();
        (0..runs).try_for_each(|_| black_box(run()).map(drop))?;
        match (processor_seconds() - start) * 1e3 {
            taken if taken < BATCH_MS => runs *= 2,
            taken => (best, spent) = (best.min(taken / f64::from(runs)), spent + taken),
        }
    }
    Ok(best)
}

fn times(run: impl Fn(Job) -> Result<f64>) -> Result<Times> {
    Ok(Times {
        forward_ms: least_ms(&|| run(Job::Forward), REPEAT_MS)?,
        viterbi_ms: least_ms(&|| run(Job::Viterbi), REPEAT_MS)?,
        train_ms: least_ms(&|| run(Job::Train), REPEAT_MS)?,
    })
}

/// The mean duration, in frames, from which a job takes less time with CSDM than with a Ferguson
/// stack on this machine, if σ is `share` times the mean.
///
/// Means are tried from 1024 frames down, each about 0.7 times the one before, for as long as CSDM
/// saves at least a tenth of the time. The result is `None` if it does not at 1024.
pub fn break_even(job: Job, share: f64, segments: usize) -> Result<Option<usize>> {
    in_range("σ as a share of the mean", share, 0.0..=f64::MAX)?;
    // The kernels take four segments at once, so more would slow both models alike.
    let (segments, frames) = (segments.min(LANES), None);
    let (mut shortest, size) = (None, Size { segments, frames });
    for mean in (2..=20)
        .rev()
        .map(|power| 2f64.powf(f64::from(power) / 2.0).round())
    {
        let [stack, compound] = [Family::Ferguson, Family::Csdm].map(|family| {
            let workload =
                Workload::sized(family, mean, (share * mean).clamp(1e-3, 5.0 * mean), size)?;
            least_ms(&|| workload.run_kernels(job), REPEAT_MS / 5.0)
        });
        if compound? > 0.9 * stack? {
            break;
        }
        shortest = Some(mean as usize);
    }
    Ok(shortest)
}

/// The total variation distance from a Gaussian that is sampled at 1, 2, 3, … frames. That is one
/// minus the overlap of the two pmfs.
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
    fn the_break_even_is_found_for_the_largest_size() {
        assert_eq!(break_even(Job::Viterbi, 0.1, 1000).err(), None);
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
