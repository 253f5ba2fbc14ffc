//! The uncertainty of a share that was counted in a sample.

/// The normal quantile of a 95% interval.
const Z: f64 = 1.959_963_984_540_054;

/// Wilson's 95% interval for a `share` of `count` independent draws, which may be infinitely many.
pub(crate) fn wilson_interval(share: f64, count: f64) -> (f64, f64) {
    let spread = Z * Z / count;
    let half = (spread * share * (1.0 - share) + spread * spread / 4.0).sqrt();
    let end = |side: f64| (share + spread / 2.0 + side * half) / (1.0 + spread);
    (end(-1.0).min(share), end(1.0).max(share))
}
