//! Re-estimating the probabilities of arcs.
//!
//! States that share tied arcs form a family, and any other state is a family of one. Let C be the
//! family's count over all trainable arcs, and f the probability that its frozen arcs leave over.
//! An arc of a tie that occurs m times in each state gets f C_tie / (m C). The untied arcs of each
//! state share f C_untied / C in proportion to their own counts. This maximises Σ count × ln
//! probability.

use std::collections::BTreeMap;

use crate::{Result, StateId, Topology, check};

/// An expected count below this is rounding error.
const MIN_COUNT: f64 = 1e-12;

impl Topology {
    /// This topology with the probabilities that best explain how often each arc was taken, as in
    /// [`Posteriors::arc_counts`](crate::Posteriors::arc_counts). Frozen and tied arcs stay so, and
    /// a state that was never left keeps its probabilities.
    pub fn reestimated(&self, arc_counts: &[f64]) -> Result<Self> {
        check::same("arc counts", self.arcs().len(), arc_counts.len())?;
        arc_counts
            .iter()
            .try_for_each(|&count| check::non_negative("the count of an arc", count))?;
        let mut probabilities: Vec<f64> = self.arcs().iter().map(|arc| arc.probability).collect();
        let mut families = BTreeMap::<usize, Vec<usize>>::new();
        for node in 0..self.graph.end() {
            match self.graph.ties(node, self.arcs()).0.first() {
                Some(&tie) => families.entry(tie).or_default().push(node),
                None => self.reestimate_family(&[node], arc_counts, &mut probabilities),
            }
        }
        families
            .values()
            .for_each(|nodes| self.reestimate_family(nodes, arc_counts, &mut probabilities));
        self.with_probabilities(&probabilities)
    }

    fn reestimate_family(&self, nodes: &[usize], counts: &[f64], probabilities: &mut [f64]) {
        let arcs = self.arcs();
        let trainable = |node: usize| {
            let out = self.graph.arcs_out(node).iter().copied();
            out.filter(|&arc| !arcs[arc].frozen)
        };
        let untied = |node: usize| trainable(node).filter(|&arc| arcs[arc].tied_to.is_none());
        let tied = || {
            nodes
                .iter()
                .flat_map(|&node| trainable(node))
                .filter_map(|arc| Some((arc, arcs[arc].tied_to?)))
        };

        let mut ties = BTreeMap::new();
        for (arc, tie) in tied() {
            let (count, members) = ties.entry(tie).or_insert((0.0, 0.0));
            *count += counts[arc];
            *members += 1.0;
        }
        // If one state has only tied arcs, they leave nothing for the untied arcs of the others.
        let has_rest = nodes.iter().all(|&node| untied(node).next().is_some());
        let rest: f64 = if has_rest {
            let arcs = nodes.iter().flat_map(|&node| untied(node));
            arcs.map(|arc| counts[arc]).sum()
        } else {
            0.0
        };
        let total = rest + ties.values().map(|(count, _)| count).sum::<f64>();
        if total < MIN_COUNT {
            return;
        }
        let free = (1.0 - self.graph.ties(nodes[0], arcs).1).max(0.0);
        for (arc, tie) in tied() {
            let (count, members) = ties[&tie];
            probabilities[arc] = free * (count / total) / (members / nodes.len() as f64);
        }
        for &node in nodes {
            let used = untied(node).map(|arc| counts[arc]).sum::<f64>() >= MIN_COUNT;
            let weight = |arc: usize| {
                if used {
                    counts[arc]
                } else {
                    arcs[arc].probability.max(f64::MIN_POSITIVE)
                }
            };
            let weights: f64 = untied(node).map(weight).sum();
            untied(node).for_each(|arc| {
                probabilities[arc] = free * (rest / total) * (weight(arc) / weights)
            });
        }
    }

    /// The states that no counted arc leaves.
    pub(super) fn unused_states(&self, counts: &[f64]) -> impl Iterator<Item = StateId> {
        self.states().filter(|state| {
            let out = self.graph.arcs_out(state.index()).iter();
            out.map(|&arc| counts[arc]).sum::<f64>() < MIN_COUNT
        })
    }
}
