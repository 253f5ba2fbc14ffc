//! Counts calls and the hours recorded, by site, night and hour.

use std::collections::{BTreeMap, HashMap};

use birdsong_io::jiff::civil::Date;
use birdsong_io::jiff::tz::TimeZone;
use birdsong_io::{ClockTime, Presence};

use super::precision::{Estimate, Precision};
use super::table::Survey;
use crate::corpus::detection::Detection;
use crate::corpus::verdicts::Verdict;
use crate::error::{Result, check_range};
use crate::sort::sort_by;

/// Which rows count as calls, and where one date ends.
#[derive(Clone, Debug)]
pub struct ActivityOptions {
    /// The lowest score that counts as a call. It cannot be below the threshold that the table was
    /// made with. Default: 0.
    pub threshold: f64,
    /// The hour at which a date starts. Default: 12, so a night has the date of its evening.
    pub first_hour: i8,
    /// The time zone to convert to, for times that have a UTC offset. By default each time stays as
    /// its recorder's clock showed it.
    pub zone: Option<TimeZone>,
}

impl Default for ActivityOptions {
    fn default() -> Self {
        Self {
            threshold: 0.0,
            first_hour: 12,
            zone: None,
        }
    }
}

impl ActivityOptions {
    fn local(&self, time: ClockTime) -> ClockTime {
        self.zone.as_ref().map_or(time, |zone| time.in_zone(zone))
    }

    pub(super) fn slot<'a>(&self, site: &'a str, time: Option<ClockTime>) -> Slot<'a> {
        let time = time.map(|time| self.local(time));
        let start = -3600.0 * f64::from(self.first_hour);
        Slot {
            site,
            date: time.map(|time| time.after(start).local.date()),
            hour: time.map(|time| time.local.hour()),
        }
    }
}

/// One hour at one site. All of a site's sound whose time is unknown is one more slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Slot<'a> {
    /// The site.
    pub site: &'a str,
    /// The date on which its night or day starts.
    pub date: Option<Date>,
    /// Its hour on the clock, from 0 to 23.
    pub hour: Option<i8>,
}

/// Calls, and the effort that found them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Count {
    /// The number of detections at or above the threshold that nobody rejected.
    pub calls: usize,
    /// How many of those have a yes.
    pub confirmed: usize,
    /// Whether some row has a yes, even one under the threshold.
    pub has_yes: bool,
    /// The hours of sound that were searched, if the tables have records.
    pub hours: Option<f64>,
}

impl Count {
    /// The expected number of true calls, with its 95% interval. Each confirmed detection counts as
    /// one. Each of the others counts as the share of calls that `precision` implies for the rows
    /// without a yes or a no.
    pub fn corrected(&self, precision: &Precision) -> Option<Estimate> {
        let others = (precision.detections - precision.yes - precision.no).max(1) as f64;
        let calls = |share: f64| {
            let of_others = (share * precision.detections as f64 - precision.yes as f64) / others;
            self.confirmed as f64 + (self.calls - self.confirmed) as f64 * of_others.clamp(0.0, 1.0)
        };
        let Estimate { value, low, high } = precision.estimate?;
        Some(Estimate {
            value: calls(value),
            low: calls(low),
            high: calls(high),
        })
    }

    /// Calls an hour, if the hours are known and not zero.
    pub fn per_hour(&self) -> Option<f64> {
        let hours = self.hours.filter(|&hours| hours > 0.0)?;
        Some(self.calls as f64 / hours)
    }
}

/// A survey's calls and effort in each [`Slot`]. The [module](super) has an example.
#[derive(Clone, Debug)]
pub struct Activity<'a> {
    hours: BTreeMap<Slot<'a>, f64>,
    calls: HashMap<&'a str, BTreeMap<Slot<'a>, Count>>,
    pub(super) is_reviewed: bool,
}

impl<'a> Activity<'a> {
    /// A call counts in the hour in which it starts, and a recording's length is divided among the
    /// hours that it spans. Overlapping windows, such as an identifier's, count as one call.
    pub fn new(survey: &'a Survey, options: &ActivityOptions) -> Result<Self> {
        Self::reviewed(survey, options, &[])
    }

    /// As [`new`](Self::new), but without the rows that `verdicts` reject. Of two answers for one
    /// row, the later counts.
    pub fn reviewed(
        survey: &'a Survey,
        options: &ActivityOptions,
        verdicts: &[Verdict],
    ) -> Result<Self> {
        check_range("the first hour", options.first_hour, 0..=23)?;
        let listed = survey.run.as_ref().map_or(-1e6, |run| run.threshold);
        let name = "the threshold, which cannot be below the search's,";
        check_range(name, options.threshold, listed..=1e6)?;
        let mut hours = BTreeMap::new();
        for recording in survey.recordings.iter().flatten() {
            let (mut done, length) = (0.0, recording.clock_seconds());
            while done < length {
                let time = recording.time.map(|time| time.after(done));
                let to_next_hour = time.map_or(f64::INFINITY, |time| {
                    let clock = options.local(time).local;
                    let seconds = 60.0 * f64::from(clock.minute()) + f64::from(clock.second());
                    3600.0 - seconds - f64::from(clock.millisecond()) / 1e3
                });
                let seconds = to_next_hour.min(length - done);
                *hours
                    .entry(options.slot(&recording.site, time))
                    .or_default() += seconds / 3600.0;
                done += to_next_hour;
            }
        }

        let answers = survey.answers(verdicts);
        let mut calls = HashMap::<_, BTreeMap<_, Count>>::new();
        for (label, site, time) in answers.yeses {
            let slots = calls.entry(label).or_default();
            slots.entry(options.slot(site, time)).or_default().has_yes = true;
        }
        let rows = survey.detections.iter().enumerate();
        let rows = rows.filter(|(_, row)| row.score >= options.threshold);
        let mut rows = Vec::from_iter(rows.map(|(index, row)| (row, answers.by_row.get(&index))));
        sort_by(&mut rows, |(one, _), (other, _)| {
            ((&one.file, &one.label).cmp(&(&other.file, &other.label)))
                .then(one.start.total_cmp(&other.start))
        });
        for windows in rows.chunk_by(|(one, _), (next, _)| is_next_window(one, next)) {
            let first = windows[0].0;
            let slots = calls.entry(&*first.label).or_default();
            let count = slots
                .entry(options.slot(&first.site, first.time))
                .or_default();
            let answers = || windows.iter().map(|(_, answer)| answer.copied());
            count.calls += usize::from(answers().any(|answer| answer != Some(Presence::Absent)));
            count.confirmed +=
                usize::from(answers().any(|answer| answer == Some(Presence::Present)));
        }
        Ok(Self {
            hours,
            calls,
            is_reviewed: verdicts.iter().any(|verdict| verdict.answer.is_some()),
        })
    }

    /// Every slot with sound or a row, some more than once.
    pub(super) fn slots(&self) -> impl Iterator<Item = &Slot<'a>> {
        self.hours
            .keys()
            .chain(self.calls.values().flat_map(BTreeMap::keys))
    }

    /// Sums the slots that have the same `key`. A key with sound and no call has a count of zero,
    /// and one with no sound is left out.
    pub fn tally<K: Ord>(&self, label: &str, key: impl Fn(Slot<'a>) -> K) -> BTreeMap<K, Count> {
        let mut counts = BTreeMap::<K, Count>::new();
        for (&slot, hours) in &self.hours {
            let count = counts.entry(key(slot)).or_default();
            *count.hours.get_or_insert(0.0) += hours;
        }
        for (&slot, own) in self.calls.get(label).into_iter().flatten() {
            let count = counts.entry(key(slot)).or_default();
            count.calls += own.calls;
            count.confirmed += own.confirmed;
            count.has_yes |= own.has_yes;
        }
        counts
    }
}

/// Whether two rows are overlapping windows of one label. A spotter's rows have bands, and are
/// separate calls even if they overlap.
fn is_next_window(earlier: &Detection, later: &Detection) -> bool {
    (&earlier.file, &earlier.label, earlier.band, later.band)
        == (&later.file, &later.label, None, None)
        && later.start < earlier.end - 1e-3
}
