//! The spectrogram with distance and woodland echo taken out, since these differ between
//! recordings of one bird more than its song does.

use std::f32::consts::LN_10;

use birdsong_dsp::RunningPeak;
use nalgebra::DMatrix;

use super::MelSpectrogram;

/// An echo is taken to keep 85% of its power after 10 ms.
const ECHO_DECAY_PER_SECOND: f32 = 16.0;
const ECHO_DELAY_SECONDS: f32 = 0.03;
/// The share of the expected echo that is subtracted.
const ECHO_SHARE: f32 = 0.6;
/// Subtraction leaves at least this share, so that no sound is taken for an echo entirely.
const LEAST_SHARE_LEFT: f32 = 0.02;
const PEAK_REACH_SECONDS: f32 = 0.5;
/// A sound is scaled up to the recording's loudest by at most this ratio of powers (13 dB).
const MOST_GAIN: f32 = 20.0;

/// Each band's level in dB over a soft floor that lies `floor_db` under the local peak.
pub(super) fn picture(mel: &MelSpectrogram, floor_db: f32) -> DMatrix<f32> {
    let bands = mel.log_mel.nrows();
    let power_of = |decibels: f32| (decibels * (LN_10 / 10.0)).exp();
    let loudest_db = mel.peak_db.iter().copied().fold(f32::MIN, f32::max);
    // The lower limit keeps the powers out of the slow denormal numbers.
    let power = (mel.log_mel).map_with_location(|_, frame, level| {
        power_of((level + mel.peak_db[frame] - loudest_db).max(-150.0))
    });

    let mut direct = power.clone();
    let mut echo = vec![0.0; bands];
    let decay = (-ECHO_DECAY_PER_SECOND / mel.stft.frame_rate() as f32).exp();
    let later = direct
        .as_mut_slice()
        .chunks_mut(bands)
        .skip(mel.stft.frames_in(ECHO_DELAY_SECONDS));
    for (frame, earlier) in later.zip(power.as_slice().chunks(bands)) {
        for ((value, echo), earlier) in frame.iter_mut().zip(&mut echo).zip(earlier) {
            *echo = decay * *echo + (1.0 - decay) * earlier;
            *value = (*value - ECHO_SHARE * *echo).max(LEAST_SHARE_LEFT * *value);
        }
    }

    let strongest = |values: &[f32]| values.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
    let frame_peaks: Vec<f32> = direct.as_slice().chunks(bands).map(strongest).collect();
    // Digital silence has no peak, and must not be scaled up to one.
    let least_peak = (strongest(&frame_peaks) / MOST_GAIN).max(1e-4);
    let peaks = RunningPeak::of(&frame_peaks, mel.stft.frames_in(PEAK_REACH_SECONDS));
    for (frame, peak) in direct.as_mut_slice().chunks_mut(bands).zip(peaks) {
        let gain = power_of(floor_db) / peak.max(least_peak);
        frame
            .iter_mut()
            .for_each(|value| *value = (10.0 / LN_10) * (1.0 + gain * *value).ln());
    }
    direct
}

/// The picture moved up by `bands` bands, as if the bird had sung higher.
pub(crate) fn transposed(picture: &DMatrix<f32>, bands: isize) -> DMatrix<f32> {
    picture.map_with_location(|band, frame, _| {
        picture[(
            band.saturating_add_signed(-bands).min(picture.nrows() - 1),
            frame,
        )]
    })
}
