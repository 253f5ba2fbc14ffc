//! Evenly spaced subsets, for when there are more items than can be learned from or shown.

/// At most `max` of the indices below `count`, evenly spaced from zero.
pub(crate) fn even_indices(count: usize, max: usize) -> impl Iterator<Item = usize> {
    let taken = max.min(count);
    (0..taken).map(move |index| index * count / taken)
}

/// At most `max` of `all`, evenly spaced from the first.
pub(crate) fn even_sample<T>(all: &[T], max: usize) -> impl Iterator<Item = &T> {
    even_indices(all.len(), max).map(|index| &all[index])
}
