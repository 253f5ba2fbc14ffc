//! The sweeps over one sequence, block by block.

use std::f64::consts::LN_2;
use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::{Buffers, MixingPlan, narrow, wide};
use crate::infer::block::{Block, Label};
use crate::infer::cells::Cells;
use crate::infer::smooth::{Smoothed, check_magnitude};
use crate::infer::trellis::{Keep, Lengths};
use crate::scaled::{LANES, MIN_LOG, Scaled};
use crate::vector::{self, WIDEST};
use crate::{Error, LogLikelihoods, Result, Topology};

/// A row is scaled up when all of it falls below 2^-100.
pub(super) const MIN_PEAK: f64 = f64::from_bits((1023 - 100) << 52);
/// If the probe finds no more than this many times the likelihood, raised arcs carry at most
/// [`MIN_POSTERIOR`] of the paths.
const MAX_PROBE_RATIO: f64 = 1.01;
const MIN_POSTERIOR: f64 = 1e-17;

/// Calls the kernel of this name that suits rows of some width.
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

/// The power of two that brings a row's peak up to about 1. `exponent` makes up for it.
#[inline(always)]
pub(super) fn rescaling(peak: f64, exponent: &mut f64) -> f64 {
    let scale = Scaled {
        mantissa: 1.0,
        ..Scaled::new(peak)
    };
    *exponent += scale.exponent;
    scale.recip().to_f64()
}

/// What a kernel works in, over one block.
pub(super) struct Workspace<'a> {
    /// The number of the block's first frame.
    pub first: usize,
    /// At the latest frame, α, or going backward β times the likelihoods.
    pub emitted: &'a mut [f64],
    /// As much of that row's product with the matrix as the kernel has worked out.
    pub carried: &'a mut [f64],
    /// A row for each frame: the likelihoods, or going backward the posteriors.
    pub rows: &'a mut [f64],
}

impl<'a> Workspace<'a> {
    /// `ends` holds `emitted` and then `carried`.
    #[inline]
    fn new(first: usize, ends: &'a mut [f64], rows: &'a mut [f64]) -> Self {
        let (emitted, carried) = ends.split_at_mut(ends.len() / 2);
        Self {
            first,
            emitted,
            carried,
            rows,
        }
    }
}

/// Sets the two rows that a sweep begins with: nothing is emitted, and all states weigh the same.
#[inline]
fn begin(ends: &mut [f64]) {
    let workspace = Workspace::new(0, ends, &mut []);
    workspace.emitted.fill(0.0);
    workspace.carried.fill(1.0);
}

/// The sequence has at least one frame.
pub(super) struct Sweeps<'a> {
    topology: &'a Topology,
    mixing: &'a MixingPlan,
    source: &'a dyn LogLikelihoods,
    labels: &'a [Label],
    lengths: Lengths,
    block: &'a mut Block,
    table: &'a mut Vec<f64>,
    /// The memory of the forward [`Workspace`].
    ends: &'a mut [f64],
    rows: &'a mut [f64],
    /// For the backward sweep's `ends`, and its counts of cells.
    backward: &'a mut Cells,
    /// `ends`, as each segment but the last began.
    checkpoints: Vec<f64>,
    /// The `ends` of the probe while it runs, and how many more powers of two it has left out.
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
        let (
            width,
            Buffers {
                block,
                forward,
                backward,
                table,
            },
        ) = (mixing.width, buffers);
        let lengths = Lengths::new(topology, source, 2 * width, keep)?;
        let memory = forward.at_least(width * (lengths.block.min(lengths.segment) + 2));
        let (ends, rows) = memory.split_at_mut(2 * width);
        begin(ends);
        let probe = mixing.is_checked().then(|| (ends.to_vec(), 0.0));
        table.clear();
        if keep != Keep::Last {
            table.reserve(2 * width * lengths.segment);
        }
        Ok(Self {
            topology,
            mixing,
            source,
            labels,
            lengths,
            block,
            table,
            ends,
            rows,
            backward,
            checkpoints: Vec::new(),
            probe,
        })
    }

    /// Sweeps to the last frame, unless the probe objects.
    pub(super) fn log_likelihood(&mut self) -> Result<Option<f64>> {
        let mut log_scale = 0.0;
        for segment in self.lengths.segments() {
            if self.lengths.keep == Keep::Checkpoints && segment.end < self.source.frame_count() {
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

    /// The boundaries that lie in some frames: each one's number, and its place among them.
    fn boundaries_in(&self, frames: Range<usize>) -> impl Iterator<Item = (usize, usize)> + use<> {
        (self.mixing.ends(self.source.frame_count()))
            .filter(move |(_, t)| (frames.start..frames.end).contains(t))
            .map(move |(end, t)| (end, t - frames.start))
    }

    /// Sweeps over a segment, and returns the logarithm of the factor left out of α.
    fn advance(&mut self, segment: Range<usize>) -> Result<Option<f64>> {
        let (plan, width) = (self.topology.plan(), self.mixing.width);
        let (raised, mut log_scale) = (self.mixing.raised.as_ref(), 0.0);
        let weights = raised.map_or(&plan.forward(self.topology).tiles, |tiles| &tiles[0]);
        self.table.clear();
        for frames in self.lengths.blocks(segment) {
            let boundaries = self.boundaries_in(frames.clone());
            self.block
                .read(plan, self.source, frames.clone(), self.labels)?;
            let (logs, stride) = self.block.by_state(plan);
            for (end, t) in boundaries {
                self.mixing.add_ways(end, &mut logs[t * stride..]);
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
            let table = (self.lengths.keep != Keep::Last).then_some(&mut *self.table);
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

    /// Sweeps forward and back.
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
        for (index, segment) in self.lengths.segments().enumerate().rev() {
            if let Some(checkpoint) = self
                .checkpoints
                .get(2 * width * index..2 * width * (index + 1))
            {
                self.ends.copy_from_slice(checkpoint);
                self.advance(segment.clone())?;
            }
            for frames in self.lengths.blocks(segment.clone()).rev() {
                let boundaries = self.boundaries_in(frames.clone());
                let table = &self.table[2 * width * (frames.start - segment.start)..]
                    [..2 * width * frames.len()];
                ends.iter_mut().for_each(|value| *value /= total);
                let posteriors = &mut self.rows[..frames.len() * width];
                let workspace = Workspace::new(frames.start, ends, posteriors);
                for_width!(width, backward(tiles, workspace, table, counts));
                total = vector::sum(&posteriors[..width]);
                if self.mixing.is_checked() {
                    // An impossible state must not keep what the raised arcs gave it.
                    for posterior in &mut *posteriors {
                        *posterior = if *posterior < MIN_POSTERIOR {
                            0.0
                        } else {
                            *posterior
                        };
                    }
                }
                for (end, t) in boundaries {
                    self.mixing
                        .count_end(self.topology, end, &posteriors[t * width..], arc_counts);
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
