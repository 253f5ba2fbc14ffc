//! Probabilities as `mantissa × 2^exponent`: the range of logarithms at the cost of products.
//!
//! Shared with `birdsong-duration`, and outside this crate's promise of stability.
//!
//! The exponent is a whole number held in an `f64`, since AVX2 has no maximum of 64-bit integers.
//! Products and sums do not normalise the mantissa. They keep full precision while it is between
//! 2^-100 and 2^100, so one `normalised()` for each frame is enough. Zero has a mantissa of 0 and
//! an exponent near [`ZERO_EXPONENT`], so it is never the largest exponent in a sum.
//!
//! [`Lanes`] and [`WideLanes`] must be used inside a `#[simd]` function.

use std::f64::consts::{LN_2, LOG2_E};
use std::ops::{Add, Mul};

use fearless_simd::{Level, dispatch, f64x4, f64x8, prelude::*, u64x4};
use fearless_simd_macros::simd;

use crate::vector::{BIAS, NEGLIGIBLE_BITS, TWO_52, Vector, exp_near_zero, larger};
use crate::{Result, check};

/// The number of values in [`Lanes`].
pub const LANES: usize = 4;
/// The exponent of zero. It is finite so that differences of exponents are never NaN.
pub const ZERO_EXPONENT: f64 = -1e290;
/// Logarithms at or below this are taken as the logarithm of zero.
pub const MIN_LOG: f64 = -1e250;

const FRACTION: u64 = (1 << 52) - 1;
/// ln 2 in two parts, the first with enough trailing zeros for its multiples to be exact.
const LN_2_HIGH: f64 = f64::from_bits(LN_2.to_bits() & !0xffff_ffff);
const LN_2_LOW: f64 = (LN_2 - LN_2_HIGH) + 2.319_046_813_846_299_6e-17;

/// Refuses a log-likelihood so large that the exponents of α and β are inexact, and would not
/// cancel in a posterior.
pub fn check_magnitude(log: f64) -> Result<()> {
    let allowed = "within ±1e15 for posteriors; some frame is extremely unlikely in every state";
    check::range("the log-likelihood", log, log.abs() <= 1e15, allowed)
}

/// One non-negative number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scaled {
    /// In [1, 2) once normalised, or 0.
    pub mantissa: f64,
    /// A whole number.
    pub exponent: f64,
}

/// 2^`exponent` for a whole exponent from -1023 (which gives 0) to 1023.
#[inline(always)]
fn power_of_two(exponent: f64) -> f64 {
    f64::from_bits((exponent + (TWO_52 + BIAS)).to_bits() << 52)
}

impl Scaled {
    /// Zero.
    pub const ZERO: Self = Self {
        mantissa: 0.0,
        exponent: ZERO_EXPONENT,
    };
    /// One.
    pub const ONE: Self = Self {
        mantissa: 1.0,
        exponent: 0.0,
    };

    /// From a finite, non-negative number, which may be denormal.
    #[inline]
    pub fn new(value: f64) -> Self {
        let shift = if value < f64::MIN_POSITIVE { 64.0 } else { 0.0 };
        Self {
            mantissa: value * power_of_two(shift),
            exponent: -shift,
        }
        .normalised()
    }

    /// From a natural logarithm, which may be −∞ but not NaN or +∞.
    #[inline]
    pub fn from_ln(log: f64) -> Self {
        if log <= MIN_LOG {
            return Self::ZERO;
        }
        let exponent = (log * LOG2_E).round_ties_even();
        let rest = (log - exponent * LN_2_HIGH) - exponent * LN_2_LOW;
        Self {
            mantissa: rest.clamp(-1.0, 1.0).exp(),
            exponent,
        }
    }

    /// The natural logarithm: −∞ for zero.
    #[inline]
    pub fn ln(self) -> f64 {
        self.mantissa.ln() + self.exponent * LN_2
    }

    /// The plain value, which is 0 below about 2^-1022. It must not exceed 2^1023.
    #[inline(always)]
    pub fn to_f64(self) -> f64 {
        self.mantissa * power_of_two(self.exponent.clamp(-BIAS, BIAS))
    }

    /// Whether this is zero.
    #[inline(always)]
    pub fn is_zero(self) -> bool {
        self.mantissa == 0.0
    }

    /// One over a value that is not zero.
    #[inline(always)]
    pub fn recip(self) -> Self {
        Self {
            mantissa: 1.0 / self.mantissa,
            exponent: -self.exponent,
        }
    }

    /// The same value with its mantissa in [1, 2).
    #[inline(always)]
    pub fn normalised(self) -> Self {
        if self.mantissa < f64::MIN_POSITIVE {
            return Self::ZERO;
        }
        let bits = self.mantissa.to_bits();
        Self {
            mantissa: f64::from_bits(bits & FRACTION | 1f64.to_bits()),
            exponent: self.exponent + f64::from((bits >> 52) as i32 - 1023),
        }
    }

    /// The mantissa of this value when it is written with `exponent`, which is at least its own.
    #[inline(always)]
    pub fn aligned(self, exponent: f64) -> f64 {
        self.mantissa * power_of_two(larger(self.exponent - exponent, NEGLIGIBLE_BITS))
    }
}

impl Mul for Scaled {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self {
            mantissa: self.mantissa * other.mantissa,
            exponent: self.exponent + other.exponent,
        }
    }
}

impl Add for Scaled {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let exponent = larger(self.exponent, other.exponent);
        Self {
            mantissa: self.aligned(exponent) + other.aligned(exponent),
            exponent,
        }
    }
}

macro_rules! lanes {
    ($(#[$doc:meta])* $name:ident, $vector:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name<S: Simd> {
            /// Each in [1, 2) once normalised, or 0.
            pub mantissa: $vector<S>,
            /// Whole numbers.
            pub exponent: $vector<S>,
        }

        impl<S: Simd> $name<S> {
            /// The values from `at` on.
            #[inline(always)]
            pub fn load(simd: S, mantissas: &[f64], exponents: &[f64], at: usize) -> Self {
                Self {
                    mantissa: $vector::read(simd, mantissas, at),
                    exponent: $vector::read(simd, exponents, at),
                }
            }

            /// Overwrites the values from `at` on.
            #[inline(always)]
            pub fn store(self, mantissas: &mut [f64], exponents: &mut [f64], at: usize) {
                self.mantissa.write(mantissas, at);
                self.exponent.write(exponents, at);
            }

            /// The mantissas of these values when they are written with `exponent`, which is at
            /// least their own.
            #[inline(always)]
            pub fn aligned(self, exponent: $vector<S>) -> $vector<S> {
                self.mantissa * powers_of_two((self.exponent - exponent).max(NEGLIGIBLE_BITS))
            }
        }

        impl<S: Simd> Mul for $name<S> {
            type Output = Self;

            #[inline(always)]
            fn mul(self, other: Self) -> Self {
                Self {
                    mantissa: self.mantissa * other.mantissa,
                    exponent: self.exponent + other.exponent,
                }
            }
        }

        impl<S: Simd> Add for $name<S> {
            type Output = Self;

            #[inline(always)]
            fn add(self, other: Self) -> Self {
                let exponent = self.exponent.max(other.exponent);
                Self {
                    mantissa: self.aligned(exponent) + other.aligned(exponent),
                    exponent,
                }
            }
        }
    };
}

lanes!(
    /// Four [`Scaled`] numbers side by side.
    Lanes, f64x4
);
lanes!(
    /// Eight [`Scaled`] numbers side by side, which fill a register of AVX-512.
    WideLanes, f64x8
);

/// The four values from `at` on.
#[inline(always)]
pub fn load<S: Simd>(simd: S, values: &[f64], at: usize) -> f64x4<S> {
    f64x4::from_slice(simd, &values[at..at + LANES])
}

/// Overwrites the four values from `at` on.
#[inline(always)]
pub fn store<S: Simd>(vector: f64x4<S>, values: &mut [f64], at: usize) {
    vector.store_slice(&mut values[at..at + LANES]);
}

#[inline(always)]
fn powers_of_two<S: Simd, V: Vector<S>>(exponent: V) -> V {
    V::from_bits((exponent + (TWO_52 + BIAS)).to_bits() << 52u32)
}

impl<S: Simd> Lanes<S> {
    /// One value in every lane.
    #[inline(always)]
    pub fn splat(simd: S, value: Scaled) -> Self {
        Self {
            mantissa: f64x4::splat(simd, value.mantissa),
            exponent: f64x4::splat(simd, value.exponent),
        }
    }

    /// From finite, non-negative numbers. Denormals become zero.
    #[inline(always)]
    pub fn new(values: f64x4<S>) -> Self {
        Self {
            mantissa: values,
            exponent: f64x4::splat(values.simd, 0.0),
        }
        .normalised()
    }

    /// These four values followed by four others.
    #[inline(always)]
    pub fn beside(self, other: Self) -> WideLanes<S> {
        WideLanes {
            mantissa: self.mantissa.combine(other.mantissa),
            exponent: self.exponent.combine(other.exponent),
        }
    }

    /// From natural logarithms, which may be −∞ but not NaN or +∞. Mantissas lie in [0.7, 1.42].
    ///
    /// With k the whole number nearest x / ln 2, e^x = 2^k e^r and |r| ≤ ln 2 / 2.
    #[inline(always)]
    pub fn from_ln(log: f64x4<S>) -> Self {
        let possible = log.simd_gt(MIN_LOG);
        let log = log.max(MIN_LOG);
        let exponent = (log * LOG2_E).round_ties_even();
        let r = exponent.mul_add(-LN_2_LOW, exponent.mul_add(-LN_2_HIGH, log));
        // Past 2^53 the remainder is only rounding error.
        let r = r.max(-0.35).min(0.35);
        Self {
            mantissa: exp_near_zero(r),
            exponent,
        }
        .or_zero(possible)
    }

    /// The plain values, which are 0 below about 2^-1022. They must not exceed 2^1023.
    #[inline(always)]
    pub fn to_f64(self) -> f64x4<S> {
        self.mantissa * powers_of_two(self.exponent.max(-BIAS).min(BIAS))
    }

    /// The same values with their mantissas in [1, 2).
    #[inline(always)]
    pub fn normalised(self) -> Self {
        let bits: u64x4<S> = self.mantissa.bitcast();
        let shift: f64x4<S> = ((bits >> 52) | TWO_52.to_bits()).bitcast();
        Self {
            mantissa: (bits & FRACTION | 1f64.to_bits()).bitcast(),
            exponent: self.exponent + (shift - (TWO_52 + BIAS)),
        }
        .or_zero(self.mantissa.simd_ge(f64::MIN_POSITIVE))
    }

    /// The sum of the four lanes.
    #[inline(always)]
    pub fn sum(self) -> Scaled {
        let exponent = self.exponent.reduce_max();
        let mantissa = self
            .aligned(f64x4::splat(self.exponent.simd, exponent))
            .reduce_sum();
        Scaled { mantissa, exponent }
    }

    #[inline(always)]
    fn or_zero(self, keep: fearless_simd::mask64x4<S>) -> Self {
        let zero = Self::splat(self.mantissa.simd, Scaled::ZERO);
        Self {
            mantissa: keep.select(self.mantissa, zero.mantissa),
            exponent: keep.select(self.exponent, zero.exponent),
        }
    }
}

impl<S: Simd> WideLanes<S> {
    /// The first four values, and the last four.
    #[inline(always)]
    pub fn halves(self) -> [Lanes<S>; 2] {
        let (mantissas, exponents) = (self.mantissa.split(), self.exponent.split());
        let half = |mantissa, exponent| Lanes { mantissa, exponent };
        [
            half(mantissas.0, exponents.0),
            half(mantissas.1, exponents.1),
        ]
    }
}

/// Converts every logarithm as [`Lanes::from_ln`] does. The outputs are at least as long as `logs`.
pub fn exp_into(logs: &[f64], mantissas: &mut [f64], exponents: &mut [f64]) {
    dispatch!(Level::new(), simd => exp_lanes(simd, logs, mantissas, exponents));
}

#[simd]
fn exp_lanes<S: Simd>(simd: S, logs: &[f64], mantissas: &mut [f64], exponents: &mut [f64]) {
    let (whole, rest) = logs.as_chunks::<LANES>();
    let outputs = mantissas
        .chunks_exact_mut(LANES)
        .zip(exponents.chunks_exact_mut(LANES));
    for (logs, (mantissas, exponents)) in whole.iter().zip(outputs) {
        Lanes::from_ln(load(simd, logs, 0)).store(mantissas, exponents, 0);
    }
    let mut padded = [0.0; LANES];
    padded[..rest.len()].copy_from_slice(rest);
    let last = Lanes::from_ln(load(simd, &padded, 0));
    let tail = logs.len() - rest.len()..logs.len();
    mantissas[tail.clone()].copy_from_slice(&last.mantissa.as_slice()[..rest.len()]);
    exponents[tail].copy_from_slice(&last.exponent.as_slice()[..rest.len()]);
}

#[cfg(test)]
mod tests {
    use super::*;
    use approx::assert_relative_eq;

    fn vector_exp(logs: &[f64]) -> Vec<Scaled> {
        let (mut mantissas, mut exponents) = (logs.to_vec(), logs.to_vec());
        exp_into(logs, &mut mantissas, &mut exponents);
        mantissas
            .into_iter()
            .zip(exponents)
            .map(|(mantissa, exponent)| Scaled { mantissa, exponent })
            .collect()
    }

    #[test]
    fn exp_matches_the_standard_library() {
        let logs: Vec<f64> = (-5000..=5000).map(|i| f64::from(i) * 0.1371).collect();
        for (log, value) in logs.iter().zip(vector_exp(&logs)) {
            assert_relative_eq!(
                value.to_f64(),
                log.exp(),
                epsilon = 0.0,
                max_relative = 1e-15
            );
            assert_relative_eq!(
                Scaled::from_ln(*log).to_f64(),
                log.exp(),
                epsilon = 0.0,
                max_relative = 1e-15
            );
        }
    }

    #[test]
    fn ln_matches_the_standard_library() {
        let values = Vec::from_iter((-5000..=5000).map(|i| (f64::from(i).powi(3) * 5e-9).exp()));
        let mut logs = values.clone();
        crate::vector::ln_in_place(&mut logs);
        for (value, log) in values.iter().zip(logs) {
            assert_relative_eq!(log, value.ln(), epsilon = 0.0, max_relative = 1e-15);
        }
    }

    #[test]
    fn logarithms_of_any_size_survive() {
        let logs = [-1e4, -3e9, -1e30, -1e200, 7e15, f64::NEG_INFINITY];
        for (&log, value) in logs.iter().zip(vector_exp(&logs)) {
            assert_relative_eq!(value.normalised().ln(), log, max_relative = 1e-15);
            assert_relative_eq!((value + Scaled::ZERO).ln(), log, max_relative = 1e-15);
        }
    }

    #[test]
    fn sums_and_products_work_far_below_the_range_of_f64() {
        let tiny = Scaled::from_ln(-5000.0);
        assert_relative_eq!((tiny + tiny * Scaled::new(0.5)).ln(), 1.5f64.ln() - 5000.0);
        assert_eq!((tiny + Scaled::ONE).to_f64(), 1.0);
        assert_eq!(tiny.to_f64(), 0.0);
        assert_eq!((tiny * Scaled::ZERO).normalised(), Scaled::ZERO);
    }
}
