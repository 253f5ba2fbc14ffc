//! A subsample of long data, on which starts are compared cheaply.

use std::ops::Range;

use crate::model::split;
use crate::parallel::blocks;
use crate::{Emissions, Frames, Sequence, vector};

/// A part has at least this many excerpts, so that it is likely to include every long-lasting
/// state.
const EXCERPTS: usize = 16;
/// Scores are averaged over windows of this many frames, to find brief stretches that fit badly.
const WINDOW: usize = 16;

/// A state with fewer frames than this in a part may consist only of the outliers that were added.
pub(super) const RARE_STATE_FRAMES: usize = 3 * WINDOW;

/// The sequence and the frame at which a value first stays constant for a whole window. Only rows
/// in which under a tenth of the frames repeat their predecessor count, which leaves out discrete
/// data.
pub(super) fn stuck_sensor(whole: &[Sequence<'_>], rows: usize) -> Option<(usize, usize)> {
    (0..rows).find_map(|row| {
        let (mut ties, mut found) = (0, None);
        for (index, Sequence { frames, .. }) in whole.iter().enumerate() {
            let mut run = 0;
            for t in 1..frames.ncols() {
                run = (run + 1) * usize::from(frames[(row, t)] == frames[(row, t - 1)]);
                ties += usize::from(run > 0);
                if run >= WINDOW {
                    found.get_or_insert((index, t + 1 - WINDOW));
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
    /// Where each badly explained window that was added begins: its sequence and its frame.
    pub outliers: Vec<(usize, usize)>,
    /// Whether the model allows excerpts. If not, the part is made of whole sequences.
    may_cut: bool,
}

impl Part {
    /// About `size` frames that are spread evenly over the sequences.
    pub fn new(whole: &[Sequence<'_>], size: usize, may_cut: bool) -> Self {
        let (total, mut stretches) = (Sequence::frames_in(whole), Vec::new());
        // Systematic sampling: each piece adds its share of `size` to a running total, and is taken
        // when that total covers half of it.
        let (share, mut quota) = (size as f64 / total as f64, 0.0);
        for (index, sequence) in whole.iter().enumerate() {
            let frames = sequence.frames.ncols();
            let excerpts = frames.div_ceil(size / EXCERPTS);
            let count = if may_cut { excerpts } else { 1 };
            for piece in
                (0..count).map(|piece| piece * frames / count..(piece + 1) * frames / count)
            {
                quota += share * piece.len() as f64;
                if quota >= piece.len() as f64 / 2.0 || stretches.is_empty() {
                    quota -= piece.len() as f64;
                    stretches.push((index, piece));
                }
            }
        }
        Self {
            stretches,
            outliers: Vec::new(),
            may_cut,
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

    /// Adds the windows that are explained worst by their best emissions, since an outlier or a
    /// rare state may lie there.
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
                for (window, scores) in scores.chunks(WINDOW * emissions.count()).enumerate() {
                    let bests = scores.chunks_exact(emissions.count()).map(vector::max);
                    let score = bests.sum::<f64>() / scores.len() as f64;
                    if worst.len() < wanted || score < worst[wanted - 1].0 {
                        let place = worst.partition_point(|other| other.0 <= score);
                        worst.insert(place, (score, index, first + window * WINDOW));
                        worst.truncate(wanted);
                    }
                }
            }
        }
        let places = worst.into_iter().map(|(_, index, first)| (index, first));
        self.add(whole, places);
    }

    /// Adds the windows that begin at these sequences and frames, until the part has doubled.
    pub fn add(
        &mut self,
        whole: &[Sequence<'_>],
        outliers: impl IntoIterator<Item = (usize, usize)>,
    ) {
        let most = 2 * self.frames();
        for (index, first) in outliers {
            self.outliers.push((index, first));
            let length = whole[index].frames.ncols();
            let window = first..length.min(first + WINDOW);
            let contains_it = |(other, frames): &(usize, Range<usize>)| {
                *other == index && frames.start <= window.start && window.end <= frames.end
            };
            if !self.stretches.iter().any(contains_it) && self.frames() < most {
                let around = first.saturating_sub(WINDOW / 2)..length.min(window.end + WINDOW / 2);
                self.stretches
                    .push((index, if self.may_cut { around } else { 0..length }));
            }
        }
    }
}
