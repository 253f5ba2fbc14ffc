//! The best duration of a compound, with no bound on its length.
//!
//! Viterbi over sub-states would pick one of a duration's many paths, so this weighs each possible
//! start by the compound's whole pmf. That pmf is log-concave from one frame on: the negative
//! binomial is, and so is a binomial mixture of them. Hence a later start that once overtakes an
//! earlier one stays ahead of it, and the starts that will ever lead form a queue. Each is added
//! and removed once, whatever the number of sub-states.

use std::collections::VecDeque;

use super::history::Tag;
use crate::duration::{Compound, first_true};

/// The most durations whose probability is looked up rather than worked out: for one compound,
/// and for all of a model's.
const MAX_TABLE: usize = 1 << 16;
const MAX_TABLES: usize = 1 << 22;

/// A start that would take the lead later than this many frames from now never does.
const HORIZON: u64 = 1 << 34;

/// A lead that could never exceed this many nats is rounding error.
const TIE: f64 = 1e-10;

/// The emissions that a queue shares are spread over its members before they cost them digits.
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

    /// The best score with which a visit could end, now or later, but for the frames to come.
    pub fn prospect(&self, start: &Start, now: u64) -> f64 {
        start.score + self.log_pmf((now - start.frame).max(self.mode))
    }
}

/// A visit that may yet be the best one to end.
#[derive(Debug, Clone, Copy)]
pub(super) struct Start {
    frame: u64,
    /// Its entry and its emissions, less those that the queue shares.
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
    pub fn exit(&self, law: &CompoundSegment, now: u64) -> (f64, Tag) {
        match self.starts.front() {
            Some(start) => (
                start.score + self.shared + law.log_pmf(now - start.frame),
                start.tag,
            ),
            None => (f64::NEG_INFINITY, 0),
        }
    }

    /// Takes frame `now`. A visit that begins with it scores `entry` and gets `tag`.
    pub fn advance(
        &mut self,
        law: &CompoundSegment,
        now: u64,
        entry: f64,
        tag: Tag,
        emission: f64,
    ) {
        if entry > f64::NEG_INFINITY {
            let leads_from = now + law.compound.shortest();
            self.insert(
                law,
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

    fn insert(&mut self, law: &CompoundSegment, mut new: Start) {
        let earliest = new.leads_from;
        while let Some(old) = self.starts.back() {
            let margin = new.score - old.score;
            // In the end each frame of age costs ln α, and the lead approaches this from below.
            if margin - (new.frame - old.frame) as f64 * law.log_self_loop <= TIE {
                return;
            }
            let beats =
                |end: u64| margin + law.log_pmf(end - new.frame) >= law.log_pmf(end - old.frame);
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

    /// The starts, each with its whole score. Those left at −∞ are dropped by the next call.
    pub fn unshare(&mut self) -> &mut VecDeque<Start> {
        let shared = std::mem::take(&mut self.shared);
        self.starts.retain_mut(|start| {
            start.score += shared;
            start.score > f64::NEG_INFINITY
        });
        &mut self.starts
    }
}
