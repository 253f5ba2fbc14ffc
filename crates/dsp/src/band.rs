//! A range of frequencies.

use std::{fmt, str::FromStr};

use crate::error::{Error, MAX_SAMPLE_RATE, Result, checked_serde};

/// A range of frequencies, in hertz.
///
/// ```
/// let band: birdsong_dsp::Band = "2000-8000".parse()?;
/// assert_eq!(band.cut_to(11_025)?.high_hz(), 5512.5);
/// # Ok::<(), birdsong_dsp::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(remote = "Self")
)]
pub struct Band {
    low_hz: f32,
    high_hz: f32,
}
checked_serde!(Band);

impl Band {
    /// From owls and doves to the highest songbirds: 200 Hz to 11 kHz.
    pub const BIRDS: Self = Self {
        low_hz: 200.0,
        high_hz: 11_000.0,
    };
    /// The pitch of the human voice: 50 to 800 Hz.
    pub const SPEECH: Self = Self {
        low_hz: 50.0,
        high_hz: 800.0,
    };

    /// The band from `low_hz`, which may be zero, up to `high_hz`.
    pub fn new(low_hz: f32, high_hz: f32) -> Result<Self> {
        let band = Self { low_hz, high_hz };
        band.check().map(|()| band)
    }

    fn check(&self) -> Result<()> {
        let ordered = 0.0 <= self.low_hz && self.low_hz + 1.0 <= self.high_hz;
        if ordered && self.high_hz <= MAX_SAMPLE_RATE as f32 {
            return Ok(());
        }
        Err(Error::Band(self.to_string()))
    }

    /// The lower edge.
    pub fn low_hz(&self) -> f32 {
        self.low_hz
    }

    /// The upper edge.
    pub fn high_hz(&self) -> f32 {
        self.high_hz
    }

    /// The part of the band below half the sampling rate, or an error if there is none.
    pub fn cut_to(self, sample_rate: u32) -> Result<Self> {
        let low_hz = self.low_hz;
        Self::new(low_hz, self.high_hz.min(sample_rate as f32 / 2.0)).map_err(|_| {
            Error::BandAboveRate {
                low_hz,
                sample_rate,
            }
        })
    }
}

impl Default for Band {
    fn default() -> Self {
        Self::BIRDS
    }
}

impl fmt::Display for Band {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.low_hz, self.high_hz)
    }
}

impl FromStr for Band {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let (low, high) = text.split_once('-')?;
            Self::new(low.trim().parse().ok()?, high.trim().parse().ok()?).ok()
        };
        parse().ok_or_else(|| Error::Band(text.to_owned()))
    }
}
