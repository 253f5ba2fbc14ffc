//! Parallel sums whose result does not depend on the number of threads.

use std::ops::Range;

use crate::{Frames, Result};

/// Runs `work` on pieces of `items` no longer than `grain`, and merges the results. The pieces
/// and the order of merging depend only on the arguments, and so does which error is returned.
pub(crate) fn reduce<T: Send>(
    items: Range<usize>,
    grain: usize,
    work: &(impl Fn(Range<usize>) -> Result<T> + Sync),
    merge: &(impl Fn(&mut T, T) -> Result<()> + Sync),
) -> Result<T> {
    if items.len() <= grain.max(1) {
        return work(items);
    }
    let middle = items.start + items.len() / 2;
    let (left, right) = rayon::join(
        || reduce(items.start..middle, grain, work, merge),
        || reduce(middle..items.end, grain, work, merge),
    );
    let mut left = left?;
    merge(&mut left, right?)?;
    Ok(left)
}

/// Frames in one piece of parallel work.
pub(crate) const GRAIN: usize = 4096;

/// Cuts frames into blocks whose scores, `width` for each frame, stay in the cache. Each comes
/// with the number of its first frame.
pub(crate) fn blocks<'a>(
    frames: &'a Frames<'_>,
    width: usize,
) -> impl Iterator<Item = (usize, Frames<'a>)> {
    let (length, count) = (((1 << 15) / width).clamp(32, 256), frames.ncols());
    (0..count)
        .step_by(length)
        .map(move |first| (first, frames.columns(first, length.min(count - first))))
}
