//! Places for EM to start from, for any model.
//!
//! A start deals the frames out among the emissions, and lets each learn from its share. So it
//! needs to know nothing of their families.

use nalgebra::DMatrix;
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;

use crate::emission::moments::Moments;
use crate::parallel::blocks;
use crate::{Dynamics, Frames, KMeans, Model, Result, Trainable, Update};

/// Updates on the same shares, for families that do not reach their estimate in one.
const UPDATES: usize = 2;
/// A level is a mean over up to so many frames either way.
const MAX_REACH: usize = 8;

/// The emitted frames of all sequences, in the forms by which a start assigns them to states. A
/// missing value counts as an average one.
pub(super) struct Features<'a> {
    pub sequences: Vec<Frames<'a>>,
    /// Each row with mean 0 and variance 1.
    standardised: DMatrix<f64>,
    /// Each value's rank in its row, from 0 to 1, which no outlier can distort.
    pub ranks: DMatrix<f64>,
    /// For each row, the frames from its least value to its largest.
    pub orders: Vec<Vec<usize>>,
    /// How far through its sequence each frame is, from 0 to 1.
    pub progress: Vec<f64>,
}

impl<'a> Features<'a> {
    pub fn new(sequences: Vec<Frames<'a>>) -> Result<Self> {
        let mut standardised = crate::emission::join(sequences.iter().copied())?;
        let (mut ranks, mut orders) = (standardised.map(|_| 0.5), Vec::new());
        for (mut values, mut ranks) in standardised.row_iter_mut().zip(ranks.row_iter_mut()) {
            let all = values.iter().copied().zip(0..);
            let (mut sorted, missing): (Vec<_>, Vec<_>) = all.partition(|pair| pair.0.is_finite());
            sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
            let mut moments = Moments::default();
            sorted
                .iter()
                .for_each(|&(value, _)| moments.add(value, 1.0));
            let (sigma, mut below) = ((moments.scatter / moments.weight).sqrt(), 0.0);
            values.fill(0.0);
            for equal in sorted.chunk_by(|a, b| a.0 == b.0).filter(|_| sigma > 0.0) {
                let rank = (below + equal.len() as f64 / 2.0) / moments.weight;
                below += equal.len() as f64;
                for &(value, t) in equal {
                    (values[t], ranks[t]) = ((value - moments.mean()) / sigma, rank);
                }
            }
            let (low, high) = sorted.split_at(sorted.len() / 2);
            orders.push(
                low.iter()
                    .chain(&missing)
                    .chain(high)
                    .map(|pair| pair.1)
                    .collect(),
            );
        }
        let progress = |frames: &Frames<'_>| {
            let length = frames.ncols();
            (0..length).map(move |t| (t as f64 + 0.5) / length as f64)
        };
        Ok(Self {
            standardised,
            ranks,
            orders,
            progress: sequences.iter().flat_map(progress).collect(),
            sequences,
        })
    }

    /// Each frame but the first of a sequence.
    pub fn followers(&self) -> impl Iterator<Item = usize> {
        (1..self.progress.len()).filter(|&t| self.progress[t] > self.progress[t - 1])
    }

    /// The mean rank around each frame in one row, over `reach` frames either way. That tells
    /// states apart which last, but whose values overlap.
    fn levels(&self, row: usize, reach: usize) -> impl Iterator<Item = f64> {
        let (frames, mut sums) = (self.progress.len(), vec![0.0]);
        (0..frames).for_each(|t| sums.push(sums[t] + self.ranks[(row, t)]));
        (0..frames).map(move |t| {
            let (first, end) = (t.saturating_sub(reach), frames.min(t + reach + 1));
            (sums[end] - sums[first]) / (end - first) as f64
        })
    }

    /// The frames in the order of their [`levels`](Self::levels).
    pub fn order_by_level(&self, row: usize, rng: &mut Xoshiro256PlusPlus) -> Vec<usize> {
        let levels = self.levels(row, rng.random_range(1..=MAX_REACH));
        // The bits of a positive number sort as it does.
        let mut levels = Vec::from_iter(levels.map(f64::to_bits).zip(0..));
        levels.sort_unstable();
        levels.into_iter().map(|(_, t)| t).collect()
    }

    /// How often each label (row) is followed by each (column).
    pub fn switches(&self, labels: &[usize], count: usize) -> DMatrix<f64> {
        let mut switches = DMatrix::zeros(count, count);
        self.followers()
            .for_each(|t| switches[(labels[t - 1], labels[t])] += 1.0);
        switches
    }
}

/// An emission for each frame.
pub(super) struct Start {
    pub labels: Vec<usize>,
    /// The row by which a mixture deals its frames on to its components.
    pub row: usize,
    /// The share of each frame that is spread over all emissions, so that none rules a value out.
    pub leak: f64,
    /// A pseudo-count for each self-loop, as a multiple of the frames of an average state.
    pub staying: f64,
    /// Whether durations too are taken from the labels.
    pub afresh: bool,
}

/// The clusters of k-means, numbered in the order of their first row.
fn clusters(features: &DMatrix<f64>, count: usize, seed: u64) -> Result<Vec<usize>> {
    let kmeans = KMeans {
        seed,
        tolerance: 1e-2,
        ..KMeans::new(count.min(features.ncols()))
    };
    let codebook = kmeans.fit(features)?;
    let centres = codebook.centres().row(0);
    let rank = |cluster: usize| {
        (0..centres.len())
            .filter(|&other| (centres[other], other) < (centres[cluster], cluster))
            .count()
    };
    let ranks: Vec<usize> = (0..centres.len()).map(rank).collect();
    Ok(Vec::from_iter(
        codebook
            .assign(features)?
            .into_iter()
            .map(|cluster| ranks[cluster]),
    ))
}

/// Cuts keys from 0 to 1 into bands, whose widths are in proportion to `widths`.
fn bands(keys: impl Iterator<Item = f64>, widths: &[f64]) -> Vec<usize> {
    let (total, mut sum) = (widths.iter().sum::<f64>(), 0.0);
    let edges = Vec::from_iter(widths[..widths.len() - 1].iter().map(|width| {
        sum += width;
        sum / total
    }));
    keys.map(|key| edges.partition_point(|&edge| edge <= key))
        .collect()
}

/// Each frame's rank among the frames that have its label, from 0 to 1.
pub(super) fn ranks_by_label(labels: &[usize], count: usize, order: &[usize]) -> Vec<f64> {
    let (mut sizes, mut ranks) = (vec![0.0; count], vec![0.0; labels.len()]);
    for &t in order {
        ranks[t] = sizes[labels[t]] + 0.5;
        sizes[labels[t]] += 1.0;
    }
    ranks
        .iter_mut()
        .zip(labels)
        .for_each(|(rank, &label)| *rank /= sizes[label]);
    ranks
}

impl Start {
    pub fn of(labels: Vec<usize>, leak: f64) -> Self {
        Self {
            labels,
            row: 0,
            leak,
            staying: 0.0,
            afresh: false,
        }
    }

    /// The start with this number.
    pub fn new(
        features: &Features<'_>,
        count: usize,
        number: usize,
        rng: &mut Xoshiro256PlusPlus,
    ) -> Result<Self> {
        let (even, frames) = (vec![1.0; count], features.progress.len());
        let uneven: Vec<f64> = (0..count).map(|_| rng.random_range(0.15..1.0)).collect();
        let row = rng.random_range(0..features.ranks.nrows());
        let ranks = features.ranks.row(row);
        // States may differ in level, in spread, or only in when they occur.
        let labels = match (number, number % 6) {
            (0 | 9, _) => clusters(&features.standardised, count, rng.random())?,
            (1, _) => bands(features.ranks.row(0).iter().copied(), &even),
            (2, _) => bands(features.progress.iter().copied(), &even),
            (_, 0) => clusters(&features.ranks, count, rng.random())?,
            (_, 2) => {
                let (rows, reach) = (features.ranks.nrows(), rng.random_range(1..=MAX_REACH));
                let levels = (0..rows).flat_map(|row| features.levels(row, reach));
                let levels = DMatrix::from_vec(frames, rows, levels.collect()).transpose();
                clusters(&levels, count, rng.random())?
            }
            (_, 3) => {
                let ranks = ranks_by_label(&vec![0; frames], 1, &features.order_by_level(row, rng));
                bands(ranks.into_iter(), &uneven)
            }
            (_, 1) => bands(ranks.iter().copied(), &uneven),
            (_, 4) => bands(ranks.iter().map(|rank| (2.0 * rank - 1.0).abs()), &uneven),
            _ => {
                let length = frames.div_ceil(count * rng.random_range(2..12));
                let draws: Vec<usize> = (0..frames.div_ceil(length))
                    .map(|_| rng.random_range(0..count))
                    .collect();
                (0..frames).map(|t| draws[t / length]).collect()
            }
        };
        Ok(Self {
            labels,
            row,
            staying: rng.random_range(-2.0f64..4.0).max(0.0),
            leak: if number == 0 {
                0.0
            } else {
                rng.random_range(0.01..0.1)
            },
            afresh: number.is_multiple_of(2),
        })
    }

    /// Renumbers the labels so that few of their switches are forbidden, and says whether that
    /// changed any. A switch that is forbidden now counts as seen `doubt` times more.
    pub fn avoid(
        &mut self,
        features: &Features<'_>,
        forbidden: &[(usize, usize)],
        count: usize,
        doubt: f64,
        rng: &mut Xoshiro256PlusPlus,
    ) -> bool {
        if forbidden.is_empty() {
            return false;
        }
        let mut switches = features.switches(&self.labels, count);
        forbidden.iter().for_each(|&cell| switches[cell] += doubt);
        // For each state, the label that it takes.
        let mut takes = Vec::from_iter(0..count);
        let cost = |takes: &[usize]| -> f64 {
            forbidden
                .iter()
                .map(|&(from, to)| switches[(takes[from], takes[to])])
                .sum()
        };
        let present = cost(&takes);
        let mut least = present;
        for _ in 0..(8 * count * count).min((1 << 18) / forbidden.len()) {
            let (from, to) = forbidden[rng.random_range(0..forbidden.len())];
            let swaps = [from, to].map(|state| (state, rng.random_range(0..count)));
            swaps.iter().for_each(|&(a, b)| takes.swap(a, b));
            match cost(&takes) {
                cost if cost < least => least = cost,
                _ => swaps.iter().rev().for_each(|&(a, b)| takes.swap(a, b)),
            }
        }
        let mut states = vec![0; count];
        (0..count).for_each(|state| states[takes[state]] = state);
        self.labels
            .iter_mut()
            .for_each(|label| *label = states[*label]);
        least < present
    }

    /// The emissions after learning from their shares of the frames.
    pub fn emissions<E: Trainable + Clone>(
        &self,
        emissions: &E,
        features: &Features<'_>,
        options: &Update,
    ) -> Result<E> {
        let (mut emissions, mut weights) = (emissions.clone(), Vec::new());
        let count = emissions.count();
        let ranks = ranks_by_label(&self.labels, count, &features.orders[self.row]);
        for _ in 0..UPDATES {
            let (mut accumulator, mut dealt) = (emissions.accumulator(), 0..0);
            for (_, block) in (features.sequences.iter()).flat_map(|frames| blocks(frames, count)) {
                dealt = dealt.end..dealt.end + block.ncols();
                weights.clear();
                weights.resize(block.ncols() * count, self.leak / count as f64);
                for (weights, &label) in weights
                    .chunks_exact_mut(count)
                    .zip(&self.labels[dealt.clone()])
                {
                    weights[label] += 1.0 - self.leak;
                }
                emissions.accumulate_start(
                    &mut accumulator,
                    block,
                    &weights,
                    &ranks[dealt.clone()],
                );
            }
            emissions.update(&accumulator, options)?;
        }
        Ok(emissions)
    }

    /// A model of the shape of `like` that follows from the labels.
    pub fn model<D: Dynamics, E: Trainable + Clone>(
        &self,
        like: &Model<D, E>,
        features: &Features<'_>,
        options: &Update,
    ) -> Result<Model<D, E>> {
        let count = like.emissions.count();
        let share = self.labels.len() as f64 / count as f64;
        let mut switches = features.switches(&self.labels, count);
        switches.add_scalar_mut(0.05 * share / count as f64);
        (0..count).for_each(|state| switches[(state, state)] += self.staying * share);
        let dynamics = like.dynamics.restarted(&switches, self.afresh)?;
        Ok(like.with_parts(
            dynamics,
            self.emissions(&like.emissions, features, options)?,
        ))
    }
}
