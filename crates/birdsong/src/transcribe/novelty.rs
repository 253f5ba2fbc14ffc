//! Tells a rendition of a known syllable from a sound of another type.
//!
//! The decoder can only say which chain fits best, and a chain stretches to fit almost anything. So
//! each sound's thumbnail is also compared with the mean thumbnail of its type.

use nalgebra::{DMatrix, DVector};

use crate::error::{Result, check_range, ensure};
use crate::transcribe::metric::{Metric, columns, counts};
use crate::transcribe::thumbnails::Thumbnail;

/// The [`Novelty::tolerance`] of a new model.
const TOLERANCE: f64 = 2.0;
const SHRINKAGE: f64 = 1.0;
/// Estimating the variation within types needs this many examples, besides the first of each type.
const MIN_REPEATS: usize = 10;

#[derive(Clone, Debug)]
pub(crate) struct Novelty {
    /// Whitens a difference between thumbnails, so that its length is in units of the pooled
    /// spread.
    pub whitening: DMatrix<f32>,
    /// The mean thumbnail of each syllable.
    pub means: DMatrix<f32>,
    /// The spread of each syllable type, relative to the pooled spread.
    pub spreads: Vec<f64>,
    /// A sound belongs to a type if it is within this many of the type's spreads from its mean.
    pub tolerance: f64,
}

impl Novelty {
    /// Learns from pairs of a syllable type and a thumbnail. Every type must have at least one.
    pub(super) fn learn(examples: &[(usize, DVector<f32>)]) -> Result<Option<Self>> {
        let types = Vec::from_iter(examples.iter().map(|example| example.0));
        let counts = counts(&types);
        if examples.len() < counts.len() + MIN_REPEATS {
            return Ok(None);
        }
        let points = columns(examples.iter().map(|example| &example.1));
        let metric = Metric::fit(&points, &types, SHRINKAGE)?;
        let whitening = metric.whitening / metric.spread;
        // A few examples underestimate the variation, so the spread of a rare type is widened.
        let spread = |(own, count): (&f64, usize)| own / metric.spread * (1.0 + 1.0 / count as f64);
        Ok(Some(Self {
            whitening: whitening.cast(),
            means: metric.means.cast(),
            spreads: metric.spreads.iter().zip(counts).map(spread).collect(),
            tolerance: TOLERANCE,
        }))
    }

    /// The distance of a sound from a syllable type. It is 1 at the limit of the tolerance.
    pub(super) fn distance(&self, sound: &Thumbnail, syllable: usize) -> f64 {
        let difference = &self.whitening * sound.minus(self.means.column(syllable));
        f64::from(difference.norm()) / (self.tolerance * self.spreads[syllable])
    }

    pub(super) fn check(&self, bands: usize, syllables: usize) -> Result<()> {
        check_range("the tolerance", self.tolerance, 1.0..=f64::INFINITY)?;
        for &spread in &self.spreads {
            check_range("a syllable's spread", spread, 1e-3..=1e3)?;
        }
        let rows = Thumbnail::dimensions(bands);
        ensure(
            self.whitening.shape() == (rows, rows)
                && self.means.shape() == (rows, syllables)
                && self.spreads.len() == syllables,
            "the thumbnails do not fit the features and the syllables",
        )
    }
}
