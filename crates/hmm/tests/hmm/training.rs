//! Training against known parameters and counts done by hand.

use birdsong_hmm::nalgebra::DMatrix;
use birdsong_hmm::*;

use crate::support::*;

fn iterations(max_iterations: usize) -> Training {
    Training {
        max_iterations,
        tolerance: 0.0,
        ..Training::default()
    }
}

fn probabilities(topology: &Topology) -> Vec<f64> {
    topology.arcs().iter().map(|arc| arc.probability).collect()
}

fn samples(hmm: &Hmm<impl Sample>, count: u64, frames: usize) -> Vec<DMatrix<f64>> {
    (0..count)
        .map(|seed| hmm.sample(frames, seed).unwrap().0)
        .filter(|frames| !frames.is_empty())
        .collect()
}

fn three_states() -> Hmm<DiagonalGaussians> {
    let topology = Topology::from_rows(
        &[0.6, 0.3, 0.1],
        &[[0.8, 0.15, 0.05], [0.1, 0.6, 0.3], [0.2, 0.1, 0.7]],
    )
    .unwrap();
    Hmm::new(
        topology,
        DiagonalGaussians::new(row(&[-4.0, 0.0, 5.0]), row(&[1.0, 0.5, 2.0])).unwrap(),
    )
    .unwrap()
}

#[test]
fn an_ergodic_model_is_recovered_from_kmeans() {
    let truth = three_states();
    let data = samples(&truth, 400, 40);
    let start = DiagonalGaussians::from_kmeans(&KMeans::new(3), &data).unwrap();
    let order = Codebook::new(start.means().clone())
        .unwrap()
        .assign(truth.emissions().means())
        .unwrap();
    for method in [Method::BaumWelch, Method::Viterbi] {
        let mut hmm = Hmm::new(Topology::ergodic(order.clone()).unwrap(), start.clone()).unwrap();
        let report = hmm
            .train(
                &data,
                &Training {
                    method,
                    ..Training::default()
                },
            )
            .unwrap();
        assert_eq!(report.stop, Stop::Converged);
        assert_all_close(
            &probabilities(hmm.topology()),
            &probabilities(truth.topology()),
            0.05,
        );
        assert_all_close(
            hmm.emissions().means().select_columns(&order).as_slice(),
            &[-4.0, 0.0, 5.0],
            0.04,
        );
        assert_all_close(
            hmm.emissions()
                .variances()
                .select_columns(&order)
                .as_slice(),
            &[1.0, 0.5, 2.0],
            0.08,
        );
    }
}

#[test]
fn arcs_out_of_null_states_are_recovered() {
    let song = |stay: f64, first: f64, again: f64| {
        let notes = [0..2, 2..3].map(|emissions| Topology::left_to_right(emissions, stay).unwrap());
        Topology::choice([(&notes[0], first), (&notes[1], 1.0 - first)])
            .unwrap()
            .repeated(again)
            .unwrap()
    };
    let truth = Hmm::new(song(0.0, 0.8, 0.7), unit_gaussians(&[0.0, 4.0, 8.0])).unwrap();
    let mut hmm = Hmm::new(song(0.0, 0.5, 0.3), unit_gaussians(&[1.0, 3.0, 6.0])).unwrap();
    hmm.train(&samples(&truth, 1500, 1000), &Training::default())
        .unwrap();
    assert_all_close(
        &probabilities(hmm.topology()),
        &probabilities(truth.topology()),
        0.02,
    );
}

#[test]
fn full_covariances_are_recovered_from_a_flat_start() {
    let covariances = [[1.0, 0.8, 0.8, 1.0], [2.0, -1.0, -1.0, 1.0]].map(square);
    let emissions = FullGaussians::new(
        DMatrix::from_vec(2, 2, vec![0.0, 0.0, 2.0, 1.0]),
        covariances.to_vec(),
    )
    .unwrap();
    let data = samples(
        &Hmm::new(Topology::left_to_right(0..2, 0.95).unwrap(), emissions).unwrap(),
        200,
        1000,
    );
    let start = FullGaussians::try_from(&DiagonalGaussians::flat_start(2, &data).unwrap()).unwrap();
    let mut hmm = Hmm::new(Topology::left_to_right(0..2, 0.5).unwrap(), start).unwrap();
    hmm.train(&data, &Training::default()).unwrap();
    for (found, expected) in hmm.emissions().covariances().iter().zip(&covariances) {
        assert_all_close(found.as_slice(), expected.as_slice(), 0.08);
    }
}

#[test]
fn em_never_lowers_the_likelihood() {
    fn check<E: Trainable + Clone>(topology: &Topology, emissions: E, data: &[DMatrix<f64>]) {
        for method in [Method::BaumWelch, Method::Viterbi] {
            let mut hmm = Hmm::new(topology.clone(), emissions.clone()).unwrap();
            assert_never_falls(
                &hmm.train(
                    data,
                    &Training {
                        method,
                        ..iterations(8)
                    },
                )
                .unwrap(),
            );
        }
    }
    let mut checked = 0;
    for seed in 0..30 {
        let rng = &mut rng(seed);
        let topology = random_topology(rng, 7, 0.4);
        let count = topology.emission_count();
        let means = DMatrix::from_fn(2, count, |d, g| ((d + 3 * g) as f64).sin() * 3.0);
        let gaussians = DiagonalGaussians::new(means, DMatrix::repeat(2, count, 1.0)).unwrap();
        let mut data = samples(
            &Hmm::new(topology.clone(), gaussians.clone()).unwrap(),
            6,
            30,
        );
        data.retain(|frames| {
            topology
                .log_likelihood(&DMatrix::zeros(count, frames.ncols()))
                .is_ok()
        });
        if data.is_empty() {
            continue;
        }
        checked += 1;
        let mixtures = GaussianMixtures::singletons(gaussians.clone())
            .unwrap()
            .split(2, seed)
            .unwrap();
        let full = FullGaussians::try_from(mixtures.components()).unwrap();
        check(
            &topology,
            Mixtures::new(full, mixtures.weights().to_vec()).unwrap(),
            &data,
        );
        check(
            &topology,
            FullGaussians::try_from(&gaussians).unwrap(),
            &data,
        );
        check(&topology, mixtures, &data);
        check(&topology, gaussians, &data);
        let symbols: Vec<_> = data
            .iter()
            .map(|frames| frames.rows(0, 1).map(|x| x.abs().floor().min(3.0)))
            .collect();
        check(
            &topology,
            Categorical::random(count, 4, seed).unwrap(),
            &symbols,
        );
    }
    assert!(checked > 20);
}

#[test]
fn wholly_labelled_sequences_give_the_counts() {
    let (sales, days) = (
        Categorical::frames(&[0, 0, 1, 2, 2, 0]),
        states(&[0, 0, 0, 1, 1, 0]),
    );
    for method in [Method::BaumWelch, Method::Viterbi] {
        let mut hmm = weather();
        let report = hmm
            .train(
                [Sequence::labelled(&sales, &days)],
                &Training {
                    method,
                    ..Training::default()
                },
            )
            .unwrap();
        assert_eq!(
            (report.stop, report.log_likelihoods.len()),
            (Stop::Converged, 3)
        );
        assert_all_close(
            &probabilities(hmm.topology()),
            &[1.0, 0.0, 2.0 / 3.0, 1.0 / 3.0, 0.5, 0.5],
            1e-14,
        );
        assert_all_close(
            &hmm.emissions().probabilities().concat(),
            &[0.75, 0.25, 0.0, 0.0, 0.0, 1.0],
            1e-14,
        );
    }
    let mut hmm = weather();
    hmm.train(
        [Sequence::labelled(&sales, &days)],
        &Training {
            arc_pseudo_count: 1.0,
            ..Training::default()
        },
    )
    .unwrap();
    assert_all_close(
        &probabilities(hmm.topology())[..4],
        &[2.0 / 3.0, 1.0 / 3.0, 0.6, 0.4],
        1e-14,
    );
    let with_counts = |pseudo_counts: &[f64]| {
        let training = Training {
            pseudo_counts: pseudo_counts.to_vec(),
            ..Training::default()
        };
        let mut hmm = weather();
        (hmm.train([Sequence::labelled(&sales, &days)], &training))
            .map(|_| probabilities(hmm.topology()))
    };
    assert_all_close(
        &with_counts(&[0.0, 3.0, 0.0, 2.0, 2.0, 0.0]).unwrap(),
        &[0.25, 0.75, 0.4, 0.6, 0.75, 0.25],
        1e-14,
    );
    assert!(with_counts(&[1.0]).is_err() && with_counts(&[-1.0; 6]).is_err());
}

#[test]
fn partial_labels_rule_out_states_and_nothing_else() {
    // Long enough to be scored in blocks, of which only some have labels.
    let hmm = three_states();
    let frames = hmm.sample(40_000, 0).unwrap().0;
    let sequence = Sequence::new(&frames)
        .label(30_000..33_000, states(&[0, 2]))
        .label(5..6, states(&[1]));
    let mut statistics = hmm.statistics();
    hmm.accumulate(&mut statistics, sequence, Method::BaumWelch)
        .unwrap();
    let mut scores = hmm.emissions().log_likelihoods(&frames).unwrap();
    scores
        .view_mut((1, 30_000), (1, 3000))
        .fill(f64::NEG_INFINITY);
    (scores[(0, 5)], scores[(2, 5)]) = (f64::NEG_INFINITY, f64::NEG_INFINITY);
    let expected = hmm.topology().posteriors(&scores).unwrap();
    assert_close(statistics.log_likelihood(), expected.log_likelihood, 1e-14);
    let mut updated = hmm.clone();
    updated.update(&statistics, &Training::default()).unwrap();
    let means =
        (&expected.states * frames.transpose()).component_div(&expected.states.column_sum());
    assert_all_close(
        updated.emissions().means().as_slice(),
        means.as_slice(),
        1e-11,
    );
}

#[test]
fn tied_arcs_pool_their_counts_and_frozen_arcs_stay() {
    // The arcs: start; stay, next and skip for states 0 and 1; stay and next for states 2 and 3.
    let mut builder = Topology::left_to_right_with_skips(0..4, 0.5, 0.25)
        .unwrap()
        .to_builder();
    builder.tie([1, 4, 7].map(ArcId::new));
    builder.freeze(ArcId::new(9));
    let counts = [1.0, 6.0, 3.0, 1.0, 2.0, 0.0, 2.0, 4.0, 2.0, 50.0, 1.0];
    let found = builder.build().unwrap().reestimated(&counts).unwrap();
    assert_all_close(
        &probabilities(&found),
        &[1.0, 0.6, 0.3, 0.1, 0.6, 0.0, 0.4, 0.6, 0.4, 0.5, 0.5],
        1e-15,
    );
}

#[test]
fn emissions_tied_across_models_pool_their_frames() {
    let mut words = [[0, 1], [1, 2]].map(|sounds| Topology::left_to_right(sounds, 0.5).unwrap());
    let mut sounds = unit_gaussians(&[0.0, 100.0, 200.0]);
    let (first, second) = (row(&[1.0, 1.0, 1.0, 101.0]), row(&[103.0, 105.0, 199.0]));
    let data = [Sequence::new(&first), Sequence::new(&second).of_topology(1)];
    train_tied(&mut words, &mut sounds, &data, &iterations(1), |_| ()).unwrap();
    assert_all_close(sounds.means().as_slice(), &[1.0, 103.0, 199.0], 1e-13);
    let stays = words.map(|word| word.probability(StateId::new(0), StateId::new(0)));
    assert_all_close(&stays, &[2.0 / 3.0, 0.5], 1e-13);
}

#[test]
fn adaptation_moves_means_by_their_share_of_frames() {
    let hmm = Hmm::new(
        Topology::ergodic(0..2).unwrap(),
        unit_gaussians(&[0.0, 50.0]),
    )
    .unwrap();
    let adapted = hmm
        .adapted([&row(&[2.0, 2.0, 2.0, 54.0])], &Update::adapt_means(3.0))
        .unwrap();
    assert_all_close(adapted.emissions().means().as_slice(), &[1.0, 51.0], 1e-13);
    assert_eq!(adapted.topology(), hmm.topology());
}

#[test]
fn neither_threads_nor_merging_by_hand_change_the_result() {
    let data = samples(&three_states(), 50, 100);
    let train = || {
        let mut hmm = three_states();
        hmm.train(&data, &iterations(1)).map(|_| hmm).unwrap()
    };
    let trained = with_threads(1, train);
    assert_eq!(trained, with_threads(3, train));

    let mut hmm = three_states();
    let mut all = hmm.statistics();
    for frames in &data {
        let mut one = hmm.statistics();
        hmm.accumulate(&mut one, frames, Method::BaumWelch).unwrap();
        hmm.merge(&mut all, one).unwrap();
    }
    hmm.update(&all, &Training::default()).unwrap();
    assert_all_close(
        &probabilities(hmm.topology()),
        &probabilities(trained.topology()),
        1e-13,
    );
    assert_all_close(
        hmm.emissions().variances().as_slice(),
        trained.emissions().variances().as_slice(),
        1e-13,
    );
}

#[test]
fn one_long_sequence_trains_alike_on_any_number_of_threads_and_as_the_textbook() {
    let means = DMatrix::from_fn(8, 5, |row, state| ((row + 1) * (state + 2)) as f64 % 1.7);
    let gaussians = DiagonalGaussians::new(means, DMatrix::repeat(8, 5, 1.0)).unwrap();
    let ring = (0..5).map(|from| {
        std::array::from_fn::<_, 5, _>(|to| [0.9, 0.1, 0.0, 0.0, 0.0][(5 + to - from) % 5])
    });
    let ring = Topology::from_rows(&[0.2; 5], &ring.collect::<Vec<_>>()).unwrap();
    for topology in [Topology::ergodic(0..5).unwrap(), ring] {
        let start = Hmm::new(topology, gaussians.clone()).unwrap();
        let frames = start.sample(27_001, 1).unwrap().0;
        let train = || {
            let mut hmm = start.clone();
            hmm.train([&frames], &iterations(1)).map(|_| hmm).unwrap()
        };
        let trained = with_threads(1, train);
        assert_eq!(trained, with_threads(3, train));
        let expected = textbook::baum_welch(&start, [&frames]).unwrap();
        for part in [DiagonalGaussians::means, DiagonalGaussians::variances] {
            let [found, expected] =
                [&trained, &expected].map(|hmm| part(hmm.emissions()).as_slice());
            assert_all_close(found, expected, 1e-7);
        }
    }
}

#[test]
fn an_iteration_equals_the_textbook() {
    let mut hmm = three_states();
    let data = samples(&hmm, 3, 60);
    let expected = textbook::baum_welch(&hmm, &data).unwrap();
    hmm.train(&data, &iterations(1)).unwrap();
    let values = |hmm: &Hmm<DiagonalGaussians>| -> Vec<f64> {
        hmm.parameters()
            .unwrap()
            .into_iter()
            .map(|(_, value)| value)
            .collect()
    };
    assert_all_close(&values(&hmm), &values(&expected), 1e-11);
}
