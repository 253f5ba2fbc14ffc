//! Filter design, and decimation.

use std::f64::consts::PI;

use num_complex::Complex64;

use crate::{
    error::{Result, check_hop},
    framer::Framer,
    math::dot,
};

/// A Blackman window that reaches zero just beyond `radius`.
pub(crate) fn blackman(lag: i32, radius: usize) -> f64 {
    let angle = PI * f64::from(lag) / (radius + 1) as f64;
    0.42 + 0.5 * angle.cos() + 0.08 * (2.0 * angle).cos()
}

/// Keeps every `hop`-th value of a stream: output k belongs to input k × `hop`.
///
/// ```
/// let ripple: Vec<f32> = (0..2000).map(|n| 1.0 + (n % 2) as f32).collect();
/// assert_eq!(birdsong_dsp::Decimator::new(100, false)?.apply(&ripple)?[10], 1.0);
/// assert!((birdsong_dsp::Decimator::new(100, true)?.apply(&ripple)?[10] - 1.5).abs() < 1e-4);
/// # Ok::<(), birdsong_dsp::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Decimator {
    framer: Framer,
    taps: Vec<f32>,
}

impl Decimator {
    /// With `low_pass`, an anti-aliasing filter comes first. It is a windowed sinc that spans six
    /// hops on either side, and is 6 dB down at 0.4 times the new rate.
    pub fn new(hop: usize, low_pass: bool) -> Result<Self> {
        check_hop(hop)?;
        let radius = if low_pass { 6 * hop } else { 0 };
        let tap = |lag: i32| {
            let angle = 0.8 * PI * f64::from(lag) / hop as f64;
            if lag == 0 {
                1.0
            } else {
                blackman(lag, radius) * angle.sin() / angle
            }
        };
        let taps = (-(radius as i32)..=radius as i32).map(tap);
        let gain: f64 = taps.clone().sum();
        Ok(Self {
            framer: Framer::new(2 * radius + 1, hop),
            taps: taps.map(|tap| (tap / gain) as f32).collect(),
        })
    }

    /// Decimates a whole signal.
    pub fn apply(mut self, values: &[f32]) -> Result<Vec<f32>> {
        let mut kept = self.push(values)?;
        kept.extend(self.finish());
        Ok(kept)
    }

    /// Takes the next values, and returns the outputs that are now complete.
    pub fn push(&mut self, values: &[f32]) -> Result<Vec<f32>> {
        self.framer.check(values)?;
        Ok(self.feed(values))
    }

    /// [`push`](Self::push) for values that have already been checked.
    pub(crate) fn feed(&mut self, values: &[f32]) -> Vec<f32> {
        let mut kept = Vec::new();
        self.framer
            .feed(values, |frame| kept.push(dot(frame, &self.taps)));
        kept
    }

    /// Ends the stream and returns the rest.
    pub fn finish(self) -> Vec<f32> {
        let mut kept = Vec::new();
        self.framer
            .finish(|frame| kept.push(dot(frame, &self.taps)));
        kept
    }
}

/// The angles of the poles of a Butterworth filter of `N` second-order sections.
fn pole_angles<const N: usize>() -> [f64; N] {
    std::array::from_fn(|pole| PI * (2 * pole + 1) as f64 / (4 * N) as f64)
}

/// A second-order section: (b₀ + b₁z⁻¹ + b₂z⁻²) / (1 + a₁z⁻¹ + a₂z⁻²).
#[derive(Debug, Clone, Copy)]
pub(crate) struct Biquad {
    pub(crate) b: [f64; 3],
    pub(crate) a: [f64; 2],
}

impl Biquad {
    const PASS: Self = Self {
        b: [1.0, 0.0, 0.0],
        a: [0.0; 2],
    };

    /// A sixth-order Chebyshev low-pass with 0.1 dB of ripple, steep enough to separate a
    /// fundamental from its second harmonic. The cutoff is a fraction of the sampling rate.
    pub(crate) fn low_pass(cutoff: f64) -> [Self; 3] {
        if cutoff >= 0.49 {
            return [Self::PASS; 3];
        }
        let warped = (PI * cutoff).tan();
        let spread = (10f64.powf(0.01) - 1.0).sqrt().recip().asinh() / 6.0;
        pole_angles().map(|angle| {
            let pole =
                warped * Complex64::new(spread.sinh() * angle.cos(), spread.cosh() * angle.sin());
            Self::bilinear([1.0, 2.0, 1.0].map(|b| b * pole.norm_sqr()), pole)
        })
    }

    /// A fourth-order Butterworth high-pass, and then the low-pass.
    pub(crate) fn band_pass(low: f64, high: f64) -> [Self; 5] {
        let warped = (PI * low.clamp(1e-6, 0.49)).tan();
        let [first, second] = pole_angles()
            .map(|angle| Self::bilinear([1.0, -2.0, 1.0], Complex64::from_polar(warped, angle)));
        let [third, fourth, fifth] = Self::low_pass(high);
        [first, second, third, fourth, fifth]
    }

    /// The bilinear transform of the analogue section whose poles are `-pole` and its conjugate.
    fn bilinear(numerator: [f64; 3], pole: Complex64) -> Self {
        let (damping, square) = (2.0 * pole.re, pole.norm_sqr());
        let scale = (1.0 + damping + square).recip();
        Self {
            b: numerator.map(|b| b * scale),
            a: [
                2.0 * (square - 1.0) * scale,
                (1.0 - damping + square) * scale,
            ],
        }
    }

    /// The group delay in samples, at a `frequency` given as a fraction of the sampling rate.
    pub(crate) fn delay(&self, frequency: f64) -> f64 {
        let z = Complex64::cis(-2.0 * PI * frequency);
        let delay_of =
            |[c0, c1, c2]: [f64; 3]| ((c1 * z + 2.0 * c2 * z * z) / (c0 + c1 * z + c2 * z * z)).re;
        delay_of(self.b) - delay_of([1.0, self.a[0], self.a[1]])
    }
}

/// Filter states smaller than this are set to zero. In silence they would otherwise decay into
/// denormal numbers, which are slow.
const NEGLIGIBLE: f64 = 1e-40;
/// How often that is done, in samples. A state cannot decay from [`NEGLIGIBLE`] to a denormal in
/// this time.
pub(crate) const FLUSH_PERIOD: u64 = 32;

/// `N` independent second-order sections, in transposed direct form II, laid out to run in SIMD
/// lanes.
#[derive(Debug, Clone)]
pub(crate) struct Section<const N: usize> {
    b: [[f64; N]; 3],
    a: [[f64; N]; 2],
    state: [[f64; N]; 2],
}

impl<const N: usize> Section<N> {
    pub(crate) fn new(biquads: [Biquad; N]) -> Self {
        Self {
            b: [0, 1, 2].map(|term| biquads.map(|biquad| biquad.b[term])),
            a: [0, 1].map(|term| biquads.map(|biquad| biquad.a[term])),
            state: [[0.0; N]; 2],
        }
    }

    pub(crate) fn flush(&mut self) {
        flush(self.state.as_flattened_mut());
    }

    #[inline(always)]
    pub(crate) fn step(&mut self, signals: &mut [f64; N]) {
        let Self { b, a, state } = self;
        for (lane, signal) in signals.iter_mut().enumerate() {
            let output = b[0][lane] * *signal + state[0][lane];
            state[0][lane] = b[1][lane] * *signal - a[0][lane] * output + state[1][lane];
            state[1][lane] = b[2][lane] * *signal - a[1][lane] * output;
            *signal = output;
        }
    }
}

pub(crate) fn flush(states: &mut [f64]) {
    states
        .iter_mut()
        .filter(|state| state.abs() < NEGLIGIBLE)
        .for_each(|state| *state = 0.0);
}
