//! Places for EM to start from, for any emissions.
//!
//! A start deals the frames out among the emissions, and lets each learn from its share. So it
//! needs to know nothing of their families.

use nalgebra::DMatrix;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::emission::moments::Moments;
use crate::parallel::blocks;
use crate::{Frames, KMeans, Result, Trainable, Update};

/// Updates on the same shares, for families that do not reach their estimate in one.
const UPDATES: usize = 3;

/// The frames of all sequences, in the forms that are dealt by. A missing value is in the middle.
pub(super) struct Features {
    /// Each row with mean 0 and variance 1.
    standardised: DMatrix<f64>,
    /// Each value's rank in its row, from 0 to 1, which no outlier can distort.
    ranks: DMatrix<f64>,
    /// How far through its sequence each frame is, from 0 to 1.
    progress: Vec<f64>,
}

impl Features {
    pub fn new(sequences: &[Frames<'_>]) -> Result<Self> {
        let mut standardised = crate::emission::join(sequences.iter().copied())?;
        let mut ranks = standardised.clone();
        for (mut values, mut ranks) in standardised.row_iter_mut().zip(ranks.row_iter_mut()) {
            let mut sorted: Vec<f64> = values
                .iter()
                .copied()
                .filter(|value| value.is_finite())
                .collect();
            sorted.sort_by(f64::total_cmp);
            let mut moments = Moments::default();
            sorted.iter().for_each(|&value| moments.add(value, 1.0));
            let sigma = (moments.scatter / moments.weight).sqrt();
            for (value, rank) in values.iter_mut().zip(ranks.iter_mut()) {
                if value.is_finite() && sigma > 0.0 {
                    let twice = sorted.partition_point(|other| other < value)
                        + sorted.partition_point(|other| other <= value);
                    (*value, *rank) = (
                        (*value - moments.mean()) / sigma,
                        twice as f64 / (2.0 * moments.weight),
                    );
                } else {
                    (*value, *rank) = (0.0, 0.5);
                }
            }
        }
        let progress = |frames: &Frames<'_>| {
            let length = frames.ncols();
            (0..length).map(move |t| (t as f64 + 0.5) / length as f64)
        };
        Ok(Self {
            standardised,
            ranks,
            progress: sequences.iter().flat_map(progress).collect(),
        })
    }
}

/// An emission for each frame, and the transitions that go with that.
#[derive(Clone, Debug)]
pub struct Start {
    labels: Vec<usize>,
    /// Each frame's rank among those of its label, from 0 to 1.
    ranks: Vec<f64>,
    /// The share of each frame that is spread over all emissions, so that none rules a value out.
    leak: f64,
    /// How often each emission (row) is followed by each (column), smoothed to be above 0.
    pub transitions: DMatrix<f64>,
    /// Its place among the starts.
    pub number: usize,
}

/// The clusters of k-means, numbered in the order of their first row.
fn clusters(features: &DMatrix<f64>, count: usize, seed: u64) -> Result<Vec<usize>> {
    let codebook = KMeans {
        seed,
        ..KMeans::new(count.min(features.ncols()))
    }
    .fit(features)?;
    let centres = codebook.centres().row(0);
    let rank = |cluster: usize| {
        (0..centres.len())
            .filter(|&other| (centres[other], other) < (centres[cluster], cluster))
            .count()
    };
    let ranks: Vec<usize> = (0..centres.len()).map(rank).collect();
    Ok(codebook
        .assign(features)?
        .into_iter()
        .map(|cluster| ranks[cluster])
        .collect())
}

/// Cuts keys from 0 to 1 into bands, whose widths are in proportion to `widths`.
fn bands(keys: impl Iterator<Item = f64>, widths: &[f64]) -> Vec<usize> {
    let total: f64 = widths.iter().sum();
    keys.map(|key| crate::vector::pick(widths.iter().copied(), key * total))
        .collect()
}

/// Each frame's rank by `key` among the frames that have its label.
fn ranks_by_label(labels: &[usize], count: usize, key: &dyn Fn(usize) -> f64) -> Vec<f64> {
    let (mut members, mut ranks) = (vec![Vec::new(); count], vec![0.0; labels.len()]);
    (labels.iter().enumerate()).for_each(|(t, &label)| members[label].push(t));
    for frames in &mut members {
        frames.sort_by(|&a, &b| key(a).total_cmp(&key(b)));
        for (place, &t) in frames.iter().enumerate() {
            ranks[t] = (place as f64 + 0.5) / frames.len() as f64;
        }
    }
    ranks
}

impl Start {
    pub(super) fn new(features: &Features, count: usize, number: usize, seed: u64) -> Result<Self> {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed ^ (number as u64).rotate_right(24));
        let (even, frames) = (vec![1.0; count], features.progress.len());
        let uneven: Vec<f64> = (0..count).map(|_| rng.random_range(0.15..1.0)).collect();
        let ranks = features
            .ranks
            .row(rng.random_range(0..features.ranks.nrows()));
        // States may differ in level, in spread, or only in when they occur.
        let labels = match (number, number % 6) {
            (0, _) => clusters(&features.standardised, count, rng.random())?,
            (1, _) => bands(features.ranks.row(0).iter().copied(), &even),
            (2, _) => bands(features.progress.iter().copied(), &even),
            (_, 0) => clusters(&features.ranks, count, rng.random())?,
            (_, 1 | 3) => bands(ranks.iter().copied(), &uneven),
            (_, 4) => bands(ranks.iter().map(|rank| (2.0 * rank - 1.0).abs()), &uneven),
            _ => {
                let length = frames.div_ceil(count * rng.random_range(2..12));
                let draws: Vec<usize> = (0..frames.div_ceil(length))
                    .map(|_| rng.random_range(0..count))
                    .collect();
                (0..frames).map(|t| draws[t / length]).collect()
            }
        };
        let share = frames as f64 / count as f64;
        let (smoothing, staying) = (
            0.05 * share / count as f64,
            share * rng.random_range(-2.0f64..4.0).max(0.0),
        );
        let mut transitions = DMatrix::from_fn(count, count, |from, to| {
            smoothing + if from == to { staying } else { 0.0 }
        });
        labels
            .windows(2)
            .for_each(|pair| transitions[(pair[0], pair[1])] += 1.0);
        let leak = if number == 0 {
            0.0
        } else {
            rng.random_range(0.01..0.1)
        };
        Ok(Self {
            ranks: ranks_by_label(&labels, count, &|t| ranks[t]),
            labels,
            leak,
            transitions,
            number,
        })
    }

    /// The emissions after learning from their shares of the frames.
    pub fn emissions<E: Trainable + Clone>(
        &self,
        emissions: &E,
        sequences: &[Frames<'_>],
        options: &Update,
    ) -> Result<E> {
        let (mut emissions, mut weights) = (emissions.clone(), Vec::new());
        let count = emissions.count();
        for _ in 0..UPDATES {
            let (mut accumulator, mut dealt) = (emissions.accumulator(), 0..0);
            for (_, block) in sequences.iter().flat_map(|frames| blocks(frames, count)) {
                dealt = dealt.end..dealt.end + block.ncols();
                let (labels, ranks) = (&self.labels[dealt.clone()], &self.ranks[dealt.clone()]);
                weights.clear();
                weights.resize(block.ncols() * count, self.leak / count as f64);
                for (weights, &label) in weights.chunks_exact_mut(count).zip(labels) {
                    weights[label] += 1.0 - self.leak;
                }
                emissions.accumulate_start(&mut accumulator, block, &weights, ranks);
            }
            emissions.update(&accumulator, options)?;
        }
        Ok(emissions)
    }
}
