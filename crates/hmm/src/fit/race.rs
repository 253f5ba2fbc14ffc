//! The search for the highest maximum: starts are raced on a part of long data, the leader tries
//! to split and merge its states, and the distinct leaders go on to ever larger parts. If the
//! starts do not agree on one part, they race again on the next.

use super::effort::Effort;
use super::field::Field;
use super::part::{Part, stuck_sensor};
use super::runner::Runner;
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
/// If the sketch has one leader, whose states are distinct, only so many starts also run in the model itself.
const UNSKETCHED: usize = 3;
/// How many of those that fell behind may stand in for a winner that comes to grief.
const RESERVES: usize = 4;
/// Before more data is met, each possible outcome gains about so many counts on the first part.
/// EM is slow to bring back an arc that it has all but ruled out.
const SOFTENING: f64 = 0.2;

pub(super) struct Race<'a, D, E> {
    pub given: &'a Model<D, E>,
    whole: &'a [Sequence<'a>],
    pub fitting: &'a Fitting,
    pub frames: usize,
    parameters: usize,
    /// The frames in the first part.
    size: usize,
    /// So many nats behind on some data, a runner could still lead on more.
    pub margin: f64,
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

    /// A field of the given model alone.
    fn field(&self) -> Field<D, E> {
        let floors = &self.fitting.variance_floors;
        let mut field = Field::new(!floors.is_empty() && floors.iter().all(|&floor| floor > 0.0));
        field
            .runners
            .push(Runner::new(self.given.clone(), vec![(0, 0.0)]));
        field
    }

    fn score(&self, model: &Model<D, E>) -> f64 {
        (model.total_log_likelihood(self.whole)).unwrap_or(f64::NEG_INFINITY)
    }

    /// The best run, at its maximum on all the data.
    pub fn run(&self) -> Result<Runner<D, E>> {
        // A sketch knows nothing of fixed and shared parameters.
        let sketch =
            (self.given.dynamics.sketch()).filter(|_| self.given.constraints.ties.is_empty());
        let mut field = match (self.fitting.starts, sketch) {
            (0, _) => self.field(),
            (_, Some(sketch)) => self.search_by_sketch(sketch)?,
            (_, None) => self.search(true)?,
        };
        let training = self.training(usize::MAX, 0.0);
        let finish = |field: &mut Field<D, E>| {
            // Where it is cheap, a close runner-up may yet overtake.
            let is_cheap = self.frames * self.parameters <= MAX_CAREFUL_WORK / 4;
            if field.runners.len() > 1 {
                field.cut(if is_cheap { usize::MAX } else { 1 }, self.margin / 2.0);
            }
            field.rouse();
            field.climb(&|runner| runner.finish(self.whole, &training));
        };
        finish(&mut field);
        if self.fitting.starts > 0 && !self.is_short() {
            if field.runners.is_empty() {
                // What was learned from a part may rule out the rest.
                field = self.search(false)?;
                finish(&mut field);
            }
            // A part may also have cost the given model a rare state.
            if self.score(self.given) > field.best() - 4.0 * self.margin {
                field.runners.extend(self.field().runners);
                field.climb(&|runner| runner.finish(self.whole, &training));
            }
        }
        for _ in 0..RESERVES {
            if field
                .runners
                .first()
                .is_none_or(|leader| field.is_spurious(leader))
                && let Some(model) = field.reserve.pop()
            {
                field
                    .runners
                    .push(Runner::new(self.softened(model), Vec::new()));
                field.climb(&|runner| runner.finish(self.whole, &training));
            }
        }
        field.cut(1, 0.0);
        field
            .runners
            .pop()
            .ok_or(field.error.unwrap_or(Error::Empty("starts")))
    }

    /// The distinct leaders, ready to be finished on all the data.
    fn search(&self, in_parts: bool) -> Result<Field<D, E>> {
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
        let (mut size, mut part, mut field) = (self.size, part_of(self.size), self.field());
        if let Some(part) = &mut part {
            // Its collapse is in the data, though too few starts would meet it on a part to say so.
            if let Some(stuck) = stuck_sensor(self.whole, emissions.dimensions()) {
                part.add(self.whole, [stuck]);
                field.accept_collapse();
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
        stage.enter_starts(&mut field, self.fitting.starts)?;
        stage.run_heats(&mut field);

        let (mut is_contested, mut raced_in_vain) = (true, false);
        while let Some(leader) = field.runners.first() {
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
                self.soften(&mut field);
                if races_again {
                    stage.climb(&mut field, stage.effort.heats[0].updates);
                    to_beat = field.best() + self.margin;
                    field
                        .runners
                        .iter_mut()
                        .for_each(|runner| runner.starts.retain(|start| start.0 == 0));
                    stage.enter_starts(&mut field, self.fitting.starts)?;
                }
                // A lone runner meets all the data when it is finished.
                if part.is_some() || tries_moves || field.runners.len() > 1 {
                    stage.run_heats(&mut field);
                }
            }
            if tries_moves {
                let in_doubt = stage.improve(&mut field, is_contested)?;
                // A leader that is far ahead needs less support, the more data it has led on.
                let needed = match (field.runners.len(), is_first) {
                    (1, true) => QUORUM - 1,
                    (1, false) => 0,
                    _ => QUORUM,
                };
                is_contested = in_doubt || field.agreed() < needed;
            }
            // Starts that differ by so little differ in what they make of noise, as with surplus states.
            raced_in_vain |= field.best() < to_beat;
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
        Ok(field)
    }

    /// As [`search`](Self::search), with the starts raced in a cheaper model first.
    fn search_by_sketch(&self, sketch: Topology) -> Result<Field<D, E>> {
        let sketch = Hmm::new(sketch, self.given.emissions.clone())?;
        let race = Race::new(&sketch, self.whole, self.fitting)?;
        let sketched = race.search(true)?;
        let is_clear = !self.is_short()
            && matches!(&sketched.runners[..], [leader] if race.has_distinct_states(&leader.model));
        let (mut field, mut guided) = (self.field(), self.field().without_runners());
        let restarted = |Runner { model, starts, .. }: Runner<Topology, E>| {
            let mut switches = model.dynamics.transition_matrix()?;
            switches.add_scalar_mut(0.1 / (switches.nrows() * self.frames) as f64);
            let dynamics = self.given.dynamics.restarted(&switches, true)?;
            Ok(Runner::new(
                self.given.with_parts(dynamics, model.emissions),
                starts,
            ))
        };
        guided.enter(sketched.runners.into_iter().map(restarted).collect());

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
        for leader in &mut guided.runners {
            let mut alone = field.without_runners();
            alone
                .runners
                .push(Runner::new(leader.model.clone(), Vec::new()));
            stage.climb(&mut alone, stage.effort.heats[0].updates);
            // It keeps the emissions that have seen all the data, since the beginnings may lack a state.
            if let Some(runner) = alone.runners.pop() {
                leader.model.dynamics = runner.model.dynamics.clone();
                field.runners.push(runner);
            }
        }
        stage.enter_starts(
            &mut field,
            self.fitting
                .starts
                .min(if is_clear { UNSKETCHED } else { usize::MAX }),
        )?;
        stage.run_heats(&mut field);
        if !is_clear {
            stage.improve(&mut field, true)?;
        }
        if self.is_short() {
            return Ok(field);
        }
        self.soften(&mut field);
        self.soften(&mut guided);
        if let (true, Some(best)) = (is_clear, guided.runners.first()) {
            let bar = self.score(&best.model) + self.margin;
            field
                .runners
                .retain(|runner| self.score(&runner.model) > bar);
        }
        field.runners.extend(guided.runners);
        if field.runners.len() > 1 {
            self.stage(self.whole, Effort::sparing)
                .run_heats(&mut field);
        }
        Ok(field)
    }

    /// Whether the emissions alone tell every state from every other, on a part of the data.
    fn has_distinct_states(&self, model: &Model<D, E>) -> bool {
        let cuts = self.given.dynamics.allows_excerpts();
        let data = Part::new(self.whole, self.size, cuts).of(self.whole);
        let stage = self.stage(&data, Effort::quick);
        let moves = stage.moves(&self.softened(model.clone()));
        moves.is_ok_and(|moves| moves.are_dear(self.margin))
    }

    /// Readies the field for more data.
    fn soften(&self, field: &mut Field<D, E>) {
        let runners = std::mem::take(&mut field.runners).into_iter();
        field
            .runners
            .extend(runners.map(|runner| Runner::new(self.softened(runner.model), runner.starts)));
    }

    /// A model in which all is possible that is so in the given one.
    pub fn softened(&self, model: Model<D, E>) -> Model<D, E> {
        let soften = || {
            let (mut own, given) = (
                parameters::all(&model).ok()?,
                parameters::all(self.given).ok()?,
            );
            (own.len() == given.len()).then_some(())?;
            let mut given = given.iter();
            for group in own.chunk_by_mut(|a, b| a.kind == b.kind) {
                let visits = (self.size / self.given.emissions.count()).max(group.len());
                let share = SOFTENING / visits as f64;
                for (own, given) in group.iter_mut().zip(&mut given) {
                    if own.kind.is_probability() && given.value > 0.0 {
                        own.value += share;
                    }
                }
            }
            parameters::with_all(&model, &own).ok()
        };
        soften().unwrap_or(model)
    }
}
