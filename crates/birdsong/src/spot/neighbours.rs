//! Holds the items of a stream until their neighbours in time are known.

use std::ops::Range;

use crate::sort::sort_by_key;

/// Something with a place in a stream.
pub(super) trait Placed {
    fn frames(&self) -> &Range<u64>;
}

/// Items that arrive in any order. Each is decided once, among all its neighbours in order of
/// time, so how the stream is cut into blocks changes nothing.
#[derive(Debug)]
pub(super) struct Neighbourhood<T> {
    /// The frames before an item's start, and after its end, that its neighbours reach into.
    before: u64,
    after: u64,
    entries: Vec<Entry<T>>,
    settled: u64,
}

#[derive(Debug)]
struct Entry<T> {
    item: T,
    is_decided: bool,
}

impl<T: Placed> Neighbourhood<T> {
    pub fn new(before: u64, after: u64) -> Self {
        Self {
            before,
            after,
            entries: Vec::new(),
            settled: 0,
        }
    }

    /// No item that is still to be decided starts before this frame.
    pub fn settled(&self) -> u64 {
        self.settled
    }

    /// Takes `items`, after which none will start before `settled`, and returns what `decide` makes
    /// of those whose neighbours are now all known.
    pub fn push<U>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        settled: u64,
        mut decide: impl FnMut(&T, &[&T]) -> Option<U>,
    ) -> Vec<U> {
        let (entries, mut decisions) = (&mut self.entries, Vec::new());
        entries.extend(items.into_iter().map(|item| Entry {
            item,
            is_decided: false,
        }));
        sort_by_key(entries, |entry| {
            (entry.item.frames().start, entry.item.frames().end)
        });
        let lengths = entries
            .iter()
            .map(|entry| entry.item.frames().end - entry.item.frames().start);
        let longest = lengths.max().unwrap_or(0);
        self.settled = settled;
        for index in 0..entries.len() {
            let (own, frames) = (&entries[index], entries[index].item.frames());
            let reach = frames.start.saturating_sub(self.before)..frames.end + self.after;
            if own.is_decided {
                continue;
            } else if reach.end > settled {
                self.settled = self.settled.min(frames.start);
                continue;
            }
            let first =
                entries.partition_point(|entry| entry.item.frames().start + longest < reach.start);
            let others = entries[first..index].iter().chain(&entries[index + 1..]);
            let near = (others.map(|entry| &entry.item))
                .take_while(|other| other.frames().start < reach.end)
                .filter(|other| reach.start < other.frames().end);
            decisions.extend(decide(&own.item, &Vec::from_iter(near)));
            entries[index].is_decided = true;
        }
        entries.retain(|entry| {
            !entry.is_decided || entry.item.frames().end + self.before > self.settled
        });
        decisions
    }
}

/// The number of frames that two stretches share.
pub(super) fn shared_frames(a: &Range<u64>, b: &Range<u64>) -> u64 {
    a.end.min(b.end).saturating_sub(a.start.max(b.start))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rng::Rng;

    impl Placed for Range<u64> {
        fn frames(&self) -> &Range<u64> {
            self
        }
    }

    #[test]
    fn every_item_meets_all_its_neighbours_once_and_is_then_forgotten() {
        let mut rng = Rng::new(3);
        let items = Vec::from_iter((0..300).map(|n| 7 * n..7 * n + 1 + rng.below(40) as u64));
        let (mut waiting, mut met) = (Neighbourhood::new(20, 5), Vec::new());
        let count = |own: &Range<u64>, near: &[&Range<u64>]| Some((own.start, near.len()));
        for block in items.chunks(3) {
            met.extend(waiting.push(block.iter().rev().cloned(), block[2].start + 1, count));
            assert!(waiting.entries.len() < 25);
        }
        met.extend(waiting.push([], u64::MAX, count));
        met.sort_unstable();
        let expected = items.iter().map(|own| {
            let is_near =
                |other: &&Range<u64>| other.start < own.end + 5 && own.start < other.end + 20;
            (own.start, items.iter().filter(is_near).count() - 1)
        });
        assert_eq!(met, Vec::from_iter(expected));
    }
}
