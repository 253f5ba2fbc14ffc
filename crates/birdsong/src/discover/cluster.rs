//! Groups sounds into types. K-means makes too many clusters, which are then merged if they sound
//! alike, and more readily if they have the same place in the song.

use birdsong_hmm::KMeans;
use nalgebra::{DMatrix, DVector};

use crate::error::Result;
use crate::sort::ranking;
use crate::transcribe::metric::{Metric, counts};

/// How many principal components of the thumbnails are kept.
const COMPONENTS: usize = 30;
/// K-means gets one cluster for this many sounds, up to `MAX_CLUSTERS`.
const SOUNDS_PER_CLUSTER: usize = 8;
const MAX_CLUSTERS: usize = 100;
/// The regularisation of the covariance in [`Metric::fit`].
const SHRINKAGE: f64 = 0.5;
/// Two clusters are merged if their means are within this many spreads. A spread is the median
/// distance of a cluster's sounds from its mean.
const MERGE_SPREADS: f64 = 1.8;
/// The limit grows by up to this many spreads if the same types precede and follow both clusters.
const SYNTAX_SPREADS: f64 = 0.5;
/// An isolated sound counts as noise only if it is this many spreads from its type's mean.
/// Otherwise the background model would learn the type itself.
const STRAY_SPREADS: f64 = 1.25;

/// Sounds in the order in which they were sung.
pub(super) struct Sequence {
    /// A column for each sound.
    points: DMatrix<f64>,
    /// Whether each sound follows the one before it without a pause.
    follows: Vec<bool>,
}

impl Sequence {
    pub fn new(mut thumbnails: DMatrix<f64>, follows: Vec<bool>) -> Self {
        let mean = thumbnails.column_mean();
        thumbnails
            .column_iter_mut()
            .for_each(|mut point| point -= &mean);
        let axes = (&thumbnails * thumbnails.transpose()).symmetric_eigen();
        let mut order = ranking(axes.eigenvalues.as_slice());
        order.truncate(COMPONENTS);
        Self {
            points: axes.eigenvectors.select_columns(&order).transpose() * thumbnails,
            follows,
        }
    }

    /// Assigns each sound to one of many more clusters than there are types.
    pub fn split(&self) -> Result<Vec<usize>> {
        let clusters = (self.points.ncols() / SOUNDS_PER_CLUSTER).clamp(1, MAX_CLUSTERS);
        Ok(KMeans::new(clusters)
            .fit(&self.points)?
            .assign(&self.points)?)
    }

    /// Merges the nearest two clusters until all are distinct. Returns each sound's type, and the
    /// metric fitted to those types.
    pub fn merge(&self, mut types: Vec<usize>) -> Result<(Vec<usize>, Metric)> {
        loop {
            renumber(&mut types);
            // Each merge shows more of how a type varies, so the metric is fitted anew.
            let metric = Metric::fit(&self.points, &types, SHRINKAGE)?;
            let Some((kept, merged)) = self.nearest_pair(&types, &metric) else {
                return Ok((types, metric));
            };
            for class in types.iter_mut().filter(|class| **class == merged) {
                *class = kept;
            }
        }
    }

    /// For each sound, whether it is song. A sound is noise if no type in its bout `is_loud`. It is
    /// also noise if it is isolated, far from its type's mean, and of a type that is usually sung
    /// in bouts.
    pub fn are_song(
        &self,
        types: &[usize],
        metric: &Metric,
        is_loud: impl Fn(usize) -> bool,
    ) -> Vec<bool> {
        let mut follows = self.follows.iter().skip(1);
        let bouts = Vec::from_iter(types.chunk_by(|_, _| follows.next() == Some(&true)));
        let counts = counts(types);
        let (mut alone, mut are_song) = (vec![0; counts.len()], Vec::new());
        for bout in &bouts {
            alone[bout[0]] += usize::from(bout.len() == 1);
        }
        for bout in bouts {
            let (first, class) = (are_song.len(), bout[0]);
            let distance = (&metric.whitening
                * (self.points.column(first) - metric.means.column(class)))
            .norm();
            let is_stray = bout.len() == 1
                && 2 * alone[class] < counts[class]
                && distance > STRAY_SPREADS * metric.spreads[class];
            are_song.resize(
                first + bout.len(),
                !is_stray && bout.iter().any(|&class| is_loud(class)),
            );
        }
        are_song
    }

    /// The two types that are furthest within the limit for merging, if any are within it.
    fn nearest_pair(&self, types: &[usize], metric: &Metric) -> Option<(usize, usize)> {
        let means = &metric.whitening * &metric.means;
        let after = self.successors(types, means.ncols());
        let (before, mut nearest, mut least) = (after.transpose(), None, 1.0);
        for (a, b) in (0..means.ncols()).flat_map(|b| (0..b).map(move |a| (a, b))) {
            // Use the tighter cluster's spread, so that a loose cluster does not absorb its
            // neighbours.
            let spread = (metric.spreads[a].min(metric.spreads[b]) * metric.spread).sqrt();
            let distance = means.column(a).metric_distance(&means.column(b)) / spread;
            if distance < least * (MERGE_SPREADS + SYNTAX_SPREADS) {
                let alike = shared_context(&before, a, b).min(shared_context(&after, a, b));
                let share_of_limit = distance / (MERGE_SPREADS + SYNTAX_SPREADS * alike);
                if share_of_limit < least {
                    (nearest, least) = (Some((a, b)), share_of_limit);
                }
            }
        }
        nearest
    }

    /// Counts of transitions, from the type of each column to the type of each row. The last type,
    /// `pause`, stands for a pause.
    fn successors(&self, types: &[usize], pause: usize) -> DMatrix<f64> {
        let (mut successors, mut last) = (DMatrix::zeros(pause + 1, pause + 1), pause);
        for (&class, &follows) in types.iter().zip(&self.follows) {
            if !follows {
                successors[(pause, last)] += 1.0;
                last = pause;
            }
            successors[(class, last)] += 1.0;
            last = class;
        }
        successors[(pause, last)] += 1.0;
        successors
    }
}

/// The overlap, from 0 to 1, between the distributions of the neighbours of types `a` and `b`. As
/// neighbours, the two count as one type.
fn shared_context(neighbours: &DMatrix<f64>, a: usize, b: usize) -> f64 {
    let [first, second] = [a, b].map(|class| {
        let mut shares: DVector<f64> = neighbours.column(class) / neighbours.column(class).sum();
        shares[a] += std::mem::take(&mut shares[b]);
        shares
    });
    first.inf(&second).sum()
}

/// Numbers the types from zero, with no number left out.
fn renumber(types: &mut [usize]) {
    let counts = counts(types);
    let used = Vec::from_iter((0..counts.len()).filter(|&class| counts[class] > 0));
    for class in types {
        *class = used.partition_point(|lower| lower < class);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rng::Rng;

    /// The number of types in songs of four sounds, where sounds 1 and 2 are near each other.
    fn types_in(songs: [[usize; 4]; 2]) -> usize {
        let (mut rng, sung) = (Rng::new(0), songs.concat().repeat(60));
        let place = |class: usize| [-60.0, 0.0, 14.0, 60.0, 120.0][class];
        let value = |row: usize, sound: usize| {
            f64::from(rng.around(2.0)) + if row == 0 { place(sung[sound]) } else { 0.0 }
        };
        let follows = (0..sung.len()).map(|sound| sound % 4 > 0).collect();
        let sequence = Sequence::new(DMatrix::from_fn(12, sung.len(), value), follows);
        counts(&sequence.merge(sung).unwrap().0).len()
    }

    #[test]
    fn near_clusters_are_one_type_only_if_they_have_one_place_in_the_song() {
        assert_eq!(types_in([[0, 1, 3, 4], [0, 2, 3, 4]]), 4);
        assert_eq!(types_in([[0, 1, 3, 4], [0, 3, 2, 4]]), 5);
    }
}
