//! Models and data that several tests use.

use birdsong_hmm::nalgebra::DMatrix;
use birdsong_hmm::*;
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
    // An update that falls is undone and not recorded, so only `stop` shows it.
    assert_ne!(report.stop, Stop::LikelihoodFell, "{report:?}");
    assert!(report.objectives.len() >= 2);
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

/// Two states that each last about 10 or 20 frames.
pub fn sticky() -> Topology {
    Topology::from_rows(&[0.5, 0.5], &[[0.95, 0.05], [0.1, 0.9]]).unwrap()
}

/// Settings that fit from the given model alone.
pub fn from_here() -> Fitting {
    Fitting {
        starts: 0,
        ..Fitting::default()
    }
}

pub fn few_starts() -> Fitting {
    Fitting {
        starts: 6,
        ..Fitting::default()
    }
}

pub fn poisson<const N: usize>(rates: [f64; N]) -> Univariate {
    Univariate::from_distributions(rates.map(|rate| Distribution::Poisson { rate })).unwrap()
}

/// Checks the gradient against finite differences of the likelihood itself, and returns its largest entry.
#[track_caller]
pub fn checked_gradient<D: Dynamics, E: Trainable + Parameters>(
    model: &Model<D, E>,
    data: &[DMatrix<f64>],
) -> f64 {
    let likelihood = model.likelihood(data).unwrap();
    let point = likelihood.point();
    let (height, slopes) = likelihood.gradient(&point).unwrap();
    let each = data
        .iter()
        .map(|frames| model.log_likelihood(frames).unwrap());
    assert_close(height, each.sum(), 1e-12);
    for (index, &slope) in slopes.iter().enumerate() {
        let at = |step: f64| {
            let mut point = point.clone();
            point[index] += step;
            likelihood.value(&point).unwrap()
        };
        assert_close(slope, (at(1e-5) - at(-1e-5)) / 2e-5, 1e-6);
    }
    slopes.iter().fold(0.0, |most, slope| slope.abs().max(most))
}

/// A 2 × 2 matrix, row by row.
pub fn square(values: [f64; 4]) -> DMatrix<f64> {
    DMatrix::from_row_slice(2, 2, &values)
}

/// The emissions of an ergodic model that is trained to convergence.
pub fn trained<E: Trainable + Clone>(emissions: E, frames: &DMatrix<f64>, relevance: f64) -> E {
    let mut hmm = Hmm::ergodic(emissions).unwrap();
    let emissions = Update {
        relevance,
        ..Update::default()
    };
    let report = hmm
        .train(
            [frames],
            &Training {
                emissions,
                ..Training::default()
            },
        )
        .unwrap();
    assert_eq!(report.stop, Stop::Converged);
    hmm.into_parts().1
}

/// A fully connected topology, many of whose transitions are `tiny`, with few ways in and out.
pub fn barely_mixing(rng: &mut Rng, size: usize, tiny: f64) -> Topology {
    let mut builder = Topology::builder();
    let states: Vec<StateId> = (0..size)
        .map(|emission| builder.emitting(emission))
        .collect();
    builder.arc(StateId::START, states[0], 1.0);
    builder.arc(states[size - 1], StateId::END, 0.5);
    for &from in &states {
        let mut weights: Vec<f64> = (0..size)
            .map(|_| if rng.random() { tiny } else { 1.0 })
            .collect();
        weights[0] = 1.0;
        let total = weights.iter().sum::<f64>() * if from == states[size - 1] { 2.0 } else { 1.0 };
        for (&to, weight) in states.iter().zip(weights) {
            builder.arc(from, to, weight / total);
        }
    }
    builder.build().unwrap()
}

/// An ergodic model of any emissions. Its one type spares compiling `fit` again for each kind.
pub fn ergodic(emissions: impl Into<Factor>) -> Hmm<Factor> {
    Hmm::ergodic(emissions.into()).unwrap()
}
