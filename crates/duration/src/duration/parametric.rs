//! Poisson, negative binomial, gamma and log-normal durations, which run as Ferguson stacks.

use birdsong_hmm::{Distribution, Family, ParameterMap, Parameters};

use super::design::check_mean;
use super::{
    Duration, DurationCounts, MAX_DURATION_STATES, MAX_MEAN_FRAMES, MAX_SELF_LOOP, Shape, Spread,
    Stack, first_true, stack,
};
use crate::error::{Error, Result, in_range};

/// A stack ends where this little probability is left, and has a geometric tail from there.
const NEGLIGIBLE_TAIL: f64 = 1e-12;
/// A stack has at most this many times as many states as its mean, even if its tail is heavy.
const MAX_MEANS: f64 = 50.0;
/// The most probability that may lie in the geometric tail of a stack that has the most states
/// allowed.
const MAX_TAIL: f64 = 1e-3;
/// The range of a negative binomial's size, and of a gamma distribution's shape.
const SHAPES: (f64, f64) = (1e-3, 1e8);
/// The least mean of the distribution, so that its logarithm is finite.
const MIN_EXCESS: f64 = 1e-9;

fn is_count(distribution: &Distribution) -> bool {
    matches!(
        distribution.family(),
        Family::Poisson | Family::NegativeBinomial
    )
}

pub(super) fn check(distribution: &Distribution) -> Result<()> {
    if !is_count(distribution)
        && !matches!(distribution.family(), Family::Gamma | Family::LogNormal)
    {
        let reason = "a parametric duration is Poisson, negative binomial, gamma or log-normal";
        return Err(Error::Unsupported(reason));
    }
    distribution.check()?;
    in_range(
        "the mean duration in frames",
        distribution.mean(),
        0.0..=MAX_MEAN_FRAMES,
    )
    .map(drop)
}

/// The probabilities of lasting at most `frames` frames, and of lasting longer.
fn tails(distribution: &Distribution, frames: usize) -> [f64; 2] {
    distribution.tails(frames as f64 - f64::from(is_count(distribution)))
}

/// The logarithm of the pmf, as a function that is fastest when it is called on consecutive
/// lengths.
fn log_pmf(distribution: &Distribution) -> impl FnMut(usize) -> f64 {
    /// The recurrence of a count distribution restarts from the exact value this often, so that
    /// rounding errors do not add up.
    const RESTART: usize = 32;
    let (log_density, mut last) = (distribution.log_density(), None::<(usize, [f64; 2])>);
    move |frames| {
        let before = last.filter(|last| last.0 + 1 == frames).map(|last| last.1);
        if is_count(distribution) {
            let count = frames as f64 - 1.0;
            let log = match (before.filter(|_| frames % RESTART != 0), *distribution) {
                (Some([log, _]), Distribution::NegativeBinomial { mean, size }) => {
                    log + ((count - 1.0 + size) * mean / (count * (mean + size))).ln()
                }
                (Some([log, _]), Distribution::Poisson { rate }) => log + (rate / count).ln(),
                _ => log_density(count),
            };
            last = Some((frames, [log, 0.0]));
            return log;
        }
        let before = before.unwrap_or_else(|| tails(distribution, frames - 1));
        let at = tails(distribution, frames);
        last = Some((frames, at));
        // Subtracting in the smaller tail avoids cancellation.
        let pmf = if at[0] < before[1] {
            at[0] - before[0]
        } else {
            before[1] - at[1]
        };
        pmf.max(0.0).ln()
    }
}

impl Stack {
    pub(super) fn parametric(distribution: &Distribution, states: usize) -> Self {
        let [reached, beyond] = [states - 1, states].map(|frames| tails(distribution, frames)[1]);
        let mut weights = vec![0.0];
        weights.extend((1..states).map(log_pmf(distribution)).map(f64::exp));
        weights.push(reached);
        stack::normalise(&mut weights);
        let tail_loop = if beyond > 0.0 {
            (beyond / reached).min(MAX_SELF_LOOP)
        } else {
            0.0
        };
        Self { weights, tail_loop }
    }
}

/// The distribution of this family that has this mean and variance, before it is shifted or rounded
/// to a duration. Poisson ignores the variance.
fn with_moments(family: Family, mean: f64, variance: f64) -> Distribution {
    let mean = mean.max(MIN_EXCESS);
    let shape = |variance: f64| (mean * mean / variance.max(0.0)).clamp(SHAPES.0, SHAPES.1);
    match family {
        Family::Poisson => Distribution::Poisson { rate: mean },
        Family::NegativeBinomial => Distribution::NegativeBinomial {
            mean,
            size: shape(variance - mean),
        },
        Family::Gamma => Distribution::Gamma {
            mean,
            shape: shape(variance),
        },
        _ => {
            let log_variance = shape(variance).recip().ln_1p();
            Distribution::LogNormal {
                log_mean: mean.ln() - log_variance / 2.0,
                log_sigma: log_variance.sqrt(),
            }
        }
    }
}

fn with_states(distribution: Distribution, states: usize) -> Result<Duration> {
    Duration::new(Shape::Parametric {
        distribution,
        states,
    })
}

impl Duration {
    /// One frame more than a Poisson or a negative binomial count, or a gamma or a log-normal time
    /// rounded up to whole frames.
    ///
    /// Its stack ends where 1e-12 of the probability is left, or at 50 times the mean if that is
    /// sooner. Longer visits stay possible, with a geometric tail.
    pub fn parametric(distribution: Distribution) -> Result<Self> {
        check(&distribution)?;
        let tallest = (MAX_MEANS * (distribution.mean() + 2.0)).min(MAX_DURATION_STATES as f64);
        let left = |states: u64| tails(&distribution, states as usize - 1)[1];
        let states = first_true(2, tallest as u64, |states| left(states) < NEGLIGIBLE_TAIL);
        if states == MAX_DURATION_STATES as u64 {
            in_range(
                "the probability of lasting beyond 100,000 frames",
                left(states),
                0.0..=MAX_TAIL,
            )?;
        }
        with_states(distribution, states as usize)
    }

    /// One frame more than a Poisson count with the rate `mean_frames` − 1.
    pub fn poisson(mean_frames: f64) -> Result<Self> {
        let mean = check_mean(mean_frames, 1.0)?;
        Self::parametric(Distribution::Poisson { rate: mean - 1.0 })
    }

    /// One frame more than a negative binomial count. The variance is at least `mean_frames` − 1,
    /// and σ at most about five times the mean.
    pub fn negative_binomial(mean_frames: f64, spread: Spread) -> Result<Self> {
        let excess = check_mean(mean_frames, 1.0)? - 1.0;
        let possible = excess..=excess + excess * excess / SHAPES.0;
        let what = "the variance of a negative binomial duration with this mean";
        let variance = in_range(what, spread.variance()?, possible)?;
        let duration = Self::parametric(with_moments(Family::NegativeBinomial, excess, variance))?;
        // The geometric tail of a very wide one would lower its mean and its variance.
        in_range(what, variance, excess..=1.05 * duration.variance())?;
        Ok(duration)
    }

    /// A gamma time that is rounded up to whole frames. The rounded duration has this mean and this
    /// spread, as nearly as whole frames allow.
    ///
    /// ```
    /// use birdsong_duration::{Duration, Sigma};
    ///
    /// let duration = Duration::gamma(12.0, Sigma(9.0))?;
    /// assert!((duration.mean() - 12.0).abs() < 1e-6 && (duration.sigma() - 9.0).abs() < 1e-6);
    /// # Ok::<(), birdsong_duration::Error>(())
    /// ```
    pub fn gamma(mean_frames: f64, spread: Spread) -> Result<Self> {
        Self::rounded_up(Family::Gamma, mean_frames, spread)
    }

    /// As [`gamma`](Self::gamma), from a log-normal time.
    pub fn log_normal(mean_frames: f64, spread: Spread) -> Result<Self> {
        Self::rounded_up(Family::LogNormal, mean_frames, spread)
    }

    /// Rounding up adds about half a frame to the mean, and a twelfth to the variance. The
    /// remaining error is removed by fixed-point iteration.
    fn rounded_up(family: Family, mean_frames: f64, spread: Spread) -> Result<Self> {
        let (mean, variance) = (check_mean(mean_frames, 1.0)?, spread.variance()?);
        let (lowest, highest) = (
            (variance - 0.25).max(variance / 4.0).max(0.01),
            4.0 * variance + 0.01,
        );
        let (mut own_mean, mut own_variance) =
            (mean - 0.5, (variance - 1.0 / 12.0).clamp(lowest, highest));
        let mut duration = Self::parametric(with_moments(family, own_mean, own_variance))?;
        for _ in 0..20 {
            let achieved = duration.structure().moments();
            if (achieved.0 - mean).abs() + (achieved.1.sqrt() - variance.sqrt()).abs() < 1e-9 * mean
            {
                break;
            }
            own_variance = (own_variance + variance - achieved.1).clamp(lowest, highest);
            // If the density is narrower than a frame, the rounded mean changes faster than the
            // density's own, so the step is damped.
            let gain = (2.5 * own_variance.sqrt()).min(1.0);
            own_mean = (own_mean + gain * (mean - achieved.0)).max(own_mean / 2.0);
            duration = Self::parametric(with_moments(family, own_mean, own_variance))?;
        }
        Ok(duration)
    }
}

/// As [`Parameters::map_parameters`]. A parameter that is called the mean is that of the duration,
/// which is up to a frame more than that of the distribution.
pub(super) fn map_parameters(
    distribution: &Distribution,
    states: usize,
    map: &mut ParameterMap<'_>,
) -> Result<Duration> {
    // The stack grows if too much probability would lie in its tail. A small change keeps its size,
    // so that finite differences are smooth.
    let left = |distribution: &Distribution| tails(distribution, states - 1)[1];
    let duration = |new: Distribution| match new != *distribution
        && left(&new) > 1e-9
        && left(&new) > 2.0 * left(distribution)
    {
        true => Duration::parametric(new),
        false => with_states(new, states),
    };
    let (name, shape) = match *distribution {
        Distribution::Gamma { shape, .. } => ("shape", shape),
        Distribution::NegativeBinomial { size, .. } => ("size", size),
        _ => return duration(distribution.map_parameters(map)?),
    };
    let present = duration(*distribution)?.mean();
    let mean = map.positive(format_args!("mean"), present);
    let new_shape = map.positive(format_args!("{name}"), shape);
    if (mean, new_shape) == (present, shape) {
        return duration(*distribution);
    }
    let member = |mean: f64| match distribution {
        Distribution::Gamma { .. } => Distribution::Gamma {
            mean,
            shape: new_shape,
        },
        _ => Distribution::NegativeBinomial {
            mean,
            size: new_shape,
        },
    };
    in_range("the mean duration in frames", mean, 1.0..=MAX_MEAN_FRAMES)?;
    // The secant method finds the distribution's mean from the duration's. The slope is about 1,
    // unless the density is narrower than a frame.
    let (mut own, mut slope, mut last) = (distribution.mean() + (mean - present), 1.0, None);
    for _ in 0..30 {
        check(&member(own))?;
        let excess = duration(member(own))?.mean() - mean;
        if excess.abs() <= 1e-11 * mean {
            return duration(member(own - excess / slope));
        }
        if let Some((before, then)) = last.replace((own, excess)) {
            slope = (excess - then) / (own - before);
        }
        own -= excess / slope;
    }
    Err(Error::Unsupported(
        "no duration of this shape has that mean",
    ))
}

/// A duration of the same family with this mean, and a σ of half of it if it can have that.
pub(super) fn restarted(distribution: &Distribution, mean: f64) -> Result<Duration> {
    let excess = (mean - if is_count(distribution) { 1.0 } else { 0.5 }).max(0.5);
    Duration::parametric(with_moments(
        distribution.family(),
        excess,
        excess + mean * mean / 4.0,
    ))
}

/// A family's parameters on scales that are unbounded and nearly orthogonal: first that of the
/// mean, and then that of the shape.
fn coordinates(distribution: &Distribution) -> [f64; 2] {
    match *distribution {
        Distribution::NegativeBinomial { mean, size: shape }
        | Distribution::Gamma { mean, shape } => [mean.max(MIN_EXCESS).ln(), shape.ln()],
        Distribution::LogNormal {
            log_mean,
            log_sigma,
        } => [log_mean, log_sigma.ln()],
        _ => [distribution.mean().max(MIN_EXCESS).ln(), 0.0],
    }
}

/// The inverse of [`coordinates`], with the parameters clamped to their ranges. The σ of a gamma or
/// a log-normal time is at least about `min_sigma`.
fn at_coordinates(family: Family, [first, second]: [f64; 2], min_sigma: f64) -> Distribution {
    let (mean, shape) = (first.exp().clamp(MIN_EXCESS, MAX_MEAN_FRAMES), second.exp());
    match family {
        Family::Poisson => Distribution::Poisson { rate: mean },
        Family::NegativeBinomial => Distribution::NegativeBinomial {
            mean,
            size: shape.clamp(SHAPES.0, SHAPES.1),
        },
        Family::Gamma => Distribution::Gamma {
            mean,
            shape: shape
                .min((mean / min_sigma).powi(2))
                .clamp(SHAPES.0, SHAPES.1),
        },
        _ => Distribution::LogNormal {
            log_mean: mean.ln(),
            log_sigma: shape.max((min_sigma / mean).min(0.3)).clamp(1e-4, 5.0),
        },
    }
}

/// Raises `objective` from a point and its value there, by up to three rounds of Newton's method
/// along each of the first `free` coordinates.
///
/// This runs in every M-step, which only has to improve the fit, and each evaluation computes a
/// whole pmf. It takes far fewer of them than the BFGS of `birdsong-hmm`, which has to find its own
/// scales and runs to convergence.
fn newton_steps(
    (mut point, mut value): ([f64; 2], f64),
    free: usize,
    objective: &dyn Fn([f64; 2]) -> f64,
) -> [f64; 2] {
    const DIFFERENCE: f64 = 1e-4;
    /// A round that gains fewer nats is the last, since Newton's method converges fast.
    const MIN_GAIN: f64 = 0.5;
    let mut before = f64::NEG_INFINITY;
    for axis in (0..free).cycle().take(3 * free) {
        if axis == 0 && value - std::mem::replace(&mut before, value) < MIN_GAIN {
            break;
        }
        let moved = |step: f64| {
            std::array::from_fn(|index| point[index] + if index == axis { step } else { 0.0 })
        };
        let (up, down) = (
            objective(moved(DIFFERENCE)) - value,
            objective(moved(-DIFFERENCE)) - value,
        );
        let newton = DIFFERENCE * (up - down) / (2.0 * (up + down).abs());
        let steps = std::iter::successors(Some(newton.clamp(-1.0, 1.0)), |step| Some(step / 4.0));
        let mut trials = steps
            .take_while(|step| step.abs() > 1e-9)
            .take(6)
            .map(moved)
            .map(|to| (to, objective(to)));
        (point, value) = trials
            .find(|trial| trial.1 > value)
            .unwrap_or((point, value));
    }
    point
}

/// How a parametric duration is re-estimated.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Refit {
    /// Whether the shape changes, and not only the mean.
    pub free: bool,
    /// Whether the number of states may change. If it may not, the likelihood cannot fall.
    pub resize: bool,
    pub min_sigma: f64,
}

/// The maximum likelihood duration of this family for the counts, and whether its σ was floored.
pub(super) fn refitted(
    old: &Distribution,
    states: usize,
    counts: &DurationCounts,
    refit: Refit,
) -> Result<(Duration, bool)> {
    let (family, start) = (old.family(), coordinates(old));
    let free = if refit.free && family != Family::Poisson {
        2
    } else {
        1
    };
    // The floor is halved until it is below the present σ, since raising σ could lower the
    // likelihood.
    let allows_old = |sigma: &f64| {
        (coordinates(&at_coordinates(family, start, *sigma))[1] - start[1]).abs() < 1e-9
    };
    let floors = std::iter::successors(Some(refit.min_sigma), |sigma| Some(sigma / 2.0));
    let min_sigma = floors
        .take(if refit.free { 20 } else { 0 })
        .find(allows_old)
        .unwrap_or(0.0);
    let lengths = counts.lengths();
    let objective = |point: [f64; 2]| {
        let distribution = at_coordinates(family, point, min_sigma);
        let stack = || Stack::parametric(&distribution, states);
        let fit = if refit.resize {
            let mut log_pmf = log_pmf(&distribution);
            lengths
                .iter()
                .map(|&(frames, count)| count * log_pmf(frames).max(stack::MIN_LOG))
                .sum()
        } else {
            stack().log_likelihood(counts)
        };
        fit - if counts.length_biased > 0.0 {
            counts.length_biased * stack().moments().0.ln()
        } else {
            0.0
        }
    };
    let offset = if is_count(old) { 1.0 } else { 0.5 };
    let by_moments = coordinates(&with_moments(
        family,
        counts.mean() - offset,
        counts.sigma().powi(2),
    ));
    let by_moments = [
        by_moments[0],
        if free == 2 { by_moments[1] } else { start[1] },
    ];
    let [new, old] = [by_moments, start].map(|point| (point, objective(point)));
    let point = newton_steps(if new.1 > old.1 { new } else { old }, free, &objective);
    let distribution = at_coordinates(family, point, min_sigma);
    let floored = distribution != at_coordinates(family, point, 0.0);
    let resized = refit.resize.then(|| Duration::parametric(distribution));
    match resized {
        Some(Ok(duration)) => Ok((duration, floored)),
        _ => Ok((with_states(distribution, states)?, floored)),
    }
}
