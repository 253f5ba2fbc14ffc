//! How a label's precision and recall depend on the threshold.

use birdsong::plot::{Axis, Chart, Figure, Series};
use birdsong::survey::Precision;

/// Draws the curves, with lines at the report's `threshold` and at the one that gives the `wanted`
/// precision. `None` if no verdicts were sampled at random.
pub fn figure(
    label: &str,
    precision: &Precision,
    threshold: f64,
    wanted: Option<f64>,
) -> Option<Figure> {
    let curve = Some(&precision.curve)
        .filter(|curve| !curve.is_empty())?
        .iter();
    let upright = |score: f64, name: String| {
        Series::line([(score, 0.0), (score, 1.0)])
            .dashed()
            .named(name)
    };
    let mut chart = Chart::new(
        Axis::linear("Threshold"),
        Axis::linear("Estimate from the verdicts"),
    )
    .y_range(-0.02..=1.02)
    .series(
        Series::line(
            curve
                .clone()
                .map(|point| (point.threshold, point.precision)),
        )
        .named("precision"),
    );
    if precision.recall.is_some() {
        let recalls = curve.filter_map(|point| Some((point.threshold, point.recall?)));
        chart = chart.series(Series::line(recalls).named("recall of the listed calls"));
    }
    chart = chart.series(upright(threshold, "this report".into()));
    if let Some((wanted, point)) =
        wanted.and_then(|wanted| Some((wanted, precision.threshold_for(wanted)?)))
    {
        chart = chart.series(upright(point.threshold, format!("precision {wanted}")));
    }
    Some(Figure::stack([chart]).title(label))
}
