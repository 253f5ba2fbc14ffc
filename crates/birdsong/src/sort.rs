//! Stable sorts that are cheap to compile.
//!
//! The standard library's sort is a lot of code, and is compiled again for every closure. These
//! functions all call one copy of it, which sorts indices.

use std::cmp::Ordering;

pub(crate) fn sort_by<T>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering) {
    let partners = swaps(items.len(), &|a, b| compare(&items[a], &items[b]));
    for (index, partner) in partners.into_iter().enumerate() {
        items.swap(index, partner);
    }
}

pub(crate) fn sort_by_key<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    sort_by(items, |a, b| key(a).cmp(&key(b)));
}

pub(crate) fn sort_ascending<T>(items: &mut [T], value: impl Fn(&T) -> f64) {
    sort_by(items, |a, b| value(a).total_cmp(&value(b)));
}

pub(crate) fn sort_descending<T>(items: &mut [T], value: impl Fn(&T) -> f64) {
    sort_by(items, |a, b| value(b).total_cmp(&value(a)));
}

/// The indices of `values`, from that of the greatest down.
pub(crate) fn ranking(values: &[f64]) -> Vec<usize> {
    order(values.len(), &|a, b| values[b].total_cmp(&values[a]))
}

/// The different `names`, in alphabetical order.
pub(crate) fn distinct(mut names: Vec<&str>) -> Vec<&str> {
    sort_by_key(&mut names, |&name| name);
    names.dedup();
    names
}

fn order(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut order = Vec::from_iter(0..count);
    order.sort_by(|&a, &b| compare(a, b));
    order
}

/// The sorting permutation as swaps: for each position in turn, the position to swap it with.
fn swaps(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut partners = order(count, compare);
    for index in 0..count {
        // An item that began at an earlier position has already been swapped away, so follow it.
        while partners[index] < index {
            partners[index] = partners[partners[index]];
        }
    }
    partners
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rng::Rng;

    #[test]
    fn ties_keep_their_order_as_in_the_standard_sort() {
        let mut rng = Rng::new(0);
        for count in 0..200 {
            let mut ours = Vec::from_iter((0..count).map(|place| (rng.below(20), place)));
            let mut expected = ours.clone();
            expected.sort_by_key(|item| std::cmp::Reverse(item.0));
            sort_descending(&mut ours, |item| item.0 as f64);
            assert_eq!(ours, expected);
        }
    }
}
