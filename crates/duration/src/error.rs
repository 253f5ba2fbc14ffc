//! Checks on numbers and sizes.

use std::ops::RangeInclusive;

use birdsong_hmm::Allowed;
pub use birdsong_hmm::{Error, Result};

/// Returns `value` if it is in `range`, which NaN never is.
pub(crate) fn in_range(what: &'static str, value: f64, range: RangeInclusive<f64>) -> Result<f64> {
    if range.contains(&value) {
        return Ok(value);
    }
    let (min, max) = range.into_inner();
    Err(Error::OutOfRange {
        name: what,
        value,
        allowed: Allowed::Between { min, max },
    })
}

/// Checks that `count` does not exceed `limit`.
pub(crate) fn at_most(what: &'static str, count: usize, limit: usize) -> Result<()> {
    if count > limit {
        return Err(Error::TooLarge {
            what,
            size: count,
            limit,
        });
    }
    Ok(())
}
