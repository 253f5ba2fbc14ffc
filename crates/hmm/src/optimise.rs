//! Maximising a log-likelihood by BFGS, a quasi-Newton method.
//!
//! The gradient comes from finite differences. They are not taken on the log-likelihood itself, but
//! on a [`Surface`]: a far cheaper function with the same gradient at the present point, such as the
//! expected log-likelihood of an E-step. Each difference is taken along an [`Axis`], a step that is
//! scaled to the curvature of that surface. So the units and the origins of the parameters do not
//! matter, and the first step is about that of EM.

use nalgebra::{DMatrix, DVector};

/// Each axis is sized for this second difference, in nats: a hundredth of a standard error.
const TARGET_DROP: f64 = 1e-4;
/// The longest step of a logarithm or a log-odds: for a difference, and for a move.
const MAX_PROBE: f64 = 0.05;
const MAX_MOVE: f64 = 3.0;
/// A direction is flat if it has this share of the curvature of its own parameter.
const FLAT: f64 = 1e-9;

/// The value of a function at a point, unless the point is out of range.
pub(crate) type Surface<'a> = dyn Fn(&[f64]) -> Option<f64> + 'a;

/// The log-likelihood at a point, and a surface that has the same slopes there.
pub(crate) type Tangent<'a> = (f64, Box<Surface<'a>>);

/// A step, and how much the surface bends along it.
#[derive(Clone)]
pub(crate) struct Axis {
    pub step: DVector<f64>,
    /// Minus the second difference.
    pub drop: f64,
}

pub(crate) fn moved(point: &[f64], step: &DVector<f64>, times: f64) -> Vec<f64> {
    Vec::from_iter(point.iter().zip(step).map(|(at, step)| at + times * step))
}

impl Axis {
    /// What a whole step would gain, by the slope that a difference over so many steps shows.
    pub fn slope(&self, surface: &Surface<'_>, point: &[f64], times: f64) -> Option<f64> {
        let at = |times: f64| surface(&moved(point, &self.step, times));
        Some((at(times)? - at(-times)?) / (2.0 * times))
    }
}

/// A surface around one point.
pub(crate) struct Neighbourhood<'a> {
    surface: &'a Surface<'a>,
    point: &'a [f64],
    /// Whether each coordinate is a logarithm or a log-odds.
    bounded: &'a [bool],
    height: f64,
}

impl<'a> Neighbourhood<'a> {
    pub fn new(surface: &'a Surface<'a>, point: &'a [f64], bounded: &'a [bool]) -> Option<Self> {
        Some(Self {
            surface,
            point,
            bounded,
            height: surface(point)?,
        })
    }

    fn drop(&self, step: &DVector<f64>) -> Option<f64> {
        let fall = |sign| Some(self.height - (self.surface)(&moved(self.point, step, sign))?);
        Some(fall(1.0)? + fall(-1.0)?).filter(|drop| drop.is_finite())
    }

    /// Whether more than rounding bends the surface along an axis.
    pub fn bends(&self, axis: &Axis) -> bool {
        axis.drop.abs() > 1e-13 * (1.0 + self.height.abs())
    }

    /// The step, scaled by at most `room` so that it has about the target drop.
    fn sized(&self, mut step: DVector<f64>, room: f64) -> Option<Axis> {
        let mut room = room.min(MAX_PROBE / longest_link(&step, self.bounded));
        for _ in 0..60 {
            let scale = match self.drop(&step) {
                Some(drop) => {
                    let wanted = (TARGET_DROP / drop.abs()).sqrt();
                    if wanted > 0.3 && wanted.min(room) < 3.0 {
                        return Some(Axis { step, drop });
                    }
                    wanted.clamp(1e-3, 100.0).min(room)
                }
                None => {
                    room = 0.25;
                    0.25
                }
            };
            step *= scale;
            room /= scale;
        }
        None
    }

    /// The axis of one coordinate, unless it is on the very edge of its range.
    pub fn axis(&self, index: usize) -> Option<Axis> {
        self.point[index].is_finite().then_some(())?;
        let mut step = DVector::zeros(self.point.len());
        step[index] = match self.bounded[index] {
            true => 2e-3,
            false => 1e-3 * self.point[index].abs().max(1e-3),
        };
        self.sized(step, 1e20)
    }

    /// Makes each axis conjugate to those before it, by Gram and Schmidt's method, so that a step
    /// along one changes no other's slope. It also returns the directions that turn out flat.
    pub fn conjugate(&self, given: &[Axis]) -> (Vec<Axis>, Vec<DVector<f64>>) {
        let (mut axes, mut flat) = (Vec::<Axis>::new(), Vec::new());
        for axis in given {
            let mut rest = axis.clone();
            // The curvature of an axis that is almost at its edge is too rough to project on.
            for other in axes.iter().filter(|other| other.drop > 1e-3 * TARGET_DROP) {
                let both = self.drop(&(&axis.step + &other.step));
                let shared = both.map_or(0.0, |both| (both - axis.drop - other.drop) / 2.0);
                if shared * shared > 1e-12 * (axis.drop * other.drop).abs() {
                    rest.step.axpy(-shared / other.drop, &other.step, 1.0);
                    rest.drop -= shared * shared / other.drop;
                }
            }
            if rest.drop / axis.drop > 0.1 {
                axes.push(rest);
                continue;
            }
            let bends = |sized: &Axis| {
                let stretch = sized.step.norm_squared() / rest.step.norm_squared();
                self.bends(sized) && (sized.drop / axis.drop).abs() > FLAT * stretch
            };
            match self
                .sized(rest.step.clone(), FLAT.sqrt().recip())
                .filter(bends)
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

/// How a climb went.
pub(crate) struct Climb {
    pub point: Vec<f64>,
    /// At the start and after each step.
    pub heights: Vec<f64>,
    /// Whether a further step promised less than the least gain.
    pub has_converged: bool,
}

impl Climb {
    pub fn gain(&self) -> f64 {
        self.heights[self.heights.len() - 1] - self.heights[0]
    }
}

/// Climbs from a point, for at most so many steps, and never falls. There is no climb if the point
/// is out of range.
pub(crate) fn maximise<'a>(
    tangent: &dyn Fn(&[f64]) -> Option<Tangent<'a>>,
    point: Vec<f64>,
    bounded: &[bool],
    steps: usize,
    least_gain: f64,
) -> Option<Climb> {
    let (mut height, surface) = tangent(&point)?;
    let around = Neighbourhood::new(&*surface, &point, bounded)?;
    let own = (0..point.len()).filter_map(|index| around.axis(index));
    let axes = around
        .conjugate(&Vec::from_iter(own.filter(|axis| around.bends(axis))))
        .0;
    let per_axis =
        |value: &dyn Fn(&Axis) -> f64| DVector::from_iterator(axes.len(), axes.iter().map(value));
    let slopes_of = |surface: &Surface<'_>, point: &[f64]| {
        per_axis(&|axis| axis.slope(surface, point, 1.0).unwrap_or(0.0))
    };
    let mut slopes = slopes_of(&*surface, &point);
    // The estimate of the inverse of minus the Hessian.
    let mut inverse = DMatrix::from_diagonal(&per_axis(&|axis| axis.drop.abs().recip()));
    let mut climb = Climb {
        point,
        heights: vec![height],
        has_converged: false,
    };
    for left in (0..steps).rev() {
        let direction = &inverse * &slopes;
        let promise = direction.dot(&slopes);
        if promise <= 2.0 * least_gain {
            climb.has_converged = true;
            break;
        }
        let mut step = DVector::zeros(climb.point.len());
        (axes.iter().zip(&direction)).for_each(|(axis, &times)| step.axpy(times, &axis.step, 1.0));
        let longest = (MAX_MOVE / longest_link(&step, bounded)).min(1.0);
        let lengths = std::iter::successors(Some(longest), |length| Some(length / 3.0));
        let mut lengths = lengths
            .take(20)
            .take_while(|length| length * promise > least_gain / 10.0);
        let Some((length, point, (after, surface))) = lengths.find_map(|length| {
            let point = moved(&climb.point, &step, length);
            let found =
                tangent(&point).filter(|found| found.0 > height + 1e-4 * length * promise)?;
            Some((length, point, found))
        }) else {
            break;
        };
        (climb.point, height) = (point, after);
        climb.heights.push(height);
        if left > 0 {
            let new_slopes = slopes_of(&*surface, &climb.point);
            let (taken, expected) = (direction * length, &slopes * length);
            update(&mut inverse, &taken, &expected, &slopes - &new_slopes);
            slopes = new_slopes;
        }
    }
    Some(climb)
}

/// As [`maximise`], for a function that is cheap enough to be its own surface.
pub(crate) fn maximise_plain(
    height: &Surface<'_>,
    point: Vec<f64>,
    bounded: &[bool],
    steps: usize,
    least_gain: f64,
) -> Option<Climb> {
    let finite = |point: &[f64]| height(point).filter(|height| height.is_finite());
    let tangent = |point: &[f64]| Some((finite(point)?, Box::new(finite) as Box<Surface<'_>>));
    maximise(&tangent, point, bounded, steps, least_gain)
}

/// The BFGS update, after a step that lowered the slopes by `found` in place of `expected`. Powell's
/// damping keeps the matrix positive where the surface hardly bends.
fn update(
    inverse: &mut DMatrix<f64>,
    step: &DVector<f64>,
    expected: &DVector<f64>,
    found: DVector<f64>,
) {
    let (bend, expected_bend) = (step.dot(&found), step.dot(expected));
    let trust = match bend >= 0.2 * expected_bend {
        true => 1.0,
        false => 0.8 * expected_bend / (expected_bend - bend),
    };
    let change = found * trust + expected * (1.0 - trust);
    let (bend, image) = (step.dot(&change), &*inverse * &change);
    inverse.ger((1.0 + change.dot(&image) / bend) / bend, step, step, 1.0);
    inverse.ger(-1.0 / bend, step, &image, 1.0);
    inverse.ger(-1.0 / bend, &image, step, 1.0);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rosenbrocks_valley_is_followed_in_any_units() {
        for (unit, origin) in [(1.0, 0.0), (1e-6, 3.0), (1e9, 0.0)] {
            let height = move |point: &[f64]| {
                let [x, y] = [(point[0] - origin) / unit, point[1]];
                Some(-1e4 * (100.0 * (y - x * x).powi(2) + (1.0 - x).powi(2)))
            };
            let start = vec![origin - 1.2 * unit, 1.0];
            let climb = maximise_plain(&height, start, &[false; 2], 100, 1e-8).unwrap();
            assert!((climb.point[1] - 1.0).abs() < 1e-4, "{:?}", climb.point);
        }
    }
}
