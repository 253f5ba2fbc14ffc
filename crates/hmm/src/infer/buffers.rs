//! Memory that a thread reuses from one sequence to the next. For a short sequence, allocating
//! takes about as long as the algorithm.

use std::cell::Cell;

use crate::infer::block::Block;
use crate::infer::cells::Cells;

/// Buffers of more values than this are given back to the system.
const MAX_KEPT: usize = 1 << 15;

thread_local! {
    static SPARE: Cell<Option<Box<Buffers>>> = const { Cell::new(None) };
}

/// The buffers are not cleared between sequences.
#[derive(Default)]
pub(super) struct Buffers {
    pub block: Block,
    /// The rows of the forward sweep.
    pub forward: Cells,
    /// The rows of the backward sweep, and the expected count of each cell of the transition
    /// matrix.
    pub backward: Cells,
    /// For each frame of a segment, its likelihoods and then α, both up to a factor.
    pub table: Vec<f64>,
}

impl Buffers {
    /// Lends this thread's buffers, or new ones if they are in use.
    pub(super) fn lend<T>(work: impl FnOnce(&mut Self) -> T) -> T {
        let mut buffers = SPARE
            .try_with(Cell::take)
            .ok()
            .flatten()
            .unwrap_or_default();
        let result = work(&mut buffers);
        let rows = buffers.forward.len() + buffers.backward.len();
        if buffers.block.size() + rows + buffers.table.capacity() <= MAX_KEPT {
            // A thread that is ending keeps nothing.
            let _ = SPARE.try_with(|spare| spare.set(Some(buffers)));
        }
        result
    }
}
