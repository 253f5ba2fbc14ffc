//! Ridge regression from a recording's description to its class.

use nalgebra::DMatrix;

use crate::error::{Error, Result, ensure};

/// Up to this size a system is solved directly.
const DIRECT_SIZE: usize = 48;

/// A description to learn from.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub description: &'a [f32],
    /// `None` for the background.
    pub class: Option<usize>,
}

#[derive(Clone, Debug)]
pub(crate) struct Ridge {
    /// The mean description, as one column.
    pub centre: DMatrix<f32>,
    /// A row for each class.
    pub weights: DMatrix<f32>,
}

impl Ridge {
    /// Minimises |W X − Y|² + penalty |W|², where X holds the centred descriptions at unit length.
    /// Y marks each one's class, by less where the class has more, so that none is favoured.
    pub fn fit(rows: &[Row<'_>], classes: usize, penalty: f64) -> Result<Self> {
        let features = rows[0].description.len();
        let mut inputs = DMatrix::from_iterator(
            features,
            rows.len(),
            rows.iter().flat_map(|row| row.description).copied(),
        );
        let centre = DMatrix::from_columns(&[inputs.column_mean()]);
        for mut input in inputs.column_iter_mut() {
            input -= centre.column(0);
            input.try_normalize_mut(0.0);
        }
        let mut targets = DMatrix::from_fn(rows.len(), classes, |row, class| {
            f64::from(rows[row].class == Some(class))
        });
        for mut target in targets.column_iter_mut() {
            target.normalize_mut();
            target.add_scalar_mut(-target.mean());
        }
        let solve = |gram: DMatrix<f32>, right: DMatrix<f64>| {
            let size = gram.nrows();
            solve_positive_definite(
                gram.cast::<f64>() + DMatrix::identity(size, size) * penalty,
                right,
            )
            .map(|solution| solution.cast::<f32>())
            .ok_or(Error::Inconsistent("the ridge regression has no solution"))
        };
        // The two forms are equal; the smaller system bounds the time however large the corpus.
        let weights = match rows.len() <= features {
            true => &inputs * solve(inputs.transpose() * &inputs, targets)?,
            false => solve(
                &inputs * inputs.transpose(),
                (&inputs * targets.cast::<f32>()).cast(),
            )?,
        };
        Ok(Self {
            centre,
            weights: weights.transpose(),
        })
    }

    pub fn scores(&self, description: &[f32]) -> Vec<f64> {
        let mut input =
            DMatrix::from_column_slice(description.len(), 1, description) - &self.centre;
        input.try_normalize_mut(0.0);
        (&self.weights * input)
            .iter()
            .map(|&score| score.into())
            .collect()
    }

    pub fn classes(&self) -> usize {
        self.weights.nrows()
    }

    pub fn check(&self) -> Result<()> {
        let fits = self.centre.shape() == (self.weights.ncols(), 1);
        ensure(fits, "the centre and the weights differ in size")
    }
}

/// Solves `matrix × X = right` by eliminating half of the unknowns at a time. Nearly all the work
/// is then in matrix products, which are many times faster than one large Cholesky factorisation.
fn solve_positive_definite(matrix: DMatrix<f64>, right: DMatrix<f64>) -> Option<DMatrix<f64>> {
    let (size, columns) = right.shape();
    if size <= DIRECT_SIZE {
        return Some(matrix.cholesky()?.inverse() * right);
    }
    // With the blocks [A B; Bᵀ D] and [F; G], the lower half solves (D − BᵀA⁻¹B) Y = G − BᵀA⁻¹F.
    let (upper, lower) = (size / 2, size - size / 2);
    let mut beside = matrix
        .view((0, upper), (upper, lower))
        .into_owned()
        .insert_columns(lower, columns, 0.0);
    beside
        .columns_mut(lower, columns)
        .copy_from(&right.rows(0, upper));
    let solved = solve_positive_definite(matrix.view((0, 0), (upper, upper)).into_owned(), beside)?;
    let taken = matrix.view((upper, 0), (lower, upper)) * &solved;
    let lower_half = solve_positive_definite(
        matrix.view((upper, upper), (lower, lower)) - taken.columns(0, lower),
        right.rows(upper, lower) - taken.columns(lower, columns),
    )?;
    let upper_half = solved.columns(lower, columns) - solved.columns(0, lower) * &lower_half;
    let mut solution = upper_half.insert_rows(upper, lower, 0.0);
    solution.rows_mut(upper, lower).copy_from(&lower_half);
    Some(solution)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn elimination_by_halves_solves_the_system() {
        let size = 2 * DIRECT_SIZE + 3;
        let factor = DMatrix::from_fn(size, size, |row, column| {
            ((row * column + row) as f64).sin()
        });
        let matrix = &factor * factor.transpose() + DMatrix::identity(size, size);
        let truth = DMatrix::from_fn(size, 2, |row, column| (row + column) as f64);
        let solution = solve_positive_definite(matrix.clone(), &matrix * &truth).unwrap();
        assert!((solution - truth).amax() < 1e-8);
    }

    #[test]
    fn the_gradient_is_zero_with_few_rows_and_with_many() {
        for count in [4, 12] {
            let descriptions = DMatrix::from_fn(6, count, |feature, row| {
                ((feature * 7 + row * row) as f32).sin()
            });
            let rows: Vec<Row<'_>> = (descriptions.as_slice().chunks(6).enumerate())
                .map(|(row, description)| Row {
                    description,
                    class: Some(row % 2),
                })
                .collect();
            let ridge = Ridge::fit(&rows, 2, 0.5).unwrap();
            let mut gradient = ridge.weights.row(0).transpose() * 0.5;
            for (row, description) in rows.iter().zip(descriptions.column_iter()) {
                let target =
                    if row.class == Some(0) { 0.5 } else { -0.5 } / (count as f32 / 2.0).sqrt();
                let input = (description - descriptions.column_mean()).normalize();
                gradient += input * (ridge.scores(row.description)[0] as f32 - target);
            }
            assert!(gradient.amax() < 1e-5, "{gradient}");
        }
    }
}
