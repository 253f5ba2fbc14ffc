//! Weighted sums of other distributions.

use std::ops::Range;

use nalgebra::DMatrix;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, RngExt, SeedableRng};

use super::{
    Cdf, DiagonalGaussians, Emissions, Frames, Sample, Sortable, Trainable, Update, UpdateReport,
    Updated, add_statistics, check_counts,
};
use crate::parallel::blocks;
use crate::scaled::MIN_LOG;
use crate::train::em::{dirichlet_gain, expected_log};
use crate::vector::larger;
use crate::{ParameterMap, Parameters, Result, check, vector};

/// The most components that a mixture is trained or split to.
pub(crate) const MAX_COMPONENTS: usize = 1 << 16;

/// A set of mixtures of diagonal Gaussians.
pub type GaussianMixtures = Mixtures<DiagonalGaussians>;

/// A set of mixtures, whose components are any other set of emissions.
///
/// Each mixture has its own consecutive components, and mixtures may differ in size.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(
        try_from = "Stored<C>",
        bound(deserialize = "C: Emissions + serde::Deserialize<'de>")
    )
)]
pub struct Mixtures<C> {
    components: C,
    weights: Vec<Vec<f64>>,
    #[cfg_attr(feature = "serde", serde(skip_serializing))]
    runs: Vec<Range<usize>>,
    #[cfg_attr(feature = "serde", serde(skip_serializing))]
    log_weights: Vec<f64>,
}

/// The statistics of [`Mixtures`], where `A` holds those of their components.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct MixtureAccumulator<A> {
    components: A,
    frames: Vec<f64>,
}

impl<C: Emissions> Mixtures<C> {
    /// From components and a list of weights for each mixture. The first mixture takes the first
    /// components, and so on.
    pub fn new(components: C, weights: Vec<Vec<f64>>) -> Result<Self> {
        check::some("mixtures", weights.len())?;
        let mut runs = Vec::with_capacity(weights.len());
        let mut log_weights = Vec::new();
        for weights in &weights {
            check::distribution(weights)?;
            runs.push(log_weights.len()..log_weights.len() + weights.len());
            log_weights.extend(weights.iter().map(|weight| weight.ln()));
        }
        check::same("mixture weights", components.count(), log_weights.len())?;
        Ok(Self {
            components,
            weights,
            runs,
            log_weights,
        })
    }

    /// Makes each distribution a mixture of one component.
    pub fn singletons(components: C) -> Result<Self> {
        let weights = vec![vec![1.0]; components.count()];
        Self::new(components, weights)
    }

    /// The components of all the mixtures, one mixture after another.
    pub fn components(&self) -> &C {
        &self.components
    }

    /// The weights of each mixture.
    pub fn weights(&self) -> &[Vec<f64>] {
        &self.weights
    }

    pub(crate) fn log_weights(&self) -> &[f64] {
        &self.log_weights
    }

    /// The first half of log-sum-exp. `peaks` gets the largest weighted log-likelihood in each
    /// mixture, and `terms` each component's weighted likelihood relative to that.
    fn terms(&self, frames: Frames<'_>, terms: &mut Vec<f64>, peaks: &mut [f64]) {
        terms.resize(frames.ncols() * self.log_weights.len(), 0.0);
        self.components.score(frames, terms);
        for (terms, peaks) in terms
            .chunks_exact_mut(self.log_weights.len())
            .zip(peaks.chunks_exact_mut(self.runs.len()))
        {
            terms
                .iter_mut()
                .zip(&self.log_weights)
                .for_each(|(term, weight)| *term += weight);
            for (run, peak) in self.runs.iter().zip(peaks) {
                let terms = &mut terms[run.clone()];
                *peak = larger(vector::max(terms), MIN_LOG);
                terms.iter_mut().for_each(|term| *term -= *peak);
            }
        }
        vector::exp_in_place(terms);
    }
}

impl<C: Trainable> Mixtures<C> {
    /// Checks an update's arguments, and returns the options for the components, in which a frozen
    /// mixture's components are frozen.
    fn for_components(
        &self,
        accumulator: &MixtureAccumulator<C::Accumulator>,
        options: &Update,
    ) -> Result<Update> {
        options.check(self.count(), self.dimensions())?;
        check_counts(&accumulator.frames, self.log_weights.len())?;
        let frozen = options
            .frozen
            .iter()
            .flat_map(|&mixture| self.runs[mixture].clone());
        Ok(Update {
            frozen: frozen.collect(),
            ..options.clone()
        })
    }

    /// Converts the component numbers in a report to those of their mixtures.
    fn by_mixture(&self, mut report: UpdateReport) -> UpdateReport {
        for list in [&mut report.starved, &mut report.floored] {
            list.iter_mut()
                .for_each(|index| *index = self.runs.partition_point(|run| run.end <= *index));
            list.dedup();
        }
        report
    }

    /// Replaces the weights. `rule` gives an unnormalised weight from a component's number, its
    /// present weight, its count of frames and that of its mixture.
    fn update_weights(
        &mut self,
        frames: &[f64],
        options: &Update,
        rule: impl Fn(usize, f64, f64, f64) -> f64,
    ) {
        if !options.weights {
            return;
        }
        let total = |run: &Range<usize>| frames[run.clone()].iter().sum::<f64>();
        let totals = Vec::from_iter(self.runs.iter().map(total));
        for mixture in options.select(&totals, &mut UpdateReport::default()) {
            let (run, weights) = (self.runs[mixture].clone(), &mut self.weights[mixture]);
            for (weight, component) in weights.iter_mut().zip(run.clone()) {
                *weight = rule(component, *weight, frames[component], totals[mixture]);
            }
            let sum: f64 = weights.iter().sum();
            for (weight, log) in weights.iter_mut().zip(&mut self.log_weights[run]) {
                *weight /= sum;
                *log = weight.ln();
            }
        }
    }

    /// Accumulates, and returns the weighted sum of the frames' log-likelihoods, which comes at no
    /// extra cost.
    pub(crate) fn accumulate_and_score(
        &self,
        accumulator: &mut MixtureAccumulator<C::Accumulator>,
        frames: Frames<'_>,
        weights: &[f64],
    ) -> f64 {
        let (count, width) = (self.count(), self.log_weights.len());
        let (mut terms, mut peaks, mut total) = (Vec::new(), Vec::new(), 0.0);
        for (first, block) in blocks(&frames, width) {
            peaks.resize(block.ncols() * count, 0.0);
            self.terms(block, &mut terms, &mut peaks);
            for (t, terms) in terms.chunks_exact_mut(width).enumerate() {
                for (mixture, run) in self.runs.iter().enumerate() {
                    let terms = &mut terms[run.clone()];
                    let weight = weights[(first + t) * count + mixture];
                    if weight == 0.0 {
                        terms.fill(0.0);
                        continue;
                    }
                    let sum = vector::sum(terms);
                    total += weight * (peaks[t * count + mixture] + sum.ln());
                    let scale = if sum > 0.0 { weight / sum } else { 0.0 };
                    terms.iter_mut().for_each(|term| *term *= scale);
                }
                for (frames, share) in accumulator.frames.iter_mut().zip(terms) {
                    *frames += *share;
                }
            }
            self.components
                .accumulate(&mut accumulator.components, block, &terms);
        }
        total
    }
}

impl GaussianMixtures {
    /// Grows every mixture to at least `components` by splitting its heaviest, one after another.
    ///
    /// The halves move 0.4 standard deviations either way in each dimension, in a random
    /// direction. Train after each doubling.
    pub fn split(&self, components: usize, seed: u64) -> Result<Self> {
        check::limit("components in a mixture", components, MAX_COMPONENTS)?;
        check::table(components * self.count(), self.dimensions())?;
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let dimensions = self.dimensions();
        let (mut means, mut variances, mut all_weights) =
            (Vec::new(), Vec::new(), self.weights.clone());
        for (run, weights) in self.runs.iter().zip(&mut all_weights) {
            let (first, values) = (means.len(), run.start * dimensions..run.end * dimensions);
            means.extend_from_slice(&self.components.means().as_slice()[values.clone()]);
            variances.extend_from_slice(&self.components.variances().as_slice()[values]);
            while weights.len() < components {
                let heaviest = vector::highest(weights).0;
                weights[heaviest] /= 2.0;
                weights.push(weights[heaviest]);
                for at in (first + heaviest * dimensions..).take(dimensions) {
                    let step = if rng.random() { 0.4 } else { -0.4 } * f64::sqrt(variances[at]);
                    means.push(means[at] + step);
                    means[at] -= step;
                    variances.push(variances[at]);
                }
            }
        }
        let matrix =
            |values: Vec<f64>| DMatrix::from_vec(dimensions, values.len() / dimensions, values);
        Self::new(
            DiagonalGaussians::new(matrix(means), matrix(variances))?,
            all_weights,
        )
    }
}

impl<C: Emissions> Emissions for Mixtures<C> {
    fn count(&self) -> usize {
        self.runs.len()
    }

    fn dimensions(&self) -> usize {
        self.components.dimensions()
    }

    fn check(&self, frames: Frames<'_>) -> Result<()> {
        self.components.check(frames)
    }

    fn is_missing(&self, frame: &[f64]) -> bool {
        self.components.is_missing(frame)
    }

    fn score(&self, frames: Frames<'_>, out: &mut [f64]) {
        let (count, width) = (self.count(), self.log_weights.len());
        let mut terms = Vec::new();
        for (first, block) in blocks(&frames, width) {
            let out = &mut out[first * count..][..block.ncols() * count];
            self.terms(block, &mut terms, out);
            for (terms, out) in terms.chunks_exact(width).zip(out.chunks_exact_mut(count)) {
                for (run, out) in self.runs.iter().zip(out) {
                    let sum = vector::sum(&terms[run.clone()]);
                    if sum != 1.0 {
                        *out += sum.ln();
                    }
                }
            }
        }
    }
}

impl<C: Trainable> Trainable for Mixtures<C> {
    type Accumulator = MixtureAccumulator<C::Accumulator>;

    fn accumulator(&self) -> Self::Accumulator {
        MixtureAccumulator {
            components: self.components.accumulator(),
            frames: vec![0.0; self.log_weights.len()],
        }
    }

    fn accumulate(&self, accumulator: &mut Self::Accumulator, frames: Frames<'_>, weights: &[f64]) {
        self.accumulate_and_score(accumulator, frames, weights);
    }

    fn accumulate_start(
        &self,
        accumulator: &mut Self::Accumulator,
        frames: Frames<'_>,
        weights: &[f64],
        ranks: &[f64],
    ) {
        /// The share of a frame that is spread over all components, so that none is left empty.
        const SMOOTHING: f64 = 0.05;
        let mut shares = Vec::with_capacity(ranks.len() * self.log_weights.len());
        for (weights, rank) in weights.chunks_exact(self.count()).zip(ranks) {
            for (run, weight) in self.runs.iter().zip(weights) {
                let size = run.len() as f64;
                let chosen = run.start + (rank * size) as usize;
                for component in run.clone() {
                    let own = if component == chosen {
                        1.0 - SMOOTHING
                    } else {
                        0.0
                    };
                    // A component of weight 0 stays out of its mixture, as it does in EM.
                    let is_used = f64::from(self.log_weights[component].is_finite());
                    let share = is_used * weight * (own + SMOOTHING / size);
                    accumulator.frames[component] += share;
                    shares.push(share);
                }
            }
        }
        self.components
            .accumulate(&mut accumulator.components, frames, &shares);
    }

    fn expected_log_likelihood(&self, accumulator: &Self::Accumulator) -> Option<f64> {
        let chosen = expected_log(&accumulator.frames, self.weights.iter().flatten().copied());
        let sums = &accumulator.components;
        Some(chosen + self.components.expected_log_likelihood(sums)?)
    }

    fn merge(&self, accumulator: &mut Self::Accumulator, other: Self::Accumulator) -> Result<()> {
        add_statistics(&mut accumulator.frames, &other.frames)?;
        self.components
            .merge(&mut accumulator.components, other.components)
    }

    /// Weights follow Reynolds's rule, which is usual for one step of adaptation: each moves
    /// towards its estimate by frames / (frames + relevance).
    fn update(
        &mut self,
        accumulator: &Self::Accumulator,
        options: &Update,
    ) -> Result<UpdateReport> {
        let for_components = self.for_components(accumulator, options)?;
        let report = self
            .components
            .update(&accumulator.components, &for_components)?;
        self.update_weights(&accumulator.frames, options, |_, present, frames, total| {
            let adaptation = if options.relevance > 0.0 {
                frames / (frames + options.relevance)
            } else {
                1.0
            };
            adaptation * frames / total + (1.0 - adaptation) * present
        });
        Ok(self.by_mixture(report))
    }

    /// Weights have a Dirichlet prior, because Reynolds's rule maximises nothing and so cannot be
    /// iterated.
    fn update_with_prior(
        &mut self,
        accumulator: &Self::Accumulator,
        options: &Update,
        prior: &Self,
    ) -> Result<Updated> {
        let for_components = self.for_components(accumulator, options)?;
        check::same(
            "components in the prior",
            self.log_weights.len(),
            prior.log_weights.len(),
        )?;
        let updated = self.components.update_with_prior(
            &accumulator.components,
            &for_components,
            &prior.components,
        )?;
        let (old, shares) = (self.weights.concat(), prior.weights.concat());
        let pseudo_count = |component: usize| options.relevance * shares[component];
        self.update_weights(
            &accumulator.frames,
            options,
            |component, _, frames, total| (frames + pseudo_count(component)) / total,
        );
        let new = self.weights.iter().flatten().enumerate();
        let gain = dirichlet_gain(new.map(|(index, &new)| (pseudo_count(index), old[index], new)));
        Ok(Updated {
            report: self.by_mixture(updated.report),
            log_prior_gain: updated.log_prior_gain + gain,
        })
    }
}

impl<C: Sample> Sample for Mixtures<C> {
    fn sample(&self, emission: usize, rng: &mut dyn Rng, frame: &mut [f64]) {
        let component = vector::pick(self.weights[emission].iter().copied(), rng.random());
        self.components
            .sample(self.runs[emission].start + component, rng, frame);
    }

    fn prepare(&self, previous: &[f64], frame: &mut [f64]) -> Result<()> {
        self.components.prepare(previous, frame)
    }
}

impl<C: Cdf> Cdf for Mixtures<C> {
    fn tails(&self, emission: usize, frame: &[f64], row: usize) -> Option<[f64; 2]> {
        let weights = self.runs[emission]
            .clone()
            .zip(self.weights[emission].iter().copied());
        super::mixed_tails(&self.components, weights, frame, row)
    }
}

impl<C: Sortable> Sortable for Mixtures<C> {
    fn mean_of(&self, emission: usize) -> f64 {
        let parts = self.runs[emission].clone().zip(&self.weights[emission]);
        parts
            .map(|(component, weight)| weight * self.components.mean_of(component))
            .sum()
    }

    fn select(&self, emissions: &[usize]) -> Result<Self> {
        let runs = super::selected(&self.runs, emissions)?;
        let components = Vec::from_iter(runs.into_iter().flatten());
        Self::new(
            self.components.select(&components)?,
            super::selected(&self.weights, emissions)?,
        )
    }
}

impl<C: Emissions + Parameters> Parameters for Mixtures<C> {
    fn map_parameters(&self, map: &mut ParameterMap<'_>) -> Result<Self> {
        Self::new(
            self.components.map_parameters(map)?,
            map.rows("weight", &self.weights),
        )
    }
}

#[cfg(feature = "serde")]
#[derive(serde::Deserialize)]
struct Stored<C> {
    components: C,
    weights: Vec<Vec<f64>>,
}

#[cfg(feature = "serde")]
impl<C: Emissions> TryFrom<Stored<C>> for Mixtures<C> {
    type Error = crate::Error;

    fn try_from(stored: Stored<C>) -> Result<Self> {
        Self::new(stored.components, stored.weights)
    }
}
