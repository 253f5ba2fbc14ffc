//! Published values, and laws that the algorithms must obey.

use birdsong_hmm::textbook::{self, log_add};
use birdsong_hmm::{Categorical, Hmm, Topology};

use crate::support::*;

#[test]
fn the_weather_example_gives_the_reference_values() {
    let sales = Categorical::frames(&[2, 2, 0, 0, 2]);
    assert_close(
        weather().log_likelihood(&sales).unwrap().exp(),
        0.005_241_25,
        1e-8,
    );
    let path = weather().viterbi(&sales).unwrap();
    assert_eq!(path.states, states(&[1, 1, 0, 0, 1]));
    assert_close(path.log_probability.exp(), 0.002_133_734_4, 1e-15);
    assert_eq!(
        path.runs().map(|(_, frames)| frames).collect::<Vec<_>>(),
        [0..2, 2..4, 4..5]
    );
}

#[test]
fn forward_equals_backward_at_every_frame() {
    let topology = Topology::left_to_right_with_skips(0..12, 0.6, 0.1).unwrap();
    let scores = random_scores(&mut rng(3), &topology, 60, 2000.0);
    let both = topology.forward(&scores).unwrap() + topology.backward(&scores).unwrap();
    for column in both.column_iter() {
        assert_close(
            column.iter().copied().reduce(log_add).unwrap(),
            topology.log_likelihood(&scores).unwrap(),
            1e-13,
        );
    }
}

#[test]
fn the_probabilities_of_all_sequences_sum_to_one() {
    let hmm = Hmm::new(
        Topology::dtw(0..3).unwrap(),
        Categorical::random(3, 2, 4).unwrap(),
    )
    .unwrap();
    let sequences = (1..=7).flat_map(|length| {
        (0..1 << length).map(move |bits| (0..length).map(|t| bits >> t & 1).collect::<Vec<usize>>())
    });
    let total: f64 = sequences
        .filter_map(|symbols| hmm.log_likelihood(&Categorical::frames(&symbols)).ok())
        .map(f64::exp)
        .sum();
    assert_close(total, 1.0, 1e-13);
}

#[test]
fn the_filter_follows_forward_frame_by_frame() {
    for seed in 0..20 {
        let rng = &mut rng(seed);
        let topology = random_topology(rng, 12, 0.3);
        let scores = random_scores(rng, &topology, 15, 900.0);
        let forward = textbook::forward(&topology, &scores).unwrap();
        let mut filter = topology.filter();
        for (t, alphas) in forward.column_iter().enumerate() {
            assert!(
                filter
                    .push(&scores.column(t).map(|_| f64::NEG_INFINITY))
                    .is_err()
            );
            filter.push(&scores.column(t)).unwrap();
            let total = alphas.iter().copied().reduce(log_add).unwrap();
            assert_close(filter.log_likelihood(), total, 1e-12);
            assert_all_close(
                &filter.probabilities(),
                alphas.map(|log| (log - total).exp()).as_slice(),
                1e-9,
            );
        }
        let mut at_once = topology.filter();
        at_once.push(&scores).unwrap();
        assert_eq!(
            (at_once.frame_count(), at_once.probabilities()),
            (15, filter.probabilities())
        );
    }
}
