//! Varadhan and Roland's squared extrapolation of EM.
//!
//! With r the first of two steps and v their difference, the guess is θ + 2αr + α²v. If each step
//! is a fixed share of the one before, α = |r| / |v| lands on the limit.

use crate::parameters::{self, Kind, Parameters};
use crate::train::em::Extrapolate;

/// The factor by which the longest leap grows with success, and shrinks with failure.
const GROWTH: f64 = 4.0;
/// α = 1 is a plain step, so a leap this short is not worth its pass over the data.
const MIN_LEAP: f64 = 1.3;

pub(super) struct Squarem {
    longest: f64,
    last: f64,
}

impl Default for Squarem {
    fn default() -> Self {
        Self {
            longest: GROWTH,
            last: 1.0,
        }
    }
}

impl<M: Parameters> Extrapolate<M> for Squarem {
    fn beyond(&mut self, models: [&M; 3]) -> Option<M> {
        let [first, second, third] = models.map(|model| parameters::all(model).ok());
        let (first, second, third) = (first?, second?, third?);
        if first.len() != third.len() || second.len() != third.len() {
            return None;
        }
        let (mut paths, mut steps, mut bends) = (Vec::with_capacity(third.len()), 0.0, 0.0);
        for ((a, b), c) in first.iter().zip(&second).zip(&third) {
            // The roots of probabilities stay in range wherever they go, and their distance is
            // Fisher's. Other parameters are measured against their size, since units differ.
            let ([a, b, c], unit) = match c.kind {
                Kind::Probability(_) => ([a, b, c].map(|p| p.value.sqrt()), 1.0),
                Kind::Discrete => ([c.value; 3], 1.0),
                _ => ([a.value, b.value, c.value], a.value.abs() + c.value.abs()),
            };
            let (step, bend) = (b - a, (c - b) - (b - a));
            if unit > 0.0 {
                steps += (step / unit).powi(2);
                bends += (bend / unit).powi(2);
            }
            paths.push([a, step, bend]);
        }
        self.last = (steps / bends).sqrt();
        if self.last > self.longest {
            self.last = self.longest;
        }
        while self.last >= MIN_LEAP {
            let (alpha, mut guess) = (self.last, third.clone());
            for (parameter, [start, step, bend]) in guess.iter_mut().zip(&paths) {
                let value = start + alpha * (2.0 * step + alpha * bend);
                parameter.value = match parameter.kind {
                    Kind::Probability(_) if parameter.value == 0.0 => 0.0,
                    Kind::Probability(_) => value * value,
                    _ => value,
                };
            }
            match parameters::with_all(models[2], &guess) {
                Ok(model) => return Some(model),
                Err(_) => self.last = (1.0 + alpha) / 2.0,
            }
        }
        None
    }

    fn judge(&mut self, gained: bool) {
        if !gained {
            self.longest = (self.last / GROWTH).max(2.0);
        } else if self.last == self.longest {
            self.longest *= GROWTH;
        }
    }
}
