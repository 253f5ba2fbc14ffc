//! Ridge regression from feature vectors to classes, scaled as linear discriminants.
//!
//! With the feature vectors ("descriptions") as the columns of X, a class's weights are (X Xᵀ +
//! penalty × I)⁻¹ d, where d is that class's mean less the mean of all vectors. So all classes
//! share one factorisation. A vector that belongs to no class needs no label, and contributes only
//! to X Xᵀ.

use std::collections::HashMap;

use nalgebra::{DMatrix, DVector};

use super::cholesky::solve_positive_definite;
use crate::error::{Error, Result, ensure};
use crate::features::dictionary::subtract_from_columns;
use crate::parallel;
use crate::quantile::quantile;

const BLOCK_COLUMNS: usize = 1024;
const PANEL_ROWS: usize = 256;

/// The classes that a feature vector belongs to, each with the vector's weight in that class's
/// mean.
pub(crate) type Shares = Vec<(usize, f32)>;

/// Scales the weights of one recording's vectors, so that each class's total becomes its fourth
/// root. A recording with ten times as much song says little more about its class than another
/// does.
pub(crate) fn even_out<'a>(shares: impl Iterator<Item = &'a mut (usize, f32)>) {
    let (shares, mut totals) = (Vec::from_iter(shares), HashMap::<usize, f32>::new());
    for (class, share) in &shares {
        *totals.entry(*class).or_default() += share;
    }
    for (class, share) in shares {
        *share *= totals[class].powf(-0.75);
    }
}

/// The feature vectors to learn from. Their Gram matrix does not depend on the labels, so the fits
/// of all folds share it.
pub(crate) struct Descriptions {
    centre: DMatrix<f32>,
    /// A column for each description, less the centre.
    inputs: DMatrix<f32>,
    /// The lower triangle of XᵀX, or of X Xᵀ if that is smaller. Both give the same fit, and
    /// choosing the smaller bounds the time however large the corpus is.
    gram: DMatrix<f32>,
}

/// How a feature vector is scaled once the mean has been subtracted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Input {
    /// To unit length. Score such a model with [`Ridge::scores`].
    Direction,
    /// Not at all. Score such a model with [`Ridge::linear_scores`].
    Whole,
}

impl Descriptions {
    /// `inputs` has a column for each description.
    pub fn new(mut inputs: DMatrix<f32>, kind: Input) -> Result<Self> {
        let centre = DMatrix::from_columns(&[inputs.column_mean()]);
        for mut input in inputs.column_iter_mut() {
            input -= centre.column(0);
            if kind == Input::Direction {
                input.try_normalize_mut(0.0);
            }
        }
        let gram = if inputs.ncols() <= inputs.nrows() {
            scatter(&inputs.transpose(), &Vec::from_iter(0..inputs.nrows()))?
        } else {
            scatter(&inputs, &Vec::from_iter(0..inputs.ncols()))?
        };
        Ok(Self {
            centre,
            inputs,
            gram,
        })
    }

    /// A row of scores for each class, with a column for each of the descriptions.
    pub fn scores(&self, ridge: &Ridge) -> DMatrix<f32> {
        &ridge.weights * &self.inputs
    }

    /// Fits to the vectors whose indices `is_kept` accepts. A class with none of them always scores
    /// zero.
    ///
    /// The weights are scaled so that every class's scores have about the same variance, and so
    /// that the mean vector of the median class scores 1. A fit to one fold then scores on the same
    /// scale as a fit to all the data.
    pub fn fit(
        &self,
        shares: &[Shares],
        is_kept: impl Fn(usize) -> bool,
        classes: usize,
        penalty: f64,
    ) -> Result<Ridge> {
        let (kept, left_out): (Vec<_>, Vec<_>) = (0..shares.len()).partition(|&at| is_kept(at));
        let mut totals = vec![0.0; classes];
        for &(class, share) in kept.iter().flat_map(|&at| &shares[at]) {
            totals[class] += share;
        }
        let overall = DVector::from_fn(classes, |class, _| {
            f32::from(totals[class] > 0.0) / kept.len() as f32
        });
        let mut mean_differences = DMatrix::zeros(self.inputs.nrows(), classes);
        let mut sum = DVector::zeros(self.inputs.nrows());
        for &at in &kept {
            sum += self.inputs.column(at);
            for &(class, share) in &shares[at] {
                (mean_differences.column_mut(class)).axpy(
                    share / totals[class],
                    &self.inputs.column(at),
                    1.0,
                );
            }
        }
        mean_differences.ger(-1.0, &sum, &overall, 1.0);

        let solve = |mut matrix: DMatrix<f32>, right| {
            matrix.set_diagonal(&matrix.diagonal().add_scalar(penalty as f32));
            solve_positive_definite(matrix, right)
                .ok_or(Error::Inconsistent("the ridge regression has no solution"))
        };
        let mut weights = if self.inputs.ncols() <= self.inputs.nrows() {
            // d = X t, and (X Xᵀ + penalty)⁻¹ X = X (XᵀX + penalty)⁻¹.
            let mut targets = DMatrix::from_fn(kept.len(), classes, |_, class| -overall[class]);
            for (row, &at) in kept.iter().enumerate() {
                for &(class, share) in &shares[at] {
                    targets[(row, class)] += share / totals[class];
                }
            }
            let gram = self.gram.select_columns(&kept).select_rows(&kept);
            self.inputs.select_columns(&kept) * solve(gram, targets)?
        } else {
            let mut gram = scatter(&self.inputs, &left_out)?;
            gram.zip_apply(&self.gram, |part, all| *part = all - *part);
            solve(gram, mean_differences.clone())?
        };

        let own_score =
            |class| f64::from(weights.column(class).dot(&mean_differences.column(class)));
        let own_scores = Vec::from_iter((0..classes).map(own_score));
        let typical = quantile(own_scores.iter().copied().filter(|&own| own > 0.0), 0.5);
        for (mut column, own) in weights.column_iter_mut().zip(own_scores) {
            column *= (own * typical.unwrap_or(0.0)).max(1e-24).powf(-0.5) as f32
                * f32::from(own > 1e-12);
        }
        Ok(Ridge {
            centre: self.centre.clone(),
            weights: weights.transpose(),
        })
    }
}

/// The lower triangle of the scatter matrix of some columns, which is the sum of their outer
/// products. Each thread sums one panel of it, a block of columns at a time so that little is
/// copied at once.
fn scatter(matrix: &DMatrix<f32>, columns: &[usize]) -> Result<DMatrix<f32>> {
    let size = matrix.nrows();
    let panels = parallel::map_indices(size.div_ceil(PANEL_ROWS), |panel| {
        let (first, rest) = (panel * PANEL_ROWS, size - panel * PANEL_ROWS);
        let mut sum = DMatrix::zeros(rest, PANEL_ROWS.min(rest));
        for block in columns.chunks(BLOCK_COLUMNS) {
            let mut values = Vec::with_capacity(rest * block.len());
            for &column in block {
                values.extend_from_slice(&matrix.as_slice()[column * size + first..][..rest]);
            }
            let block = DMatrix::from_vec(rest, block.len(), values);
            sum.gemm(1.0, &block, &block.rows(0, sum.ncols()).transpose(), 1.0);
        }
        Ok(sum)
    })?;
    let mut sum = DMatrix::zeros(size, size);
    for (first, panel) in (0..).step_by(PANEL_ROWS).zip(panels) {
        sum.view_mut((first, first), panel.shape())
            .copy_from(&panel);
    }
    Ok(sum)
}

#[derive(Clone, Debug)]
pub(crate) struct Ridge {
    /// The mean description, as one column.
    pub centre: DMatrix<f32>,
    /// A row for each class.
    pub weights: DMatrix<f32>,
}

impl Ridge {
    /// Each class's score for one feature vector, which is centred and scaled to unit length first.
    pub fn scores(&self, description: &[f32]) -> Vec<f64> {
        let mut input =
            DMatrix::from_column_slice(description.len(), 1, description) - &self.centre;
        input.try_normalize_mut(0.0);
        (&self.weights * input)
            .iter()
            .map(|&score| score.into())
            .collect()
    }

    /// A row of scores for each class, with a column for each description.
    pub fn linear_scores(&self, mut descriptions: DMatrix<f32>) -> DMatrix<f32> {
        subtract_from_columns(&mut descriptions, &self.centre);
        &self.weights * descriptions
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
    use crate::rng::Rng;

    #[test]
    fn a_fit_to_a_part_is_the_textbook_discriminant_with_few_descriptions_and_with_many() {
        let (features, mut rng) = (PANEL_ROWS + 9, Rng::new(0));
        for count in [20, features + 30] {
            let inputs = DMatrix::from_fn(features, count, |_, _| rng.around(1.0));
            // Class 0 and class 1 share description 3, and class 2 is only in what is left out.
            let mut shares = vec![Shares::new(); count];
            shares[0] = vec![(2, 1.0), (0, 1.0)];
            shares[2] = vec![(0, 3.0)];
            shares[3] = vec![(0, 1.0), (1, 1.0)];
            let descriptions = Descriptions::new(inputs.clone(), Input::Whole).unwrap();
            let ridge = descriptions.fit(&shares, |at| at >= 2, 3, 5.0).unwrap();

            let mean = inputs.column_mean();
            let centred = inputs.map_with_location(|row, _, value| f64::from(value - mean[row]));
            let kept = centred.columns(2, count - 2);
            let difference = 0.75 * kept.column(0) + 0.25 * kept.column(1) - kept.column_mean();
            let matrix =
                kept * kept.transpose() + 5.0 * DMatrix::<f64>::identity(features, features);
            let expected = matrix.lu().solve(&difference).unwrap().normalize();
            let found = ridge.weights.row(0).transpose().cast::<f64>().normalize();
            assert!((found - expected).amax() < 1e-4);
            assert_eq!(ridge.weights.row(2).amax(), 0.0);

            // Class 1's mean is further from the overall mean, and the median of two is the higher.
            let scores = ridge.linear_scores(inputs.columns(2, count - 2).into_owned());
            approx::assert_abs_diff_eq!(scores[(1, 1)] - scores.row(1).mean(), 1.0, epsilon = 1e-3);
        }
    }
}
