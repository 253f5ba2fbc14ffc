//! Frames from data that is laid out as in a table, one frame to a row.
//!
//! ```
//! use birdsong_hmm::frames;
//!
//! let track = frames::from_rows([[1.2, 0.3], [0.8, -0.1], [2.5, 0.0]])?;
//! assert_eq!(track.shape(), (2, 3));
//! assert_eq!(frames::from_row_major(&[1.2, 0.3, 0.8, -0.1, 2.5, 0.0], 2)?, track);
//! assert_eq!(frames::from_values([13, 14, 8]).ncols(), 3);
//! # Ok::<(), birdsong_hmm::Error>(())
//! ```

use nalgebra::DMatrix;

use crate::{Frames, Result, check};

/// A series of single values.
pub fn from_values(values: impl IntoIterator<Item = impl Into<f64>>) -> DMatrix<f64> {
    let values: Vec<f64> = values.into_iter().map(Into::into).collect();
    DMatrix::from_vec(1, values.len(), values)
}

/// A frame from each row. The rows must be equally long.
pub fn from_rows(rows: impl IntoIterator<Item = impl AsRef<[f64]>>) -> Result<DMatrix<f64>> {
    let (mut values, mut width, mut count) = (Vec::new(), None, 0);
    for row in rows {
        let row = row.as_ref();
        check::same(
            "values in a row",
            *width.get_or_insert(row.len()),
            row.len(),
        )?;
        values.extend_from_slice(row);
        count += 1;
    }
    check::some("frames", count)?;
    Ok(DMatrix::from_vec(width.unwrap_or(0), count, values))
}

/// Views a table in row-major order, as NumPy and `ndarray` keep one, without copying it.
pub fn from_row_major(values: &[f64], values_per_frame: usize) -> Result<Frames<'_>> {
    check::some("dimensions", values_per_frame)?;
    let frames = values.len().div_ceil(values_per_frame);
    check::same(
        "values in whole frames",
        frames * values_per_frame,
        values.len(),
    )?;
    Ok(Frames::from_slice(values, values_per_frame, frames))
}
