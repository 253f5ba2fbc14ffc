//! The mel spectrogram over its noise floor.

use std::ops::Range;
use std::sync::Arc;

use birdsong_dsp::{ActivitySettings, LogMelSettings, MelFrames, MelScale, StftSettings};
use nalgebra::{DMatrix, DVector};
use serde::Serialize;

use super::local::levels::over_noise;
use crate::corpus::audibility::centres_hz;
use crate::error::{Result, check_range};
use crate::sound::recording::Recording;

/// The floor of the cached spectrogram. It is so low that each system can apply a higher floor of
/// its own.
pub(crate) const DEEPEST_FLOOR_DB: f32 = 100.0;

/// The settings of a mel spectrogram. The rate and the band are the recording's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Spectrogram {
    /// The number of mel bands, from 4 to 256.
    pub bands: usize,
    /// The length of the window, from 2 to 200 ms.
    pub window_seconds: f64,
    /// The time between frames, from 1 to 100 ms.
    pub hop_seconds: f64,
    /// How many times each band's mean noise is subtracted.
    pub noise_factor: f32,
    /// The span of the noise floor, from 0.5 to 120 s.
    pub noise_seconds: f32,
    /// Levels are relative to the loudest sound within this many seconds.
    pub peak_seconds: f32,
    /// The spacing of the bands.
    pub scale: MelScale,
}

impl Default for Spectrogram {
    fn default() -> Self {
        Self {
            bands: 80,
            window_seconds: 0.021,
            hop_seconds: 0.01,
            noise_factor: 1.5,
            noise_seconds: birdsong_dsp::NOISE_SECONDS,
            peak_seconds: 1.0,
            scale: MelScale::Slaney,
        }
    }
}

impl Spectrogram {
    pub(crate) fn check(&self) -> Result<()> {
        check_range("the number of mel bands", self.bands, 4..=256)?;
        check_range("the window in seconds", self.window_seconds, 0.002..=0.2)?;
        check_range("the hop in seconds", self.hop_seconds, 0.001..=0.1)?;
        check_range(
            "the noise floor's span in seconds",
            self.noise_seconds,
            0.5..=120.0,
        )?;
        check_range(
            "the peak's reach in seconds",
            self.peak_seconds,
            0.0..=120.0,
        )?;
        check_range("the noise factor", self.noise_factor, 0.0..=100.0)
    }
}

/// A recording's mel spectrogram. See [`birdsong_dsp::MelFrames`] for the units.
#[derive(Debug)]
pub(crate) struct MelSpectrogram {
    pub log_mel: DMatrix<f32>,
    pub level_db: Vec<f32>,
    pub peak_db: Vec<f32>,
    pub snr_db: Vec<f32>,
    pub stft: StftSettings,
    pub centres_hz: Vec<f32>,
    /// See [`over_noise`].
    pub over_noise: DMatrix<f32>,
}

impl MelSpectrogram {
    /// Each band's share of the energy over the noise. In silence all are zero.
    pub fn energy_shares(&self) -> DVector<f32> {
        let mut energy = DVector::<f32>::zeros(self.log_mel.nrows());
        for (levels, peak_db) in self.log_mel.column_iter().zip(&self.peak_db) {
            energy += levels.map(|level_db| 10f32.powf((level_db + peak_db) / 10.0));
        }
        &energy / energy.sum().max(f32::MIN_POSITIVE)
    }

    /// The frames of each sound.
    pub fn sounds(&self, activity: &ActivitySettings) -> Result<Vec<Range<usize>>> {
        Ok(activity.detect(&self.level_db, &self.snr_db, self.stft.frame_rate())?)
    }

    /// The frames that are within `seconds` of one of the sounds, which are in order.
    pub fn frames_around(&self, sounds: &[Range<usize>], seconds: f64) -> Vec<usize> {
        let reach = (seconds * self.stft.frame_rate()).round() as usize;
        let mut frames = Vec::new();
        for sound in sounds {
            let next = frames.last().map_or(0, |last| last + 1);
            let end = (sound.end + reach).min(self.level_db.len());
            frames.extend(sound.start.saturating_sub(reach).max(next)..end);
        }
        frames
    }
}

impl Spectrogram {
    /// Computes a recording's frames without caching them. Also returns the settings in `dsp`'s
    /// form.
    pub(crate) fn analyse(&self, recording: &Recording) -> Result<(MelFrames, LogMelSettings)> {
        self.check()?;
        let front_end = recording.front_end();
        let rate = front_end.sample_rate();
        let log_mel = LogMelSettings {
            stft: StftSettings::from_seconds(rate, self.window_seconds, self.hop_seconds),
            band: front_end.dsp_band()?,
            bands: self.bands,
            noise_factor: self.noise_factor,
            floor_db: DEEPEST_FLOOR_DB,
            noise_seconds: self.noise_seconds,
            peak_seconds: self.peak_seconds,
            scale: self.scale,
        };
        let frames = log_mel.analyse(recording.samples());
        Ok((frames.map_err(|error| recording.fault(error))?, log_mel))
    }
}

impl Recording {
    pub(crate) fn spectrogram(&self, settings: &Spectrogram) -> Result<Arc<MelSpectrogram>> {
        self.feature(settings, || {
            let (mel, log_mel) = settings.analyse(self)?;
            Ok(MelSpectrogram {
                over_noise: over_noise(&mel),
                log_mel: mel.log_mel,
                level_db: mel.level_db,
                peak_db: mel.peak_db,
                snr_db: mel.snr_db,
                stft: log_mel.stft,
                centres_hz: centres_hz(&log_mel)?,
            })
        })
    }
}
