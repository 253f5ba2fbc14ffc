//! A borrowed sequence of frames, and its values as slices.

use nalgebra::{DMatrixView, Dyn, U1};

/// A sequence of observations, one column per frame.
///
/// Functions take `impl Into<Frames>`, so a `&DMatrix<f64>` will do, and so will a view such as
/// `matrix.columns(10, 50)` or `matrix.rows(0, 13)`.
pub type Frames<'a> = DMatrixView<'a, f64>;

/// The values of one frame.
#[inline(always)]
pub(crate) fn frame<'a>(frames: &'a Frames<'_>, index: usize) -> &'a [f64] {
    frames.column(index).data.into_slice()
}

/// The values of all frames, unless there are gaps between them.
#[inline(always)]
pub(crate) fn contiguous(frames: Frames<'_>) -> Option<&[f64]> {
    (frames.strides() == (1, frames.nrows()) && !frames.is_empty()).then(|| {
        frames
            .reshape_generic(Dyn(frames.len()), U1)
            .data
            .into_slice()
    })
}

/// The values of all frames, which are copied if there are gaps between them.
pub(crate) fn all_values(frames: Frames<'_>) -> std::borrow::Cow<'_, [f64]> {
    contiguous(frames).map_or_else(|| frames.iter().copied().collect(), Into::into)
}
