//! Maximising a log-likelihood by BFGS, a quasi-Newton method.
//!
//! The gradient comes from finite differences. They are not taken on the log-likelihood itself, but
//! on a [`Surrogate`], which is a far cheaper function with the same gradient at the present point,
//! such as the expected log-likelihood of an E-step. Each difference is taken along an [`Axis`], a
//! step that is scaled to the curvature of the surrogate. So the units and the origins of the
//! parameters do not matter, and the first step is about that of EM.

use nalgebra::{DMatrix, DVector};

/// Each axis is scaled so that the second difference along it is this many nats. That makes it
/// about a hundredth of a standard error long.
const TARGET_CURVATURE: f64 = 1e-4;
/// The most that a logarithm or a log-odds may change: in a finite difference, and in a step of
/// BFGS.
const MAX_PROBE: f64 = 0.05;
const MAX_MOVE: f64 = 3.0;
/// A direction is flat if conjugation leaves it less than this share of its coordinate's curvature.
const FLAT: f64 = 1e-9;

/// A function of a point, which gives `None` if the point is out of range.
pub(crate) type Surrogate<'a> = dyn Fn(&[f64]) -> Option<f64> + 'a;

/// The log-likelihood at a point, and a surrogate that has the same gradient there.
pub(crate) type Tangent<'a> = (f64, Box<Surrogate<'a>>);

/// A direction and step length for finite differences, with the surrogate's curvature along it.
#[derive(Clone)]
pub(crate) struct Axis {
    pub step: DVector<f64>,
    /// Minus the second difference.
    pub curvature: f64,
}

pub(crate) fn moved(point: &[f64], step: &DVector<f64>, times: f64) -> Vec<f64> {
    Vec::from_iter(point.iter().zip(step).map(|(at, step)| at + times * step))
}

impl Axis {
    /// The derivative along this axis, per step, by a central difference over `times` steps either
    /// way.
    pub fn slope(&self, surrogate: &Surrogate<'_>, point: &[f64], times: f64) -> Option<f64> {
        let at = |times: f64| surrogate(&moved(point, &self.step, times));
        Some((at(times)? - at(-times)?) / (2.0 * times))
    }
}

/// A surrogate and a point, for taking finite differences there.
pub(crate) struct Neighbourhood<'a> {
    surrogate: &'a Surrogate<'a>,
    point: &'a [f64],
    /// Whether each coordinate is a logarithm or a log-odds.
    bounded: &'a [bool],
    objective: f64,
}

impl<'a> Neighbourhood<'a> {
    pub fn new(
        surrogate: &'a Surrogate<'a>,
        point: &'a [f64],
        bounded: &'a [bool],
    ) -> Option<Self> {
        Some(Self {
            surrogate,
            point,
            bounded,
            objective: surrogate(point)?,
        })
    }

    fn curvature(&self, step: &DVector<f64>) -> Option<f64> {
        let fall = |sign| Some(self.objective - (self.surrogate)(&moved(self.point, step, sign))?);
        Some(fall(1.0)? + fall(-1.0)?).filter(|curvature| curvature.is_finite())
    }

    /// Whether the curvature along an axis is larger than rounding error.
    pub fn is_curved(&self, axis: &Axis) -> bool {
        axis.curvature.abs() > 1e-13 * (1.0 + self.objective.abs())
    }

    /// An axis along `step`, rescaled to have about the target curvature but by no more than
    /// `max_scale`.
    fn sized(&self, mut step: DVector<f64>, max_scale: f64) -> Option<Axis> {
        let mut max_scale = max_scale.min(MAX_PROBE / longest_link(&step, self.bounded));
        for _ in 0..60 {
            let scale = match self.curvature(&step) {
                Some(curvature) => {
                    let wanted = (TARGET_CURVATURE / curvature.abs()).sqrt();
                    if wanted > 0.3 && wanted.min(max_scale) < 3.0 {
                        return Some(Axis { step, curvature });
                    }
                    wanted.clamp(1e-3, 100.0).min(max_scale)
                }
                None => {
                    max_scale = 0.25;
                    0.25
                }
            };
            step *= scale;
            max_scale /= scale;
        }
        None
    }

    /// The axis of one coordinate, unless it is on the boundary of its range.
    pub fn axis(&self, index: usize) -> Option<Axis> {
        self.point[index].is_finite().then_some(())?;
        let mut step = DVector::zeros(self.point.len());
        step[index] = match self.bounded[index] {
            true => 2e-3,
            false => 1e-3 * self.point[index].abs().max(1e-3),
        };
        self.sized(step, 1e20)
    }

    /// Makes each axis conjugate to those before it, by Gram-Schmidt, so that a step along one does
    /// not change the derivative along another. It also returns the directions that turn out flat.
    pub fn conjugate(&self, given: &[Axis]) -> (Vec<Axis>, Vec<DVector<f64>>) {
        let (mut axes, mut flat) = (Vec::<Axis>::new(), Vec::new());
        for axis in given {
            let mut rest = axis.clone();
            // The curvature of an axis that is almost on its boundary is too imprecise to project
            // on.
            for other in axes
                .iter()
                .filter(|other| other.curvature > 1e-3 * TARGET_CURVATURE)
            {
                let both = self.curvature(&(&axis.step + &other.step));
                let shared =
                    both.map_or(0.0, |both| (both - axis.curvature - other.curvature) / 2.0);
                if shared * shared > 1e-12 * (axis.curvature * other.curvature).abs() {
                    rest.step.axpy(-shared / other.curvature, &other.step, 1.0);
                    rest.curvature -= shared * shared / other.curvature;
                }
            }
            if rest.curvature / axis.curvature > 0.1 {
                axes.push(rest);
                continue;
            }
            let is_curved = |sized: &Axis| {
                let stretch = sized.step.norm_squared() / rest.step.norm_squared();
                self.is_curved(sized) && (sized.curvature / axis.curvature).abs() > FLAT * stretch
            };
            match self
                .sized(rest.step.clone(), FLAT.sqrt().recip())
                .filter(is_curved)
            {
                Some(sized) => axes.push(sized),
                None => flat.push(rest.step),
            }
        }
        (axes, flat)
    }
}

fn longest_link(step: &DVector<f64>, bounded: &[bool]) -> f64 {
    let links = step.iter().zip(bounded).filter(|pair| *pair.1);
    links.fold(0.0, |longest, (step, _)| step.abs().max(longest))
}

/// The result of a maximisation.
pub(crate) struct Climb {
    pub point: Vec<f64>,
    /// At the start and after each step.
    pub log_likelihoods: Vec<f64>,
    /// Whether it stopped because the predicted gain of another step was below the tolerance.
    pub has_converged: bool,
}

impl Climb {
    pub fn gain(&self) -> f64 {
        self.log_likelihoods[self.log_likelihoods.len() - 1] - self.log_likelihoods[0]
    }
}

/// Maximises from a point, in at most `steps` steps, each of which raises the log-likelihood.
/// `bounded` marks the coordinates that are logarithms or log-odds. Returns `None` if the point is
/// out of range.
pub(crate) fn maximise<'a>(
    tangent: &dyn Fn(&[f64]) -> Option<Tangent<'a>>,
    point: Vec<f64>,
    bounded: &[bool],
    steps: usize,
    least_gain: f64,
) -> Option<Climb> {
    let (mut objective, surrogate) = tangent(&point)?;
    let around = Neighbourhood::new(&*surrogate, &point, bounded)?;
    let own = (0..point.len()).filter_map(|index| around.axis(index));
    let axes = around
        .conjugate(&Vec::from_iter(own.filter(|axis| around.is_curved(axis))))
        .0;
    let per_axis =
        |value: &dyn Fn(&Axis) -> f64| DVector::from_iterator(axes.len(), axes.iter().map(value));
    let slopes_of = |surrogate: &Surrogate<'_>, point: &[f64]| {
        per_axis(&|axis| axis.slope(surrogate, point, 1.0).unwrap_or(0.0))
    };
    let mut slopes = slopes_of(&*surrogate, &point);
    // The estimate of the inverse of minus the Hessian.
    let mut inverse = DMatrix::from_diagonal(&per_axis(&|axis| axis.curvature.abs().recip()));
    let mut climb = Climb {
        point,
        log_likelihoods: vec![objective],
        has_converged: false,
    };
    for left in (0..steps).rev() {
        let direction = &inverse * &slopes;
        let predicted_gain = direction.dot(&slopes);
        if predicted_gain <= 2.0 * least_gain {
            climb.has_converged = true;
            break;
        }
        let mut step = DVector::zeros(climb.point.len());
        (axes.iter().zip(&direction)).for_each(|(axis, &times)| step.axpy(times, &axis.step, 1.0));
        let longest = (MAX_MOVE / longest_link(&step, bounded)).min(1.0);
        let lengths = std::iter::successors(Some(longest), |length| Some(length / 3.0));
        let mut lengths = lengths
            .take(20)
            .take_while(|length| length * predicted_gain > least_gain / 10.0);
        let Some((length, point, (after, surrogate))) = lengths.find_map(|length| {
            let point = moved(&climb.point, &step, length);
            let found = tangent(&point)
                .filter(|found| found.0 > objective + 1e-4 * length * predicted_gain)?;
            Some((length, point, found))
        }) else {
            break;
        };
        (climb.point, objective) = (point, after);
        climb.log_likelihoods.push(objective);
        if left > 0 {
            let new_slopes = slopes_of(&*surrogate, &climb.point);
            let (taken, expected) = (direction * length, &slopes * length);
            update(&mut inverse, &taken, &expected, &slopes - &new_slopes);
            slopes = new_slopes;
        }
    }
    Some(climb)
}

/// As [`maximise`], for a function that is cheap enough to be its own surrogate.
pub(crate) fn maximise_plain(
    objective: &Surrogate<'_>,
    point: Vec<f64>,
    bounded: &[bool],
    steps: usize,
    least_gain: f64,
) -> Option<Climb> {
    let finite = |point: &[f64]| objective(point).filter(|objective| objective.is_finite());
    let tangent = |point: &[f64]| Some((finite(point)?, Box::new(finite) as Box<Surrogate<'_>>));
    maximise(&tangent, point, bounded, steps, least_gain)
}

/// The BFGS update of the inverse Hessian, after a step that lowered the gradient by `found` where
/// `expected` was predicted. Powell's damping keeps the matrix positive definite where the
/// curvature is small.
fn update(
    inverse: &mut DMatrix<f64>,
    step: &DVector<f64>,
    expected: &DVector<f64>,
    found: DVector<f64>,
) {
    let (curvature, expected_curvature) = (step.dot(&found), step.dot(expected));
    let trust = match curvature >= 0.2 * expected_curvature {
        true => 1.0,
        false => 0.8 * expected_curvature / (expected_curvature - curvature),
    };
    let change = found * trust + expected * (1.0 - trust);
    let (curvature, image) = (step.dot(&change), &*inverse * &change);
    inverse.ger(
        (1.0 + change.dot(&image) / curvature) / curvature,
        step,
        step,
        1.0,
    );
    inverse.ger(-1.0 / curvature, step, &image, 1.0);
    inverse.ger(-1.0 / curvature, &image, step, 1.0);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rosenbrocks_valley_is_followed_in_any_units() {
        for (unit, origin) in [(1.0, 0.0), (1e-6, 3.0), (1e9, 0.0)] {
            let objective = move |point: &[f64]| {
                let [x, y] = [(point[0] - origin) / unit, point[1]];
                Some(-1e4 * (100.0 * (y - x * x).powi(2) + (1.0 - x).powi(2)))
            };
            let start = vec![origin - 1.2 * unit, 1.0];
            let climb = maximise_plain(&objective, start, &[false; 2], 100, 1e-8).unwrap();
            assert!((climb.point[1] - 1.0).abs() < 1e-4, "{:?}", climb.point);
        }
    }
}
