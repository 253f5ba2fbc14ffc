//! The forward recurrence of each duration model, as plain loops over arrays.
//!
//! Each function takes one segment through a sequence, in the tutorial's symbols:
//!
//! - `b[t]` is the likelihood of frame t under the segment's emission, with frames counted from 0.
//! - `e[t]` is the probability that flows into the segment after t frames, so `e` is one longer.
//! - `f[t]`, the result, is what flows out after t frames. In a chain it is the next segment's `e`.
//!
//! They multiply plain probabilities, which underflow on a long sequence.
//!
//! ```
//! use birdsong_duration::textbook::recurrences::{csdm, ferguson};
//!
//! // If a segment is entered at once and every likelihood is 1, its pmf flows out.
//! let (start, b) = ([1.0, 0.0, 0.0, 0.0, 0.0], [1.0; 4]);
//! let first = csdm(2, 0.5, &start, &b)?;
//! assert_eq!(first, [0.0, 0.0, 0.25, 0.25, 0.1875]);
//! // A second segment of one or two frames follows it.
//! assert_eq!(ferguson(&[0.0, 0.5, 0.5], &first, &b)?, [0.0, 0.0, 0.0, 0.125, 0.25]);
//! # Ok::<(), birdsong_duration::Error>(())
//! ```

// The indices are those of the formulas.
#![allow(clippy::needless_range_loop)]

use crate::error::in_range;
use crate::{Duration, Error, Result, Shape};

/// A Ferguson stack that lasts k frames with probability `p[k]`. Sub-state k holds the visits that
/// are k frames old.
pub fn ferguson(p: &[f64], e: &[f64], b: &[f64]) -> Result<Vec<f64>> {
    check(
        Shape::Ferguson {
            weights: p.to_vec(),
            tail_loop: 0.0,
        },
        e,
        b,
    )?;
    let n = p.len() - 1;
    let (mut alpha, mut f) = (vec![0.0; n + 1], vec![0.0; e.len()]);
    for t in 0..e.len() {
        if t > 0 {
            // From the last sub-state down, so that each reads the previous frame's value.
            for k in (1..=n).rev() {
                alpha[k] = alpha[k - 1] * b[t - 1];
            }
        }
        alpha[0] = e[t];
        f[t] = (0..=n).map(|k| alpha[k] * p[k]).sum();
    }
    Ok(f)
}

/// CSDM: a chain of `n` sub-states that each loop with probability `a`.
pub fn csdm(n: usize, a: f64, e: &[f64], b: &[f64]) -> Result<Vec<f64>> {
    check(
        Shape::Csdm {
            states: n,
            self_loop: a,
        },
        e,
        b,
    )?;
    let (mut alpha, mut f) = (vec![0.0; n + 1], vec![0.0; e.len()]);
    for t in 1..e.len() {
        for k in (2..=n).rev() {
            alpha[k] = (a * alpha[k] + (1.0 - a) * alpha[k - 1]) * b[t - 1];
        }
        alpha[1] = (a * alpha[1] + e[t - 1]) * b[t - 1];
        f[t] = (1.0 - a) * alpha[n];
    }
    Ok(f)
}

/// Extended CSDM: as [`csdm`], but each sub-state is entered with probability `c`, and is otherwise
/// passed in no time. `nu[k]` is the probability of standing just past sub-state k.
pub fn extended_csdm(n: usize, a: f64, c: f64, e: &[f64], b: &[f64]) -> Result<Vec<f64>> {
    check(
        Shape::ExtendedCsdm {
            states: n,
            self_loop: a,
            enter: c,
            skip: true,
        },
        e,
        b,
    )?;
    let (mut alpha, mut nu, mut f) = (vec![0.0; n + 1], vec![0.0; n + 1], vec![0.0; e.len()]);
    for t in 0..e.len() {
        if t > 0 {
            for k in 1..=n {
                alpha[k] = (a * alpha[k] + c * nu[k - 1]) * b[t - 1];
            }
        }
        nu[0] = e[t];
        for k in 1..=n {
            nu[k] = (1.0 - a) * alpha[k] + (1.0 - c) * nu[k - 1];
        }
        f[t] = nu[n];
    }
    Ok(f)
}

fn check(shape: Shape, e: &[f64], b: &[f64]) -> Result<()> {
    Duration::new(shape)?;
    let (what, expected, found) = ("inflows, one more than the frames", b.len() + 1, e.len());
    if found != expected {
        return Err(Error::Mismatch {
            what,
            expected,
            found,
        });
    }
    (e.iter().chain(b))
        .try_for_each(|&value| in_range("an inflow or a likelihood", value, 0.0..=1e100).map(drop))
}
