//! Tables 6.3 to 6.14 of the thesis. Tables that share cells are one sweep.

use birdsong::duration::DurationTraining;
use birdsong::evaluation::Experiment;
use birdsong::systems::Tune;
use birdsong::systems::tune::Feature::{
    self, Cost, DeltaDeltaPitch, DeltaPitch, LogVolume, NormalisedPitch, Pitch, Spread, Volume,
};
use birdsong::systems::tune::{Durations, Repetition, Scoring, Search, Silence, States};
use birdsong::{Corpus, Result, synthetic};

use super::Sweep;
use super::repetitive::repeated_call;
use crate::print::Table;

pub(super) const SWEEPS: &[Sweep] = &[
    Sweep {
        name: "left-to-right",
        description: "The thesis's table 6.3: states a second, and iterations",
        run: left_to_right,
    },
    Sweep {
        name: "doublets",
        description: "The thesis's table 6.4: doublets and triplets, on synthetic birds",
        run: doublets,
    },
    Sweep {
        name: "smart",
        description: "The thesis's table 6.5: split notes, and silence states a second",
        run: smart,
    },
    Sweep {
        name: "looped",
        description: "The thesis's tables 6.6 and 6.7: loops, frozen weights and shared silence",
        run: looped,
    },
    Sweep {
        name: "features",
        description: "The thesis's table 6.8: pitch, cost, deltas, spread and log volume",
        run: features,
    },
    Sweep {
        name: "variance",
        description: "The thesis's tables 6.9 and 6.10: σ of the Ferguson stacks",
        run: variance,
    },
    Sweep {
        name: "csdm",
        description: "The thesis's tables 6.11, 6.12 and 6.14: CSDM, the cost and one more split",
        run: csdm,
    },
    Sweep {
        name: "n-best",
        description: "The thesis's table 6.13: the right class among the first five",
        run: n_best,
    },
    Sweep {
        name: "tune",
        description: "The default tune system, with one option changed at a time",
        run: defaults,
    },
];

const RATES: [f64; 7] = [10.0, 15.0, 20.0, 25.0, 30.0, 35.0, 40.0];
const ITERATIONS: [usize; 3] = [1, 4, 10];
/// Frames at half the thesis's rate, for tables that need no fine durations: a third of the work.
const COARSE_SECONDS: f64 = 0.01;
pub(super) const PLAIN_SEARCH: Search = Search {
    transposition_octaves: 0.0,
    tempo: 1.0,
    exhaustive: false,
};
/// The number of repetitive calls in the thesis.
const SYNTHETIC_SPECIES: usize = 24;

/// The thesis's best model, but matched anywhere in a recording, because a field recording is not
/// one call. Each recording's loudest call becomes a model, which is also trained on similar calls.
fn enhanced() -> Tune {
    Tune {
        most_models: 4,
        pooling: 0.25,
        scoring: Scoring::Anywhere(PLAIN_SEARCH),
        ..Tune::thesis()
    }
}

/// What the thesis calls normal: each model has its own silence.
fn normal(pitch: Feature) -> Tune {
    Tune {
        features: vec![pitch, Volume],
        silence: Silence::PerModel,
        ..enhanced()
    }
}

/// A plain HMM with trained weights.
fn plain(states: States, iterations: usize) -> Tune {
    Tune {
        states,
        iterations,
        durations: Durations::SelfLoop,
        weights: DurationTraining::Free,
        frame_seconds: Some(COARSE_SECONDS),
        ..normal(NormalisedPitch)
    }
}

fn with(mut tune: Tune, more: &[Feature]) -> Tune {
    tune.features.extend(more);
    tune
}

fn accuracy_table(title: &str, header: &[&str]) -> Table {
    Table::new(format!("{title}: weighted accuracy in %"), header)
}

/// Adds a row with the weighted accuracy of each cell that has a model.
fn push_row<T: Into<Option<Tune>>>(
    table: &mut Table,
    experiment: &Experiment<'_>,
    name: impl ToString,
    cells: impl IntoIterator<Item = T>,
) -> Result<()> {
    let accuracy = |cell: T| {
        cell.into().map_or(Ok(None), |tune| {
            Ok(experiment.run(&tune)?.weighted_accuracy())
        })
    };
    table.push_shares(
        name,
        cells
            .into_iter()
            .map(accuracy)
            .collect::<Result<Vec<_>>>()?,
    );
    Ok(())
}

fn left_to_right(experiment: &Experiment<'_>) -> Result<Table> {
    let mut table = accuracy_table(
        "Left-to-right models",
        &["States a second", "1 iteration", "4", "10"],
    );
    for rate in RATES {
        push_row(
            &mut table,
            experiment,
            rate,
            ITERATIONS.map(|iterations| plain(States::PerSecond(rate), iterations)),
        )?;
    }
    Ok(table)
}

/// Field recordings have no counted repetitions, so this one sweep ignores the corpus.
fn doublets(experiment: &Experiment<'_>) -> Result<Table> {
    let corpus = |rounds, seeds: std::ops::Range<u64>| {
        let mut corpus = Corpus::default();
        for (species, seed) in (0..SYNTHETIC_SPECIES)
            .flat_map(|species| seeds.clone().map(move |seed| (species, seed)))
        {
            corpus.add(
                &synthetic::name(species),
                repeated_call(species, rounds, seed)?,
            )?;
        }
        Ok::<_, birdsong::Error>(corpus)
    };
    let [triplets, doublets] = [3, 2]
        .map(|rounds| corpus(rounds, 0..3).and_then(|train| Ok((train, corpus(rounds, 3..9)?))));
    let (triplets, doublets) = (triplets?, doublets?);
    let header = [
        "States a second",
        "Triplets, 1 iteration",
        "Doublets, 1",
        "Doublets, 4",
        "Doublets, 10",
    ];
    let mut table = accuracy_table("Left-to-right models on whole synthetic calls", &header);
    for rate in RATES {
        let accuracy = |((train, test), iterations): (&(Corpus, Corpus), usize)| {
            let tune = Tune {
                scoring: Scoring::Whole,
                pooling: f64::INFINITY,
                ..plain(States::PerSecond(rate), iterations)
            };
            Ok(Experiment::new(train, Some(test), experiment.progress())
                .run(&tune)?
                .weighted_accuracy())
        };
        let cells = std::iter::once((&triplets, 1))
            .chain(ITERATIONS.map(|iterations| (&doublets, iterations)));
        table.push_shares(rate, cells.map(accuracy).collect::<Result<Vec<_>>>()?);
    }
    Ok(table)
}

fn smart(experiment: &Experiment<'_>) -> Result<Table> {
    let mut table = accuracy_table(
        "Smart left-to-right models",
        &["Silence states a second", "1 iteration", "4", "10"],
    );
    for states_per_second in RATES {
        let tune = |iterations| Tune {
            silence_durations: Some(Durations::Csdm { states_per_second }),
            weights: DurationTraining::Mean,
            repetition: Repetition::AsSung,
            ..plain(States::Split, iterations)
        };
        push_row(
            &mut table,
            experiment,
            states_per_second,
            ITERATIONS.map(tune),
        )?;
    }
    Ok(table)
}

fn looped(experiment: &Experiment<'_>) -> Result<Table> {
    use DurationTraining::{Free, Frozen};
    let header = [
        "Model",
        "Trained, 1 iteration",
        "4",
        "10",
        "Frozen, 1",
        "4",
        "10",
        "Trained, shared silence, 1",
        "4",
        "10",
    ];
    let mut table = accuracy_table("Looped models", &header);
    let ferguson = enhanced().durations;
    for (name, states, durations) in [
        ("Looped", States::Simple, Durations::SelfLoop),
        ("Split looped", States::Split, Durations::SelfLoop),
        ("Ferguson", States::Simple, ferguson),
        ("Split Ferguson", States::Split, ferguson),
    ] {
        let cells = [
            (Free, Silence::PerModel),
            (Frozen, Silence::PerModel),
            (Free, Silence::Shared),
        ]
        .map(|(weights, silence)| {
            ITERATIONS.map(|iterations| Tune {
                durations,
                weights,
                silence,
                ..plain(states, iterations)
            })
        });
        push_row(&mut table, experiment, name, cells.concat())?;
    }
    Ok(table)
}

fn features(experiment: &Experiment<'_>) -> Result<Table> {
    let header = [
        "Features",
        "Normalised pitch",
        "and cost",
        "Absolute pitch",
        "and cost",
        "and spread",
        "and both",
    ];
    let mut table = accuracy_table("Frozen split Ferguson models", &header);
    let columns: [(Feature, &[Feature]); 6] = [
        (NormalisedPitch, &[]),
        (NormalisedPitch, &[Cost]),
        (Pitch, &[]),
        (Pitch, &[Cost]),
        (Pitch, &[Spread]),
        (Pitch, &[Cost, Spread]),
    ];
    let rows: [(&str, &[Feature]); 4] = [
        ("Volume", &[Volume]),
        ("With delta pitch", &[Volume, DeltaPitch]),
        (
            "With delta and delta-delta pitch",
            &[Volume, DeltaPitch, DeltaDeltaPitch],
        ),
        ("Log volume instead", &[LogVolume]),
    ];
    for (name, row) in rows {
        let cells = columns.map(|(pitch, more)| Tune {
            features: [&[pitch], row, more].concat(),
            frame_seconds: Some(COARSE_SECONDS),
            ..normal(pitch)
        });
        push_row(&mut table, experiment, name, cells)?;
    }
    Ok(table)
}

fn variance(experiment: &Experiment<'_>) -> Result<Table> {
    let mut table = accuracy_table(
        "Frozen durations",
        &["Model", "Simple", "Split", "Split, with cost"],
    );
    let mut rows = vec![
        ("Normal, σ = 10%".to_owned(), normal(Pitch)),
        (
            "Enhanced, self-loops".to_owned(),
            Tune {
                durations: Durations::SelfLoop,
                ..enhanced()
            },
        ),
    ];
    for percent in [50.0, 25.0, 15.0, 10.0, 5.0, 2.0] {
        rows.push((
            format!("Enhanced, σ = {percent}%"),
            Tune {
                durations: Durations::Ferguson {
                    sigma_share: percent / 100.0,
                },
                ..enhanced()
            },
        ));
    }
    for (name, split) in rows {
        push_row(
            &mut table,
            experiment,
            name,
            [
                Tune {
                    states: States::Simple,
                    ..split.clone()
                },
                split.clone(),
                with(split, &[Cost]),
            ],
        )?;
    }
    Ok(table)
}

fn csdm(experiment: &Experiment<'_>) -> Result<Table> {
    use States::{Simple, Split, SplitOnceMore};
    let header = [
        "Durations",
        "Normalised, simple",
        "split",
        "Absolute, simple",
        "split",
        "split + 1",
        "With cost: normalised, simple",
        "split",
        "Absolute, simple",
        "split",
        "split + 1",
    ];
    let mut table = accuracy_table("Ferguson stacks and CSDM", &header);
    let columns = [
        (NormalisedPitch, Simple),
        (NormalisedPitch, Split),
        (Pitch, Simple),
        (Pitch, Split),
        (Pitch, SplitOnceMore),
    ];
    for rate in std::iter::once(None).chain((10..=100).step_by(10).map(Some)) {
        let cell = |(pitch, states), more: &[Feature]| {
            let frozen = Tune {
                states,
                ..with(normal(pitch), more)
            };
            let tune = match rate {
                None => frozen,
                Some(rate) => {
                    let durations = Durations::Csdm {
                        states_per_second: f64::from(rate),
                    };
                    Tune {
                        durations,
                        weights: DurationTraining::Mean,
                        iterations: 10,
                        ..frozen
                    }
                }
            };
            // The thesis has the cost and the further split at three rates only.
            (matches!(rate, Some(60 | 80 | 100)) || (more.is_empty() && states != SplitOnceMore))
                .then_some(tune)
        };
        let name = rate.map_or("Frozen Ferguson".to_owned(), |rate| {
            format!("CSDM, {rate} a second")
        });
        let cells = [&[][..], &[Cost]].map(|more| columns.map(|column| cell(column, more)));
        push_row(&mut table, experiment, name, cells.concat())?;
    }
    Ok(table)
}

fn n_best(experiment: &Experiment<'_>) -> Result<Table> {
    let header = ["Features", "Top 1", "Top 2", "Top 3", "Top 4", "Top 5"];
    let mut table = Table::new(
        "Enhanced frozen split Ferguson models: plain accuracy in %",
        header,
    );
    for (name, tune) in [
        ("Without cost", enhanced()),
        ("With cost", with(enhanced(), &[Cost])),
    ] {
        let trials = experiment.run(&tune)?;
        table.push_shares(name, (1..=5).map(|n| trials.top(n)));
    }
    Ok(table)
}

fn defaults(experiment: &Experiment<'_>) -> Result<Table> {
    let changed = |change: fn(&mut Tune)| {
        let mut tune = Tune::default();
        change(&mut tune);
        tune
    };
    let searching = |search| Tune {
        scoring: Scoring::Anywhere(search),
        ..Tune::default()
    };
    let mut table = Table::new(
        "The tune system, in %",
        ["Settings", "Weighted accuracy", "EER"],
    );
    for (name, tune) in [
        ("Default", Tune::default()),
        (
            "Self-loop durations",
            changed(|tune| tune.durations = Durations::SelfLoop),
        ),
        (
            "Pitch and log volume alone",
            changed(|tune| tune.features = vec![Pitch, LogVolume]),
        ),
        ("No excerpts", changed(|tune| tune.excerpt_seconds.clear())),
        ("No pooling", changed(|tune| tune.pooling = 0.0)),
        (
            "Counted repetitions",
            changed(|tune| tune.repetition = Repetition::Counted),
        ),
        ("Optional notes", changed(|tune| tune.optional_notes = true)),
        ("No transposition or tempo", searching(PLAIN_SEARCH)),
        (
            "Exhaustive search",
            searching(Search {
                exhaustive: true,
                ..Search::default()
            }),
        ),
    ] {
        let trials = experiment.run(&tune)?;
        table.push_shares(
            name,
            [trials.weighted_accuracy(), trials.equal_error_rate()],
        );
    }
    Ok(table)
}
