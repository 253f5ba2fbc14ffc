//! The random numbers of training.

use std::ops::Range;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

/// Seeded random numbers.
#[derive(Debug)]
pub(crate) struct Rng(Xoshiro256PlusPlus);

impl Rng {
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    pub fn uniform(&mut self, range: Range<f32>) -> f32 {
        range.start + (range.end - range.start) * self.0.random::<f32>()
    }

    pub fn log_uniform(&mut self, range: Range<f32>) -> f32 {
        self.uniform(range.start.ln()..range.end.ln()).exp()
    }

    /// A roughly normal number with mean zero and this standard deviation. It is the sum of three
    /// uniform numbers, so it never exceeds three deviations.
    pub fn around(&mut self, deviation: f32) -> f32 {
        (0..3).map(|_| self.uniform(-deviation..deviation)).sum()
    }

    pub fn chance(&mut self, probability: f32) -> bool {
        self.0.random::<f32>() < probability
    }

    /// The indices of up to `count` of the positive `weights`, drawn without replacement.
    pub fn weighted_sample(
        &mut self,
        weights: impl Iterator<Item = f32>,
        count: usize,
    ) -> Vec<usize> {
        // Each index gets an exponential waiting time whose rate is its weight, and the `count`
        // shortest are taken. The key is that time, negated.
        let key = |weight: f32| f64::from(self.uniform(1e-9..1.0).ln() / weight);
        let mut order = crate::sort::ranking(&Vec::from_iter(weights.map(key)));
        order.truncate(count);
        order
    }

    /// A uniform index in `0..count`.
    pub fn below(&mut self, count: usize) -> usize {
        self.0.random_range(0..count as u32) as usize
    }
}
