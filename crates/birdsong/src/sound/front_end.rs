//! The sampling rate and the frequencies that a model listens to.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use crate::error::{Error, Result, check_range};

const DEFAULT_RATE: u32 = 24_000;
const HIGHEST_RATE: u32 = 384_000;
/// The highest usable frequency as a share of the sample rate. The resampler's pass band ends a
/// little under a half.
const USABLE_SHARE: f64 = 11.0 / 24.0;
const LOWEST_HZ: f64 = 20.0;
const NARROWEST_HZ: f64 = 100.0;

/// The band that a model listens to, and with it the rate that recordings are resampled to.
///
/// The default, 200 Hz to 11 kHz at 24 kHz, holds nearly every bird. A narrower band shuts out
/// other sounds, and a higher one raises the rate.
///
/// ```
/// let owl: birdsong::FrontEnd = "300-2500".parse()?;
/// assert_eq!((owl.low_hz(), owl.high_hz(), owl.sample_rate()), (300.0, 2500.0, 24_000));
/// # Ok::<(), birdsong::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct FrontEnd {
    low_hz: f64,
    high_hz: f64,
    sample_rate: u32,
    #[serde(skip)]
    network_rate: Option<u32>,
}

impl FrontEnd {
    /// Listens from `low_hz` to `high_hz`: at least 100 Hz wide, between 20 Hz and 176 kHz.
    pub fn band(low_hz: f64, high_hz: f64) -> Result<Self> {
        let highest_hz = USABLE_SHARE * f64::from(HIGHEST_RATE);
        if !(low_hz >= LOWEST_HZ && high_hz - low_hz >= NARROWEST_HZ && high_hz <= highest_hz) {
            return Err(Error::setting(
                "band",
                format!("{low_hz}-{high_hz}"),
                format!(
                    "LOW-HIGH in Hz, between {LOWEST_HZ} and {highest_hz:.0} and at least {NARROWEST_HZ} wide"
                ),
            ));
        }
        let mut sample_rate = DEFAULT_RATE;
        while high_hz > USABLE_SHARE * f64::from(sample_rate) {
            sample_rate *= 2;
        }
        Ok(Self {
            low_hz,
            high_hz,
            sample_rate,
            network_rate: None,
        })
    }

    /// Also keeps each recording at the sample rate of a [`Network`](crate::Network), from 1 to 384
    /// kHz. The network then gets the frequencies that resampling to the working rate removes.
    pub fn with_network_rate(self, rate: u32) -> Result<Self> {
        check_range("the network's rate in Hz", rate, 1000..=HIGHEST_RATE)?;
        Ok(Self {
            network_rate: Some(rate),
            ..self
        })
    }

    /// The rate that recordings are also kept at, if there is one.
    pub fn network_rate(&self) -> Option<u32> {
        self.network_rate
    }

    /// The higher of the working rate and the network's rate. A file is read at this rate, and
    /// resampled from it to the other.
    pub(crate) fn reading_rate(&self) -> u32 {
        self.sample_rate.max(self.network_rate.unwrap_or(0))
    }

    /// The lower edge of the band.
    pub fn low_hz(&self) -> f64 {
        self.low_hz
    }

    /// The upper edge of the band.
    pub fn high_hz(&self) -> f64 {
        self.high_hz
    }

    /// The rate that recordings are resampled to: 24 kHz times a power of two.
    pub fn sample_rate(&self) -> u32 {
        self.sample_rate
    }

    /// The whole number of samples that is nearest to `seconds`.
    pub fn samples_in(&self, seconds: f64) -> usize {
        (seconds * f64::from(self.sample_rate)).round() as usize
    }

    /// The time that `samples` samples take.
    pub fn seconds_of(&self, samples: usize) -> f64 {
        samples as f64 / f64::from(self.sample_rate)
    }

    /// Returns an error if a recording at `sample_rate` cannot contain any of the band, since a
    /// search of it would silently find nothing.
    pub(crate) fn check_audible(&self, name: &str, sample_rate: u32) -> Result<()> {
        if f64::from(sample_rate) / 2.0 > self.low_hz {
            return Ok(());
        }
        let cause =
            format!("at {sample_rate} samples a second it holds nothing of the band {self} Hz");
        Err(Error::recording(name, cause))
    }

    /// Returns an error unless `sample_rate` is the working rate.
    pub(crate) fn check_rate(&self, sample_rate: u32) -> Result<()> {
        check_range(
            "the sample rate",
            sample_rate,
            self.sample_rate..=self.sample_rate,
        )
    }

    pub(crate) fn dsp_band(&self) -> Result<birdsong_dsp::Band> {
        Ok(birdsong_dsp::Band::new(
            self.low_hz as f32,
            self.high_hz as f32,
        )?)
    }
}

impl Default for FrontEnd {
    fn default() -> Self {
        Self {
            low_hz: 200.0,
            high_hz: 11_000.0,
            sample_rate: DEFAULT_RATE,
            network_rate: None,
        }
    }
}

impl FromStr for FrontEnd {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let edges = text
            .split_once('-')
            .and_then(|(low, high)| Some((low.trim().parse().ok()?, high.trim().parse().ok()?)));
        let (low_hz, high_hz): (f64, f64) = edges
            .ok_or_else(|| Error::setting("band", text, "LOW-HIGH in Hz, such as 2000-8000"))?;
        // A lower edge under the limit is raised to it, so that "0-4000" means everything below 4
        // kHz.
        Self::band(
            if low_hz < LOWEST_HZ {
                LOWEST_HZ
            } else {
                low_hz
            },
            high_hz,
        )
    }
}

impl fmt::Display for FrontEnd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.low_hz, self.high_hz)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rate_rises_with_the_band() {
        let rate = |text: &str| text.parse::<FrontEnd>().unwrap().sample_rate();
        assert_eq!(
            [rate("0-11000"), rate("2000-11001"), rate("20000-120000")],
            [24_000, 48_000, 384_000]
        );
        assert_eq!(
            FrontEnd::default().to_string().parse::<FrontEnd>().unwrap(),
            FrontEnd::default()
        );
    }

    #[test]
    fn impossible_bands_are_refused() {
        for text in [
            "",
            "2000",
            "8000-2000",
            "2-8",
            "NaN-4000",
            "100-NaN",
            "100-inf",
            "1000-500000",
        ] {
            assert!(text.parse::<FrontEnd>().is_err(), "{text}");
        }
    }
}
