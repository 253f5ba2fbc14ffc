//! The average of sequences that run at different speeds.

use maybe_rayon::prelude::*;

use super::align;
use super::constraint::Constraint;
use super::point::{self, Point, squared};
use crate::Error;
use crate::error::require;

/// DTW barycentre averaging (DBA). It returns a sequence as long as `start` that locally minimises
/// the sum of its distances to the `sequences`, with [`squared`] costs.
///
/// Each round aligns the average with every sequence, on all cores, and moves each of its items to
/// the mean of the items aligned with it. No round raises the sum. It stops when a round changes
/// nothing, or after `max_rounds`. A good start is the medoid: the sequence whose row of the
/// [`distance_matrix`](super::distance_matrix) has the smallest sum.
///
/// ```
/// use birdsong_stringmatch::dtw::{self, Constraint};
///
/// let peaks = [[0.0, 4.0, 0.0, 0.0], [0.0, 0.0, 6.0, 0.0]];
/// let average = dtw::barycentre(&peaks, &peaks[0], Constraint::Unconstrained, 10)?;
/// assert_eq!(average, [0.0, 5.0, 0.0, 0.0]);
/// # Ok::<(), birdsong_stringmatch::Error>(())
/// ```
///
/// # Errors
///
/// As [`align`], and if there are no sequences or a value lies beyond ±1e100.
pub fn barycentre<P: Point>(
    sequences: &[impl AsRef<[P]>],
    start: &[P],
    constraint: Constraint,
    max_rounds: usize,
) -> Result<Vec<P>, Error> {
    let sequences: Vec<&[P]> = sequences.iter().map(AsRef::as_ref).collect();
    require(
        !sequences.is_empty(),
        "the number of sequences",
        0.0,
        "at least 1",
    )?;
    sequences
        .iter()
        .chain([&start])
        .try_for_each(|sequence| point::check(sequence))?;
    let mut average = start.to_vec();
    for _ in 0..max_rounds {
        let alignments: Vec<_> = sequences
            .par_iter()
            .map(|sequence| align(&average, sequence, constraint, squared))
            .collect();
        let (mut means, mut counts) = (average.clone(), vec![0.0; average.len()]);
        means
            .iter_mut()
            .for_each(|mean| mean.coordinates_mut().fill(0.0));
        for (sequence, alignment) in sequences.iter().zip(alignments) {
            for (own, partner) in alignment?.path {
                counts[own] += 1.0;
                let values = sequence[partner].coordinates();
                for (mean, value) in means[own].coordinates_mut().iter_mut().zip(values) {
                    *mean += (value - *mean) / counts[own];
                }
            }
        }
        if means
            .iter()
            .map(P::coordinates)
            .eq(average.iter().map(P::coordinates))
        {
            break;
        }
        average = means;
    }
    Ok(average)
}
