//! The one place that chooses a kernel.

use std::collections::BTreeMap;

use super::mixing::MixingPlan;
use super::plan::{Link, Plan, Shape};
use super::pointers::SmallModel;
use crate::Topology;
use crate::vector::WIDEST;

/// The largest distance from the main diagonal at which a diagonal is vectorised. Every row is
/// padded by that distance.
const MAX_BAND_OFFSET: usize = 32;
/// A diagonal is worth vectorising if at least one in this many of its cells is an arc.
const BAND_FILL: usize = 6;
/// A dense matrix is worth using if at least one in this many of its cells is an arc.
const DENSE_FILL: usize = 4;

/// About the logarithm of the smallest normal `f64`. A less likely arc gets no cell in the matrix.
const MIN_CELL_LOG: f64 = -708.0;

/// How a topology sums over paths. Every kernel is exact, and they differ only in speed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kernel {
    /// A matrix product with one scale factor for each frame. That is safe because every state
    /// leads to every state with a probability of at least 2⁻¹⁵⁰.
    Plain,
    /// The same for a matrix with some zero or tiny arcs. A second pass over each sequence checks
    /// that scaling lost no path that matters, and if it may have, [`Dense`](Self::Dense) runs
    /// instead.
    CheckedPlain,
    /// A matrix product with an exponent for each state. Null states are followed one by one.
    Dense,
    /// A vector operation for each diagonal, as in a chain.
    Banded,
    /// One arc at a time.
    Sparse,
}

/// Chooses the diagonals of the transition matrix to vectorise, or `None` for a dense matrix. A
/// diagonal is named by its target state minus its source state, and `arcs` counts the arcs on
/// each.
pub(super) fn diagonals(states: usize, mut arcs: BTreeMap<isize, usize>) -> Option<Vec<isize>> {
    let (filled, cells) = (arcs.values().sum::<usize>(), states.saturating_pow(2));
    // A small model with arcs in both directions is faster as a dense matrix, which allows plain
    // scaling, than as bands.
    let goes_both_ways = states <= WIDEST && arcs.contains_key(&-1) && arcs.contains_key(&1);
    if filled >= cells || ((arcs.len() > 3 || goes_both_ways) && filled * DENSE_FILL >= cells) {
        return None;
    }
    arcs.retain(|offset, arcs| {
        offset.unsigned_abs() <= MAX_BAND_OFFSET && *arcs * BAND_FILL >= states
    });
    Some(arcs.into_keys().collect())
}

impl Topology {
    /// The kernel that sums over its paths.
    ///
    /// ```
    /// use birdsong_hmm::{Kernel, Topology};
    ///
    /// assert_eq!(Topology::ergodic(0..8)?.kernel(), Kernel::Plain);
    /// assert_eq!(Topology::left_to_right(0..8, 0.9)?.kernel(), Kernel::Banded);
    /// # Ok::<(), birdsong_hmm::Error>(())
    /// ```
    pub fn kernel(&self) -> Kernel {
        match (self.plain_kernel(1), &self.plan().forward(self).shape) {
            (Some(mixing), _) if mixing.is_checked() => Kernel::CheckedPlain,
            (Some(_), _) => Kernel::Plain,
            (None, Shape::Dense) => Kernel::Dense,
            (None, Shape::Bands(sources)) if sources.is_empty() => Kernel::Sparse,
            (None, Shape::Bands(_)) => Kernel::Banded,
        }
    }

    /// The kernel with one scale factor for each frame, if every arc between two frames is a cell
    /// of the dense matrix.
    pub(super) fn plain_kernel(&self, frames: usize) -> Option<&MixingPlan> {
        let plan: &Plan = self.plan();
        // A denormal arc has no cell, so that kernel treats it as it does an arc of probability
        // zero.
        let is_tiny =
            |link: &Link| plan.emitting().contains(&link.source) && link.log < MIN_CELL_LOG;
        let others = || {
            plan.forward(self)
                .sparse
                .iter()
                .flat_map(|arcs| &arcs.links)
        };
        let suits = || plan.is_dense() && others().all(is_tiny);
        let kernel = plan
            .mixing
            .get_or_init(|| suits().then(|| MixingPlan::new(self, plan)));
        kernel.as_ref().filter(|_| frames > 0)
    }

    /// Viterbi with back pointers, if the states fit one vector and none is null.
    pub(super) fn pointer_kernel(&self, frames: usize) -> Option<&SmallModel> {
        let suits = || self.state_count() <= WIDEST && self.emitting_count() == self.state_count();
        let kernel =
            (self.plan().small).get_or_init(|| suits().then(|| Box::new(SmallModel::new(self))));
        kernel.as_deref().filter(|_| frames > 0)
    }
}
