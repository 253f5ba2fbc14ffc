//! The table of distances, one row at a time: paths, searches and the factor-of-two constraint.
//!
//! Under the factor-of-two constraint, a path may not stay in its column twice in a row. The thesis
//! keeps only the best path to each cell, and so can miss the optimum when that path has just
//! stayed (§2.4.2). Two values for each cell make the search exact: `best` over all paths, and
//! `moved` over those whose last step changed column.
//!
//! ```text
//! moved(i, j) = d(i, j) + min(best(i-1, j-1), best(i-1, j-2))
//! best(i, j)  = min(moved(i, j), d(i, j) + moved(i-1, j))
//! ```

use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;

use super::constraint::{Constraint, Reach, Start};
use super::wavefront;
use super::wavefront::least;
use crate::Error;
use crate::error::{finite_distance, within_cell_limit};

/// A cheapest path and its distance.
#[derive(Clone, Debug, PartialEq)]
pub struct Alignment {
    /// The sum of the costs of the pairs.
    pub distance: f64,
    /// Pairs of a position in the first sequence and one in the second, in order.
    pub path: Vec<(usize, usize)>,
}

/// The cost of each pair: a row for each item of the first sequence.
pub(super) trait Costs: Sized {
    fn shape(&self) -> (usize, usize);

    /// Writes the costs of one row from `first_column` on. Implementations must be inlined, so that
    /// they are compiled with the caller's SIMD features.
    fn fill(&self, row: usize, first_column: usize, costs: &mut [f64]);

    /// For each of `columns`, the distance of the best match that ends there and lies within them.
    fn end_distances(
        &self,
        columns: Range<usize>,
        constraint: Constraint,
    ) -> Result<Vec<f64>, Error> {
        end_distances_by_rows(self, columns, constraint)
    }
}

fn end_distances_by_rows(
    costs: &impl Costs,
    columns: Range<usize>,
    constraint: Constraint,
) -> Result<Vec<f64>, Error> {
    let window = Window {
        costs,
        columns,
        reversed: false,
    };
    Table::new(&window, constraint, Start::Anywhere).last_row()
}

/// Two sequences and the cost of pairing an item of each.
pub(super) struct Pairs<'a, A, B, F> {
    first: &'a [A],
    second: &'a [B],
    cost: F,
}

impl<'a, A, B, F> Pairs<'a, A, B, F> {
    pub fn new(first: &'a [A], second: &'a [B], cost: F) -> Self {
        Self {
            first,
            second,
            cost,
        }
    }
}

impl<A, B, F: Fn(&A, &B) -> f64> Costs for Pairs<'_, A, B, F> {
    fn shape(&self) -> (usize, usize) {
        (self.first.len(), self.second.len())
    }

    #[inline(always)]
    fn fill(&self, row: usize, first_column: usize, costs: &mut [f64]) {
        let item = &self.first[row];
        for (cost, partner) in costs.iter_mut().zip(&self.second[first_column..]) {
            *cost = (self.cost)(item, partner);
        }
    }

    fn end_distances(
        &self,
        columns: Range<usize>,
        constraint: Constraint,
    ) -> Result<Vec<f64>, Error> {
        if constraint == Constraint::FactorOfTwo {
            return end_distances_by_rows(self, columns, constraint);
        }
        let second = &self.second[columns];
        wavefront::last_row(self.first, second, Reach::ANY, Start::Anywhere, &self.cost)
    }
}

/// A range of the columns of another table of costs.
pub(super) struct Window<'a, C> {
    pub costs: &'a C,
    pub columns: Range<usize>,
    /// Whether both sequences are read backwards.
    pub reversed: bool,
}

impl<C: Costs> Costs for Window<'_, C> {
    fn shape(&self) -> (usize, usize) {
        (self.costs.shape().0, self.columns.len())
    }

    #[inline(always)]
    fn fill(&self, row: usize, first_column: usize, costs: &mut [f64]) {
        let (row, from) = if self.reversed {
            (
                self.shape().0 - 1 - row,
                self.columns.end - first_column - costs.len(),
            )
        } else {
            (row, self.columns.start + first_column)
        };
        self.costs.fill(row, from, costs);
        if self.reversed {
            costs.reverse();
        }
    }
}

/// Infinite cells before a row's first column, so that steps need no test for the edge.
const SENTINELS: usize = 2;

#[derive(Clone, Default)]
struct Row {
    first_column: usize,
    /// [`SENTINELS`] infinite cells, then the row's columns, then one more infinite cell.
    best: Vec<f64>,
    /// Laid out as `best`, and empty unless the constraint is a factor of two.
    moved: Vec<f64>,
}

impl Row {
    fn cells(&self) -> &[f64] {
        &self.best[SENTINELS..self.best.len() - 1]
    }

    /// The distance `back` columns before `column`, which is at most one past the row's end.
    fn best(&self, column: usize, back: usize) -> f64 {
        self.best[column - self.first_column + SENTINELS - back]
    }

    fn moved(&self, column: usize) -> f64 {
        self.moved[column - self.first_column + SENTINELS]
    }
}

/// Resizes a row to `width` columns plus sentinels, and returns the columns.
#[inline(always)]
fn with_sentinels(row: &mut Vec<f64>, width: usize) -> &mut [f64] {
    row.resize(SENTINELS + width + 1, f64::INFINITY);
    row[SENTINELS + width] = f64::INFINITY;
    &mut row[SENTINELS..SENTINELS + width]
}

pub(super) struct Table<'a, C> {
    costs: &'a C,
    constraint: Constraint,
    start: Start,
}

impl<'a, C: Costs> Table<'a, C> {
    pub fn new(costs: &'a C, constraint: Constraint, start: Start) -> Self {
        Self {
            costs,
            constraint,
            start,
        }
    }

    pub fn last_row(&self) -> Result<Vec<f64>, Error> {
        Ok(self.sweep(|_, _| ())?.cells().to_vec())
    }

    fn reach(&self) -> Reach {
        let (rows, columns) = self.costs.shape();
        self.constraint.reach(rows, columns)
    }

    /// Computes every row, shows each to `visit`, and returns the last.
    fn sweep(&self, mut visit: impl FnMut(usize, &Row)) -> Result<Row, Error> {
        let (mut above, mut row) = (Row::default(), Row::default());
        for index in 0..self.costs.shape().0 {
            self.advance(index, &above, &mut row)?;
            visit(index, &row);
            std::mem::swap(&mut above, &mut row);
        }
        Ok(above)
    }

    fn advance(&self, index: usize, above: &Row, row: &mut Row) -> Result<(), Error> {
        dispatch!(Level::new(), simd => compute_row(simd, self, index, above, row))
    }

    /// Finds the path by checkpointing: it keeps every √n-th row, and while tracing back recomputes
    /// the rows between two of those.
    pub fn align(&self) -> Result<Alignment, Error> {
        let (rows, columns) = self.costs.shape();
        let stride = rows.isqrt();
        let Reach { behind, ahead } = self.reach();
        let width = columns.min(behind.saturating_add(ahead).saturating_add(1));
        within_cell_limit(width.saturating_mul(2 * stride))?;
        let mut checkpoints = Vec::new();
        let last = self.sweep(|index, row| {
            if index % stride == 0 {
                checkpoints.push(row.clone());
            }
        })?;
        let distance = finite_distance(last.best(columns - 1, 0))?;

        let (mut i, mut j) = (rows - 1, columns - 1);
        let mut path = vec![(i, j)];
        let mut just_held = false;
        while let Some(checkpoint) = checkpoints.pop() {
            let top = checkpoints.len() * stride;
            let mut block = vec![checkpoint];
            for index in top + 1..=i {
                let mut row = Row::default();
                self.advance(index, &block[index - top - 1], &mut row)?;
                block.push(row);
            }
            while i > top {
                let (above, row) = (&block[i - top - 1], &block[i - top]);
                (i, j) = if self.constraint == Constraint::FactorOfTwo {
                    just_held = !just_held && row.best(j, 0) < row.moved(j);
                    let skipped = above.best(j, 2) < above.best(j, 1);
                    let advance = usize::from(!just_held) * (1 + usize::from(skipped));
                    (i - 1, j - advance)
                } else {
                    let (corner, up, left) = (above.best(j, 1), above.best(j, 0), row.best(j, 1));
                    if corner <= least(up, left) {
                        (i - 1, j - 1)
                    } else if up <= left {
                        (i - 1, j)
                    } else {
                        (i, j - 1)
                    }
                };
                path.push((i, j));
            }
        }
        path.extend((0..j).rev().map(|j| (0, j)));
        path.reverse();
        Ok(Alignment { distance, path })
    }
}

#[simd]
fn compute_row<S: Simd, C: Costs>(
    _: S,
    table: &Table<'_, C>,
    index: usize,
    above: &Row,
    row: &mut Row,
) -> Result<(), Error> {
    let columns = table.reach().columns(index, table.costs.shape().1);
    row.first_column = columns.start;
    let cells = with_sentinels(&mut row.best, columns.len());
    table.costs.fill(index, row.first_column, cells);
    if !cells
        .iter()
        .fold(true, |valid, &cost| valid & (cost >= 0.0))
    {
        return Err(Error::InvalidCost);
    }

    if table.constraint == Constraint::FactorOfTwo {
        let moved = with_sentinels(&mut row.moved, cells.len());
        if index == 0 {
            if table.start == Start::Corner {
                cells[1..].fill(f64::INFINITY);
            }
            moved.copy_from_slice(cells);
            return Ok(());
        }
        let sources = above
            .best
            .iter()
            .zip(&above.best[1..])
            .zip(&above.moved[SENTINELS..]);
        for ((cell, moved), ((&skip, &step), &hold)) in cells.iter_mut().zip(moved).zip(sources) {
            *moved = *cell + least(skip, step);
            *cell = least(*moved, *cell + hold);
        }
    } else if index > 0 {
        let corners = &above.best[SENTINELS - 1 + row.first_column - above.first_column..];
        let mut left = f64::INFINITY;
        for (cell, (&corner, &up)) in cells.iter_mut().zip(corners.iter().zip(&corners[1..])) {
            left = *cell + least(least(corner, up), left);
            *cell = left;
        }
    } else if table.start == Start::Corner {
        let mut sum = 0.0;
        for cell in cells {
            sum += *cell;
            *cell = sum;
        }
    }
    Ok(())
}
