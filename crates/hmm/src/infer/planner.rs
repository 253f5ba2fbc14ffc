//! The one place that chooses a kernel.

use std::collections::BTreeMap;

use super::mixing::MixingPlan;
use super::plan::{Link, Plan, Shape};
use super::pointers::SmallModel;
use crate::Topology;
use crate::vector::WIDEST;

/// The farthest diagonal that is vectorised. Every row is padded by its distance.
const MAX_BAND_OFFSET: usize = 32;
/// A diagonal pays when at least one in this many of its cells is an arc.
const BAND_FILL: usize = 6;
/// A matrix pays when at least one in this many of its cells is an arc.
const DENSE_FILL: usize = 4;

/// About the logarithm of the least normal number.
const MIN_CELL_LOG: f64 = -708.0;

/// How a topology sums over paths. Every kernel is exact, and they differ only in speed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kernel {
    /// A matrix product in plain numbers, which is safe because every state leads to every state
    /// with a probability of at least 2⁻¹⁵⁰.
    Plain,
    /// The same for a matrix with some zero or tiny arcs. It proves on each sequence that they do no
    /// harm, and otherwise gives way to [`Dense`](Self::Dense).
    CheckedPlain,
    /// A matrix product with an exponent for each state. Null states are followed one by one.
    Dense,
    /// A vector operation for each diagonal, as in a chain.
    Banded,
    /// One arc at a time.
    Sparse,
}

/// The diagonals to vectorise, as target less source, given how many arcs lie on each. There are
/// none if the arcs go into a matrix.
pub(super) fn diagonals(states: usize, mut arcs: BTreeMap<isize, usize>) -> Option<Vec<isize>> {
    let (filled, cells) = (arcs.values().sum::<usize>(), states.saturating_pow(2));
    // A few states that can be returned to gain more from plain numbers than from their bands.
    let circles = states <= WIDEST && arcs.contains_key(&-1) && arcs.contains_key(&1);
    if filled >= cells || ((arcs.len() > 3 || circles) && filled * DENSE_FILL >= cells) {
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

    /// The kernel in plain numbers, if every arc between frames is a cell of a matrix.
    pub(super) fn plain_kernel(&self, frames: usize) -> Option<&MixingPlan> {
        let plan: &Plan = self.plan();
        // A denormal arc has no cell, but is raised like a zero.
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
