//! Hidden Markov models whose states know how long they last.
//!
//! A plain HMM state lasts a geometric time: one frame is always its likeliest duration. Use this
//! crate when timing matters, as in song, speech, gestures or machine cycles. A [`Duration`] is a
//! self-loop, a Ferguson stack with any pmf, or a chain of compounded self-loops (CSDM, plain or
//! extended) that is nearly Gaussian with far fewer states. A [`SegmentModel`] joins segments, each
//! with an emission and a duration, into a graph that may loop, branch and skip.
//!
//! Emissions come from [`birdsong_hmm`], or are any matrix of log-likelihoods.
//!
//! ```
//! use birdsong_duration::{Duration, SegmentModel, Sigma, Training};
//! use birdsong_hmm::{DiagonalGaussians, Emissions, nalgebra::DMatrix};
//!
//! // A low note of about 30 frames, then a high one of about 20.
//! let mut model = SegmentModel::chain([
//!     (0, Duration::csdm(30.0, Sigma(3.0))?),
//!     (1, Duration::gaussian(20.0, Sigma(2.0))?),
//! ])?;
//! let row = |values: &[f64]| DMatrix::from_row_slice(1, values.len(), values);
//! let mut pitches = DiagonalGaussians::new(row(&[2.2, 2.8]), row(&[0.2, 0.2]))?;
//!
//! let call = |low: usize, high: usize| {
//!     DMatrix::from_fn(1, low + high, |_, frame| {
//!         0.1 * (frame as f64).sin() + if frame < low { 2.0 } else { 3.0 }
//!     })
//! };
//! model.train(&mut pitches, &[call(28, 21), call(33, 19)], &Training::default())?;
//!
//! // The same notes in the wrong rhythm score far lower.
//! let (right, wrong) = (call(31, 20), call(41, 10));
//! let score = |call| model.log_likelihood(&pitches.source(call)?);
//! assert!(score(&right)? > score(&wrong)? + 10.0);
//! assert_eq!(model.viterbi(&pitches.source(&right)?)?.visits[1].start, 31);
//! # Ok::<(), birdsong_duration::Error>(())
//! ```
//!
//! | To | Call |
//! |---|---|
//! | make the textbook HSMM | [`SegmentModel::from_rows`], [`SegmentModel::ergodic`] |
//! | fit in one call, forecast, sample and check | [`Hsmm`] |
//! | find the duration that suits some lengths | [`Lengths`] |
//! | allow for visits that are cut off | [`Censoring`] |
//! | score a sequence | [`SegmentModel::log_likelihood`] |
//! | find each frame's segment, with probabilities | [`SegmentModel::posteriors`] |
//! | find the best segmentation | [`SegmentModel::viterbi`] |
//! | segment a stream in constant memory | [`SegmentModel::decoder`] |
//! | train | [`SegmentModel::train`], or [`Statistics`] |
//! | get a plain HMM | [`SegmentModel::expand`], [`Duration::expand`] |
//! | read how the algorithms work | [`textbook`] |
//!
//! The kernels are exact and choose their SIMD instructions at run time. The `serde` feature
//! saves durations, models and statistics, and checks what it loads.
//!
//! Sections and equations are those of H. J. van der Merwe's thesis on bird song recognition with
//! hidden Markov models (Stellenbosch University, 2008).

mod blocks;
pub mod cost;
mod duration;
mod error;
mod lanes;
mod model;
mod sum;
pub mod textbook;
mod train;
mod viterbi;

pub use birdsong_hmm as hmm;
pub use birdsong_hmm::{DurationReport, DurationTraining, Node, Training, TrainingReport};

pub use duration::Spread::{Sigma, Variance};
pub use duration::{
    Duration, DurationFit, Family, Lengths, MAX_DURATION_STATES, MAX_MEAN_FRAMES, Shape, Spread,
};
pub use error::{Error, Result};
pub use model::{
    Censoring, Expansion, Hsmm, Segment, SegmentArc, SegmentModel, SegmentModelBuilder, StackForm,
};
pub use sum::Posteriors;
pub use train::Statistics;
pub use viterbi::{Decoder, Segmentation, Visit};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
