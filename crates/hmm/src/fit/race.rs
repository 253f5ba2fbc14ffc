//! The search for the highest maximum of the likelihood.
//!
//! EM only finds a local maximum, so it is run from many starts. To make that cheap, they *race*:
//!
//! 1. Each start becomes a [`Run`] of EM on a small [`Part`] of the data.
//! 2. The [`Pool`] of runs is pruned in rounds. Those far behind are dropped, and those that have
//!    reached the same likelihood are joined.
//! 3. The best run tries [`moves`](super::moves), which merge two of its states and split another.
//! 4. The runs that are left go on to a larger part. If the starts did not agree, new ones join them.
//! 5. The last few are run to convergence on all the data.

use super::effort::Effort;
use super::part::{Part, stuck_sensor};
use super::pool::Pool;
use super::run::Run;
use super::stage::Stage;
use super::start::Start;
use crate::parameters;
use crate::{
    DurationTraining, Dynamics, Error, Fitting, Hmm, Model, Parameters, Result, Sequence, Topology,
    Trainable, Training, Update,
};

/// The least size of a part. Data of up to twice its size is short.
const MIN_PART: usize = 1024;
/// Each part is so many times larger than the one before.
const GROWTH: usize = 8;
/// If so many starts agree on the leader, and no move beats it, the search is over.
const QUORUM: usize = 3;
/// Starts race again while frames × parameters are within this, which takes about a second.
const MAX_CAREFUL_WORK: usize = 1_500_000;
/// Moves are tried on up to so many frames, which they have to sort.
const MAX_MOVE_FRAMES: usize = 1 << 18;
/// If a plain HMM of the same states has one clear maximum, only so many starts also run in the
/// semi-Markov model itself.
const DIRECT_STARTS: usize = 3;
/// How many dropped runs are tried in turn if the winner fails or collapses on all the data.
const RESERVES: usize = 4;
/// Before more data is met, each possible outcome gains about so many counts on the first part.
/// EM is slow to bring back an arc that it has all but ruled out.
const PSEUDO_COUNT: f64 = 0.2;

pub(super) struct Race<'a, D, E> {
    pub given: &'a Model<D, E>,
    whole: &'a [Sequence<'a>],
    pub fitting: &'a Fitting,
    pub frames: usize,
    parameters: usize,
    /// The frames in the first part.
    size: usize,
    /// A run that is up to so many nats behind on a part could still lead on more data.
    pub margin: f64,
    /// The pairs of emissions of which the second cannot follow the first.
    pub forbidden: Vec<(usize, usize)>,
}

impl<'a, D: Dynamics, E: Trainable + Parameters + Clone + Send> Race<'a, D, E> {
    pub fn new(
        given: &'a Model<D, E>,
        whole: &'a [Sequence<'a>],
        fitting: &'a Fitting,
    ) -> Result<Self> {
        let (parameters, dynamics) = (parameters::all(given)?.len(), &given.dynamics);
        // Where the first state is fixed, the order of the states has a meaning.
        let forbidden = dynamics
            .allows_excerpts()
            .then(|| dynamics.forbidden_switches());
        Ok(Self {
            given,
            whole,
            fitting,
            frames: Sequence::frames_in(whole),
            parameters,
            size: MIN_PART
                .max(128 * given.emissions.count())
                .max(2 * parameters),
            margin: 4.0 + 2.0 * (parameters as f64).sqrt(),
            forbidden: forbidden.unwrap_or_default(),
        })
    }

    fn is_short(&self) -> bool {
        self.frames <= 2 * self.size
    }

    pub fn training(&self, max_iterations: usize, tolerance: f64) -> Training {
        let variance_floors = self.fitting.variance_floors.clone();
        Training {
            max_iterations: max_iterations.min(self.fitting.max_iterations),
            tolerance: tolerance.max(self.fitting.tolerance),
            emissions: Update {
                variance_floors,
                ..Update::default()
            },
            durations: DurationTraining::Free,
            min_sigma: 0.0,
            ..Training::default()
        }
    }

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
            race: self,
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

    /// The best run, at its maximum on all the data.
    pub fn run(&self) -> Result<Run<D, E>> {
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
                // What was learned from a part may rule out the rest.
                pool = self.search(false)?;
                finish(&mut pool);
            }
            // A part may also have cost the given model a rare state.
            if self.score(self.given) > pool.best() - 4.0 * self.margin {
                pool.runs.extend(self.pool().runs);
                pool.climb(&|run| run.finish(self.whole, &training));
            }
        }
        for _ in 0..RESERVES {
            if pool
                .runs
                .first()
                .is_none_or(|leader| pool.is_spurious(leader))
                && let Some(model) = pool.reserve.pop()
            {
                pool.runs
                    .push(Run::new(self.with_pseudo_counts(model), Vec::new()));
                pool.climb(&|run| run.finish(self.whole, &training));
            }
        }
        pool.prune(1, 0.0);
        pool.runs
            .pop()
            .ok_or(pool.error.unwrap_or(Error::Empty("starts")))
    }

    /// The distinct leaders, ready to be finished on all the data.
    fn search(&self, in_parts: bool) -> Result<Pool<D, E>> {
        let Model {
            dynamics,
            emissions,
            ..
        } = self.given;
        let part_of = |size: usize| {
            let is_worth = in_parts && 2 * size < self.frames;
            let part = is_worth.then(|| Part::new(self.whole, size, dynamics.allows_excerpts()));
            part.filter(|part| 2 * part.frames() < self.frames)
        };
        let data_of = |part: &Option<Part>| {
            part.as_ref()
                .map_or_else(|| self.whole.to_vec(), |part| part.of(self.whole))
        };
        let (mut size, mut part, mut pool) = (self.size, part_of(self.size), self.pool());
        if let Some(part) = &mut part {
            // A stuck sensor makes a variance collapse for good reason. Too few starts would find it on a
            // part for that to be judged from their number.
            if let Some(stuck) = stuck_sensor(self.whole, emissions.dimensions()) {
                part.add(self.whole, [stuck]);
                pool.accept_collapse();
            }
            // With every frame spread evenly, each emission describes the whole part.
            let (data, even) = (part.of(self.whole), Start::of(vec![0; part.frames()], 1.0));
            let stage = self.stage(&data, Effort::quick);
            if let Ok(pooled) = even.emissions(emissions, &stage.features()?, &Update::default()) {
                part.add_worst(self.whole, &pooled, dynamics.covariate_count());
            }
        }
        let data = data_of(&part);
        let stage = self.stage(&data, Effort::quick);
        stage.enter_starts(&mut pool, self.fitting.starts)?;
        stage.run_rounds(&mut pool);

        let (mut is_contested, mut raced_in_vain) = (true, false);
        while let Some(leader) = pool.runs.first() {
            if let Some(part) = part.as_mut().filter(|_| is_contested) {
                part.add_worst(
                    self.whole,
                    &leader.model.emissions,
                    dynamics.covariate_count(),
                );
            }
            let (data, is_first) = (data_of(&part), size == self.size);
            let frames = Sequence::frames_in(&data);
            let races_again = is_contested
                && !is_first
                && !raced_in_vain
                && frames * self.parameters <= MAX_CAREFUL_WORK;
            let tries_moves = (is_contested || !self.forbidden.is_empty())
                && (is_first || frames <= MAX_MOVE_FRAMES);
            let stage = self.stage(
                &data,
                match (is_first, races_again) {
                    (true, _) => Effort::quick,
                    (_, true) => Effort::careful,
                    _ => Effort::sparing,
                },
            );
            let mut to_beat = f64::NEG_INFINITY;
            if part.is_some() || !is_first {
                self.add_pseudo_counts(&mut pool);
                if races_again {
                    stage.climb(&mut pool, stage.effort.rounds[0].updates);
                    to_beat = pool.best() + self.margin;
                    pool.runs
                        .iter_mut()
                        .for_each(|run| run.starts.retain(|start| start.0 == 0));
                    stage.enter_starts(&mut pool, self.fitting.starts)?;
                }
                // A single run needs no rounds on all the data, because it is about to be finished there.
                if part.is_some() || tries_moves || pool.runs.len() > 1 {
                    stage.run_rounds(&mut pool);
                }
            }
            if tries_moves {
                let in_doubt = stage.improve(&mut pool, is_contested)?;
                // A leader that is far ahead needs less support, the more data it has led on.
                let needed = match (pool.runs.len(), is_first) {
                    (1, true) => QUORUM - 1,
                    (1, false) => 0,
                    _ => QUORUM,
                };
                is_contested = in_doubt || pool.agreed() < needed;
            }
            // If new starts gained less than the margin, the maxima differ only in how they fit noise, as
            // when there are too many states. More starts would not help.
            raced_in_vain |= pool.best() < to_beat;
            if part.is_none() {
                break;
            }
            size *= GROWTH;
            let odd = part.map(|part| part.odd).unwrap_or_default();
            // A leader that is settled gains little from a part that is not far smaller than the whole.
            part = part_of(size).filter(|_| is_contested || GROWTH * size <= self.frames);
            if let Some(part) = &mut part {
                part.add(self.whole, odd);
            }
        }
        Ok(pool)
    }

    /// As [`search`](Self::search), with the starts raced in a cheaper model first.
    fn search_by_plain_hmm(&self, plain_hmm: Topology) -> Result<Pool<D, E>> {
        let plain_hmm = Hmm::new(plain_hmm, self.given.emissions.clone())?;
        let race = Race::new(&plain_hmm, self.whole, self.fitting)?;
        let found = race.search(true)?;
        let is_clear = !self.is_short()
            && matches!(&found.runs[..], [leader] if race.has_distinct_states(&leader.model));
        let (mut pool, mut guided) = (self.pool(), self.pool().without_runs());
        let restarted = |Run { model, starts, .. }: Run<Topology, E>| {
            let mut switches = model.dynamics.transition_matrix()?;
            switches.add_scalar_mut(0.1 / (switches.nrows() * self.frames) as f64);
            let dynamics = self.given.dynamics.restarted(&switches, true)?;
            Ok(Run::new(
                self.given.with_parts(dynamics, model.emissions),
                starts,
            ))
        };
        guided.enter(found.runs.into_iter().map(restarted).collect());

        // An excerpt would begin inside a visit, so the part is made of beginnings.
        let size = if is_clear { self.size } else { 2 * self.size };
        let beginnings = self
            .whole
            .iter()
            .map(|one| one.frames.columns(0, one.frames.ncols().min(size)));
        let beginnings = Vec::from_iter(beginnings.map(Sequence::new));
        let data = Part::new(&beginnings, size, false).of(&beginnings);
        let stage = self.stage(
            &data,
            if is_clear {
                Effort::quick
            } else {
                Effort::careful
            },
        );
        for leader in &mut guided.runs {
            let mut alone = pool.without_runs();
            alone.runs.push(Run::new(leader.model.clone(), Vec::new()));
            stage.climb(&mut alone, stage.effort.rounds[0].updates);
            // It keeps the emissions that have seen all the data, since the beginnings may lack a state.
            if let Some(run) = alone.runs.pop() {
                leader.model.dynamics = run.model.dynamics.clone();
                pool.runs.push(run);
            }
        }
        stage.enter_starts(
            &mut pool,
            self.fitting
                .starts
                .min(if is_clear { DIRECT_STARTS } else { usize::MAX }),
        )?;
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
            let bar = self.score(&best.model) + self.margin;
            pool.runs.retain(|run| self.score(&run.model) > bar);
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
        let cuts = self.given.dynamics.allows_excerpts();
        let data = Part::new(self.whole, self.size, cuts).of(self.whole);
        let stage = self.stage(&data, Effort::quick);
        let moves = stage.moves(&self.with_pseudo_counts(model.clone()));
        moves.is_ok_and(|moves| moves.states_are_distinct(self.margin))
    }

    /// Restarts every run with pseudo-counts, since more data may show what a part did not.
    fn add_pseudo_counts(&self, pool: &mut Pool<D, E>) {
        let runs = std::mem::take(&mut pool.runs).into_iter();
        pool.runs
            .extend(runs.map(|run| Run::new(self.with_pseudo_counts(run.model), run.starts)));
    }

    /// Adds a small pseudo-count to every probability that is not 0 in the given model.
    pub fn with_pseudo_counts(&self, model: Model<D, E>) -> Model<D, E> {
        let add_pseudo_counts = || {
            let (mut own, given) = (
                parameters::all(&model).ok()?,
                parameters::all(self.given).ok()?,
            );
            (own.len() == given.len()).then_some(())?;
            let mut given = given.iter();
            for group in own.chunk_by_mut(|a, b| a.kind == b.kind) {
                let visits = (self.size / self.given.emissions.count()).max(group.len());
                let share = PSEUDO_COUNT / visits as f64;
                for (own, given) in group.iter_mut().zip(&mut given) {
                    if own.kind.is_probability() && given.value > 0.0 {
                        own.value += share;
                    }
                }
            }
            parameters::with_all(&model, &own).ok()
        };
        add_pseudo_counts().unwrap_or(model)
    }
}
