//! The forward or Viterbi table, computed one segment of frames at a time.
//!
//! Only the row before each segment is kept, as a checkpoint from which the backward sweep or the
//! traceback recomputes that segment. Memory so grows with the square root of the length.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::block::{Block, Label};
use super::plan::{Pass, Plan};
use super::{max, sum};
use crate::parallel::pieces;
use crate::scaled::Scaled;
use crate::{Error, LogLikelihoods, Result, Topology, check};

/// The number of values in a block, chosen to fit the second-level cache.
const CACHED_VALUES: usize = 1 << 14;
/// The most frames in a block. Those of a small model then fit the first-level cache.
const MAX_BLOCK: usize = 512;
/// A table of up to this many values is kept whole, and needs no checkpoints.
const KEPT_VALUES: usize = 1 << 22;

/// What a row holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Paths {
    /// The sum over all paths, as in [`sum`].
    All,
    /// The best path, as in [`max`].
    Best,
}

/// Which rows will be wanted after the sweep.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Keep {
    Last,
    Checkpoints,
    Everything,
}

/// How a sequence is cut: into segments whose rows are in memory together, and those into blocks
/// that are scored together.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    frames: usize,
    pub segment: usize,
    pub block: usize,
    pub keep: Keep,
}

impl Layout {
    /// Checks the source, and plans for keeping `per_frame` values of each frame in a segment.
    pub(super) fn new(
        topology: &Topology,
        source: &dyn LogLikelihoods,
        per_frame: usize,
        keep: Keep,
    ) -> Result<Self> {
        let (frames, emissions) = (source.frame_count(), source.emission_count());
        if frames == 0 && !has_empty_path(topology) {
            return Err(Error::Empty("frames"));
        }
        check::index("emission", topology.emission_count() - 1, emissions)?;
        check::limit("emissions", emissions, Topology::MAX_STATES)?;
        // Counting the arcs of a dense matrix has a fixed cost for each block, so its blocks are
        // longer.
        let least = if topology.plan().is_dense() { 64 } else { 16 };
        let block = (CACHED_VALUES / (per_frame + emissions)).clamp(least, MAX_BLOCK);
        let segment = match keep {
            Keep::Last => block.min(frames),
            Keep::Checkpoints if frames > KEPT_VALUES / per_frame => {
                block.max(frames.isqrt()).min(frames)
            }
            _ => frames,
        };
        check::table(per_frame, segment)?;
        Ok(Self {
            frames,
            segment: segment.max(1),
            block,
            keep,
        })
    }

    pub(super) fn segments(
        self,
    ) -> impl DoubleEndedIterator<Item = Range<usize>> + ExactSizeIterator {
        pieces(0..self.frames, self.segment)
    }

    pub(super) fn blocks(
        self,
        segment: Range<usize>,
    ) -> impl DoubleEndedIterator<Item = Range<usize>> {
        pieces(segment, self.block)
    }
}

/// Whether null states alone lead from the start to the end.
fn has_empty_path(topology: &Topology) -> bool {
    let plan = topology.plan();
    max::origin_row(plan, plan.forward(topology))[plan.slots[topology.graph.end()]]
        > f64::NEG_INFINITY
}

pub(super) struct Trellis<'a> {
    pub topology: &'a Topology,
    pub plan: &'a Plan,
    pub pass: &'a Pass,
    source: &'a dyn LogLikelihoods,
    labels: &'a [Label],
    paths: Paths,
    layout: Layout,
    blank: Vec<f64>,
    checkpoints: Vec<f64>,
    /// The frames of the present segment.
    pub frames: Range<usize>,
    pub block: Block,
    /// The row before the segment, and then one for each of its frames.
    pub table: Vec<f64>,
}

impl<'a> Trellis<'a> {
    pub(super) fn new(
        topology: &'a Topology,
        source: &'a dyn LogLikelihoods,
        labels: &'a [Label],
        paths: Paths,
        keep: Keep,
    ) -> Result<Self> {
        let plan = topology.plan();
        let pass = plan.forward(topology);
        let (blank, origin) = match paths {
            Paths::All => (sum::blank_row(plan), sum::origin_row(plan, pass)),
            Paths::Best => (max::blank_row(plan), max::origin_row(plan, pass)),
        };
        // The backward sweep needs a segment's likelihoods again; tracing a path back does not.
        let likelihoods = if paths == Paths::All {
            3 * source.emission_count().min(Topology::MAX_STATES)
        } else {
            0
        };
        let layout = Layout::new(topology, source, blank.len() + likelihoods, keep)?;
        let mut table = Vec::with_capacity(blank.len() * (layout.segment + 1));
        table.extend(origin);
        let (checkpoints, block) = Default::default();
        Ok(Self {
            topology,
            plan,
            pass,
            source,
            labels,
            paths,
            layout,
            blank,
            checkpoints,
            frames: 0..0,
            block,
            table,
        })
    }

    pub(super) fn frame_count(&self) -> usize {
        self.source.frame_count()
    }

    /// The row after `frames` frames, which must lie in or just before the present segment.
    #[inline]
    pub(super) fn row(&self, frames: usize) -> &[f64] {
        &self.table[self.span(frames)]
    }

    #[inline]
    fn span(&self, frames: usize) -> Range<usize> {
        let first = (frames - self.frames.start) * self.blank.len();
        first..first + self.blank.len()
    }

    /// Starts from `row`, the last row of an earlier sweep, in place of the topology's start.
    pub(super) fn resume(&mut self, row: &[f64]) {
        self.table[..row.len()].copy_from_slice(row);
    }

    /// Moves to the next segment, if there is one.
    pub(super) fn advance(&mut self) -> Result<bool> {
        if self.frames.end == self.frame_count() {
            return Ok(false);
        }
        let last = self.span(self.frames.end);
        if self.layout.keep == Keep::Checkpoints {
            self.checkpoints
                .extend_from_slice(&self.table[last.clone()]);
        }
        self.table.copy_within(last, 0);
        self.compute(self.frames.end).map(|()| true)
    }

    /// Moves to the segment before, if there is one.
    pub(super) fn retreat(&mut self) -> Result<bool> {
        let Some(start) = self.frames.start.checked_sub(self.layout.segment) else {
            return Ok(false);
        };
        // `finish` wrote null states in the last row that no step overwrites, so they must be
        // cleared.
        let last = self.span(self.frames.end);
        self.table[last].copy_from_slice(&self.blank);
        let length = self.blank.len();
        self.table[..length]
            .copy_from_slice(&self.checkpoints[start / self.layout.segment * length..][..length]);
        self.compute(start).map(|()| true)
    }

    fn compute(&mut self, start: usize) -> Result<()> {
        self.frames = start..(start + self.layout.segment).min(self.frame_count());
        let (plan, pass) = (self.plan, self.pass);
        let (block, table) = (&mut self.block, &mut self.table);
        match self.paths {
            Paths::All => {
                block.read(plan, self.source, self.frames.clone(), self.labels)?;
                block.exponentiate();
                while table.len() <= block.len * self.blank.len() {
                    table.extend_from_slice(&self.blank);
                }
                let at_origin = !sum::get(&table[..self.blank.len()], pass.origin).is_zero();
                dispatch!(Level::new(), simd => sum::advance(simd, plan, pass, block, at_origin, table));
            }
            Paths::Best => {
                for frames in self.layout.blocks(self.frames.clone()) {
                    // Growing by a block at a time writes each row while it is in the cache.
                    table.resize((frames.end - start + 1) * plan.width, f64::NEG_INFINITY);
                    let table = &mut table[(frames.start - start) * plan.width..];
                    block.read(plan, self.source, frames.clone(), self.labels)?;
                    dispatch!(Level::new(), simd => max::advance(simd, plan, pass, block, frames.start == 0, table));
                }
            }
        }
        Ok(())
    }

    /// Sweeps to the last frame, and follows the null states after it.
    pub(super) fn finish(&mut self) -> Result<()> {
        while self.advance()? {}
        let last = self.span(self.frames.end);
        let close = if self.paths == Paths::All {
            sum::close
        } else {
            max::close
        };
        close(&self.pass.all_nulls, &mut self.table[last]);
        Ok(())
    }

    pub(super) fn end_slot(&self) -> usize {
        self.plan.slots[self.topology.graph.end()]
    }

    /// Finishes a sum over all paths, and returns it.
    pub(super) fn likelihood(&mut self) -> Result<Scaled> {
        self.finish()?;
        let row = self.row(self.frames.end);
        let likelihood = if self.topology.is_open_ended() {
            sum::total(self.plan, row)
        } else {
            sum::get(row, self.end_slot())
        };
        if likelihood.is_zero() {
            Err(self.impossible())
        } else {
            Ok(likelihood)
        }
    }

    pub(super) fn impossible(&self) -> Error {
        Error::Impossible {
            frames: self.frame_count(),
        }
    }
}
