//! Fitting in one call, and what is asked of a fitted model.

use birdsong_hmm::nalgebra::DMatrix;
use birdsong_hmm::*;

use crate::reference::all_paths;
use crate::support::*;

fn quick() -> Fitting {
    Fitting {
        starts: 7,
        tolerance: 1e-7,
        ..Fitting::default()
    }
}

#[test]
fn bic_finds_the_number_of_states_on_any_number_of_threads() {
    let counts = Hmm::new(sticky(), poisson([3.0, 11.0]))
        .unwrap()
        .sample(300, 0)
        .unwrap()
        .0;
    let fit = |states| {
        let model = Hmm::ergodic(Univariate::new(Family::Poisson, states).unwrap()).unwrap();
        model.fit([&counts], &quick()).unwrap()
    };
    let (one, two) = (fit(1), with_threads(1, || fit(2)));
    assert!(two.bic() < one.bic().min(fit(3).bic()));
    assert_eq!(two, with_threads(3, || fit(2)));
    assert_eq!((two.stop, two.parameter_count), (Stop::Converged, 5));
    let log_likelihood = two.model.log_likelihood(&counts).unwrap();
    assert_close(two.aic(), 10.0 - 2.0 * log_likelihood, 1e-13);
    assert_close(two.bic(), 5.0 * 300f64.ln() - 2.0 * log_likelihood, 1e-13);
    assert_close(one.model.emissions().means()[0], counts.mean(), 1e-13);
}

#[test]
fn fitting_beats_the_truth_when_states_differ_in_spread_or_in_symbols() {
    fn check<E: Trainable + Sample + Parameters + Clone + Send>(truth: E, start: E) {
        let truth = Hmm::new(sticky(), truth).unwrap();
        let frames = truth.sample(500, 1).unwrap().0;
        let fit = Hmm::ergodic(start)
            .unwrap()
            .fit([&frames], &quick())
            .unwrap();
        assert!(fit.log_likelihood > truth.log_likelihood(&frames).unwrap());
        assert!(fit.emissions.floored.is_empty());
    }
    let spreads = DiagonalGaussians::new(row(&[1e6, 1e6]), row(&[1.0, 16.0])).unwrap();
    check(spreads, DiagonalGaussians::standard(1, 2).unwrap());
    let symbols = Categorical::new(&[[0.45, 0.05, 0.45, 0.05], [0.1, 0.4, 0.1, 0.4]]).unwrap();
    check(symbols, Categorical::new(&[[0.25; 4]; 2]).unwrap());
}

#[test]
fn fitting_gives_an_outlier_its_own_state_and_names_a_bad_frame() {
    let mut values: Vec<f64> = (0..200)
        .map(|t| f64::from(t / 50 % 2 * 5) + 0.3 * f64::from(t).sin())
        .collect();
    values[70] = 999_999.0;
    let model = Hmm::ergodic(DiagonalGaussians::standard(1, 3).unwrap()).unwrap();
    let fit = model.fit([&row(&values)], &Fitting::default()).unwrap();
    let mut means = fit.model.emissions().means().as_slice().to_vec();
    means.sort_by(f64::total_cmp);
    assert_all_close(&means, &[0.0, 5.0, 999_999.0], 0.02);
    let refused = model.fit([&row(&values), &row(&[0.0, f64::NAN])], &Fitting::default());
    assert!(
        refused
            .unwrap_err()
            .to_string()
            .starts_with("sequence 1: frame 1")
    );
}

#[test]
fn standard_errors_equal_the_closed_forms_when_states_are_far_apart() {
    let truth = Hmm::new(sticky(), poisson([5.0, 500.0])).unwrap();
    let (counts, states) = truth.sample(800, 2).unwrap();
    let hmm = truth.fit([&counts], &from_here()).unwrap().model;
    let estimates = hmm.standard_errors([&counts]).unwrap();
    let named = |name: &str| {
        estimates
            .iter()
            .find(|estimate| estimate.name == name)
            .unwrap()
    };
    let frames_in_first =
        |states: &[StateId]| states.iter().filter(|state| state.index() == 0).count() as f64;
    let rate = named("rate[0]");
    assert_close(
        rate.standard_error.unwrap() / (rate.value / frames_in_first(&states)).sqrt(),
        1.0,
        1e-3,
    );
    for p in ["transition[0][0]", "transition[0][1]"].map(named) {
        let expected = (p.value * (1.0 - p.value) / frames_in_first(&states[..799])).sqrt();
        assert_close(p.standard_error.unwrap() / expected, 1.0, 1e-3);
    }
    let saddle = Hmm::new(sticky(), poisson([counts.mean(); 2])).unwrap();
    assert_eq!(saddle.standard_errors([&counts]), Err(Error::NotAtMaximum));
}

#[test]
fn tied_frozen_and_impossible_arcs_are_not_free() {
    let chain = Topology::left_to_right_with_skips(0..4, 0.5, 0.25).unwrap();
    assert_eq!(chain.parameter_count(), Ok(6));
    let mut builder = chain.to_builder();
    builder.tie([1, 4, 7].map(ArcId::new));
    builder.freeze(ArcId::new(9));
    assert_eq!(builder.build().unwrap().parameter_count(), Ok(3));
    assert_eq!(
        Topology::left_to_right(0..2, 0.0)
            .unwrap()
            .parameter_count(),
        Ok(0)
    );
}

#[test]
fn the_transition_matrix_passes_through_null_states() {
    let mut builder = Topology::builder();
    let (first, second, once, hub) = (
        builder.emitting(0),
        builder.emitting(1),
        builder.emitting(0),
        builder.null(),
    );
    builder.arc(StateId::START, once, 1.0);
    for (from, to, probability) in [
        (once, hub, 1.0),
        (first, first, 0.5),
        (first, hub, 0.5),
        (second, hub, 1.0),
        (hub, first, 0.2),
        (hub, second, 0.8),
    ] {
        builder.arc(from, to, probability);
    }
    let topology = builder.build().unwrap();
    assert_eq!(topology.initial_probabilities(), [0.0, 0.0, 1.0, 0.0]);
    let matrix = topology.transition_matrix().unwrap();
    assert_all_close(
        matrix.columns(0, 2).into_owned().as_slice(),
        &[0.6, 0.2, 0.2, 0.0, 0.4, 0.8, 0.8, 0.0],
        1e-15,
    );
    assert_all_close(
        &topology.stationary_distribution().unwrap(),
        &[1.0 / 3.0, 2.0 / 3.0, 0.0, 0.0],
        1e-15,
    );

    let stationary = |rows: &[[f64; 2]]| {
        Topology::from_rows(&[0.5, 0.5], rows)
            .unwrap()
            .stationary_distribution()
    };
    assert_all_close(
        &stationary(&[[1.0, 1e-30], [3e-30, 1.0]]).unwrap(),
        &[0.75, 0.25],
        1e-15,
    );
    assert!(matches!(
        stationary(&[[1.0, 0.0], [0.0, 1.0]]),
        Err(Error::NotStationary(_))
    ));
    let rows = [[0.1, 0.6, 0.3], [0.5, 0.0, 0.5], [0.2, 0.1, 0.7]];
    let three = Topology::from_rows(&[1.0, 0.0, 0.0], &rows).unwrap();
    let shares = row(&three.stationary_distribution().unwrap());
    assert_all_close(
        (&shares * three.transition_matrix().unwrap()).as_slice(),
        shares.as_slice(),
        1e-15,
    );
}

#[test]
fn a_forecast_is_a_ratio_of_likelihoods() {
    let (hmm, sales) = (weather(), Categorical::frames(&[2, 0, 0]));
    let forecast = hmm.forecast(&sales, 200).unwrap();
    let densities = forecast
        .densities(hmm.emissions(), &Categorical::frames(&[0, 1, 2]))
        .unwrap();
    let after = |more: &[usize]| {
        let longer = Categorical::frames(&[&[2, 0, 0], more].concat());
        (hmm.log_likelihood(&longer).unwrap() - hmm.log_likelihood(&sales).unwrap()).exp()
    };
    assert_close(densities[(1, 0)], after(&[1]), 1e-13);
    assert_close(
        densities[(2, 1)],
        (0..3).map(|between| after(&[between, 2])).sum(),
        1e-13,
    );
    assert_close(forecast.means(&[0.0, 10.0]).unwrap()[199], 6.0, 1e-12);
}

#[test]
fn pseudo_residuals_of_the_true_model_are_independent_and_normal() {
    let alone = Hmm::ergodic(unit_gaussians(&[1.0])).unwrap();
    let found = alone.pseudo_residuals(&row(&[1.0, -1.5, 21.0]), 0).unwrap();
    assert_all_close(
        &found.into_iter().flatten().collect::<Vec<_>>(),
        &[0.0, -2.5, 20.0],
        1e-12,
    );

    let hmm = Hmm::new(sticky(), unit_gaussians(&[0.0, 3.0])).unwrap();
    let frames = hmm.sample(4000, 0).unwrap().0;
    let moments = |hmm: &Hmm<DiagonalGaussians>| {
        let z = frames::from_values(
            hmm.pseudo_residuals(&frames, 0)
                .unwrap()
                .into_iter()
                .flatten(),
        );
        [
            z.mean(),
            z.variance(),
            z.columns(0, 3999).dot(&z.columns(1, 3999)) / 3999.0,
        ]
    };
    assert_all_close(&moments(&hmm), &[0.0, 1.0, 0.0], 0.06);
    assert!(moments(&Hmm::ergodic(hmm.emissions().clone()).unwrap())[2] > 0.3);
}

#[test]
fn paths_are_drawn_in_proportion_to_their_posteriors() {
    let mut checked = 0;
    for seed in 0..12 {
        let rng = &mut rng(seed);
        let topology = random_topology(rng, 4, 0.4);
        let scores = random_scores(rng, &topology, 3, 1.0);
        let Ok(total) = topology.log_likelihood(&scores) else {
            continue;
        };
        let drawn = topology.sample_paths(&scores, 2000, seed).unwrap();
        for (log, arcs) in all_paths(&topology, &scores).into_iter().take(5) {
            let same = |path: &&Path| {
                path.arcs
                    .iter()
                    .map(|arc| arc.index())
                    .eq(arcs.iter().copied())
            };
            let hits = drawn
                .iter()
                .filter(same)
                .inspect(|path| assert_close(path.log_probability, log, 1e-12));
            assert_close(hits.count() as f64 / 2000.0, (log - total).exp(), 0.04);
            checked += 1;
        }
    }
    assert!(checked > 30);
}

#[test]
fn frames_of_uneven_rows_are_refused() {
    assert!(matches!(
        frames::from_rows([vec![1.0], vec![1.0, 2.0]]),
        Err(Error::Mismatch { .. })
    ));
    assert!(matches!(
        frames::from_row_major(&[1.0; 5], 2),
        Err(Error::Mismatch { .. })
    ));
    assert_eq!(
        frames::from_rows([[1.0, 2.0]]).unwrap(),
        DMatrix::from_vec(2, 1, vec![1.0, 2.0])
    );
}

#[test]
fn fitting_separates_the_equal_components_of_mixtures() {
    let mixtures = |components| Mixtures::new(components, vec![vec![0.5; 2]; 2]).unwrap();
    let truth = Hmm::new(sticky(), mixtures(unit_gaussians(&[0.0, 6.0, 20.0, 26.0]))).unwrap();
    let frames = truth.sample(600, 1).unwrap().0;
    let alike = Hmm::ergodic(mixtures(DiagonalGaussians::standard(1, 4).unwrap())).unwrap();
    let fit = alike.fit([&frames], &quick()).unwrap();
    assert!(fit.log_likelihood >= truth.log_likelihood(&frames).unwrap());
}

#[test]
fn fitting_leaves_an_impossible_symbol_impossible() {
    let symbols = row(&[[0.0, 2.0, 2.0, 0.0].repeat(25), vec![1.0; 100]].concat());
    let given = Categorical::new(&[[0.5, 0.5, 0.0], [0.0, 0.5, 0.5]]).unwrap();
    let fit = Hmm::ergodic(given).unwrap().fit([&symbols], &quick());
    let logs = (fit.unwrap().model.emissions())
        .log_likelihoods(&row(&[2.0, 0.0]))
        .unwrap();
    assert_eq!([logs[(0, 0)], logs[(1, 1)]], [f64::NEG_INFINITY; 2]);
}

#[test]
fn fitting_leaves_a_mixture_weight_of_zero_at_zero() {
    let given = Mixtures::new(unit_gaussians(&[0.0; 2]), vec![vec![1.0, 0.0]]).unwrap();
    let frames = row(&[-5.0, -4.0, 4.0, 5.0].repeat(5));
    let fit = Hmm::ergodic(given)
        .unwrap()
        .fit([&frames], &quick())
        .unwrap();
    // AIC counts no weight, so the fit must be the one Gaussian of mean 0 and variance 20.5.
    assert_eq!(fit.model.emissions().weights(), [[1.0, 0.0]]);
    let expected = -10.0 * ((std::f64::consts::TAU * 20.5).ln() + 1.0);
    assert_close(fit.log_likelihood, expected, 1e-12);
}

#[test]
fn the_standard_error_of_a_slope_does_not_depend_on_the_covariates_origin() {
    let errors = |origin: f64| {
        let levels = Hmm::new(sticky(), unit_gaussians(&[0.0, 9.0])).unwrap();
        let levels = levels.sample(400, 3).unwrap().0;
        let frames = DMatrix::from_fn(2, 400, |row, t| match row {
            0 => levels[t],
            _ => origin + 5.0 * (t as f64).sin(),
        });
        let transitions = Transitions::logistic(2, 1).unwrap();
        let mut hmm = VaryingHmm::new(transitions, unit_gaussians(&[0.0, 9.0])).unwrap();
        let training = Training {
            tolerance: 1e-12,
            ..Training::default()
        };
        hmm.train([&frames], &training).unwrap();
        let estimates = hmm.standard_errors([&frames]).unwrap().into_iter();
        let slopes = estimates.filter(|estimate| estimate.name.contains("slope"));
        Vec::from_iter(slopes.map(|slope| slope.standard_error.unwrap().ln()))
    };
    assert_eq!(errors(0.0).len(), 2);
    assert_all_close(&errors(2010.0), &errors(0.0), 0.01);
}
