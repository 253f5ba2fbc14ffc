//! How often a bird that was left out of training is taken for a trained one.

use birdsong::evaluation::Experiment;
use birdsong::{Error, Fusion, Result};

use super::Sweep;
use crate::print::Table;

const ROUNDS: usize = 4;

pub(super) const SWEEPS: &[Sweep] = &[Sweep {
    name: "unknown",
    description: "What the default model accepts, with each quarter of the classes left out of training in turn",
    run: unknown,
}];

fn unknown(experiment: &Experiment<'_>) -> Result<Table> {
    let classes = experiment.training().classes();
    if classes.len() < 3 {
        return Err(Error::NotEnoughData(
            "leaving a class out needs at least three classes".into(),
        ));
    }
    let rounds = ROUNDS.min(classes.len());
    let run =
        |round| experiment.run_fusion_without(&Fusion::default(), |class| class % rounds == round);
    // Acceptance looks at each trial alone, so rounds with different classes can be pooled.
    let mut pooled = run(0)?;
    for round in 1..rounds {
        pooled.trials.extend(run(round)?.trials);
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
