//! Shares the scoring and the accumulation of one long sequence among all cores.
//!
//! The forward and backward recursions stay on one core. The pieces of work depend only on the
//! sequence, so the number of threads changes no result.

use std::cell::RefCell;
use std::ops::Range;

use crate::parallel::{self, blocks};
use crate::{Emissions, Frames, LogLikelihoods, Result, Trainable};

/// The fewest frames in a sequence that is shared among cores.
const MIN_FRAMES: usize = 1 << 14;
/// The least emissions × dimensions in such a sequence. Less work would not pay for waking the
/// threads.
const MIN_WORK: usize = 32;
/// The most threads that can take part.
const SHARES: usize = 16;
/// How many scores one thread computes at a time.
const SHARE_VALUES: usize = 1 << 12;

pub(super) fn is_long(emissions: &dyn Emissions, frames: Frames<'_>) -> bool {
    frames.ncols() >= MIN_FRAMES && emissions.count() * emissions.dimensions() >= MIN_WORK
}

/// Checked frames that are scored a chunk at a time.
pub(super) struct ScoredAhead<'a> {
    emissions: &'a dyn Emissions,
    frames: Frames<'a>,
    /// The latest even chunk and the latest odd one, each as its number and its scores. Two are
    /// kept because a backward sweep that restarts from checkpoints reads across their border.
    chunks: RefCell<[(Option<usize>, Vec<f64>); 2]>,
}

impl<'a> ScoredAhead<'a> {
    pub fn new(emissions: &'a dyn Emissions, frames: Frames<'a>) -> Self {
        Self {
            emissions,
            frames,
            chunks: RefCell::default(),
        }
    }
}

impl LogLikelihoods for ScoredAhead<'_> {
    fn frame_count(&self) -> usize {
        self.frames.ncols()
    }

    fn emission_count(&self) -> usize {
        self.emissions.count()
    }

    fn read(&self, wanted: Range<usize>, out: &mut [f64]) -> Result<()> {
        let (emissions, frames, count) = (self.emissions, self.frames, self.emission_count());
        let share = (SHARE_VALUES / count).max(64);
        let (length, mut chunks) = (SHARES * share, self.chunks.borrow_mut());
        for number in wanted.start / length..wanted.end.div_ceil(length) {
            let chunk = number * length..frames.ncols().min((number + 1) * length);
            let (held, scores) = &mut chunks[number % 2];
            if held.replace(number) != Some(number) {
                scores.resize(chunk.len() * count, 0.0);
                let shares = Vec::from_iter(scores.chunks_mut(share * count).enumerate());
                parallel::map(shares, &|(index, out)| {
                    let first = chunk.start + index * share;
                    emissions.score(frames.columns(first, out.len() / count), out);
                });
            }
            let both = wanted.start.max(chunk.start)..wanted.end.min(chunk.end);
            let scores = &scores[(both.start - chunk.start) * count..][..both.len() * count];
            out[(both.start - wanted.start) * count..][..scores.len()].copy_from_slice(scores);
        }
        Ok(())
    }
}

/// Several accumulators, which take blocks of weighted frames in turn and add them in parallel.
pub(super) struct Accumulators<'a, E: Trainable> {
    emissions: &'a E,
    frames: Frames<'a>,
    shares: Vec<Share<E::Accumulator>>,
    block_count: usize,
}

struct Share<A> {
    accumulator: A,
    /// The block that waits to be added, and its weights.
    frames: Range<usize>,
    weights: Vec<f64>,
}

impl<'a, E: Trainable> Accumulators<'a, E> {
    pub fn new(emissions: &'a E, frames: Frames<'a>) -> Self {
        let share = |_| Share {
            accumulator: emissions.accumulator(),
            frames: 0..0,
            weights: Vec::new(),
        };
        Self {
            emissions,
            frames,
            shares: (0..SHARES).map(share).collect(),
            block_count: 0,
        }
    }

    /// As [`Trainable::accumulate`], for the frames from `first` on.
    pub fn add(&mut self, first: usize, weights: &[f64]) {
        let (all, count) = (self.frames, self.emissions.count());
        for (offset, block) in blocks(&all.columns(first, weights.len() / count), count) {
            let share = &mut self.shares[self.block_count % SHARES];
            share.frames = first + offset..first + offset + block.ncols();
            weights[offset * count..][..block.ncols() * count].clone_into(&mut share.weights);
            self.block_count += 1;
            if self.block_count.is_multiple_of(SHARES) {
                self.flush();
            }
        }
    }

    fn flush(&mut self) {
        let (emissions, all) = (self.emissions, self.frames);
        parallel::map(Vec::from_iter(&mut self.shares), &|share| {
            let frames = std::mem::take(&mut share.frames);
            if !frames.is_empty() {
                let frames = all.columns(frames.start, frames.len());
                emissions.accumulate(&mut share.accumulator, frames, &share.weights);
            }
        });
    }

    /// Adds everything to `total`.
    pub fn finish(mut self, total: &mut E::Accumulator) -> Result<()> {
        self.flush();
        let mut shares = self.shares.into_iter();
        shares.try_for_each(|share| self.emissions.merge(total, share.accumulator))
    }
}
