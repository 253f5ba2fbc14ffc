//! What the dynamics are given of one sequence.

use crate::{Frames, LogLikelihoods};

/// What the dynamics need of one sequence.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    /// The log-likelihoods of the emissions.
    pub scores: &'a dyn LogLikelihoods,
    /// A column for each frame, which may have no rows.
    pub covariates: Frames<'a>,
}
