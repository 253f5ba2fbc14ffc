//! Assigning segments to the lanes of the vector kernels.

use std::cmp::Reverse;

use birdsong_hmm::scaled::LANES;

use crate::duration::Structure;

/// The segments that are stacks and those that are compounds.
///
/// Four segments share a vector, and cost as much as the one with the most states. So each list is
/// sorted by the number of states.
pub(crate) fn stacks_and_compounds(structures: &[Structure]) -> (Vec<usize>, Vec<usize>) {
    let mut segments: Vec<usize> = (0..structures.len()).collect();
    segments.sort_by_key(|&segment| Reverse(structures[segment].states()));
    segments
        .into_iter()
        .partition(|&segment| matches!(structures[segment], Structure::Stack(_)))
}

/// A slot (a lane of a vector) for each of these segments, and empty slots to fill the last vector.
pub(crate) fn padded(segments: &[usize]) -> Vec<Option<usize>> {
    (0..segments.len().next_multiple_of(LANES))
        .map(|slot| segments.get(slot).copied())
        .collect()
}
