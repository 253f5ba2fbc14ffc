//! The vector kernels of diagonal Gaussians, which work on tiles of eight.
//!
//! log N(x) = c − ½ Σ (x − μ)² / σ². With s = 1 / (σ√2) and z = x s − μ s this is c − Σ z²: two
//! fused multiply-adds per dimension. The matrix product with [x, x²] costs the same, but cancels
//! badly when the mean is large beside σ. As in a matrix product, a tile of Gaussians meets
//! several frames at once, so that the sums stay in registers.

use std::f64::consts::TAU;

use fearless_simd::{Level, dispatch, f64x4, prelude::*};
use fearless_simd_macros::simd;
use nalgebra::DMatrix;

use super::{Frames, frame};
use crate::scaled::{LANES, load, store};

pub(crate) const TILE: usize = VECTORS * LANES;
/// Two narrow vectors stay in registers on AVX2, where one wide one is spilled.
const VECTORS: usize = 2;
/// Frames scored together against one tile: more would not fit AVX2's registers.
const GROUP: usize = 4;
/// Frames that stay in the first-level cache while every tile passes over them.
const BLOCK: usize = 64;
/// A share of a frame too small to move any estimate.
pub(super) const NEGLIGIBLE_WEIGHT: f64 = 1e-20;

type Tile = [f64; TILE];

/// Gaussians laid out for the kernels. All but `constants` hold an entry per tile and dimension.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Tiles {
    count: usize,
    dimensions: usize,
    constants: Vec<Tile>,
    scales_and_shifts: Vec<[Tile; 2]>,
    means: Vec<Tile>,
}

impl Tiles {
    pub(crate) fn new(means: &DMatrix<f64>, variances: &DMatrix<f64>) -> Self {
        let (dimensions, count) = means.shape();
        let tile_count = count.div_ceil(TILE);
        let mut tiles = Self {
            count,
            dimensions,
            constants: vec![[0.0; TILE]; tile_count],
            scales_and_shifts: vec![[[0.0; TILE]; 2]; tile_count * dimensions],
            means: vec![[0.0; TILE]; tile_count * dimensions],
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
                tiles.scales_and_shifts[at][1][lane] = -mean * scale;
                tiles.means[at][lane] = mean;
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
        dispatch!(Level::new(), simd => score(simd, self, &frames, out));
    }

    /// How many sums [`accumulate`](Self::accumulate) keeps.
    pub(crate) fn statistic_count(&self) -> usize {
        self.constants.len() * (1 + 2 * self.dimensions) * TILE
    }

    /// Where a Gaussian's total weight is kept. Its sums of deviations and of their squares follow
    /// for each dimension, [`TILE`] apart.
    pub(crate) fn statistics_of(&self, gaussian: usize) -> usize {
        gaussian / TILE * (1 + 2 * self.dimensions) * TILE + gaussian % TILE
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

/// The frames of a block, with the last repeated to fill it.
#[inline(always)]
fn columns<'a>(frames: &'a Frames<'_>, block: usize) -> [&'a [f64]; BLOCK] {
    let mut columns = [frame(frames, frames.ncols() - 1); BLOCK];
    for (column, t) in columns.iter_mut().zip(block * BLOCK..frames.ncols()) {
        *column = frame(frames, t);
    }
    columns
}

#[simd]
fn score<S: Simd>(simd: S, tiles: &Tiles, frames: &Frames<'_>, out: &mut [f64]) {
    let Tiles {
        count, dimensions, ..
    } = *tiles;
    let mut scores = [[0.0; TILE]; BLOCK];
    for (block, out) in out.chunks_mut(BLOCK * count).enumerate() {
        let columns = columns(frames, block);
        let groups = &columns.as_chunks::<GROUP>().0[..(out.len() / count).div_ceil(GROUP)];
        for (tile, parameters) in tiles.scales_and_shifts.chunks_exact(dimensions).enumerate() {
            for (group, scores) in groups.iter().zip(scores.as_chunks_mut::<GROUP>().0) {
                score_group(simd, &tiles.constants[tile], parameters, group, scores);
            }
            for (out, scores) in out.chunks_exact_mut(count).zip(&scores) {
                let out = &mut out[tile * TILE..];
                match out.first_chunk_mut() {
                    Some(whole) => *whole = *scores,
                    None => out.copy_from_slice(&scores[..out.len()]),
                }
            }
        }
    }
}

#[inline(always)]
fn score_group<S: Simd>(
    simd: S,
    constants: &Tile,
    parameters: &[[Tile; 2]],
    group: &[&[f64]; GROUP],
    scores: &mut [Tile; GROUP],
) {
    let group = group.map(|values| &values[..parameters.len()]);
    let mut sums = [[f64x4::splat(simd, 0.0); VECTORS]; GROUP];
    for (dimension, [scales, shifts]) in parameters.iter().enumerate() {
        for (sums, values) in sums.iter_mut().zip(&group) {
            for (vector, sum) in sums.iter_mut().enumerate() {
                let z = load(simd, scales, vector * LANES)
                    .mul_add(values[dimension], load(simd, shifts, vector * LANES));
                *sum = z.mul_add(z, *sum);
            }
        }
    }
    for (sums, scores) in sums.iter().zip(scores) {
        for (vector, &sum) in sums.iter().enumerate() {
            store(
                load(simd, constants, vector * LANES) - sum,
                scores,
                vector * LANES,
            );
        }
    }
}

/// Deviations are taken from the present mean, so that a large mean costs no precision.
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
            // Most Gaussians have no share in most frames.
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
            let means = &tiles.means[tile * dimensions..][..dimensions];
            let sums = &mut sums[tile * (1 + 2 * dimensions)..];
            store(total + load(simd, &sums[0], lane), &mut sums[0], lane);
            let done = add_moments::<S, 4>(simd, 0, lane, means, &active[..used], sums);
            add_moments::<S, 1>(simd, done, lane, means, &active[..used], sums);
        }
    }
}

/// Does `AT_ONCE` dimensions at a time after the first `done`, and returns how many are then done.
#[inline(always)]
fn add_moments<S: Simd, const AT_ONCE: usize>(
    simd: S,
    mut done: usize,
    lane: usize,
    means: &[Tile],
    active: &[(f64x4<S>, &[f64])],
    sums: &mut [Tile],
) -> usize {
    while let Some(means) = means[done..].first_chunk::<AT_ONCE>() {
        let mut moments = [[f64x4::splat(simd, 0.0); 2]; AT_ONCE];
        for &(weight, values) in active {
            for (([first, second], means), &value) in moments
                .iter_mut()
                .zip(means)
                .zip(&values[done..done + AT_ONCE])
            {
                let deviation = f64x4::splat(simd, value) - load(simd, means, lane);
                let weighted = weight * deviation;
                *first += weighted;
                *second = weighted.mul_add(deviation, *second);
            }
        }
        for (sums, &moment) in sums[1 + 2 * done..][..2 * AT_ONCE]
            .iter_mut()
            .zip(moments.as_flattened())
        {
            store(moment + load(simd, sums, lane), sums, lane);
        }
        done += AT_ONCE;
    }
    done
}
