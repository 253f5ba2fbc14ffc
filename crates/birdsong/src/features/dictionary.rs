//! Learns a dictionary of spectrogram patches: partial PCA whitening, and then k-means on the
//! patches at unit length.

use birdsong_hmm::KMeans;
use nalgebra::DMatrix;

use crate::error::{Result, ensure};
use crate::sort::ranking;

/// Projects patches on their principal components, and scales those towards equal variance.
#[derive(Clone, Debug)]
pub(crate) struct Whitening {
    pub projection: DMatrix<f32>,
    /// The projection of the mean patch, as one column.
    pub centre: DMatrix<f32>,
}

impl Whitening {
    /// Fits to `patches`, which has a column for each and must not be empty. Each component is
    /// divided by its variance to this `power`. Full whitening, at 0.5, would amplify the weakest
    /// components, which are mostly noise.
    pub fn fit(patches: &DMatrix<f32>, dimensions: usize, power: f64) -> Self {
        let mean = patches.column_mean();
        let centred = patches.map_with_location(|row, _, value| value - mean[row]);
        let covariance = (&centred * centred.transpose()).cast::<f64>() / patches.ncols() as f64;
        let eigen = covariance.symmetric_eigen();
        let order = ranking(eigen.eigenvalues.as_slice());
        // A few clean recordings leave directions with no variance at all.
        let floor = (1e-3 * eigen.eigenvalues[order[0]]).max(1e-9);
        let projection =
            DMatrix::from_fn(dimensions.min(order.len()), order.len(), |row, value| {
                let variance = eigen.eigenvalues[order[row]].max(floor);
                (eigen.eigenvectors[(value, order[row])] / variance.powf(power)) as f32
            });
        Self {
            centre: &projection * DMatrix::from_columns(&[mean]),
            projection,
        }
    }

    /// Whitens each patch, and scales it to unit length.
    pub fn apply(&self, patches: &DMatrix<f32>) -> DMatrix<f32> {
        let mut directions = &self.projection * patches;
        subtract_from_columns(&mut directions, &self.centre);
        to_unit_columns(&mut directions);
        directions
    }

    /// Clusters the whitened patches into up to `count` dictionary entries, and returns a row of
    /// unit length for each.
    pub fn entries(&self, patches: &DMatrix<f32>, count: usize) -> Result<DMatrix<f32>> {
        let kmeans = KMeans {
            max_iterations: 5,
            ..KMeans::new(count.min(patches.ncols()))
        };
        let codebook = kmeans.fit(&self.apply(patches).cast::<f64>())?;
        let mut centres = codebook.centres().clone().cast::<f32>();
        to_unit_columns(&mut centres);
        Ok(centres.transpose())
    }

    /// Returns an error unless it maps patches of `values` numbers to the dimensions of `entries`.
    pub fn check(&self, values: usize, entries: &DMatrix<f32>) -> Result<()> {
        let fits = self.projection.shape() == (entries.ncols(), values)
            && self.centre.shape() == (entries.ncols(), 1);
        ensure(
            fits,
            "a dictionary's whitening does not fit its patches and entries",
        )
    }
}

/// Scales each column to a length of one, unless it is all zero.
pub(crate) fn to_unit_columns(matrix: &mut DMatrix<f32>) {
    for mut column in matrix.column_iter_mut() {
        let norm = column.dot(&column).sqrt();
        if norm > 0.0 {
            (column.as_mut_slice().iter_mut()).for_each(|value| *value /= norm);
        }
    }
}

/// Subtracts `centre`, which is a single column, from every column.
pub(crate) fn subtract_from_columns(matrix: &mut DMatrix<f32>, centre: &DMatrix<f32>) {
    for column in matrix.as_mut_slice().chunks_mut(centre.len()) {
        (column.iter_mut().zip(centre.as_slice())).for_each(|(value, centre)| *value -= centre);
    }
}

/// Sets `best` to the element-wise maximum of itself and `values`.
pub(crate) fn keep_highest(best: &mut [f32], values: impl IntoIterator<Item = f32>) {
    for (best, value) in best.iter_mut().zip(values) {
        // Unlike `max`, this is one vector instruction.
        *best = if value > *best { value } else { *best };
    }
}
