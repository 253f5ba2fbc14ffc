//! A time on a recorder's clock, with its zone if that is known.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use jiff::SignedDuration;
use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

/// The years that are believed. An AudioMoth whose clock was never set counts from 1970.
pub(super) const YEARS: RangeInclusive<i16> = 1971..=2099;

/// A date and a time of day as a clock showed them. It reads and prints as ISO 8601.
///
/// ```
/// use birdsong_io::{ClockTime, parse_zone};
///
/// # let folder = tempfile::tempdir()?;
/// let path = folder.path().join("S4A03895_20190522_235950.wav");
/// birdsong_io::write_wav(&path, &[0.0; 8000], 8000)?;
/// let start = ClockTime::of_recording(&path)?.unwrap();
/// assert_eq!(start.after(12.5).to_string(), "2019-05-23T00:00:02.500");
/// let stated = start.assuming(&parse_zone("+02:00")?);
/// assert_eq!(stated.in_zone(&parse_zone("UTC")?), "2019-05-22T21:59:50Z".parse()?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ClockTime {
    /// What the clock showed.
    pub local: DateTime,
    /// How far the clock was ahead of UTC, if that is known.
    pub offset: Option<Offset>,
}

/// Text that is not a time, or not a time zone.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ClockError {
    /// This text is not a date and time in ISO 8601.
    #[error("{0:?} is not a time such as 2024-05-01T04:00:00 or 2024-05-01T04:00:00+02:00")]
    Time(String),
    /// This text names no zone.
    #[error("{0:?} is not a zone such as UTC, +10, -03:30 or Europe/Paris")]
    Zone(String),
    /// This pattern does not give a date and an hour.
    #[error("{0:?} is not a pattern with a year, month, day and hour, such as %y%m%d_%H%M")]
    Format(String),
}

impl ClockTime {
    /// The seconds since another time. Unless both have an offset, they are taken to share a clock.
    pub fn seconds_since(self, earlier: Self) -> f64 {
        let offsets = self.offset.zip(earlier.offset);
        let shift = offsets.map_or(0, |(own, other)| own.seconds() - other.seconds());
        self.local.duration_since(earlier.local).as_secs_f64() - f64::from(shift)
    }

    /// The time `seconds` later on the same clock, to the millisecond.
    #[must_use]
    pub fn after(self, seconds: f64) -> Self {
        let duration = SignedDuration::from_millis((seconds * 1e3).round() as i64);
        Self {
            local: self.local.saturating_add(duration),
            ..self
        }
    }

    /// This time with the UTC offset that `zone` had then, unless it has an offset already. In an
    /// hour that daylight saving skipped or repeated, it gets the offset from before the change.
    #[must_use]
    pub fn assuming(self, zone: &TimeZone) -> Self {
        let (AmbiguousOffset::Unambiguous { offset: assumed }
        | AmbiguousOffset::Gap {
            before: assumed, ..
        }
        | AmbiguousOffset::Fold {
            before: assumed, ..
        }) = zone.to_ambiguous_timestamp(self.local).offset();
        Self {
            offset: self.offset.or(Some(assumed)),
            ..self
        }
    }

    /// The same moment on a clock in `zone`. A time without an offset stays as it is.
    #[must_use]
    pub fn in_zone(self, zone: &TimeZone) -> Self {
        let moment = (self.offset).and_then(|offset| offset.to_timestamp(self.local).ok());
        moment.map_or(self, |moment| Self {
            local: zone.to_datetime(moment),
            offset: Some(zone.to_offset(moment)),
        })
    }
}

impl fmt::Display for ClockTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Milliseconds are always written, because R and pandas need every time in a column to have
        // the same form.
        write!(f, "{:.3}", self.local)?;
        self.offset.map_or(Ok(()), |offset| {
            let sign = if offset.is_negative() { '-' } else { '+' };
            let minutes = offset.seconds().abs() / 60;
            write!(f, "{sign}{:02}:{:02}", minutes / 60, minutes % 60)
        })
    }
}

impl FromStr for ClockTime {
    type Err = ClockError;

    fn from_str(text: &str) -> Result<Self, ClockError> {
        let parse = || {
            let time = text.find(':')?;
            let zone = text[time..].find(['Z', '+', '-']).map(|at| time + at);
            Some(Self {
                local: text[..zone.unwrap_or(text.len())].trim().parse().ok()?,
                offset: match zone {
                    Some(zone) => Some(parse_offset(&text[zone..])?),
                    None => None,
                },
            })
        };
        parse().ok_or_else(|| ClockError::Time(text.into()))
    }
}

/// Reads `UTC`, an offset such as `+10`, `-03:30` or `UTC+1`, or a name such as `Europe/Paris`.
pub fn parse_zone(text: &str) -> Result<TimeZone, ClockError> {
    let offset = parse_offset(text.strip_prefix("UTC").unwrap_or(text));
    let zone = offset.filter(|_| !text.is_empty()).map(TimeZone::fixed);
    zone.or_else(|| TimeZone::get(text).ok())
        .ok_or_else(|| ClockError::Zone(text.into()))
}

/// Recorders write `+1`, `-4:00` and `+1000` as well as ISO 8601's `+01:00`.
pub(super) fn parse_offset(text: &str) -> Option<Offset> {
    let (sign, digits) = match text.split_at_checked(1) {
        Some(("+", digits)) => (1, digits),
        Some(("-", digits)) => (-1, digits),
        _ => return matches!(text, "" | "Z").then_some(Offset::UTC),
    };
    let (hours, minutes) = match digits.split_once(':') {
        None if digits.len() == 4 => digits.split_at_checked(2)?,
        parts => parts.unwrap_or((digits, "0")),
    };
    let below = |text: &str, end: u8| text.trim().parse().ok().filter(|&value: &u8| value < end);
    let minutes = 60 * i32::from(below(hours, 15)?) + i32::from(below(minutes, 60)?);
    Offset::from_seconds(sign * 60 * minutes).ok()
}
