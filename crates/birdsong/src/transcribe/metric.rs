//! A distance between thumbnails that discounts the ways in which one type's renditions vary.

use nalgebra::{DMatrix, DVector};

use crate::error::{Error, Result};
use crate::quantile::quantile;

/// A floor on the variation between renditions, in case the examples are almost identical.
const MIN_SPREAD_DB: f64 = 1.5;
/// Each type's spread is shrunk towards the pooled spread, which has the weight of this many
/// examples.
const PRIOR_EXAMPLES: f64 = 3.0;

/// A Mahalanobis distance under the pooled within-type covariance.
#[derive(Debug)]
pub(crate) struct Metric {
    /// The linear map after which the Mahalanobis distance is Euclidean.
    pub whitening: DMatrix<f64>,
    /// The mean of each type, before that map.
    pub means: DMatrix<f64>,
    /// For each type, the median leave-one-out distance of a rendition from the type's mean.
    pub spreads: Vec<f64>,
    /// The same over all types.
    pub spread: f64,
}

impl Metric {
    /// `types` gives the type of each column of `points`, numbered from zero with none missing. The
    /// covariance is regularised by adding `shrinkage` times its mean variance to its diagonal.
    pub fn fit(points: &DMatrix<f64>, types: &[usize], shrinkage: f64) -> Result<Self> {
        let (dimensions, total) = (points.nrows(), points.ncols() as f64);
        let counts = counts(types);
        let mut means = DMatrix::zeros(dimensions, counts.len());
        for (point, &class) in points.column_iter().zip(types) {
            let share = (counts[class] as f64).recip();
            means.column_mut(class).axpy(share, &point, 1.0);
        }
        let residuals = points - means.select_columns(types);
        let mut covariance = &residuals * residuals.transpose() / total;
        let least_variance = MIN_SPREAD_DB.powi(2) / dimensions as f64;
        let added = shrinkage * covariance.diagonal().mean() + least_variance;
        covariance.set_diagonal(&covariance.diagonal().add_scalar(added));
        let identity = DMatrix::identity(dimensions, dimensions);
        let whitening = (covariance.cholesky())
            .and_then(|factor| factor.l().solve_lower_triangular(&identity))
            .ok_or(Error::Inconsistent("the sounds have no finite covariance"))?;

        // Each example's leave-one-out distance, as if it were left out of the mean and the
        // covariance.
        let mut distances = vec![Vec::new(); counts.len()];
        for (residual, &class) in (&whitening * residuals).column_iter().zip(types) {
            let (square, count) = (residual.norm_squared(), counts[class] as f64);
            if count > 1.0 {
                let left_out = square / (1.0 - square / total).max(1e-3);
                distances[class].push(left_out.sqrt() * count / (count - 1.0));
            }
        }
        let least = least_variance.sqrt() * whitening.norm();
        let spread = quantile(distances.concat(), 0.5).unwrap_or(0.0).max(least);
        let own_spread = |distances: Vec<f64>| {
            let count = distances.len() as f64;
            let own = quantile(distances, 0.5).unwrap_or(0.0).max(least);
            (count * own + PRIOR_EXAMPLES * spread) / (count + PRIOR_EXAMPLES)
        };
        Ok(Self {
            whitening,
            means,
            spreads: distances.into_iter().map(own_spread).collect(),
            spread,
        })
    }
}

/// How often each number occurs, from zero to the largest.
pub(crate) fn counts(types: &[usize]) -> Vec<usize> {
    let mut counts = vec![0; types.iter().max().map_or(0, |last| last + 1)];
    types.iter().for_each(|&class| counts[class] += 1);
    counts
}

/// A matrix with the vectors as columns. There must be at least one, and all of one length.
pub(crate) fn columns<'a>(vectors: impl IntoIterator<Item = &'a DVector<f32>>) -> DMatrix<f64> {
    DMatrix::from_columns(&Vec::from_iter(
        vectors.into_iter().map(|vector| vector.map(f64::from)),
    ))
}
