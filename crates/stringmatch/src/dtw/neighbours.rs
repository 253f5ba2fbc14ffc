//! Exact nearest-neighbour search, which skips most candidates by a lower bound.

use std::collections::{BTreeMap, VecDeque};

use super::batch::{Batch, LANES};
use super::constraint::{Constraint, Reach};
use super::point::{self, Point, squared};
use crate::Error;

/// One of the sequences nearest to a query.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Neighbour {
    /// Its index among the candidates.
    pub index: usize,
    /// The distance from the query to it.
    pub distance: f64,
}

/// The `count` candidates nearest to `query` by [`squared`] costs, or all if there are fewer.
/// They come nearest first, and in their own order if equally near.
///
/// The result is exact. Candidates are tried in the order of their LB_Keogh lower bound until it
/// rules out the rest, and abandoned early once they cannot be among the nearest. The narrower the
/// band, the more that saves.
///
/// ```
/// use birdsong_stringmatch::dtw::{self, Constraint};
///
/// let known = [[0.0, 0.0, 0.0, 0.0], [0.0, 5.0, 5.0, 0.0], [5.0, 0.0, 0.0, 5.0]];
/// let found = dtw::nearest(&[0.0, 0.0, 4.0, 0.0], &known, 1, Constraint::Band(1))?;
/// assert_eq!((found[0].index, found[0].distance), (1, 2.0));
/// # Ok::<(), birdsong_stringmatch::Error>(())
/// ```
///
/// # Errors
///
/// If a sequence is empty or has a value beyond ±1e100, or the constraint cannot join the query to
/// a candidate.
pub fn nearest<P: Point>(
    query: &[P],
    candidates: &[impl AsRef<[P]>],
    count: usize,
    constraint: Constraint,
) -> Result<Vec<Neighbour>, Error> {
    let mut bounds = lower_bounds(query, candidates, constraint)?;
    sort(&mut bounds);
    let (mut waiting, mut best) = (&bounds[..], Vec::<Neighbour>::new());
    while let Some(last) = count.checked_sub(1) {
        let cutoff = best.get(last).map_or(f64::INFINITY, |last| last.distance);
        let unpruned = waiting.partition_point(|bound| bound.distance <= cutoff);
        if unpruned == 0 {
            break;
        }
        let tried;
        (tried, waiting) = waiting.split_at(unpruned.min(LANES));
        let sequences: Vec<&[P]> = tried
            .iter()
            .map(|bound| candidates[bound.index].as_ref())
            .collect();
        let distances = Batch::new(&sequences).distances(query, constraint, &squared, cutoff)?;
        let found = tried.iter().zip(distances);
        best.extend(found.map(|(&bound, distance)| Neighbour { distance, ..bound }));
        sort(&mut best);
        best.truncate(count);
    }
    Ok(best)
}

fn sort(neighbours: &mut [Neighbour]) {
    neighbours.sort_by(|a, b| {
        a.distance
            .total_cmp(&b.distance)
            .then(a.index.cmp(&b.index))
    });
}

/// Checks the sequences, and returns LB_Keogh, a lower bound on the distance, for each candidate.
///
/// Each item of a candidate is paired with some item of the query within the band. So it costs at
/// least its distance from the bounding box of those items, which is the query's envelope.
fn lower_bounds<P: Point>(
    query: &[P],
    candidates: &[impl AsRef<[P]>],
    constraint: Constraint,
) -> Result<Vec<Neighbour>, Error> {
    point::check(query)?;
    let mut envelopes = BTreeMap::new();
    let bound = |(index, candidate): (usize, &[P])| {
        let length = candidate.len();
        point::check(candidate)?;
        constraint.check_lengths(query.len(), length)?;
        let mut distance = 0.0;
        // A path within a factor of two may skip items, so its only bound is zero.
        if constraint != Constraint::FactorOfTwo {
            let reach = constraint.reach(length, query.len());
            let [lows, highs] = envelopes.entry(length).or_insert_with(|| {
                [f64::le, f64::ge].map(|beats| running_extremes(query, length, reach, beats))
            });
            for (item, (low, high)) in candidate.iter().zip(lows.iter().zip(&*highs)) {
                distance += squared(item, &clamp(*item, low, high));
            }
        }
        Ok(Neighbour { index, distance })
    };
    candidates
        .iter()
        .map(AsRef::as_ref)
        .enumerate()
        .map(bound)
        .collect()
}

fn clamp<P: Point>(mut point: P, low: &P, high: &P) -> P {
    let limits = low.coordinates().iter().zip(high.coordinates());
    for (value, (&low, &high)) in point.coordinates_mut().iter_mut().zip(limits) {
        *value = value.max(low).min(high);
    }
    point
}

/// One side of the query's envelope: for each of `length` positions and each coordinate, the
/// minimum or the maximum within the band, as `beats` orders them.
fn running_extremes<P: Point>(
    query: &[P],
    length: usize,
    reach: Reach,
    beats: fn(&f64, &f64) -> bool,
) -> Vec<P> {
    let mut extremes = vec![query[0]; length];
    for axis in 0..query[0].coordinates().len() {
        let value = |index: usize| &query[index].coordinates()[axis];
        // The items within the band that no later one beats. The first is the extreme.
        let (mut monotonic_queue, mut seen) = (VecDeque::new(), 0);
        for (position, extreme) in extremes.iter_mut().enumerate() {
            let window = reach.columns(position, query.len());
            for new in seen..window.end {
                while monotonic_queue
                    .back()
                    .is_some_and(|&old| beats(value(new), value(old)))
                {
                    monotonic_queue.pop_back();
                }
                monotonic_queue.push_back(new);
            }
            seen = window.end;
            while monotonic_queue[0] < window.start {
                monotonic_queue.pop_front();
            }
            extreme.coordinates_mut()[axis] = *value(monotonic_queue[0]);
        }
    }
    extremes
}
