//! Conditional logistic regression: the weights under which the right options are most probable.

use nalgebra::{DMatrix, DVector};

const MAX_STEPS: usize = 100;
const SMALLEST_STEP: f64 = 1e-9;

/// Options, of which one is right.
pub(crate) struct Choice {
    /// A column of features for each option. Its logit is their dot product with the weights.
    pub options: DMatrix<f64>,
    pub right: usize,
    /// How much the choice counts.
    pub count: f64,
}

impl Choice {
    /// Between a no, whose logit is zero, and a yes, whose logit is linear in `features` with an offset.
    pub fn yes_or_no(features: &[f64], is_yes: bool, count: f64) -> Self {
        let mut options = DMatrix::zeros(features.len() + 1, 2);
        options.set_column(1, &DVector::from_column_slice(features).push(1.0));
        Self {
            options,
            right: usize::from(is_yes),
            count,
        }
    }
}

/// The slopes and the offset of the log odds of a [yes](Choice::yes_or_no). No slope is negative.
/// Each prior is a mean and a deviation.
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
            // It is held at zero, and the others are fitted again.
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

/// The weights of highest posterior under a Gaussian prior, by Newton's method. The prior keeps
/// them finite when every choice can be made right, and is the answer when there are no choices.
pub(crate) fn fit(
    choices: &[Choice],
    prior_mean: &DVector<f64>,
    prior_sigma: &DVector<f64>,
) -> DVector<f64> {
    let precision = prior_sigma.map(|sigma| sigma.powi(-2));
    let loss = |weights: &DVector<f64>| {
        let surprise = |choice: &Choice| {
            let logits = choice.options.tr_mul(weights);
            choice.count * (log_sum_exp(logits.as_slice()) - logits[choice.right])
        };
        choices.iter().map(surprise).sum::<f64>()
            + 0.5 * (weights - prior_mean).map(|d| d * d).dot(&precision)
    };
    let mut weights = prior_mean.clone();
    for _ in 0..MAX_STEPS {
        let mut gradient = (&weights - prior_mean).component_mul(&precision);
        let mut hessian = DMatrix::from_diagonal(&precision);
        for choice in choices {
            let probabilities =
                DVector::from_vec(softmax(choice.options.tr_mul(&weights).as_slice()));
            let expected = &choice.options * &probabilities;
            gradient += choice.count * (&expected - choice.options.column(choice.right));
            for (option, probability) in choice.options.column_iter().zip(&probabilities) {
                let deviation = option - &expected;
                hessian.ger(choice.count * probability, &deviation, &deviation, 1.0);
            }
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

pub(crate) fn softmax(logits: &[f64]) -> Vec<f64> {
    let total = log_sum_exp(logits);
    logits.iter().map(|logit| (logit - total).exp()).collect()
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
    fn the_weight_is_the_log_odds_when_the_prior_is_flat() {
        let choice = |right, count| Choice {
            options: DMatrix::from_row_slice(1, 2, &[1.0, 0.0]),
            right,
            count,
        };
        let weights = fit(
            &[choice(0, 30.0), choice(1, 10.0)],
            &DVector::from_vec(vec![-8.0]),
            &DVector::from_vec(vec![1e5]),
        );
        approx::assert_abs_diff_eq!(weights[0], 3f64.ln(), epsilon = 1e-6);
    }

    #[test]
    fn the_prior_holds_when_no_choice_is_wrong() {
        let sure = Choice {
            options: DMatrix::from_row_slice(1, 2, &[1.0, 0.0]),
            right: 0,
            count: 10.0,
        };
        let weight = fit(
            &[sure],
            &DVector::from_vec(vec![0.0]),
            &DVector::from_vec(vec![1.0]),
        )[0];
        approx::assert_abs_diff_eq!(weight, 10.0 / (1.0 + weight.exp()), epsilon = 1e-6);
    }
}
