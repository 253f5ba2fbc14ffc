//! Checks on parameters and frames. Each is written so that NaN fails it.

use crate::vector::all_within;
use crate::{Error, Frames, Result};

/// How far from 1 the sum of a distribution may be.
pub(crate) const SUM_TOLERANCE: f64 = 1e-6;

/// The largest magnitude of a frame's value or a mean: sums of squares stay finite.
const MAX_MAGNITUDE: f64 = 1e100;

pub(crate) fn range(name: &'static str, value: f64, ok: bool, allowed: &'static str) -> Result<()> {
    if ok {
        Ok(())
    } else {
        Err(Error::OutOfRange {
            name,
            value,
            allowed: allowed.into(),
        })
    }
}

pub(crate) fn probability(name: &'static str, value: f64) -> Result<()> {
    range(name, value, (0.0..=1.0).contains(&value), "from 0 to 1")
}

pub(crate) fn non_negative(name: &'static str, value: f64) -> Result<()> {
    range(
        name,
        value,
        (0.0..=MAX_MAGNITUDE).contains(&value),
        "from 0 to 1e100",
    )
}

pub(crate) fn means(values: &[f64]) -> Result<()> {
    values.iter().try_for_each(|&v| {
        range(
            "a mean",
            v,
            v.abs() <= 2.0 * MAX_MAGNITUDE,
            "finite and within ±1e100",
        )
    })
}

pub(crate) fn distribution(values: &[f64]) -> Result<()> {
    values
        .iter()
        .try_for_each(|&p| probability("a probability", p))?;
    let sum: f64 = values.iter().sum();
    range(
        "the sum of the probabilities",
        sum,
        (sum - 1.0).abs() <= SUM_TOLERANCE,
        "1",
    )
}

pub(crate) fn same(what: &'static str, expected: usize, found: usize) -> Result<()> {
    if expected == found {
        Ok(())
    } else {
        Err(Error::Mismatch {
            what,
            expected,
            found,
        })
    }
}

pub(crate) fn index(what: &'static str, index: usize, count: usize) -> Result<()> {
    if index < count {
        Ok(())
    } else {
        Err(Error::Unknown { what, index, count })
    }
}

pub(crate) fn some(what: &'static str, count: usize) -> Result<()> {
    if count > 0 {
        Ok(())
    } else {
        Err(Error::Empty(what))
    }
}

pub(crate) fn limit(what: &'static str, size: usize, limit: usize) -> Result<()> {
    if size <= limit {
        Ok(())
    } else {
        Err(Error::TooLarge { what, size, limit })
    }
}

/// Checks that there is a frame for each of `count` clusters or components.
pub(crate) fn enough_frames(name: &'static str, count: usize, frames: Frames<'_>) -> Result<()> {
    some("frames", frames.ncols())?;
    let allowed = "at most the number of frames";
    range(name, count as f64, count <= frames.ncols(), allowed)
}

/// The results of some sequences, or the first error with the number of its sequence.
pub(crate) fn each<T>(results: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
    let results = results.into_iter().enumerate();
    results
        .map(|(index, result)| result.map_err(|cause| cause.in_sequence(index)))
        .collect()
}

/// Checks that a table of results can be allocated.
pub(crate) fn table(rows: usize, columns: usize) -> Result<()> {
    limit("cells in a table", rows.saturating_mul(columns), 1 << 29)
}

/// Checks that so many paths through so many frames can be returned.
pub(crate) fn paths(count: usize, frames: usize) -> Result<()> {
    limit(
        "paths",
        count,
        ((1 << 27) / frames.max(1)).clamp(1, 100_000),
    )
}

/// Checks every value of every frame.
pub(crate) fn values(
    frames: Frames<'_>,
    allowed: &'static str,
    ok: impl Fn(f64) -> bool,
) -> Result<()> {
    if crate::view::contiguous(frames).is_some_and(|all| all.iter().all(|&value| ok(value))) {
        return Ok(());
    }
    for frame in 0..frames.ncols() {
        let values = crate::view::frame(&frames, frame);
        if let Some(row) = values.iter().position(|&value| !ok(value)) {
            return Err(Error::BadFrame {
                frame,
                row,
                value: values[row],
                allowed,
            });
        }
    }
    Ok(())
}

pub(crate) fn frames(frames: Frames<'_>, dimensions: usize) -> Result<()> {
    same("dimensions (rows) in a frame", dimensions, frames.nrows())?;
    let (low, high) = (-MAX_MAGNITUDE, MAX_MAGNITUDE);
    let fits = if let Some(all) = crate::view::contiguous(frames) {
        all_within([all].into_iter(), low, high)
    } else {
        let columns = (0..frames.ncols()).map(|t| crate::view::frame(&frames, t));
        all_within(columns, low, high)
    };
    if fits {
        return Ok(());
    }
    values(frames, "a finite number within ±1e100", |v| {
        v.abs() <= MAX_MAGNITUDE
    })
}
