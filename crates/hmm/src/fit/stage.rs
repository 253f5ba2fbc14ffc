//! What happens on one part of the data: heats among starts, and moves from their leader.

use maybe_rayon::prelude::*;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::effort::{Effort, Heat, MANY_STATES};
use super::field::Field;
use super::moves::{Move, Moves};
use super::part::RARE;
use super::race::Race;
use super::runner::{Runner, SAME};
use super::start::{Features, Start};
use crate::model::split;
use crate::{Dynamics, Model, Parameters, Result, Sequence, Trainable, Update};

/// A run has converged, for the purpose of the race, when an update gains so many nats.
const RACE_GAIN: f64 = SAME / 10.0;

pub(super) struct Stage<'a, D, E> {
    pub race: &'a Race<'a, D, E>,
    pub data: &'a [Sequence<'a>],
    pub effort: Effort,
}

impl<D: Dynamics, E: Trainable + Parameters + Clone + Send> Stage<'_, D, E> {
    pub fn frames(&self) -> usize {
        Sequence::frames_in(self.data)
    }

    /// Each stage has random numbers of its own, and so has each `stream`.
    fn rng(&self, stream: usize) -> Xoshiro256PlusPlus {
        let stream = (stream as u64).rotate_right(16) ^ (self.frames() as u64).rotate_left(20);
        Xoshiro256PlusPlus::seed_from_u64(self.race.fitting.seed ^ stream)
    }

    pub fn features(&self) -> Result<Features<'_>> {
        let covariates = self.race.given.dynamics.covariate_count();
        Features::new(
            self.data
                .iter()
                .map(|one| split(&one.frames, covariates).0)
                .collect(),
        )
    }

    pub fn climb(&self, field: &mut Field<D, E>, updates: usize) {
        let training = self
            .race
            .training(updates, RACE_GAIN / self.frames() as f64);
        field.climb(&|runner| runner.climb(self.data, &training));
    }

    pub fn moves(&self, model: &Model<D, E>) -> Result<Moves> {
        Moves::new(model, self.data, &self.features()?, &mut self.rng(0))
    }

    /// Enters so many starts that are made from the data.
    pub fn enter_starts(&self, field: &mut Field<D, E>, starts: usize) -> Result<()> {
        let (features, given) = (self.features()?, self.race.given);
        let options = self.race.training(0, 0.0).emissions;
        let start = |number: usize| {
            let (count, rng) = (given.emissions.count(), &mut self.rng(number + 1));
            let mut start = Start::new(&features, count, number, rng)?;
            // Starts number their states from the lowest up, which a constraint need not.
            if !given.constraints.ties.is_empty() && number > 0 {
                let mut states = Vec::from_iter(0..count);
                states.shuffle(rng);
                start
                    .labels
                    .iter_mut()
                    .for_each(|label| *label = states[*label]);
            }
            start.avoid(&features, &self.race.forbidden, count, 0.0, rng);
            let model = start.model(given, &features, &options)?;
            Ok(Runner::new(model, vec![(number + 1, 0.0)]))
        };
        field.enter((0..starts).into_par_iter().map(start).collect());
        Ok(())
    }

    /// Races the field, and keeps its distinct leaders.
    pub fn run_heats(&self, field: &mut Field<D, E>) {
        let (
            entrants,
            Effort {
                heats, finalists, ..
            },
        ) = (field.runners.len() as f64, self.effort);
        field.scale = self.race.frames as f64 / self.frames() as f64;
        // A lone runner has nobody to be compared with on the way.
        let skipped = if entrants > 1.0 { 0 } else { heats.len() - 1 };
        for &Heat {
            updates,
            share,
            margins,
        } in &heats[skipped..]
        {
            self.climb(field, updates);
            field.judge_collapse();
            field.cut(
                finalists.max((share * entrants) as usize),
                margins * self.race.margin,
            );
        }
    }

    /// Tries moves from the leader until they stop gaining. It says whether the leader is in doubt,
    /// because one did or because a state is rare. Without `splits`, it only renumbers the states.
    pub fn improve(&self, field: &mut Field<D, E>, splits: bool) -> Result<bool> {
        let (count, effort, margin) = (
            self.race.given.emissions.count(),
            self.effort,
            self.race.margin,
        );
        if count < 2 || field.runners.is_empty() {
            return Ok(false);
        }
        let (features, rng) = (self.features()?, &mut self.rng(0));
        let (mut failures, mut gained, mut has_rare) = (0, false, false);
        for _ in 0..count + effort.patience {
            let leader = &field.runners[0];
            let Ok(moves) = Moves::new(&leader.model, self.data, &features, rng) else {
                break;
            };
            has_rare = moves.least_frames() < RARE;
            let [chosen, drawn] = if splits { effort.moves } else { [0; 2] };
            let mut tried = moves.choose(chosen, 2.0 * failures as f64, rng);
            tried.extend((0..drawn).map(|_| moves.draw(&features, rng)));
            let mut rivals = field.without_runners();
            rivals.enter(self.rivals(&leader.model, tried, moves.labels, &features, rng));

            let (before, was_spurious) = (leader.height(), field.is_spurious(leader));
            for (index, heat) in effort.heats.iter().enumerate() {
                self.climb(&mut rivals, heat.updates);
                let is_near = |rival: &Runner<_, _>| {
                    rival.prospect() > before - heat.margins.min(2.0) * margin
                };
                rivals
                    .runners
                    .retain(|rival| was_spurious || is_near(rival));
                if index + 1 < effort.heats.len() {
                    rivals.cut(effort.finalists - 1 + failures, f64::INFINITY);
                }
            }
            let wins = |rival: &Runner<_, _>| was_spurious || rival.height() > before + SAME;
            field
                .runners
                .extend(rivals.runners.into_iter().filter(wins));
            field.sort();
            let gain = field.runners[0].height() - before;
            field.cut(
                effort.finalists,
                effort.heats[effort.heats.len() - 1].margins * margin,
            );
            failures = if gain > effort.worthwhile * margin {
                0
            } else {
                failures + 1
            };
            gained |= failures == 0;
            // Among many states, one fault that was mended suggests more.
            if failures >= effort.patience + usize::from(gained && count > MANY_STATES) {
                break;
            }
        }
        Ok(gained || has_rare)
    }

    /// The models that some moves make of the leader, whose frames have these labels.
    fn rivals(
        &self,
        leader: &Model<D, E>,
        moves: Vec<Move>,
        labels: Vec<usize>,
        features: &Features<'_>,
        rng: &mut Xoshiro256PlusPlus,
    ) -> Vec<Result<Runner<D, E>>> {
        // What the leader has ruled out by itself must be open to its rivals.
        let leader = &self.race.softened(leader.clone());
        let (count, mut starts) = (leader.emissions.count(), Vec::new());
        for Move { labels, changed } in moves {
            let (row, afresh) = (rng.random_range(0..features.ranks.nrows()), rng.random());
            let frozen = Vec::from_iter((0..count).filter(|state| !changed.contains(state)));
            starts.push((
                Start {
                    row,
                    afresh,
                    ..Start::of(labels, 0.01)
                },
                frozen,
            ));
        }
        // The leader never takes a forbidden switch, however much the data asks for it.
        let mut renumbered = Start::of(labels, 0.0);
        if renumbered.avoid(features, &self.race.forbidden, count, 0.5, rng) {
            starts.push((renumbered, Vec::new()));
        }
        let rival = |(start, frozen): (Start, Vec<usize>)| {
            let options = Update {
                frozen,
                ..self.race.training(0, 0.0).emissions
            };
            let model = start.model(leader, features, &options)?;
            Ok(Runner::new(model, Vec::new()))
        };
        starts.into_par_iter().map(rival).collect()
    }
}
