//! Counts against enumeration, the SVM against its optimality conditions, and training against
//! the models that made its data.

mod classifier;
mod lattice;
mod notes;
mod svm;

use std::collections::BTreeMap;

use approx::assert_relative_eq;
use birdsong_ngram::{Counts, Ngram};
use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config {
        cases: 200,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..Config::default()
    }
}

/// Holds `counts` to the weighted mean of the n-grams of every path.
fn assert_mean_counts(counts: &Counts, paths: &[(Vec<u32>, f64)], max_order: usize) {
    let total: f64 = paths.iter().map(|path| path.1).sum();
    let mut expected: BTreeMap<&[u32], f64> = BTreeMap::new();
    for (symbols, weight) in paths {
        for window in (1..=max_order).flat_map(|order| symbols.windows(order)) {
            *expected.entry(window).or_default() += weight / total;
        }
    }
    assert_relative_eq!(
        counts.iter().map(|entry| entry.1).sum::<f64>(),
        expected.values().sum(),
        epsilon = 1e-10
    );
    for (symbols, count) in expected {
        assert_relative_eq!(
            counts.get(Ngram::new(symbols).unwrap()),
            count,
            epsilon = 1e-10
        );
    }
}
