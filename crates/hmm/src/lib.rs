//! Exact and fast hidden Markov models with null states, mixtures and tied parameters.

mod check;
mod emission;
mod error;
mod gmm;
mod kmeans;
mod parallel;
#[doc(hidden)]
pub mod scaled;
mod source;
#[cfg(feature = "serde")]
mod stored;
mod topology;
mod train;
mod vector;

pub use {nalgebra, rand};

pub use emission::{
    DiagonalAccumulator, DiagonalGaussians, Emissions, Frames, Sample, Trainable, Update,
    UpdateReport,
};
pub use emission::{GaussianMixtures, MixtureAccumulator, Mixtures};
pub use error::{Error, Result};
pub use gmm::{Gmm, GmmStart, GmmTraining};
pub use kmeans::{Codebook, KMeans};
pub use source::{LogLikelihoods, Scored};
pub use topology::{ArcId, Embedded, StateId, Topology, TopologyBuilder, Transition};
pub use train::{Stop, TrainingReport};
