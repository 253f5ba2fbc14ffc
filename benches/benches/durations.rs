//! Ferguson against CSDM, on the segment kernels and as plain topologies.

mod common;

use birdsong_duration::Family;
use birdsong_duration::cost::{Job, Workload};
use criterion::{BenchmarkId, Criterion, criterion_group, criterion_main};

fn durations(criterion: &mut Criterion) {
    for job in Job::ALL {
        let mut group = criterion.benchmark_group(format!("{job:?}").to_lowercase());
        for (mean, family) in [10.0, 50.0, 400.0]
            .into_iter()
            .flat_map(|mean| Family::ALL.map(|family| (mean, family)))
        {
            let workload = Workload::new(family, mean, 0.1 * mean).unwrap();
            let id = |way: &str| BenchmarkId::new(format!("{way}/{}", family.name()), mean);
            group.bench_function(id("kernels"), |bencher| {
                bencher.iter(|| workload.run_kernels(job).unwrap())
            });
            group.bench_function(id("topology"), |bencher| {
                bencher.iter(|| workload.run_topology(job).unwrap())
            });
        }
        group.finish();
    }
}

criterion_group! { name = benches; config = common::quick(); targets = durations }
criterion_main!(benches);
