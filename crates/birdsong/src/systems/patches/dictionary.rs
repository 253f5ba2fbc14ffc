//! The typical patches of one shape, and how strongly a recording holds each.

use nalgebra::DMatrix;

use super::shape::PatchShape;
use crate::error::{Result, check_range};
use crate::features::dictionary::{Whitening, keep_highest};

const DIMENSIONS: usize = 96;
const WHITENING_POWER: f64 = 0.4;
const BLOCK_PATCHES: usize = 256;

#[derive(Clone, Debug)]
pub(crate) struct Dictionary {
    pub shape: PatchShape,
    pub whitening: Whitening,
    /// A row of unit length for each entry.
    pub entries: DMatrix<f32>,
    /// How much is subtracted from the similarity of the weakest patches. It favours strong
    /// patches, which are more likely to be the recorded bird.
    pub weakness_penalty: f32,
    /// The cosine similarity that unrelated patches reach by chance.
    pub chance_similarity: f32,
}

impl Dictionary {
    /// Whitens and clusters `patches`, of which there must be at least one.
    pub fn learn(shape: PatchShape, patches: &DMatrix<f32>, entries: usize) -> Result<Self> {
        let whitening = Whitening::fit(patches, DIMENSIONS.min(entries), WHITENING_POWER);
        Ok(Self {
            shape,
            entries: whitening.entries(patches, entries)?,
            whitening,
            weakness_penalty: 0.1,
            chance_similarity: 0.15,
        })
    }

    pub fn len(&self) -> usize {
        self.entries.nrows()
    }

    /// Each entry's best match in each of `parts` equal parts of a spectrogram, with a column for
    /// each part. The value is the square of the amount by which the similarity exceeds chance.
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
                let best = &mut best.as_mut_slice()[part * self.len()..];
                keep_highest(best, similarities.iter().map(|cosine| cosine - penalty));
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
        (self.whitening).check(self.shape.values(bands), &self.entries)
    }
}
