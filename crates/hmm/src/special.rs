//! Special functions, in forms that stay accurate for large arguments.

use std::f64::consts::{SQRT_2, TAU};

/// Series and continued fractions need about as many terms as the square root of their argument.
const MAX_TERMS: usize = 1 << 28;

/// ln Γ(x + 1) less Stirling's approximation to it, for x above 0.
fn stirling_error(x: f64) -> f64 {
    if x < 15.0 {
        return libm::lgamma(x + 1.0) - (x + 0.5) * x.ln() + x - 0.5 * TAU.ln();
    }
    let s = 1.0 / (x * x);
    (1.0 / 12.0 - s * (1.0 / 360.0 - s * (1.0 / 1260.0 - s * (1.0 / 1680.0 - s / 1188.0)))) / x
}

/// ln(rateˣ e^−rate / Γ(x + 1)), by Loader's saddle-point form. `x` need not be whole.
pub(crate) fn log_poisson(x: f64, rate: f64) -> f64 {
    if x == 0.0 || rate == f64::INFINITY {
        return -rate;
    }
    let excess = (rate - x) / x;
    let log_ratio = if excess.abs() < 0.5 {
        excess.ln_1p()
    } else {
        rate.ln() - x.ln()
    };
    -stirling_error(x) - 0.5 * (TAU * x).ln() - ((rate - x) - x * log_ratio)
}

/// ln(Γ(a + x) / (Γ(a) aˣ)), which tends to 0 as `a` grows.
pub(crate) fn log_gamma_ratio(a: f64, x: f64) -> f64 {
    (a + x - 0.5) * (x / a).ln_1p() - x + stirling_error(a + x) - stirling_error(a)
}

/// ln x − ψ(x), which falls from infinity to 0.
pub(crate) fn log_minus_digamma(x: f64) -> f64 {
    let (mut shifted, mut sum) = (x, 0.0);
    while shifted < 15.0 {
        sum += 1.0 / shifted;
        shifted += 1.0;
    }
    let s = 1.0 / (shifted * shifted);
    let series =
        s * (1.0 / 12.0 - s * (1.0 / 120.0 - s * (1.0 / 252.0 - s * (1.0 / 240.0 - s / 132.0))));
    (x / shifted).ln() + sum + 0.5 / shifted + series
}

/// e^−x Iₙ(x), the scaled modified Bessel function of order 0 or 1.
pub(crate) fn scaled_bessel(order: f64, x: f64) -> f64 {
    let asymptotic = x > 25.0;
    let (mut term, mut sum) = (1.0f64, 0.0f64);
    let mut k = 0.0;
    while term.abs() > 1e-17 * sum {
        sum += term;
        k += 1.0;
        term *= if asymptotic {
            ((2.0 * k - 1.0f64).powi(2) - 4.0 * order * order) / (8.0 * k * x)
        } else {
            x * x / (4.0 * k * (k + order))
        };
    }
    if asymptotic {
        sum / (TAU * x).sqrt()
    } else {
        sum * (x / 2.0).powf(order) * (-x).exp()
    }
}

/// b₀ + a₁/(b₁ + a₂/(b₂ + …)) by Lentz's method, where `terms(k)` gives aₖ and bₖ.
fn continued_fraction(first: f64, terms: impl Fn(usize) -> (f64, f64)) -> f64 {
    let not_zero = |value: f64| if value.abs() < 1e-300 { 1e-300 } else { value };
    let mut value = not_zero(first);
    let (mut c, mut d) = (value, 0.0);
    for (a, b) in (1..MAX_TERMS).map(terms) {
        d = 1.0 / not_zero(b + a * d);
        c = not_zero(b + a / c);
        value *= c * d;
        if (c * d - 1.0).abs() < 1e-15 || value.is_nan() {
            break;
        }
    }
    value
}

/// The lower and the upper tail at `x` of a gamma distribution of scale 1.
pub(crate) fn gamma_tails(shape: f64, x: f64) -> [f64; 2] {
    let front = log_poisson(shape, x).exp();
    if x < shape + 1.0 {
        let terms = (1..MAX_TERMS).scan(1.0, |term, k| {
            *term *= x / (shape + k as f64);
            Some(*term)
        });
        let lower = (front * (1.0 + terms.take_while(|&term| term > 1e-18).sum::<f64>())).min(1.0);
        return [lower, 1.0 - lower];
    }
    if front == 0.0 {
        return [1.0, 0.0];
    }
    let terms = |k: usize| {
        (
            k as f64 * (shape - k as f64),
            x + (2 * k + 1) as f64 - shape,
        )
    };
    let upper = shape * front / continued_fraction(x + 1.0 - shape, terms);
    [1.0 - upper, upper]
}

/// The lower and the upper tail of a beta distribution at `x`, where `rest` is 1 − x.
pub(crate) fn beta_tails(a: f64, b: f64, x: f64, rest: f64) -> [f64; 2] {
    let lower = |a: f64, b: f64, x: f64, rest: f64| {
        let log_beta = libm::lgamma(a) + libm::lgamma(b) - libm::lgamma(a + b);
        let terms = |k: usize| {
            let m = (k / 2) as f64;
            let top = if k % 2 == 1 {
                -(a + m) * (a + b + m)
            } else {
                m * (b - m)
            };
            (top * x / ((a + k as f64 - 1.0) * (a + k as f64)), 1.0)
        };
        let front = (a * x.ln() + b * rest.ln() - log_beta).exp();
        (front / (a * continued_fraction(1.0, terms))).clamp(0.0, 1.0)
    };
    if x < (a + 1.0) / (a + b + 2.0) {
        let lower = lower(a, b, x, rest);
        [lower, 1.0 - lower]
    } else {
        let upper = lower(b, a, rest, x);
        [1.0 - upper, upper]
    }
}

/// The lower and the upper tail of the standard normal distribution.
pub(crate) fn normal_tails(z: f64) -> [f64; 2] {
    [-z, z].map(|z| 0.5 * libm::erfc(z / SQRT_2))
}

/// The standard normal value that has these tails. It stays within about ±37.
pub(crate) fn normal_quantile([lower, upper]: [f64; 2]) -> f64 {
    let tail = lower.min(upper).max(1e-300);
    let z = bisect(0.0, 38.0, |z| normal_tails(z)[1] <= tail);
    if lower < upper { -z } else { z }
}

/// The point from `low` to `high` at which a test turns true, to the precision of `f64`.
pub fn bisect(mut low: f64, mut high: f64, is_past: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..60 {
        let middle = (low + high) / 2.0;
        if is_past(middle) {
            high = middle;
        } else {
            low = middle;
        }
    }
    (low + high) / 2.0
}

/// The root of an increasing function between `low` and `high`, or the nearer end if it has none
/// there.
///
/// It steps out from `guess` until the sign changes, and closes in by the Illinois method.
pub(crate) fn root(low: f64, high: f64, guess: f64, function: &dyn Fn(f64) -> f64) -> f64 {
    let mut near = (guess, function(guess));
    let (mut far, mut step) = (near, if near.1 < 0.0 { 0.05 } else { -0.05 });
    while (far.1 < 0.0) == (near.1 < 0.0) {
        if far.0 == if step > 0.0 { high } else { low } {
            return far.0;
        }
        let next = (far.0 + step).clamp(low, high);
        (near, far, step) = (far, (next, function(next)), 4.0 * step);
    }
    for _ in 0..100 {
        let next = far.0 - far.1 * (far.0 - near.0) / (far.1 - near.1);
        if !next.is_finite() || (next - far.0).abs() <= 1e-14 * (1.0 + far.0.abs()) {
            break;
        }
        let value = function(next);
        near = if (value < 0.0) == (far.1 < 0.0) {
            (near.0, near.1 / 2.0)
        } else {
            far
        };
        far = (next, value);
    }
    far.0
}
