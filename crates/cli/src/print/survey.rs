//! A survey's counts, precision and histories, for a person and as CSV.

use std::fmt::Display;
use std::io::{self, Write};

use birdsong::io::csv_cell;
use birdsong::survey::{Activity, Estimate, History, Precision, Slot};

use super::table::{Table, fixed};

/// Each label with what its verdicts say.
type Measured<'a> = [(&'a str, &'a Precision)];

/// A row for each label, site and `period`, whose column is named `title`.
pub fn write_counts<P: Ord + Display>(
    out: &mut dyn Write,
    activity: &Activity<'_>,
    labels: &Measured<'_>,
    title: &str,
    period: impl Fn(Slot<'_>) -> Option<P>,
) -> io::Result<()> {
    writeln!(
        out,
        "site,{title},label,calls,hours,calls_per_hour,corrected,corrected_low,corrected_high"
    )?;
    for (label, precision) in labels {
        for ((site, period), count) in activity.tally(label, |slot| (slot.site, period(slot))) {
            let (site, label, calls) = (csv_cell(site), csv_cell(label), count.calls);
            let period = period.map_or_else(String::new, |period| period.to_string());
            let [hours, rate] = [count.hours, count.per_hour()].map(cell);
            let corrected = parts(count.corrected(precision)).map(cell).join(",");
            writeln!(
                out,
                "{site},{period},{label},{calls},{hours},{rate},{corrected}"
            )?;
        }
    }
    Ok(())
}

pub fn write_precisions(
    out: &mut dyn Write,
    labels: &Measured<'_>,
    threshold: f64,
) -> io::Result<()> {
    writeln!(
        out,
        "label,threshold,detections,yes,no,unsure,precision,low,high,unanswered,recall"
    )?;
    for (label, precision) in labels {
        let counts = counts(precision).join(",");
        let shares = parts(precision.estimate).map(cell).join(",");
        let label = csv_cell(label);
        let unanswered = precision.unanswered;
        let recall = cell(precision.recall);
        writeln!(
            out,
            "{label},{threshold},{counts},{shares},{unanswered},{recall}"
        )?;
    }
    Ok(())
}

pub fn write_curves(out: &mut dyn Write, labels: &Measured<'_>) -> io::Result<()> {
    writeln!(out, "label,threshold,detections,precision,recall")?;
    for (label, precision) in labels {
        for point in &precision.curve {
            let shares = [Some(point.precision), point.recall].map(cell).join(",");
            writeln!(
                out,
                "{},{},{},{shares}",
                csv_cell(label),
                point.threshold,
                point.detections
            )?;
        }
    }
    Ok(())
}

pub fn write_history(out: &mut dyn Write, history: &History<'_>) -> io::Result<()> {
    write_by_night(out, history, |site, night| {
        history.detected[site][night].map(u8::from)
    })
}

pub fn write_effort(out: &mut dyn Write, history: &History<'_>) -> io::Result<()> {
    write_by_night(out, history, |site, night| {
        Some(format!("{:.6}", history.hours.as_ref()?[site][night]))
    })
}

/// A row for each site and a column for each night, with R's `NA` where there is no value.
fn write_by_night<T: Display>(
    out: &mut dyn Write,
    history: &History<'_>,
    value: impl Fn(usize, usize) -> Option<T>,
) -> io::Result<()> {
    writeln!(
        out,
        "site{}",
        String::from_iter(history.dates.iter().map(|date| format!(",{date}")))
    )?;
    for (row, site) in history.sites.iter().enumerate() {
        let cell = |night| value(row, night).map_or(",NA".into(), |value| format!(",{value}"));
        writeln!(
            out,
            "{}{}",
            csv_cell(site),
            String::from_iter((0..history.dates.len()).map(cell))
        )?;
    }
    Ok(())
}

/// Each label's calls at each site. `period` is night or day.
pub fn sites(
    activity: &Activity<'_>,
    labels: &Measured<'_>,
    period: &str,
    threshold: f64,
) -> Table {
    let with_calls = format!("{period}s with calls");
    let confirmed = format!("{period}s confirmed");
    let mut header = vec![
        "label",
        "site",
        "calls",
        "hours",
        "calls an hour",
        &with_calls,
    ];
    let is_reviewed = labels
        .iter()
        .any(|(_, precision)| precision.yes + precision.no > 0);
    header.extend(
        [&confirmed, "corrected calls"]
            .into_iter()
            .filter(|_| is_reviewed),
    );
    let mut table = Table::new(
        format!("Calls by site, from a threshold of {threshold}"),
        header,
    );
    for &(label, precision) in labels {
        let dates = activity.tally(label, |slot| (slot.site, slot.date));
        for (site, count) in activity.tally(label, |slot| slot.site) {
            let dated = dates
                .range((site, None)..)
                .take_while(|(key, _)| key.0 == site);
            let dated = Vec::from_iter(dated.filter(|(key, _)| key.1.is_some()));
            let with_calls = dated.iter().filter(|(_, count)| count.calls > 0).count();
            let mut cells = vec![
                site.to_owned(),
                count.calls.to_string(),
                fixed(count.hours, 2),
                fixed(count.per_hour(), 1),
                match count.hours {
                    _ if dated.is_empty() => "-".into(),
                    Some(_) => format!("{with_calls} of {}", dated.len()),
                    None => with_calls.to_string(),
                },
            ];
            if is_reviewed {
                let interval =
                    |own: Estimate| format!("{:.1} ({:.1} to {:.1})", own.value, own.low, own.high);
                let confirmed = dated.iter().filter(|(_, count)| count.has_yes).count();
                cells.push(confirmed.to_string());
                cells.push(count.corrected(precision).map_or("-".into(), interval));
            }
            table.push(label, cells);
        }
    }
    table
}

pub fn precisions(labels: &Measured<'_>) -> Table {
    let header = [
        "label",
        "detections",
        "yes",
        "no",
        "unsure",
        "precision",
        "from",
        "to",
        "recall",
    ];
    let mut table = Table::new(
        "Precision, with its 95% interval, and recall of the listed calls",
        header,
    );
    for (label, precision) in labels {
        let shares = parts(precision.estimate)
            .into_iter()
            .chain([precision.recall]);
        table.push(
            label,
            counts(precision)
                .into_iter()
                .chain(shares.map(|share| fixed(share, 2))),
        );
    }
    table
}

/// The threshold at which each label has the `wanted` precision.
pub fn thresholds(labels: &Measured<'_>, wanted: f64) -> Table {
    let mut table = Table::new(
        format!("The threshold for a precision of {wanted}"),
        ["label", "threshold", "detections", "recall"],
    );
    for (label, precision) in labels {
        let cells = match precision.threshold_for(wanted) {
            Some(point) => [
                point.threshold.to_string(),
                point.detections.to_string(),
                fixed(point.recall, 2),
            ],
            None => ["none", "-", "-"].map(String::from),
        };
        table.push(label, cells);
    }
    table
}

fn counts(of: &Precision) -> [String; 4] {
    [of.detections, of.yes, of.no, of.unsure].map(|count| count.to_string())
}

fn parts(estimate: Option<Estimate>) -> [Option<f64>; 3] {
    estimate.map_or([None; 3], |own| [own.value, own.low, own.high].map(Some))
}

fn cell(value: Option<f64>) -> String {
    value.map_or_else(String::new, |value| format!("{value:.6}"))
}
