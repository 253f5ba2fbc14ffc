//! Training under priors on emissions and arcs.

use birdsong_hmm::Distribution::*;
use birdsong_hmm::nalgebra::DMatrix;
use birdsong_hmm::*;

use crate::families::pairs;
use crate::support::*;

#[test]
fn conjugate_priors_give_the_posterior_mode() {
    let with_prior = |prior: Distribution, frames: &[f64]| {
        let emissions = Univariate::new(prior.family(), 1)
            .unwrap()
            .with_prior(prior, 2.0)
            .unwrap();
        let own = trained(emissions, &row(frames), 0.0).distributions()[0];
        let by_relevance = trained(
            Univariate::from_distributions([prior]).unwrap(),
            &row(frames),
            2.0,
        );
        assert_close(by_relevance.means()[0], own.mean(), 1e-12);
        own
    };
    assert_close(
        with_prior(Poisson { rate: 5.0 }, &[0.0, 0.0, 1.0]).mean(),
        11.0 / 5.0,
        1e-14,
    );
    assert_close(
        with_prior(Bernoulli { probability: 0.5 }, &[1.0; 8]).mean(),
        0.9,
        1e-14,
    );
    assert_close(
        with_prior(
            Gamma {
                mean: 4.0,
                shape: 1.0,
            },
            &[1.0, 1.0],
        )
        .mean(),
        2.5,
        1e-14,
    );
    let heavy = StudentT {
        location: 100.0,
        scale: 1.5,
        degrees_of_freedom: 2.5,
    };
    assert!(
        Univariate::new(Family::StudentT, 1)
            .unwrap()
            .with_prior(heavy, 1.0)
            .is_err()
    );
    assert!(matches!(
        Univariate::new(Family::Poisson, 1)
            .unwrap()
            .with_prior(heavy, 1.0),
        Err(Error::MixedFamilies(..))
    ));
}

#[test]
fn em_never_lowers_the_objective_under_each_kind_of_emission_prior() {
    fn check(emissions: impl Into<Factor>, frames: &DMatrix<f64>) {
        let mut hmm: Hmm<Factor> = Hmm::new(sticky(), emissions.into()).unwrap();
        let mut training = Training {
            max_iterations: 15,
            tolerance: 0.0,
            ..Training::default()
        };
        // From near the maximum of the likelihood, a prior's own gain decides the objective.
        for relevance in [0.0, 1.0, 8.0] {
            training.emissions.relevance = relevance;
            let report = hmm.train([frames], &training).unwrap();
            assert_never_falls(&report);
        }
    }
    for seed in 0..4 {
        for pair in pairs() {
            let truth = Univariate::from_distributions(pair).unwrap();
            let frames = Hmm::new(sticky(), truth.clone())
                .unwrap()
                .sample(40, seed)
                .unwrap()
                .0;
            if let Poisson { .. }
            | Bernoulli { .. }
            | Gamma { .. }
            | ZeroInflatedGamma { .. }
            | LogNormal { .. }
            | Normal { .. }
            | VonMises { .. } = pair[0]
            {
                check(truth.with_prior(pair[0], 3.0).unwrap(), &frames);
            }
        }
        let frames = DMatrix::from_fn(2, 40, |row, t| {
            ((t * t + row * t) as f64 + seed as f64).sin()
        });
        let means = square([0.0, 0.5, 0.3, -0.2]);
        check(
            SphericalGaussians::new(means.clone(), &[1.0, 0.2]).unwrap(),
            &frames,
        );
        check(
            TiedGaussians::new(means, DMatrix::identity(2, 2)).unwrap(),
            &frames,
        );
        let noise = FullGaussians::try_from(&unit_gaussians(&[0.0, 0.5])).unwrap();
        check(
            Regression::new(noise, vec![row(&[1.0]), row(&[-1.0])]).unwrap(),
            &frames,
        );
    }
}

#[test]
fn the_prior_stays_where_training_began() {
    let training = Training {
        emissions: Update {
            relevance: 4.0,
            ..Update::default()
        },
        ..Training::default()
    };
    let one = Topology::ergodic([0]).unwrap();
    let mut bases = Hmm::new(one.clone(), Categorical::new(&[[0.25; 4]]).unwrap()).unwrap();
    let read = Categorical::frames(&[0, 0, 1, 1, 0, 0, 1, 1, 2, 2]);
    assert_eq!(
        bases.train([&read], &training).unwrap().stop,
        Stop::Converged
    );
    let expected = [5.0, 5.0, 3.0, 1.0].map(|count| count / 14.0);
    assert_all_close(&bases.emissions().probabilities()[0], &expected, 1e-14);

    // Four frames at 2 against four pseudo-frames of mean 0 and variance 1.
    let frames = row(&[2.0; 4]);
    let mut gmm = Gmm::new(vec![1.0], row(&[0.0]), row(&[1.0])).unwrap();
    let mut full = Hmm::new(one, FullGaussians::try_from(gmm.components()).unwrap()).unwrap();
    full.train([&frames], &training).unwrap();
    let settings = GmmTraining {
        update: training.emissions,
        ..GmmTraining::new(1)
    };
    gmm.train(&frames, &settings).unwrap();
    let full = full.emissions();
    assert_all_close(
        &[
            gmm.means()[0],
            gmm.variances()[0],
            full.means()[0],
            full.covariances()[0][0],
        ],
        &[1.0, 1.5, 1.0, 1.5],
        1e-14,
    );
}

#[test]
fn priors_on_arcs_and_mixtures_may_lower_the_likelihood_but_not_the_objective() {
    let truth = Hmm::new(
        Topology::ergodic(0..2).unwrap(),
        unit_gaussians(&[0.0, 2.0]),
    )
    .unwrap();
    let training = Training {
        max_iterations: 40,
        tolerance: 0.0,
        arc_pseudo_count: 3.0,
        emissions: Update {
            relevance: 5.0,
            ..Update::default()
        },
        ..Training::default()
    };
    let mut likelihood_fell = false;
    for seed in 0..8 {
        let frames = truth.sample(30, seed).unwrap().0;
        let mixtures = Mixtures::singletons(unit_gaussians(&[-1.0, 3.0]))
            .unwrap()
            .split(2, seed)
            .unwrap();
        let topology = Topology::from_rows(&[0.5, 0.5], &[[0.9, 0.1], [0.2, 0.8]]).unwrap();
        // From a maximum of the likelihood alone, the priors can only lead downhill.
        let mut start = Hmm::new(topology, mixtures).unwrap();
        start
            .train(
                [&frames],
                &Training {
                    max_iterations: 10,
                    ..Training::default()
                },
            )
            .unwrap();
        let (topology, mixtures) = start.into_parts();
        let full = FullGaussians::try_from(mixtures.components()).unwrap();
        let full = Mixtures::new(full, mixtures.weights().to_vec()).unwrap();
        for report in [
            Hmm::new(topology.clone(), mixtures)
                .unwrap()
                .train([&frames], &training)
                .unwrap(),
            Hmm::new(topology, full)
                .unwrap()
                .train([&frames], &training)
                .unwrap(),
        ] {
            assert_never_falls(&report);
            likelihood_fell |= report
                .log_likelihoods
                .windows(2)
                .any(|pair| pair[1] < pair[0] - 1e-6);
        }
    }
    assert!(likelihood_fell, "the priors never mattered");
}
