//! The streaming short-time Fourier transform.

use std::{f64::consts::TAU, fmt, ops::Range, sync::Arc};

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
use nalgebra::DMatrix;
use num_complex::Complex32;
use realfft::{RealFftPlanner, RealToComplex};

use crate::{
    Band,
    error::{MAX_WINDOW, Result, check_count, check_hop, check_sample_rate, checked_serde},
    framer::Framer,
    math::samples_in,
};

/// The taper applied to each frame, in its periodic form.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Taper {
    /// Its side lobes fall fastest, so a loud sound leaks least into distant bins.
    #[default]
    Hann,
    /// Customary for speech.
    Hamming,
    /// No taper.
    Rectangular,
}

impl Taper {
    /// The weights, symmetric about index `length / 2`.
    pub(crate) fn weights(self, length: usize) -> Vec<f32> {
        let mean = match self {
            Self::Hann => 0.5,
            Self::Hamming => 0.54,
            Self::Rectangular => 1.0,
        };
        let angle = |n: usize| TAU * (n as f64 - (length / 2) as f64) / length as f64;
        (0..length)
            .map(|n| (mean + (1.0 - mean) * angle(n).cos()) as f32)
            .collect()
    }
}

/// How a signal is cut into spectra. All lengths are in samples.
///
/// Frame k is centred on sample k × `hop`, so n samples give ⌈n / `hop`⌉ frames.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(remote = "Self")
)]
pub struct StftSettings {
    /// Samples per second.
    pub sample_rate: u32,
    /// The length of a frame.
    pub window: usize,
    /// The step from one frame to the next.
    pub hop: usize,
    /// The length of the transform, from one to 16 windows. Frames are padded with zeros.
    pub fft_size: usize,
    /// The window's shape.
    pub taper: Taper,
}
checked_serde!(StftSettings);

impl StftSettings {
    /// Hann windows of `window` samples, padded to a power of two.
    pub fn new(sample_rate: u32, window: usize, hop: usize) -> Self {
        let fft_size = window.min(MAX_WINDOW).next_power_of_two();
        Self {
            sample_rate,
            window,
            hop,
            fft_size,
            taper: Taper::Hann,
        }
    }

    /// As [`new`](Self::new), with the window and the hop rounded to whole samples.
    pub fn from_seconds(sample_rate: u32, window_seconds: f64, hop_seconds: f64) -> Self {
        Self::new(
            sample_rate,
            samples_in(window_seconds, sample_rate),
            samples_in(hop_seconds, sample_rate),
        )
    }

    /// Returns an error if a setting is out of range.
    pub fn check(&self) -> Result<()> {
        check_sample_rate(self.sample_rate)?;
        check_count("the window in samples", self.window, 4..=MAX_WINDOW)?;
        check_hop(self.hop)?;
        check_count(
            "the FFT size",
            self.fft_size,
            self.window..=MAX_WINDOW.min(16 * self.window),
        )
    }

    /// The number of frequency bins, from 0 Hz to half the sampling rate.
    pub fn bins(&self) -> usize {
        self.fft_size / 2 + 1
    }

    /// The distance between bins, in hertz.
    pub fn bin_hz(&self) -> f32 {
        self.sample_rate as f32 / self.fft_size as f32
    }

    /// The bins nearest to a band's edges, and those between them.
    pub fn bins_in(&self, band: Band) -> Range<usize> {
        let nearest = |hz: f32| ((hz / self.bin_hz()).round() as usize).min(self.bins() - 1);
        nearest(band.low_hz())..nearest(band.high_hz()) + 1
    }

    /// Frames per second.
    pub fn frame_rate(&self) -> f64 {
        f64::from(self.sample_rate) / self.hop as f64
    }

    /// The time of a frame's centre, in seconds.
    pub fn time_of(&self, frame: usize) -> f64 {
        frame as f64 * self.hop as f64 / f64::from(self.sample_rate)
    }

    /// The whole number of frames nearest to a duration.
    pub fn frames_in(&self, seconds: f32) -> usize {
        (f64::from(seconds) * self.frame_rate()).round() as usize
    }

    /// The power spectrogram of a whole signal: a row per bin and a column per frame.
    pub fn analyse(&self, samples: &[f32]) -> Result<DMatrix<f32>> {
        let mut stft = Stft::new(*self)?;
        let mut powers = Vec::new();
        stft.push(samples, |power| powers.extend_from_slice(power))?;
        stft.finish(|power| powers.extend_from_slice(power));
        Ok(columns(self.bins(), powers))
    }
}

/// Frames of `rows` values, laid end to end, as a matrix.
pub(crate) fn columns(rows: usize, values: Vec<f32>) -> DMatrix<f32> {
    DMatrix::from_vec(rows, values.len() / rows.max(1), values)
}

/// Turns blocks of samples into power spectra, however the blocks are cut.
///
/// A spectrum sums to the frame's mean square, so a sinusoid of amplitude A gives A² / 2.
///
/// ```
/// use birdsong_dsp::{Stft, StftSettings};
///
/// let tone: Vec<f32> = (0..2400).map(|n| (0.8 * n as f32).sin()).collect();
/// let mut stft = Stft::new(StftSettings::new(24_000, 256, 120))?;
/// let mut powers = Vec::new();
/// for block in tone.chunks(1000) {
///     stft.push(block, |spectrum| powers.push(spectrum.iter().sum::<f32>()))?;
/// }
/// stft.finish(|spectrum| powers.push(spectrum.iter().sum()));
/// assert_eq!(powers.len(), 20);
/// assert!((powers[10] - 0.5).abs() < 1e-3);
/// # Ok::<(), birdsong_dsp::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Stft {
    framer: Framer,
    periodogram: Periodogram,
}

impl Stft {
    /// Checks the settings and plans the FFT.
    pub fn new(settings: StftSettings) -> Result<Self> {
        settings.check()?;
        Ok(Self {
            framer: Framer::new(settings.window, settings.hop),
            periodogram: Periodogram::new(&settings),
        })
    }

    /// Takes the next samples, and calls `sink` with each spectrum that they complete.
    /// A block with a bad sample is refused whole.
    pub fn push(&mut self, samples: &[f32], mut sink: impl FnMut(&[f32])) -> Result<()> {
        self.framer
            .push(samples, |frame| sink(self.periodogram.of(frame)))
    }

    /// Ends the signal, and calls `sink` with the last spectra.
    pub fn finish(mut self, mut sink: impl FnMut(&[f32])) {
        self.framer.finish(|frame| sink(self.periodogram.of(frame)));
    }
}

/// The power spectrum of one frame.
#[derive(Clone)]
struct Periodogram {
    level: Level,
    fft: Arc<dyn RealToComplex<f32>>,
    taper: Vec<f32>,
    input: Vec<f32>,
    spectrum: Vec<Complex32>,
    scratch: Vec<Complex32>,
    power: Vec<f32>,
}

impl Periodogram {
    fn new(settings: &StftSettings) -> Self {
        let fft = RealFftPlanner::new().plan_fft_forward(settings.fft_size);
        let mut taper = settings.taper.weights(settings.window);
        let scale = power_scale(settings).sqrt();
        taper.iter_mut().for_each(|weight| *weight *= scale);
        Self {
            level: Level::new(),
            taper,
            input: fft.make_input_vec(),
            spectrum: fft.make_output_vec(),
            scratch: fft.make_scratch_vec(),
            power: vec![0.0; settings.bins()],
            fft,
        }
    }

    fn of(&mut self, frame: &[f32]) -> &[f32] {
        dispatch!(self.level, simd => transform(simd, self, frame));
        &self.power
    }
}

/// The factor on squared Fourier coefficients that makes a one-sided spectrum sum to the frame's
/// mean square.
pub(crate) fn power_scale(settings: &StftSettings) -> f32 {
    let taper = settings.taper.weights(settings.window);
    let energy: f64 = taper.iter().map(|&weight| f64::from(weight).powi(2)).sum();
    (2.0 / (energy * settings.fft_size as f64)) as f32
}

#[simd]
fn transform<S: Simd>(_: S, state: &mut Periodogram, frame: &[f32]) {
    let (tapered, padding) = state.input.split_at_mut(frame.len());
    for ((out, sample), weight) in tapered.iter_mut().zip(frame).zip(&state.taper) {
        *out = sample * weight;
    }
    padding.fill(0.0);
    state
        .fft
        .process_with_scratch(&mut state.input, &mut state.spectrum, &mut state.scratch)
        .expect("the plan made these buffers");
    for (power, coefficient) in state.power.iter_mut().zip(&state.spectrum) {
        *power = coefficient.norm_sqr();
    }
}

impl fmt::Debug for Periodogram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Periodogram")
            .field("fft_size", &self.input.len())
            .finish_non_exhaustive()
    }
}
