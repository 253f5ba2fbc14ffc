//! A matrix drawn as shades: a spectrogram or a heat map.

use std::ops::Range;

use nalgebra::DMatrix;
use tiny_skia::Color;

use crate::Axis;
use crate::axis::{Area, extent, short_number};
use crate::canvas::{Anchor, Canvas, Text};
use crate::colours::{self, Ramp};

/// The smallest and the largest dynamic range of a spectrogram, in decibels.
const CONTRAST_DB: (f32, f32) = (30.0, 70.0);
/// Wind and traffic lie under this frequency, and are often far louder than any bird.
const RUMBLE_HZ: f64 = 250.0;
/// A frequency's background is the level that it is under for this share of the time.
const BACKGROUND_SHARE: f32 = 0.35;
/// The lowest and the highest level above the background that may be chosen as black.
const OVER_BACKGROUND_DB: (f32, f32) = (18.0, 45.0);
/// Noise reaches this far over its background, and is left white.
const NOISE_MARGIN_DB: f64 = 3.0;
const CELL_TEXT_SIZE: f32 = 19.0;

/// The quantile of the levels at `share`, or zero if there are none.
fn quantile(mut levels: Vec<f32>, share: f32) -> f32 {
    match (share * levels.len() as f32) as usize {
        rank if rank < levels.len() => *levels.select_nth_unstable_by(rank, f32::total_cmp).1,
        _ => 0.0,
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Raster {
    values: DMatrix<f32>,
    /// The outer edges of the first and last column, and row.
    x_edges: (f64, f64),
    y_edges: (f64, f64),
    /// The values that get the lightest and the darkest shade.
    pub scale: Axis,
    pub ramp: Ramp,
    pub is_spectrogram: bool,
}

impl Raster {
    pub fn heat_map(
        values: DMatrix<f32>,
        x_edges: (f64, f64),
        y_edges: (f64, f64),
        quantity: String,
    ) -> Self {
        let (low, high) = extent(values.iter().map(|&value| value.into())).unwrap_or((0.0, 1.0));
        // The scale always includes zero, so a positive value is never drawn as white.
        let low = low.min(0.0);
        let high = if low < high { high } else { high.max(1.0) };
        let scale = Axis::linear(quantity).range(low..=high);
        Self {
            values,
            x_edges,
            y_edges,
            scale,
            ramp: colours::BLUES,
            is_spectrogram: false,
        }
    }

    /// Shades powers in decibels, relative to the loudest point above [`RUMBLE_HZ`]. The range is
    /// chosen so that the median level is nearly white.
    pub fn spectrogram(mut powers: DMatrix<f32>, x_edges: (f64, f64), y_edges: (f64, f64)) -> Self {
        let rumble_share = ((RUMBLE_HZ - y_edges.0) / (y_edges.1 - y_edges.0)).min(0.25);
        let rumble_rows = (rumble_share * powers.nrows() as f64).ceil() as usize;
        let peak = powers
            .rows_range(rumble_rows..)
            .iter()
            .copied()
            .fold(1e-20, f32::max);
        powers.apply(|power| *power = 10.0 * (*power / peak).max(1e-20).log10());
        let median = quantile(powers.as_slice().iter().copied().step_by(7).collect(), 0.5);
        let floor = median.clamp(-CONTRAST_DB.1, -CONTRAST_DB.0);
        let scale = Axis::linear("Level (dB)").range(floor.into()..=0.0);
        Self {
            values: powers,
            x_edges,
            y_edges,
            scale,
            ramp: colours::GREYS,
            is_spectrogram: true,
        }
    }

    /// Subtracts from each row of a spectrogram its background level, or the lowest level that can
    /// be shown if that is higher.
    pub fn subtract_background(&mut self) {
        for mut row in self.values.row_iter_mut() {
            let background = quantile(row.iter().copied().collect(), BACKGROUND_SHARE);
            row.add_scalar_mut(-background.max(-CONTRAST_DB.1));
        }
        let peak = self.values.iter().copied().fold(0.0, f32::max);
        let black = peak.clamp(OVER_BACKGROUND_DB.0, OVER_BACKGROUND_DB.1);
        self.scale =
            Axis::linear("Level over the background (dB)").range(NOISE_MARGIN_DB..=black.into());
    }

    /// A byte for each value, from white to black, row by row from the top.
    pub fn greys(&self) -> Vec<u8> {
        let (low, high) = self.scale.given_range().unwrap_or((0.0, 1.0));
        let (black, step) = (high as f32, (255.0 / (high - low)) as f32);
        let (values, rows) = (self.values.as_slice(), self.values.nrows());
        let row = |row: usize| {
            values[row..]
                .iter()
                .step_by(rows)
                .map(|value| ((black - value) * step) as u8)
        };
        (0..rows).rev().flat_map(row).collect()
    }

    pub fn draw(&self, canvas: &mut Canvas, area: &Area<'_>) {
        let (rows, columns) = self.values.shape();
        let columns = cells_by_pixel(columns, self.x_edges, area.width, |x| area.x_pixel(x));
        let rows = cells_by_pixel(rows, self.y_edges, area.height, |y| area.y_pixel(y));
        let scale = self.scale.fit(std::iter::empty(), 0.0);
        canvas.paint_pixels(|x, y| {
            let (rows, columns) = (rows[y].clone()?, columns[x].clone()?);
            let value = self
                .values
                .view_range(rows, columns)
                .iter()
                .copied()
                .fold(f32::NAN, f32::max);
            Some(if value.is_finite() {
                self.ramp.shade(scale.fraction(value.into()))
            } else {
                colours::grey(0.8)
            })
        });
        if area.x.axis.category_count().is_some() && area.y.axis.category_count().is_some() {
            self.write_values(canvas, area);
        }
    }

    /// Writes each value but zero in its cell, if it fits.
    fn write_values(&self, canvas: &mut Canvas, area: &Area<'_>) {
        let (rows, columns) = self.values.shape();
        let (width, height) = (area.width / columns as f32, area.height / rows as f32);
        let scale = self.scale.fit(std::iter::empty(), 0.0);
        for (index, &value) in self.values.iter().enumerate() {
            if value == 0.0 || !value.is_finite() || height < CELL_TEXT_SIZE {
                continue;
            }
            let value = f64::from(value);
            let rounded = if value.abs() < 10.0 {
                (value * 100.0).round() / 100.0
            } else {
                value.round()
            };
            let text = Text::new(&short_number(rounded), CELL_TEXT_SIZE);
            if text.width <= width {
                let centre = (
                    ((index / rows) as f32 + 0.5) * width,
                    ((index % rows) as f32 + 0.5) * height,
                );
                let colour = if scale.fraction(value) > 0.55 {
                    Color::WHITE
                } else {
                    Color::BLACK
                };
                canvas.text(&text, centre, Anchor::Middle, colour);
            }
        }
    }
}

/// The cells that each pixel shows: the one under its centre, and any that lie within it.
fn cells_by_pixel(
    cells: usize,
    edges: (f64, f64),
    pixels: f32,
    pixel_of: impl Fn(f64) -> f32,
) -> Vec<Option<Range<usize>>> {
    let mut shown: Vec<Option<Range<usize>>> = vec![None; pixels as usize];
    let edge = |cell: usize| pixel_of(edges.0 + (edges.1 - edges.0) * cell as f64 / cells as f64);
    for cell in 0..cells {
        let (from, to) = (
            edge(cell).min(edge(cell + 1)),
            edge(cell).max(edge(cell + 1)),
        );
        let (from, to) = if from.round() < to.round() {
            (from.round(), to.round())
        } else {
            let within = ((from + to) / 2.0).floor();
            (within, within + 1.0)
        };
        for range in shown.iter_mut().take(to as usize).skip(from as usize) {
            range.get_or_insert(cell..cell).end = cell + 1;
        }
    }
    shown
}
