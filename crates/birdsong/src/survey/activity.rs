//! Counts calls and the hours recorded, by site, night and hour.

use std::collections::{BTreeMap, HashMap};

use birdsong_io::ClockTime;
use birdsong_io::jiff::civil::Date;
use birdsong_io::jiff::tz::TimeZone;

use super::table::Survey;
use crate::error::{Result, check_range};

/// Which rows count as calls, and where one date ends.
#[derive(Clone, Debug)]
pub struct ActivityOptions {
    /// The least score of a call. It cannot be under that of the run. Default: 0.
    pub threshold: f64,
    /// The hour at which a date starts. Default: 12, so a night has the date of its evening.
    pub first_hour: i8,
    /// The zone that times with an offset are moved to. By default each stays as its clock showed it.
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

/// One hour at one site, or all of its sound whose time is unknown.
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
    /// The detections from the threshold up.
    pub calls: usize,
    /// The hours of sound that were searched, if the tables have records.
    pub hours: Option<f64>,
}

impl Count {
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
    calls: HashMap<&'a str, BTreeMap<Slot<'a>, usize>>,
}

impl<'a> Activity<'a> {
    /// A call counts where it starts, and a recording's length is shared among the hours it spans.
    pub fn new(survey: &'a Survey, options: &ActivityOptions) -> Result<Self> {
        check_range("the first hour", options.first_hour, 0..=23)?;
        let listed = survey.run.as_ref().map_or(-1e6, |run| run.threshold);
        let name = "the threshold, with what the run listed,";
        check_range(name, options.threshold, listed..=1e6)?;
        let local = |time: ClockTime| {
            options
                .zone
                .as_ref()
                .map_or(time, |zone| time.in_zone(zone))
        };
        let slot = |site: &'a str, time: Option<ClockTime>| {
            let (time, start) = (time.map(local), -3600.0 * f64::from(options.first_hour));
            Slot {
                site,
                date: time.map(|time| time.after(start).local.date()),
                hour: time.map(|time| time.local.hour()),
            }
        };
        let mut hours = BTreeMap::new();
        for recording in survey.recordings.iter().flatten() {
            let mut done = 0.0;
            while done < recording.seconds {
                let time = recording.time.map(|time| time.after(done));
                let to_next_hour = time.map_or(f64::INFINITY, |time| {
                    let clock = local(time).local;
                    let seconds = 60.0 * f64::from(clock.minute()) + f64::from(clock.second());
                    3600.0 - seconds - f64::from(clock.millisecond()) / 1e3
                });
                let seconds = to_next_hour.min(recording.seconds - done);
                *hours.entry(slot(&recording.site, time)).or_default() += seconds / 3600.0;
                done += to_next_hour;
            }
        }
        let mut calls = HashMap::<_, BTreeMap<_, _>>::new();
        for call in (survey.detections.iter()).filter(|row| row.score >= options.threshold) {
            let slots = calls.entry(&*call.label).or_default();
            *slots.entry(slot(&call.site, call.time)).or_default() += 1;
        }
        Ok(Self { hours, calls })
    }

    /// Sums the slots that have the same `key`. A key with sound and no call has a count of zero,
    /// and one with no sound is left out.
    pub fn tally<K: Ord>(&self, label: &str, key: impl Fn(Slot<'a>) -> K) -> BTreeMap<K, Count> {
        let mut counts = BTreeMap::<K, Count>::new();
        for (&slot, hours) in &self.hours {
            let count = counts.entry(key(slot)).or_default();
            *count.hours.get_or_insert(0.0) += hours;
        }
        for (&slot, calls) in self.calls.get(label).into_iter().flatten() {
            counts.entry(key(slot)).or_default().calls += calls;
        }
        counts
    }
}
