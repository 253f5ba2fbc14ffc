//! The tune system: duration-modelled HMMs of pitch, volume and rhythm (thesis §5.3).
//!
//! Training finds the calls in each recording, or takes them from its labels, splits their notes
//! into states and pools the calls that are alike. Each model is then sought anywhere in a new
//! recording. A model is a tune that can be drawn, heard and corrected.
//!
//! ```
//! use birdsong::systems::Tune;
//! use birdsong::{Progress, Recogniser, Trainer, synthetic};
//!
//! let model = Tune::default().train(&synthetic::corpus(3, 2, 1)?, Progress::SILENT)?;
//! let recording = synthetic::recording(2, 99)?;
//! let scores = model.score(&recording)?;
//! assert!(scores[2].score > scores[0].score.max(scores[1].score));
//!
//! let evidence = scores[2].evidence.as_ref().expect("a call matched");
//! println!("samples {:?} are like {}", evidence.samples, evidence.description);
//! let whistle = model.call_models()[evidence.model].synthesise(24_000)?;
//! assert!(whistle.iter().any(|sample| sample.abs() > 0.1));
//! # Ok::<(), birdsong::Error>(())
//! ```

pub(crate) mod background;
mod builder;
mod call;
pub(crate) mod call_model;
pub(crate) mod features;
mod finder;
pub(crate) mod layout;
pub(crate) mod model;
mod pooling;
pub mod scan;
mod scores;
mod search;
mod settings;
#[cfg(test)]
mod tests;
mod training;

pub use call_model::{CallModel, PlacedState};
pub use features::Feature;
pub use model::{Alignment, TuneModel};
pub use settings::{Durations, Repetition, Scoring, Search, Silence, States, Tune};
