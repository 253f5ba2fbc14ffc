//! Weighted means and variances that stay accurate however far the values lie from 0.

use std::f64::consts::TAU;

use crate::vector;

/// The weight, mean and scatter of some values of one variable.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Moments {
    pub weight: f64,
    /// The mean is `origin + offset`. The origin is one of the values, so that small steps of the
    /// mean are not rounded away when it is large.
    pub origin: f64,
    pub offset: f64,
    /// The weighted sum of squared deviations from the mean.
    pub scatter: f64,
}

impl Moments {
    /// As if `weight` values had been drawn with this mean and variance.
    pub fn new(weight: f64, mean: f64, variance: f64) -> Self {
        Self {
            weight,
            origin: mean,
            offset: 0.0,
            scatter: weight * variance,
        }
    }

    /// The moments of weighted values. `scratch` must be as long as they are.
    #[inline(always)]
    pub fn of(values: &[f64], weights: &[f64], scratch: &mut [f64]) -> Self {
        let (weight, heaviest) = (vector::sum(weights), vector::highest(weights).0);
        if weight <= 0.0 {
            return Self::default();
        }
        let origin = values[heaviest];
        scratch
            .iter_mut()
            .zip(values)
            .for_each(|(deviation, value)| *deviation = value - origin);
        let offset = vector::dot(scratch, weights) / weight;
        scratch
            .iter_mut()
            .for_each(|deviation| *deviation = (*deviation - offset).powi(2));
        Self {
            weight,
            origin,
            offset,
            scatter: vector::dot(scratch, weights),
        }
    }

    pub fn add(&mut self, value: f64, weight: f64) {
        *self = self.merged(Self::new(weight, value, 0.0));
    }

    /// The pairwise update of Chan, Golub and LeVeque. The origin of the heavier side is kept.
    pub fn merged(self, other: Self) -> Self {
        let (heavy, light) = if self.weight >= other.weight {
            (self, other)
        } else {
            (other, self)
        };
        if light.weight <= 0.0 {
            return heavy;
        }
        let weight = heavy.weight + light.weight;
        let gap = (light.origin - heavy.origin) + (light.offset - heavy.offset);
        let shift = gap * (light.weight / weight);
        Self {
            weight,
            origin: heavy.origin,
            offset: heavy.offset + shift,
            scatter: heavy.scatter + light.scatter + heavy.weight * gap * shift,
        }
    }

    pub fn mean(&self) -> f64 {
        self.origin + self.offset
    }

    /// The mean squared deviation from `centre`.
    pub fn mean_square(&self, centre: f64) -> f64 {
        self.scatter / self.weight + ((self.origin - centre) + self.offset).powi(2)
    }

    /// The weighted sum of the values' log-densities under a Gaussian.
    pub fn log_density(&self, mean: f64, variance: f64) -> f64 {
        if self.weight <= 0.0 {
            return 0.0;
        }
        -0.5 * self.weight * ((TAU * variance).ln() + self.mean_square(mean) / variance)
    }
}

impl std::iter::Sum for Moments {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Self::merged)
    }
}
