//! The distances from one sequence to several others, each of which has its own SIMD lane.
//!
//! The lanes are independent, so the ordinary row-by-row recurrence uses whole vectors, however
//! short the sequences or narrow the band.

use fearless_simd::{Level, dispatch, f64x8, prelude::*};
use fearless_simd_macros::simd;

use super::constraint::{Constraint, Reach};
use crate::Error;

/// The number of sequences in a batch. Two vectors hide the latency of the additions, each of which
/// depends on the one before.
pub(super) const LANES: usize = VECTORS * VECTOR;
const VECTORS: usize = 2;
const VECTOR: usize = 8;
/// Fewer sequences than this are quicker one at a time.
const MIN_LANES: usize = 4;

pub(super) struct Batch<'a, T> {
    sequences: &'a [&'a [T]],
    /// For each position, the item of every sequence. Short sequences are padded with their last
    /// item, and unused lanes repeat the last sequence.
    columns: Vec<[T; LANES]>,
}

impl<'a, T: Clone> Batch<'a, T> {
    /// There are from one to [`LANES`] sequences, and none is empty.
    pub fn new(sequences: &'a [&'a [T]]) -> Self {
        let longest = sequences.iter().map(|items| items.len()).max().unwrap_or(0);
        let column = |position| {
            std::array::from_fn(|lane| clamped(clamped::<&[T]>(sequences, lane), position).clone())
        };
        Self {
            sequences,
            columns: (0..longest).map(column).collect(),
        }
    }

    /// The distance from `first` to each sequence. Those over `cutoff` may come out infinite.
    pub fn distances(
        &self,
        first: &[T],
        constraint: Constraint,
        cost: &impl Fn(&T, &T) -> f64,
        cutoff: f64,
    ) -> Result<[f64; LANES], Error> {
        for second in self.sequences {
            constraint.check_lengths(first.len(), second.len())?;
        }
        if constraint == Constraint::FactorOfTwo || self.sequences.len() < MIN_LANES {
            let mut distances = [f64::INFINITY; LANES];
            for (distance, second) in distances.iter_mut().zip(self.sequences) {
                *distance = super::distance(first, second, constraint, cost)?;
            }
            return Ok(distances);
        }
        dispatch!(Level::new(), simd => sweep(simd, self, first, constraint, cost, cutoff))
    }
}

fn clamped<T>(items: &[T], index: usize) -> &T {
    &items[index.min(items.len() - 1)]
}

#[simd]
fn sweep<S: Simd, T, F: Fn(&T, &T) -> f64>(
    simd: S,
    batch: &Batch<'_, T>,
    first: &[T],
    constraint: Constraint,
    cost: &F,
    cutoff: f64,
) -> Result<[f64; LANES], Error> {
    let lengths: [usize; LANES] = std::array::from_fn(|lane| clamped(batch.sequences, lane).len());
    let reaches = lengths.map(|length| constraint.reach(first.len(), length));
    let widest = reaches.into_iter().fold(reaches[0], Reach::union);
    let earliest = reaches.map(|reach| -(reach.behind as f64));
    let latest = reaches.map(|reach| reach.ahead as f64);

    let (zero, infinite) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, f64::INFINITY));
    // Column j is at index j + 1, after the corner that paths start from.
    let mut row = vec![[infinite; VECTORS]; batch.columns.len() + 1];
    row[0] = [zero; VECTORS];
    let mut invalid_costs = zero;
    for (index, item) in first.iter().enumerate() {
        let columns = widest.columns(index, batch.columns.len());
        let mut corner = std::mem::replace(&mut row[columns.start], [infinite; VECTORS]);
        let (mut left, mut lowest) = ([infinite; VECTORS], infinite);
        let mut lag = f64x8::splat(simd, columns.start as f64 - index as f64);
        for (cell, partners) in row[columns.start + 1..]
            .iter_mut()
            .zip(&batch.columns[columns])
        {
            let mut costs = [0.0; LANES];
            for (local, partner) in costs.iter_mut().zip(partners) {
                *local = cost(item, partner);
            }
            for vector in 0..VECTORS {
                let inside = lag.simd_ge(part(simd, &earliest, vector))
                    & lag.simd_le(part(simd, &latest, vector));
                let local = inside.select(part(simd, &costs, vector), infinite);
                invalid_costs = local.simd_ge(zero).select(invalid_costs, infinite);
                left[vector] = local + cell[vector].min(corner[vector]).min(left[vector]);
            }
            corner = std::mem::replace(cell, left);
            lowest = lowest.min(left[0].min(left[1]));
            lag += 1.0;
        }
        if invalid_costs.reduce_max() > 0.0 {
            return Err(Error::InvalidCost);
        }
        // Abandon early: every path crosses this row, and its cost cannot fall afterwards.
        if lowest.reduce_min() > cutoff {
            return Ok([f64::INFINITY; LANES]);
        }
    }
    Ok(std::array::from_fn(|lane| {
        row[lengths[lane]][lane / VECTOR][lane % VECTOR]
    }))
}

#[inline(always)]
fn part<S: Simd>(simd: S, values: &[f64; LANES], vector: usize) -> f64x8<S> {
    f64x8::from_slice(simd, &values[vector * VECTOR..][..VECTOR])
}
