//! What can go wrong.

use std::ops::RangeInclusive;

use crate::Node;

/// A refused duration, model or input.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A number lies outside what the model can do.
    #[error("{what} is {value:?}, but only {min:?} to {max:?} is possible")]
    OutOfRange {
        /// The quantity that was refused.
        what: &'static str,
        /// The value given.
        value: f64,
        /// The least possible value.
        min: f64,
        /// The greatest possible value.
        max: f64,
    },
    /// Something is larger than the library allows.
    #[error("{count} {what} are more than the limit of {limit}")]
    TooLarge {
        /// What was counted.
        what: &'static str,
        /// How many were asked for.
        count: usize,
        /// How many are allowed.
        limit: usize,
    },
    /// A pmf puts no weight on a duration of one frame or more.
    #[error("a duration needs some weight on one frame or more")]
    NeverEmits,
    /// A model has no segments.
    #[error("a model needs at least one segment")]
    NoSegments,
    /// A node does not belong to the model.
    #[error("{0} does not exist")]
    UnknownNode(Node),
    /// An arc leads into the start or out of the end.
    #[error("an arc cannot lead from {from} to {to}")]
    BadArc {
        /// Where the arc starts.
        from: Node,
        /// Where it leads.
        to: Node,
    },
    /// The arcs out of a node are not a probability distribution.
    #[error("the probabilities of the arcs out of {node} add up to {sum}, not to 1")]
    NotNormalised {
        /// The node that the arcs leave.
        node: Node,
        /// The sum of their probabilities.
        sum: f64,
    },
    /// A loop can be gone round without taking a frame.
    #[error(
        "a loop through {0} can be gone round without taking a frame; \
         give it a segment that cannot be skipped (see `Duration::without_skip`)"
    )]
    EmptyLoop(Node),
    /// The model's censoring does not allow this, for the reason given.
    #[error("{0}")]
    Censoring(&'static str),
    /// The sequence has probability zero.
    #[error(
        "no path through the segments produces these {frames} frames: they are too few or too \
         many for the durations, or one is impossible in every segment that could emit it"
    )]
    Impossible {
        /// The number of frames seen.
        frames: u64,
    },
    /// Counts were gathered for another model, or with other options.
    #[error("the counts were not gathered for this model with these options")]
    ForeignCounts,
    /// One of several sequences is at fault.
    #[error("sequence {index}: {cause}")]
    InSequence {
        /// The sequence, counted from 0.
        index: usize,
        /// What is wrong with it.
        cause: Box<Error>,
    },
    /// Frames, emissions or a topology were refused.
    #[error(transparent)]
    Hmm(#[from] birdsong_hmm::Error),
}

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Passes `value` if it is in `range`, which NaN never is.
pub(crate) fn in_range(what: &'static str, value: f64, range: RangeInclusive<f64>) -> Result<f64> {
    if range.contains(&value) {
        return Ok(value);
    }
    let (min, max) = range.into_inner();
    Err(Error::OutOfRange {
        what,
        value,
        min,
        max,
    })
}

/// Passes `count` if it does not exceed `limit`.
pub(crate) fn at_most(what: &'static str, count: usize, limit: usize) -> Result<()> {
    if count > limit {
        return Err(Error::TooLarge { what, count, limit });
    }
    Ok(())
}
