//! Distributions over a finite set of symbols.

use nalgebra::DMatrix;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, RngExt, SeedableRng};

use super::{
    Cdf, Emissions, Frames, Sample, Sortable, Trainable, Update, UpdateReport, Updated,
    add_statistics, all_values, check_counts,
};
use crate::train::em::dirichlet_gain;
use crate::{ParameterMap, Parameters, Result, check, vector};

/// A set of distributions over the symbols 0, 1, 2 and so on.
///
/// A frame is one number, the symbol: [`frames`](Self::frames) makes a sequence of them.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(try_from = "Vec<Vec<f64>>", into = "Vec<Vec<f64>>")
)]
pub struct Categorical {
    probabilities: Vec<Vec<f64>>,
    /// The log-probabilities, with a column for each symbol, so that scoring a frame copies one
    /// column.
    logs: DMatrix<f64>,
}

/// The statistics of a [`Categorical`].
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct CategoricalAccumulator {
    counts: Vec<f64>,
}

impl Categorical {
    /// From the probability of each symbol under each distribution.
    pub fn new(distributions: &[impl AsRef<[f64]>]) -> Result<Self> {
        distributions
            .iter()
            .map(|row| row.as_ref().to_vec())
            .collect::<Vec<_>>()
            .try_into()
    }

    /// Distributions that differ at random, for training without labels to start from.
    pub fn random(count: usize, symbols: usize, seed: u64) -> Result<Self> {
        check::some("symbols", symbols)?;
        check::table(count, symbols)?;
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let draw = |_| normalised((0..symbols).map(|_| rng.random_range(0.1..1.0)).collect());
        (0..count).map(draw).collect::<Vec<_>>().try_into()
    }

    /// Symbols as frames.
    pub fn frames(symbols: &[usize]) -> DMatrix<f64> {
        DMatrix::from_fn(1, symbols.len(), |_, t| symbols[t] as f64)
    }

    /// The probability of each symbol under each distribution.
    pub fn probabilities(&self) -> &[Vec<f64>] {
        &self.probabilities
    }
}

fn normalised(mut values: Vec<f64>) -> Vec<f64> {
    let sum: f64 = values.iter().sum();
    values.iter_mut().for_each(|value| *value /= sum);
    values
}

impl TryFrom<Vec<Vec<f64>>> for Categorical {
    type Error = crate::Error;

    fn try_from(probabilities: Vec<Vec<f64>>) -> Result<Self> {
        check::some("distributions", probabilities.len())?;
        let symbols = probabilities[0].len();
        for row in &probabilities {
            check::same("symbols", symbols, row.len())?;
            check::distribution(row)?;
        }
        let logs = DMatrix::from_fn(probabilities.len(), symbols, |row, symbol| {
            probabilities[row][symbol].ln()
        });
        Ok(Self {
            probabilities,
            logs,
        })
    }
}

impl From<Categorical> for Vec<Vec<f64>> {
    fn from(categorical: Categorical) -> Self {
        categorical.probabilities
    }
}

impl Emissions for Categorical {
    fn count(&self) -> usize {
        self.logs.nrows()
    }

    fn dimensions(&self) -> usize {
        1
    }

    fn check(&self, frames: Frames<'_>) -> Result<()> {
        check::same("dimensions (rows) in a frame", 1, frames.nrows())?;
        let is_symbol =
            |value: f64| (value as usize) < self.logs.ncols() && value as usize as f64 == value;
        check::values(
            frames,
            "a whole number from 0 to below the number of symbols",
            is_symbol,
        )
    }

    fn score(&self, frames: Frames<'_>, out: &mut [f64]) {
        let (symbols, logs) = (all_values(frames), self.logs.as_slice());
        unrolled!(count = self.count() => {
            for (&symbol, out) in symbols.iter().zip(out.chunks_exact_mut(count)) {
                out.copy_from_slice(&logs[symbol as u32 as usize * count..][..count]);
            }
        });
    }
}

impl Trainable for Categorical {
    type Accumulator = CategoricalAccumulator;

    fn accumulator(&self) -> CategoricalAccumulator {
        CategoricalAccumulator {
            counts: vec![0.0; self.logs.len()],
        }
    }

    fn accumulate(
        &self,
        accumulator: &mut CategoricalAccumulator,
        frames: Frames<'_>,
        weights: &[f64],
    ) {
        let (symbols, counts) = (all_values(frames), &mut accumulator.counts[..]);
        unrolled!(count = self.count() => {
            for (&symbol, weights) in symbols.iter().zip(weights.chunks_exact(count)) {
                let counts = &mut counts[symbol as u32 as usize * count..][..count];
                counts.iter_mut().zip(weights).for_each(|(count, weight)| *count += weight);
            }
        });
    }

    fn expected_log_likelihood(&self, accumulator: &CategoricalAccumulator) -> Option<f64> {
        let terms = accumulator.counts.iter().zip(&self.logs);
        Some(
            terms
                .filter(|term| *term.0 > 0.0)
                .map(|(count, log)| count * log)
                .sum(),
        )
    }

    fn merge(
        &self,
        accumulator: &mut CategoricalAccumulator,
        other: CategoricalAccumulator,
    ) -> Result<()> {
        add_statistics(&mut accumulator.counts, &other.counts)
    }

    fn update(
        &mut self,
        accumulator: &CategoricalAccumulator,
        options: &Update,
    ) -> Result<UpdateReport> {
        super::update_from_present(self, accumulator, options)
    }

    fn update_with_prior(
        &mut self,
        accumulator: &CategoricalAccumulator,
        options: &Update,
        prior: &Self,
    ) -> Result<Updated> {
        super::check_prior(self, prior)?;
        check::same(
            "symbols in the prior",
            self.logs.ncols(),
            prior.logs.ncols(),
        )?;
        options.check(self.count(), 1)?;
        check_counts(&accumulator.counts, self.logs.len())?;
        // A symbol of probability 0 stays impossible, as an arc does.
        let counts = |emission: usize| {
            let counts = accumulator.counts[emission..].iter().step_by(self.count());
            counts
                .zip(&self.probabilities[emission])
                .map(|(count, &p)| count * f64::from(p > 0.0))
        };
        let frames: Vec<f64> = (0..self.count())
            .map(|emission| counts(emission).sum())
            .collect();
        let mut report = UpdateReport::default();
        let mut rows = self.probabilities.clone();
        for emission in options
            .select(&frames, &mut report)
            .into_iter()
            .filter(|_| options.weights)
        {
            let smoothed = counts(emission)
                .zip(&prior.probabilities[emission])
                .map(|(count, prior)| count + options.relevance * prior);
            rows[emission] = normalised(smoothed.collect());
        }
        let changes = self
            .probabilities
            .iter()
            .flatten()
            .zip(rows.iter().flatten());
        let log_prior_gain = dirichlet_gain(
            changes
                .zip(prior.probabilities.iter().flatten())
                .map(|((&old, &new), prior)| (options.relevance * prior, old, new)),
        );
        *self = rows.try_into()?;
        Ok(Updated {
            report,
            log_prior_gain,
        })
    }
}

impl Sample for Categorical {
    fn sample(&self, emission: usize, rng: &mut dyn Rng, frame: &mut [f64]) {
        frame[0] = vector::pick(self.probabilities[emission].iter().copied(), rng.random()) as f64;
    }
}

impl Cdf for Categorical {
    fn tails(&self, emission: usize, frame: &[f64], _row: usize) -> Option<[f64; 2]> {
        let (below, rest) = self.probabilities[emission].split_at(frame[0] as usize);
        Some([below, &rest[1..]].map(|side| side.iter().sum::<f64>() + rest[0] / 2.0))
    }
}

impl Sortable for Categorical {
    fn mean_of(&self, emission: usize) -> f64 {
        let symbols = self.probabilities[emission].iter().enumerate();
        symbols.map(|(symbol, share)| symbol as f64 * share).sum()
    }

    fn select(&self, emissions: &[usize]) -> Result<Self> {
        super::selected(&self.probabilities, emissions)?.try_into()
    }
}

impl Parameters for Categorical {
    fn map_parameters(&self, map: &mut ParameterMap<'_>) -> Result<Self> {
        map.rows("probability", &self.probabilities).try_into()
    }
}
