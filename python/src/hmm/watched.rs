//! Emissions that report progress and can be cancelled. Every algorithm scores its frames a block at
//! a time, so none needs a hook of its own.

use std::sync::Arc;

use birdsong::hmm::rand::Rng;
use birdsong::hmm::{
    Cdf, Emissions, Frames, ParameterMap, Parameters, Result, Sample, Sortable, Trainable, Update,
    UpdateReport, Updated,
};

use super::emissions::AnyEmissions;
use crate::work::Watch;

#[derive(Clone)]
pub struct Watched {
    pub inner: AnyEmissions,
    /// What [`Update::relevance`] draws towards, in place of where training began.
    pub prior: Option<Arc<AnyEmissions>>,
    pub watch: Arc<Watch>,
}

impl Watched {
    fn with(&self, inner: AnyEmissions) -> Self {
        Self {
            inner,
            prior: self.prior.clone(),
            watch: self.watch.clone(),
        }
    }
}

impl Emissions for Watched {
    fn count(&self) -> usize {
        self.inner.count()
    }

    fn dimensions(&self) -> usize {
        self.inner.dimensions()
    }

    fn check(&self, frames: Frames<'_>) -> Result<()> {
        self.inner.check(frames)
    }

    fn score(&self, frames: Frames<'_>, out: &mut [f64]) {
        self.watch.check();
        self.inner.score(frames, out);
    }
}

impl Trainable for Watched {
    type Accumulator = <AnyEmissions as Trainable>::Accumulator;

    fn accumulator(&self) -> Self::Accumulator {
        self.inner.accumulator()
    }

    fn accumulate(&self, sums: &mut Self::Accumulator, frames: Frames<'_>, weights: &[f64]) {
        self.watch.check();
        self.inner.accumulate(sums, frames, weights);
    }

    fn accumulate_start(
        &self,
        sums: &mut Self::Accumulator,
        frames: Frames<'_>,
        weights: &[f64],
        ranks: &[f64],
    ) {
        self.watch.check();
        self.inner.accumulate_start(sums, frames, weights, ranks);
    }

    fn expected_log_likelihood(&self, sums: &Self::Accumulator) -> Option<f64> {
        self.inner.expected_log_likelihood(sums)
    }

    fn merge(&self, sums: &mut Self::Accumulator, other: Self::Accumulator) -> Result<()> {
        self.inner.merge(sums, other)
    }

    fn update(&mut self, sums: &Self::Accumulator, options: &Update) -> Result<UpdateReport> {
        self.inner.update(sums, options)
    }

    fn update_with_prior(
        &mut self,
        sums: &Self::Accumulator,
        options: &Update,
        prior: &Self,
    ) -> Result<Updated> {
        self.watch.advance();
        let prior = self.prior.as_deref().unwrap_or(&prior.inner);
        self.inner.update_with_prior(sums, options, prior)
    }
}

impl Sample for Watched {
    fn sample(&self, emission: usize, rng: &mut dyn Rng, frame: &mut [f64]) {
        self.watch.check();
        self.inner.sample(emission, rng, frame);
    }

    fn prepare(&self, previous: &[f64], frame: &mut [f64]) -> Result<()> {
        self.inner.prepare(previous, frame)
    }
}

impl Cdf for Watched {
    fn tails(&self, emission: usize, frame: &[f64], row: usize) -> Option<[f64; 2]> {
        self.inner.tails(emission, frame, row)
    }
}

impl Sortable for Watched {
    fn mean_of(&self, emission: usize) -> f64 {
        self.inner.mean_of(emission)
    }

    fn select(&self, emissions: &[usize]) -> Result<Self> {
        Ok(self.with(self.inner.select(emissions)?))
    }
}

impl Parameters for Watched {
    fn map_parameters(&self, map: &mut ParameterMap<'_>) -> Result<Self> {
        Ok(self.with(self.inner.map_parameters(map)?))
    }
}
