//! Work on many items at once, with the results handed over in order.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

/// Runs `work` on every item on all cores, and gives each result to `sink` as soon as those before
/// it have been given. An error from `sink` stops the batch.
pub(crate) fn in_order<T: Sync, U: Send, E: Send>(
    items: &[T],
    work: impl Fn(usize, &T) -> U + Sync,
    mut sink: impl FnMut(&T, U) -> Result<(), E> + Send,
) -> Result<(), E> {
    streamed(
        items.iter(),
        |index, item, give| give(work(index, item)),
        |index, result| sink(&items[index], result),
    )
}

/// Hands over one of an item's results.
pub(crate) type Give<'a, U, E> = &'a (dyn Fn(U) -> Result<(), E> + Sync);

/// As [`in_order`], for items with any number of results. Those of the first unfinished item reach
/// `sink` as they are given, with that item's index.
pub(crate) fn streamed<T: Send, U: Send, E: Send>(
    items: impl Iterator<Item = T> + Send,
    work: impl Fn(usize, T, Give<'_, U, E>) -> Result<(), E> + Sync,
    sink: impl FnMut(usize, U) -> Result<(), E> + Send,
) -> Result<(), E> {
    let queue = Mutex::new((0, BTreeMap::<usize, Vec<Option<U>>>::new(), sink));
    // `None` ends an item's results.
    let give = |index: usize, result: Option<U>| {
        let (next, waiting, sink) = &mut *queue.lock().unwrap_or_else(PoisonError::into_inner);
        waiting.entry(index).or_default().push(result);
        while let Some(results) = waiting.remove(next) {
            for result in results {
                match result {
                    Some(result) => sink(*next, result)?,
                    None => *next += 1,
                }
            }
        }
        Ok(())
    };
    // The bridge hands items out first to last, so few results wait for their turn.
    items
        .enumerate()
        .par_bridge()
        .try_for_each(|(index, item)| {
            work(index, item, &|result| give(index, Some(result)))?;
            give(index, None)
        })
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn results_come_in_order_until_the_sink_fails() {
        let (items, mut seen) = (Vec::from_iter(0..500), Vec::new());
        let outcome = in_order(
            &items,
            |_, item| 2 * item,
            |&item, double| {
                seen.push(double);
                if item < 300 { Ok(()) } else { Err(item) }
            },
        );
        assert_eq!(
            (outcome, seen),
            (Err(300), Vec::from_iter((0..=600).step_by(2)))
        );
    }

    #[test]
    fn the_first_item_does_not_wait_for_its_end() {
        let seen = AtomicUsize::new(0);
        let work =
            |_, (), give: Give<'_, (), usize>| give(()).and(Err(seen.load(Ordering::SeqCst)));
        let sink = |_, ()| {
            seen.fetch_add(1, Ordering::SeqCst);
            Ok(())
        };
        assert_eq!(streamed([()].into_iter(), work, sink), Err(1));
    }
}
