//! Viterbi with back pointers, for a model whose states fit one vector.
//!
//! The scores stay in a register, and all the back pointers of a frame are packed into one `u32`:
//! byte n holds bit n of each state's pointer. The pointers then take less memory than the path
//! that is returned, so no checkpoints are needed.

use fearless_simd::{Level, dispatch, f64x2, f64x4, f64x8, prelude::*};
use fearless_simd_macros::simd;

use super::Path;
use super::block::{Block, Label};
use super::trellis::{Keep, Layout};
use crate::vector::{Vector, WIDEST, highest};
use crate::{ArcId, Error, LogLikelihoods, Result, StateId, Topology};

/// The likeliest arc from one state to each state, or from each state to the end.
#[derive(Clone, Copy, Debug)]
struct BestArcs {
    logs: [f64; WIDEST],
    arcs: [ArcId; WIDEST],
}

/// A topology of few states, none of them null.
#[derive(Clone, Debug)]
pub(super) struct SmallModel {
    entries: BestArcs,
    /// The arcs out of each state.
    rows: [BestArcs; WIDEST],
    exits: Option<BestArcs>,
}

impl SmallModel {
    pub(super) fn new(topology: &Topology) -> Self {
        let none = BestArcs {
            logs: [f64::NEG_INFINITY; WIDEST],
            arcs: [ArcId::new(0); WIDEST],
        };
        let (mut entries, mut rows, mut exits) = (none, [none; WIDEST], none);
        for (index, arc) in topology.arcs().iter().enumerate() {
            let (best, lane) = match (arc.from, arc.to) {
                (StateId::START, StateId::END) => continue,
                (StateId::START, to) => (&mut entries, to.index()),
                (from, StateId::END) => (&mut exits, from.index()),
                (from, to) => (&mut rows[from.index()], to.index()),
            };
            let log = arc.probability.ln();
            if log > best.logs[lane] {
                (best.logs[lane], best.arcs[lane]) = (log, ArcId::new(index));
            }
        }
        Self {
            entries,
            rows,
            exits: (!topology.is_open_ended()).then_some(exits),
        }
    }

    /// The source has at least one frame.
    pub(super) fn best_path(
        &self,
        topology: &Topology,
        source: &dyn LogLikelihoods,
        labels: &[Label],
        block: &mut Block,
    ) -> Result<Path> {
        let (plan, frames) = (topology.plan(), source.frame_count());
        let layout = Layout::new(topology, source, 1, Keep::Last)?;
        let mut pointers = vec![0; frames];
        let mut scores = self.entries.logs;
        for frames in layout.segments() {
            block.read(plan, source, frames.clone(), labels)?;
            let (logs, stride) = block.by_state(plan);
            let skipped = usize::from(frames.start == 0);
            if frames.start == 0 {
                add(&mut scores, logs);
            }
            let logs = &logs[skipped * stride..];
            let (scores, words) = (&mut scores, &mut pointers[frames][skipped..]);
            dispatch!(Level::new(), simd => match plan.states.len() {
                ..=2 => advance::<_, f64x2<_>, 2>(simd, self, logs, stride, scores, words),
                3 => advance::<_, f64x4<_>, 3>(simd, self, logs, stride, scores, words),
                4 => advance::<_, f64x4<_>, 4>(simd, self, logs, stride, scores, words),
                _ => advance::<_, f64x8<_>, 8>(simd, self, logs, stride, scores, words),
            });
        }
        if let Some(exits) = &self.exits {
            add(&mut scores, &exits.logs);
        }
        let (last, log_probability) = highest(&scores);
        if log_probability == f64::NEG_INFINITY {
            return Err(Error::Impossible { frames });
        }
        // Dispatching lets newer processors use their single instruction for a variable shift.
        Ok(dispatch!(Level::new(), _ => match plan.states.len() {
            ..=2 => self.trace::<1>(pointers, last, log_probability),
            3 | 4 => self.trace::<2>(pointers, last, log_probability),
            _ => self.trace::<3>(pointers, last, log_probability),
        }))
    }

    /// Follows pointers of `BITS` bits back from the last state, and replaces each word by its
    /// frame's state.
    #[inline(always)]
    fn trace<const BITS: usize>(
        &self,
        mut pointers: Vec<u32>,
        mut state: usize,
        log_probability: f64,
    ) -> Path {
        let exit = self.exits.as_ref().map(|exits| exits.arcs[state]);
        let mut arcs = vec![exit.unwrap_or(ArcId::new(0)); pointers.len() + 1];
        arcs.truncate(pointers.len() + usize::from(exit.is_some()));
        for (word, arc) in pointers.iter_mut().zip(&mut arcs).rev() {
            let bit_of_pointer = |bit| (*word as usize >> (WIDEST * bit + state)) & 1;
            let from = (0..BITS).fold(0, |from, bit| from | bit_of_pointer(bit) << bit);
            (*word, *arc) = (state as u32, self.rows[from].arcs[state % WIDEST]);
            state = from;
        }
        arcs[0] = self.entries.arcs[pointers[0] as usize];
        let states = pointers
            .into_iter()
            .map(|word| StateId::new(word as usize % WIDEST));
        Path {
            log_probability,
            states: states.collect(),
            arcs,
        }
    }
}

fn add(scores: &mut [f64; WIDEST], logs: &[f64]) {
    for (score, log) in scores.iter_mut().zip(logs) {
        *score += log;
    }
}

/// Advances by one frame for each word of `pointers`, and writes that word. `ROWS` is at least the
/// number of states. The lanes past the last state stay at −∞.
#[simd]
fn advance<S: Simd, V: Vector<S>, const ROWS: usize>(
    simd: S,
    model: &SmallModel,
    logs: &[f64],
    stride: usize,
    scores: &mut [f64; WIDEST],
    pointers: &mut [u32],
) {
    let mut best = V::read(simd, scores, 0);
    for (t, word) in pointers.iter_mut().enumerate() {
        let mut ways = [(best, 0); WIDEST];
        for (from, way) in ways[..ROWS].iter_mut().enumerate() {
            way.0 = V::read(simd, &model.rows[from].logs, 0) + best[from];
        }
        // The maximum is found in rounds that compare neighbours in pairs, and the first of a pair
        // wins a tie. Round n gives bit n of the pointer.
        for round in 0..V::LEN.ilog2() as usize {
            for pair in 0..V::LEN >> (round + 1) {
                let (first, second) = (ways[2 * pair], ways[2 * pair + 1]);
                if (2 * pair + 1) << round >= ROWS {
                    ways[pair] = first;
                    continue;
                }
                let wins = second.0.simd_gt(first.0).to_bitmask() as u32;
                let in_each_byte = wins * 0x0101;
                let earlier = (first.1 & !in_each_byte) | (second.1 & in_each_byte);
                ways[pair] = (first.0.max(second.0), earlier | wins << (WIDEST * round));
            }
        }
        (best, *word) = (ways[0].0 + V::read(simd, logs, t * stride), ways[0].1);
    }
    best.write(scores, 0);
}
