//! Ridge regression from a recording's description to its class.

use nalgebra::DMatrix;

use crate::error::{Error, Result, ensure};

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
            let factors = (gram.cast::<f64>() + DMatrix::identity(size, size) * penalty).cholesky();
            factors
                .map(|factors| factors.solve(&right).cast::<f32>())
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

#[cfg(test)]
mod tests {
    use super::*;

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
