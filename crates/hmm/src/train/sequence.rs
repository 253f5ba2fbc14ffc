//! A training sequence, with whatever is known about its states.

use std::borrow::Cow;
use std::ops::Range;

use crate::infer::Label;
use crate::{Error, Frames, LogLikelihoods, Method, Result, StateId, check};

/// Frames to train on. A plain matrix converts into one with no labels. In a semi-Markov model,
/// a label's states are the segments with those numbers.
///
/// ```
/// use birdsong_hmm::{Sequence, StateId, nalgebra::DMatrix};
///
/// let frames = DMatrix::zeros(2, 100);
/// // Frames 10 to 29 come from state 1 or 2; the others may come from any.
/// let sequence = Sequence::new(&frames).label(10..30, [1, 2].map(StateId::new));
/// ```
#[derive(Clone, Debug)]
pub struct Sequence<'a> {
    pub(crate) frames: Frames<'a>,
    pub(super) labels: Vec<Label>,
    pub(super) topology: usize,
    /// The number of states given to [`labelled`](Self::labelled), which must equal the number of
    /// frames.
    labelled_frames: Option<usize>,
}

impl<'a> Sequence<'a> {
    /// Frames about whose states nothing is known.
    pub fn new(frames: impl Into<Frames<'a>>) -> Self {
        Self {
            frames: frames.into(),
            labels: Vec::new(),
            topology: 0,
            labelled_frames: None,
        }
    }

    pub(crate) fn frames_in(sequences: &[Self]) -> usize {
        sequences.iter().map(|one| one.frames.ncols()).sum()
    }

    /// Frames with the state that emitted each.
    pub fn labelled(frames: impl Into<Frames<'a>>, states: &[StateId]) -> Self {
        let mut sequence = Self {
            labelled_frames: Some(states.len()),
            ..Self::new(frames)
        };
        for run in states.chunk_by(PartialEq::eq) {
            let start = sequence.labels.last().map_or(0, |label| label.frames.end);
            sequence = sequence.label(start..start + run.len(), [run[0]]);
        }
        sequence
    }

    /// Allows only these emitting states for these frames. Labels must not overlap.
    #[must_use]
    pub fn label(
        mut self,
        frames: Range<usize>,
        states: impl IntoIterator<Item = StateId>,
    ) -> Self {
        let (labels, states) = (&mut self.labels, states.into_iter().collect());
        let at = labels.partition_point(|label| label.frames.start <= frames.start);
        labels.insert(at, Label { frames, states });
        self
    }

    /// Says which of the topologies in [`train_tied`](crate::train_tied) produced it. Default: 0.
    #[must_use]
    pub fn of_topology(self, topology: usize) -> Self {
        Self { topology, ..self }
    }

    pub(super) fn check_labels(&self, emits: &dyn Fn(StateId) -> bool) -> Result<()> {
        let frames = self.frames.ncols();
        check::same(
            "labels, one for each frame",
            frames,
            self.labelled_frames.unwrap_or(frames),
        )?;
        let mut free_from = 0;
        for label in &self.labels {
            let (span, states) = (&label.frames, &label.states);
            check::some("frames in a label", span.len())?;
            check::some("states in a label", states.len())?;
            check::index("frame", span.end - 1, frames)?;
            check::range(
                "the first frame of a label",
                span.start as f64,
                span.start >= free_from,
                "outside every other label",
            )?;
            free_from = span.end;
            if let Some(&state) = states.iter().find(|&&state| !emits(state)) {
                return Err(Error::NotEmitting(state));
            }
        }
        Ok(())
    }
}

/// Log-likelihoods with a row for each state, which are −∞ where a label rules the state out.
pub struct Labelled<'a> {
    scores: &'a dyn LogLikelihoods,
    emissions: Vec<usize>,
    labels: Cow<'a, [Label]>,
}

impl<'a> Labelled<'a> {
    /// Applies a sequence's labels to `scores`, given the emission of each state. Returns `None` if
    /// there is nothing to rule out.
    ///
    /// Viterbi training is Baum-Welch on the labels of the best path, which `decode` finds in a source
    /// with a row for each state.
    pub fn new(
        sequence: &'a Sequence<'_>,
        scores: &'a dyn LogLikelihoods,
        emissions: impl ExactSizeIterator<Item = usize>,
        method: Method,
        decode: &dyn Fn(&dyn LogLikelihoods) -> Result<Vec<StateId>>,
    ) -> Result<Option<Self>> {
        check::index("topology", sequence.topology, 1)?;
        sequence.check_labels(&|state| state.index() < emissions.len())?;
        if sequence.labels.is_empty() && method == Method::BaumWelch {
            return Ok(None);
        }
        let (emissions, labels) = (emissions.collect(), Cow::Borrowed(&sequence.labels[..]));
        let mut labelled = Self {
            scores,
            emissions,
            labels,
        };
        if method == Method::Viterbi {
            labelled.labels = Sequence::labelled(sequence.frames, &decode(&labelled)?)
                .labels
                .into();
        }
        Ok(Some(labelled))
    }
}

impl LogLikelihoods for Labelled<'_> {
    fn frame_count(&self) -> usize {
        self.scores.frame_count()
    }

    fn emission_count(&self) -> usize {
        self.emissions.len()
    }

    fn read(&self, frames: Range<usize>, out: &mut [f64]) -> Result<()> {
        let width = self.scores.emission_count();
        let mut logs = vec![0.0; frames.len() * width];
        self.scores.read_checked(frames.clone(), &mut logs)?;
        let rows = out.chunks_exact_mut(self.emissions.len());
        for ((t, out), logs) in frames.zip(rows).zip(logs.chunks_exact(width)) {
            let next = self.labels.partition_point(|label| label.frames.end <= t);
            let label = self
                .labels
                .get(next)
                .filter(|label| label.frames.start <= t);
            for (state, (out, &emission)) in out.iter_mut().zip(&self.emissions).enumerate() {
                let allowed = label.is_none_or(|label| label.states.contains(&StateId::new(state)));
                *out = if allowed {
                    logs[emission]
                } else {
                    f64::NEG_INFINITY
                };
            }
        }
        Ok(())
    }
}

impl<'a, T: Into<Frames<'a>>> From<T> for Sequence<'a> {
    fn from(frames: T) -> Self {
        Self::new(frames)
    }
}

impl<'a> From<&Sequence<'a>> for Sequence<'a> {
    fn from(sequence: &Self) -> Self {
        sequence.clone()
    }
}
