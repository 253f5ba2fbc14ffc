//! Detection of vocal activity.

use std::ops::Range;

use crate::{
    RunningPeak,
    error::{
        MAX_SAMPLE_RATE, Result, check_length, check_peak_seconds, check_range, checked_serde,
    },
};

/// What counts as a vocalisation.
///
/// ```
/// let level_db = [-60.0, -10.0, -60.0, -60.0, -60.0, -60.0, -12.0, -9.0, -11.0, -60.0];
/// let snr_db = level_db.map(|level| level + 60.0);
/// let sounds = birdsong_dsp::ActivitySettings::default().detect(&level_db, &snr_db, 100.0)?;
/// assert_eq!(sounds, [6..9]); // The click is dropped.
/// # Ok::<(), birdsong_dsp::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(remote = "Self")
)]
pub struct ActivitySettings {
    /// An active frame is within this many dB of the loudest frame nearby. By default 15.
    pub range_db: f32,
    /// How far "nearby" reaches to either side. By default 5 s.
    pub peak_seconds: f32,
    /// An active frame is at least this far above the noise. By default 3 dB.
    pub min_snr_db: f32,
    /// Gaps up to this long are bridged. By default 20 ms.
    pub max_gap_seconds: f32,
    /// Sounds shorter than this are dropped. By default 30 ms.
    pub min_seconds: f32,
}
checked_serde!(ActivitySettings);

impl Default for ActivitySettings {
    fn default() -> Self {
        Self {
            range_db: 15.0,
            peak_seconds: 5.0,
            min_snr_db: 3.0,
            max_gap_seconds: 0.02,
            min_seconds: 0.03,
        }
    }
}

impl ActivitySettings {
    /// Returns an error if a setting is out of range.
    pub fn check(&self) -> Result<()> {
        check_range("the activity range in dB", self.range_db, 0.0..=300.0)?;
        check_peak_seconds(self.peak_seconds, 3600.0)?;
        check_range("the minimum SNR in dB", self.min_snr_db, -300.0..=300.0)?;
        check_range(
            "the longest gap in seconds",
            self.max_gap_seconds,
            0.0..=60.0,
        )?;
        check_range(
            "the shortest sound in seconds",
            self.min_seconds,
            0.0..=60.0,
        )
    }

    /// The range of frames of each sound in a whole recording. The levels may be those of
    /// [`MelFrames`](crate::MelFrames), and come at `frame_rate` frames a second.
    pub fn detect(
        &self,
        level_db: &[f32],
        snr_db: &[f32],
        frame_rate: f64,
    ) -> Result<Vec<Range<usize>>> {
        self.check()?;
        check_range("the frame rate", frame_rate, 1e-3..=MAX_SAMPLE_RATE.into())?;
        check_length("the signal-to-noise track", snr_db.len(), level_db.len())?;
        let frames = |seconds: f32| (f64::from(seconds) * frame_rate).round() as usize;
        let peak_db = RunningPeak::of(level_db, frames(self.peak_seconds));
        let is_active = |&frame: &usize| {
            level_db[frame] >= peak_db[frame] - self.range_db && snr_db[frame] >= self.min_snr_db
        };
        let max_gap = frames(self.max_gap_seconds);
        let mut sounds: Vec<Range<usize>> = Vec::new();
        for frame in (0..level_db.len()).filter(is_active) {
            match sounds.last_mut() {
                Some(last) if frame - last.end <= max_gap => last.end = frame + 1,
                _ => sounds.push(frame..frame + 1),
            }
        }
        sounds.retain(|sound| sound.len() >= frames(self.min_seconds));
        Ok(sounds)
    }
}
