//! What happens between two frames: from the segments that end to those that begin.
//!
//! Arcs, junctions and skips take no time, so at each boundary between two frames they form a small
//! acyclic network. Its inputs are the probabilities that leave the segments, and its outputs are
//! those that enter them.

use super::{Node, SegmentModel, SegmentModelBuilder};
use crate::{Error, Result};

/// The steps that take no time. They join *points*: one for each node, and then one for the exit of
/// each segment.
#[derive(Debug, Clone)]
pub(super) struct Graph {
    steps: Vec<Step>,
    /// The points in topological order.
    pub order: Vec<usize>,
}

#[derive(Debug, Clone, Copy)]
struct Step {
    from: usize,
    to: usize,
    log_probability: f64,
}

impl Graph {
    pub fn new(parts: &SegmentModelBuilder) -> Result<Self> {
        let arcs = parts.arcs.iter().map(|arc| Step {
            from: parts.exit_point(arc.from),
            to: parts.index(arc.to),
            log_probability: arc.probability.ln(),
        });
        let skips = parts
            .segments
            .iter()
            .enumerate()
            .map(|(index, segment)| Step {
                from: index,
                to: parts.exit_point(Node::Segment(index)),
                log_probability: segment.duration.log_skip(),
            });
        // With no end and no censoring, a sequence may stop wherever a visit does.
        let stops_anywhere = parts.is_open_ended() && !parts.resolved_censoring().last;
        let stops = (0..parts.segments.len())
            .filter(|_| stops_anywhere)
            .map(|index| Step {
                from: parts.exit_point(Node::Segment(index)),
                to: parts.index(Node::End),
                log_probability: 0.0,
            });
        let mut steps: Vec<Step> = arcs
            .chain(skips)
            .chain(stops)
            .filter(|step| step.log_probability.is_finite())
            .collect();
        steps.sort_by_key(|step| step.to);

        // A topological sort, by a depth-first search that follows the steps backwards.
        let points = parts.node_count() + parts.segments.len();
        let first_step = |point: usize| steps.partition_point(|step| step.to < point);
        let (mut begun, mut finished) = (vec![false; points], vec![false; points]);
        let (mut order, mut stack) = (Vec::with_capacity(points), Vec::new());
        for root in 0..points {
            if !std::mem::replace(&mut begun[root], true) {
                stack.push((root, first_step(root)));
            }
            while let Some((point, next)) = stack.pop() {
                let Some(step) = steps.get(next).filter(|step| step.to == point) else {
                    finished[point] = true;
                    order.push(point);
                    continue;
                };
                stack.push((point, next + 1));
                if !std::mem::replace(&mut begun[step.from], true) {
                    stack.push((step.from, first_step(step.from)));
                } else if !finished[step.from] {
                    let node = parts.nodes().nth(step.from % parts.node_count());
                    return Err(Error::EmptyLoop(node.unwrap_or(Node::Start)));
                }
            }
        }
        Ok(Self { steps, order })
    }
}

/// One of a network's values, times a weight.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Term<W> {
    pub value: usize,
    pub weight: W,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Forward,
    /// Every arc reversed. A duration is the same both ways, so this is the backward algorithm.
    Backward,
}

/// A graph compiled for one direction, with weights of type `W`.
///
/// Its values are the exit of each *slot* (a lane of the kernels, which holds one segment), then
/// the origin (where paths begin), and then the sums. A point that only one step leads to needs no
/// sum, and is a [`Term`] of an earlier value.
#[derive(Debug, Clone)]
pub(crate) struct Network<W> {
    /// The index of the origin, which is also the number of slots.
    pub origin: usize,
    /// The terms of each sum, which name only earlier values.
    pub sums: Vec<Vec<Term<W>>>,
    /// What enters each slot.
    pub entries: Vec<Term<W>>,
    /// The probability of the paths that have reached the end, or going backward the start.
    pub destination: Term<W>,
    /// For each arc, the value at its source going forward, and at its target going backward.
    pub arcs: Vec<Term<W>>,
}

impl<W: Copy> Network<W> {
    /// `slots` names the segment in each slot, and `weight` converts a logarithm.
    pub fn new(
        model: &SegmentModel,
        direction: Direction,
        slots: &[Option<usize>],
        weight: impl Fn(f64) -> W,
    ) -> Self {
        let (parts, graph) = (&model.parts, &model.graph);
        let forward = direction == Direction::Forward;
        let pick = |(ahead, back): (usize, usize)| {
            if forward {
                (ahead, back)
            } else {
                (back, ahead)
            }
        };
        let ends = |segment: usize| pick((segment, parts.exit_point(Node::Segment(segment))));
        let (first, last) = pick((parts.index(Node::Start), parts.index(Node::End)));

        let mut terms = vec![Vec::new(); graph.order.len()];
        let origin = slots.len();
        // If the last visit is censored, no path comes through the end.
        if forward || !model.censoring().last {
            terms[first].push(Term {
                value: origin,
                weight: 0.0,
            });
        }
        for (slot, segment) in slots.iter().enumerate() {
            if let Some(segment) = *segment {
                terms[ends(segment).1].push(Term {
                    value: slot,
                    weight: 0.0,
                });
            }
        }
        let mut sources = vec![Vec::new(); graph.order.len()];
        for step in &graph.steps {
            let (from, to) = pick((step.from, step.to));
            sources[to].push((from, step.log_probability));
        }

        let nothing = Term {
            value: origin,
            weight: f64::NEG_INFINITY,
        };
        let convert = |term: Term<f64>| Term {
            value: term.value,
            weight: weight(term.weight),
        };
        let mut point_values = vec![nothing; graph.order.len()];
        let mut sums = Vec::new();
        let mut order = graph.order.clone();
        if !forward {
            order.reverse();
        }
        for point in order {
            let mut terms = std::mem::take(&mut terms[point]);
            let arriving = sources[point].iter().map(|&(from, log)| Term {
                weight: point_values[from].weight + log,
                ..point_values[from]
            });
            terms.extend(arriving);
            point_values[point] = if terms.len() > 1 {
                sums.push(terms.into_iter().map(convert).collect());
                Term {
                    value: origin + sums.len(),
                    weight: 0.0,
                }
            } else {
                terms.pop().unwrap_or(nothing)
            };
        }
        let entry =
            |slot: &Option<usize>| slot.map_or(nothing, |segment| point_values[ends(segment).0]);
        let arc_points = parts
            .arcs
            .iter()
            .map(|arc| pick((parts.exit_point(arc.from), parts.index(arc.to))));
        Self {
            origin,
            sums,
            entries: slots.iter().map(entry).map(convert).collect(),
            destination: convert(point_values[last]),
            arcs: arc_points
                .map(|(near, _)| convert(point_values[near]))
                .collect(),
        }
    }

    pub fn value_count(&self) -> usize {
        self.origin + 1 + self.sums.len()
    }
}
