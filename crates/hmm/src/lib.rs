//! Exact and fast hidden Markov models with null states, mixtures and tied parameters.

mod check;
mod emission;
mod error;
mod gmm;
mod infer;
mod kmeans;
mod model;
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
    Categorical, CategoricalAccumulator, DiagonalAccumulator, DiagonalGaussians, Emissions, Frames,
    FullAccumulator, FullGaussians, GaussianMixtures, MixtureAccumulator, Mixtures, Sample,
    Trainable, Update, UpdateReport,
};
pub use error::{Error, Result};
pub use gmm::{Gmm, GmmStart, GmmTraining};
pub use infer::{Filter, Path, Posteriors};
pub use kmeans::{Codebook, KMeans};
pub use model::Hmm;
pub use source::{LogLikelihoods, Scored};
pub use topology::{ArcId, Embedded, StateId, Topology, TopologyBuilder, Transition};
pub use train::{Method, Sequence, Statistics, Stop, Training, TrainingReport, train_tied};
