//! The forward algorithm on frames as they arrive.

use std::f64::consts::LN_2;
use std::ops::Range;
use std::sync::Arc;

use super::sum;
use super::trellis::{Keep, Paths, Trellis};
use crate::parallel::pieces;
use crate::{Error, LogLikelihoods, Result, Topology, check, vector};

/// A log-likelihood beyond this could make the exponents too large to be exact. Such a frame is
/// first shifted so that its likeliest state scores 0.
const MAX_ORDINARY_LOG: f64 = 1e9;
/// The number of values that are read at once. It is small enough for the exponents to stay exact
/// over a block.
const BLOCK_VALUES: usize = 1 << 14;

/// The state of the forward algorithm after the frames so far.
#[derive(Clone, Debug)]
pub(crate) struct Forward {
    topology: Arc<Topology>,
    /// α, scaled to a total near 1, and the logarithm of the factor taken out.
    row: Vec<f64>,
    log_scale: f64,
    pub frames: usize,
}

impl Forward {
    pub fn new(topology: Topology) -> Self {
        let plan = topology.plan();
        Self {
            row: sum::origin_row(plan, plan.forward(&topology)),
            topology: Arc::new(topology),
            log_scale: 0.0,
            frames: 0,
        }
    }

    /// Takes in the next frame, or any number of them. After an error the filter is as it was.
    pub fn push(&mut self, source: &dyn LogLikelihoods) -> Result<()> {
        let (frames, width) = (source.frame_count(), source.emission_count());
        if frames == 0 {
            return Ok(());
        }
        check::index("emission", self.topology.emission_count() - 1, width)?;
        check::limit("emissions", width, Topology::MAX_STATES)?;
        let (mut next, mut logs) = (self.clone(), Vec::new());
        for block in pieces(0..frames, (BLOCK_VALUES / width).max(16)) {
            logs.resize(block.len() * width, 0.0);
            source.read_checked(block, &mut logs)?;
            next.take_block(&mut logs, width)
                .map_err(|error| match error {
                    Error::Impossible { .. } => Error::Impossible {
                        frames: self.frames + frames,
                    },
                    other => other,
                })?;
        }
        *self = next;
        Ok(())
    }

    fn take_block(&mut self, mut logs: &mut [f64], width: usize) -> Result<()> {
        let is_extreme = |log: &f64| log.is_finite() && log.abs() > MAX_ORDINARY_LOG;
        if vector::all_within([&*logs].into_iter(), -MAX_ORDINARY_LOG, MAX_ORDINARY_LOG) {
            return self.take(logs, width);
        }
        while !logs.is_empty() {
            let ordinary = logs.iter().position(is_extreme).unwrap_or(logs.len()) / width;
            let taken;
            (taken, logs) = logs.split_at_mut(ordinary.max(1) * width);
            if ordinary == 0 {
                let leader = self.leading_log(taken)?;
                taken
                    .iter_mut()
                    .for_each(|log| *log = (*log - leader).min(1e200));
                self.log_scale += leader;
            }
            self.take(taken, width)?;
        }
        Ok(())
    }

    /// The log-likelihood of a frame in the state that will be the likeliest after that frame.
    fn leading_log(&self, logs: &[f64]) -> Result<f64> {
        let (plan, mut ahead) = (self.topology.plan(), self.clone());
        ahead.skip()?;
        let states = plan.emitting().zip(&plan.emissions);
        let scores: Vec<f64> = states
            .map(|(slot, &emission)| sum::get(&ahead.row, slot).ln() + logs[emission])
            .collect();
        let log = logs[plan.emissions[vector::highest(&scores).0]];
        Ok(if log.is_finite() { log } else { 0.0 })
    }

    /// Advances over a missing frame, which has the likelihood 1 in every state.
    pub fn skip(&mut self) -> Result<()> {
        let width = self.topology.emission_count();
        self.take(&vec![0.0; width], width)
    }

    fn take(&mut self, logs: &[f64], width: usize) -> Result<()> {
        let source = Checked { logs, width };
        let mut trellis = Trellis::new(&self.topology, &source, &[], Paths::All, Keep::Last)?;
        trellis.resume(&self.row);
        while trellis.advance()? {}
        self.row.copy_from_slice(trellis.row(source.frame_count()));
        self.frames += source.frame_count();
        let total = sum::total(trellis.plan, &self.row);
        if total.is_zero() {
            return Err(Error::Impossible {
                frames: self.frames,
            });
        }
        let exponents = &mut self.row[trellis.plan.width..];
        exponents
            .iter_mut()
            .for_each(|exponent| *exponent -= total.exponent);
        self.log_scale += total.exponent * LN_2;
        Ok(())
    }

    /// The log-likelihood that a sequence begins with the frames so far.
    pub fn log_likelihood(&self) -> f64 {
        if self.frames == 0 {
            0.0
        } else {
            self.log_scale + sum::total(self.topology.plan(), &self.row).ln()
        }
    }

    /// For each state, the probability that it emitted the latest frame. All are 0 before the first.
    pub fn probabilities(&self) -> Vec<f64> {
        let plan = self.topology.plan();
        let mut probabilities = vec![0.0; self.topology.state_count()];
        if self.frames > 0 {
            let inverse = sum::total(plan, &self.row).recip();
            for (state, slot) in plan.states.iter().zip(plan.emitting()) {
                probabilities[state.index()] = (sum::get(&self.row, slot) * inverse).to_f64();
            }
        }
        probabilities
    }
}

/// Log-likelihoods that have been read and checked already.
struct Checked<'a> {
    logs: &'a [f64],
    width: usize,
}

impl LogLikelihoods for Checked<'_> {
    fn frame_count(&self) -> usize {
        self.logs.len() / self.width
    }

    fn emission_count(&self) -> usize {
        self.width
    }

    fn read(&self, frames: Range<usize>, out: &mut [f64]) -> Result<()> {
        out.copy_from_slice(&self.logs[frames.start * self.width..frames.end * self.width]);
        Ok(())
    }

    fn read_checked(&self, frames: Range<usize>, out: &mut [f64]) -> Result<()> {
        self.read(frames, out)
    }
}
