//! Whether a bird was at a site on a night: the rows to review for that, and the detection history.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use birdsong_io::jiff::civil::Date;

use super::activity::{Activity, ActivityOptions};
use super::table::Survey;
use crate::corpus::verdicts::Verdict;
use crate::sort::sort_descending;

/// If the best three detections of a night are wrong, a fourth is seldom right.
const ROWS_A_NIGHT: usize = 3;

/// One label's detection history, as occupancy models take it. [`Activity::history`] makes it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct History<'a> {
    /// Every site, in alphabetical order.
    pub sites: Vec<&'a str>,
    /// Every night on which some site was recorded, in order.
    pub dates: Vec<Date>,
    /// For each site and night: `true` if a call was confirmed, `false` if the night was recorded
    /// and has no detections or only rejected ones, and `None` if it was not recorded or has only
    /// unreviewed or unsure detections. If there are no verdicts at all, every detection counts as
    /// confirmed.
    pub detected: Vec<Vec<Option<bool>>>,
    /// The hours of sound for each site and night, if the tables have records.
    pub hours: Option<Vec<Vec<f64>>>,
}

impl History<'_> {
    /// How many nights were recorded, and have only unreviewed detections.
    pub fn unconfirmed(&self) -> usize {
        let hours = self.hours.iter().flatten().flatten();
        let cells = self.detected.iter().flatten().zip(hours);
        cells
            .filter(|(cell, hours)| cell.is_none() && **hours > 0.0)
            .count()
    }
}

impl Survey {
    /// The best three unanswered detections of each label, site and night that has no yes among
    /// the `earlier` verdicts. One yes settles such a group. Groups come by label, site and date.
    ///
    /// These rows have a sampling weight of zero, so they never bias the
    /// [precision](Self::precision).
    pub fn to_confirm(
        &self,
        labels: &[impl AsRef<str>],
        options: &ActivityOptions,
        earlier: &[Verdict],
    ) -> Vec<Vec<Verdict>> {
        let labels: HashSet<&str> = labels.iter().map(AsRef::as_ref).collect();
        let night = |label, site, time| (label, site, options.slot(site, time).date);
        let (answers, mut nights) = (self.answers(earlier), BTreeMap::<_, Vec<_>>::new());
        let yeses = answers.yeses.into_iter();
        let settled: HashSet<_> = yeses
            .map(|(label, site, time)| night(label, site, time))
            .collect();
        for (index, row) in self.detections.iter().enumerate() {
            let is_open = row.score >= options.threshold && !answers.by_row.contains_key(&index);
            if is_open && labels.contains(&*row.label) {
                let night = night(&*row.label, &*row.site, row.time);
                nights.entry(night).or_default().push(row);
            }
        }
        let open = nights
            .into_iter()
            .filter(|(night, _)| !settled.contains(night));
        let best = open.map(|(_, mut rows)| {
            sort_descending(&mut rows, |row| row.score);
            rows.truncate(ROWS_A_NIGHT);
            Vec::from_iter(rows.iter().map(|row| Verdict::open(row, 0.0)))
        });
        best.collect()
    }
}

impl<'a> Activity<'a> {
    /// The detection history of `label`. Recordings whose time is unknown are in no night.
    pub fn history(&self, label: &str) -> History<'a> {
        let counts = self.tally(label, |slot| (slot.site, slot.date));
        // All labels get the same sites and nights, also where the tables have no record.
        let sites = Vec::from_iter(self.slots().map(|slot| slot.site).collect::<BTreeSet<_>>());
        let dates: BTreeSet<_> = self.slots().filter_map(|slot| slot.date).collect();
        let dates = Vec::from_iter(dates);
        let count = |site, date| counts.get(&(site, Some(date))).copied();
        let is_detected = |site, date| match count(site, date)? {
            count if count.has_yes || (count.calls > 0 && !self.is_reviewed) => Some(true),
            count => (count.calls == 0).then_some(false),
        };
        let hours = |site, date| count(site, date).and_then(|own| own.hours).unwrap_or(0.0);
        let has_hours = counts.values().any(|count| count.hours.is_some());
        History {
            detected: grid(&sites, &dates, is_detected),
            hours: has_hours.then(|| grid(&sites, &dates, hours)),
            sites,
            dates,
        }
    }
}

/// A row of cells for each site, with one for each date.
fn grid<'a, T>(
    sites: &[&'a str],
    dates: &[Date],
    cell: impl Fn(&'a str, Date) -> T,
) -> Vec<Vec<T>> {
    let row = |&site: &&'a str| dates.iter().map(|&date| cell(site, date)).collect();
    sites.iter().map(row).collect()
}
