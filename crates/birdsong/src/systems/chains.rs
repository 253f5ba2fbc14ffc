//! The streaming decoder that the transcriber and the spotter share. Its model is a loop of
//! left-to-right chains of segments and a background, and it runs segment Viterbi.

use std::ops::Range;

use birdsong_duration::{Decoder, Duration, SegmentModel, Visit};
use nalgebra::DMatrix;

use crate::error::{Error, Result};

/// How many frames pass between two checks for parts of the best path that have become final.
const CHECK_INTERVAL: u64 = 32;

/// One passage through a chain.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ChainVisit {
    pub chain: usize,
    pub frames: Range<u64>,
}

/// Decodes a stream with a model whose first segments are the chains, one chain after another. Its
/// remaining segments are background.
#[derive(Debug)]
pub(crate) struct ChainDecoder {
    decoder: Decoder,
    /// The segments of each chain.
    chains: Vec<Range<usize>>,
    /// The passage that has started and not yet ended.
    open: Option<ChainVisit>,
    /// Whether that passage has reached the middle of its chain.
    is_halfway: bool,
}

impl ChainDecoder {
    pub fn new(
        model: &SegmentModel,
        chain_lengths: impl IntoIterator<Item = usize>,
        max_delay: u64,
    ) -> Self {
        let decoder = model.decoder(max_delay).with_check_interval(CHECK_INTERVAL);
        Self {
            decoder,
            chains: consecutive(chain_lengths),
            open: None,
            is_halfway: false,
        }
    }

    /// Takes log-likelihoods with a column for each frame, and returns the passages that have
    /// become final.
    pub fn push(&mut self, log_likelihoods: &DMatrix<f64>) -> Result<Vec<ChainVisit>> {
        let visits = self.decoder.push(log_likelihoods)?;
        Ok(self.join(&visits))
    }

    /// The remaining passages. One that the end of the stream cuts off is included if it reached
    /// the middle of its chain.
    pub fn finish(&mut self) -> Result<Vec<ChainVisit>> {
        let rest = self.decoder.finish_anywhere()?;
        let mut passages = self.join(&rest.visits);
        passages.extend(self.open.take().filter(|_| self.is_halfway));
        Ok(passages)
    }

    /// No passage that is still to come starts before this frame.
    pub fn settled(&self) -> u64 {
        match (&self.open, self.decoder.open_visit()) {
            (Some(passage), _) => passage.frames.start,
            (None, Some(visit)) if self.chain_of(visit).is_some() => visit.start,
            (None, _) => self.decoder.decided_frames(),
        }
    }

    fn chain_of(&self, visit: Visit) -> Option<usize> {
        let chain = self
            .chains
            .partition_point(|segments| segments.end <= visit.segment);
        (chain < self.chains.len()).then_some(chain)
    }

    fn join(&mut self, visits: &[Visit]) -> Vec<ChainVisit> {
        let mut passages = Vec::new();
        for &visit in visits {
            let before = self.open.take();
            let Some(chain) = self.chain_of(visit) else {
                continue;
            };
            let start = before.map_or(visit.start, |passage| passage.frames.start);
            let frames = start..visit.end;
            let (passage, segments) = (ChainVisit { chain, frames }, &self.chains[chain]);
            if visit.segment + 1 == segments.end {
                passages.push(passage);
            } else {
                self.open = Some(passage);
                self.is_halfway = visit.segment - segments.start >= segments.len() / 2;
            }
        }
        passages
    }
}

/// Ranges of the given lengths, end to end from zero.
pub(crate) fn consecutive(lengths: impl IntoIterator<Item = usize>) -> Vec<Range<usize>> {
    let ranges = lengths.into_iter().scan(0, |end, length| {
        *end += length;
        Some(*end - length..*end)
    });
    ranges.collect()
}

/// A duration that is limited to `frames`, with weights that are Gaussian in the logarithm of the
/// length. `spread` is the standard deviation of that logarithm.
pub(crate) fn log_normal(median: f64, spread: f64, frames: Range<usize>) -> Result<Duration> {
    let weight = |length: usize| match frames.contains(&length) {
        true => (-0.5 * ((length as f64 / median).ln() / spread).powi(2)).exp(),
        false => 0.0,
    };
    Duration::ferguson(&Vec::from_iter((0..frames.end).map(weight)), 0.0).map_err(Error::from)
}
