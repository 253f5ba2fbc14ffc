//! What a threshold is set for from verdicts, and what is then expected of it.

use birdsong_io::Segment;

/// What the threshold is set for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Aim {
    /// The best balance of precision and recall.
    #[default]
    BestF1,
    /// The most calls at this precision, from 0.01 to 0.999.
    Precision(f64),
}

/// The precision and recall that one class's verdicts predict at its new threshold.
///
/// Each verdict is scored by scorers that have not learned from it, but the threshold is chosen on
/// the same verdicts. For a figure to publish, review the new spotter's own table.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Forecast {
    /// The class.
    pub label: String,
    /// The share of detections that will be calls.
    pub precision: f64,
    /// The share that will be found of the calls that the reviewed tables list.
    pub recall: f64,
}

/// A yes or a no, in one of the recordings that are trained on.
#[derive(Debug)]
pub(super) struct Reviewed {
    pub recording: usize,
    pub segment: Segment,
    /// How many rows of its table it stands for.
    pub weight: f64,
}
