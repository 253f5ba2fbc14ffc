use approx::assert_relative_eq;
use birdsong_hmm::{DiagonalGaussians, Emissions};
use birdsong_ngram::{Error, LatticeSettings, Link, NoteModels, NoteTraining, STATES};
use nalgebra::DMatrix;
use proptest::collection::vec;
use proptest::prelude::*;
use rand::rngs::ChaCha12Rng;
use rand::{RngExt, SeedableRng};

use crate::assert_mean_counts;

fn row(values: &[f64]) -> DMatrix<f64> {
    DMatrix::from_row_slice(1, values.len(), values)
}

fn two_notes() -> impl Strategy<Value = NoteModels> {
    (vec(-2.0..2.0, 6), vec(0.5..2.0, 6), vec(0.05..0.9, 6)).prop_map(
        |(means, variances, loops)| {
            NoteModels::new(
                DiagonalGaussians::new(row(&means), row(&variances)).unwrap(),
                loops,
            )
            .unwrap()
        },
    )
}

/// Every sequence of states through the loop, as its notes and its weight.
fn all_paths(models: &NoteModels, frames: &DMatrix<f64>, scale: f64) -> Vec<(Vec<Link>, f64)> {
    let scores = models.gaussians().log_likelihoods(frames).unwrap();
    let notes = models.notes();
    // The notes so far, the next frame, how many states of the last note are done, and the weight.
    let mut open = vec![(Vec::<Link>::new(), 0, STATES, 1.0)];
    let mut paths = Vec::new();
    while let Some((links, frame, done, weight)) = open.pop() {
        if done == STATES {
            if frame == frames.ncols() {
                paths.push((links.clone(), weight));
            }
            for symbol in 0..notes as u32 {
                let link = Link {
                    start: frame,
                    end: frame,
                    symbol,
                };
                open.push((
                    [&links[..], &[link]].concat(),
                    frame,
                    0,
                    weight / (notes + 1) as f64,
                ));
            }
            continue;
        }
        let state = done * notes + links.last().unwrap().symbol as usize;
        let stay = models.self_loops()[state];
        for end in frame + 1..=frames.ncols() {
            let emitted: f64 = (frame..end).map(|frame| scores[(state, frame)]).sum();
            let duration = stay.powi((end - frame - 1) as i32) * (1.0 - stay);
            let mut links = links.clone();
            links.last_mut().unwrap().end = end;
            open.push((
                links,
                end,
                done + 1,
                weight * duration * (scale * emitted).exp(),
            ));
        }
    }
    paths
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn expected_counts_equal_enumeration(
        models in two_notes(), frames in vec(-2.0..2.0, 3..14), acoustic_scale in 0.1..1.0,
    ) {
        let frames = row(&frames);
        let paths: Vec<(Vec<u32>, f64)> = all_paths(&models, &frames, acoustic_scale)
            .into_iter()
            .map(|(links, weight)| (links.iter().map(|link| link.symbol).collect(), weight))
            .collect();
        let lattice = models.lattice(&frames, LatticeSettings { acoustic_scale, min_posterior: 0.0 }).unwrap();
        assert_mean_counts(&lattice.expected_counts(3, 0.0).unwrap(), &paths, 3);
    }

    #[test]
    fn decoding_finds_the_best_path(models in two_notes(), frames in vec(-2.0..2.0, 3..12)) {
        let frames = row(&frames);
        let best = all_paths(&models, &frames, 1.0).into_iter().max_by(|a, b| a.1.total_cmp(&b.1));
        assert_eq!(models.decode(&frames).unwrap(), best.unwrap().0);
    }

    #[test]
    fn a_pruned_lattice_holds_exactly_the_likely_links(models in two_notes(), frames in vec(-2.0..2.0, 3..40)) {
        let lattice = |min_posterior| models.lattice(&row(&frames), LatticeSettings { acoustic_scale: 1.0, min_posterior }).unwrap();
        assert!(lattice(0.0).links().iter().filter(|link| link.1 >= 0.02).eq(lattice(0.02).links()));
    }

    #[test]
    fn every_frame_is_in_one_note_however_badly_it_fits(models in two_notes(), frames in vec(-1e4..1e4, 3..120)) {
        let lattice = models.lattice(&row(&frames), LatticeSettings { acoustic_scale: 1.0, min_posterior: 0.0 }).unwrap();
        for frame in 0..frames.len() {
            let over = lattice.links().iter().filter(|(link, _)| (link.start..link.end).contains(&frame));
            assert_relative_eq!(over.map(|link| link.1).sum::<f64>(), 1.0, epsilon = 1e-9);
        }
    }
}

/// Four notes far apart, each rising through three steps, with the notes that were sung.
fn song(seed: u64) -> (DMatrix<f64>, Vec<Link>) {
    let mut rng = ChaCha12Rng::seed_from_u64(seed);
    let (mut values, mut links) = (Vec::new(), Vec::new());
    let mut symbol = 0;
    for _ in 0..30 {
        symbol = (symbol + rng.random_range(1..4)) % 4;
        let start = values.len() / 2;
        for step in 0..STATES {
            for _ in 0..rng.random_range(3..7) {
                values.extend(
                    [20.0 * f64::from(symbol), step as f64]
                        .map(|mean| mean + rng.random_range(-0.2..0.2)),
                );
            }
        }
        links.push(Link {
            start,
            end: values.len() / 2,
            symbol,
        });
    }
    (DMatrix::from_vec(2, values.len() / 2, values), links)
}

fn train(passes: usize) -> NoteModels {
    let songs: Vec<_> = (0..5).map(|seed| song(seed).0).collect();
    NoteTraining {
        notes: 4,
        passes,
        variance_floor: 0.001,
        seed: 0,
    }
    .fit(&songs)
    .unwrap()
}

#[test]
fn training_recovers_the_notes_that_were_sung() {
    let models = train(2);
    let (frames, sung) = song(99);
    let sung_as = |link: Link| {
        let level = models.gaussians().means()[(0, link.symbol as usize)];
        Link {
            symbol: (level / 20.0).round() as u32,
            ..link
        }
    };
    assert!(
        models
            .decode(&frames)
            .unwrap()
            .into_iter()
            .map(sung_as)
            .eq(sung)
    );
    for (state, stay) in models.self_loops().iter().enumerate() {
        assert_relative_eq!(
            models.gaussians().means()[(1, state)],
            (state / 4) as f64,
            epsilon = 0.05
        );
        assert_relative_eq!(1.0 / (1.0 - stay), 4.5, epsilon = 0.7);
    }
}

#[test]
fn the_second_pass_fits_better_than_the_first() {
    let frames = song(99).0;
    let fit = |models: NoteModels| {
        models
            .topology()
            .log_likelihood(&models.gaussians().source(&frames).unwrap())
            .unwrap()
    };
    assert!(fit(train(2)) > fit(train(1)) + 100.0);
}

#[test]
fn odd_input_has_a_result_or_an_error() {
    let training = NoteTraining {
        notes: 4,
        ..NoteTraining::default()
    };
    assert_eq!(
        training.fit([&row(&[0.0; 11])]),
        Err(Error::TooFewFrames {
            frames: 11,
            notes: 4
        })
    );
    assert!(training.fit([&row(&[f64::NAN; 40])]).is_err());
    assert!(
        training
            .fit([&row(&[0.0; 40]), &DMatrix::zeros(2, 40)])
            .is_err()
    );

    let models = training
        .fit([&row(&[0.1; 40]), &row(&[0.1]), &row(&[])])
        .unwrap();
    let settings = LatticeSettings::default();
    assert!(
        !models
            .lattice(&row(&[0.3; 9]), settings)
            .unwrap()
            .links()
            .is_empty()
    );
    assert!(
        models
            .lattice(&row(&[0.1; 2]), settings)
            .unwrap()
            .links()
            .is_empty()
    );
    assert!(models.decode(&row(&[])).unwrap().is_empty());
    assert!(models.lattice(&DMatrix::zeros(2, 9), settings).is_err());
    assert!(
        models
            .lattice(
                &row(&[0.1; 9]),
                LatticeSettings {
                    acoustic_scale: f64::NAN,
                    ..settings
                }
            )
            .is_err()
    );
}

#[cfg(feature = "serde")]
#[test]
fn stored_models_are_checked() {
    let models = train(1);
    let mut stored = serde_json::to_value(&models).unwrap();
    assert_eq!(
        serde_json::from_value::<NoteModels>(stored.clone()).unwrap(),
        models
    );
    stored["self_loops"][0] = 1.0.into();
    assert!(serde_json::from_value::<NoteModels>(stored).is_err());
}
