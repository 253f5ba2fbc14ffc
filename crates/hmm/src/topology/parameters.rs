//! The probabilities of a topology's arcs, by name.

use std::collections::BTreeMap;

use super::{StateId, Topology};
use crate::{ParameterMap, Parameters, Result};

/// An untied arc's parameter is its share of the probability that its state's frozen and tied arcs
/// leave over. Without such arcs, that is its probability. A tie's parameter is its share of what
/// the frozen arcs leave over.
impl Parameters for Topology {
    fn map_parameters(&self, map: &mut ParameterMap<'_>) -> Result<Self> {
        let arcs = self.arcs();
        let mut probabilities: Vec<f64> = arcs.iter().map(|arc| arc.probability).collect();
        let name = |arc: usize| match (arcs[arc].from, arcs[arc].to) {
            (from, StateId::END) if from == StateId::START => "initial[end]".to_owned(),
            (from, StateId::END) => format!("transition[{}][end]", from.index()),
            (StateId::START, to) => format!("initial[{}]", to.index()),
            (from, to) => format!("transition[{}][{}]", from.index(), to.index()),
        };
        // For each family of states that share ties, keyed by its first tie: the share of each tie,
        // and then of the untied arcs.
        let mut families = BTreeMap::<usize, Vec<f64>>::new();
        let (mut untied, mut shares) = (Vec::new(), Vec::new());
        let start = (!map.skips_initial).then_some(self.graph.start());
        for node in start.into_iter().chain(0..self.state_count()) {
            let (mut ties, frozen) = self.graph.ties(node, arcs);
            ties.dedup();
            let members = |tie: Option<usize>| {
                let out = self.graph.arcs_out(node).iter().copied();
                out.filter(move |&arc| {
                    !arcs[arc].frozen && arcs[arc].tied_to.map(|tie| tie.index()) == tie
                })
            };
            let total = |tie| members(tie).map(|arc| arcs[arc].probability).sum::<f64>();
            let (mut rest, free) = (total(None), (1.0 - frozen).max(f64::MIN_POSITIVE));
            let whole = rest.max(f64::MIN_POSITIVE);
            if let Some(&first) = ties.first() {
                let shares = families.entry(first).or_insert_with(|| {
                    let groups = ties.iter().copied().map(Some).chain([None]);
                    let name = |index| match ties.get(index) {
                        Some(&tie) => format!("tied.{}", name(tie)),
                        None => format!("untied[{first}]"),
                    };
                    map.probabilities(&name, &Vec::from_iter(groups.map(|tie| total(tie) / free)))
                });
                for (&tie, share) in ties.iter().zip(shares.iter()) {
                    let each = free * share / members(Some(tie)).count() as f64;
                    members(Some(tie)).for_each(|arc| probabilities[arc] = each);
                }
                rest = free * shares[ties.len()];
            }
            untied.clear();
            untied.extend(members(None));
            shares.clear();
            shares.extend(untied.iter().map(|&arc| arcs[arc].probability / whole));
            map.distribution(&|index| name(untied[index]), &mut shares);
            for (&arc, share) in untied.iter().zip(&shares) {
                probabilities[arc] = (rest * share).min(1.0);
            }
        }
        if !map.replaces() {
            return Ok(self.clone());
        }
        self.with_probabilities(&probabilities)
    }
}
