//! Pitch and volume tracks (thesis §2.2, §4.2 and §5.1).

mod als;
mod correlation;
mod estimator;
mod filterbank;
mod foreground;
mod path;
mod peaks;
mod prony;
mod settings;
mod stack;
mod tracker;
mod tracks;

pub use settings::{PitchMethod, PitchSettings};
pub use tracker::PitchTracker;
pub use tracks::{Tracks, VOICED_COST, VOLUME_FLOOR_DB};

/// One frame's pitch and its cost, which is low if the pitch is reliable.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Estimate {
    pitch_hz: f32,
    cost: f32,
}
