//! The distances between all pairs of many sequences.

use maybe_rayon::prelude::*;
use nalgebra::DMatrix;

use super::batch::{Batch, LANES};
use super::constraint::Constraint;
use crate::error::{finite_distance, require};
use crate::{Error, MAX_CELLS};

/// The [`distance`](super::distance) from each sequence (row) to each (column), on all cores.
///
/// The cost must not depend on the order of its two items. The matrix is then symmetric, unless the
/// constraint is [`FactorOfTwo`](Constraint::FactorOfTwo).
///
/// ```
/// use birdsong_stringmatch::dtw::{self, Constraint};
///
/// let series = [vec![0.0, 1.0, 0.0], vec![0.0, 0.0, 1.0, 1.0, 0.0], vec![0.0, 3.0]];
/// let distances = dtw::distance_matrix(&series, Constraint::WidenedBand(1), dtw::squared)?;
/// assert_eq!((distances[(0, 1)], distances[(2, 0)]), (0.0, 10.0));
/// # Ok::<(), birdsong_stringmatch::Error>(())
/// ```
///
/// # Errors
///
/// As [`distance`](super::distance) for any pair, and for more than 16,384 sequences.
pub fn distance_matrix<T: Clone + Sync>(
    sequences: &[impl AsRef<[T]>],
    constraint: Constraint,
    cost: impl Fn(&T, &T) -> f64 + Sync,
) -> Result<DMatrix<f64>, Error> {
    distance_matrix_with_progress(sequences, constraint, cost, |_| {})
}

/// As [`distance_matrix`]. `progress` gets the number of sequences that have been compared with each
/// other so far.
///
/// # Errors
///
/// As [`distance_matrix`].
pub fn distance_matrix_with_progress<T: Clone + Sync>(
    sequences: &[impl AsRef<[T]>],
    constraint: Constraint,
    cost: impl Fn(&T, &T) -> f64 + Sync,
    mut progress: impl FnMut(usize),
) -> Result<DMatrix<f64>, Error> {
    let count = sequences.len();
    let fits = count <= MAX_CELLS.isqrt();
    require(
        fits,
        "the number of sequences",
        count as f64,
        "at most 16,384",
    )?;
    // A batch takes as long as its longest sequence, so sort by length.
    let mut order: Vec<usize> = (0..count).collect();
    order.sort_by_key(|&index| sequences[index].as_ref().len());
    let sorted: Vec<&[T]> = order
        .iter()
        .map(|&index| sequences[index].as_ref())
        .collect();
    if sorted.first().is_some_and(|shortest| shortest.is_empty()) {
        return Err(Error::Empty);
    }

    let symmetric = constraint != Constraint::FactorOfTwo;
    let mut matrix = DMatrix::zeros(count, count);
    for start in (0..count).step_by(LANES) {
        let end = count.min(start + LANES);
        let batch = Batch::new(&sorted[start..end]);
        let found: Vec<_> = sorted[..if symmetric { end } else { count }]
            .par_iter()
            .map(|first| batch.distances(first, constraint, &cost, f64::INFINITY))
            .collect();
        for (&row, distances) in order.iter().zip(found) {
            for (&column, distance) in order[start..end].iter().zip(distances?) {
                matrix[(row, column)] = finite_distance(distance)?;
                if symmetric {
                    matrix[(column, row)] = distance;
                }
            }
        }
        progress(end);
    }
    Ok(matrix)
}
