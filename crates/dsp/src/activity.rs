//! Detection of vocal activity.

use std::{collections::VecDeque, ops::Range};

use crate::{
    RunningPeak,
    error::{Result, check_length, check_peak_seconds, check_range, checked_serde},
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
        let mut detector = ActivityDetector::new(*self, frame_rate)?;
        let mut sounds = detector.push(level_db, snr_db)?;
        sounds.extend(detector.finish());
        Ok(sounds)
    }
}

/// The streaming form of [`ActivitySettings::detect`]. Frames are counted from the start of the stream.
#[derive(Debug, Clone)]
pub struct ActivityDetector {
    peak: RunningPeak,
    sounds: Sounds,
}

impl ActivityDetector {
    /// A detector for `frame_rate` frames a second.
    pub fn new(settings: ActivitySettings, frame_rate: f64) -> Result<Self> {
        settings.check()?;
        check_range(
            "the frame rate",
            frame_rate,
            1e-3..=crate::MAX_SAMPLE_RATE.into(),
        )?;
        let frames = |seconds: f32| (f64::from(seconds) * frame_rate).round() as usize;
        Ok(Self {
            peak: RunningPeak::new(frames(settings.peak_seconds)),
            sounds: Sounds {
                settings,
                max_gap: frames(settings.max_gap_seconds),
                min_length: frames(settings.min_seconds),
                waiting: VecDeque::new(),
                frame: 0,
                open: None,
            },
        })
    }

    /// Takes the next frames, and returns the sounds that are known to have ended.
    pub fn push(&mut self, level_db: &[f32], snr_db: &[f32]) -> Result<Vec<Range<usize>>> {
        check_length("the signal-to-noise track", snr_db.len(), level_db.len())?;
        let frames = std::iter::zip(level_db, snr_db).filter_map(|(&level_db, &snr_db)| {
            self.sounds.waiting.push_back((level_db, snr_db));
            self.sounds.decide(self.peak.push(level_db)?)
        });
        Ok(frames.collect())
    }

    /// Returns the remaining sounds.
    pub fn finish(mut self) -> Vec<Range<usize>> {
        let mut sounds: Vec<_> = self
            .peak
            .finish()
            .filter_map(|peak| self.sounds.decide(peak))
            .collect();
        sounds.extend(self.sounds.close());
        sounds
    }
}

/// Joins active frames into sounds.
#[derive(Debug, Clone)]
struct Sounds {
    settings: ActivitySettings,
    max_gap: usize,
    min_length: usize,
    /// The level and signal-to-noise ratio of the frames whose running peak is not yet known.
    waiting: VecDeque<(f32, f32)>,
    frame: usize,
    /// The sound that has started and not yet ended.
    open: Option<Range<usize>>,
}

impl Sounds {
    /// Classifies the oldest waiting frame, given the peak around it. Returns a sound if that ends
    /// one.
    fn decide(&mut self, peak_db: f32) -> Option<Range<usize>> {
        let (level_db, snr_db) = self.waiting.pop_front()?;
        let frame = self.frame;
        self.frame += 1;
        if level_db >= peak_db - self.settings.range_db && snr_db >= self.settings.min_snr_db {
            self.open.get_or_insert(frame..frame).end = frame + 1;
        }
        let gap = self.frame - self.open.as_ref()?.end;
        if gap > self.max_gap {
            self.close()
        } else {
            None
        }
    }

    fn close(&mut self) -> Option<Range<usize>> {
        self.open
            .take()
            .filter(|sound| sound.len() >= self.min_length)
    }
}
