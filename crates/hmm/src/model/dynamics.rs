//! What a model needs of the process that moves between its states.

use nalgebra::DMatrix;
use rand::Rng;

use super::input::Input;
use crate::belief::Belief;
use crate::train::em::{Proposal, Step};
use crate::{Frames, Method, Parameters, Result, Sequence, Topology, Training};

/// Receives the posteriors of a block of frames: the number of its first frame, and for each frame
/// the posterior of each emission.
pub type Shares<'a> = dyn FnMut(usize, &[f64]) + 'a;

/// Draws the next frame from the emission with this number.
pub type Emit<'a> = dyn FnMut(usize, &mut dyn Rng) -> Result<()> + 'a;

/// The two steps of EM, for everything but the emissions.
pub trait Learn: Clone + Send + Sync {
    /// Expected counts.
    type Counts: Clone + Send + Sync;

    /// How many rows of covariates follow the emitted rows of a frame.
    fn covariate_count(&self) -> usize {
        0
    }

    /// Zero counts, of the kinds that these settings need.
    fn no_counts(&self, training: &Training) -> Self::Counts;

    /// The E-step: adds one sequence to the counts, and returns its log-likelihood. After an error
    /// the counts are as they were.
    fn expect(
        &self,
        input: Input<'_>,
        sequence: &Sequence<'_>,
        method: Method,
        counts: &mut Self::Counts,
        shares: &mut Shares<'_>,
    ) -> Result<f64>;

    /// Adds counts that were gathered elsewhere.
    fn merge_counts(counts: &mut Self::Counts, other: &Self::Counts) -> Result<()>;

    /// The M-step. `prior` is the dynamics as they were when training began.
    fn maximise(
        &self,
        counts: &Self::Counts,
        training: &Training,
        prior: &Self,
        step: Step,
    ) -> Result<Proposal<Self>>;
}

/// How a [`Model`](crate::Model) moves between its states: by a [`Topology`], by
/// [`Varying`](crate::Varying) transitions, or by the segments of `birdsong-duration`.
///
/// Name it to write code for all three. Its methods are outside this crate's promise of stability.
pub trait Dynamics: Learn + Parameters {
    /// What [`Model::new`](crate::Model::new) takes.
    type Given: Into<Self>;
    /// A path through the model, with its probability.
    type Path: Send;
    /// A path that is drawn from the posterior.
    type Draw: Send;
    /// The hidden part of a sample: a state for each frame, or a visit for each segment.
    type Visit;
    /// The posterior probabilities of the states.
    type Posteriors: Send;

    #[doc(hidden)]
    fn check_emissions(&self, count: usize) -> Result<()>;

    #[doc(hidden)]
    fn sum_paths(&self, input: Input<'_>) -> Result<f64>;

    #[doc(hidden)]
    fn decode(&self, input: Input<'_>) -> Result<Self::Path>;

    #[doc(hidden)]
    fn rank_paths(&self, input: Input<'_>, count: usize) -> Result<Vec<Self::Path>>;

    #[doc(hidden)]
    fn draw_paths(&self, input: Input<'_>, count: usize, seed: u64) -> Result<Vec<Self::Draw>>;

    #[doc(hidden)]
    fn smooth(&self, input: Input<'_>) -> Result<Self::Posteriors>;

    /// The state of a forward filter before any frame.
    #[doc(hidden)]
    fn belief(&self) -> Result<Belief>;

    /// Whether the model has no end, so that a sample lasts until it is cut off.
    #[doc(hidden)]
    fn never_ends(&self) -> bool;

    /// Draws a path until it reaches the end, or has as many frames as `covariates` has columns.
    #[doc(hidden)]
    fn simulate(
        &self,
        covariates: Frames<'_>,
        rng: &mut dyn Rng,
        emit: &mut Emit<'_>,
    ) -> Result<Vec<Self::Visit>>;

    /// Whether any stretch of a sequence is a sequence that the model could produce.
    #[doc(hidden)]
    fn allows_excerpts(&self) -> bool;

    /// The pairs of emissions of which the second cannot follow the first, where that is known.
    #[doc(hidden)]
    fn forbidden_switches(&self) -> Vec<(usize, usize)> {
        Vec::new()
    }

    /// Dynamics of this shape to start EM from, given how often each emission (row) is followed by
    /// each. Durations are estimated from that too if `afresh`, and are otherwise kept.
    #[doc(hidden)]
    fn restarted(&self, switches: &DMatrix<f64>, afresh: bool) -> Result<Self>;

    /// A plain topology over the same emissions, in which the starts of a fit are far cheaper to compare.
    #[doc(hidden)]
    fn plain_hmm(&self) -> Option<Topology> {
        None
    }

    /// The expected log-probability, under `other`, of the paths that were counted under `self`. It
    /// may be an approximation, as long as its gradient at `other` = `self` is exact.
    #[doc(hidden)]
    fn expected_log_probability(&self, counts: &Self::Counts, other: &Self) -> Option<f64>;

    /// These dynamics, started in their stationary distribution.
    #[doc(hidden)]
    fn stationary(&self) -> Result<Self>;

    /// The same process with its emissions, and so its states, renumbered. `order` lists the old
    /// emissions in their new order.
    #[doc(hidden)]
    fn reordered(&self, order: &[usize]) -> Result<Self>;

    /// Whether the steps of EM lead to a maximum in all the parameters.
    #[doc(hidden)]
    fn is_learned_by_em(&self) -> bool {
        true
    }
}

/// [`Dynamics`] that need no covariates.
pub trait Homogeneous: Dynamics {}

/// [`Dynamics`] made of segments with durations, which `birdsong-duration` has.
pub trait SemiMarkov: Homogeneous {}
