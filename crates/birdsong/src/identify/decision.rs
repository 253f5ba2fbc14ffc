//! The step from the systems' scores to each class's score and probability.

use std::any::Any;
use std::fmt::Debug;

use crate::error::Result;
use crate::learn::calibration::Calibration;
use crate::learn::logistic::sigmoid;
use crate::sound::recording::Recording;

/// A rule that turns scores into probabilities. Training always makes a [`Calibration`]. Older
/// model files hold another rule, which is in `store/retired`.
pub(crate) trait DecisionRule: Any + Debug + Send + Sync {
    /// The weight of each system.
    fn weights(&self) -> &[f64];

    /// Each class's score and probability, from each system's score for each class.
    fn decide(&self, recording: &Recording, by_system: &[Vec<f64>]) -> Result<Vec<(f64, f64)>>;
}

impl DecisionRule for Calibration {
    fn weights(&self) -> &[f64] {
        &self.weights
    }

    fn decide(&self, _: &Recording, by_system: &[Vec<f64>]) -> Result<Vec<(f64, f64)>> {
        let with_probability = |log_odds: f64| (log_odds, sigmoid(log_odds));
        Ok(Vec::from_iter(
            self.log_odds(by_system).into_iter().map(with_probability),
        ))
    }
}
