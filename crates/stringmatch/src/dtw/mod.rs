//! Dynamic time warping (van der Merwe, §2.4).
//!
//! A path pairs items of two sequences in order, from both first items to both last ones, and
//! its distance is the sum of the pairs' costs. A cost must not be negative or NaN; infinity
//! forbids the pair. The cost function is compiled into a loop for the processor's widest
//! vectors, so a simple one runs several cells at a time.

mod barycentre;
mod batch;
mod constraint;
mod frames;
mod matches;
mod matrix;
mod neighbours;
mod point;
mod rows;
mod wavefront;

use crate::error::finite_distance;
use crate::{Error, Match};
pub use barycentre::barycentre;
pub use constraint::Constraint;
use constraint::Start;
pub use frames::FrameSearch;
pub use matrix::{distance_matrix, distance_matrix_with_progress};
pub use neighbours::{Neighbour, nearest};
pub use point::{Point, squared};
pub use rows::Alignment;
use rows::{Pairs, Table};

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
