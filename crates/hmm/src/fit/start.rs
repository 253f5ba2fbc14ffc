//! Starting values for EM, for any model.
//!
//! A start assigns each frame to an emission, and estimates every emission from its frames. So it
//! needs to know nothing of their families.

use nalgebra::DMatrix;
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;

use crate::emission::moments::Moments;
use crate::parallel::blocks;
use crate::{Dynamics, Frames, KMeans, Model, Result, Trainable, Update};

/// How often the emissions are updated on one assignment. Some families need more than one update
/// to reach their estimate.
const UPDATES: usize = 2;
/// A moving average reaches at most this many frames either way.
const MAX_RADIUS: usize = 8;

/// The emitted frames of all sequences, transformed in the ways that starts use to assign them to
/// states. A missing value counts as an average one.
pub(super) struct Features<'a> {
    pub sequences: Vec<Frames<'a>>,
    /// Each row with mean 0 and variance 1.
    standardised: DMatrix<f64>,
    /// Each value's rank in its row, from 0 to 1, which no outlier can distort.
    pub ranks: DMatrix<f64>,
    /// For each row, the frames from its least value to its largest.
    pub orders: Vec<Vec<usize>>,
    /// How far through its sequence each frame is, from 0 to 1.
    pub positions: Vec<f64>,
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
            let order = low.iter().chain(&missing).chain(high);
            orders.push(order.map(|pair| pair.1).collect());
        }
        let positions = |frames: &Frames<'_>| {
            let length = frames.ncols();
            (0..length).map(move |t| (t as f64 + 0.5) / length as f64)
        };
        Ok(Self {
            standardised,
            ranks,
            orders,
            positions: sequences.iter().flat_map(positions).collect(),
            sequences,
        })
    }

    /// The frames that are not the first of their sequence.
    pub fn non_initial_frames(&self) -> impl Iterator<Item = usize> {
        (1..self.positions.len()).filter(|&t| self.positions[t] > self.positions[t - 1])
    }

    /// The moving average of the ranks in one row, over `radius` frames either way. It separates
    /// states that last long but whose values overlap.
    fn moving_average(&self, row: usize, radius: usize) -> impl Iterator<Item = f64> {
        let (frames, mut sums) = (self.positions.len(), vec![0.0]);
        (0..frames).for_each(|t| sums.push(sums[t] + self.ranks[(row, t)]));
        (0..frames).map(move |t| {
            let (first, end) = (t.saturating_sub(radius), frames.min(t + radius + 1));
            (sums[end] - sums[first]) / (end - first) as f64
        })
    }

    /// The frames in the order of their [moving average](Self::moving_average), over a random
    /// radius.
    pub fn order_by_moving_average(&self, row: usize, rng: &mut Xoshiro256PlusPlus) -> Vec<usize> {
        let moving_average = self.moving_average(row, rng.random_range(1..=MAX_RADIUS));
        // The bits of a positive number sort as it does.
        let mut moving_average = Vec::from_iter(moving_average.map(f64::to_bits).zip(0..));
        moving_average.sort_unstable();
        moving_average.into_iter().map(|(_, t)| t).collect()
    }

    /// How often each label (row) is followed by each (column).
    pub fn switches(&self, labels: &[usize], count: usize) -> DMatrix<f64> {
        let mut switches = DMatrix::zeros(count, count);
        self.non_initial_frames()
            .for_each(|t| switches[(labels[t - 1], labels[t])] += 1.0);
        switches
    }
}

/// An assignment of an emission to each frame, and how to make a model from it.
pub(super) struct Start {
    pub labels: Vec<usize>,
    /// The row by whose ranks a mixture divides its frames among its components.
    pub row: usize,
    /// The share of each frame that is spread over all emissions, so that none rules a value out.
    pub smoothing: f64,
    /// A pseudo-count for each self-loop, as a multiple of the frames of an average state.
    pub self_loop_prior: f64,
    /// Whether durations are estimated from the labels too, or kept as they are.
    pub resets_durations: bool,
}

/// The clusters of k-means, numbered in the order of their centres' first row.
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
    let clusters = codebook.assign(features)?.into_iter();
    Ok(clusters.map(|cluster| ranks[cluster]).collect())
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
    for (rank, &label) in ranks.iter_mut().zip(labels) {
        *rank /= sizes[label];
    }
    ranks
}

impl Start {
    pub fn of(labels: Vec<usize>, smoothing: f64) -> Self {
        Self {
            labels,
            row: 0,
            smoothing,
            self_loop_prior: 0.0,
            resets_durations: false,
        }
    }

    /// The start with this number. The numbers cycle through the ways of assigning frames.
    pub fn new(
        features: &Features<'_>,
        count: usize,
        number: usize,
        rng: &mut Xoshiro256PlusPlus,
    ) -> Result<Self> {
        let (even, frames) = (vec![1.0; count], features.positions.len());
        let uneven: Vec<f64> = (0..count).map(|_| rng.random_range(0.15..1.0)).collect();
        let row = rng.random_range(0..features.ranks.nrows());
        let ranks = features.ranks.row(row);
        // States may differ in level, in spread, or only in when they occur.
        let labels = match (number, number % 6) {
            (0 | 9, _) => clusters(&features.standardised, count, rng.random())?,
            (1, _) => bands(features.ranks.row(0).iter().copied(), &even),
            (2, _) => bands(features.positions.iter().copied(), &even),
            (_, 0) => clusters(&features.ranks, count, rng.random())?,
            (_, 2) => {
                let (rows, radius) = (features.ranks.nrows(), rng.random_range(1..=MAX_RADIUS));
                let moving_average = (0..rows).flat_map(|row| features.moving_average(row, radius));
                let moving_average =
                    DMatrix::from_vec(frames, rows, moving_average.collect()).transpose();
                clusters(&moving_average, count, rng.random())?
            }
            (_, 3) => {
                let ranks = ranks_by_label(
                    &vec![0; frames],
                    1,
                    &features.order_by_moving_average(row, rng),
                );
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
            self_loop_prior: rng.random_range(-2.0f64..4.0).max(0.0),
            smoothing: if number == 0 {
                0.0
            } else {
                rng.random_range(0.01..0.1)
            },
            resets_durations: number.is_multiple_of(2),
        })
    }

    /// Renumbers the labels by a random search, so that few switches between them are forbidden by
    /// the model. Returns whether it found a better numbering. The switches that the present
    /// numbering forbids get `penalty` more counts, since the labels of a trained model never show
    /// them.
    pub fn avoid_forbidden(
        &mut self,
        features: &Features<'_>,
        forbidden: &[(usize, usize)],
        count: usize,
        penalty: f64,
        rng: &mut Xoshiro256PlusPlus,
    ) -> bool {
        if forbidden.is_empty() {
            return false;
        }
        let mut switches = features.switches(&self.labels, count);
        forbidden.iter().for_each(|&cell| switches[cell] += penalty);
        // For each state, the label that it takes.
        let mut label_of = Vec::from_iter(0..count);
        let cost = |label_of: &[usize]| -> f64 {
            let seen = |&(from, to): &(usize, usize)| switches[(label_of[from], label_of[to])];
            forbidden.iter().map(seen).sum()
        };
        let present = cost(&label_of);
        let mut least = present;
        for _ in 0..(8 * count * count).min((1 << 18) / forbidden.len()) {
            let (from, to) = forbidden[rng.random_range(0..forbidden.len())];
            let swaps = [from, to].map(|state| (state, rng.random_range(0..count)));
            swaps.iter().for_each(|&(a, b)| label_of.swap(a, b));
            match cost(&label_of) {
                cost if cost < least => least = cost,
                _ => swaps.iter().rev().for_each(|&(a, b)| label_of.swap(a, b)),
            }
        }
        let mut states = vec![0; count];
        (0..count).for_each(|state| states[label_of[state]] = state);
        self.renumber(&states);
        least < present
    }

    /// Replaces each label n by `states[n]`.
    pub fn renumber(&mut self, states: &[usize]) {
        for label in &mut self.labels {
            *label = states[*label];
        }
    }

    /// The emissions, estimated from the frames that are assigned to them.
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
            let (mut accumulator, mut span) = (emissions.accumulator(), 0..0);
            for (_, block) in (features.sequences.iter()).flat_map(|frames| blocks(frames, count)) {
                span = span.end..span.end + block.ncols();
                weights.clear();
                weights.resize(block.ncols() * count, self.smoothing / count as f64);
                let (labels, ranks) = (&self.labels[span.clone()], &ranks[span.clone()]);
                for (weights, &label) in weights.chunks_exact_mut(count).zip(labels) {
                    weights[label] += 1.0 - self.smoothing;
                }
                emissions.accumulate_start(&mut accumulator, block, &weights, ranks);
            }
            emissions.update(&accumulator, options)?;
        }
        Ok(emissions)
    }

    /// A model with the shape and the constraints of `like`, estimated from the labels.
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
        (0..count).for_each(|state| switches[(state, state)] += self.self_loop_prior * share);
        let dynamics = like.dynamics.restarted(&switches, self.resets_durations)?;
        let emissions = self.emissions(&like.emissions, features, options)?;
        Ok(like.with_parts(dynamics, emissions))
    }
}
