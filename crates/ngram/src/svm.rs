use rand::SeedableRng;
use rand::rngs::ChaCha12Rng;
use rand::seq::SliceRandom;

use crate::error::require;
use crate::{Result, SparseVector};

/// How a [`LinearSvm`] is trained.
///
/// Training minimises `(|w|² + b²)/2 + Σ cost·max(0, 1 − y(w·x + b))` over the weights w and the
/// bias b, where y is 1 for a positive example and −1 for a negative one.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct SvmSettings {
    /// The cost of a negative example inside the margin (C). By default 1.
    pub cost: f64,
    /// Whether a positive example costs more by the ratio of negatives to positives, so that a
    /// few positives are not ignored. By default it does.
    pub balanced: bool,
    /// Training ends when no margin is further than this from its optimality condition. By
    /// default 0.001.
    pub tolerance: f64,
    /// Training also ends after this many passes over the examples. By default 1000.
    pub max_epochs: usize,
}

impl Default for SvmSettings {
    fn default() -> Self {
        Self {
            cost: 1.0,
            balanced: true,
            tolerance: 1e-3,
            max_epochs: 1000,
        }
    }
}

/// The result of [`SvmSettings::train`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SvmFit {
    /// The classifier.
    pub svm: LinearSvm,
    /// Each example's Lagrange multiplier (α). The support vectors are those above zero.
    pub multipliers: Vec<f64>,
    /// Whether the tolerance was reached.
    pub converged: bool,
}

impl SvmSettings {
    /// Trains on vectors, each marked as positive or not, by coordinate descent in the dual.
    ///
    /// ```
    /// use birdsong_ngram::{SparseVector, SvmSettings};
    ///
    /// let (near, far) = (SparseVector::new([(0, 1.0)])?, SparseVector::new([(0, 3.0)])?);
    /// let settings = SvmSettings { cost: 100.0, ..SvmSettings::default() };
    /// let svm = settings.train(&[(&near, false), (&far, true)])?.svm;
    /// assert!(svm.score(&SparseVector::new([(0, 2.0)])?).abs() < 0.01);
    /// # Ok::<(), birdsong_ngram::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If there are no examples, or a setting is out of range.
    pub fn train(&self, examples: &[(&SparseVector, bool)]) -> Result<SvmFit> {
        require(
            self.cost > 0.0 && self.cost <= 1e9,
            "the SVM's cost",
            self.cost,
            "above 0 and at most 1e9",
        )?;
        require(
            self.tolerance > 0.0,
            "the SVM's tolerance",
            self.tolerance,
            "above 0",
        )?;
        require(
            self.max_epochs > 0,
            "the SVM's number of epochs",
            0.0,
            "at least 1",
        )?;
        require(
            !examples.is_empty(),
            "the number of examples",
            0.0,
            "at least 1",
        )?;
        let positives = examples.iter().filter(|example| example.1).count();
        let imbalance = (examples.len() - positives).max(1) as f64 / positives.max(1) as f64;
        let positive_cost = self.cost * if self.balanced { imbalance } else { 1.0 };

        // The bias is the weight of one more feature, which is always 1.
        let curvatures: Vec<f64> = examples
            .iter()
            .map(|(vector, _)| vector.squared_norm() + 1.0)
            .collect();
        let dimensions = examples.iter().map(|(vector, _)| vector.dimensions()).max();
        let (mut weights, mut bias) = (vec![0.0f64; dimensions.unwrap_or(0)], 0.0);
        let mut multipliers = vec![0.0f64; examples.len()];
        let mut order: Vec<usize> = (0..examples.len()).collect();
        let mut rng = ChaCha12Rng::seed_from_u64(0);
        let converged = (0..self.max_epochs).any(|_| {
            order.shuffle(&mut rng);
            let mut optimal = true;
            for &index in &order {
                let (vector, positive) = examples[index];
                let (sign, cost) = if positive {
                    (1.0, positive_cost)
                } else {
                    (-1.0, self.cost)
                };
                let gradient = sign * (vector.dot(&weights) + bias) - 1.0;
                let old = multipliers[index];
                if (gradient < -self.tolerance && old < cost)
                    || (gradient > self.tolerance && old > 0.0)
                {
                    optimal = false;
                    multipliers[index] = (old - gradient / curvatures[index]).clamp(0.0, cost);
                    let step = sign * (multipliers[index] - old);
                    vector
                        .iter()
                        .for_each(|(feature, value)| weights[feature] += step * f64::from(value));
                    bias += step;
                }
            }
            optimal
        });
        let svm = LinearSvm::new(
            weights.into_iter().map(|weight| weight as f32).collect(),
            bias as f32,
        )?;
        Ok(SvmFit {
            svm,
            multipliers,
            converged,
        })
    }
}

/// A linear support vector machine on sparse vectors.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(try_from = "Stored")
)]
pub struct LinearSvm {
    weights: Vec<f32>,
    bias: f32,
}

impl LinearSvm {
    /// From finite weights and a bias.
    pub fn new(weights: Vec<f32>, bias: f32) -> Result<Self> {
        for &weight in weights.iter().chain([&bias]) {
            require(
                weight.is_finite(),
                "a weight of the SVM",
                weight.into(),
                "finite",
            )?;
        }
        Ok(Self { weights, bias })
    }

    /// `w·x + b`: above zero on the positive side, and ±1 on the margins.
    pub fn score(&self, vector: &SparseVector) -> f64 {
        vector.dot(&self.weights) + f64::from(self.bias)
    }

    /// The weight of each feature, up to the last that training saw.
    pub fn weights(&self) -> &[f32] {
        &self.weights
    }

    /// The score of the zero vector.
    pub fn bias(&self) -> f32 {
        self.bias
    }
}

#[cfg(feature = "serde")]
#[derive(serde::Deserialize)]
struct Stored {
    weights: Vec<f32>,
    bias: f32,
}

#[cfg(feature = "serde")]
impl TryFrom<Stored> for LinearSvm {
    type Error = crate::Error;

    fn try_from(stored: Stored) -> Result<Self> {
        Self::new(stored.weights, stored.bias)
    }
}
