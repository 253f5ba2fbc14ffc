//! Small numeric kernels, written so that the compiler vectorises them.

/// Powers are raised to at least this, which keeps their ratios and logarithms finite.
pub(crate) const TINY_POWER: f32 = 1e-30;

/// How many values the kernels handle at once. Fixed, so that sums round alike on every CPU.
pub(crate) const LANES: usize = 8;

/// A power ratio in decibels, accurate to about 1e-5 dB and never below -300.
#[inline(always)]
pub(crate) fn decibels(power: f32) -> f32 {
    // Split into 2^exponent × mantissa with the mantissa in [√½, √2), where the
    // series ln m = 2 artanh((m - 1) / (m + 1)) needs four terms.
    let bits = larger(power, TINY_POWER).to_bits() as i32;
    let exponent = (bits - std::f32::consts::FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let mantissa = f32::from_bits((bits - (exponent << 23)) as u32);
    let z = (mantissa - 1.0) / (mantissa + 1.0);
    let z2 = z * z;
    let ln = z * (2.0 + z2 * (2.0 / 3.0 + z2 * (2.0 / 5.0 + z2 * (2.0 / 7.0))));
    (ln + exponent as f32 * std::f32::consts::LN_2) * (10.0 * std::f32::consts::LOG10_E)
}

/// The power ratio that `db` decibels stand for.
pub(crate) fn from_decibels(db: f32) -> f32 {
    10f32.powf(db / 10.0)
}

/// `f32::max` without its handling of NaN, so that it compiles to one instruction.
#[inline(always)]
pub(crate) fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

/// `f32::min` without its handling of NaN, so that it compiles to one instruction.
#[inline(always)]
pub(crate) fn smaller(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

/// The [`LANES`] values from index n are a mask that keeps the last n lanes.
const TAIL_MASKS: [u32; 2 * LANES] = [0, 0, 0, 0, 0, 0, 0, 0, !0, !0, !0, !0, !0, !0, !0, !0];

/// Combines `term(a[i], b[i])` over two equally long slices, a lane at a time.
#[inline(always)]
fn reduce(
    a: &[f32],
    b: &[f32],
    term: impl Fn(f32, f32) -> f32,
    combine: impl Fn(f32, f32) -> f32,
) -> f32 {
    let (Some(a_last), Some(b_last)) = (a.last_chunk::<LANES>(), b.last_chunk::<LANES>()) else {
        return a
            .iter()
            .zip(b)
            .fold(0.0, |total, (&a, &b)| combine(total, term(a, b)));
    };
    // The values left over after the whole chunks need no scalar loop: take the last full vector,
    // and mask out the lanes that the whole chunks also cover.
    let tail = &TAIL_MASKS[a.len() % LANES..][..LANES];
    let mut lanes = [0.0; LANES];
    for lane in 0..LANES {
        lanes[lane] = f32::from_bits(term(a_last[lane], b_last[lane]).to_bits() & tail[lane]);
    }
    for (a, b) in a
        .as_chunks::<LANES>()
        .0
        .iter()
        .zip(b.as_chunks::<LANES>().0)
    {
        for lane in 0..LANES {
            lanes[lane] = combine(lanes[lane], term(a[lane], b[lane]));
        }
    }
    // `black_box` hides the final reduction from the compiler, which would otherwise vectorise the
    // loop above only two lanes wide.
    let [l0, l1, l2, l3, l4, l5, l6, l7] = std::hint::black_box(lanes);
    let even = combine(combine(l0, l4), combine(l2, l6));
    let odd = combine(combine(l1, l5), combine(l3, l7));
    combine(even, odd)
}

#[inline(always)]
pub(crate) fn dot(a: &[f32], b: &[f32]) -> f32 {
    reduce(a, b, |a, b| a * b, |a, b| a + b)
}

#[inline(always)]
pub(crate) fn sum(values: &[f32]) -> f32 {
    reduce(values, values, |a, _| a, |a, b| a + b)
}

/// The sum of `a[i] / b[i]`.
#[inline(always)]
pub(crate) fn sum_of_ratios(a: &[f32], b: &[f32]) -> f32 {
    reduce(a, b, |a, b| smaller(a / b, 1e20), |a, b| a + b)
}

/// The largest value, or zero if that is larger.
#[inline(always)]
pub(crate) fn largest(values: &[f32]) -> f32 {
    reduce(values, values, |a, _| a, larger)
}

/// The index of the first of the largest values, none of which is negative.
#[inline(always)]
pub(crate) fn index_of_largest(values: &[f32]) -> usize {
    // Floats that are not negative sort as their bit patterns do, and the compiler vectorises a
    // maximum of integers but not one of floats.
    let top = values.iter().fold(0, |top, value| value.to_bits().max(top));
    let places = values.iter().enumerate().map(|(index, value)| {
        if value.to_bits() == top {
            index as u32
        } else {
            u32::MAX
        }
    });
    places.fold(values.len().saturating_sub(1) as u32, u32::min) as usize
}

/// The position of a spectral peak in fractional bins, by parabolic interpolation of the levels in
/// dB of `bin` and its two neighbours.
#[inline(always)]
pub(crate) fn interpolate_peak(power: &[f32], bin: usize) -> f32 {
    let Some(&[before, at, after]) = bin
        .checked_sub(1)
        .and_then(|first| power.get(first..first + 3))
    else {
        return bin as f32;
    };
    let [before, at, after] = [decibels(before), decibels(at), decibels(after)];
    let curvature = 2.0 * at - before - after;
    // If the three levels have no maximum, the result is one bin towards the higher side.
    let offset = 0.5 * (after - before) / curvature.max(1e-6);
    bin as f32 + offset.clamp(-1.0, 1.0)
}

/// The whole number of samples nearest to a duration, and at least one.
pub(crate) fn samples_in(seconds: f64, sample_rate: u32) -> usize {
    ((seconds * f64::from(sample_rate)).round() as usize).max(1)
}
