//! Viterbi over segments: the best segmentation, of a whole sequence or of a stream.
//!
//! These are the fast kernels. [`crate::textbook`] has the same algorithm in plain form.

mod censored;
mod choices;
mod compounds;
mod decoder;
mod history;
mod stacks;
mod trellis;

use birdsong_hmm::LogLikelihoods;
use birdsong_hmm::internal::{Scorable, exact_search};
use birdsong_hmm::scaled::LANES;

use censored::CensoredSegment;
use choices::Choices;
use compounds::CompoundSegment;
pub use decoder::Decoder;
use stacks::StackBank;

use crate::duration::Structure;
use crate::lanes::{padded, stacks_and_compounds};
use crate::model::{Direction, Network};
use crate::{Censoring, Error, Result, SegmentModel};

/// One stay in a segment, of one frame or more.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Visit {
    /// The number of the segment.
    pub segment: usize,
    /// Its first frame.
    pub start: u64,
    /// The frame after its last.
    pub end: u64,
}

/// The best path through a model.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Segmentation {
    /// The visits in order, each beginning where the last one ends. Skipped segments are left out.
    pub visits: Vec<Visit>,
    /// The logarithm of the probability of the path and the frames together.
    pub log_probability: f64,
}

impl Segmentation {
    /// The emission of each frame.
    pub(crate) fn emissions(&self, model: &SegmentModel) -> Vec<usize> {
        let frames = |visit: &Visit| {
            let emission = model.segments()[visit.segment].emission;
            (visit.start..visit.end).map(move |_| emission)
        };
        self.visits.iter().flat_map(frames).collect()
    }
}

impl Scorable for Segmentation {
    fn log_probability(&mut self) -> &mut f64 {
        &mut self.log_probability
    }
}

/// A model laid out for the kernels: the stacks' slots come first, then one for each compound.
#[derive(Debug)]
pub(crate) struct Plan {
    banks: Vec<StackBank>,
    compounds: Vec<CompoundSegment>,
    /// The segment in each slot. No path enters an empty one.
    segments: Vec<usize>,
    network: Network<f64>,
    choices: Vec<Choices>,
    emission_count: usize,
    censoring: Censoring,
    /// The data that each segment needs for censoring. It is empty if no visit is censored.
    censored: Vec<CensoredSegment>,
}

impl Plan {
    pub fn new(model: &SegmentModel) -> Self {
        let (segments, structures) = (model.segments(), model.kernel_structures());
        let (stack_segments, compound_segments) = stacks_and_compounds(&structures);
        let (mut stacks, mut compounds) = (Vec::new(), Vec::new());
        for &segment in stack_segments.iter().chain(&compound_segments) {
            let emission = segments[segment].emission;
            match &structures[segment] {
                Structure::Stack(stack) => stacks.push((emission, stack)),
                Structure::Compound(compound) => compounds.push(CompoundSegment::new(
                    emission,
                    *compound,
                    compound_segments.len(),
                )),
            }
        }
        let mut slots = padded(&stack_segments);
        slots.extend(compound_segments.into_iter().map(Some));
        let network = Network::new(model, Direction::Forward, &slots, |log| log);
        let censoring = model.censoring();
        let censored = |(slot, segment): (usize, &Option<usize>)| {
            let segment = segment.filter(|_| censoring.first || censoring.last)?;
            Some(CensoredSegment::new(
                slot,
                segments[segment].emission,
                structures[segment].clone(),
            ))
        };
        Self {
            censoring,
            censored: slots.iter().enumerate().filter_map(censored).collect(),
            banks: stacks.chunks(LANES).map(StackBank::new).collect(),
            compounds,
            segments: slots.iter().map(|slot| slot.unwrap_or(0)).collect(),
            choices: Choices::of(&network),
            network,
            emission_count: model.emission_count(),
        }
    }
}

impl SegmentModel {
    /// The likeliest segments and their boundaries.
    ///
    /// Each visit is weighted by its duration's pmf, however long it is. For CSDM that sums the
    /// paths through the sub-states, which Viterbi on the [expansion](Self::expand) does not. A
    /// censored visit is weighted by the sum over all the lengths that it may have had.
    pub fn viterbi(&self, source: &(impl LogLikelihoods + ?Sized)) -> Result<Segmentation> {
        let search = |source: &dyn LogLikelihoods| Ok([self.best_visits(source)?]);
        exact_search(&source, &search, &|best| best.emissions(self)).map(|[best]| best)
    }

    fn best_visits(&self, source: &dyn LogLikelihoods) -> Result<Segmentation> {
        let (plan, length) = (self.viterbi_plan(), source.frame_count() as u64);
        if length == 0 && !plan.censored.is_empty() {
            return Err(Error::Empty("frames"));
        }
        let mut decoder = Decoder::new(plan.clone(), u64::MAX, Some(length));
        let mut visits = decoder.push(source)?;
        let rest = decoder.finish()?;
        visits.extend(rest.visits);
        Ok(Segmentation { visits, ..rest })
    }

    /// A decoder for a stream, which decides each frame at most `max_delay` frames after it.
    ///
    /// With `u64::MAX` it never forces a decision, and finds what [`viterbi`](Self::viterbi) does,
    /// except in how [`Decoder::finish`] weighs a censored last visit.
    pub fn decoder(&self, max_delay: u64) -> Decoder {
        Decoder::new(self.viterbi_plan().clone(), max_delay, None)
    }
}
