use std::fmt;

use crate::{Family, StateId};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a model could not be built, run or trained, in this crate or in `birdsong-duration`.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A parameter lies outside its range.
    #[error("{name} is {}", allowed.refusal(*value))]
    OutOfRange {
        /// What the parameter is.
        name: &'static str,
        /// The value given.
        value: f64,
        /// The values that would do.
        allowed: Allowed,
    },
    /// Two sizes that must agree do not.
    #[error("expected {expected} {what}, but found {found}")]
    Mismatch {
        /// What was counted.
        what: &'static str,
        /// How many were needed.
        expected: usize,
        /// How many were given.
        found: usize,
    },
    /// An index names something that does not exist.
    #[error("there is no {what} {index}: there are only {count}, counted from 0")]
    Unknown {
        /// The kind of thing named.
        what: &'static str,
        /// The index given.
        index: usize,
        /// How many there are.
        count: usize,
    },
    /// At least one of something is needed.
    #[error("there are no {0}")]
    Empty(&'static str),
    /// A size is past this crate's limit.
    #[error("{size} {what} are more than the limit of {limit}")]
    TooLarge {
        /// What was counted.
        what: &'static str,
        /// The size asked for.
        size: usize,
        /// The largest size allowed.
        limit: usize,
    },
    /// The arcs out of a state are not a probability distribution.
    #[error("the probabilities of the arcs out of {state} sum to {sum}, not to 1")]
    ArcSum {
        /// The state that the arcs leave.
        state: StateId,
        /// Their total probability.
        sum: f64,
    },
    /// An arc enters the start or leaves the end.
    #[error("an arc goes from {from} to {to}, but none may enter the start or leave the end")]
    MisplacedArc {
        /// The state that the arc leaves.
        from: StateId,
        /// The state that the arc enters.
        to: StateId,
    },
    /// Null states form a cycle, which a path could follow for ever without emitting a frame.
    #[error("{0} lies on a cycle of null states; add an emitting state or use Topology::repeated")]
    NullCycle(StateId),
    /// Tied arcs cannot keep one probability while each state's arcs sum to 1.
    #[error(
        "the tied arcs out of {0} do not match those they are tied to: such states need the \
         same ties, with the same probabilities, and the same total of frozen probability"
    )]
    InconsistentTie(StateId),
    /// A topology with no arc to the end was used as a part of another.
    #[error("a sub-model needs an arc to its end; give it one with Topology::with_exit")]
    NoExit,
    /// A label names a state that does not exist, or that emits nothing.
    #[error("a label names {0}, which is not an emitting state")]
    NotEmitting(StateId),
    /// A covariance matrix is not symmetric and positive definite.
    #[error("the covariance of Gaussian {0} is not symmetric and positive definite")]
    Covariance(usize),
    /// A frame holds a value that the model cannot score, such as NaN.
    #[error("frame {frame} holds {value} in row {row}, but must hold {allowed}")]
    BadFrame {
        /// The frame, counted from 0.
        frame: usize,
        /// The dimension or emission, counted from 0.
        row: usize,
        /// The value found.
        value: f64,
        /// The values that would do.
        allowed: &'static str,
    },
    /// The sequence has probability zero.
    #[error(
        "no path through the model produces these {frames} frames: they are too few or too \
         many to reach the end, or one is impossible in every state that could emit it"
    )]
    Impossible {
        /// The length of the sequence.
        frames: usize,
    },
    /// One of several sequences is at fault.
    #[error("sequence {index}: {cause}")]
    InSequence {
        /// The sequence, counted from 0.
        index: usize,
        /// What is wrong with it.
        cause: Box<Error>,
    },
    /// The transition matrix that a user's rule gave for one frame is at fault.
    #[error("the transitions into frame {frame}: {cause}")]
    InTransitions {
        /// The frame, counted from 0.
        frame: usize,
        /// What is wrong with the matrix.
        cause: Box<Error>,
    },
    /// Distributions that belong together are of two families.
    #[error("one set of emissions cannot hold both {0:?} and {1:?} distributions")]
    MixedFamilies(Family, Family),
    /// The model has no unique stationary distribution, for the reason given.
    #[error("the model has no single stationary distribution: {0}")]
    NotStationary(&'static str),
    /// The log-likelihood does not fall in every direction from the model's parameters.
    #[error(
        "there are no standard errors, because the model is not at a strict maximum of the \
         likelihood: it has not converged on these sequences, or two of its states are alike"
    )]
    NotAtMaximum,
    /// The log-likelihood stays the same if these parameters move together.
    #[error("the data cannot tell these parameters apart, so fix or share some: {}", .0.join(", "))]
    Unidentified(Vec<String>),
    /// No parameter has this name.
    #[error("there is no parameter {name}; there are {}", known.join(", "))]
    UnknownParameter {
        /// The name given.
        name: String,
        /// The first of the names that there are.
        known: Vec<String>,
    },
    /// A constraint cannot hold, for the reason given, which names the parameters.
    #[error("{0}")]
    Conflict(String),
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
    /// A path could follow a loop for ever without emitting a frame.
    #[error(
        "a path could follow a loop through {0} without emitting a frame; \
         give it a segment that cannot be skipped (see `Duration::without_skip`)"
    )]
    EmptyLoop(Node),
    /// The model's censoring does not allow this, for the reason given.
    #[error("{0}")]
    Censoring(&'static str),
    /// Counts were gathered for another model, or with other options.
    #[error("the counts were not gathered for this model with these options")]
    ForeignCounts,
    /// This model cannot do what was asked, for the reason given.
    #[error("{0}")]
    Unsupported(&'static str),
    /// A source or an emission written outside this crate failed.
    #[error("{0}")]
    Custom(String),
}

/// The values that a parameter may have, in [`Error::OutOfRange`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Allowed {
    /// In words, such as "finite".
    Described(&'static str),
    /// Between limits that follow from other parameters.
    Between {
        /// The least possible value.
        min: f64,
        /// The greatest possible value.
        max: f64,
    },
}

impl From<&'static str> for Allowed {
    fn from(words: &'static str) -> Self {
        Self::Described(words)
    }
}

impl Allowed {
    fn refusal(self, value: f64) -> String {
        match self {
            Self::Described(words) => format!("{value}, but must be {words}"),
            Self::Between { min, max } => {
                format!("{value:?}, but only {min:?} to {max:?} is possible")
            }
        }
    }
}

impl Error {
    pub(crate) fn in_sequence(self, index: usize) -> Self {
        Self::InSequence {
            index,
            cause: Box::new(self),
        }
    }
}

/// A node in a segment model of `birdsong-duration`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Node {
    /// Where every path begins.
    Start,
    /// Where every path ends.
    End,
    /// A segment, numbered from 0 in the order in which segments were added.
    Segment(usize),
    /// A node that emits no frames, numbered in the same way.
    Junction(usize),
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Start => f.write_str("the start"),
            Self::End => f.write_str("the end"),
            Self::Segment(index) => write!(f, "segment {index}"),
            Self::Junction(index) => write!(f, "junction {index}"),
        }
    }
}
