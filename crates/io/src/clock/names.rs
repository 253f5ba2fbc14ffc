//! The time in a file's name, by one general rule or by a pattern.

use std::path::Path;
use std::str::FromStr;

use jiff::civil::{Date, DateTime, Time, date};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::Offset;

use super::time::{ClockError, ClockTime, YEARS, parse_offset};

/// How to read the time from file names, in `strftime` notation, such as `%y%m%d_%H%M`.
///
/// It may match anywhere in a name. Each `/` in it makes one more parent folder part of the name.
///
/// ```
/// use birdsong_io::TimeFormat;
///
/// let format: TimeFormat = "%d.%m.%y/%Hh%M".parse()?;
/// assert_eq!(format.find("pond/03.05.24/19h52.wav"), Some("2024-05-03T19:52".parse()?));
/// assert!("%Y%m%d".parse::<TimeFormat>().is_err());
/// # Ok::<(), birdsong_io::ClockError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimeFormat(String);

impl FromStr for TimeFormat {
    type Err = ClockError;

    /// A pattern is valid if a time that is formatted with it parses back to the same date and
    /// hour.
    fn from_str(pattern: &str) -> Result<Self, ClockError> {
        let (format, time) = (Self(pattern.into()), date(2024, 11, 23).at(19, 0, 0, 0));
        let written = || {
            let mut time = BrokenDownTime::from(time);
            time.set_offset(Some(Offset::UTC));
            time.to_string(pattern).ok()
        };
        match written().and_then(|name| format.at_start_of(&name)) {
            Some(read) if read.local == time => Ok(format),
            _ => Err(ClockError::Format(pattern.into())),
        }
    }
}

impl TimeFormat {
    /// The first time in a file's name that has this form.
    pub fn find(&self, path: impl AsRef<Path>) -> Option<ClockTime> {
        let parts = path
            .as_ref()
            .iter()
            .rev()
            .take(1 + self.0.matches('/').count());
        let mut parts = Vec::from_iter(parts.map(|part| part.to_string_lossy()));
        parts.reverse();
        let name = parts.join("/");
        let starts = name.char_indices().map(|(at, _)| at);
        let cuts_a_number =
            |&at: &usize| name[..at].ends_with(is_digit) && name[at..].starts_with(is_digit);
        starts
            .filter(|at| !cuts_a_number(at))
            .find_map(|at| self.at_start_of(&name[at..]))
    }

    fn at_start_of(&self, text: &str) -> Option<ClockTime> {
        let (read, length) = BrokenDownTime::parse_prefix(&self.0, text).ok()?;
        let local = read.hour().and(read.to_datetime().ok())?;
        let cuts_a_number =
            text.get(..length)?.ends_with(is_digit) && text[length..].starts_with(is_digit);
        (!cuts_a_number && YEARS.contains(&local.year())).then_some(ClockTime {
            local,
            offset: read.offset(),
        })
    }
}

fn is_digit(c: char) -> bool {
    c.is_ascii_digit()
}

/// Where each run of digits starts.
fn numbers(text: &str) -> impl Iterator<Item = usize> {
    let digits = text.match_indices(is_digit).map(|(at, _)| at);
    digits.filter(|&at| !text[..at].ends_with(is_digit))
}

/// Every time in a name that is written as year, month and day, followed by hour, minute and
/// second.
pub(super) fn times_in(name: &str) -> Vec<ClockTime> {
    numbers(name)
        .filter_map(|at| at_start_of(&name[at..]))
        .collect()
}

/// Parses three numbers, such as a date or a time, and returns them with their separator and the
/// text after them. The two separators must match, which rules out most serial numbers and
/// counters.
fn three_fields(mut rest: &str, first_width: usize) -> Option<([i16; 3], Option<char>, &str)> {
    let (mut fields, mut separators) = ([0; 3], [None; 3]);
    for (index, width) in [first_width, 2, 2].into_iter().enumerate() {
        if let Some(after) = rest
            .strip_prefix(['_', '-', '.', ':', ' ', 'h', 'm'])
            .filter(|_| index > 0)
        {
            (separators[index], rest) = (rest.chars().next(), after);
        }
        let (field, after) = rest.split_at_checked(width)?;
        (fields[index], rest) = (
            field.parse().ok().filter(|_| field.chars().all(is_digit))?,
            after,
        );
    }
    let is_consistent = separators[1] == separators[2] || separators[1..] == [Some('h'), Some('m')];
    is_consistent.then_some((fields, separators[1], rest))
}

fn at_start_of(text: &str) -> Option<ClockTime> {
    let ([year, month, day], separator, rest) = three_fields(text, 4)?;
    let date = Date::new(year, month as i8, day as i8)
        .ok()
        .filter(|_| YEARS.contains(&year))?;
    numbers(rest).find_map(|at| time_after(date, separator.is_some(), &rest[..at], &rest[at..]))
}

/// The time of day at the start of `text`. `gap` is the text between the date and it, which decides
/// whether the digits are a time or some other number.
fn time_after(date: Date, has_date_separators: bool, gap: &str, text: &str) -> Option<ClockTime> {
    let short_hour = || three_fields(text, 1).filter(|(_, separator, _)| separator.is_some());
    let ([mut hour, minute, second], separator, mut rest) =
        three_fields(text, 2).or_else(short_hour)?;
    let longest_number = gap.split(|c| !is_digit(c)).map(str::len).max().unwrap_or(0);
    let is_time = match separator {
        _ if gap.is_empty() => !has_date_separators && separator.is_none(),
        // A Song Meter writes `$` when its clock follows GPS.
        _ if gap == "T" || !gap.contains(char::is_alphanumeric) => true,
        // After words, six digits are as likely a counter.
        None => false,
        Some(':' | 'h') => longest_number <= 4,
        Some(_) => has_date_separators && longest_number == 0,
    };

    let mut nanosecond = 0;
    let fraction = rest.strip_prefix('.').unwrap_or(rest);
    let (digits, after) =
        fraction.split_at(fraction.find(|c| !is_digit(c)).unwrap_or(fraction.len()));
    if !digits.is_empty() {
        // Milliseconds may follow with no decimal point, but only if a `T` separates the date from
        // the time.
        if fraction == rest && !(digits.len() == 3 && gap == "T") {
            return None;
        }
        (nanosecond, rest) = (format!("{digits:0<9.9}").parse().ok()?, after);
    }

    let word = rest.trim_start_matches(|c: char| c.is_whitespace() || c == '_' || c == '-');
    let after = word;
    let word = word
        .split(|c: char| !c.is_alphanumeric() && c != '.')
        .next()
        .unwrap_or_default();
    let (after, word) = (&after[word.len()..], word.replace('.', "").to_lowercase());
    if (1..=12).contains(&hour) && (word == "am" || word == "pm") {
        (hour, rest) = (hour % 12 + 12 * i16::from(word == "pm"), after);
    }
    let time = Time::new(hour as i8, minute as i8, second as i8, nanosecond).ok();
    Some(ClockTime {
        local: DateTime::from_parts(date, time.filter(|_| is_time)?),
        offset: zone_at_start_of(rest, gap),
    })
}

/// The UTC offset at the start of `text`, as in `Z`, `_UTC`, `+10`, `_-0400` or `-03:30`.
fn zone_at_start_of(text: &str, gap: &str) -> Option<Offset> {
    let text = text.trim_start_matches(['_', ' ']);
    let zone = text.split(['_', ' ', '.']).next().unwrap_or_default();
    let offset = zone.strip_prefix("UTC").unwrap_or(zone);
    if zone == "Z" || zone.starts_with("Z-") || zone == "UTC" {
        return Some(Offset::UTC);
    }
    // A sign may also start a counter or a latitude. Real offsets are multiples of 15 minutes, and
    // none is under an hour except zero.
    let is_counter =
        offset == zone && zone.starts_with('-') && (gap == "-" || (gap != "T" && zone.len() < 5));
    let is_zone = offset.len() > 2 || (offset.len() == 2 && offset != zone);
    let is_real_zone = |seconds: i32| seconds % 900 == 0 && !(1..3600).contains(&seconds.abs());
    // A latitude has decimals.
    let is_decimal = text[zone.len()..]
        .strip_prefix('.')
        .is_some_and(|rest| rest.starts_with(is_digit));
    parse_offset(offset)
        .filter(|offset| is_zone && !is_counter && !is_decimal && is_real_zone(offset.seconds()))
}
