//! What one panel of a figure shows.

use std::ops::RangeInclusive;

use birdsong_io::Segment;
use nalgebra::DMatrix;

use crate::raster::Raster;
use crate::{Axis, Series};

/// One panel: two axes, perhaps a spectrogram or a heat map, and series and spans over it.
#[derive(Clone, Debug)]
pub struct Chart {
    pub(crate) title: String,
    pub(crate) x: Axis,
    pub(crate) y: Axis,
    pub(crate) raster: Option<Raster>,
    pub(crate) series: Vec<Series>,
    pub(crate) spans: Vec<Segment>,
}

impl Chart {
    /// An empty chart.
    pub fn new(x: Axis, y: Axis) -> Self {
        Self {
            title: String::new(),
            x,
            y,
            raster: None,
            series: Vec::new(),
            spans: Vec::new(),
        }
    }

    /// An empty chart of something against time in seconds.
    pub fn track(y: Axis) -> Self {
        Self::new(Axis::time(), y)
    }

    /// A matrix as shades of blue, with a scale named `quantity`. Cells that are not finite are grey.
    ///
    /// Row `r` and column `c` is centred on `y = r` and `x = c`, unless an axis has a range,
    /// which the cells then fill. Between two axes of categories, cells show their values.
    ///
    /// ```
    /// use birdsong_plot::{Axis, Chart};
    ///
    /// let counts = nalgebra::DMatrix::from_row_slice(2, 2, &[9.0, 1.0, 2.0, 8.0]);
    /// let axis = |label| Axis::categories(label, ["robin", "wren"]);
    /// let confusions = Chart::heat_map(&counts, axis("Identified as"), axis("True class"), "Recordings");
    /// ```
    pub fn heat_map(values: &DMatrix<f64>, x: Axis, y: Axis, quantity: impl Into<String>) -> Self {
        let cover =
            |axis: &Axis, cells: usize| axis.given_range().unwrap_or((-0.5, cells as f64 - 0.5));
        let (x_range, y_range) = (cover(&x, values.ncols()), cover(&y, values.nrows()));
        let raster = Raster::heat_map(
            values.map(|value| value as f32),
            x_range,
            y_range,
            quantity.into(),
        );
        Self {
            raster: Some(raster),
            ..Self::new(
                x.range(x_range.0..=x_range.1),
                y.range(y_range.0..=y_range.1),
            )
        }
    }

    /// Sets the title above it.
    #[must_use]
    pub fn title(mut self, title: impl Into<String>) -> Self {
        self.title = title.into();
        self
    }

    /// Adds a series, over those added before.
    #[must_use]
    pub fn series(mut self, series: Series) -> Self {
        self.series.push(series);
        self
    }

    /// Adds labelled spans, coloured by label. On a spectrogram, one with a band is a box.
    #[must_use]
    pub fn spans(mut self, spans: &[Segment]) -> Self {
        self.spans.extend_from_slice(spans);
        self.spans.sort_by(|a, b| a.start.total_cmp(&b.start));
        self
    }

    /// Shows only this range of the horizontal axis.
    #[must_use]
    pub fn x_range(mut self, range: RangeInclusive<f64>) -> Self {
        self.x = self.x.range(range);
        self
    }

    /// Shows only this range of the vertical axis, in hertz on a spectrogram.
    #[must_use]
    pub fn y_range(mut self, range: RangeInclusive<f64>) -> Self {
        self.y = self.y.range(range);
        self
    }

    pub(crate) fn x_values(&self) -> impl Iterator<Item = f64> {
        let points = self
            .series
            .iter()
            .flat_map(|series| &series.points)
            .map(|point| point.0);
        points.chain(self.spans.iter().flat_map(|span| [span.start, span.end]))
    }

    pub(crate) fn y_values(&self) -> impl Iterator<Item = f64> {
        self.series
            .iter()
            .flat_map(|series| &series.points)
            .map(|point| point.1)
    }
}
