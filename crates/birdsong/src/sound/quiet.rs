//! The level that each band of a spectrogram keeps between its sounds.

use nalgebra::DMatrix;

/// A band's quiet level is this quantile of its power over time.
const QUIET_SHARE: f32 = 0.3;
/// Whatever is 70 dB under the loudest sound counts as noise, however clean the recording is.
const DEPTH: f32 = 1e-7;

/// The power below which a spectrogram holds only noise.
pub(crate) fn least_power(power: &DMatrix<f32>) -> f32 {
    (DEPTH * power.max()).max(f32::MIN_POSITIVE)
}

/// The quiet level of each band, from the power in one or more frames.
pub(crate) fn quiet_levels(power: &DMatrix<f32>) -> Vec<f32> {
    let least = least_power(power);
    Vec::from_iter(power.row_iter().map(|band| {
        let mut powers = Vec::from_iter(band.iter().copied());
        let rank = (QUIET_SHARE * powers.len() as f32) as usize;
        (*powers.select_nth_unstable_by(rank, f32::total_cmp).1).max(least)
    }))
}
