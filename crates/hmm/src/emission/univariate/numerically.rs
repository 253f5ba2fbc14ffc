//! Estimating a distribution that has no closed form, from its log-likelihood alone.

use std::f64::consts::TAU;

use super::Distribution;
use super::distribution::{Role, Support};
use super::families::wrapped;
use crate::optimise::maximise_plain;
use crate::parameters::Kind;

/// A step that promises fewer nats is not taken.
const LEAST_GAIN: f64 = 1e-9;
/// Near the maximum one step gains almost all, and the next update of EM takes another.
const STEPS: [usize; 3] = [1, 40, 40];

/// The height of the density at the parameter that says where it lies.
fn peak(mut distribution: Distribution) -> f64 {
    let mut centre = 0.0;
    distribution.fields(|field| {
        centre = if field.role == Role::Mean {
            *field.value
        } else {
            centre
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
    let moves = |role: Role, link: f64| role != Role::Known && is_free(role) && link.is_finite();
    distribution.fields(|field| {
        let (kind, value) = (field.kind(), *field.value);
        if moves(field.role, kind.link(value)) {
            point.push(kind.link(value));
            guess.push(kind.link(centre.filter(|_| field.role == Role::Mean).unwrap_or(value)));
            bounded.push(kind != Kind::Real);
        }
    });
    let at = |point: &[f64]| {
        let (mut moved, mut links) = (present, point.iter());
        moved.fields(|field| {
            let kind = field.kind();
            if let Some(&link) = moves(field.role, kind.link(*field.value))
                .then(|| links.next())
                .flatten()
            {
                let is_direction = support == Support::Angles && field.role == Role::Mean;
                *field.value = if is_direction {
                    wrapped(link)
                } else {
                    kind.inverse_link(link)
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
    if guess != point
        && guess.iter().all(|link| link.is_finite())
        && height(&guess) > height(&point)
    {
        point = guess;
    }
    for steps in STEPS {
        let Some(climb) = maximise_plain(&height, point, &bounded, steps, LEAST_GAIN) else {
            break;
        };
        *distribution = at(&climb.point);
        if climb.gain() < 5.0 {
            break;
        }
        point = climb.point;
    }
    highest.is_finite() && peak(*distribution) > highest - 0.1
}
