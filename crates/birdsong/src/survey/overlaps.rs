//! Finds recordings that may be copies of one sound, whose calls would count twice.

use std::collections::BTreeMap;

use crate::batch::table::record::SurveyRecording;
use crate::error::counted;
use crate::sort::sort_by;
use crate::sound::identity::split_path;

/// A warning for each site with recordings that cover the same time. They could also be from two
/// recorders on one schedule, so both are counted.
pub(super) fn warnings(recordings: &[SurveyRecording]) -> Vec<String> {
    let mut by_site = BTreeMap::<&str, Vec<&SurveyRecording>>::new();
    for recording in recordings {
        by_site.entry(&recording.site).or_default().push(recording);
    }
    let warning = |(site, mut own): (&str, Vec<&SurveyRecording>)| {
        let order = |one: &SurveyRecording| (one.time.map(|time| time.local), name(one).to_owned());
        sort_by(&mut own, |one, other| order(one).cmp(&order(other)));
        let (mut pairs, mut last) = (Vec::new(), own[0]);
        for &next in &own[1..] {
            let shared = shared_seconds(last, next);
            // A recorder's clock may make its files overlap by a little.
            if 2.0 * shared > last.clock_seconds().min(next.clock_seconds()) {
                pairs.push((last, next));
            }
            // A long recording may cover several of its own pieces.
            if shared < next.clock_seconds() || last.time.is_none() {
                last = next;
            }
        }
        let (first, second) = pairs.first()?;
        let how = if first.time.is_some() {
            "cover the same time"
        } else {
            "have the same name and length"
        };
        let count = counted(pairs.len(), "recording", "recordings");
        Some(format!(
            "{count} may count twice at {site}: {} and {} {how}",
            first.file, second.file
        ))
    };
    by_site.into_iter().filter_map(warning).collect()
}

fn name(recording: &SurveyRecording) -> &str {
    split_path(&recording.file)[1]
}

/// How many seconds of `later` are also in `earlier`. Recordings without times overlap wholly if
/// they have the same name and length, and otherwise not at all.
fn shared_seconds(earlier: &SurveyRecording, later: &SurveyRecording) -> f64 {
    match (earlier.time, later.time) {
        (Some(first), Some(second)) => {
            (earlier.clock_seconds() - second.seconds_since(first).abs()).min(later.clock_seconds())
        }
        (None, None) if name(earlier) == name(later) && earlier.seconds == later.seconds => {
            later.clock_seconds()
        }
        _ => 0.0,
    }
}
