//! Tables 1 to 4 of Graciarena et al.

use birdsong::evaluation::{Experiment, Trials};
use birdsong::systems::{Gmm, Ngram};
use birdsong::{Error, Fusion, Result, System, Trainer, Weights};

use super::Sweep;
use crate::print::Table;

pub(super) const SWEEPS: &[Sweep] = &[
    Sweep {
        name: "gmm-size",
        description: "Graciarena's table 1: the number of Gaussians",
        run: gmm_size,
    },
    Sweep {
        name: "ngram-size",
        description: "Graciarena's table 2: the number of notes and the n-gram order",
        run: ngram_size,
    },
    Sweep {
        name: "fusion",
        description: "Graciarena's table 3: the GMM and the n-grams, alone and fused",
        run: fusion,
    },
    Sweep {
        name: "fusion-by-class",
        description: "Graciarena's table 4: the same, for each class",
        run: fusion_by_class,
    },
];

fn gmm_size(experiment: &Experiment<'_>) -> Result<Table> {
    let mut table = verification_table("GMM-UBM");
    for (name, settings) in [("Paper", Gmm::paper()), ("Default", Gmm::default())] {
        for components in [128, 1024, 2048] {
            let system = Gmm {
                components: Some(components),
                ..settings.clone()
            };
            table.push_shares(
                format!("{name} settings, {components} Gaussians"),
                measures(experiment, &system)?,
            );
        }
    }
    Ok(table)
}

fn ngram_size(experiment: &Experiment<'_>) -> Result<Table> {
    let mut table = verification_table("Note n-grams with the default front end");
    for notes in [10, 30, 60, 90] {
        for (order, orders) in (1..).zip(["1", "1+2", "1+2+3"]) {
            let system = Ngram {
                notes: Some(notes),
                order,
                ..Ngram::default()
            };
            table.push_shares(
                format!("{notes} notes, orders {orders}"),
                measures(experiment, &system)?,
            );
        }
    }
    Ok(table)
}

fn fusion(experiment: &Experiment<'_>) -> Result<Table> {
    let mut table = verification_table("Fusion with equal weights");
    for (name, gmm, ngram) in [
        ("Paper", Gmm::paper(), Ngram::paper()),
        ("Default", Gmm::default(), Ngram::default()),
    ] {
        table.push_shares(format!("{name} settings, GMM"), measures(experiment, &gmm)?);
        table.push_shares(
            format!("{name} settings, n-grams"),
            measures(experiment, &ngram)?,
        );
        table.push_shares(
            format!("{name} settings, fused"),
            measures(experiment, &equally(gmm, ngram))?,
        );
    }
    Ok(table)
}

fn fusion_by_class(experiment: &Experiment<'_>) -> Result<Table> {
    let experiment = experiment.by_recording();
    let (gmm, ngram) = (Gmm::default(), Ngram::default());
    let systems = [
        experiment.run(&gmm)?,
        experiment.run(&ngram)?,
        experiment.run(&equally(gmm, ngram))?,
    ];
    let rates = systems.each_ref().map(Trials::equal_error_rates);
    let mut table = Table::new(
        "EER by class with the default settings, in %",
        ["Class", "GMM", "N-grams", "Fused"],
    );
    for (class, name) in systems[0].classes.iter().enumerate() {
        table.push_shares(name, rates.iter().map(|rates| rates[class]));
    }
    Ok(table)
}

fn equally(gmm: Gmm, ngram: Ngram) -> Fusion {
    let mut fusion = Fusion::of([System::from(gmm), ngram.into()]);
    fusion.weights = Weights::Equal;
    fusion
}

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

/// A row stays empty if there is too little sound for a model of its size.
fn measures(experiment: &Experiment<'_>, system: &impl Trainer) -> Result<[Option<f64>; 4]> {
    let experiment = experiment.by_recording();
    experiment.check()?;
    let trials = match experiment.run(system) {
        Err(Error::NotEnoughData(_)) => return Ok([None; 4]),
        trials => trials?,
    };
    let [same, different] = [true, false].map(|trained| trials.equal_error_rate_by_group(trained));
    Ok([
        trials.weighted_accuracy(),
        trials.equal_error_rate(),
        same,
        different,
    ])
}
