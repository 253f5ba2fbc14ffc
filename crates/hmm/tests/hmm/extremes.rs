//! Data and parameters whose scales lie far apart.

use birdsong_hmm::nalgebra::DMatrix;
use birdsong_hmm::*;

use crate::reference::all_paths;
use crate::support::*;

/// Each level for 100 frames, half of them `spread` above it and half below.
fn levels(levels: &[(f64, f64)]) -> Vec<f64> {
    let run =
        |&(level, spread): &(f64, f64)| (0..100).map(move |t| level + [spread, -spread][t % 2]);
    levels.iter().flat_map(run).collect()
}

fn sorted(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values
}

#[test]
fn a_narrow_level_keeps_its_variance_beside_a_far_or_a_wide_one() {
    for wide in [0.05, 300.0] {
        let frames = row(&levels(&[(2.0, 0.05), (2000.0, wide)]));
        let start = DiagonalGaussians::from_kmeans(&KMeans::new(2), [&frames]).unwrap();
        let topology = Topology::ergodic(0..2).unwrap();
        let mut full =
            Hmm::new(topology.clone(), FullGaussians::try_from(&start).unwrap()).unwrap();
        let mut diagonal = Hmm::new(topology, start).unwrap();
        full.train([&frames], &Training::default()).unwrap();
        let report = diagonal.train([&frames], &Training::default()).unwrap();
        assert!(report.emissions.floored.is_empty());
        let gmm = GmmTraining::new(2).fit(&frames).unwrap();
        for found in [
            sorted(diagonal.emissions().variances().iter().copied()),
            sorted(
                full.emissions()
                    .covariances()
                    .iter()
                    .map(|matrix| matrix[0]),
            ),
            sorted(gmm.variances().iter().copied()),
        ] {
            assert_all_close(&found, &[0.0025, wide * wide], 1e-7);
        }
    }
}

#[test]
fn one_outlier_does_not_merge_two_levels() {
    for spread in [0.0, 1.0] {
        let mut values = levels(&[(0.0, 0.3 * spread), (5.0, 0.3 * spread)]);
        values.insert(50, 999_999.0);
        let frames = row(&values);
        for seed in 0..5 {
            let kmeans = KMeans {
                seed,
                ..KMeans::new(3)
            };
            let start = DiagonalGaussians::from_kmeans(&kmeans, [&frames]).unwrap();
            let mut hmm = Hmm::new(Topology::ergodic(0..3).unwrap(), start).unwrap();
            hmm.train([&frames], &Training::default()).unwrap();
            let means = sorted(hmm.emissions().means().iter().copied());
            assert_all_close(&means, &[0.0, 5.0, 999_999.0], 1e-6);
        }
    }
}

#[test]
fn the_filter_and_viterbi_recover_from_an_outlier() {
    let topology = Topology::from_rows(&[0.5, 0.5], &[[0.9, 0.1], [0.2, 0.8]]).unwrap();
    let gaussians = unit_gaussians(&[0.0, 5.0]);
    let run = |outlier: f64, block: usize| {
        let values = [0.0, outlier, 0.1, 4.0, 0.3, 2.4];
        let mut filter = topology.filter();
        for values in values.chunks(block) {
            filter
                .push(&gaussians.source(&row(values)).unwrap())
                .unwrap();
        }
        let path = topology.viterbi(&gaussians.source(&row(&values)).unwrap());
        let best = topology.best_paths(&gaussians.source(&row(&values)).unwrap(), 2);
        let states = path.unwrap().states;
        assert_eq!(best.unwrap()[0].states, states);
        (filter.probabilities(), states)
    };
    for block in [1, 6] {
        let (found, expected) = (run(1e9, block), run(30.0, block));
        assert_all_close(&found.0, &expected.0, 1e-12);
        assert_eq!(found.1, expected.1);
    }
    // The outlier suits only an emission that no state can reach, so it says nothing.
    let absorbing = Topology::from_rows(&[0.001, 0.999], &[[1.0, 0.0], [0.0, 1.0]]).unwrap();
    let mut filter = absorbing.filter();
    filter
        .push(&DMatrix::from_vec(3, 1, vec![-1e18, -1e18, 0.0]))
        .unwrap();
    assert_all_close(&filter.probabilities(), &[0.001, 0.999], 1e-14);
    assert_close(filter.log_likelihood(), -1e18, 1e-15);
}

#[test]
fn a_denormal_arc_is_an_arc() {
    let topology = Topology::from_rows(&[1.0, 0.0], &[[1.0, 1e-310], [0.5, 0.5]]).unwrap();
    let scores = DMatrix::from_vec(2, 2, vec![0.0, 0.0, f64::NEG_INFINITY, 0.0]);
    let expected = -310.0 * 10f64.ln();
    assert_close(topology.log_likelihood(&scores).unwrap(), expected, 1e-12);
    assert_close(
        topology.viterbi(&scores).unwrap().log_probability,
        expected,
        1e-12,
    );
    assert_all_close(
        &topology.posteriors(&scores).unwrap().arc_counts,
        &[1.0, 0.0, 1.0, 0.0, 0.0],
        1e-12,
    );
}

#[test]
fn a_narrow_gaussian_far_from_zero_scores_exactly() {
    let gaussians = DiagonalGaussians::new(row(&[0.0, 1.7e12]), row(&[1.0, 1e-4])).unwrap();
    let step = 1.0 / 64.0;
    let found = gaussians.log_likelihoods(&row(&[1.7e12 + step])).unwrap()[1];
    assert_close(
        found,
        -0.5 * ((std::f64::consts::TAU * 1e-4).ln() + step * step / 1e-4),
        1e-14,
    );
}

#[test]
fn one_update_from_far_away_finds_a_small_variance() {
    fn update<E: Trainable>(mut emissions: E) -> E {
        let mut all = emissions.accumulator();
        for _ in 0..2 {
            let mut part = emissions.accumulator();
            // A stray frame of almost no weight comes first.
            emissions.accumulate(&mut part, row(&[0.0]).as_view(), &[0.0]);
            emissions.accumulate(&mut part, row(&[1e9 + 1e3]).as_view(), &[1e-19]);
            let frames = row(&levels(&[(1e9, 0.01); 3]));
            emissions.accumulate(&mut part, frames.as_view(), &[1.0; 300]);
            emissions.merge(&mut all, part).unwrap();
        }
        emissions.update(&all, &Update::default()).unwrap();
        emissions
    }
    let start = unit_gaussians(&[0.0]);
    let full = update(FullGaussians::try_from(&start).unwrap());
    assert_close(full.covariances()[0][0] / 1e-4, 1.0, 1e-4);
    assert_close(update(start).variances()[0] / 1e-4, 1.0, 1e-4);
}

#[test]
fn an_empty_sequence_takes_a_path_of_null_states() {
    let note = Topology::left_to_right([0], 0.5).unwrap();
    let topology =
        Topology::sequence([&note.optional(0.7).unwrap(), &note.optional(0.5).unwrap()]).unwrap();
    let nothing = DMatrix::zeros(1, 0);
    assert_close(
        topology.log_likelihood(&nothing).unwrap().exp(),
        0.15,
        1e-14,
    );
    let taken = &all_paths(&topology, &nothing)[0].1;
    let path = topology.viterbi(&nothing).unwrap();
    assert!(
        path.arcs
            .iter()
            .map(|arc| arc.index())
            .eq(taken.iter().copied())
    );
    assert_eq!(topology.best_paths(&nothing, 3).unwrap(), [path]);
    for (arc, &count) in topology
        .posteriors(&nothing)
        .unwrap()
        .arc_counts
        .iter()
        .enumerate()
    {
        assert_close(count, f64::from(taken.contains(&arc)), 1e-14);
    }
    let mut hmm = Hmm::new(note.optional(0.5).unwrap(), unit_gaussians(&[0.0])).unwrap();
    hmm.train(
        [&nothing, &nothing, &nothing, &row(&[0.0, 1.0])],
        &Training::default(),
    )
    .unwrap();
    assert_close(hmm.log_likelihood(&nothing).unwrap().exp(), 0.75, 1e-14);
    assert_eq!(note.log_likelihood(&nothing), Err(Error::Empty("frames")));
}

#[test]
fn the_report_ends_with_the_likelihood_of_the_trained_model() {
    let (mut hmm, sales) = (weather(), Categorical::frames(&[0, 1, 2, 2, 0, 0, 1]));
    let training = Training {
        max_iterations: 2,
        ..Training::default()
    };
    let report = hmm.train([&sales], &training).unwrap();
    assert_eq!(report.to_string(), "reached the limit at iteration 2");
    assert_close(
        report.log_likelihood(),
        hmm.log_likelihood(&sales).unwrap(),
        1e-14,
    );
}
