//! Small vectorised loops over slices.

use std::f64::consts::{LN_2, LOG2_E, SQRT_2};

use fearless_simd::{Level, dispatch, f64x8, prelude::*};
use fearless_simd_macros::simd;

/// Runs a block with `$states` bound to `$count`. Small counts get a copy of the block in which it
/// is a constant, so that loops over the states unroll. They go up to 4 unless others are given.
macro_rules! unrolled {
    ($states:ident = $count:expr => $body:block) => {
        unrolled!($states = $count, [2, 3, 4] => $body)
    };
    ($states:ident = $count:expr, up to 8 => $body:block) => {
        unrolled!($states = $count, [2, 3, 4, 5, 6, 7, 8] => $body)
    };
    ($states:ident = $count:expr, [$($small:literal),*] => $body:block) => {
        match $count {
            $($small => {
                let $states: usize = $small;
                $body
            })*
            $states => $body,
        }
    };
}

/// The lanes of the widest vector.
pub(crate) const WIDEST: usize = 8;
/// A term this many bits below the largest of a sum is negligible. Scaling it no further down
/// avoids slow denormal numbers.
pub(crate) const NEGLIGIBLE_BITS: f64 = -400.0;
/// Adding 2^52 leaves a small whole number in the low bits.
pub(crate) const TWO_52: f64 = 4_503_599_627_370_496.0;
pub(crate) const BIAS: f64 = 1023.0;

/// A vector of `f64` of any width.
pub(crate) trait Vector<S: Simd>: SimdFloat<S, Element = f64> {
    /// The values from `at` on.
    #[inline(always)]
    fn read(simd: S, values: &[f64], at: usize) -> Self {
        Self::from_slice(simd, &values[at..at + Self::LEN])
    }

    /// Overwrites the values from `at` on.
    #[inline(always)]
    fn write(self, values: &mut [f64], at: usize) {
        self.store_slice(&mut values[at..at + Self::LEN]);
    }

    /// Overwrites the first values, of which there may be fewer than there are lanes.
    #[inline(always)]
    fn write_what_fits(self, values: &mut [f64]) {
        match values.get_mut(..Self::LEN) {
            Some(whole) => self.store_slice(whole),
            None => values.copy_from_slice(&self.as_slice()[..values.len()]),
        }
    }
}

impl<S: Simd, V: SimdFloat<S, Element = f64>> Vector<S> for V {}

/// The larger of two numbers, in one instruction. `f64::max` takes more, to handle NaN.
#[inline(always)]
pub(crate) fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

/// Folds in eight independent lanes, where one running value would be a chain of dependencies.
#[inline(always)]
fn fold(values: &[f64], identity: f64, combine: impl Fn(f64, f64) -> f64) -> f64 {
    let (whole, rest) = values.as_chunks::<8>();
    let mut result = match rest {
        [] => identity,
        [first, others @ ..] => others
            .iter()
            .fold(*first, |all, &value| combine(all, value)),
    };
    if !whole.is_empty() {
        let mut lanes = [identity; 8];
        for values in whole {
            lanes = std::array::from_fn(|lane| combine(lanes[lane], values[lane]));
        }
        let half: [f64; 4] = std::array::from_fn(|lane| combine(lanes[lane], lanes[lane + 4]));
        result = combine(
            result,
            combine(combine(half[0], half[2]), combine(half[1], half[3])),
        );
    }
    result
}

/// The largest of values that are not NaN, or −∞ if there are none.
#[inline(always)]
pub(crate) fn max(values: &[f64]) -> f64 {
    fold(values, f64::NEG_INFINITY, larger)
}

/// Subtracts the largest logarithm from all of them, unless it is −∞, and returns it.
#[inline(always)]
pub(crate) fn subtract_max(logs: &mut [f64]) -> f64 {
    let peak = max(logs);
    if peak > f64::NEG_INFINITY {
        logs.iter_mut().for_each(|log| *log -= peak);
    }
    peak
}

/// Normalises log-probabilities, unless all are −∞, and returns the logarithm of their former sum.
pub(crate) fn log_normalise(logs: &mut [f64]) -> f64 {
    let peak = subtract_max(logs);
    if peak == f64::NEG_INFINITY {
        return peak;
    }
    let rest = logs.iter().map(|log| log.exp()).sum::<f64>().ln();
    logs.iter_mut().for_each(|log| *log -= rest);
    peak + rest
}

#[inline(always)]
pub(crate) fn sum(values: &[f64]) -> f64 {
    fold(values, 0.0, |a, b| a + b)
}

#[inline(always)]
pub(crate) fn dot(first: &[f64], second: &[f64]) -> f64 {
    let ((whole, rest), (others, last)) = (first.as_chunks::<8>(), second.as_chunks::<8>());
    let mut lanes = [0.0; 8];
    for (a, b) in whole.iter().zip(others) {
        lanes = std::array::from_fn(|lane| lanes[lane] + a[lane] * b[lane]);
    }
    let half: [f64; 4] = std::array::from_fn(|lane| lanes[lane] + lanes[lane + 4]);
    let sum = (half[0] + half[2]) + (half[1] + half[3]);
    rest.iter().zip(last).fold(sum, |sum, (a, b)| sum + a * b)
}

/// Adds every row of a table to `sums`, which is as long as a row.
pub(crate) fn add_rows(table: &[f64], sums: &mut [f64]) {
    let add = |rows: &[f64], sums: &mut [f64]| {
        dispatch!(Level::new(), _ => for row in rows.chunks(sums.len()) {
            sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
        });
    };
    if sums.len() >= 64 {
        return add(table, sums);
    }
    // Several rows at a time fill whole vectors, however short a row is.
    let mut wide = vec![0.0; sums.len() * WIDEST];
    add(table, &mut wide);
    add(&wide, sums);
}

/// The least and the largest of values that are not NaN.
pub(crate) fn extremes(values: &[f64]) -> [f64; 2] {
    dispatch!(Level::new(), simd => extreme_lanes(simd, values))
}

#[simd]
fn extreme_lanes<S: Simd>(simd: S, values: &[f64]) -> [f64; 2] {
    let (whole, rest) = values.as_chunks::<WIDEST>();
    let (mut low, mut high) = (
        f64x8::splat(simd, f64::INFINITY),
        f64x8::splat(simd, f64::NEG_INFINITY),
    );
    for values in whole {
        let values = f64x8::read(simd, values, 0);
        (low, high) = (low.min(values), high.max(values));
    }
    let widen = |[low, high]: [f64; 2], &value: &f64| [low.min(value), high.max(value)];
    rest.iter()
        .fold([low.reduce_min(), high.reduce_max()], widen)
}

/// Whether every value lies from `low` to `high`, which NaN does not.
pub(crate) fn all_within<'a>(slices: impl Iterator<Item = &'a [f64]>, low: f64, high: f64) -> bool {
    dispatch!(Level::new(), simd => all_within_lanes(simd, slices, low, high))
}

#[simd]
fn all_within_lanes<'a, S: Simd, I: Iterator<Item = &'a [f64]>>(
    simd: S,
    slices: I,
    low: f64,
    high: f64,
) -> bool {
    let (mut within, mut rest) = (S::mask64s::splat(simd, true), true);
    for values in slices {
        let Some(last) = values.len().checked_sub(S::f64s::LEN) else {
            rest &= values.iter().all(|value| (low..=high).contains(value));
            continue;
        };
        for values in [&values[last..], values] {
            for values in values.chunks_exact(S::f64s::LEN) {
                let values = S::f64s::read(simd, values, 0);
                within &= values.simd_ge(low) & values.simd_le(high);
            }
        }
    }
    rest && within.all_true()
}

/// e^r for |r| ≤ ln 2 / 2, where the series up to r^12 is right to 2e-16.
#[inline(always)]
pub(crate) fn exp_near_zero<S: Simd, V: Vector<S>>(r: V) -> V {
    // Estrin's scheme sums the terms in pairs, and then pairs of pairs, which shortens the chain of
    // dependent operations.
    let pair = |factorial: f64, next: f64| r.mul_add(1.0 / next, 1.0 / factorial);
    let square = r * r;
    let fourth = square * square;
    let low = pair(2.0, 6.0).mul_add(square, r + 1.0);
    let middle = pair(720.0, 5040.0).mul_add(square, pair(24.0, 120.0));
    let top = square.mul_add(1.0 / 479_001_600.0, pair(3_628_800.0, 39_916_800.0));
    let high = top.mul_add(square, pair(40_320.0, 362_880.0));
    high.mul_add(fourth, middle).mul_add(fourth, low)
}

/// e^`log` for a logarithm of at most 700, or 0 if that is below about 2^-400.
#[inline(always)]
fn exp_or_zero<S: Simd, V: Vector<S>>(log: V) -> V {
    // The sum rounds to a whole number, which lands in its low bits.
    let biased = log.mul_add(LOG2_E, TWO_52 + BIAS);
    let exponent = biased - (TWO_52 + BIAS);
    // One part of ln 2 is enough here: the error is no larger than the rounding error of `log`
    // itself.
    let r = exponent.mul_add(-LN_2, log);
    let power = V::from_bits(biased.to_bits() << 52u32);
    let matters = log.simd_gt(NEGLIGIBLE_BITS * LN_2);
    matters.select(exp_near_zero(r) * power, V::splat(log.token(), 0.0))
}

/// The logarithm of a positive, normal number under 1e308.
///
/// With x = 2^k m and m within √2 of 1, ln m = 2 atanh(s) for s = (m − 1) / (m + 1), whose series
/// up to s^21 is right to 1e-17.
#[inline(always)]
fn ln<S: Simd, V: Vector<S>>(x: V) -> V {
    let biased = (x * SQRT_2).to_bits() >> 52u32;
    let exponent = V::from_bits(biased | TWO_52.to_bits()) - (TWO_52 + BIAS);
    let power = V::from_bits(biased << 52u32);
    let s = (x - power) / (x + power);
    let (square, mut series) = (s * s, V::splat(x.token(), 2.0 / 21.0));
    for odd in [19.0, 17.0, 15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0] {
        series = series.mul_add(square, 2.0 / odd);
    }
    exponent.mul_add(LN_2, s * series)
}

/// Replaces each logarithm, which is at most 700, by its exponential, or by 0 if that is tiny.
pub(crate) fn exp_in_place(values: &mut [f64]) {
    dispatch!(Level::new(), simd => exp_lanes(simd, values));
}

#[simd]
fn exp_lanes<S: Simd>(simd: S, values: &mut [f64]) {
    // On a processor with narrower vectors, the halves hide each other's latency.
    let (whole, rest) = values.as_chunks_mut::<WIDEST>();
    for values in whole {
        exp_or_zero(f64x8::read(simd, values, 0)).write(values, 0);
    }
    if !rest.is_empty() {
        let last = f64x8::from_fn(simd, |lane| rest.get(lane).copied().unwrap_or(0.0));
        exp_or_zero(last).write_what_fits(rest);
    }
}

/// Replaces each value, which is positive and normal, by its logarithm.
pub(crate) fn ln_in_place(values: &mut [f64]) {
    dispatch!(Level::new(), simd => ln_lanes(simd, values));
}

#[simd]
fn ln_lanes<S: Simd>(simd: S, values: &mut [f64]) {
    let (whole, rest) = values.as_chunks_mut::<WIDEST>();
    for values in whole {
        ln(f64x8::read(simd, values, 0)).write(values, 0);
    }
    let last = f64x8::from_fn(simd, |lane| rest.get(lane).copied().unwrap_or(1.0));
    ln(last).write_what_fits(rest);
}

/// The index at which `draw`, from 0 to 1, falls among probabilities. It is never that of a
/// probability of 0.
pub fn pick(probabilities: impl Iterator<Item = f64>, mut draw: f64) -> usize {
    let mut picked = 0;
    for (index, probability) in probabilities.enumerate().filter(|&(_, p)| p > 0.0) {
        picked = index;
        draw -= probability;
        if draw < 0.0 {
            break;
        }
    }
    picked
}

/// The index and the value of the highest score, the first if there are several.
#[inline]
pub(crate) fn highest(scores: &[f64]) -> (usize, f64) {
    let best = max(scores);
    (
        scores.iter().position(|&score| score == best).unwrap_or(0),
        best,
    )
}

/// The indices of `values` from the lowest value to the highest. Equal values keep their order.
pub(crate) fn ascending_order(values: &[f64]) -> Vec<usize> {
    let mut order = Vec::from_iter(0..values.len());
    order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    order
}
