//! The printed report of an experiment.

use std::cmp::Reverse;
use std::io::{self, Write};

use birdsong::evaluation::Trials;
use birdsong::io::csv_cell;

use super::{Table, counted, percent};

type Measure<'a> = &'a (dyn Fn(&Trials) -> Option<f64> + Sync);

pub fn report(trials: &Trials) -> String {
    format!("{}\n{}", summary(trials), by_class(trials))
}

/// A row for each overall measure, and then for each measure of each class. Shares are from 0 to 1.
pub fn write_csv(trials: &Trials, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "label,measure,value,low,high")?;
    let cell = |share: Option<f64>| share.map_or(String::new(), |share| format!("{share:.4}"));
    let key = |name: &str| name.to_lowercase().replace(',', "").replace(' ', "_");
    for (name, shares) in overall(trials) {
        writeln!(out, ",{},{}", key(name), shares.map(cell).join(","))?;
    }
    for (class, (label, shares)) in trials.classes.iter().zip(class_shares(trials)).enumerate() {
        let label = csv_cell(label);

        for (name, count) in COUNTS.iter().zip(class_counts(trials, class)) {
            writeln!(out, "{label},{},{count},,", key(name))?;
        }
        for (name, share) in SHARES.iter().zip(shares) {
            writeln!(out, "{label},{},{},,", key(name), cell(share))?;
        }
    }
    Ok(())
}

fn summary(trials: &Trials) -> Table {
    let without_class = trials.trials.iter().filter(|trial| trial.class.is_none());
    let background = without_class
        .clone()
        .filter(|trial| trial.is_background)
        .count();
    let (recordings, classes) = (trials.trials.len(), trials.classes.len());
    let mut title = format!(
        "{}, {}",
        counted(recordings, "recording"),
        counted(classes, "class")
    );
    let others = [
        (without_class.count() - background, "an untrained class"),
        (background, "background"),
    ];
    for (count, kind) in others.into_iter().filter(|&(count, _)| count > 0) {
        title += &format!("; {} of {kind}", counted(count, "recording"));
    }
    let mut table = Table::new(title, ["Measure", "%", "95% from", "to"]);
    for (name, shares) in overall(trials) {
        table.push_shares(name, shares);
    }
    table
}

/// The overall measures with their bootstrap intervals.
fn overall(trials: &Trials) -> Vec<(&'static str, [Option<f64>; 3])> {
    let classes = trials.classes.len();
    // The right class is always among all of them, so a single class has no ranking to measure.
    let top = |count: usize| move |trials: &Trials| trials.top(count).filter(|_| count < classes);
    let accepted = |trials: &Trials, is_right: bool| {
        let is_asked = |rank: usize| classes > 1 && (rank == 1) == is_right;
        trials.acceptance(|trial| trial.rank().is_some_and(is_asked))
    };
    let measures: [(&str, Measure<'_>); 18] = [
        ("Weighted accuracy", &|trials| {
            trials.weighted_accuracy().filter(|_| classes > 1)
        }),
        ("Plain accuracy", &top(1)),
        ("Top 2", &top(2)),
        ("Top 3", &top(3)),
        ("Top 4", &top(4)),
        ("Top 5", &top(5)),
        ("Precision", &|trials| trials.counts(None).precision()),
        ("Recall", &|trials| trials.counts(None).recall()),
        ("F1", &|trials| trials.counts(None).f1()),
        ("Average precision", &|trials| {
            trials.average_precision(None)
        }),
        ("Mean average precision", &|trials| {
            trials.mean_average_precision().filter(|_| classes > 1)
        }),
        ("EER", &Trials::equal_error_rate),
        ("EER, group seen in training", &|trials| {
            trials.equal_error_rate_by_group(true)
        }),
        ("EER, group not seen", &|trials| {
            trials.equal_error_rate_by_group(false)
        }),
        ("Right answers accepted", &|trials| accepted(trials, true)),
        ("Wrong answers accepted", &|trials| accepted(trials, false)),
        ("Strangers accepted", &Trials::strangers_accepted),
        ("Background accepted", &Trials::background_accepted),
    ];
    let row = |(name, measure): (&'static str, Measure<'_>)| {
        let value = measure(trials)?;
        let (low, high) = trials.interval(measure).unzip();
        Some((name, [Some(value), low, high]))
    };
    measures.into_iter().filter_map(row).collect()
}

const COUNTS: [&str; 3] = ["Recordings", "Missed", "False alarms"];
const SHARES: [&str; 5] = [
    "Accuracy",
    "EER",
    "Precision",
    "Recall",
    "Average precision",
];

fn class_counts(trials: &Trials, class: usize) -> [usize; 3] {
    let own = trials.counts(Some(class));
    [own.marked, own.marked - own.hits, own.found - own.hits]
}

fn class_shares(trials: &Trials) -> Vec<[Option<f64>; 5]> {
    let shares = |(class, equal_error_rate)| {
        let counts = trials.counts(Some(class));
        [
            trials.accuracy_of(class),
            equal_error_rate,
            counts.precision(),
            counts.recall(),
            trials.average_precision(Some(class)),
        ]
    };
    trials
        .equal_error_rates()
        .into_iter()
        .enumerate()
        .map(shares)
        .collect()
}

/// Each class's measures, and what it was mistaken for.
fn by_class(trials: &Trials) -> Table {
    let header = ["Class"].iter().chain(&COUNTS).map(|name| name.to_string());
    let header = header.chain(SHARES.map(|name| format!("{name} %")));
    let mut table = Table::new("By class", header.chain(["Mistaken for".into()]));
    let confusions = trials.confusions();
    for (class, shares) in class_shares(trials).into_iter().enumerate() {
        let mut wrong: Vec<usize> = (0..trials.classes.len())
            .filter(|&other| other != class && confusions[(class, other)] > 0)
            .collect();
        wrong.sort_by_key(|&other| Reverse(confusions[(class, other)]));
        let wrong: Vec<String> = wrong
            .iter()
            .map(|&other| format!("{} ({})", trials.classes[other], confusions[(class, other)]))
            .collect();
        let counts = class_counts(trials, class).map(|count| count.to_string());
        let cells = counts
            .into_iter()
            .chain(shares.map(percent))
            .chain([wrong.join(", ")]);
        table.push(&trials.classes[class], cells);
    }
    table
}
