//! Plain mel-frequency cepstral coefficients.

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
use nalgebra::DMatrix;

use crate::{
    Band, MelFilterbank, MelScale, Stft, StftSettings,
    cepstra::project,
    cosine_basis,
    error::{Result, check_count, checked_serde},
    math::{decibels, larger},
    stft::{columns, power_scale},
};

/// The least power of a band: -100 dB, as in librosa.
const MIN_POWER: f32 = 1e-10;

/// The settings of [`Mfcc`].
///
/// ```
/// use birdsong_dsp::{MfccSettings, normalise_mean_and_variance, with_deltas};
///
/// let chirp: Vec<f32> = (0..24_000).map(|n| (2e-5 * (n * n) as f32).sin()).collect();
/// let cepstra = MfccSettings::new(24_000).analyse(&chirp)?;
/// let mut features = with_deltas(&cepstra, 2, 1)?;
/// normalise_mean_and_variance(&mut features);
/// assert_eq!(features.shape(), (40, 100));
/// # Ok::<(), birdsong_dsp::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(remote = "Self")
)]
pub struct MfccSettings {
    /// The sampling rate, window and hop.
    pub stft: StftSettings,
    /// The frequencies covered, cut to what the sampling rate allows.
    pub band: Band,
    /// The number of mel bands.
    pub bands: usize,
    /// How the bands are spaced.
    pub scale: MelScale,
    /// The number of coefficients, counting c₀.
    pub coefficients: usize,
}
checked_serde!(MfccSettings);

impl MfccSettings {
    /// 20 coefficients, on the frames and bands of [`LogMelSettings::new`](crate::LogMelSettings::new).
    pub fn new(sample_rate: u32) -> Self {
        let mel = crate::LogMelSettings::new(sample_rate);
        Self {
            stft: mel.stft,
            band: mel.band,
            bands: mel.bands,
            scale: mel.scale,
            coefficients: 20,
        }
    }

    /// Returns an error if a setting is out of range.
    pub fn check(&self) -> Result<()> {
        MelFilterbank::check(&self.stft, self.band, self.bands)?;
        check_count("the number of cepstra", self.coefficients, 1..=self.bands)
    }

    /// The coefficients of a whole signal, a column per frame.
    pub fn analyse(&self, samples: &[f32]) -> Result<DMatrix<f32>> {
        let mut mfcc = Mfcc::new(*self)?;
        let mut frames = mfcc.push(samples)?;
        frames.extend(mfcc.finish().iter().copied());
        Ok(frames)
    }
}

/// Streaming MFCCs of the signal as recorded, equal to librosa's.
///
/// librosa also floors its bands 80 dB under the whole recording's maximum, which a stream does not
/// know. For field recordings, [`cepstra`](crate::cepstra()) of a [`LogMel`](crate::LogMel) serve better.
#[derive(Debug, Clone)]
pub struct Mfcc {
    stft: Stft,
    transform: Transform,
}

impl Mfcc {
    /// Checks the settings and starts a stream.
    pub fn new(settings: MfccSettings) -> Result<Self> {
        settings.check()?;
        let filterbank = MelFilterbank::new(
            &settings.stft,
            settings.band,
            settings.bands,
            settings.scale,
        )?;
        let scale = power_scale(&settings.stft);
        Ok(Self {
            stft: Stft::new(settings.stft)?,
            transform: Transform {
                level: Level::new(),
                gains: filterbank
                    .areas_hz()
                    .map(|area| (area * scale).recip())
                    .collect(),
                filterbank,
                cosines: cosine_basis(settings.bands, 0..settings.coefficients)?.transpose(),
                bands: vec![0.0; settings.bands],
                ready: Vec::new(),
            },
        })
    }

    /// Takes the next samples and returns the frames that are now complete.
    pub fn push(&mut self, samples: &[f32]) -> Result<DMatrix<f32>> {
        self.stft.push(samples, |power| self.transform.add(power))?;
        Ok(self.transform.take())
    }

    /// Ends the signal and returns the remaining frames.
    pub fn finish(mut self) -> DMatrix<f32> {
        self.stft.finish(|power| self.transform.add(power));
        self.transform.take()
    }
}

/// From power spectra to cepstra.
#[derive(Debug, Clone)]
struct Transform {
    level: Level,
    filterbank: MelFilterbank,
    /// A factor for each band, which gives its filter an area of one and undoes the STFT's
    /// normalisation, to match librosa.
    gains: Vec<f32>,
    /// The DCT basis, with a column per coefficient.
    cosines: DMatrix<f32>,
    bands: Vec<f32>,
    ready: Vec<f32>,
}

impl Transform {
    fn add(&mut self, power: &[f32]) {
        dispatch!(self.level, simd => add_frame(simd, self, power));
    }

    fn take(&mut self) -> DMatrix<f32> {
        columns(self.cosines.ncols(), std::mem::take(&mut self.ready))
    }
}

#[simd]
fn add_frame<S: Simd>(simd: S, transform: &mut Transform, power: &[f32]) {
    transform.filterbank.apply_into(power, &mut transform.bands);
    for (band, gain) in transform.bands.iter_mut().zip(&transform.gains) {
        *band = decibels(larger(*band * gain, MIN_POWER));
    }
    project(
        simd,
        &transform.cosines,
        &transform.bands,
        &mut transform.ready,
    );
}
