//! One block of log-likelihoods, as the kernels read it.

use std::ops::Range;

use fearless_simd::{f64x4, prelude::*};

use super::plan::Plan;
use crate::scaled::{LANES, Lanes, exp_into, load};
use crate::vector::WIDEST;
use crate::{LogLikelihoods, Result, StateId};

/// Frames that only certain states may emit.
#[derive(Clone, Debug)]
pub(crate) struct Label {
    pub(crate) frames: Range<usize>,
    pub(crate) states: Vec<StateId>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Block {
    pub len: usize,
    /// The number of values that each frame has.
    stride: usize,
    /// Whether a frame's values are in the order of the states, and so need no gathering.
    in_order: bool,
    logs: Vec<f64>,
    mantissas: Vec<f64>,
    exponents: Vec<f64>,
}

impl Block {
    /// Reads frames. `labels` are in order, and do not overlap.
    pub(super) fn read(
        &mut self,
        plan: &Plan,
        source: &dyn LogLikelihoods,
        frames: Range<usize>,
        labels: &[Label],
    ) -> Result<()> {
        (self.len, self.stride, self.in_order) =
            (frames.len(), source.emission_count(), plan.untied);
        // The extra values let the last frame be read in whole vectors.
        let size = self.len * self.stride;
        self.logs.resize(size + WIDEST, 0.0);
        self.logs[size..].fill(0.0);
        source.read_checked(frames.clone(), &mut self.logs[..size])?;
        let labels = &labels[labels.partition_point(|label| label.frames.end <= frames.start)..];
        let labels = &labels[..labels.partition_point(|label| label.frames.start < frames.end)];
        if !labels.is_empty() {
            self.restrict(plan, frames, labels);
        }
        Ok(())
    }

    /// How many values it has memory for.
    pub(super) fn size(&self) -> usize {
        self.logs.capacity()
    }

    /// The log-likelihoods in the order of the states, and the stride from one frame to the next. A
    /// frame may be read in whole vectors, but the values past its last state are arbitrary.
    pub(super) fn by_state(&mut self, plan: &Plan) -> (&mut [f64], usize) {
        if !self.in_order {
            self.untie(plan);
        }
        (&mut self.logs, self.stride)
    }

    /// Copies the value of each emission to all the states that are tied to it.
    fn untie(&mut self, plan: &Plan) {
        let mut untied = Vec::with_capacity(self.len * plan.padded());
        for logs in self.logs.chunks_exact(self.stride).take(self.len) {
            untied.extend(plan.emissions.iter().map(|&emission| logs[emission]));
        }
        (self.logs, self.stride, self.in_order) = (untied, plan.padded(), true);
    }

    /// Makes a state's value −∞ where a label rules the state out.
    fn restrict(&mut self, plan: &Plan, frames: Range<usize>, labels: &[Label]) {
        self.untie(plan);
        let mut penalties = vec![0.0; self.stride];
        for label in labels {
            penalties.fill(f64::NEG_INFINITY);
            label
                .states
                .iter()
                .for_each(|state| penalties[plan.slots[state.index()] - plan.first] = 0.0);
            for t in label.frames.start.max(frames.start)..label.frames.end.min(frames.end) {
                let logs = &mut self.logs[(t - frames.start) * self.stride..];
                logs.iter_mut()
                    .zip(&penalties)
                    .for_each(|(log, penalty)| *log += penalty);
            }
        }
    }

    /// Converts the logarithms to mantissas and exponents, for [`likelihoods`](Self::likelihoods).
    pub(super) fn exponentiate(&mut self) {
        self.mantissas.resize(self.logs.len(), 0.0);
        self.exponents.resize(self.logs.len(), 0.0);
        exp_into(&self.logs, &mut self.mantissas, &mut self.exponents);
    }

    /// The log-likelihoods of frame `t` in four emitting states, from number `at` on.
    #[inline(always)]
    pub(super) fn logs<S: Simd>(&self, simd: S, plan: &Plan, t: usize, at: usize) -> f64x4<S> {
        self.gather(simd, plan, &self.logs, t, at)
    }

    #[inline(always)]
    pub(super) fn likelihoods<S: Simd>(
        &self,
        simd: S,
        plan: &Plan,
        t: usize,
        at: usize,
    ) -> Lanes<S> {
        Lanes {
            mantissa: self.gather(simd, plan, &self.mantissas, t, at),
            exponent: self.gather(simd, plan, &self.exponents, t, at),
        }
    }

    #[inline(always)]
    fn gather<S: Simd>(
        &self,
        simd: S,
        plan: &Plan,
        values: &[f64],
        t: usize,
        at: usize,
    ) -> f64x4<S> {
        let values = &values[t * self.stride..];
        if self.in_order {
            return load(simd, values, at);
        }
        if let Some(emission) = plan.shared[at / LANES] {
            return f64x4::splat(simd, values[emission]);
        }
        let of = &plan.emissions[at..at + LANES];
        f64x4::simd_from(
            simd,
            [values[of[0]], values[of[1]], values[of[2]], values[of[3]]],
        )
    }
}
