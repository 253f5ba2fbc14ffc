//! The layout of one chart, and what surrounds its data: ticks, labels, legend and colour bar.

use std::collections::HashSet;

use tiny_skia::Color;

use crate::axis::{Area, FittedAxis, Tick};
use crate::canvas::{Anchor, Canvas, Point, Text};
use crate::colours::grey;
use crate::marks::{Colours, draw_key, draw_series, draw_spans};
use crate::raster::Raster;
use crate::{Chart, Series};

const TICK_SIZE: f32 = 23.0;
const LABEL_SIZE: f32 = 26.0;
/// The height of a line of labels, legend or title.
const LINE: f32 = 40.0;
const TICK_LENGTH: f32 = 8.0;
const GAP: f32 = 14.0;
const MAX_NAME_WIDTH: f32 = 420.0;
const KEY_WIDTH: f32 = 44.0;
const BAR_WIDTH: f32 = 22.0;
const MAX_LEGEND_ENTRIES: usize = 48;
/// The least room that a category's name needs along its axis.
pub(crate) const CATEGORY_SPACING: f32 = 26.0;

/// Room that is needed on each side of an [`Area`].
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Margins {
    pub left: f32,
    pub right: f32,
    pub top: f32,
    pub bottom: f32,
}

/// Ticks with their texts, each at a fraction of its axis.
struct Ticks(Vec<(f64, Text)>);

impl Ticks {
    fn along(fitted: FittedAxis<'_>, length: f32, spacing: f32) -> Self {
        let spacing = if fitted.axis.category_count().is_some() {
            CATEGORY_SPACING
        } else {
            spacing
        };
        let measure = |tick: Tick| (tick.at, Text::within(&tick.text, TICK_SIZE, MAX_NAME_WIDTH));
        Self(
            fitted
                .ticks((length / spacing) as usize)
                .into_iter()
                .map(measure)
                .collect(),
        )
    }

    fn widest(&self) -> f32 {
        self.0
            .iter()
            .map(|(_, text)| text.width)
            .fold(0.0, f32::max)
    }

    fn would_collide(&self, length: f32) -> bool {
        self.0.windows(2).any(|pair| {
            (pair[1].0 - pair[0].0) as f32 * length
                < (pair[0].1.width + pair[1].1.width) / 2.0 + 6.0
        })
    }
}

/// A chart, laid out.
pub(crate) struct Panel<'a> {
    chart: &'a Chart,
    pub area: Area<'a>,
    /// In a stack, only the lowest chart labels the shared axis.
    labels_x: bool,
    x_ticks: Ticks,
    y_ticks: Ticks,
    colour_bar_ticks: Option<Ticks>,
    /// Each entry of the legend, with its horizontal offset and its row.
    legend: Vec<(&'a Series, Text, f32, usize)>,
}

impl<'a> Panel<'a> {
    pub fn new(chart: &'a Chart, area: Area<'a>, labels_x: bool) -> Self {
        let colour_bar_ticks = |raster: &Raster| {
            Ticks::along(raster.scale.fit(std::iter::empty(), 0.0), area.height, 70.0)
        };
        Self {
            chart,
            area,
            labels_x,
            x_ticks: Ticks::along(area.x, area.width, 95.0),
            y_ticks: Ticks::along(area.y, area.height, 42.0),
            colour_bar_ticks: chart.raster.as_ref().map(colour_bar_ticks),
            legend: flow_legend(chart, area.width),
        }
    }

    pub fn margins(&self) -> Margins {
        let beside = |ticks: &Ticks| GAP + ticks.widest() + LINE + GAP;
        let title = if self.chart.title.is_empty() {
            0.0
        } else {
            LINE
        };
        Margins {
            left: beside(&self.y_ticks),
            right: self
                .colour_bar_ticks
                .as_ref()
                .map_or(3.0 * GAP, |ticks| GAP + BAR_WIDTH + beside(ticks)),
            top: GAP + title + self.legend_rows() as f32 * LINE,
            bottom: GAP
                + if self.labels_x {
                    self.x_ticks_height() + LINE + GAP / 2.0
                } else {
                    0.0
                },
        }
    }

    /// Draws the chart with the top left of its area at `corner`. `left` is the width of the left
    /// margin, at whose outer edge the vertical axis is labelled.
    pub fn draw(&self, canvas: &mut Canvas, corner: Point, left: f32, colours: &Colours<'_>) {
        let (x, y) = corner;
        canvas.paste(&self.draw_area(colours), corner);
        canvas.outline(
            corner,
            (x + self.area.width, y + self.area.height),
            Color::BLACK,
        );
        self.draw_x_axis(canvas, (x, y + self.area.height));
        for (at, text) in &self.y_ticks.0 {
            draw_side_tick(canvas, (x, y + self.area.down(*at)), -1.0, text);
        }
        self.draw_side_label(
            canvas,
            &self.chart.y.label,
            (x - left + GAP + LABEL_SIZE / 2.0, y),
        );
        self.draw_colour_bar(canvas, (x + self.area.width + GAP, y));

        let legend_top = y - self.legend_rows() as f32 * LINE;
        for (series, text, offset, row) in &self.legend {
            let (x, y) = (x + offset, legend_top + (*row as f32 + 0.4) * LINE);
            draw_key(
                canvas,
                (x, y),
                KEY_WIDTH,
                series,
                colours.series(series, self.chart),
            );
            canvas.text(text, (x + KEY_WIDTH + GAP, y), Anchor::Start, Color::BLACK);
        }
        let title = Text::within(&self.chart.title, LABEL_SIZE, self.area.width);
        canvas.text(
            &title,
            (x, legend_top - 0.6 * LINE),
            Anchor::Start,
            Color::BLACK,
        );
    }

    fn draw_area(&self, colours: &Colours<'_>) -> Canvas {
        let Self { chart, area, .. } = self;
        let mut canvas = Canvas::new(area.width, area.height);
        match &chart.raster {
            Some(raster) => raster.draw(&mut canvas, area),
            None => {
                for x in self
                    .x_ticks
                    .0
                    .iter()
                    .map(|(at, _)| (*at as f32 * area.width).round())
                {
                    canvas.fill((x - 1.0, 0.0), (x + 1.0, area.height), grey(0.92));
                }
                for y in self.y_ticks.0.iter().map(|(at, _)| area.down(*at).round()) {
                    canvas.fill((0.0, y - 1.0), (area.width, y + 1.0), grey(0.92));
                }
            }
        }
        for series in &chart.series {
            draw_series(&mut canvas, area, series, colours.series(series, chart));
        }
        draw_spans(&mut canvas, area, chart, colours);
        canvas
    }

    fn draw_x_axis(&self, canvas: &mut Canvas, (left, y): Point) {
        let is_vertical = self.x_ticks.would_collide(self.area.width);
        for (at, text) in &self.x_ticks.0 {
            let x = (left + *at as f32 * self.area.width).round();
            canvas.fill((x - 1.0, y), (x + 1.0, y + TICK_LENGTH), Color::BLACK);
            if self.labels_x && is_vertical {
                canvas.vertical_text(text, (x, y + GAP), Anchor::End);
            } else if self.labels_x {
                canvas.text(
                    text,
                    (x, y + GAP + TICK_SIZE / 2.0),
                    Anchor::Middle,
                    Color::BLACK,
                );
            }
        }
        if self.labels_x {
            let label = Text::within(&self.chart.x.label, LABEL_SIZE, self.area.width);
            let centre = (
                left + self.area.width / 2.0,
                y + GAP + self.x_ticks_height() + 0.55 * LINE,
            );
            canvas.text(&label, centre, Anchor::Middle, Color::BLACK);
        }
    }

    fn draw_colour_bar(&self, canvas: &mut Canvas, (x, y): Point) {
        let (Some(raster), Some(ticks)) = (&self.chart.raster, &self.colour_bar_ticks) else {
            return;
        };
        let (right, height) = (x + BAR_WIDTH, self.area.height);
        let mut bar = Canvas::new(BAR_WIDTH, height);
        bar.paint_pixels(|_, row| Some(raster.ramp.shade(1.0 - row as f64 / f64::from(height))));
        canvas.paste(&bar, (x, y));
        canvas.outline((x, y), (right, y + height), Color::BLACK);
        for (at, text) in &ticks.0 {
            draw_side_tick(canvas, (right, y + (1.0 - *at as f32) * height), 1.0, text);
        }
        self.draw_side_label(
            canvas,
            &raster.scale.label,
            (right + GAP + ticks.widest() + 0.6 * LINE, y),
        );
    }

    /// A long label beside a low chart shrinks before it is cut.
    fn draw_side_label(&self, canvas: &mut Canvas, label: &str, (x, top): Point) {
        let room = self.area.height + GAP;
        let size = LABEL_SIZE
            * (0.99 * room / Text::new(label, LABEL_SIZE).width.max(1.0)).clamp(0.7, 1.0);
        canvas.vertical_text(
            &Text::within(label, size, room),
            (x, top + self.area.height / 2.0),
            Anchor::Middle,
        );
    }

    fn x_ticks_height(&self) -> f32 {
        if self.x_ticks.would_collide(self.area.width) {
            self.x_ticks.widest()
        } else {
            TICK_SIZE
        }
    }

    fn legend_rows(&self) -> usize {
        self.legend.last().map_or(0, |(.., row)| row + 1)
    }
}

/// `direction` is -1 for a tick that points left and 1 for one that points right.
fn draw_side_tick(canvas: &mut Canvas, (x, y): Point, direction: f32, text: &Text) {
    let (y, tip) = (y.round(), x + direction * TICK_LENGTH);
    canvas.fill((x.min(tip), y - 1.0), (x.max(tip), y + 1.0), Color::BLACK);
    let anchor = if direction < 0.0 {
        Anchor::End
    } else {
        Anchor::Start
    };
    canvas.text(text, (x + direction * GAP, y), anchor, Color::BLACK);
}

/// Sets the legend in rows above the chart, where it hides no data.
fn flow_legend(chart: &Chart, width: f32) -> Vec<(&Series, Text, f32, usize)> {
    let mut seen = HashSet::new();
    let named = chart
        .series
        .iter()
        .filter_map(|series| Some((series, series.name.as_deref()?)));
    let (mut offset, mut row) = (0.0, 0);
    let mut entries = Vec::new();
    for (series, name) in named
        .filter(|(_, name)| seen.insert(*name))
        .take(MAX_LEGEND_ENTRIES)
    {
        let text = Text::within(name, TICK_SIZE, width - KEY_WIDTH - GAP);
        let entry_width = KEY_WIDTH + GAP + text.width;
        if offset + entry_width > width && offset > 0.0 {
            (offset, row) = (0.0, row + 1);
        }
        entries.push((series, text, offset, row));
        offset += entry_width + 2.0 * GAP;
    }
    entries
}
