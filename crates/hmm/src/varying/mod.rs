//! Hidden Markov models whose transitions change from frame to frame.

mod dynamics;
mod logistic;
mod matrices;
mod model;
mod paths;
mod sum;
mod transitions;

use std::borrow::Cow;

use crate::{Error, Frames, Result, check};
pub use model::VaryingHmm;
pub(crate) use sum::VaryingForward;
pub use transitions::Transitions;

/// The dynamics of a [`VaryingHmm`]: initial probabilities, and a rule for the transitions.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(try_from = "(Vec<f64>, Transitions)", into = "(Vec<f64>, Transitions)")
)]
pub struct Varying {
    /// Empty for a stationary start.
    pub(crate) initial: Vec<f64>,
    pub(crate) transitions: Transitions,
}

impl Varying {
    fn state_count(&self) -> usize {
        self.transitions.state_count()
    }

    /// The probability of each state at the first of some frames, which have these covariates.
    fn first(&self, covariates: &Frames<'_>) -> Result<Cow<'_, [f64]>> {
        if !self.initial.is_empty() {
            return Ok(self.initial[..].into());
        }
        check::some("frames", covariates.ncols())?;
        let covariates = crate::view::frame(covariates, 0);
        Ok(self.transitions.stationary_distribution(covariates)?.into())
    }
}

/// From the initial probabilities, or none for a stationary start, and the rule.
impl TryFrom<(Vec<f64>, Transitions)> for Varying {
    type Error = Error;

    fn try_from((initial, transitions): (Vec<f64>, Transitions)) -> Result<Self> {
        if !initial.is_empty() {
            check::same(
                "initial probabilities",
                transitions.state_count(),
                initial.len(),
            )?;
            check::distribution(&initial)?;
        }
        Ok(Self {
            initial,
            transitions,
        })
    }
}

impl From<Varying> for (Vec<f64>, Transitions) {
    fn from(varying: Varying) -> Self {
        (varying.initial, varying.transitions)
    }
}

/// Every state is equally likely to come first.
impl From<Transitions> for Varying {
    fn from(transitions: Transitions) -> Self {
        let initial = vec![1.0 / transitions.state_count() as f64; transitions.state_count()];
        Self {
            initial,
            transitions,
        }
    }
}
