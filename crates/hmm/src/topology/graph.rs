//! The checks on a topology, and the adjacency lists that are built on the way.

use std::collections::HashMap;

use super::{StateId, Topology, Transition};
use crate::check::{self, SUM_TOLERANCE};
use crate::{Error, Result};

/// Arcs by the nodes that they join. The nodes are the states, then the start, then the end.
#[derive(Clone, Debug)]
pub(crate) struct Graph {
    state_count: usize,
    pub(crate) emission_count: usize,
    outgoing: Vec<Vec<usize>>,
    incoming: Vec<Vec<usize>>,
    /// The nodes that do not emit, in topological order.
    pub(crate) null_order: Vec<usize>,
}

impl Graph {
    pub(super) fn new(emissions: &[Option<usize>], arcs: &[Transition]) -> Result<Self> {
        let state_count = emissions.len();
        check::limit("states", state_count, Topology::MAX_STATES)?;
        check::limit("arcs", arcs.len(), Topology::MAX_ARCS)?;
        let highest = emissions
            .iter()
            .flatten()
            .max()
            .ok_or(Error::Empty("emitting states"))?;
        let emission_count = highest.saturating_add(1);
        check::limit("emissions", emission_count, Topology::MAX_STATES)?;

        let lists = vec![Vec::new(); state_count + 2];
        let mut graph = Self {
            state_count,
            emission_count,
            outgoing: lists.clone(),
            incoming: lists,
            null_order: Vec::new(),
        };
        for (index, &Transition { from, to, .. }) in arcs.iter().enumerate() {
            if from == StateId::END || to == StateId::START {
                return Err(Error::MisplacedArc { from, to });
            }
            for state in [from, to]
                .into_iter()
                .filter(|&state| state < StateId::START)
            {
                check::index("state", state.index(), state_count)?;
            }
            let (from, to) = (graph.node(from), graph.node(to));
            graph.outgoing[from].push(index);
            graph.incoming[to].push(index);
        }
        graph.check_probabilities(arcs)?;
        graph.order_nulls(emissions, arcs)?;
        Ok(graph)
    }

    pub(super) fn check_probabilities(&self, arcs: &[Transition]) -> Result<()> {
        (arcs.iter())
            .try_for_each(|arc| check::probability("the probability of an arc", arc.probability))?;
        for node in 0..self.end() {
            let sum =
                (self.outgoing[node].iter()).fold(0.0, |sum, &arc| sum + arcs[arc].probability);
            if (sum - 1.0).abs() > SUM_TOLERANCE {
                let state = self.state(node);
                return Err(Error::ArcSum { state, sum });
            }
        }
        match arcs.iter().any(|arc| arc.tied_to.is_some()) {
            true => self.check_ties(arcs),
            false => Ok(()),
        }
    }

    pub(crate) fn start(&self) -> usize {
        self.state_count
    }

    pub(crate) fn end(&self) -> usize {
        self.state_count + 1
    }

    /// A state that does not exist maps to the end, which no arc leaves.
    pub(crate) fn node(&self, state: StateId) -> usize {
        match state {
            StateId::START => self.start(),
            _ if state.index() < self.state_count => state.index(),
            _ => self.end(),
        }
    }

    fn state(&self, node: usize) -> StateId {
        if node == self.start() {
            StateId::START
        } else {
            StateId::new(node)
        }
    }

    pub(crate) fn arcs_out(&self, node: usize) -> &[usize] {
        &self.outgoing[node]
    }

    pub(crate) fn arcs_in(&self, node: usize) -> &[usize] {
        &self.incoming[node]
    }

    fn order_nulls(&mut self, emissions: &[Option<usize>], arcs: &[Transition]) -> Result<()> {
        let is_null = |node: &usize| emissions.get(*node).is_none_or(Option::is_none);
        let null_sources = |node: usize| {
            self.incoming[node]
                .iter()
                .map(|&arc| self.node(arcs[arc].from))
                .filter(is_null)
        };
        let nulls = || (0..=self.end()).filter(is_null);
        let mut waiting = vec![0; self.end() + 1];
        nulls().for_each(|node| waiting[node] = null_sources(node).count());
        let mut order: Vec<usize> = nulls().filter(|&node| waiting[node] == 0).collect();
        let mut done = 0;
        while let Some(&node) = order.get(done) {
            done += 1;
            for target in self.outgoing[node]
                .iter()
                .map(|&arc| self.node(arcs[arc].to))
                .filter(is_null)
            {
                waiting[target] -= 1;
                if waiting[target] == 0 {
                    order.push(target);
                }
            }
        }
        if let Some(mut node) = nulls().find(|&node| waiting[node] > 0) {
            // That state may lie after a cycle and not on it, so walk back until a state repeats.
            let mut seen = vec![false; waiting.len()];
            while !std::mem::replace(&mut seen[node], true) {
                node = null_sources(node)
                    .find(|&source| waiting[source] > 0)
                    .unwrap_or(node);
            }
            return Err(Error::NullCycle(self.state(node)));
        }
        self.null_order = order;
        Ok(())
    }

    /// The ties of a node's trainable arcs, sorted, and the total of its frozen arcs.
    pub(crate) fn ties(&self, node: usize, arcs: &[Transition]) -> (Vec<usize>, f64) {
        let out = || self.outgoing[node].iter().map(|&arc| &arcs[arc]);
        let mut ties: Vec<usize> = out()
            .filter(|arc| !arc.frozen)
            .filter_map(|arc| Some(arc.tied_to?.index()))
            .collect();
        ties.sort_unstable();
        (
            ties,
            out()
                .filter(|arc| arc.frozen)
                .map(|arc| arc.probability)
                .sum(),
        )
    }

    /// Checks that states which share a tie share all their ties and their frozen probability. Only
    /// then does re-estimation have a closed form.
    fn check_ties(&self, arcs: &[Transition]) -> Result<()> {
        let differ = |a: f64, b: f64| (a - b).abs() > SUM_TOLERANCE;
        if let Some(arc) = arcs.iter().find(|arc| {
            arc.tied_to
                .is_some_and(|tie| differ(arc.probability, arcs[tie.index()].probability))
        }) {
            return Err(Error::InconsistentTie(arc.from));
        }
        let all: Vec<_> = (0..self.end()).map(|node| self.ties(node, arcs)).collect();
        let mut first_with = HashMap::new();
        for (node, (ties, frozen)) in all.iter().enumerate() {
            let Some(&lowest) = ties.first() else {
                continue;
            };
            let model = *first_with.entry(lowest).or_insert(node);
            let shared = ties
                .iter()
                .all(|&tie| *first_with.entry(tie).or_insert(node) == model);
            if !shared || all[model].0 != *ties || differ(all[model].1, *frozen) {
                return Err(Error::InconsistentTie(self.state(node)));
            }
        }
        Ok(())
    }
}
