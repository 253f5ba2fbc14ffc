//! Frames and Gaussians in the form that the kernel reads.

use std::f64::consts::TAU;

use birdsong_hmm::{DiagonalGaussians, Frames};

use crate::error::{Result, check_count, check_range};

/// The frames that one vector holds.
pub(super) const TILE: usize = 16;
/// Squares and sums of values up to this size stay finite in `f32`.
const LARGEST: f64 = 1e8;

/// A sequence to search in.
///
/// An emission scores a frame by its log-likelihood less the frame's background, and never under
/// a floor, so that a few frames that fit nothing cannot spoil a match.
#[derive(Clone, Debug)]
pub struct Haystack {
    pub(super) frames: usize,
    pub(super) dimensions: usize,
    /// For each tile of frames, the negated background and then each dimension.
    pub(super) tiles: Vec<[f32; TILE]>,
    pub(super) floor: f32,
    pub(super) shared: Option<Vec<[f32; TILE]>>,
}

impl Haystack {
    /// Takes a column for each frame, each frame's log-likelihood under the background, and the
    /// least score of a frame.
    pub fn new<'a>(frames: impl Into<Frames<'a>>, background: &[f64], floor: f64) -> Result<Self> {
        let frames = frames.into();
        let (dimensions, count) = frames.shape();
        check_count(
            "the number of background likelihoods",
            background.len(),
            count,
        )?;
        let mut tiles = vec![[0.0; TILE]; count.div_ceil(TILE) * (dimensions + 1)];
        for (index, frame) in frames.column_iter().enumerate() {
            let rows = &mut tiles[index / TILE * (dimensions + 1)..];
            rows[0][index % TILE] = -narrow("a background likelihood", background[index])?;
            for (row, &value) in rows[1..].iter_mut().zip(&frame) {
                row[index % TILE] = narrow("a value of a frame", value)?;
            }
        }
        let floor = narrow("the floor of a frame's score", floor)?;
        Ok(Self {
            frames: count,
            dimensions,
            tiles,
            floor,
            shared: None,
        })
    }

    /// Replaces the scores of emission 0 in every model with these, which hold one for each frame.
    /// No background is subtracted from them and no floor applies. Use it for a shared silence.
    pub fn with_shared(mut self, scores: &[f64]) -> Result<Self> {
        check_count("the number of shared scores", scores.len(), self.frames)?;
        let mut tiles = vec![[0.0; TILE]; self.frames.div_ceil(TILE)];
        for (slot, &score) in tiles.as_flattened_mut().iter_mut().zip(scores) {
            *slot = narrow("a shared score", score)?;
        }
        self.shared = Some(tiles);
        Ok(self)
    }

    /// The length of the sequence.
    pub fn frame_count(&self) -> usize {
        self.frames
    }
}

/// A model's emissions, prepared for a [`Searcher`](super::Searcher).
#[derive(Clone, Debug, PartialEq)]
pub struct Gaussians {
    pub(super) dimensions: usize,
    /// The log-likelihood at the mean.
    pub(super) peaks: Vec<f32>,
    /// A scale and an offset for each dimension. The log-likelihood is the peak less the sum of
    /// (scale × value + offset)².
    pub(super) terms: Vec<[f32; 2]>,
}

impl Gaussians {
    /// Rounds the parameters to `f32`. Means should be within about a thousand σ of zero.
    pub fn new(gaussians: &DiagonalGaussians) -> Self {
        let (means, variances) = (gaussians.means(), gaussians.variances());
        let term = |(&mean, &variance): (&f64, &f64)| {
            let scale = (0.5 / variance).sqrt().min(LARGEST);
            [scale as f32, (-mean * scale).clamp(-1e17, 1e17) as f32]
        };
        let peaks = variances.column_iter().map(|variances| {
            variances
                .iter()
                .map(|variance| -0.5 * (TAU * variance).ln())
                .sum::<f64>() as f32
        });
        Self {
            dimensions: means.nrows(),
            peaks: peaks.collect(),
            terms: means.iter().zip(variances).map(term).collect(),
        }
    }
}

fn narrow(what: &'static str, value: f64) -> Result<f32> {
    check_range(what, value, -LARGEST..=LARGEST).map(|()| value as f32)
}
