//! Estimating a distribution that has no closed form, from its log-likelihood alone.

use std::f64::consts::TAU;

use super::Distribution;
use super::definition::{Role, Support};
use super::families::wrapped;
use crate::optimise::maximise_plain;
use crate::parameters::Kind;

/// A step whose predicted gain is fewer nats than this is not taken.
const LEAST_GAIN: f64 = 1e-9;
/// The limits on the steps of three successive BFGS runs. Near the maximum one step gains almost
/// everything, and the next EM update takes another, so a further run follows only a gain of
/// [`FAR`] nats.
const STEPS: [usize; 3] = [1, 40, 40];
const FAR: f64 = 5.0;
/// A parameter on the boundary of its range has an infinite logarithm or log-odds. The first of
/// these values replaces that, and the second is tried as a start inside the range.
const EDGE: [f64; 2] = [30.0, 4.0];

/// The log-density at the mean, the location or the direction.
fn peak(mut distribution: Distribution) -> f64 {
    let mut centre = 0.0;
    distribution.fields(|field| {
        if field.role == Role::Mean {
            centre = *field.value;
        }
    });
    distribution.log_density()(centre)
}

/// Raises `log_likelihood` by moving the parameters whose roles are free. `centre` is a guess at where
/// the values lie.
///
/// The peak of the density may not exceed that of a Gaussian of `least_variance`, unless it did
/// already. Returns whether the peak is at that limit.
pub(super) fn estimate(
    distribution: &mut Distribution,
    log_likelihood: &dyn Fn(&Distribution) -> Option<f64>,
    is_free: &dyn Fn(Role) -> bool,
    centre: Option<f64>,
    least_variance: f64,
) -> bool {
    let (present, support) = (*distribution, distribution.family().support());
    let (mut point, mut guess, mut bounded) = (Vec::new(), Vec::new(), Vec::new());
    let moves = |role: Role| role != Role::Known && is_free(role);
    distribution.fields(|field| {
        if moves(field.role) {
            let (kind, centre) = (field.kind(), centre.filter(|_| field.role == Role::Mean));
            let link = kind.link(*field.value);
            let [own, inside] = EDGE.map(|edge| {
                if link.is_finite() {
                    link
                } else {
                    edge.copysign(link)
                }
            });
            point.push(own);
            guess.push(
                centre
                    .map(|centre| kind.link(centre))
                    .filter(|link| link.is_finite())
                    .unwrap_or(inside),
            );
            bounded.push(kind != Kind::Real);
        }
    });
    let at = |point: &[f64]| {
        let (mut moved, mut links) = (present, point.iter());
        moved.fields(|field| {
            if moves(field.role)
                && let Some(&link) = links.next()
            {
                *field.value = match (support, field.role) {
                    (Support::Angles, Role::Mean) => wrapped(link),
                    _ => field.kind().inverse_link(link),
                };
            }
        });
        moved
    };
    let highest = match support {
        Support::Counts => f64::INFINITY,
        _ => (-0.5 * (TAU * least_variance).ln()).max(peak(present) + 1e-9),
    };
    let objective = |point: &[f64]| {
        let moved = Some(at(point)).filter(|moved| moved.check().is_ok());
        let is_wide = |moved: &Distribution| highest == f64::INFINITY || peak(*moved) <= highest;
        log_likelihood(&moved.filter(is_wide)?)
    };
    if guess != point && objective(&guess) > objective(&point) {
        point = guess;
    }
    for steps in STEPS {
        let Some(climb) = maximise_plain(&objective, point, &bounded, steps, LEAST_GAIN) else {
            break;
        };
        *distribution = at(&climb.point);
        if climb.gain() < FAR {
            break;
        }
        point = climb.point;
    }
    highest.is_finite() && peak(*distribution) > highest - 0.1
}
