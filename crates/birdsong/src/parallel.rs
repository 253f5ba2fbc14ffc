//! Work on many items at once, with the results handed over in order.
//!
//! Closures are passed to rayon as trait objects. That keeps build times down, since rayon's
//! parallel iterators are otherwise compiled again for every closure.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

#[cfg(feature = "threads")]
use maybe_rayon::prelude::*;

use crate::error::{Error, Result};

/// The result of `work` for every item, from all cores, or the error of the first item that fails.
pub(crate) fn map<'a, T: Sync, U: Send>(
    items: &'a [T],
    work: impl Fn(&'a T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    map_indices(items.len(), |index| work(&items[index]))
}

/// As [`map`], for the indices below `count`.
pub(crate) fn map_indices<U: Send>(
    count: usize,
    work: impl Fn(usize) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    let results = Vec::from_iter((0..count).map(|_| Mutex::new(None)));
    for_each_index(count, &|index| {
        work(index).map(|result| *locked(&results[index]) = Some(result))
    })?;
    Ok(results
        .iter()
        .filter_map(|result| locked(result).take())
        .collect())
}

fn for_each_index(count: usize, work: &(dyn Fn(usize) -> Result<()> + Sync)) -> Result<()> {
    #[cfg(feature = "threads")]
    let failure = (0..count)
        .into_par_iter()
        .find_map_first(|index| work(index).err());
    #[cfg(not(feature = "threads"))]
    let failure = (0..count).find_map(|index| work(index).err());
    failure.map_or(Ok(()), Err)
}

/// The callback through which a worker passes on each result of its item.
pub(crate) type Give<'a, U> = &'a (dyn Fn(U) -> Result<()> + Sync);

/// Runs `work` on every item on all cores, and passes each result to `sink` with its item's index,
/// in the order of the items. The results of the earliest unfinished item are passed on at once,
/// and those of later items wait.
///
/// The first error stops the batch: `sink` is not called again, and the workers' callbacks return
/// [`Error::Cancelled`].
pub(crate) fn streamed<T: Send, U: Send>(
    items: impl Iterator<Item = T> + Send,
    work: impl Fn(usize, T, Give<'_, U>) -> Result<()> + Sync,
    sink: impl FnMut(usize, U) -> Result<()> + Send,
) -> Result<()> {
    let queue = Mutex::new((0, HashMap::<usize, Vec<Option<U>>>::new(), sink));
    let failure = Mutex::new(None);
    let fail = |error| _ = locked(&failure).get_or_insert(error);
    // `None` ends an item's results.
    let give = |index: usize, result: Option<U>| {
        let (next, waiting, sink) = &mut *locked(&queue);
        if locked(&failure).is_some() {
            return Err(Error::Cancelled);
        }
        waiting.entry(index).or_default().push(result);
        while let Some(results) = waiting.remove(next) {
            for result in results {
                match result {
                    Some(result) => sink(*next, result)
                        .map_err(fail)
                        .map_err(|()| Error::Cancelled)?,
                    None => *next += 1,
                }
            }
        }
        Ok(())
    };
    let run = &|index, item| {
        work(index, item, &|result| give(index, Some(result)))
            .and_then(|()| give(index, None))
            .map_err(fail)
    };
    let job = |(index, item)| Box::new(move || run(index, item)) as QueuedWork<'_>;
    run_in_order(&mut items.enumerate().map(job));
    locked(&failure).take().map_or(Ok(()), Err)
}

type QueuedWork<'a> = Box<dyn FnOnce() -> Result<(), ()> + Send + 'a>;

/// Runs jobs until one fails. They are started in order, so that few results have to wait for an
/// earlier job.
fn run_in_order<'a>(jobs: &mut (dyn Iterator<Item = QueuedWork<'a>> + Send)) {
    #[cfg(feature = "threads")]
    let jobs = jobs.par_bridge();
    _ = jobs.map(|job| job()).collect::<Result<(), ()>>();
}

/// Locks a mutex, even if another thread panicked while holding it.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn a_map_keeps_the_order_and_fails_with_the_first_item_that_does() {
        let items = Vec::from_iter(0..500);
        let doubles = map(&items, |item| Ok(2 * item)).unwrap();
        assert_eq!(doubles, Vec::from_iter((0..1000).step_by(2)));
        let failure = map(&items, |&item| {
            crate::error::check_range("it", item, 0..=248)
        });
        assert!(failure.unwrap_err().to_string().starts_with("it is 249,"));
    }

    #[test]
    fn results_come_in_order_until_the_sink_fails() {
        let (items, mut seen) = (Vec::from_iter(0..500), Vec::new());
        let outcome = streamed(
            items.iter(),
            |_, item: &usize, give| give(2 * item),
            |item, double| {
                seen.push(double);
                crate::error::check_range("it", item, 0..=299)
            },
        );
        assert!(outcome.unwrap_err().to_string().starts_with("it is 300,"));
        assert_eq!(seen, Vec::from_iter((0..=600).step_by(2)));
    }

    #[test]
    fn the_first_item_does_not_wait_for_its_end() {
        let seen = AtomicUsize::new(0);
        let work = |_, (), give: Give<'_, ()>| {
            give(()).map(|()| assert_eq!(seen.load(Ordering::SeqCst), 1))
        };
        let sink = |_, ()| {
            seen.fetch_add(1, Ordering::SeqCst);
            Ok(())
        };
        streamed([()].into_iter(), work, sink).unwrap();
        assert_eq!(seen.into_inner(), 1);
    }
}
