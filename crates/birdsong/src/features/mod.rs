//! The spectrogram and the cepstra that recognisers share.

mod picture;
mod steadiness;

use std::ops::Range;
use std::sync::Arc;

use birdsong_dsp::{ActivitySettings, LogMelSettings, StftSettings};
use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

pub(crate) use picture::transposed;

use crate::error::check_range;
use crate::{Recording, Result};

/// Deep enough that each user of the spectrogram can raise it to a floor of its own.
const DEEPEST_FLOOR_DB: f32 = 100.0;
/// The floor of the picture that the default systems share.
pub(crate) const FLOOR_DB: f32 = 39.0;
const DELTA_RADIUS: usize = 3;

/// The settings of a mel spectrogram. The rate and the band are the recording's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spectrogram {
    /// The number of mel bands, from 4 to 256.
    pub bands: usize,
    /// The length of the window, from 2 to 200 ms.
    pub window_seconds: f64,
    /// The time between frames, from 1 to 100 ms.
    pub hop_seconds: f64,
    /// How many times each band's mean noise is subtracted.
    pub noise_factor: f32,
}

impl Default for Spectrogram {
    fn default() -> Self {
        Self {
            bands: 80,
            window_seconds: 0.021,
            hop_seconds: 0.01,
            noise_factor: 1.5,
        }
    }
}

impl Spectrogram {
    pub(crate) fn check(&self) -> Result<()> {
        check_range("the number of mel bands", self.bands, 4..=256)?;
        check_range("the window in seconds", self.window_seconds, 0.002..=0.2)?;
        check_range("the hop in seconds", self.hop_seconds, 0.001..=0.1)?;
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
    /// Whether it holds nothing but silence, hiss or hum.
    pub is_steady: bool,
}

impl MelSpectrogram {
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

/// The settings of mel cepstra with their deltas, on the frames in which something sings.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cepstra {
    /// The spectrogram that they are taken from.
    pub spectrogram: Spectrogram,
    /// How far under the local peak it is floored, once echoes have been taken out. With `None` it
    /// is left as it was recorded.
    pub floor_db: Option<f32>,
    /// The number of cepstra, counted from c0. There are as many deltas.
    pub coefficients: usize,
    /// Whether each recording is brought to zero mean and unit variance.
    pub normalise: bool,
    /// Which frames are kept.
    pub activity: ActivitySettings,
}

impl Default for Cepstra {
    /// For field recordings: noise subtracted and floored, and no normalisation, which would take
    /// the pitch out of a whistle.
    fn default() -> Self {
        Self {
            spectrogram: Spectrogram::default(),
            floor_db: Some(FLOOR_DB),
            coefficients: 14,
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
        2 * self.coefficients
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.spectrogram.check()?;
        self.activity.check()?;
        check_range(
            "the number of cepstra",
            self.coefficients,
            1..=self.spectrogram.bands,
        )?;
        check_range(
            "the floor in dB",
            self.floor_db.unwrap_or(DEEPEST_FLOOR_DB),
            1.0..=DEEPEST_FLOOR_DB,
        )
    }
}

impl Recording {
    pub(crate) fn spectrogram(&self, settings: &Spectrogram) -> Result<Arc<MelSpectrogram>> {
        self.feature(settings, || {
            settings.check()?;
            let rate = self.front_end().sample_rate();
            let stft =
                StftSettings::from_seconds(rate, settings.window_seconds, settings.hop_seconds);
            let log_mel = LogMelSettings {
                stft,
                band: self.front_end().dsp_band()?,
                bands: settings.bands,
                noise_factor: settings.noise_factor,
                floor_db: DEEPEST_FLOOR_DB,
                ..LogMelSettings::new(rate)
            };
            let mel = log_mel
                .analyse(self.samples())
                .map_err(|error| self.fault(error))?;
            Ok(MelSpectrogram {
                is_steady: steadiness::is_steady(&mel),
                log_mel: mel.log_mel,
                level_db: mel.level_db,
                peak_db: mel.peak_db,
                snr_db: mel.snr_db,
                stft,
            })
        })
    }

    /// The spectrogram as the level in dB over a floor, without distance and echo.
    pub(crate) fn picture(
        &self,
        settings: &Spectrogram,
        floor_db: f32,
    ) -> Result<Arc<DMatrix<f32>>> {
        self.feature(&(*settings, floor_db), || {
            Ok(picture::picture(&*self.spectrogram(settings)?, floor_db))
        })
    }

    /// The levels in dB that cepstra are taken from.
    pub(crate) fn levels(&self, settings: &Cepstra) -> Result<Arc<DMatrix<f32>>> {
        if let Some(floor_db) = settings.floor_db {
            return self.picture(&settings.spectrogram, floor_db);
        }
        let mel = self.spectrogram(&settings.spectrogram)?;
        let as_recorded = |_, frame: usize, level: f32| level + mel.peak_db[frame];
        Ok(Arc::new(mel.log_mel.map_with_location(as_recorded)))
    }

    /// The cepstra of the recording's sounds, side by side. Silence has no columns.
    pub(crate) fn cepstra(&self, settings: &Cepstra) -> Result<Arc<DMatrix<f64>>> {
        self.feature(settings, || self.transposed_cepstra(settings, 0))
    }

    /// The cepstra of a copy that is `bands` mel bands higher, to train on. They are not kept.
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
        let cepstra = birdsong_dsp::cepstra(&levels, 0..settings.coefficients)?;
        let sounds = settings
            .activity
            .detect(&mel.level_db, &mel.snr_db, mel.stft.frame_rate())?;
        let active: Vec<usize> = sounds.into_iter().flatten().collect();
        let mut frames =
            birdsong_dsp::with_deltas(&cepstra, DELTA_RADIUS, 1)?.select_columns(&active);
        if settings.normalise {
            birdsong_dsp::normalise_mean_and_variance(&mut frames);
        }
        Ok(frames.cast())
    }
}
