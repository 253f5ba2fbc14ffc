//! Faults that users of other HMM libraries report.

use birdsong_hmm::nalgebra::DMatrix;
use birdsong_hmm::*;

use crate::support::*;

fn wavy(length: usize) -> Vec<f64> {
    (0..length).map(|t| (t as f64).sin()).collect()
}

#[test]
fn a_state_that_gets_no_frames_is_kept_and_reported() {
    let mut hmm = Hmm::new(
        Topology::ergodic(0..2).unwrap(),
        unit_gaussians(&[0.0, 1e4]),
    )
    .unwrap();
    let report = hmm.train([&row(&wavy(50))], &Training::default()).unwrap();
    let idle = StateId::new(1);
    assert_eq!(
        report.to_string(),
        "converged at iteration 3; starved emissions: [1]; unused states: 1"
    );
    assert_eq!(report.unused_states, [(0, idle)]);
    assert_eq!(
        (hmm.emissions().means()[1], hmm.emissions().variances()[1]),
        (1e4, 1.0)
    );
    assert_eq!(hmm.topology().probability(idle, idle), 0.5);
}

#[test]
fn data_constant_over_a_stretch_is_floored_in_any_units() {
    for unit in [1e-12, 1.0, 1e12] {
        let frames = row(&[wavy(60), vec![7.0; 60]].concat()) * unit;
        let start = DiagonalGaussians::flat_start(2, [&frames]).unwrap();
        let floor = 1e-6 * start.variances()[0];
        let mut hmm = Hmm::new(Topology::left_to_right(0..2, 0.9).unwrap(), start).unwrap();
        let report = hmm.train([&frames], &Training::default()).unwrap();
        assert_never_falls(&report);
        assert_eq!(
            (report.stop, report.emissions.floored),
            (Stop::Converged, vec![1])
        );
        assert_close(hmm.emissions().variances()[1] / floor, 1.0, 1e-9);
        assert_close(hmm.emissions().variances()[0] / (unit * unit), 0.5, 0.01);
    }
}

#[test]
fn a_dimension_that_never_varies_does_not_hide_the_others() {
    let frames = DMatrix::from_fn(2, 80, |d, t| {
        if d == 0 {
            0.1
        } else {
            (t / 40 * 9) as f64 + (t as f64).sin()
        }
    });
    let start = DiagonalGaussians::from_kmeans(&KMeans::new(2), [&frames]).unwrap();
    let mut hmm = Hmm::new(Topology::ergodic(0..2).unwrap(), start).unwrap();
    assert_eq!(
        hmm.train([&frames], &Training::default()).unwrap().stop,
        Stop::Converged
    );
    assert_eq!(
        hmm.viterbi(&frames)
            .unwrap()
            .runs()
            .map(|run| run.1)
            .collect::<Vec<_>>(),
        [0..40, 40..80]
    );
}

#[test]
fn full_covariances_on_too_few_frames_stay_positive_definite() {
    let frames = DMatrix::from_fn(10, 6, |d, t| {
        ((d * d + 3 * t * (d + 1)) as f64).sin() * 10f64.powi(d as i32 - 5)
    });
    let start =
        FullGaussians::try_from(&DiagonalGaussians::flat_start(2, [&frames]).unwrap()).unwrap();
    let mut hmm = Hmm::new(Topology::left_to_right(0..2, 0.5).unwrap(), start).unwrap();
    let report = hmm.train([&frames], &Training::default()).unwrap();
    assert_eq!(
        (report.stop, report.emissions.floored),
        (Stop::Converged, vec![0, 1])
    );
    assert!(
        hmm.log_likelihood(&frames.add_scalar(1.0))
            .unwrap()
            .is_finite()
    );
}

#[test]
fn a_sequence_that_cannot_reach_the_end_is_named() {
    let mut hmm = Hmm::new(
        Topology::left_to_right(0..3, 0.5).unwrap(),
        unit_gaussians(&[0.0; 3]),
    )
    .unwrap();
    let (before, short, cause) = (hmm.clone(), row(&wavy(2)), Error::Impossible { frames: 2 });
    assert_eq!(hmm.log_likelihood(&short), Err(cause.clone()));
    let error = hmm
        .train([&row(&wavy(9)), &short], &Training::default())
        .unwrap_err();
    assert_eq!(
        error,
        Error::InSequence {
            index: 1,
            cause: Box::new(cause)
        }
    );
    assert_eq!(hmm, before);
}

#[test]
fn a_cycle_of_null_states_is_refused_by_name() {
    let mut builder = Topology::builder();
    let (sound, after, first, second) = (
        builder.emitting(0),
        builder.null(),
        builder.null(),
        builder.null(),
    );
    for (from, to) in [
        (StateId::START, sound),
        (sound, first),
        (first, second),
        (after, StateId::END),
    ] {
        builder.arc(from, to, 1.0);
    }
    builder.arc(second, first, 0.5);
    builder.arc(second, after, 0.5);
    assert!(
        matches!(builder.build(), Err(Error::NullCycle(state)) if state == first || state == second)
    );
}

#[test]
fn nan_in_the_input_is_located() {
    let mut hmm = Hmm::new(
        Topology::ergodic(0..2).unwrap(),
        unit_gaussians(&[0.0, 1.0]),
    )
    .unwrap();
    for bad in [f64::NAN, f64::INFINITY, 1e300] {
        let frames = row(&[0.0, 1.0, bad]);
        let located = |error: Error| {
            assert!(
                matches!(
                    error,
                    Error::BadFrame {
                        frame: 2,
                        row: 0,
                        ..
                    }
                ),
                "{error}"
            )
        };
        located(hmm.log_likelihood(&frames).unwrap_err());
        located(hmm.viterbi(&frames).unwrap_err());
        located(KMeans::new(2).fit(&frames).unwrap_err());
        located(GmmTraining::new(2).fit(&frames).unwrap_err());
        located(weather().posteriors(&frames).unwrap_err());
        located(
            Topology::ergodic([0])
                .unwrap()
                .log_likelihood(&frames)
                .unwrap_err(),
        );
        assert!(
            hmm.train([&frames], &Training::default())
                .unwrap_err()
                .to_string()
                .starts_with("sequence 0: frame 2")
        );
    }
}

#[test]
fn frames_of_the_wrong_shape_or_kind_are_refused() {
    let hmm = weather();
    assert_eq!(
        hmm.log_likelihood(&DMatrix::zeros(1, 0)),
        Err(Error::Empty("frames"))
    );
    assert!(matches!(
        hmm.viterbi(&DMatrix::zeros(5, 1)),
        Err(Error::Mismatch { .. })
    ));
    for symbol in [3.0, -1.0, 0.5] {
        assert!(matches!(
            hmm.viterbi(&row(&[symbol])),
            Err(Error::BadFrame { .. })
        ));
    }
    assert!(matches!(
        hmm.topology().viterbi(&row(&[0.0])),
        Err(Error::Unknown { .. })
    ));
    assert!(matches!(
        Hmm::new(Topology::ergodic(0..3).unwrap(), unit_gaussians(&[0.0])),
        Err(Error::Unknown { .. })
    ));
    assert!(matches!(
        hmm.topology().posteriors(&DMatrix::repeat(2, 2, -1e30)),
        Err(Error::OutOfRange { .. })
    ));
}

#[test]
fn labels_that_do_not_fit_are_refused() {
    let (hmm, frames) = (weather(), row(&[0.0; 4]));
    let refusal = |sequence: Sequence<'_>| {
        hmm.accumulate(&mut hmm.statistics(), sequence, Method::BaumWelch)
            .unwrap_err()
    };
    let plain = || Sequence::new(&frames);
    assert!(matches!(
        refusal(Sequence::labelled(&frames, &states(&[0; 3]))),
        Error::Mismatch { .. }
    ));
    assert!(matches!(
        refusal(plain().label(2..5, states(&[0]))),
        Error::Unknown { .. }
    ));
    assert!(matches!(
        refusal(plain().label(2..4, states(&[0])).label(0..3, states(&[1]))),
        Error::OutOfRange { .. }
    ));
    assert_eq!(
        refusal(plain().label(0..1, [StateId::END])),
        Error::NotEmitting(StateId::END)
    );
    assert!(matches!(
        refusal(plain().of_topology(1)),
        Error::Unknown { .. }
    ));
}

/// A user's own emission, a unit Gaussian, whose update goes `step` times as far as it should.
#[derive(Clone, Debug, PartialEq)]
struct Stepping {
    mean: f64,
    step: f64,
}

impl Emissions for Stepping {
    fn count(&self) -> usize {
        1
    }

    fn dimensions(&self) -> usize {
        1
    }

    fn score(&self, frames: Frames<'_>, out: &mut [f64]) {
        out.iter_mut()
            .zip(frames.iter())
            .for_each(|(out, x)| *out = -0.5 * (x - self.mean).powi(2));
    }
}

impl Trainable for Stepping {
    type Accumulator = Vec<f64>;

    fn accumulator(&self) -> Vec<f64> {
        Vec::new()
    }

    fn accumulate(&self, seen: &mut Vec<f64>, frames: Frames<'_>, _weights: &[f64]) {
        seen.extend(frames.iter());
    }

    fn merge(&self, seen: &mut Vec<f64>, other: Vec<f64>) -> Result<()> {
        seen.extend(other);
        Ok(())
    }

    fn update(&mut self, seen: &Vec<f64>, _options: &Update) -> Result<UpdateReport> {
        self.mean += self.step * (row(seen).mean() - self.mean);
        Ok(UpdateReport::default())
    }
}

#[test]
fn a_fall_in_likelihood_is_not_called_convergence() {
    let train = |step: f64, max_iterations: usize| {
        let mut hmm = Hmm::new(
            Topology::ergodic([0]).unwrap(),
            Stepping { mean: 0.0, step },
        )
        .unwrap();
        let report = hmm
            .train(
                [&row(&[1.0, 3.0])],
                &Training {
                    max_iterations,
                    ..Training::default()
                },
            )
            .unwrap();
        (report.stop, hmm.emissions().mean)
    };
    assert_eq!(train(1.0, 9), (Stop::Converged, 2.0));
    assert_eq!(train(0.5, 2), (Stop::IterationLimit, 1.5));
    assert_eq!(train(2.000_001, 9), (Stop::LikelihoodFell, 0.0));
}
