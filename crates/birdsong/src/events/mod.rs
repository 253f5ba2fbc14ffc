//! Transcribes the syllables of a song, and spots calls in recordings of any length.
//!
//! Use a [`Transcriber`] when every sound of one bird gets a label, as in a song lab, and a
//! [`Spotter`] when a few marked calls must be found among everything else. Both learn from
//! the [`Annotated`] recordings of a [`Corpus`](crate::Corpus), and both are [`Detector`]s: they
//! take samples, a live stream or, with [`label_files`], whole folders.
//!
//! Without labels, begin with a [`Repertoire`]. [`SoundMeter`] and [`Syntax`] measure labelled song.
//!
//! ```
//! use birdsong::Progress;
//! use birdsong::events::{Annotated, Detector, Spotter, SpotterSettings};
//! use birdsong::io::Segment;
//!
//! // Faint noise with a rising whistle of 0.3 s at each of the given times.
//! let night = |starts: &[f64]| -> Vec<f32> {
//!     let mut noise = 1u32;
//!     let sample = |n| {
//!         noise = noise.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
//!         let times = starts.iter().map(|start| f64::from(n) / 24e3 - start);
//!         let whistle = |t: f64| (std::f64::consts::TAU * t * (2e3 + 2e3 * t)).sin();
//!         let calls: f64 = times.filter(|t| (0.0..0.3).contains(t)).map(whistle).sum();
//!         (0.1 * calls + 0.01 * (f64::from(noise) / 4.3e9 - 0.5)) as f32
//!     };
//!     (0..120_000).map(sample).collect()
//! };
//! let marks = vec![Segment::new(1.0, 1.3, "whistler"), Segment::new(3.0, 3.3, "whistler")];
//! let marked = Annotated::from_samples("dusk", night(&[1.0, 3.0]), 24_000, marks)?;
//! let quick = SpotterSettings { simulated_minutes: 4.0, ..SpotterSettings::default() };
//! let spotter = Spotter::train(&[marked], &quick, Progress::SILENT)?;
//! assert_eq!(spotter.expectation("whistler").unwrap().held_out_calls, 2);
//!
//! let events = spotter.detect(&night(&[2.5]), 24_000)?;
//! assert_eq!((events.len(), events[0].label.as_str()), (1, "whistler"));
//! assert!((events[0].start - 2.5).abs() < 0.02);
//! # Ok::<(), birdsong::Error>(())
//! ```

#[cfg(test)]
mod tests;

pub use crate::batch::label_files::{FileOutcome, FolderOptions, label_files};
pub use crate::batch::results::Event;
pub use crate::batch::stream::{Detector, EventStream};
pub use crate::batch::tracker::Tracker;
pub use crate::corpus::annotated::Annotated;
pub use crate::discover::{DiscoverySettings, Repertoire, SyllableType};
pub use crate::evaluation::agreement::{Counts, Measures};
pub use crate::evaluation::detectors::{
    evaluate_spotting, evaluate_transcription, measure_spotting, measure_transcription,
};
pub use crate::learn::detection::PrecisionRecall;
pub use crate::measure::acoustics::{Acoustics, SoundMeter};
pub use crate::measure::spectrum::SpectralMeasures;
pub use crate::measure::syntax::{Syntax, TypeUsage, Values};
pub use crate::spot::aim::{Aim, Forecast};
pub use crate::spot::expectation::{EventRate, Expectation};
pub use crate::spot::{Spotter, SpotterSettings};
pub use crate::survey;
pub use crate::transcribe::{Transcriber, TranscriberSettings, UNKNOWN_LABEL};
