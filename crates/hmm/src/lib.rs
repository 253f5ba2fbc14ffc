//! Exact and fast hidden Markov models with null states, mixtures and tied parameters.

mod check;
mod emission;
mod error;
#[doc(hidden)]
pub mod scaled;
mod source;
#[cfg(feature = "serde")]
mod stored;
mod topology;

pub use {nalgebra, rand};

pub use emission::{
    DiagonalAccumulator, DiagonalGaussians, Emissions, Frames, Sample, Trainable, Update,
    UpdateReport,
};
pub use error::{Error, Result};
pub use source::{LogLikelihoods, Scored};
pub use topology::{ArcId, Embedded, StateId, Topology, TopologyBuilder, Transition};
