//! Axes: where a value falls, and which values get a tick.

use std::ops::RangeInclusive;

/// Rates closer than this to 0 or 1 are clamped, which still puts them far off any probit axis.
const PROBIT_LIMIT: f64 = 1e-9;
/// Values beyond this are left out, so that no range overflows.
const MAX_VALUE: f64 = 1e300;
/// Points are clamped to this many axis lengths outside the chart, beyond which they cannot be
/// drawn accurately.
const MAX_OVERSHOOT: f64 = 50.0;

#[derive(Clone, Debug, PartialEq)]
enum Scale {
    /// Ticks are labelled in multiples of `unit`.
    Linear {
        unit: f64,
    },
    Mirrored,
    Log,
    Probit,
    Categories(Vec<String>),
}

/// An axis with its label. Unless it is given a range, it fits the data.
#[derive(Clone, Debug, PartialEq)]
pub struct Axis {
    pub(crate) label: String,
    scale: Scale,
    range: Option<(f64, f64)>,
}

impl Axis {
    /// An ordinary axis.
    pub fn linear(label: impl Into<String>) -> Self {
        Self::new(label, Scale::Linear { unit: 1.0 })
    }

    /// An axis that counts up from zero both ways, so its ticks have no sign.
    pub fn mirrored(label: impl Into<String>) -> Self {
        Self::new(label, Scale::Mirrored)
    }

    /// A logarithmic axis. Values that are not positive are left out.
    pub fn log(label: impl Into<String>) -> Self {
        Self::new(label, Scale::Log)
    }

    /// The axis of a DET curve. It takes rates from 0 to 1, labels them as percentages, and by
    /// default shows 0.5% to 80%.
    pub fn probit(label: impl Into<String>) -> Self {
        Self::new(label, Scale::Probit).range(0.005..=0.8)
    }

    /// Names at 0, 1, 2 and so on. As a vertical axis it runs downwards, like a table.
    pub fn categories(
        label: impl Into<String>,
        names: impl IntoIterator<Item = impl ToString>,
    ) -> Self {
        let names: Vec<String> = names.into_iter().map(|name| name.to_string()).collect();
        let last = names.len().max(1) as f64 - 0.5;
        Self::new(label, Scale::Categories(names)).range(-0.5..=last)
    }

    /// Time in seconds.
    pub fn time() -> Self {
        Self::linear("Time (s)")
    }

    /// Frequency, taken in hertz and shown in kilohertz.
    pub fn frequency() -> Self {
        Self::new("Frequency (kHz)", Scale::Linear { unit: 1e3 })
    }

    /// Shows exactly this range. One that is empty or off the scale is ignored.
    #[must_use]
    pub fn range(mut self, range: RangeInclusive<f64>) -> Self {
        let (low, high) = range.into_inner();
        if self.warp(low) < self.warp(high) {
            self.range = Some((low, high));
        }
        self
    }

    fn new(label: impl Into<String>, scale: Scale) -> Self {
        Self {
            label: label.into(),
            scale,
            range: None,
        }
    }

    pub(crate) fn category_count(&self) -> Option<usize> {
        match &self.scale {
            Scale::Categories(names) => Some(names.len()),
            _ => None,
        }
    }

    pub(crate) fn given_range(&self) -> Option<(f64, f64)> {
        self.range
    }

    /// A value transformed to the scale on which the axis is linear, or NaN if it cannot be shown.
    fn warp(&self, value: f64) -> f64 {
        let warped = match self.scale {
            Scale::Linear { .. } | Scale::Mirrored | Scale::Categories(_) => value,
            Scale::Log => value.log10(),
            Scale::Probit => probit(value.clamp(PROBIT_LIMIT, 1.0 - PROBIT_LIMIT)),
        };
        if warped.abs() <= MAX_VALUE {
            warped
        } else {
            f64::NAN
        }
    }

    /// Fixes the range. Unless one was given, it is that of `values`, extended at each end by the
    /// fraction `padding`.
    pub(crate) fn fit(&self, values: impl Iterator<Item = f64>, padding: f64) -> FittedAxis<'_> {
        let (low, high) = match self.range {
            Some((low, high)) => (self.warp(low), self.warp(high)),
            None => {
                let (low, high) =
                    extent(values.map(|value| self.warp(value))).unwrap_or((0.0, 1.0));
                let is_flat = high - low <= 1e-9 * high.abs().max(1e-200);
                let margin = match is_flat {
                    true if high.abs() < 1e-200 => 1.0,
                    true => 0.1 * high.abs(),
                    false => padding * (high - low),
                };
                (low - margin, high + margin)
            }
        };
        FittedAxis {
            axis: self,
            low,
            high,
        }
    }
}

/// The least and the greatest of the finite values.
pub(crate) fn extent(values: impl Iterator<Item = f64>) -> Option<(f64, f64)> {
    let finite = values.filter(|value| value.is_finite());
    finite
        .map(|value| (value, value))
        .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

/// An axis whose range is fixed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FittedAxis<'a> {
    pub axis: &'a Axis,
    low: f64,
    high: f64,
}

/// A labelled mark, at a fraction of the axis's length.
#[derive(Debug, PartialEq)]
pub(crate) struct Tick {
    pub at: f64,
    pub text: String,
}

impl FittedAxis<'_> {
    /// Where a value falls, from 0 to 1 within the range, or NaN if it cannot be drawn.
    pub fn fraction(&self, value: f64) -> f64 {
        (self.axis.warp(value) - self.low) / (self.high - self.low)
    }

    /// Ticks at round values within the range. There are at most about `room` of them.
    pub fn ticks(&self, room: usize) -> Vec<Tick> {
        let room = room.max(2);
        let labelled: Vec<(f64, String)> = match &self.axis.scale {
            Scale::Linear { unit } => {
                let ticks = even_ticks(self.low / unit, self.high / unit, room);
                ticks
                    .into_iter()
                    .map(|(value, text)| (value * unit, text))
                    .collect()
            }
            Scale::Mirrored => even_ticks(self.low, self.high, room)
                .into_iter()
                .map(|(value, text)| (value, text.trim_start_matches('−').to_owned()))
                .collect(),
            Scale::Log => log_ticks(self.low, self.high, room),
            Scale::Probit => [
                0.01, 0.1, 0.5, 1.0, 2.0, 5.0, 10.0, 20.0, 40.0, 60.0, 80.0, 90.0, 95.0, 99.0, 99.9,
            ]
            .map(|percent| (percent / 100.0, short_number(percent)))
            .into(),
            Scale::Categories(names) => {
                let step = names.len().div_ceil(room).max(1);
                names
                    .iter()
                    .enumerate()
                    .step_by(step)
                    .map(|(index, name)| (index as f64, name.clone()))
                    .collect()
            }
        };
        let ticks = labelled.into_iter().map(|(value, text)| Tick {
            at: self.fraction(value),
            text,
        });
        ticks
            .filter(|tick| (-1e-6..=1.0 + 1e-6).contains(&tick.at))
            .collect()
    }
}

/// The rectangle within a chart's axes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Area<'a> {
    pub x: FittedAxis<'a>,
    pub y: FittedAxis<'a>,
    pub width: f32,
    pub height: f32,
}

impl Area<'_> {
    pub fn x_pixel(&self, value: f64) -> f32 {
        self.x.fraction(value).clamp(-MAX_OVERSHOOT, MAX_OVERSHOOT) as f32 * self.width
    }

    pub fn y_pixel(&self, value: f64) -> f32 {
        self.down(self.y.fraction(value).clamp(-MAX_OVERSHOOT, MAX_OVERSHOOT))
    }

    /// Pixels from the top to a fraction of the vertical axis.
    pub fn down(&self, fraction: f64) -> f32 {
        let from_top = if self.y.axis.category_count().is_some() {
            fraction
        } else {
            1.0 - fraction
        };
        from_top as f32 * self.height
    }
}

/// Multiples of 1, 2 or 5 times a power of ten.
fn even_ticks(low: f64, high: f64, room: usize) -> Vec<(f64, String)> {
    let least = (high - low) / room as f64;
    let power = 10f64.powf(least.log10().floor());
    let step = [1.0, 2.0, 5.0]
        .map(|factor| factor * power)
        .into_iter()
        .find(|&step| step >= least)
        .unwrap_or(10.0 * power);
    let decimals = (-(step.log10() + 1e-9).floor()).max(0.0) as usize;
    let is_plain = decimals <= 6 && low.abs().max(high.abs()) < 1e7;
    let first = (low / step - 1e-6).ceil();
    let values = (0..=room + 1).map(|index| (first + index as f64) * step);
    let text = |value: f64| match is_plain {
        true => with_minus(format!("{value:.decimals$}")),
        false => short_number(value),
    };
    values.map(|value| (value, text(value))).collect()
}

/// `low` and `high` are base-10 logarithms.
fn log_ticks(low: f64, high: f64, room: usize) -> Vec<(f64, String)> {
    let decades = high - low;
    if decades < 1.0 {
        return even_ticks(10f64.powf(low), 10f64.powf(high), room.min(6));
    }
    let factors: &[f64] = if 3.0 * decades <= room as f64 + 1.0 {
        &[1.0, 2.0, 5.0]
    } else {
        &[1.0]
    };
    let step = (decades / room as f64).ceil() as usize;
    let powers = (low.floor() as i32..=high.ceil() as i32)
        .step_by(step.max(1))
        .map(|exponent| 10f64.powi(exponent));
    powers
        .flat_map(|power| factors.iter().map(move |factor| factor * power))
        .map(|value| (value, short_number(value)))
        .collect()
}

/// A number to ten significant digits, which hides rounding error.
pub(crate) fn short_number(value: f64) -> String {
    let rounded: f64 = format!("{value:.9e}").parse().unwrap_or(value);
    let is_plain = rounded == 0.0 || (1e-4..1e6).contains(&rounded.abs());
    with_minus(if is_plain {
        format!("{rounded}")
    } else {
        format!("{rounded:e}")
    })
}

fn with_minus(number: String) -> String {
    number.replace('-', "−")
}

/// The standard normal quantile, within 0.0005 (Hastings's approximation), far below a pixel.
fn probit(rate: f64) -> f64 {
    let t = (-2.0 * rate.min(1.0 - rate).ln()).sqrt();
    let tail = t
        - (2.515517 + t * (0.802853 + t * 0.010328))
            / (1.0 + t * (1.432788 + t * (0.189269 + t * 0.001308)));
    tail * (rate - 0.5).signum()
}
