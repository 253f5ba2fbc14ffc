//! Counts and amounts whose mean depends on covariates, through a log link.

use nalgebra::{DMatrix, DVector};
use rand::Rng;

use super::block::{Block, ln_1p_in_place};
use super::definition::{MAX_COUNT, MAX_SHAPE, Role};
use super::{Distribution, Family, Univariate, numerically};
use crate::emission::{
    Cdf, Emissions, Frames, Sample, Sortable, Trainable, Update, UpdateReport, frame,
    solve_semidefinite,
};
use crate::vector::{dot, exp_in_place, sum};
use crate::{Error, ParameterMap, Parameters, Result, check};

/// The logarithm of a mean stays within this, so that no score overflows.
const MAX_LOG_MEAN: f64 = 200.0;
/// Fisher scoring stops after a step that gains fewer nats than this, since the next would gain far
/// less again.
const MIN_GAIN: f64 = 1.0;

/// A set of Poisson, negative binomial or gamma regressions, one for each emission:
/// ln mean = intercept + slopes × predictors + offset.
///
/// A frame holds the response, then the predictors, and last any offset. Only the response is scored.
/// The model has no sufficient statistics, so its accumulator keeps the frames and their weights.
///
/// ```
/// use birdsong_hmm::{Family, Fitting, Hmm, LogLinear, Parameters, frames};
///
/// // Calls, whether it was warm, and the logarithm of the hours listened.
/// let visits = frames::from_rows([[4.0, 0.0, 2f64.ln()], [2.0, 0.0, 0.0], [18.0, 1.0, 3f64.ln()]])?;
/// let calls = LogLinear::new(Family::Poisson, 1, 1)?.with_offset();
/// let fit = Hmm::ergodic(calls)?.fit([&visits], &Fitting::default())?;
/// assert!((fit.model.parameter("slope[0][0]")?.exp() - 3.0).abs() < 1e-6);
/// # Ok::<(), birdsong_hmm::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(try_from = "Stored")
)]
pub struct LogLinear {
    /// Each emission's distribution where its mean is 1.
    units: Univariate,
    /// Each emission's intercept and slopes.
    coefficients: Vec<Vec<f64>>,
    has_offset: bool,
}

/// The statistics of [`LogLinear`] emissions.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct LogLinearAccumulator {
    /// Each row of the frames, and then each emission's weights.
    rows: Vec<Vec<f64>>,
}

impl LogLinear {
    /// `count` regressions on this many predictors, with all coefficients 0. The parameters are
    /// `intercept[state]`, `slope[state][predictor]`, and `size[state]` or `shape[state]`.
    pub fn new(family: Family, predictors: usize, count: usize) -> Result<Self> {
        check::limit("predictors", predictors, 1000)?;
        check::table(predictors + 1, count)?;
        Self::checked(
            Univariate::new(family, count)?,
            vec![vec![0.0; predictors + 1]; count],
            false,
        )
    }

    /// These regressions with one more row, which is added to the logarithm of the mean as it is. For
    /// counts it is usually the logarithm of the effort.
    #[must_use]
    pub fn with_offset(self) -> Self {
        Self {
            has_offset: true,
            ..self
        }
    }

    /// The intercept and then the slopes of each regression.
    pub fn coefficients(&self) -> &[Vec<f64>] {
        &self.coefficients
    }

    fn checked(units: Univariate, coefficients: Vec<Vec<f64>>, has_offset: bool) -> Result<Self> {
        let has_log_link = |unit: &Distribution| {
            matches!(
                unit.family(),
                Family::Poisson | Family::NegativeBinomial | Family::Gamma
            ) && unit.mean() == 1.0
        };
        if !units.distributions.iter().all(has_log_link) {
            return Err(Error::Unsupported(
                "only a Poisson, negative binomial or gamma mean has a log link",
            ));
        }
        check::same("lists of coefficients", units.count(), coefficients.len())?;
        for own in &coefficients {
            check::same("coefficients", coefficients[0].len().max(1), own.len())?;
            check::means(own)?;
        }
        Ok(Self {
            units: units.with_fixed_mean(),
            coefficients,
            has_offset,
        })
    }

    /// The logarithm of the mean at each frame. `rows` holds the frames, a row at a time.
    fn log_means(&self, coefficients: &[f64], rows: &[Vec<f64>]) -> Vec<f64> {
        let mut logs = vec![coefficients[0]; rows[0].len()];
        let slopes = coefficients[1..]
            .iter()
            .chain(self.has_offset.then_some(&1.0));
        for (slope, row) in slopes.zip(&rows[1..]) {
            (logs.iter_mut().zip(row)).for_each(|(log, value)| *log += slope * value);
        }
        (logs.iter_mut()).for_each(|log| *log = log.clamp(-MAX_LOG_MEAN, MAX_LOG_MEAN));
        logs
    }

    /// The log-density of each frame under one emission, if that had these coefficients.
    fn scores(&self, emission: usize, coefficients: &[f64], rows: &[Vec<f64>]) -> Vec<f64> {
        let unit = self.units.distributions[emission];
        log_densities(unit, &rows[0], &self.log_means(coefficients, rows))
    }

    /// An emission's distribution at one frame.
    fn distribution(&self, emission: usize, frame: &[f64]) -> Distribution {
        let rows = Vec::from_iter(frame.iter().map(|&value| vec![value]));
        let mean = self.log_means(&self.coefficients[emission], &rows)[0].exp();
        let mut own = self.units.distributions[emission];
        let most = if own.family() == Family::Gamma {
            f64::MAX
        } else {
            MAX_COUNT
        };
        own.fields(|field| {
            if field.role == Role::Mean {
                *field.value = mean.min(most);
            }
        });
        own
    }

    /// The rows of the frames in an accumulator, and each emission's weights.
    fn kept<'a>(&self, accumulator: &'a LogLinearAccumulator) -> Result<[&'a [Vec<f64>]; 2]> {
        let rows = &accumulator.rows;
        check::same(
            "statistics in the accumulator",
            self.dimensions() + self.count(),
            rows.len(),
        )?;
        (rows.iter()).try_for_each(|row| {
            check::same("frames in the accumulator", rows[0].len(), row.len())
        })?;
        Ok(rows.split_at(self.dimensions()).into())
    }

    /// The coefficients that fit weighted frames best, by Fisher scoring with step halving.
    fn regressed(&self, emission: usize, rows: &[Vec<f64>], weights: &[f64]) -> Result<Vec<f64>> {
        let unit = self.units.distributions[emission];
        let present = &self.coefficients[emission];
        let objective = |own: &[f64]| dot(weights, &self.scores(emission, own, rows));
        // The search starts from the present coefficients or from an intercept alone, if that is better.
        let mut flat = vec![0.0; present.len()];
        let exposure = dot(weights, &exponentials(&self.log_means(&flat, rows)));
        flat[0] = (dot(weights, &rows[0]) / exposure).ln().max(-MAX_LOG_MEAN);
        let [flat, present] = [flat, present.clone()].map(|own| (objective(&own), own));
        let (mut reached, mut best) = if flat.0 > present.0 { flat } else { present };
        // Centring keeps a predictor that is far from 0 from being collinear with the intercept.
        let predictors = &rows[1..best.len()];
        let centre = |row: &Vec<f64>| dot(weights, row) / sum(weights);
        let centres = Vec::from_iter(predictors.iter().map(centre));
        let design = DMatrix::from_fn(weights.len(), best.len(), |t, k| {
            k.checked_sub(1)
                .map_or(1.0, |k| predictors[k][t] - centres[k])
        });
        for _ in 0..50 {
            let means = exponentials(&self.log_means(&best, rows));
            let (mut weighted, mut residuals) = (design.clone(), DVector::zeros(weights.len()));
            for (t, mean) in means.into_iter().enumerate() {
                // The mean over the variance.
                let weight = weights[t]
                    * match unit {
                        Distribution::NegativeBinomial { size, .. } => size / (size + mean),
                        Distribution::Gamma { shape, .. } => shape / mean,
                        _ => 1.0,
                    };
                residuals[t] = weight * (rows[0][t] - mean);
                weighted.row_mut(t).scale_mut(weight * mean);
            }
            let slopes =
                DMatrix::from_column_slice(best.len(), 1, design.tr_mul(&residuals).as_slice());
            let mut step = solve_semidefinite(&design.tr_mul(&weighted), &slopes).ok_or(
                Error::Unsupported("the predictors are too large to train on; scale them down"),
            )?;
            step[0] -= dot(&step.as_slice()[1..], &centres);
            let lengths = std::iter::successors(Some(1.0), |length| Some(length / 2.0)).take(12);
            let tried = |length: f64| {
                let pairs = best.iter().zip(&step);
                Vec::from_iter(pairs.map(|(own, step)| own + length * step))
            };
            let found = lengths
                .map(tried)
                .map(|own| (objective(&own), own))
                .find(|found| found.0 >= reached);
            let before = reached;
            (reached, best) = found.unwrap_or((reached, best));
            if reached - before < MIN_GAIN {
                break;
            }
        }
        Ok(best)
    }
}

fn exponentials(logs: &[f64]) -> Vec<f64> {
    let mut values = logs.to_vec();
    exp_in_place(&mut values);
    values
}

/// The log-density of each response at its own mean: that under the `unit` distribution of mean 1,
/// plus what the mean changes.
fn log_densities(unit: Distribution, responses: &[f64], log_means: &[f64]) -> Vec<f64> {
    let (mut scores, mut means) = (vec![0.0; responses.len()], exponentials(log_means));
    if unit.family() == Family::Gamma {
        let pairs = responses.iter().zip(&means);
        let ratios = Vec::from_iter(pairs.map(|(y, mean)| (y / mean).max(1e-300)));
        Block::new(Family::Gamma, &ratios).score(&[unit], &mut scores);
        (scores.iter_mut().zip(log_means)).for_each(|(score, log)| *score -= log);
        return scores;
    }
    Block::new(unit.family(), responses).score(&[unit], &mut scores);
    if let Distribution::NegativeBinomial { size, .. } = unit {
        means.iter_mut().for_each(|mean| *mean /= size);
        ln_1p_in_place(&mut means);
        let at_one = size.recip().ln_1p();
        (means.iter_mut().zip(responses))
            .for_each(|(term, y)| *term = (y + size) * (*term - at_one) + 1.0);
    }
    for ((score, y), (log, term)) in scores
        .iter_mut()
        .zip(responses)
        .zip(log_means.iter().zip(means))
    {
        *score += y * log + 1.0 - term;
    }
    scores
}

fn rows_of<'a>(frames: &'a Frames<'_>) -> impl Iterator<Item = Vec<f64>> + 'a {
    (0..frames.nrows()).map(|row| (0..frames.ncols()).map(|t| frame(frames, t)[row]).collect())
}

impl Emissions for LogLinear {
    fn count(&self) -> usize {
        self.coefficients.len()
    }

    fn dimensions(&self) -> usize {
        self.coefficients[0].len() + usize::from(self.has_offset)
    }

    fn check(&self, frames: Frames<'_>) -> Result<()> {
        check::frames(frames, self.dimensions())?;
        self.units.check(frames.rows(0, 1))
    }

    fn is_missing(&self, frame: &[f64]) -> bool {
        frame.iter().any(|value| value.is_nan())
    }

    fn score(&self, frames: Frames<'_>, out: &mut [f64]) {
        let rows = Vec::from_iter(rows_of(&frames));
        for (emission, own) in self.coefficients.iter().enumerate() {
            let scores = self.scores(emission, own, &rows);
            (out.chunks_exact_mut(self.count()).zip(scores))
                .for_each(|(out, score)| out[emission] = score);
        }
    }
}

impl Trainable for LogLinear {
    type Accumulator = LogLinearAccumulator;

    fn accumulator(&self) -> LogLinearAccumulator {
        LogLinearAccumulator {
            rows: vec![Vec::new(); self.dimensions() + self.count()],
        }
    }

    fn accumulate(
        &self,
        accumulator: &mut LogLinearAccumulator,
        frames: Frames<'_>,
        weights: &[f64],
    ) {
        let weights = Frames::from_slice(weights, self.count(), frames.ncols());
        let rows = rows_of(&frames).chain(rows_of(&weights));
        (accumulator.rows.iter_mut().zip(rows)).for_each(|(kept, row)| kept.extend(row));
    }

    fn expected_log_likelihood(&self, accumulator: &LogLinearAccumulator) -> Option<f64> {
        let [rows, weights] = self.kept(accumulator).ok()?;
        let each = self.coefficients.iter().zip(weights).enumerate();
        let totals =
            each.map(|(emission, (own, weights))| dot(weights, &self.scores(emission, own, rows)));
        Some(totals.sum())
    }

    fn merge(
        &self,
        accumulator: &mut LogLinearAccumulator,
        other: LogLinearAccumulator,
    ) -> Result<()> {
        self.kept(accumulator).and(self.kept(&other))?;
        (accumulator.rows.iter_mut().zip(other.rows)).for_each(|(kept, row)| kept.extend(row));
        Ok(())
    }

    /// There is no prior, and for a gamma, a variance floor applies to the variance at the mean
    /// response.
    fn update(
        &mut self,
        accumulator: &LogLinearAccumulator,
        options: &Update,
    ) -> Result<UpdateReport> {
        options.check(self.count(), self.dimensions())?;
        let allowed = "0, because a regression with a log link has no prior";
        check::range(
            "the relevance factor",
            options.relevance,
            options.relevance == 0.0,
            allowed,
        )?;
        let [rows, weights] = self.kept(accumulator)?;
        let frames = Vec::from_iter(weights.iter().map(|weights| sum(weights)));
        crate::emission::check_counts(&frames, self.count())?;
        let (mut new, mut report) = (self.clone(), UpdateReport::default());
        for emission in options.select(&frames, &mut report) {
            let weights = &weights[emission];
            if options.means {
                new.coefficients[emission] = self.regressed(emission, rows, weights)?;
            }
            let log_means = self.log_means(&new.coefficients[emission], rows);
            let objective = |unit: &Distribution| {
                Some(dot(weights, &log_densities(*unit, &rows[0], &log_means)))
            };
            let is_free = |role| role == Role::Shape && options.variances;
            let floor =
                options.absolute_floor(0) / (dot(weights, &rows[0]) / frames[emission]).powi(2);
            let floor = floor.max(100.0 / MAX_SHAPE);
            let unit = &mut new.units.distributions[emission];
            let floored = unit.family() != Family::Poisson
                && numerically::estimate(unit, &objective, &is_free, None, floor);
            report.floored.extend(floored.then_some(emission));
        }
        *self = Self::checked(new.units, new.coefficients, new.has_offset)?;
        Ok(report)
    }
}

/// Draws the response, given the predictors that are in the frame.
impl Sample for LogLinear {
    fn sample(&self, emission: usize, rng: &mut dyn Rng, frame: &mut [f64]) {
        frame[0] = self.distribution(emission, frame).sample(rng);
    }

    fn prepare(&self, _previous: &[f64], _frame: &mut [f64]) -> Result<()> {
        Err(crate::emission::regression::NO_PREDICTORS)
    }
}

impl Cdf for LogLinear {
    fn tails(&self, emission: usize, frame: &[f64], row: usize) -> Option<[f64; 2]> {
        (row == 0).then(|| self.distribution(emission, frame).mid_tails(frame[0]))
    }
}

impl Sortable for LogLinear {
    fn mean_of(&self, emission: usize) -> f64 {
        self.coefficients[emission][0].exp()
    }

    fn select(&self, emissions: &[usize]) -> Result<Self> {
        let coefficients = crate::emission::selected(&self.coefficients, emissions)?;
        Self::checked(self.units.select(emissions)?, coefficients, self.has_offset)
    }
}

impl Parameters for LogLinear {
    fn map_parameters(&self, map: &mut ParameterMap<'_>) -> Result<Self> {
        let mut coefficients = self.coefficients.clone();
        for (index, own) in coefficients.iter_mut().enumerate() {
            own[0] = map.value(format_args!("intercept[{index}]"), own[0]);
            for (predictor, slope) in own[1..].iter_mut().enumerate() {
                *slope = map.value(format_args!("slope[{index}][{predictor}]"), *slope);
            }
        }
        Self::checked(
            self.units.map_parameters(map)?,
            coefficients,
            self.has_offset,
        )
    }
}

#[cfg(feature = "serde")]
#[derive(serde::Deserialize)]
struct Stored {
    units: Univariate,
    coefficients: Vec<Vec<f64>>,
    has_offset: bool,
}

#[cfg(feature = "serde")]
impl TryFrom<Stored> for LogLinear {
    type Error = Error;

    fn try_from(stored: Stored) -> Result<Self> {
        Self::checked(stored.units, stored.coefficients, stored.has_offset)
    }
}
