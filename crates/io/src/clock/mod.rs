//! When a recording was made, by its recorder's clock.

mod names;
mod time;

use std::ops::Range;
use std::path::Path;

use jiff::civil::DateTime;

use crate::audio::{read_at, read_wav_chunk};
use crate::{Error, Result};
pub use names::TimeFormat;
pub use time::{ClockError, ClockTime, parse_zone};
use time::{YEARS, parse_offset};

const MAX_METADATA_LEN: usize = 1 << 16;
/// Where a `bext` chunk has its date and time, after the description, originator and reference.
const BEXT_TIME: Range<usize> = 320..338;
/// Times this close agree, since a recorder may name a file a moment before it starts to record.
const SAME_TIME_SECONDS: f64 = 5.0;
const MAX_ZONE_SECONDS: f64 = 14.0 * 3600.0 + SAME_TIME_SECONDS;
/// The longest recording that a second time in a file's name can be the end of.
const MAX_SECONDS: f64 = 48.0 * 3600.0;

/// When a file was recorded, as far as its name and metadata tell.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// let path = folder.path().join("UNIT_240503_195202.wav");
/// birdsong_io::write_wav(&path, &[0.0; 8000], 8000)?;
/// assert_eq!(birdsong_io::Clock::read(&path, None)?.start, None);
/// let clock = birdsong_io::Clock::read(&path, Some(&"%y%m%d_%H%M%S".parse()?))?;
/// assert_eq!(clock.start, Some("2024-05-03T19:52:02".parse()?));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Clock {
    /// When the recording starts. It is taken from the first of these that gives a time: GUANO
    /// metadata, an AudioMoth's comment, the file's name, and the `bext` chunk. The file's
    /// modification time is not used, as copying changes it.
    pub start: Option<ClockTime>,
    /// A message if the file gives conflicting times, so that `start` may be wrong.
    pub doubt: Option<String>,
    /// The time expansion factor: the seconds of the file for each second of real time. It is above
    /// 1 for bat detectors that slow sound down.
    pub time_expansion: f64,
}

impl Clock {
    /// Reads a file's name and metadata. If the name matches `format`, that time takes precedence.
    pub fn read(path: impl AsRef<Path>, format: Option<&TimeFormat>) -> Result<Self> {
        let path = path.as_ref();
        let named = |cause| Error::new(path, cause);
        let chunk = |id| read_wav_chunk(path, id, MAX_METADATA_LEN as u64).map_err(named);
        let (header, guano) = (
            read_at(path, 0, MAX_METADATA_LEN).map_err(named)?,
            chunk(b"guan")?,
        );
        let guano = String::from_utf8_lossy(&guano);
        let is_set = |time: &ClockTime| YEARS.contains(&time.local.year());
        let of_guano = guano_field(&guano, "Timestamp")
            .and_then(|text| text.parse().ok())
            .filter(is_set);
        let stated =
            of_guano.or(from_audiomoth_comment(&String::from_utf8_lossy(&header)).filter(is_set));

        let in_name = names::times_in(&path.file_stem().unwrap_or_default().to_string_lossy());
        let agree = |stated: &ClockTime, named: &ClockTime| {
            let lag = named.seconds_since(*stated).abs();
            // GUANO may be in UTC where the name is in local time, so the two may differ by any
            // multiple of 15 minutes.
            let may_be_zones = of_guano.is_some()
                && stated.offset.is_some()
                && named.offset.is_none()
                && lag <= MAX_ZONE_SECONDS;
            (if may_be_zones {
                (lag + 450.0) % 900.0 - 450.0
            } else {
                lag
            })
            .abs()
                <= SAME_TIME_SECONDS
        };
        let (start, doubt) = match (
            format.and_then(|format| format.find(path)),
            stated,
            &in_name[..],
        ) {
            (Some(named), stated, _) => (
                stated
                    .filter(|stated| stated.local == named.local)
                    .or(Some(named)),
                None,
            ),
            (None, Some(stated), [first, ..])
                if !in_name.iter().any(|named| agree(&stated, named)) =>
            {
                (
                    Some(stated),
                    Some(format!("its name says {first}, and its metadata {stated}")),
                )
            }
            (None, Some(stated), _) => (Some(stated), None),
            // A second time is the recording's end, if it follows soon.
            (None, None, [first, .., last])
                if !(0.0..=MAX_SECONDS).contains(&last.seconds_since(*first)) =>
            {
                (
                    Some(*first),
                    Some(format!("its name holds both {first} and {last}")),
                )
            }
            (None, None, [first, ..]) => (Some(*first), None),
            // Editors write the time of saving into `bext`, so it is the last resort.
            (None, None, []) => (from_bext(&chunk(b"bext")?).filter(is_set), None),
        };
        let expansion = guano_field(&guano, "TE").and_then(|text| text.parse().ok());
        Ok(Self {
            start,
            doubt,
            time_expansion: expansion
                .filter(|factor| (1.0..=1e3).contains(factor))
                .unwrap_or(1.0),
        })
    }
}

impl ClockTime {
    /// When a recording started, as for [`Clock::start`]. `None` if nothing says.
    pub fn of_recording(path: impl AsRef<Path>) -> Result<Option<Self>> {
        Ok(Clock::read(path, None)?.start)
    }

    /// The first time in a file's name. The file need not exist.
    pub fn in_name(path: impl AsRef<Path>) -> Option<Self> {
        names::times_in(&path.as_ref().file_stem()?.to_string_lossy())
            .into_iter()
            .next()
    }
}

fn guano_field<'a>(text: &'a str, wanted: &str) -> Option<&'a str> {
    let mut fields = text.lines().filter_map(|line| line.split_once(':'));
    let (_, value) = fields.find(|(key, _)| key.trim() == wanted)?;
    Some(value.trim_matches(|c: char| c <= ' '))
}

/// As in `Recorded at 19:31:30 03/09/2024 (UTC+1) by AudioMoth`, which a FLAC made from the file
/// may keep. The first firmware names no zone, and counts in UTC.
fn from_audiomoth_comment(header: &str) -> Option<ClockTime> {
    let comment = header.split_once("Recorded at ")?.1;
    let (time, offset) = match comment.split_once(" (UTC") {
        Some((time, rest)) => (time, rest.split_once(')')?.0),
        None => (comment.split_once(" by AudioMoth")?.0, ""),
    };
    Some(ClockTime {
        local: DateTime::strptime("%H:%M:%S%.f %d/%m/%Y", time).ok()?,
        offset: Some(parse_offset(offset)?),
    })
}

/// A Broadcast WAV file's `OriginationDate` and `OriginationTime`, which take any separators.
fn from_bext(chunk: &[u8]) -> Option<ClockTime> {
    let digits = chunk
        .get(BEXT_TIME)?
        .iter()
        .copied()
        .filter(u8::is_ascii_digit);
    Some(ClockTime {
        local: DateTime::strptime("%Y%m%d%H%M%S", Vec::from_iter(digits)).ok()?,
        offset: None,
    })
}
