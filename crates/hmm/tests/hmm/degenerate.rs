//! Univariate families on constant values, at their floors and on the boundaries of their ranges.

use birdsong_hmm::Distribution::*;
use birdsong_hmm::*;

use crate::families::pairs;
use crate::support::*;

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

fn fitted_alone(start: Distribution, values: &[f64]) -> Fit<Hmm<Univariate>> {
    let model = Hmm::ergodic(Univariate::from_distributions([start]).unwrap()).unwrap();
    model.fit([&row(values)], &Fitting::default()).unwrap()
}

#[test]
fn a_weibull_on_one_value_is_reported_as_collapsed() {
    let fit = fitted_alone(
        Weibull {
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
            WrappedCauchy {
                mean: 0.0,
                concentration,
            },
            &angles,
        )
    };
    assert_close(cauchy(0.0).log_likelihood, cauchy(0.5).log_likelihood, 1e-7);
    let binomial = fitted_alone(
        Binomial {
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

#[test]
fn a_variance_floor_holds_gamma_and_von_mises_emissions() {
    let fitting = Fitting {
        variance_floors: vec![0.01],
        ..few_starts()
    };
    let frames = row(&[2.0; 50]);
    for family in [Family::Gamma, Family::VonMises] {
        let model = Hmm::ergodic(Univariate::new(family, 1).unwrap()).unwrap();
        let fit = model.fit([&frames], &fitting).unwrap();
        // Both are then close to a Gaussian of that variance, taken at its mean.
        let expected = -0.5 * (std::f64::consts::TAU * 0.01).ln();
        assert_all_close(&[fit.log_likelihood / 50.0], &[expected], 0.01);
    }
}
