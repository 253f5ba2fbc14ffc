//! Parallel work whose result does not depend on the number of threads.

use std::mem::take;
use std::ops::Range;

use crate::Frames;

/// Runs `work` on pieces of `items` no longer than `grain`, and merges the results. The pieces
/// and the order of merging depend only on the arguments, and so does which error is returned.
pub(crate) fn reduce<T: Send, X: Send>(
    items: Range<usize>,
    grain: usize,
    work: &(impl Fn(Range<usize>) -> Result<T, X> + Sync),
    merge: &(impl Fn(&mut T, T) -> Result<(), X> + Sync),
) -> Result<T, X> {
    if items.len() <= grain.max(1) {
        return work(items);
    }
    let middle = items.start + items.len() / 2;
    let (mut left, mut right) = (None, None);
    join(
        &mut || left = Some(reduce(items.start..middle, grain, work, merge)),
        &mut || right = Some(reduce(middle..items.end, grain, work, merge)),
    );
    let (left, right) = left.zip(right).expect("both halves have run");
    let mut left = left?;
    merge(&mut left, right?)?;
    Ok(left)
}

/// The result of `work` for each item, in order. Every item is a task of its own, so this suits
/// a few long jobs.
pub(crate) fn map<T: Send, U: Send>(mut items: Vec<T>, work: &(dyn Fn(T) -> U + Sync)) -> Vec<U> {
    if items.len() <= 1 {
        return Vec::from_iter(items.pop().map(work));
    }
    let mut later = items.split_off(items.len() / 2);
    let (mut left, mut right) = (Vec::new(), Vec::new());
    join(&mut || left = map(take(&mut items), work), &mut || {
        right = map(take(&mut later), work)
    });
    left.append(&mut right);
    left
}

/// Takes trait objects, so that rayon's code is compiled once and not for each kind of work.
fn join(first: &mut (dyn FnMut() + Send), second: &mut (dyn FnMut() + Send)) {
    maybe_rayon::prelude::join(first, second);
}

/// Gathers statistics over `count` sequences with `frames` frames in all, on all cores. `add` adds
/// the sequence with a given number.
pub(crate) fn gather<T: Send, X: Send>(
    count: usize,
    frames: usize,
    empty: &(dyn Fn() -> T + Sync),
    add: &(dyn Fn(&mut T, usize) -> Result<(), X> + Sync),
    merge: &(dyn Fn(&mut T, T) -> Result<(), X> + Sync),
) -> Result<T, X> {
    // Short sequences are grouped, so that making and merging an accumulator costs little beside
    // filling it.
    let grain = count / (frames * 8 / GRAIN).clamp(2, 256);
    let group = |mut group: Range<usize>| {
        let mut statistics = empty();
        group.try_for_each(|index| add(&mut statistics, index))?;
        Ok(statistics)
    };
    reduce(0..count, grain, &group, &merge)
}

/// Frames in one piece of parallel work.
pub(crate) const GRAIN: usize = 4096;

/// Cuts a range into pieces of `length`, the last perhaps shorter.
pub fn pieces(
    whole: Range<usize>,
    length: usize,
) -> impl DoubleEndedIterator<Item = Range<usize>> + ExactSizeIterator {
    let end = whole.end;
    whole
        .step_by(length)
        .map(move |start| start..end.min(start + length))
}

/// How many frames of `width` values each fit in the cache together.
pub(crate) fn block_length(width: usize) -> usize {
    ((1 << 15) / width).clamp(32, 256)
}

/// Cuts frames into blocks whose scores, `width` for each frame, stay in the cache. Each comes
/// with the number of its first frame.
pub(crate) fn blocks<'a>(
    frames: &'a Frames<'_>,
    width: usize,
) -> impl Iterator<Item = (usize, Frames<'a>)> {
    pieces(0..frames.ncols(), block_length(width))
        .map(move |block| (block.start, frames.columns(block.start, block.len())))
}
