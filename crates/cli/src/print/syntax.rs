//! The syntax of labelled song, as tables.

use std::io::{self, Write};

use birdsong::events::{Syntax, Values};
use birdsong::io::csv_cell;

use super::{Table, fixed};

const STATISTICS: [&str; 6] = ["mean", "least", "25%", "median", "75%", "most"];
pub const SUMMARY_COLUMNS: &str = "count,mean,sd,median";

/// The cells of the [`SUMMARY_COLUMNS`].
pub fn summary_cells(values: &Values) -> String {
    let numbers = [values.mean(), values.deviation(), values.median()];
    let cells =
        numbers.map(|number| number.map_or_else(String::new, |number| format!("{number:.6}")));
    format!("{},{}", values.0.len(), cells.join(","))
}

/// A row of CSV for each figure of each group. A transition's mean is its probability.
pub fn write_groups(out: &mut dyn Write, groups: &[(String, Syntax)]) -> io::Result<()> {
    writeln!(out, "group,measure,label,next,{SUMMARY_COLUMNS}")?;
    for (group, syntax) in groups {
        let mut row = |measure: &str, label: &str, next: &str, cells: String| {
            let [group, label, next] = [group.as_str(), label, next].map(csv_cell);
            writeln!(out, "{group},{measure},{label},{next},{cells}")
        };
        let types = &syntax.types;
        let entropy = syntax.entropy_rate().map(|bits| format!("{bits:.6}"));
        let steps = syntax
            .transitions
            .view_range(..types.len(), ..types.len())
            .sum();
        row(
            "entropy_rate",
            "",
            "",
            format!("{steps},{},,", entropy.unwrap_or_default()),
        )?;
        row("stray_calls", "", "", format!("{},,,", syntax.stray_calls))?;
        row("bout_sounds", "", "", summary_cells(&syntax.bout_sounds))?;
        row("bout_seconds", "", "", summary_cells(&syntax.bout_seconds))?;
        for usage in types {
            row("repeats", &usage.label, "", summary_cells(&usage.repeats))?;
            row("duration", &usage.label, "", summary_cells(&usage.seconds))?;
        }
        let label =
            |index: usize, pause| types.get(index).map_or(pause, |usage| usage.label.as_str());
        let probabilities = syntax.probabilities();
        for (from, counts) in syntax.transitions.row_iter().enumerate() {
            for (to, count) in counts.iter().enumerate().filter(|(_, count)| **count > 0) {
                let cells = format!("{count},{:.6},,", probabilities[(from, to)]);
                row(
                    "transition",
                    label(from, "(start)"),
                    label(to, "(end)"),
                    cells,
                )?;
            }
        }
    }
    Ok(())
}

pub fn report(syntax: &Syntax) -> String {
    let entropy = match syntax.entropy_rate() {
        Some(bits) => format!("{bits:.3} bits a syllable"),
        None => "none, since no bout has two sounds".into(),
    };
    let mut bouts = summary(
        format!(
            "Bouts: {}, and stray calls: {}",
            syntax.bout_sounds.0.len(),
            syntax.stray_calls
        ),
        &[""],
    );
    bouts.push("sounds", statistics(&syntax.bout_sounds, 1.0, 1));
    bouts.push("seconds", statistics(&syntax.bout_seconds, 1.0, 2));
    let mut repeats = summary(
        "Repeats: the sounds in an unbroken run of one type".into(),
        &["type", "runs"],
    );
    let mut lengths = summary("Lengths in ms".into(), &["type", "sounds"]);
    for usage in &syntax.types {
        for (table, values, unit) in [
            (&mut repeats, &usage.repeats, 1.0),
            (&mut lengths, &usage.seconds, 1e3),
        ] {
            let count = values.0.len().to_string();
            table.push(
                &usage.label,
                [count].into_iter().chain(statistics(values, unit, 1)),
            );
        }
    }
    format!(
        "{}\nEntropy rate: {entropy}\n\n{bouts}\n{repeats}\n{lengths}",
        transitions(syntax)
    )
}

fn transitions(syntax: &Syntax) -> Table {
    let labels = || syntax.types.iter().map(|usage| usage.label.as_str());
    let mut table = Table::new(
        "Transitions: how often each row is followed by each column",
        ["from"].into_iter().chain(labels()).chain(["(end)"]),
    );
    let probabilities = syntax.probabilities();
    for (row, label) in labels().chain(["(start)"]).enumerate() {
        let cell = |column| match syntax.transitions[(row, column)] {
            0 => String::new(),
            count => format!("{count} ({:.0}%)", 100.0 * probabilities[(row, column)]),
        };
        table.push(label, (0..probabilities.ncols()).map(cell));
    }
    table
}

fn summary(title: String, first_columns: &[&str]) -> Table {
    Table::new(title, first_columns.iter().chain(&STATISTICS))
}

fn statistics(values: &Values, unit: f64, decimals: usize) -> impl Iterator<Item = String> {
    let [least, lower, upper, most] = [0.0, 0.25, 0.75, 1.0].map(|share| values.quantile(share));
    let numbers = [values.mean(), least, lower, values.median(), upper, most].into_iter();
    numbers.map(move |number| fixed(number.map(|number| unit * number), decimals))
}
