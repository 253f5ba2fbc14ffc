//! Models and data that several tests use.

use birdsong_hmm::nalgebra::DMatrix;
use birdsong_hmm::{Categorical, DiagonalGaussians, Hmm, StateId, Topology, TrainingReport};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

pub type Rng = Xoshiro256PlusPlus;

pub fn rng(seed: u64) -> Rng {
    Rng::seed_from_u64(seed)
}

pub fn row(values: &[f64]) -> DMatrix<f64> {
    DMatrix::from_row_slice(1, values.len(), values)
}

pub fn unit_gaussians(means: &[f64]) -> DiagonalGaussians {
    DiagonalGaussians::new(row(means), row(means).map(|_| 1.0)).unwrap()
}

pub fn states(indices: &[usize]) -> Vec<StateId> {
    indices.iter().copied().map(StateId::new).collect()
}

/// Section 2.6.3 of the thesis: rainy and sunny days, on which one to three ice-creams are sold.
pub fn weather() -> Hmm<Categorical> {
    let topology = Topology::from_rows(&[0.4, 0.6], &[[0.7, 0.3], [0.2, 0.8]]).unwrap();
    Hmm::new(
        topology,
        Categorical::new(&[[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]]).unwrap(),
    )
    .unwrap()
}

/// Log-likelihoods that lie up to `spread` nats apart.
pub fn random_scores(
    rng: &mut Rng,
    topology: &Topology,
    frames: usize,
    spread: f64,
) -> DMatrix<f64> {
    DMatrix::from_fn(topology.emission_count(), frames, |_, _| {
        spread * rng.random_range(-0.9..0.1)
    })
}

/// Emitting and null states in any order, with ties, parallel arcs, and tiny and zero probabilities.
pub fn random_topology(rng: &mut Rng, size: usize, density: f64) -> Topology {
    let mut builder = Topology::builder();
    let tied = rng.random();
    let (mut emitting, mut nulls) = (Vec::new(), Vec::new());
    for index in 0..size {
        if index > 0 && rng.random_bool(0.3) {
            nulls.push(builder.null());
        } else {
            emitting.push(builder.emitting(if tied {
                rng.random_range(0..3)
            } else {
                emitting.len()
            }));
        }
    }
    nulls.shuffle(rng);
    nulls.insert(0, StateId::START);
    let sources = [emitting.clone(), nulls.clone()].concat();
    if rng.random() {
        nulls.push(StateId::END);
    }
    for from in sources {
        let later = nulls
            .iter()
            .position(|&null| null == from)
            .map_or(1, |rank| rank + 1);
        let mut targets = [&emitting, &nulls[later..]].concat();
        let certain = targets[rng.random_range(0..targets.len())];
        targets.retain(|&to| {
            rng.random_bool(if to.index().abs_diff(from.index()) <= 1 {
                0.7
            } else {
                density
            })
        });
        let mut weights: Vec<f64> = targets
            .iter()
            .map(|_| [0.0, 1e-200, 1.0][rng.random_range(0..12).min(2)] * rng.random::<f64>())
            .collect();
        targets.push(certain);
        weights.push(0.5);
        let total: f64 = weights.iter().sum();
        for (to, weight) in targets.into_iter().zip(weights) {
            builder.arc(from, to, weight / total);
        }
    }
    builder.build().unwrap()
}

#[track_caller]
pub fn assert_close(found: f64, expected: f64, tolerance: f64) {
    let close = found == expected
        || (expected.is_finite()
            && (found - expected).abs() <= tolerance * expected.abs().max(1.0));
    assert!(close, "found {found}, expected {expected}");
}

#[track_caller]
pub fn assert_all_close(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    for (&found, &expected) in found.iter().zip(expected) {
        assert_close(found, expected, tolerance);
    }
}

#[track_caller]
pub fn assert_never_falls(report: &TrainingReport) {
    assert!(report.log_likelihoods.len() >= 2);
    for pair in report.objectives.windows(2) {
        assert!(
            pair[1] >= pair[0] - 1e-9 * pair[0].abs().max(1.0),
            "{report:?}"
        );
    }
}

pub fn with_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build()
        .unwrap()
        .install(work)
}
