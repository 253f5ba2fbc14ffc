//! DTW and edit distance, on short and on long random walks.

mod common;

use birdsong_stringmatch::dtw::{self, Constraint, squared};
use birdsong_stringmatch::edit::{self, Levenshtein};
use criterion::{Criterion, criterion_group, criterion_main};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

fn random_walk(length: usize, rng: &mut ChaCha8Rng) -> Vec<f64> {
    let step = |level: &mut f64, _| {
        *level += rng.random_range(-1.0..1.0);
        Some(*level)
    };
    (0..length).scan(0.0, step).collect()
}

fn stringmatch(criterion: &mut Criterion) {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for length in [50, 1000] {
        let walks = Vec::from_iter((0..32).map(|_| random_walk(length, &mut rng)));
        let (first, second, joined) = (&walks[0], &walks[1], walks[1..9].concat());
        let [from, to] =
            [first, second].map(|walk| Vec::from_iter(walk.iter().map(|&level| level as i32)));
        let (free, band) = (Constraint::Unconstrained, Constraint::Band(length / 20));

        let mut group = criterion.benchmark_group(format!("stringmatch/{length}"));
        group.bench_function("dtw_distance", |b| {
            b.iter(|| dtw::distance(first, second, free, squared).unwrap())
        });
        group.bench_function("dtw_align", |b| {
            b.iter(|| dtw::align(first, second, free, squared).unwrap())
        });
        group.bench_function("dtw_search", |b| {
            b.iter(|| dtw::search(first, &joined, Constraint::FactorOfTwo, squared).unwrap())
        });
        group.bench_function("dtw_distance_matrix", |b| {
            b.iter(|| dtw::distance_matrix(&walks, band, squared).unwrap())
        });
        group.bench_function("dtw_nearest", |b| {
            b.iter(|| dtw::nearest(first, &walks[1..], 1, band).unwrap())
        });
        group.bench_function("edit_trace", |b| {
            b.iter(|| edit::trace(&from, &to, &Levenshtein).unwrap())
        });
        group.finish();
    }
}

criterion_group! { name = benches; config = common::quick(); targets = stringmatch }
criterion_main!(benches);
