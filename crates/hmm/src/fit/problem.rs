//! The model and the data of one fit, with the sizes and settings that every stage shares.

use crate::{
    DurationTraining, Dynamics, Fitting, Model, Parameters, Result, Sequence, Trainable, Training,
    parameters,
};

/// The fewest frames in the first part of the data that starts are compared on.
const MIN_PART: usize = 1024;
/// The pseudo-count that each possible outcome gets before a run moves on to more data. EM is slow
/// to bring back a probability that it has driven almost to 0.
const PSEUDO_COUNT: f64 = 0.2;

pub(super) struct Problem<'a, D, E> {
    /// The user's model, which sets the shape and is itself start number 0.
    pub given: &'a Model<D, E>,
    /// All the data.
    pub whole: &'a [Sequence<'a>],
    pub fitting: &'a Fitting,
    pub frames: usize,
    pub parameters: usize,
    /// How many frames the first part has.
    pub part_size: usize,
    /// A run that is up to this many nats behind on a part could still lead on more data.
    pub margin: f64,
    /// The pairs of emissions of which the second cannot follow the first.
    pub forbidden: Vec<(usize, usize)>,
}

impl<'a, D: Dynamics, E: Trainable + Parameters> Problem<'a, D, E> {
    pub fn new(
        given: &'a Model<D, E>,
        whole: &'a [Sequence<'a>],
        fitting: &'a Fitting,
    ) -> Result<Self> {
        let (parameters, dynamics) = (parameters::all(given)?.len(), &given.dynamics);
        // If not every state can come first, as in a left-to-right model, the order of the states
        // has a meaning, and starts must not renumber them to avoid forbidden switches.
        let may_renumber = dynamics.allows_excerpts();
        let forbidden = may_renumber.then(|| dynamics.forbidden_switches());
        let part_size = MIN_PART.max(128 * given.emissions.count());
        Ok(Self {
            given,
            whole,
            fitting,
            frames: Sequence::frames_in(whole),
            parameters,
            part_size: part_size.max(2 * parameters),
            margin: 4.0 + 2.0 * (parameters as f64).sqrt(),
            forbidden: forbidden.unwrap_or_default(),
        })
    }

    /// Whether the data is so short that every start is run on all of it.
    pub fn is_short(&self) -> bool {
        self.frames <= 2 * self.part_size
    }

    /// Settings that learn every parameter, and stop at these limits or at the user's if sooner.
    pub fn training(&self, max_iterations: usize, tolerance: f64) -> Training {
        let mut training = Training {
            max_iterations: max_iterations.min(self.fitting.max_iterations),
            tolerance: tolerance.max(self.fitting.tolerance),
            min_sigma: 0.0,
            durations: DurationTraining::Free,
            ..Training::default()
        };
        training.emissions.variance_floors = self.fitting.variance_floors.clone();
        training
    }

    /// Adds a small pseudo-count to every probability that is not 0 in the given model.
    pub fn with_pseudo_counts(&self, model: Model<D, E>) -> Model<D, E> {
        let smoothed = || {
            let mut own = parameters::all(&model).ok()?;
            let given = parameters::all(self.given).ok()?;
            (own.len() == given.len()).then_some(())?;
            let mut given = given.iter();
            for group in own.chunk_by_mut(|a, b| a.kind == b.kind) {
                let visits = (self.part_size / self.given.emissions.count()).max(group.len());
                for (own, given) in group.iter_mut().zip(&mut given) {
                    if own.kind.is_probability() && given.value > 0.0 {
                        own.value += PSEUDO_COUNT / visits as f64;
                    }
                }
            }
            parameters::with_all(&model, &own).ok()
        };
        smoothed().unwrap_or(model)
    }
}
