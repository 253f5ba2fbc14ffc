//! Inference and Baum-Welch training for a small and a large ergodic Gaussian HMM.

mod common;

use birdsong_hmm::{DiagonalGaussians, Hmm, Topology, Training};
use criterion::{Criterion, criterion_group, criterion_main};
use nalgebra::DMatrix;

fn hmm(criterion: &mut Criterion) {
    for (states, dimensions, length) in [(3, 1, 200), (32, 13, 10_000)] {
        let means = DMatrix::from_fn(dimensions, states, |row, state| {
            2.0 * (((row + 1) * state) as f64).sin()
        });
        let variances = DMatrix::from_element(dimensions, states, 1.0);
        let emissions = DiagonalGaussians::new(means, variances).unwrap();
        let model = Hmm::new(Topology::ergodic(0..states).unwrap(), emissions).unwrap();
        let (frames, _) = model.sample(length, 1).unwrap();
        assert_eq!(frames.ncols(), length);
        let training = Training {
            max_iterations: 3,
            ..Training::default()
        };

        let mut group = criterion.benchmark_group(format!("hmm/{states}x{length}"));
        group.bench_function("log_likelihood", |b| {
            b.iter(|| model.log_likelihood(&frames).unwrap())
        });
        group.bench_function("viterbi", |b| b.iter(|| model.viterbi(&frames).unwrap()));
        group.bench_function("posteriors", |b| {
            b.iter(|| model.posteriors(&frames).unwrap())
        });
        group.bench_function("train", |b| {
            b.iter(|| model.clone().train([&frames], &training).unwrap())
        });
        group.finish();
    }
}

criterion_group! { name = benches; config = common::quick(); targets = hmm }
criterion_main!(benches);
