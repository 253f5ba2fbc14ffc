//! The serialised form of a matrix.

use nalgebra::DMatrix;

use crate::{Error, Result, check};

/// A matrix as a list of its columns, so that no stored size can exceed the stored data.
#[derive(serde::Serialize, serde::Deserialize)]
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
