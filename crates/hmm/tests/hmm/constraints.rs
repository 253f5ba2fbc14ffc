//! Fixed and shared parameters, stationary starts, covariates, and the gradient behind them.

use birdsong_hmm::nalgebra::DMatrix;
use birdsong_hmm::*;

use crate::families::sticky;
use crate::support::*;

pub fn from_here() -> Fitting {
    Fitting {
        starts: 0,
        ..Fitting::default()
    }
}

fn few_starts() -> Fitting {
    Fitting {
        starts: 6,
        ..Fitting::default()
    }
}

pub fn poisson<const N: usize>(rates: [f64; N]) -> Univariate {
    Univariate::from_distributions(rates.map(|rate| Distribution::Poisson { rate })).unwrap()
}

/// Holds the gradient to differences of the likelihood itself, and returns its largest slope.
#[track_caller]
fn checked_gradient<D: Dynamics, E: Trainable + Parameters>(
    model: &Model<D, E>,
    data: &[DMatrix<f64>],
) -> f64 {
    let likelihood = model.likelihood(data).unwrap();
    let point = likelihood.point();
    let (height, slopes) = likelihood.gradient(&point).unwrap();
    let each = data
        .iter()
        .map(|frames| model.log_likelihood(frames).unwrap());
    assert_close(height, each.sum(), 1e-12);
    for (index, &slope) in slopes.iter().enumerate() {
        let at = |step: f64| {
            let mut point = point.clone();
            point[index] += step;
            likelihood.value(&point).unwrap()
        };
        assert_close(slope, (at(1e-5) - at(-1e-5)) / 2e-5, 1e-6);
    }
    slopes.iter().fold(0.0, |most, slope| slope.abs().max(most))
}

fn short_sequences() -> Vec<DMatrix<f64>> {
    let truth = Hmm::new(sticky(), poisson([2.0, 7.0])).unwrap();
    Vec::from_iter((0..30).map(|seed| truth.sample(8, seed).unwrap().0))
}

#[test]
fn a_stationary_start_is_fitted_to_its_maximum_on_short_sequences() {
    let (data, free) = (
        short_sequences(),
        Hmm::ergodic(poisson([1.0, 3.0])).unwrap(),
    );
    let model = free.with_stationary_start().unwrap();
    assert!(checked_gradient(&model, &data) > 10.0);
    let fit = model.fit(&data, &few_starts()).unwrap();
    assert_eq!((fit.parameter_count, fit.stop), (4, Stop::Converged));
    assert!(checked_gradient(&fit.model, &data) < 5e-3);
    let topology = fit.model.topology();
    assert_all_close(
        &topology.initial_probabilities(),
        &topology.stationary_distribution().unwrap(),
        1e-14,
    );
    assert!(fit.log_likelihood < free.fit(&data, &few_starts()).unwrap().log_likelihood);
    assert!(matches!(
        model.clone().train(&data, &Training::default()),
        Err(Error::Unsupported(_))
    ));

    // With no covariates, varying transitions are the same model.
    let varying =
        VaryingHmm::new(Transitions::logistic(2, 0).unwrap(), poisson([1.0, 3.0])).unwrap();
    let other = varying
        .with_stationary_start()
        .unwrap()
        .fit(&data, &few_starts())
        .unwrap();
    assert_eq!(other.parameter_count, 4);
    assert_close(other.log_likelihood, fit.log_likelihood, 1e-9);
}

#[test]
fn varying_transitions_start_where_their_first_covariates_lead() {
    let rule = Transitions::logistic(2, 1)
        .unwrap()
        .with_coefficients(0, 1, &[-1.0, 2.0])
        .unwrap();
    let free = VaryingHmm::new(rule.clone(), poisson([2.0, 7.0])).unwrap();
    let model = free.with_stationary_start().unwrap();
    let covariates =
        |seed: u64| frames::from_values((0..6).map(|t| (f64::from(t) + seed as f64).sin()));
    let data = Vec::from_iter((0..9).map(|seed| model.sample(&covariates(seed), seed).unwrap().0));
    let given = free
        .with_initial(&rule.stationary_distribution(&[1f64.sin()]).unwrap())
        .unwrap();
    assert_eq!(model.posteriors(&data[1]), given.posteriors(&data[1]));
    assert_eq!(model.viterbi(&data[1]), given.viterbi(&data[1]));
    checked_gradient(&model, &data);
}

#[test]
fn a_shared_variance_equals_a_tied_covariance() {
    let truth = DiagonalGaussians::new(row(&[0.0, 3.0]), row(&[1.0, 2.0])).unwrap();
    let data = [Hmm::new(sticky(), truth).unwrap().sample(300, 0).unwrap().0];
    let tied = Hmm::ergodic(TiedGaussians::standard(1, 2).unwrap())
        .unwrap()
        .fit(&data, &few_starts())
        .unwrap();
    let normal = Hmm::ergodic(Univariate::new(Family::Normal, 2).unwrap()).unwrap();
    let shared = normal
        .sharing(["sigma[0]", "sigma[1]"])
        .unwrap()
        .fit(&data, &few_starts())
        .unwrap();
    assert_close(shared.log_likelihood, tied.log_likelihood, 1e-9);
    assert_eq!(shared.parameter_count, tied.parameter_count);
    let sigma = shared
        .model
        .uncertainty(&data, 0.95)
        .unwrap()
        .estimate("sigma[1]")
        .unwrap()
        .clone();
    let variance = tied.model.standard_errors(&data).unwrap().pop().unwrap();
    assert_close(
        2.0 * sigma.value * sigma.standard_error.unwrap(),
        variance.standard_error.unwrap(),
        1e-4,
    );
}

#[test]
fn probabilities_are_fixed_and_shared_across_distributions() {
    // The states are plain to see: 0 stays 6 times of 8, and 1 stays 3 times of 4.
    let data = [row(
        &[0, 0, 0, 0, 1, 1, 1, 0, 0, 0, 0, 1, 1].map(|state| f64::from(state) * 90.0 + 1.0)
    )];
    let model = Hmm::ergodic(poisson([1.0, 91.0])).unwrap();
    let stays = model
        .sharing(["transition[0][0]", "transition[1][1]"])
        .unwrap();
    let both = stays
        .sharing(["transition[0][1]", "transition[1][0]"])
        .unwrap();
    for model in [stays, both] {
        let fit = model
            .fixing("initial[0]", 0.5)
            .unwrap()
            .fit(&data, &from_here())
            .unwrap();
        assert_eq!(fit.parameter_count, 3);
        assert_close(
            fit.model.parameter("transition[1][1]").unwrap(),
            9.0 / 12.0,
            1e-5,
        );
        let found = fit.model.uncertainty(&data, 0.95).unwrap();
        let error = |name| found.estimate(name).unwrap().standard_error;
        assert_close(
            error("transition[0][1]").unwrap(),
            (0.75 * 0.25 / 12.0f64).sqrt(),
            1e-3,
        );
        assert_eq!(error("initial[1]"), None);
    }
}

#[test]
fn a_fixed_parameter_finds_its_state_and_follows_it_when_states_are_sorted() {
    let truth = Hmm::new(sticky(), poisson([2.0, 20.0])).unwrap();
    let (counts, states) = truth.sample(200, 1).unwrap();
    let low = counts.iter().zip(states).filter(|pair| pair.1.index() == 0);
    let (low, data) = (
        frames::from_values(low.map(|pair| *pair.0)).mean(),
        [counts],
    );
    let model = Hmm::ergodic(poisson([1.0; 2]))
        .unwrap()
        .fixing("rate[0]", 20.0)
        .unwrap();
    let fit = model
        .fixing("transition[0][1]", 0.1)
        .unwrap()
        .fit(&data, &few_starts())
        .unwrap();
    let sorted = fit.model.sorted().unwrap();
    assert_close(
        sorted.log_likelihood(&data[0]).unwrap(),
        fit.log_likelihood,
        1e-12,
    );
    let again = sorted.fit(&data, &from_here()).unwrap().model;
    let value = |name| again.parameter(name).unwrap();
    assert_all_close(
        &[value("rate[1]"), value("transition[1][0]")],
        &[20.0, 0.1],
        1e-14,
    );
    assert_close(value("rate[0]"), low, 1e-3);
}

#[test]
fn a_shared_slope_far_from_the_origin_equals_least_squares() {
    // Two parallel lines that lie far apart. Within each, the slope is 1.4 or 0.6.
    let lines = [(0.0, [1.0, 2.0, 4.0, 5.0]), (500.0, [1.0, 3.0, 3.0, 3.0])];
    let points = lines
        .iter()
        .flat_map(|(level, ys)| (0..4).map(move |x| [level + ys[x], 2000.0 + x as f64]));
    let model = Hmm::ergodic(Regression::standard(1, 1, 2).unwrap()).unwrap();
    let model = model
        .sharing(["slope[*][0][0]"])
        .unwrap()
        .sharing(["covariance[*][0][0]"])
        .unwrap();
    let fit = model
        .fit([&frames::from_rows(points).unwrap()], &few_starts())
        .unwrap();
    assert_close(fit.model.parameter("slope[1][0][0]").unwrap(), 1.0, 1e-4);
    assert_close(
        fit.model.parameter("covariance[0][0][0]").unwrap(),
        3.0 / 8.0,
        1e-4,
    );
}

#[test]
fn a_variance_floor_holds_under_a_stationary_start() {
    let data = [row(&[[0.0, 0.1, 0.0, -0.1], [9.0, 5.0, 13.0, 9.0]]
        .repeat(3)
        .concat())];
    let model = Hmm::ergodic(DiagonalGaussians::standard(1, 2).unwrap()).unwrap();
    let fitting = Fitting {
        variance_floors: vec![0.25],
        ..few_starts()
    };
    let fit = model
        .with_stationary_start()
        .unwrap()
        .fit(&data, &fitting)
        .unwrap();
    assert_close(fit.model.emissions().variances().min(), 0.25, 1e-12);
    assert_eq!(fit.emissions.floored.len(), 1);
}

#[test]
fn constraints_that_conflict_are_named() {
    let model = Hmm::ergodic(poisson([1.0, 2.0, 3.0])).unwrap();
    let fixed = model
        .fixing("rate[0]", 1.0)
        .unwrap()
        .fixing("rate[1]", 2.0)
        .unwrap();
    let likely = model.fixing("transition[0][0]", 0.7).unwrap();
    let refusals = [
        (fixed.sharing(["rate[*]"]), "rate["),
        (
            fixed.with_parameters([("rate[0]", 4.0)]),
            "rate[0] would be both 1 and 4",
        ),
        (
            likely.fixing("transition[0][1]", 0.4),
            "transition[0][0], transition[0][1]",
        ),
        (
            likely.sharing(["transition[0][0]", "transition[0][2]"]),
            "no way to sum to 1",
        ),
        (model.fixing("initial[*]", 0.2), "initial[2]"),
        (model.sharing(["rate[0]", "initial[0]"]), "different ranges"),
        (model.fixing("rate[0]", -1.0), "rate[0] cannot be -1"),
        (model.fixing("rate[0]", f64::NAN), "rate[0] cannot be NaN"),
        (
            model.fixing("mean[0]", 1.0),
            "no parameter mean[0]; there are initial[0]",
        ),
        (
            model
                .fixing("initial[0]", 0.5)
                .unwrap()
                .with_stationary_start(),
            "initial[0] is constrained",
        ),
    ];
    for (refusal, words) in refusals {
        let message = refusal.unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn sorting_keeps_the_model() {
    fn check<D: Dynamics, E: Sortable + Parameters>(model: Model<D, E>, frames: DMatrix<f64>) {
        let sorted = model.sorted().unwrap();
        assert!(
            (0..3)
                .map(|emission| sorted.emissions().mean_of(emission))
                .is_sorted()
        );
        assert_close(
            sorted.log_likelihood(&frames).unwrap(),
            model.log_likelihood(&frames).unwrap(),
            1e-13,
        );
        assert_eq!(sorted.parameter_count(), model.parameter_count());
    }
    let (counts, rates) = (row(&[1.0, 0.0, 2.0, 2.0, 1.0]), poisson([5.0, 1.0, 3.0]));
    let mut tied = Topology::left_to_right([2, 0, 1, 0], 0.4)
        .unwrap()
        .repeated(0.5)
        .unwrap()
        .to_builder();
    tied.tie([1, 5].map(ArcId::new));
    check(
        Hmm::new(tied.build().unwrap(), rates.clone()).unwrap(),
        counts.clone(),
    );
    let uneven = Topology::from_rows(
        &[0.2, 0.8, 0.0],
        &[[0.1, 0.6, 0.3], [0.5, 0.0, 0.5], [0.2, 0.1, 0.7]],
    )
    .unwrap();
    let mixed = Mixtures::new(
        unit_gaussians(&[9.0, 4.0, -1.0, 2.0]),
        vec![vec![0.3, 0.7], vec![1.0], vec![1.0]],
    )
    .unwrap();
    check(Hmm::new(uneven.clone(), mixed).unwrap(), counts.clone());
    let both = Product::new([
        Factor::from(rates.clone()),
        Categorical::random(3, 3, 0).unwrap().into(),
    ])
    .unwrap();
    let two_rows = DMatrix::from_fn(2, 5, |row, t| counts[(t + row) % 5]);
    check(Hmm::new(uneven.clone(), both).unwrap(), two_rows.clone());
    let logistic = Transitions::logistic(3, 1)
        .unwrap()
        .with_coefficients(2, 0, &[1.0, -2.0])
        .unwrap();
    let inner = logistic.clone();
    let given =
        Transitions::given(3, 1, move |x, matrix| *matrix = inner.matrix(x).unwrap()).unwrap();
    for rule in [logistic, given] {
        let model = VaryingHmm::new(rule, rates.clone()).unwrap();
        check(
            model.with_initial(&[0.1, 0.2, 0.7]).unwrap(),
            two_rows.clone(),
        );
    }
    let first = Hmm::new(uneven, rates)
        .unwrap()
        .with_covariates(1, ["initial[0]"])
        .unwrap();
    check(
        first
            .with_parameters([("initial[0].slope[0]", 1.5)])
            .unwrap(),
        two_rows,
    );
}

#[test]
fn a_covariate_on_the_first_state_equals_the_odds_ratio() {
    // The first state is 1 in 2 of 8 sequences without the covariate, and in 6 of 9 with it.
    let kinds = [(0.0, 1.0, 6), (0.0, 90.0, 2), (1.0, 1.0, 3), (1.0, 90.0, 6)];
    let sequence = |(x, count, times)| {
        vec![frames::from_rows([[count, x], [91.0 - count, 7.0], [1.0, 7.0]]).unwrap(); times]
    };
    let data = kinds.map(sequence).concat();
    let model = Hmm::ergodic(poisson([1.0; 2]))
        .unwrap()
        .with_covariates(1, ["initial[1]"])
        .unwrap();
    let fit = model.fit(&data, &few_starts()).unwrap();
    assert_eq!(fit.parameter_count, 6);
    let estimates = fit.model.standard_errors(&data).unwrap();
    let slope = estimates
        .iter()
        .find(|one| one.name == "initial[1].slope[0]")
        .unwrap();
    assert_close(slope.value.abs(), 6f64.ln(), 1e-3);
    let woolf = (1.0 / 6.0 + 1.0 / 2.0 + 1.0 / 3.0 + 1.0 / 6.0f64).sqrt();
    assert_close(slope.standard_error.unwrap(), woolf, 1e-3);
}

#[test]
fn log_linear_densities_equal_those_of_scipy() {
    let frame = frames::from_rows([[7.0, 2.0, 0.5, 3f64.ln()]]).unwrap();
    let families = [
        (Family::Poisson, None, -2.281039152489032),
        (
            Family::NegativeBinomial,
            Some("size[0]"),
            -2.712638224988006,
        ),
        (Family::Gamma, Some("shape[0]"), -2.609717053865197),
    ];
    for (family, shape, expected) in families {
        let values = [
            ("intercept[0]", 0.5),
            ("slope[0][0]", 0.3),
            ("slope[0][1]", -1.2),
        ];
        let model = Hmm::ergodic(LogLinear::new(family, 2, 1).unwrap().with_offset()).unwrap();
        let model = model
            .with_parameters(values.into_iter().chain(shape.map(|name| (name, 2.5))))
            .unwrap();
        assert_close(model.log_likelihood(&frame).unwrap(), expected, 1e-13);
        if family == Family::Gamma {
            assert_close(
                model.emissions().tails(0, frame.as_slice(), 0).unwrap()[0],
                0.7849647206441857,
                1e-12,
            );
        }
    }
    assert!(LogLinear::new(Family::Weibull, 1, 2).is_err());
}

#[test]
fn a_poisson_regression_hmm_equals_a_direct_maximisation() {
    #[rustfmt::skip]
    let counts = [
        0, 5, 7, 2, 7, 0, 1, 2, 2, 7, 14, 17, 7, 11, 22, 9, 17, 32, 2, 8, 10, 2, 5, 3, 1, 3, 3, 6, 14, 13,
        4, 14, 31, 10, 18, 25, 1, 4, 11, 3, 2, 4, 0, 3, 2, 5, 5, 19, 6, 13, 26, 10, 26, 29, 4, 5, 11, 4, 4, 3,
    ];
    let frame = |t: usize| {
        [
            f64::from(counts[t]),
            (0.7 * t as f64).sin(),
            (1.0 + (t % 3) as f64).ln(),
        ]
    };
    let data = [frames::from_rows((0..60).map(frame)).unwrap()];
    let model = Hmm::ergodic(LogLinear::new(Family::Poisson, 1, 2).unwrap().with_offset()).unwrap();
    let fit = model
        .with_stationary_start()
        .unwrap()
        .fit(&data, &few_starts())
        .unwrap();
    // By SciPy's BFGS on a forward algorithm in NumPy, and second differences of that.
    assert_close(fit.log_likelihood, -143.227683912, 1e-9);
    let found = fit
        .model
        .sorted()
        .unwrap()
        .uncertainty(&data, 0.95)
        .unwrap();
    let expected = [
        ("intercept[0]", [0.456817, 0.109608]),
        ("slope[0][0]", [0.750579, 0.144729]),
        ("intercept[1]", [2.001772, 0.056159]),
        ("slope[1][0]", [-0.346811, 0.078945]),
        (
            "transition[0][1]",
            [0.086966, 0.632470 * 0.086966 * 0.913034],
        ),
    ];
    for (name, expected) in expected {
        let one = found.estimate(name).unwrap();
        assert_all_close(&[one.value, one.standard_error.unwrap()], &expected, 3e-5);
    }
    assert_close(found.covariance[(4, 5)], -0.00839965, 1e-5);
}

#[test]
fn log_linear_shapes_and_slopes_are_recovered_far_from_the_origin() {
    for (family, shape) in [
        (Family::NegativeBinomial, "size[0]"),
        (Family::Gamma, "shape[0]"),
    ] {
        let blank = Hmm::ergodic(LogLinear::new(family, 1, 1).unwrap()).unwrap();
        let values = [("intercept[0]", -198.0), ("slope[0][0]", 0.1), (shape, 3.0)];
        let (truth, rng) = (blank.with_parameters(values).unwrap(), &mut rng(0));
        let mut data = DMatrix::from_fn(2, 800, |_, t| 2000.0 + (t % 20) as f64);
        (data.as_mut_slice().chunks_mut(2))
            .for_each(|frame| truth.emissions().sample(0, rng, frame));
        let fit = blank.fit([&data], &from_here()).unwrap();
        for (found, (_, truth)) in fit
            .model
            .standard_errors([&data])
            .unwrap()
            .iter()
            .zip(values)
        {
            let error = found.standard_error.unwrap();
            assert!(
                (found.value - truth).abs() < 3.0 * error && error < 0.1 * truth.abs(),
                "{found}"
            );
        }
    }
}

#[test]
fn a_certain_first_state_follows_its_state_when_states_are_sorted() {
    let model = Hmm::ergodic(poisson([9.0, 5.0, 1.0])).unwrap();
    let sorted = model.fixing("initial[0]", 1.0).unwrap().sorted().unwrap();
    let refusal = sorted.with_parameters([("initial[2]", 0.5)]).unwrap_err();
    assert_eq!(refusal.to_string(), "initial[2] would be both 1 and 0.5");
}

#[test]
fn no_constraint_is_dropped_or_overridden_in_silence() {
    let fixed = Hmm::ergodic(poisson([1.0, 5.0]))
        .unwrap()
        .fixing("rate[0]", 2.0)
        .unwrap();
    assert!(matches!(
        textbook::baum_welch(&fixed, [&row(&[1.0, 7.0])]),
        Err(Error::Unsupported(_))
    ));
    let varying =
        VaryingHmm::new(Transitions::logistic(2, 1).unwrap(), poisson([1.0, 5.0])).unwrap();
    let initial = |name| varying.fixing(name, 0.3).unwrap().with_initial(&[0.5, 0.5]);
    assert!(matches!(initial("initial[1]"), Err(Error::Conflict(_))) && initial("rate[0]").is_ok());
}

#[test]
fn slopes_that_no_data_could_tell_apart_are_refused() {
    let model = Hmm::ergodic(poisson([1.0, 5.0, 9.0])).unwrap();
    let refusal = |names: &[&str]| model.with_covariates(1, names).unwrap_err().to_string();
    assert!(refusal(&["initial[*]"]).contains("reference"));
    assert!(
        refusal(&["initial[1]", "initial[1]"]).contains("initial[1] is given covariates twice")
    );
}
