//! Removes echoes and differences in level from a spectrogram. These depend on the habitat and the
//! distance, and vary more between recordings of one bird than its song does.

use std::f32::consts::LN_10;
use std::sync::Arc;

use birdsong_dsp::{Attack, Echo, RunningPeak};
use nalgebra::DMatrix;
use serde::Serialize;

use super::spectrogram::{MelSpectrogram, Spectrogram};
use crate::augment::spectrogram::power_of;
use crate::error::{Result, check_range};
use crate::sound::recording::Recording;

/// The floor under the local peak that the default systems share.
pub(crate) const FLOOR_DB: f32 = 39.0;

/// How echoes, and the differences in level that distance causes, are removed from a spectrogram.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Denoising {
    /// An echo's power falls by a factor of e this many times a second.
    pub echo_decay_per_second: f32,
    /// How long after its sound an echo begins.
    pub echo_delay_seconds: f32,
    /// The share of the expected echo that is subtracted.
    pub echo_share: f32,
    /// Subtraction leaves at least this share of the power, so that no sound is removed entirely.
    pub min_share_left: f32,
    /// The local peak is that of the loudest sound within this many seconds.
    pub peak_seconds: f32,
    /// Quieter sounds are amplified to the level of the recording's loudest, by at most this ratio
    /// of powers.
    pub max_gain: f32,
}

impl Default for Denoising {
    fn default() -> Self {
        Self {
            echo_decay_per_second: 16.0,
            echo_delay_seconds: 0.03,
            echo_share: 0.6,
            min_share_left: 0.02,
            peak_seconds: 0.5,
            max_gain: 20.0,
        }
    }
}

impl Denoising {
    /// Takes the echo of `sound` out of `power`, which has the same shape.
    pub(crate) fn subtract_echo(
        &self,
        power: &mut DMatrix<f32>,
        sound: &DMatrix<f32>,
        frame_rate: f64,
    ) -> Result<()> {
        let bands = power.nrows();
        let decay = (-self.echo_decay_per_second / frame_rate as f32).exp();
        let mut echo = Echo::new(bands, decay, Attack::Gradual)?;
        let delay = (f64::from(self.echo_delay_seconds) * frame_rate).round() as usize;
        let later = power.as_mut_slice().chunks_mut(bands).skip(delay);
        for (frame, earlier) in later.zip(sound.as_slice().chunks(bands)) {
            for (value, echo) in frame.iter_mut().zip(echo.push(earlier.iter().copied())) {
                *value = (*value - self.echo_share * echo).max(self.min_share_left * *value);
            }
        }
        Ok(())
    }

    /// Turns powers into dB over a soft floor that lies `floor_db` under the local peak.
    pub(crate) fn over_floor(
        &self,
        mut power: DMatrix<f32>,
        frame_rate: f64,
        floor_db: f32,
    ) -> DMatrix<f32> {
        let bands = power.nrows();
        let strongest = |values: &[f32]| values.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
        let frame_peaks: Vec<f32> = power.as_slice().chunks(bands).map(strongest).collect();
        // The absolute lower limit keeps digital silence from being amplified.
        let least_peak = (strongest(&frame_peaks) / self.max_gain).max(1e-4);
        let reach = (f64::from(self.peak_seconds) * frame_rate).round() as usize;
        let peaks = RunningPeak::of(&frame_peaks, reach);
        for (frame, peak) in power.as_mut_slice().chunks_mut(bands).zip(peaks) {
            let gain = power_of(floor_db) / peak.max(least_peak);
            frame
                .iter_mut()
                .for_each(|value| *value = (10.0 / LN_10) * (1.0 + gain * *value).ln());
        }
        power
    }

    pub(crate) fn check(&self) -> Result<()> {
        check_range("the echo's decay", self.echo_decay_per_second, 0.0..=1e4)?;
        check_range(
            "the echo's delay in seconds",
            self.echo_delay_seconds,
            0.0..=10.0,
        )?;
        check_range("the share of the echo", self.echo_share, 0.0..=10.0)?;
        check_range("the share left", self.min_share_left, 0.0..=1.0)?;
        check_range(
            "the peak's reach in seconds",
            self.peak_seconds,
            0.0..=120.0,
        )?;
        check_range("the highest gain", self.max_gain, 1.0..=1e10)
    }
}

impl Recording {
    /// Each band's level in dB over a soft floor that lies `floor_db` under the local peak.
    pub(crate) fn denoised_log_mel(
        &self,
        spectrogram: &Spectrogram,
        denoising: &Denoising,
        floor_db: f32,
    ) -> Result<Arc<DMatrix<f32>>> {
        self.feature(&(*spectrogram, *denoising, floor_db), || {
            denoised(&*self.spectrogram(spectrogram)?, denoising, floor_db)
        })
    }
}

fn denoised(mel: &MelSpectrogram, settings: &Denoising, floor_db: f32) -> Result<DMatrix<f32>> {
    let loudest_db = mel.peak_db.iter().copied().fold(f32::MIN, f32::max);
    // The lower limit avoids denormal numbers, which are slow.
    let power = (mel.log_mel).map_with_location(|_, frame, level| {
        power_of((level + mel.peak_db[frame] - loudest_db).max(-150.0))
    });

    let mut direct = power.clone();
    settings.subtract_echo(&mut direct, &power, mel.stft.frame_rate())?;
    Ok(settings.over_floor(direct, mel.stft.frame_rate(), floor_db))
}
