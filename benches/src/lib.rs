//! What the benchmarks share.

use std::hint::black_box;

use birdsong_duration::cost::processor_seconds;

/// The least processor time of several runs on this thread, in seconds, and the last result.
pub fn least_time<T, X>(
    runs: usize,
    mut work: impl FnMut() -> Result<T, X>,
) -> Result<(f64, T), X> {
    let mut run = || {
        let start = processor_seconds();
        let result = black_box(work()?);
        Ok((processor_seconds() - start, result))
    };
    (1..runs).try_fold(run()?, |(least, _), _| {
        run().map(|(seconds, result)| (seconds.min(least), result))
    })
}

/// Keeps all parallel work on this thread.
pub fn use_one_thread() -> Result<(), rayon::ThreadPoolBuildError> {
    rayon::ThreadPoolBuilder::new()
        .num_threads(1)
        .use_current_thread()
        .build_global()
}
