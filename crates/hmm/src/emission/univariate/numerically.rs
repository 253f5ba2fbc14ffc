//! Estimating a distribution that has no closed form, from its log-likelihood alone.

use std::f64::consts::TAU;

use super::Distribution;
use super::distribution::{Role, Support};
use super::families::wrapped;
use crate::optimise::maximise_plain;
use crate::parameters::Kind;

/// A step that promises fewer nats is not taken.
const LEAST_GAIN: f64 = 1e-9;
/// The most steps in each climb. Near the maximum one step gains almost all, and the next update of
/// EM takes another, so the longer climbs follow only a gain of [`FAR`] nats.
const STEPS: [usize; 3] = [1, 40, 40];
const FAR: f64 = 5.0;
/// A parameter on the edge of its range has an infinite logarithm or log-odds. The first of these
/// stands in for that, and the second is tried as a way back inside.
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
/// A density may not peak higher than a Gaussian of `least_variance` does, unless it did already. The
/// result says whether it is held there.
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
    let height = |point: &[f64]| {
        let moved = Some(at(point)).filter(|moved| moved.check().is_ok());
        let is_wide = |moved: &Distribution| highest == f64::INFINITY || peak(*moved) <= highest;
        log_likelihood(&moved.filter(is_wide)?)
    };
    if guess != point && height(&guess) > height(&point) {
        point = guess;
    }
    for steps in STEPS {
        let Some(climb) = maximise_plain(&height, point, &bounded, steps, LEAST_GAIN) else {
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
