//! Mel cepstra of the active frames, which are those that stand above the noise.

use std::sync::Arc;

use birdsong_dsp::{ActivitySettings, CepstraSettings};
use nalgebra::DMatrix;
use serde::Serialize;

use super::denoising::{Denoising, FLOOR_DB};
use super::spectrogram::{DEEPEST_FLOOR_DB, Spectrogram};
use crate::augment::spectrogram::transposed;
use crate::error::{Result, check_range};
use crate::sound::recording::Recording;

/// The settings of mel cepstra and their deltas. Only active frames are kept.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Cepstra {
    /// The spectrogram that they are taken from.
    pub spectrogram: Spectrogram,
    /// Echoes are subtracted from the spectrogram, and it is floored this many dB under its local
    /// peak. With `None` neither is done.
    pub floor_db: Option<f32>,
    /// How echoes and differences in level are removed. It is used only with a floor.
    pub denoising: Denoising,
    /// The number of cepstra, counted from c0. There are as many deltas.
    pub coefficients: usize,
    /// A delta is the slope over this many frames on either side.
    pub delta_radius: usize,
    /// What the deltas are multiplied by.
    pub delta_weight: f32,
    /// Whether each recording is brought to zero mean and unit variance.
    pub normalise: bool,
    /// Which frames are kept.
    pub activity: ActivitySettings,
}

impl Default for Cepstra {
    /// The settings for field recordings. Noise is subtracted and the spectrogram is floored. There
    /// is no mean and variance normalisation, since that would remove the pitch of a whistle.
    fn default() -> Self {
        Self {
            spectrogram: Spectrogram::default(),
            floor_db: Some(FLOOR_DB),
            denoising: Denoising::default(),
            coefficients: 14,
            delta_radius: 3,
            delta_weight: 1.0,
            normalise: false,
            activity: ActivitySettings::default(),
        }
    }
}

impl Cepstra {
    /// As in Graciarena et al.: plain cepstra, normalised in mean and variance for each recording.
    pub fn paper() -> Self {
        let spectrogram = Spectrogram {
            bands: 48,
            noise_factor: 0.0,
            ..Spectrogram::default()
        };
        Self {
            spectrogram,
            floor_db: None,
            coefficients: 20,
            normalise: true,
            ..Self::default()
        }
    }

    /// The number of rows in a frame.
    pub fn dimensions(&self) -> usize {
        self.transform().dimensions()
    }

    pub(crate) fn transform(&self) -> CepstraSettings {
        CepstraSettings {
            coefficients: self.coefficients,
            delta_radius: self.delta_radius,
            delta_weight: self.delta_weight,
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.spectrogram.check()?;
        self.denoising.check()?;
        self.activity.check()?;
        self.transform().check(self.spectrogram.bands)?;
        check_range(
            "the floor in dB",
            self.floor_db.unwrap_or(DEEPEST_FLOOR_DB),
            1.0..=DEEPEST_FLOOR_DB,
        )
    }
}

impl Recording {
    /// The levels in dB that cepstra are taken from.
    pub(crate) fn levels(&self, settings: &Cepstra) -> Result<Arc<DMatrix<f32>>> {
        if let Some(floor_db) = settings.floor_db {
            return self.denoised_log_mel(&settings.spectrogram, &settings.denoising, floor_db);
        }
        let mel = self.spectrogram(&settings.spectrogram)?;
        let as_recorded = |_, frame: usize, level: f32| level + mel.peak_db[frame];
        Ok(Arc::new(mel.log_mel.map_with_location(as_recorded)))
    }

    /// The cepstra of the active frames, with a column for each.
    pub(crate) fn cepstra(&self, settings: &Cepstra) -> Result<Arc<DMatrix<f64>>> {
        self.feature(settings, || self.transposed_cepstra(settings, 0))
    }

    /// The cepstra after shifting the spectrogram up by `bands` mel bands, to augment training.
    /// They are not cached.
    pub(crate) fn transposed_cepstra(
        &self,
        settings: &Cepstra,
        bands: isize,
    ) -> Result<DMatrix<f64>> {
        settings.check()?;
        let mel = self.spectrogram(&settings.spectrogram)?;
        let mut levels = self.levels(settings)?;
        if bands != 0 {
            levels = Arc::new(transposed(&levels, bands));
        }
        let sounds = mel.sounds(&settings.activity)?;
        let active: Vec<usize> = sounds.into_iter().flatten().collect();
        let mut frames = settings
            .transform()
            .analyse(&levels)?
            .select_columns(&active);
        if settings.normalise {
            birdsong_dsp::normalise_mean_and_variance(&mut frames);
        }
        Ok(frames.cast())
    }
}
