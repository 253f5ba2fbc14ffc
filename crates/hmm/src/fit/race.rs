//! The search for the highest maximum of the likelihood.
//!
//! EM only finds a local maximum, so it is run from many starts. To make that cheap they are raced,
//! as in successive halving:
//!
//! 1. Each start becomes a [`Run`] of EM on a small [`Part`] of the data.
//! 2. The [`Pool`] of runs is pruned in rounds. Those far behind are dropped, and those that have
//!    reached the same likelihood are joined.
//! 3. The best run, the leader, tries [`moves`](super::moves) that merge two of its states and
//!    split another.
//! 4. The runs that are left go on to a larger part. If the starts did not agree, new ones join them.
//! 5. The last few are run to convergence on all the data.

use super::effort::Effort;
use super::part::{Part, stuck_sensor};
use super::pool::Pool;
use super::problem::Problem;
use super::run::Run;
use super::stage::Stage;
use super::start::Start;
use crate::{
    Dynamics, Error, Hmm, Model, Parameters, Result, Sequence, Topology, Trainable, Update,
};

/// Each part is this many times larger than the one before.
const GROWTH: usize = 8;
/// If this many starts agree on the leader, and no move beats it, the search is over.
const QUORUM: usize = 3;
/// New starts are raced on a larger part only if its frames × parameters are within this, which
/// takes about a second.
const MAX_CAREFUL_WORK: usize = 1_500_000;
/// Moves need sorted frames, so they are tried on at most this many.
const MAX_MOVE_FRAMES: usize = 1 << 18;
/// If a plain HMM of the same states has one clear maximum, only this many starts also run in the
/// semi-Markov model itself.
const DIRECT_STARTS: usize = 3;
/// How many dropped runs are tried in turn if the winner fails or collapses on all the data.
const RESERVES: usize = 4;

impl<D: Dynamics, E: Trainable + Parameters + Clone + Send> Problem<'_, D, E> {
    fn stage<'b>(
        &'b self,
        data: &'b [Sequence<'b>],
        effort: fn(usize) -> Effort,
    ) -> Stage<'b, D, E> {
        let effort = if self.is_short() {
            Effort::thorough
        } else {
            effort
        };
        Stage {
            problem: self,
            data,
            effort: effort(self.given.emissions.count()),
        }
    }

    /// A pool with one run, which starts from the given model.
    fn pool(&self) -> Pool<D, E> {
        let floors = &self.fitting.variance_floors;
        let mut pool = Pool::new(!floors.is_empty() && floors.iter().all(|&floor| floor > 0.0));
        pool.runs.push(Run::new(self.given.clone(), vec![(0, 0.0)]));
        pool
    }

    fn score(&self, model: &Model<D, E>) -> f64 {
        (model.total_log_likelihood(self.whole)).unwrap_or(f64::NEG_INFINITY)
    }

    /// The best run, converged on all the data.
    pub fn race(&self) -> Result<Run<D, E>> {
        // The plain HMM would not keep fixed and shared parameters.
        let plain_hmm =
            (self.given.dynamics.plain_hmm()).filter(|_| self.given.constraints.ties.is_empty());
        let mut pool = match (self.fitting.starts, plain_hmm) {
            (0, _) => self.pool(),
            (_, Some(plain_hmm)) => self.search_by_plain_hmm(plain_hmm)?,
            (_, None) => self.search(true)?,
        };
        let training = self.training(usize::MAX, 0.0);
        let finish = |pool: &mut Pool<D, E>| {
            // Where it is cheap, the others are finished too, since a close one may yet overtake.
            let is_cheap = self.frames * self.parameters <= MAX_CAREFUL_WORK / 4;
            if pool.runs.len() > 1 {
                pool.prune(if is_cheap { usize::MAX } else { 1 }, self.margin / 2.0);
            }
            pool.resume();
            pool.climb(&|run| run.finish(self.whole, &training));
        };
        finish(&mut pool);
        if self.fitting.starts > 0 && !self.is_short() {
            if pool.runs.is_empty() {
                // Every run failed: a model fitted to a part may give other frames probability 0.
                pool = self.search(false)?;
                finish(&mut pool);
            }
            // The given model may have lost a rare state on a part. If it was close to the best
            // before any training, it is also run on all the data.
            if self.score(self.given) > pool.best() - 4.0 * self.margin {
                pool.runs.extend(self.pool().runs);
                pool.climb(&|run| run.finish(self.whole, &training));
            }
        }
        for _ in 0..RESERVES {
            let has_failed = pool.runs.first().is_none_or(|run| pool.is_spurious(run));
            if has_failed && let Some(model) = pool.reserve.pop() {
                let model = self.with_pseudo_counts(model);
                pool.runs.push(Run::new(model, Vec::new()));
                pool.climb(&|run| run.finish(self.whole, &training));
            }
        }
        pool.prune(1, 0.0);
        pool.runs
            .pop()
            .ok_or(pool.error.unwrap_or(Error::Empty("starts")))
    }

    /// The best distinct runs, ready to be finished on all the data. Unless `in_parts`, all the
    /// data is used from the start.
    fn search(&self, in_parts: bool) -> Result<Pool<D, E>> {
        let (dynamics, emissions) = (&self.given.dynamics, &self.given.emissions);
        let covariates = dynamics.covariate_count();
        let part_of = |size: usize| {
            let is_worthwhile = in_parts && 2 * size < self.frames;
            let part =
                is_worthwhile.then(|| Part::new(self.whole, size, dynamics.allows_excerpts()));
            part.filter(|part| 2 * part.frames() < self.frames)
        };
        let data_of = |part: &Option<Part>| {
            part.as_ref()
                .map_or_else(|| self.whole.to_vec(), |part| part.of(self.whole))
        };
        let (mut size, mut part, mut pool) = (self.part_size, part_of(self.part_size), self.pool());
        if let Some(part) = &mut part {
            // A stuck sensor makes a variance collapse for a real reason. Too few starts would find
            // it on a part for the majority rule of `Pool::judge_collapse` to see that.
            if let Some(stuck) = stuck_sensor(self.whole, emissions.dimensions()) {
                part.add(self.whole, [stuck]);
                pool.accept_collapse();
            }
            // Every emission is fitted to the whole part, so the frames that they explain worst are
            // its outliers.
            let (data, uniform) = (part.of(self.whole), Start::of(vec![0; part.frames()], 1.0));
            let stage = self.stage(&data, Effort::quick);
            if let Ok(pooled) = uniform.emissions(emissions, &stage.features()?, &Update::default())
            {
                part.add_worst(self.whole, &pooled, covariates);
            }
        }
        let data = data_of(&part);
        let stage = self.stage(&data, Effort::quick);
        stage.enter_starts(&mut pool, self.fitting.starts)?;
        stage.run_rounds(&mut pool);

        // The leader is contested until enough starts agree on it and no move improves it.
        let (mut is_contested, mut restarts_failed) = (true, false);
        while let Some(leader) = pool.runs.first() {
            if let Some(part) = part.as_mut().filter(|_| is_contested) {
                part.add_worst(self.whole, &leader.model.emissions, covariates);
            }
            let (data, is_first) = (data_of(&part), size == self.part_size);
            let frames = Sequence::frames_in(&data);
            let races_again = is_contested
                && !is_first
                && !restarts_failed
                && frames * self.parameters <= MAX_CAREFUL_WORK;
            let tries_moves = (is_contested || !self.forbidden.is_empty())
                && (is_first || frames <= MAX_MOVE_FRAMES);
            let effort = match (is_first, races_again) {
                (true, _) => Effort::quick,
                (_, true) => Effort::careful,
                _ => Effort::sparing,
            };
            let stage = self.stage(&data, effort);
            let mut to_beat = f64::NEG_INFINITY;
            if part.is_some() || !is_first {
                self.add_pseudo_counts(&mut pool);
                if races_again {
                    stage.climb(&mut pool, stage.effort.rounds[0].updates);
                    to_beat = pool.best() + self.margin;
                    // The new starts take over the numbers of the old. Number 0 is the given model.
                    for run in &mut pool.runs {
                        run.starts.retain(|start| start.0 == 0);
                    }
                    stage.enter_starts(&mut pool, self.fitting.starts)?;
                }
                // A single run needs no rounds on all the data, because it is about to be finished there.
                if part.is_some() || tries_moves || pool.runs.len() > 1 {
                    stage.run_rounds(&mut pool);
                }
            }
            if tries_moves {
                let in_doubt = stage.improve(&mut pool, is_contested)?;
                // A leader with no rival left needs fewer starts to agree, and none once it has
                // also led on a larger part.
                let needed = match (pool.runs.len(), is_first) {
                    (1, true) => QUORUM - 1,
                    (1, false) => 0,
                    _ => QUORUM,
                };
                is_contested = in_doubt || pool.agreed() < needed;
            }
            // If new starts gained less than the margin, the maxima differ only in how they fit noise, as
            // when there are too many states. More starts would not help.
            restarts_failed |= pool.best() < to_beat;
            if part.is_none() {
                break;
            }
            size *= GROWTH;
            let outliers = part.map(|part| part.outliers).unwrap_or_default();
            // An uncontested leader skips a part that is not much smaller than all the data.
            part = part_of(size).filter(|_| is_contested || GROWTH * size <= self.frames);
            if let Some(part) = &mut part {
                part.add(self.whole, outliers);
            }
        }
        Ok(pool)
    }

    /// As [`search`](Self::search), for a semi-Markov model. The starts are first raced in a plain
    /// HMM over the same emissions, which is far cheaper, and its best runs join those of the model
    /// itself.
    fn search_by_plain_hmm(&self, plain_hmm: Topology) -> Result<Pool<D, E>> {
        let plain_hmm = Hmm::new(plain_hmm, self.given.emissions.clone())?;
        let plain = Problem::new(&plain_hmm, self.whole, self.fitting)?;
        let found = plain.search(true)?;
        // The result is clear if there is one leader, whose emissions tell its states apart.
        let is_clear = !self.is_short()
            && matches!(&found.runs[..], [leader] if plain.has_distinct_states(&leader.model));
        let (mut pool, mut guided) = (self.pool(), self.pool().without_runs());
        let restarted = |Run { model, starts, .. }: Run<Topology, E>| {
            let mut switches = model.dynamics.transition_matrix()?;
            switches.add_scalar_mut(0.1 / (switches.nrows() * self.frames) as f64);
            let dynamics = self.given.dynamics.restarted(&switches, true)?;
            let model = self.given.with_parts(dynamics, model.emissions);
            Ok(Run::new(model, starts))
        };
        guided.enter(found.runs.into_iter().map(restarted).collect());

        // An excerpt would begin in the middle of a visit, so the part takes the beginning of each
        // sequence.
        let size = if is_clear {
            self.part_size
        } else {
            2 * self.part_size
        };
        let beginnings = self
            .whole
            .iter()
            .map(|one| one.frames.columns(0, one.frames.ncols().min(size)));
        let beginnings = Vec::from_iter(beginnings.map(Sequence::new));
        let data = Part::new(&beginnings, size, false).of(&beginnings);
        let (effort, starts): (fn(usize) -> Effort, _) = match is_clear {
            true => (Effort::quick, self.fitting.starts.min(DIRECT_STARTS)),
            false => (Effort::careful, self.fitting.starts),
        };
        let stage = self.stage(&data, effort);
        for leader in &mut guided.runs {
            let mut alone = pool.without_runs();
            alone.runs.push(Run::new(leader.model.clone(), Vec::new()));
            stage.climb(&mut alone, stage.effort.rounds[0].updates);
            // The run from the plain HMM takes only the trained dynamics. Its emissions have seen
            // all the data, while the beginnings may lack a state.
            if let Some(run) = alone.runs.pop() {
                leader.model.dynamics = run.model.dynamics.clone();
                pool.runs.push(run);
            }
        }
        stage.enter_starts(&mut pool, starts)?;
        stage.run_rounds(&mut pool);
        if !is_clear {
            stage.improve(&mut pool, true)?;
        }
        if self.is_short() {
            return Ok(pool);
        }
        self.add_pseudo_counts(&mut pool);
        self.add_pseudo_counts(&mut guided);
        if let (true, Some(best)) = (is_clear, guided.runs.first()) {
            let threshold = self.score(&best.model) + self.margin;
            pool.runs.retain(|run| self.score(&run.model) > threshold);
        }
        pool.runs.extend(guided.runs);
        if pool.runs.len() > 1 {
            self.stage(self.whole, Effort::sparing)
                .run_rounds(&mut pool);
        }
        Ok(pool)
    }

    /// Whether the emissions alone tell every state from every other, on a part of the data.
    fn has_distinct_states(&self, model: &Model<D, E>) -> bool {
        let may_cut = self.given.dynamics.allows_excerpts();
        let data = Part::new(self.whole, self.part_size, may_cut).of(self.whole);
        let stage = self.stage(&data, Effort::quick);
        let moves = stage.moves(&self.with_pseudo_counts(model.clone()));
        moves.is_ok_and(|moves| moves.states_are_distinct(self.margin))
    }

    /// Restarts every run with pseudo-counts, since more data may hold outcomes that a part did
    /// not.
    fn add_pseudo_counts(&self, pool: &mut Pool<D, E>) {
        let runs = std::mem::take(&mut pool.runs).into_iter();
        pool.runs
            .extend(runs.map(|run| Run::new(self.with_pseudo_counts(run.model), run.starts)));
    }
}
