//! Draws a bird's syllable types and the order in which it sings them.

use std::f64::consts::PI;

use birdsong::FrontEnd;
use birdsong::events::{SyllableType, Syntax};
use birdsong::plot::{Axis, Chart, Figure, Result, Series};

use crate::print::counted;

/// The silence between two examples.
const GAP_SECONDS: f64 = 0.03;
/// The most charts in one figure, which is also a whole number of rows.
const TYPES_PER_FIGURE: usize = 60;
/// A rarer transition is left out of the diagram.
const MIN_PROBABILITY: f64 = 0.05;
const COLOURS: usize = 12;

/// A spectrogram for each type, with its examples side by side. There must be a type.
pub fn catalogue(types: &[SyllableType], band: FrontEnd) -> Result<Figure> {
    let chart = |found: &SyllableType| {
        let samples = found
            .examples
            .join(&vec![0.0; band.samples_in(GAP_SECONDS)][..]);
        let title = format!(
            "{}: {} of {:.0} ms",
            found.label,
            counted(found.count, "sound"),
            1e3 * found.seconds
        );
        let chart = Chart::spectrogram(&samples, band.sample_rate(), 0.0)?;
        Ok(chart.y_range(0.0..=band.high_hz()).title(title))
    };
    let charts: Vec<Chart> = types.iter().map(chart).collect::<Result<_>>()?;
    let figures = charts
        .chunks(TYPES_PER_FIGURE)
        .map(|charts| Figure::grid(charts.to_vec(), 3));
    Ok(figures
        .reduce(Figure::above)
        .unwrap_or_else(|| Figure::stack([])))
}

/// The transitions as arrows and as a table, and the lengths of each type.
pub fn syntax(syntax: &Syntax) -> Figure {
    let labels = || syntax.types.iter().map(|usage| usage.label.as_str());
    let axis = |title, last| Axis::categories(title, labels().chain([last]));
    let probabilities = syntax.probabilities();
    let (to, from) = (axis("To", "(end)"), axis("From", "(start)"));
    let table = Chart::heat_map(&probabilities, to, from, "Probability");

    let heights = Axis::mirrored("Probability").range(-1.1..=1.1);
    let mut diagram = Chart::new(axis("", "(pause)"), heights)
        .title("Transitions: rightwards above, and leftwards below");
    for from in 0..probabilities.nrows() {
        for (to, &probability) in probabilities.row(from).iter().enumerate() {
            if probability >= MIN_PROBABILITY {
                let points = arrow(from as f64, to as f64, probability, probabilities.nrows());
                diagram = diagram.series(Series::line(points).colour(from % COLOURS));
            }
        }
        diagram = diagram.series(Series::dots([(from as f64, 0.0)]).colour(from % COLOURS));
    }
    Figure::stack([diagram]).above(Figure::grid([table, lengths(syntax)], 2))
}

/// An arch from one place to another, as high as `probability`, with an arrowhead at its top.
fn arrow(from: f64, to: f64, probability: f64, places: usize) -> Vec<(f64, f64)> {
    let direction = if to < from { -1.0 } else { 1.0 };
    let height = direction * probability;
    let point = |step: u8| {
        let angle = PI * f64::from(step) / 48.0;
        // A repeat is a loop.
        let bulge = if from == to {
            -0.15 * (2.0 * angle).sin()
        } else {
            0.0
        };
        (
            from + (to - from) * (1.0 - angle.cos()) / 2.0 + bulge,
            height * angle.sin(),
        )
    };
    let top = from.midpoint(to);
    let back = top - direction * 0.008 * places as f64;
    let head = [
        (f64::NAN, f64::NAN),
        (back, height + 0.05),
        (top, height),
        (back, height - 0.05),
    ];
    (0..=48).map(point).chain(head).collect()
}

/// Each type's lengths as a row of percentiles, which crowd where most of its sounds are.
fn lengths(syntax: &Syntax) -> Chart {
    let types = Axis::categories("", syntax.types.iter().map(|usage| usage.label.as_str()));
    let chart = Chart::new(
        Axis::linear("Length (ms), at every fifth percentile"),
        types,
    );
    syntax
        .types
        .iter()
        .enumerate()
        .fold(chart, |chart, (row, usage)| {
            let percentiles =
                (1..20).filter_map(|step| usage.seconds.quantile(f64::from(step) / 20.0));
            let points = percentiles.map(|seconds| (1e3 * seconds, row as f64));
            chart.series(Series::line_with_dots(points).colour(row % COLOURS))
        })
}
