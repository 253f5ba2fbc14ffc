//! Each family against SciPy's values and against its own samples.

use birdsong_hmm::Distribution::*;
use birdsong_hmm::nalgebra::DMatrix;
use birdsong_hmm::*;

use crate::support::*;

#[test]
fn densities_and_tails_equal_those_of_scipy() {
    // A value, its log-density, and its two tails, each with half of any mass at the value.
    #[rustfmt::skip]
    let table = [
        (Poisson { rate: 3.5 }, [0.0, -3.5000000000000e+00, 1.5098691711e-02, 9.8490130829e-01]),
        (Poisson { rate: 3.5 }, [4.0, -1.6670019563665e+00, 6.3103881061e-01, 3.6896118939e-01]),
        (Poisson { rate: 3.5 }, [40.0, -6.3710120974943e+01, 1.0000000000e+00, 1.2711016192e-28]),
        (Poisson { rate: 2e4 }, [20100.0, -6.1227645980543e+00, 7.6043168484e-01, 2.3956831516e-01]),
        (NegativeBinomial { mean: 6.0, size: 1.5 }, [0.0, -2.4141568686512e+00, 4.4721359550e-02, 9.5527864045e-01]),
        (NegativeBinomial { mean: 6.0, size: 1.5 }, [3.0, -2.3008281833441e+00, 3.5419316764e-01, 6.4580683236e-01]),
        (NegativeBinomial { mean: 6.0, size: 1.5 }, [90.0, -2.0122238115499e+01, 9.9999999160e-01, 8.4043020758e-09]),
        (NegativeBinomial { mean: 6.0, size: 400.0 }, [0.0, -5.9554449975003e+00, 1.2958451411e-03, 9.9870415486e-01]),
        (NegativeBinomial { mean: 6.0, size: 400.0 }, [9.0, -2.6760656014478e+00, 8.8012195502e-01, 1.1987804498e-01]),
        (NegativeBinomial { mean: 50000.0, size: 0.3 }, [12345.0, -1.1371707885981e+01, 5.0181233415e-01, 4.9818766585e-01]),
        (Bernoulli { probability: 0.3 }, [0.0, -3.5667494393873e-01, 3.5000000000e-01, 6.5000000000e-01]),
        (Bernoulli { probability: 0.3 }, [1.0, -1.2039728043259e+00, 8.5000000000e-01, 1.5000000000e-01]),
        (Gamma { mean: 2.0, shape: 0.4 }, [1e-05, 5.4673002963067e+00, 5.9205080873e-03, 9.9407949191e-01]),
        (Gamma { mean: 2.0, shape: 0.4 }, [3.0, -2.6996203558763e+00, 7.8535047280e-01, 2.1464952720e-01]),
        (Gamma { mean: 2.0, shape: 0.4 }, [200.0, -4.4619443402604e+01, 1.0000000000e+00, 2.0638439129e-19]),
        (Gamma { mean: 50.0, shape: 900.0 }, [48.5, -1.8126842783129e+00, 1.8458706594e-01, 8.1541293406e-01]),
        (ZeroInflatedGamma { zero_mass: 0.2, mean: 3.0, shape: 2.0 }, [0.0, -1.6094379124341e+00, 1.0000000000e-01, 9.0000000000e-01]),
        (ZeroInflatedGamma { zero_mass: 0.2, mean: 3.0, shape: 2.0 }, [2.5, -1.7844497023231e+00, 5.9706538061e-01, 4.0293461939e-01]),
        (LogNormal { log_mean: 0.5, log_sigma: 1.2 }, [0.01, -5.5456602609208e+00, 1.0484802112e-05, 9.9998951520e-01]),
        (LogNormal { log_mean: 0.5, log_sigma: 1.2 }, [7.0, -3.7730925165335e+00, 8.8588389572e-01, 1.1411610428e-01]),
        (Normal { mean: -1.0, sigma: 0.5 }, [-1.2, -3.0579135264473e-01, 3.4457825839e-01, 6.5542174161e-01]),
        (Normal { mean: -1.0, sigma: 0.5 }, [5.0, -7.2225791352645e+01, 1.0000000000e+00, 1.7764821121e-33]),
        (StudentT { location: 1.0, scale: 2.0, degrees_of_freedom: 1.0 }, [-300.0, -1.1865847383436e+01, 2.1149847301e-03, 9.9788501527e-01]),
        (StudentT { location: 1.0, scale: 2.0, degrees_of_freedom: 4.5 }, [1.0, -1.6672078698502e+00, 5.0000000000e-01, 5.0000000000e-01]),
        (StudentT { location: 1.0, scale: 2.0, degrees_of_freedom: 4.5 }, [2.2, -1.8788507329746e+00, 7.1128696418e-01, 2.8871303582e-01]),
        (StudentT { location: 1.0, scale: 2.0, degrees_of_freedom: 3000.0 }, [9.0, -9.5935708442350e+00, 9.9996756392e-01, 3.2436084795e-05]),
        (VonMises { mean: 2.5, concentration: 0.7 }, [-3.0, -1.4607488283161e+00, 3.3975193860e-02, 9.6602480614e-01]),
        (VonMises { mean: 2.5, concentration: 0.7 }, [1.0, -1.9073016291526e+00, 4.8151843105e-01, 5.1848156895e-01]),
        (VonMises { mean: 0.0, concentration: 24.0 }, [0.3, -4.0715776446179e-01, 9.2734887145e-01, 7.2651128548e-02]),
        (VonMises { mean: -1.0, concentration: 800.0 }, [-1.05, 1.4234192988186e+00, 7.8703691921e-02, 9.2129630808e-01]),
        (Binomial { trials: 12.0, probability: 0.3 }, [0.0, -4.2800993272648e+00, 6.9206436005e-03, 9.9307935640e-01]),
        (Binomial { trials: 12.0, probability: 0.3 }, [5.0, -1.8420272373864e+00, 8.0290336533e-01, 1.9709663467e-01]),
        (Binomial { trials: 12.0, probability: 0.3 }, [12.0, -1.4447673651911e+01, 9.9999973428e-01, 2.6572050000e-07]),
        (Binomial { trials: 5e4, probability: 0.01 }, [530.0, -4.9418200487489e+00, 9.1025321834e-01, 8.9746781660e-02]),
        (Beta { mean: 0.25, precision: 8.0 }, [0.01, -9.1775224697223e-01, 2.0310416349e-03, 9.9796895837e-01]),
        (Beta { mean: 0.25, precision: 8.0 }, [0.4, 2.6725076757926e-01, 8.4136960000e-01, 1.5863040000e-01]),
        (Beta { mean: 0.25, precision: 8.0 }, [0.999, -3.0802107276961e+01, 1.0000000000e+00, 6.9940000000e-18]),
        (Beta { mean: 0.6, precision: 0.5 }, [1e-09, 1.2458789212338e+01, 8.5834553260e-04, 9.9914165447e-01]),
        (Weibull { scale: 3.0, shape: 0.7 }, [1e-06, 3.0189203788409e+00, 2.9242114398e-05, 9.9997075789e-01]),
        (Weibull { scale: 3.0, shape: 0.7 }, [4.0, -2.7646781938656e+00, 7.0567960895e-01, 2.9432039105e-01]),
        (Weibull { scale: 3.0, shape: 0.7 }, [500.0, -3.8906595561436e+01, 1.0000000000e+00, 2.5214948044e-16]),
        (Weibull { scale: 200.0, shape: 9.0 }, [190.0, -4.1416885540368e+00, 4.6754101600e-01, 5.3245898400e-01]),
        (WrappedCauchy { mean: 2.5, concentration: 0.4 }, [-3.0, -1.4897777980117e+00, 3.4153939264e-02, 9.6584606074e-01]),
        (WrappedCauchy { mean: 2.5, concentration: 0.4 }, [1.0, -2.1106360545641e+00, 4.2732068727e-01, 5.7267931273e-01]),
        (WrappedCauchy { mean: -1.0, concentration: 0.97 }, [-1.05, 1.0400361251319e+00, 1.7147326394e-01, 8.2852673606e-01]),
        (ZeroInflatedPoisson { zero_mass: 0.3, rate: 4.5 }, [0.0, -1.1783820664659e+00, 1.5388814879e-01, 8.4611185121e-01]),
        (ZeroInflatedPoisson { zero_mass: 0.3, rate: 4.5 }, [3.0, -2.1362022228380e+00, 4.8055590936e-01, 5.1944409064e-01]),
    ];
    for (distribution, [x, log_density, lower, upper]) in table {
        println!("{distribution:?} at {x}");
        let emissions = Univariate::from_distributions([distribution]).unwrap();
        assert_close(
            emissions.log_likelihoods(&row(&[x])).unwrap()[0],
            log_density,
            1e-10,
        );
        let tails = emissions.tails(0, &[x], 0).unwrap();
        assert_all_close(&[tails[0] / lower, tails[1] / upper], &[1.0; 2], 1e-7);
    }
}

/// Two members of each family.
fn pairs() -> Vec<[Distribution; 2]> {
    vec![
        [2.0, 9.0].map(|rate| Poisson { rate }),
        [(3.0, 2.0), (40.0, 6.0)].map(|(mean, size)| NegativeBinomial { mean, size }),
        [0.1, 0.85].map(|probability| Bernoulli { probability }),
        [(0.5, 0.8), (6.0, 5.0)].map(|(mean, shape)| Gamma { mean, shape }),
        [(0.3, 0.5), (0.05, 6.0)].map(|(zero_mass, mean)| ZeroInflatedGamma {
            zero_mass,
            mean,
            shape: 2.0,
        }),
        [(-1.0, 0.5), (1.5, 0.8)].map(|(log_mean, log_sigma)| LogNormal {
            log_mean,
            log_sigma,
        }),
        [(1e6, 1.0), (1e6 + 5.0, 2.0)].map(|(mean, sigma)| Normal { mean, sigma }),
        [(100.0, 2.5), (108.0, 4.0)].map(|(location, degrees_of_freedom)| StudentT {
            location,
            scale: 1.5,
            degrees_of_freedom,
        }),
        [(0.2, 6.0), (3.0, 0.8)].map(|(mean, concentration)| VonMises {
            mean,
            concentration,
        }),
        [0.1, 0.6].map(|probability| Binomial {
            trials: 9.0,
            probability,
        }),
        [(0.1, 6.0), (0.7, 3.0)].map(|(mean, precision)| Beta { mean, precision }),
        [(2e3, 0.8), (3e4, 3.0)].map(|(scale, shape)| Weibull { scale, shape }),
        [(0.2, 0.8), (2.8, 0.4)].map(|(mean, concentration)| WrappedCauchy {
            mean,
            concentration,
        }),
        [(0.4, 2.0), (0.1, 11.0)].map(|(zero_mass, rate)| ZeroInflatedPoisson { zero_mass, rate }),
    ]
}

pub fn sticky() -> Topology {
    Topology::from_rows(&[0.5, 0.5], &[[0.95, 0.05], [0.1, 0.9]]).unwrap()
}

/// Trains on a sample from labels and then without, and checks that every parameter comes back to
/// within four of its standard errors.
fn assert_recovered<E>(truth: E, start: E)
where
    E: Trainable + Sample + Parameters + Clone + std::fmt::Debug,
{
    println!("{truth:?}");
    let truth = Hmm::new(sticky(), truth).unwrap();
    let (frames, states) = truth.sample(1500, 3).unwrap();
    let mut hmm = Hmm::ergodic(start).unwrap();
    let training = Training {
        tolerance: 1e-8,
        max_iterations: 500,
        ..Training::default()
    };
    for sequence in [Sequence::labelled(&frames, &states), Sequence::new(&frames)] {
        let report = hmm.train([sequence], &training).unwrap();
        assert_eq!(report.stop, Stop::Converged);
        assert_never_falls(&report);
    }
    assert!(hmm.log_likelihood(&frames).unwrap() > truth.log_likelihood(&frames).unwrap());
    let expected = truth.parameters().unwrap();
    let mut compared = 0;
    for found in hmm.standard_errors([&frames]).unwrap() {
        if let Some(error) = found.standard_error {
            let truth = expected
                .iter()
                .find(|truth| truth.0 == found.name)
                .unwrap()
                .1;
            assert!(
                (found.value - truth).abs() < 4.0 * error,
                "{found} for {truth}"
            );
            assert!(error < 0.35 * truth.abs().max(1.0), "{found}");
            compared += 1;
        }
    }
    assert_eq!(compared, 4 + hmm.emissions().parameter_count().unwrap());
}

#[test]
fn each_family_is_recovered_from_its_samples() {
    for pair in pairs() {
        let start = match pair[0] {
            Binomial { .. } => Univariate::from_distributions([pair[0]; 2]).unwrap(),
            _ => Univariate::new(pair[0].family(), 2).unwrap(),
        };
        assert_recovered(Univariate::from_distributions(pair).unwrap(), start);
    }
}

fn square(values: [f64; 4]) -> DMatrix<f64> {
    DMatrix::from_row_slice(2, 2, &values)
}

#[test]
fn constrained_gaussians_and_autoregressions_are_recovered() {
    let means = square([0.0, 3.0, 1.0, -1.0]);
    let tied = TiedGaussians::new(means.clone(), square([2.0, 0.8, 0.8, 1.0])).unwrap();
    assert_eq!(tied.parameter_count(), Ok(7));
    assert_recovered(tied, TiedGaussians::standard(2, 2).unwrap());
    let spherical = SphericalGaussians::new(means, &[0.5, 2.0]).unwrap();
    assert_eq!(spherical.parameter_count(), Ok(6));
    assert_recovered(spherical, SphericalGaussians::standard(2, 2).unwrap());

    let noise = FullGaussians::try_from(&unit_gaussians(&[0.0, 3.0])).unwrap();
    let lags = Regression::new(noise, vec![row(&[0.5, 0.3]), row(&[-0.6, 0.1])]).unwrap();
    let lags = lags.into_autoregressive().unwrap();
    let drawn = Hmm::new(sticky(), lags.clone())
        .unwrap()
        .sample(9, 0)
        .unwrap()
        .0;
    assert_eq!(
        Regression::lagged(drawn.rows(0, 1), 2).unwrap(),
        drawn.columns(2, 7)
    );
    assert_recovered(lags, Regression::autoregressive(1, 2, 2).unwrap());
}

fn trained<E: Trainable + Clone>(emissions: E, frames: &DMatrix<f64>, relevance: f64) -> E {
    let mut hmm = Hmm::ergodic(emissions).unwrap();
    let emissions = Update {
        relevance,
        ..Update::default()
    };
    let report = hmm
        .train(
            [frames],
            &Training {
                emissions,
                ..Training::default()
            },
        )
        .unwrap();
    assert_eq!(report.stop, Stop::Converged);
    hmm.into_parts().1
}

#[test]
fn a_regression_equals_scipy_and_least_squares() {
    let noise = FullGaussians::new(
        row(&[1.0, 0.0]).transpose(),
        vec![square([2.0, 0.6, 0.6, 1.0])],
    )
    .unwrap();
    let regression = Regression::new(noise, vec![square([2.0, -1.0, 0.0, 0.5])]).unwrap();
    let frame = frames::from_rows([[0.3, 1.1, 0.5, 3.0]]).unwrap();
    assert_close(
        regression.log_likelihoods(&frame).unwrap()[0],
        -2.888273967815204,
        1e-13,
    );
    let sampled = Hmm::ergodic(regression).unwrap().sample(3, 0);
    assert!(matches!(sampled, Err(Error::Unsupported(_))));

    // A predictor far from zero, a copy of it and a constant: only the sum of two slopes is known.
    let points = [(1.0, 0.0), (2.0, 1.0), (4.0, 2.0), (5.0, 3.0)];
    let frames = frames::from_rows(points.map(|(y, x)| [y, 1e9 + x, 1e9 + x, 7.0])).unwrap();
    let line = trained(Regression::standard(1, 3, 1).unwrap(), &frames, 0.0);
    assert_all_close(
        &[line.slopes()[0].sum(), line.covariances()[0][0]],
        &[1.4, 0.05],
        1e-6,
    );
}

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
    let heavy = pairs()[7][0];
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
fn em_never_lowers_a_likelihood_with_its_prior() {
    fn check<E: Trainable + Clone>(emissions: E, frames: &DMatrix<f64>) {
        let mut hmm = Hmm::new(sticky(), emissions).unwrap();
        let mut training = Training {
            max_iterations: 15,
            tolerance: 0.0,
            ..Training::default()
        };
        // From near the maximum of the likelihood, a prior's own gain decides the objective.
        for relevance in [0.0, 1.0, 8.0] {
            training.emissions.relevance = relevance;
            let report = hmm.train([frames], &training).unwrap();
            assert_ne!(report.stop, Stop::LikelihoodFell);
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
            if let Ok(emissions) = truth.with_prior(pair[0], 3.0) {
                check(emissions, &frames);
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
fn fixed_parameters_stay_and_are_not_counted() {
    let exponential = Univariate::new(Family::Gamma, 1)
        .unwrap()
        .with_fixed_shape();
    assert_eq!(exponential.parameter_count(), Ok(1));
    let found = trained(exponential, &row(&[2.0, 4.0]), 0.0);
    assert_eq!(
        found.distributions(),
        [Gamma {
            mean: 3.0,
            shape: 1.0
        }]
    );
    let ahead = Univariate::new(Family::VonMises, 1)
        .unwrap()
        .with_fixed_mean();
    let found = trained(ahead, &row(&[3.0, 2.9]), 0.0);
    assert_eq!(
        found.distributions(),
        [VonMises {
            mean: 0.0,
            concentration: 0.0
        }]
    );
}

#[test]
fn values_that_never_vary_give_a_model_and_values_out_of_range_an_error() {
    for pair in pairs() {
        let family = pair[0].family();
        let emissions = Univariate::new(family, 1).unwrap();
        let value = if family == Family::Beta { 0.3 } else { 1.0 };
        let found = trained(emissions.clone(), &row(&[value; 5]), 0.0);
        assert!(
            found.log_likelihoods(&row(&[value])).unwrap()[0].is_finite(),
            "{family:?}"
        );
        let outside = match family {
            Family::Poisson | Family::NegativeBinomial | Family::Bernoulli => 0.5,
            Family::Gamma | Family::LogNormal => 0.0,
            Family::VonMises | Family::Binomial => 90.0,
            Family::Beta => 1.0,
            _ => -1e200,
        };
        for bad in [outside, f64::NAN] {
            let refused = emissions.log_likelihoods(&row(&[value, bad]));
            assert!(matches!(refused, Err(Error::BadFrame { frame: 1, .. })));
        }
    }
    assert!(Univariate::from_distributions([Poisson { rate: f64::NAN }]).is_err());
    assert!(
        Univariate::from_distributions([Normal {
            mean: 0.0,
            sigma: 0.0
        }])
        .is_err()
    );
}

#[test]
fn a_product_adds_its_factors_and_skips_what_is_declared_missing() {
    let counts = Univariate::from_distributions([Poisson { rate: 2.0 }]).unwrap();
    let place = FullGaussians::standard(2, 1).unwrap();
    let product = Product::new([Factor::from(counts.clone()), place.clone().into()]).unwrap();
    let nan = f64::NAN;
    let frames =
        frames::from_rows([[3.0, 1.0, 2.0], [nan, 3.0, 0.0], [5.0, nan, nan], [nan; 3]]).unwrap();
    let refusal = |product: &Product, frames: &DMatrix<f64>| match product.log_likelihoods(frames) {
        Err(Error::BadFrame { frame, row, .. }) => (frame, row),
        other => panic!("{other:?}"),
    };
    assert_eq!(refusal(&product, &frames), (1, 0));
    let product = product.with_missing([0]).unwrap();
    assert_eq!(refusal(&product, &frames), (2, 1));
    let product = product.with_missing([1]).unwrap();
    assert_eq!(
        refusal(
            &product,
            &frames::from_rows([[nan; 3], [1.0, 0.0, nan]]).unwrap()
        ),
        (1, 2)
    );

    let count = counts.log_likelihoods(&row(&[3.0, 5.0])).unwrap();
    let near = place.log_likelihoods(frames.view((1, 0), (2, 2))).unwrap();
    let found = product.log_likelihoods(&frames).unwrap();
    assert_eq!(
        found.as_slice(),
        [count[0] + near[0], near[1], count[1], 0.0]
    );
    let product = trained(product, &frames, 0.0);
    let [Factor::Univariate(counts), Factor::FullGaussians(place)] = product.factors() else {
        panic!("the factors changed kind");
    };
    assert_eq!(
        (counts.means()[0], place.means().as_slice()),
        (4.0, &[2.0, 1.0][..])
    );
}

fn fitted_alone(start: Distribution, values: &[f64]) -> birdsong_hmm::Fit<Hmm<Univariate>> {
    let model = Hmm::ergodic(Univariate::from_distributions([start]).unwrap()).unwrap();
    model.fit([&row(values)], &Fitting::default()).unwrap()
}

#[test]
fn a_weibull_on_one_value_is_reported_as_collapsed() {
    let fit = fitted_alone(
        Distribution::Weibull {
            scale: 1.0,
            shape: 1.0,
        },
        &[2.0; 9],
    );
    assert_eq!(fit.emissions.floored, [0]);
    assert_close(fit.model.emissions().means()[0], 2.0, 1e-4);
}

#[test]
fn a_parameter_that_starts_on_the_edge_of_its_range_leaves_it() {
    let angles = [1.0, 1.2, 0.8, 1.1, 0.5];
    let cauchy = |concentration| {
        fitted_alone(
            Distribution::WrappedCauchy {
                mean: 0.0,
                concentration,
            },
            &angles,
        )
    };
    assert_close(cauchy(0.0).log_likelihood, cauchy(0.5).log_likelihood, 1e-7);
    let binomial = fitted_alone(
        Distribution::Binomial {
            trials: 5.0,
            probability: 0.0,
        },
        &[3.0, 4.0, 2.0, 5.0],
    );
    assert_close(binomial.model.emissions().means()[0], 3.5, 1e-4);
}

#[test]
fn a_weibull_keeps_to_a_variance_floor() {
    let model = Hmm::ergodic(Univariate::new(Family::Weibull, 1).unwrap()).unwrap();
    let fitting = Fitting {
        variance_floors: vec![0.01],
        ..Fitting::default()
    };
    let fit = model.fit([&row(&[10.0, 10.01, 9.99])], &fitting).unwrap();
    let [scale, shape] = ["scale[0]", "shape[0]"].map(|name| fit.model.parameter(name).unwrap());
    let moment = |power: f64| scale.powf(power) * libm::tgamma(1.0 + power / shape);
    assert_close((moment(2.0) - moment(1.0).powi(2)) / 0.01, 1.0, 0.03);
    assert_eq!(fit.emissions.floored, [0]);
}
