//! Bad requests and bad input get an error that says why.

use std::fmt::Debug;

use birdsong_duration::{
    Duration, DurationTraining, Family, Node, Result, SegmentModel, Sigma, Training, Variance,
};
use nalgebra::DMatrix;

#[track_caller]
fn assert_refused<T: Debug>(result: Result<T>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

fn note() -> Duration {
    Duration::self_loop(3.0).unwrap()
}

#[test]
fn an_impossible_duration_gives_the_range_that_is_possible() {
    assert_refused(Duration::csdm(10.0, Variance(91.0)), "only 0.0 to 90.0");
    assert_refused(Duration::csdm(2.5, Variance(0.1)), "only 0.625 to 3.75");
    assert_refused(Duration::csdm_with_states(10.5, 11), "only 1.0 to 10.0");
    assert_refused(Duration::compounded(0.75, 5), "only 1.0 to 4.0");
    assert_refused(
        Duration::csdm_at_rate(10.0, 300.0, 200.0),
        "only 0.0 to 200.0",
    );
    assert_refused(
        Duration::extended_csdm(10.0, Variance(4.0), 20),
        "only 5.0 to",
    );
    assert_refused(
        Duration::extended_csdm(10.0, Variance(4.0), 5),
        "only 10.0 to",
    );
    assert_refused(
        Duration::extended_csdm(10.0, Variance(4.0), 0),
        "only 1.0 to",
    );
    assert_refused(Duration::self_loop(0.5), "only 1.0 to");
    assert_refused(Duration::gaussian(1e8, Sigma(10.0)), "limit of 100000");
    assert_refused(Duration::ferguson(&[0.0, 1.0], 1.0), "self-loop");
    for weights in [&[][..], &[1.0], &[0.0, 0.0], &[1.0, 0.0]] {
        assert_refused(Duration::ferguson(weights, 0.0), "some weight");
    }
}

#[test]
fn no_constructor_lets_a_bad_number_through() {
    for bad in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -1.0, f64::MAX] {
        for family in Family::ALL {
            assert!(Duration::nearest(family, bad, Sigma(1.0)).is_err());
            assert!(Duration::nearest(family, 10.0, Sigma(bad)).is_err());
        }
        let results = [
            Duration::gaussian(10.0, Sigma(bad)),
            Duration::csdm(10.0, Variance(bad)),
            Duration::csdm_at_rate(10.0, bad, 200.0),
            Duration::csdm_at_rate(10.0, 20.0, bad),
            Duration::compounded(bad, 2),
            Duration::extended_csdm(10.0, Variance(bad), 20),
            Duration::ferguson(&[0.0, 1.0, bad], 0.0),
            Duration::ferguson(&[0.0, 1.0], bad),
        ];
        assert!(results.iter().all(Result::is_err), "{bad}: {results:?}");
    }
}

#[test]
fn a_bad_graph_names_its_fault() {
    let (one, unknown) = (Node::Segment(0), Node::Junction(0));
    let build = |duration: Duration, arcs: &[(Node, Node, f64)]| {
        let mut builder = SegmentModel::builder();
        builder.segment(0, duration);
        builder.arc(Node::Start, one, 1.0);
        for &(from, to, probability) in arcs {
            builder.arc(from, to, probability);
        }
        builder.build()
    };
    assert_refused(
        build(note(), &[(one, Node::End, 0.5)]),
        "segment 0 add up to 0.5",
    );
    assert_refused(build(note(), &[(one, Node::End, f64::NAN)]), "NaN");
    assert_refused(
        build(note(), &[(one, unknown, 1.0)]),
        "junction 0 does not exist",
    );
    assert_refused(build(note(), &[(one, Node::Start, 1.0)]), "to the start");
    assert_refused(build(note(), &[]), "add up to 0");
    assert_refused(SegmentModel::chain([]), "at least one segment");
    assert_refused(SegmentModel::chain([(usize::MAX, note())]), "emissions");
    assert_refused(
        SegmentModel::chain(vec![(0, Duration::gaussian(9e4, Sigma(10.0)).unwrap()); 30]),
        "states",
    );

    let looped = [(one, one, 0.5), (one, Node::End, 0.5)];
    let skippable = Duration::extended_csdm(10.0, Variance(10.0), 20).unwrap();
    assert_refused(
        build(skippable.clone(), &looped),
        "a loop through segment 0",
    );
    assert!(build(skippable.without_skip(), &looped).is_ok());
}

#[test]
fn bad_log_likelihoods_are_refused_by_every_algorithm() {
    let model = SegmentModel::chain([(0, note()), (1, note())]).unwrap();
    let with = |value: f64| DMatrix::from_fn(2, 9, |_, frame| if frame == 7 { value } else { 0.0 });
    for (logs, words) in [
        (with(f64::NAN), "frame 7"),
        (with(f64::INFINITY), "frame 7"),
        (with(f64::NEG_INFINITY), "these 9 frames"),
        (DMatrix::zeros(2, 1), "these 1 frames"),
        (DMatrix::zeros(2, 0), "these 0 frames"),
        (DMatrix::zeros(1, 9), "no emission 1"),
    ] {
        assert_refused(model.log_likelihood(&logs), words);
        assert_refused(model.posteriors(&logs), words);
        assert_refused(model.viterbi(&logs), words);
    }
    assert_refused(model.posteriors(&with(-1e30)), "the log-likelihood");
}

#[test]
fn counts_belong_to_their_model_and_options() {
    let model = SegmentModel::chain([(0, note())]).unwrap();
    let other = SegmentModel::chain([(0, note()), (0, note())]).unwrap();
    let (frozen, free) = (
        Training::default(),
        Training {
            durations: DurationTraining::Free,
            ..Training::default()
        },
    );
    let mut counts = model.statistics(&frozen);
    assert_refused(
        other.accumulate(&mut counts, &DMatrix::zeros(1, 4), |_, _| ()),
        "not gathered",
    );
    assert_refused(counts.merge(&other.statistics(&frozen)), "not gathered");
    assert_refused(model.updated(&counts, &free), "not gathered");
    assert_refused(
        model.updated(
            &counts,
            &Training {
                frozen_durations: vec![1],
                ..frozen
            },
        ),
        "segment 1",
    );
}
