//! Dynamic time warping, edit distance with fragmentation and consolidation, and tunes as notes.
//!
//! Use this crate to compare two sequences when there is one example of each and nothing to
//! train on. Items and their costs are yours to choose.
//!
//! | Module | Use it when |
//! |---|---|
//! | [`dtw`] | The same things happen in both sequences, at a varying speed |
//! | [`edit`] | Items may also be missing, added, split or joined |
//! | [`notes`] | The sequences are pitch tracks, and you want them as notes, in any key |
//!
//! ```
//! use birdsong_stringmatch::dtw::{self, Constraint};
//! use birdsong_stringmatch::edit::{self, Levenshtein};
//!
//! let quick = [1.0, 5.0, 2.0];
//! let slow = [1.0, 1.0, 5.0, 5.5, 2.0];
//! let gap = |x: &f64, y: &f64| (x - y).abs();
//! let warp = dtw::align(&quick, &slow, Constraint::Unconstrained, gap)?;
//! assert_eq!(warp.distance, 0.5);
//! assert_eq!(warp.path, [(0, 0), (0, 1), (1, 2), (1, 3), (2, 4)]);
//!
//! assert_eq!(edit::distance(b"kitten", b"sitting", &Levenshtein)?, 3.0);
//! # Ok::<(), birdsong_stringmatch::Error>(())
//! ```
//!
//! The `serde` feature serialises notes, tunes and settings.

pub mod dtw;
pub mod edit;
mod error;
pub mod notes;

use std::ops::Range;

pub use error::Error;

/// The most table cells that recovering a path or a trace may hold at once.
pub const MAX_CELLS: usize = 1 << 28;

/// The stretch of a longer sequence that is nearest to a template.
#[derive(Clone, Debug, PartialEq)]
pub struct Match {
    /// The distance from the template to that stretch.
    pub distance: f64,
    /// The items of the longer sequence that make up the stretch.
    pub span: Range<usize>,
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
