//! The crate's error type, and the checks that settings share.

use std::ops::RangeInclusive;

/// The largest magnitude of a sample. Sums of squares stay finite in `f32` below it.
pub const MAX_SAMPLE: f32 = 1e12;
/// The longest window, transform and hop, in samples.
pub const MAX_WINDOW: usize = 1 << 18;
/// The highest sampling rate, in hertz.
pub const MAX_SAMPLE_RATE: u32 = 2_000_000;

/// Why a setting or a signal was refused.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is outside its range, or is not a number.
    #[error("{name} is {value}, but must be from {min} to {max}")]
    OutOfRange {
        /// The setting.
        name: &'static str,
        /// The value given.
        value: f64,
        /// The lowest value allowed.
        min: f64,
        /// The highest value allowed.
        max: f64,
    },
    /// Text or numbers that describe no frequency band.
    #[error("`{0}` is not a band: give LOW-HIGH in hertz, with LOW below HIGH, such as 2000-8000")]
    Band(String),
    /// A band that the sampling rate cannot hold.
    #[error("the band starts at {low_hz} Hz, but audio at {sample_rate} Hz ends at half that rate")]
    BandAboveRate {
        /// The band's lower edge.
        low_hz: f32,
        /// The sampling rate.
        sample_rate: u32,
    },
    /// A value of a signal or track is not finite, or is beyond [`MAX_SAMPLE`].
    #[error("sample {index} is {value}, but must be a finite number of at most {MAX_SAMPLE:e}")]
    Sample {
        /// Its position, counted from the start of the stream.
        index: u64,
        /// The value found.
        value: f32,
    },
    /// Two things that must be equally long are not.
    #[error("{name} has {found} values, but {expected} are needed")]
    Length {
        /// What was too long or too short.
        name: &'static str,
        /// Its length.
        found: usize,
        /// The length needed.
        expected: usize,
    },
}

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

pub(crate) fn check_range(
    name: &'static str,
    value: impl Into<f64>,
    range: RangeInclusive<f64>,
) -> Result<()> {
    let value = value.into();
    if range.contains(&value) {
        return Ok(());
    }
    let (min, max) = range.into_inner();
    Err(Error::OutOfRange {
        name,
        value,
        min,
        max,
    })
}

pub(crate) fn check_count(
    name: &'static str,
    value: usize,
    range: RangeInclusive<usize>,
) -> Result<()> {
    check_range(
        name,
        value as f64,
        *range.start() as f64..=*range.end() as f64,
    )
}

pub(crate) fn check_sample_rate(sample_rate: u32) -> Result<()> {
    check_range(
        "the sampling rate",
        sample_rate,
        100.0..=MAX_SAMPLE_RATE.into(),
    )
}

pub(crate) fn check_hop(hop: usize) -> Result<()> {
    check_count("the hop in samples", hop, 1..=MAX_WINDOW)
}

/// Checks how far a running maximum looks to either side.
pub(crate) fn check_peak_seconds(seconds: f32, max: f64) -> Result<()> {
    check_range("the running peak's radius in seconds", seconds, 0.0..=max)
}

pub(crate) fn check_length(name: &'static str, found: usize, expected: usize) -> Result<()> {
    if found == expected {
        return Ok(());
    }
    Err(Error::Length {
        name,
        found,
        expected,
    })
}

/// Checks a block whose first sample is number `start` of its stream.
pub(crate) fn check_samples(samples: &[f32], start: u64) -> Result<()> {
    let usable = |sample: f32| sample.abs() <= MAX_SAMPLE;
    // A fold has no early exit, so the compiler vectorises it. The search below runs only if it
    // finds a bad sample.
    if samples
        .iter()
        .fold(true, |all, &sample| all & usable(sample))
    {
        return Ok(());
    }
    let first_bad = (start..).zip(samples).find(|&(_, &sample)| !usable(sample));
    first_bad.map_or(Ok(()), |(index, &value)| {
        Err(Error::Sample { index, value })
    })
}

/// Implements serde for a type derived with `serde(remote = "Self")`, so that loading runs its `check`.
macro_rules! checked_serde {
    ($type:ty) => {
        #[cfg(feature = "serde")]
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(
                &self,
                serializer: S,
            ) -> std::result::Result<S::Ok, S::Error> {
                Self::serialize(self, serializer)
            }
        }

        #[cfg(feature = "serde")]
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(
                deserializer: D,
            ) -> std::result::Result<Self, D::Error> {
                let loaded = Self::deserialize(deserializer)?;
                loaded.check().map_err(serde::de::Error::custom)?;
                Ok(loaded)
            }
        }
    };
}
pub(crate) use checked_serde;
