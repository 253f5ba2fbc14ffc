use super::Parabola;
use crate::Error;
use crate::error::require;

/// The longest note or rest: 23 hours of 5 ms frames.
pub const MAX_NOTE_FRAMES: usize = 1 << 24;

/// Far beyond any pitch in octaves, yet small enough that no distance overflows.
const MAX_COEFFICIENT: f64 = 1e30;

/// A note or a rest.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(try_from = "StoredNote")
)]
pub struct Note {
    frames: usize,
    pitch: Option<Parabola>,
    volume: f64,
}

impl Note {
    /// A note whose pitch, in octaves, is a function of the frames since it began.
    ///
    /// Frame k lasts from time k to k + 1.
    ///
    /// # Errors
    ///
    /// If `frames` is zero or above [`MAX_NOTE_FRAMES`], a number is not finite, or the volume is
    /// negative.
    pub fn new(frames: usize, pitch: Parabola, volume: f64) -> Result<Self, Error> {
        for value in [pitch.constant, pitch.linear, pitch.quadratic] {
            require(
                value.abs() <= MAX_COEFFICIENT,
                "a pitch coefficient",
                value,
                "within ±1e30",
            )?;
        }
        check_volume(volume)?;
        Ok(Self {
            pitch: Some(pitch),
            volume,
            ..Self::rest(frames)?
        })
    }

    /// A silence.
    ///
    /// # Errors
    ///
    /// If `frames` is zero or above [`MAX_NOTE_FRAMES`].
    pub fn rest(frames: usize) -> Result<Self, Error> {
        let valid = (1..=MAX_NOTE_FRAMES).contains(&frames);
        require(
            valid,
            "a note's length",
            frames as f64,
            "from 1 to 2^24 frames",
        )?;
        Ok(Self {
            frames,
            pitch: None,
            volume: 0.0,
        })
    }

    /// How long it lasts.
    pub fn frames(&self) -> usize {
        self.frames
    }

    /// Its pitch in octaves against frames since it began, unless it is a rest.
    pub fn pitch(&self) -> Option<Parabola> {
        self.pitch
    }

    /// Its mean pitch in octaves, unless it is a rest.
    pub fn mean_pitch(&self) -> Option<f64> {
        self.pitch.map(|pitch| pitch.mean(self.frames as f64))
    }

    /// Its root-mean-square volume, which is zero for a rest.
    pub fn volume(&self) -> f64 {
        self.volume
    }

    /// Whether it is a silence.
    pub fn is_rest(&self) -> bool {
        self.pitch.is_none()
    }
}

/// The mean pitch in octaves over the sounding frames of a run of notes, if it has any.
pub fn mean_pitch(run: &[Note]) -> Option<f64> {
    let sum: f64 = run
        .iter()
        .filter_map(|note| Some(note.mean_pitch()? * note.frames as f64))
        .sum();
    let frames = sounding_frames(run);
    (frames > 0).then(|| sum / frames as f64)
}

pub(super) fn total_frames(run: &[Note]) -> usize {
    run.iter().map(Note::frames).sum()
}

pub(super) fn sounding_frames(run: &[Note]) -> usize {
    run.iter()
        .filter(|note| !note.is_rest())
        .map(Note::frames)
        .sum()
}

pub(super) fn check_volume(volume: f64) -> Result<(), Error> {
    require(
        volume.is_finite() && volume >= 0.0,
        "a volume",
        volume,
        "a finite amplitude, not decibels",
    )
}

#[cfg(feature = "serde")]
#[derive(serde::Deserialize)]
struct StoredNote {
    frames: usize,
    pitch: Option<Parabola>,
    volume: f64,
}

#[cfg(feature = "serde")]
impl TryFrom<StoredNote> for Note {
    type Error = Error;

    fn try_from(stored: StoredNote) -> Result<Self, Error> {
        match stored.pitch {
            Some(pitch) => Self::new(stored.frames, pitch, stored.volume),
            None => Self::rest(stored.frames),
        }
    }
}
