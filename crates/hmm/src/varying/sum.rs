//! Forward and backward on one sequence whose transitions change by frame.
//!
//! The sweeps are written once, over a [`Weight`]. They run in plain `f64` if no transition is
//! small enough for that to lose a state, and otherwise with an exponent for each state. A matrix
//! is made when it is needed, so only tables of states by frames are kept.

use std::ops::{Add, Mul};

use fearless_simd::{Level, dispatch};
use nalgebra::DMatrix;

use super::Varying;
use super::matrices::Matrices;
use crate::model::input::Input;
use crate::scaled::Scaled;
use crate::vector::{self, subtract_max};
use crate::{Error, Frames, Result, check};

/// A row of plain numbers is rescaled when its total falls below this.
const MIN_TOTAL: f64 = 1e-30;

/// A non-negative number.
pub(super) trait Weight: Copy + Add<Output = Self> + Mul<Output = Self> {
    const ZERO: Self;
    const IS_PLAIN: bool;

    fn of(value: f64) -> Self;
    fn scaled(self) -> Scaled;
    fn value(self) -> f64;
    /// One over this, or zero for zero.
    fn inverse(self) -> Self;
    /// The same value with its mantissa back in range, so that repeated products cannot underflow.
    fn renormalised(self) -> Self;
    fn sum(terms: &[Self]) -> Self;
    /// Replaces `out` by the exponentials of logarithms that are at most 0.
    fn exponentials(logs: &[f64], out: &mut Vec<Self>);
    fn odds<'a>(matrices: &'a Matrices<'_>, buffer: &'a mut Vec<Self>) -> &'a [Self];
}

#[rustfmt::skip]
impl Weight for f64 {
    const ZERO: Self = 0.0;
    const IS_PLAIN: bool = true;

    #[inline(always)] fn of(value: f64) -> Self { value }
    #[inline(always)] fn scaled(self) -> Scaled { Scaled { mantissa: self, exponent: 0.0 } }
    #[inline(always)] fn value(self) -> f64 { self }
    #[inline(always)] fn inverse(self) -> Self { 1.0 / self }
    #[inline(always)] fn renormalised(self) -> Self { self }
    #[inline(always)] fn sum(terms: &[Self]) -> Self { vector::sum(terms) }

    fn exponentials(logs: &[f64], out: &mut Vec<Self>) {
        logs.clone_into(out);
        vector::exp_in_place(out);
    }

    fn odds<'a>(matrices: &'a Matrices<'_>, _: &'a mut Vec<Self>) -> &'a [Self] {
        &matrices.odds
    }
}

/// A sum keeps the exponent of its largest term, so that the two cancel in a quotient however large
/// they are. Normalising would round an exponent beyond 2^53.
#[rustfmt::skip]
impl Weight for Scaled {
    const ZERO: Self = Self::ZERO;
    const IS_PLAIN: bool = false;

    #[inline(always)] fn of(mantissa: f64) -> Self { Self { mantissa, exponent: 0.0 } }
    #[inline(always)] fn scaled(self) -> Scaled { self }
    #[inline(always)] fn value(self) -> f64 { self.to_f64() }
    #[inline(always)] fn inverse(self) -> Self { if self.is_zero() { self } else { self.recip() } }
    #[inline(always)] fn renormalised(self) -> Self { self.normalised() }
    #[inline(always)] fn sum(terms: &[Self]) -> Self { terms.iter().fold(Self::ZERO, |sum, &term| sum + term) }

    fn exponentials(logs: &[f64], out: &mut Vec<Self>) {
        out.clear();
        out.extend(logs.iter().map(|&log| Self::from_ln(log)));
    }

    fn odds<'a>(matrices: &'a Matrices<'_>, buffer: &'a mut Vec<Self>) -> &'a [Self] {
        let [mut mantissas, mut exponents] = [(); 2].map(|()| vec![0.0; matrices.logits.len()]);
        crate::scaled::exp_into(&matrices.logits, &mut mantissas, &mut exponents);
        buffer.clear();
        let pairs = mantissas.into_iter().zip(exponents);
        buffer.extend(pairs.map(|(mantissa, exponent)| Self { mantissa, exponent }));
        buffer
    }
}

/// The posteriors of the transitions into a block of frames.
pub(super) struct TransitionPosteriors<'a> {
    pub covariates: Frames<'a>,
    pub matrices: &'a Matrices<'a>,
    /// The posterior of each cell of those matrices.
    pub counts: &'a [f64],
}

/// The probability of each state at a frame, from those at the frame before.
#[inline(always)]
fn predict<W: Weight>(before: &[W], odds: &[W], scales: &[f64], predicted: &mut [W]) {
    let states = predicted.len();
    let (before, scales) = (&before[..states], &scales[..states]);
    let odds = &odds[..states * states];
    for (from, row) in odds.chunks_exact(states).enumerate() {
        let share = before[from] * W::of(scales[from]);
        for (sum, &cell) in predicted.iter_mut().zip(row) {
            *sum = if from == 0 {
                share * cell
            } else {
                *sum + share * cell
            };
        }
    }
}

/// Sets the scores of unreachable states to −∞, subtracts the best of the others from all, and
/// returns it.
fn rebase(logs: &mut [f64], is_possible: impl Fn(usize) -> bool) -> f64 {
    for (_, log) in (logs.iter_mut().enumerate()).filter(|(state, _)| !is_possible(*state)) {
        *log = f64::NEG_INFINITY;
    }
    subtract_max(logs)
}

/// The state of a forward pass between two frames.
struct Sweep<'a, W> {
    /// The probability of each state, given the frames so far.
    filtered: &'a mut Vec<W>,
    table: Option<&'a mut Vec<W>>,
    /// The likelihood is `likelihood` times e to the power of `peaks`.
    peaks: f64,
    likelihood: Scaled,
}

impl<W: Weight> Sweep<'_, W> {
    /// Advances over the frames that the matrices lead into. `logs` are their log-likelihoods.
    #[inline(always)]
    fn take(
        &mut self,
        states: usize,
        matrices: &Matrices<'_>,
        logs: &mut [f64],
        scratch: &mut [Vec<W>; 3],
    ) {
        let [buffer, rows, likelihoods] = scratch;
        let (mut peaks, mut likelihood) = (self.peaks, self.likelihood);
        if W::IS_PLAIN {
            logs.chunks_exact_mut(states)
                .for_each(|logs| peaks += subtract_max(logs));
            W::exponentials(logs, likelihoods);
        }
        rows.resize(states + logs.len(), W::ZERO);
        rows[..states].copy_from_slice(self.filtered);
        let odds = W::odds(matrices, buffer).chunks_exact(states * states);
        for (t, (odds, scales)) in odds.zip(matrices.scales.chunks_exact(states)).enumerate() {
            let (before, row) = rows[t * states..][..2 * states].split_at_mut(states);
            predict(before, odds, scales, row);
            if !W::IS_PLAIN {
                let logs = &mut logs[t * states..][..states];
                peaks += rebase(logs, |state| !row[state].scaled().is_zero());
                W::exponentials(logs, likelihoods);
            }
            let own = &likelihoods[if W::IS_PLAIN { t * states } else { 0 }..][..states];
            row.iter_mut()
                .zip(own)
                .for_each(|(value, &own)| *value = *value * own);
            // Plain numbers are scaled up only now and then, so that no frame waits for a division.
            let total = W::sum(row);
            if !W::IS_PLAIN || total.value() < MIN_TOTAL || (t + 1) * states == logs.len() {
                let inverse = total.inverse();
                row.iter_mut()
                    .for_each(|value| *value = (*value * inverse).renormalised());
                likelihood = (likelihood * total.scaled()).normalised();
            }
        }
        (self.peaks, self.likelihood) = (peaks, likelihood);
        self.filtered.copy_from_slice(&rows[logs.len()..]);
        if let Some(table) = &mut self.table {
            table.extend_from_slice(&rows[states..]);
        }
    }
}

impl Varying {
    /// Advances the filtered distribution through the frames. An empty one means the start of a
    /// sequence. The distribution at each frame, up to a factor, is appended to `table`.
    ///
    /// Returns the frames' log-likelihood, or `None` if `W` is `f64` and a transition is too small
    /// for that to be safe.
    pub(super) fn forward<W: Weight>(
        &self,
        input: Input<'_>,
        filtered: &mut Vec<W>,
        mut table: Option<&mut Vec<W>>,
    ) -> Result<Option<f64>> {
        let (states, frames) = (self.state_count(), input.scores.frame_count());
        check::some("frames", frames)?;
        let (first, mut logs, mut peaks) =
            (usize::from(filtered.is_empty()), vec![0.0; states], 0.0);
        if first == 1 {
            // Initial probabilities may be tiny, so they are added as logarithms.
            input.scores.read_checked(0..1, &mut logs)?;
            let initial = self.first(&input.covariates)?;
            peaks += rebase(&mut logs, |state| initial[state] > 0.0);
            logs.iter_mut()
                .zip(&*initial)
                .for_each(|(log, p)| *log += p.ln());
            peaks += vector::log_normalise(&mut logs);
            W::exponentials(&logs, filtered);
            table
                .iter_mut()
                .for_each(|table| table.extend_from_slice(filtered));
        }
        let likelihood = Scaled::ONE;
        let mut sweep = Sweep {
            filtered,
            table,
            peaks,
            likelihood,
        };
        let mut matrices = Matrices::new(&self.transitions, input.covariates);
        let mut scratch = Default::default();
        for block in matrices.blocks(first) {
            matrices.make(block.clone())?;
            logs.resize(block.len() * states, 0.0);
            input.scores.read_checked(block, &mut logs)?;
            match (W::IS_PLAIN, matrices.is_plain) {
                (true, false) => return Ok(None),
                (true, true) => {
                    dispatch!(Level::new(), _ => unrolled!(states = states, up to 8 => {
                        sweep.take(states, &matrices, &mut logs, &mut scratch)
                    }))
                }
                (false, _) => sweep.take(states, &matrices, &mut logs, &mut scratch),
            }
        }
        if sweep.peaks == f64::NEG_INFINITY {
            return Err(Error::Impossible { frames });
        }
        Ok(Some(sweep.peaks + sweep.likelihood.ln()))
    }

    /// As [`forward`](Self::forward), with an exponent for each state, which is always safe.
    pub(super) fn exact_forward(
        &self,
        input: Input<'_>,
        filtered: &mut Vec<Scaled>,
        table: Option<&mut Vec<Scaled>>,
    ) -> Result<f64> {
        Ok(self
            .forward(input, filtered, table)?
            .expect("scaled numbers cannot underflow"))
    }

    pub(super) fn log_likelihood(&self, input: Input<'_>) -> Result<f64> {
        match self.forward::<f64>(input, &mut Vec::new(), None)? {
            Some(log_likelihood) => Ok(log_likelihood),
            None => self.exact_forward(input, &mut Vec::new(), None),
        }
    }

    /// The log-likelihood and the posteriors of the states. `visit` gets those of the transitions,
    /// a block at a time.
    pub(super) fn posteriors(
        &self,
        input: Input<'_>,
        visit: &mut dyn FnMut(&TransitionPosteriors<'_>),
    ) -> Result<(f64, DMatrix<f64>)> {
        let (states, frames) = (self.state_count(), input.scores.frame_count());
        check::table(states, frames)?;
        let (mut plain, mut exact) = (Vec::with_capacity(states * frames), Vec::new());
        if let Some(total) = self.forward::<f64>(input, &mut Vec::new(), Some(&mut plain))? {
            return Ok((total, self.backward(input, plain, visit)?));
        }
        let total = self.exact_forward(input, &mut Vec::new(), Some(&mut exact))?;
        Ok((total, self.backward(input, exact, visit)?))
    }

    /// Turns the filtered probabilities into posteriors.
    fn backward<W: Weight>(
        &self,
        input: Input<'_>,
        mut table: Vec<W>,
        visit: &mut dyn FnMut(&TransitionPosteriors<'_>),
    ) -> Result<DMatrix<f64>> {
        let states = self.state_count();
        let mut matrices = Matrices::new(&self.transitions, input.covariates);
        let (mut buffer, mut counts) = (Vec::new(), Vec::new());
        for block in matrices.blocks(1).rev() {
            matrices.make(block.clone())?;
            counts.resize(matrices.odds.len(), 0.0);
            let (odds, scales) = (W::odds(&matrices, &mut buffer), &matrices.scales[..]);
            let rows = &mut table[(block.start - 1) * states..block.end * states];
            let counts = &mut counts[..];
            if W::IS_PLAIN {
                dispatch!(Level::new(), _ => unrolled!(states = states, up to 8 => {
                    step_back(states, odds, scales, rows, counts)
                }));
            } else {
                step_back(states, odds, scales, rows, counts);
            }
            visit(&TransitionPosteriors {
                covariates: input.covariates.columns(block.start, block.len()),
                matrices: &matrices,
                counts,
            });
        }
        let frames = table.len() / states;
        Ok(DMatrix::from_vec(
            states,
            frames,
            table.into_iter().map(W::value).collect(),
        ))
    }
}

/// The backward pass over one block. The last of `rows` holds posteriors, and the others are turned
/// from filtered probabilities into posteriors.
///
/// The state before is independent of later frames, given the state after. So a transition has the
/// posterior filtered(from) × a(from, to) / predicted(to) × posterior(to).
#[inline(always)]
fn step_back<W: Weight>(
    states: usize,
    odds: &[W],
    scales: &[f64],
    rows: &mut [W],
    counts: &mut [f64],
) {
    let (cells, mut ratios) = (states * states, vec![W::ZERO; states]);
    // With many states, multiplying the posteriors into the ratios first saves products. With few,
    // it would only lengthen the chain of dependent operations.
    let is_early = states > 8;
    let ratios = &mut ratios[..states];
    let matrices = odds.chunks_exact(cells).zip(scales.chunks_exact(states));
    for (t, ((odds, scales), counts)) in matrices
        .zip(counts.chunks_exact_mut(cells))
        .enumerate()
        .rev()
    {
        let (before, after) = rows[t * states..][..2 * states].split_at_mut(states);
        predict(before, odds, scales, ratios);
        for (value, &after) in ratios.iter_mut().zip(&*after) {
            *value = if is_early {
                value.inverse() * after
            } else {
                value.inverse()
            };
        }
        for (from, (row, counts)) in odds
            .chunks_exact(states)
            .zip(counts.chunks_exact_mut(states))
            .enumerate()
        {
            let share = before[from] * W::of(scales[from]);
            for (((count, &cell), &ratio), after) in
                counts.iter_mut().zip(row).zip(&*ratios).zip(&*after)
            {
                *count =
                    (share * cell * ratio).value() * if is_early { 1.0 } else { after.value() };
            }
            before[from] = W::of(vector::sum(counts));
        }
    }
}

/// The forward pass of varying transitions, on frames as they arrive.
#[derive(Clone, Debug)]
pub(crate) struct VaryingForward {
    dynamics: std::sync::Arc<Varying>,
    filtered: Vec<Scaled>,
    pub frames: usize,
    pub log_likelihood: f64,
}

impl VaryingForward {
    pub fn new(dynamics: Varying) -> Self {
        Self {
            dynamics: dynamics.into(),
            filtered: Vec::new(),
            frames: 0,
            log_likelihood: 0.0,
        }
    }

    pub fn covariate_count(&self) -> usize {
        self.dynamics.transitions.covariate_count()
    }

    /// Takes in some frames. After an error the filter is as it was.
    pub fn push(&mut self, input: Input<'_>) -> Result<()> {
        if input.scores.frame_count() == 0 {
            return Ok(());
        }
        let frames = self.frames + input.scores.frame_count();
        let mut filtered = self.filtered.clone();
        let taken = self.dynamics.exact_forward(input, &mut filtered, None);
        self.log_likelihood += taken.map_err(|error| match error {
            Error::Impossible { .. } => Error::Impossible { frames },
            Error::InTransitions { frame, cause } => Error::InTransitions {
                frame: self.frames + frame,
                cause,
            },
            other => other,
        })?;
        (self.frames, self.filtered) = (frames, filtered);
        Ok(())
    }

    /// Advances by one frame that is not observed.
    pub fn skip(&mut self, covariates: &[f64]) -> Result<()> {
        self.push(Input {
            scores: &DMatrix::<f64>::zeros(self.dynamics.state_count(), 1),
            covariates: Frames::from_slice(covariates, covariates.len(), 1),
        })
    }

    /// Empty before the first frame.
    pub fn probabilities(&self) -> Vec<f64> {
        self.filtered.iter().map(|value| value.to_f64()).collect()
    }
}
