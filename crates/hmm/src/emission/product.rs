//! Frames whose rows are independent given the state, and may be missing.

use std::ops::Range;

use nalgebra::DMatrix;
use rand::Rng;

use super::{
    Cdf, Either, Emissions, Factor, Frames, Sample, Sortable, Trainable, Update, UpdateReport,
    Updated, frame,
};
use crate::parallel::blocks;
use crate::{Error, ParameterMap, Parameters, Result, check};

/// The product of other emissions, each over its own rows of a frame, in order.
///
/// ```
/// use birdsong_hmm::{Emissions, Family, Product, Univariate, frames};
///
/// let steps = Univariate::new(Family::Gamma, 2)?;
/// let turns = Univariate::new(Family::VonMises, 2)?;
/// let movement = Product::new([steps, turns])?;
/// let track = frames::from_rows([[1.5, f64::NAN], [0.4, 0.2]])?;
/// assert!(movement.log_likelihoods(&track).is_err());
/// let scores = movement.with_missing([1])?.log_likelihoods(&track)?;
/// assert!((scores[(0, 0)] + 1.5).abs() < 1e-12);
/// # Ok::<(), birdsong_hmm::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(
        try_from = "Stored<F>",
        bound(deserialize = "F: Emissions + serde::Deserialize<'de>")
    )
)]
pub struct Product<F = Factor> {
    factors: Vec<F>,
    /// The factors whose values may be missing.
    missing: Vec<usize>,
}

/// One factor, with the rows of a frame that it scores.
struct Part<'a, F> {
    factor: &'a F,
    rows: Range<usize>,
    may_be_missing: bool,
}

impl<F: Emissions> Part<'_, F> {
    fn is_missing(&self, frame: &[f64]) -> bool {
        self.may_be_missing && self.factor.is_missing(&frame[self.rows.clone()])
    }

    /// The numbers of the frames in which this factor is not missing, and its rows of those frames.
    fn present(&self, frames: &Frames<'_>) -> (Vec<usize>, DMatrix<f64>) {
        let kept: Vec<usize> = (0..frames.ncols())
            .filter(|&t| !self.is_missing(frame(frames, t)))
            .collect();
        let mut values = Vec::with_capacity(self.rows.len() * kept.len());
        for &t in &kept {
            self.rows
                .clone()
                .for_each(|row| values.push(frames[(row, t)]));
        }
        let values = DMatrix::from_vec(self.rows.len(), kept.len(), values);
        (kept, values)
    }
}

impl Product {
    /// From factors that have equally many distributions.
    pub fn new(factors: impl IntoIterator<Item = impl Into<Factor>>) -> Result<Self> {
        Self::checked(factors.into_iter().map(Into::into).collect())
    }
}

impl<F: Emissions> Product<F> {
    /// This product with one more factor, over the rows that follow. It may be of any kind, such as
    /// a mixture or your own, and the product has each trait that all its factors have.
    ///
    /// ```
    /// use birdsong_hmm::{DiagonalGaussians, Emissions, Family, Mixtures, Product, Univariate};
    ///
    /// let levels = Mixtures::new(DiagonalGaussians::standard(1, 4)?, vec![vec![0.5; 2]; 2])?;
    /// let both = Product::new([Univariate::new(Family::Poisson, 2)?])?.with(levels)?;
    /// assert_eq!((both.count(), both.dimensions()), (2, 2));
    /// # Ok::<(), birdsong_hmm::Error>(())
    /// ```
    pub fn with<E: Emissions>(self, factor: E) -> Result<Product<Either<F, E>>> {
        let earlier = self.factors.into_iter().map(Either::Earlier);
        Product::checked(earlier.chain([Either::Added(factor)]).collect())?
            .with_missing(self.missing)
    }

    fn checked(factors: Vec<F>) -> Result<Self> {
        check::some("factors", factors.len())?;
        for factor in &factors {
            check::same(
                "distributions in a factor",
                factors[0].count(),
                factor.count(),
            )?;
        }
        Ok(Self {
            factors,
            missing: Vec::new(),
        })
    }

    /// Declares that NaN means a missing value in these factors, counted from 0. A missing value
    /// says nothing about the state, and is left out of its factor's training.
    ///
    /// A regression is missing if any of its rows is. For a Gaussian over several rows, all must be
    /// NaN or none; for rows that go missing one by one, give each its own factor. A product may
    /// have just one factor for this purpose.
    pub fn with_missing(mut self, factors: impl IntoIterator<Item = usize>) -> Result<Self> {
        for factor in factors {
            check::index("factor", factor, self.factors.len())?;
            self.missing.push(factor);
        }
        Ok(self)
    }

    /// The factors, in order.
    pub fn factors(&self) -> &[F] {
        &self.factors
    }

    fn parts(&self) -> impl Iterator<Item = Part<'_, F>> {
        self.factors
            .iter()
            .enumerate()
            .scan(0, |end, (index, factor)| {
                let start = std::mem::replace(end, *end + factor.dimensions());
                Some(Part {
                    factor,
                    rows: start..*end,
                    may_be_missing: self.missing.contains(&index),
                })
            })
    }
}

impl<F: Emissions> Emissions for Product<F> {
    fn count(&self) -> usize {
        self.factors[0].count()
    }

    fn dimensions(&self) -> usize {
        self.factors.iter().map(F::dimensions).sum()
    }

    fn check(&self, frames: Frames<'_>) -> Result<()> {
        check::same(
            "dimensions (rows) in a frame",
            self.dimensions(),
            frames.nrows(),
        )?;
        for (first, block) in blocks(&frames, frames.nrows()) {
            for part in self.parts() {
                let (kept, values) = part.present(&block);
                let mut checked = part.factor.check(values.as_view());
                if let Err(Error::BadFrame {
                    frame,
                    row,
                    value,
                    allowed,
                }) = &mut checked
                {
                    (*frame, *row) = (first + kept[*frame], part.rows.start + *row);
                    if value.is_nan() {
                        *allowed = match part.may_be_missing {
                            true => "a number, unless all the rows of its factor are missing",
                            false => "a number, unless Product::with_missing declares it missing",
                        };
                    }
                }
                checked?;
            }
        }
        Ok(())
    }

    fn score(&self, frames: Frames<'_>, out: &mut [f64]) {
        let (count, mut scores) = (self.count(), Vec::new());
        out.fill(0.0);
        for (first, block) in blocks(&frames, count) {
            for part in self.parts() {
                let (kept, values) = part.present(&block);
                scores.resize(kept.len() * count, 0.0);
                part.factor.score(values.as_view(), &mut scores);
                for (t, scores) in kept.iter().zip(scores.chunks_exact(count)) {
                    let sums = out[(first + t) * count..].iter_mut();
                    sums.zip(scores).for_each(|(sum, score)| *sum += score);
                }
            }
        }
    }
}

impl<F: Trainable> Product<F> {
    /// Accumulates for each factor the frames in which it is not missing. `ranks` are those of
    /// [`Trainable::accumulate_start`].
    fn add(
        &self,
        accumulator: &mut [F::Accumulator],
        frames: Frames<'_>,
        weights: &[f64],
        ranks: Option<&[f64]>,
    ) {
        let (count, mut shares) = (self.count(), Vec::new());
        for (first, block) in blocks(&frames, count) {
            for (part, sums) in self.parts().zip(accumulator.iter_mut()) {
                let (kept, values) = part.present(&block);
                shares.clear();
                for run in kept.chunk_by(|a, b| a + 1 == *b) {
                    shares.extend_from_slice(
                        &weights[(first + run[0]) * count..][..run.len() * count],
                    );
                }
                match ranks.map(|ranks| Vec::from_iter(kept.iter().map(|t| ranks[first + t]))) {
                    None => part.factor.accumulate(sums, values.as_view(), &shares),
                    Some(ranks) => {
                        part.factor
                            .accumulate_start(sums, values.as_view(), &shares, &ranks)
                    }
                }
            }
        }
    }
}

impl<F: Trainable + Clone> Trainable for Product<F> {
    type Accumulator = Vec<F::Accumulator>;

    fn accumulator(&self) -> Self::Accumulator {
        self.factors.iter().map(F::accumulator).collect()
    }

    fn accumulate(&self, accumulator: &mut Self::Accumulator, frames: Frames<'_>, weights: &[f64]) {
        self.add(accumulator, frames, weights, None);
    }

    fn accumulate_start(
        &self,
        accumulator: &mut Self::Accumulator,
        frames: Frames<'_>,
        weights: &[f64],
        ranks: &[f64],
    ) {
        self.add(accumulator, frames, weights, Some(ranks));
    }

    fn expected_log_likelihood(&self, accumulator: &Self::Accumulator) -> Option<f64> {
        let parts = self.factors.iter().zip(accumulator);
        parts
            .map(|(factor, sums)| factor.expected_log_likelihood(sums))
            .sum()
    }

    fn merge(&self, accumulator: &mut Self::Accumulator, other: Self::Accumulator) -> Result<()> {
        for length in [accumulator.len(), other.len()] {
            check::same("factors in the accumulator", self.factors.len(), length)?;
        }
        let mut parts = self.factors.iter().zip(accumulator).zip(other);
        parts.try_for_each(|((factor, sums), other)| factor.merge(sums, other))
    }

    fn update(
        &mut self,
        accumulator: &Self::Accumulator,
        options: &Update,
    ) -> Result<UpdateReport> {
        super::update_from_present(self, accumulator, options)
    }

    fn update_with_prior(
        &mut self,
        accumulator: &Self::Accumulator,
        options: &Update,
        prior: &Self,
    ) -> Result<Updated> {
        options.check(self.count(), self.dimensions())?;
        check::same(
            "factors in the accumulator",
            self.factors.len(),
            accumulator.len(),
        )?;
        check::same(
            "factors in the prior",
            self.factors.len(),
            prior.factors.len(),
        )?;
        let (mut all, mut factors) = (Updated::default(), self.factors.clone());
        for (index, part) in self.parts().enumerate() {
            let floors = options.variance_floors.get(part.rows);
            let options = Update {
                variance_floors: floors.unwrap_or(&[]).to_vec(),
                ..options.clone()
            };
            let updated = factors[index].update_with_prior(
                &accumulator[index],
                &options,
                &prior.factors[index],
            )?;
            all.report.starved.extend(updated.report.starved);
            all.report.floored.extend(updated.report.floored);
            all.log_prior_gain += updated.log_prior_gain;
        }
        for list in [&mut all.report.starved, &mut all.report.floored] {
            list.sort_unstable();
            list.dedup();
        }
        self.factors = factors;
        Ok(all)
    }
}

impl<F: Sample> Sample for Product<F> {
    fn sample(&self, emission: usize, rng: &mut dyn Rng, frame: &mut [f64]) {
        self.parts()
            .for_each(|part| part.factor.sample(emission, rng, &mut frame[part.rows]));
    }

    fn prepare(&self, previous: &[f64], frame: &mut [f64]) -> Result<()> {
        self.parts().try_for_each(|part| {
            part.factor
                .prepare(&previous[part.rows.clone()], &mut frame[part.rows])
        })
    }
}

impl<F: Cdf> Cdf for Product<F> {
    fn tails(&self, emission: usize, frame: &[f64], row: usize) -> Option<[f64; 2]> {
        let part = self
            .parts()
            .find(|part| part.rows.contains(&row))
            .filter(|part| !part.is_missing(frame))?;
        part.factor
            .tails(emission, &frame[part.rows.clone()], row - part.rows.start)
    }
}

impl<F: Sortable> Sortable for Product<F> {
    fn mean_of(&self, emission: usize) -> f64 {
        self.factors[0].mean_of(emission)
    }

    fn select(&self, emissions: &[usize]) -> Result<Self> {
        let factors = self.factors.iter().map(|factor| factor.select(emissions));
        Ok(Self {
            factors: factors.collect::<Result<_>>()?,
            missing: self.missing.clone(),
        })
    }
}

impl<F: Parameters> Parameters for Product<F> {
    fn map_parameters(&self, map: &mut ParameterMap<'_>) -> Result<Self> {
        let factors = self
            .factors
            .iter()
            .enumerate()
            .map(|(index, factor)| map.nested(format_args!("factor[{index}]"), factor));
        Ok(Self {
            factors: factors.collect::<Result<_>>()?,
            missing: self.missing.clone(),
        })
    }
}

#[cfg(feature = "serde")]
#[derive(serde::Deserialize)]
struct Stored<F> {
    factors: Vec<F>,
    missing: Vec<usize>,
}

#[cfg(feature = "serde")]
impl<F: Emissions> TryFrom<Stored<F>> for Product<F> {
    type Error = Error;

    fn try_from(stored: Stored<F>) -> Result<Self> {
        Self::checked(stored.factors)?.with_missing(stored.missing)
    }
}
