//! The serialised form of a matrix.

use nalgebra::DMatrix;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Error, Result, check};

/// A matrix as a list of its columns, so that no stored size can exceed the stored data.
#[derive(Serialize, Deserialize)]
pub(crate) struct Columns(Vec<Vec<f64>>);

impl From<DMatrix<f64>> for Columns {
    fn from(matrix: DMatrix<f64>) -> Self {
        Self(
            matrix
                .column_iter()
                .map(|column| column.as_slice().to_vec())
                .collect(),
        )
    }
}

impl TryFrom<Columns> for DMatrix<f64> {
    type Error = Error;

    fn try_from(Columns(columns): Columns) -> Result<Self> {
        let rows = columns.first().map_or(0, Vec::len);
        columns
            .iter()
            .try_for_each(|column| check::same("values in a column", rows, column.len()))?;
        Ok(DMatrix::from_vec(rows, columns.len(), columns.concat()))
    }
}

pub(crate) fn serialize<S: Serializer>(
    matrix: &DMatrix<f64>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    Columns::from(matrix.clone()).serialize(serializer)
}

pub(crate) fn deserialize<'de, S: Deserializer<'de>>(
    deserializer: S,
) -> Result<DMatrix<f64>, S::Error> {
    (Columns::deserialize(deserializer)?.try_into()).map_err(serde::de::Error::custom)
}
