//! Dynamic time warping (van der Merwe, §2.4).
//!
//! A path pairs items of two sequences in order, from both first items to both last ones, and
//! its distance is the sum of the pairs' costs. A cost must not be negative or NaN; infinity
//! forbids the pair. The cost function is compiled into a loop for the processor's widest
//! vectors, so a simple one runs several cells at a time.

mod barycentre;
mod batch;
mod frames;
mod matches;
mod matrix;
mod neighbours;
mod point;
mod rows;
mod wavefront;

use std::ops::Range;

use crate::error::finite_distance;
use crate::{Error, Match};
pub use barycentre::barycentre;
pub use frames::FrameSearch;
pub use matrix::{distance_matrix, distance_matrix_with_progress};
pub use neighbours::{Neighbour, nearest};
pub use point::{Point, squared};
use rows::{Pairs, Table};

/// How far a path may stretch time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Constraint {
    /// Each step advances either sequence or both by one item (eq. 2.7).
    #[default]
    Unconstrained,
    /// The second sequence runs at between half and twice the speed of the first (§2.4.2).
    ///
    /// Each step advances the first by one item, and the second by none, one or two, but never by
    /// none twice in a row. Every path thus has one pair for each item of the first sequence.
    FactorOfTwo,
    /// The Sakoe-Chiba band: unconstrained steps, with paired positions at most this far apart.
    Band(usize),
    /// A band that is wider on one side by the difference in length, so that it joins any two
    /// sequences. This is tslearn's Sakoe-Chiba radius, and one less than dtaidistance's window.
    WidenedBand(usize),
}

impl Constraint {
    fn check_lengths(self, first: usize, second: usize) -> Result<(), Error> {
        if first == 0 || second == 0 {
            return Err(Error::Empty);
        }
        let joined = match self {
            Self::Unconstrained | Self::WidenedBand(_) => true,
            Self::FactorOfTwo => first.div_ceil(2) <= second && second / 2 < first,
            Self::Band(radius) => first.abs_diff(second) <= radius,
        };
        if joined {
            Ok(())
        } else {
            Err(Error::LengthsTooDifferent { first, second })
        }
    }

    /// The band that the constraint gives for sequences of these lengths.
    fn reach(self, first: usize, second: usize) -> Reach {
        match self {
            Self::Unconstrained | Self::FactorOfTwo => Reach::ANY,
            Self::Band(radius) => Reach {
                behind: radius,
                ahead: radius,
            },
            Self::WidenedBand(radius) => Reach {
                behind: radius.saturating_add(first.saturating_sub(second)),
                ahead: radius.saturating_add(second.saturating_sub(first)),
            },
        }
    }
}

/// A band around the diagonal: how far a position in the second sequence may be behind or ahead of
/// the position in the first that it is paired with.
#[derive(Clone, Copy)]
struct Reach {
    behind: usize,
    ahead: usize,
}

impl Reach {
    const ANY: Self = Self {
        behind: usize::MAX,
        ahead: usize::MAX,
    };

    fn union(self, other: Self) -> Self {
        Self {
            behind: self.behind.max(other.behind),
            ahead: self.ahead.max(other.ahead),
        }
    }

    /// The columns within the band in one row, for a second sequence of this length.
    #[inline]
    fn columns(self, row: usize, length: usize) -> Range<usize> {
        row.saturating_sub(self.behind)..row.saturating_add(self.ahead).min(length - 1) + 1
    }
}

/// Where in the first row a path may begin.
#[derive(Clone, Copy, PartialEq)]
enum Start {
    Corner,
    Anywhere,
}

/// A cheapest path and its distance.
#[derive(Clone, Debug, PartialEq)]
pub struct Alignment {
    /// The sum of the costs of the pairs.
    pub distance: f64,
    /// Pairs of a position in the first sequence and one in the second, in order.
    pub path: Vec<(usize, usize)>,
}

/// The distance of the cheapest path, in memory linear in the lengths.
///
/// ```
/// use birdsong_stringmatch::dtw::{self, Constraint};
///
/// let differ = |x: &u8, y: &u8| f64::from(x != y);
/// assert_eq!(dtw::distance(b"twit", b"twiiiit", Constraint::Unconstrained, differ), Ok(0.0));
/// assert!(dtw::distance(b"twit", b"twiiiit", Constraint::Band(2), differ).is_err());
/// ```
///
/// # Errors
///
/// If a sequence is empty, no path of finite cost obeys the constraint, or a cost is invalid.
pub fn distance<A, B>(
    first: &[A],
    second: &[B],
    constraint: Constraint,
    cost: impl Fn(&A, &B) -> f64,
) -> Result<f64, Error> {
    constraint.check_lengths(first.len(), second.len())?;
    let last_row = if constraint == Constraint::FactorOfTwo {
        let pairs = Pairs::new(first, second, cost);
        Table::new(&pairs, constraint, Start::Corner).last_row()?
    } else {
        let reach = constraint.reach(first.len(), second.len());
        wavefront::last_row(first, second, reach, Start::Corner, &cost)?
    };
    finite_distance(last_row[last_row.len() - 1])
}

/// The cheapest path.
///
/// It holds about 2√n rows of the table for a first sequence of n items, and computes each row
/// twice.
///
/// # Errors
///
/// As [`distance`], and if those rows exceed [`MAX_CELLS`](crate::MAX_CELLS).
pub fn align<A, B>(
    first: &[A],
    second: &[B],
    constraint: Constraint,
    cost: impl Fn(&A, &B) -> f64,
) -> Result<Alignment, Error> {
    constraint.check_lengths(first.len(), second.len())?;
    let pairs = Pairs::new(first, second, cost);
    Table::new(&pairs, constraint, Start::Corner).align()
}

/// The stretch of `sequence` nearest to the whole of `template`, in linear memory.
///
/// Among equally near stretches it gives the one that ends first, and then the shortest.
///
/// # Errors
///
/// As [`distance`], and for a band.
pub fn search<A, B>(
    template: &[A],
    sequence: &[B],
    constraint: Constraint,
    cost: impl Fn(&A, &B) -> f64,
) -> Result<Match, Error> {
    Ok(best_matches(template, sequence, 1, constraint, cost)?.remove(0))
}

/// Up to `count` stretches that do not overlap, best first. Each is what [`search`] finds among the
/// items that the better matches have not used.
///
/// ```
/// use birdsong_stringmatch::dtw::{self, Constraint};
///
/// let differ = |x: &u8, y: &u8| f64::from(x != y);
/// let found = dtw::best_matches(b"hot", b"a hut, a hoot", 2, Constraint::FactorOfTwo, differ)?;
/// assert_eq!((found[0].span.clone(), found[1].distance), (9..13, 1.0));
/// # Ok::<(), birdsong_stringmatch::Error>(())
/// ```
///
/// # Errors
///
/// As [`search`].
pub fn best_matches<A, B>(
    template: &[A],
    sequence: &[B],
    count: usize,
    constraint: Constraint,
    cost: impl Fn(&A, &B) -> f64,
) -> Result<Vec<Match>, Error> {
    let pairs = Pairs::new(template, sequence, cost);
    matches::best_matches(&pairs, constraint, count)
}

/// [`search`] with its path, whose second positions count from the start of `sequence`.
///
/// ```
/// use birdsong_stringmatch::dtw::{self, Constraint};
///
/// let differ = |x: &u8, y: &u8| f64::from(x != y);
/// let found = dtw::search_path(b"hot", b"a hoot", Constraint::Unconstrained, differ)?;
/// assert_eq!(found.path, [(0, 2), (1, 3), (1, 4), (2, 5)]);
/// # Ok::<(), birdsong_stringmatch::Error>(())
/// ```
///
/// # Errors
///
/// As [`search`] and [`align`].
pub fn search_path<A, B>(
    template: &[A],
    sequence: &[B],
    constraint: Constraint,
    cost: impl Fn(&A, &B) -> f64,
) -> Result<Alignment, Error> {
    let Match { span, .. } = search(template, sequence, constraint, &cost)?;
    let mut alignment = align(template, &sequence[span.clone()], constraint, cost)?;
    for (_, position) in &mut alignment.path {
        *position += span.start;
    }
    Ok(alignment)
}

/// `f64::min` without its handling of NaN, so that it compiles to one instruction.
#[inline(always)]
fn least(x: f64, y: f64) -> f64 {
    if x < y { x } else { y }
}
