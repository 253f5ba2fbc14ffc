//! Tables 1 to 4 of Graciarena et al.

use super::Sweep;
use crate::evaluation::{Experiment, Table, Trials};
use crate::systems::Gmm;
use crate::{Error, Result};

pub(super) const SWEEPS: &[Sweep] = &[Sweep {
    name: "gmm-size",
    description: "Graciarena's table 1: the number of Gaussians, on both front ends",
    run: gmm_size,
}];

fn verification_table(title: &str) -> Table {
    Table::new(
        format!("{title}, in %"),
        [
            "System",
            "Weighted accuracy",
            "EER, all songs",
            "Same song",
            "Different song",
        ],
    )
}

fn measures(trials: &Trials) -> [Option<f64>; 4] {
    [
        trials.weighted_accuracy(),
        trials.equal_error_rate(),
        trials.equal_error_rate_by_group(true),
        trials.equal_error_rate_by_group(false),
    ]
}

fn gmm_size(experiment: &Experiment<'_>) -> Result<Table> {
    let mut table = verification_table("GMM-UBM");
    for (name, settings) in [("paper", Gmm::paper()), ("default", Gmm::default())] {
        for components in [32, 128, 512, 1024, 2048] {
            let shares = match experiment.by_recording().run(&Gmm {
                components: Some(components),
                ..settings.clone()
            }) {
                Err(Error::NotEnoughData(_)) if !table.rows.is_empty() => [None; 4],
                trials => measures(&trials?),
            };
            table.push_shares(format!("{name} settings, {components} Gaussians"), shares);
        }
    }
    Ok(table)
}
