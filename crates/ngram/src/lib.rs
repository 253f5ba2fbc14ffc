//! Unsupervised note models, expected n-gram counts, rank normalisation and a linear SVM.
//!
//! Use this crate to classify sequences by the short patterns in them, wherever those fall. It is
//! the note n-gram system of Graciarena et al., "Bird species recognition combining acoustic and
//! sequence modeling", in parts that also work alone.
//!
//! | You have | Get [`Counts`] from |
//! |---|---|
//! | Symbols | [`Counts::of_symbols`] |
//! | A recogniser's uncertain symbols | [`Lattice::new`], then [`Lattice::expected_counts`] |
//! | Frames, and no symbols at all | [`NoteTraining::fit`], then [`NoteModels::lattice`] |
//!
//! A [`Classifier`] learns from the counts.
//!
//! ```
//! use birdsong_ngram::nalgebra::DMatrix;
//! use birdsong_ngram::{Classifier, LatticeSettings, NoteTraining, SvmSettings};
//!
//! // Two birds sing the same three pitches, one rising and one falling.
//! let song = |pitches: [f64; 3], frames_a_note: usize| {
//!     DMatrix::from_fn(1, 12 * frames_a_note, |_, frame| pitches[frame / frames_a_note % 3])
//! };
//! let (rising, falling) = (song([2.0, 3.0, 4.0], 8), song([4.0, 3.0, 2.0], 8));
//! let models = NoteTraining { notes: 3, ..NoteTraining::default() }.fit([&rising, &falling])?;
//!
//! let count = |frames: &DMatrix<f64>| {
//!     models.lattice(frames, LatticeSettings::default())?.expected_counts(3, 0.01)
//! };
//! let examples = [(&count(&rising)?, Some(0)), (&count(&falling)?, Some(1))];
//! let classifier = Classifier::train(examples, SvmSettings::default())?;
//!
//! let scores = classifier.scores(&count(&song([3.0, 2.0, 4.0], 11))?);
//! assert!(scores[1] > scores[0]);
//! # Ok::<(), birdsong_ngram::Error>(())
//! ```
//!
//! The `serde` feature serialises models and settings.

mod classifier;
mod counts;
mod error;
mod lattice;
mod ngram;
mod notes;
mod rank;
mod sparse;
mod svm;

pub use classifier::Classifier;
pub use counts::Counts;
pub use error::{Error, Result};
pub use lattice::{Lattice, Link};
pub use nalgebra;
pub use ngram::{MAX_ORDER, MAX_SYMBOL, Ngram};
pub use notes::{LatticeSettings, MAX_NOTES, NoteModels, NoteTraining, STATES};
pub use rank::RankNormaliser;
pub use sparse::SparseVector;
pub use svm::{LinearSvm, SvmFit, SvmSettings};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
