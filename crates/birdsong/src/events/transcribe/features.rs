//! What the transcriber hears: cepstra and their deltas, which do not depend on the level.

use birdsong_dsp::{Deltas, LogMelSettings, MelFrames, MelScale, StftSettings, cosine_basis};
use nalgebra::DMatrix;

use super::TranscriberSettings;
use crate::Result;

const BANDS: usize = 32;
const CEPSTRA: usize = 13;
const DELTA_RADIUS: usize = 2;
/// The values in a frame.
pub(super) const DIMENSIONS: usize = 2 * CEPSTRA;
/// The level counts from the loudest sound within this many seconds.
const PEAK_SECONDS: f32 = 0.5;
/// A band this far under that sound counts as empty.
const DEPTH_DB: f32 = 70.0;

pub(super) fn mel_settings(settings: &TranscriberSettings) -> Result<LogMelSettings> {
    let rate = settings.front_end.sample_rate();
    Ok(LogMelSettings {
        stft: StftSettings::from_seconds(rate, settings.window_seconds, settings.hop_seconds),
        band: settings.front_end.dsp_band()?,
        bands: BANDS,
        scale: MelScale::Htk,
        noise_seconds: settings.noise_seconds,
        noise_factor: 0.0,
        peak_seconds: PEAK_SECONDS,
        ..LogMelSettings::new(rate)
    })
}

#[derive(Debug)]
pub(super) struct Features {
    basis: DMatrix<f32>,
    deltas: Deltas,
}

impl Features {
    pub fn new() -> Result<Self> {
        Ok(Self {
            basis: cosine_basis(BANDS, 0..CEPSTRA)?,
            deltas: Deltas::new(CEPSTRA, DELTA_RADIUS, 1)?,
        })
    }

    /// The frames that are now complete. `power` is that of `mel`, or a noisier copy.
    pub fn push(&mut self, power: &DMatrix<f32>, mel: &MelFrames) -> Result<DMatrix<f32>> {
        let (mut levels, floor) = (power.clone(), 10f32.powf(-DEPTH_DB / 10.0));
        for (frame, peak_db) in levels.as_mut_slice().chunks_mut(BANDS).zip(&mel.peak_db) {
            let gain = 10f32.powf(-peak_db / 10.0);
            frame
                .iter_mut()
                .for_each(|level| *level = (*level * gain + floor).ln());
        }
        Ok(self.deltas.push(&(&self.basis * levels))?)
    }

    pub fn finish(self) -> DMatrix<f32> {
        self.deltas.finish()
    }
}
