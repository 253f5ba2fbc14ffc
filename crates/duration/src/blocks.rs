//! Reading log-likelihoods a block at a time.

use std::ops::Range;

use birdsong_hmm::internal::pieces;
use birdsong_hmm::{Error, LogLikelihoods};

use crate::Result;

/// A block of this many values stays in the cache between being scored and being used.
const BLOCK_VALUES: usize = 1 << 13;

/// Enough frames for a set of emissions to be scored efficiently.
const MIN_BLOCK_FRAMES: usize = 16;

/// A source that has a row for each of a model's emissions.
pub(crate) struct Blocks<'a, L: ?Sized> {
    source: &'a L,
    /// The number of values in a frame.
    pub width: usize,
}

impl<'a, L: LogLikelihoods + ?Sized> Blocks<'a, L> {
    pub fn new(source: &'a L, emission_count: usize) -> Result<Self> {
        let width = source.emission_count();
        check_width(width, emission_count)?;
        Ok(Self { source, width })
    }

    /// Cuts `frames` into blocks.
    pub fn split(
        &self,
        frames: Range<usize>,
    ) -> impl DoubleEndedIterator<Item = Range<usize>> + use<L> {
        pieces(frames, (BLOCK_VALUES / self.width).max(MIN_BLOCK_FRAMES))
    }

    pub fn read<'b>(&self, frames: Range<usize>, buffer: &'b mut Vec<f64>) -> Result<&'b [f64]> {
        buffer.resize(frames.len() * self.width, 0.0);
        self.source.read_checked(frames, buffer)?;
        Ok(buffer)
    }
}

/// Checks that there are as many emissions as a model names.
pub(crate) fn check_width(count: usize, needed: usize) -> Result<()> {
    if count < needed {
        return Err(Error::Unknown {
            what: "emission",
            index: needed - 1,
            count,
        });
    }
    Ok(())
}
