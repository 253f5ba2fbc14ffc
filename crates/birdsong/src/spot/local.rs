//! The scorer that all classes share: local patches under one linear discriminant.
//!
//! It scores every moment for every class, at a cost that hardly grows with their number. Only the
//! few classes that score highest around a moment, its leaders, are then searched for there.

use std::ops::Range;

use nalgebra::DMatrix;

use crate::error::{Result, check_count, check_range};
use crate::features::local::levels::divide_by_noise;
use crate::features::local::{LocalDictionaries, Matches, STEP_FRAMES};
use crate::learn::ridge::Ridge;
use crate::sort::ranking;
use crate::sound::frame_buffer::{FrameBuffer, widened};
use crate::sound::quiet::quiet_levels;

/// The stream is cut into blocks of 0.8 s. Each has a long window, which takes in the blocks on
/// either side, and a short one of 0.5 s around each of its hops.
const BLOCK_STEPS: usize = 12;
const HOP_STEPS: usize = 2;
const SHORT_REACH_STEPS: usize = 3;
pub(super) const HOPS: usize = BLOCK_STEPS / HOP_STEPS;
pub(super) const BLOCK_FRAMES: u64 = (BLOCK_STEPS * STEP_FRAMES) as u64;
const HOP_FRAMES: u64 = (HOP_STEPS * STEP_FRAMES) as u64;
/// No patch reaches further from its centre.
const PATCH_REACH: u64 = 48;
/// A band's quiet level is estimated from every fourth frame of the last 5 s.
pub(super) const QUIET_FRAMES: u64 = 640;
const QUIET_STRIDE: usize = 4;

#[derive(Clone, Debug)]
pub(crate) struct LocalScorer {
    pub dictionaries: LocalDictionaries,
    pub ridge: Ridge,
    /// How many classes lead in each block.
    pub leaders: usize,
}

impl LocalScorer {
    pub(super) fn check(&self, classes: usize) -> Result<()> {
        let (weights, patches) = (&self.ridge.weights, &self.dictionaries);
        check_count("the frames in a step", patches.step_frames, STEP_FRAMES)?;
        check_count(
            "the number of features",
            weights.ncols(),
            patches.features(),
        )?;
        check_count("the number of discriminants", weights.nrows(), classes)?;
        check_range("the number of leaders", self.leaders, 1..=usize::MAX)
    }
}

/// The frames of a block's windows: the short ones, and then the long one.
pub(super) fn windows_of(block: u64) -> impl Iterator<Item = Range<u64>> {
    let frame = move |step: usize| {
        (block * BLOCK_FRAMES + (step * STEP_FRAMES) as u64).saturating_sub(BLOCK_FRAMES)
    };
    window_steps().map(move |steps| frame(steps.start)..frame(steps.end))
}

/// The same in steps, counted from the start of the block before.
fn window_steps() -> impl Iterator<Item = Range<usize>> {
    let around = |first: usize, steps: usize, reach: usize| first - reach..first + steps + reach;
    let short = (0..HOPS)
        .map(move |hop| around(BLOCK_STEPS + hop * HOP_STEPS, HOP_STEPS, SHORT_REACH_STEPS));
    short.chain([around(BLOCK_STEPS, BLOCK_STEPS, BLOCK_STEPS)])
}

/// The power in `frames`, divided by the noise floor or by the quiet level of the frames `quiet`,
/// whichever is higher. `quiet` must not be empty. Frames outside `heard` are zero.
pub(super) fn over_noise(
    heard: &FrameBuffer,
    frames: Range<i64>,
    quiet: Range<u64>,
) -> DMatrix<f32> {
    let bands = heard.rows() / 2;
    let sampled = heard.each(quiet).step_by(QUIET_STRIDE);
    let sampled = Vec::from_iter(sampled.map(|frame| &frame[..bands])).concat();
    let quiet = quiet_levels(&DMatrix::from_vec(bands, sampled.len() / bands, sampled));
    let mut ratios = DMatrix::zeros(bands, frames.clone().count());
    let first = heard.frames().start.max(frames.start.max(0) as u64);
    let columns = ratios.as_mut_slice().chunks_mut(bands);
    let columns = columns.skip((first as i64 - frames.start) as usize);
    for (column, frame) in columns.zip(heard.each(first..frames.end as u64)) {
        column.copy_from_slice(&frame[..bands]);
        divide_by_noise(column, &frame[bands..], &quiet);
        // After digital silence the noise is all but zero.
        column.iter_mut().for_each(|ratio| *ratio = ratio.min(1e12));
    }
    ratios
}

/// Computes the feature vector of each window of a stream, block by block.
#[derive(Debug)]
pub(super) struct Describer {
    origin: u64,
    /// The block whose patches are matched next.
    next: u64,
    /// The patches' matches in the three blocks before it.
    matches: Matches,
}

impl Describer {
    pub fn new(dictionaries: &LocalDictionaries, origin: u64) -> Self {
        Self {
            origin,
            next: origin / BLOCK_FRAMES,
            matches: Matches::none(dictionaries.features(), 3 * BLOCK_STEPS),
        }
    }

    /// The next block and a column for each of its [windows](windows_of), once enough has been heard.
    /// `alter` may change the spectrogram over its noise.
    pub fn next_block(
        &mut self,
        dictionaries: &LocalDictionaries,
        heard: &FrameBuffer,
        has_ended: bool,
        alter: &mut dyn FnMut(DMatrix<f32>) -> DMatrix<f32>,
    ) -> Option<(u64, DMatrix<f32>)> {
        loop {
            let (start, end) = (self.next * BLOCK_FRAMES, heard.frames().end);
            let last = start + BLOCK_FRAMES + PATCH_REACH;
            let needed = last.max(self.origin + QUIET_FRAMES);
            if heard.frames().is_empty()
                || start >= end + BLOCK_FRAMES
                || needed > end && !has_ended
            {
                return None;
            }
            let quiet = needed.min(end).saturating_sub(QUIET_FRAMES)..needed;
            let sound = over_noise(heard, start as i64 - PATCH_REACH as i64..last as i64, quiet);
            let own = PATCH_REACH as usize..(PATCH_REACH + BLOCK_FRAMES) as usize;
            self.matches
                .slide(&dictionaries.matches(&alter(sound), own));
            self.next += 1;
            if start > self.origin {
                let windows = Vec::from_iter(window_steps());
                return Some((self.next - 2, self.matches.describe(&windows)));
            }
        }
    }
}

/// Scores a stream block by block, into a [`Trace`].
#[derive(Debug)]
pub(super) struct Tracer {
    describer: Describer,
    pub trace: Trace,
}

impl Tracer {
    pub fn new(local: &LocalScorer, origin: u64) -> Self {
        Self {
            describer: Describer::new(&local.dictionaries, origin),
            trace: Trace::new(local.ridge.classes(), origin),
        }
    }

    /// No earlier frame will be read.
    pub fn first_needed(&self) -> u64 {
        (self.describer.next * BLOCK_FRAMES).saturating_sub(BLOCK_FRAMES + QUIET_FRAMES)
    }

    /// Scores the blocks that are new in `heard`. `ridge_at` picks the discriminant for a block's frames.
    pub fn advance<'a>(
        &mut self,
        local: &LocalScorer,
        heard: &FrameBuffer,
        has_ended: bool,
        ridge_at: impl Fn(&Range<u64>) -> &'a Ridge,
    ) {
        while let Some((block, windows)) =
            (self.describer).next_block(&local.dictionaries, heard, has_ended, &mut |as_is| as_is)
        {
            let ridge = ridge_at(&(block * BLOCK_FRAMES..(block + 1) * BLOCK_FRAMES));
            (self.trace).push(&ridge.linear_scores(windows), local.leaders);
        }
    }
}

/// Every class's local score along a stream.
#[derive(Debug)]
pub(super) struct Trace {
    /// For each hop, the scores of its short window and of its block's long one, summed.
    scores: FrameBuffer,
    /// For each block, 1 for the classes that lead in it.
    leads: FrameBuffer,
}

impl Trace {
    fn new(classes: usize, origin: u64) -> Self {
        let block = origin / BLOCK_FRAMES;
        Self {
            scores: FrameBuffer::new(classes, block * HOPS as u64),
            leads: FrameBuffer::new(classes, block),
        }
    }

    /// Takes the next block, as the scores of its windows.
    fn push(&mut self, windows: &DMatrix<f32>, leaders: usize) {
        let classes = windows.nrows();
        let sum = |class, hop| windows[(class, hop)] + windows[(class, HOPS)];
        let scores = DMatrix::from_fn(classes, HOPS, sum);
        let best = Vec::from_iter(scores.row_iter().map(|own| f64::from(own.max())));
        let mut leads = vec![0.0; classes];
        (ranking(&best).into_iter().take(leaders)).for_each(|class| leads[class] = 1.0);
        self.scores.extend(scores.iter().copied());
        self.leads.extend(leads);
    }

    pub fn forget_before(&mut self, frame: u64) {
        self.scores.forget_before(frame / HOP_FRAMES);
        (self.leads).forget_before((frame / BLOCK_FRAMES).saturating_sub(1));
    }
}

/// One class's view of the trace: where to search for it, and its local score. With no trace, it is
/// searched for everywhere.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Gate<'a> {
    pub trace: Option<&'a Trace>,
    pub class: usize,
}

impl Gate<'_> {
    /// [`is_open`](Self::is_open) has its final answer for all frames before this one.
    pub fn known(&self) -> u64 {
        let blocks = |trace: &Trace| trace.leads.frames().end.saturating_sub(1);
        self.trace
            .map_or(u64::MAX, |trace| blocks(trace) * BLOCK_FRAMES)
    }

    /// Whether the class leads in a block of `frames`, or in one next to those.
    pub fn is_open(&self, frames: Range<u64>) -> bool {
        let blocks = frames.start / BLOCK_FRAMES..frames.end.div_ceil(BLOCK_FRAMES);
        self.trace.is_none_or(|trace| {
            (trace.leads.each(widened(&blocks, 1))).any(|leads| leads[self.class] > 0.0)
        })
    }

    /// The class's highest score in `frames`.
    pub fn score(&self, frames: &Range<u64>) -> f32 {
        let hops = frames.start / HOP_FRAMES..frames.end.div_ceil(HOP_FRAMES);
        let scores = self.trace.map(|trace| trace.scores.each(hops));
        let own = scores.into_iter().flatten().map(|all| all[self.class]);
        own.reduce(f32::max).unwrap_or(0.0)
    }
}
