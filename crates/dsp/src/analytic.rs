//! The analytic signal (thesis §2.1).

use std::f64::consts::{PI, TAU};

use num_complex::{Complex32, Complex64};
use rustfft::FftPlannerScalar;

use crate::{
    Synthesiser,
    error::{Error, MAX_SAMPLE, Result, check_count, check_sample_rate},
    filter::blackman,
    framer::Framer,
    math::dot,
};

/// A whole signal with its negative frequencies removed, by FFT and in double precision.
///
/// The signal is taken to be periodic, as in SciPy's `hilbert`. [`HilbertFilter`] is the streaming form.
///
/// ```
/// use std::f64::consts::TAU;
///
/// let tone: Vec<f64> = (0..800).map(|n| 0.5 * (TAU * 1000.0 * n as f64 / 8000.0).cos()).collect();
/// let analytic = birdsong_dsp::AnalyticSignal::new(&tone)?;
/// assert!((analytic.envelope()[400] - 0.5).abs() < 1e-6);
/// assert!((analytic.frequency_hz(8000)[400] - 1000.0).abs() < 1e-3);
/// # Ok::<(), birdsong_dsp::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct AnalyticSignal {
    values: Vec<Complex64>,
}

impl AnalyticSignal {
    /// The analytic signal of `f32` or `f64` samples, of any length.
    pub fn new<T: Copy + Into<f64>>(samples: &[T]) -> Result<Self> {
        let mut values = Vec::with_capacity(samples.len());
        for (index, &sample) in (0..).zip(samples) {
            let sample: f64 = sample.into();
            if sample.is_nan() || sample.abs() > MAX_SAMPLE.into() {
                return Err(Error::Sample {
                    index,
                    value: sample as f32,
                });
            }
            values.push(Complex64::from(sample));
        }
        let length = values.len();
        // This function is generic, so each calling crate compiles the planner. The scalar one is
        // used because the SIMD planners are most of `rustfft`'s code.
        let mut planner = FftPlannerScalar::new();
        planner.plan_fft_forward(length).process(&mut values);
        for (bin, value) in values.iter_mut().enumerate() {
            // Positive frequencies are doubled and negative ones dropped. The DC and Nyquist bins
            // are both at once, and stay as they are.
            let gain = match 2 * bin {
                twice if twice == 0 || twice == length => 1.0,
                twice if twice < length => 2.0,
                _ => 0.0,
            };
            *value *= gain / length as f64;
        }
        planner.plan_fft_inverse(length).process(&mut values);
        Ok(Self { values })
    }

    /// The samples as real parts, with their Hilbert transform as imaginary parts.
    pub fn values(&self) -> &[Complex64] {
        &self.values
    }

    /// The amplitude at each sample.
    pub fn envelope(&self) -> Vec<f32> {
        self.values
            .iter()
            .map(|value| value.norm() as f32)
            .collect()
    }

    /// The phase at each sample in radians, unwrapped so that no step exceeds π.
    pub fn phase(&self) -> Vec<f64> {
        let unwrap = |previous: &mut f64, value: &Complex64| {
            let wrapped = value.arg();
            *previous = wrapped + TAU * ((*previous - wrapped) / TAU).round_ties_even();
            Some(*previous)
        };
        self.values.iter().scan(0.0, unwrap).collect()
    }

    /// The instantaneous frequency: the difference between each sample's phase and the previous
    /// one's. The first value repeats the second.
    pub fn frequency_hz(&self, sample_rate: u32) -> Vec<f32> {
        let (phase, hz_per_radian) = (self.phase(), f64::from(sample_rate) / TAU);
        let step = |sample: usize| phase.get(sample).map_or(0.0, |now| now - phase[sample - 1]);
        (0..phase.len())
            .map(|sample| (step(sample.max(1)) * hz_per_radian) as f32)
            .collect()
    }

    /// The signal, rebuilt by the [`Synthesiser`] from its instantaneous frequency, its envelope
    /// and its first phase alone (§4.2.3.1).
    pub fn resynthesise(&self, sample_rate: u32) -> Result<Vec<f32>> {
        check_sample_rate(sample_rate)?;
        let frequency_hz = self.frequency_hz(sample_rate);
        let (Some(first), Some(&first_hz)) = (self.values.first(), frequency_hz.first()) else {
            return Ok(Vec::new());
        };
        let start = first.arg() - TAU * f64::from(first_hz) / f64::from(sample_rate);
        let mut synthesiser =
            Synthesiser::new(sample_rate.into(), sample_rate)?.with_phase(start as f32);
        let mut samples = synthesiser.push(&frequency_hz, &self.envelope())?;
        samples.extend(synthesiser.finish());
        Ok(samples)
    }
}

/// The analytic signal of a stream, by an FIR Hilbert filter whose delay is compensated:
/// output n belongs to sample n.
///
/// With `radius` taps on either side, it is accurate to 0.1% except within 1.5 × rate / `radius`
/// hertz of zero and of half the sampling rate.
///
/// ```
/// let tone: Vec<f32> = (0..1000).map(|n| (0.7 * n as f32).cos()).collect();
/// let mut filter = birdsong_dsp::HilbertFilter::new(64)?;
/// let mut analytic = filter.push(&tone)?;
/// analytic.extend(filter.finish());
/// assert!((analytic[500].im - 350f32.sin()).abs() < 1e-3);
/// # Ok::<(), birdsong_dsp::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct HilbertFilter {
    framer: Framer,
    taps: Vec<f32>,
}

impl HilbertFilter {
    /// A filter whose output comes `radius` samples after its input. The radius is from 2 to
    /// 65,536.
    pub fn new(radius: usize) -> Result<Self> {
        check_count("the Hilbert filter's radius", radius, 2..=1 << 16)?;
        let ideal = |lag: i32| {
            if lag % 2 == 0 {
                0.0
            } else {
                2.0 / (PI * f64::from(lag))
            }
        };
        let lags = (-(radius as i32)..=radius as i32).rev();
        let taps = lags
            .map(|lag| (ideal(lag) * blackman(lag, radius)) as f32)
            .collect();
        Ok(Self {
            framer: Framer::new(2 * radius + 1, 1),
            taps,
        })
    }

    /// Takes the next samples, and returns the analytic samples that are now complete.
    pub fn push(&mut self, samples: &[f32]) -> Result<Vec<Complex32>> {
        let mut analytic = Vec::with_capacity(samples.len());
        self.framer
            .push(samples, |frame| analytic.push(at_centre(frame, &self.taps)))?;
        Ok(analytic)
    }

    /// Ends the signal and returns the rest.
    pub fn finish(self) -> Vec<Complex32> {
        let mut analytic = Vec::new();
        self.framer
            .finish(|frame| analytic.push(at_centre(frame, &self.taps)));
        analytic
    }
}

fn at_centre(frame: &[f32], taps: &[f32]) -> Complex32 {
    Complex32::new(frame[frame.len() / 2], dot(frame, taps))
}
