//! The table of distances, one row at a time: paths, searches and the factor-of-two constraint.
//!
//! The thesis keeps one route to each cell, and so loses the best path when that route has just
//! held its column (§2.4.2). Two values for each cell make the constraint exact:
//!
//! ```text
//! moved(i, j) = d(i, j) + min(best(i-1, j-1), best(i-1, j-2))
//! best(i, j)  = min(moved(i, j), d(i, j) + moved(i-1, j))
//! ```

use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;

use super::{Alignment, Constraint, least};
use crate::error::{finite_distance, within_cell_limit};
use crate::{Error, Match};

/// The cost of each pair: a row for each item of the first sequence.
pub(super) trait Costs {
    fn shape(&self) -> (usize, usize);

    /// Writes the costs of one row from `first_column` on. Inline it, so that it is vectorised.
    fn fill(&self, row: usize, first_column: usize, costs: &mut [f64]);
}

pub(super) struct Pairs<'a, A, B, F> {
    pub first: &'a [A],
    pub second: &'a [B],
    pub cost: F,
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
}

/// Some columns of other costs, with both sequences read backwards.
struct Reversed<'a, C> {
    costs: &'a C,
    columns: Range<usize>,
}

impl<C: Costs> Costs for Reversed<'_, C> {
    fn shape(&self) -> (usize, usize) {
        (self.costs.shape().0, self.columns.len())
    }

    #[inline(always)]
    fn fill(&self, row: usize, first_column: usize, costs: &mut [f64]) {
        let from = self.columns.end - first_column - costs.len();
        self.costs.fill(self.shape().0 - 1 - row, from, costs);
        costs.reverse();
    }
}

/// Where in the first row a path may begin.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Start {
    Corner,
    Anywhere,
}

/// Infinite cells before a row's first column, so that steps need no test for the edge.
const GUARDS: usize = 2;

#[derive(Clone, Default)]
struct Row {
    first_column: usize,
    /// Guards, the columns, and one more guard.
    best: Vec<f64>,
    /// Laid out as `best`, and empty unless the constraint is a factor of two.
    moved: Vec<f64>,
}

impl Row {
    fn cells(&self) -> &[f64] {
        &self.best[GUARDS..self.best.len() - 1]
    }

    /// The distance `back` columns before `column`, which is at most one past the row's end.
    fn best(&self, column: usize, back: usize) -> f64 {
        self.best[column - self.first_column + GUARDS - back]
    }

    fn moved(&self, column: usize) -> f64 {
        self.moved[column - self.first_column + GUARDS]
    }
}

/// Sizes a row for `width` columns and returns them.
#[inline(always)]
fn guarded(row: &mut Vec<f64>, width: usize) -> &mut [f64] {
    row.resize(GUARDS + width + 1, f64::INFINITY);
    row[GUARDS + width] = f64::INFINITY;
    &mut row[GUARDS..GUARDS + width]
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

    pub fn corner_distance(&self) -> Result<f64, Error> {
        let last = self.sweep(|_, _| ())?;
        Ok(last.best(self.costs.shape().1 - 1, 0))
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

    /// Keeps every √n-th row, then walks back, recomputing the rows between two of those.
    pub fn align(&self) -> Result<Alignment, Error> {
        let (rows, columns) = self.costs.shape();
        let stride = rows.isqrt();
        let width = columns.min(self.constraint.radius().saturating_mul(2).saturating_add(1));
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
                    (
                        i - 1,
                        if just_held {
                            j
                        } else {
                            j - 1 - usize::from(skipped)
                        },
                    )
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
    let radius = table.constraint.radius();
    let last_column = index.saturating_add(radius).min(table.costs.shape().1 - 1);
    row.first_column = index.saturating_sub(radius);
    let cells = guarded(&mut row.best, last_column + 1 - row.first_column);
    table.costs.fill(index, row.first_column, cells);
    if !cells
        .iter()
        .fold(true, |valid, &cost| valid & (cost >= 0.0))
    {
        return Err(Error::InvalidCost);
    }

    if table.constraint == Constraint::FactorOfTwo {
        let moved = guarded(&mut row.moved, cells.len());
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
            .zip(&above.moved[GUARDS..]);
        for ((cell, moved), ((&skip, &step), &hold)) in cells.iter_mut().zip(moved).zip(sources) {
            *moved = *cell + least(skip, step);
            *cell = least(*moved, *cell + hold);
        }
    } else if index > 0 {
        let corners = &above.best[GUARDS - 1 + row.first_column - above.first_column..];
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

/// Finds where the best match ends, then runs backwards from there to find where it starts.
pub(super) fn search(costs: &impl Costs, constraint: Constraint) -> Result<Match, Error> {
    let (rows, columns) = costs.shape();
    let longest = match constraint {
        Constraint::Unconstrained => columns,
        Constraint::FactorOfTwo => rows.saturating_mul(2).saturating_sub(1),
        Constraint::Band(_) => return Err(Error::BandInSearch),
    };
    constraint.check_lengths(rows, columns.min(longest))?;
    let forward = Table::new(costs, constraint, Start::Anywhere).sweep(|_, _| ())?;
    let (last, distance) = first_minimum(forward.cells());
    let distance = finite_distance(distance)?;
    let end = last + 1;
    let reversed = Reversed {
        costs,
        columns: end.saturating_sub(longest)..end,
    };
    let backward = Table::new(&reversed, constraint, Start::Corner).sweep(|_, _| ())?;
    let span = last - first_minimum(backward.cells()).0..end;
    Ok(Match { distance, span })
}

fn first_minimum(values: &[f64]) -> (usize, f64) {
    let positions = values.iter().copied().enumerate();
    positions.fold((0, f64::INFINITY), |best, next| {
        if next.1 < best.1 { next } else { best }
    })
}
