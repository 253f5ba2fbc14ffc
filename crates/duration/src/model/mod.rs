//! Models made of segments.

mod builder;
mod dynamics;
mod expand;
mod hsmm;
mod markov;
mod network;

use std::fmt;
use std::sync::{Arc, OnceLock};

use birdsong_hmm::Topology;

pub use builder::SegmentModelBuilder;
pub use expand::{Expansion, StackForm};
pub use hsmm::Hsmm;
pub(crate) use markov::is_chained;
pub(crate) use network::{Direction, Network, Term};

use crate::duration::{SUM_TOLERANCE, Structure};
use crate::error::{at_most, in_range};
use crate::{Duration, Error, Node, Result, sum, viterbi};

/// A stretch of frames from one emission.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Segment {
    /// The row of the log-likelihoods that it reads. Segments with the same one are tied.
    pub emission: usize,
    /// How long it lasts.
    pub duration: Duration,
}

/// An arc of a [`SegmentModel`].
#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct SegmentArc {
    /// The node that it leaves; a segment, once its duration is over.
    pub from: Node,
    /// The node that it enters.
    pub to: Node,
    /// The probability of taking it from there.
    pub probability: f64,
}

/// Whether a sequence may begin or end inside a visit, whose true length is then unknown.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Censoring {
    /// The first frame is equally likely to be any frame of a visit, as when a process has run for
    /// a long time. The first d frames then have the probability P(D ≥ d) / mean.
    pub first: bool,
    /// The last visit may go on, so its d frames have the probability P(D ≥ d).
    pub last: bool,
}

/// A checked graph of segments, each with an emission and a duration: a hidden semi-Markov model.
///
/// A path begins at [`Node::Start`]. If any arc enters [`Node::End`], a sequence ends there, where
/// a visit does. If none does, the model is *open-ended*: a sequence may be cut off anywhere, and
/// its last visit is censored. [`with_censoring`](Self::with_censoring) changes either rule.
///
/// The emissions are kept apart from the model, and several models may share them.
#[derive(Clone)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(try_from = "SegmentModelBuilder", into = "SegmentModelBuilder")
)]
pub struct SegmentModel {
    parts: SegmentModelBuilder,
    emission_count: usize,
    censoring: Censoring,
    graph: network::Graph,
    sum_plan: OnceLock<Arc<sum::Plan>>,
    viterbi_plan: OnceLock<Arc<viterbi::Plan>>,
}

impl SegmentModel {
    /// The most states that a model's durations may have together, and the most junctions.
    pub const MAX_STATES: usize = 1 << 21;

    /// A builder with no segments yet.
    pub fn builder() -> SegmentModelBuilder {
        SegmentModelBuilder::default()
    }

    /// A left-to-right model, from each segment's emission and duration.
    pub fn chain(segments: impl IntoIterator<Item = (usize, Duration)>) -> Result<Self> {
        let mut builder = Self::builder();
        let (first, last) = builder.chain(segments);
        builder
            .arc(Node::Start, first, 1.0)
            .arc(last, Node::End, 1.0);
        builder.build()
    }

    /// The textbook form: initial probabilities, a row of transition probabilities and a duration
    /// for each segment. Segment n has emission n, zeros get no arc, and the model is open-ended.
    /// The diagonal is usually zero; it begins a new visit to the same segment.
    pub fn from_rows(
        initial: &[f64],
        transitions: &[impl AsRef<[f64]>],
        durations: impl IntoIterator<Item = Duration>,
    ) -> Result<Self> {
        Self::from_chain(
            &Topology::from_rows(initial, transitions)?,
            durations.into_iter().collect(),
        )
    }

    /// An open-ended model in which each segment is equally likely to come first, and to follow
    /// any other. Segment n has emission n. A single segment follows itself.
    pub fn ergodic(durations: impl IntoIterator<Item = Duration>) -> Result<Self> {
        let durations: Vec<Duration> = durations.into_iter().take(Self::MAX_STATES + 1).collect();
        let count = durations.len();
        at_most("arcs", count.saturating_mul(count), Topology::MAX_ARCS)?;
        let share = |from, to| {
            if count == 1 {
                1.0
            } else {
                f64::from(from != to) / (count - 1) as f64
            }
        };
        let rows: Vec<Vec<f64>> = (0..count)
            .map(|from| (0..count).map(|to| share(from, to)).collect())
            .collect();
        Self::from_rows(&vec![1.0 / count as f64; count], &rows, durations)
    }

    fn from_chain(chain: &Topology, durations: Vec<Duration>) -> Result<Self> {
        let (expected, found) = (chain.state_count(), durations.len());
        if expected != found {
            return Err(Error::Mismatch {
                what: "durations",
                expected,
                found,
            });
        }
        let mut builder = Self::builder();
        let nodes: Vec<Node> = (0..)
            .zip(durations)
            .map(|(emission, duration)| builder.segment(emission, duration))
            .collect();
        for arc in chain.arcs() {
            let from = nodes.get(arc.from.index()).copied().unwrap_or(Node::Start);
            builder.arc(from, nodes[arc.to.index()], arc.probability);
        }
        builder.build()
    }

    /// Whether no arc enters the end.
    pub fn is_open_ended(&self) -> bool {
        self.parts.is_open_ended()
    }

    /// Which visits may be cut off. By default only the last of an open-ended model.
    pub fn censoring(&self) -> Censoring {
        self.censoring
    }

    /// The same model with other censoring.
    ///
    /// With `last`, a model that has an end gives the probability that a sequence begins with the
    /// frames. Without it, an open-ended one may stop wherever a visit does. That case and `first`
    /// need durations that cannot be skipped.
    ///
    /// ```
    /// use birdsong_duration::{Censoring, Duration, SegmentModel, hmm::nalgebra::DMatrix};
    ///
    /// let whole = SegmentModel::chain([(0, Duration::ferguson(&[0.0, 0.2, 0.3, 0.5], 0.0)?)])?;
    /// let cut_off = whole.with_censoring(Censoring { first: false, last: true })?;
    /// let two_frames = DMatrix::zeros(1, 2);
    /// assert!((whole.log_likelihood(&two_frames)?.exp() - 0.3).abs() < 1e-15);
    /// assert!((cut_off.log_likelihood(&two_frames)?.exp() - 0.8).abs() < 1e-15);
    /// # Ok::<(), birdsong_duration::Error>(())
    /// ```
    pub fn with_censoring(&self, censoring: Censoring) -> Result<Self> {
        SegmentModelBuilder {
            censoring: Some(censoring),
            ..self.parts.clone()
        }
        .build()
    }

    /// The points of the [graph](network::Graph) in topological order.
    pub(crate) fn point_order(&self) -> &[usize] {
        &self.graph.order
    }

    fn checked(mut parts: SegmentModelBuilder) -> Result<Self> {
        let emissions = parts.segments.iter().map(|segment| segment.emission);
        let emission_count = emissions.max().ok_or(Error::NoSegments)?.saturating_add(1);
        at_most("emissions", emission_count, Topology::MAX_STATES)?;
        at_most("states", parts.states(), Self::MAX_STATES)?;
        at_most("junctions", parts.junctions, Self::MAX_STATES)?;
        at_most("arcs", parts.arcs.len(), Topology::MAX_ARCS)?;
        let mut sums = vec![0.0; parts.node_count()];
        for &SegmentArc {
            from,
            to,
            probability,
        } in &parts.arcs
        {
            if from == Node::End || to == Node::Start {
                return Err(Error::BadArc { from, to });
            }
            if let Some(unknown) = [from, to].into_iter().find(|&node| !parts.contains(node)) {
                return Err(Error::UnknownNode(unknown));
            }
            sums[parts.index(from)] +=
                in_range("the probability of an arc", probability, 0.0..=1.0)?;
        }
        let (censoring, open_ended) = (parts.resolved_censoring(), parts.is_open_ended());
        let can_skip = parts
            .segments
            .iter()
            .any(|segment| segment.duration.log_skip().is_finite());
        if can_skip && (censoring.first || (open_ended && !censoring.last)) {
            return Err(Error::Censoring(
                "this censoring needs durations that cannot be skipped (see `Duration::without_skip`)",
            ));
        }
        // The default censoring is stored as `None`, so that equivalent models compare equal.
        parts.censoring =
            Some(censoring).filter(|_| censoring.first || censoring.last != open_ended);
        for (node, sum) in parts.nodes().zip(sums) {
            if node != Node::End && (sum - 1.0).abs() > SUM_TOLERANCE {
                return Err(Error::NotNormalised { node, sum });
            }
        }
        Ok(Self {
            graph: network::Graph::new(&parts)?,
            parts,
            emission_count,
            censoring,
            sum_plan: OnceLock::new(),
            viterbi_plan: OnceLock::new(),
        })
    }

    /// The segments, in the order in which they were added.
    pub fn segments(&self) -> &[Segment] {
        &self.parts.segments
    }

    /// The arcs, in the order in which they were added.
    pub fn arcs(&self) -> &[SegmentArc] {
        &self.parts.arcs
    }

    /// How many junctions there are.
    pub fn junction_count(&self) -> usize {
        self.parts.junctions
    }

    /// How many rows the log-likelihoods need: one more than the highest emission named.
    pub fn emission_count(&self) -> usize {
        self.emission_count
    }

    /// The number of emitting states in the expansion.
    pub fn states(&self) -> usize {
        self.parts.states()
    }

    /// The same graph with new durations, made from each segment's number and its present one.
    ///
    /// ```
    /// # use birdsong_duration::{Duration, SegmentModel, Sigma};
    /// # let model = SegmentModel::chain([(0, Duration::gaussian(20.0, Sigma(2.0))?)])?;
    /// let slower = model.with_durations(|_, old| Duration::gaussian(1.2 * old.mean(), Sigma(old.sigma())))?;
    /// # Ok::<(), birdsong_duration::Error>(())
    /// ```
    pub fn with_durations(
        &self,
        mut duration: impl FnMut(usize, &Duration) -> Result<Duration>,
    ) -> Result<Self> {
        let mut parts = self.parts.clone();
        for (index, segment) in parts.segments.iter_mut().enumerate() {
            segment.duration = duration(index, &segment.duration)?;
        }
        parts.build()
    }

    /// The same model with emission n for segment n.
    pub(crate) fn untied(&self) -> Result<Self> {
        let mut parts = self.parts.clone();
        (parts.segments.iter_mut().enumerate())
            .for_each(|(index, segment)| segment.emission = index);
        parts.build()
    }

    pub(crate) fn parts(&self) -> &SegmentModelBuilder {
        &self.parts
    }

    pub(crate) fn kernel_structures(&self) -> Vec<Structure> {
        let durations = self.segments().iter().map(|segment| &segment.duration);
        durations.map(Duration::kernel_structure).collect()
    }

    pub(crate) fn sum_plan(&self) -> &sum::Plan {
        self.sum_plan.get_or_init(|| Arc::new(sum::Plan::new(self)))
    }

    pub(crate) fn viterbi_plan(&self) -> &Arc<viterbi::Plan> {
        self.viterbi_plan
            .get_or_init(|| Arc::new(viterbi::Plan::new(self)))
    }
}

impl PartialEq for SegmentModel {
    fn eq(&self, other: &Self) -> bool {
        self.parts == other.parts
    }
}

impl fmt::Debug for SegmentModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SegmentModel")
            .field("segments", &self.parts.segments)
            .field("arcs", &self.parts.arcs)
            .field("censoring", &self.censoring)
            .finish_non_exhaustive()
    }
}

impl TryFrom<SegmentModelBuilder> for SegmentModel {
    type Error = Error;

    fn try_from(builder: SegmentModelBuilder) -> Result<Self> {
        Self::checked(builder)
    }
}

impl From<SegmentModel> for SegmentModelBuilder {
    fn from(model: SegmentModel) -> Self {
        model.parts
    }
}
