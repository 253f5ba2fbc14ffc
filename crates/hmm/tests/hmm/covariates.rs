//! Covariates on the first state, and on emissions through a log link.

use birdsong_hmm::nalgebra::DMatrix;
use birdsong_hmm::*;

use crate::support::*;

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
fn slopes_that_no_data_could_tell_apart_are_refused() {
    let model = Hmm::ergodic(poisson([1.0, 5.0, 9.0])).unwrap();
    let refusal = |names: &[&str]| model.with_covariates(1, names).unwrap_err().to_string();
    assert!(refusal(&["initial[*]"]).contains("reference"));
    assert!(
        refusal(&["initial[1]", "initial[1]"]).contains("initial[1] is given covariates twice")
    );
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
        let model = ergodic(LogLinear::new(family, 2, 1).unwrap().with_offset());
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
    let model = ergodic(LogLinear::new(Family::Poisson, 1, 2).unwrap().with_offset());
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
        let blank = ergodic(LogLinear::new(family, 1, 1).unwrap());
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
