//! SQUAREM, Varadhan and Roland's squared extrapolation, which accelerates EM.
//!
//! Let two EM steps lead from θ, with r the first step and v the second less the first. The
//! extrapolation is θ + 2αr + α²v. If each step is a fixed multiple of the one before, α = |r| /
//! |v| gives the limit exactly.

use crate::parameters::{self, Kind, Parameters};
use crate::train::em::Extrapolate;

/// The factor by which the limit on α grows after a success, and shrinks after a failure.
const GROWTH: f64 = 4.0;
/// α = 1 gives the two plain steps, so a smaller α than this is not worth its extra E-step.
const MIN_ALPHA: f64 = 1.3;

pub(super) struct Squarem {
    max_alpha: f64,
    alpha: f64,
}

impl Default for Squarem {
    fn default() -> Self {
        Self {
            max_alpha: GROWTH,
            alpha: 1.0,
        }
    }
}

impl<M: Parameters> Extrapolate<M> for Squarem {
    fn extrapolate(&mut self, models: [&M; 3]) -> Option<M> {
        let [first, second, third] = models.map(|model| parameters::all(model).ok());
        let (first, second, third) = (first?, second?, third?);
        if first.len() != third.len() || second.len() != third.len() {
            return None;
        }
        let (mut paths, mut step_norm, mut change_norm) =
            (Vec::with_capacity(third.len()), 0.0, 0.0);
        for ((a, b), c) in first.iter().zip(&second).zip(&third) {
            // Probabilities are extrapolated as square roots, which cannot make one negative and
            // whose distance is Fisher's metric. Other parameters count relative to their size,
            // since their units differ.
            let ([a, b, c], unit) = match c.kind {
                Kind::Probability(_) => ([a, b, c].map(|p| p.value.sqrt()), 1.0),
                Kind::Discrete => ([c.value; 3], 1.0),
                _ => ([a.value, b.value, c.value], a.value.abs() + c.value.abs()),
            };
            let (step, change) = (b - a, (c - b) - (b - a));
            if unit > 0.0 {
                step_norm += (step / unit).powi(2);
                change_norm += (change / unit).powi(2);
            }
            paths.push([a, step, change]);
        }
        self.alpha = (step_norm / change_norm).sqrt();
        if self.alpha > self.max_alpha {
            self.alpha = self.max_alpha;
        }
        while self.alpha >= MIN_ALPHA {
            let (alpha, mut guess) = (self.alpha, third.clone());
            for (parameter, [start, step, change]) in guess.iter_mut().zip(&paths) {
                let value = start + alpha * (2.0 * step + alpha * change);
                parameter.value = match parameter.kind {
                    Kind::Probability(_) if parameter.value == 0.0 => 0.0,
                    Kind::Probability(_) => value * value,
                    _ => value,
                };
            }
            match parameters::with_all(models[2], &guess) {
                Ok(model) => return Some(model),
                Err(_) => self.alpha = (1.0 + alpha) / 2.0,
            }
        }
        None
    }

    fn record_outcome(&mut self, gained: bool) {
        if !gained {
            self.max_alpha = (self.alpha / GROWTH).max(2.0);
        } else if self.alpha == self.max_alpha {
            self.max_alpha *= GROWTH;
        }
    }
}
