//! What happens on one part of the data: rounds among starts, and moves from their leader.

use maybe_rayon::prelude::*;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::effort::{Effort, MANY_STATES, Round};
use super::moves::{Move, Moves};
use super::part::RARE;
use super::pool::Pool;
use super::race::Race;
use super::run::{Run, SAME};
use super::start::{Features, Start};
use crate::model::split;
use crate::{Dynamics, Model, Parameters, Result, Sequence, Trainable, Update};

/// During the race, a run counts as converged when an update gains so many nats.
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

    pub fn climb(&self, pool: &mut Pool<D, E>, updates: usize) {
        let training = self
            .race
            .training(updates, RACE_GAIN / self.frames() as f64);
        pool.climb(&|run| run.climb(self.data, &training));
    }

    pub fn moves(&self, model: &Model<D, E>) -> Result<Moves> {
        Moves::new(model, self.data, &self.features()?, &mut self.rng(0))
    }

    /// Enters so many starts that are made from the data.
    pub fn enter_starts(&self, pool: &mut Pool<D, E>, starts: usize) -> Result<()> {
        let (features, given) = (self.features()?, self.race.given);
        let options = self.race.training(0, 0.0).emissions;
        let start = |number: usize| {
            let (count, rng) = (given.emissions.count(), &mut self.rng(number + 1));
            let mut start = Start::new(&features, count, number, rng)?;
            // A start numbers its states from the lowest values up, but a constraint on state 0 may be
            // meant for any of them.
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
            Ok(Run::new(model, vec![(number + 1, 0.0)]))
        };
        pool.enter((0..starts).into_par_iter().map(start).collect());
        Ok(())
    }

    /// Races the pool, and keeps its distinct leaders.
    pub fn run_rounds(&self, pool: &mut Pool<D, E>) {
        let (
            entrants,
            Effort {
                rounds, finalists, ..
            },
        ) = (pool.runs.len() as f64, self.effort);
        pool.scale = self.race.frames as f64 / self.frames() as f64;
        // A single run has nothing to be pruned against, so it takes only the last round.
        let skipped = if entrants > 1.0 { 0 } else { rounds.len() - 1 };
        for &Round {
            updates,
            share,
            margins,
        } in &rounds[skipped..]
        {
            self.climb(pool, updates);
            pool.judge_collapse();
            pool.prune(
                finalists.max((share * entrants) as usize),
                margins * self.race.margin,
            );
        }
    }

    /// Tries moves from the leader until they stop gaining. It says whether the leader is in doubt,
    /// because one did or because a state is rare. Without `splits`, it only renumbers the states.
    pub fn improve(&self, pool: &mut Pool<D, E>, splits: bool) -> Result<bool> {
        let (count, effort, margin) = (
            self.race.given.emissions.count(),
            self.effort,
            self.race.margin,
        );
        if count < 2 || pool.runs.is_empty() {
            return Ok(false);
        }
        let (features, rng) = (self.features()?, &mut self.rng(0));
        let (mut failures, mut gained, mut has_rare) = (0, false, false);
        for _ in 0..count + effort.patience {
            let leader = &pool.runs[0];
            let Ok(moves) = Moves::new(&leader.model, self.data, &features, rng) else {
                break;
            };
            has_rare = moves.least_frames() < RARE;
            let [chosen, drawn] = if splits { effort.moves } else { [0; 2] };
            let mut tried = moves.choose(chosen, 2.0 * failures as f64, rng);
            tried.extend((0..drawn).map(|_| moves.draw(&features, rng)));
            let mut rivals = pool.without_runs();
            rivals.enter(self.rivals(&leader.model, tried, moves.labels, &features, rng));

            let (before, was_spurious) = (leader.log_likelihood(), pool.is_spurious(leader));
            for (index, round) in effort.rounds.iter().enumerate() {
                self.climb(&mut rivals, round.updates);
                let is_near = |rival: &Run<_, _>| {
                    rival.projected_log_likelihood() > before - round.margins.min(2.0) * margin
                };
                rivals.runs.retain(|rival| was_spurious || is_near(rival));
                if index + 1 < effort.rounds.len() {
                    rivals.prune(effort.finalists - 1 + failures, f64::INFINITY);
                }
            }
            let wins = |rival: &Run<_, _>| was_spurious || rival.log_likelihood() > before + SAME;
            pool.runs.extend(rivals.runs.into_iter().filter(wins));
            pool.sort();
            let gain = pool.runs[0].log_likelihood() - before;
            pool.prune(
                effort.finalists,
                effort.rounds[effort.rounds.len() - 1].margins * margin,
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
    ) -> Vec<Result<Run<D, E>>> {
        // A probability that the leader has trained to 0 must be able to grow again after a move.
        let leader = &self.race.with_pseudo_counts(leader.clone());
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
        // The leader's states may be numbered so that a forbidden switch is one that the data needs.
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
            Ok(Run::new(model, Vec::new()))
        };
        starts.into_par_iter().map(rival).collect()
    }
}
