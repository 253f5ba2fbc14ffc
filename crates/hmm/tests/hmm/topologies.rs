//! Building, standard shapes and composition.

use birdsong_hmm::nalgebra::DMatrix;
use birdsong_hmm::{ArcId, Error, StateId, Topology, TopologyBuilder};

use crate::support::*;

/// The probabilities of lasting 1, 2 and up to `longest` frames.
fn lengths(topology: &Topology, longest: usize) -> Vec<f64> {
    let certain = |frames| DMatrix::zeros(topology.emission_count(), frames);
    (1..=longest)
        .map(|frames| {
            topology
                .log_likelihood(&certain(frames))
                .map_or(0.0, f64::exp)
        })
        .collect()
}

fn frames(count: usize) -> Topology {
    Topology::left_to_right(0..count, 0.0).unwrap()
}

#[test]
fn ready_shapes_last_as_long_as_they_should() {
    let check = |topology: Result<Topology, Error>, expected: &[f64]| {
        assert_all_close(
            &lengths(&topology.unwrap(), expected.len()),
            expected,
            1e-14,
        );
    };
    check(
        Topology::left_to_right(0..2, 0.5),
        &[0.0, 0.25, 0.25, 0.1875],
    );
    check(
        Topology::left_to_right_with_skips(0..3, 0.0, 0.3),
        &[0.0, 0.3, 0.7, 0.0],
    );
    check(
        Topology::complete_left_to_right(0..2, 0.0),
        &[0.5, 1.0 / 6.0, 0.0],
    );
    check(Topology::dtw_ferguson([0]), &[0.25, 0.25, 0.25, 0.25, 0.0]);
    check(Topology::ergodic(0..3), &[1.0, 1.0]);
    check(
        Topology::ergodic(0..3).unwrap().with_exit(0.25),
        &[0.25, 0.1875],
    );
}

#[test]
fn the_dtw_shapes_allow_half_to_double_the_tempo() {
    for (topology, shortest, longest) in [
        (Topology::dtw(0..9), 5, 18),
        (Topology::dtw_ferguson(0..4), 4, 16),
    ] {
        let lengths = lengths(&topology.unwrap(), 20);
        assert!((1..=20).all(|frames| (lengths[frames - 1] > 0.0) == (shortest..=longest).contains(&frames)));
    }
}

#[test]
fn composition_combines_lengths() {
    let (one, two) = (frames(1), frames(2));
    let either = Topology::choice([(&one, 0.3), (&two, 0.7)]).unwrap();
    assert_all_close(&lengths(&either, 3), &[0.3, 0.7, 0.0], 1e-14);
    let both = Topology::sequence([&either, &two.optional(0.4).unwrap()]).unwrap();
    assert_all_close(&lengths(&both, 5), &[0.18, 0.42, 0.12, 0.28, 0.0], 1e-14);
    assert_all_close(
        &lengths(&two.repeated(0.25).unwrap(), 4),
        &[0.0, 0.75, 0.0, 0.1875],
        1e-14,
    );
}

#[test]
fn a_loop_of_something_that_can_be_empty_takes_a_frame_each_round() {
    let maybe = frames(1).optional(0.5).unwrap();
    let round = Topology::sequence([&maybe, &maybe]).unwrap();
    // A round that is not empty has one frame with probability 2/3, and two with 1/3.
    let expected = [0.6 * 2.0 / 3.0, 0.6 / 3.0 + 0.4 * 0.6 * 4.0 / 9.0];
    let looped = round.repeated(0.4).unwrap();
    assert_all_close(&lengths(&looped, 2), &expected, 1e-14);
    assert_close(
        lengths(&looped.optional(0.5).unwrap().repeated(0.2).unwrap(), 150)
            .iter()
            .sum(),
        1.0,
        1e-12,
    );
    assert!(matches!(
        frames(1).optional(0.0).unwrap().repeated(0.5),
        Err(Error::Empty(_))
    ));
}

#[test]
fn embedding_keeps_ties_and_frozen_arcs() {
    let mut part = Topology::left_to_right(0..3, 0.5).unwrap().to_builder();
    part.tie([1, 3].map(ArcId::new));
    part.freeze(ArcId::new(3));
    let part = part.build().unwrap();
    let whole = Topology::sequence([&frames(1), &part]).unwrap();
    let special: Vec<_> = whole.arcs().iter().filter(|arc| arc.frozen).collect();
    assert_eq!(
        special.iter().map(|arc| arc.from).collect::<Vec<_>>(),
        states(&[3, 4])
    );
    assert!(
        special
            .iter()
            .all(|arc| &whole.arcs()[arc.tied_to.unwrap().index()] == special[0])
    );
}

#[test]
fn faulty_graphs_are_refused() {
    let state = StateId::new(0);
    let error = |edit: &dyn Fn(&mut TopologyBuilder) -> ArcId| {
        let mut builder = Topology::left_to_right([0], 0.5).unwrap().to_builder();
        edit(&mut builder);
        builder.build().unwrap_err()
    };
    assert_eq!(
        error(&|b| b.arc(state, state, 0.25)),
        Error::ArcSum { state, sum: 1.25 }
    );
    assert!(matches!(
        error(&|b| b.arc(state, state, f64::NAN)),
        Error::OutOfRange { .. }
    ));
    assert!(matches!(
        error(&|b| b.arc(state, StateId::new(7), 0.0)),
        Error::Unknown { index: 7, .. }
    ));
    assert!(matches!(
        error(&|b| b.arc(state, StateId::START, 0.0)),
        Error::MisplacedArc { .. }
    ));

    assert_eq!(
        Topology::builder().build(),
        Err(Error::Empty("emitting states"))
    );
    assert_eq!(
        Topology::ergodic(0..2).unwrap().optional(0.5),
        Err(Error::NoExit)
    );
    assert!(matches!(
        Topology::ergodic(0..100_000),
        Err(Error::TooLarge { .. })
    ));
    assert!(matches!(
        Topology::left_to_right(0..usize::MAX, 0.5),
        Err(Error::TooLarge { .. })
    ));
    assert!(matches!(
        Topology::left_to_right([usize::MAX], 0.5),
        Err(Error::TooLarge { .. })
    ));
}

#[test]
fn ties_that_cannot_hold_are_refused() {
    let tied = |self_loop: f64, ties: &[[usize; 2]]| {
        let mut builder = Topology::left_to_right(0..3, self_loop)
            .unwrap()
            .to_builder();
        ties.iter().for_each(|tie| builder.tie(tie.map(ArcId::new)));
        builder.build()
    };
    assert!(tied(0.6, &[[1, 3], [3, 5]]).is_ok());
    assert!(matches!(
        tied(0.6, &[[1, 4]]),
        Err(Error::InconsistentTie(_))
    ));
    assert!(matches!(
        tied(0.5, &[[1, 3], [4, 6]]),
        Err(Error::InconsistentTie(_))
    ));
    assert!(matches!(tied(0.5, &[[1, 99]]), Err(Error::Unknown { .. })));
}

#[test]
fn graphviz_shows_every_state_and_arc() {
    let dot = Topology::left_to_right([4], 0.25)
        .unwrap()
        .optional(0.5)
        .unwrap()
        .to_dot();
    assert!(dot.starts_with("digraph") && dot.ends_with("}\n"));
    for line in [
        "s0 [shape=circle, label=\"0\\ne4\"]",
        "s1 [shape=point]",
        "s0 -> s0 [label=\"0.250\"]",
        "start -> end",
    ] {
        assert!(dot.contains(line), "{dot}");
    }
    assert_eq!(dot.matches("->").count(), 6);
}
