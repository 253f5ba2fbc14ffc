//! A topology together with its emissions.

use std::slice;

use nalgebra::DMatrix;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::{
    Emissions, Frames, Method, Path, Posteriors, Result, Sample, Scored, Sequence, StateId,
    Statistics, Topology, Trainable, Training, TrainingReport, Update, UpdateReport, check,
    train_tied, vector,
};

/// A hidden Markov model. See the [crate's documentation](crate) for an example.
///
/// Its [`topology`](Self::topology) has further algorithms, which take
/// [`emissions().source(frames)`](Emissions::source).
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(
        try_from = "Stored<E>",
        bound(deserialize = "E: Emissions + serde::Deserialize<'de>")
    )
)]
pub struct Hmm<E> {
    topology: Topology,
    emissions: E,
}

impl<E: Emissions> Hmm<E> {
    /// Joins a topology to the emissions that its states name.
    pub fn new(topology: Topology, emissions: E) -> Result<Self> {
        check::index("emission", topology.emission_count() - 1, emissions.count())?;
        Ok(Self {
            topology,
            emissions,
        })
    }

    /// A state for each emission, with every transition and every first state equally likely.
    pub fn ergodic(emissions: E) -> Result<Self> {
        Self::new(Topology::ergodic(0..emissions.count())?, emissions)
    }

    /// The states and arcs.
    pub fn topology(&self) -> &Topology {
        &self.topology
    }

    /// The distributions that the states emit from.
    pub fn emissions(&self) -> &E {
        &self.emissions
    }

    /// Takes the model apart.
    pub fn into_parts(self) -> (Topology, E) {
        (self.topology, self.emissions)
    }

    /// The log-likelihood of a sequence over all paths, by the forward algorithm.
    pub fn log_likelihood<'a>(&self, frames: impl Into<Frames<'a>>) -> Result<f64> {
        self.topology
            .log_likelihood(&self.emissions.source(frames.into())?)
    }

    /// The most probable path.
    pub fn viterbi<'a>(&self, frames: impl Into<Frames<'a>>) -> Result<Path> {
        self.topology
            .viterbi(&self.emissions.source(frames.into())?)
    }

    /// The `count` most probable paths, as [`Topology::best_paths`] finds them.
    pub fn best_paths<'a>(&self, frames: impl Into<Frames<'a>>, count: usize) -> Result<Vec<Path>> {
        self.topology
            .best_paths(&self.emissions.source(frames.into())?, count)
    }

    /// `count` paths, each drawn from the posterior.
    pub fn sample_paths<'a>(
        &self,
        frames: impl Into<Frames<'a>>,
        count: usize,
        seed: u64,
    ) -> Result<Vec<Path>> {
        self.topology
            .sample_paths(&self.emissions.source(frames.into())?, count, seed)
    }

    /// The posteriors of states and arcs.
    pub fn posteriors<'a>(&self, frames: impl Into<Frames<'a>>) -> Result<Posteriors> {
        self.topology
            .posteriors(&self.emissions.source(frames.into())?)
    }
}

/// Many sequences at once, on all cores, as [`Topology::log_likelihood_batch`] describes.
///
/// ```
/// use birdsong_hmm::{Categorical, Hmm, StateId};
///
/// let coins = Hmm::ergodic(Categorical::new(&[[0.5, 0.5], [0.9, 0.1]])?)?;
/// let tosses = [&[0][..], &[1, 1]].map(Categorical::frames);
/// let found = coins.log_likelihood_batch(&tosses)?;
/// assert!((found[0].exp() - 0.7).abs() < 1e-12 && (found[1].exp() - 0.09).abs() < 1e-12);
/// assert_eq!(coins.viterbi_batch(&tosses)?[0].states, [StateId::new(1)]);
/// assert!((coins.posteriors_batch(&tosses)?[1].states[(0, 0)] - 5.0 / 6.0).abs() < 1e-12);
/// # Ok::<(), birdsong_hmm::Error>(())
/// ```
impl<E: Emissions> Hmm<E> {
    /// The log-likelihood of each sequence.
    pub fn log_likelihood_batch<'a>(
        &self,
        sequences: impl IntoIterator<Item = impl Into<Frames<'a>>>,
    ) -> Result<Vec<f64>> {
        self.topology
            .log_likelihood_batch(&self.sources(sequences)?)
    }

    /// The most probable path of each sequence.
    pub fn viterbi_batch<'a>(
        &self,
        sequences: impl IntoIterator<Item = impl Into<Frames<'a>>>,
    ) -> Result<Vec<Path>> {
        self.topology.viterbi_batch(&self.sources(sequences)?)
    }

    /// The posteriors of each sequence.
    pub fn posteriors_batch<'a>(
        &self,
        sequences: impl IntoIterator<Item = impl Into<Frames<'a>>>,
    ) -> Result<Vec<Posteriors>> {
        self.topology.posteriors_batch(&self.sources(sequences)?)
    }

    fn sources<'a: 'b, 'b>(
        &'b self,
        sequences: impl IntoIterator<Item = impl Into<Frames<'a>>>,
    ) -> Result<Vec<Scored<'b, E>>> {
        let source = |(index, frames): (usize, Frames<'a>)| {
            (self.emissions.source(frames)).map_err(|cause| cause.in_sequence(index))
        };
        (sequences
            .into_iter()
            .map(Into::into)
            .enumerate()
            .map(source))
        .collect()
    }
}

impl<E: Sample> Hmm<E> {
    /// Draws frames, with the state of each, until the end is reached or there are `max_frames`.
    /// The random numbers of a seed are the same on every platform.
    pub fn sample(&self, max_frames: usize, seed: u64) -> Result<(DMatrix<f64>, Vec<StateId>)> {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let (graph, arcs, dimensions) = (
            &self.topology.graph,
            self.topology.arcs(),
            self.emissions.dimensions(),
        );
        if self.topology.is_open_ended() {
            check::table(dimensions, max_frames)?;
        }
        let (mut values, mut states, mut state) = (Vec::new(), Vec::new(), StateId::START);
        while state != StateId::END && states.len() < max_frames {
            let out = graph.arcs_out(graph.node(state));
            state = arcs
                [out[vector::pick(out.iter().map(|&arc| arcs[arc].probability), rng.random())]]
            .to;
            if let Some(emission) = self.topology.emission(state) {
                crate::emission::draw_frame(&self.emissions, emission, &mut rng, &mut values)?;
                states.push(state);
            }
        }
        Ok((DMatrix::from_vec(dimensions, states.len(), values), states))
    }
}

impl<E: Trainable + Clone> Hmm<E> {
    /// Trains on matrices of frames, or on [`Sequence`]s with labels.
    ///
    /// Sequences are shared among all cores, and the result does not depend on how many there are.
    /// After an error the model is as it was.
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
        progress: impl FnMut(f64),
    ) -> Result<TrainingReport> {
        train_tied(
            slice::from_mut(&mut self.topology),
            &mut self.emissions,
            sequences,
            training,
            progress,
        )
    }

    /// This model after one update of its emissions: MAP adaptation, if `options` has a relevance
    /// factor. See [`Update::adapt_means`].
    pub fn adapted<'a>(
        &self,
        sequences: impl IntoIterator<Item = impl Into<Sequence<'a>>>,
        options: &Update,
    ) -> Result<Self> {
        let sequences: Vec<Sequence<'a>> = sequences.into_iter().map(Into::into).collect();
        check::some("sequences", sequences.len())?;
        let topologies = slice::from_ref(&self.topology);
        let statistics =
            Statistics::gather(topologies, &self.emissions, &sequences, Method::BaumWelch)?;
        let mut adapted = self.clone();
        adapted.emissions.update(statistics.emissions(), options)?;
        Ok(adapted)
    }
}

/// One iteration of training, in parts.
impl<E: Trainable> Hmm<E> {
    /// The statistics of no sequences. They hold only until the model is next updated.
    pub fn statistics(&self) -> Statistics<E::Accumulator> {
        Statistics::new(slice::from_ref(&self.topology), &self.emissions)
    }

    /// Adds one sequence. One that is refused adds nothing.
    pub fn accumulate<'a>(
        &self,
        statistics: &mut Statistics<E::Accumulator>,
        sequence: impl Into<Sequence<'a>>,
        method: Method,
    ) -> Result<()> {
        statistics.add(
            slice::from_ref(&self.topology),
            &self.emissions,
            &sequence.into(),
            method,
        )
    }

    /// Adds statistics that this same model gathered elsewhere.
    pub fn merge(
        &self,
        statistics: &mut Statistics<E::Accumulator>,
        other: Statistics<E::Accumulator>,
    ) -> Result<()> {
        statistics.merge(&self.emissions, other)
    }

    /// Replaces the parameters by their new estimates. The prior of [`Update::relevance`] is the
    /// model as it is now; [`Trainable::update_with_prior`] takes any other.
    pub fn update(
        &mut self,
        statistics: &Statistics<E::Accumulator>,
        training: &Training,
    ) -> Result<UpdateReport> {
        let (mut topologies, _) =
            statistics.reestimate_arcs(slice::from_ref(&self.topology), training)?;
        let report = self
            .emissions
            .update(statistics.emissions(), &training.emissions)?;
        self.topology = topologies.remove(0);
        Ok(report)
    }
}

#[cfg(feature = "serde")]
#[derive(serde::Deserialize)]
struct Stored<E> {
    topology: Topology,
    emissions: E,
}

#[cfg(feature = "serde")]
impl<E: Emissions> TryFrom<Stored<E>> for Hmm<E> {
    type Error = crate::Error;

    fn try_from(stored: Stored<E>) -> Result<Self> {
        Self::new(stored.topology, stored.emissions)
    }
}
