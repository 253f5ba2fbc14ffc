//! Spectrograms, line charts and heat maps as PNG files.
//!
//! A [`Chart`] is two [`Axis`]es with an optional picture (a spectrogram or a heat map), and any
//! [`Series`] and labelled spans over it. A [`Figure`] stacks charts on one time axis or sets
//! them in a grid. The font is built in, so no system library is needed.
//!
//! ```
//! use birdsong_io::Segment;
//! use birdsong_plot::{Axis, Chart, Figure, Series};
//!
//! let whistle: Vec<f32> = (0..12_000).map(|n| (n as f32 * 0.8).sin()).collect();
//! let times = (0..100).map(|frame| f64::from(frame) / 200.0);
//! let spectrogram = Chart::spectrogram(&whistle, 24_000, 0.0)?
//!     .series(Series::line(times.clone().map(|time| (time, 3056.0))).named("pitch"))
//!     .spans(&[Segment::new(0.1, 0.3, "note")]);
//! let volume = Chart::track(Axis::linear("Volume")).series(Series::line(times.map(|time| (time, 1.0))));
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("whistle.png");
//! Figure::stack([spectrogram, volume]).title("A whistle").save(path)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod axis;
mod bare;
mod canvas;
mod chart;
mod colours;
mod error;
mod figure;
mod marks;
mod panel;
mod pitch;
mod raster;
mod series;
mod sound;
#[cfg(test)]
mod tests;

pub use axis::Axis;
pub use bare::bare_spectrogram;
pub use chart::Chart;
pub use error::{Error, Result};
pub use figure::{Figure, is_saved_figure};
pub use pitch::PitchPlot;
pub use series::Series;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
