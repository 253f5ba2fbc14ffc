//! The best predecessor of each point where arcs meet, four points at a time.

use std::collections::BTreeMap;

use birdsong_hmm::scaled::LANES;
use fearless_simd::{f64x4, prelude::*, u64x4};

use crate::model::Network;

/// Up to four consecutive sums of a network, none of which depends on another. For Viterbi each sum
/// is a maximum.
///
/// Each source is read once for all four, so a full transition matrix costs a small dense matrix
/// product.
#[derive(Debug)]
pub(super) struct Choices {
    /// The index of the first among the network's values, and how many there are.
    pub first: usize,
    pub count: usize,
    sources: Vec<(usize, [f64; LANES])>,
}

impl Choices {
    pub fn of(network: &Network<f64>) -> Vec<Self> {
        let (mut groups, mut rest) = (Vec::new(), network.sums.as_slice());
        while !rest.is_empty() {
            let first = network.value_count() - rest.len();
            let ready = rest
                .iter()
                .take(LANES)
                .take_while(|terms| terms.iter().all(|term| term.value < first));
            let count = ready.count();
            let mut sources = BTreeMap::new();
            for (lane, terms) in rest[..count].iter().enumerate() {
                for term in terms {
                    let weights = sources
                        .entry(term.value)
                        .or_insert([f64::NEG_INFINITY; LANES]);
                    weights[lane] = weights[lane].max(term.weight);
                }
            }
            groups.push(Self {
                first,
                count,
                sources: sources.into_iter().collect(),
            });
            rest = &rest[count..];
        }
        groups
    }

    /// Each lane's best score, and the value that it comes from.
    #[inline(always)]
    pub fn best<S: Simd>(&self, simd: S, values: &[f64]) -> ([f64; LANES], [u64; LANES]) {
        let (mut best, mut winner) = (f64x4::splat(simd, f64::NEG_INFINITY), u64x4::splat(simd, 0));
        for (source, weights) in &self.sources {
            let score = f64x4::load_array_ref(simd, weights) + values[*source];
            winner = score
                .simd_gt(best)
                .select(u64x4::splat(simd, *source as u64), winner);
            best = best.max(score);
        }
        (best.to_array(), winner.to_array())
    }
}
