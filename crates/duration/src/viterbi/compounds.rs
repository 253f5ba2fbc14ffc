//! The best duration of a compound, with no bound on its length.
//!
//! Viterbi over the sub-states would pick just one of the many paths of each length, so this
//! weights each possible start of a visit by the compound's pmf. That pmf is log-concave from one
//! frame on, because a negative binomial is, and so is a binomial mixture of them. A later start
//! that once overtakes an earlier one therefore stays ahead of it, and the starts that will ever be
//! the best form a queue. Each is added and removed once, whatever the number of sub-states.

use std::collections::VecDeque;

use super::history::Tag;
use crate::duration::{Compound, first_true};

/// The most entries in the lookup tables of the pmf: for one compound, and for all those of a
/// model.
const MAX_TABLE: usize = 1 << 16;
const MAX_TABLES: usize = 1 << 22;

/// A start that would take more than this many frames to become the best is dropped.
const HORIZON: u64 = 1 << 34;

/// A lead that could never exceed this many nats is rounding error.
const TIE: f64 = 1e-10;

/// The largest sum of emissions that a queue keeps for all its starts together. Beyond it the sum
/// is added to each start, so that it costs their scores no precision.
const MAX_SHARED: f64 = 1e4;

/// One compound segment.
#[derive(Debug)]
pub(super) struct CompoundSegment {
    pub emission: usize,
    compound: Compound,
    log_self_loop: f64,
    table: Vec<f64>,
    mode: u64,
}

impl CompoundSegment {
    /// `count` is the number of compounds in the model.
    pub fn new(emission: usize, compound: Compound, count: usize) -> Self {
        let room = MAX_TABLE.min(MAX_TABLES / count) as f64;
        let (mean, variance) = compound.moments();
        let usual = 2.0 * mean + 8.0 * variance.sqrt() + 64.0;
        let falls = |frames: u64| compound.log_pmf(frames + 1) <= compound.log_pmf(frames);
        Self {
            emission,
            compound,
            log_self_loop: compound.self_loop.ln(),
            table: (0..usual.min(room) as u64)
                .map(|frames| compound.log_pmf(frames))
                .collect(),
            mode: first_true(compound.shortest(), usual as u64, falls),
        }
    }

    #[inline]
    fn log_pmf(&self, frames: u64) -> f64 {
        match self.table.get(frames as usize) {
            Some(&log) => log,
            None => self.compound.log_pmf(frames),
        }
    }

    /// The score of a visit with the likeliest duration that it can still have, not counting the
    /// emissions of later frames.
    pub fn best_case(&self, start: &Start, now: u64) -> f64 {
        start.score + self.log_pmf((now - start.frame).max(self.mode))
    }
}

/// A visit that may yet be the best one to end.
#[derive(Debug, Clone, Copy)]
pub(super) struct Start {
    frame: u64,
    /// The score of the path up to this visit plus the visit's emissions, minus the queue's
    /// `shared` sum.
    pub score: f64,
    pub tag: Tag,
    /// The first boundary at which it beats the start before it.
    leads_from: u64,
}

/// The starts that lead now or will, oldest first.
#[derive(Debug, Clone, Default)]
pub(super) struct Queue {
    starts: VecDeque<Start>,
    shared: f64,
}

impl Queue {
    /// The best visit that ends at boundary `now`.
    #[inline]
    pub fn exit(&self, segment: &CompoundSegment, now: u64) -> (f64, Tag) {
        match self.starts.front() {
            Some(start) => (
                start.score + self.shared + segment.log_pmf(now - start.frame),
                start.tag,
            ),
            None => (f64::NEG_INFINITY, 0),
        }
    }

    /// Takes frame `now`. A visit that begins with it scores `entry` and gets `tag`.
    pub fn advance(
        &mut self,
        segment: &CompoundSegment,
        now: u64,
        entry: f64,
        tag: Tag,
        emission: f64,
    ) {
        if entry > f64::NEG_INFINITY {
            let leads_from = now + segment.compound.shortest();
            self.insert(
                segment,
                Start {
                    frame: now,
                    score: entry - self.shared,
                    tag,
                    leads_from,
                },
            );
        }
        while self
            .starts
            .get(1)
            .is_some_and(|next| next.leads_from <= now + 1)
        {
            self.starts.pop_front();
        }
        self.shared += emission;
        if self.shared.abs() > MAX_SHARED {
            self.unshare();
        }
    }

    fn insert(&mut self, segment: &CompoundSegment, mut new: Start) {
        let earliest = new.leads_from;
        while let Some(old) = self.starts.back() {
            let margin = new.score - old.score;
            // Far out in the tail, each further frame multiplies the pmf by α. The lead of the new
            // start rises towards this limit, so if the limit is not positive it never leads.
            if margin - (new.frame - old.frame) as f64 * segment.log_self_loop <= TIE {
                return;
            }
            let beats = |end: u64| {
                margin + segment.log_pmf(end - new.frame) >= segment.log_pmf(end - old.frame)
            };
            let from = old.leads_from.max(new.frame + 1);
            if from >= earliest && beats(from) {
                self.starts.pop_back();
                continue;
            }
            let (mut low, mut stride) = (earliest.max(from + 1), 1);
            while !beats(low + stride - 1) {
                low += stride;
                stride *= 2;
                if stride > HORIZON {
                    return;
                }
            }
            new.leads_from = first_true(low, low + stride - 1, beats);
            break;
        }
        self.starts.push_back(new);
    }

    /// Adds `shared` to the score of every start, and returns the starts. Any that the caller sets
    /// to −∞ are dropped by the next call.
    pub fn unshare(&mut self) -> &mut VecDeque<Start> {
        let shared = std::mem::take(&mut self.shared);
        self.starts.retain_mut(|start| {
            start.score += shared;
            start.score > f64::NEG_INFINITY
        });
        &mut self.starts
    }
}
