//! Brute force.

use birdsong_hmm::nalgebra::DMatrix;
use birdsong_hmm::{StateId, Topology};

const ZERO: f64 = f64::NEG_INFINITY;

/// Every possible path, as its log-probability and its arcs, best first.
pub fn all_paths(topology: &Topology, scores: &DMatrix<f64>) -> Vec<(f64, Vec<usize>)> {
    let mut paths = Vec::new();
    let mut stack = vec![(StateId::START, 0, 0.0, Vec::new())];
    while let Some((state, frames, log, arcs)) = stack.pop() {
        if frames == scores.ncols() && (state == StateId::END || topology.is_open_ended()) {
            paths.push((log, arcs));
            continue;
        }
        for (index, arc) in topology
            .arcs()
            .iter()
            .enumerate()
            .filter(|(_, arc)| arc.from == state)
        {
            let (log, arcs) = (log + arc.probability.ln(), [&arcs[..], &[index]].concat());
            match topology.emission(arc.to) {
                None => stack.push((arc.to, frames, log, arcs)),
                Some(emission) if frames < scores.ncols() => {
                    stack.push((arc.to, frames + 1, log + scores[(emission, frames)], arcs))
                }
                Some(_) => {}
            }
        }
    }
    paths.retain(|path| path.0 > ZERO);
    paths.sort_by(|a, b| b.0.total_cmp(&a.0));
    paths
}
