//! The settings that the criterion benchmarks share.

use std::time::Duration;

use criterion::Criterion;

/// Ten samples in under a second for each benchmark.
pub fn quick() -> Criterion {
    Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_millis(600))
}
