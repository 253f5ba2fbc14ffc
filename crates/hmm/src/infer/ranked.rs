//! The n best paths through any lattice whose best scores are known.

use std::collections::VecDeque;

use crate::{Result, check};

/// A step into a place: the score of the best path that ends with it, a number that names it, and
/// the place that it leaves.
pub type Way<P> = (f64, usize, P);

/// Appends the ways into a place, of which the origin has none.
pub type Ways<'a, P> = dyn FnMut(P, &mut Vec<Way<P>>) -> Result<()> + 'a;

/// A path not yet traced. Seen from the end, it shares some steps with a path already found, takes
/// another step, and goes the best way from there.
struct Detour<P> {
    score: f64,
    /// The path that it leaves, how many steps it shares, and the step that it takes instead.
    turn: Option<(usize, usize, usize)>,
    place: P,
}

/// Keeps `waiting` sorted with the best last, and no longer than the number of paths still wanted.
fn offer<P>(waiting: &mut VecDeque<Detour<P>>, detour: Detour<P>, wanted: usize) {
    let worst = waiting.front().filter(|_| waiting.len() >= wanted);
    if detour.score > worst.map_or(f64::NEG_INFINITY, |worst| worst.score) {
        waiting.insert(
            waiting.partition_point(|other| other.score < detour.score),
            detour,
        );
        if waiting.len() > wanted {
            waiting.pop_front();
        }
    }
}

/// The score and the steps of the `count` best paths through so many frames. `finishes` has the
/// places where a path may stop, each with its best score.
///
/// Every path is a detour from exactly one that scores no less, so the best detour still waiting
/// is always the next best path.
pub fn ranked<P: Copy>(
    finishes: Vec<(f64, P)>,
    ways_into: &mut Ways<'_, P>,
    count: usize,
    frames: usize,
) -> Result<Vec<(f64, Vec<usize>)>> {
    check::some("paths asked for", count)?;
    check::paths(count, frames)?;
    let (mut waiting, mut ways) = (VecDeque::new(), Vec::new());
    for (score, place) in finishes {
        offer(
            &mut waiting,
            Detour {
                score,
                turn: None,
                place,
            },
            count,
        );
    }
    let mut found: Vec<(f64, Vec<usize>)> = Vec::new();
    while let Some(Detour {
        score,
        turn,
        mut place,
    }) = waiting.pop_back()
    {
        let mut steps = turn.map_or(Vec::new(), |(path, shared, step)| {
            [&found[path].1[..shared], &[step]].concat()
        });
        loop {
            ways.clear();
            ways_into(place, &mut ways)?;
            let best = ways
                .iter()
                .reduce(|best, way| if way.0 > best.0 { way } else { best });
            let Some(&(top, taken, before)) = best else {
                break;
            };
            for &(other, step, place) in ways.iter().filter(|way| way.1 != taken) {
                let (score, turn) = (
                    score - (top - other),
                    Some((found.len(), steps.len(), step)),
                );
                offer(
                    &mut waiting,
                    Detour { score, turn, place },
                    count - found.len() - 1,
                );
            }
            steps.push(taken);
            place = before;
        }
        found.push((score, steps));
    }
    found.iter_mut().for_each(|(_, steps)| steps.reverse());
    Ok(found)
}
