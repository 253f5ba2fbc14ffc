//! How often a bird that was left out of training is taken for a trained one.

use super::Sweep;
use crate::evaluation::{Experiment, Table, Trials, decide};
use crate::{Error, Fusion, Result};

const ROUNDS: usize = 4;

pub(super) const SWEEPS: &[Sweep] = &[Sweep {
    name: "unknown",
    description: "What the default model accepts, with each quarter of the classes left out of training in turn",
    run: unknown,
}];

fn unknown(experiment: &Experiment<'_>) -> Result<Table> {
    let classes = experiment.train.classes();
    if classes.len() < 3 {
        return Err(Error::NotEnoughData(
            "leaving a class out needs at least three classes".into(),
        ));
    }
    let mut pooled = Trials {
        classes: Vec::new(),
        trials: Vec::new(),
    };
    let rounds = ROUNDS.min(classes.len());
    for round in 0..rounds {
        for (train, tested) in experiment.splits()? {
            let known = train.filtered(|example| example.class() % rounds != round);
            pooled.trials.extend(experiment.trials_of(
                &Fusion::default(),
                &known,
                &tested,
                decide,
            )?);
        }
    }
    let mut table = Table::new("Answers that are accepted", ["Answer", "Accepted %"]);
    table.push_shares(
        "Right",
        [pooled.acceptance(|trial| trial.rank() == Some(1))],
    );
    table.push_shares(
        "Wrong, for a trained class",
        [pooled.acceptance(|trial| trial.rank() > Some(1))],
    );
    table.push_shares(
        "For a class left out of training",
        [pooled.acceptance(|trial| trial.class.is_none())],
    );
    Ok(table)
}
