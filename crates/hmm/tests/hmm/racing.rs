//! Fits of data that is long enough for the starts to be raced on a part of it.

use birdsong_hmm::*;

use crate::support::*;

/// The maximum that EM reaches from the truth.
fn near_truth<E: Trainable + Clone>(truth: &Hmm<E>, frames: &nalgebra::DMatrix<f64>) -> f64 {
    let training = Training {
        tolerance: 1e-9,
        ..Training::default()
    };
    truth
        .clone()
        .train([frames], &training)
        .unwrap()
        .log_likelihood()
}

fn sorted_means(fit: &Fit<Hmm<DiagonalGaussians>>) -> Vec<f64> {
    let mut means = fit.model.emissions().means().as_slice().to_vec();
    means.sort_by(f64::total_cmp);
    means
}

#[test]
fn a_race_reaches_the_maximum_on_any_number_of_threads() {
    let truth = Hmm::new(sticky(), unit_gaussians(&[0.0, 2.0])).unwrap();
    let frames = truth.sample(12_000, 0).unwrap().0;
    let blank = Hmm::ergodic(DiagonalGaussians::standard(1, 2).unwrap()).unwrap();
    let fit = || blank.fit([&frames], &Fitting::default()).unwrap();
    let alone = with_threads(1, fit);
    assert_eq!(alone, with_threads(3, fit));
    assert_close(alone.log_likelihood, near_truth(&truth, &frames), 1e-8);
    assert_close(
        alone.model.log_likelihood(&frames).unwrap(),
        alone.log_likelihood,
        1e-13,
    );
    // The given model's states are alike, and stay so.
    assert!(alone.start_log_likelihoods[0].unwrap() < alone.log_likelihood - 100.0);
    assert!((3..=20).contains(&alone.starts_agreed));
    assert!(
        alone
            .to_string()
            .ends_with(&format!("{} of 21 starts agreed", alone.starts_agreed))
    );
}

#[test]
fn a_rare_state_and_an_outlier_are_not_lost_with_the_rest_of_the_data() {
    let common = Hmm::new(sticky(), unit_gaussians(&[0.0, 10.0])).unwrap();
    let blank = Hmm::ergodic(DiagonalGaussians::standard(1, 3).unwrap()).unwrap();
    for (seed, level, length) in [(0, 5.0, 25), (1, -6.0, 12), (2, 1e6, 1)] {
        let mut frames = common.sample(30_000, seed).unwrap().0;
        for t in (7000 * seed as usize + 4321..).take(length) {
            frames[t] = level + (t as f64).sin();
        }
        let fit = blank.fit([&frames], &Fitting::default()).unwrap();
        let mut expected = [0.0, 10.0, level];
        expected.sort_by(f64::total_cmp);
        assert_all_close(&sorted_means(&fit), &expected, 0.15);
    }
}

#[test]
fn a_stuck_sensor_gets_a_state_and_says_so() {
    let common = Hmm::new(sticky(), unit_gaussians(&[0.0, 4.0])).unwrap();
    let mut frames = common.sample(8000, 0).unwrap().0;
    frames.columns_mut(3333, 60).fill(1.5);
    let blank = Hmm::ergodic(DiagonalGaussians::standard(1, 3).unwrap()).unwrap();
    let fit = blank.fit([&frames], &Fitting::default()).unwrap();
    assert_all_close(&sorted_means(&fit), &[0.0, 1.5, 4.0], 0.1);
    assert_eq!(fit.emissions.floored.len(), 1);
}

#[test]
fn a_few_outliers_do_not_take_a_state_from_two_close_levels() {
    let rows = [[0.9, 0.05, 0.05], [0.05, 0.9, 0.05], [0.05, 0.05, 0.9]];
    let topology = Topology::from_rows(&[1.0 / 3.0; 3], &rows).unwrap();
    let truth = Hmm::new(topology, unit_gaussians(&[0.0, 1.3, 6.0])).unwrap();
    let mut frames = truth.sample(40_000, 0).unwrap().0;
    (1..5).for_each(|index| frames[index * 4321] = 24.0 + index as f64);
    let blank = Hmm::ergodic(DiagonalGaussians::standard(1, 3).unwrap()).unwrap();
    let fit = blank.fit([&frames], &Fitting::default()).unwrap();
    assert!(fit.log_likelihood > near_truth(&truth, &frames) - 0.01);
}

#[test]
fn symbols_that_no_part_holds_stay_possible() {
    let rows = [[0.8, 0.2], [0.1, 0.9]];
    let common = Hmm::new(sticky(), Categorical::new(&rows).unwrap()).unwrap();
    let mut frames = common.sample(20_000, 0).unwrap().0;
    (2..40).for_each(|symbol| frames[symbol * 499] = symbol as f64);
    let padded = rows.map(|row| [&row.map(|p| 0.62 * p)[..], &[0.01; 38]].concat());
    let truth = Hmm::new(sticky(), Categorical::new(&padded).unwrap()).unwrap();
    let blank = Hmm::ergodic(Categorical::new(&[[0.025; 40]; 2]).unwrap()).unwrap();
    let fit = blank.fit([&frames], &Fitting::default()).unwrap();
    assert!(fit.log_likelihood > near_truth(&truth, &frames) - 3.0);
}

#[test]
fn many_states_are_all_found_and_a_forbidden_arc_lands_where_none_is_needed() {
    const STATES: usize = 10;
    let topology = |stay: f64| {
        let mut rows = vec![vec![(1.0 - stay) / 9.0; STATES]; STATES];
        (0..STATES).for_each(|state| rows[state][state] = stay);
        rows[2][2] += std::mem::take(&mut rows[2][6]);
        Topology::from_rows(&[0.1; STATES], &rows).unwrap()
    };
    let means = [9.0, 0.0, 30.0, 3.0, 47.0, 12.0, 33.0, 6.0, 60.0, 44.0];
    let truth = Hmm::new(topology(0.7), unit_gaussians(&means)).unwrap();
    let frames = truth.sample(6000, 0).unwrap().0;
    let blank = Hmm::new(
        topology(0.1),
        DiagonalGaussians::standard(1, STATES).unwrap(),
    )
    .unwrap();
    let fitting = Fitting {
        starts: 4,
        ..Fitting::default()
    };
    let fit = blank.fit([&frames], &fitting).unwrap();
    assert!(fit.log_likelihood > near_truth(&truth, &frames) - 0.01);
    assert_eq!(
        fit.model
            .topology()
            .probability(StateId::new(2), StateId::new(6)),
        0.0
    );
}
