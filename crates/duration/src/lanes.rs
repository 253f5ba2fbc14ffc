//! Dealing segments to the lanes of the vector kernels.

use std::cmp::Reverse;

use birdsong_hmm::scaled::LANES;

use crate::duration::Structure;

/// The segments that are stacks and those that are compounds.
///
/// Four neighbours cost what the tallest of them does, so each list is sorted by height.
pub(crate) fn stacks_and_compounds(structures: &[Structure]) -> (Vec<usize>, Vec<usize>) {
    let mut segments: Vec<usize> = (0..structures.len()).collect();
    segments.sort_by_key(|&segment| Reverse(structures[segment].states()));
    segments
        .into_iter()
        .partition(|&segment| matches!(structures[segment], Structure::Stack(_)))
}

/// Slots for these segments, with empty ones to fill the last vector.
pub(crate) fn padded(segments: &[usize]) -> Vec<Option<usize>> {
    (0..segments.len().next_multiple_of(LANES))
        .map(|slot| segments.get(slot).copied())
        .collect()
}
