//! Serialises a matrix as its columns, so that no stored size can exceed the stored data.

use nalgebra::DMatrix;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serializer};

/// Far above any trained value, and small enough that products of them stay finite.
const LARGEST_VALUE: f32 = 1e9;

pub(crate) fn serialize<S: Serializer>(
    matrix: &DMatrix<f32>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(matrix.as_slice().chunks(matrix.nrows().max(1)))
}

pub(crate) fn deserialize<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<DMatrix<f32>, D::Error> {
    let columns = Vec::<Vec<f32>>::deserialize(deserializer)?;
    let rows = columns.first().map_or(0, Vec::len);
    let sound = |column: &Vec<f32>| {
        column.len() == rows && column.iter().all(|value| value.abs() <= LARGEST_VALUE)
    };
    if rows == 0 || !columns.iter().all(sound) {
        return Err(D::Error::custom("a matrix is empty, ragged or not finite"));
    }
    Ok(DMatrix::from_vec(rows, columns.len(), columns.concat()))
}
