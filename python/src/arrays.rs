//! NumPy arrays as the crates' slices and matrices, and back, without copies.

use birdsong::hmm::nalgebra::DMatrix;
use birdsong::hmm::{Frames, frames};
use numpy::{
    PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods,
};
use pyo3::prelude::*;

use crate::error::{Failure, Result};

pub type Vector<'py, T = f64> = PyReadonlyArray1<'py, T>;
pub type Table<'py> = PyReadonlyArray2<'py, f64>;
pub type NewVector<'py, T = f64> = Bound<'py, PyArray1<T>>;
pub type NewTable<'py> = Bound<'py, PyArray2<f64>>;

/// The values of a table, row after row, and the length of a row.
pub fn row_major<'a>(table: &'a Table<'_>) -> Result<(&'a [f64], usize)> {
    if !table.is_c_contiguous() || table.shape()[1] == 0 {
        return Err(Failure::value(
            "a table must be in C order and have a column",
        ));
    }
    Ok((table.as_slice()?, table.shape()[1]))
}

pub fn rows<'a>(table: &'a Table<'_>) -> Result<Vec<&'a [f64]>> {
    let (values, width) = row_major(table)?;
    Ok(values.chunks_exact(width).collect())
}

/// A table's rows as the columns of a matrix.
pub fn columns<'a>(table: &'a Table<'_>) -> Result<Frames<'a>> {
    let (values, width) = row_major(table)?;
    Ok(frames::from_row_major(values, width)?)
}

/// A table's rows as sequences of these lengths.
pub fn sequences<'a>(table: &'a Table<'_>, lengths: &[usize]) -> Result<Vec<Frames<'a>>> {
    let (mut values, width) = row_major(table)?;
    let next = |&length: &usize| {
        let own = values.split_off(..length.saturating_mul(width));
        let own =
            own.ok_or_else(|| Failure::value("the lengths add up to more than the frames"))?;
        Ok(frames::from_row_major(own, width)?)
    };
    lengths.iter().map(next).collect()
}

/// A table with a row for each column of the matrix.
pub fn new_table(py: Python<'_>, matrix: DMatrix<f64>) -> Result<NewTable<'_>> {
    let shape = [matrix.ncols(), matrix.nrows()];
    Ok(PyArray1::from_vec(py, matrix.data.into()).reshape(shape)?)
}

/// The parts, one after another. A single part is not copied.
pub fn joined<T: Copy>(mut parts: Vec<Vec<T>>) -> Vec<T> {
    match parts.len() {
        1 => parts.swap_remove(0),
        _ => parts.concat(),
    }
}
