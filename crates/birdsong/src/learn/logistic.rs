//! Logistic regression with Gaussian priors.

use nalgebra::{DMatrix, DVector};

const MAX_STEPS: usize = 100;
const SMALLEST_STEP: f64 = 1e-9;

/// One observation, whose outcome is a yes or a no.
pub(crate) struct Choice {
    /// The features, followed by a 1 for the offset.
    features: DVector<f64>,
    is_yes: bool,
    /// The weight of the observation.
    count: f64,
}

impl Choice {
    pub fn yes_or_no(features: &[f64], is_yes: bool, count: f64) -> Self {
        Self {
            features: DVector::from_column_slice(features).push(1.0),
            is_yes,
            count,
        }
    }
}

/// The slopes and the offset of the log odds of a yes, with no negative slope. Each prior is the
/// mean and standard deviation of a Gaussian.
pub(crate) fn fit_rising(
    choices: &[Choice],
    slope_priors: &[(f64, f64)],
    offset_prior: (f64, f64),
) -> (Vec<f64>, f64) {
    let count = slope_priors.len();
    let (mut means, mut sigmas): (Vec<_>, Vec<_>) =
        slope_priors.iter().copied().chain([offset_prior]).unzip();
    loop {
        let [mean, sigma] = [&means, &sigmas].map(|all| DVector::from_column_slice(all));
        let fitted = fit(choices, &mean, &sigma);
        match (0..count).find(|&at| sigmas[at] > 1e-6 && fitted[at] < 0.0) {
            // A narrow prior fixes the negative slope at zero, and the others are fitted again.
            Some(negative) => (means[negative], sigmas[negative]) = (0.0, 1e-6),
            None => {
                return (
                    Vec::from_iter((0..count).map(|at| fitted[at].max(0.0))),
                    fitted[count],
                );
            }
        }
    }
}

/// The MAP weights under a Gaussian prior, by Newton's method. The prior keeps the weights finite
/// when the data are separable. With no observations, the result is the prior's mean.
fn fit(choices: &[Choice], prior_mean: &DVector<f64>, prior_sigma: &DVector<f64>) -> DVector<f64> {
    let precision = prior_sigma.map(|sigma| sigma.powi(-2));
    let loss = |weights: &DVector<f64>| {
        let of_choice = |one: &Choice| one.count * log_loss(one.features.dot(weights), one.is_yes);
        choices.iter().map(of_choice).sum::<f64>()
            + 0.5 * (weights - prior_mean).map(|d| d * d).dot(&precision)
    };
    let mut weights = prior_mean.clone();
    for _ in 0..MAX_STEPS {
        let mut gradient = (&weights - prior_mean).component_mul(&precision);
        let mut hessian = DMatrix::from_diagonal(&precision);
        for Choice {
            features,
            is_yes,
            count,
        } in choices
        {
            let yes = sigmoid(features.dot(&weights));
            gradient.axpy(count * (yes - f64::from(*is_yes)), features, 1.0);
            hessian.ger(count * yes * (1.0 - yes), features, features, 1.0);
        }
        let Some(mut step) = hessian.cholesky().map(|factors| factors.solve(&gradient)) else {
            break;
        };
        let before = loss(&weights);
        while step.amax() > SMALLEST_STEP && loss(&(&weights - &step)) > before {
            step /= 2.0;
        }
        if step.amax() <= SMALLEST_STEP {
            break;
        }
        weights -= step;
    }
    weights
}

/// The logistic function: the probability that has these log odds.
pub(crate) fn sigmoid(log_odds: f64) -> f64 {
    (1.0 + (-log_odds).exp()).recip()
}

/// The negative log probability of an outcome, in nats, given the log odds of a yes.
pub(crate) fn log_loss(log_odds: f64, is_yes: bool) -> f64 {
    let against = if is_yes { -log_odds } else { log_odds };
    against.max(0.0) + (-against.abs()).exp().ln_1p()
}

pub(crate) fn log_sum_exp(logits: &[f64]) -> f64 {
    let largest = logits.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    largest
        + logits
            .iter()
            .map(|logit| (logit - largest).exp())
            .sum::<f64>()
            .ln()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_offset_is_the_log_odds_when_the_prior_is_flat() {
        let choices = [(true, 30.0), (false, 10.0)];
        let choices = choices.map(|(is_yes, count)| Choice::yes_or_no(&[], is_yes, count));
        let (_, offset) = fit_rising(&choices, &[], (-8.0, 1e5));
        approx::assert_abs_diff_eq!(offset, 3f64.ln(), epsilon = 1e-6);
    }

    #[test]
    fn the_prior_keeps_the_fit_finite_when_every_outcome_is_the_same() {
        let (_, offset) = fit_rising(&[Choice::yes_or_no(&[], true, 10.0)], &[], (0.0, 1.0));
        approx::assert_abs_diff_eq!(offset, 10.0 / (1.0 + offset.exp()), epsilon = 1e-6);
    }
}
