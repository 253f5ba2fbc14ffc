//! The vector kernels of diagonal Gaussians, which work on tiles of eight.
//!
//! log N(x) = c − ½ Σ (x − μ)² / σ². With s = 1 / (σ√2) and z = x s − μ s this is c − Σ z²: two
//! fused multiply-adds per dimension. The matrix product with [x, x²] costs the same, but cancels
//! badly when the mean is large beside σ. As in a matrix product, a tile of Gaussians meets
//! several frames at once, so that the sums stay in registers.

use std::f64::consts::TAU;

use fearless_simd::{Level, dispatch, f64x8, prelude::*};
use fearless_simd_macros::simd;
use nalgebra::DMatrix;

use super::{Frames, frame};

pub(crate) const TILE: usize = 8;
/// Frames scored together against one tile.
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

#[simd]
fn score<S: Simd>(simd: S, tiles: &Tiles, frames: &Frames<'_>, out: &mut [f64]) {
    let Tiles {
        count, dimensions, ..
    } = *tiles;
    let mut groups = vec![[0.0; GROUP]; BLOCK.min(frames.ncols()).div_ceil(GROUP) * dimensions];
    for (block, out) in out.chunks_mut(BLOCK * count).enumerate() {
        for t in 0..out.len() / count {
            let group = &mut groups[t / GROUP * dimensions..][..dimensions];
            for (slot, &value) in group.iter_mut().zip(frame(frames, block * BLOCK + t)) {
                slot[t % GROUP] = value;
            }
        }
        for (tile, parameters) in tiles.scales_and_shifts.chunks_exact(dimensions).enumerate() {
            let constant = f64x8::from_slice(simd, &tiles.constants[tile]);
            let first = tile * TILE;
            for (group, out) in groups
                .chunks_exact(dimensions)
                .zip(out.chunks_mut(GROUP * count))
            {
                let mut sums = [f64x8::splat(simd, 0.0); GROUP];
                for ([scale, shift], values) in parameters.iter().zip(group) {
                    let (scale, shift) = (
                        f64x8::from_slice(simd, scale),
                        f64x8::from_slice(simd, shift),
                    );
                    for (sum, &value) in sums.iter_mut().zip(values) {
                        let z = scale.mul_add(value, shift);
                        *sum = z.mul_add(z, *sum);
                    }
                }
                for (t, sum) in sums.into_iter().enumerate() {
                    let Some(out) = out.get_mut(t * count + first..(t + 1) * count) else {
                        break;
                    };
                    let scores = constant - sum;
                    match out.first_chunk_mut::<TILE>() {
                        Some(out) => scores.store_slice(out),
                        None => out.copy_from_slice(&scores.as_slice()[..out.len()]),
                    }
                }
            }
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
    let zero = f64x8::splat(simd, 0.0);
    let mut active: [(f64x8<S>, &[f64]); BLOCK] = [(zero, &[]); BLOCK];
    for (block, weights) in weights.chunks(BLOCK * count).enumerate() {
        let all = tiles
            .means
            .chunks_exact(dimensions)
            .zip(sums.chunks_exact_mut(1 + 2 * dimensions));
        for (tile, (means, sums)) in all.enumerate() {
            // Most tiles have no share in most frames.
            let (mut used, mut total) = (0, zero);
            for (t, weights) in weights.chunks_exact(count).enumerate() {
                let weights = &weights[tile * TILE..];
                let weight = match weights.first_chunk::<TILE>() {
                    Some(whole) => f64x8::from_slice(simd, whole),
                    None => f64x8::from_fn(simd, |lane| weights.get(lane).copied().unwrap_or(0.0)),
                };
                let matters = weight.simd_gt(NEGLIGIBLE_WEIGHT);
                let weight = matters.select(weight, zero);
                total += weight;
                active[used] = (weight, frame(frames, block * BLOCK + t));
                used += usize::from(matters.any_true());
            }
            if used == 0 {
                continue;
            }
            (total + f64x8::from_slice(simd, &sums[0])).store_slice(&mut sums[0]);
            for (dimension, (mean, sums)) in
                means.iter().zip(sums[1..].chunks_exact_mut(2)).enumerate()
            {
                let mean = f64x8::from_slice(simd, mean);
                let (mut first, mut second) = (zero, zero);
                for &(weight, values) in &active[..used] {
                    let deviation = f64x8::splat(simd, values[dimension]) - mean;
                    let weighted = weight * deviation;
                    first += weighted;
                    second = weighted.mul_add(deviation, second);
                }
                (first + f64x8::from_slice(simd, &sums[0])).store_slice(&mut sums[0]);
                (second + f64x8::from_slice(simd, &sums[1])).store_slice(&mut sums[1]);
            }
        }
    }
}
