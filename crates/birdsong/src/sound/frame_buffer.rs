//! Keeping parts of a stream of frames, so that memory does not depend on a recording's length.

use std::ops::Range;

use nalgebra::{DMatrix, DMatrixView};

use crate::sort::sort_by_key;

/// Consecutive frames of a stream, indexed by their numbers in the stream. New frames are added at
/// the end, and old ones dropped from the start.
#[derive(Clone, Debug)]
pub(crate) struct FrameBuffer {
    rows: usize,
    first: u64,
    values: Vec<f32>,
}

impl FrameBuffer {
    pub fn new(rows: usize, first: u64) -> Self {
        Self {
            rows,
            first,
            values: Vec::new(),
        }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// A copy of the part of `frames` that is in the buffer.
    pub fn excerpt(&self, frames: Range<u64>) -> Self {
        Self {
            rows: self.rows,
            first: frames.start.max(self.first),
            values: self.slice(frames).to_vec(),
        }
    }

    pub fn frames(&self) -> Range<u64> {
        self.first..self.first + (self.values.len() / self.rows) as u64
    }

    /// Adds whole frames.
    pub fn extend(&mut self, values: impl IntoIterator<Item = f32>) {
        self.values.extend(values);
    }

    /// The part of `frames` that is in the buffer, as a matrix.
    pub fn view(&self, frames: Range<u64>) -> DMatrixView<'_, f32> {
        let values = self.slice(frames);
        DMatrixView::from_slice(values, self.rows, values.len() / self.rows)
    }

    /// The part of `frames` that is in the buffer, one frame at a time.
    pub fn each(&self, frames: Range<u64>) -> std::slice::ChunksExact<'_, f32> {
        self.slice(frames).chunks_exact(self.rows)
    }

    /// Declares that the frames before `frame` are not needed. They are dropped once they fill more
    /// than half of the buffer, which keeps the copying cheap.
    pub fn forget_before(&mut self, frame: u64) {
        let stale = self.slice(0..frame).len();
        if 2 * stale > self.values.len() {
            self.values.drain(..stale);
            self.first += (stale / self.rows) as u64;
        }
    }

    /// The part of `frames` that is in the buffer, as one slice.
    pub fn slice(&self, frames: Range<u64>) -> &[f32] {
        let held = self.frames();
        let index =
            |frame: u64| (frame.clamp(held.start, held.end) - held.start) as usize * self.rows;
        &self.values[index(frames.start)..index(frames.end.max(frames.start))]
    }
}

/// Copies chosen ranges out of a stream of frames.
#[derive(Debug)]
pub(crate) struct RangeCopier {
    /// Each excerpt, in order of their starts, with the frame at which it is to end.
    wanted: Vec<(FrameBuffer, u64)>,
    now: u64,
}

impl RangeCopier {
    pub fn new(rows: usize, sorted_ranges: impl IntoIterator<Item = Range<u64>>) -> Self {
        let wanted = sorted_ranges
            .into_iter()
            .map(|range| (FrameBuffer::new(rows, range.start), range.end));
        Self {
            wanted: wanted.collect(),
            now: 0,
        }
    }

    /// Skips ahead to `frame`. No wanted range may include a frame that is skipped.
    pub fn skip_to(&mut self, frame: u64) {
        self.now = frame;
    }

    pub fn push(&mut self, block: &DMatrix<f32>) {
        let (from, to) = (self.now, self.now + block.ncols() as u64);
        for (excerpt, end) in self
            .wanted
            .iter_mut()
            .take_while(|(excerpt, _)| excerpt.first < to)
        {
            let index = |frame: u64| (frame.clamp(from, to) - from) as usize * excerpt.rows;
            let values = &block.as_slice()[index(excerpt.first)..index(*end)];
            excerpt.values.extend_from_slice(values);
        }
        self.now = to;
    }

    /// An excerpt for each range. A range that reaches past the end of the stream gives a short or
    /// empty one.
    pub fn finish(self) -> Vec<FrameBuffer> {
        self.wanted
            .into_iter()
            .map(|(excerpt, _)| excerpt)
            .collect()
    }
}

/// Sorts ranges, and joins those that overlap or touch.
pub(crate) fn merged(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    sort_by_key(&mut ranges, |range| range.start);
    let mut merged: Vec<Range<u64>> = Vec::new();
    for range in ranges {
        match merged.last_mut() {
            Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
            _ => merged.push(range),
        }
    }
    merged
}

/// `frames` with `margin` more on each side.
pub(crate) fn widened(frames: &Range<u64>, margin: u64) -> Range<u64> {
    frames.start.saturating_sub(margin)..frames.end.saturating_add(margin)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_ranges_are_cut_across_blocks() {
        let mut copier = RangeCopier::new(1, [1..8, 2..4, 9..20, 30..31]);
        for first in [0, 3, 6, 9] {
            copier.push(&DMatrix::from_fn(1, 3, |_, column| (first + column) as f32));
        }
        let cut: Vec<Vec<f32>> = copier
            .finish()
            .into_iter()
            .map(|excerpt| excerpt.values)
            .collect();
        assert_eq!(
            cut,
            [
                vec![1., 2., 3., 4., 5., 6., 7.],
                vec![2., 3.],
                vec![9., 10., 11.],
                vec![]
            ]
        );
    }

    #[test]
    fn frames_keep_their_numbers_when_older_ones_are_forgotten() {
        let mut excerpt = FrameBuffer::new(2, 10);
        excerpt.extend((0..12).map(|value| value as f32));
        excerpt.forget_before(14);
        assert_eq!(
            (excerpt.frames(), excerpt.slice(15..99)),
            (14..16, &[10.0, 11.0][..])
        );
    }
}
