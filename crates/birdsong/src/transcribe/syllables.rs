//! Learns a chain of states for each syllable type from its marked examples. Each example is
//! divided evenly among the states, and then realigned once by Viterbi.

use birdsong_duration::{Duration, SegmentModel};
use birdsong_hmm::{DiagonalGaussians, Emissions};
use nalgebra::{DMatrix, DVector};

use super::features::DIMENSIONS;
use super::settings::FRAME_WEIGHT;
use crate::error::Result;
use crate::parallel;
use crate::quantile::quantile;
use crate::systems::chains::log_normal;

/// The most states in a chain. A syllable that would need more gets longer states.
pub(super) const MAX_STATES: usize = 40;
/// Each state's variance is shrunk towards the pooled variance, which has the weight of this many
/// frames.
const PRIOR_FRAMES: f64 = 300.0;
pub(super) const MIN_VARIANCE: f64 = 0.01;
/// A floor on the standard deviation of a state's log duration.
const MIN_SPREAD: f64 = 0.35;
/// A state may last at most this many times its median duration.
const MAX_STRETCH: f64 = 4.0;

/// The states of one syllable.
#[derive(Debug)]
pub(super) struct Chain {
    pub gaussians: DiagonalGaussians,
    pub durations: Vec<Duration>,
}

/// The examples of one syllable type, each with the boundaries of its states in frames.
#[derive(Clone)]
struct Alignment<'a> {
    examples: &'a [DMatrix<f64>],
    cuts: Vec<Vec<usize>>,
}

/// A chain for each list of examples. No list and no example is empty.
pub(super) fn learn(examples: &[Vec<DMatrix<f64>>], frames_per_state: usize) -> Result<Vec<Chain>> {
    let alignments: Vec<Alignment<'_>> = examples
        .iter()
        .map(|examples| Alignment::even(examples, frames_per_state))
        .collect();
    let chains = estimate(&alignments)?;
    let realign = |index: usize| alignments[index].realigned(&chains[index]);
    estimate(&parallel::map_indices(chains.len(), realign)?)
}

fn estimate(alignments: &[Alignment<'_>]) -> Result<Vec<Chain>> {
    let moments: Vec<Vec<Moments>> = alignments.iter().map(Alignment::moments).collect();
    let frames: f64 = moments.iter().flatten().map(|state| state.frames).sum();
    let pooled = moments
        .iter()
        .flatten()
        .map(|state| &state.scatter)
        .sum::<DVector<f64>>()
        / frames;
    let chain = |(alignment, moments): (&Alignment<'_>, &Vec<Moments>)| {
        let variance = |row: usize, state: usize| {
            let Moments {
                frames, scatter, ..
            } = &moments[state];
            ((scatter[row] + PRIOR_FRAMES * pooled[row]) / (frames + PRIOR_FRAMES))
                .max(MIN_VARIANCE)
        };
        let means = DMatrix::from_fn(DIMENSIONS, moments.len(), |row, state| {
            moments[state].mean[row]
        });
        let variances = DMatrix::from_fn(DIMENSIONS, moments.len(), variance);
        Ok(Chain {
            gaussians: DiagonalGaussians::new(means, variances)?,
            durations: (0..moments.len())
                .map(|state| alignment.duration(state))
                .collect::<Result<_>>()?,
        })
    };
    alignments.iter().zip(&moments).map(chain).collect()
}

struct Moments {
    frames: f64,
    mean: DVector<f64>,
    /// The sum of the squared deviations.
    scatter: DVector<f64>,
}

impl<'a> Alignment<'a> {
    /// Divides each example's frames evenly among the states. Every state gets frames from some
    /// example.
    fn even(examples: &'a [DMatrix<f64>], frames_per_state: usize) -> Self {
        let median =
            quantile(examples.iter().map(|example| example.ncols() as f64), 0.5).unwrap_or(1.0);
        let states = ((median / frames_per_state as f64).round() as usize).clamp(1, MAX_STATES);
        let cuts = |example: &DMatrix<f64>| {
            (0..=states)
                .map(|state| (state * example.ncols() + states / 2) / states)
                .collect()
        };
        Self {
            examples,
            cuts: examples.iter().map(cuts).collect(),
        }
    }

    fn realigned(&self, chain: &Chain) -> Result<Self> {
        let mut realigned = self.clone();
        let model = SegmentModel::chain(chain.durations.iter().cloned().enumerate())?;
        for (example, cuts) in self.examples.iter().zip(&mut realigned.cuts) {
            let logs = chain.gaussians.log_likelihoods(example)? * FRAME_WEIGHT;
            // An example too short or too long for the chain keeps its even cuts.
            if let Ok(path) = model.viterbi(&logs) {
                *cuts = [0]
                    .into_iter()
                    .chain(path.visits.iter().map(|visit| visit.end as usize))
                    .collect();
            }
        }
        Ok(realigned)
    }

    fn moments(&self) -> Vec<Moments> {
        let of_state = |state: usize| {
            let (mut frames, mut sum, mut squares) =
                (0.0, DVector::zeros(DIMENSIONS), DVector::zeros(DIMENSIONS));
            for (example, cuts) in self.examples.iter().zip(&self.cuts) {
                for frame in example
                    .columns_range(cuts[state]..cuts[state + 1])
                    .column_iter()
                {
                    frames += 1.0;
                    sum += frame;
                    squares.cmpy(1.0, &frame, &frame, 1.0);
                }
            }
            let mean = &sum / frames;
            Moments {
                frames,
                scatter: squares - sum.component_mul(&mean),
                mean,
            }
        };
        (0..self.cuts[0].len() - 1).map(of_state).collect()
    }

    fn duration(&self, state: usize) -> Result<Duration> {
        let logs = self
            .cuts
            .iter()
            .map(|cuts| ((cuts[state + 1] - cuts[state]).max(1) as f64).ln());
        let logs = DVector::from_iterator(self.cuts.len(), logs);
        let median = logs.mean().exp();
        log_normal(
            median,
            logs.variance().max(0.0).sqrt().max(MIN_SPREAD),
            1..(MAX_STRETCH * median) as usize + 1,
        )
    }
}
