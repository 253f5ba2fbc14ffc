//! Segment Viterbi, fed block by block.

use std::sync::Arc;

use birdsong_hmm::LogLikelihoods;
use fearless_simd::{Level, dispatch};

use super::history::{History, Tag};
use super::trellis::{Trellis, advance};
use super::{Plan, Segmentation, Visit};
use crate::blocks::Blocks;
use crate::{Error, Result};

/// The usual number of frames between two checks for agreement.
const CHECK_INTERVAL: u64 = 256;

/// The most cells in the table of frames since the last check.
const MAX_TABLE_CELLS: usize = 1 << 22;

/// If the delay is unbounded, a tree of more links than this is pruned only each time it doubles,
/// so that the total time stays linear.
const SMALL_TREE: usize = 1 << 16;

/// Segment Viterbi on a stream of any length, made by
/// [`SegmentModel::decoder`](crate::SegmentModel::decoder).
///
/// It returns a visit as soon as all the surviving paths contain it, so the visits are those of the
/// best path through the whole stream. Only if paths still disagree after the maximum delay does it
/// force a decision, in favour of the path that scores best so far. Its memory depends only on the
/// model and that delay. Scores are renormalised as it goes, and the result does not depend on how
/// the stream is cut into blocks.
///
/// ```
/// use birdsong_duration::{Duration, Node, SegmentModel, Sigma, Visit};
/// use birdsong_hmm::nalgebra::DMatrix;
///
/// let mut builder = SegmentModel::builder();
/// let quiet = builder.segment(0, Duration::self_loop(100.0)?);
/// let call = builder.segment(1, Duration::gaussian(20.0, Sigma(2.0))?);
/// builder.arc(Node::Start, quiet, 1.0).arc(call, quiet, 1.0);
/// builder.arc(quiet, call, 0.9).arc(quiet, Node::End, 0.1);
/// let mut decoder = builder.build()?.decoder(2000);
///
/// // A row for each emission and a column for each frame.
/// let block = DMatrix::from_fn(2, 300, |emission, frame| {
///     if (100..120).contains(&frame) == (emission == 1) { 0.0 } else { -5.0 }
/// });
/// assert_eq!(decoder.push(&block)?[1], Visit { segment: 1, start: 100, end: 120 });
/// assert_eq!(decoder.push(&block)?[1], Visit { segment: 1, start: 400, end: 420 });
/// assert_eq!(decoder.finish()?.visits, [Visit { segment: 0, start: 420, end: 600 }]);
/// # Ok::<(), birdsong_duration::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Decoder {
    plan: Arc<Plan>,
    trellis: Trellis,
    history: History,
    max_delay: u64,
    interval: u64,
    /// The total that renormalising has subtracted from every score.
    offset: f64,
    /// Visits that are decided and not yet handed out.
    decided: Vec<Visit>,
    open: Option<Visit>,
    links_after_pruning: usize,
    forced: u64,
    buffer: Vec<f64>,
}

impl Decoder {
    /// `length` is that of the whole sequence, if it is known.
    pub(super) fn new(plan: Arc<Plan>, max_delay: u64, length: Option<u64>) -> Self {
        Self {
            trellis: Trellis::new(&plan, length),
            plan,
            history: History::default(),
            max_delay,
            interval: 1,
            offset: 0.0,
            decided: Vec::new(),
            open: None,
            links_after_pruning: 0,
            forced: 0,
            buffer: Vec::new(),
        }
        .with_check_interval(CHECK_INTERVAL)
    }

    /// Checks whether the surviving paths agree every `frames` frames in place of every 256, but at
    /// least four times within the maximum delay. A shorter interval returns visits sooner and
    /// costs more time.
    #[must_use]
    pub fn with_check_interval(mut self, frames: u64) -> Self {
        let fits = MAX_TABLE_CELLS / self.plan.network.value_count();
        self.interval = frames.min(self.max_delay / 4).min(fits as u64).max(1);
        self
    }

    /// Takes the next frames, and returns the visits that have been decided since the last call.
    ///
    /// After an error, [`frames`](Self::frames) says how many were taken, and no visit is lost.
    pub fn push(&mut self, block: &(impl LogLikelihoods + ?Sized)) -> Result<Vec<Visit>> {
        let blocks = Blocks::new(block, self.plan.emission_count)?;
        let mut buffer = std::mem::take(&mut self.buffer);
        for frames in blocks.split(0..block.frame_count()) {
            self.take(blocks.read(frames, &mut buffer)?, blocks.width)?;
        }
        self.buffer = buffer;
        Ok(std::mem::take(&mut self.decided))
    }

    /// The number of frames taken.
    pub fn frames(&self) -> u64 {
        self.trellis.now
    }

    /// The visit that follows those already returned, as far as it is certain: it ends at `end` or
    /// later.
    pub fn open_visit(&self) -> Option<Visit> {
        self.open
    }

    /// The number of frames whose segment is certain, those of the open visit included.
    pub fn decided_frames(&self) -> u64 {
        self.open.map_or(0, |visit| visit.end)
    }

    /// How often the delay forced a decision. While this is zero, the path is the best of all.
    pub fn forced_decisions(&self) -> u64 {
        self.forced
    }

    /// The rest of the best path that reaches the model's end here, and the whole path's score.
    ///
    /// The decoder is left as it was, so it can go on, or try
    /// [`finish_anywhere`](Self::finish_anywhere) if no path ends here. If the model's last visit
    /// is censored, the two are the same.
    pub fn finish(&self) -> Result<Segmentation> {
        if let Some(censored) = &self.trellis.censored
            && let Some((score, slot, tag)) = censored.best_last(&self.plan)
        {
            return self.conclude(self.history.clone(), score, Some((slot, tag)));
        }
        if self.plan.censoring.last {
            return self.finish_anywhere();
        }
        let (plan, mut trellis, mut history) =
            (&self.plan, self.trellis.clone(), self.history.clone());
        dispatch!(Level::new(), simd => trellis.route(simd, plan, &mut history));
        let end = plan.network.destination;
        let row = (trellis.now - history.first_frame) as usize;
        let slot = history.winner(plan, row, end.value);
        let last = (slot < plan.network.origin)
            .then(|| (slot, history.exits[row * plan.network.origin + slot].into()));
        self.conclude(history, trellis.values[end.value] + end.weight, last)
    }

    /// As [`finish`](Self::finish), for a stream that was cut off: the path may stop in any
    /// segment, and its last visit is scored by the likeliest duration that it could still have.
    pub fn finish_anywhere(&self) -> Result<Segmentation> {
        if self.frames() == 0 {
            return self.conclude(self.history.clone(), 0.0, None);
        }
        let (mut best, mut last) = (f64::NEG_INFINITY, None);
        self.trellis
            .clone()
            .for_each_survivor(&self.plan, |survivor| {
                if survivor.best_case > best {
                    (best, last) = (survivor.best_case, Some((survivor.slot, *survivor.tag)));
                }
            });
        self.conclude(self.history.clone(), best, last)
    }

    fn conclude(
        &self,
        mut history: History,
        score: f64,
        last: Option<(usize, Tag)>,
    ) -> Result<Segmentation> {
        if score == f64::NEG_INFINITY {
            return Err(Error::Impossible {
                frames: self.frames() as usize,
            });
        }
        let mut visits = self.decided.clone();
        if let Some((slot, tag)) = last {
            let tag = history.link(&self.plan, slot, tag);
            history.trace(&self.plan, tag, self.frames(), &mut visits);
        }
        Ok(Segmentation {
            visits,
            log_probability: self.offset + score,
        })
    }

    fn take(&mut self, mut logs: &[f64], width: usize) -> Result<()> {
        while !logs.is_empty() {
            let due = self.history.first_frame + self.interval;
            let room = due.saturating_sub(self.frames()) as usize;
            let frames;
            (frames, logs) = logs.split_at(logs.len().min(room * width));
            let (plan, trellis, history) = (&self.plan, &mut self.trellis, &mut self.history);
            dispatch!(Level::new(), simd => advance(simd, trellis, plan, history, frames, width));
            if self.frames() >= due {
                self.check()?;
            }
        }
        Ok(())
    }

    /// Moves the table into the tree, renormalises, and decides what can or must be decided.
    fn check(&mut self) -> Result<()> {
        let (plan, trellis, history) = (&self.plan, &mut self.trellis, &mut self.history);
        let (mut best, mut leader) = (f64::NEG_INFINITY, 0);
        trellis.for_each_survivor(plan, |survivor| {
            *survivor.tag = history.link(plan, survivor.slot, *survivor.tag);
            if survivor.best_case > best {
                (best, leader) = (survivor.best_case, *survivor.tag);
            }
        });
        history.restart_table(trellis.now);
        if best == f64::NEG_INFINITY {
            return Err(Error::Impossible {
                frames: trellis.now as usize,
            });
        }
        self.offset += best;
        // Frames before the horizon must be decided now, or they would exceed the maximum delay
        // before the next check.
        let horizon = (trellis.now + self.interval - 1).saturating_sub(self.max_delay);
        let agrees = (horizon > self.open.map_or(0, |visit| visit.end))
            .then(|| history.agreement_with(leader, horizon));
        let postpone_pruning = self.max_delay == u64::MAX
            && (SMALL_TREE..2 * self.links_after_pruning).contains(&history.link_count());
        if postpone_pruning {
            trellis.for_each_survivor(plan, |survivor| *survivor.score -= best);
            return Ok(());
        }
        let mut forced = false;
        history.begin_count();
        trellis.for_each_survivor(plan, |survivor| {
            if agrees.as_ref().is_none_or(|agrees| agrees(*survivor.tag)) {
                *survivor.score -= best;
                history.count(*survivor.tag);
            } else {
                *survivor.score = f64::NEG_INFINITY;
                forced = true;
            }
        });
        self.forced += u64::from(forced);
        self.open = history.prune(plan, trellis.now, &mut self.decided);
        self.links_after_pruning = history.link_count();
        trellis.for_each_survivor(plan, |survivor| {
            *survivor.tag = history.renumbered(*survivor.tag)
        });
        Ok(())
    }
}
