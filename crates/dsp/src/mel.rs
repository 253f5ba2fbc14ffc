//! The mel filterbank.

use crate::{
    Band, StftSettings,
    error::{Result, check_count, check_length},
    math::dot,
};

/// The most bands in a filterbank.
pub const MAX_BANDS: usize = 512;

/// How a filterbank's bands are spaced.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum MelScale {
    /// Linear below 1 kHz and logarithmic above, as in librosa.
    #[default]
    Slaney,
    /// 2595 log₁₀(1 + f / 700), as in HTK.
    Htk,
    /// Evenly in hertz.
    Linear,
}

impl MelScale {
    /// Frequency on a scale proportional to mels.
    fn warp(self, hz: f64) -> f64 {
        match self {
            Self::Slaney if hz > 1000.0 => 1000.0 + slaney_knee() * (hz / 1000.0).ln(),
            Self::Slaney | Self::Linear => hz,
            Self::Htk => (hz / 700.0).ln_1p(),
        }
    }

    fn unwarp(self, warped: f64) -> f64 {
        match self {
            Self::Slaney if warped > 1000.0 => 1000.0 * ((warped - 1000.0) / slaney_knee()).exp(),
            Self::Slaney | Self::Linear => warped,
            Self::Htk => 700.0 * warped.exp_m1(),
        }
    }
}

/// The factor on ln(f / 1 kHz) in the logarithmic part of Slaney's scale. There 27 mels span a
/// frequency ratio of 6.4, and below 1 kHz one mel is 200/3 Hz.
fn slaney_knee() -> f64 {
    1800.0 / 6.4f64.ln()
}

#[derive(Debug, Clone)]
struct Triangle {
    first_bin: usize,
    weights: Vec<f32>,
}

/// Overlapping triangular filters that sum a power spectrum into bands.
///
/// Each has a height of one, so a whistle is as loud in a high band as in a low one.
#[derive(Debug, Clone)]
pub struct MelFilterbank {
    bins: usize,
    edges_hz: Vec<f32>,
    triangles: Vec<Triangle>,
}

impl MelFilterbank {
    /// `bands` filters over `band`, cut to what the sampling rate allows.
    ///
    /// A filter so narrow that it falls between two bins takes the nearer one.
    pub fn new(stft: &StftSettings, band: Band, bands: usize, scale: MelScale) -> Result<Self> {
        Self::check(stft, band, bands)?;
        let band = band.cut_to(stft.sample_rate)?;
        let (low, high) = (
            scale.warp(band.low_hz().into()),
            scale.warp(band.high_hz().into()),
        );
        let edges: Vec<f64> = (0..bands + 2)
            .map(|edge| scale.unwarp(low + (high - low) * edge as f64 / (bands + 1) as f64))
            .collect();
        let bin_hz = f64::from(stft.sample_rate) / stft.fft_size as f64;
        let triangles = edges.windows(3).map(|edges| {
            let [start, centre, end] = [0, 1, 2].map(|index| edges[index] / bin_hz);
            let bins = start as usize + 1..(end.ceil() as usize).min(stft.bins());
            if bins.is_empty() {
                let first_bin = (centre.round() as usize).min(stft.bins() - 1);
                return Triangle {
                    first_bin,
                    weights: vec![1.0],
                };
            }
            let height =
                |bin: f64| ((bin - start) / (centre - start)).min((end - bin) / (end - centre));
            Triangle {
                first_bin: bins.start,
                weights: bins.map(|bin| height(bin as f64) as f32).collect(),
            }
        });
        Ok(Self {
            bins: stft.bins(),
            triangles: triangles.collect(),
            edges_hz: edges.iter().map(|&hz| hz as f32).collect(),
        })
    }

    pub(crate) fn check(stft: &StftSettings, band: Band, bands: usize) -> Result<()> {
        stft.check()?;
        band.cut_to(stft.sample_rate)?;
        check_count("the number of mel bands", bands, 1..=MAX_BANDS)
    }

    /// The frequency at which each filter peaks.
    pub fn centres_hz(&self) -> &[f32] {
        &self.edges_hz[1..self.edges_hz.len() - 1]
    }

    /// The area under each filter.
    pub(crate) fn areas_hz(&self) -> impl Iterator<Item = f32> {
        self.edges_hz
            .windows(3)
            .map(|edges| 0.5 * (edges[2] - edges[0]))
    }

    /// The power in each band of one spectrum.
    pub fn apply(&self, power: &[f32]) -> Result<Vec<f32>> {
        check_length("the spectrum", power.len(), self.bins)?;
        let mut bands = vec![0.0; self.triangles.len()];
        self.apply_into(power, &mut bands);
        Ok(bands)
    }

    #[inline(always)]
    pub(crate) fn apply_into(&self, power: &[f32], bands: &mut [f32]) {
        for (band, triangle) in bands.iter_mut().zip(&self.triangles) {
            *band = dot(
                &triangle.weights,
                &power[triangle.first_bin..][..triangle.weights.len()],
            );
        }
    }
}
