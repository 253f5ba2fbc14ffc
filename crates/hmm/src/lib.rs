//! Exact and fast hidden Markov models with null states, mixtures and tied parameters.
//!
//! Use this crate to score, decode or learn any sequence that has hidden states: speech, genes,
//! gestures, markets or bird song. It has one numerical mode, which is as exact as log space and
//! faster than scaling, and it needs no compiler flags. If you know how long states last, see
//! `birdsong-duration`, which builds on it.
//!
//! ```
//! use birdsong_hmm::nalgebra::DMatrix;
//! use birdsong_hmm::{DiagonalGaussians, Hmm, KMeans, Stop, Topology, Training};
//!
//! // One column per frame: a level that is low, then high, then low again.
//! let level = |t: usize| if (40..70).contains(&t) { 8.0 } else { 0.0 };
//! let frames = DMatrix::from_fn(1, 100, |_, t| level(t) + (t as f64).sin());
//!
//! let emissions = DiagonalGaussians::from_kmeans(&KMeans::new(2), [&frames])?;
//! let mut hmm = Hmm::new(Topology::ergodic(0..2)?, emissions)?;
//! let report = hmm.train([&frames], &Training::default())?;
//! assert_eq!(report.stop, Stop::Converged);
//!
//! let path = hmm.viterbi(&frames)?;
//! let stretches: Vec<_> = path.runs().map(|(_state, frames)| frames).collect();
//! assert_eq!(stretches, [0..40, 40..70, 70..100]);
//! # Ok::<(), birdsong_hmm::Error>(())
//! ```
//!
//! # Where to look
//!
//! | To | Use |
//! |---|---|
//! | Lay out states and arcs | [`Topology`]'s standard shapes and combinators, or a [`TopologyBuilder`] |
//! | Say what states emit | [`Univariate`], [`Categorical`], [`DiagonalGaussians`], [`FullGaussians`], [`TiedGaussians`], [`SphericalGaussians`], [`Regression`], [`LogLinear`], [`Mixtures`], or your own [`Emissions`] |
//! | Join several variables, some of them missing | [`Product`] |
//! | Pass a table with one frame to a row | [`frames`] |
//! | Score, decode, sample and train | [`Hmm`], which is a [`Model`] |
//! | Fit in one call, with AIC and BIC | [`Model::fit`], then [`Model::sorted`] |
//! | Constrain a fit | [`Model::with_stationary_start`], [`Model::fixing`], [`Model::sharing`] |
//! | Get standard errors, intervals and bands, or find unidentified parameters | [`Model::uncertainty`] |
//! | Use your own optimiser | [`Model::likelihood`] |
//! | Forecast, and check a fit | [`Model::forecast`], [`Model::pseudo_residuals`], [`Model::sample_paths`] |
//! | Let transitions depend on covariates | [`VaryingHmm`] |
//! | Let the first state or a duration depend on covariates | [`Model::with_covariates`] |
//! | Read how the algorithms work | [`textbook`] |
//! | Decode a neural network's output | [`Topology::viterbi`] and the rest, on any [`LogLikelihoods`] |
//! | Follow a live stream | [`Filter`] |
//! | Train with labels, or across models | [`Sequence`], [`train_tied`] |
//! | Cluster, or model frames without order | [`KMeans`], [`Gmm`] |
//!
//! Logarithms are natural. With the `serde` feature, models and statistics can be saved, and
//! models are checked again when they are loaded. "The thesis" is van der Merwe (2008), on
//! recognising bird song with hidden Markov models.

#[macro_use]
mod vector;

mod belief;
mod check;
mod emission;
mod error;
mod filter;
mod fit;
pub mod frames;
mod gmm;
mod infer;
mod kmeans;
mod model;
mod optimise;
mod parallel;
mod parameters;
mod per_sequence;
mod predict;
#[doc(hidden)]
pub mod scaled;
mod source;
mod special;
#[cfg(feature = "serde")]
mod stored;
pub mod textbook;
mod topology;
mod train;
mod varying;
mod view;

pub use {nalgebra, rand};

pub use emission::{
    Categorical, CategoricalAccumulator, Cdf, DiagonalAccumulator, DiagonalGaussians, Distribution,
    Either, Emissions, Factor, FactorAccumulator, Family, FullAccumulator, FullGaussians,
    GaussianMixtures, LogLinear, LogLinearAccumulator, MixtureAccumulator, Mixtures, Product,
    Regression, Sample, Scored, Sortable, SphericalGaussians, TiedGaussians, Trainable, Univariate,
    UnivariateAccumulator, Update, UpdateReport, Updated,
};
pub use error::{Allowed, Error, Node, Result};
pub use filter::Filter;
pub use fit::{Estimate, Fit, Fitting, Likelihood, Uncertainty};
pub use gmm::{Gmm, GmmStart, GmmTraining};
pub use infer::{Kernel, Path, Posteriors};
pub use kmeans::{Codebook, KMeans};
pub use model::dynamics::{Dynamics, Homogeneous, SemiMarkov};
pub use model::{Hmm, Model};
pub use parameters::{ParameterMap, Parameters};
pub use per_sequence::PerSequence;
pub use predict::Forecast;
pub use source::LogLikelihoods;
pub use topology::{ArcId, Embedded, StateId, Topology, TopologyBuilder, Transition};
pub use train::{
    DurationReport, DurationTraining, Method, Sequence, Statistics, StatisticsOf, Stop, Training,
    TrainingReport, train_tied,
};
pub use varying::{Transitions, Varying, VaryingHmm};
pub use view::Frames;

/// Shared with `birdsong-duration`, and outside this crate's promise of stability.
#[doc(hidden)]
pub mod internal {
    pub use crate::belief::Belief;
    pub use crate::infer::{Way, ranked};
    pub use crate::model::dynamics::{Emit, Learn, Shares};
    pub use crate::model::input::Input;
    pub use crate::model::order::renumbering;
    pub use crate::parallel::pieces;
    pub use crate::parameters::coordinates::maximised;
    pub use crate::predict::pooled;
    pub use crate::source::{Scorable, exact_search, read_all};
    pub use crate::special::bisect;
    pub use crate::train::em::{Proposal, Step, dirichlet_gain, expected_log};
    pub use crate::train::sequence::Labelled;
    pub use crate::vector::pick;
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
