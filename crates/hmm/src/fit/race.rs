//! The search for the highest maximum: starts are raced on a part of long data, the leader tries
//! to split and merge its states, and the distinct leaders go on to ever larger parts.

use maybe_rayon::prelude::*;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::field::{Field, Runner, SAME};
use super::moves::Moves;
use super::parameters::{Kind, ParameterMap};
use super::part::Part;
use super::start::{Features, Start};
use crate::model::split;
use crate::{
    DurationTraining, Dynamics, Fitting, Hmm, Model, Parameters, Result, Sequence, Trainable,
    Training, Update,
};

/// The least size of a part. Data of up to twice its size is short, and is searched with more care.
const MIN_PART: usize = 1024;
/// Each part is so many times larger than the one before.
const GROWTH: usize = 8;
/// On long data, each heat gives the runners so many updates. It keeps this share of the starts, if
/// they are within so many margins of the leader.
const HEATS: [(usize, f64, f64); 3] = [(4, 0.5, 8.0), (5, 0.3, 3.0), (16, 0.0, 1.0)];
/// On short data every start has this many.
const SHORT_HEAT: usize = 60;
/// The most runners that go on after the heats.
const FINALISTS: usize = 4;
/// A run has converged, for the purpose of the race, when an update gains so many nats.
const RACE_GAIN: f64 = SAME / 10.0;
/// If so many starts agree on the leader, its moves are tried only on the first part.
const QUORUM: usize = 3;
/// On long data, so many starts run in the model itself beside those that its sketch has raced.
const UNSKETCHED: usize = 3;
/// The share of each distribution that is spread evenly before more data is met.
const SOFTENING: f64 = 1e-3;

pub(super) struct Race<'a, D, E> {
    given: &'a Model<D, E>,
    whole: &'a [Sequence<'a>],
    fitting: &'a Fitting,
    frames: usize,
    /// The frames in the first part.
    size: usize,
    /// So far behind on some data, a runner could still lead on more.
    margin: f64,
    forbidden: Vec<(usize, usize)>,
}

type Runners<D, E> = Field<Model<D, E>>;

impl<'a, D: Dynamics, E: Trainable + Parameters + Clone + Send> Race<'a, D, E> {
    pub fn new(
        given: &'a Model<D, E>,
        whole: &'a [Sequence<'a>],
        fitting: &'a Fitting,
    ) -> Result<Self> {
        let (parameters, dynamics) = (ParameterMap::all(given)?.len(), &given.dynamics);
        Ok(Self {
            given,
            whole,
            fitting,
            frames: Sequence::frames_in(whole),
            size: MIN_PART
                .max(128 * given.emissions.count())
                .max(4 * parameters),
            margin: 4.0 + 2.0 * (parameters as f64).sqrt(),
            forbidden: if dynamics.allows_excerpts() {
                dynamics.forbidden_switches()
            } else {
                Vec::new()
            },
        })
    }

    fn is_short(&self) -> bool {
        self.frames <= 2 * self.size
    }

    fn rng(&self, stream: usize) -> Xoshiro256PlusPlus {
        Xoshiro256PlusPlus::seed_from_u64(self.fitting.seed ^ (stream as u64).rotate_right(24))
    }

    fn training(&self, max_iterations: usize, tolerance: f64) -> Training {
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

    fn climb(&self, field: &mut Runners<D, E>, data: &[Sequence<'_>], updates: usize) {
        let tolerance = RACE_GAIN / Sequence::frames_in(data) as f64;
        field.climb(data, &self.training(updates, tolerance));
    }

    fn features<'b>(&self, data: &'b [Sequence<'_>]) -> Result<Features<'b>> {
        let covariates = self.given.dynamics.covariate_count();
        Features::new(
            data.iter()
                .map(|one| split(&one.frames, covariates).0)
                .collect(),
        )
    }

    /// The best run, at its maximum on all the data.
    pub fn run(&self) -> Result<Runner<Model<D, E>>> {
        let mut field = match self.fitting.starts {
            0 => self.only_given(),
            _ => self.search(true)?,
        };
        let training = self.training(usize::MAX, 0.0);
        let finish = |field: &mut Runners<D, E>| {
            field.cut(if self.is_short() { FINALISTS } else { 1 }, f64::INFINITY);
            field.rouse();
            field.climb(self.whole, &training);
        };
        finish(&mut field);
        if self.fitting.starts > 0 && !self.is_short() {
            if field.runners.is_empty() {
                // What was learned from a part may rule out the rest.
                field = self.search(false)?;
                finish(&mut field);
            }
            // A part may also have cost the given model a rare state.
            let bar = field
                .runners
                .first()
                .map_or(f64::NEG_INFINITY, Runner::height);
            let own: Result<f64> = self
                .whole
                .iter()
                .map(|one| self.given.log_likelihood(one.frames))
                .sum();
            if own.is_ok_and(|own| own > bar - 4.0 * self.margin) {
                field.runners.extend(self.only_given().runners);
                field.climb(self.whole, &training);
            }
        }
        for _ in 0..FINALISTS {
            if field
                .runners
                .first()
                .is_none_or(|leader| field.is_spurious(leader))
                && let Some(model) = field.reserve.pop()
            {
                field
                    .runners
                    .push(Runner::new(self.softened(model), Vec::new()));
                field.climb(self.whole, &training);
            }
        }
        field.cut(1, 0.0);
        let failure = field.error.unwrap_or(crate::Error::Empty("starts"));
        field.runners.pop().ok_or(failure)
    }

    fn only_given(&self) -> Runners<D, E> {
        let mut field = Field::new(1.0, false);
        field
            .runners
            .push(Runner::new(self.given.clone(), vec![(0, 0.0)]));
        field
    }

    /// The distinct leaders on all the data, near their maxima.
    fn search(&self, in_parts: bool) -> Result<Runners<D, E>> {
        if let Some(sketch) = self.given.dynamics.sketch().filter(|_| in_parts) {
            let sketch = Hmm::new(sketch, self.given.emissions.clone())?;
            return self.search_after(&Race::new(&sketch, self.whole, self.fitting)?);
        }
        let (cuts, covariates) = (
            self.given.dynamics.allows_excerpts(),
            self.given.dynamics.covariate_count(),
        );
        let part_of = |size: usize| {
            let part =
                (in_parts && 2 * size < self.frames).then(|| Part::new(self.whole, size, cuts));
            part.filter(|part| 2 * part.frames() < self.frames)
        };
        let (mut size, mut part) = (self.size, part_of(self.size));
        if let Some(part) = &mut part {
            // With every frame spread evenly, each emission describes the whole part.
            let (data, labels) = (part.of(self.whole), vec![0; part.frames()]);
            let pooled = Start {
                labels,
                row: 0,
                leak: 1.0,
                staying: 0.0,
                afresh: false,
            };
            if let Ok(pooled) = pooled.emissions(
                &self.given.emissions,
                &self.features(&data)?,
                &Update::default(),
            ) {
                part.add_worst(self.whole, &pooled, covariates);
            }
        }
        let mut field = self.heats(&self.data(part.as_ref()), self.fitting.starts, Vec::new())?;
        let mut is_contested = true;
        while !field.runners.is_empty() {
            if let Some(part) = part.as_mut().filter(|_| is_contested || size == self.size) {
                part.add_worst(self.whole, &field.runners[0].model.emissions, covariates);
            }
            let data = self.data(part.as_ref());
            let tries_moves = is_contested || (part.is_none() && !self.forbidden.is_empty());
            if part.is_some() || size > self.size {
                self.move_to(&mut field, &data);
                // The last climb of a lone runner can wait until it is finished.
                if part.is_some() || tries_moves || field.runners.len() > 1 {
                    self.settle(&mut field, &data);
                }
            }
            if tries_moves {
                let patience = if size == self.size {
                    self.patience()
                } else {
                    1
                };
                let gained = self.improve(&mut field, &data, is_contested, patience)?;
                let agreed = field.runners.first().map_or(0, Runner::agreed);
                is_contested = gained || agreed < QUORUM;
            }
            if part.is_none() {
                break;
            }
            size *= GROWTH;
            part = part_of(size);
        }
        Ok(field)
    }

    /// As [`search`](Self::search), with most starts raced in a cheaper model.
    fn search_after(&self, sketch: &Race<'_, crate::Topology, E>) -> Result<Runners<D, E>> {
        let restarted = |Runner { model, starts, .. }: Runner<Hmm<E>>| {
            let (count, mut switches) =
                (model.emissions.count(), model.dynamics.transition_matrix()?);
            switches.add_scalar_mut(0.1 / count as f64 / self.frames as f64);
            let dynamics = self.given.dynamics.restarted(&switches, true)?;
            Ok(Runner::new(
                Model {
                    dynamics,
                    emissions: model.emissions,
                },
                starts,
            ))
        };
        let sketched = sketch.search(true)?;
        let leaders = Vec::from_iter(sketched.runners.into_iter().map(restarted));
        if self.is_short() {
            let unnamed = |leader: Result<Runner<_>>| Ok(Runner::new(leader?.model, Vec::new()));
            let mut field = self.heats(
                self.whole,
                self.fitting.starts,
                leaders.into_iter().map(unnamed).collect(),
            )?;
            self.improve(&mut field, self.whole, true, self.patience())?;
            return Ok(field);
        }
        // An excerpt would begin inside a visit, so the part is made of beginnings.
        let beginnings = self
            .whole
            .iter()
            .map(|one| one.frames.columns(0, one.frames.ncols().min(self.size)));
        let beginnings = Vec::from_iter(beginnings.map(Sequence::new));
        let data = Part::new(&beginnings, self.size, false).of(&beginnings);
        let mut polished = Vec::new();
        let mut field = Field::new(1.0, sketched.shuns_collapse);
        field.enter(leaders);
        for leader in &mut field.runners {
            let mut alone = Field::new(1.0, false);
            alone
                .runners
                .push(Runner::new(leader.model.clone(), Vec::new()));
            self.climb(&mut alone, &data, HEATS[1].0);
            // Its emissions have seen all the data, and the beginnings may lack a state.
            if let Some(runner) = alone.runners.pop() {
                leader.model.dynamics = runner.model.dynamics.clone();
                polished.push(Ok(runner));
            }
        }
        // A start that needs the durations goes on if it beats every one that did not.
        let bar = polished
            .iter()
            .flatten()
            .map(Runner::height)
            .fold(f64::NEG_INFINITY, f64::max);
        let others = self
            .heats(&data, self.fitting.starts.min(UNSKETCHED), polished)?
            .runners;
        field.runners.extend(
            others
                .into_iter()
                .filter(|runner| runner.height() > bar + 1.0),
        );
        self.move_to(&mut field, self.whole);
        if field.runners.len() > 1 {
            self.settle(&mut field, self.whole);
        }
        Ok(field)
    }

    fn data(&self, part: Option<&Part>) -> Vec<Sequence<'a>> {
        part.map_or_else(|| self.whole.to_vec(), |part| part.of(self.whole))
    }

    /// Races the given model, so many starts and some others, and keeps the distinct leaders.
    fn heats(
        &self,
        data: &[Sequence<'_>],
        starts: usize,
        others: Vec<Result<Runner<Model<D, E>>>>,
    ) -> Result<Runners<D, E>> {
        let (
            features,
            Model {
                dynamics,
                emissions,
            },
        ) = (self.features(data)?, self.given);
        let options = self.training(0, 0.0).emissions;
        let start = |number: usize| {
            let (count, rng) = (emissions.count(), &mut self.rng(number));
            let mut start = Start::new(&features, count, number, rng)?;
            start.avoid(&features, &self.forbidden, count, 0.0, rng);
            let model = start.model(dynamics, emissions, &features, &options)?;
            Ok(Runner::new(model, vec![(number + 1, 0.0)]))
        };
        let mut field = self.only_given();
        field.scale = self.frames as f64 / features.progress.len() as f64;
        field.enter((0..starts).into_par_iter().map(start).collect());
        field.enter(others);
        let entrants = field.runners.len() as f64;
        let heats = if self.is_short() {
            &[(SHORT_HEAT, 0.0, f64::INFINITY)][..]
        } else {
            &HEATS
        };
        for (heat, &(updates, share, margins)) in heats.iter().enumerate() {
            self.climb(&mut field, data, updates);
            if heat == 0 {
                let floors = &self.fitting.variance_floors;
                let has_floors = !floors.is_empty() && floors.iter().all(|&floor| floor > 0.0);
                let collapsed = field
                    .runners
                    .iter()
                    .filter(|runner| runner.has_collapsed())
                    .count();
                field.shuns_collapse = !has_floors && 2 * collapsed <= field.runners.len();
                field.sort();
            }
            field.cut(
                FINALISTS.max((share * entrants) as usize),
                margins * self.margin,
            );
        }
        Ok(field)
    }

    /// A model in which all is possible that is so in the given one.
    fn softened(&self, model: Model<D, E>) -> Model<D, E> {
        let soften = || {
            let (mut own, given) = (
                ParameterMap::all(&model).ok()?,
                ParameterMap::all(self.given).ok()?,
            );
            (own.len() == given.len()).then_some(())?;
            let mut given = given.iter();
            for group in own.chunk_by_mut(|a, b| a.kind == b.kind) {
                let share = SOFTENING / group.len() as f64;
                for (own, given) in group.iter_mut().zip(&mut given) {
                    if matches!(own.kind, Kind::Probability(_)) && given.value > 0.0 {
                        own.value += share;
                    }
                }
            }
            ParameterMap::with_all(&model, own).ok()
        };
        soften().unwrap_or(model)
    }

    /// Readies the field for more data.
    fn move_to(&self, field: &mut Runners<D, E>, data: &[Sequence<'_>]) {
        field.scale = self.frames as f64 / Sequence::frames_in(data) as f64;
        for runner in &mut field.runners {
            runner.model = self.softened(runner.model.clone());
        }
        field.rouse();
    }

    /// Climbs on new data, and keeps those that may yet win.
    fn settle(&self, field: &mut Runners<D, E>, data: &[Sequence<'_>]) {
        if field.runners.len() > 1 {
            self.climb(field, data, HEATS[1].0);
            field.cut(FINALISTS / 2, 3.0 * self.margin);
        }
        self.climb(field, data, HEATS[2].0);
        field.cut(FINALISTS / 2, self.margin);
    }

    /// How many rounds of moves may fail in a row, on the first data that is met.
    fn patience(&self) -> usize {
        let count = self.given.emissions.count();
        if self.is_short() {
            count.clamp(2, 4) - 1
        } else {
            1 + usize::from(count > 8)
        }
    }

    /// Tries moves from the leader until they stop gaining, and says whether any did. Without
    /// `splits`, it only renumbers the states.
    fn improve(
        &self,
        field: &mut Runners<D, E>,
        data: &[Sequence<'_>],
        splits: bool,
        patience: usize,
    ) -> Result<bool> {
        let (count, frames) = (self.given.emissions.count(), Sequence::frames_in(data));
        if count < 2 || field.runners.is_empty() {
            return Ok(false);
        }
        let (features, rng) = (self.features(data)?, &mut self.rng(usize::MAX - frames));
        // On long data, gains of a few nats are those of a surplus state that fits noise.
        let (tries, worthwhile) = match self.is_short() {
            true => (3 * count.min(5) - 2, SAME),
            false => (count.min(4), self.margin / 4.0),
        };
        let (mut failures, mut gained) = (0, false);
        for _ in 0..count + patience {
            let leader = &field.runners[0];
            let Ok(moves) = Moves::new(&leader.model, data, &features, rng) else {
                break;
            };
            let start = |labels, rng: &mut Xoshiro256PlusPlus| {
                let row = rng.random_range(0..features.ranks.nrows());
                Start {
                    labels,
                    row,
                    leak: 0.0,
                    staying: 0.0,
                    afresh: rng.random(),
                }
            };
            let mut starts = Vec::new();
            let drawn = if self.is_short() { 2 * tries / 3 } else { 0 };
            let mut chosen = moves.choose(tries - drawn, 2.0 * failures as f64, rng);
            chosen.extend((0..drawn).map(|_| moves.draw(&features, rng)));
            for chosen in chosen.into_iter().filter(|_| splits) {
                let frozen =
                    Vec::from_iter((0..count).filter(|state| !chosen.changed.contains(state)));
                starts.push((
                    Start {
                        leak: 0.01,
                        ..start(chosen.labels, rng)
                    },
                    frozen,
                ));
            }
            // The leader never takes a forbidden switch, however much the data asks for it.
            let mut renumbered = start(moves.labels, rng);
            if renumbered.avoid(&features, &self.forbidden, count, 0.5, rng) {
                starts.push((renumbered, Vec::new()));
            }
            let model = |(start, frozen): (Start, Vec<usize>)| {
                let options = Update {
                    frozen,
                    ..self.training(0, 0.0).emissions
                };
                let model = start.model(
                    &leader.model.dynamics,
                    &leader.model.emissions,
                    &features,
                    &options,
                )?;
                Ok(Runner::new(self.softened(model), Vec::new()))
            };
            let mut rivals = Field::new(field.scale, field.shuns_collapse);
            rivals.enter(starts.into_par_iter().map(model).collect());
            if self.is_short() {
                self.climb(&mut rivals, data, SHORT_HEAT);
            } else {
                self.climb(&mut rivals, data, HEATS[0].0);
                rivals.cut(1 + failures, f64::INFINITY);
                (rivals.runners)
                    .retain(|rival| rival.height() > leader.height() - 2.0 * self.margin);
                self.climb(&mut rivals, data, HEATS[2].0);
            }
            let (before, was_spurious) = (leader.height(), field.is_spurious(leader));
            field.runners.extend(
                rivals
                    .runners
                    .into_iter()
                    .filter(|rival| was_spurious || rival.height() > before + SAME),
            );
            field.sort();
            if self.is_short() {
                field.cut(FINALISTS, f64::INFINITY);
            } else if field.runners[0].height() != before {
                field.cut(1, 0.0);
            }
            if field.runners[0].height() > before + worthwhile {
                (failures, gained) = (0, true);
            } else {
                failures += 1;
            }
            if failures >= patience {
                break;
            }
        }
        Ok(gained)
    }
}
