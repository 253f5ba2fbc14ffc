//! The spotter's mel spectrogram. Each frame is the power of every band, followed by the noise
//! floor of every band.

use std::ops::Range;

use birdsong_dsp::{LogMelSettings, MelFilterbank, MelFrames, MelScale, StftSettings};
use nalgebra::DMatrix;

use crate::error::{Result, check_range};
use crate::sound::frame_buffer::FrameBuffer;
use crate::sound::front_end::FrontEnd;

/// Frames per second for a bird. All the spotter's lengths are in frames.
pub(crate) const BIRD_FRAME_RATE: f64 = 125.0;
/// The length of the STFT window, in hops.
const WINDOW_FRAMES: f64 = 8.0 / 3.0;
/// The width of a band in ln(700 + hz), which is the HTK mel scale divided by 1127. It gives the
/// default front end 64 bands.
const BAND_WIDTH: f64 = 0.04;
const MIN_BANDS: usize = 8;
/// A band's noise floor is raised to at least this share of the frame's highest. Otherwise an empty
/// band, such as one above the cut-off of an MP3 file, would make any trace of sound look loud.
const NOISE_DEPTH: f32 = 1e-6;

/// The settings of the spectrogram, and the frequencies of its bands.
#[derive(Clone, Debug)]
pub(crate) struct Bands {
    pub mel: LogMelSettings,
    /// Each band's centre, in hertz.
    pub centres_hz: Vec<f32>,
    /// Each band's centre, in octaves above 1 kHz.
    pub octaves: Vec<f32>,
}

impl Bands {
    pub fn new(front_end: FrontEnd, noise_seconds: f32) -> Result<Self> {
        let rate = front_end.sample_rate();
        let (low_hz, high_hz) = (front_end.low_hz(), front_end.high_hz());
        // Time and frequency are scaled together: a high band (a bat's) gets shorter frames, and a
        // low one (a bittern's) longer frames.
        let speed = (low_hz / 5000.0).max((high_hz / 1500.0).clamp(0.25, 1.0));
        let hop = (speed * BIRD_FRAME_RATE).recip();
        let count = ((700.0 * speed + high_hz) / (700.0 * speed + low_hz)).ln() / BAND_WIDTH;
        let mel = LogMelSettings {
            stft: StftSettings::from_seconds(rate, WINDOW_FRAMES * hop, hop),
            band: front_end.dsp_band()?,
            bands: (count.round() as usize).max(MIN_BANDS),
            scale: MelScale::Htk,
            noise_seconds,
            peak_seconds: 0.0,
            ..LogMelSettings::new(rate)
        };
        Self::of(mel)
    }

    pub fn of(mel: LogMelSettings) -> Result<Self> {
        mel.check()?;
        check_range("the number of bands", mel.bands, MIN_BANDS..=usize::MAX)?;
        let centres_hz = MelFilterbank::new(&mel.stft, mel.band, mel.bands, mel.scale)?
            .centres_hz()
            .to_vec();
        Ok(Self {
            mel,
            octaves: centres_hz.iter().map(|hz| (hz / 1000.0).log2()).collect(),
            centres_hz,
        })
    }

    pub fn count(&self) -> usize {
        self.mel.bands
    }

    pub fn frame_rate(&self) -> f64 {
        self.mel.stft.frame_rate()
    }

    /// A frequency as a fractional band index, extrapolated beyond the first and the last band.
    pub fn place_of(&self, hz: f32) -> f32 {
        let centres = &self.centres_hz;
        let above = centres.partition_point(|&centre| centre < hz);
        let below = above.clamp(1, centres.len() - 1) - 1;
        below as f32 + (hz - centres[below]) / (centres[below + 1] - centres[below])
    }
}

/// Returns an error unless `seen` is a non-empty range within `count` bands.
pub(crate) fn check_bands(seen: &Range<usize>, count: usize) -> Result<()> {
    check_range("the end of a scorer's bands", seen.end, 1..=count)?;
    check_range("a scorer's first band", seen.start, 0..=seen.end - 1)
}

/// The frames as one matrix, with the rows of power above the rows of noise.
pub(crate) fn stacked(mel: &MelFrames) -> DMatrix<f32> {
    let bands = mel.power.nrows();
    let mut values = Vec::with_capacity(2 * mel.power.len());
    let [power, noise] = [&mel.power, &mel.noise].map(|all| all.as_slice().chunks(bands));
    for (power, noise) in power.zip(noise) {
        let least = NOISE_DEPTH * noise.iter().copied().fold(0.0, f32::max);
        values.extend_from_slice(power);
        values.extend(noise.iter().map(|noise| noise.max(least)));
    }
    DMatrix::from_vec(2 * bands, mel.len(), values)
}

pub(crate) fn decibels(ratio: f32) -> f32 {
    // `ln` takes half the time of `log10`.
    10.0 * std::f32::consts::LOG10_E * ratio.clamp(1e-30, 1e30).ln()
}

/// The bands from the first to the last of at least `min_weight`, and never fewer than [`MIN_BANDS`].
pub(crate) fn used_bands(weights: &[f32], min_weight: f32) -> Range<usize> {
    let is_used = |weight: &f32| *weight >= min_weight;
    let first = weights.iter().position(is_used).unwrap_or(0);
    let end = weights.iter().rposition(is_used).map_or(0, |last| last + 1);
    let first = first.min(weights.len() - MIN_BANDS);
    first..end.max(first + MIN_BANDS)
}

/// Writes the mean ratio of power to noise over `frames` into `means`, for the bands from `first`
/// up. Frames outside the buffer are left out, and if all are, the means are zero.
pub(crate) fn mean_ratios(
    heard: &FrameBuffer,
    frames: Range<u64>,
    first: usize,
    means: &mut [f32],
) {
    let frames = heard.each(frames);
    let share = (frames.len() as f32).recip();
    means.fill(0.0);
    for frame in frames {
        let (power, noise) = frame.split_at(frame.len() / 2);
        for ((mean, power), noise) in means.iter_mut().zip(&power[first..]).zip(&noise[first..]) {
            *mean += share * (power / noise).min(1e12);
        }
    }
}
