//! Training on many sequences.

mod arcs;
pub(crate) mod em;
mod long;
pub(crate) mod report;
mod sequence;
mod statistics;

use crate::{Result, Topology, Trainable, Update, check};
use em::{Limits, Proposal, Step, iterate};

pub use report::{Stop, TrainingReport};
pub use sequence::Sequence;
pub use statistics::Statistics;

/// How frames are shared out among states.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// By their posteriors over all paths.
    #[default]
    BaumWelch,
    /// By the best path alone, which is faster and coarser.
    Viterbi,
}

/// The settings of HMM training.
///
/// ```
/// # use birdsong_hmm::{Method, Training};
/// let quick = Training { method: Method::Viterbi, max_iterations: 5, ..Training::default() };
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Training {
    /// Default: Baum-Welch.
    pub method: Method,
    /// The most updates to make. Default: 100.
    pub max_iterations: usize,
    /// Stop when an update gains less than this many nats per frame. Default: 1e-5.
    pub tolerance: f64,
    /// Whether the probabilities of arcs change. Default: true.
    pub arcs: bool,
    /// Added to the count of every possible arc, so that one which the data never takes stays
    /// possible. Default: 0, for maximum likelihood.
    pub arc_pseudo_count: f64,
    /// How the emissions change.
    pub emissions: Update,
}

impl Default for Training {
    fn default() -> Self {
        Self {
            method: Method::default(),
            max_iterations: 100,
            tolerance: 1e-5,
            arcs: true,
            arc_pseudo_count: 0.0,
            emissions: Update::default(),
        }
    }
}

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
    let sequences: Vec<Sequence<'a>> = sequences.into_iter().map(Into::into).collect();
    train_on(topologies, emissions, &sequences, training, &mut progress)
}

/// The work of [`train_tied`], which is compiled once for each kind of emission.
fn train_on<E: Trainable + Clone>(
    topologies: &mut [Topology],
    emissions: &mut E,
    sequences: &[Sequence<'_>],
    training: &Training,
    progress: &mut dyn FnMut(f64),
) -> Result<TrainingReport> {
    check::some("sequences", sequences.len())?;
    training
        .emissions
        .check(emissions.count(), emissions.dimensions())?;
    let limits = Limits {
        max_iterations: training.max_iterations,
        tolerance: training.tolerance,
        frames: sequences
            .iter()
            .map(|sequence| sequence.frames.ncols())
            .sum(),
        constrained: !training.emissions.variance_floors.is_empty(),
    };
    let expect = |(topologies, emissions): &(Vec<Topology>, E)| {
        let statistics = Statistics::gather(topologies, emissions, sequences, training.method)?;
        progress(statistics.log_likelihood());
        Ok((statistics.log_likelihood(), statistics))
    };
    let maximise = |old: &(Vec<Topology>, E), statistics: &Statistics<E::Accumulator>, _| {
        let (topologies, unused) = statistics.reestimate_arcs(&old.0, training)?;
        let mut new = old.1.clone();
        let updated =
            new.update_with_prior(statistics.emissions(), &training.emissions, emissions)?;
        let arcs = old
            .0
            .iter()
            .zip(&topologies)
            .flat_map(|(old, new)| old.arcs().iter().zip(new.arcs()));
        let gain = em::dirichlet_gain(
            arcs.map(|(old, new)| (training.arc_pseudo_count, old.probability, new.probability)),
        );
        Ok::<_, crate::Error>(Proposal {
            model: (topologies, new),
            notes: (updated.report, unused),
            log_prior_gain: updated.log_prior_gain + gain,
            step: Step::Exact,
        })
    };
    let mut model = (topologies.to_vec(), emissions.clone());
    let run = iterate(&mut model, &limits, expect, maximise)?;
    topologies.swap_with_slice(&mut model.0);
    *emissions = model.1;
    Ok(TrainingReport::new(run))
}
