//! The step from the systems' scores to each class's score and probability.

use std::any::Any;
use std::fmt::Debug;

use crate::error::Result;
use crate::learn::calibration::Calibration;
use crate::sound::recording::Recording;

/// Training makes a [`Calibration`]. Older model files bring another, which `store` runs.
pub(crate) trait Decision: Any + Debug + Send + Sync {
    /// The weight of each system.
    fn weights(&self) -> &[f64];

    /// Each class's score and probability, from each system's score for each class.
    fn decide(&self, recording: &Recording, by_system: &[Vec<f64>]) -> Result<Vec<(f64, f64)>>;
}

impl Decision for Calibration {
    fn weights(&self) -> &[f64] {
        &self.weights
    }

    fn decide(&self, _: &Recording, by_system: &[Vec<f64>]) -> Result<Vec<(f64, f64)>> {
        let with_probability = |log_odds: f64| (log_odds, (1.0 + (-log_odds).exp()).recip());
        Ok(Vec::from_iter(
            self.log_odds(by_system).into_iter().map(with_probability),
        ))
    }
}
