//! Each pmf against its formula, and the designs against the thesis's numbers.

use approx::assert_relative_eq;
use birdsong_duration::{Duration, Family, Shape, Sigma, Variance};
use rand::RngExt;

use crate::random::{self, for_seeds};

const LENGTH: usize = 120;

/// The pmf of the sum of `count` independent copies.
fn convolved(one: impl Fn(usize) -> f64, count: usize) -> Vec<f64> {
    let mut pmf = vec![0.0; LENGTH];
    pmf[0] = 1.0;
    for _ in 0..count {
        pmf = (0..LENGTH)
            .map(|sum| (0..=sum).map(|k| one(k) * pmf[sum - k]).sum())
            .collect();
    }
    pmf
}

fn formula(shape: &Shape) -> Vec<f64> {
    let geometric = |stay: f64, k: usize| {
        if k == 0 {
            0.0
        } else {
            (1.0 - stay) * stay.powi(k as i32 - 1)
        }
    };
    let normalised = |pmf: Vec<f64>, sum: f64| pmf.iter().map(|p| p / sum).collect();
    match *shape {
        Shape::SelfLoop { self_loop } => (0..LENGTH).map(|k| geometric(self_loop, k)).collect(),
        Shape::Ferguson {
            ref weights,
            tail_loop,
        } => {
            let n = weights.len() - 1;
            (0..LENGTH)
                .map(|k| {
                    if k < n {
                        weights[k]
                    } else {
                        weights[n] * geometric(tail_loop, k - n + 1)
                    }
                })
                .collect()
        }
        Shape::Gaussian {
            centre,
            spread,
            states,
        } => {
            let bell = |k: usize| (-0.5 * ((k as f64 - centre) / spread).powi(2)).exp();
            let pmf = (0..LENGTH).map(|k| {
                if (1..=states).contains(&k) {
                    bell(k)
                } else {
                    0.0
                }
            });
            normalised(pmf.collect(), (1..=states).map(bell).sum())
        }
        Shape::Csdm { states, self_loop } => convolved(|k| geometric(self_loop, k), states),
        Shape::ExtendedCsdm {
            states,
            self_loop,
            enter,
            skip,
        } => {
            let mut pmf = convolved(
                |k| {
                    if k == 0 {
                        1.0 - enter
                    } else {
                        enter * geometric(self_loop, k)
                    }
                },
                states,
            );
            let lost = if skip {
                0.0
            } else {
                std::mem::take(&mut pmf[0])
            };
            normalised(pmf, 1.0 - lost)
        }
        _ => unreachable!(),
    }
}

#[test]
fn each_pmf_equals_its_formula() {
    for_seeds(200, |rng| {
        let duration = random::duration(rng, 20);
        for (found, expected) in duration.pmf_iter().zip(formula(duration.shape())) {
            assert_relative_eq!(found, expected, epsilon = 0.0, max_relative = 1e-11);
        }
    });
}

#[test]
fn mean_and_variance_are_those_of_the_pmf() {
    for_seeds(200, |rng| {
        let duration = random::duration(rng, 12);
        let pmf: Vec<f64> = duration.pmf_iter().take(1000).collect();
        let expect = |of: &dyn Fn(f64) -> f64| {
            (0..)
                .zip(&pmf)
                .map(|(k, p)| p * of(f64::from(k)))
                .sum::<f64>()
        };
        assert_relative_eq!(expect(&|_| 1.0), 1.0, epsilon = 1e-11);
        assert_relative_eq!(duration.mean(), expect(&|k| k), max_relative = 1e-11);
        let variance = expect(&|k| (k - duration.mean()).powi(2));
        assert_relative_eq!(
            duration.variance(),
            variance,
            epsilon = 1e-11,
            max_relative = 1e-10
        );
    });
}

fn self_loop_of(duration: &Duration) -> f64 {
    match *duration.shape() {
        Shape::SelfLoop { self_loop } | Shape::Csdm { self_loop, .. } => self_loop,
        ref other => panic!("{other:?}"),
    }
}

#[test]
fn self_loops_are_those_of_the_thesis() {
    assert_relative_eq!(self_loop_of(&Duration::self_loop(10.0).unwrap()), 0.9);
    assert_relative_eq!(
        self_loop_of(&Duration::csdm_with_states(10.0, 3).unwrap()),
        0.7
    );
    let compounded = Duration::compounded(0.95, 4).unwrap();
    assert_relative_eq!(
        self_loop_of(&compounded),
        1.0 - 4.0 + 4.0 * 0.95,
        epsilon = 1e-12
    );
    assert_eq!(Duration::compounded(0.9, 10).unwrap().states(), 10);
    // Half a second at 40 states a second.
    assert_eq!(
        Duration::csdm_at_rate(100.0, 40.0, 200.0),
        Duration::csdm_with_states(100.0, 20)
    );
    assert_eq!(
        Duration::csdm_at_rate(3.0, 10.0, 200.0).unwrap().states(),
        1
    );
}

#[test]
fn extended_csdm_is_solved_for_mean_and_variance() {
    for (variance, alpha, beta) in [
        (15.0, 1.0 / 3.0, 1.0 / 3.0),
        (10.0, 0.2, 0.4),
        (5.0, 0.0, 0.5),
    ] {
        let duration = Duration::extended_csdm(10.0, Variance(variance), 20).unwrap();
        let Shape::ExtendedCsdm {
            self_loop, enter, ..
        } = *duration.shape()
        else {
            panic!()
        };
        assert_relative_eq!(self_loop, alpha, epsilon = 1e-12);
        assert_relative_eq!(enter, beta, epsilon = 1e-12);
    }
}

#[test]
fn states_needed_at_a_tenth_of_the_mean() {
    for (mean, compound, stack) in [
        (10.0, 9, 14),
        (50.0, 33, 70),
        (200.0, 67, 280),
        (2000.0, 95, 2800),
    ] {
        let sigma: f64 = 0.1 * mean;
        assert_eq!(
            Duration::csdm(mean, Sigma(sigma)).unwrap().states(),
            compound
        );
        assert_eq!(
            Duration::gaussian(mean, Sigma(sigma)).unwrap().states(),
            stack
        );
    }
}

#[test]
fn nearest_keeps_the_mean_whatever_the_sigma() {
    for_seeds(200, |rng| {
        let mean = 10f64.powf(rng.random_range(-0.2f64..3.3).max(0.0));
        let sigma = mean * rng.random_range(-0.1f64..1.5).max(0.0).powi(2);
        assert!(Duration::nearest(Family::Ferguson, mean, Sigma(sigma)).is_ok());
        for family in [Family::SelfLoop, Family::Csdm, Family::ExtendedCsdm] {
            let duration = Duration::nearest(family, mean, Sigma(sigma)).unwrap();
            assert_eq!(duration.family(), family);
            assert_relative_eq!(duration.mean(), mean, max_relative = 1e-10);
            if family == Family::ExtendedCsdm && sigma >= 1.0 {
                assert_relative_eq!(duration.sigma(), sigma, max_relative = 1e-9);
            }
        }
    });
}

#[test]
fn each_kind_of_duration_is_fitted_to_lengths_at_its_maximum() {
    use birdsong_duration::Lengths;
    use birdsong_hmm::Parameters;

    // 10,000 lengths in the very proportions of one CSDM, but for its far tail.
    let truth = Duration::csdm_with_states(30.0, 12).unwrap();
    let each = (1..90).flat_map(|length| vec![length; (1e4 * truth.pmf(length)).round() as usize]);
    let lengths = Lengths::new(each).unwrap();
    let fits = lengths.fits();
    let best = fits.iter().min_by(|a, b| a.bic.total_cmp(&b.bic)).unwrap();
    assert_eq!(
        (fits.len(), best.name, best.duration.states()),
        (9, "csdm", 12)
    );
    assert!(fits[3].log_likelihood >= best.log_likelihood - 1e-6);
    assert!(
        fits.iter()
            .all(|fit| fit.log_likelihood <= fits[1].log_likelihood)
    );
    for fit in &fits[4..] {
        let (mean, sigma) = (fit.duration.mean(), fit.duration.sigma());
        for (mean, sigma) in [(1.01, 1.0), (0.99, 1.0), (1.0, 1.02), (1.0, 0.98)]
            .map(|by| (by.0 * mean, by.1 * sigma))
        {
            let other = match fit.name {
                "gaussian" => Duration::gaussian(mean, Sigma(sigma)),
                "poisson" => Duration::poisson(mean * sigma / fit.duration.sigma()),
                "gamma" => Duration::gamma(mean, Sigma(sigma)),
                "log_normal" => Duration::log_normal(mean, Sigma(sigma)),
                _ => Duration::negative_binomial(mean, Sigma(sigma)),
            };
            assert!(
                lengths.log_likelihood(&other.unwrap()) < fit.log_likelihood,
                "{}",
                fit.name
            );
        }
        assert_eq!(fit.duration.parameter_count(), Ok(fit.parameter_count));
    }
    // One short visit costs plain CSDM its states, and extended CSDM little.
    let fits = Lengths::new([2, 28, 29, 30, 30, 31, 33, 27, 32, 30])
        .unwrap()
        .fits();
    assert!(
        fits[2].duration.states() <= 2 && fits[3].log_likelihood > fits[2].log_likelihood + 1.0
    );
    assert!(Lengths::new([3, 0]).is_err() && Lengths::new([]).is_err());
    assert_eq!(Lengths::new([1, 1]).unwrap().fits()[2].log_likelihood, 0.0);
}
