//! Transitions that change by frame.

use birdsong_hmm::nalgebra::DMatrix;
use birdsong_hmm::*;

use crate::support::*;

/// Three states, each switch with its own intercept and a slope on a covariate near `centre`.
fn logistic(centre: f64) -> Transitions {
    let switches = [
        (0, 1, -2.0, 1.0),
        (0, 2, -1.5, -1.0),
        (1, 0, -1.0, 0.0),
        (1, 2, -2.0, 2.0),
        (2, 0, -1.0, 0.5),
        (2, 1, -2.0, -0.5),
    ];
    switches.into_iter().fold(
        Transitions::logistic(3, 1).unwrap(),
        |rule, (from, to, intercept, slope)| {
            rule.with_coefficients(from, to, &[intercept - slope * centre, slope])
                .unwrap()
        },
    )
}

#[test]
fn inference_equals_brute_force() {
    let initial = [0.2, 0.0, 0.8];
    let model = VaryingHmm::new(logistic(0.0), unit_gaussians(&[0.0, 1.0, 2.0]))
        .unwrap()
        .with_initial(&initial)
        .unwrap();
    let frames = frames::from_rows([[0.3, 9.0], [1.9, -1.0], [0.8, 2.0], [1.2, 0.5]]).unwrap();
    let odds = [1.0, (-3.0f64).exp(), (-0.5f64).exp()];
    assert_close(
        model.transitions().matrix(&[-1.0]).unwrap()[(0, 2)],
        odds[2] / odds.iter().sum::<f64>(),
        1e-15,
    );

    let scores = model
        .emissions()
        .log_likelihoods(frames.rows(0, 1))
        .unwrap();
    let joint = |path: &[usize]| -> f64 {
        let enter = |t: usize| match t {
            0 => initial[path[0]],
            _ => model.transitions().matrix(&[frames[(1, t)]]).unwrap()[(path[t - 1], path[t])],
        };
        (0..4)
            .map(|t| enter(t) * scores[(path[t], t)].exp())
            .product()
    };
    let paths: Vec<[usize; 4]> = (0..81)
        .map(|code| [code % 3, code / 3 % 3, code / 9 % 3, code / 27])
        .collect();
    let total: f64 = paths.iter().map(|path| joint(path)).sum();
    assert_close(model.log_likelihood(&frames).unwrap(), total.ln(), 1e-14);
    let mut expected = DMatrix::zeros(3, 4);
    for path in &paths {
        (0..4).for_each(|t| expected[(path[t], t)] += joint(path) / total);
    }
    assert_all_close(
        model.posteriors(&frames).unwrap().states.as_slice(),
        expected.as_slice(),
        1e-14,
    );
    let best = paths
        .iter()
        .max_by(|a, b| joint(*a).total_cmp(&joint(*b)))
        .unwrap();
    let path = model.viterbi(&frames).unwrap();
    assert_eq!(path.states, states(best));
    assert_close(path.log_probability, joint(best).ln(), 1e-14);
    let hits = model
        .sample_paths(&frames, 3000, 0)
        .unwrap()
        .iter()
        .filter(|&drawn| *drawn == path)
        .count();
    assert_close(hits as f64 / 3000.0, joint(best) / total, 0.03);
}

#[test]
fn a_constant_rule_is_a_plain_hmm() {
    let rows = [[0.7, 0.3], [0.2, 0.8]];
    let rule = Transitions::given(2, 0, move |_, matrix| {
        *matrix = DMatrix::from_fn(2, 2, |i, j| rows[i][j])
    })
    .unwrap();
    let hmm = Hmm::new(
        Topology::from_rows(&[0.4, 0.6], &rows).unwrap(),
        unit_gaussians(&[0.0, 2.0]),
    )
    .unwrap();
    let model = VaryingHmm::new(rule, hmm.emissions().clone())
        .unwrap()
        .with_initial(&[0.4, 0.6])
        .unwrap();
    // Long enough for the matrices to be made in several blocks.
    let frames = hmm.sample(600, 0).unwrap().0;
    assert_eq!(
        model.viterbi(&frames).unwrap().arcs,
        hmm.viterbi(&frames).unwrap().arcs
    );
    assert_all_close(
        &model.posteriors(&frames).unwrap().arc_counts,
        &hmm.posteriors(&frames).unwrap().arc_counts,
        1e-12,
    );
    let residuals = [
        model.pseudo_residuals(&frames, 0),
        hmm.pseudo_residuals(&frames, 0),
    ]
    .map(|residuals| residuals.unwrap().into_iter().flatten().collect::<Vec<_>>());
    assert_all_close(&residuals[0], &residuals[1], 1e-12);
    assert_all_close(
        model
            .forecast(&frames, &DMatrix::zeros(0, 3))
            .unwrap()
            .states
            .as_slice(),
        hmm.forecast(&frames, 3).unwrap().states.as_slice(),
        1e-13,
    );
    let mut trained = model.clone();
    assert_never_falls(&trained.train([&frames], &Training::default()).unwrap());
    assert_eq!(trained.transitions(), model.transitions());
}

#[test]
fn logistic_coefficients_are_recovered_wherever_the_covariate_lies() {
    for centre in [0.0, 1e6] {
        let truth = VaryingHmm::new(logistic(centre), unit_gaussians(&[0.0, 4.0, 8.0])).unwrap();
        let covariates =
            frames::from_values((0..3000).map(|t| centre + 1.5 * f64::from(t * t).sin()));
        let frames = truth.sample(&covariates, 0).unwrap().0;
        // A start whose switches are all but certain makes Newton's method overshoot.
        let start = Transitions::logistic(3, 1)
            .unwrap()
            .with_coefficients(0, 1, &[12.0, 0.0])
            .unwrap();
        let mut model = VaryingHmm::new(start, unit_gaussians(&[0.5, 3.5, 7.0])).unwrap();
        let report = model
            .train(
                [&frames],
                &Training {
                    tolerance: 1e-7,
                    ..Training::default()
                },
            )
            .unwrap();
        assert_eq!(report.stop, Stop::Converged);
        assert_never_falls(&report);
        assert!(report.log_likelihood() > truth.log_likelihood(&frames).unwrap());
        for x in [centre - 1.0, centre + 1.0] {
            let [found, expected] =
                [&model, &truth].map(|model| model.transitions().matrix(&[x]).unwrap());
            assert_all_close(found.as_slice(), expected.as_slice(), 0.07);
        }
    }
}

#[test]
fn bad_covariates_and_bad_matrices_are_located() {
    let rule = Transitions::given(1, 1, |x, matrix| matrix[0] = x[0]).unwrap();
    let model = VaryingHmm::new(rule, unit_gaussians(&[0.0])).unwrap();
    let refusal = |last: f64| {
        model
            .log_likelihood(&frames::from_rows([[0.0, 1.0], [0.0, last]]).unwrap())
            .unwrap_err()
    };
    assert!(matches!(
        refusal(0.5),
        Error::InTransitions { frame: 1, .. }
    ));
    assert!(matches!(
        refusal(f64::NAN),
        Error::BadFrame {
            frame: 1,
            row: 1,
            ..
        }
    ));
    assert!(matches!(
        model.viterbi(&row(&[0.0])),
        Err(Error::Mismatch { .. })
    ));
}

#[test]
fn a_state_that_falls_far_behind_and_wins_later_has_whole_posteriors() {
    // The second frame puts state 0 behind by 5e17 nats, but state 1 is never left.
    let rule = Transitions::given(2, 0, |_, matrix| *matrix = square([0.3, 0.7, 0.0, 1.0]));
    let model = VaryingHmm::new(rule.unwrap(), unit_gaussians(&[0.0, 1e9])).unwrap();
    let found = model.posteriors(&row(&[0.0, 1e9, -1e9, 0.0])).unwrap();
    assert_all_close(found.states.as_slice(), &[1.0, 0.0].repeat(4), 1e-14);
    assert_all_close(&found.arc_counts, &[1.0, 0.0, 3.0, 0.0, 0.0, 0.0], 1e-14);
}
