//! Sorts sounds into types: first into too many, which are then merged by sound and by syntax.

use birdsong_hmm::KMeans;
use nalgebra::{DMatrix, DVector};

use crate::error::Result;
use crate::sort::ranking;
use crate::transcribe::metric::{Metric, counts};

/// The principal components of the thumbnails that are kept.
const COMPONENTS: usize = 30;
/// Clustering begins with one cluster for so many sounds, up to a limit.
const SOUNDS_PER_CLUSTER: usize = 8;
const MAX_CLUSTERS: usize = 100;
const SHRINKAGE: f64 = 0.5;
/// Two clusters are one type if their means are within this many spreads...
const MERGE_SPREADS: f64 = 1.8;
/// ...or this many more, if the same types come before both and after both.
const SYNTAX_SPREADS: f64 = 0.5;
/// A stray must be this far from its type, or the background would learn the type itself.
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

    /// A cluster for each sound, out of many more than there are types.
    pub fn split(&self) -> Result<Vec<usize>> {
        let clusters = (self.points.ncols() / SOUNDS_PER_CLUSTER).clamp(1, MAX_CLUSTERS);
        Ok(KMeans::new(clusters)
            .fit(&self.points)?
            .assign(&self.points)?)
    }

    /// Merges the nearest two clusters until all are distinct. Returns each sound's type.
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

    /// For each sound, whether it is no noise. Noise shares no bout with a type that `is_loud`, or
    /// is a stray: alone, unlike its type, and of a type that is usually sung in bouts.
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

    fn nearest_pair(&self, types: &[usize], metric: &Metric) -> Option<(usize, usize)> {
        let means = &metric.whitening * &metric.means;
        let after = self.successors(types, means.ncols());
        let (before, mut nearest, mut least) = (after.transpose(), None, 1.0);
        for (a, b) in (0..means.ncols()).flat_map(|b| (0..b).map(move |a| (a, b))) {
            // The tighter cluster counts, so that a loose one does not swallow its neighbours.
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

    /// A column for each type, with how often each type follows it. The last type is a pause.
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

/// The overlap, from 0 to 1, of the neighbours of two types, were they one type.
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
