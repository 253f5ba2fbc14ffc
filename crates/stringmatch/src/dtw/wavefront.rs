//! Distances alone, one anti-diagonal at a time.
//!
//! In `D(i, j) = d(i, j) + min(D(i-1, j), D(i-1, j-1), D(i, j-1))` each cell depends on its left
//! neighbour, so a row cannot be vectorised. The cells with `i + j = k` depend only on the
//! anti-diagonals `k - 1` and `k - 2`, so an anti-diagonal can be.

use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;

use super::constraint::{Reach, Start};
use crate::Error;

/// The cells of the last row that lie within the band. Neither sequence may be empty, and the band
/// must contain the last pair.
pub(super) fn last_row<A, B>(
    first: &[A],
    second: &[B],
    reach: Reach,
    start: Start,
    cost: &impl Fn(&A, &B) -> f64,
) -> Result<Vec<f64>, Error> {
    dispatch!(Level::new(), simd => sweep(simd, first, second, reach, start, cost))
}

#[simd]
fn sweep<S: Simd, A, B, F: Fn(&A, &B) -> f64>(
    _: S,
    first: &[A],
    second: &[B],
    reach: Reach,
    start: Start,
    cost: &F,
) -> Result<Vec<f64>, Error> {
    let (rows, columns) = (first.len(), second.len());
    // Row i is at index i + 1, which leaves room for an infinite sentinel at each end.
    let [mut older, mut previous, mut current] = [(); 3].map(|()| vec![f64::INFINITY; rows + 2]);
    older[0] = 0.0;
    let (mut last, mut invalid_costs) = (
        Vec::with_capacity(reach.columns(rows - 1, columns).len()),
        0,
    );
    for diagonal in 0..rows + columns - 1 {
        let low = diagonal
            .saturating_sub(columns - 1)
            .max(diagonal.saturating_sub(reach.ahead).div_ceil(2));
        let end = (rows - 1)
            .min(diagonal)
            .min(diagonal.saturating_add(reach.behind) / 2)
            + 1;
        if start == Start::Anywhere {
            previous[0] = 0.0;
        }
        // The compiler vectorises the loop only over slices of one known length, with plain
        // indices.
        let length = end - low;
        let items = &first[low..][..length];
        let partners = &second[diagonal + 1 - end..][..length];
        let (above, left) = (&previous[low..][..length], &previous[low + 1..][..length]);
        let corner = &older[low..][..length];
        let cells = &mut current[low + 1..][..length];
        for k in 0..length {
            let local = cost(&items[k], &partners[length - 1 - k]);
            invalid_costs += u64::from(local.is_nan() | (local < 0.0));
            cells[k] = local + least(least(above[k], left[k]), corner[k]);
        }
        if end == rows && length > 0 {
            last.push(current[rows]);
        }
        current[low] = f64::INFINITY;
        current[end + 1] = f64::INFINITY;
        std::mem::swap(&mut older, &mut previous);
        std::mem::swap(&mut previous, &mut current);
    }
    if invalid_costs == 0 {
        Ok(last)
    } else {
        Err(Error::InvalidCost)
    }
}

/// `f64::min` without its handling of NaN, so that it compiles to one instruction.
#[inline(always)]
pub(super) fn least(x: f64, y: f64) -> f64 {
    if x < y { x } else { y }
}
