//! The printed report of an experiment.

use std::cmp::Reverse;

use birdsong::evaluation::Trials;

use super::{Table, counted, percent};

type Measure<'a> = &'a (dyn Fn(&Trials) -> Option<f64> + Sync);

pub fn report(trials: &Trials) -> String {
    format!("{}\n{}", summary(trials), by_class(trials))
}

/// The overall measures with their bootstrap intervals.
fn summary(trials: &Trials) -> Table {
    let untrained = trials
        .trials
        .iter()
        .filter(|trial| trial.class.is_none())
        .count();
    let (recordings, classes) = (trials.trials.len(), trials.classes.len());
    let mut title = format!(
        "{}, {}",
        counted(recordings, "recording"),
        counted(classes, "class")
    );
    if untrained > 0 {
        title += &format!(
            "; {} of an untrained class",
            counted(untrained, "recording")
        );
    }
    let mut table = Table::new(title, ["Measure", "%", "95% from", "to"]);
    // The right class is always among all of them.
    let top = |count: usize| move |trials: &Trials| trials.top(count).filter(|_| count < classes);
    let measures: [(&str, Measure<'_>); 12] = [
        ("Weighted accuracy", &Trials::weighted_accuracy),
        ("Plain accuracy", &|trials| trials.top(1)),
        ("Top 2", &top(2)),
        ("Top 3", &top(3)),
        ("Top 4", &top(4)),
        ("Top 5", &top(5)),
        ("EER", &Trials::equal_error_rate),
        ("EER, group seen in training", &|trials| {
            trials.equal_error_rate_by_group(true)
        }),
        ("EER, group not seen", &|trials| {
            trials.equal_error_rate_by_group(false)
        }),
        ("Right answers accepted", &|trials| {
            trials.acceptance(|trial| trial.rank() == Some(1))
        }),
        ("Wrong answers accepted", &|trials| {
            trials.acceptance(|trial| trial.rank() > Some(1))
        }),
        ("Untrained classes accepted", &|trials| {
            trials.acceptance(|trial| trial.class.is_none())
        }),
    ];
    for (name, measure) in measures {
        if let Some(value) = measure(trials) {
            let (low, high) = trials.interval(measure).unzip();
            table.push_shares(name, [Some(value), low, high]);
        }
    }
    table
}

/// Each class's accuracy and equal error rate, and what it was mistaken for.
fn by_class(trials: &Trials) -> Table {
    let mut table = Table::new(
        "By class",
        ["Class", "Recordings", "Accuracy %", "EER %", "Mistaken for"],
    );
    let confusions = trials.confusions();
    for (class, rate) in trials.equal_error_rates().into_iter().enumerate() {
        let mut wrong: Vec<usize> = (0..trials.classes.len())
            .filter(|&other| other != class && confusions[(class, other)] > 0)
            .collect();
        wrong.sort_by_key(|&other| Reverse(confusions[(class, other)]));
        let wrong: Vec<String> = wrong
            .iter()
            .map(|&other| format!("{} ({})", trials.classes[other], confusions[(class, other)]))
            .collect();
        let cells = [
            trials.of(class).count().to_string(),
            percent(trials.accuracy_of(class)),
            percent(rate),
            wrong.join(", "),
        ];
        table.push(&trials.classes[class], cells);
    }
    table
}
