//! Standard errors and intervals, from the curvature of the log-likelihood.
//!
//! The observed information comes from finite differences of the gradient. Intervals are Wald
//! intervals on the logarithm of a positive parameter or the log-odds of a probability, so they
//! stay in range. The curvature says little on or near the boundary of a range. There an interval
//! holds every value at which the log-likelihood, with the other parameters held, is within a set
//! amount of its maximum.

use std::fmt;

use nalgebra::{DMatrix, DVector};

use super::likelihood::Likelihood;
use crate::optimise::{Axis, Neighbourhood, moved};
use crate::parameters::{Kind, listed};
use crate::special::normal_quantile;
use crate::{Dynamics, Error, Frames, Model, Parameters, Result, Trainable, check, parallel};

/// A model counts as at its maximum if a Newton step would gain at most this many nats, which is
/// half a standard error away.
const MAX_SHORTFALL: f64 = 0.125;
/// A probability or a rate whose expected count of events is below this is on the boundary of its
/// range.
const MIN_EVENTS: f64 = 1e-3;
/// A log-odds with a larger standard error than this rests on less than about one event.
const MAX_LINK_ERROR: f64 = 1.2;
/// A direction is unidentified if its observed information is below this share of the complete-data
/// information, which is what it would be if the states were known.
const MIN_INFORMATION: f64 = 1e-4;

/// One parameter of a fitted model, or one probability that follows from them.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// Such as `rate[1]` or `transition[0][2]`. The first number is the state or the emission.
    pub name: String,
    /// Its value.
    pub value: f64,
    /// From the inverse of the observed information. There is none for a parameter that is fixed,
    /// is discrete, lies on the boundary of its range, or has no bearing on the likelihood; the
    /// others' are then conditional on its value.
    pub standard_error: Option<f64>,
    /// A confidence interval, which lies within the parameter's range. A parameter on the boundary
    /// has an interval too. One that is fixed, is discrete or has no bearing on the likelihood has
    /// none.
    pub interval: Option<[f64; 2]>,
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = f.precision().unwrap_or(4);
        write!(f, "{} = {:.digits$}", self.name, self.value)?;
        match self.interval {
            Some([low, high]) => write!(f, " ({low:.digits$} to {high:.digits$})")?,
            None => return Ok(()),
        }
        (self.standard_error).map_or(Ok(()), |error| {
            write!(f, ", standard error {error:.digits$}")
        })
    }
}

/// The standard errors, intervals and covariance of a fitted model's parameters.
/// [`Model::uncertainty`] makes one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Uncertainty<M> {
    /// Every parameter, including probabilities of 0.
    pub estimates: Vec<Estimate>,
    /// The covariance of the estimates, in their order. One without a standard error has zeros.
    pub covariance: DMatrix<f64>,
    /// The parameters that have no bearing on the likelihood, such as those of an unvisited state.
    pub unidentified: Vec<String>,
    /// How many standard errors an interval extends either way.
    z: f64,
    fitted: M,
    /// For each principal axis of the covariance, the two models that lie [`DIFFERENCE_STEP`]
    /// standard errors either way.
    neighbours: Vec<[M; 2]>,
}

/// The step, in standard errors, of the differences that the delta method takes.
const DIFFERENCE_STEP: f64 = 1e-3;

fn wald(kind: Kind, value: f64, error: f64, z: f64) -> [f64; 2] {
    let half = z * error / kind.inverse_link_slope(value);
    [-half, half].map(|side| kind.inverse_link(kind.link(value) + side))
}

impl<M> Uncertainty<M> {
    /// The estimate of the parameter with this name.
    pub fn estimate(&self, name: &str) -> Option<&Estimate> {
        self.estimates.iter().find(|estimate| estimate.name == name)
    }

    /// Intervals for probabilities that follow from a model, by the delta method on their log-odds.
    /// Each is named by its number.
    ///
    /// ```
    /// use birdsong_hmm::{Distribution, Fitting, Transitions, Univariate, VaryingHmm, frames};
    ///
    /// let rule = Transitions::logistic(2, 1)?.with_coefficients(0, 1, &[-1.0, 2.0])?;
    /// let calls = Univariate::from_distributions([1.0, 12.0].map(|rate| Distribution::Poisson { rate }))?;
    /// let truth = VaryingHmm::new(rule, calls)?;
    /// let data = [truth.sample(&frames::from_values((0..600).map(|t| f64::from(t).sin())), 1)?.0];
    /// let fit = truth.fit(&data, &Fitting { starts: 0, ..Fitting::default() })?;
    ///
    /// let uncertainty = fit.model.uncertainty(&data, 0.95)?;
    /// for warmth in [-1.0, 0.0, 1.0] {
    ///     let switch = uncertainty.band(|model| Ok([model.transitions().matrix(&[warmth])?[(0, 1)]]))?;
    ///     let shares = uncertainty.band(|model| model.transitions().stationary_distribution(&[warmth]))?;
    ///     println!("{warmth}: {:?} and {:?}", switch[0].interval, shares[1].interval);
    /// }
    /// # Ok::<(), birdsong_hmm::Error>(())
    /// ```
    pub fn band<P: AsRef<[f64]>>(
        &self,
        probabilities: impl Fn(&M) -> Result<P>,
    ) -> Result<Vec<Estimate>> {
        let values = probabilities(&self.fitted)?;
        let (values, mut variances) = (values.as_ref(), vec![0.0; values.as_ref().len()]);
        (values.iter())
            .try_for_each(|&value| check::probability("a probability in a band", value))?;
        for [below, above] in &self.neighbours {
            let (below, above) = (probabilities(below)?, probabilities(above)?);
            let changes = above.as_ref().iter().zip(below.as_ref());
            for (variance, (above, below)) in variances.iter_mut().zip(changes) {
                *variance += ((above - below) / (2.0 * DIFFERENCE_STEP)).powi(2);
            }
        }
        let estimate = |(index, (&value, variance)): (usize, (&f64, f64))| {
            let error =
                Some(variance.sqrt()).filter(|&error| error > 0.0 && value > 0.0 && value < 1.0);
            Estimate {
                name: format!("probability[{index}]"),
                value,
                standard_error: error,
                interval: error.map(|error| wald(Kind::Fraction, value, error, self.z)),
            }
        };
        let pairs = values.iter().zip(variances);
        Ok(pairs.enumerate().map(estimate).collect())
    }
}

impl<D: Dynamics, E: Trainable + Parameters> Model<D, E> {
    /// The parameters of [`Parameters::parameters`], each with its standard error and its 95%
    /// interval, as in [`uncertainty`](Self::uncertainty).
    pub fn standard_errors<'a>(
        &self,
        sequences: impl IntoIterator<Item = impl Into<Frames<'a>>>,
    ) -> Result<Vec<Estimate>> {
        let found = self.uncertainty(sequences, 0.95)?;
        let all = crate::parameters::all(self)?;
        let shown = found.estimates.into_iter().zip(listed(&all));
        Ok(shown
            .filter_map(|(estimate, is_listed)| is_listed.then_some(estimate))
            .collect())
    }

    /// Standard errors, intervals at this `level`, and the covariance of the parameters of a model
    /// that was fitted to these sequences.
    ///
    /// For n parameters the work is that of 2n steps of EM. With Student's t, extended CSDM, or
    /// emissions that lack [`Trainable::expected_log_likelihood`], it is that of scoring the sequences
    /// about 3n² times.
    ///
    /// A model that is more than half a standard error from a maximum gives
    /// [`Error::NotAtMaximum`]. Parameters that the data cannot tell apart give
    /// [`Error::Unidentified`], and those that have no bearing on the likelihood are listed in
    /// [`Uncertainty::unidentified`].
    pub fn uncertainty<'a>(
        &self,
        sequences: impl IntoIterator<Item = impl Into<Frames<'a>>>,
        level: f64,
    ) -> Result<Uncertainty<Self>> {
        let is_level = level > 0.0 && level < 1.0;
        check::range(
            "the level of an interval",
            level,
            is_level,
            "between 0 and 1",
        )?;
        let likelihood = Likelihood::new(self, self.checked(sequences)?, false)?;
        let (coordinates, point) = (&likelihood.coordinates, likelihood.point());
        let tail = (1.0 - level) / 2.0;
        let (root, mut near_edge) = likelihood.covariance_root(&point)?;
        for (index, one) in coordinates.each().enumerate() {
            let is_fraction = !matches!(one.kind, Kind::Real | Kind::Positive);
            near_edge
                .extend((is_fraction && root.row(index).norm() > MAX_LINK_ERROR).then_some(index));
        }

        let size = coordinates.parameters.len();
        let (mut bounds, mut unidentified) = (vec![None::<[f64; 2]>; size], Vec::new());
        for index in near_edge {
            // For an outcome that was never seen, this fall in the log-likelihood gives the exact
            // Clopper-Pearson bound.
            let Some(ends) = likelihood.likelihood_bounds(&point, index, -tail.ln())? else {
                unidentified.push(coordinates.parameters[coordinates.free[index]].name.clone());
                continue;
            };
            for at in (0..size).filter(|&at| ends[0][at] != ends[1][at]) {
                let [low, high] = bounds[at].unwrap_or([coordinates.parameters[at].value; 2]);
                let [a, b] = [ends[0][at], ends[1][at]];
                bounds[at] = Some([low.min(a).min(b), high.max(a).max(b)]);
            }
        }

        let changes = root
            .column_iter()
            .flat_map(|step| coordinates.changes(step.as_slice()));
        let changes = DMatrix::from_vec(size, root.ncols(), changes.collect());
        let z = normal_quantile([1.0 - tail, tail]);
        let estimate = |at: usize| {
            let one = &coordinates.parameters[at];
            let error = Some(changes.row(at).norm()).filter(|&error| error > 0.0);
            let is_sound = |error: &f64| {
                bounds[at].is_none()
                    || *error <= MAX_LINK_ERROR * one.kind.inverse_link_slope(one.value)
            };
            let plain = error
                .filter(is_sound)
                .map(|error| wald(one.kind, one.value, error, z));
            let join = |a: [f64; 2], b: [f64; 2]| [a[0].min(b[0]), a[1].max(b[1])];
            Estimate {
                name: one.name.clone(),
                value: one.value,
                standard_error: error,
                interval: plain.into_iter().chain(bounds[at]).reduce(join),
            }
        };
        let mut neighbours = Vec::new();
        for step in root.column_iter() {
            let model =
                |sign: f64| likelihood.model(&moved(&point, &step.into(), sign * DIFFERENCE_STEP));
            // A parameter that is almost on its boundary cannot be moved both ways, and counts as
            // constant.
            neighbours.extend(model(-1.0).ok().zip(model(1.0).ok()).map(<[_; 2]>::from));
        }
        Ok(Uncertainty {
            estimates: (0..size).map(estimate).collect(),
            covariance: &changes * changes.transpose(),
            unidentified,
            z,
            fitted: likelihood.model(&point)?,
            neighbours,
        })
    }
}

impl<D: Dynamics, E: Trainable + Parameters> Likelihood<'_, D, E> {
    /// A matrix R such that R Rᵀ is the covariance of the coordinates, and the coordinates that it
    /// leaves out for lack of curvature.
    fn covariance_root(&self, point: &[f64]) -> Result<(DMatrix<f64>, Vec<usize>)> {
        let (surrogate, bounded) = (self.tangent(point)?.1, self.coordinates.bounded());
        let around = Neighbourhood::new(&*surrogate, point, &bounded).ok_or(Error::NotAtMaximum)?;
        let (mut own, mut left_out) = (Vec::new(), Vec::new());
        // Each coordinate's standard error if the states and the other coordinates were known.
        let mut scales = vec![f64::INFINITY; point.len()];
        for index in 0..point.len() {
            let is_inside = |axis: &Axis| {
                let least = if bounded[index] {
                    MIN_EVENTS * axis.step[index].powi(2)
                } else {
                    1e-6
                };
                around.is_curved(axis) && axis.curvature.abs() > least
            };
            match around.axis(index).filter(is_inside) {
                Some(axis) => {
                    scales[index] = axis.step[index] / axis.curvature.abs().sqrt();
                    own.push(axis);
                }
                None => left_out.push(index),
            }
        }
        let (axes, mut flat) = around.conjugate(&own);
        let mut root = DMatrix::zeros(point.len(), axes.len());
        if !axes.is_empty() {
            let (slopes, information) =
                self.information(point, &axes).ok_or(Error::NotAtMaximum)?;
            let units = axes
                .iter()
                .map(|axis| &axis.step / axis.curvature.abs().sqrt());
            let parts = information.symmetric_eigen();
            root = DMatrix::from_columns(&Vec::from_iter(units)) * &parts.eigenvectors;
            // This is what a step of Newton's method would gain.
            let mut shortfall = 0.0;
            for (index, &share) in parts.eigenvalues.iter().enumerate() {
                let slope = parts.eigenvectors.column(index).dot(&slopes);
                shortfall += slope * slope / (2.0 * share.max(MIN_INFORMATION));
                if share < -10.0 * MIN_INFORMATION || shortfall > MAX_SHORTFALL {
                    return Err(Error::NotAtMaximum);
                }
                flat.extend((share < MIN_INFORMATION).then(|| root.column(index).into()));
                root.column_mut(index).unscale_mut(share.abs().sqrt());
            }
        }
        // A coordinate is named if a flat direction moves it at least a tenth as far as any other.
        let takes_part = |index: usize| {
            flat.iter().any(|step| {
                let share = |index: usize| step[index].abs() / scales[index];
                (0..point.len()).all(|other| share(index) > 0.1 * share(other))
            })
        };
        if flat.is_empty() {
            return Ok((root, left_out));
        }
        let names = self.names();
        let involved = (0..names.len()).filter(|&index| takes_part(index));
        Err(Error::Unidentified(
            involved.map(|index| names[index].to_owned()).collect(),
        ))
    }

    /// The gradient and the observed information, along axes that are scaled to a complete-data
    /// information of 1.
    fn information(&self, point: &[f64], axes: &[Axis]) -> Option<(DVector<f64>, DMatrix<f64>)> {
        let (size, unit) = (axes.len(), |axis: &Axis| axis.curvature.abs().sqrt());
        let slopes = |point: &[f64], axes: &[Axis]| {
            let surrogate = self.tangent(point).ok()?.1;
            let slope = |axis: &Axis| Some(axis.slope(&*surrogate, point, 0.5)? / unit(axis));
            axes.iter().map(slope).collect::<Option<Vec<f64>>>()
        };
        let column = |index: usize| {
            let side = |times| slopes(&moved(point, &axes[index].step, times), &axes[index..]);
            let changes = side(-0.5)?.into_iter().zip(side(0.5)?);
            let lower = changes.map(|(before, after)| (before - after) / unit(&axes[index]));
            Some(Vec::from_iter(std::iter::repeat_n(0.0, index).chain(lower)))
        };
        let columns = parallel::map(Vec::from_iter(0..size), &column);
        let columns: Option<Vec<Vec<f64>>> = columns.into_iter().collect();
        let mut information = DMatrix::from_vec(size, size, columns?.concat());
        information.fill_upper_triangle_with_lower_triangle();
        let is_finite = information.iter().all(|cell| cell.is_finite());
        Some((slopes(point, axes)?.into(), information)).filter(|_| is_finite)
    }

    /// Moves one coordinate each way until the log-likelihood has fallen by `drop` or the range
    /// ends, and returns the values of all parameters at those two points. Returns `None` if the
    /// coordinate does not affect the likelihood.
    fn likelihood_bounds(
        &self,
        point: &[f64],
        index: usize,
        drop: f64,
    ) -> Result<Option<[Vec<f64>; 2]>> {
        /// A logarithm or a log-odds beyond this counts as on the boundary.
        const FAR: f64 = 24.0;
        let (peak, is_bounded) = (self.value(point)?, self.coordinates.bounded()[index]);
        let (start, span) = match point[index] {
            link if is_bounded => (link.clamp(-FAR, FAR), 2.0 * FAR),
            value => (value, FAR * (1.0 + value.abs())),
        };
        let at = |link: f64| [&point[..index], &[link], &point[index + 1..]].concat();
        let own = self.coordinates.values(point).ok_or(Error::NotAtMaximum)?;
        let (mut ends, mut matters) = ([own.clone(), own], false);
        for (end, side) in ends.iter_mut().zip([-1.0, 1.0]) {
            let (mut inside, mut outside) = (start, start + side * span);
            for round in 0..14 {
                // The far end is tried first, and bisection follows.
                let middle = (inside + outside) / 2.0;
                let link = if round == 0 { outside } else { middle };
                let fall = self
                    .value(&at(link))
                    .map_or(f64::NAN, |objective| peak - objective);
                // If the likelihood rises away from the present value, that was no maximum.
                if fall < -MAX_SHORTFALL && point[index].is_finite() {
                    return Err(Error::NotAtMaximum);
                }
                matters |= fall.abs() > 1e-3;
                let Some(values) = self.coordinates.values(&at(link)).filter(|_| fall < drop)
                else {
                    outside = link;
                    continue;
                };
                (inside, *end) = (link, values);
                if round == 0 {
                    // The likelihood sets no bound on this side.
                    if let Some(values) = self.coordinates.values(&at(side * f64::INFINITY)) {
                        *end = values;
                    }
                    break;
                }
            }
        }
        // A probability of exactly 0 may be part of the model's structure, so it is not reported as
        // unidentified.
        Ok((matters || point[index].is_infinite()).then_some(ends))
    }
}
