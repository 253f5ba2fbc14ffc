//! Distributions of the number of frames that a segment lasts.

mod compound;
mod counts;
mod design;
mod fit;
mod lengths;
mod parameters;
mod parametric;
mod stack;
mod sub_states;

use birdsong_hmm::Distribution;

pub(crate) use compound::{Compound, first_true};
pub(crate) use counts::DurationCounts;
pub use design::{Family, Spread};
pub use lengths::{DurationFit, Lengths};
pub(crate) use stack::Stack;
pub(crate) use sub_states::SubStates;

use crate::error::{Error, Result, at_most, in_range};

/// The most states that one duration may expand into.
pub const MAX_DURATION_STATES: usize = 100_000;

/// The longest mean duration, in frames.
pub const MAX_MEAN_FRAMES: f64 = 1e9;

/// The self-loop probability whose mean is [`MAX_MEAN_FRAMES`].
const MAX_SELF_LOOP: f64 = 1.0 - 1.0 / MAX_MEAN_FRAMES;

/// The least probability of entering a sub-state. Below it, the moments lose their precision.
const MIN_ENTER: f64 = 1e-12;

/// A Gaussian this narrow already puts all its weight on the nearest frame.
const MIN_SPREAD: f64 = 1e-3;

/// How far from one a sum of probabilities may be.
pub(crate) const SUM_TOLERANCE: f64 = 1e-6;

/// The parameters of a [`Duration`].
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Shape {
    /// One state that loops: a geometric distribution (thesis eq. 2.9).
    SelfLoop {
        /// The probability α of staying another frame.
        self_loop: f64,
    },
    /// A Ferguson stack with one weight per duration (eq. 2.12).
    Ferguson {
        /// α₀ to αₙ, adding up to one: the skip first, and last the weight of n frames or more.
        weights: Vec<f64>,
        /// The self-loop of the nth state, which gives the pmf a geometric tail.
        tail_loop: f64,
    },
    /// A Ferguson stack whose weights sample a bell curve at 1 to `states` frames.
    Gaussian {
        /// Where the curve peaks, in frames.
        centre: f64,
        /// The curve's σ, in frames.
        spread: f64,
        /// The longest duration.
        states: usize,
    },
    /// Compounded self-loops: a chain of tied states, and a negative binomial (§2.7.3).
    Csdm {
        /// The number n of sub-states, which is also the shortest duration.
        states: usize,
        /// The self-loop probability α of each.
        self_loop: f64,
    },
    /// Compounded self-loops that can each be passed over (§2.7.3.4).
    ExtendedCsdm {
        /// The number n of sub-states.
        states: usize,
        /// The self-loop probability α of each.
        self_loop: f64,
        /// The probability β of entering a sub-state rather than passing it.
        enter: f64,
        /// Whether all may be passed at once, as in the thesis, for a duration of zero.
        skip: bool,
    },
    /// A Ferguson stack whose weights follow a distribution. See [`Duration::parametric`].
    Parametric {
        /// Poisson or negative binomial, of the frames after the first; or gamma or log-normal,
        /// of the time before it is rounded up.
        distribution: Distribution,
        /// The duration from which the tail is geometric. At least 2.
        states: usize,
    },
}

/// A checked distribution of the number of frames that a segment lasts.
///
/// ```
/// use birdsong_duration::{Duration, Sigma};
///
/// let stack = Duration::gaussian(200.0, Sigma(20.0))?;
/// let compound = Duration::csdm(200.0, Sigma(20.0))?;
/// assert_eq!((stack.states(), compound.states()), (280, 67));
/// assert!((compound.sigma() - 20.0).abs() < 0.1);
/// assert!((compound.pmf(200) - stack.pmf(200)).abs() < 1e-4);
/// # Ok::<(), birdsong_duration::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(try_from = "Shape", into = "Shape")
)]
pub struct Duration(Shape);

/// What a shape is computed as: a Ferguson stack, or a *compound*, which is plain or extended CSDM.
#[derive(Debug, Clone)]
pub(crate) enum Structure {
    Stack(Stack),
    Compound(Compound),
}

impl Duration {
    /// A duration with exactly these parameters.
    pub fn new(shape: Shape) -> Result<Self> {
        let check_loop = |p: f64| in_range("the self-loop probability", p, 0.0..=MAX_SELF_LOOP);
        match shape {
            Shape::SelfLoop { self_loop } | Shape::Csdm { self_loop, .. } => {
                check_loop(self_loop)?;
            }
            Shape::Ferguson {
                ref weights,
                tail_loop,
            } => {
                check_loop(tail_loop)?;
                for &weight in weights {
                    in_range("the probability of a duration", weight, 0.0..=1.0)?;
                }
                if !weights.iter().skip(1).any(|weight| weight.is_normal()) {
                    return Err(Error::NeverEmits);
                }
                let one = 1.0 - SUM_TOLERANCE..=1.0 + SUM_TOLERANCE;
                in_range("the sum of a pmf", weights.iter().sum(), one)?;
            }
            Shape::Gaussian { centre, spread, .. } => {
                in_range("the centre of a Gaussian", centre, -1e12..=1e12)?;
                let widest = MAX_DURATION_STATES as f64;
                in_range("the σ of a Gaussian", spread, MIN_SPREAD..=widest)?;
            }
            Shape::ExtendedCsdm {
                self_loop, enter, ..
            } => {
                check_loop(self_loop)?;
                let what = "the probability of entering a sub-state";
                in_range(what, enter, MIN_ENTER..=1.0)?;
            }
            Shape::Parametric {
                ref distribution,
                states,
            } => {
                parametric::check(distribution)?;
                let possible = 2.0..=MAX_DURATION_STATES as f64;
                in_range("the number of states", states as f64, possible)?;
            }
        }
        let duration = Self(shape);
        check_states(duration.states())?;
        Ok(duration)
    }

    /// The parameters.
    pub fn shape(&self) -> &Shape {
        &self.0
    }

    /// Which of the four models this is.
    pub fn family(&self) -> Family {
        match self.0 {
            Shape::SelfLoop { .. } => Family::SelfLoop,
            Shape::Ferguson { .. } | Shape::Gaussian { .. } | Shape::Parametric { .. } => {
                Family::Ferguson
            }
            Shape::Csdm { .. } => Family::Csdm,
            Shape::ExtendedCsdm { .. } => Family::ExtendedCsdm,
        }
    }

    /// The number of emitting states in the expansion.
    pub fn states(&self) -> usize {
        match self.0 {
            Shape::SelfLoop { .. } => 1,
            Shape::Ferguson { ref weights, .. } => weights.len() - 1,
            Shape::Gaussian { states, .. }
            | Shape::Parametric { states, .. }
            | Shape::Csdm { states, .. }
            | Shape::ExtendedCsdm { states, .. } => states,
        }
    }

    /// The probability of lasting exactly `frames` frames; of zero frames, the skip.
    pub fn pmf(&self, frames: usize) -> f64 {
        self.structure().pmf(frames)
    }

    /// The endless sequence `pmf(0)`, `pmf(1)`, …, which is quicker than a call for each.
    pub fn pmf_iter(&self) -> impl Iterator<Item = f64> + use<> {
        let structure = self.structure();
        (0..).map(move |frames| structure.pmf(frames))
    }

    /// The expected number of frames.
    pub fn mean(&self) -> f64 {
        self.structure().moments().0
    }

    /// The variance of the number of frames.
    pub fn variance(&self) -> f64 {
        self.structure().moments().1
    }

    /// The standard deviation achieved, in frames.
    pub fn sigma(&self) -> f64 {
        self.variance().sqrt()
    }

    /// This duration, given that it lasts at least one frame.
    ///
    /// Every loop in a model needs one segment that cannot be skipped, and extended CSDM always
    /// can be, however rarely. The other probabilities grow in proportion.
    #[must_use]
    pub fn without_skip(mut self) -> Self {
        match &mut self.0 {
            Shape::Ferguson { weights, .. } => {
                weights[0] = 0.0;
                stack::normalise(weights);
            }
            Shape::ExtendedCsdm { skip, .. } => *skip = false,
            _ => {}
        }
        self
    }

    /// Whether training needs a histogram of the lengths of its visits, and not only their moments.
    pub(crate) fn has_histogram(&self) -> bool {
        matches!(self.0, Shape::Ferguson { .. } | Shape::Parametric { .. })
    }

    /// The logarithm of `pmf(0)`, which itself may underflow.
    pub(crate) fn log_skip(&self) -> f64 {
        match self.0 {
            Shape::Ferguson { ref weights, .. } => weights[0].ln(),
            Shape::ExtendedCsdm { .. } => self.structure().log_pmf(0),
            _ => f64::NEG_INFINITY,
        }
    }

    /// The structure that the kernels run. They divide by a compound's self-loop probability, so
    /// one whose sub-states never loop runs as a stack.
    pub(crate) fn kernel_structure(&self) -> Structure {
        match self.structure() {
            Structure::Compound(compound) if compound.self_loop < f64::MIN_POSITIVE => {
                let weights = self.pmf_iter().take(compound.states + 1).collect();
                Structure::Stack(Stack {
                    weights,
                    tail_loop: 0.0,
                })
            }
            other => other,
        }
    }

    pub(crate) fn structure(&self) -> Structure {
        match self.0 {
            Shape::SelfLoop { self_loop } => Structure::Stack(Stack {
                weights: vec![0.0, 1.0],
                tail_loop: self_loop,
            }),
            Shape::Ferguson {
                ref weights,
                tail_loop,
            } => Structure::Stack(Stack {
                weights: weights.clone(),
                tail_loop,
            }),
            Shape::Gaussian {
                centre,
                spread,
                states,
            } => Structure::Stack(Stack::gaussian(centre, spread, states)),
            Shape::Parametric {
                ref distribution,
                states,
            } => Structure::Stack(Stack::parametric(distribution, states)),
            Shape::Csdm { states, self_loop } => Structure::Compound(Compound {
                states,
                self_loop,
                enter: 1.0,
                skip: false,
            }),
            Shape::ExtendedCsdm {
                states,
                self_loop,
                enter,
                skip,
            } => Structure::Compound(Compound {
                states,
                self_loop,
                enter,
                skip,
            }),
        }
    }
}

impl Structure {
    pub fn states(&self) -> usize {
        match self {
            Self::Stack(stack) => stack.states(),
            Self::Compound(compound) => compound.states,
        }
    }

    fn pmf(&self, frames: usize) -> f64 {
        match self {
            Self::Stack(stack) => stack.pmf(frames),
            Self::Compound(compound) => compound.log_pmf(frames as u64).exp(),
        }
    }

    pub fn log_pmf(&self, frames: u64) -> f64 {
        match self {
            Self::Stack(stack) => stack.log_pmf(frames as usize),
            Self::Compound(compound) => compound.log_pmf(frames),
        }
    }

    /// The mean and the variance.
    pub fn moments(&self) -> (f64, f64) {
        match self {
            Self::Stack(stack) => stack.moments(),
            Self::Compound(compound) => compound.moments(),
        }
    }
}

fn check_states(states: usize) -> Result<()> {
    at_most("states in one duration", states, MAX_DURATION_STATES)?;
    let possible = 1.0..=MAX_DURATION_STATES as f64;
    in_range("the number of states", states as f64, possible).map(drop)
}

impl TryFrom<Shape> for Duration {
    type Error = Error;

    fn try_from(shape: Shape) -> Result<Self> {
        Self::new(shape)
    }
}

impl From<Duration> for Shape {
    fn from(duration: Duration) -> Self {
        duration.0
    }
}
