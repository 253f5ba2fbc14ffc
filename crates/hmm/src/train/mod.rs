//! Training on many sequences.

mod arcs;
pub(crate) mod em;
mod long;
pub(crate) mod report;
pub(crate) mod sequence;
mod settings;
pub(crate) mod statistics;
mod topologies;

use crate::model::check_frames;
use crate::model::dynamics::Learn;
use crate::{Dynamics, Error, Model, Result, Topology, Trainable, Update, UpdateReport};
use em::{Step, iterate};
use statistics::checked_sequences;

pub use report::{DurationReport, Stop, TrainingReport};
pub use sequence::Sequence;
pub use settings::{DurationTraining, Method, Training};
pub use statistics::{Statistics, StatisticsOf};

/// Trains several topologies that share one set of emissions, such as words made of the same
/// sounds.
///
/// Each sequence names its topology with [`Sequence::of_topology`]. `progress` gets the total
/// log-likelihood in each iteration. After an error the models are as they were.
pub fn train_tied<'a, E: Trainable + Clone>(
    topologies: &mut [Topology],
    emissions: &mut E,
    sequences: impl IntoIterator<Item = impl Into<Sequence<'a>>>,
    training: &Training,
    mut progress: impl FnMut(f64),
) -> Result<TrainingReport> {
    let start = Model {
        dynamics: topologies.to_vec(),
        emissions: emissions.clone(),
        constraints: Default::default(),
    };
    let sequences = checked_sequences(&start.dynamics, emissions, sequences)?;
    let (mut trained, report) = trained(&start, &sequences, training, &mut progress)?;
    topologies.swap_with_slice(&mut trained.dynamics);
    *emissions = trained.emissions;
    Ok(report)
}

/// A model after EM on checked sequences, as [`iterate`] runs it.
pub(crate) fn trained<D: Learn, E: Trainable + Clone>(
    start: &Model<D, E>,
    sequences: &[Sequence<'_>],
    training: &Training,
    progress: &mut dyn FnMut(f64),
) -> Result<(Model<D, E>, TrainingReport)> {
    let (mut model, emissions) = (start.clone(), &start.emissions);
    (training.emissions).check(emissions.count(), emissions.dimensions())?;
    let expect = |model: &Model<D, E>| {
        let statistics = statistics::expect(model, sequences, training)?;
        progress(statistics.log_likelihood());
        Ok((statistics.log_likelihood(), statistics))
    };
    let maximise = |model: &Model<D, E>, statistics: &_, step| {
        statistics::maximise(model, statistics, training, start, step)
    };
    let limits = training.limits(Sequence::frames_in(sequences));
    let report = iterate(&mut model, &limits, expect, maximise, None, &mut None)?;
    Ok((model, report))
}

impl<D: Dynamics, E: Trainable + Clone> Model<D, E> {
    /// Trains by EM from the present parameters, on matrices of frames or on [`Sequence`]s with
    /// labels.
    ///
    /// Sequences are shared among all cores, and the result does not depend on how many there are.
    /// No update that lowers the likelihood with its prior is kept, unless it is the first and
    /// imposes a variance floor. After an error the model is as it was.
    pub fn train<'a>(
        &mut self,
        sequences: impl IntoIterator<Item = impl Into<Sequence<'a>>>,
        training: &Training,
    ) -> Result<TrainingReport> {
        self.train_with_progress(sequences, training, |_| ())
    }

    /// As [`train`](Self::train). `progress` gets the total log-likelihood in each iteration.
    pub fn train_with_progress<'a>(
        &mut self,
        sequences: impl IntoIterator<Item = impl Into<Sequence<'a>>>,
        training: &Training,
        mut progress: impl FnMut(f64),
    ) -> Result<TrainingReport> {
        self.check_learned_by_em()?;
        let sequences = checked_sequences(&self.dynamics, &self.emissions, sequences)?;
        let (model, report) = trained(self, &sequences, training, &mut progress)?;
        *self = model;
        Ok(report)
    }

    /// This model after one update of its emissions: MAP adaptation, if `options` has a relevance
    /// factor. See [`Update::adapt_means`].
    pub fn adapted<'a>(
        &self,
        sequences: impl IntoIterator<Item = impl Into<Sequence<'a>>>,
        options: &Update,
    ) -> Result<Self> {
        self.check_learned_by_em()?;
        let sequences = checked_sequences(&self.dynamics, &self.emissions, sequences)?;
        let statistics = statistics::expect(self, &sequences, &Training::default())?;
        let mut adapted = self.clone();
        adapted.emissions.update(&statistics.emissions, options)?;
        Ok(adapted)
    }
}

/// The steps of one EM iteration, for data that is streamed or spread over machines.
impl<D: Dynamics, E: Trainable> Model<D, E> {
    #[doc(hidden)]
    pub fn check_learned_by_em(&self) -> Result<()> {
        self.is_learned_by_em().then_some(()).ok_or(Error::Unsupported(
            "EM alone cannot train a model with constraints, a stationary start or covariates of a \
             whole sequence; use `fit`, with `starts: 0` to begin only from the present parameters",
        ))
    }

    /// Empty statistics. They are valid only until the model is next updated.
    pub fn statistics(&self) -> StatisticsOf<D, E> {
        let counts = self.dynamics.no_counts(&Training::of_everything());
        Statistics::new(counts, self.emissions.accumulator())
    }

    /// Adds one sequence. After an error the statistics are as they were.
    pub fn accumulate<'a>(
        &self,
        statistics: &mut StatisticsOf<D, E>,
        sequence: impl Into<Sequence<'a>>,
        method: Method,
    ) -> Result<()> {
        let sequence = sequence.into();
        check_frames(
            &self.emissions,
            self.dynamics.covariate_count(),
            sequence.frames,
        )?;
        statistics::add(self, statistics, &sequence, method)
    }

    /// Adds statistics that this same model gathered elsewhere.
    pub fn merge(
        &self,
        statistics: &mut StatisticsOf<D, E>,
        other: StatisticsOf<D, E>,
    ) -> Result<()> {
        statistics::merge(self, statistics, other)
    }

    /// Replaces the parameters by their new estimates. The prior of [`Update::relevance`] is the
    /// model as it is now; [`Trainable::update_with_prior`] takes any other.
    ///
    /// A step for logistic transitions, or for the σ of a Gaussian stack or of CSDM, may lower the
    /// likelihood a little. [`train`](Self::train) checks for that.
    pub fn update(
        &mut self,
        statistics: &StatisticsOf<D, E>,
        training: &Training,
    ) -> Result<UpdateReport> {
        self.check_learned_by_em()?;
        let old = &self.dynamics;
        let new = old.maximise(&statistics.counts, training, old, Step::Approximate)?;
        let report = (self.emissions).update(&statistics.emissions, &training.emissions)?;
        self.dynamics = new.model;
        Ok(report)
    }
}
