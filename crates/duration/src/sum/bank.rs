//! The kernels that sum over durations, four segments at a time.
//!
//! With e(t) what enters a segment before frame t, and b(t) its emission, what leaves it after
//! frame t is Σ_d e(t−d+1) · pmf(d) · b(t−d+1) ⋯ b(t). A few rows of state make that a recurrence:
//!
//! - In a **stack**, row k holds the visits that are k + 1 frames old. A frame shifts the rows and
//!   multiplies them by b. The last row also loops, which is the geometric tail.
//! - In a **compound**, row k holds the visits in their (k + 1)th sub-state. Staying costs α and
//!   moving on 1 − α, but k is the number of moves, so the rows can leave out ((1−α)/α)ᵏ⁺¹:
//!   row(k) ← (row(k) + row(k−1)) · αb.
//!
//! What leaves the segment is the dot product of the rows with fixed *exit weights*. For a stack
//! these are the pmf. Plain CSDM has only one, on its last row. Extended CSDM is the same chain
//! with a binomial number of sub-states, so it has one on every row, and needs no null states.
//!
//! A stack computes only its *live* rows. Two visits to one segment are multiplied by the same
//! likelihoods from now on, so only the pmf can change their ratio. An old visit is dropped once it
//! is so much less likely than a younger one that no ratio of the pmf can make up for it. The
//! result is exact to rounding.

use std::ops::Range;

use birdsong_hmm::scaled::{LANES, Lanes, Scaled, WideLanes, ZERO_EXPONENT};
use fearless_simd::{f64x4, prelude::*};

use crate::duration::Structure;

/// A visit that will always be this many bits less likely than another is below that one's rounding
/// error.
const NEGLIGIBLE_BITS: f64 = 72.0;

/// One row of a bank, in one cache line.
#[derive(Debug, Clone, Copy)]
#[repr(align(64))]
pub(super) struct Row {
    mantissa: [f64; LANES],
    exponent: [f64; LANES],
}

impl Row {
    pub const ZERO: Self = Self {
        mantissa: [0.0; LANES],
        exponent: [ZERO_EXPONENT; LANES],
    };

    #[inline(always)]
    pub fn from_fn(value: impl Fn(usize) -> Scaled) -> Self {
        let [a, b, c, d] = [value(0), value(1), value(2), value(3)];
        Self {
            mantissa: [a.mantissa, b.mantissa, c.mantissa, d.mantissa],
            exponent: [a.exponent, b.exponent, c.exponent, d.exponent],
        }
    }

    #[inline(always)]
    pub fn lane(&self, lane: usize) -> Scaled {
        Scaled {
            mantissa: self.mantissa[lane],
            exponent: self.exponent[lane],
        }
    }

    pub fn set_lane(&mut self, lane: usize, value: Scaled) {
        (self.mantissa[lane], self.exponent[lane]) = (value.mantissa, value.exponent);
    }

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> Lanes<S> {
        Lanes::load(simd, &self.mantissa, &self.exponent, 0)
    }

    #[inline(always)]
    fn load_pair<S: Simd>([first, second]: &[Self; 2], simd: S) -> WideLanes<S> {
        first.load(simd).beside(second.load(simd))
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, lanes: Lanes<S>) {
        lanes.store(&mut self.mantissa, &mut self.exponent, 0);
    }
}

/// Up to four segments of one structure, one in each lane.
#[derive(Debug)]
pub(super) struct Bank {
    pub is_stack: bool,
    /// The range of its rows among those of all banks. A lane with fewer states has exit weights of
    /// zero on the other rows.
    pub rows: Range<usize>,
    emissions: [usize; LANES],
    /// A stack's tail loop, or a compound's α.
    self_loop: Row,
    /// The exit weights of the last rows. Those of the earlier rows are zero.
    pub exit_weights: Vec<Row>,
    /// For each row of a stack, the most bits that an older visit can still gain on the visit in
    /// that row.
    max_gains: Vec<[f64; LANES]>,
}

impl Bank {
    pub fn new(members: &[Option<(usize, Structure)>], first_row: usize) -> Self {
        let structures = || members.iter().flatten().map(|(_, structure)| structure);
        let height = structures().map(Structure::states).max().unwrap_or(1);
        let each = |value: &dyn Fn(&Structure) -> Scaled| {
            Row::from_fn(|lane| {
                members[lane]
                    .as_ref()
                    .map_or(Scaled::ZERO, |(_, structure)| value(structure))
            })
        };
        let mut exit_weights: Vec<Row> = (1..=height)
            .map(|count| each(&|structure| exit_weight(structure, count)))
            .collect();
        let max_gains = max_gains(&exit_weights, members);
        exit_weights.drain(
            ..exit_weights
                .iter()
                .take_while(|row| row.mantissa == [0.0; LANES])
                .count(),
        );
        Self {
            is_stack: structures().all(|structure| matches!(structure, Structure::Stack(_))),
            rows: first_row..first_row + height,
            emissions: std::array::from_fn(|lane| {
                members[lane].as_ref().map_or(0, |member| member.0)
            }),
            self_loop: each(&|structure| match structure {
                Structure::Stack(stack) => Scaled::new(stack.tail_loop),
                Structure::Compound(compound) => Scaled::new(compound.self_loop),
            }),
            exit_weights,
            max_gains,
        }
    }

    /// The lanes' likelihoods, from one frame's logarithms.
    #[inline(always)]
    pub fn likelihoods<S: Simd>(&self, simd: S, frame: &[f64]) -> Lanes<S> {
        let [a, b, c, d] = self.emissions;
        Lanes::from_ln(f64x4::load_array(
            simd,
            [frame[a], frame[b], frame[c], frame[d]],
        ))
    }

    /// Moves `rows` on by one frame.
    #[inline(always)]
    pub fn advance<S: Simd>(
        &self,
        simd: S,
        rows: &mut [Row],
        entry: Lanes<S>,
        likelihood: Lanes<S>,
    ) {
        let self_loop = self.self_loop.load(simd);
        let Some(last) = rows.last() else { return };
        // The rows go from last to first. Each is loaded again, because carrying one from iteration
        // to iteration would cost shuffles.
        if self.is_stack {
            let looped = last.load(simd) * self_loop;
            let before = if rows.len() > 1 {
                rows[rows.len() - 2].load(simd)
            } else {
                entry
            };
            for k in (1..rows.len() - 1).rev() {
                let moved = rows[k - 1].load(simd) * likelihood;
                rows[k].store(moved);
            }
            rows[0].store(entry * likelihood);
            rows[rows.len() - 1].store((looped + before) * likelihood);
        } else {
            let factor = self_loop * likelihood;
            let mut rest = &mut *rows;
            while let [.., first, second, third] = rest {
                let middle = second.load(simd);
                let sums = middle.beside(third.load(simd)) + first.load(simd).beside(middle);
                let [low, high] = (sums * factor.beside(factor)).halves();
                second.store(low);
                third.store(high);
                let length = rest.len();
                rest = &mut rest[..length - 2];
            }
            if let [first, second] = rest {
                second.store((second.load(simd) + first.load(simd)) * factor);
            }
            let sum = rows[0].load(simd) + entry;
            rows[0].store(sum * factor);
        }
    }

    /// The index of the first row that has an exit weight.
    #[inline(always)]
    pub fn first_exit(&self) -> usize {
        self.rows.len() - self.exit_weights.len()
    }

    /// Those of the live rows that have exit weights.
    #[inline(always)]
    pub fn exit_rows<'a>(&self, rows: &'a [Row]) -> &'a [Row] {
        &rows[self.first_exit().min(rows.len())..]
    }

    /// Normalises the live rows, clears the oldest of a stack if they can no longer matter, and
    /// returns how many are left.
    #[inline(always)]
    pub fn normalise_and_prune<S: Simd>(&self, simd: S, rows: &mut [Row]) -> usize {
        if !self.is_stack {
            for row in &mut *rows {
                row.store(row.load(simd).normalised());
            }
            return rows.len();
        }
        // A row is live if its exponent is above the threshold that the younger rows set. That of
        // zero is `ZERO_EXPONENT`, which never is.
        let (mut threshold, mut live) = (f64x4::splat(simd, ZERO_EXPONENT), 0);
        for (index, (row, max_gain)) in rows.iter_mut().zip(&self.max_gains).enumerate() {
            let value = row.load(simd).normalised();
            row.store(value);
            live = if value.exponent.simd_gt(threshold).any_true() {
                index + 1
            } else {
                live
            };
            threshold = threshold
                .max(value.exponent - f64x4::load_array_ref(simd, max_gain) - NEGLIGIBLE_BITS);
        }
        rows[live..].fill(Row::ZERO);
        live
    }

    /// The probability that leaves each segment at this boundary. The largest exponent is found
    /// first, so that the mantissas can be added as plain numbers.
    #[inline(always)]
    pub fn exit<S: Simd>(&self, simd: S, rows: &[Row]) -> Lanes<S> {
        let (rows, zero) = (self.exit_rows(rows), Lanes::splat(simd, Scaled::ZERO));
        let ((pairs, odd), (weight_pairs, _)) = (rows.as_chunks(), self.exit_weights.as_chunks());
        let mut sum = match odd.first() {
            Some(row) => row.load(simd) * self.exit_weights[rows.len() - 1].load(simd),
            None => zero,
        };
        if !pairs.is_empty() {
            let (terms, mut sums) = (pairs.iter().zip(weight_pairs), zero.beside(zero));
            for (rows, exit_weights) in terms.clone() {
                let term = Row::load_pair(rows, simd) * Row::load_pair(exit_weights, simd);
                sums.exponent = sums.exponent.max(term.exponent);
            }
            for (rows, exit_weights) in terms {
                let term = Row::load_pair(rows, simd) * Row::load_pair(exit_weights, simd);
                sums.mantissa += term.aligned(sums.exponent);
            }
            let [low, high] = sums.halves();
            sum = (sum + low) + high;
        }
        sum.normalised()
    }
}

/// For each row and lane, the largest ratio of an exit weight to an earlier one, among the weights
/// from that row on, in bits. A pmf only falls beyond the last row, so its tail need not be looked
/// at.
fn max_gains(exit_weights: &[Row], members: &[Option<(usize, Structure)>]) -> Vec<[f64; LANES]> {
    let mut max_gains = vec![[0.0; LANES]; exit_weights.len()];
    for lane in (0..LANES).filter(|&lane| members[lane].is_some()) {
        let (mut highest, mut most) = (ZERO_EXPONENT, 0.0f64);
        for (max_gains, weight) in max_gains.iter_mut().zip(exit_weights).rev() {
            // The mantissas can add up to one more bit. A zero before a positive weight gives a
            // huge ratio, so nothing is dropped there.
            most = most.max(highest - weight.exponent[lane] + 1.0);
            (max_gains[lane], highest) = (most, highest.max(weight.exponent[lane]));
        }
    }
    max_gains
}

/// The exit weight of the `count`th row.
fn exit_weight(structure: &Structure, count: usize) -> Scaled {
    let count = count as u64;
    match structure {
        Structure::Stack(stack) => Scaled::from_ln(stack.log_pmf(count as usize)),
        Structure::Compound(compound)
            if (compound.shortest()..=compound.states as u64).contains(&count) =>
        {
            Scaled::from_ln(compound.log_entered(count) - count as f64 * compound.self_loop.ln())
        }
        Structure::Compound(_) => Scaled::ZERO,
    }
}
