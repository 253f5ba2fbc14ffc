//! The best duration of a stack, four segments at a time.
//!
//! Row r holds the best visit that will end r frames from now, and its score already includes the
//! log-probability of its duration. Each frame moves every visit one row nearer to the exit, unless
//! a visit that begins now scores better in that row.

use birdsong_hmm::scaled::LANES;
use fearless_simd::{f64x4, prelude::*, u64x4};

use super::history::Tag;
use crate::duration::Stack;

/// One row of a bank, in one cache line.
#[derive(Debug, Clone, Copy)]
#[repr(align(64))]
pub(super) struct Tokens {
    pub scores: [f64; LANES],
    pub tags: [Tag; LANES],
}

impl Tokens {
    pub const NONE: Self = Self {
        scores: [f64::NEG_INFINITY; LANES],
        tags: [0; LANES],
    };
}

/// Up to four stacks, one in each lane.
#[derive(Debug)]
pub(super) struct StackBank {
    emissions: [usize; LANES],
    log_tail_loop: [f64; LANES],
    /// For each row, ln pmf of the duration that leads to it. The last row also loops.
    pub log_pmf: Vec<[f64; LANES]>,
}

impl StackBank {
    /// From the emission and the stack in each lane that is used.
    pub fn new(members: &[(usize, &Stack)]) -> Self {
        let each = |value: &dyn Fn(&Stack) -> f64| {
            std::array::from_fn(|lane| {
                members
                    .get(lane)
                    .map_or(f64::NEG_INFINITY, |member| value(member.1))
            })
        };
        let height = members
            .iter()
            .map(|member| member.1.states())
            .max()
            .unwrap_or(1);
        Self {
            emissions: std::array::from_fn(|lane| members.get(lane).map_or(0, |member| member.0)),
            log_tail_loop: each(&|stack| stack.tail_loop.ln()),
            log_pmf: (1..=height)
                .map(|frames| each(&|stack| stack.log_pmf(frames)))
                .collect(),
        }
    }

    /// Moves `rows` on by one frame. Visits that begin with it score `entry` and get `tag`.
    #[inline(always)]
    pub fn advance<S: Simd>(
        &self,
        simd: S,
        rows: &mut [Tokens],
        entry: f64x4<S>,
        tag: u64x4<S>,
        frame: &[f64],
    ) {
        let [a, b, c, d] = self.emissions;
        let emission = f64x4::load_array(simd, [frame[a], frame[b], frame[c], frame[d]]);
        let Some(last) = rows.last() else { return };
        let mut score =
            f64x4::load_array(simd, last.scores) + f64x4::load_array(simd, self.log_tail_loop);
        let mut old_tag = u64x4::load_array(simd, last.tags);
        for (row, log_pmf) in rows.iter_mut().zip(&self.log_pmf).rev() {
            let fresh = entry + f64x4::load_array_ref(simd, log_pmf);
            let best = fresh.max(score) + emission;
            let best_tag = fresh.simd_gt(score).select(tag, old_tag);
            score = f64x4::load_array_ref(simd, &row.scores);
            old_tag = u64x4::load_array_ref(simd, &row.tags);
            best.store_array(&mut row.scores);
            best_tag.store_array(&mut row.tags);
        }
    }
}
