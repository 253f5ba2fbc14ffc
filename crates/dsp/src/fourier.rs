//! The Fourier transform of a whole stretch of samples, and back.

use std::fmt;

use num_complex::Complex32;
use realfft::RealFftPlanner;

/// Transforms real samples of any length, and keeps the plan for each length that it has seen.
///
/// Neither direction is scaled, so the two together multiply by the length.
///
/// ```
/// let mut fourier = birdsong_dsp::Fourier::default();
/// let spectrum = fourier.forward(vec![1.0, 2.0, 3.0, 4.0]);
/// assert_eq!([spectrum[0].re, spectrum[1].im, spectrum[2].re], [10.0, 2.0, -2.0]);
/// assert_eq!(fourier.inverse(spectrum, 4), [4.0, 8.0, 12.0, 16.0]);
/// assert!(fourier.forward(Vec::new()).is_empty());
/// ```
// The planner is generic and takes long to compile, so other crates reach it only through this type.
pub struct Fourier(RealFftPlanner<f32>);

impl Fourier {
    /// The bins from zero to half the sampling rate.
    pub fn forward(&mut self, mut samples: Vec<f32>) -> Vec<Complex32> {
        if samples.is_empty() {
            return Vec::new();
        }
        let plan = self.0.plan_fft_forward(samples.len());
        let mut spectrum = plan.make_output_vec();
        (plan.process(&mut samples, &mut spectrum)).expect("the buffers have the plan's lengths");
        spectrum
    }

    /// The `length` samples that have this spectrum. Missing bins are zero, and those beyond half
    /// the sampling rate are ignored.
    pub fn inverse(&mut self, mut spectrum: Vec<Complex32>, length: usize) -> Vec<f32> {
        if length == 0 {
            return Vec::new();
        }
        spectrum.resize(length / 2 + 1, Complex32::ZERO);
        // The spectrum of real samples is real in its DC and Nyquist bins.
        spectrum[0].im = 0.0;
        if length.is_multiple_of(2) {
            spectrum[length / 2].im = 0.0;
        }
        let plan = self.0.plan_fft_inverse(length);
        let mut samples = plan.make_output_vec();
        (plan.process(&mut spectrum, &mut samples)).expect("the buffers have the plan's lengths");
        samples
    }
}

impl Default for Fourier {
    fn default() -> Self {
        Self(RealFftPlanner::new())
    }
}

impl fmt::Debug for Fourier {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Fourier").finish_non_exhaustive()
    }
}
