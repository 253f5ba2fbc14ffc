//! Prints the recall and false alarms that training estimated for a spotter.

use birdsong::events::{EventRate, Expectation, Forecast, Spotter};
use birdsong::survey::Verdict;

use super::counted;

/// A few lines for each class.
pub fn lines(spotter: &Spotter) -> Vec<String> {
    let mut lines = Vec::new();
    for label in spotter.labels() {
        let Some(expected) = spotter.expectation(label) else {
            continue;
        };
        lines.push(format!("{label}: {}", recall(&expected)));
        lines.extend(
            spotter
                .band(label)
                .map(|band| format!("  sought from {:.0} to {:.0} Hz", band.low_hz, band.high_hz)),
        );
        let rates = [
            (expected.absent, "false alarm", "absent sound"),
            (
                expected.unreviewed,
                "unmarked event",
                "unreviewed sound; some may be calls",
            ),
            (expected.generated, "false alarm", "generated sounds"),
        ];
        lines.extend(
            rates
                .into_iter()
                .filter_map(|(rate, event, sound)| rate_line(rate, event, sound)),
        );
    }
    lines
}

/// What a class's verdicts did to its threshold.
pub fn forecast(label: &str, verdicts: &[Verdict], forecasts: &[Forecast]) -> String {
    let own = verdicts.iter().filter(|one| *one.detection.label == *label);
    let [yes, no] = [true, false].map(|is_call| {
        own.clone()
            .filter(|one| one.is_call() == Some(is_call))
            .count()
    });
    // A spotter gives every row a band, so rows without one are imported. They lack this spotter's
    // own false alarms, and so cannot predict its precision.
    let are_ours = own.clone().all(|one| one.detection.band.is_some());
    match forecasts.iter().find(|forecast| forecast.label == label) {
        Some(forecast) if forecast.recall == 0.0 => {
            format!(
                "warning: {label}: no threshold reaches this precision, so hardly a call will be found; ask for less"
            )
        }
        Some(_) if !are_ours => format!(
            "{label}: {yes} yes and {no} no set the threshold; they are not a spotter's rows, so review its own table to learn its precision"
        ),
        Some(Forecast {
            precision, recall, ..
        }) => format!(
            "{label}: {yes} yes and {no} no set the threshold; expect precision {precision:.2} and recall {recall:.2}"
        ),
        None => format!(
            "warning: {label}: {yes} yes and {no} no cannot set the threshold, so the marks set it; review more"
        ),
    }
}

fn recall(expected: &Expectation) -> String {
    let Some(recall) = expected.recall() else {
        return "one call is too few to hold any out, so its recall is unknown".into();
    };
    let source = if expected.across_recordings {
        "each from a recording that was left out"
    } else {
        "from recordings that it also learned from, so expect less of other birds"
    };
    let (found, calls) = (expected.held_out_found, expected.held_out_calls);
    format!(
        "held-out recall {recall:.2}: {found} of {}, {source}",
        counted(calls, "call")
    )
}

fn rate_line(rate: EventRate, event: &str, sound: &str) -> Option<String> {
    let (per_hour, minutes) = (rate.per_hour()?, rate.seconds / 60.0);
    Some(format!(
        "  {} an hour: {} in {minutes:.1} min of {sound}",
        counted(per_hour.round() as usize, event),
        rate.events
    ))
}
