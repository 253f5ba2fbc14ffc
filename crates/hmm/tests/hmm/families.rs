//! Each family against SciPy's values and against its own samples.

use birdsong_hmm::Distribution::*;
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
pub fn pairs() -> Vec<[Distribution; 2]> {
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

/// Trains on a sample from labels and then without, and checks that every parameter comes back to
/// within four of its standard errors.
fn assert_recovered(truth: impl Into<Factor>, start: impl Into<Factor>) {
    let truth: Factor = truth.into();
    println!("{truth:?}");
    let truth = Hmm::new(sticky(), truth).unwrap();
    let (frames, states) = truth.sample(1500, 3).unwrap();
    let mut hmm = ergodic(start);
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
