//! Intervals and bands against simulation and closed forms, and what data cannot identify.

use birdsong_hmm::nalgebra::DMatrix;
use birdsong_hmm::*;

use crate::support::*;

/// Asserts that each interval contains its true value in 92% to 98% of the trials.
#[track_caller]
fn assert_cover(trials: u64, truths: &[f64], estimates: impl Fn(u64) -> Vec<Estimate>) {
    let mut shares = vec![0.0; truths.len()];
    for found in (0..trials).map(estimates) {
        for ((share, truth), one) in shares.iter_mut().zip(truths).zip(found) {
            let [low, high] = one.interval.unwrap();
            *share += f64::from((low..=high).contains(truth)) / trials as f64;
        }
    }
    println!("{truths:.4?} are covered {shares:.3?} of the time");
    assert!(shares.iter().all(|share| (0.92..=0.98).contains(share)));
}

#[test]
fn intervals_hold_the_truth_as_often_as_they_say() {
    // The first state goes straight to the last about three times in a sequence, or not at all.
    let rows = [[0.89, 0.1, 0.01], [0.2, 0.7, 0.1], [0.15, 0.15, 0.7]];
    let truth = Hmm::new(
        Topology::from_rows(&[1.0, 0.0, 0.0], &rows).unwrap(),
        poisson([1.0, 8.0, 22.0]),
    )
    .unwrap();
    let truth = truth.with_stationary_start().unwrap();
    let names = [
        "transition[0][2]",
        "transition[0][0]",
        "transition[2][1]",
        "rate[0]",
        "rate[2]",
    ];
    assert_cover(
        600,
        &names.map(|name| truth.parameter(name).unwrap()),
        |seed| {
            let data = [truth.sample(500, seed).unwrap().0];
            let found = truth
                .fit(&data, &from_here())
                .unwrap()
                .model
                .uncertainty(&data, 0.95)
                .unwrap();
            names
                .map(|name| found.estimate(name).unwrap().clone())
                .into()
        },
    );
}

#[test]
fn bands_hold_the_truth_along_a_covariate() {
    let rule = Transitions::logistic(2, 1).unwrap();
    let rule = rule
        .with_coefficients(0, 1, &[-2.0, 1.5])
        .unwrap()
        .with_coefficients(1, 0, &[-1.0, -0.5])
        .unwrap();
    let truth = VaryingHmm::new(rule, poisson([1.0, 9.0])).unwrap();
    let along = |model: &VaryingHmm<Univariate>| {
        let rule = model.transitions();
        let [low, high] = [-1.5, 1.0].map(|x| rule.stationary_distribution(&[x]));
        Ok([
            rule.matrix(&[-1.5])?[(0, 1)],
            rule.matrix(&[1.0])?[(1, 1)],
            low?[1],
            high?[1],
        ])
    };
    let covariates = frames::from_values((0..500).map(|t| 1.5 * f64::from(t).sin()));
    assert_cover(400, &along(&truth).unwrap(), |seed| {
        let data = [truth.sample(&covariates, seed).unwrap().0];
        let fitted = truth.fit(&data, &from_here()).unwrap().model;
        fitted
            .uncertainty(&data, 0.95)
            .unwrap()
            .band(along)
            .unwrap()
    });
}

#[test]
fn an_outcome_that_was_never_seen_gets_the_bound_of_clopper_and_pearson() {
    let data = [row(&[0.0; 40])];
    let bound = 1.0 - 0.025f64.powf(1.0 / 40.0);
    let coin = Hmm::ergodic(Categorical::new(&[[0.5, 0.5]]).unwrap()).unwrap();
    let found = coin
        .fit(&data, &from_here())
        .unwrap()
        .model
        .uncertainty(&data, 0.95)
        .unwrap();
    let interval = |index: usize| found.estimates[index].interval.unwrap();
    assert_all_close(
        &[interval(0), interval(1)].concat(),
        &[1.0 - bound, 1.0, 0.0, bound],
        1e-3,
    );
    let rate = Hmm::ergodic(poisson([1.0]))
        .unwrap()
        .fit(&data, &from_here())
        .unwrap()
        .model;
    let found = rate.standard_errors(&data).unwrap().remove(0);
    assert_all_close(
        &found.interval.unwrap(),
        &[0.0, -0.025f64.ln() / 40.0],
        1e-3,
    );
    assert_eq!(found.standard_error, None);
}

#[test]
fn what_the_data_cannot_identify_is_named() {
    let counts = Hmm::new(sticky(), poisson([2.0, 12.0]))
        .unwrap()
        .sample(200, 0)
        .unwrap()
        .0;
    let with = |second: fn(f64) -> f64| {
        let frame = |t: usize| [counts[t], (t as f64).sin(), second((t as f64).sin())];
        [frames::from_rows((0..200).map(frame)).unwrap()]
    };
    let uncertainty = |data: [DMatrix<f64>; 1]| {
        let model =
            VaryingHmm::new(Transitions::logistic(2, 2).unwrap(), poisson([2.0, 12.0])).unwrap();
        model
            .fit(&data, &from_here())
            .unwrap()
            .model
            .uncertainty(&data, 0.95)
    };
    let slopes = |k| {
        [
            format!("switch[0][1].slope[{k}]"),
            format!("switch[1][0].slope[{k}]"),
        ]
    };
    assert_eq!(uncertainty(with(|_| 0.0)).unwrap().unidentified, slopes(1));
    let Err(Error::Unidentified(mut names)) = uncertainty(with(|x| 3.0 * x)) else {
        panic!("a covariate and its multiple were told apart");
    };
    names.sort_by_key(|name| name.ends_with("[1]"));
    assert_eq!(names, [slopes(0), slopes(1)].concat());

    // Single tosses show only the mean of two coins.
    let tosses = [0.0, 1.0, 1.0, 0.0, 1.0].map(|toss| row(&[toss]));
    let coins = [0.3, 0.8].map(|probability| Distribution::Bernoulli { probability });
    let model = Hmm::ergodic(Univariate::from_distributions(coins).unwrap()).unwrap();
    let fitted = model
        .fixing("initial[0]", 0.5)
        .unwrap()
        .fit(&tosses, &from_here())
        .unwrap()
        .model;
    let names = ["probability[0]", "probability[1]"].map(String::from);
    assert_eq!(
        fitted.standard_errors(&tosses),
        Err(Error::Unidentified(names.into()))
    );
}
