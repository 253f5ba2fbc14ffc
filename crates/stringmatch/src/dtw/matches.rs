//! The stretches of a long sequence that are nearest to a template.
//!
//! This is subsequence DTW. One pass finds, for each item, the distance of the best match that ends
//! there. Once a match is taken, the distances before it are still exact. Those after it are only
//! lower bounds, since their paths may overlap the match, and are recomputed only if they could be
//! the next best.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::constraint::{Constraint, Start};
use super::rows::{Costs, Table, Window};
use crate::{Error, Match};

/// The relative rounding error allowed between sums of the same costs taken forwards and backwards.
const ROUNDING: f64 = 1e-12;

/// The items `start..end` that lie between matches. Gaps sort by the distance of their best match,
/// which ends at item `last`, or by a lower bound on it unless `is_exact`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Gap {
    /// The distance's bit pattern, which sorts as the distance does and is `Ord`.
    distance: u64,
    last: usize,
    start: usize,
    end: usize,
    is_exact: bool,
}

/// Up to `count` matches, best first. It is an error if the sequence holds none.
pub(super) fn best_matches(
    costs: &impl Costs,
    constraint: Constraint,
    count: usize,
) -> Result<Vec<Match>, Error> {
    let (rows, columns) = costs.shape();
    let longest = match constraint {
        Constraint::Unconstrained => columns,
        Constraint::FactorOfTwo => rows.saturating_mul(2).saturating_sub(1),
        Constraint::Band(_) | Constraint::WidenedBand(_) => return Err(Error::BandInSearch),
    };
    constraint.check_lengths(rows, columns.min(longest))?;
    let mut ends = costs.end_distances(0..columns, constraint)?;
    let gap = |ends: &[f64], within: Range<usize>, is_exact| {
        let (last, distance) = first_minimum(&ends[within.clone()]);
        distance.is_finite().then_some(Reverse(Gap {
            distance: distance.abs().to_bits(),
            last: within.start + last,
            start: within.start,
            end: within.end,
            is_exact,
        }))
    };
    let whole = gap(&ends, 0..columns, true).ok_or(Error::NoFiniteAlignment)?;
    let (mut gaps, mut matches) = (BinaryHeap::from([whole]), Vec::new());
    while matches.len() < count
        && let Some(Reverse(Gap {
            last,
            start,
            end,
            is_exact,
            ..
        })) = gaps.pop()
    {
        if !is_exact {
            ends[start..end].copy_from_slice(&costs.end_distances(start..end, constraint)?);
            gaps.extend(gap(&ends, start..end, true));
            continue;
        }
        let distance = ends[last];
        let first = find_start(costs, constraint, start..last + 1, distance)?;
        matches.push(Match {
            distance,
            span: first..last + 1,
        });
        gaps.extend(gap(&ends, start..first, true));
        gaps.extend(gap(&ends, last + 1..end, false));
    }
    Ok(matches)
}

/// The first item of the best match that ends at the last item of `within`. It runs DTW backwards
/// over a window that doubles until it finds a path with the match's distance.
fn find_start(
    costs: &impl Costs,
    constraint: Constraint,
    within: Range<usize>,
    distance: f64,
) -> Result<usize, Error> {
    let mut length = costs.shape().0;
    loop {
        length = within.len().min(length.saturating_mul(2));
        let window = Window {
            costs,
            columns: within.end - length..within.end,
            reversed: true,
        };
        let (back, found) =
            first_minimum(&Table::new(&window, constraint, Start::Corner).last_row()?);
        let is_all = length == within.len() || constraint == Constraint::FactorOfTwo;
        if is_all || found <= distance * (1.0 + ROUNDING) {
            return Ok(within.end - 1 - back);
        }
    }
}

fn first_minimum(values: &[f64]) -> (usize, f64) {
    let positions = values.iter().copied().enumerate();
    positions.fold((0, f64::INFINITY), |best, next| {
        if next.1 < best.1 { next } else { best }
    })
}
