//! Tables of arc values, and their product with a row.

use std::ops::{Index, IndexMut};

use fearless_simd::{f64x4, prelude::*};

use crate::scaled::{LANES, load, store};

/// Expands a loop over frames once for each small row length, so that its inner loops unroll.
macro_rules! unrolled {
    ($padded:ident => $body:expr) => {
        match $padded {
            4 => {
                let $padded = 4;
                $body
            }
            8 => {
                let $padded = 8;
                $body
            }
            _ => $body,
        }
    };
}

pub(super) use unrolled;

/// Aligned, so that no load straddles two cache lines.
#[derive(Clone, Copy, Debug)]
#[repr(align(32))]
pub(super) struct Quad([f64; LANES]);

impl Quad {
    #[inline(always)]
    pub(super) fn load<S: Simd>(&self, simd: S) -> f64x4<S> {
        load(simd, &self.0, 0)
    }
}

/// Rows of cells, each a whole number of vectors long.
#[derive(Clone, Debug, Default)]
pub(super) struct Cells(Vec<Quad>);

impl Cells {
    pub(super) fn zeros(count: usize) -> Self {
        Self(vec![Quad([0.0; LANES]); count / LANES])
    }

    pub(super) fn map(&self, convert: impl Fn(f64) -> f64) -> Self {
        Self(
            self.0
                .iter()
                .map(|quad| Quad(quad.0.map(&convert)))
                .collect(),
        )
    }

    pub(super) fn len(&self) -> usize {
        self.0.len() * LANES
    }

    /// One of the rows of `length` cells.
    #[inline(always)]
    pub(super) fn row(&self, index: usize, length: usize) -> &[Quad] {
        &self.0[index * (length / LANES)..][..length / LANES]
    }

    /// For a square table: out(j) = Σ_i input(i) × cell(i, j), or in another [`Semiring`].
    #[inline(always)]
    pub(super) fn product<S: Simd, R: Semiring>(&self, simd: S, input: &[f64], out: &mut [f64]) {
        // With the size known, the loops of a small model unroll.
        match input.len() {
            4 => self.columns::<S, R, 1, 4>(simd, &input[..4], 0, out),
            8 => self.columns::<S, R, 2, 4>(simd, &input[..8], 0, out),
            _ => {
                let done = self.columns::<S, R, 8, 1>(simd, input, 0, out);
                let done = self.columns::<S, R, 4, 2>(simd, input, done, out);
                self.columns::<S, R, 1, 4>(simd, input, done, out)
            }
        };
    }

    /// Does `WIDE` vectors of columns at a time after the first `done`, and returns how many are
    /// then done. Each has `DEEP` partial sums, so that no operation waits for the one before.
    #[inline(always)]
    fn columns<S: Simd, R: Semiring, const WIDE: usize, const DEEP: usize>(
        &self,
        simd: S,
        input: &[f64],
        mut done: usize,
        out: &mut [f64],
    ) -> usize {
        let across = input.len() / LANES;
        let table = &self.0[..across * input.len()];
        while done + WIDE <= across {
            let mut sums = [[f64x4::splat(simd, R::ZERO); WIDE]; DEEP];
            for (group, values) in input.as_chunks::<DEEP>().0.iter().enumerate() {
                for (step, sums) in sums.iter_mut().enumerate() {
                    let cells = &table[(group * DEEP + step) * across + done..][..WIDE];
                    for (sum, cells) in sums.iter_mut().zip(cells) {
                        *sum = R::add_product(*sum, cells.load(simd), values[step]);
                    }
                }
            }
            for column in 0..WIDE {
                let mut total = sums[0][column];
                for sums in &sums[1..] {
                    total = R::add(total, sums[column]);
                }
                store(total, out, (done + column) * LANES);
            }
            done += WIDE;
        }
        done
    }
}

impl Index<usize> for Cells {
    type Output = f64;

    fn index(&self, cell: usize) -> &f64 {
        &self.0[cell / LANES].0[cell % LANES]
    }
}

impl IndexMut<usize> for Cells {
    fn index_mut(&mut self, cell: usize) -> &mut f64 {
        &mut self.0[cell / LANES].0[cell % LANES]
    }
}

/// What adding and multiplying mean.
pub(super) trait Semiring {
    const ZERO: f64;
    fn add<S: Simd>(a: f64x4<S>, b: f64x4<S>) -> f64x4<S>;
    fn add_product<S: Simd>(sum: f64x4<S>, a: f64x4<S>, b: f64) -> f64x4<S>;
}

/// Plain probabilities, over all paths.
pub(super) struct SumProduct;

impl Semiring for SumProduct {
    const ZERO: f64 = 0.0;

    #[inline(always)]
    fn add<S: Simd>(a: f64x4<S>, b: f64x4<S>) -> f64x4<S> {
        a + b
    }

    #[inline(always)]
    fn add_product<S: Simd>(sum: f64x4<S>, a: f64x4<S>, b: f64) -> f64x4<S> {
        a.mul_add(b, sum)
    }
}

/// Logarithms, on the best path.
pub(super) struct MaxPlus;

impl Semiring for MaxPlus {
    const ZERO: f64 = f64::NEG_INFINITY;

    #[inline(always)]
    fn add<S: Simd>(a: f64x4<S>, b: f64x4<S>) -> f64x4<S> {
        a.max(b)
    }

    #[inline(always)]
    fn add_product<S: Simd>(sum: f64x4<S>, a: f64x4<S>, b: f64) -> f64x4<S> {
        sum.max(a + b)
    }
}
