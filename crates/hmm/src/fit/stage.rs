//! One stage of the race, on one part of the data: rounds among the starts, and then moves from the
//! best.

use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::effort::{Effort, MANY_STATES};
use super::moves::{Move, Moves};
use super::part::RARE_STATE_FRAMES;
use super::pool::Pool;
use super::problem::Problem;
use super::run::{Run, SAME_MAXIMUM};
use super::start::{Features, Start};
use crate::model::split;
use crate::{Dynamics, Model, Parameters, Result, Sequence, Trainable, Update, parallel};

/// During the race, a run counts as converged when an update gains less than this many nats.
const RACE_GAIN: f64 = SAME_MAXIMUM / 10.0;

pub(super) struct Stage<'a, D, E> {
    pub problem: &'a Problem<'a, D, E>,
    pub data: &'a [Sequence<'a>],
    pub effort: Effort,
}

impl<D: Dynamics, E: Trainable + Parameters + Clone + Send> Stage<'_, D, E> {
    fn frames(&self) -> usize {
        Sequence::frames_in(self.data)
    }

    /// A generator that depends only on the seed, the stage and `stream`, and so not on the
    /// threads.
    fn rng(&self, stream: usize) -> Xoshiro256PlusPlus {
        let stream = (stream as u64).rotate_right(16) ^ (self.frames() as u64).rotate_left(20);
        Xoshiro256PlusPlus::seed_from_u64(self.problem.fitting.seed ^ stream)
    }

    pub fn features(&self) -> Result<Features<'_>> {
        let covariates = self.problem.given.dynamics.covariate_count();
        let emitted = self.data.iter().map(|one| split(&one.frames, covariates).0);
        Features::new(emitted.collect())
    }

    pub fn climb(&self, pool: &mut Pool<D, E>, updates: usize) {
        let training = self
            .problem
            .training(updates, RACE_GAIN / self.frames() as f64);
        pool.climb(&|run| run.climb(self.data, &training));
    }

    pub fn moves(&self, model: &Model<D, E>) -> Result<Moves> {
        Moves::new(model, self.data, &self.features()?, &mut self.rng(0))
    }

    /// Adds this many runs to the pool, each from a start that is made from the data.
    pub fn enter_starts(&self, pool: &mut Pool<D, E>, starts: usize) -> Result<()> {
        let (features, given) = (self.features()?, self.problem.given);
        let options = self.problem.training(0, 0.0).emissions;
        let start = |number: usize| {
            let (count, rng) = (given.emissions.count(), &mut self.rng(number + 1));
            let mut start = Start::new(&features, count, number, rng)?;
            // A start numbers its states from the lowest values up, but a constraint on state 0 may be
            // meant for any of them.
            if !given.constraints.ties.is_empty() && number > 0 {
                let mut states = Vec::from_iter(0..count);
                states.shuffle(rng);
                start.renumber(&states);
            }
            start.avoid_forbidden(&features, &self.problem.forbidden, count, 0.0, rng);
            let model = start.model(given, &features, &options)?;
            Ok(Run::new(model, vec![(number + 1, 0.0)]))
        };
        pool.enter(parallel::map(Vec::from_iter(0..starts), &start));
        Ok(())
    }

    /// Runs the rounds of this stage, which leave the best distinct runs in the pool.
    pub fn run_rounds(&self, pool: &mut Pool<D, E>) {
        let (entrants, rounds) = (pool.runs.len() as f64, self.effort.rounds);
        pool.scale = self.problem.frames as f64 / self.frames() as f64;
        // A single run has nothing to be pruned against, so it takes only the last round.
        let skipped = if entrants > 1.0 { 0 } else { rounds.len() - 1 };
        for round in &rounds[skipped..] {
            self.climb(pool, round.updates);
            pool.judge_collapse();
            let survivors = self.effort.finalists.max((round.share * entrants) as usize);
            pool.prune(survivors, round.margins * self.problem.margin);
        }
    }

    /// Tries moves from the leader until they stop gaining. Without `tries_splits`, it only tries
    /// to renumber the states.
    ///
    /// Returns whether the leader is still in doubt, because a move improved it or one of its
    /// states is rare.
    pub fn improve(&self, pool: &mut Pool<D, E>, tries_splits: bool) -> Result<bool> {
        let (effort, margin) = (self.effort, self.problem.margin);
        let count = self.problem.given.emissions.count();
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
            has_rare = moves.least_frames() < RARE_STATE_FRAMES;
            let [chosen, drawn] = if tries_splits { effort.moves } else { [0; 2] };
            let mut tried = moves.choose(chosen, 2.0 * failures as f64, rng);
            tried.extend((0..drawn).map(|_| moves.draw(&features, rng)));
            let mut rivals = pool.without_runs();
            rivals.enter(self.rivals(&leader.model, tried, moves.labels, &features, rng));

            let (before, was_spurious) = (leader.log_likelihood(), pool.is_spurious(leader));
            for (index, round) in effort.rounds.iter().enumerate() {
                self.climb(&mut rivals, round.updates);
                // With many states, a move that is going to win has almost caught up by the second round.
                let margins = if index > 0 && count > MANY_STATES {
                    0.5
                } else {
                    2.0
                };
                let least = before - round.margins.min(margins) * margin;
                let is_near = |rival: &Run<_, _>| rival.projected_log_likelihood() > least;
                rivals.runs.retain(|rival| was_spurious || is_near(rival));
                if index + 1 < effort.rounds.len() {
                    rivals.prune(effort.finalists - 1 + failures, f64::INFINITY);
                }
            }
            let wins =
                |rival: &Run<_, _>| was_spurious || rival.log_likelihood() > before + SAME_MAXIMUM;
            pool.runs.extend(rivals.runs.into_iter().filter(wins));
            pool.sort();
            let gain = pool.runs[0].log_likelihood() - before;
            let last_round = effort.rounds[effort.rounds.len() - 1];
            pool.prune(effort.finalists, last_round.margins * margin);
            let has_gained = gain > effort.min_gain * margin;
            failures = if has_gained { 0 } else { failures + 1 };
            gained |= has_gained;
            // With many states, one successful move makes another likely, so one more batch is
            // tried.
            if failures >= effort.patience + usize::from(gained && count > MANY_STATES) {
                break;
            }
        }
        Ok(gained || has_rare)
    }

    /// A run for each move from the leader. `labels` are the leader's likeliest emissions.
    fn rivals(
        &self,
        leader: &Model<D, E>,
        moves: Vec<Move>,
        labels: Vec<usize>,
        features: &Features<'_>,
        rng: &mut Xoshiro256PlusPlus,
    ) -> Vec<Result<Run<D, E>>> {
        // A probability that the leader has trained to 0 must be able to grow again after a move.
        let leader = &self.problem.with_pseudo_counts(leader.clone());
        let (count, mut starts) = (leader.emissions.count(), Vec::new());
        for Move { labels, changed } in moves {
            let mut start = Start::of(labels, 0.01);
            start.row = rng.random_range(0..features.ranks.nrows());
            start.resets_durations = rng.random();
            let frozen = Vec::from_iter((0..count).filter(|state| !changed.contains(state)));
            starts.push((start, frozen));
        }
        // The leader's states may be numbered so that a forbidden switch is one that the data needs.
        let mut renumbered = Start::of(labels, 0.0);
        if renumbered.avoid_forbidden(features, &self.problem.forbidden, count, 0.5, rng) {
            starts.push((renumbered, Vec::new()));
        }
        let rival = |(start, frozen): (Start, Vec<usize>)| {
            let options = Update {
                frozen,
                ..self.problem.training(0, 0.0).emissions
            };
            let model = start.model(leader, features, &options)?;
            Ok(Run::new(model, Vec::new()))
        };
        parallel::map(starts, &rival)
    }
}
