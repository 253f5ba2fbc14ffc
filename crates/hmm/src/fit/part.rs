//! A part of long data, on which starts are raced.

use std::ops::Range;

use crate::model::split;
use crate::parallel::blocks;
use crate::{Emissions, Frames, Sequence, vector};

/// A long sequence gives at least this many excerpts, so that they meet states that last long.
const EXCERPTS: usize = 16;
/// Frames are judged in tiles of this many, so that a brief odd stretch stands out.
const TILE: usize = 16;

/// A state with fewer frames of a part may owe them all to the odd stretches that were added.
pub(super) const RARE: usize = 3 * TILE;

/// Where a value first stays the same for a whole tile, in a row whose neighbours seldom tie.
pub(super) fn stuck_sensor(whole: &[Sequence<'_>], rows: usize) -> Option<(usize, usize)> {
    (0..rows).find_map(|row| {
        let (mut ties, mut found) = (0, None);
        for (index, Sequence { frames, .. }) in whole.iter().enumerate() {
            let mut run = 0;
            for t in 1..frames.ncols() {
                run = (run + 1) * usize::from(frames[(row, t)] == frames[(row, t - 1)]);
                ties += usize::from(run > 0);
                if run >= TILE {
                    found.get_or_insert((index, t + 1 - TILE));
                }
            }
        }
        found.filter(|_| 10 * ties < Sequence::frames_in(whole))
    })
}

/// Stretches of some sequences, each with the number of its sequence.
#[derive(Clone)]
pub(super) struct Part {
    stretches: Vec<(usize, Range<usize>)>,
    /// The frames that were added for being odd, each with the number of its sequence.
    pub odd: Vec<(usize, usize)>,
    /// Whether a sequence may be cut.
    cuts: bool,
}

impl Part {
    /// About `size` frames that are spread evenly over the sequences.
    pub fn new(whole: &[Sequence<'_>], size: usize, cuts: bool) -> Self {
        let (total, mut stretches) = (Sequence::frames_in(whole), Vec::new());
        // Systematic sampling: each piece adds its share of `size` to a running total, and is taken
        // when that total covers half of it.
        let (share, mut earned) = (size as f64 / total as f64, 0.0);
        for (index, sequence) in whole.iter().enumerate() {
            let frames = sequence.frames.ncols();
            let count = if cuts {
                frames.div_ceil(size / EXCERPTS)
            } else {
                1
            };
            for piece in
                (0..count).map(|piece| piece * frames / count..(piece + 1) * frames / count)
            {
                earned += share * piece.len() as f64;
                if earned >= piece.len() as f64 / 2.0 || stretches.is_empty() {
                    earned -= piece.len() as f64;
                    stretches.push((index, piece));
                }
            }
        }
        Self {
            stretches,
            odd: Vec::new(),
            cuts,
        }
    }

    pub fn frames(&self) -> usize {
        self.stretches.iter().map(|(_, frames)| frames.len()).sum()
    }

    pub fn of<'a>(&self, whole: &'a [Sequence<'_>]) -> Vec<Sequence<'a>> {
        let stretch = |(index, frames): &(usize, Range<usize>)| {
            Sequence::new(whole[*index].frames.columns(frames.start, frames.len()))
        };
        self.stretches.iter().map(stretch).collect()
    }

    /// Adds the stretches that no emission explains well, where an outlier or a rare state lies.
    pub fn add_worst(
        &mut self,
        whole: &[Sequence<'_>],
        emissions: &dyn Emissions,
        covariates: usize,
    ) {
        let wanted = emissions.count().clamp(4, EXCERPTS);
        // The lowest scores so far, in order, each with its sequence and its first frame.
        let (mut worst, mut scores) = (Vec::<(f64, usize, usize)>::new(), Vec::new());
        for (index, sequence) in whole.iter().enumerate() {
            let frames: Frames<'_> = split(&sequence.frames, covariates).0;
            for (first, block) in blocks(&frames, emissions.count()) {
                scores.resize(block.ncols() * emissions.count(), 0.0);
                emissions.score(block, &mut scores);
                for (tile, scores) in scores.chunks(TILE * emissions.count()).enumerate() {
                    let bests = scores.chunks_exact(emissions.count()).map(vector::max);
                    let score = bests.sum::<f64>() / scores.len() as f64;
                    if worst.len() < wanted || score < worst[wanted - 1].0 {
                        let place = worst.partition_point(|other| other.0 <= score);
                        worst.insert(place, (score, index, first + tile * TILE));
                        worst.truncate(wanted);
                    }
                }
            }
        }
        self.add(
            whole,
            worst.into_iter().map(|(_, index, first)| (index, first)),
        );
    }

    /// Adds the stretches around some frames, as long as that does not double the part.
    pub fn add(&mut self, whole: &[Sequence<'_>], odd: impl IntoIterator<Item = (usize, usize)>) {
        let most = 2 * self.frames();
        for (index, first) in odd {
            self.odd.push((index, first));
            let length = whole[index].frames.ncols();
            let tile = first..length.min(first + TILE);
            let has_it = |(other, frames): &(usize, Range<usize>)| {
                *other == index && frames.start <= tile.start && tile.end <= frames.end
            };
            if !self.stretches.iter().any(has_it) && self.frames() < most {
                let around = first.saturating_sub(TILE / 2)..length.min(tile.end + TILE / 2);
                self.stretches
                    .push((index, if self.cuts { around } else { 0..length }));
            }
        }
    }
}
