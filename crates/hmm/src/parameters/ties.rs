//! Parameters that are fixed, or equal to one another.

use std::mem::discriminant;

use super::Parameter;
use crate::{Error, Result};

/// Imposing a tie can break the sum of a distribution, and restoring the sum can break a tie. The
/// two alternate for at most this many rounds.
const MAX_ROUNDS: usize = 2000;
const SUM_TOLERANCE: f64 = 1e-12;

/// Parameters that share one value, by their positions in [`all`](super::all). If `fixed` is given,
/// it is that value.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Tie {
    pub members: Vec<usize>,
    pub fixed: Option<f64>,
}

/// Fixes each parameter that matches a name.
pub(crate) fn fix(ties: &mut Vec<Tie>, name: &str, value: f64, all: &[Parameter]) -> Result<()> {
    for member in super::matching(all, name)? {
        let (members, fixed) = (vec![member], Some(value));
        add(ties, Tie { members, fixed }, all)?;
    }
    Ok(())
}

/// Adds a tie, and joins it with those that have a member in common.
pub(crate) fn add(ties: &mut Vec<Tie>, mut new: Tie, all: &[Parameter]) -> Result<()> {
    let members = new.members.clone();
    let overlaps = |tie: &mut Tie| tie.members.iter().any(|member| members.contains(member));
    for old in ties.extract_if(.., overlaps) {
        if let Some((a, b)) = old.fixed.zip(new.fixed).filter(|(a, b)| a != b) {
            let name = &all[old.members[0]].name;
            return Err(Error::Conflict(format!("{name} would be both {a} and {b}")));
        }
        new.fixed = new.fixed.or(old.fixed);
        new.members.extend(old.members);
    }
    new.members.sort_unstable();
    new.members.dedup();
    let first = &all[new.members[0]];
    for one in new.members.iter().map(|&member| &all[member]) {
        if discriminant(&one.kind) != discriminant(&first.kind) {
            let names = format!("{} and {}", first.name, one.name);
            return Err(Error::Conflict(format!(
                "{names} have different ranges, so they cannot share a value"
            )));
        }
    }
    match new.fixed {
        Some(value) if !value.is_finite() || first.kind.link(value).is_nan() => {
            let name = &first.name;
            Err(Error::Conflict(format!("{name} cannot be {value}")))
        }
        _ => {
            ties.push(new);
            Ok(())
        }
    }
}

/// Gives the members of each tie their fixed value, or else their mean by `weight`. The other
/// probabilities of a distribution make up the difference.
pub(crate) fn impose(
    ties: &[Tie],
    all: &mut [Parameter],
    weight: &dyn Fn(usize) -> f64,
) -> Result<()> {
    let mut tie_of = vec![None::<&Tie>; all.len()];
    for round in 1.. {
        for tie in ties {
            let members = || tie.members.iter().copied();
            let value = tie.fixed.unwrap_or_else(|| {
                let total = members().map(weight).sum::<f64>();
                let first = all[tie.members[0]].value;
                let shifts = members().map(|at| weight(at) * (all[at].value - first));
                first + shifts.sum::<f64>() / total
            });
            members().for_each(|at| (all[at].value, tie_of[at]) = (value, Some(tie)));
        }
        let (mut unsettled, mut rest) = (None, &tie_of[..]);
        for group in all.chunk_by_mut(|a, b| a.kind == b.kind) {
            let own;
            (own, rest) = rest.split_at(group.len());
            let is_tied = group[0].kind.is_probability() && own.iter().any(Option::is_some);
            if is_tied && !restore_sum(group, own) {
                let tied = group.iter().zip(own).filter(|pair| pair.1.is_some());
                unsettled = Some(Vec::from_iter(tied.map(|pair| pair.0.name.clone())));
            }
        }
        match unsettled {
            None => break,
            Some(names) if round == MAX_ROUNDS => {
                let names = names.join(", ");
                let why = format!("{names} leave their distribution no way to sum to 1");
                return Err(Error::Conflict(why));
            }
            Some(_) => {}
        }
    }
    Ok(())
}

/// Scales a distribution's probabilities towards a sum of 1. Returns whether that needed only the
/// untied ones to change.
fn restore_sum(group: &mut [Parameter], ties: &[Option<&Tie>]) -> bool {
    // The classes are untied, shared and fixed. Shared values change only if the untied cannot make
    // up the sum, and fixed ones never do.
    let class = |tie: &Option<&Tie>| tie.map_or(0, |tie| 1 + usize::from(tie.fixed.is_some()));
    let (mut sums, mut untied) = ([0.0; 3], 0.0);
    for (one, tie) in group.iter().zip(ties) {
        sums[class(tie)] += one.value;
        untied += f64::from(tie.is_none());
    }
    let [free, shared, fixed] = sums;
    let left = 1.0 - fixed - shared;
    let is_enough = left >= -SUM_TOLERANCE && (untied > 0.0 || left <= SUM_TOLERANCE);
    for (one, tie) in group.iter_mut().zip(ties) {
        match (class(tie), is_enough) {
            (0, true) if free == 0.0 => one.value = left.max(0.0) / untied,
            (0, true) => one.value = one.value / free * left.max(0.0),
            (0 | 1, false) if fixed < 1.0 => {
                one.value *= (1.0 - fixed) / (free + shared).max(1e-300)
            }
            (0 | 1, false) => one.value = 0.0,
            _ => {}
        }
    }
    is_enough
}
