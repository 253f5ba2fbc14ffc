//! Arranging charts and saving them.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use birdsong_io::{Overwrite, is_audio_file, write_atomically};
use tiny_skia::Color;

use crate::axis::{Area, FittedAxis, extent};
use crate::canvas::{Anchor, Canvas, Text};
use crate::marks::Colours;
use crate::panel::{CATEGORY_SPACING, Margins, Panel};
use crate::{Axis, Chart, Error, Result};

const STACK_WIDTH: f32 = 1600.0;
/// The total width of the charts in a row of four or more.
const GRID_WIDTH: f32 = 1320.0;
const TITLE_SIZE: f32 = 30.0;
const MAX_CHARTS: usize = 64;
const MAX_SIDE: f32 = 4000.0;
/// The share of the data's range that is left free at each end of an axis.
const PADDING: f64 = 0.05;
/// The text chunk that names the program in every picture.
const SOFTWARE: &[u8] = b"Software\0birdsong";
/// Where that text starts in the file: after the PNG signature, the header chunk, and its own
/// chunk's length and type.
const SOFTWARE_OFFSET: usize = 8 + 25 + 8;

/// Whether the file is a picture that [`Figure::save`] wrote and nobody has edited, so that it is
/// safe to replace.
///
/// This looks for a text chunk at a fixed place, which an image editor drops or moves.
pub fn is_saved_figure(path: impl AsRef<Path>) -> bool {
    let mut start = [0; SOFTWARE_OFFSET + SOFTWARE.len()];
    let read = File::open(path).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && start.starts_with(b"\x89PNG") && start.ends_with(SOFTWARE)
}

/// Writes pixels as a PNG file with the mark that [`is_saved_figure`] looks for.
pub(crate) fn write_png(
    out: &mut dyn Write,
    [width, height]: [u32; 2],
    colours: png::ColorType,
    compression: png::Compression,
    pixels: &[u8],
) -> io::Result<()> {
    let mut encoder = png::Encoder::new(out, width, height);
    encoder.set_color(colours);
    encoder.set_compression(compression);
    let mut writer = encoder.write_header()?;
    writer.write_chunk(png::chunk::tEXt, SOFTWARE)?;
    writer.write_image_data(pixels)?;
    Ok(writer.finish()?)
}

/// Charts arranged for one PNG file, about 1800 pixels wide: a page's width at 250 dpi.
#[derive(Clone, Debug)]
pub struct Figure {
    title: String,
    charts: Vec<Chart>,
    /// `None` for a stack.
    columns: Option<usize>,
    below: Option<Box<Self>>,
}

impl Figure {
    /// Wide charts one above the other, on the horizontal axis of the last.
    ///
    /// That axis covers the ranges that any of them were given, such as a spectrogram's.
    pub fn stack(charts: impl IntoIterator<Item = Chart>) -> Self {
        Self {
            title: String::new(),
            charts: charts.into_iter().collect(),
            columns: None,
            below: None,
        }
    }

    /// Charts in rows of `columns`, each with its own axes.
    pub fn grid(charts: impl IntoIterator<Item = Chart>, columns: usize) -> Self {
        Self {
            columns: Some(columns.max(1)),
            ..Self::stack(charts)
        }
    }

    /// Sets the title above all the charts.
    #[must_use]
    pub fn title(mut self, title: impl Into<String>) -> Self {
        self.title = title.into();
        self
    }

    /// Puts another figure under this one, in the same picture.
    #[must_use]
    pub fn above(mut self, lower: Self) -> Self {
        self.below = Some(Box::new(match self.below {
            Some(middle) => middle.above(lower),
            None => lower,
        }));
        self
    }

    /// Writes a PNG file atomically, replacing any file at `path` but a recording. It holds 1 to
    /// 64 charts.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref().to_owned();
        let parts = std::iter::successors(Some(self), |part| part.below.as_deref());
        let counts = Vec::from_iter(parts.map(|part| part.charts.len()));
        let count = if counts.contains(&0) {
            0
        } else {
            counts.iter().sum()
        };
        if !(1..=MAX_CHARTS).contains(&count) {
            let limit = MAX_CHARTS;
            return Err(Error::ChartCount { path, count, limit });
        }
        if path.is_file() && is_audio_file(&path) {
            return Err(Error::WouldReplaceRecording(path));
        }
        let picture = self.draw().0;
        Ok(write_atomically(path, Overwrite::Allow, |out| {
            // The canvas is opaque, so its premultiplied colours are the plain ones.
            let size = [picture.width(), picture.height()];
            write_png(
                out,
                size,
                png::ColorType::Rgba,
                png::Compression::Balanced,
                picture.data(),
            )
        })?)
    }

    pub(crate) fn draw(&self) -> Canvas {
        let own = self.draw_charts();
        match &self.below {
            Some(lower) => own.above(&lower.draw()),
            None => own,
        }
    }

    fn draw_charts(&self) -> Canvas {
        let shared_axis = self.shared_axis();
        let panels =
            self.panels(shared_axis.fit(self.charts.iter().flat_map(Chart::x_values), 0.0));
        let columns = self.columns.unwrap_or(1).min(panels.len());
        let in_column = |column| room_for(panels.iter().skip(column).step_by(columns));
        let by_column: Vec<_> = (0..columns).map(in_column).collect();
        let by_row: Vec<_> = panels
            .chunks(columns)
            .map(|row| room_for(row.iter()))
            .collect();

        let mut y = if self.title.is_empty() {
            10.0
        } else {
            2.0 * TITLE_SIZE
        };
        let width: f32 = by_column
            .iter()
            .map(|(margins, width, _)| margins.left + width + margins.right)
            .sum();
        let height: f32 = by_row
            .iter()
            .map(|(margins, _, height)| margins.top + height + margins.bottom)
            .sum();
        let mut canvas = Canvas::new(width, y + height);
        let title = Text::within(&self.title, TITLE_SIZE, width - TITLE_SIZE);
        canvas.text(
            &title,
            (width / 2.0, 1.1 * TITLE_SIZE),
            Anchor::Middle,
            Color::BLACK,
        );
        let colours = Colours::of(&self.charts);
        for (row, (vertical, _, height)) in panels.chunks(columns).zip(by_row) {
            let mut x = 0.0;
            for (panel, (horizontal, width, _)) in row.iter().zip(&by_column) {
                panel.draw(
                    &mut canvas,
                    (x + horizontal.left, y + vertical.top),
                    horizontal.left,
                    &colours,
                );
                x += horizontal.left + width + horizontal.right;
            }
            y += vertical.top + height + vertical.bottom;
        }
        canvas
    }

    fn shared_axis(&self) -> Axis {
        let given = self.charts.iter().filter_map(|chart| chart.x.given_range());
        let axis = self
            .charts
            .last()
            .map_or_else(Axis::time, |chart| chart.x.clone());
        match extent(given.flat_map(|(low, high)| [low, high])) {
            Some((low, high)) => axis.range(low..=high),
            None => axis,
        }
    }

    fn panels<'a>(&'a self, shared_x: FittedAxis<'a>) -> Vec<Panel<'a>> {
        let panel = |(index, chart): (usize, &'a Chart)| {
            let y = chart.y.fit(chart.y_values(), PADDING);
            let is_picture = chart.raster.is_some();
            // Many categories make a chart larger, until the figure would be unwieldy.
            let side = |axis: &Axis, least: f32| {
                let needed = axis.category_count().unwrap_or(0) as f32 * (CATEGORY_SPACING + 4.0);
                needed
                    .min(MAX_SIDE / (self.charts.len() as f32).sqrt())
                    .max(least)
                    .round()
            };
            if self.columns.is_none() {
                let height = side(
                    &chart.y,
                    if is_picture || self.charts.len() == 1 {
                        500.0
                    } else {
                        230.0
                    },
                );
                let area = Area {
                    x: shared_x,
                    y,
                    width: STACK_WIDTH,
                    height,
                };
                return Panel::new(chart, area, index + 1 == self.charts.len());
            }
            let width = match (self.columns, self.charts.len()) {
                (Some(columns @ 4..), _) => (GRID_WIDTH / columns as f32).max(240.0).round(),
                (_, 1) => 1000.0,
                _ => 760.0,
            };
            let is_square = is_picture
                || chart
                    .x
                    .given_range()
                    .is_some_and(|range| chart.y.given_range() == Some(range));
            let height = if is_square { width } else { 0.72 * width };
            let x = chart.x.fit(chart.x_values(), PADDING);
            Panel::new(
                chart,
                Area {
                    x,
                    y,
                    width: side(&chart.x, width),
                    height: side(&chart.y, height),
                },
                true,
            )
        };
        self.charts.iter().enumerate().map(panel).collect()
    }
}

impl Chart {
    /// Saves it as a figure of its own.
    pub fn save(self, path: impl AsRef<Path>) -> Result<()> {
        if self.x.label == Axis::time().label {
            Figure::stack([self])
        } else {
            Figure::grid([self], 1)
        }
        .save(path)
    }
}

/// The margins, width and height that suit all the panels of a row or a column, in whole pixels.
fn room_for<'a>(panels: impl Iterator<Item = &'a Panel<'a>>) -> (Margins, f32, f32) {
    panels.fold(
        (Margins::default(), 0.0, 0.0),
        |(room, width, height), panel| {
            let needed = panel.margins();
            let margins = Margins {
                left: room.left.max(needed.left.ceil()),
                right: room.right.max(needed.right.ceil()),
                top: room.top.max(needed.top.ceil()),
                bottom: room.bottom.max(needed.bottom.ceil()),
            };
            (
                margins,
                panel.area.width.max(width),
                panel.area.height.max(height),
            )
        },
    )
}
