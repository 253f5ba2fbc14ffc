//! Fixed and shared parameters, and stationary starts.

use birdsong_hmm::nalgebra::DMatrix;
use birdsong_hmm::*;

use crate::support::*;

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
fn a_shared_variance_equals_a_tied_covariance() {
    let truth = DiagonalGaussians::new(row(&[0.0, 3.0]), row(&[1.0, 2.0])).unwrap();
    let data = [Hmm::new(sticky(), truth).unwrap().sample(300, 0).unwrap().0];
    let tied = ergodic(TiedGaussians::standard(1, 2).unwrap())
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
fn a_shared_slope_far_from_the_origin_equals_least_squares() {
    // Two parallel lines that lie far apart. Within each, the slope is 1.4 or 0.6.
    let lines = [(0.0, [1.0, 2.0, 4.0, 5.0]), (500.0, [1.0, 3.0, 3.0, 3.0])];
    let points = lines
        .iter()
        .flat_map(|(level, ys)| (0..4).map(move |x| [level + ys[x], 2000.0 + x as f64]));
    let model = ergodic(Regression::standard(1, 1, 2).unwrap());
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
fn a_collapse_is_reported_under_a_stationary_start() {
    // The first state emits only 3. Every sequence begins there, so an update of EM, which ignores
    // what the transitions do to the start, lowers the likelihood and is undone.
    let data = [
        row(&[3.0, 3.0, 3.0, 12.0, 6.0, 7.0, 11.0, 12.0, 7.0]),
        row(&[3.0, 3.0, 11.0, 7.0, 8.0, 10.0]),
        row(&[3.0, 3.0, 3.0, 11.0, 11.0, 9.0, 11.0, 8.0, 9.0, 11.0]),
    ];
    let narrow = DiagonalGaussians::new(row(&[3.0, 9.0]), row(&[1e-3, 4.0])).unwrap();
    let model = Hmm::ergodic(narrow)
        .unwrap()
        .with_stationary_start()
        .unwrap();
    let collapsed = model.fit(&data, &from_here()).unwrap().model;
    let again = collapsed.fit(&data, &from_here()).unwrap();
    assert!(again.model.emissions().variances()[0] < 1e-4);
    assert_eq!(again.emissions.floored, [0]);

    // A search may prefer a maximum with no collapse, but must report any that it keeps.
    let searched = model.fit(&data, &Fitting::default()).unwrap();
    let is_tiny = |&state: &usize| searched.model.emissions().variances()[state] < 1e-4;
    assert_eq!(
        searched.emissions.floored,
        Vec::from_iter((0..2).filter(is_tiny))
    );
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
