//! Clusters points without knowing the number of clusters: Ward's hierarchical clustering, cut
//! where the mean silhouette is highest.

use nalgebra::DMatrix;

use crate::rng::Rng;
use crate::sort::{ranking, sort_by_key};

/// The most clusters that are looked for.
const MAX_CLUSTERS: usize = 500;
/// If no split has a mean silhouette over this, all points form one cluster.
const MIN_SILHOUETTE: f64 = 0.1;
const POWER_ITERATIONS: usize = 12;

/// Each point's cluster and silhouette. Clusters are numbered from the largest down.
#[derive(Debug)]
pub(crate) struct Partition {
    pub clusters: Vec<usize>,
    /// From 1, for a point at the centre of its cluster, to −1, for one within another cluster. It
    /// is 0 for a point that is alone in its cluster.
    pub silhouettes: Vec<f64>,
}

/// The coordinates of the columns on up to `count` of their principal axes, by subspace iteration.
pub(crate) fn principal_components(mut points: DMatrix<f32>, count: usize) -> DMatrix<f32> {
    let mean = points.column_mean();
    (points.column_iter_mut()).for_each(|mut point| point -= &mean);
    // Iterating on twice as many axes makes the wanted ones converge sooner.
    let (width, mut rng) = ((2 * count).min(points.nrows()), Rng::new(0));
    let mut axes = DMatrix::from_fn(points.nrows(), width, |_, _| rng.around(1.0));
    for _ in 0..POWER_ITERATIONS {
        axes = (&points * (axes.transpose() * &points).transpose())
            .qr()
            .q();
    }
    let within = (axes.transpose() * points).cast::<f64>();
    let eigen = (&within * within.transpose()).symmetric_eigen();
    let mut order = ranking(eigen.eigenvalues.as_slice());
    order.truncate(count);
    (eigen.eigenvectors.select_columns(&order).transpose() * within).cast()
}

/// Clusters the columns, of which there must be at least one, into `count` clusters, or else into
/// the number with the highest mean silhouette. Memory grows with the square of the number of
/// points.
pub(crate) fn ward(points: &DMatrix<f32>, count: Option<usize>) -> Partition {
    let size = points.ncols();
    let distance =
        |one: usize, other: usize| points.column(one).metric_distance(&points.column(other));
    let pairs = (0..size).flat_map(|one| (one + 1..size).map(move |other| (one, other)));
    let mut distances = Vec::from_iter(pairs.map(|(one, other)| distance(one, other)));
    let tree = kodama::linkage(&mut distances, size, kodama::Method::Ward);
    drop(distances);

    // The tree numbers the points first, and then the cluster that each step makes.
    let mut nodes = Vec::from_iter(0..size);
    let mut steps = (size..).zip(tree.steps());
    let most = count.unwrap_or((size / 2).min(MAX_CLUSTERS)).clamp(1, size);
    let join = |nodes: &mut [usize], (made, step): (usize, &kodama::Step<f32>)| {
        let is_joined = |node: &&mut usize| [step.cluster1, step.cluster2].contains(node);
        nodes
            .iter_mut()
            .filter(is_joined)
            .for_each(|node| *node = made);
    };
    (steps.by_ref().take(size - most)).for_each(|step| join(&mut nodes, step));

    let mut clusters = Vec::<Cluster>::new();
    for (point, &node) in nodes.iter().enumerate() {
        let known = clusters.iter().position(|cluster| cluster.node == node);
        let index = known.unwrap_or_else(|| {
            let (members, sums) = (Vec::new(), vec![0.0; size]);
            clusters.push(Cluster {
                node,
                members,
                sums,
            });
            clusters.len() - 1
        });
        clusters[index].members.push(point);
        (0..size).for_each(|other| clusters[index].sums[other] += distance(point, other));
    }
    let mut best = partition(&clusters, size);
    for (made, step) in steps.filter(|_| count.is_none()) {
        let is_joined =
            |cluster: &mut Cluster| [step.cluster1, step.cluster2].contains(&cluster.node);
        let joined = clusters.extract_if(.., is_joined).reduce(Cluster::with);
        clusters.extend(joined.map(|cluster| Cluster {
            node: made,
            ..cluster
        }));
        let next = partition(&clusters, size);
        let to_beat = if clusters.len() == 1 {
            MIN_SILHOUETTE
        } else {
            next.mean()
        };
        if to_beat >= best.mean() {
            best = next;
        }
    }
    best
}

struct Cluster {
    node: usize,
    members: Vec<usize>,
    /// For every point, the sum of its distances to the members.
    sums: Vec<f32>,
}

impl Cluster {
    fn with(mut self, other: Self) -> Self {
        self.members.extend(other.members);
        (self.sums.iter_mut().zip(other.sums)).for_each(|(sum, more)| *sum += more);
        self
    }
}

impl Partition {
    fn mean(&self) -> f64 {
        self.silhouettes.iter().sum::<f64>() / self.silhouettes.len() as f64
    }
}

fn partition(clusters: &[Cluster], size: usize) -> Partition {
    let mut by_size = Vec::from_iter(clusters);
    sort_by_key(&mut by_size, |one| {
        (size - one.members.len(), one.members.iter().min().copied())
    });
    let (mut numbers, mut silhouettes) = (vec![0; size], vec![0.0; size]);
    for (number, own) in by_size.into_iter().enumerate() {
        for &point in &own.members {
            numbers[point] = number;
            let within = own.sums[point] / (own.members.len() - 1) as f32;
            let others = clusters.iter().filter(|other| other.node != own.node);
            let mean_to = |other: &Cluster| other.sums[point] / other.members.len() as f32;
            let nearest = others.map(mean_to).fold(f32::INFINITY, f32::min);
            let silhouette = (nearest - within) / nearest.max(within);
            // It is undefined for a point on its own, with one cluster, and where all points are equal.
            if silhouette.is_finite() {
                silhouettes[point] = silhouette.into();
            }
        }
    }
    Partition {
        clusters: numbers,
        silhouettes,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_on_a_line_are_found_with_the_silhouettes_worked_by_hand() {
        let points = DMatrix::from_row_slice(1, 7, &[10.0, 0.0, 11.0, 1.0, 12.0, 30.0, 31.0]);
        let found = ward(&points, None);
        assert_eq!(found.clusters, [0, 1, 0, 1, 0, 2, 2]);
        let expected = [(9.5 - 1.5) / 9.5, (11.0 - 1.0) / 11.0];
        approx::assert_abs_diff_eq!(found.silhouettes[..2], expected[..], epsilon = 1e-6);
        assert_eq!(ward(&points, Some(2)).clusters, [0, 0, 0, 0, 0, 1, 1]);
    }

    #[test]
    fn points_without_structure_are_one_cluster() {
        let mut rng = Rng::new(0);
        let cloud = DMatrix::from_fn(60, 40, |_, _| rng.around(1.0));
        for points in [cloud, DMatrix::zeros(3, 9), DMatrix::zeros(3, 1)] {
            let found = ward(&points, None);
            assert!(found.clusters.iter().all(|&cluster| cluster == 0));
        }
    }

    #[test]
    fn the_components_have_the_largest_singular_values() {
        let mut rng = Rng::new(0);
        let points = DMatrix::from_fn(40, 30, |row, _| 5.0 + rng.around(0.8f32.powi(row as i32)));
        let mean = points.column_mean();
        let centred = points.map_with_location(|row, _, value| value - mean[row]);
        let (expected, found) = (centred.singular_values(), principal_components(points, 3));
        for (component, expected) in found.row_iter().zip(&expected) {
            approx::assert_relative_eq!(component.norm(), *expected, max_relative = 1e-3);
        }
    }
}
