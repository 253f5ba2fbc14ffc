//! Draws the confusions and the DET curve of an experiment.

use std::path::Path;

use birdsong::evaluation::Trials;
use birdsong::plot::{Axis, Chart, Result, Series};

/// Writes `confusions.png` and `det.png` into `folder`.
pub fn plot(trials: &Trials, folder: impl AsRef<Path>) -> Result<()> {
    let axis = |label| Axis::categories(label, &trials.classes);
    let confusions = trials.confusions().map(|count| count as f64);
    Chart::heat_map(
        &confusions,
        axis("Identified as"),
        axis("True class"),
        "Recordings",
    )
    .save(folder.as_ref().join("confusions.png"))?;

    let curve = Series::line(
        trials
            .det_curve()
            .into_iter()
            .map(|point| (point.false_alarms, point.misses)),
    );
    let mut det =
        Chart::new(Axis::probit("False alarms (%)"), Axis::probit("Misses (%)")).series(curve);
    if let Some(rate) = trials.equal_error_rate() {
        det = det.series(Series::dots([(rate, rate)]).named(format!("EER {:.1}%", 100.0 * rate)));
    }
    det.save(folder.as_ref().join("det.png"))
}
