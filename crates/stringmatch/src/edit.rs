//! Wagner-Fischer edit distance, with fragmentation and consolidation (van der Merwe, §2.5).
//!
//! ```
//! use birdsong_stringmatch::edit::{self, EditCosts, Operation};
//!
//! /// Items are lengths, and an edit costs the length that it adds or removes.
//! struct Lengths;
//!
//! impl EditCosts<u32> for Lengths {
//!     fn cost(&self, from: &[u32], to: &[u32]) -> f64 {
//!         from.iter().sum::<u32>().abs_diff(to.iter().sum()).into()
//!     }
//!
//!     fn max_run(&self) -> usize {
//!         3
//!     }
//! }
//!
//! let trace = edit::trace(&[4, 9], &[4, 3, 3, 3], &Lengths)?;
//! assert_eq!(trace.distance, 0.0);
//! assert_eq!(trace.edits[1].operation(), Operation::Fragment);
//! assert_eq!(trace.edits[1].to, 1..4);
//! # Ok::<(), birdsong_stringmatch::Error>(())
//! ```

use std::collections::VecDeque;
use std::ops::Range;

use crate::error::{finite_distance, require, within_cell_limit};
use crate::{Error, Match};

/// The largest [`EditCosts::max_run`].
pub const MAX_RUN: usize = u8::MAX as usize;

/// What each edit costs. Any function of two slices implements it, without fragmentation or
/// consolidation.
pub trait EditCosts<A, B = A> {
    /// The cost of replacing `from` with `to`: not negative, and infinite to forbid the edit.
    ///
    /// | `from` | `to` | Edit |
    /// |---|---|---|
    /// | one item | empty | deletion |
    /// | empty | one item | insertion |
    /// | one item | one item | substitution, or a match |
    /// | one item | a run | fragmentation |
    /// | a run | one item | consolidation |
    fn cost(&self, from: &[A], to: &[B]) -> f64;

    /// The most items in a run. The default, 1, rules out fragmentation and consolidation.
    fn max_run(&self) -> usize {
        1
    }

    /// The cost, except that one above `limit` may be given as any number above `limit`.
    ///
    /// An edit that costs more than that cannot be the best, so an expensive cost function can stop
    /// early.
    fn cost_up_to(&self, from: &[A], to: &[B], _limit: f64) -> f64 {
        self.cost(from, to)
    }
}

impl<A, B, F: Fn(&[A], &[B]) -> f64> EditCosts<A, B> for F {
    fn cost(&self, from: &[A], to: &[B]) -> f64 {
        self(from, to)
    }
}

/// Each insertion, deletion and change of an item costs one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Levenshtein;

impl Levenshtein {
    /// What [`distance`] gives with these costs, by Ukkonen's diagonal method. Its time grows with
    /// the number of edits rather than with the squared length, which suits long transcripts.
    ///
    /// ```
    /// assert_eq!(birdsong_stringmatch::edit::Levenshtein::distance(b"kitten", b"sitting"), 3);
    /// ```
    pub fn distance<A: PartialEq>(a: &[A], b: &[A]) -> usize {
        let (rows, columns) = (a.len() as isize, b.len() as isize);
        // For each diagonal from `-edits` to `edits`, the furthest row that this many edits reach.
        let mut reach: Vec<isize> = Vec::new();
        for edits in 0.. {
            let before = |diagonal: isize| {
                usize::try_from(diagonal + edits - 1)
                    .ok()
                    .and_then(|index| reach.get(index).copied())
                    .unwrap_or(-1)
            };
            let furthest = |diagonal: isize| {
                let row = (before(diagonal) + 1)
                    .max(before(diagonal + 1) + 1)
                    .max(before(diagonal - 1));
                let row = row.min(rows).min(columns - diagonal);
                if row < 0 || row + diagonal < 0 {
                    return -1;
                }
                let rest = a[row as usize..]
                    .iter()
                    .zip(&b[(row + diagonal) as usize..]);
                row + rest.take_while(|(a, b)| a == b).count() as isize
            };
            reach = (-edits..=edits).map(furthest).collect();
            if (columns - rows).abs() <= edits && reach[(columns - rows + edits) as usize] == rows {
                break;
            }
        }
        reach.len() / 2
    }
}

impl<A: PartialEq> EditCosts<A> for Levenshtein {
    fn cost(&self, from: &[A], to: &[A]) -> f64 {
        f64::from(from != to)
    }
}

/// The kind of an [`Edit`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    /// An item of the first sequence is dropped.
    Delete,
    /// An item of the second is added.
    Insert,
    /// One item becomes another, which may equal it.
    Substitute,
    /// One item becomes several.
    Fragment,
    /// Several items become one.
    Consolidate,
}

/// One step of a [`Trace`].
#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    /// The items of the first sequence that are replaced.
    pub from: Range<usize>,
    /// The items of the second that replace them.
    pub to: Range<usize>,
    /// What that costs.
    pub cost: f64,
}

impl Edit {
    /// The kind of edit, which follows from the numbers of items.
    pub fn operation(&self) -> Operation {
        match (self.from.len(), self.to.len()) {
            (_, 0) => Operation::Delete,
            (0, _) => Operation::Insert,
            (1, 1) => Operation::Substitute,
            (1, _) => Operation::Fragment,
            _ => Operation::Consolidate,
        }
    }
}

/// A cheapest way to turn one sequence into another.
#[derive(Clone, Debug, PartialEq)]
pub struct Trace {
    /// The sum of the edits' costs.
    pub distance: f64,
    /// The edits in order. They cover every item of both sequences once.
    pub edits: Vec<Edit>,
}

/// The least cost of turning `first` into `second`, in memory linear in `first`.
///
/// Either sequence may be empty.
///
/// # Errors
///
/// If a cost is invalid, every trace has an infinite cost, or `max_run` is out of range.
pub fn distance<A, B>(
    first: &[A],
    second: &[B],
    costs: &impl EditCosts<A, B>,
) -> Result<f64, Error> {
    Ok(sweep(first, second, costs, false, |_| ())?.distance)
}

/// The edits that give [`distance`]. Ties go to substitutions, and then to shorter runs.
///
/// # Errors
///
/// As [`distance`], and if the product of the lengths exceeds [`MAX_CELLS`](crate::MAX_CELLS).
pub fn trace<A, B>(
    first: &[A],
    second: &[B],
    costs: &impl EditCosts<A, B>,
) -> Result<Trace, Error> {
    let height = first.len().saturating_add(1);
    let cells = height.saturating_mul(second.len().saturating_add(1));
    within_cell_limit(cells)?;
    let mut steps = Vec::with_capacity(cells);
    let distance = sweep(first, second, costs, false, |step| steps.push(step))?.distance;

    let mut edits = Vec::new();
    let (mut i, mut j) = (first.len(), second.len());
    while i > 0 || j > 0 {
        let [taken, given] = steps[j * height + i].map(usize::from);
        let (from, to) = (i - taken..i, j - given..j);
        (i, j) = (from.start, to.start);
        let cost = costs.cost(&first[from.clone()], &second[to.clone()]);
        edits.push(Edit { from, to, cost });
    }
    edits.reverse();
    Ok(Trace { distance, edits })
}

/// The stretch of `sequence`, possibly empty, that `template` turns into most cheaply.
///
/// ```
/// use birdsong_stringmatch::edit::{self, Levenshtein};
///
/// let found = edit::search(b"warbler", b"a reed warbier sang", &Levenshtein)?;
/// assert_eq!((found.distance, found.span), (1.0, 7..14));
/// # Ok::<(), birdsong_stringmatch::Error>(())
/// ```
///
/// # Errors
///
/// As [`distance`].
pub fn search<A, B>(
    template: &[A],
    sequence: &[B],
    costs: &impl EditCosts<A, B>,
) -> Result<Match, Error> {
    sweep(template, sequence, costs, true, |_| ())
}

pub(crate) fn check_max_run(max_run: usize) -> Result<(), Error> {
    require(
        (1..=MAX_RUN).contains(&max_run),
        "max_run",
        max_run as f64,
        "from 1 to 255",
    )
}

#[derive(Clone, Copy)]
struct Cell {
    distance: f64,
    /// The column of the first row in which the cell's trace began.
    origin: usize,
}

/// Fills the table, a column for each item of `second`, and returns the best match. Only in a search
/// may that start and end anywhere. `record` gets, for each cell in turn, the numbers of items that
/// its last edit took from the two sequences.
fn sweep<A, B>(
    first: &[A],
    second: &[B],
    costs: &impl EditCosts<A, B>,
    is_search: bool,
    mut record: impl FnMut([u8; 2]),
) -> Result<Match, Error> {
    let max_run = costs.max_run();
    check_max_run(max_run)?;
    // Deletion and insertion come first, because their costs are usually quick to compute and give
    // a limit that prunes the other edits.
    let runs = (2..=max_run).flat_map(|run| [(1, run), (run, 1)]);
    let steps: Vec<_> = [(1, 0), (0, 1), (1, 1)].into_iter().chain(runs).collect();

    // The current column is at the front, and column j - k at index k.
    let mut columns: VecDeque<Vec<Cell>> = VecDeque::new();
    let (mut distance, mut span) = (f64::INFINITY, 0..0);
    for j in 0..=second.len() {
        let mut column = if columns.len() > max_run {
            columns.pop_back().unwrap_or_default()
        } else {
            Vec::new()
        };
        column.clear();
        columns.push_front(column);
        for i in 0..=first.len() {
            let starts = i == 0 && (j == 0 || is_search);
            let mut best = Cell {
                distance: if starts { 0.0 } else { f64::INFINITY },
                origin: j,
            };
            let mut best_step = [0, 0];
            for &(taken, given) in steps.iter().filter(|step| step.0 <= i && step.1 <= j) {
                let (from, to) = (&first[i - taken..i], &second[j - given..j]);
                let source = columns[given][i - taken];
                // Costs only add up, so a cell that is dearer than the best match so far leads to no
                // better one (Ukkonen's cut-off).
                let limit = best.distance.min(distance);
                if source.distance > limit || source.distance.is_infinite() {
                    continue;
                }
                let cost = costs.cost_up_to(from, to, limit - source.distance);
                if cost.is_nan() || cost < 0.0 {
                    return Err(Error::InvalidCost);
                }
                let distance = source.distance + cost;
                if distance < best.distance || (distance == best.distance && taken == given) {
                    best = Cell { distance, ..source };
                    best_step = [taken as u8, given as u8];
                }
            }
            columns[0].push(best);
            record(best_step);
        }
        let last = columns[0][first.len()];
        if (is_search || j == second.len()) && last.distance < distance {
            (distance, span) = (last.distance, last.origin..j);
        }
    }
    let distance = finite_distance(distance)?;
    Ok(Match { distance, span })
}
