//! A topology as the dynamics of a model.

use nalgebra::DMatrix;
use rand::{Rng, RngExt};

use super::{StateId, Topology};
use crate::belief::Belief;
use crate::model::dynamics::{Dynamics, Emit, Homogeneous};
use crate::model::input::Input;
use crate::train::em::expected_log;
use crate::{Frames, Path, Posteriors, Result, check, infer, vector};

impl Homogeneous for Topology {}

impl Dynamics for Topology {
    type Given = Self;
    type Path = Path;
    type Draw = Path;
    type Visit = StateId;
    type Posteriors = Posteriors;

    fn check_emissions(&self, count: usize) -> Result<()> {
        check::index("emission", self.emission_count() - 1, count)
    }

    fn sum_paths(&self, input: Input<'_>) -> Result<f64> {
        infer::log_likelihood(self, input.scores)
    }

    fn decode(&self, input: Input<'_>) -> Result<Path> {
        infer::viterbi(self, input.scores, &[])
    }

    fn rank_paths(&self, input: Input<'_>, count: usize) -> Result<Vec<Path>> {
        self.best_paths(&input.scores, count)
    }

    fn draw_paths(&self, input: Input<'_>, count: usize, seed: u64) -> Result<Vec<Path>> {
        self.sample_paths(&input.scores, count, seed)
    }

    fn smooth(&self, input: Input<'_>) -> Result<Posteriors> {
        infer::posteriors(self, input.scores)
    }

    fn belief(&self) -> Result<Belief> {
        Ok(Belief::of_states(self.clone()))
    }

    fn never_ends(&self) -> bool {
        self.is_open_ended()
    }

    fn simulate(
        &self,
        covariates: Frames<'_>,
        rng: &mut dyn Rng,
        emit: &mut Emit<'_>,
    ) -> Result<Vec<StateId>> {
        let (mut states, mut state) = (Vec::new(), StateId::START);
        while state != StateId::END && states.len() < covariates.ncols() {
            let out = self.graph.arcs_out(self.graph.node(state));
            let probabilities = out.iter().map(|&arc| self.arcs[arc].probability);
            state = self.arcs[out[vector::pick(probabilities, rng.random())]].to;
            if let Some(emission) = self.emission(state) {
                emit(emission, rng)?;
                states.push(state);
            }
        }
        Ok(states)
    }

    fn allows_excerpts(&self) -> bool {
        let mut states = self.emissions.iter().zip(self.initial_probabilities());
        self.is_open_ended() && states.all(|(emission, first)| emission.is_none() || first > 0.0)
    }

    fn forbidden_switches(&self) -> Vec<(usize, usize)> {
        let count = self.state_count();
        let is_untied = (self.emissions.iter().copied()).eq((0..count).map(Some));
        match is_untied.then(|| self.transition_matrix()) {
            Some(Ok(matrix)) => (0..count * count)
                .map(|cell| (cell / count, cell % count))
                .filter(|&cell| matrix[cell] == 0.0)
                .collect(),
            _ => Vec::new(),
        }
    }

    /// Arcs out of null states become equally likely, and an arc into one counts as its source's
    /// rarest switch. Frozen, tied and impossible arcs stay so.
    fn restarted(&self, switches: &DMatrix<f64>, _afresh: bool) -> Result<Self> {
        let arcs = self.arcs.iter();
        let counts = arcs.map(
            |arc| match (self.emission(arc.from), self.emission(arc.to)) {
                _ if arc.probability == 0.0 => 0.0,
                (Some(from), Some(to)) => switches[(from, to)],
                (Some(from), None) => switches.row(from).min(),
                (None, _) => 1.0,
            },
        );
        self.reestimated(&Vec::from_iter(counts))
    }

    fn expected_log_probability(&self, counts: &Self::Counts, other: &Self) -> Option<f64> {
        let probabilities = other.arcs.iter().map(|arc| arc.probability);
        Some(expected_log(&counts[0], probabilities))
    }

    fn stationary(&self) -> Result<Self> {
        self.started_in(self.stationary_distribution()?)
    }

    fn reordered(&self, order: &[usize]) -> Result<Self> {
        self.renumbered(order)
    }
}
