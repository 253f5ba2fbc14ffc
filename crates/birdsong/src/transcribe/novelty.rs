//! Tells a rendition of a known syllable from a sound of another type.
//!
//! The decoder can only say which chain fits best, and a chain stretches to fit almost anything.
//! So each sound is also held, as a whole, against the mean of its type. A new type that
//! is much like a known one gives itself away by its place in the song.

use nalgebra::{DMatrix, DVector};

use crate::error::{Result, check_range, ensure};
use crate::transcribe::metric::{Metric, columns, counts};
use crate::transcribe::sounds::Thumbnail;

/// The [`Novelty::tolerance`] of a new model.
const TOLERANCE: f64 = 2.0;
/// Its [`Novelty::out_of_place_share`].
const OUT_OF_PLACE_SHARE: f64 = 0.75;
const SHRINKAGE: f64 = 1.0;
/// With fewer examples than this beyond the first of each type, nothing is known of their variety.
const MIN_REPEATS: usize = 10;
/// The most unmarked sounds that are kept.
pub(super) const MAX_UNMARKED: usize = 300;

#[derive(Clone, Debug)]
pub(crate) struct Novelty {
    /// Maps a difference between thumbnails to one whose length counts typical spreads.
    pub whitening: DMatrix<f32>,
    /// The mean thumbnail of each syllable.
    pub means: DMatrix<f32>,
    /// The spread of each syllable, in typical spreads.
    pub spreads: Vec<f64>,
    /// A sound is of its type up to this many of the type's spreads from its mean.
    pub tolerance: f64,
    /// The share of the tolerance that is left beside a neighbour that the type never had.
    pub out_of_place_share: f64,
    /// How often the syllable of each row was followed by that of each column.
    pub successions: DMatrix<f32>,
    /// The whitened thumbnails of sounds that were left unmarked in training.
    pub unmarked: Option<DMatrix<f32>>,
}

impl Novelty {
    /// Learns from each example with its syllable. Every syllable must have one.
    pub(super) fn learn(
        examples: &[(usize, DVector<f32>)],
        unmarked: &[DVector<f32>],
        successions: DMatrix<f32>,
    ) -> Result<Option<Self>> {
        let types = Vec::from_iter(examples.iter().map(|example| example.0));
        let counts = counts(&types);
        if examples.len() < counts.len() + MIN_REPEATS {
            return Ok(None);
        }
        let points = columns(examples.iter().map(|example| &example.1));
        let metric = Metric::fit(&points, &types, SHRINKAGE)?;
        let whitening = metric.whitening / metric.spread;
        // A few examples show less than the whole variety.
        let spread = |(own, count): (&f64, usize)| own / metric.spread * (1.0 + 1.0 / count as f64);
        let stride = unmarked.len().div_ceil(MAX_UNMARKED);
        let unmarked = (stride > 0).then(|| &whitening * columns(unmarked.iter().step_by(stride)));
        Ok(Some(Self {
            whitening: whitening.cast(),
            means: metric.means.cast(),
            spreads: metric.spreads.iter().zip(counts).map(spread).collect(),
            tolerance: TOLERANCE,
            out_of_place_share: OUT_OF_PLACE_SHARE,
            successions,
            unmarked: unmarked.map(DMatrix::cast),
        }))
    }

    /// Whether the sound is near enough to a syllable, given those just before and after it.
    pub(super) fn accepts(
        &self,
        sound: &Thumbnail,
        syllable: usize,
        [before, after]: [Option<usize>; 2],
    ) -> bool {
        let is_out_of_place = before
            .is_some_and(|before| self.successions[(before, syllable)] == 0.0)
            || after.is_some_and(|after| self.successions[(syllable, after)] == 0.0);
        let share = if is_out_of_place {
            self.out_of_place_share
        } else {
            1.0
        };
        let difference = &self.whitening * sound.minus(self.means.column(syllable));
        f64::from(difference.norm()) <= share * self.tolerance * self.spreads[syllable]
    }

    /// How many typical spreads the sound is from the nearest that was left unmarked.
    pub(super) fn distance_to_unmarked(&self, sound: &Thumbnail) -> f64 {
        let sound = &self.whitening * &sound.values;
        let unmarked = self.unmarked.iter().flat_map(|sounds| sounds.column_iter());
        let distances = unmarked.map(|other| f64::from(other.metric_distance(&sound)));
        distances.fold(f64::INFINITY, f64::min)
    }

    pub(super) fn check(&self, bands: usize, syllables: usize) -> Result<()> {
        check_range("the tolerance", self.tolerance, 1.0..=f64::INFINITY)?;
        check_range("the share out of place", self.out_of_place_share, 0.1..=1.0)?;
        for &spread in &self.spreads {
            check_range("a syllable's spread", spread, 1e-3..=1e3)?;
        }
        let rows = Thumbnail::dimensions(bands);
        ensure(
            self.whitening.shape() == (rows, rows)
                && self.means.shape() == (rows, syllables)
                && self.successions.shape() == (syllables, syllables)
                && self.spreads.len() == syllables
                && self.unmarked.iter().all(|sounds| sounds.nrows() == rows),
            "the thumbnails do not fit the features and the syllables",
        )
    }
}
