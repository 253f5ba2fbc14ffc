//! The typical patches of one shape, and how strongly a recording holds each.

use birdsong_hmm::KMeans;
use nalgebra::DMatrix;

use super::shape::Shape;
use crate::error::{Result, check_range, ensure};
use crate::sort::ranking;

const DIMENSIONS: usize = 96;
/// Full whitening, at 0.5, would lift the weakest directions, which are mostly noise.
const WHITENING_POWER: f64 = 0.4;
const BLOCK_PATCHES: usize = 256;

#[derive(Clone, Debug)]
pub(crate) struct Dictionary {
    pub shape: Shape,
    pub whitening: Whitening,
    /// A row of unit length for each entry.
    pub entries: DMatrix<f32>,
    /// Of two equally alike patches the stronger counts, as it is more likely the recorded bird.
    pub weakness_penalty: f32,
    /// Unrelated patches reach this cosine by chance.
    pub chance_similarity: f32,
}

/// Projects patches on their principal components, scaled to be more equal.
#[derive(Clone, Debug)]
pub(crate) struct Whitening {
    pub projection: DMatrix<f32>,
    /// The projection of the mean patch, as one column.
    pub centre: DMatrix<f32>,
}

impl Dictionary {
    /// Clusters `patches`, of which there is at least one, by their directions after whitening.
    pub fn learn(shape: Shape, patches: &DMatrix<f32>, entries: usize) -> Result<Self> {
        let whitening = Whitening::fit(patches, DIMENSIONS.min(entries));
        let kmeans = KMeans {
            max_iterations: 5,
            ..KMeans::new(entries.min(patches.ncols()))
        };
        let mut centres = kmeans
            .fit(&whitening.apply(patches).cast::<f64>())?
            .centres()
            .clone()
            .cast::<f32>();
        to_unit_columns(&mut centres);
        Ok(Self {
            shape,
            whitening,
            entries: centres.transpose(),
            weakness_penalty: 0.1,
            chance_similarity: 0.15,
        })
    }

    pub fn len(&self) -> usize {
        self.entries.nrows()
    }

    /// Each entry's best match in each of `parts` equal parts of a spectrogram, as a column for
    /// each part: the square of its lead over chance.
    pub fn matches(&self, levels: &DMatrix<f32>, parts: usize) -> DMatrix<f32> {
        let cut = self.shape.cut(levels);
        let directions = self.whitening.apply(&cut.patches);
        let mut best = DMatrix::repeat(self.len(), parts, self.chance_similarity);
        for first in (0..directions.ncols()).step_by(BLOCK_PATCHES) {
            let similarities = &self.entries
                * directions.columns(first, BLOCK_PATCHES.min(directions.ncols() - first));
            for (patch, similarities) in (first..).zip(similarities.as_slice().chunks(self.len())) {
                let penalty = self.weakness_penalty * (1.0 - cut.strengths[patch]);
                let part = cut.frames[patch] * parts / levels.ncols();
                for (best, similarity) in best.as_mut_slice()[part * self.len()..]
                    .iter_mut()
                    .zip(similarities)
                {
                    let similarity = similarity - penalty;
                    // Unlike `max`, this is one vector instruction.
                    *best = if similarity > *best {
                        similarity
                    } else {
                        *best
                    };
                }
            }
        }
        best.map(|best| (best - self.chance_similarity).powi(2))
    }

    pub fn check(&self, bands: usize) -> Result<()> {
        check_range("the penalty on weakness", self.weakness_penalty, 0.0..=1.0)?;
        check_range(
            "the similarity by chance",
            self.chance_similarity,
            -1.0..=1.0,
        )?;
        let (Whitening { projection, centre }, dimensions) =
            (&self.whitening, self.entries.ncols());
        let fits = projection.shape() == (dimensions, self.shape.values(bands))
            && centre.shape() == (dimensions, 1);
        ensure(
            fits,
            "a dictionary's whitening does not fit its patches and entries",
        )
    }
}

impl Whitening {
    fn fit(patches: &DMatrix<f32>, dimensions: usize) -> Self {
        let mean = patches.column_mean();
        let centred = patches.map_with_location(|row, _, value| value - mean[row]);
        let covariance = (&centred * centred.transpose()).cast::<f64>() / patches.ncols() as f64;
        let eigen = covariance.symmetric_eigen();
        let order = ranking(eigen.eigenvalues.as_slice());
        // A few clean recordings leave directions with no variance at all.
        let floor = (1e-3 * eigen.eigenvalues[order[0]]).max(1e-9);
        let projection =
            DMatrix::from_fn(dimensions.min(order.len()), order.len(), |row, value| {
                (eigen.eigenvectors[(value, order[row])]
                    / eigen.eigenvalues[order[row]]
                        .max(floor)
                        .powf(WHITENING_POWER)) as f32
            });
        Self {
            centre: &projection * DMatrix::from_columns(&[mean]),
            projection,
        }
    }

    fn apply(&self, patches: &DMatrix<f32>) -> DMatrix<f32> {
        let mut directions = &self.projection * patches;
        directions
            .column_iter_mut()
            .for_each(|mut column| column -= self.centre.column(0));
        to_unit_columns(&mut directions);
        directions
    }
}

fn to_unit_columns(matrix: &mut DMatrix<f32>) {
    for mut column in matrix.column_iter_mut() {
        column.try_normalize_mut(0.0);
    }
}
