//! The vector kernels of diagonal Gaussians, which work on *tiles* of eight Gaussians.
//!
//! log N(x) = c − ½ Σ (x − μ)² / σ². With s = 1 / (σ√2) and z = x s − μ s this is c − Σ z², which
//! takes two fused multiply-adds for each dimension. The usual matrix product with [x, x²] costs
//! the same, but loses digits when the mean is much larger than σ. Each tile is scored on several
//! frames at once, so that the sums stay in registers. If μ s is so large that its rounding error
//! matters, z is computed as (x − μ) s, which takes a third operation.

use std::f64::consts::TAU;

use fearless_simd::{Level, dispatch, f64x4, f64x8, prelude::*};
use fearless_simd_macros::simd;
use nalgebra::DMatrix;

use super::moments::Moments;
use super::{Frames, contiguous, frame};
use crate::scaled::{LANES, load, store};
use crate::vector::{Vector, WIDEST};

pub(crate) const TILE: usize = WIDEST;
/// Frames that stay in the first-level cache while every tile passes over them.
const BLOCK: usize = 64;
/// A frame with a weight this small changes no estimate, and is skipped.
pub(super) const NEGLIGIBLE_WEIGHT: f64 = 1e-20;

/// Up to this size, the rounding of μ s moves z by about 1e-11 at most.
const MAX_SHIFT: f64 = 1e5;
/// A Gaussian takes a new origin from a block that weighs this many times more than the block of
/// its present origin.
const ORIGIN_RATIO: f64 = 1e3;

type Tile = [f64; TILE];

/// Gaussians laid out for the kernels. All but `constants` hold an entry per tile and dimension.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Tiles {
    count: usize,
    dimensions: usize,
    constants: Vec<Tile>,
    /// Whether the shifts are −μ, and apply before the scales, rather than −μ s.
    shifts_first: bool,
    scales_and_shifts: Vec<[Tile; 2]>,
}

impl Tiles {
    pub(crate) fn new(means: &DMatrix<f64>, variances: &DMatrix<f64>) -> Self {
        let (dimensions, count) = means.shape();
        let tile_count = count.div_ceil(TILE);
        let mut pairs = means.iter().zip(variances);
        let shifts_first =
            pairs.any(|(mean, variance)| mean * mean > 2.0 * MAX_SHIFT * MAX_SHIFT * variance);
        let mut tiles = Self {
            count,
            dimensions,
            shifts_first,
            constants: vec![[0.0; TILE]; tile_count],
            scales_and_shifts: vec![[[0.0; TILE]; 2]; tile_count * dimensions],
        };
        for gaussian in 0..count {
            let (tile, lane) = (gaussian / TILE, gaussian % TILE);
            for dimension in 0..dimensions {
                let (mean, variance) = (
                    means[(dimension, gaussian)],
                    variances[(dimension, gaussian)],
                );
                let scale = (0.5 / variance).sqrt();
                let at = tile * dimensions + dimension;
                tiles.constants[tile][lane] -= 0.5 * (TAU * variance).ln();
                tiles.scales_and_shifts[at][0][lane] = scale;
                tiles.scales_and_shifts[at][1][lane] =
                    if shifts_first { -mean } else { -mean * scale };
            }
        }
        tiles
    }

    /// Tiles that score minus the squared distance from each centre.
    pub(crate) fn distances(centres: &DMatrix<f64>) -> Self {
        let mut tiles = Self::new(centres, &centres.map(|_| 0.5));
        tiles.constants.fill([0.0; TILE]);
        tiles
    }

    /// The log-likelihood of a Gaussian at its mean.
    pub(crate) fn constant(&self, gaussian: usize) -> f64 {
        self.constants[gaussian / TILE][gaussian % TILE]
    }

    pub(crate) fn score(&self, frames: Frames<'_>, out: &mut [f64]) {
        assert_eq!(
            (frames.nrows(), out.len()),
            (self.dimensions, frames.ncols() * self.count)
        );
        dispatch!(Level::new(), simd => match (self.shifts_first, self.count) {
            (true, _) => score::<_, f64x8<_>, 4, true>(simd, self, &frames, out),
            (false, ..=LANES) => score::<_, f64x4<_>, 8, false>(simd, self, &frames, out),
            (false, _) => score::<_, f64x8<_>, 4, false>(simd, self, &frames, out),
        });
    }

    /// How many sums [`accumulate`](Self::accumulate) keeps.
    pub(crate) fn statistic_count(&self) -> usize {
        self.constants.len() * TileSums::len(self.dimensions) * TILE
    }

    /// The weighted moments of one dimension of one Gaussian.
    pub(super) fn moments(&self, sums: &[f64], dimension: usize, gaussian: usize) -> Moments {
        let tile = &sums[gaussian / TILE * TileSums::len(self.dimensions) * TILE..];
        let sum = |row: usize| tile[row * TILE + gaussian % TILE];
        let at = 2 + self.dimensions + 2 * dimension;
        let weight = sum(0);
        let offset = if weight > 0.0 { sum(at) / weight } else { 0.0 };
        Moments {
            weight,
            origin: sum(2 + dimension),
            offset,
            scatter: (sum(at + 1) - offset * sum(at)).max(0.0),
        }
    }

    /// Adds `other` to `sums`. Both have [`statistic_count`](Self::statistic_count) values. Each
    /// Gaussian keeps the origin that came from the block of more weight.
    pub(super) fn merge(&self, sums: &mut [f64], other: &mut [f64]) {
        let length = TileSums::len(self.dimensions);
        let ours = sums.as_chunks_mut().0.chunks_exact_mut(length);
        for (ours, theirs) in ours.zip(other.as_chunks_mut().0.chunks_exact_mut(length)) {
            let mut ours = TileSums::new(ours, self.dimensions);
            let mut theirs = TileSums::new(theirs, self.dimensions);
            for lane in 0..TILE {
                let (heavy, light) = if ours.origin_weight[lane] >= theirs.origin_weight[lane] {
                    (&ours, &mut theirs)
                } else {
                    (&theirs, &mut ours)
                };
                let origin = heavy.origins.iter().map(|origins| origins[lane]);
                light.move_origin(lane, origin, heavy.origin_weight[lane]);
                ours.weight[lane] += theirs.weight[lane];
            }
            let pairs = ours
                .moments
                .as_flattened_mut()
                .iter_mut()
                .zip(theirs.moments.as_flattened());
            pairs.for_each(|(sum, more)| *sum += more);
        }
    }

    pub(crate) fn accumulate(&self, sums: &mut [f64], frames: Frames<'_>, weights: &[f64]) {
        assert_eq!(
            (frames.nrows(), weights.len()),
            (self.dimensions, frames.ncols() * self.count)
        );
        assert_eq!(sums.len(), self.statistic_count());
        dispatch!(Level::new(), simd => accumulate(simd, self, sums.as_chunks_mut().0, &frames, weights));
    }
}

/// The statistics of one tile.
///
/// The sums are of deviations from an *origin*, which is a frame that has a large weight in the
/// Gaussian. The variance then loses no digits to cancellation, however far the frames lie from
/// zero or from the present mean.
struct TileSums<'a> {
    weight: &'a mut Tile,
    /// The weight of the block that the origin came from.
    origin_weight: &'a mut Tile,
    origins: &'a mut [Tile],
    /// For each dimension, the weighted sums of the deviations and of their squares.
    moments: &'a mut [Tile],
}

impl<'a> TileSums<'a> {
    const fn len(dimensions: usize) -> usize {
        2 + 3 * dimensions
    }

    #[inline(always)]
    fn new(sums: &'a mut [Tile], dimensions: usize) -> Self {
        let (weights, rest) = sums.split_at_mut(2);
        let (weight, origin_weight) = weights.split_at_mut(1);
        let (origins, moments) = rest.split_at_mut(dimensions);
        Self {
            weight: &mut weight[0],
            origin_weight: &mut origin_weight[0],
            origins,
            moments,
        }
    }

    fn move_origin(&mut self, lane: usize, origin: impl Iterator<Item = f64>, weight: f64) {
        self.origin_weight[lane] = weight;
        let dimensions = self
            .origins
            .iter_mut()
            .zip(self.moments.as_chunks_mut::<2>().0);
        for ((old, [first, second]), new) in dimensions.zip(origin) {
            let shift = std::mem::replace(&mut old[lane], new) - new;
            let moved = first[lane] + self.weight[lane] * shift;
            second[lane] += shift * (first[lane] + moved);
            first[lane] = moved;
        }
    }

    /// Gives a new origin to each of four Gaussians for which this block weighs far more than the
    /// block of its present origin.
    #[cold]
    fn choose_origins<S: Simd>(
        &mut self,
        first: usize,
        totals: &[f64],
        active: &[(f64x4<S>, &[f64])],
    ) {
        for (lane, &total) in totals.iter().enumerate() {
            if total > ORIGIN_RATIO * self.origin_weight[first + lane] {
                let is_heavy = |frame: &&(f64x4<S>, &[f64])| {
                    frame.0.as_slice()[lane] * (2 * BLOCK) as f64 >= total
                };
                let values = active
                    .iter()
                    .find(is_heavy)
                    .map_or(&[][..], |frame| frame.1);
                self.move_origin(first + lane, values.iter().copied(), total);
            }
        }
    }
}

/// The frames of a block, with the last repeated to fill it.
#[inline(always)]
fn columns<'a>(frames: &'a Frames<'_>, block: usize) -> [&'a [f64]; BLOCK] {
    let mut columns = [frame(frames, frames.ncols() - 1); BLOCK];
    for (column, t) in columns.iter_mut().zip(block * BLOCK..frames.ncols()) {
        *column = frame(frames, t);
    }
    columns
}

/// Scores all the frames. A vector `V` is a tile, or its first half if that holds all the
/// Gaussians. `GROUP` frames are scored at once, which is as many as AVX2 has registers for.
#[simd]
fn score<S: Simd, V: Vector<S>, const GROUP: usize, const SHIFTS_FIRST: bool>(
    simd: S,
    tiles: &Tiles,
    frames: &Frames<'_>,
    out: &mut [f64],
) {
    let Tiles {
        count, dimensions, ..
    } = *tiles;
    let (length, all) = (frames.ncols(), contiguous(*frames).unwrap_or_default());
    for block in (0..length).step_by(BLOCK) {
        // A vector is stored whole even if its Gaussians do not fill it, and the rest spills into
        // the next frame. The tiles go from last to first, so that the spill is overwritten.
        for (tile, constants) in tiles.constants.iter().enumerate().rev() {
            let parameters = &tiles.scales_and_shifts[tile * dimensions..][..dimensions];
            let (mut first, end) = (block, length.min(block + BLOCK));
            // The fast loop, for whole groups of contiguous frames, needs few bounds checks.
            while first < end
                && let Some(values) = all.get(first * dimensions..)
                && let Some(values) = values.get(..GROUP * dimensions)
                && let Some(out) =
                    out[first * count + tile * TILE..].get_mut(..(GROUP - 1) * count + V::LEN)
            {
                let group = std::array::from_fn(|t| &values[t * dimensions..][..dimensions]);
                let scores =
                    score_group::<S, V, GROUP, SHIFTS_FIRST>(simd, constants, parameters, group);
                for (t, scores) in scores.into_iter().enumerate() {
                    scores.write(out, t * count);
                }
                first += GROUP;
            }
            for first in (first..end).step_by(GROUP) {
                let mut group = [&[][..]; GROUP];
                for (t, values) in (first..).zip(&mut group) {
                    *values = &frame(frames, t.min(length - 1))[..dimensions];
                }
                let scores =
                    score_group::<S, V, GROUP, SHIFTS_FIRST>(simd, constants, parameters, group);
                for (t, scores) in (first..length).zip(scores) {
                    scores.write_what_fits(&mut out[t * count + tile * TILE..]);
                }
            }
        }
    }
}

#[inline(always)]
fn score_group<S: Simd, V: Vector<S>, const GROUP: usize, const SHIFTS_FIRST: bool>(
    simd: S,
    constants: &Tile,
    parameters: &[[Tile; 2]],
    group: [&[f64]; GROUP],
) -> [V; GROUP] {
    let mut sums = [V::splat(simd, 0.0); GROUP];
    for (dimension, [scales, shifts]) in parameters.iter().enumerate() {
        let (scale, shift) = (V::read(simd, scales, 0), V::read(simd, shifts, 0));
        for (sum, values) in sums.iter_mut().zip(&group) {
            let z = if SHIFTS_FIRST {
                (shift + values[dimension]) * scale
            } else {
                scale.mul_add(values[dimension], shift)
            };
            *sum = z.mul_add(z, *sum);
        }
    }
    for sum in &mut sums {
        *sum = V::read(simd, constants, 0) - *sum;
    }
    sums
}

#[simd]
fn accumulate<S: Simd>(
    simd: S,
    tiles: &Tiles,
    sums: &mut [Tile],
    frames: &Frames<'_>,
    weights: &[f64],
) {
    let Tiles {
        count, dimensions, ..
    } = *tiles;
    let zero = f64x4::splat(simd, 0.0);
    let mut active: [(f64x4<S>, &[f64]); BLOCK] = [(zero, &[]); BLOCK];
    for (block, weights) in weights.chunks(BLOCK * count).enumerate() {
        let columns = columns(frames, block);
        for first in (0..count).step_by(LANES) {
            // Most Gaussians have a negligible weight in most frames, so only the other frames are
            // listed.
            let (mut used, mut total) = (0, zero);
            for (weights, &values) in weights.chunks_exact(count).zip(&columns) {
                let weight = match weights[first..].first_chunk::<LANES>() {
                    Some(whole) => load(simd, whole, 0),
                    None => f64x4::from_fn(simd, |lane| {
                        weights.get(first + lane).copied().unwrap_or(0.0)
                    }),
                };
                let matters = weight.simd_gt(NEGLIGIBLE_WEIGHT);
                let weight = matters.select(weight, zero);
                total += weight;
                active[used] = (weight, values);
                used += usize::from(matters.any_true());
            }
            if used == 0 {
                continue;
            }
            let (tile, lane) = (first / TILE, first % TILE);
            let length = TileSums::len(dimensions);
            let mut sums = TileSums::new(&mut sums[tile * length..][..length], dimensions);
            let active = &active[..used];
            if total
                .simd_gt(load(simd, sums.origin_weight, lane) * ORIGIN_RATIO)
                .any_true()
            {
                sums.choose_origins(lane, &total.to_array(), active);
            }
            store(total + load(simd, sums.weight, lane), sums.weight, lane);
            let done = add_moments::<S, 4>(simd, 0, lane, sums.origins, active, sums.moments);
            add_moments::<S, 1>(simd, done, lane, sums.origins, active, sums.moments);
        }
    }
}

/// Accumulates the dimensions in groups of `AT_ONCE`. It skips the first `done`, and returns how
/// many are done afterwards.
#[inline(always)]
fn add_moments<S: Simd, const AT_ONCE: usize>(
    simd: S,
    mut done: usize,
    lane: usize,
    origins: &[Tile],
    active: &[(f64x4<S>, &[f64])],
    sums: &mut [Tile],
) -> usize {
    while let Some(origins) = origins[done..].first_chunk::<AT_ONCE>() {
        let mut moments = [[f64x4::splat(simd, 0.0); 2]; AT_ONCE];
        for &(weight, values) in active {
            for (([first, second], origins), &value) in moments
                .iter_mut()
                .zip(origins)
                .zip(&values[done..done + AT_ONCE])
            {
                let deviation = f64x4::splat(simd, value) - load(simd, origins, lane);
                let weighted = weight * deviation;
                *first += weighted;
                *second = weighted.mul_add(deviation, *second);
            }
        }
        for (sums, &moment) in sums[2 * done..][..2 * AT_ONCE]
            .iter_mut()
            .zip(moments.as_flattened())
        {
            store(moment + load(simd, sums, lane), sums, lane);
        }
        done += AT_ONCE;
    }
    done
}
