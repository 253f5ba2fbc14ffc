//! Putting a segment model together.

use super::{Censoring, Node, Segment, SegmentArc, SegmentModel};
use crate::{Duration, Result};

/// Collects segments and arcs. Nothing is checked until [`build`](Self::build).
///
/// ```
/// use birdsong_duration::{Duration, Node, SegmentModel, Sigma, Variance};
///
/// // A note and a gap that repeat, then perhaps a flourish in two parts.
/// let mut builder = SegmentModel::builder();
/// let note = builder.segment(0, Duration::csdm(30.0, Variance(9.0))?);
/// let gap = builder.segment(1, Duration::self_loop(8.0)?);
/// let (first, last) = builder.chain([
///     (2, Duration::gaussian(6.0, Sigma(1.0))?),
///     (3, Duration::gaussian(9.0, Sigma(1.0))?),
/// ]);
/// builder.arc(Node::Start, note, 1.0).arc(note, gap, 1.0);
/// builder.arc(gap, note, 0.7).arc(gap, first, 0.2).arc(gap, Node::End, 0.1);
/// builder.arc(last, Node::End, 1.0);
/// assert_eq!(builder.build()?.states(), 23 + 1 + 10 + 13);
/// # Ok::<(), birdsong_duration::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct SegmentModelBuilder {
    pub(crate) segments: Vec<Segment>,
    pub(crate) junctions: usize,
    pub(crate) arcs: Vec<SegmentArc>,
    /// `None` stands for the default.
    #[cfg_attr(feature = "serde", serde(default))]
    pub(crate) censoring: Option<Censoring>,
}

impl SegmentModelBuilder {
    /// Adds a segment whose frames come from the distribution numbered `emission`.
    pub fn segment(&mut self, emission: usize, duration: Duration) -> Node {
        self.segments.push(Segment { emission, duration });
        Node::Segment(self.segments.len() - 1)
    }

    /// Adds a junction, where arcs meet without a frame passing.
    pub fn junction(&mut self) -> Node {
        self.junctions += 1;
        Node::Junction(self.junctions - 1)
    }

    /// Adds segments that follow one another, and returns the first and the last.
    ///
    /// An empty chain is one junction.
    pub fn chain(&mut self, segments: impl IntoIterator<Item = (usize, Duration)>) -> (Node, Node) {
        let mut ends = None;
        for (emission, duration) in segments {
            let node = self.segment(emission, duration);
            let (_, last) = ends.get_or_insert((node, node));
            if *last != node {
                self.arc(std::mem::replace(last, node), node, 1.0);
            }
        }
        ends.unwrap_or_else(|| {
            let junction = self.junction();
            (junction, junction)
        })
    }

    /// Adds an arc. Those out of each node must add up to 1.
    ///
    /// An arc from a segment to itself begins a new visit, with a new duration.
    pub fn arc(&mut self, from: Node, to: Node, probability: f64) -> &mut Self {
        self.arcs.push(SegmentArc {
            from,
            to,
            probability,
        });
        self
    }

    /// Checks the segments and arcs.
    pub fn build(self) -> Result<SegmentModel> {
        self.try_into()
    }

    pub(super) fn states(&self) -> usize {
        self.segments
            .iter()
            .map(|segment| segment.duration.states())
            .sum()
    }

    pub(super) fn contains(&self, node: Node) -> bool {
        match node {
            Node::Start | Node::End => true,
            Node::Segment(index) => index < self.segments.len(),
            Node::Junction(index) => index < self.junctions,
        }
    }

    pub(super) fn is_open_ended(&self) -> bool {
        self.arcs.iter().all(|arc| arc.to != Node::End)
    }

    pub(super) fn resolved_censoring(&self) -> Censoring {
        self.censoring.unwrap_or_else(|| Censoring {
            first: false,
            last: self.is_open_ended(),
        })
    }

    /// The point of the graph at which paths leave a node. They enter it at the point of its own
    /// [`index`](Self::index).
    pub(crate) fn exit_point(&self, node: Node) -> usize {
        match node {
            Node::Segment(index) => self.node_count() + index,
            _ => self.index(node),
        }
    }

    pub(crate) fn node_count(&self) -> usize {
        self.segments.len() + self.junctions + 2
    }

    /// Every node, in the order of [`index`](Self::index).
    pub(super) fn nodes(&self) -> impl Iterator<Item = Node> + use<> {
        let segments = (0..self.segments.len()).map(Node::Segment);
        segments
            .chain((0..self.junctions).map(Node::Junction))
            .chain([Node::Start, Node::End])
    }

    pub(crate) fn index(&self, node: Node) -> usize {
        match node {
            Node::Segment(index) => index,
            Node::Junction(index) => self.segments.len() + index,
            Node::Start => self.node_count() - 2,
            Node::End => self.node_count() - 1,
        }
    }
}
