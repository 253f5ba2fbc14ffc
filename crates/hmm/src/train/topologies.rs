//! The two steps of EM for a topology, and for several that share their emissions.

use std::slice;

use super::em::{Proposal, Step, dirichlet_gain};
use super::{Method, Sequence, Training};
use crate::emission::add_statistics;
use crate::infer::{smooth, viterbi};
use crate::model::dynamics::{Learn, Shares};
use crate::model::input::Input;
use crate::parallel::{block_length, pieces};
use crate::{Result, Topology, check};

/// For each topology, the expected count of each arc.
type ArcCounts = Vec<Vec<f64>>;

/// Implements [`Learn`] through a list of topologies, so that one topology and several share the
/// code.
macro_rules! learn {
    ($dynamics:ty, $list:expr, $from_list:expr) => {
        impl Learn for $dynamics {
            type Counts = ArcCounts;

            fn no_counts(&self, _: &Training) -> ArcCounts {
                Vec::from_iter($list(self).iter().map(|one| vec![0.0; one.arcs().len()]))
            }

            fn expect(
                &self,
                input: Input<'_>,
                sequence: &Sequence<'_>,
                method: Method,
                counts: &mut ArcCounts,
                shares: &mut Shares<'_>,
            ) -> Result<f64> {
                expect($list(self), input, sequence, method, counts, shares)
            }

            fn merge_counts(counts: &mut ArcCounts, other: &ArcCounts) -> Result<()> {
                check::same("topologies in the statistics", counts.len(), other.len())?;
                let mut pairs = counts.iter_mut().zip(other);
                pairs.try_for_each(|(ours, theirs)| add_statistics(ours, theirs))
            }

            fn maximise(
                &self,
                counts: &ArcCounts,
                training: &Training,
                prior: &Self,
                _: Step,
            ) -> Result<Proposal<Self>> {
                Ok(maximise($list(self), counts, training, $list(prior))?.map($from_list))
            }
        }
    };
}

learn!(Topology, slice::from_ref, |mut list| list.remove(0));
learn!(Vec<Topology>, Vec::as_slice, |list| list);

fn check_counts(topologies: &[Topology], counts: &ArcCounts) -> Result<()> {
    check::same(
        "topologies in the statistics",
        topologies.len(),
        counts.len(),
    )
}

fn expect(
    topologies: &[Topology],
    Input { scores, .. }: Input<'_>,
    sequence: &Sequence<'_>,
    method: Method,
    counts: &mut ArcCounts,
    shares: &mut Shares<'_>,
) -> Result<f64> {
    check_counts(topologies, counts)?;
    check::index("topology", sequence.topology, topologies.len())?;
    let topology = &topologies[sequence.topology];
    let counts = &mut counts[sequence.topology];
    check::same("arc counts", topology.arcs().len(), counts.len())?;
    sequence.check_labels(&|state| topology.emission(state).is_some())?;
    let (count, mut weights) = (scores.emission_count(), Vec::new());
    if method == Method::BaumWelch {
        return smooth(topology, scores, &sequence.labels, counts, &mut |block| {
            shares(block.frames.start, block.weights(count, &mut weights));
        });
    }
    let path = viterbi(topology, scores, &sequence.labels)?;
    path.arcs.iter().for_each(|arc| counts[arc.index()] += 1.0);
    for block in pieces(0..path.states.len(), block_length(count)) {
        weights.clear();
        weights.resize(block.len() * count, 0.0);
        let used = path.states[block.clone()].iter();
        let used = used.filter_map(|&state| topology.emission(state));
        for (weights, emission) in weights.chunks_exact_mut(count).zip(used) {
            weights[emission] = 1.0;
        }
        shares(block.start, &weights);
    }
    Ok(path.log_probability)
}

fn maximise(
    topologies: &[Topology],
    counts: &ArcCounts,
    training: &Training,
    priors: &[Topology],
) -> Result<Proposal<Vec<Topology>>> {
    check_counts(topologies, counts)?;
    training.check()?;
    let mut proposal = Proposal::exact(Vec::new());
    for (index, (old, counts)) in topologies.iter().zip(counts).enumerate() {
        check::same("arc counts", old.arcs().len(), counts.len())?;
        let unused = old.unused_states(counts).map(|state| (index, state));
        proposal.notes.unused_states.extend(unused);
        if !training.arcs {
            proposal.model.push(old.clone());
            continue;
        }
        let extra =
            training.added_counts(priors[index].arcs().iter().map(|arc| arc.probability))?;
        let counts = counts.iter().zip(&extra).map(|(seen, extra)| seen + extra);
        let new = old.reestimated(&Vec::from_iter(counts))?;
        let arcs = extra.into_iter().zip(old.arcs()).zip(new.arcs());
        proposal.log_prior_gain += dirichlet_gain(
            arcs.map(|((count, old), new)| (count, old.probability, new.probability)),
        );
        proposal.model.push(new);
    }
    Ok(proposal)
}
