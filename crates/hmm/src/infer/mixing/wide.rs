//! The sweeps of a model whose rows are whole vectors.
//!
//! The parameter `ONE` says that a row is a single vector. The compiler then removes the loops over
//! vectors, and keeps the row in registers from frame to frame.

use fearless_simd::{f64x8, prelude::*};
use fearless_simd_macros::simd;
use nalgebra::{DMatrixView, DMatrixViewMut, Dyn};

use super::workspace::{MIN_PEAK, Workspace, rescaling};
use crate::infer::cells::{Cells, SumProduct, tile_product};
use crate::vector::{Vector, WIDEST};

/// A matrix whose side is at most this many vectors fits the first-level cache.
const MAX_CACHED_BANDS: usize = 8;

/// Where each vector of a row begins.
#[inline(always)]
fn vectors(width: usize) -> impl Iterator<Item = usize> {
    (0..width / WIDEST).map(|vector| vector * WIDEST)
}

/// Copies each frame's log-likelihoods minus their maximum, padded with −∞. Returns the sum of the
/// maxima.
#[simd]
pub(super) fn subtract_peaks<S: Simd, const ONE: bool>(
    simd: S,
    logs: &[f64],
    stride: usize,
    states: usize,
    out: &mut [f64],
) -> f64 {
    let width = if ONE {
        WIDEST
    } else {
        states.next_multiple_of(WIDEST)
    };
    let (last, mut total) = (width - WIDEST, 0.0);
    let padding = f64x8::from_fn(simd, |lane| {
        if last + lane < states {
            0.0
        } else {
            f64::NEG_INFINITY
        }
    });
    for (t, out) in out.chunks_exact_mut(width).enumerate() {
        let logs = &logs[t * stride..t * stride + width];
        let end = f64x8::read(simd, logs, last) + padding;
        let mut peaks = end;
        for at in vectors(last) {
            peaks = peaks.max(f64x8::read(simd, logs, at));
        }
        let peak = peaks.reduce_max();
        total += peak;
        for at in vectors(last) {
            (f64x8::read(simd, logs, at) - peak).write(out, at);
        }
        (end - peak).write(out, last);
    }
    total
}

/// The rows that a sweep carries from one frame to the next.
struct Rows<'a> {
    /// The latest frame's row: α, or going backward β times the likelihoods.
    emitted: &'a mut [f64],
    /// The product of `emitted` with the triangle of the matrix that the last step read.
    carried: &'a mut [f64],
    /// Scratch space for the next `carried`. It is all zeros between steps.
    ahead: &'a mut [f64],
}

impl Rows<'_> {
    /// Runs `sweep` on the rows, or if they are `ONE` vector long, on copies that can be registers.
    #[inline(always)]
    fn with<const ONE: bool>(
        emitted: &mut [f64],
        carried: &mut [f64],
        sweep: impl FnOnce(Rows<'_>),
    ) {
        if !ONE {
            let ahead = &mut Cells::zeros(emitted.len());
            return sweep(Rows {
                emitted,
                carried,
                ahead,
            });
        }
        let mut copies = [[0.0; WIDEST]; 3];
        let [first, second, ahead] = &mut copies;
        first.copy_from_slice(emitted);
        second.copy_from_slice(carried);
        sweep(Rows {
            emitted: first,
            carried: second,
            ahead,
        });
        emitted.copy_from_slice(first);
        carried.copy_from_slice(second);
    }

    /// Adds the product of `emitted` with the whole matrix to `carried`, in groups of `COLUMNS`
    /// vectors. It skips the first `done` vectors, and returns how many are done afterwards.
    #[inline(always)]
    fn multiply<S: Simd, const COLUMNS: usize>(
        &mut self,
        simd: S,
        tiles: &[[f64; WIDEST * WIDEST]],
        mut done: usize,
    ) -> usize {
        let bands = self.emitted.as_chunks::<WIDEST>().0;
        while done + COLUMNS <= bands.len() {
            // Even and odd rows are summed separately, which halves the chain of dependent
            // operations.
            let mut sums = [[f64x8::splat(simd, 0.0); COLUMNS]; 2];
            for (band, values) in bands.iter().enumerate() {
                let tiles = &tiles[band * bands.len() + done..][..COLUMNS];
                for (row, &value) in values.iter().enumerate() {
                    for (sum, tile) in sums[row % 2].iter_mut().zip(tiles) {
                        *sum = f64x8::read(simd, tile, row * WIDEST).mul_add(value, *sum);
                    }
                }
            }
            for (column, (&even, &odd)) in sums[0].iter().zip(&sums[1]).enumerate() {
                let at = (done + column) * WIDEST;
                (even + odd + f64x8::read(simd, self.carried, at)).write(self.carried, at);
            }
            done += COLUMNS;
        }
        done
    }

    /// Advances by one frame. `visit` gets each vector of the row after the transitions and before
    /// the likelihoods.
    ///
    /// Fetching a large matrix from memory takes longer than multiplying by it. So a step reads
    /// only one triangle of the matrix, and uses each tile for two frames. On even frames it goes
    /// down the bands of tiles. When it gets to a band, all the tiles above the diagonal have been
    /// added to that band's part of the new row, so that part is complete. Both the old and the new
    /// row are then multiplied by the rest of the band. On odd frames it goes up through the other
    /// triangle, which is exactly what the new row still needs.
    #[inline(always)]
    fn step<S: Simd>(
        &mut self,
        simd: S,
        tiles: &[f64],
        frame: usize,
        likelihoods: &[f64],
        mut visit: impl FnMut(usize, f64x8<S>),
    ) {
        let bands = self.emitted.len() / WIDEST;
        let tiles = tiles.as_chunks::<{ WIDEST * WIDEST }>().0;
        if (2..=MAX_CACHED_BANDS).contains(&bands) {
            let done = self.multiply::<S, 4>(simd, tiles, 0);
            let done = self.multiply::<S, 2>(simd, tiles, done);
            self.multiply::<S, 1>(simd, tiles, done);
            for at in vectors(self.emitted.len()) {
                let predicted = f64x8::read(simd, self.carried, at);
                visit(at, predicted);
                (predicted * f64x8::read(simd, likelihoods, at)).write(self.emitted, at);
                f64x8::splat(simd, 0.0).write(self.carried, at);
            }
            return;
        }
        for done in 0..bands {
            let (band, rest) = match frame % 2 {
                0 => (done, done + 1..bands),
                _ => (bands - 1 - done, 0..bands - 1 - done),
            };
            let (at, tiles) = (band * WIDEST, &tiles[band * bands..][..bands]);
            let old = f64x8::read(simd, self.emitted, at).to_array();
            let own = tile_product::<S, f64x8<S>, SumProduct>(simd, &old, &tiles[band]);
            let predicted = own + f64x8::read(simd, self.carried, at);
            visit(at, predicted);
            (predicted * f64x8::read(simd, likelihoods, at)).write(self.emitted, at);
            f64x8::read(simd, self.ahead, at).write(self.carried, at);
            f64x8::splat(simd, 0.0).write(self.ahead, at);

            let new = &self.emitted[at..][..WIDEST];
            let carried = &mut self.carried.as_chunks_mut::<WIDEST>().0[rest.clone()];
            let ahead = &mut self.ahead.as_chunks_mut::<WIDEST>().0[rest.clone()];
            for ((tile, carried), ahead) in tiles[rest].iter().zip(carried).zip(ahead) {
                let mut sums = [f64x8::read(simd, carried, 0), f64x8::read(simd, ahead, 0)];
                for row in 0..WIDEST {
                    let cells = f64x8::read(simd, tile, row * WIDEST);
                    sums = [
                        cells.mul_add(old[row], sums[0]),
                        cells.mul_add(new[row], sums[1]),
                    ];
                }
                sums[0].write(carried, 0);
                sums[1].write(ahead, 0);
            }
        }
    }
}

/// Runs the forward algorithm over a block, and returns the power of two that was taken out of α.
/// It appends the likelihoods and α of each frame to `table`, which costs little while the
/// recursion waits for its previous step.
#[simd]
pub(super) fn forward<S: Simd, const ONE: bool>(
    simd: S,
    weights: &[f64],
    workspace: Workspace<'_>,
    mut table: Option<&mut Vec<f64>>,
) -> f64 {
    let mut exponent = 0.0;
    Rows::with::<ONE>(
        workspace.emitted,
        workspace.carried,
        #[inline(always)]
        |mut rows| {
            let width = rows.emitted.len();
            for (t, likelihoods) in (workspace.first..).zip(workspace.rows.chunks_exact(width)) {
                rows.step(simd, weights, t, likelihoods, |_, _| ());
                let mut kept = &mut [][..];
                if let Some(table) = &mut table {
                    let done = table.len();
                    table.extend_from_slice(likelihoods);
                    table.extend_from_slice(rows.emitted);
                    kept = &mut table[done..];
                }
                let mut largest = f64x8::splat(simd, 0.0);
                for at in vectors(width) {
                    largest = largest.max(f64x8::read(simd, rows.emitted, at));
                }
                if !largest.simd_ge(MIN_PEAK).any_true() {
                    let factor = rescaling(largest.reduce_max(), &mut exponent);
                    kept.iter_mut().for_each(|value| *value *= factor);
                    for row in [&mut *rows.emitted, rows.carried] {
                        for at in vectors(width) {
                            (f64x8::read(simd, row, at) * factor).write(row, at);
                        }
                    }
                }
            }
        },
    );
    exponent
}

/// Fills in the posteriors, and adds α(from) v(to) to each cell of `counts`, where v is β times the
/// likelihoods, a frame later.
#[simd]
pub(super) fn backward<S: Simd, const ONE: bool>(
    simd: S,
    weights: &[f64],
    workspace: Workspace<'_>,
    table: &[f64],
    counts: &mut [f64],
) {
    if !ONE {
        // The processor does not prefetch long rows that are read from last to first. One pass
        // from the front brings them into the cache, and saves a third of the sweep's time.
        let lines = table.iter().step_by(WIDEST);
        std::hint::black_box(lines.fold(0, |all, value| all ^ value.to_bits()));
    }
    // With long rows, the arcs are counted after the sweep, by one matrix product.
    let mut onwards = vec![0.0; if ONE { 0 } else { workspace.rows.len() }];
    Rows::with::<ONE>(
        workspace.emitted,
        workspace.carried,
        #[inline(always)]
        |mut rows| {
            let width = rows.emitted.len();
            let mut sums = [f64x8::splat(simd, 0.0); WIDEST];
            let frames = workspace
                .rows
                .chunks_exact_mut(width)
                .zip(table.chunks_exact(2 * width));
            for (t, (posteriors, kept)) in frames.enumerate().rev() {
                let (likelihoods, alpha) = kept.split_at(width);
                if ONE {
                    for (sum, &onward) in sums.iter_mut().zip(&*rows.emitted) {
                        *sum = f64x8::read(simd, alpha, 0).mul_add(onward, *sum);
                    }
                } else {
                    onwards[t * width..][..width].copy_from_slice(rows.emitted);
                }
                rows.step(
                    simd,
                    weights,
                    workspace.first + t,
                    likelihoods,
                    #[inline(always)]
                    |at, beta| (beta * f64x8::read(simd, alpha, at)).write(posteriors, at),
                );
            }
            if ONE {
                for (to, &sum) in sums.iter().enumerate() {
                    (sum + f64x8::read(simd, counts, to * WIDEST)).write(counts, to * WIDEST);
                }
            } else {
                add_outer_products(width, table, &onwards, counts);
            }
        },
    );
}

fn add_outer_products(width: usize, table: &[f64], onwards: &[f64], counts: &mut [f64]) {
    let frames = onwards.len() / width;
    let table = DMatrixView::from_slice(table, 2 * width, frames);
    let onwards =
        DMatrixView::<f64, Dyn, Dyn>::from_slice_with_strides(onwards, frames, width, width, 1);
    DMatrixViewMut::from_slice(counts, width, width).gemm(
        1.0,
        &table.rows(width, width),
        &onwards,
        1.0,
    );
}
