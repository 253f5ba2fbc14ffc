//! Durations designed from what a user knows: a mean, a variance, a rate or a histogram.

use std::ops::RangeInclusive;

use super::{Duration, MAX_DURATION_STATES, MAX_MEAN_FRAMES, Shape, check_states, stack};
use crate::error::{Result, in_range};

/// A Gaussian stack ends this many σ above its mean.
const GAUSSIAN_CUT: f64 = 4.0;

/// The relative tolerance for a request that is outside a limit only by rounding error.
const SLACK: f64 = 1e-12;

/// How much a duration varies, in a form that says which measure it is.
///
/// ```
/// use birdsong_duration::{Duration, Sigma, Variance};
///
/// assert_eq!(Duration::csdm(30.0, Sigma(3.0))?, Duration::csdm(30.0, Variance(9.0))?);
/// # Ok::<(), birdsong_duration::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Spread {
    /// The standard deviation, in frames.
    Sigma(f64),
    /// The variance, in frames squared.
    Variance(f64),
}

impl Spread {
    fn sigma(self) -> Result<f64> {
        match self {
            Self::Sigma(sigma) => in_range("σ", sigma, 0.0..=MAX_MEAN_FRAMES),
            Self::Variance(_) => self.variance().map(f64::sqrt),
        }
    }

    pub(super) fn variance(self) -> Result<f64> {
        match self {
            Self::Sigma(_) => Ok(self.sigma()?.powi(2)),
            Self::Variance(variance) => {
                in_range("the variance", variance, 0.0..=MAX_MEAN_FRAMES.powi(2))
            }
        }
    }
}

/// The four duration models.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Family {
    /// One looping state: the mean alone decides the variance.
    SelfLoop,
    /// A Ferguson stack: any distribution, at one state per frame.
    Ferguson,
    /// Compounded self-loops: nearly Gaussian, with fewer states.
    Csdm,
    /// Compounded self-loops with skips: the variance is exact, and short durations are possible.
    ExtendedCsdm,
}

impl Family {
    /// Every family.
    pub const ALL: [Self; 4] = [
        Self::SelfLoop,
        Self::Ferguson,
        Self::Csdm,
        Self::ExtendedCsdm,
    ];

    /// A short name for tables: `selfloop`, `ferguson`, `csdm` or `extended_csdm`.
    pub fn name(self) -> &'static str {
        match self {
            Self::SelfLoop => "selfloop",
            Self::Ferguson => "ferguson",
            Self::Csdm => "csdm",
            Self::ExtendedCsdm => "extended_csdm",
        }
    }
}

impl Duration {
    /// The member of `family` with this mean that comes nearest to this spread.
    ///
    /// A σ that the family cannot reach is not an error here, and [`sigma`](Self::sigma) says what
    /// was achieved. Extended CSDM gets the fewest states that reach it. Ferguson is a Gaussian
    /// stack, shifted and widened to make up for being truncated below one frame, or a [negative
    /// binomial](Self::negative_binomial) if no such stack is wide enough.
    pub fn nearest(family: Family, mean_frames: f64, spread: Spread) -> Result<Self> {
        let mean = check_mean(mean_frames, 1.0)?;
        let (sigma, variance) = (spread.sigma()?, spread.variance()?);
        let states = states_for(mean, variance);
        match family {
            Family::SelfLoop => Self::self_loop(mean),
            Family::Ferguson => {
                let bell = Self::gaussian_with_moments(mean, sigma, 12);
                if bell.as_ref().is_ok_and(|bell| bell.sigma() >= 0.98 * sigma) {
                    return bell;
                }
                Self::negative_binomial(mean, Spread::Variance(variance)).or(bell)
            }
            Family::Csdm => {
                Self::csdm_with_states(mean, states.round().clamp(1.0, mean.floor()) as usize)
            }
            Family::ExtendedCsdm => {
                let shortfall = |n: f64| (least_variance(mean, n) - variance).max(0.0);
                let above = (states * (1.0 - SLACK)).ceil();
                let below = (above - 1.0).max(1.0);
                let states = if shortfall(below) < shortfall(above) {
                    below
                } else {
                    above
                };
                let possible = extended_variances(mean, states);
                let variance = variance.clamp(*possible.start(), *possible.end());
                Self::extended_csdm(mean, Spread::Variance(variance), states as usize)
            }
        }
    }

    /// One state whose self-loop gives it this mean (thesis eq. 2.11).
    pub fn self_loop(mean_frames: f64) -> Result<Self> {
        Self::new(Shape::SelfLoop {
            self_loop: 1.0 - 1.0 / check_mean(mean_frames, 1.0)?,
        })
    }

    /// A Ferguson stack from any pmf or histogram (eq. 2.12).
    ///
    /// `weights[k]` is in proportion to the probability of `k` frames, so the first is the skip.
    /// With a `tail_loop` above zero, the last covers its own duration and all longer ones.
    ///
    /// ```
    /// # use birdsong_duration::Duration;
    /// let stack = Duration::ferguson(&[1.0, 0.0, 5.0, 4.0], 0.5)?;
    /// let pmf: Vec<f64> = stack.pmf_iter().take(6).collect();
    /// assert_eq!(pmf, [0.1, 0.0, 0.5, 0.2, 0.1, 0.05]);
    /// # Ok::<(), birdsong_duration::Error>(())
    /// ```
    pub fn ferguson(weights: &[f64], tail_loop: f64) -> Result<Self> {
        for &weight in weights {
            in_range("the weight of a duration", weight, 0.0..=1e300)?;
        }
        let mut weights = weights.to_vec();
        stack::normalise(&mut weights);
        Self::new(Shape::Ferguson { weights, tail_loop })
    }

    /// A Ferguson stack that samples a Gaussian from one frame to 4σ above the mean.
    ///
    /// Its own mean and σ differ noticeably from the curve's if σ is under half a frame, or if the
    /// curve reaches below one frame.
    pub fn gaussian(mean_frames: f64, spread: Spread) -> Result<Self> {
        let (centre, sigma) = (check_mean(mean_frames, 1.0)?, spread.sigma()?);
        let states = gaussian_states(centre, sigma);
        Self::new(Shape::Gaussian {
            centre,
            spread: sigma,
            states,
        })
    }

    /// CSDM with exactly this mean, and the number of states nearest to this variance (eq. 2.13).
    ///
    /// ```
    /// # use birdsong_duration::{Duration, Variance};
    /// assert_eq!(Duration::csdm(50.0, Variance(25.0))?.states(), 33);
    /// assert_eq!(
    ///     Duration::csdm(10.0, Variance(100.0)).unwrap_err().to_string(),
    ///     "the variance of CSDM with this mean is 100.0, but only 0.0 to 90.0 is possible",
    /// );
    /// # Ok::<(), birdsong_duration::Error>(())
    /// ```
    pub fn csdm(mean_frames: f64, spread: Spread) -> Result<Self> {
        let (mean, variance) = (check_mean(mean_frames, 1.0)?, spread.variance()?);
        let max_states = mean.floor().min(MAX_DURATION_STATES as f64);
        let possible = least_variance(mean, max_states)..=least_variance(mean, 1.0);
        let variance = check_variance(
            "the variance of CSDM with this mean",
            variance,
            mean,
            possible,
        )?;
        Self::nearest(Family::Csdm, mean, Spread::Variance(variance))
    }

    /// CSDM with this mean and this many states (eq. 2.14).
    pub fn csdm_with_states(mean_frames: f64, states: usize) -> Result<Self> {
        check_states(states)?;
        let mean = check_mean(mean_frames, 1.0)?;
        let n = states as f64;
        let possible = 1.0..=(mean * (1.0 + SLACK)).floor();
        in_range("the number of CSDM states with this mean", n, possible)?;
        Self::new(Shape::Csdm {
            states,
            self_loop: ((mean - n) / mean).max(0.0),
        })
    }

    /// CSDM with a number of states in proportion to its mean, and at least one.
    pub fn csdm_at_rate(
        mean_frames: f64,
        states_per_second: f64,
        frames_per_second: f64,
    ) -> Result<Self> {
        let mean = check_mean(mean_frames, 1.0)?;
        in_range(
            "the number of frames a second",
            frames_per_second,
            1e-300..=1e300,
        )?;
        in_range(
            "the number of states a second",
            states_per_second,
            0.0..=frames_per_second,
        )?;
        let states = (mean * (states_per_second / frames_per_second)).round();
        Self::csdm_with_states(mean, states.clamp(1.0, mean.floor()) as usize)
    }

    /// The CSDM that replaces one state's self-loop by `states` sub-states and keeps its mean
    /// (eq. 2.15).
    pub fn compounded(self_loop: f64, states: usize) -> Result<Self> {
        Self::csdm_with_states(Self::new(Shape::SelfLoop { self_loop })?.mean(), states)
    }

    /// Extended CSDM with exactly this mean and this variance, on `states` sub-states.
    ///
    /// The variance cannot be less than |mean²/states − mean|. The more states, the less skewed
    /// the distribution; [`nearest`](Self::nearest) picks the fewest.
    ///
    /// ```
    /// # use birdsong_duration::{Duration, Variance};
    /// let duration = Duration::extended_csdm(10.0, Variance(5.0), 20)?;
    /// assert!((duration.pmf(0) - 0.5f64.powi(20)).abs() < 1e-18);
    /// assert!(Duration::extended_csdm(10.0, Variance(4.0), 20).is_err());
    /// # Ok::<(), birdsong_duration::Error>(())
    /// ```
    pub fn extended_csdm(mean_frames: f64, spread: Spread, states: usize) -> Result<Self> {
        check_states(states)?;
        let mean = check_mean(mean_frames, 0.01)?;
        let n = states as f64;
        let what = "the variance of extended CSDM with this mean and number of states";
        let variance = check_variance(what, spread.variance()?, mean, extended_variances(mean, n))?;
        // A sub-state has the mean m = β/(1−α) and the mean square m(1+α)/(1−α).
        let leave = (2.0 / (variance / mean + mean / n + 1.0)).min(1.0);
        let enter = (mean / n * leave).min(1.0);
        Self::new(Shape::ExtendedCsdm {
            states,
            self_loop: 1.0 - leave,
            enter,
            skip: true,
        })
    }
}

pub(super) fn gaussian_states(mean: f64, sigma: f64) -> usize {
    ((mean + GAUSSIAN_CUT * sigma) * (1.0 - SLACK)).ceil() as usize
}

pub(super) fn check_mean(mean_frames: f64, least: f64) -> Result<f64> {
    in_range(
        "the mean duration in frames",
        mean_frames,
        least..=MAX_MEAN_FRAMES,
    )
}

fn check_variance(
    what: &'static str,
    variance: f64,
    mean: f64,
    possible: RangeInclusive<f64>,
) -> Result<f64> {
    let nearest = variance.clamp(*possible.start(), *possible.end());
    if (nearest - variance).abs() <= SLACK * (nearest + mean) {
        return Ok(nearest);
    }
    in_range(what, variance, possible)
}

/// Eq. 2.13 solved for n.
fn states_for(mean: f64, variance: f64) -> f64 {
    mean * mean / (variance + mean)
}

/// The least variance of extended CSDM. With fewer states than frames it is that of plain CSDM (eq.
/// 2.13), and with more it is that of a binomial.
fn least_variance(mean: f64, states: f64) -> f64 {
    (mean * (mean - states) / states).abs()
}

fn extended_variances(mean: f64, states: f64) -> RangeInclusive<f64> {
    let least = least_variance(mean, states);
    least..=least.max(mean * MAX_MEAN_FRAMES / 2.0)
}
