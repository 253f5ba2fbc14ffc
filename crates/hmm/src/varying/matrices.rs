//! The transition matrices of a sequence, made a block of frames at a time so that their
//! exponentials fill whole vectors.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::Transitions;
use crate::parallel::pieces;
use crate::{Error, Frames, Result, vector};

/// How many cells a block has, so that it stays in the first-level cache.
const BLOCK_VALUES: usize = 2048;
/// If no two logits lie further apart, every transition is likely enough for plain scaling to be
/// safe, as it is for a [fully connected topology](crate::Kernel::Plain).
const MAX_PLAIN_RANGE: f64 = 100.0;

/// The matrices into some frames, row by row. A probability is a cell of `odds` times its row's scale.
pub(super) struct Matrices<'a> {
    transitions: &'a Transitions,
    covariates: Frames<'a>,
    /// The frames that the present block of matrices leads into.
    pub frames: Range<usize>,
    pub logits: Vec<f64>,
    /// The exponentials of the logits, or 0 where those are tiny.
    pub odds: Vec<f64>,
    pub scales: Vec<f64>,
    pub is_plain: bool,
}

impl<'a> Matrices<'a> {
    pub fn new(transitions: &'a Transitions, covariates: Frames<'a>) -> Self {
        let [logits, odds, scales] = Default::default();
        Self {
            transitions,
            covariates,
            frames: 0..0,
            logits,
            odds,
            scales,
            is_plain: true,
        }
    }

    fn block_length(&self) -> usize {
        BLOCK_VALUES.div_ceil(self.transitions.state_count().pow(2))
    }

    /// The frames from `first` on, in blocks.
    pub fn blocks(&self, first: usize) -> impl DoubleEndedIterator<Item = Range<usize>> + use<> {
        pieces(first..self.covariates.ncols(), self.block_length())
    }

    /// The logits into frame `t`, which is not the first. Their block is made unless it is the
    /// present one.
    #[inline]
    pub fn logits_into(&mut self, t: usize) -> Result<&[f64]> {
        if !self.frames.contains(&t) {
            let first = t - (t - 1) % self.block_length();
            self.make_logits(first..self.covariates.ncols().min(first + self.block_length()))?;
        }
        let cells = self.transitions.state_count().pow(2);
        Ok(&self.logits[(t - self.frames.start) * cells..][..cells])
    }

    fn make_logits(&mut self, frames: Range<usize>) -> Result<()> {
        let (states, first) = (self.transitions.state_count(), frames.start);
        self.logits.resize(frames.len() * states * states, 0.0);
        let covariates = self.covariates.columns(first, frames.len());
        let filled = self.transitions.fill_logits(covariates, &mut self.logits);
        filled.map_err(|(t, cause)| Error::InTransitions {
            frame: first + t,
            cause: Box::new(cause),
        })?;
        let [low, high] = vector::extremes(&self.logits);
        (self.frames, self.is_plain) = (frames, high - low <= MAX_PLAIN_RANGE);
        if !self.is_plain && self.transitions.is_logistic() {
            for row in self.logits.chunks_exact_mut(states) {
                vector::subtract_max(row);
            }
        }
        Ok(())
    }

    pub fn make(&mut self, frames: Range<usize>) -> Result<()> {
        let states = self.transitions.state_count();
        self.scales.clear();
        self.scales.resize(frames.len() * states, 1.0);
        self.make_logits(frames)?;
        self.logits.clone_into(&mut self.odds);
        vector::exp_in_place(&mut self.odds);
        // The rows of a user's own rule already sum to 1.
        if self.transitions.is_logistic() {
            let (scales, odds) = (&mut self.scales[..], &self.odds[..]);
            dispatch!(Level::new(), _ => unrolled!(states = states, up to 8 => {
                for (scale, row) in scales.iter_mut().zip(odds.chunks_exact(states)) {
                    *scale = vector::sum(row);
                }
                scales.iter_mut().for_each(|scale| *scale = 1.0 / *scale);
            }));
        }
        Ok(())
    }
}
