//! Slow, plain versions of the algorithms.

use std::collections::HashMap;

use birdsong_hmm::nalgebra::DMatrix;
use birdsong_hmm::{StateId, Topology};

const ZERO: f64 = f64::NEG_INFINITY;

pub fn log_add(a: f64, b: f64) -> f64 {
    if a.min(b) == ZERO {
        a.max(b)
    } else {
        a.max(b) + (-(a - b).abs()).exp().ln_1p()
    }
}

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

/// The textbook recursions in log space, for all states, after 0, 1, 2 and more frames.
pub struct LogSpace<'a> {
    topology: &'a Topology,
    scores: &'a DMatrix<f64>,
    alphas: Vec<Vec<f64>>,
    betas: Vec<Vec<f64>>,
    pub total: f64,
}

impl<'a> LogSpace<'a> {
    /// `combine` is [`log_add`] for all paths, or the maximum for the best.
    pub fn new(
        topology: &'a Topology,
        scores: &'a DMatrix<f64>,
        combine: fn(f64, f64) -> f64,
    ) -> Self {
        let (frames, size) = (scores.ncols(), topology.state_count());
        let table = vec![vec![ZERO; size + 2]; frames + 1];
        let mut this = Self {
            topology,
            scores,
            alphas: table.clone(),
            betas: table,
            total: ZERO,
        };
        // Arcs into null states go in order of the longest run of null states before them.
        let mut depths = HashMap::new();
        for arc in (0..=size)
            .flat_map(|_| topology.arcs())
            .filter(|arc| topology.emission(arc.to).is_none())
        {
            let depth = depths.get(&arc.from).unwrap_or(&0) + 1;
            depths.insert(arc.to, depth.max(*depths.get(&arc.to).unwrap_or(&0)));
        }
        let mut order: Vec<usize> = (0..topology.arcs().len()).collect();
        order.sort_by_key(|&arc| {
            depths
                .get(&topology.arcs()[arc].to)
                .copied()
                .unwrap_or(usize::MAX)
        });

        this.alphas[0][size] = 0.0;
        for t in 0..=frames {
            for &arc in &order {
                if let Some((from, to, next, log)) = this.step(arc, t) {
                    this.alphas[next][to] =
                        combine(this.alphas[next][to], this.alphas[t][from] + log);
                }
            }
        }
        this.betas[frames][size + 1] = 0.0;
        for state in topology
            .states()
            .filter(|&state| topology.is_open_ended() && topology.emission(state).is_some())
        {
            this.betas[frames][state.index()] = 0.0;
        }
        for t in (0..=frames).rev() {
            for &arc in order.iter().rev() {
                if let Some((from, to, next, log)) = this.step(arc, t) {
                    this.betas[t][from] = combine(this.betas[t][from], log + this.betas[next][to]);
                }
            }
        }
        this.total = this.betas[0][size];
        this
    }

    /// Taking an arc after `t` frames: its ends, the frames after it, and its log-probability.
    fn step(&self, arc: usize, t: usize) -> Option<(usize, usize, usize, f64)> {
        let (arc, size) = (self.topology.arcs()[arc], self.topology.state_count());
        let (from, to) = (arc.from.index().min(size), arc.to.index().min(size + 1));
        match self.topology.emission(arc.to) {
            None => Some((from, to, t, arc.probability.ln())),
            Some(emission) => Some((
                from,
                to,
                t + 1,
                arc.probability.ln() + self.scores.get((emission, t))?,
            )),
        }
    }

    fn table(&self, rows: &[Vec<f64>]) -> DMatrix<f64> {
        DMatrix::from_fn(
            self.topology.state_count(),
            self.scores.ncols(),
            |state, t| {
                self.topology
                    .emission(StateId::new(state))
                    .map_or(ZERO, |_| rows[t + 1][state])
            },
        )
    }

    pub fn forward(&self) -> DMatrix<f64> {
        self.table(&self.alphas)
    }

    pub fn backward(&self) -> DMatrix<f64> {
        self.table(&self.betas)
    }

    pub fn arc_counts(&self) -> Vec<f64> {
        let share = |arc: usize, t: usize| {
            let (from, to, next, log) = self.step(arc, t)?;
            Some((self.alphas[t][from] + log + self.betas[next][to] - self.total).exp())
        };
        (0..self.topology.arcs().len())
            .map(|arc| {
                (0..=self.scores.ncols())
                    .filter_map(|t| share(arc, t))
                    .sum()
            })
            .collect()
    }
}
