use std::iter::Sum;

use crate::ngram::check_order;
use crate::{Ngram, Result};

/// How often each n-gram occurs, or is expected to. Summing counts pools them.
///
/// ```
/// use birdsong_ngram::{Counts, Ngram};
///
/// let counts = Counts::of_symbols(b"abab", 2)?;
/// assert_eq!(counts.get(Ngram::new(b"ab")?), 2.0);
/// assert_eq!(counts.frequencies().get(Ngram::new(b"ba")?), 1.0 / 3.0);
/// # Ok::<(), birdsong_ngram::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counts {
    /// Sorted, with each n-gram once and each count above zero.
    entries: Vec<(Ngram, f64)>,
}

impl Counts {
    /// The n-grams of one to `max_order` symbols in a plain sequence of bytes, characters or
    /// numbers.
    ///
    /// # Errors
    ///
    /// If the order is zero or above [`MAX_ORDER`](crate::MAX_ORDER), or a symbol is above
    /// [`MAX_SYMBOL`](crate::MAX_SYMBOL).
    pub fn of_symbols<S: Copy + Into<u32>>(symbols: &[S], max_order: usize) -> Result<Self> {
        check_order(max_order)?;
        let windows = (1..=max_order).flat_map(|order| symbols.windows(order));
        Ok(Self::pooled(
            windows
                .map(|window| Ok((Ngram::new(window)?, 1.0)))
                .collect::<Result<_>>()?,
        ))
    }

    pub(crate) fn pooled(mut entries: Vec<(Ngram, f64)>) -> Self {
        pool(&mut entries);
        entries.retain(|&(_, count)| count > 0.0);
        entries.shrink_to_fit();
        Self { entries }
    }

    /// The count of one n-gram, which is zero if it is absent.
    pub fn get(&self, ngram: Ngram) -> f64 {
        let found = self.entries.binary_search_by_key(&ngram, |entry| entry.0);
        found.map_or(0.0, |index| self.entries[index].1)
    }

    /// The n-grams that occur, in order, with their counts.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (Ngram, f64)> + '_ {
        self.entries.iter().copied()
    }

    /// How many different n-grams occur.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether none does.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Each count divided by the total count of the n-grams of its order.
    #[must_use]
    pub fn frequencies(&self) -> Self {
        let mut entries = self.entries.clone();
        for order in entries.chunk_by_mut(|a, b| a.0.order() == b.0.order()) {
            let total: f64 = order.iter().map(|entry| entry.1).sum();
            order.iter_mut().for_each(|entry| entry.1 /= total);
        }
        Self { entries }
    }

    /// Without the n-grams that occur fewer than `min_count` times.
    #[must_use]
    pub fn pruned(mut self, min_count: f64) -> Self {
        self.entries.retain(|entry| entry.1 >= min_count);
        self.entries.shrink_to_fit();
        self
    }
}

impl Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        Self::pooled(parts.flat_map(|part| part.entries).collect())
    }
}

/// Sorts by key, and adds up the values that share one.
pub(crate) fn pool<K: Copy + Ord>(entries: &mut Vec<(K, f64)>) {
    entries.sort_by_key(|entry| entry.0);
    entries.dedup_by(|later, kept| {
        let same = later.0 == kept.0;
        if same {
            kept.1 += later.1;
        }
        same
    });
}
