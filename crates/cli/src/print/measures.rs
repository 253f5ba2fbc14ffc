//! The printed report of transcription or spotting.

use birdsong::Task;
use birdsong::events::Measures;

use super::{Table, fixed};

/// The measures over all labels, the task's own first, and then each label's counts.
pub fn report(measures: &Measures, task: Task) -> String {
    format!("{}\n{}", summary(measures, task), by_label(measures))
}

fn summary(measures: &Measures, task: Task) -> Table {
    let total = measures.total();
    let mut of_sequences = vec![(
        "syllable error rate",
        scaled(measures.syllable_error_rate(), 100.0, 2, "%"),
    )];
    let mut of_events = vec![
        ("event F1", fixed(total.f1(), 3)),
        ("precision", fixed(total.precision(), 3)),
        ("recall", fixed(total.recall(), 3)),
    ];
    if task == Task::Spot {
        of_events.push(("average precision", fixed(measures.average_precision(), 3)));
        of_events.push((
            "false alarms an hour",
            fixed(measures.false_alarms_per_hour(), 1),
        ));
    }
    if let rate @ Some(_) = measures.equal_error_rate() {
        of_events.push(("equal error rate (EER)", scaled(rate, 100.0, 1, "%")));
    }
    of_sequences.extend([
        (
            "boundary error, mean",
            scaled(measures.boundary_error(), 1e3, 1, " ms"),
        ),
        (
            "boundary error, median",
            scaled(measures.median_boundary_error(), 1e3, 1, " ms"),
        ),
    ]);
    let groups = match task {
        Task::Spot => [of_events, of_sequences],
        _ => [of_sequences, of_events],
    };
    let mut table = Table::new("Over all labels", ["measure", "value"]);
    for (name, value) in groups.concat() {
        table.push(name, [value]);
    }
    table
}

fn by_label(measures: &Measures) -> Table {
    let header = [
        "label",
        "marked",
        "found",
        "hits",
        "precision",
        "recall",
        "F1",
    ];
    let mut table = Table::new("By label", header);
    for (label, counts) in measures.by_label() {
        let numbers = [counts.marked, counts.found, counts.hits].map(|count| count.to_string());
        let shares =
            [counts.precision(), counts.recall(), counts.f1()].map(|share| fixed(share, 3));
        table.push(label, [numbers, shares].concat());
    }
    table
}

fn scaled(value: Option<f64>, scale: f64, decimals: usize, unit: &str) -> String {
    fixed(value.map(|value| scale * value), decimals) + value.map_or("", |_| unit)
}
