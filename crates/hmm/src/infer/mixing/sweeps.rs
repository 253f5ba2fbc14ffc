//! The sweeps over one sequence, block by block.

use std::f64::consts::LN_2;
use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::workspace::{Workspace, begin};
use super::{MixingPlan, narrow, wide};
use crate::infer::block::{Block, Label};
use crate::infer::buffers::Buffers;
use crate::infer::cells::Cells;
use crate::infer::smooth::Smoothed;
use crate::infer::trellis::{Keep, Layout};
use crate::scaled::{LANES, MIN_LOG, check_magnitude};
use crate::vector::{self, WIDEST};
use crate::{Error, LogLikelihoods, Result, Topology};

/// If the probe's likelihood is at most this many times the sweep's, the paths through raised arcs
/// have a posterior of at most [`MIN_POSTERIOR`].
const MAX_PROBE_RATIO: f64 = 1.01;
const MIN_POSTERIOR: f64 = 1e-17;

/// Calls the [`narrow`] or the [`wide`] kernel of this name, depending on the width of a row.
macro_rules! for_width {
    ($width:expr, $kernel:ident($($argument:expr),*)) => {
        dispatch!(Level::new(), simd => match $width {
            1 => narrow::$kernel::<_, 1>(simd, $($argument),*),
            2 => narrow::$kernel::<_, 2>(simd, $($argument),*),
            3 => narrow::$kernel::<_, 3>(simd, $($argument),*),
            LANES => narrow::$kernel::<_, LANES>(simd, $($argument),*),
            WIDEST => wide::$kernel::<_, true>(simd, $($argument),*),
            _ => wide::$kernel::<_, false>(simd, $($argument),*),
        })
    };
}

/// The forward and backward sweeps over one sequence of at least one frame.
pub(super) struct Sweeps<'a> {
    topology: &'a Topology,
    mixing: &'a MixingPlan,
    source: &'a dyn LogLikelihoods,
    labels: &'a [Label],
    layout: Layout,
    block: &'a mut Block,
    table: &'a mut Vec<f64>,
    /// The memory of the forward [`Workspace`].
    ends: &'a mut [f64],
    rows: &'a mut [f64],
    /// Memory for the backward sweep's `ends`, and for the expected count of each cell.
    backward: &'a mut Cells,
    /// A copy of `ends` from the beginning of each segment but the last.
    checkpoints: Vec<f64>,
    /// While the probe runs, its `ends`, and its scaling exponent minus that of the main sweep.
    probe: Option<(Vec<f64>, f64)>,
}

impl<'a> Sweeps<'a> {
    #[inline]
    pub(super) fn new(
        topology: &'a Topology,
        mixing: &'a MixingPlan,
        source: &'a dyn LogLikelihoods,
        labels: &'a [Label],
        keep: Keep,
        buffers: &'a mut Buffers,
    ) -> Result<Self> {
        let (width, table) = (mixing.width, &mut buffers.table);
        let layout = Layout::new(topology, source, 2 * width, keep)?;
        let size = width * (layout.block.min(layout.segment) + 2);
        let memory = buffers.forward.at_least(size);
        let (ends, rows) = memory.split_at_mut(2 * width);
        begin(ends);
        let probe = mixing.is_checked().then(|| (ends.to_vec(), 0.0));
        table.clear();
        if keep != Keep::Last {
            table.reserve(2 * width * layout.segment);
        }
        Ok(Self {
            topology,
            mixing,
            source,
            labels,
            layout,
            block: &mut buffers.block,
            table,
            ends,
            rows,
            backward: &mut buffers.backward,
            checkpoints: Vec::new(),
            probe,
        })
    }

    /// Runs the forward sweep. Returns `None` if the probe finds that the raised arcs matter.
    pub(super) fn log_likelihood(&mut self) -> Result<Option<f64>> {
        let mut log_scale = 0.0;
        for segment in self.layout.segments() {
            if self.layout.keep == Keep::Checkpoints && segment.end < self.source.frame_count() {
                self.checkpoints.extend_from_slice(self.ends);
            }
            let Some(factor) = self.advance(segment)? else {
                return Ok(None);
            };
            log_scale += factor;
        }
        self.probe = None;
        Ok(Some(log_scale + self.alpha_sum().ln()))
    }

    fn alpha_sum(&self) -> f64 {
        vector::sum(&self.ends[..self.mixing.width])
    }

    /// The index of each boundary that applies within `frames`, and its offset from their start.
    fn boundaries_in(&self, frames: Range<usize>) -> impl Iterator<Item = (usize, usize)> + use<> {
        (self.mixing.ends(self.source.frame_count()))
            .filter(move |(_, t)| (frames.start..frames.end).contains(t))
            .map(move |(end, t)| (end, t - frames.start))
    }

    /// Runs the forward sweep over one segment. Returns the logarithm of the factor that was taken
    /// out of α, or `None` if the probe finds that the raised arcs matter.
    fn advance(&mut self, segment: Range<usize>) -> Result<Option<f64>> {
        let (plan, width) = (self.topology.plan(), self.mixing.width);
        let (raised, mut log_scale) = (self.mixing.raised.as_ref(), 0.0);
        let weights = raised.map_or(&plan.forward(self.topology).tiles, |tiles| &tiles[0]);
        self.table.clear();
        for frames in self.layout.blocks(segment) {
            let boundaries = self.boundaries_in(frames.clone());
            self.block
                .read(plan, self.source, frames.clone(), self.labels)?;
            let (logs, stride) = self.block.by_state(plan);
            for (end, t) in boundaries {
                self.mixing.add_boundary(end, &mut logs[t * stride..]);
            }
            let (states, rows) = (plan.states.len(), &mut self.rows[..frames.len() * width]);
            let peaks = for_width!(width, subtract_peaks(logs, stride, states, rows));
            if peaks <= MIN_LOG {
                return Err(Error::Impossible {
                    frames: self.source.frame_count(),
                });
            }
            vector::exp_in_place(rows);
            let workspace = Workspace::new(frames.start, self.ends, rows);
            let table = (self.layout.keep != Keep::Last).then_some(&mut *self.table);
            let exponent = for_width!(width, forward(weights, workspace, table));
            log_scale += peaks + LN_2 * exponent;
            if let (Some([.., weights]), Some((ends, lead))) = (raised, &mut self.probe) {
                let workspace = Workspace::new(frames.start, ends, rows);
                *lead += for_width!(width, forward(weights, workspace, None)) - exponent;
                let ratio = vector::sum(&ends[..width]) / vector::sum(&self.ends[..width]);
                if ratio * lead.exp2() > MAX_PROBE_RATIO {
                    return Ok(None);
                }
            }
        }
        Ok(Some(log_scale))
    }

    /// Runs the forward and then the backward sweep.
    pub(super) fn smooth(
        mut self,
        arc_counts: &mut [f64],
        visit: &mut dyn FnMut(&Smoothed<'_>),
    ) -> Result<Option<f64>> {
        let Some(log_likelihood) = self.log_likelihood()? else {
            return Ok(None);
        };
        check_magnitude(log_likelihood)?;
        let (plan, width) = (self.topology.plan(), self.mixing.width);
        let pass = plan.backward(self.topology);
        let tiles = self
            .mixing
            .raised
            .as_ref()
            .map_or(&pass.tiles, |tiles| &tiles[1]);
        let mut memory = std::mem::take(self.backward);
        let (ends, counts) =
            (memory.at_least(2 * width + pass.weights.len())).split_at_mut(2 * width);
        begin(ends);
        counts.fill(0.0);
        // The sum of α β. Dividing by it at every block keeps rounding errors from adding up.
        let mut total = self.alpha_sum();
        for (index, segment) in self.layout.segments().enumerate().rev() {
            if let Some(checkpoint) = self
                .checkpoints
                .get(2 * width * index..2 * width * (index + 1))
            {
                self.ends.copy_from_slice(checkpoint);
                self.advance(segment.clone())?;
            }
            for frames in self.layout.blocks(segment.clone()).rev() {
                let boundaries = self.boundaries_in(frames.clone());
                let table = &self.table[2 * width * (frames.start - segment.start)..]
                    [..2 * width * frames.len()];
                ends.iter_mut().for_each(|value| *value /= total);
                let posteriors = &mut self.rows[..frames.len() * width];
                let workspace = Workspace::new(frames.start, ends, posteriors);
                for_width!(width, backward(tiles, workspace, table, counts));
                total = vector::sum(&posteriors[..width]);
                if self.mixing.is_checked() {
                    // The raised arcs give an impossible state a tiny posterior, which must be 0.
                    dispatch!(Level::new(), _ => for posterior in &mut *posteriors {
                        *posterior = if *posterior < MIN_POSTERIOR { 0.0 } else { *posterior };
                    });
                }
                for (end, t) in boundaries {
                    self.mixing.count_boundary_arcs(
                        self.topology,
                        end,
                        &posteriors[t * width..],
                        arc_counts,
                    );
                }
                visit(&Smoothed {
                    frames,
                    plan,
                    posteriors,
                    width,
                    betas: &[],
                });
            }
        }
        for &(cell, arc) in &pass.cells {
            arc_counts[arc] += counts[cell] * pass.weights[cell];
        }
        *self.backward = memory;
        Ok(Some(log_likelihood))
    }
}
