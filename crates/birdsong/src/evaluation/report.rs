//! The printed report of an experiment.

use std::cmp::Reverse;
use std::fmt;

use super::table::percent;
use super::{Table, Trials};

type Measure<'a> = &'a (dyn Fn(&Trials) -> Option<f64> + Sync);

impl Trials {
    /// The overall measures with their bootstrap intervals.
    pub fn summary(&self) -> Table {
        let untrained = self
            .trials
            .iter()
            .filter(|trial| trial.class.is_none())
            .count();
        let (recordings, classes) = (self.trials.len(), self.classes.len());
        let title = format!(
            "{recordings} recordings, {classes} classes; {untrained} recordings are of an untrained class"
        );
        let mut table = Table::new(title, ["Measure", "%", "95% from", "to"]);
        let measures: [(&str, Measure<'_>); 12] = [
            ("Weighted accuracy", &Self::weighted_accuracy),
            ("Plain accuracy", &|trials| trials.top(1)),
            ("Top 2", &|trials| trials.top(2)),
            ("Top 3", &|trials| trials.top(3)),
            ("Top 4", &|trials| trials.top(4)),
            ("Top 5", &|trials| trials.top(5)),
            ("EER", &Self::equal_error_rate),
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
            if let Some(value) = measure(self) {
                let (low, high) = self.interval(measure).unzip();
                table.push_shares(name, [Some(value), low, high]);
            }
        }
        table
    }

    /// Each class's accuracy and equal error rate, and what it was mistaken for.
    pub fn by_class(&self) -> Table {
        let mut table = Table::new(
            "By class",
            ["Class", "Recordings", "Accuracy %", "EER %", "Mistaken for"],
        );
        let confusions = self.confusions();
        for (class, rate) in self.equal_error_rates().into_iter().enumerate() {
            let mut wrong: Vec<usize> = (0..self.classes.len())
                .filter(|&other| other != class && confusions[(class, other)] > 0)
                .collect();
            wrong.sort_by_key(|&other| Reverse(confusions[(class, other)]));
            let wrong: Vec<String> = wrong
                .iter()
                .map(|&other| format!("{} ({})", self.classes[other], confusions[(class, other)]))
                .collect();
            let recordings = self.of(class).count().to_string();
            table.rows.push(vec![
                self.classes[class].clone(),
                recordings,
                percent(self.accuracy_of(class)),
                percent(rate),
                wrong.join(", "),
            ]);
        }
        table
    }
}

impl fmt::Display for Trials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}", self.summary(), self.by_class())
    }
}
