//! Data to draw over a chart.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    Line,
    /// A hairline, for a waveform.
    Trace,
    Steps,
    Dots,
    DottedLine,
}

/// Points `(x, y)` to draw. One that is not finite, such as NaN, leaves a gap.
#[derive(Clone, Debug, PartialEq)]
pub struct Series {
    pub(crate) points: Vec<(f64, f64)>,
    pub(crate) shape: Shape,
    pub(crate) name: Option<String>,
    pub(crate) is_dashed: bool,
    pub(crate) colour: Option<usize>,
}

impl Series {
    /// Points joined by a line.
    pub fn line(points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self::new(points, Shape::Line)
    }

    /// Each value held until the next point. To hold the last, end with a NaN value.
    pub fn steps(points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self::new(points, Shape::Steps)
    }

    /// A dot at each point.
    pub fn dots(points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self::new(points, Shape::Dots)
    }

    /// A dot at each point, joined by a line.
    pub fn line_with_dots(points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self::new(points, Shape::DottedLine)
    }

    /// Lists it in the legend. Series and spans of one name share a colour throughout a figure.
    #[must_use]
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Draws its line dashed.
    #[must_use]
    pub fn dashed(mut self) -> Self {
        self.is_dashed = true;
        self
    }

    /// Picks its colour by number, to pair it with another series. There are twelve.
    #[must_use]
    pub fn colour(mut self, number: usize) -> Self {
        self.colour = Some(number);
        self
    }

    pub(crate) fn new(points: impl IntoIterator<Item = (f64, f64)>, shape: Shape) -> Self {
        Self {
            points: points.into_iter().collect(),
            shape,
            name: None,
            is_dashed: false,
            colour: None,
        }
    }
}
