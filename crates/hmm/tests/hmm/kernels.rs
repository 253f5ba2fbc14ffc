//! The kernels against brute force and log space.

use birdsong_hmm::nalgebra::DMatrix;
use birdsong_hmm::textbook::{self, log_add};
use birdsong_hmm::{Emissions, Error, Path, StateId, Topology};
use rand::RngExt;

use crate::reference::all_paths;
use crate::support::*;

const SPREADS: [f64; 3] = [1.0, 300.0, 5000.0];

/// Checks that a path follows arcs from the start to the end, and that it has the probability that it claims.
fn assert_genuine(path: &Path, topology: &Topology, scores: &DMatrix<f64>) {
    let (mut state, mut log) = (StateId::START, 0.0);
    for arc in path.arcs.iter().map(|arc| topology.arcs()[arc.index()]) {
        assert_eq!(arc.from, state);
        (state, log) = (arc.to, log + arc.probability.ln());
    }
    assert_eq!(state == StateId::END, !topology.is_open_ended());
    assert_eq!(path.states.len(), scores.ncols());
    log += path
        .states
        .iter()
        .enumerate()
        .map(|(t, &state)| scores[(topology.emission(state).unwrap(), t)])
        .sum::<f64>();
    assert_close(path.log_probability, log, 1e-11);
}

/// Returns whether the sequence was possible.
fn assert_matches_log_space(topology: &Topology, scores: &DMatrix<f64>) -> bool {
    let Ok(reference) = textbook::posteriors(topology, scores) else {
        let impossible = Error::Impossible {
            frames: scores.ncols(),
        };
        assert_eq!(topology.log_likelihood(scores).unwrap_err(), impossible);
        assert_eq!(topology.viterbi(scores).unwrap_err(), impossible);
        assert_eq!(topology.posteriors(scores).unwrap_err(), impossible);
        return false;
    };
    assert_close(
        textbook::log_likelihood(topology, scores).unwrap(),
        reference.log_likelihood,
        1e-12,
    );
    assert_close(
        topology.log_likelihood(scores).unwrap(),
        reference.log_likelihood,
        1e-12,
    );
    let (forward, backward) = (
        textbook::forward(topology, scores).unwrap(),
        textbook::backward(topology, scores).unwrap(),
    );
    assert_all_close(
        topology.forward(scores).unwrap().as_slice(),
        forward.as_slice(),
        1e-11,
    );
    assert_all_close(
        topology.backward(scores).unwrap().as_slice(),
        backward.as_slice(),
        1e-11,
    );
    // It is the reference whose rounding grows with the size of its logarithms.
    let tolerance = 1e-11 + 1e-13 * reference.log_likelihood.abs();
    let posteriors = topology.posteriors(scores).unwrap();
    assert_all_close(
        posteriors.states.as_slice(),
        reference.states.as_slice(),
        tolerance,
    );
    assert_all_close(&posteriors.arc_counts, &reference.arc_counts, tolerance);
    let path = topology.viterbi(scores).unwrap();
    let best = textbook::viterbi(topology, scores).unwrap();
    assert_close(path.log_probability, best.log_probability, 1e-12);
    assert_genuine(&best, topology, scores);
    assert_genuine(&path, topology, scores);
    true
}

#[test]
fn states_that_one_scale_factor_would_lose_are_kept() {
    let topology = Topology::from_rows(&[1.0, 0.0], &[[0.5, 0.5], [0.0, 1.0]]).unwrap();
    let frames = row(&[vec![0.0], vec![10.0; 20], vec![0.0; 100]].concat());
    let found = topology
        .log_likelihood(&unit_gaussians(&[0.0, 10.0]).source(&frames).unwrap())
        .unwrap();
    assert_close(found, -1194.37, 5e-6);
    let forward = topology
        .forward(
            &unit_gaussians(&[0.0, 40.0])
                .source(&row(&[0.0; 10]))
                .unwrap(),
        )
        .unwrap();
    assert_close(forward[(1, 9)], -815.43, 1e-5);
}

#[test]
fn forward_posteriors_and_best_paths_equal_brute_force() {
    let mut possible = 0;
    for seed in 0..300 {
        let rng = &mut rng(seed);
        let topology = random_topology(rng, 1 + seed as usize % 5, 0.4);
        let frames = rng.random_range(1..5);
        let scores = random_scores(rng, &topology, frames, SPREADS[seed as usize % 3]);
        let paths = all_paths(&topology, &scores);
        let Some(total) = paths.iter().map(|path| path.0).reduce(log_add) else {
            assert_eq!(
                topology.best_paths(&scores, 3),
                Err(Error::Impossible { frames })
            );
            continue;
        };
        possible += 1;
        assert_close(topology.log_likelihood(&scores).unwrap(), total, 1e-11);
        let mut counts = vec![0.0; topology.arcs().len()];
        for (log, arcs) in &paths {
            arcs.iter()
                .for_each(|&arc| counts[arc] += (log - total).exp());
        }
        assert_all_close(
            &topology.posteriors(&scores).unwrap().arc_counts,
            &counts,
            1e-9,
        );

        let best = topology.best_paths(&scores, 25).unwrap();
        assert_eq!(best.len(), paths.len().min(25));
        assert_eq!(best[0], topology.viterbi(&scores).unwrap());
        for (rank, (path, expected)) in best.iter().zip(&paths).enumerate() {
            assert_close(path.log_probability, expected.0, 1e-11);
            assert_genuine(path, &topology, &scores);
            assert!(best[..rank].iter().all(|other| other.arcs != path.arcs));
        }
    }
    assert!(possible > 200);
}

#[test]
fn sparse_and_dense_graphs_equal_log_space_with_emissions_thousands_of_nats_apart() {
    let possible = (0..120).filter(|&seed| {
        let rng = &mut rng(seed);
        let size = rng.random_range(2..64);
        let topology = random_topology(rng, size, [0.0, 0.05, 0.3, 1.0][seed as usize % 4]);
        let mut scores = random_scores(rng, &topology, 25, SPREADS[seed as usize % 3]);
        scores.apply(|score| {
            *score = if rng.random_bool(0.02) {
                f64::NEG_INFINITY
            } else {
                *score
            }
        });
        assert_matches_log_space(&topology, &scores)
    });
    assert!(possible.count() > 90);
}

#[test]
fn ready_topologies_equal_log_space() {
    let topologies = [
        Topology::ergodic(0..37),
        Topology::left_to_right(0..21, 0.6),
        Topology::left_to_right_with_skips((0..30).map(|state| state / 4), 0.5, 0.1),
        Topology::complete_left_to_right(0..18, 0.7),
        Topology::dtw(0..25),
        Topology::dtw_ferguson(0..15),
    ];
    for topology in topologies.map(Result::unwrap) {
        for spread in SPREADS {
            assert!(assert_matches_log_space(
                &topology,
                &random_scores(&mut rng(1), &topology, 40, spread)
            ));
        }
    }
}

#[test]
fn long_sequences_that_need_checkpoints_equal_log_space() {
    let chain = Topology::left_to_right(0..5, 0.8).unwrap();
    let looped = chain.optional(0.5).unwrap().repeated(0.9).unwrap();
    // With a wide source, the posteriors of even these small models need checkpoints.
    for topology in [chain, looped] {
        let topology = topology.map_emissions(|emission| emission * 400).unwrap();
        for frames in [1023, 1024, 1025] {
            assert!(assert_matches_log_space(
                &topology,
                &random_scores(&mut rng(2), &topology, frames, 3.0)
            ));
        }
    }
}

#[test]
fn checkpoints_change_neither_the_best_path_nor_dense_posteriors() {
    // The smallest model keeps back pointers, and no checkpoints, for its path.
    for (size, frames) in [(6, 270_001), (9, 220_001), (17, 150_001)] {
        let topology = barely_mixing(&mut rng(5), size, 0.1);
        let scores = random_scores(&mut rng(6), &topology, frames, 3.0);
        // The N-best search keeps every row, and the tables of α and β use the general kernels.
        assert_eq!(
            topology.viterbi(&scores).unwrap(),
            topology.best_paths(&scores, 1).unwrap()[0]
        );
        let posteriors = topology.posteriors(&scores).unwrap();
        let both = topology.forward(&scores).unwrap() + topology.backward(&scores).unwrap();
        let expected = both.map(|log| (log - posteriors.log_likelihood).exp());
        assert_all_close(posteriors.states.as_slice(), expected.as_slice(), 1e-7);
        assert_close(
            posteriors.arc_counts.iter().sum(),
            frames as f64 + 1.0,
            1e-10,
        );
    }
}

#[test]
fn models_of_each_small_size_equal_log_space_over_several_blocks() {
    for size in 1..=10 {
        let rng = &mut rng(size as u64);
        let topologies = [
            Topology::ergodic(0..size).unwrap(),
            Topology::ergodic((0..size).map(|state| state % 3)).unwrap(),
            Topology::left_to_right(0..size, 0.9).unwrap(),
            barely_mixing(rng, size, 1e-43),
        ];
        for (topology, frames) in topologies.iter().zip([1025, 513, 600, 1024]) {
            for spread in [1.0, 300.0] {
                let mut scores = random_scores(rng, topology, frames, spread);
                // Zeros and an outlier, on both sides of the end of a block.
                if size > 2 {
                    scores[(1, 511)] = f64::NEG_INFINITY;
                    scores[(2, 512)] = f64::NEG_INFINITY;
                }
                scores.column_mut(510).add_scalar_mut(-1e4);
                assert!(assert_matches_log_space(topology, &scores));
                scores.column_mut(512).fill(f64::NEG_INFINITY);
                assert!(!assert_matches_log_space(topology, &scores));
            }
        }
    }
}

#[test]
fn viterbi_takes_the_likelier_of_parallel_arcs_and_the_first_of_equal_states() {
    let mut builder = Topology::builder();
    let state = builder.emitting(0);
    builder.arc(StateId::START, state, 0.3);
    builder.arc(StateId::START, state, 0.7);
    for to in [state, StateId::END] {
        builder.arc(state, to, 0.4);
        builder.arc(state, to, 0.1);
    }
    let path = builder.build().unwrap().viterbi(&DMatrix::zeros(1, 2));
    assert!(
        path.unwrap()
            .arcs
            .iter()
            .map(|arc| arc.index())
            .eq([1, 2, 4])
    );
    for size in [2, 4, 8, 9] {
        let path = Topology::ergodic(0..size)
            .unwrap()
            .viterbi(&DMatrix::zeros(size, 3));
        assert_eq!(path.unwrap().states, states(&[0; 3]));
    }
}

#[test]
fn fully_connected_models_equal_log_space_on_both_sides_of_the_limit_for_plain_scaling() {
    for (seed, size) in (0..).zip([1, 2, 3, 4, 7, 8, 13, 23]) {
        for tiny in [0.1, 1e-43, 1e-47, 1e-150] {
            let rng = &mut rng(seed);
            let plain = barely_mixing(rng, size, tiny);
            let wrapped = plain
                .optional(0.3)
                .unwrap()
                .map_emissions(|emission| emission % 5)
                .unwrap();
            for (topology, spread) in [(&plain, 300.0), (&plain, 5000.0), (&wrapped, 300.0)] {
                assert!(assert_matches_log_space(
                    topology,
                    &random_scores(rng, topology, 50, spread)
                ));
                assert_eq!(
                    assert_matches_log_space(topology, &random_scores(rng, topology, 1, spread)),
                    size == 1
                );
            }
        }
    }
}
