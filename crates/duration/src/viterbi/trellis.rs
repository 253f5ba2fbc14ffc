//! The best visit in progress for every segment and every end that it could have.

use birdsong_hmm::scaled::LANES;
use fearless_simd::{f64x4, prelude::*, u64x4};
use fearless_simd_macros::simd;

use super::Plan;
use super::censored::CensoredVisits;
use super::compounds::Queue;
use super::history::{History, Survivor};
use super::stacks::Tokens;

#[derive(Debug, Clone)]
pub(super) struct Trellis {
    rows: Vec<Tokens>,
    queues: Vec<Queue>,
    pub censored: Option<Box<CensoredVisits>>,
    /// The network's values at the last boundary that [`route`](Self::route) was called for.
    pub values: Vec<f64>,
    /// The frames taken so far.
    pub now: u64,
}

impl Trellis {
    pub fn new(plan: &Plan, length: Option<u64>) -> Self {
        Self {
            censored: (!plan.censored.is_empty())
                .then(|| Box::new(CensoredVisits::new(plan, length))),
            rows: vec![Tokens::NONE; plan.banks.iter().map(|bank| bank.log_pmf.len()).sum()],
            queues: vec![Queue::default(); plan.compounds.len()],
            values: vec![f64::NEG_INFINITY; plan.network.value_count()],
            now: 0,
        }
    }

    /// Works out the network's values at this boundary, and adds its row to the table.
    #[inline(always)]
    pub fn route<S: Simd>(&mut self, simd: S, plan: &Plan, history: &mut History) {
        let origin = plan.network.origin;
        let (stack_exits, compound_exits) = self.values.split_at_mut(plan.banks.len() * LANES);
        let mut first_row = 0;
        for (bank, exits) in plan
            .banks
            .iter()
            .zip(stack_exits.as_chunks_mut::<LANES>().0)
        {
            let tokens = &self.rows[first_row];
            *exits = tokens.scores;
            history
                .exits
                .extend_from_slice(&tokens.tags.map(|tag| tag as u32));
            first_row += bank.log_pmf.len();
        }
        for ((segment, queue), exit) in plan.compounds.iter().zip(&self.queues).zip(compound_exits)
        {
            let (score, tag) = queue.exit(segment, self.now);
            *exit = score;
            history.exits.push(tag as u32);
        }
        if let Some(censored) = &mut self.censored {
            let row = history.exits.len() - origin;
            censored.end_first(plan, self.now, &mut self.values, &mut history.exits[row..]);
        }
        self.values[origin] = if self.now == 0 {
            0.0
        } else {
            f64::NEG_INFINITY
        };
        let row = (self.now - history.first_frame) as usize;
        for choices in &plan.choices {
            let (scores, sources) = choices.best(simd, &self.values);
            for lane in 0..choices.count {
                self.values[choices.first + lane] = scores[lane];
                let winner = history.winner(plan, row, sources[lane] as usize);
                history.winners.push(winner as u32);
            }
        }
    }

    pub fn for_each_survivor(&mut self, plan: &Plan, mut visit: impl FnMut(Survivor<'_>)) {
        if let Some(censored) = &mut self.censored {
            censored.for_each_survivor(plan, self.now, &mut visit);
        }
        let mut rows = self.rows.iter_mut();
        for (index, bank) in plan.banks.iter().enumerate() {
            for row in rows.by_ref().take(bank.log_pmf.len()) {
                for (lane, (score, tag)) in row.scores.iter_mut().zip(&mut row.tags).enumerate() {
                    if *score > f64::NEG_INFINITY {
                        visit(Survivor {
                            slot: index * LANES + lane,
                            best_case: *score,
                            score,
                            tag,
                        });
                    }
                }
            }
        }
        for (index, (segment, queue)) in plan.compounds.iter().zip(&mut self.queues).enumerate() {
            let slot = plan.banks.len() * LANES + index;
            for start in queue.unshare() {
                let best_case = segment.best_case(start, self.now);
                visit(Survivor {
                    slot,
                    best_case,
                    score: &mut start.score,
                    tag: &mut start.tag,
                });
            }
        }
    }
}

/// Takes the frames in `logs`, of `width` values each.
#[simd]
pub(super) fn advance<S: Simd>(
    simd: S,
    trellis: &mut Trellis,
    plan: &Plan,
    history: &mut History,
    logs: &[f64],
    width: usize,
) {
    let (stack_entries, compound_entries) = plan.network.entries.split_at(plan.banks.len() * LANES);
    for frame in logs.chunks_exact(width) {
        trellis.route(simd, plan, history);
        let tag = trellis.now - history.first_frame;
        if let Some(censored) = &mut trellis.censored {
            censored.advance(plan, trellis.now, tag, &mut trellis.values, frame);
        }
        let values = trellis.values.as_slice();
        let mut rest = trellis.rows.as_mut_slice();
        for (bank, [a, b, c, d]) in plan.banks.iter().zip(stack_entries.as_chunks::<LANES>().0) {
            let sources = [
                values[a.value],
                values[b.value],
                values[c.value],
                values[d.value],
            ];
            let entry = f64x4::load_array(simd, sources)
                + f64x4::load_array(simd, [a.weight, b.weight, c.weight, d.weight]);
            let rows;
            (rows, rest) = rest.split_at_mut(bank.log_pmf.len());
            bank.advance(simd, rows, entry, u64x4::splat(simd, tag), frame);
        }
        for ((segment, queue), entry) in plan
            .compounds
            .iter()
            .zip(&mut trellis.queues)
            .zip(compound_entries)
        {
            let entry = values[entry.value] + entry.weight;
            queue.advance(segment, trellis.now, entry, tag, frame[segment.emission]);
        }
        trellis.now += 1;
    }
}
