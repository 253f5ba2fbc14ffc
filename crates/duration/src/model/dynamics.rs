//! A segment model as the dynamics of a model.

use birdsong_hmm::internal::{Belief, Emit, Input, expected_log, read_all, renumbering};
use birdsong_hmm::rand::Rng;
use birdsong_hmm::{Dynamics, Frames, Homogeneous, SemiMarkov, Topology};
use nalgebra::DMatrix;

use crate::{
    Censoring, Node, Posteriors, Result, SegmentModel, Segmentation, Statistics, Visit, textbook,
};

/// The longest mean duration that a fit starts from. It keeps the stack small for a state that the
/// initial segmentation never leaves, and EM can lengthen it.
const MAX_RESTARTED_MEAN: f64 = 2000.0;

impl Homogeneous for SegmentModel {}

impl SemiMarkov for SegmentModel {}

impl Dynamics for SegmentModel {
    type Given = Self;
    type Path = Segmentation;
    type Draw = Vec<Visit>;
    type Visit = Visit;
    type Posteriors = Posteriors;

    fn check_emissions(&self, count: usize) -> Result<()> {
        crate::blocks::check_width(count, self.emission_count())
    }

    fn sum_paths(&self, input: Input<'_>) -> Result<f64> {
        self.log_likelihood(input.scores)
    }

    fn decode(&self, input: Input<'_>) -> Result<Segmentation> {
        self.viterbi(input.scores)
    }

    fn rank_paths(&self, input: Input<'_>, count: usize) -> Result<Vec<Segmentation>> {
        textbook::best_paths(self, &read_all(input.scores)?, count)
    }

    fn draw_paths(&self, input: Input<'_>, count: usize, seed: u64) -> Result<Vec<Vec<Visit>>> {
        self.sample_paths(&input.scores, count, seed)
    }

    fn smooth(&self, input: Input<'_>) -> Result<Posteriors> {
        self.posteriors(input.scores)
    }

    fn belief(&self) -> Result<Belief> {
        let expansion = self.running_expansion()?;
        let emissions = self.segments().iter().map(|segment| Some(segment.emission));
        Ok(Belief::of_groups(
            expansion.topology,
            expansion.segments,
            emissions.collect(),
        ))
    }

    fn never_ends(&self) -> bool {
        self.is_open_ended()
    }

    fn simulate(
        &self,
        covariates: Frames<'_>,
        rng: &mut dyn Rng,
        emit: &mut Emit<'_>,
    ) -> Result<Vec<Visit>> {
        let visits = self.sample_visits(covariates.ncols(), rng)?;
        for visit in &visits {
            let emission = self.segments()[visit.segment].emission;
            (visit.start..visit.end).try_for_each(|_| emit(emission, rng))?;
        }
        Ok(visits)
    }

    /// An excerpt would begin inside a visit.
    fn allows_excerpts(&self) -> bool {
        false
    }

    fn restarted(&self, switches: &DMatrix<f64>, afresh: bool) -> Result<Self> {
        let model = self
            .parts_with_chain(&self.embedded_chain()?.restarted(switches, false)?)
            .build()?;
        if !afresh {
            return Ok(model);
        }
        model.with_durations(|index, duration| {
            let emission = model.segments()[index].emission;
            let counts = switches.row(emission);
            let mean = counts.sum() / (counts.sum() - counts[emission]);
            Ok(duration
                .restarted(mean.min(MAX_RESTARTED_MEAN))
                .unwrap_or_else(|_| duration.clone()))
        })
    }

    /// Each segment becomes a state with a self-loop. That needs each segment to have an emission
    /// of its own, and a model whose sequences may end anywhere.
    fn plain_hmm(&self) -> Option<Topology> {
        let (count, segments) = (self.segments().len(), self.segments().iter());
        let is_untied = segments.map(|segment| segment.emission).eq(0..count);
        (is_untied && count > 1 && self.is_open_ended() && self.censoring().last).then_some(())?;
        let switches = (self.transition_matrix().ok()? + DMatrix::identity(count, count)) / 2.0;
        let rows = Vec::from_iter(
            switches
                .row_iter()
                .map(|row| Vec::from_iter(row.iter().copied())),
        );
        Topology::from_rows(&self.initial_probabilities().ok()?, &rows).ok()
    }

    fn expected_log_probability(&self, counts: &Statistics, other: &Self) -> Option<f64> {
        let arcs = expected_log(&counts.arcs, other.arcs().iter().map(|arc| arc.probability));
        let segments = other.segments().iter().zip(&counts.durations);
        let durations = segments.map(|(segment, counts)| segment.duration.log_likelihood(counts));
        Some(arcs + durations.sum::<Option<f64>>()?)
    }

    /// The first visit is censored, and each segment starts with its long-run share of the frames.
    fn stationary(&self) -> Result<Self> {
        let chain = self
            .embedded_chain()?
            .started_in(self.stationary_distribution()?)?;
        let mut parts = self.parts_with_chain(&chain);
        parts.censoring = Some(Censoring {
            first: true,
            ..self.censoring()
        });
        parts.build()
    }

    fn reordered(&self, order: &[usize]) -> Result<Self> {
        let emissions =
            Vec::from_iter(self.segments().iter().map(|segment| Some(segment.emission)));
        let ([new_emissions, places], mut parts) =
            (renumbering(&emissions, order), self.parts.clone());
        for (segment, &place) in self.segments().iter().zip(&places) {
            parts.segments[place] = segment.clone();
            parts.segments[place].emission = new_emissions[segment.emission];
        }
        for node in parts
            .arcs
            .iter_mut()
            .flat_map(|arc| [&mut arc.from, &mut arc.to])
        {
            if let Node::Segment(segment) = node {
                *segment = places[*segment];
            }
        }
        parts.arcs.sort_by_key(|arc| (arc.from, arc.to));
        parts.build()
    }
}
