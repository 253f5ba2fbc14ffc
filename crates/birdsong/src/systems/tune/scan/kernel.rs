//! Segment Viterbi, one segment at a time and sixteen frames to a vector.
//!
//! Let `before[t]` be the best score with which a segment can begin at frame `t`, and `e` its
//! emission's scores. The next one can begin at `t` with
//!
//! ```text
//! after[t] = max over d of  before[t − d] + log pmf(d) + e[t − d] + … + e[t − 1]
//! ```
//!
//! In Horner's form, from the longest duration down, that is one addition for each `d`:
//! `best = max(best + e[t − d − 1], before[t − d] + log pmf(d))`. No `t` depends on another, so
//! the vectors run along time, and no lane is wasted on models of unequal shape.

use std::mem::swap;
use std::ops::Range;

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::chain::{Chain, PartTables, SegmentTable};
use super::haystack::{Gaussians, Haystack, TILE};
use crate::error::{Result, check_count, check_range};

/// Starts are tried this many at a time, which keeps their frames in the cache.
const BLOCK: usize = 2048;
const IMPOSSIBLE: f32 = f32::NEG_INFINITY;

/// The best path through a model.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Found {
    /// The sum of its frames' scores and of the log-probabilities of its durations and rounds.
    pub score: f32,
    /// The frame after its last.
    pub end: usize,
}

/// The working memory for searching one [`Haystack`]. Keep it for all the models of a batch.
#[derive(Clone, Debug)]
pub struct Searcher<'a> {
    haystack: &'a Haystack,
    level: Level,
    /// The padding before frame 0 in every buffer, for durations that reach back past the start.
    margin: usize,
    emitted: Vec<f32>,
    current: BoundaryScores,
    next: BoundaryScores,
    merged: BoundaryScores,
}

/// A score for each boundary between frames. Only those in the range `live` are valid.
#[derive(Clone, Debug, Default)]
struct BoundaryScores {
    scores: Vec<f32>,
    live: Range<usize>,
}

impl<'a> Searcher<'a> {
    /// Chooses the widest vectors that the processor has.
    pub fn new(haystack: &'a Haystack) -> Self {
        Self {
            haystack,
            level: Level::new(),
            margin: 0,
            emitted: Vec::new(),
            current: BoundaryScores::default(),
            next: BoundaryScores::default(),
            merged: BoundaryScores::default(),
        }
    }

    /// The best path that begins at one of `starts`, or `None` if the frames after them are too
    /// few. Of equal paths, the one that ends first.
    pub fn best(
        &mut self,
        chain: &Chain,
        gaussians: &Gaussians,
        starts: Range<usize>,
    ) -> Result<Option<Found>> {
        let dimensions = self.haystack.dimensions;
        check_count("the number of dimensions", gaussians.dimensions, dimensions)?;
        check_range(
            "emissions in a chain",
            chain.emissions,
            0..=gaussians.peaks.len(),
        )?;
        self.make_room(chain.longest);
        let end = starts.end.min(self.haystack.frames);
        let mut best: Option<Found> = None;
        for first in (starts.start..end).step_by(BLOCK) {
            let block = first + self.margin..end.min(first + BLOCK) + self.margin;
            let found = dispatch!(self.level, simd => pass(simd, self, chain, gaussians, block));
            if found.score > best.map_or(IMPOSSIBLE, |best| best.score) {
                best = Some(found);
            }
        }
        Ok(best)
    }

    /// The frame at which the path of [`best`](Self::best) begins. It takes about twice as long.
    pub fn start_of(
        &mut self,
        chain: &Chain,
        gaussians: &Gaussians,
        mut starts: Range<usize>,
    ) -> Result<Option<usize>> {
        let Some(found) = self.best(chain, gaussians, starts.clone())? else {
            return Ok(None);
        };
        // A path's score does not depend on what else is searched, so bisection finds it again.
        while starts.len() > 1 {
            let middle = starts.start + starts.len() / 2;
            if self.best(chain, gaussians, starts.start..middle)? == Some(found) {
                starts.end = middle;
            } else {
                starts.start = middle;
            }
        }
        Ok(Some(starts.start))
    }

    fn make_room(&mut self, longest: usize) {
        if self.margin > longest {
            return;
        }
        self.margin = (longest + 1).next_multiple_of(TILE);
        let length = self.margin + self.haystack.frames + 2 * TILE;
        self.emitted.resize(length, 0.0);
        for row in [&mut self.current, &mut self.next, &mut self.merged] {
            row.scores.resize(length, IMPOSSIBLE);
        }
    }
}

#[simd]
fn pass<S: Simd>(
    simd: S,
    searcher: &mut Searcher<'_>,
    chain: &Chain,
    gaussians: &Gaussians,
    starts: Range<usize>,
) -> Found {
    searcher.current.scores[starts.clone()].fill(0.0);
    searcher.current.live = starts;
    for stage in &chain.stages {
        let Some((&skipped, rounds)) = stage.log_rounds.split_first() else {
            round(simd, searcher, stage, gaussians);
            continue;
        };
        searcher.merged.live = 0..0;
        searcher.merged.merge(&searcher.current, skipped);
        for &log_probability in rounds {
            round(simd, searcher, stage, gaussians);
            searcher.merged.merge(&searcher.current, log_probability);
        }
        swap(&mut searcher.current, &mut searcher.merged);
    }
    let BoundaryScores { scores, live } = &searcher.current;
    let (tiles, rest) = scores[live.clone()].as_chunks::<TILE>();
    let mut highest = f32x16::splat(simd, IMPOSSIBLE);
    for tile in tiles {
        highest = highest.max(f32x16::from_slice(simd, tile));
    }
    let score = rest.iter().fold(highest.reduce_max(), |a, &b| a.max(b));
    let at = scores[live.clone()].iter().position(|&s| s == score);
    let end = at.map_or(0, |at| live.start + at - searcher.margin);
    Found { score, end }
}

/// Advances the current scores once through the segments of a part.
#[inline(always)]
fn round<S: Simd>(simd: S, searcher: &mut Searcher<'_>, stage: &PartTables, gaussians: &Gaussians) {
    let Searcher {
        haystack,
        margin,
        emitted,
        current,
        next,
        ..
    } = searcher;
    let last_boundary = *margin + haystack.frames;
    let mut log_pmfs = stage.log_pmfs.as_slice();
    for link in &stage.links {
        let log_pmf;
        (log_pmf, log_pmfs) = log_pmfs.split_at(link.longest - link.shortest + 1);
        let live = &current.live;
        next.live = live.start + link.shortest..(live.end + link.longest).min(last_boundary + 1);
        if live.is_empty() || next.live.is_empty() {
            current.live = 0..0;
            return;
        }
        let tiles = (live.start - *margin) / TILE..(next.live.end - 1 - *margin).div_ceil(TILE);
        let out = emitted[*margin..].as_chunks_mut::<TILE>().0;
        emit(simd, haystack, gaussians, link.emission, tiles, out);
        advance(simd, link, log_pmf, emitted, current, next);
        swap(current, next);
    }
}

/// Scores some tiles of frames under one emission.
#[inline(always)]
fn emit<S: Simd>(
    simd: S,
    haystack: &Haystack,
    gaussians: &Gaussians,
    emission: usize,
    tiles: Range<usize>,
    out: &mut [[f32; TILE]],
) {
    let out = &mut out[tiles.clone()];
    if let (0, Some(shared)) = (emission, &haystack.shared) {
        return out.copy_from_slice(&shared[tiles]);
    }
    let rows = haystack.dimensions + 1;
    let terms = &gaussians.terms[emission * haystack.dimensions..][..haystack.dimensions];
    let peak = f32x16::splat(simd, gaussians.peaks[emission]);
    let floor = f32x16::splat(simd, haystack.floor);
    let mut frames = &haystack.tiles[tiles.start * rows..];
    for out in out {
        let tile;
        (tile, frames) = frames.split_at(rows);
        let mut loss = f32x16::splat(simd, 0.0);
        for (values, &[scale, offset]) in tile[1..].iter().zip(terms) {
            let distance = f32x16::from_slice(simd, values).mul_add(scale, offset);
            loss = distance.mul_add(distance, loss);
        }
        (f32x16::from_slice(simd, &tile[0]) + peak - loss)
            .max(floor)
            .store_slice(out);
    }
}

/// Fills the live range of `after` by the module's recurrence. `emitted` may hold old values
/// outside the frames that were just scored, but those are finite, and are only ever added to −∞.
#[inline(always)]
fn advance<S: Simd>(
    simd: S,
    link: &SegmentTable,
    log_pmf: &[f32],
    emitted: &[f32],
    before: &mut BoundaryScores,
    after: &mut BoundaryScores,
) {
    let ends = after.live.start..after.live.start + after.live.len().next_multiple_of(TILE);
    let first = ends.start - link.longest;
    before.scores[first..before.live.start].fill(IMPOSSIBLE);
    let last = (ends.end - link.shortest).max(before.live.end);
    before.scores[before.live.end..last].fill(IMPOSSIBLE);
    let out = after.scores[ends].as_chunks_mut::<TILE>().0;
    for (index, out) in out.iter_mut().enumerate() {
        let from = first + index * TILE;
        let mut begun = before.scores[from..from + log_pmf.len() + TILE - 1]
            .windows(TILE)
            .zip(log_pmf);
        let mut emitted = emitted[from..from + link.longest + TILE - 1].windows(TILE);
        let mut best = f32x16::splat(simd, IMPOSSIBLE);
        if let Some((scores, &log_probability)) = begun.next() {
            best = f32x16::from_slice(simd, scores) + log_probability;
        }
        for ((scores, &log_probability), frame) in begun.zip(&mut emitted) {
            let shorter = f32x16::from_slice(simd, scores) + log_probability;
            best = (best + f32x16::from_slice(simd, frame)).max(shorter);
        }
        for frame in emitted {
            best += f32x16::from_slice(simd, frame);
        }
        best.store_slice(out);
    }
}

impl BoundaryScores {
    /// Keeps the better of each score and that of `other` with `log_probability` added.
    #[inline(always)]
    fn merge(&mut self, other: &BoundaryScores, log_probability: f32) {
        if other.live.is_empty() || log_probability == IMPOSSIBLE {
            return;
        }
        if self.live.is_empty() {
            self.live = other.live.start..other.live.start;
        }
        // Later rounds never begin earlier, so a row only grows at its end.
        let end = self.live.end.max(other.live.end);
        self.scores[self.live.end..end].fill(IMPOSSIBLE);
        self.live.end = end;
        let others = &other.scores[other.live.clone()];
        for (score, other) in self.scores[other.live.clone()].iter_mut().zip(others) {
            *score = score.max(other + log_probability);
        }
    }
}
