//! What a semi-Markov model shares with the other kinds: fits, labels, filters and ranked paths.

use approx::assert_relative_eq;
use birdsong_duration::{Censoring, Duration, Hsmm, SegmentModel, Sigma, Training, textbook};
use birdsong_hmm::{
    DiagonalGaussians, Dynamics, Fitting, Method, Model, Parameters, Sequence, StateId,
    Transitions, VaryingHmm, frames,
};
use nalgebra::DMatrix;

use crate::censoring::{free, levels};

fn hsmm<const N: usize>(
    durations: [birdsong_duration::Result<Duration>; N],
    means: [f64; N],
) -> Hsmm<DiagonalGaussians> {
    let visits = SegmentModel::ergodic(durations.map(Result::unwrap)).unwrap();
    Hsmm::new(visits, levels(&means, 1.0)).unwrap()
}

fn mean_durations(model: &Hsmm<DiagonalGaussians>) -> Vec<f64> {
    let segments = model.segment_model().segments().iter();
    let mut means = Vec::from_iter(segments.map(|segment| segment.duration.mean()));
    means.sort_by(f64::total_cmp);
    means
}

#[test]
fn visits_of_one_length_are_fitted_with_no_floor() {
    let frames = frames::from_values(
        (0..200).map(|t| f64::from(t % 5 / 2).min(1.0) * 9.0 + f64::from(t).sin()),
    );
    for duration in [Duration::gamma, Duration::log_normal, Duration::gaussian] {
        let blank = hsmm([(); 2].map(|()| duration(5.0, Sigma(2.0))), [0.0; 2]);
        let fitting = Fitting {
            starts: 3,
            tolerance: 1e-7,
            ..Fitting::default()
        };
        let fit = blank.fit([&frames], &fitting).unwrap();
        assert_relative_eq!(
            &mean_durations(&fit.model)[..],
            &[2.0, 3.0][..],
            epsilon = 1e-3
        );
        assert!(fit.durations.floored.is_empty());
    }
}

#[test]
fn the_parameter_called_the_mean_is_the_mean() {
    for duration in [
        Duration::gamma(10.09, Sigma(4.0)),
        Duration::negative_binomial(10.09, Sigma(4.0)),
    ] {
        let (name, value) = duration.unwrap().parameters().unwrap().remove(0);
        assert_eq!(name, "mean");
        assert_relative_eq!(value, 10.09, epsilon = 1e-6);
    }
}

#[test]
fn the_standard_error_of_a_mean_duration_is_that_of_a_sample_mean() {
    let kinds = [
        Duration::gamma(8.0, Sigma(3.0)),
        Duration::negative_binomial(8.0, Sigma(4.0)),
        Duration::gaussian(8.0, Sigma(1.5)),
        Duration::csdm(8.0, Sigma(3.0)),
        Duration::self_loop(8.0),
    ];
    for kind in kinds {
        let truth = hsmm([kind, Duration::poisson(4.0)], [0.0, 30.0]);
        let (frames, visits) = truth.sample(1500, 0).unwrap();
        let fitted = truth.fit([&frames], &from_here()).unwrap().model;
        let estimates = fitted.standard_errors([&frames]).unwrap();
        let first = estimates
            .iter()
            .find(|one| one.name.starts_with("duration[0]"))
            .unwrap();
        let duration = &fitted.segment_model().segments()[0].duration;
        // A loop α gives a mean in proportion to 1 / (1 − α).
        let slope = if first.name.ends_with("self_loop") {
            duration.mean() / (1.0 - first.value)
        } else {
            1.0
        };
        let expected = duration.sigma() / (visits.len() as f64 / 2.0).sqrt();
        assert_relative_eq!(
            slope * first.standard_error.unwrap(),
            expected,
            max_relative = 0.02
        );
    }
}

#[test]
fn a_long_sequence_is_fitted_as_well_as_from_the_truth() {
    let truth = hsmm([4.0, 9.0, 15.0].map(Duration::poisson), [0.0, 2.0, 4.0]);
    let frames = truth.sample(4000, 0).unwrap().0;
    let near = truth
        .clone()
        .train(
            [&frames],
            &Training {
                tolerance: 1e-9,
                ..free()
            },
        )
        .unwrap();
    let blank = hsmm([20.0; 3].map(Duration::poisson), [0.0; 3]);
    let fit = blank.fit([&frames], &Fitting::default()).unwrap();
    assert_relative_eq!(fit.log_likelihood, near.log_likelihood(), epsilon = 1e-3);
}

#[test]
fn the_best_paths_are_distinct_and_add_up_to_the_likelihood() {
    let model = hsmm(
        [Duration::poisson(3.0), Duration::csdm(4.0, Sigma(2.0))],
        [0.0, 1.0],
    );
    let frames = model.sample(8, 0).unwrap().0;
    for first in [false, true] {
        let visits = model
            .segment_model()
            .with_censoring(Censoring { first, last: true })
            .unwrap();
        let model = Hsmm::new(visits, model.emissions().clone()).unwrap();
        let paths = model.best_paths(&frames, 1000).unwrap();
        assert_eq!(paths[0].visits, model.viterbi(&frames).unwrap().visits);
        assert!(paths.is_sorted_by(|a, b| a.log_probability >= b.log_probability && a.visits != b.visits));
        let total: f64 = paths.iter().map(|path| path.log_probability.exp()).sum();
        assert_relative_eq!(
            total.ln(),
            model.log_likelihood(&frames).unwrap(),
            epsilon = 1e-10
        );
    }
}

#[test]
fn a_huge_score_that_the_graph_forces_costs_the_other_frames_nothing() {
    let loops = vec![Duration::self_loop(2.0).unwrap(); 2];
    let model = SegmentModel::from_rows(&[1.0, 0.0], &[[0.0, 1.0], [1.0, 0.0]], loops).unwrap();
    for (second, visits) in [([-5.0, 0.0], 2), ([0.0, -5.0], 1)] {
        let scores = DMatrix::from_column_slice(2, 2, &[-1e17, 0.0, second[0], second[1]]);
        assert_eq!(model.viterbi(&scores).unwrap().visits.len(), visits);
        assert_eq!(
            textbook::viterbi(&model, &scores).unwrap().visits.len(),
            visits
        );
    }
}

#[test]
fn a_filter_ends_at_the_last_posteriors() {
    let model = hsmm(
        [Duration::poisson(5.0), Duration::csdm(7.0, Sigma(2.0))],
        [0.0, 1.0],
    );
    let (frames, mut filter) = (model.sample(30, 0).unwrap().0, model.filter().unwrap());
    (0..3).for_each(|block| filter.push(frames.columns(10 * block, 10)).unwrap());
    let expected = model.posteriors(&frames).unwrap();
    assert_relative_eq!(
        filter.log_likelihood(),
        expected.log_likelihood,
        epsilon = 1e-10
    );
    assert_relative_eq!(
        &filter.probabilities()[..],
        expected.occupancy.column(29).as_slice(),
        epsilon = 1e-10
    );
}

#[test]
fn labels_tell_tied_segments_apart() {
    let chain = SegmentModel::chain(vec![(0, Duration::poisson(4.0).unwrap()); 2]).unwrap();
    let mut model = Hsmm::new(chain, levels(&[0.0], 1.0)).unwrap();
    let frames = frames::from_values(0..9);
    let labels = [0, 0, 1, 1, 1, 1, 1, 1, 1].map(StateId::new);
    model
        .train([Sequence::labelled(&frames, &labels)], &free())
        .unwrap();
    assert_relative_eq!(&mean_durations(&model)[..], &[2.0, 7.0][..], epsilon = 1e-6);
    assert_relative_eq!(model.emissions().means()[0], 4.0, epsilon = 1e-9);
}

fn from_here() -> Fitting {
    Fitting {
        starts: 0,
        ..Fitting::default()
    }
}

#[test]
fn a_stationary_start_gives_every_frame_the_same_distribution() {
    let durations = [
        Duration::poisson(3.0),
        Duration::csdm_with_states(7.0, 3),
        Duration::gamma(5.0, Sigma(2.0)),
    ];
    let rows = [[0.0, 0.2, 0.8], [0.5, 0.0, 0.5], [0.9, 0.1, 0.0]];
    let visits =
        SegmentModel::from_rows(&[0.0, 1.0, 0.0], &rows, durations.map(Result::unwrap)).unwrap();
    let model = Hsmm::new(visits, levels(&[4.0, 0.0, 2.0], 1.0)).unwrap();
    let stationary = model.with_stationary_start().unwrap().sorted().unwrap();
    let visits = stationary.segment_model();
    assert_relative_eq!(visits.segments()[0].duration.mean(), 7.0, epsilon = 1e-12);
    let shares = visits.stationary_distribution().unwrap();
    for frame in visits
        .posteriors(&DMatrix::<f64>::zeros(3, 12))
        .unwrap()
        .occupancy
        .column_iter()
    {
        assert_relative_eq!(frame.as_slice(), &shares[..], epsilon = 1e-9);
    }
}

#[test]
fn a_stationary_fit_with_a_shared_shape_ends_where_the_likelihood_is_level() {
    let truth = hsmm(
        [
            Duration::gamma(4.0, Sigma(2.0)),
            Duration::gamma(8.0, Sigma(4.0)),
        ],
        [0.0, 4.0],
    );
    let truth = truth
        .with_stationary_start()
        .unwrap()
        .sharing(["duration[*].shape"])
        .unwrap();
    let data = Vec::from_iter((0..20).map(|seed| truth.sample(25, seed).unwrap().0));
    let fit = truth
        .fit(
            &data,
            &Fitting {
                starts: 2,
                ..Fitting::default()
            },
        )
        .unwrap();
    assert_eq!(fit.parameter_count, 7);
    let likelihood = fit.model.likelihood(&data).unwrap();
    for (index, step) in (0..7).flat_map(|index| [(index, 1e-3), (index, -1e-3)]) {
        let mut point = likelihood.point();
        point[index] += step;
        assert!(likelihood.value(&point).unwrap() < fit.log_likelihood);
    }
}

#[test]
fn a_covariate_on_a_mean_duration_equals_a_ratio_of_means() {
    // Whole visits that are plain to see. The first segment lasts 1 + 3 frames on average in the
    // cold, and 1 + 12 in the warm.
    let sequence = |warmth: f64, lengths: [usize; 2]| {
        let levels = lengths
            .iter()
            .flat_map(|&length| [vec![0.0; length], vec![30.0; 2]].concat());
        let frame = |(t, level): (usize, f64)| [level + (t as f64).sin(), warmth];
        frames::from_rows(levels.enumerate().map(frame)).unwrap()
    };
    let data = [
        sequence(0.0, [3, 5]),
        sequence(1.0, [10, 16]),
        sequence(0.0, [6, 2]),
    ];
    let (visits, emissions) = hsmm(
        [Duration::poisson(5.0), Duration::poisson(2.0)],
        [0.0, 30.0],
    )
    .into_parts();
    let whole = visits
        .with_censoring(Censoring {
            first: false,
            last: false,
        })
        .unwrap();
    let model = Hsmm::new(whole, emissions)
        .unwrap()
        .with_covariates(1, ["duration[0].rate"])
        .unwrap();
    let fitted = model.fit(&data, &from_here()).unwrap().model;
    let found = fitted.uncertainty(&data, 0.95).unwrap();
    let slope = found.estimate("duration[0].rate.slope[0]").unwrap();
    assert_relative_eq!(slope.value, 4f64.ln(), epsilon = 1e-4);
    assert_relative_eq!(
        slope.standard_error.unwrap(),
        (1.0 / 12.0 + 1.0 / 24.0f64).sqrt(),
        epsilon = 1e-3
    );
    assert_relative_eq!(
        mean_durations(&fitted.given(&[2.0]).unwrap())[1],
        49.0,
        epsilon = 1e-2
    );
    let changing = frames::from_rows([[0.0, 1.0], [0.0, 2.0]]).unwrap();
    assert!(
        fitted
            .log_likelihood(&changing)
            .unwrap_err()
            .to_string()
            .contains("change at frame 1")
    );
}

/// One step in parts, on two machines, equals one of `train`. Viterbi training equals training on the
/// labels of the best paths.
fn assert_trains_alike<D: Dynamics>(
    model: Model<D, DiagonalGaussians>,
    data: [DMatrix<f64>; 2],
    states: impl Fn(D::Path) -> Vec<StateId>,
) {
    let values = |model: &Model<D, _>| {
        Vec::from_iter(model.parameters().unwrap().into_iter().map(|one| one.1))
    };
    let labelled = data
        .each_ref()
        .map(|frames| Sequence::labelled(frames, &states(model.viterbi(frames).unwrap())));
    for (method, sequences) in [
        (Method::BaumWelch, data.each_ref().map(Sequence::new)),
        (Method::Viterbi, labelled),
    ] {
        let (training, mut whole, mut parts) = (
            Training {
                max_iterations: 1,
                ..free()
            },
            model.clone(),
            model.clone(),
        );
        whole.train(sequences, &training).unwrap();
        let [mut first, second] = data.each_ref().map(|frames| {
            let mut statistics = model.statistics();
            model.accumulate(&mut statistics, frames, method).unwrap();
            statistics
        });
        model.merge(&mut first, second).unwrap();
        parts.update(&first, &training).unwrap();
        assert_relative_eq!(
            &values(&parts)[..],
            &values(&whole)[..],
            max_relative = 1e-9
        );
        assert_ne!(values(&parts), values(&model));
    }
}

#[test]
fn every_kind_of_model_trains_in_parts_and_by_viterbi() {
    let visits = hsmm(
        [Duration::poisson(5.0), Duration::self_loop(3.0)],
        [0.0, 2.0],
    );
    let data = [0, 1].map(|seed| visits.sample(90, seed).unwrap().0);
    let varying = VaryingHmm::new(
        Transitions::logistic(2, 1).unwrap(),
        levels(&[0.0, 2.0], 1.0),
    )
    .unwrap();
    let covariates = [0, 1].map(|one| {
        DMatrix::from_fn(2, 90, |row, t| {
            [data[one][t], (3 * one + t % 7) as f64][row]
        })
    });
    assert_trains_alike(varying, covariates, |path| path.states);
    assert_trains_alike(visits, data, |path| {
        let visits = path.visits.iter();
        visits
            .flat_map(|visit| (visit.start..visit.end).map(|_| StateId::new(visit.segment)))
            .collect()
    });
}

#[test]
fn a_fixed_parameter_stays_fixed_when_a_tail_loop_is_trained_away() {
    use birdsong_hmm::{Distribution, Univariate};
    // Visits of two and three frames, so none outlasts its stack.
    let counts = [frames::from_values(
        [0, 2, 90, 94, 92, 1, 0, 2, 91, 93].repeat(4),
    )];
    let rates =
        Univariate::from_distributions([1.0, 80.0].map(|rate| Distribution::Poisson { rate }));
    let stack = Duration::ferguson(&[0.0, 1.0, 1.0, 1.0], 0.5).unwrap();
    let model = Hsmm::new(
        SegmentModel::ergodic(vec![stack; 2]).unwrap(),
        rates.unwrap(),
    )
    .unwrap();
    let fitting = from_here();
    let fit = model
        .fixing("rate[1]", 80.0)
        .unwrap()
        .fit(&counts, &fitting)
        .unwrap();
    let value = |name| fit.model.parameter(name).unwrap();
    assert!(value("duration[0].tail_loop") < 1e-9 && (value("rate[0]") - 1.0).abs() < 1e-6);
    assert_eq!(value("rate[1]"), 80.0);
    let refusal = model.fixing("duration[0].tail_loop", 0.0).unwrap_err();
    assert!(
        refusal
            .to_string()
            .contains("duration[0].tail_loop is no parameter")
    );
}
