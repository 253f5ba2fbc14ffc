//! What is drawn within a chart's axes: series and labelled spans.

use std::collections::{BTreeSet, HashMap};

use tiny_skia::Color;

use crate::axis::Area;
use crate::canvas::{Anchor, Canvas, Point, Text};
use crate::colours::{faded, grey, numbered};
use crate::series::Shape;
use crate::{Chart, Series};

const LINE_WIDTH: f32 = 3.0;
const SPAN_TEXT_SIZE: f32 = 22.0;
/// Rows that span labels may take up before the rest are left out.
const LABEL_ROWS: usize = 3;

/// The colours of one figure.
#[derive(Debug)]
pub(crate) struct Colours<'a>(HashMap<&'a str, usize>);

impl<'a> Colours<'a> {
    /// Series get colours in their order. Span labels get them in alphabetical order, so that
    /// recordings with the same labels look alike.
    pub fn of(charts: &'a [Chart]) -> Self {
        let series = charts
            .iter()
            .flat_map(|chart| &chart.series)
            .filter_map(|series| series.name.as_deref());
        let labels: BTreeSet<&str> = charts
            .iter()
            .flat_map(|chart| &chart.spans)
            .map(|span| span.label.as_str())
            .collect();
        let mut numbers = HashMap::new();
        for name in series.chain(labels) {
            let next = numbers.len();
            numbers.entry(name).or_insert(next);
        }
        Self(numbers)
    }

    pub fn named(&self, name: &str) -> Color {
        numbered(self.0.get(name).copied().unwrap_or(0))
    }

    pub fn series(&self, series: &Series, chart: &Chart) -> Color {
        match (series.colour, &series.name) {
            (Some(number), _) => numbered(number),
            (None, Some(name)) => self.named(name),
            (None, None) if chart.raster.is_some() && series.shape != Shape::Trace => numbered(0),
            (None, None) => grey(0.2),
        }
    }
}

pub(crate) fn draw_series(canvas: &mut Canvas, area: &Area<'_>, series: &Series, colour: Color) {
    let mut pixels: Vec<Point> = series
        .points
        .iter()
        .map(|&(x, y)| (area.x_pixel(x), area.y_pixel(y)))
        .collect();
    if series.shape == Shape::Steps {
        let next = pixels.iter().skip(1).chain(pixels.last());
        pixels = pixels
            .iter()
            .zip(next)
            .flat_map(|(&point, next)| [point, (next.0, point.1)])
            .collect();
    }
    draw_pixels(canvas, &pixels, series, colour);
}

/// Draws a short sample of a series for a legend.
pub(crate) fn draw_key(
    canvas: &mut Canvas,
    (x, y): Point,
    width: f32,
    series: &Series,
    colour: Color,
) {
    if series.shape != Shape::Dots {
        canvas.line(
            &[(x, y), (x + width, y)],
            LINE_WIDTH,
            series.is_dashed,
            colour,
        );
    }
    if let Some(radius) = dot_radius(series) {
        canvas.dot((x + width / 2.0, y), radius.max(5.0), colour);
    }
}

fn draw_pixels(canvas: &mut Canvas, pixels: &[Point], series: &Series, colour: Color) {
    let width = if series.shape == Shape::Trace {
        1.0
    } else {
        LINE_WIDTH
    };
    for run in pixels.split(|(x, y)| x.is_nan() || y.is_nan()) {
        if series.shape != Shape::Dots {
            canvas.line(&thinned(run), width, series.is_dashed, colour);
        }
        if let Some(radius) = dot_radius(series) {
            run.iter()
                .for_each(|&point| canvas.dot(point, radius, colour));
        }
    }
}

fn dot_radius(series: &Series) -> Option<f32> {
    matches!(series.shape, Shape::Dots | Shape::DottedLine)
        .then_some(if series.points.len() > 100 { 2.5 } else { 6.0 })
}

/// Keeps the first, last, highest and lowest of the points in each column of pixels, since the
/// others cannot be seen.
fn thinned(points: &[Point]) -> Vec<Point> {
    let mut kept = Vec::new();
    for column in points.chunk_by(|a, b| a.0.floor() == b.0.floor()) {
        match *column {
            [first, _, _, _, .., last] => {
                let [top, bottom] = [f32::min, f32::max]
                    .map(|pick| column.iter().map(|point| point.1).fold(first.1, pick));
                kept.extend([first, (first.0, top), (last.0, bottom), last]);
            }
            _ => kept.extend(column),
        }
    }
    kept
}

pub(crate) fn draw_spans(
    canvas: &mut Canvas,
    area: &Area<'_>,
    chart: &Chart,
    colours: &Colours<'_>,
) {
    let has_frequencies = chart
        .raster
        .as_ref()
        .is_some_and(|raster| raster.is_spectrogram);
    let mut labels = Vec::new();
    let mut row_ends = [(f32::NEG_INFINITY, ""); LABEL_ROWS];
    let mut last_drawn = None;
    for span in &chart.spans {
        let (left, right) = (area.x_pixel(span.start), area.x_pixel(span.end));
        let look = Some((left.round(), right.round(), &span.label, span.band));
        if !(right >= 0.0 && left <= area.width) || look == last_drawn {
            continue;
        }
        last_drawn = look;
        let (left, right, colour) = (left.min(right - 2.0), right, colours.named(&span.label));
        match span.band.filter(|_| has_frequencies) {
            Some(band) => canvas.outline(
                (left, area.y_pixel(band.high_hz)),
                (right, area.y_pixel(band.low_hz)),
                colour,
            ),
            None => canvas.fill((left, 0.0), (right, area.height), faded(colour, 0.16)),
        }
        canvas.fill((left, 0.0), (right, 8.0), colour);

        let text = Text::within(&span.label, SPAN_TEXT_SIZE, area.width / 3.0);
        let centred = (left.max(0.0) + right.min(area.width) - text.width) / 2.0;
        let start = centred.min(area.width - text.width - 4.0).max(4.0);
        // A label that would overlap a neighbour with the same text is left out, since the colour
        // already identifies it.
        let row = row_ends
            .iter()
            .position(|&(end, label)| end + 4.0 <= start || label == span.label);
        if let Some(row) = row.filter(|&row| row_ends[row].0 + 4.0 <= start && text.width > 0.0) {
            row_ends[row] = (start + text.width, &span.label);
            labels.push((
                text,
                (start, 24.0 + row as f32 * 1.2 * SPAN_TEXT_SIZE),
                colour,
            ));
        }
    }
    for (text, (x, y), colour) in labels {
        let half = 0.6 * text.size;
        canvas.fill(
            (x - 2.0, y - half),
            (x + text.width + 2.0, y + half),
            faded(Color::WHITE, 0.75),
        );
        canvas.text(&text, (x, y), Anchor::Start, colour);
    }
}
