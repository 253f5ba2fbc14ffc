//! The transcriber's features: cepstra and their deltas, which do not depend on the recording's
//! gain.

use birdsong_dsp::{
    CepstraSettings, CepstraStream, LogMelSettings, MelFrames, MelScale, StftSettings,
};
use nalgebra::DMatrix;

use super::settings::TranscriberSettings;
use crate::error::{Result, check_range};

const CEPSTRA: usize = 13;
/// The number of features in each frame of a new model.
pub(super) const DIMENSIONS: usize = 2 * CEPSTRA;

/// The settings that fully determine the features.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FeatureSettings {
    /// The mel spectrogram. Levels are taken relative to its running peak.
    pub mel: LogMelSettings,
    /// Levels are floored this far below that peak.
    pub depth_db: f32,
    pub cepstra: CepstraSettings,
}

impl FeatureSettings {
    pub fn new(settings: &TranscriberSettings) -> Result<Self> {
        let rate = settings.front_end.sample_rate();
        let mel = LogMelSettings {
            stft: StftSettings::from_seconds(rate, settings.window_seconds, settings.hop_seconds),
            band: settings.front_end.dsp_band()?,
            bands: 32,
            scale: MelScale::Htk,
            noise_seconds: settings.noise_seconds,
            noise_factor: 0.0,
            peak_seconds: 0.5,
            ..LogMelSettings::new(rate)
        };
        let cepstra = CepstraSettings {
            coefficients: CEPSTRA,
            delta_radius: 2,
            delta_weight: 1.0,
        };
        let features = Self {
            mel,
            depth_db: 70.0,
            cepstra,
        };
        features.check().map(|()| features)
    }

    pub fn check(&self) -> Result<()> {
        self.mel.check()?;
        self.cepstra.check(self.mel.bands)?;
        check_range("the depth in dB", self.depth_db, 1.0..=200.0)
    }
}

#[derive(Debug)]
pub(super) struct Features {
    floor: f32,
    /// The levels of the bands from this one up are set to zero.
    bands: usize,
    cepstra: CepstraStream,
}

impl Features {
    pub fn new(settings: &FeatureSettings) -> Result<Self> {
        Ok(Self {
            floor: 10f32.powf(-settings.depth_db / 10.0),
            bands: settings.mel.bands,
            cepstra: CepstraStream::new(settings.cepstra, settings.mel.bands)?,
        })
    }

    /// Uses only the lowest `bands` mel bands.
    pub fn up_to_band(self, bands: usize) -> Self {
        Self { bands, ..self }
    }

    /// Returns the feature frames that this block completes. `power` is `mel.power`, or a noisier
    /// copy.
    pub fn push(&mut self, power: &DMatrix<f32>, mel: &MelFrames) -> Result<DMatrix<f32>> {
        let mut levels = power.clone();
        for (frame, peak_db) in levels
            .as_mut_slice()
            .chunks_mut(power.nrows())
            .zip(&mel.peak_db)
        {
            let gain = 10f32.powf(-peak_db / 10.0);
            frame
                .iter_mut()
                .for_each(|level| *level = (*level * gain + self.floor).ln());
            frame[self.bands..].fill(0.0);
        }
        Ok(self.cepstra.push(&levels)?)
    }

    pub fn finish(self) -> DMatrix<f32> {
        self.cepstra.finish()
    }
}
