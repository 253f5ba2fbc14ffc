//! Tables of arc values, and their product with a row.

use std::ops::{Deref, DerefMut};

use fearless_simd::{f64x4, f64x8, prelude::*};

use crate::scaled::LANES;
use crate::vector::{Vector, WIDEST};

/// Values that begin on a cache line, so that no vector of them straddles two.
#[derive(Debug, Default)]
pub(super) struct Cells {
    values: Vec<f64>,
    start: usize,
}

impl Cells {
    pub(super) fn zeros(count: usize) -> Self {
        let mut values = vec![0.0; count + WIDEST];
        let start = values.as_ptr().align_offset(size_of::<[f64; WIDEST]>()) % WIDEST;
        values.truncate(start + count);
        Self { values, start }
    }

    /// The first `count` cells, with arbitrary values. The table grows if it is too small.
    #[inline]
    pub(super) fn at_least(&mut self, count: usize) -> &mut [f64] {
        if self.len() < count {
            *self = Self::zeros(count);
        }
        &mut self[..count]
    }

    pub(super) fn map(&self, convert: impl Fn(f64) -> f64) -> Self {
        let mut cells = Self::zeros(self.len());
        for (new, &old) in cells.iter_mut().zip(self.iter()) {
            *new = convert(old);
        }
        cells
    }

    /// One of the rows of `length` cells.
    #[inline(always)]
    pub(super) fn row(&self, index: usize, length: usize) -> &[[f64; LANES]] {
        self[index * length..][..length].as_chunks().0
    }

    /// A square table with sides of `length`, cut into square tiles, one band of rows after another.
    pub(super) fn tiled(&self, length: usize) -> Self {
        let (side, mut tiles) = (length.min(WIDEST), Self::zeros(self.len()));
        for (row, cells) in self.chunks_exact(length).enumerate() {
            let band = &mut tiles[row / side * side * length..];
            for (tile, cells) in band
                .chunks_exact_mut(side * side)
                .zip(cells.chunks_exact(side))
            {
                tile[row % side * side..][..side].copy_from_slice(cells);
            }
        }
        tiles
    }

    /// out(j) = Σ_i input(i) × table(i, j), or the same in another [`Semiring`], for a table that is
    /// [`tiled`](Self::tiled).
    ///
    /// The table is read once, from the top or `upwards` from the bottom. A caller that alternates
    /// the two begins each product with the rows that are still in the cache.
    #[inline(always)]
    pub(super) fn product<S: Simd, R: Semiring>(
        &self,
        simd: S,
        input: &[f64],
        out: &mut [f64],
        upwards: bool,
    ) {
        if input.len() == LANES {
            product::<S, f64x4<S>, R>(simd, self, &input[..LANES], out, false);
        } else {
            product::<S, f64x8<S>, R>(simd, self, input, out, upwards);
        }
    }
}

impl Clone for Cells {
    fn clone(&self) -> Self {
        self.map(|value| value)
    }
}

impl Deref for Cells {
    type Target = [f64];

    #[inline(always)]
    fn deref(&self) -> &[f64] {
        &self.values[self.start..]
    }
}

impl DerefMut for Cells {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.values[self.start..]
    }
}

/// [`Cells::product`] in vectors as long as a tile's side.
#[inline(always)]
fn product<S: Simd, V: Vector<S>, R: Semiring>(
    simd: S,
    tiles: &[f64],
    input: &[f64],
    out: &mut [f64],
    upwards: bool,
) {
    let (vectors, tile_length) = (input.len() / V::LEN, V::LEN * V::LEN);
    let (out, band_length) = (&mut out[..vectors * V::LEN], vectors * tile_length);
    for done in 0..vectors {
        let band = if upwards { vectors - 1 - done } else { done };
        let values = &input[band * V::LEN..][..V::LEN];
        let tiles = tiles[band * band_length..][..band_length].chunks_exact(tile_length);
        for (tile, out) in tiles.zip(out.chunks_exact_mut(V::LEN)) {
            let mut sum = tile_product::<S, V, R>(simd, values, tile);
            if done > 0 {
                sum = R::add(sum, V::read(simd, out, 0));
            }
            sum.write(out, 0);
        }
    }
}

/// A vector's worth of values times one tile.
#[inline(always)]
pub(super) fn tile_product<S: Simd, V: Vector<S>, R: Semiring>(
    simd: S,
    values: &[f64],
    tile: &[f64],
) -> V {
    // Even and odd rows are summed separately, which halves the chain of dependent operations.
    let mut sums = [V::splat(simd, 0.0); 2];
    for row in 0..V::LEN {
        let (value, cells) = (
            V::splat(simd, values[row]),
            V::read(simd, tile, row * V::LEN),
        );
        sums[row % 2] = match row {
            0 | 1 => R::multiply(value, cells),
            _ => R::add_product(sums[row % 2], value, cells),
        };
    }
    R::add(sums[0], sums[1])
}

/// The two operations of a matrix product, so that one product serves both the forward and the
/// Viterbi algorithm.
pub(super) trait Semiring {
    fn add<S: Simd, V: Vector<S>>(a: V, b: V) -> V;
    fn multiply<S: Simd, V: Vector<S>>(a: V, b: V) -> V;

    #[inline(always)]
    fn add_product<S: Simd, V: Vector<S>>(sum: V, a: V, b: V) -> V {
        Self::add(sum, Self::multiply(a, b))
    }
}

/// Sums and products of probabilities, as in the forward algorithm.
pub(super) struct SumProduct;

impl Semiring for SumProduct {
    #[inline(always)]
    fn add<S: Simd, V: Vector<S>>(a: V, b: V) -> V {
        a + b
    }

    #[inline(always)]
    fn multiply<S: Simd, V: Vector<S>>(a: V, b: V) -> V {
        a * b
    }

    #[inline(always)]
    fn add_product<S: Simd, V: Vector<S>>(sum: V, a: V, b: V) -> V {
        a.mul_add(b, sum)
    }
}

/// Maxima and sums of logarithms, as in the Viterbi algorithm.
pub(super) struct MaxPlus;

impl Semiring for MaxPlus {
    #[inline(always)]
    fn add<S: Simd, V: Vector<S>>(a: V, b: V) -> V {
        a.max(b)
    }

    #[inline(always)]
    fn multiply<S: Simd, V: Vector<S>>(a: V, b: V) -> V {
        a + b
    }
}
