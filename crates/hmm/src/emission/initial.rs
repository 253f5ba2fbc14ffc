//! First guesses at Gaussians, for training to start from.

use nalgebra::DMatrix;

use super::update::{MIN_VARIANCE, is_collapsed};
use super::{DiagonalGaussians, Frames, Trainable, Update};
use crate::{KMeans, Result, check};

/// A cluster needs this many frames for its own variance to be trusted.
const MIN_CLUSTER: f64 = 10.0;

/// The least distance between two values that differ by more than rounding, or infinity.
fn least_gap(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values
        .windows(2)
        .filter(|pair| pair[1] - pair[0] > 1e-12 * pair[0].abs())
        .fold(f64::INFINITY, |least, pair| least.min(pair[1] - pair[0]))
}

/// Sequences side by side in one matrix.
pub(crate) fn join<'a>(
    sequences: impl IntoIterator<Item = impl Into<Frames<'a>>>,
) -> Result<DMatrix<f64>> {
    let sequences = Vec::from_iter(sequences.into_iter().map(Into::<Frames<'a>>::into));
    check::some("sequences", sequences.len())?;
    let dimensions = sequences[0].nrows();
    let frames = sequences.iter().map(Frames::ncols).sum();
    let mut values = Vec::new();
    for sequence in &sequences {
        check::same("dimensions (rows) in a frame", dimensions, sequence.nrows())?;
        (0..sequence.ncols()).for_each(|t| values.extend_from_slice(super::frame(sequence, t)));
    }
    Ok(DMatrix::from_vec(dimensions, frames, values))
}

impl DiagonalGaussians {
    /// `count` copies of the one Gaussian that fits all the frames.
    ///
    /// This suits a left-to-right model, whose order tells the states apart, and labelled
    /// sequences. Other models need [`from_kmeans`](Self::from_kmeans).
    pub fn flat_start<'a>(
        count: usize,
        sequences: impl IntoIterator<Item = impl Into<Frames<'a>>>,
    ) -> Result<Self> {
        let single = Self::single(join(sequences)?.as_view())?;
        check::table(single.means().nrows(), count)?;
        let copies = vec![0; count];
        Self::new(
            single.means().select_columns(&copies),
            single.variances().select_columns(&copies),
        )
    }

    /// A Gaussian for each cluster that k-means finds in the frames.
    pub fn from_kmeans<'a>(
        kmeans: &KMeans,
        sequences: impl IntoIterator<Item = impl Into<Frames<'a>>>,
    ) -> Result<Self> {
        Ok(Self::clusters(kmeans, join(sequences)?.as_view())?.0)
    }

    pub(crate) fn single(frames: Frames<'_>) -> Result<Self> {
        check::some("frames", frames.ncols())?;
        check::frames(frames, frames.nrows())?;
        let mut single = Self::new(
            frames.columns(0, 1).into(),
            DMatrix::repeat(frames.nrows(), 1, 1e250),
        )?;
        let mut accumulator = single.accumulator();
        single.accumulate(&mut accumulator, frames, &vec![1.0; frames.ncols()]);
        single.update(&accumulator, &Update::default())?;
        Ok(single)
    }

    /// The Gaussians of the clusters, and how many frames each has.
    pub(crate) fn clusters(kmeans: &KMeans, frames: Frames<'_>) -> Result<(Self, Vec<f64>)> {
        let codebook = kmeans.fit(frames)?;
        let means = codebook.centres();
        let mut counts = vec![0.0; means.ncols()];
        let mut variances = DMatrix::<f64>::zeros(means.nrows(), means.ncols());
        for (t, cluster) in codebook.assign(frames)?.into_iter().enumerate() {
            counts[cluster] += 1.0;
            for (dimension, value) in super::frame(&frames, t).iter().enumerate() {
                variances[(dimension, cluster)] += (value - means[(dimension, cluster)]).powi(2);
            }
        }
        let overall = Self::single(frames)?;
        for (dimension, mut row) in variances.row_iter_mut().enumerate() {
            let pooled = row.sum() / frames.ncols() as f64;
            let centres: Vec<f64> = means.row(dimension).iter().copied().collect();
            let spike = 1e-4
                * least_gap(centres.clone())
                    .powi(2)
                    .min(overall.variances()[dimension]);
            for ((scatter, &count), &centre) in row.iter_mut().zip(&counts).zip(&centres) {
                // The pooled variance is added as one more frame, so that a small cluster does not
                // start as a spike. For a cluster with enough frames it is capped, so that a much
                // wider cluster cannot swamp it.
                let has_spread = count >= MIN_CLUSTER && !is_collapsed(*scatter / count, centre);
                let extra = if has_spread {
                    pooled.min(*scatter)
                } else {
                    pooled
                };
                let variance = (*scatter + extra) / (count + 1.0);
                *scatter = if is_collapsed(variance, centre) {
                    spike.max(MIN_VARIANCE)
                } else {
                    variance
                };
            }
        }
        Ok((Self::new(means.clone(), variances)?, counts))
    }
}
