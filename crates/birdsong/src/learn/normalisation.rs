//! Z-normalisation, which puts the scores of different models on one scale.

use crate::error::{Result, check_range};

/// The mean and variance of some scores.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Moments {
    pub mean: f64,
    pub variance: f64,
}

impl Moments {
    /// Both are zero if there are no scores.
    pub fn of(scores: &[f64]) -> Self {
        let count = scores.len().max(1) as f64;
        let mean = scores.iter().sum::<f64>() / count;
        let squares = scores.iter().map(|score| (score - mean).powi(2));
        Self {
            mean,
            variance: squares.sum::<f64>() / count,
        }
    }

    /// The moments of `scores`, shrunk towards `self` as a prior that is worth `weight` scores.
    pub fn updated(self, weight: f64, scores: &[f64]) -> Self {
        let (own, share) = (
            Self::of(scores),
            scores.len() as f64 / (scores.len() as f64 + weight),
        );
        let blend = |own: f64, prior: f64| share * own + (1.0 - share) * prior;
        Self {
            mean: blend(own.mean, self.mean),
            variance: blend(own.variance, self.variance),
        }
    }

    pub fn z_norm(self) -> ZNorm {
        ZNorm {
            mean: self.mean,
            sigma: self.variance.sqrt(),
        }
    }

    pub fn check(&self) -> Result<()> {
        check_range("the mean of the scores", self.mean, -1e9..=1e9)?;
        check_range("the variance of the scores", self.variance, 0.0..=1e18)
    }
}

/// Z-normalisation: a score in standard deviations above a mean. The mean and deviation are usually
/// those of a model's scores on other birds, so a model of a common sound needs a higher raw score
/// to count.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ZNorm {
    pub mean: f64,
    pub sigma: f64,
}

impl ZNorm {
    pub const IDENTITY: Self = Self {
        mean: 0.0,
        sigma: 1.0,
    };

    /// The result is zero if the deviation is zero.
    pub fn apply(self, score: f64) -> f64 {
        if self.sigma > 0.0 {
            (score - self.mean) / self.sigma
        } else {
            0.0
        }
    }

    pub fn apply_to_all(self, scores: &[f64]) -> Vec<f64> {
        scores.iter().map(|&score| self.apply(score)).collect()
    }

    pub fn with_min_sigma(self, sigma: f64) -> Self {
        Self {
            sigma: self.sigma.max(sigma),
            ..self
        }
    }

    pub fn check(&self) -> Result<()> {
        check_range("the mean of the scores", self.mean, -1e9..=1e9)?;
        check_range("the deviation of the scores", self.sigma, 1e-3..=1e9)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scores_become_standard_deviations_above_the_mean() {
        let z_norm = |scores: &[f64]| Moments::of(scores).z_norm().apply_to_all(scores);
        assert_eq!(z_norm(&[1.0, 5.0]), [-1.0, 1.0]);
        assert_eq!(z_norm(&[3.0, 3.0]), [0.0, 0.0]);
    }

    #[test]
    fn a_prior_counts_as_so_many_scores() {
        let prior = Moments {
            mean: 11.0,
            variance: 8.0,
        };
        assert_eq!(
            prior.updated(6.0, &[1.0, 5.0]),
            Moments {
                mean: 9.0,
                variance: 7.0
            }
        );
        assert_eq!(prior.updated(6.0, &[]), prior);
    }
}
