//! The n best paths through any lattice, given the Viterbi score of each of its nodes (*places*).

use std::collections::VecDeque;

use crate::{Result, check};

/// An edge into a place: the score of the best path that ends with this edge, a number that
/// identifies the edge, and the place that it comes from.
pub type Way<P> = (f64, usize, P);

/// Appends all the edges into a place. The place where paths begin has none.
pub type Ways<'a, P> = dyn FnMut(P, &mut Vec<Way<P>>) -> Result<()> + 'a;

/// A candidate path. Read from the end, it shares some edges with a path already found, takes one
/// different edge, and follows the best path from there to the beginning.
struct Detour<P> {
    score: f64,
    /// The index of that earlier path, the number of edges shared with it, and the different edge.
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

/// The score and the edges of each of the `count` best paths through `frames` frames. `finishes`
/// lists the places where a path may end, each with its Viterbi score.
///
/// Every path is a detour from exactly one path that scores at least as well, so the best candidate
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
        let turn = None;
        offer(&mut waiting, Detour { score, turn, place }, count);
    }
    let mut found: Vec<(f64, Vec<usize>)> = Vec::new();
    while let Some(detour) = waiting.pop_back() {
        let (score, turn, mut place) = (detour.score, detour.turn, detour.place);
        let wanted = count - found.len() - 1;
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
                let score = score - (top - other);
                let turn = Some((found.len(), steps.len(), step));
                offer(&mut waiting, Detour { score, turn, place }, wanted);
            }
            steps.push(taken);
            place = before;
        }
        found.push((score, steps));
    }
    found.iter_mut().for_each(|(_, steps)| steps.reverse());
    Ok(found)
}
