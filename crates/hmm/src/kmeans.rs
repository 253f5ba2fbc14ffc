//! Seeded k-means, for initialising models and for vector quantisation.

use maybe_rayon::prelude::*;
use nalgebra::DMatrix;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::emission::tiles::{TILE, Tiles};
use crate::parallel::{GRAIN, blocks};
use crate::vector::highest;
use crate::view::frame;
use crate::{Frames, Result, check};

/// The settings of k-means clustering: greedy k-means++ seeding, then Lloyd's iterations.
///
/// ```
/// use birdsong_hmm::{KMeans, nalgebra::DMatrix};
///
/// let frames = DMatrix::from_row_slice(1, 4, &[0.0, 9.0, 1.0, 10.0]);
/// let codebook = KMeans::new(2).fit(&frames)?;
/// let codes = codebook.assign(&frames)?;
/// assert_eq!(codebook.centres()[codes[0]], 0.5);
/// assert_eq!(codebook.centres()[codes[1]], 9.5);
/// # Ok::<(), birdsong_hmm::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct KMeans {
    /// How many centres to find.
    pub clusters: usize,
    /// The most iterations to run. Default: 50.
    pub max_iterations: usize,
    /// Stop when the total squared distance falls by less than this share. Default: 1e-3.
    pub tolerance: f64,
    /// The seed of the random choices. Default: 0.
    pub seed: u64,
}

impl KMeans {
    /// The default settings for this many centres.
    pub fn new(clusters: usize) -> Self {
        Self {
            clusters,
            max_iterations: 50,
            tolerance: 1e-3,
            seed: 0,
        }
    }

    /// Finds the centres, using all cores. There must be at least as many frames as centres; if
    /// too few of them differ, some centres coincide.
    pub fn fit<'a>(&self, frames: impl Into<Frames<'a>>) -> Result<Codebook> {
        let frames = frames.into();
        check::some("dimensions", frames.nrows())?;
        check::some("clusters", self.clusters)?;
        check::enough_frames("the number of clusters", self.clusters, frames)?;
        check::non_negative("the tolerance", self.tolerance)?;
        check::frames(frames, frames.nrows())?;

        let mut codebook = Codebook::new(self.seed_centres(frames))?;
        let mut previous = f64::INFINITY;
        for _ in 0..self.max_iterations {
            let nearest = codebook.nearest(frames);
            codebook = Codebook::new(moved_centres(frames, &nearest, self.clusters))?;
            let total: f64 = nearest.iter().map(|&(_, distance)| distance).sum();
            if previous - total <= self.tolerance * total {
                break;
            }
            previous = total;
        }
        Ok(codebook)
    }

    /// Greedy k-means++: each new centre is the best of eight candidates, which are drawn in
    /// proportion to their squared distance from the centres so far. A sample of the frames is
    /// enough for this.
    fn seed_centres(&self, frames: Frames<'_>) -> DMatrix<f64> {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(self.seed);
        let size = (8 * self.clusters).max(8192).min(frames.ncols());
        let sample = frames
            .select_columns(&rand::seq::index::sample(&mut rng, frames.ncols(), size).into_vec());
        let mut chosen = Vec::with_capacity(self.clusters);
        let mut distances = vec![f64::INFINITY; size];
        let mut cumulative: Vec<f64> = (1..=size).map(|count| count as f64).collect();
        let mut scores = vec![0.0; size * TILE];
        while chosen.len() < self.clusters {
            let candidates: [usize; TILE] = std::array::from_fn(|_| {
                let draw = rng.random::<f64>() * cumulative[size - 1];
                cumulative.partition_point(|&sum| sum <= draw).min(size - 1)
            });
            Tiles::distances(&sample.select_columns(&candidates))
                .score(sample.as_view(), &mut scores);
            let scores = scores.as_chunks::<TILE>().0;
            // A score is minus a squared distance, so the highest sum is the least total distance.
            let mut gains = [0.0; TILE];
            for (scores, distance) in scores.iter().zip(&distances) {
                gains
                    .iter_mut()
                    .zip(scores)
                    .for_each(|(gain, score)| *gain += score.max(-distance));
            }
            let best = highest(&gains).0;
            chosen.push(candidates[best]);
            let mut sum = 0.0;
            for ((scores, distance), cumulative) in
                scores.iter().zip(&mut distances).zip(&mut cumulative)
            {
                *distance = distance.min(-scores[best]);
                sum += *distance;
                *cumulative = sum;
            }
        }
        sample.select_columns(&chosen)
    }
}

/// The mean of each cluster. Empty clusters move to the frames that are furthest from their
/// centres.
fn moved_centres(frames: Frames<'_>, nearest: &[(usize, f64)], clusters: usize) -> DMatrix<f64> {
    let mut centres = DMatrix::zeros(frames.nrows(), clusters);
    let mut counts = vec![0usize; clusters];
    for (t, &(cluster, _)) in nearest.iter().enumerate() {
        counts[cluster] += 1;
        let sums = &mut centres.as_mut_slice()[cluster * frames.nrows()..];
        sums.iter_mut()
            .zip(frame(&frames, t))
            .for_each(|(sum, value)| *sum += value);
    }
    let mut worst_last = Vec::new();
    if counts.contains(&0) {
        worst_last.extend(0..nearest.len());
        worst_last.sort_by(|&a, &b| nearest[a].1.total_cmp(&nearest[b].1));
    }
    for (mut centre, count) in centres.column_iter_mut().zip(counts) {
        if count > 0 {
            centre /= count as f64;
        } else if let Some(t) = worst_last.pop() {
            centre.copy_from(&frames.column(t));
        }
    }
    centres
}

/// A set of centres that maps each frame to the nearest, by Euclidean distance.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(try_from = "crate::stored::Columns", into = "crate::stored::Columns")
)]
pub struct Codebook {
    centres: DMatrix<f64>,
    tiles: Tiles,
}

impl Codebook {
    /// From centres, a column each.
    pub fn new(centres: DMatrix<f64>) -> Result<Self> {
        check::some("dimensions", centres.nrows())?;
        check::some("centres", centres.ncols())?;
        check::means(centres.as_slice())?;
        Ok(Self {
            tiles: Tiles::distances(&centres),
            centres,
        })
    }

    /// The centres, a column each.
    pub fn centres(&self) -> &DMatrix<f64> {
        &self.centres
    }

    /// The number of the nearest centre to each frame.
    pub fn assign<'a>(&self, frames: impl Into<Frames<'a>>) -> Result<Vec<usize>> {
        let frames = frames.into();
        check::frames(frames, self.centres.nrows())?;
        let nearest = self.nearest(frames).into_iter();
        Ok(nearest.map(|(centre, _)| centre).collect())
    }

    /// Each frame's nearest centre, and its squared distance.
    fn nearest(&self, frames: Frames<'_>) -> Vec<(usize, f64)> {
        let count = self.centres.ncols();
        let mut nearest = vec![(0, 0.0); frames.ncols()];
        nearest
            .par_chunks_mut(GRAIN)
            .enumerate()
            .for_each(|(piece, nearest)| {
                let mut scores = Vec::new();
                for (first, block) in blocks(&frames.columns(piece * GRAIN, nearest.len()), count) {
                    scores.resize(block.ncols() * count, 0.0);
                    self.tiles.score(block, &mut scores);
                    for (nearest, scores) in
                        nearest[first..].iter_mut().zip(scores.chunks_exact(count))
                    {
                        let (centre, score) = highest(scores);
                        *nearest = (centre, -score);
                    }
                }
            });
        nearest
    }
}

#[cfg(feature = "serde")]
impl From<Codebook> for crate::stored::Columns {
    fn from(codebook: Codebook) -> Self {
        codebook.centres.into()
    }
}

#[cfg(feature = "serde")]
impl TryFrom<crate::stored::Columns> for Codebook {
    type Error = crate::Error;

    fn try_from(centres: crate::stored::Columns) -> Result<Self> {
        Self::new(centres.try_into()?)
    }
}
