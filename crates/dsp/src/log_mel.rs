//! The noise-floored log-mel spectrogram.

use nalgebra::DMatrix;

use crate::{
    Band, FlooredStft, MelFilterbank, MelScale, NOISE_SECONDS, RunningPeak, Spectrum, StftSettings,
    error::{Result, check_peak_seconds, check_range, checked_serde},
    math::{TINY_POWER, decibels, larger, largest, sum, sum_of_ratios},
    stft::columns,
};

/// The settings of a [`LogMel`] spectrogram.
///
/// ```
/// use birdsong_dsp::LogMelSettings;
///
/// let whistle: Vec<f32> = (0..6000).map(|n| (0.8 * n as f32).sin()).collect();
/// let settings = LogMelSettings { bands: 80, ..LogMelSettings::new(24_000) };
/// let frames = settings.analyse(&whistle)?;
/// assert_eq!(frames.log_mel.shape(), (80, 25));
/// assert!(frames.log_mel.column(12).max() > -1.0);
/// # Ok::<(), birdsong_dsp::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(remote = "Self")
)]
pub struct LogMelSettings {
    /// The sampling rate, window and hop.
    pub stft: StftSettings,
    /// The frequencies covered, cut to what the sampling rate allows.
    pub band: Band,
    /// The number of bands.
    pub bands: usize,
    /// How the bands are spaced.
    pub scale: MelScale,
    /// The length of the window over which the noise floor is estimated; see [`FlooredStft`].
    pub noise_seconds: f32,
    /// The over-subtraction factor: each band's mean noise is multiplied by this and then
    /// subtracted. Zero subtracts none.
    pub noise_factor: f32,
    /// How far the running peak looks to either side.
    pub peak_seconds: f32,
    /// Levels more than this many dB under the running peak are raised to that floor.
    pub floor_db: f32,
}
checked_serde!(LogMelSettings);

impl LogMelSettings {
    /// 48 bands over [`Band::BIRDS`], a 20 ms window and a 10 ms hop, floored 25 dB under the
    /// peak within a second.
    pub fn new(sample_rate: u32) -> Self {
        Self {
            stft: StftSettings::from_seconds(sample_rate, 0.02, 0.01),
            band: Band::BIRDS,
            bands: 48,
            scale: MelScale::default(),
            noise_seconds: NOISE_SECONDS,
            noise_factor: 1.5,
            peak_seconds: 1.0,
            floor_db: 25.0,
        }
    }

    /// Returns an error if a setting is out of range.
    pub fn check(&self) -> Result<()> {
        FlooredStft::check(&self.stft, self.noise_seconds)?;
        MelFilterbank::check(&self.stft, self.band, self.bands)?;
        check_range("the noise factor", self.noise_factor, 0.0..=100.0)?;
        check_peak_seconds(self.peak_seconds, 120.0)?;
        let waiting = self.stft.frames_in(self.peak_seconds) as f64 * self.bands as f64;
        check_range(
            "the number of bands × frames in the running peak's radius",
            waiting,
            0.0..=1e8,
        )?;
        check_range("the floor in dB", self.floor_db, 1.0..=200.0)
    }

    /// The spectrogram of a whole signal.
    pub fn analyse(&self, samples: &[f32]) -> Result<MelFrames> {
        let mut stream = LogMel::new(*self)?;
        stream.feed(samples)?;
        Ok(stream.finish())
    }
}

/// Consecutive frames of a [`LogMel`] spectrogram. Matrices have a row per band and a column per frame.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct MelFrames {
    /// The noise-subtracted power in dB relative to the running peak, from `-floor_db` to 0.
    /// It does not depend on the recording's level.
    pub log_mel: DMatrix<f32>,
    /// The power as recorded.
    pub power: DMatrix<f32>,
    /// The mean power of the background. Always above zero.
    pub noise: DMatrix<f32>,
    /// Each frame's noise-subtracted power over all bands, in dB relative to a mean square of one.
    pub level_db: Vec<f32>,
    /// The running peak of the strongest noise-subtracted band, in the same unit. It is the level
    /// that `log_mel` is relative to.
    pub peak_db: Vec<f32>,
    /// Each frame's ratio of power to noise, averaged over the bands, in dB: near 0 in the background.
    pub snr_db: Vec<f32>,
}

impl MelFrames {
    /// The number of frames.
    pub fn len(&self) -> usize {
        self.level_db.len()
    }

    /// Whether there are no frames.
    pub fn is_empty(&self) -> bool {
        self.level_db.is_empty()
    }

    /// Adds the frames that follow these.
    ///
    /// # Panics
    /// If they have another number of bands.
    pub fn append(&mut self, later: &Self) {
        assert_eq!(
            self.power.nrows(),
            later.power.nrows(),
            "the number of bands differs"
        );
        self.log_mel.extend(later.log_mel.iter().copied());
        self.power.extend(later.power.iter().copied());
        self.noise.extend(later.noise.iter().copied());
        self.level_db.extend(&later.level_db);
        self.peak_db.extend(&later.peak_db);
        self.snr_db.extend(&later.snr_db);
    }
}

/// A streaming log-mel spectrogram for field recordings: each band's noise is subtracted, and what
/// is far under the loudest sound nearby is floored, so that a call looks alike on any background.
#[derive(Debug, Clone)]
pub struct LogMel {
    stft: FlooredStft,
    peak: RunningPeak,
    pending: Pending,
}

impl LogMel {
    /// Checks the settings and starts a stream.
    pub fn new(settings: LogMelSettings) -> Result<Self> {
        settings.check()?;
        Ok(Self {
            stft: FlooredStft::new(settings.stft, settings.noise_seconds)?,
            peak: RunningPeak::new(settings.stft.frames_in(settings.peak_seconds)),
            pending: Pending {
                filterbank: MelFilterbank::new(
                    &settings.stft,
                    settings.band,
                    settings.bands,
                    settings.scale,
                )?,
                band_power: vec![0.0; settings.bands],
                band_noise: vec![0.0; settings.bands],
                clean: Vec::new(),
                power: Vec::new(),
                noise: Vec::new(),
                peaks: Vec::new(),
                settings,
            },
        })
    }

    /// Takes the next samples and returns the frames that are now complete, often none.
    pub fn push(&mut self, samples: &[f32]) -> Result<MelFrames> {
        self.feed(samples)?;
        Ok(self.pending.take())
    }

    fn feed(&mut self, samples: &[f32]) -> Result<()> {
        self.stft.push(samples, |spectrum| {
            self.pending.add(spectrum, &mut self.peak)
        })
    }

    /// Ends the signal and returns the remaining frames.
    pub fn finish(mut self) -> MelFrames {
        self.stft
            .finish(|spectrum| self.pending.add(spectrum, &mut self.peak));
        self.pending.peaks.extend(self.peak.finish());
        self.pending.take()
    }
}

/// Frames that have not been returned yet. The first `peaks.len()` of them have their running peak,
/// and so are complete.
#[derive(Debug, Clone)]
struct Pending {
    settings: LogMelSettings,
    filterbank: MelFilterbank,
    band_power: Vec<f32>,
    band_noise: Vec<f32>,
    /// The power after noise subtraction.
    clean: Vec<f32>,
    power: Vec<f32>,
    noise: Vec<f32>,
    peaks: Vec<f32>,
}

impl Pending {
    fn add(&mut self, spectrum: Spectrum<'_>, peak: &mut RunningPeak) {
        if spectrum.noise_changed {
            self.filterbank
                .apply_into(spectrum.noise, &mut self.band_noise);
            self.band_noise
                .iter_mut()
                .for_each(|noise| *noise = larger(*noise, TINY_POWER));
        }
        self.filterbank
            .apply_into(spectrum.power, &mut self.band_power);
        let (start, factor) = (self.clean.len(), self.settings.noise_factor);
        let bands = self.band_power.iter().zip(&self.band_noise);
        self.clean
            .extend(bands.map(|(power, noise)| larger(power - factor * noise, 0.0)));
        self.power.extend_from_slice(&self.band_power);
        self.noise.extend_from_slice(&self.band_noise);
        self.peaks.extend(peak.push(largest(&self.clean[start..])));
    }

    fn take(&mut self) -> MelFrames {
        let LogMelSettings {
            bands, floor_db, ..
        } = self.settings;
        let ready = self.peaks.len() * bands;
        let [mut clean, power, noise] =
            [&mut self.clean, &mut self.power, &mut self.noise].map(|values| {
                if ready == 0 {
                    return Vec::new();
                }
                let later = values.split_off(ready);
                std::mem::replace(values, later)
            });
        let level_db = clean
            .chunks(bands)
            .map(|frame| decibels(sum(frame)))
            .collect();
        let snr_db = std::iter::zip(power.chunks(bands), noise.chunks(bands))
            .map(|(power, noise)| decibels(sum_of_ratios(power, noise) / bands as f32))
            .collect();
        for (frame, &peak) in clean.chunks_mut(bands).zip(&self.peaks) {
            let peak = larger(peak, TINY_POWER);
            frame
                .iter_mut()
                .for_each(|value| *value = larger(decibels(*value / peak), -floor_db));
        }
        MelFrames {
            log_mel: columns(bands, clean),
            power: columns(bands, power),
            noise: columns(bands, noise),
            level_db,
            peak_db: self.peaks.drain(..).map(decibels).collect(),
            snr_db,
        }
    }
}
