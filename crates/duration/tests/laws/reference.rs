//! Slow, plain versions of the algorithms, in log space and straight from each pmf.

use std::collections::HashMap;

pub use birdsong_duration::hmm::textbook::log_add;
use birdsong_duration::{Node, SegmentModel, Visit};
use nalgebra::DMatrix;

pub const NEVER: f64 = f64::NEG_INFINITY;

/// Checks a result against a log-probability, of which −∞ must come as `Impossible`.
#[track_caller]
pub fn assert_log_eq(found: birdsong_duration::Result<f64>, expected: f64) {
    match found {
        Ok(found) => {
            approx::assert_relative_eq!(found, expected, epsilon = 1e-10, max_relative = 1e-11)
        }
        Err(birdsong_duration::Error::Impossible { .. }) => assert_eq!(expected, NEVER),
        Err(error) => panic!("{error}"),
    }
}

/// Tries every duration of every segment at every frame.
pub struct Reference<'a> {
    model: &'a SegmentModel,
    logs: &'a DMatrix<f64>,
    combine: fn(f64, f64) -> f64,
    log_pmfs: Vec<Vec<f64>>,
    /// If there is one, the only path allowed.
    path: Option<&'a [Visit]>,
    known: HashMap<(Node, usize), f64>,
}

impl<'a> Reference<'a> {
    fn new(model: &'a SegmentModel, logs: &'a DMatrix<f64>, combine: fn(f64, f64) -> f64) -> Self {
        let log_pmf = |segment: &birdsong_duration::Segment| {
            segment
                .duration
                .pmf_iter()
                .take(logs.ncols() + 1)
                .map(f64::ln)
                .collect()
        };
        let log_pmfs = model.segments().iter().map(log_pmf).collect();
        Self {
            model,
            logs,
            combine,
            log_pmfs,
            path: None,
            known: HashMap::new(),
        }
    }

    pub fn total(model: &'a SegmentModel, logs: &'a DMatrix<f64>) -> f64 {
        Self::new(model, logs, log_add).after(Node::Start, 0)
    }

    /// The best score of any path, or of those with these visits.
    pub fn best(model: &'a SegmentModel, logs: &'a DMatrix<f64>, path: Option<&'a [Visit]>) -> f64 {
        Self {
            path,
            ..Self::new(model, logs, f64::max)
        }
        .after(Node::Start, 0)
    }

    fn after(&mut self, node: Node, now: usize) -> f64 {
        if let Some(&known) = self.known.get(&(node, now)) {
            return known;
        }
        let mut score = NEVER;
        for arc in self.model.arcs().iter().filter(|arc| arc.from == node) {
            score = (self.combine)(score, arc.probability.ln() + self.from(arc.to, now));
        }
        self.known.insert((node, now), score);
        score
    }

    fn from(&mut self, node: Node, now: usize) -> f64 {
        let segment = match node {
            Node::End => return if now == self.logs.ncols() { 0.0 } else { NEVER },
            Node::Segment(segment) => segment,
            _ => return self.after(node, now),
        };
        let (mut score, mut emitted) = (NEVER, 0.0);
        for end in now..=self.logs.ncols() {
            if end > now {
                emitted += self.logs[(self.model.segments()[segment].emission, end - 1)];
            }
            let visit = Visit {
                segment,
                start: now as u64,
                end: end as u64,
            };
            let own = self.log_pmfs[segment][end - now] + emitted;
            if own > NEVER && (end == now || self.path.is_none_or(|path| path.contains(&visit))) {
                score = (self.combine)(score, own + self.after(node, end));
            }
        }
        score
    }
}

/// One whole path, with its skips as empty visits.
#[derive(Clone, Default)]
pub struct Walk {
    pub log_probability: f64,
    pub arcs: Vec<usize>,
    pub visits: Vec<Visit>,
}

/// Every possible path, one by one.
pub fn all_walks(model: &SegmentModel, logs: &DMatrix<f64>) -> Vec<Walk> {
    let frames = logs.ncols() as u64;
    let (mut whole, mut partial) = (Vec::new(), vec![(Node::Start, 0, Walk::default())]);
    while let Some((node, now, walk)) = partial.pop() {
        for (index, arc) in model
            .arcs()
            .iter()
            .enumerate()
            .filter(|(_, arc)| arc.from == node)
        {
            let mut walk = walk.clone();
            walk.arcs.push(index);
            walk.log_probability += arc.probability.ln();
            match arc.to {
                Node::End => whole.extend((now == frames).then_some(walk)),
                Node::Segment(segment) => {
                    let own = &model.segments()[segment];
                    for (end, pmf) in (now..=frames).zip(own.duration.pmf_iter()) {
                        let mut walk = walk.clone();
                        walk.visits.push(Visit {
                            segment,
                            start: now,
                            end,
                        });
                        let emitted: f64 = (now..end)
                            .map(|frame| logs[(own.emission, frame as usize)])
                            .sum();
                        walk.log_probability += pmf.ln() + emitted;
                        partial
                            .extend((walk.log_probability > NEVER).then_some((arc.to, end, walk)));
                    }
                }
                junction => partial.push((junction, now, walk)),
            }
        }
    }
    whole
}
