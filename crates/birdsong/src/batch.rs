//! Work on many files at once, with the results handed over in order.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

/// Runs `work` on every item on all cores, and gives each result to `sink` as soon as those before
/// it have been given. An error from `sink` stops the batch.
pub(crate) fn in_order<T: Sync, U: Send, E: Send>(
    items: &[T],
    work: impl Fn(usize, &T) -> U + Sync,
    sink: impl FnMut(&T, U) -> Result<(), E> + Send,
) -> Result<(), E> {
    let queue = Mutex::new((0, BTreeMap::new(), sink));
    // The bridge hands items out first to last, so few results wait for their turn.
    items
        .iter()
        .enumerate()
        .par_bridge()
        .try_for_each(|(index, item)| {
            let result = work(index, item);
            let (next, waiting, sink) = &mut *queue.lock().unwrap_or_else(PoisonError::into_inner);
            waiting.insert(index, result);
            while let Some(result) = waiting.remove(next) {
                sink(&items[*next], result)?;
                *next += 1;
            }
            Ok(())
        })
}

#[cfg(test)]
mod tests {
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
}
